//! Random graphs of everything that fuses, changes layout or is written in place.

use vitric_graph::{Combine, DType, Size};

use super::array::{Array, positions, with};
use super::lab::{Lab, Traced, Window, recipes, seeds, sizes};
use crate::Effort;

type Rule = fn(&mut Lab, &Traced, &[Traced]) -> Option<Traced>;

const RULES: &[Rule] = &[
    combine, combine, combine, shift, transpose, reshape, slice, pad, reduce, centre, centre, concat, gather, scatter,
    scan, sort, pool, convolve, convolve, multiply, iterate, branch,
];

fn any_axis(lab: &mut Lab, x: &Traced) -> Option<usize> {
    (!x.array.shape.is_empty()).then(|| lab.rng.usize(..x.array.shape.len()))
}

fn like(lab: &mut Lab, x: &Traced, others: &[Traced]) -> Traced {
    let alike: Vec<&Traced> = others.iter().filter(|other| other.array.shape == x.array.shape).collect();
    lab.rng.choice(alike).unwrap().clone()
}

fn combine(lab: &mut Lab, x: &Traced, others: &[Traced]) -> Option<Traced> {
    let y = like(lab, x, others);
    let value =
        lab.b.select(lab.b.less(x.value, y.value).unwrap(), lab.b.mul(x.value, y.value).unwrap(), x.value).unwrap();
    let pick = |a: f32, b: f32| if a < b { a * b } else { a };
    Some(Traced { value, array: Array::from_fn(&x.array.shape, |at| pick(x.array.get(at), y.array.get(at))) })
}

fn shift(lab: &mut Lab, x: &Traced, _: &[Traced]) -> Option<Traced> {
    let shape: Vec<usize> = x.array.shape.iter().map(|&size| if lab.rng.bool() { size } else { 1 }).collect();
    let y = lab.operand(&shape);
    Some(lab.add(x, &y))
}

fn transpose(lab: &mut Lab, x: &Traced, _: &[Traced]) -> Option<Traced> {
    let mut order: Vec<usize> = (0..x.array.shape.len()).collect();
    lab.rng.shuffle(&mut order);
    Some(lab.transpose(x, &order))
}

fn reshape(lab: &mut Lab, x: &Traced, _: &[Traced]) -> Option<Traced> {
    let (axis, mut shape) = (any_axis(lab, x)?, x.array.shape.clone());
    let value = if axis > 0 && lab.rng.bool() {
        let joined = lab.b.size(x.value, axis - 1) * lab.b.size(x.value, axis);
        shape[axis - 1] *= shape.remove(axis);
        lab.b.reshape_axes(x.value, axis - 1..axis + 1, &[joined])
    } else {
        let size = lab.b.size(x.value, axis).known().filter(|_| shape.len() < 5)? as usize;
        let factor = lab.rng.choice((1..=size).filter(|&it| size.is_multiple_of(it)).collect::<Vec<_>>())?;
        shape.splice(axis..=axis, [size / factor, factor]);
        lab.b.reshape_axes(x.value, axis..axis + 1, &sizes([size / factor, factor]))
    };
    Some(Traced { value: value.unwrap(), array: Array { shape, data: x.array.data.clone() } })
}

fn slice(lab: &mut Lab, x: &Traced, _: &[Traced]) -> Option<Traced> {
    let axis = any_axis(lab, x)?;
    let size = x.array.shape[axis] as i64;
    let (start, step) = (lab.rng.i64(0..size.max(1)), [1, 1, 2, -1][lab.rng.usize(..4)]);
    let count = if step < 0 {
        (start + 1).min(size)
    } else {
        lab.rng.i64(0..=(size - start + step - 1) / step).max(size.min(1))
    };
    let element = |at: &[usize]| x.array.get(&with(at, axis, (start + at[axis] as i64 * step) as usize));
    let array = Array::from_fn(&with(&x.array.shape, axis, count as usize), element);
    Some(Traced { value: lab.b.slice_axis(x.value, axis, start, count, step).unwrap(), array })
}

fn pad(lab: &mut Lab, x: &Traced, _: &[Traced]) -> Option<Traced> {
    let (axis, before, after) = (any_axis(lab, x)?, lab.rng.usize(..4), lab.rng.usize(..10));
    let size = x.array.shape[axis];
    let inside =
        |at: &[usize]| at[axis].checked_sub(before).filter(|&it| it < size).map(|it| x.array.get(&with(at, axis, it)));
    let array = Array::from_fn(&with(&x.array.shape, axis, before + size + after), |at| inside(at).unwrap_or(3.0));
    Some(Traced { value: lab.b.pad_axis(x.value, axis, before as i64, after as i64, 3.0).unwrap(), array })
}

fn reduced(lab: &mut Lab, x: &Traced) -> Traced {
    let axes: Vec<usize> = (0..x.array.shape.len()).filter(|_| lab.rng.u32(..3) == 0).collect();
    let axes = if axes.is_empty() { (0..x.array.shape.len()).last().into_iter().collect() } else { axes };
    let (combine, start, fold): (_, _, fn(f32, f32) -> f32) =
        if lab.rng.bool() { (Combine::Add, 0.0, |a, b| a + b) } else { (Combine::Max, f32::NEG_INFINITY, f32::max) };
    let part = |kept: bool| -> Vec<usize> {
        x.array
            .shape
            .iter()
            .enumerate()
            .map(|(axis, &size)| if axes.contains(&axis) == kept { 1 } else { size })
            .collect()
    };
    let element = |at: &[usize]| {
        let elements = positions(&part(false))
            .map(|inner| x.array.get(&at.iter().zip(inner).map(|(a, b)| a + b).collect::<Vec<_>>()));
        elements.fold(start, fold)
    };
    Traced { value: lab.b.reduce(combine, x.value, &axes, true).unwrap(), array: Array::from_fn(&part(true), element) }
}

fn reduce(lab: &mut Lab, x: &Traced, _: &[Traced]) -> Option<Traced> {
    Some(reduced(lab, x))
}

/// The form of softmax and the norms.
fn centre(lab: &mut Lab, x: &Traced, _: &[Traced]) -> Option<Traced> {
    let summary = reduced(lab, x);
    Some(lab.add(x, &lab.clamp(&summary, -5.0, 5.0)))
}

fn concat(lab: &mut Lab, x: &Traced, others: &[Traced]) -> Option<Traced> {
    let (axis, y) = (any_axis(lab, x)?, like(lab, x, others));
    let size = x.array.shape[axis];
    let element = |at: &[usize]| (if at[axis] < size { x } else { &y }).array.get(&with(at, axis, at[axis] % size));
    let array = Array::from_fn(&with(&x.array.shape, axis, 2 * size), element);
    Some(Traced { value: lab.b.concat(&[x.value, y.value], axis).unwrap(), array })
}

/// Indices from data, below `size`.
fn indices(lab: &mut Lab, shape: &[usize], size: usize) -> Option<Traced> {
    let data = (size > 0).then(|| lab.operand(shape))?;
    let clamped = lab.clamp(&data, 0.0, size as f32 - 1.0);
    Some(Traced { value: lab.b.cast(clamped.value, DType::I64).unwrap(), ..clamped })
}

fn gather(lab: &mut Lab, x: &Traced, _: &[Traced]) -> Option<Traced> {
    let (axis, count) = (any_axis(lab, x)?, lab.rng.usize(1..12));
    let picks = indices(lab, &[count], x.array.shape[axis])?;
    let element = |at: &[usize]| x.array.get(&with(at, axis, picks.array.data[at[axis]] as usize));
    let array = Array::from_fn(&with(&x.array.shape, axis, count), element);
    Some(Traced { value: lab.b.gather_axis(x.value, axis, picks.value).unwrap(), array })
}

fn scatter(lab: &mut Lab, x: &Traced, others: &[Traced]) -> Option<Traced> {
    let (axis, updates) = (any_axis(lab, x)?, like(lab, x, others));
    let (shape, size) = (&x.array.shape, x.array.shape[axis]);
    let picks = indices(lab, shape, size)?;
    let arriving = |at: &[usize], from: usize| {
        let source = with(at, axis, from);
        if picks.array.get(&source) as usize == at[axis] { updates.array.get(&source) } else { 0.0 }
    };
    let array = Array::from_fn(shape, |at| x.array.get(at) + (0..size).map(|from| arriving(at, from)).sum::<f32>());
    let wanted = lab.b.shape(updates.value);
    let index =
        |it| if it == axis { lab.b.require_shape(picks.value, &wanted, "") } else { lab.b.iota_along(&wanted, it) };
    let all: Vec<_> = (0..shape.len()).map(|it| index(it).unwrap()).collect();
    Some(Traced { value: lab.b.scatter(x.value, updates.value, &all, Some(Combine::Add)).unwrap(), array })
}

fn scan(lab: &mut Lab, x: &Traced, _: &[Traced]) -> Option<Traced> {
    let axis = any_axis(lab, x)?;
    let array = Array::from_fn(&x.array.shape, |at| (0..=at[axis]).map(|it| x.array.get(&with(at, axis, it))).sum());
    Some(Traced { value: lab.b.scan(Combine::Add, x.value, axis).unwrap(), array })
}

fn sort(lab: &mut Lab, x: &Traced, _: &[Traced]) -> Option<Traced> {
    let (axis, descending) = (any_axis(lab, x).filter(|&axis| x.array.shape[axis] < 40)?, lab.rng.bool());
    let element = |at: &[usize]| {
        let mut order: Vec<usize> = (0..x.array.shape[axis]).collect();
        order.sort_by_key(|&it| x.array.get(&with(at, axis, it)) as i32 * if descending { -1 } else { 1 });
        order[at[axis]] as f32
    };
    let value = lab.b.cast(lab.b.sort(x.value, axis, descending).unwrap(), DType::F32).unwrap();
    Some(Traced { value, array: Array::from_fn(&x.array.shape, element) })
}

fn pool(lab: &mut Lab, x: &Traced, _: &[Traced]) -> Option<Traced> {
    let last = x.array.shape.len().checked_sub(1).filter(|&last| x.array.shape[last] >= 3)?;
    let stride = lab.rng.usize(1..3);
    let windows = lab.b.windows(x.value, &sizes([3]), &[stride as i64], &[1]).unwrap();
    let element = |at: &[usize]| (0..3).map(|tap| x.array.get(&with(at, last, at[last] * stride + tap))).sum();
    let array = Array::from_fn(&with(&x.array.shape, last, (x.array.shape[last] - 3) / stride + 1), element);
    Some(Traced { value: lab.b.sum(windows, &[last + 1], false).unwrap(), array })
}

fn convolve(lab: &mut Lab, x: &Traced, _: &[Traced]) -> Option<Traced> {
    let shape = &x.array.shape;
    let rank = shape.len().checked_sub(2).filter(|&rank| (1..3).contains(&rank) && !shape.contains(&0))?;
    let (filters, channels) = match lab.rng.u32(..3) {
        0 => (shape[1], 1),
        1 => (shape[1], shape[1]),
        _ => (lab.rng.usize(1..20), shape[1]),
    };
    let half = lab.rng.usize(..2);
    let weights = (filters * channels < 600)
        .then(|| lab.constant(&[vec![filters, channels], vec![2 * half + 1; rank]].concat()))?;
    Some(lab.conv(
        x,
        &weights,
        &Window { strides: vec![1; rank], dilations: vec![1; rank], pads: vec![(half, half); rank] },
    ))
}

fn multiply(lab: &mut Lab, x: &Traced, others: &[Traced]) -> Option<Traced> {
    let last = x.array.shape.len().checked_sub(2).filter(|&it| x.array.shape[it] < 70)? + 1;
    let y = if lab.rng.bool() {
        let columns = lab.rng.usize(1..40);
        lab.operand(&[x.array.shape[last], columns])
    } else {
        let (other, order) = (like(lab, x, others), (0..last - 1).chain([last, last - 1]).collect::<Vec<_>>());
        lab.transpose(&other, &order)
    };
    Some(lab.matmul(x, &y))
}

/// A loop that adds up the rows, and emits each total.
fn iterate(lab: &mut Lab, x: &Traced, _: &[Traced]) -> Option<Traced> {
    any_axis(lab, x)?;
    let (b, shape) = (&lab.b, lab.b.shape(x.value));
    let body = |trip: Size, state: &[vitric_graph::Value]| {
        let total = b.add(state[0], b.index_axis(x.value, 0, trip)?)?;
        Ok::<_, vitric_graph::Error>(vec![total, total])
    };
    let value =
        b.repeat(Some(shape[0].clone()), false, &[b.full(DType::F32, &shape[1..], 0.0).unwrap()], body).unwrap()[1];
    let array = Array::from_fn(&x.array.shape, |at| (0..=at[0]).map(|it| x.array.get(&with(at, 0, it))).sum());
    Some(Traced { value, array })
}

fn branch(lab: &mut Lab, x: &Traced, others: &[Traced]) -> Option<Traced> {
    let (y, switch) = (like(lab, x, others), lab.input(&[]));
    let b = &lab.b;
    let then = || Ok::<_, vitric_graph::Error>(vec![b.add(x.value, y.value)?]);
    let value = b.if_else(b.less(switch.value, 0.0).unwrap(), then, || Ok(vec![x.value])).unwrap()[0];
    let taken = f32::from(switch.array.data[0] < 0.0);
    let value = b.require_shape(value, &b.shape(x.value), "").unwrap();
    Some(Traced { value, array: Array::from_fn(&x.array.shape, |at| x.array.get(at) + taken * y.array.get(at)) })
}

#[test]
fn random_graphs_agree_with_naive_loops() {
    for seed in seeds(150) {
        let mut lab = Lab::new(seed);
        let extents = [1, 2, 3, 4, 6, 8, 9, 16, 17, 24, 70];
        let mut shape: Vec<usize> = (0..lab.rng.usize(1..5)).map(|_| extents[lab.rng.usize(..extents.len())]).collect();
        while shape.iter().product::<usize>() > 3000 {
            *shape.iter_mut().max().unwrap() /= 2;
        }
        let mut values = vec![lab.input(&shape)];
        for _ in 0..lab.rng.usize(2..14) {
            let x = values[lab.rng.usize(values.len().saturating_sub(2)..values.len())].clone();
            let made =
                RULES[lab.rng.usize(..RULES.len())](&mut lab, &x, &values).filter(|it| it.array.data.len() < 8000);
            let is_large = |it: &Traced| it.array.data.iter().any(|element| element.abs() > 20.0);
            values.extend(made.map(|it| if is_large(&it) { lab.clamp(&it, -20.0, 20.0) } else { it }));
        }
        let mut outputs: Vec<Traced> = values.iter().filter(|_| lab.rng.u32(..8) == 0).cloned().collect();
        outputs.extend(values.pop());
        let effort = [Effort::O0, Effort::O1, Effort::O2, Effort::O2][lab.rng.usize(..4)];
        let recipes = recipes(effort);
        lab.check(&outputs, &recipes);
    }
}

#[test]
fn long_totals_agree_with_a_plain_sum() {
    let shapes: [&[usize]; 6] = [&[40_001], &[3, 12_288], &[5, 1, 9001], &[300, 129], &[7, 3], &[40_000, 1]];
    for (seed, shape) in (0..18).zip(shapes.iter().cycle()) {
        let mut lab = Lab::new(seed);
        let x = lab.input(shape);
        let x = lab.add(&x, &lab.clamp(&x, 0.0, 2.0));
        let array = Array { shape: Vec::new(), data: vec![x.array.data.iter().sum()] };
        let value = lab.b.reduce_all(Combine::Add, x.value).unwrap();
        lab.check(&[Traced { value, array }], &recipes(Effort::O2));
    }
}
