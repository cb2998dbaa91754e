//! How a shader takes its arguments. No compiled library embodies this.

/// What a shader does with one of its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is a size, or the address of memory that is never touched.
    Number,
    Read,
    Written,
}

/// The push constants start with the address of the run's status. The next word has what to add to a status, and above
/// that the number of the dispatch's first workgroup.
pub const HEADER_WORDS: usize = 2;

/// How many of a shader's arguments follow the header, where there is room for so many words in all. If that is not all
/// of them, one more word has the address of the rest.
pub fn pushed_arguments(arguments: usize, room: usize) -> usize {
    if HEADER_WORDS + arguments <= room { arguments } else { room - HEADER_WORDS - 1 }
}
