//! The bytes of a tensor of strings outside a program: where each string ends, as a `u32`, and then all of their UTF-8.

use crate::TooMuchText;

const END_BYTES: usize = size_of::<u32>();

pub fn pack(strings: impl ExactSizeIterator<Item = impl AsRef<str>>) -> Result<Vec<u8>, TooMuchText> {
    let header = strings.len() * END_BYTES;
    let mut bytes = vec![0; header];
    for (at, string) in (0..header).step_by(END_BYTES).zip(strings) {
        let end = u32::try_from(bytes.len() - header + string.as_ref().len()).map_err(|_| TooMuchText)?;
        bytes[at..][..END_BYTES].copy_from_slice(&end.to_le_bytes());
        bytes.extend_from_slice(string.as_ref().as_bytes());
    }
    Ok(bytes)
}

/// The `count` strings that were packed.
pub fn unpack(bytes: &[u8], count: usize) -> impl ExactSizeIterator<Item = &str> {
    let (ends, text) = bytes.split_at(count * END_BYTES);
    let (text, mut start) = (str::from_utf8(text).expect("only strings are packed"), 0);
    ends.as_chunks().0.iter().map(move |&end| {
        let end = u32::from_le_bytes(end) as usize;
        &text[std::mem::replace(&mut start, end)..end]
    })
}
