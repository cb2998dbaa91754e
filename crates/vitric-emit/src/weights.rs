//! Packed weights: a cache line that identifies them, and then each on a cache line of its own.
//!
//! The code needs their fingerprint, so they wait in a spool until it has been generated.

use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use crc32fast::Hasher;
use rustc_hash::FxHashMap;
use tempfile::SpooledTempFile;

const LINE: usize = 64;
const LABEL: &[u8] = b"vitric weights";
const FINGERPRINT_BYTES: usize = size_of::<i64>();
/// How much is handled at a time, and how much a spool holds before it moves to its file.
const PIECE: usize = 4 << 20;

/// A weight's length and its CRC-32.
type Digest = (usize, u32);

/// Collects the weights of one program after another.
pub struct Packer {
    spool: SpooledTempFile,
    length: usize,
    /// Of all that has been written.
    hasher: Hasher,
    earlier_programs: FxHashMap<Digest, usize>,
    this_program: Vec<(Digest, usize)>,
}

pub struct Weights {
    spool: SpooledTempFile,
    pub length: usize,
    /// They begin with it, and by it code refuses the weights of another compilation.
    pub fingerprint: i64,
}

impl Packer {
    /// Large weights wait in a nameless file in `folder`, or in memory if there is none.
    pub fn new(folder: Option<&Path>) -> Self {
        let mut spool =
            folder.map_or_else(|| SpooledTempFile::new(usize::MAX), |it| SpooledTempFile::new_in(PIECE, it));
        let (mut first, mut hasher) = ([0; LINE], Hasher::new());
        first[FINGERPRINT_BYTES..][..LABEL.len()].copy_from_slice(LABEL);
        spool.write_all(&first).expect("a new spool is in memory");
        hasher.update(&first);
        Self { spool, length: LINE, hasher, earlier_programs: FxHashMap::default(), this_program: Vec::new() }
    }

    /// Gives their offset, which is an earlier program's if that has the same bytes. `release` is called between the
    /// pieces of a large weight, since it may lie in a mapped file whose pages should not pile up.
    pub fn add(&mut self, bytes: &[u8], release: &dyn Fn()) -> io::Result<i64> {
        let release = if bytes.len() > PIECE { release } else { &|| {} };
        let pieces = || bytes.chunks(PIECE).inspect(|_| release());
        let mut own = Hasher::new();
        pieces().for_each(|piece| own.update(piece));
        let digest = (bytes.len(), own.clone().finalize());
        if let Some(&offset) = self.earlier_programs.get(&digest)
            && self.holds(offset, pieces())?
        {
            return Ok(offset as i64);
        }
        let (offset, padding) = (self.length, &[0; LINE][..bytes.len().next_multiple_of(LINE) - bytes.len()]);
        self.spool.seek(SeekFrom::Start(offset as u64))?;
        pieces().chain([padding]).try_for_each(|piece| self.spool.write_all(piece))?;
        self.hasher.combine(&own);
        self.hasher.update(padding);
        self.length += bytes.len() + padding.len();
        self.this_program.push((digest, offset));
        Ok(offset as i64)
    }

    fn holds<'a>(&mut self, mut offset: usize, pieces: impl Iterator<Item = &'a [u8]>) -> io::Result<bool> {
        for piece in pieces {
            if read(&mut self.spool, offset, piece.len())? != piece {
                return Ok(false);
            }
            offset += piece.len();
        }
        Ok(true)
    }

    pub fn end_program(&mut self) {
        self.earlier_programs.extend(self.this_program.drain(..));
    }

    pub fn finish(self) -> io::Result<Weights> {
        let Self { mut spool, length, hasher, .. } = self;
        let fingerprint = fingerprint(hasher, length);
        spool.rewind()?;
        spool.write_all(&fingerprint.to_le_bytes())?;
        Ok(Weights { spool, length, fingerprint })
    }
}

impl Weights {
    /// Stands inside a file whose weights lie beside it. No fingerprint is 0.
    pub(crate) const ELSEWHERE: &[u8] = &[0; FINGERPRINT_BYTES];

    pub fn copy_to(&mut self, out: &mut dyn Write) -> io::Result<()> {
        self.spool.rewind()?;
        io::copy(&mut BufReader::with_capacity(PIECE, &mut self.spool), out).map(drop)
    }

    /// Fewer bytes, if they end sooner.
    pub(crate) fn read(&mut self, offset: usize, length: usize) -> io::Result<Vec<u8>> {
        read(&mut self.spool, offset, length)
    }

    /// The fingerprint that these weights begin with, unless their contents contradict it.
    pub fn verify(bytes: &[u8]) -> Option<i64> {
        let (claimed, rest) = bytes.split_first_chunk()?;
        let mut hasher = Hasher::new();
        hasher.update(&[0; FINGERPRINT_BYTES]);
        hasher.update(rest);
        Some(i64::from_le_bytes(*claimed)).filter(|&claimed| claimed == fingerprint(hasher, bytes.len()))
    }
}

/// `hasher` has seen all of the weights, with zeros in the fingerprint's place.
fn fingerprint(hasher: Hasher, length: usize) -> i64 {
    (i64::from(hasher.finalize()) << 32) ^ length as i64 | 1
}

fn read(spool: &mut SpooledTempFile, offset: usize, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length)?;
    spool.seek(SeekFrom::Start(offset as u64))?;
    spool.take(length as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
