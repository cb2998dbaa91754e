//! Constants as C's initializers. They are numbers, not bytes, so they hold on a processor of any byte order.

use std::io::{self, Write};

use vitric_kernel::Scalar;
use vitric_recover::{Primitive, Type, TypeId, Types};

use super::operations::constant;
use crate::text::quoted;

const LINE: usize = 116;
/// The longest string literal that C99 promises to take.
const LONGEST_LITERAL: usize = 4095;

/// A constant, or a part of one. Whatever lies past the end of `bytes` is 0.
#[derive(Clone, Copy)]
pub struct Constant<'a> {
    pub types: &'a Types,
    pub ty: TypeId,
    pub bytes: &'a [u8],
}

impl<'a> Constant<'a> {
    /// Its initializer, if that fits on one line.
    pub fn on_one_line(self) -> Option<String> {
        if let Type::Primitive(primitive) = self.types[self.ty] {
            return Some(number(primitive, self.bytes));
        }
        let mut line = String::new();
        for (designator, part) in self.parts() {
            let item = designator + &part.on_one_line()?;
            if !line.is_empty() {
                if !has_room(line.len(), &item) {
                    return None;
                }
                line += ", ";
            }
            line += &item;
        }
        Some(format!("{{{line}}}"))
    }

    /// Its initializer on several lines, within `depth` other braces. The text is never whole in memory.
    pub fn write_lines(self, depth: usize, out: &mut dyn Write) -> io::Result<()> {
        let mut braces = Braces::new(depth, out);
        for (designator, part) in self.parts() {
            match part.on_one_line() {
                Some(text) => braces.add(&(designator + &text))?,
                None => part.write_lines(depth + 1, braces.add_alone(&designator)?)?,
            }
        }
        braces.close()
    }

    fn parts(self) -> Box<dyn Iterator<Item = (String, Self)> + 'a> {
        let Self { types, ty, bytes } = self;
        let part = move |ty, offset: i64| Self { types, ty, bytes: bytes.get(offset as usize..).unwrap_or_default() };
        match types[ty] {
            Type::Array { element, count } => {
                let (size, count) = types.size(element).zip(count).expect("a constant has a size");
                Box::new((0..count).map(move |at| (String::new(), part(element, at * size))))
            }
            Type::Record { is_union, ref fields, .. } => {
                let largest = fields.iter().max_by_key(|field| types.size(field.ty));
                let given = fields.iter().filter(move |&field| !is_union || Some(field) == largest);
                Box::new(given.map(move |field| (format!(".{} = ", field.name), part(field.ty, field.offset))))
            }
            Type::Primitive(_) | Type::Pointer(_) => {
                unreachable!("a number fits on a line, and weights hold no pointers")
            }
        }
    }
}

fn number(primitive: Primitive, bytes: &[u8]) -> String {
    let bits = bytes.iter().take(primitive.bytes() as usize).rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let (scalar, bits) = match primitive {
        Primitive::I8 => (Scalar::I64, bits as i8 as u64),
        Primitive::I16 => (Scalar::I64, bits as i16 as u64),
        Primitive::I32 => (Scalar::I32, bits),
        Primitive::F32 => (Scalar::F32, bits),
        Primitive::F64 => (Scalar::F64, bits),
        Primitive::U8 | Primitive::U16 | Primitive::I64 | Primitive::Pointer => (Scalar::I64, bits),
    };
    constant(scalar, bits).text
}

fn has_room(used: usize, item: &str) -> bool {
    used + item.len() < LINE - 16
}

/// Indented items, as many to a line as fit.
struct Braces<'a> {
    depth: usize,
    /// Of the last line, once there is one.
    used: Option<usize>,
    out: &'a mut dyn Write,
}

impl<'a> Braces<'a> {
    fn new(depth: usize, out: &'a mut dyn Write) -> Self {
        Self { depth, used: None, out }
    }

    fn add(&mut self, item: &str) -> io::Result<()> {
        if let Some(used) = self.used.as_mut().filter(|used| has_room(**used, item)) {
            *used += ", ".len() + item.len();
            return write!(self.out, ", {item}");
        }
        self.add_alone(item)?;
        self.used = Some(item.len());
        Ok(())
    }

    /// Starts an item that shares no line with another. The caller writes the rest of it.
    fn add_alone(&mut self, start: &str) -> io::Result<&mut dyn Write> {
        let before = if self.used.replace(LINE).is_some() { ',' } else { '{' };
        write!(self.out, "{before}\n{:1$}{start}", "", 2 * (self.depth + 1))?;
        Ok(self.out)
    }

    fn close(self) -> io::Result<()> {
        write!(self.out, "\n{:1$}}}", "", 2 * self.depth)
    }
}

/// Strings end to end, with a 0 between each and the next.
pub fn strings(parts: &[String]) -> String {
    let all = parts.join("\0");
    if all.len() > LONGEST_LITERAL {
        let character = |byte: u8| match byte {
            b' '..=b'~' if !b"'\\".contains(&byte) => format!("'{}'", byte as char),
            _ => format!("'\\{byte:o}'"),
        };
        let mut text = Vec::new();
        let mut braces = Braces::new(0, &mut text);
        let written = all.bytes().chain([0]).try_for_each(|byte| braces.add(&character(byte)));
        written.and_then(|()| braces.close()).expect("a vector has room");
        return format!(" {}", String::from_utf8_lossy(&text));
    }
    let mut lines: Vec<String> = Vec::new();
    for piece in all.split_inclusive(['\0', ',']) {
        match lines.last_mut().filter(|line| !line.ends_with('\0') && line.len() + piece.len() < LINE - 32) {
            Some(line) => *line += piece,
            None => lines.push(piece.into()),
        }
    }
    lines.iter().map(|line| format!("\n    {}", quoted(line))).collect()
}
