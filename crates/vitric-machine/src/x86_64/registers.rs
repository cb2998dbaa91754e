//! The registers, and their parts in the calling convention.

use std::ops::Range;

use iced_x86::Register;
use regalloc2::{PReg, PRegSet, RegClass};
use vitric_target::{Convention, Feature, Target};

use crate::allocate::RegisterFile;
use crate::function::MachineFunction;

const fn general(number: usize) -> PReg {
    PReg::new(number, RegClass::Int)
}

pub(super) const RAX: PReg = general(0);
pub(super) const RDX: PReg = general(2);
const STACK_POINTER: usize = 4;

pub(super) struct Calls {
    pub arguments: [PReg; 4],
    callee_saved: &'static [usize],
    /// A callee preserves only their low 128 bits, so a caller counts them as lost.
    callee_saved_vectors: Range<usize>,
    /// What a callee may use above its return address.
    pub shadow_bytes: u32,
}

/// The arguments are in rdi, rsi, rdx and rcx.
const SYSTEM_V: Calls = Calls {
    arguments: [general(7), general(6), general(2), general(1)],
    callee_saved: &[3, 5, 12, 13, 14, 15],
    callee_saved_vectors: 0..0,
    shadow_bytes: 0,
};

/// They are in rcx, rdx, r8 and r9.
const WINDOWS: Calls = Calls {
    arguments: [general(1), general(2), general(8), general(9)],
    callee_saved: &[3, 5, 6, 7, 12, 13, 14, 15],
    callee_saved_vectors: 6..16,
    shadow_bytes: 32,
};

pub(super) fn convention(target: Target) -> Calls {
    if target.convention == Convention::Windows { WINDOWS } else { SYSTEM_V }
}

fn float(number: usize) -> PReg {
    PReg::new(number, RegClass::Float)
}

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
    let Calls { callee_saved, callee_saved_vectors, .. } = convention(function.target);
    let caller_saved = (0..16).filter(|it| *it != STACK_POINTER && !callee_saved.contains(it)).map(general).collect();
    let free_floats = floats.clone().filter(|number| !callee_saved_vectors.contains(number)).map(float).collect();
    let masks = masks.map(|number| PReg::new(number, RegClass::Vector)).collect();
    let kept = callee_saved.iter().copied().map(general).collect();
    RegisterFile {
        preferred: [caller_saved, free_floats, masks],
        preserved: [kept, callee_saved_vectors.map(float).collect(), PRegSet::empty()],
        lost_in_calls: [caller_saved, floats.map(float).collect(), masks],
        spill_bytes: [RegClass::Int, RegClass::Float, RegClass::Vector]
            .map(|class| Size::whole(class, function).bytes()),
    }
}

/// The general and the vector registers that an allocated function writes, but must leave as it found them.
pub(super) fn to_preserve(function: &MachineFunction) -> [Vec<Register>; 2] {
    let (written, calls) = (function.written_registers(), convention(function.target));
    let generals = calls.callee_saved.iter().map(|&number| general(number)).filter(|&it| written.contains(it));
    let vectors = calls.callee_saved_vectors.map(float).filter(|&it| written.contains(it));
    [generals.map(|it| Size::Qword.of(it)).collect(), vectors.map(|it| Size::Xmm.of(it)).collect()]
}
