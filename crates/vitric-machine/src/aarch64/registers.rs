//! The registers, and their parts in the calling convention.
//!
//! The allocator never sees x16 and x17, which the encoder works in; x18, which belongs to the platform; or the frame
//! pointer and the link register.

use std::ops::Range;

use regalloc2::{PReg, PRegSet, RegClass};
use vitric_target::Target;

use crate::allocate::RegisterFile;
use crate::function::MachineFunction;

const fn general(number: usize) -> PReg {
    PReg::new(number, RegClass::Int)
}

fn vector(number: usize) -> PReg {
    PReg::new(number, RegClass::Float)
}

pub(super) const LANES: u8 = 4;
pub(super) const VECTOR_BYTES: usize = 16;

/// The first also takes the result.
pub(super) const ARGUMENTS: [PReg; 4] = [general(0), general(1), general(2), general(3)];
pub(super) const SCRATCH: [i64; 2] = [16, 17];
pub(super) const FRAME_POINTER: i64 = 29;
pub(super) const LINK: i64 = 30;

const CALLER_SAVED: Range<usize> = 0..16;
const CALLEE_SAVED: Range<usize> = 19..29;
/// A callee preserves only their low halves, so a caller counts them as lost.
const CALLEE_SAVED_VECTORS: Range<usize> = 8..16;

pub(super) fn register_name(register: PReg) -> String {
    format!("{}{}", if register.class() == RegClass::Int { 'x' } else { 'v' }, register.hw_enc())
}

pub(super) fn register_file(target: Target) -> RegisterFile {
    let vectors = 0..usize::from(target.vector_registers);
    let free_vectors = vectors.clone().filter(|number| !CALLEE_SAVED_VECTORS.contains(number));
    let (caller_saved, none) = (CALLER_SAVED.map(general).collect(), PRegSet::empty());
    RegisterFile {
        preferred: [caller_saved, free_vectors.map(vector).collect(), none],
        preserved: [CALLEE_SAVED.map(general).collect(), CALLEE_SAVED_VECTORS.map(vector).collect(), none],
        lost_in_calls: [caller_saved, vectors.map(vector).collect(), none],
        spill_bytes: [size_of::<u64>(), VECTOR_BYTES, 0],
    }
}

/// The first of each pair of neighbours that an allocated function writes to, but must leave as it found them.
pub(super) fn pairs_to_preserve(function: &MachineFunction) -> Vec<PReg> {
    let written = function.written_registers();
    let pairs = CALLEE_SAVED.step_by(2).map(general).chain(CALLEE_SAVED_VECTORS.step_by(2).map(vector));
    pairs.filter(|&it| written.contains(it) || written.contains(PReg::new(it.hw_enc() + 1, it.class()))).collect()
}
