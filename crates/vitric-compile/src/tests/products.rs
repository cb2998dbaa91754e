//! Products and convolutions of random shapes, with random epilogues.

use vitric_pass::Counters;
use vitric_target::{Dot, Signedness};

use super::lab::{Lab, Traced, Window, count, recipes, recipes_with, seeds};
use crate::Effort;

/// Mostly small, and often on either side of a vector, a panel or a tile.
fn extent(lab: &mut Lab, most: usize) -> usize {
    let edges = [1, 2, 5, 6, 7, 8, 9, 12, 13, 15, 16, 17, 31, 32, 33, 63, 64, 65];
    if lab.rng.bool() { lab.rng.usize(1..=most) } else { edges[lab.rng.usize(..edges.len())].min(most) }
}

fn finish(mut lab: Lab, mut result: Traced, bias: &[usize]) -> Counters {
    if lab.rng.bool() {
        let bias = lab.operand(bias);
        result = lab.add(&result, &bias);
    }
    if lab.rng.bool() {
        let residual = lab.input(&result.array.shape);
        result = lab.clamp(&lab.add(&result, &residual), 0.0, 50.0);
    }
    let effort = [Effort::O0, Effort::O1, Effort::O2, Effort::O2][lab.rng.usize(..4)];
    lab.check(&[result], &recipes(effort))
}

/// An operand that may reach the product through a transposition.
fn matrix(lab: &mut Lab, shape: &[usize], is_input: bool) -> Traced {
    let mut order: Vec<usize> = (0..shape.len()).collect();
    if lab.rng.bool() {
        order.swap(lab.rng.usize(..shape.len()), shape.len() - 1);
    }
    let stored: Vec<usize> = order.iter().map(|&axis| shape[axis]).collect();
    let stored = if is_input { lab.input(&stored) } else { lab.operand(&stored) };
    lab.transpose(&stored, &order)
}

#[test]
fn matrix_products_agree_with_naive_loops() {
    for seed in seeds(60) {
        let mut lab = Lab::new(seed);
        let batch: Vec<usize> = (0..lab.rng.usize(..3)).map(|_| lab.rng.usize(1..4)).collect();
        let most_rows = if batch.is_empty() { 220 } else { 20 };
        let (rows, depth, columns) = (extent(&mut lab, most_rows), extent(&mut lab, 150), extent(&mut lab, 80));
        let shared = batch[lab.rng.usize(..=batch.len())..].iter().map(|&size| if lab.rng.bool() { size } else { 1 });
        let right: Vec<usize> = shared.chain([depth, columns]).collect();
        let (left, right) =
            (matrix(&mut lab, &[&batch[..], &[rows, depth]].concat(), true), matrix(&mut lab, &right, false));
        let product = lab.matmul(&left, &right);
        finish(lab, product, &[columns]);
    }
}

#[test]
fn every_kind_of_integer_product_is_exact() {
    let mut on_bytes = 0;
    for seed in seeds(30) {
        let mut lab = Lab::quantised(seed);
        let (depth, columns) = (4 * lab.rng.usize(1..8), extent(&mut lab, 40));
        let result = if lab.rng.bool() {
            let (rows, depth) = (extent(&mut lab, 30), depth * lab.rng.usize(1..5));
            let (left, right) = (matrix(&mut lab, &[2, rows, depth], true), matrix(&mut lab, &[depth, columns], false));
            lab.matmul(&left, &right)
        } else {
            let (groups, taps) = (lab.rng.usize(1..3), lab.rng.usize(1..4));
            let (image, weights) =
                (lab.input(&[1, groups * depth, 4, 5]), lab.constant(&[groups * columns, depth, taps, 2]));
            lab.conv(
                &image,
                &weights,
                &Window { strides: vec![1, 2], dilations: vec![1, 1], pads: vec![(1, 0), (2, 1)] },
            )
        };
        let dots = [Dot::Pairs, Dot::Quads(Signedness::Signed), Dot::Quads(Signedness::Unsigned)];
        let counters = lab.check(&[result], &recipes_with(dots[seed as usize % 3]));
        on_bytes += count(&counters, "graph", "byte_products");
    }
    assert!(on_bytes >= 6, "{on_bytes} were on bytes");
}

#[test]
fn weights_that_share_a_packing_kernel_are_each_packed_whole() {
    for widths in [[256, 512], [512, 256]] {
        let mut lab = Lab::new(0);
        let row = lab.input(&[1, 256]);
        let products = widths.map(|width| {
            let weights = lab.constant(&[width, 256]);
            lab.matmul(&row, &lab.transpose(&weights, &[1, 0]))
        });
        lab.check(&products, &recipes(Effort::O2));
    }
}

#[test]
fn convolutions_agree_with_naive_loops() {
    for seed in seeds(60) {
        let mut lab = Lab::new(seed);
        let rank = [1, 2, 2, 2, 3][lab.rng.usize(..5)];
        let (groups, channels, filters) = match lab.rng.u32(..4) {
            0 => (extent(&mut lab, 20), 1, lab.rng.usize(1..3)),
            1 => (lab.rng.usize(2..4), extent(&mut lab, 9), extent(&mut lab, 18)),
            _ => (1, extent(&mut lab, 20), extent(&mut lab, 36)),
        };
        let mut each =
            |range: std::ops::Range<usize>| -> Vec<usize> { (0..rank).map(|_| lab.rng.usize(range.clone())).collect() };
        let (taps, strides, dilations, slack) = (each(1..4), each(1..4), each(1..3), each(0..24 / (rank * rank) + 1));
        let pads: Vec<(usize, usize)> = each(0..3).into_iter().zip(each(0..3)).collect();
        let fitting =
            |axis: usize| ((taps[axis] - 1) * dilations[axis] + 1).saturating_sub(pads[axis].0 + pads[axis].1);
        let space: Vec<usize> = (0..rank).map(|axis| fitting(axis).max(1) + slack[axis]).collect();
        let batch = lab.rng.usize(1..3);
        let image = lab.input(&[&[batch, groups * channels], &space[..]].concat());
        let weights = lab.operand(&[&[groups * filters, channels], &taps[..]].concat());
        let result = lab.conv(&image, &weights, &Window { strides, dilations, pads });
        finish(lab, result, &[vec![groups * filters], vec![1; rank]].concat());
    }
}

#[test]
fn transformed_convolutions_agree_with_naive_loops() {
    let mut transformed = 0;
    for seed in seeds(16) {
        let mut lab = Lab::in_floats(seed);
        let (taps, space) = match lab.rng.u32(..4) {
            0 => (vec![lab.rng.usize(3..8)], vec![lab.rng.usize(100..200)]),
            1 => (vec![5, 1], vec![lab.rng.usize(40..70), 2]),
            _ => (vec![3, 3], vec![lab.rng.usize(8..20), lab.rng.usize(8..20)]),
        };
        let dilations: Vec<usize> = taps.iter().map(|_| lab.rng.usize(..4) / 3 + 1).collect();
        let pads = taps.iter().map(|&it| (lab.rng.usize(..it), lab.rng.usize(..it))).collect();
        let (batch, channels, filters) = (lab.rng.usize(1..3), lab.rng.usize(40..50), lab.rng.usize(40..50));
        let image = lab.input(&[&[batch, channels], &space[..]].concat());
        let (image, weights) = (lab.normalised(&image), lab.trained(&[&[filters, channels], &taps[..]].concat()));
        let result = lab.conv(&image, &weights, &Window { strides: vec![1; taps.len()], dilations, pads });
        let counters = finish(lab, result, &[vec![filters], vec![1; taps.len()]].concat());
        transformed += count(&counters, "use-winograd", "transformed");
    }
    assert!(transformed >= 4, "{transformed} were transformed");
}
