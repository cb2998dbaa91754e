//! Constants as C's initializers. They are numbers, not bytes, so they hold on a processor of any byte order.

use vitric_kernel::Scalar;
use vitric_recover::{Primitive, Type, TypeId, Types};

use super::operations::constant;
use crate::text::quoted;

const LINE: usize = 116;
/// The longest string literal that C99 promises to take.
const LONGEST_LITERAL: usize = 4095;

/// Whatever lies past the end of `bytes` is 0.
pub fn initializer(types: &Types, ty: TypeId, bytes: &[u8]) -> String {
    let from = |offset: i64| bytes.get(offset as usize..).unwrap_or_default();
    match types[ty] {
        Type::Primitive(primitive) => number(primitive, bytes),
        Type::Array { element, count } => {
            let (size, count) = types.size(element).zip(count).expect("a constant has a size");
            braced((0..count).map(|at| initializer(types, element, from(at * size))))
        }
        Type::Record { is_union, ref fields, .. } => {
            let largest = fields.iter().max_by_key(|field| types.size(field.ty));
            let given = fields.iter().filter(|&field| !is_union || Some(field) == largest);
            braced(given.map(|field| format!(".{} = {}", field.name, initializer(types, field.ty, from(field.offset)))))
        }
        Type::Pointer(_) => unreachable!("weights hold no pointers"),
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

/// On one line if they fit, and otherwise indented, as many to a line as do.
fn braced(items: impl Iterator<Item = String>) -> String {
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        match lines.last_mut().filter(|line| line.len() + item.len() < LINE - 16) {
            Some(line) => *line += &format!(", {item}"),
            None => lines.push(item),
        }
    }
    match &lines[..] {
        [only] if !only.contains('\n') => format!("{{{only}}}"),
        _ => format!("{{\n  {}\n}}", lines.join(",\n").replace('\n', "\n  ")),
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
        return format!(" {}", braced(all.bytes().chain([0]).map(character)));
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
