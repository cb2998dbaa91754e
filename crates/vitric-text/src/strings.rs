//! The strings of one run. Equal strings have equal numbers, and the model's own come first.

use std::ops::Range;
use std::sync::Arc;

use crate::{Dictionary, Splitter, TextOp, TooMuchText};

#[derive(Default)]
pub struct Strings {
    known: Arc<Dictionary>,
    fresh: Dictionary,
    /// Those of all strings that have been split.
    pieces: Vec<u32>,
    scratch: String,
    places: Vec<Range<usize>>,
}

fn numbers(bytes: &[u8]) -> impl ExactSizeIterator<Item = u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word))
}

/// Writes one element for each item.
fn fill<T, const N: usize>(
    result: &mut [u8],
    items: impl Iterator<Item = T>,
    mut element: impl FnMut(T) -> Result<[u8; N], String>,
) -> Result<(), String> {
    result.as_chunks_mut().0.iter_mut().zip(items).try_for_each(|(place, item)| element(item).map(|it| *place = it))
}

impl Strings {
    /// Forgets the last run's, and keeps their memory.
    pub fn start(&mut self, known: &Arc<Dictionary>) {
        if !Arc::ptr_eq(&self.known, known) {
            self.known = Arc::clone(known);
        }
        self.fresh.clear();
        self.pieces.clear();
    }

    pub fn intern(&mut self, string: &str) -> Result<u32, TooMuchText> {
        self.known.find(string).map_or_else(|| Ok(self.known.count() + self.fresh.intern(string)?), Ok)
    }

    pub fn get(&self, number: u32) -> &str {
        self.known.get(number).or_else(|| self.fresh.get(number - self.known.count())).unwrap_or_default()
    }

    /// Those of a program's tensor.
    pub fn all<'a>(&'a self, tensor: &'a [u8]) -> impl ExactSizeIterator<Item = &'a str> {
        numbers(tensor).map(|number| self.get(number))
    }

    /// A single operand is given twice.
    pub fn apply(&mut self, op: &TextOp, [first, last]: [&[u8]; 2], result: &mut [u8]) -> Result<(), String> {
        match op {
            TextOp::Concat => fill(result, numbers(first).zip(numbers(last)), |(a, b)| {
                self.make(|strings, text| text.extend([strings.get(a), strings.get(b)]))
            }),
            TextOp::Matches(pattern) => fill(result, self.all(first), |it| Ok([pattern.matches_all_of(it).into()])),
            TextOp::ChangeCase(case, locale) => {
                fill(result, numbers(first), |it| self.make(|strings, text| case.apply(*locale, strings.get(it), text)))
            }
            TextOp::Split(splitter) => fill(result, numbers(first), |it| self.split(splitter, it)),
            TextOp::Pieces => {
                self.spread(first, numbers(last).next().unwrap_or(0), result);
                Ok(())
            }
            TextOp::Rank => {
                let mut sorted = Vec::from_iter(self.all(first));
                sorted.sort_unstable();
                fill(result, self.all(first), |own| Ok((sorted.partition_point(|&it| it < own) as u32).to_le_bytes()))
            }
            TextOp::Murmur(seed) => {
                fill(result, self.all(first), |it| Ok(mur3::murmurhash3_x86_32(it.as_bytes(), *seed).to_le_bytes()))
            }
            TextOp::Format(notation) => fill(result, first.as_chunks().0.iter(), |&bits| {
                self.make(|_, text| notation.format(u64::from_le_bytes(bits), text))
            }),
            TextOp::Parse(notation) => fill(result, self.all(first), |it| notation.parse(it).map(u64::to_le_bytes)),
        }
    }

    fn make(&mut self, write: impl FnOnce(&Self, &mut String)) -> Result<[u8; 4], String> {
        let mut text = std::mem::take(&mut self.scratch);
        text.clear();
        write(self, &mut text);
        let number = self.intern(&text);
        self.scratch = text;
        Ok(number?.to_le_bytes())
    }

    fn split(&mut self, splitter: &Splitter, number: u32) -> Result<[u8; 8], String> {
        // A copy, since its pieces may move the original.
        let (mut text, mut places) = (std::mem::take(&mut self.scratch), std::mem::take(&mut self.places));
        self.get(number).clone_into(&mut text);
        splitter.split(&text, &mut places);
        let start = self.pieces.len() as u64;
        for place in places.drain(..) {
            let piece = self.intern(&text[place])?;
            self.pieces.push(piece);
        }
        (self.scratch, self.places) = (text, places);
        let end = u64::from(u32::try_from(self.pieces.len()).map_err(|_| TooMuchText)?);
        Ok(((end - start) << 32 | start).to_le_bytes())
    }

    fn spread(&self, lists: &[u8], filler: u32, result: &mut [u8]) {
        let (lists, result) = (lists.as_chunks::<8>().0, result.as_chunks_mut().0);
        let Some(width @ 1..) = result.len().checked_div(lists.len()) else { return };
        for (row, &list) in result.chunks_mut(width).zip(lists) {
            let list = u64::from_le_bytes(list);
            let own = self.pieces[list as u32 as usize..][..(list >> 32) as usize].iter().copied();
            row.iter_mut().zip(own.chain(std::iter::repeat(filler))).for_each(|(place, it)| *place = it.to_le_bytes());
        }
    }
}
