//! x86-64 under the System V calling convention.
//!
//! Integers, pointers and scalar `Bool`s lie in the `Int` class, floats and vectors in `Float`, and AVX-512's masks
//! in `Vector`. The bits of a register above its value mean nothing, and a scalar `Bool` is a low byte of 0 or 1.
//! For AVX-512 every `Float` operand is in an EVEX form, so that all 32 registers serve everywhere.

mod assembler;
mod disassemble;
mod encode;
mod forms;
mod frame;
pub(crate) mod gate;
pub(crate) mod host;
mod instruction;
mod registers;
mod select;
mod timing;

pub(crate) use assembler::{TRAP, relocate};
pub(crate) use disassemble::{check_decoding, disassemble};
pub(crate) use encode::encode;
pub(crate) use instruction::Operation;
pub(crate) use registers::{register_counts, register_file, register_name};
pub(crate) use select::select;
pub(crate) use timing::{access, cost, takes_frame_address};
