//! The note by which vitric finds its way in a shared library. Notes are loaded, so it survives `strip`.
//!
//! It is a list of little-endian eight-byte words. The first is the format's version, whatever that version is.

use std::ops::Range;

use crate::FORMAT;

pub const NOTE_NAME: &[u8] = b"vitric";
pub const NOTE_TYPE: u32 = 1;

/// Addresses, as for a library that is loaded at 0.
#[derive(Default)]
pub struct Directory {
    pub format: u64,
    /// The CRC-32 of [`Directory::checked_words`], the code, the signature and the messages.
    pub checksum: u64,
    pub code: Range<u64>,
    pub signature: Range<u64>,
    pub messages: Range<u64>,
    pub weights: Range<u64>,
    pub state: u64,
    pub workspace: u64,
    pub run: u64,
    /// A library of this format may lack it.
    pub appendix: Option<Appendix>,
}

#[derive(Default)]
pub struct Appendix {
    /// The CRC-32 of [`Appendix::checked_words`] and the tables.
    pub checksum: u64,
    /// What only the system's loader reads: the symbols with their names and hashes, and the writable segment.
    pub tables: [Range<u64>; 2],
    /// That of the weights.
    pub fingerprint: i64,
    /// 0 for a model that draws no random numbers.
    pub run_seeded: u64,
}

impl Appendix {
    fn checked_words(&self) -> impl Iterator<Item = u64> {
        self.tables.iter().flat_map(|it| [it.start, it.end]).chain([self.fingerprint as u64, self.run_seeded])
    }

    pub fn checksum(&self, tables: [&[u8]; 2]) -> u64 {
        checksum(self.checked_words(), &tables)
    }

    fn from_words(words: &[u64]) -> Option<Self> {
        let &[checksum, s0, s1, w0, w1, fingerprint, run_seeded] = words.first_chunk()?;
        Some(Self { checksum, tables: [s0..s1, w0..w1], fingerprint: fingerprint as i64, run_seeded })
    }
}

impl Directory {
    fn checked_words(&self) -> impl Iterator<Item = u64> {
        let ranges = [&self.code, &self.signature, &self.messages, &self.weights];
        ranges.into_iter().flat_map(|it| [it.start, it.end]).chain([self.state, self.workspace, self.run])
    }

    pub fn checksum(&self, parts: &[&[u8]]) -> u64 {
        checksum(self.checked_words(), parts)
    }

    /// With the note's own header.
    pub fn to_note(&self) -> Vec<u8> {
        let appendix = self.appendix.iter().flat_map(|it| [it.checksum].into_iter().chain(it.checked_words()));
        let words = [self.format, self.checksum].into_iter().chain(self.checked_words()).chain(appendix);
        let description: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
        let header = [NOTE_NAME.len() as u32 + 1, description.len() as u32, NOTE_TYPE].map(u32::to_le_bytes);
        [header.as_flattened(), NOTE_NAME, b"\0\0", &description].concat()
    }

    pub fn from_description(bytes: &[u8]) -> Result<Self, String> {
        let words: Vec<u64> = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
        match words[..] {
            [format @ 1..=FORMAT, checksum, c0, c1, s0, s1, m0, m1, w0, w1, state, workspace, run, ref rest @ ..] => {
                let [code, signature, messages, weights] = [c0..c1, s0..s1, m0..m1, w0..w1];
                let appendix = Appendix::from_words(rest);
                Ok(Self { format, checksum, code, signature, messages, weights, state, workspace, run, appendix })
            }
            [format, ..] if format > FORMAT => Err(format!(
                "it has format {format}, and this vitric reads only formats up to {FORMAT}; use a newer one"
            )),
            _ => Err(super::read::DAMAGED.into()),
        }
    }
}

fn checksum(words: impl Iterator<Item = u64>, parts: &[&[u8]]) -> u64 {
    let mut hasher = crc32fast::Hasher::new();
    words.for_each(|word| hasher.update(&word.to_le_bytes()));
    parts.iter().for_each(|part| hasher.update(part));
    hasher.finalize().into()
}
