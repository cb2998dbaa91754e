//! x86-64 instructions. Their fields name registers by position among the instruction's operands.

use iced_x86::{Code, OpKind};
use smallvec::SmallVec;

use super::registers::{Size, sized_name};
use crate::function::{Effect, Instruction, MachineFunction};
use crate::link::Symbol;

#[derive(Clone, Debug)]
pub(crate) enum Operation {
    Single(Single),
    /// A loop that copies lanes of this size. Its operands are the destination, the source, the number of lanes,
    /// and two registers to work in.
    CopyLanes(Size),
}

/// One instruction of the processor.
#[derive(Clone, Debug)]
pub(crate) struct Single {
    pub code: Code,
    pub effect: Effect,
    /// In Intel's order.
    pub fields: SmallVec<[Field; 4]>,
    pub address: Option<Address<u8>>,
    pub immediate: i64,
    /// AVX-512's write mask.
    pub mask: Option<u8>,
    /// Whether the lanes outside the mask become 0.
    pub zeroes: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Field {
    Register(u8, Size),
    Memory,
    Immediate(OpKind),
}

/// `base + index * scale + displacement`, over registers of type `R`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Address<R> {
    pub base: Base<R>,
    pub index: Option<R>,
    pub scale: u8,
    pub displacement: i32,
    /// Whether AVX-512 reads one element there, for every lane.
    pub broadcasts: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Base<R> {
    Register(R),
    Frame,
    /// Relative to the instruction pointer, and so without an index.
    Symbol(Symbol),
}

impl<R> Address<R> {
    pub(super) fn new(base: Base<R>, displacement: i32) -> Self {
        Self { base, index: None, scale: 1, displacement, broadcasts: false }
    }

    pub(super) fn map<S>(self, mut rename: impl FnMut(R) -> S) -> Address<S> {
        let Self { base, index, scale, displacement, broadcasts } = self;
        let base = match base {
            Base::Register(register) => Base::Register(rename(register)),
            Base::Frame => Base::Frame,
            Base::Symbol(symbol) => Base::Symbol(symbol),
        };
        Address { base, index: index.map(rename), scale, displacement, broadcasts }
    }
}

impl Operation {
    pub fn effect(&self) -> Effect {
        match self {
            Self::Single(single) => single.effect,
            Self::CopyLanes(_) => Effect::Acts,
        }
    }

    pub fn show(&self, instruction: &Instruction, function: &MachineFunction) -> String {
        let name = |operand: u8| function.show_operand(instruction, operand.into());
        let single = match self {
            Self::Single(single) => single,
            Self::CopyLanes(size) => return format!("copy {} {size:?}s to [{}] from [{}]", name(2), name(0), name(1)),
        };
        let show_field = |field: &Field| match *field {
            Field::Register(operand, size) if function.is_allocated => sized_name(instruction.register(operand), size),
            Field::Register(operand, _) => name(operand),
            Field::Memory => single.address.map(|address| show_address(address.map(name))).unwrap_or_default(),
            Field::Immediate(_) => single.immediate.to_string(),
        };
        let mut fields: Vec<_> = single.fields.iter().map(show_field).collect();
        if let Some(mask) = single.mask {
            fields[0] += &format!("{{{}}}{}", name(mask), if single.zeroes { "{z}" } else { "" });
        }
        format!("{} {}", format!("{:?}", single.code.mnemonic()).to_lowercase(), fields.join(", "))
    }
}

fn show_address(address: Address<String>) -> String {
    let mut text = match address.base {
        Base::Register(name) => name,
        Base::Frame => "frame".into(),
        Base::Symbol(symbol) => symbol.to_string(),
    };
    if let Some(index) = address.index {
        text += &format!(" + {index}*{}", address.scale);
    }
    if address.displacement != 0 {
        text += &format!(" + {}", address.displacement);
    }
    format!("[{text}]{}", if address.broadcasts { "{broadcast}" } else { "" })
}
