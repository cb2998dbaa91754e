//! The registers, and their parts in the calling convention.

use std::ops::Range;

use iced_x86::Register;
use regalloc2::{PReg, PRegSet, RegClass};
use vitric_target::{Feature, Target};

use crate::allocate::RegisterFile;
use crate::function::MachineFunction;

const fn general(number: usize) -> PReg {
    PReg::new(number, RegClass::Int)
}

pub(super) const RAX: PReg = general(0);
pub(super) const RDX: PReg = general(2);
/// rdi, rsi, rdx and rcx.
pub(super) const ARGUMENTS: [PReg; 4] = [general(7), general(6), general(2), general(1)];
const CALLER_SAVED: [usize; 9] = [0, 1, 2, 6, 7, 8, 9, 10, 11];
const CALLEE_SAVED: [usize; 6] = [3, 5, 12, 13, 14, 15];

/// How much of a register an instruction sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Size {
    Byte,
    Word,
    Dword,
    Qword,
    Xmm,
    Ymm,
    Zmm,
    Mask,
}

impl Size {
    pub(super) fn vector(target: Target) -> Self {
        if target.has(Feature::Avx512) { Self::Zmm } else { Self::Ymm }
    }

    /// The most that `function` keeps in a register of this class.
    pub(super) fn whole(class: RegClass, function: &MachineFunction) -> Self {
        match class {
            RegClass::Int => Self::Qword,
            RegClass::Float if function.has_vectors => Self::vector(function.target),
            RegClass::Float => Self::Xmm,
            RegClass::Vector => Self::Mask,
        }
    }

    pub(super) fn class(self) -> RegClass {
        match self {
            Self::Byte | Self::Word | Self::Dword | Self::Qword => RegClass::Int,
            Self::Xmm | Self::Ymm | Self::Zmm => RegClass::Float,
            Self::Mask => RegClass::Vector,
        }
    }

    pub(super) fn bytes(self) -> usize {
        match self {
            Self::Byte => 1,
            Self::Word | Self::Mask => 2,
            Self::Dword => 4,
            Self::Qword => 8,
            Self::Xmm => 16,
            Self::Ymm => 32,
            Self::Zmm => 64,
        }
    }

    pub(super) fn of(self, register: PReg) -> Register {
        let number = register.hw_enc() as u32;
        let first = match self {
            Self::Byte if number < 4 => Register::AL,
            // iced-x86 lists ah to bh between bl and spl.
            Self::Byte => Register::AH,
            Self::Word => Register::AX,
            Self::Dword => Register::EAX,
            Self::Qword => Register::RAX,
            Self::Xmm => Register::XMM0,
            Self::Ymm => Register::YMM0,
            Self::Zmm => Register::ZMM0,
            Self::Mask => Register::K0,
        };
        first + number
    }
}

pub(crate) fn register_name(register: PReg, function: &MachineFunction) -> String {
    sized_name(register, Size::whole(register.class(), function))
}

pub(super) fn sized_name(register: PReg, size: Size) -> String {
    format!("{:?}", size.of(register)).to_lowercase()
}

/// The numbers of the vector registers, and of the masks. As a write mask, k0 means none.
fn floats_and_masks(target: Target) -> (Range<usize>, Range<usize>) {
    (0..target.vector_registers.into(), if target.has(Feature::Avx512) { 1..8 } else { 0..0 })
}

pub(super) fn register_file(function: &MachineFunction) -> RegisterFile {
    let (floats, masks) = floats_and_masks(function.target);
    let caller_saved = [
        CALLER_SAVED.into_iter().map(general).collect(),
        floats.map(|number| PReg::new(number, RegClass::Float)).collect(),
        masks.map(|number| PReg::new(number, RegClass::Vector)).collect(),
    ];
    RegisterFile {
        preferred: caller_saved,
        preserved: [CALLEE_SAVED.into_iter().map(general).collect(), PRegSet::empty(), PRegSet::empty()],
        lost_in_calls: caller_saved,
        spill_bytes: [RegClass::Int, RegClass::Float, RegClass::Vector]
            .map(|class| Size::whole(class, function).bytes()),
    }
}

/// The registers that an allocated function writes, but must leave as it found them.
pub(super) fn to_preserve(function: &MachineFunction) -> Vec<Register> {
    let written = function.written_registers();
    let preserved = CALLEE_SAVED.into_iter().map(general).filter(|&register| written.contains(register));
    preserved.map(|register| Size::Qword.of(register)).collect()
}
