//! What a model may ask of the compiler. `docs/reliability.md` states these, and must change with them.

use vitric_size::{Size, Var};

use crate::{Error, Result};

/// The axes of a model's tensor. This is NumPy's limit too.
pub const MOST_AXES: usize = 64;

/// Of subgraphs and calls of functions together. This also ends a function that calls itself.
pub const MOST_DEPTH: usize = 64;

/// A model's own, once its functions are inlined. Functions that each call the next twice could ask for any number.
pub const MOST_MODEL_NODES: usize = 1 << 20;

/// What the model's nodes expand into.
pub const MOST_GRAPH_NODES: usize = 1 << 22;

/// The entries of a list of sizes, axes or lengths.
pub const MOST_LISTED: usize = 1 << 16;

/// Of an input whose elements may decide a rank or an axis. A larger one is never read when compiling.
pub const MOST_ELEMENTS_READ: usize = crate::follow::MOST_ELEMENTS;

/// In all that is computed for one value that the importer must know, such as a shape.
pub const MOST_ELEMENTS_EVALUATED: i64 = 1 << 24;

/// The elements, or the terms of sums, that one step on constants may compute when compiling.
pub const MOST_ELEMENTS_FOLDED: i64 = 1 << 36;

/// A sparse tensor is stored densely, so a few bytes of file could ask for any amount of memory.
pub const MOST_BYTES_DENSIFIED: usize = 1 << 30;

/// The number of elements is a polynomial. Multiplying it out may make it this much longer than the longest size.
const MOST_GROWTH_OF_TERMS: usize = 1 << 10;

pub fn check_rank(rank: usize) -> Result<()> {
    if rank > MOST_AXES {
        return Err(Error(format!("a tensor of {rank} axes is over the limit of {MOST_AXES}")));
    }
    Ok(())
}

/// Refuses a shape that no tensor may have. Even beside a size of 0, the other sizes must have a product that fits.
pub fn element_count(shape: &[usize]) -> Result<usize> {
    check_rank(shape.len())?;
    if shape.iter().fold(1, |reach: usize, &size| reach.saturating_mul(size.max(1))) >= Var::LIMIT as usize {
        return Err(Error(format!("the shape {shape:?} is too large")));
    }
    Ok(shape.iter().product())
}

/// Refuses a shape that is too large, where `value_of` knows its sizes. Sizes saturate, and are exact only short of that.
pub(crate) fn check_shape(shape: &[Size], value_of: impl Fn(&Size) -> Option<i64>) -> Result<()> {
    // An expansion may split each axis in two, and again.
    if shape.len() > 4 * MOST_AXES {
        check_rank(shape.len())?;
    }
    if shape.iter().map(|size| magnitude(size, value_of(size)).max(1)).fold(1, i64::saturating_mul) >= Var::LIMIT {
        let shown = Vec::from_iter(shape.iter().map(|size| value_of(size).map_or_else(|| size.clone(), Size::from)));
        return Err(Error(format!("the shape {shown:?} is too large: a tensor holds fewer than 2^47 elements")));
    }
    let terms = shape.iter().map(|size| (size.terms().len() + usize::from(size.constant() != 0)).max(1));
    if terms.clone().fold(1, usize::saturating_mul) > MOST_GROWTH_OF_TERMS * terms.max().unwrap_or(1) {
        return Err(Error(format!("the shape {shape:?} has too many sizes that are sums of unknown numbers")));
    }
    Ok(())
}

/// That of the size's value, unless a number that is written in it is itself out of bounds.
pub(crate) fn magnitude(size: &Size, value: Option<i64>) -> i64 {
    let written = size.terms().iter().map(|term| term.coefficient).chain([size.constant()]).map(i64::saturating_abs);
    written.filter(|&number| number >= 1 << 62).chain(value.map(i64::saturating_abs)).max().unwrap_or(1)
}
