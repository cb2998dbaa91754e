//! One function as WebAssembly's instructions.

use std::fmt::{self, Display, Formatter};

use vitric_kernel::FunctionId;
use vitric_pass::{Ir, Origin};
use wasm_encoder::{Encode, Instruction, ValType};

pub(crate) type I = Instruction<'static>;

#[derive(Default)]
pub struct Routine {
    pub(crate) name: String,
    pub(crate) origin: Origin,
    /// After the parameters.
    pub(crate) locals: Vec<ValType>,
    /// Without its last `end`.
    pub(crate) code: Vec<I>,
    /// The positions of the products that relaxed SIMD drops, and of the sums that it makes multiply-adds, in order.
    pub(crate) fusable: Vec<usize>,
    pub(crate) frame_bytes: u32,
    pub(crate) callees: Vec<FunctionId>,
    /// Whether threads could share any of its launches.
    pub(crate) is_parallel: bool,
}

impl Routine {
    /// Its body, and where in that the fusable instructions start.
    pub(crate) fn encode(&self) -> (Vec<u8>, Vec<usize>) {
        let mut bytes = wasm_encoder::Function::new_with_locals_types(self.locals.iter().copied()).into_raw_body();
        let (mut places, mut fusable) = (Vec::new(), self.fusable.iter().peekable());
        for (position, instruction) in self.code.iter().chain([&I::End]).enumerate() {
            places.extend(fusable.next_if_eq(&&position).map(|_| bytes.len()));
            instruction.encode(&mut bytes);
        }
        (bytes, places)
    }
}

fn opens(instruction: &I) -> bool {
    matches!(instruction, I::Block(_) | I::Loop(_) | I::If(_) | I::Else)
}

fn closes(instruction: &I) -> bool {
    matches!(instruction, I::End | I::Else)
}

impl Display for Routine {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { name, origin, locals, frame_bytes, .. } = self;
        writeln!(f, "function {name:?} {origin}, {} locals, a frame of {frame_bytes} bytes", locals.len())?;
        let mut depth = 1;
        for (position, instruction) in self.code.iter().enumerate() {
            depth -= usize::from(closes(instruction));
            let remark = if self.fusable.binary_search(&position).is_ok() { "  // fusable" } else { "" };
            writeln!(f, "{}{instruction:?}{remark}", "  ".repeat(depth))?;
            depth += usize::from(opens(instruction));
        }
        Ok(())
    }
}

/// Types are left to the engine, which validates every module.
impl Ir for Routine {
    fn verify(&self) -> Result<(), String> {
        let count = |is_one: fn(&I) -> bool| self.code.iter().filter(|it| is_one(it)).count();
        if count(opens) == count(closes) { Ok(()) } else { Err(format!("{}: a block is left open", self.name)) }
    }
}
