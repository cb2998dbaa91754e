//! NumPy's arrays of text: each element has the same room, and zeros fill what it leaves.

use bytes::Bytes;

use crate::{Error, Result, storage};

const CHARACTER: usize = size_of::<char>();

/// Elements of `width` bytes, in units of a whole character or else of UTF-8.
pub fn decode(data: &[u8], unit: usize, width: usize) -> Result<Vec<String>> {
    let element = |(number, bytes): (usize, &[u8])| {
        let string = match unit {
            CHARACTER => bytes.as_chunks().0.iter().map(|&code| char::from_u32(u32::from_le_bytes(code))).collect(),
            _ => String::from_utf8(bytes.into()).ok(),
        };
        let mut string: String =
            string.ok_or_else(|| Error::value(format!("string {number} is not UTF-8 or Unicode")))?;
        string.truncate(string.trim_end_matches('\0').len());
        Ok(string)
    };
    data.chunks_exact(width).enumerate().map(element).collect()
}

/// The characters that each element has room for, and the elements.
pub fn encode<'a>(strings: impl Iterator<Item = &'a str>) -> Result<(usize, Bytes)> {
    let strings = Vec::from_iter(strings);
    if strings.iter().any(|string| string.ends_with('\0')) {
        return Err(Error::value("a .npy file cannot hold a string that ends in a zero"));
    }
    let longest = strings.iter().map(|string| string.chars().count()).fold(1, usize::max);
    let data = storage::written(strings.len().saturating_mul(longest * CHARACTER), |data| {
        for (room, string) in data.as_chunks_mut().0.chunks_mut(longest).zip(&strings) {
            room.iter_mut().zip(string.chars()).for_each(|(place, it)| *place = u32::from(it).to_le_bytes());
        }
        Ok(())
    })?;
    Ok((longest, data))
}
