//! The back end for WebAssembly with 128-bit vectors. Kernel IR is structured, so it maps to blocks and loops as it is.
//!
//! Plain SIMD has no multiply-add. The code is written without it, but so that a few bytes turn each product that
//! feeds a sum into relaxed SIMD's. A loader rewrites those where its engine takes that.
//!
//! Internal to vitric: nothing here, the printed form included, is a stable interface.

mod control;
mod halves;
pub mod layout;
mod link;
mod memory;
mod pool;
mod routine;
mod scalars;
mod usage;
mod vectors;
mod writer;

use vitric_kernel::Function;
use vitric_pass::{Counter, Lowering};

pub use self::link::{Linked, link};
pub use self::routine::Routine;

const INSTRUCTIONS: Counter = Counter::new("emit-wasm", "instructions", "Number of instructions");
const FUSABLE: Counter = Counter::new("emit-wasm", "fusable", "Number of products and sums that relaxed SIMD fuses");

/// The function's vectors have four lanes of 32 bits, and it has no `MulAdd`. Unless it `contracts`, relaxed SIMD
/// changes nothing.
pub fn emit_wasm(contracts: bool) -> Lowering<'static, Function, Routine> {
    Lowering::new(INSTRUCTIONS.component, move |function: Function, counters| {
        let routine = writer::Writer::write(&function, contracts);
        counters.add(INSTRUCTIONS, routine.code.len());
        counters.add(FUSABLE, routine.fusable.len() / 2);
        routine
    })
}
