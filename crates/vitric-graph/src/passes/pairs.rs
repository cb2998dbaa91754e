//! Proves from a weight's bytes that no two products with unsigned bytes can overflow 16 bits.

use crate::{DType, Graph, MapOp, Op, Tensor, Value, View};

/// 255 times this fits, and 255 times one more does not.
const LARGEST_SUM: u8 = 128;
/// Large weights are rare, so most runs of this many bytes have none.
const RUN: usize = 128;

/// For an `I16` weight that is made of constant bytes, taken as `I8` with their zero point left aside. The pairs are
/// neighbours along `axis`.
pub fn has_small_pairs(graph: &Graph, mut weight: Value, axis: usize) -> bool {
    // Once a view has hidden which elements are neighbours, any two might be.
    let mut axis = Some(axis);
    while let Some(node) = graph.producer(weight) {
        let source = node.operands.first().map(|&it| &graph.ty(it).shape);
        match &node.op {
            Op::Constant(tensor) => return matches!(tensor.dtype, DType::I8 | DType::U8) && are_small(tensor, axis),
            // This is the one that takes the zero point away.
            Op::Map(MapOp::Sub) if graph.ty(weight).dtype == DType::I16 => {}
            Op::Map(MapOp::Cast) if graph.ty(weight).dtype == DType::I16 => {
                if graph.ty(node.operands[0]).dtype.bytes() > 1 {
                    return false;
                }
            }
            Op::View(View::Transpose(order)) => axis = axis.map(|axis| order[axis]),
            Op::View(View::Reshape) => {
                let (from, to) = (source.expect("a view has a source"), &graph.ty(weight).shape);
                axis = axis.and_then(|axis| from.ends_with(&to[axis..]).then(|| from.len() + axis - to.len()));
            }
            Op::View(View::Broadcast | View::Slice { .. }) => axis = None,
            _ => return false,
        }
        weight = node.operands[0];
    }
    false
}

/// Each loop gathers by how much the limit is passed, with no early exit, so that it is vectorised.
fn are_small(tensor: &Tensor, axis: Option<usize>) -> bool {
    let flip = if tensor.dtype == DType::U8 { 0x80 } else { 0 };
    let alone = |byte: u8| (byte ^ flip).wrapping_add(LARGEST_SUM / 2).saturating_sub(LARGEST_SUM);
    let any_two_fit = |run: &[u8]| run.iter().fold(0, |excess, &it| excess | alone(it)) == 0;
    // With unlike signs, the sum is smaller than either.
    let (signed, limit) = (|byte: u8| i16::from((byte ^ flip) as i8), i16::from(LARGEST_SUM));
    let together = |a: u8, b: u8| ((signed(a) + signed(b) + limit) as u16).saturating_sub(2 * limit as u16);
    let neighbours_fit = |line: &[u8], inner: usize| {
        let of_word = |word: u16| together(word as u8, (word >> 8) as u8);
        let of_rows = |rows: &[u8]| rows.iter().zip(&rows[inner..]).fold(0, |excess, (&a, &b)| excess | together(a, b));
        match inner {
            1 => line.as_chunks().0.iter().fold(0, |excess, &it| excess | of_word(u16::from_le_bytes(it))) == 0,
            _ => line.chunks_exact(2 * inner).all(|rows| of_rows(rows) == 0),
        }
    };
    let by_neighbours = |axis: usize| {
        let inner: usize = tensor.shape[axis + 1..].iter().product();
        let lines = tensor.data.chunks(tensor.shape[axis] * inner);
        let mut runs = lines.flat_map(|line| line.chunks(RUN.next_multiple_of(2 * inner)));
        runs.all(|run| any_two_fit(run) || neighbours_fit(run, inner))
    };
    tensor.data.chunks(1 << 12).all(any_two_fit) || axis.is_some_and(by_neighbours)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn small(dtype: DType, rows: [[i16; 2]; 3], axis: Option<usize>) -> bool {
        let data = Vec::from_iter(rows.as_flattened().iter().map(|&it| it as u8));
        are_small(&Tensor { dtype, shape: vec![3, 2], data: data.into() }, axis)
    }

    #[test]
    fn only_neighbours_along_the_axis_must_be_small_together() {
        let rows = [[127, 2], [1, -128], [-128, 0]];
        assert!(small(DType::I8, rows, Some(0)) && !small(DType::I8, rows, Some(1)) && !small(DType::I8, rows, None));
        assert!(small(DType::I8, [[64, -64]; 3], None) && !small(DType::I8, [[65, 0]; 3], Some(0)));
        assert!(!small(DType::I8, [[-65, 0], [-64, 0], [0, 0]], Some(0)));
        assert!(small(DType::U8, [[192, 64]; 3], None) && !small(DType::U8, [[0, 128]; 3], Some(0)));
    }
}
