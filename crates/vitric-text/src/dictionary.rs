//! Distinct strings, numbered in the order of their arrival.

use std::fmt;
use std::hash::BuildHasher;

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};

#[derive(Clone, Debug, Default)]
pub struct Dictionary {
    text: String,
    ends: Vec<u32>,
    numbers: HashTable<u32>,
    /// Seeded at random, since a caller chooses the strings.
    hasher: DefaultHashBuilder,
}

/// Positions in text have 32 bits.
#[derive(Clone, Copy, Debug)]
pub struct TooMuchText;

impl fmt::Display for TooMuchText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("there is too much text: the limit is 4 GiB")
    }
}

impl From<TooMuchText> for String {
    fn from(error: TooMuchText) -> Self {
        error.to_string()
    }
}

fn string_at<'a>(text: &'a str, ends: &[u32], number: u32) -> &'a str {
    let start = number.checked_sub(1).map_or(0, |before| ends[before as usize]);
    &text[start as usize..ends[number as usize] as usize]
}

impl PartialEq for Dictionary {
    fn eq(&self, other: &Self) -> bool {
        (&self.text, &self.ends) == (&other.text, &other.ends)
    }
}

impl Eq for Dictionary {}

impl Dictionary {
    /// The empty string is 0 in a model's, so that zeros pad text as they do numbers.
    pub fn for_model() -> Self {
        let mut dictionary = Self::default();
        dictionary.intern("").expect("it takes no room");
        dictionary
    }

    pub fn count(&self) -> u32 {
        self.ends.len() as u32
    }

    pub fn get(&self, number: u32) -> Option<&str> {
        (number < self.count()).then(|| string_at(&self.text, &self.ends, number))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.count()).map(|number| string_at(&self.text, &self.ends, number))
    }

    pub fn find(&self, string: &str) -> Option<u32> {
        let is_it = |&number: &u32| string_at(&self.text, &self.ends, number) == string;
        self.numbers.find(self.hasher.hash_one(string), is_it).copied()
    }

    pub fn intern(&mut self, string: &str) -> Result<u32, TooMuchText> {
        let Self { text, ends, numbers, hasher } = self;
        let is_it = |&number: &u32| string_at(text, ends, number) == string;
        let rehash = |&number: &u32| hasher.hash_one(string_at(text, ends, number));
        match numbers.entry(hasher.hash_one(string), is_it, rehash) {
            Entry::Occupied(entry) => Ok(*entry.get()),
            Entry::Vacant(entry) => {
                ends.push(u32::try_from(text.len() + string.len()).map_err(|_| TooMuchText)?);
                text.push_str(string);
                Ok(*entry.insert(ends.len() as u32 - 1).get())
            }
        }
    }

    /// For so many more strings.
    pub fn reserve(&mut self, count: usize) {
        let Self { text, ends, numbers, hasher } = self;
        numbers.reserve(count, |&number| hasher.hash_one(string_at(text, ends, number)));
    }

    /// Keeps the memory.
    pub fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
        self.numbers.clear();
    }
}
