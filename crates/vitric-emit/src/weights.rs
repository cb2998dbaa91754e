//! Packed weights: a cache line that identifies them, and then each on a cache line of its own.

const LINE: usize = 64;
const LABEL: &[u8] = b"vitric weights";

pub struct Weights(Vec<u8>);

impl Default for Weights {
    fn default() -> Self {
        let mut first = vec![0; LINE];
        first[8..][..LABEL.len()].copy_from_slice(LABEL);
        Self(first)
    }
}

impl Weights {
    /// Stands inside a file whose weights lie beside it. No fingerprint is 0.
    pub const ELSEWHERE: &[u8] = &[0; 8];

    /// Gives their offset.
    pub fn add(&mut self, bytes: &[u8]) -> i64 {
        let offset = self.0.len();
        self.0.extend_from_slice(bytes);
        self.0.resize(self.0.len().next_multiple_of(LINE), 0);
        offset as i64
    }

    /// The bytes, and the fingerprint that they begin with, by which code refuses the weights of another compilation.
    pub fn finish(mut self) -> (Vec<u8>, i64) {
        let fingerprint = (i64::from(crc32fast::hash(&self.0)) << 32) ^ self.0.len() as i64 | 1;
        self.0[..8].copy_from_slice(&fingerprint.to_le_bytes());
        (self.0, fingerprint)
    }
}
