//! Reads a buffer's encoding.

use vitric_graph::{DType, Parsed, Reader};

use super::{field, optional_field};
use crate::{Encoding, Groups, Levels};

/// What follows `as`.
pub fn encoding(text: &mut Reader, dtype: DType) -> Parsed<Encoding> {
    if let Some(size) = optional_field(text, "groups", positive)? {
        let largest = field(text, "largest", Reader::number)?;
        let parameters = field(text, "scales", |text| text.named(&[DType::F32, DType::F16, DType::BF16]))?;
        return Ok(Encoding::Groups(Groups { size, largest, parameters, levels: levels(text)? }));
    }
    if let Some(group) = optional_field(text, "bytes", positive)? {
        return Ok(Encoding::Bytes { group });
    }
    let stored = text.named(&DType::ALL)?;
    let mut encodings = [Encoding::Plain, Encoding::Float16, Encoding::BFloat16].into_iter();
    encodings.find(|it| it.stored_type(dtype) == stored).ok_or_else(|| format!("{dtype} cannot be stored as {stored}"))
}

fn positive(text: &mut Reader) -> Parsed<i64> {
    Some(text.number()?).filter(|&it| it > 0).ok_or_else(|| "a group must have elements".into())
}

fn levels(text: &mut Reader) -> Parsed<Levels> {
    Ok(match () {
        () if text.eat("zero_points") => Levels::ZeroPoints,
        () if text.eat("offsets") => Levels::Offsets,
        () if text.eat("table") => {
            let bits = text.list(|text| Ok(text.literal(DType::F32)?.bits as u32))?;
            Levels::Table(bits.try_into().map_err(|_| "a table has 16 entries")?)
        }
        () => Levels::Centred(field(text, "centre", Reader::number)?),
    })
}
