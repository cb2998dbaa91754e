//! Instruction forms. One line of assembly syntax gives a form's encoder, its decoder and its printer.

use smallvec::SmallVec;
use vitric_kernel::{Scalar, Type};

use super::field::{DOUBLE, Field, WIDE};
use super::timing::Unit;

/// What a form's fields hold, in the order in which they are written.
pub(super) type Values = SmallVec<[i64; 4]>;

#[derive(Debug)]
pub(super) struct Form {
    /// With every field 0.
    bits: u32,
    /// Each `<name>` is a [`Field`].
    syntax: &'static str,
    fields: [Option<Field>; 4],
    /// Which of [`WIDE`] and [`DOUBLE`] may be set.
    pub widths: u32,
    pub unit: Unit,
    /// Of its access to memory, if it makes one.
    pub bytes: u8,
}

/// A form, with the widths of its registers chosen.
#[derive(Clone, Copy, Debug)]
pub(super) struct Opcode {
    pub form: &'static Form,
    bits: u32,
}

impl Form {
    pub const fn new(bits: u32, syntax: &'static str, unit: Unit, bytes: u8) -> Self {
        let mut form = Self { bits, syntax, fields: [None; 4], widths: 0, unit, bytes };
        let (text, mut at, mut start, mut count) = (syntax.as_bytes(), 0, 0, 0);
        while at < text.len() {
            if text[at] == b'<' {
                start = at + 1;
            } else if text[at] == b'>' {
                let field = Field::named(text.split_at(at).0.split_at(start).1, bytes);
                (form.fields[count], form.widths) = (Some(field), form.widths | field.width_bit());
                count += 1;
            }
            at += 1;
        }
        form
    }

    pub fn fields(&self) -> impl Iterator<Item = Field> {
        self.fields.into_iter().flatten()
    }

    /// What `word` holds, if it has this form.
    pub fn decode(&'static self, word: u32) -> Option<(Opcode, Values)> {
        if word & self.bits != self.bits {
            return None;
        }
        let opcode = Opcode::new(self).with_widths(word);
        let values: Values = self.fields().map(|field| field.decode(word)).collect::<Option<_>>()?;
        (opcode.encode(values.iter().copied()) == Some(word)).then_some((opcode, values))
    }
}

impl Opcode {
    /// On 32-bit registers, where there is a choice.
    pub const fn new(form: &'static Form) -> Self {
        Self { form, bits: form.bits }
    }

    pub fn with_widths(self, widths: u32) -> Self {
        Self { bits: self.bits | widths & self.form.widths, ..self }
    }

    pub fn wide(self) -> Self {
        self.with_widths(WIDE)
    }

    /// For registers that hold this type.
    pub fn on(self, ty: Type) -> Self {
        self.with_widths(match ty.scalar {
            Scalar::I64 | Scalar::Ptr => WIDE,
            Scalar::F64 => DOUBLE,
            Scalar::Bool | Scalar::I32 | Scalar::F32 => 0,
        })
    }

    pub fn is(self, other: Self) -> bool {
        self.form.bits == other.form.bits
    }

    /// Absent if a value does not fit its field.
    pub fn encode(self, values: impl IntoIterator<Item = i64>) -> Option<u32> {
        let mut values = values.into_iter();
        self.form.fields().try_fold(self.bits, |word, field| Some(word | field.encode(values.next()?, self.bits)?))
    }

    /// Whether its first immediate can be `number`.
    pub fn holds(self, number: i64) -> bool {
        let immediate = self.form.fields().find(|field| !matches!(field, Field::Register { .. }));
        immediate.is_some_and(|field| field.encode(number, self.bits).is_some())
    }

    pub fn show_field(self, field: Field, value: i64, address: usize) -> String {
        field.show(value, self.bits, address)
    }

    /// The syntax, with each field as `show` writes it.
    pub fn show(self, mut show: impl FnMut(usize, Field) -> String) -> String {
        let mut pieces = self.form.syntax.split(['<', '>']).step_by(2);
        let mut text = String::from(pieces.next().unwrap_or_default());
        for ((position, field), piece) in self.form.fields().enumerate().zip(pieces) {
            text = text + &show(position, field) + piece;
        }
        text.replace(", lsl #0", "").replace(", #0]", "]")
    }
}
