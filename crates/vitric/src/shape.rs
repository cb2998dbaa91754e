//! A tensor's sizes.

use std::ops::Deref;

const SHORT: usize = 4;

/// At a usual rank, to make one allocates nothing. Nor does it free a vector that it takes over.
#[derive(Clone)]
pub(crate) enum Shape {
    Short { sizes: [usize; SHORT], rank: u8 },
    Owned(Vec<usize>),
}

impl From<&[usize]> for Shape {
    fn from(given: &[usize]) -> Self {
        let mut sizes = [0; SHORT];
        let Some(used) = sizes.get_mut(..given.len()) else { return Self::Owned(given.to_vec()) };
        used.copy_from_slice(given);
        Self::Short { sizes, rank: given.len() as u8 }
    }
}

impl Deref for Shape {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        match self {
            Self::Short { sizes, rank } => &sizes[..usize::from(*rank)],
            Self::Owned(sizes) => sizes,
        }
    }
}
