//! What only a shader has. There, a function's task is a workgroup and its worker one of that group's threads, and the
//! threads share its slots.

use vitric_target::MatrixShape;

use crate::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Workgroup {
    /// Whole subgroups. Those of one subgroup have consecutive numbers.
    pub threads: u32,
    /// Of the matrices that it multiplies.
    pub matrix: Option<MatrixShape>,
}

/// A statement that all of a workgroup's threads reach together. A thread that has failed a check still takes part,
/// but touches nothing outside the slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Collective {
    /// What any thread has stored before it, every thread can load after it.
    Barrier,
    /// Gives the scalar of the thread whose number differs in these bits, within a subgroup.
    Exchange {
        result: Value,
        value: Value,
        bits: u8,
    },
    /// A subgroup adds the product of two float16 matrices to one of its numbered float32 sums, which start as 0.
    MultiplyMatrices {
        sums: u8,
        left: Matrix,
        right: Matrix,
    },
    StoreMatrix {
        sums: u8,
        to: Matrix,
    },
}

/// A matrix in a slot. Its start and its stride are multiples of 16 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Matrix {
    pub pointer: Value,
    /// From one row to the next, in bytes.
    pub stride: u32,
}
