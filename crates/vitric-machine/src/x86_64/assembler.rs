//! A growing run of code, with labels. iced-x86 encodes the instructions, and the jumps are ours.

use cranelift_entity::PrimaryMap;
use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};

use super::forms::conditional;
use crate::blocks::{Jumps, Label};
use crate::function::Condition;
use crate::link::{Relocation, Symbol};

/// `int3`, for the gaps between functions.
pub(crate) const TRAP: u8 = 0xcc;

/// The no-op of each length that Intel's and AMD's manuals recommend.
const NOPS: [&[u8]; 8] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0x00],
    &[0x0f, 0x1f, 0x40, 0x00],
    &[0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x0f, 0x1f, 0x80, 0x00, 0x00, 0x00, 0x00],
    &[0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
];

pub(super) struct Assembler {
    encoder: Encoder,
    length: usize,
    labels: PrimaryMap<Label, Option<usize>>,
    /// The 32-bit displacements that wait for their labels.
    jumps: Vec<(usize, Label)>,
    relocations: Vec<Relocation>,
}

/// Adds `distance` to the 32-bit displacement that `code` starts with.
pub(crate) fn relocate(code: &mut [u8], distance: i64) {
    let field = code.first_chunk_mut().expect("a displacement has four bytes");
    let moved = i32::try_from(i64::from(i32::from_le_bytes(*field)) + distance);
    *field = moved.expect("code is smaller than 2 GiB").to_le_bytes();
}

/// The encoder picks the shortest form of the displacement.
pub(super) fn memory(base: Register, index: Register, scale: u8, displacement: i32) -> MemoryOperand {
    let size = u32::from(displacement != 0);
    MemoryOperand::with_base_index_scale_displ_size(base, index, scale.into(), displacement.into(), size)
}

pub(super) fn in_frame(offset: u32) -> MemoryOperand {
    memory(Register::RSP, Register::None, 1, offset as i32)
}

impl Assembler {
    pub fn new() -> Self {
        Self {
            encoder: Encoder::new(64),
            length: 0,
            labels: PrimaryMap::new(),
            jumps: Vec::new(),
            relocations: Vec::new(),
        }
    }

    pub fn finish(mut self) -> (Vec<u8>, Vec<Relocation>) {
        let mut code = self.encoder.take_buffer();
        for (at, label) in self.jumps {
            let target = self.labels[label].expect("a jump's label is placed");
            relocate(&mut code[at..], target as i64 - (at + 4) as i64);
        }
        (code, self.relocations)
    }

    pub fn position(&self) -> usize {
        self.length
    }

    pub fn encode(&mut self, instruction: &Instruction) {
        let encoded = self.encoder.encode(instruction, self.length as u64);
        self.length += encoded.unwrap_or_else(|error| panic!("cannot encode {:?}: {error}", instruction.code()));
    }

    /// Takes what iced-x86's constructors return.
    pub fn put(&mut self, instruction: Result<Instruction, IcedError>) {
        self.encode(&instruction.expect("the operands fit the instruction"));
    }

    pub fn plain(&mut self, code: Code) {
        self.encode(&Instruction::with(code));
    }

    /// For an instruction whose memory operand is relative to the instruction pointer, and aims at address 0.
    pub fn encode_with_symbol(&mut self, instruction: &Instruction, symbol: Symbol) {
        let start = self.length;
        self.encode(instruction);
        let at = start + self.encoder.get_constant_offsets().displacement_offset();
        self.relocations.push(Relocation { at, symbol });
    }

    pub fn call(&mut self, symbol: Symbol) {
        self.put(Instruction::with_branch(Code::Call_rel32_64, 0));
        self.relocations.push(Relocation { at: self.length - 4, symbol });
    }

    pub fn label_here(&mut self) -> Label {
        self.labels.push(Some(self.length))
    }

    fn bytes(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.encoder.write_u8(byte));
        self.length += bytes.len();
    }
}

impl Jumps for Assembler {
    fn label(&mut self) -> Label {
        self.labels.push(None)
    }

    fn place(&mut self, label: Label) {
        self.labels[label] = Some(self.length);
    }

    /// Only a jump backward can be short, so nothing ever moves.
    fn jump(&mut self, condition: Option<Condition>, label: Label) {
        let number = condition.map(|condition| conditional(condition).number);
        let short = self.labels[label].and_then(|target| i8::try_from(target as i64 - (self.length + 2) as i64).ok());
        match (number, short) {
            (None, Some(distance)) => self.bytes(&[0xeb, distance as u8]),
            (Some(number), Some(distance)) => self.bytes(&[0x70 | number, distance as u8]),
            (None, None) => self.bytes(&[0xe9, 0, 0, 0, 0]),
            (Some(number), None) => self.bytes(&[0x0f, 0x80 | number, 0, 0, 0, 0]),
        }
        if short.is_none() {
            self.jumps.push((self.length - 4, label));
        }
    }

    fn align(&mut self, alignment: usize) {
        let end = self.length.next_multiple_of(alignment);
        while self.length < end {
            self.bytes(NOPS[(end - self.length).min(NOPS.len()) - 1]);
        }
    }
}
