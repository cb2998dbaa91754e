use vitric_graph::{Builder, Combine, DType, Error, Graph, Input, Literal, Size, Tensor, Value};
use vitric_pass::Ir;

use crate::NoKernels;

/// An `F32` input whose sizes are all symbols.
fn open(b: &Builder, shape: &[usize]) -> Value {
    b.input(Input {
        dtype: DType::F32,
        shape,
        data: None,
        symbolic_axes: &[0, 1, 2],
        empty_axes: &[],
        values_vary: false,
    })
}

fn fixed(b: &Builder, dtype: DType, shape: &[usize]) -> Value {
    b.input(Input { dtype, shape, data: None, symbolic_axes: &[], empty_axes: &[], values_vary: false })
}

fn integers(numbers: &[i64]) -> Tensor {
    Tensor::from_literals(DType::I64, vec![numbers.len()], numbers.iter().map(|&it| Literal::from_i64(DType::I64, it)))
}

fn small(b: &Builder, numbers: &[i64], values_vary: bool) -> Value {
    let Tensor { dtype, shape, data } = integers(numbers);
    b.input(Input { dtype, shape: &shape, data: Some(&data), symbolic_axes: &[], empty_axes: &[], values_vary })
}

fn finish(b: Builder, outputs: &[Value]) -> Graph {
    let graph = b.finish(outputs);
    graph.verify().unwrap();
    graph
}

fn failed_guard(graph: &Graph, inputs: Vec<Tensor>) -> Option<String> {
    graph.facts.bind(&inputs, &mut vec![0; graph.facts.symbols().len()]).err().map(ToString::to_string)
}

fn serves(graph: &Graph, shapes: &[&[usize]]) -> bool {
    let tensor = |shape: &&[usize]| Tensor { dtype: DType::F32, shape: shape.to_vec(), data: Default::default() };
    failed_guard(graph, shapes.iter().map(tensor).collect()).is_none()
}

#[test]
fn equal_examples_of_one_stay_free() {
    let b = Builder::new(&NoKernels);
    let (x, y) = (open(&b, &[1, 5]), open(&b, &[1, 5]));
    let sum = b.add(x, y).unwrap();
    assert_eq!(b.shape(x), b.shape(y));
    let graph = finish(b, &[sum]);
    assert!(serves(&graph, &[&[7, 2], &[7, 2]]) && serves(&graph, &[&[1, 2], &[1, 2]]));
    assert!(!serves(&graph, &[&[7, 1], &[7, 1]]), "a size that was longer leaves 1 to another program");
    assert!(!serves(&graph, &[&[7, 2], &[1, 2]]));
    assert!(!serves(&graph, &[&[0, 2], &[0, 2]]));
    assert!(!serves(&graph, &[&[7], &[7]]));
}

#[test]
fn a_size_that_broadcasts_is_pinned() {
    let b = Builder::new(&NoKernels);
    let sum = b.add(open(&b, &[1, 5]), open(&b, &[3, 5])).unwrap();
    let graph = finish(b, &[sum]);
    assert!(serves(&graph, &[&[1, 9], &[2, 9]]) && serves(&graph, &[&[1, 9], &[8, 9]]));
    assert!(!serves(&graph, &[&[3, 5], &[3, 5]]));
}

#[test]
fn a_sum_of_sizes_replaces_a_symbol() {
    let b = Builder::new(&NoKernels);
    let (mask, past, new) = (open(&b, &[5]), open(&b, &[4]), open(&b, &[1]));
    let product = b.mul(b.concat(&[past, new], 0).unwrap(), mask).unwrap();
    assert_eq!(b.size(mask, 0), b.size(past, 0) + b.size(new, 0));
    let graph = finish(b, &[product]);
    assert!(serves(&graph, &[&[9], &[2], &[7]]) && !serves(&graph, &[&[9], &[2], &[6]]));
}

#[test]
fn a_bound_becomes_a_range() {
    let b = Builder::new(&NoKernels);
    let x = open(&b, &[12]);
    let length = b.smaller(b.size(x, 0), 512);
    assert!(length == b.size(x, 0) && length.at_most(512));
    let graph = finish(b, &[x]);
    assert!(serves(&graph, &[&[512]]) && !serves(&graph, &[&[513]]));
}

#[test]
fn shape_arithmetic_is_followed_without_guards() -> Result<(), Error> {
    let b = Builder::new(&NoKernels);
    let x = open(&b, &[2, 6]);
    let guards = b.graph().facts.guards().len();
    let shape = b.cast(b.size_vector(&b.shape(x)), DType::I32)?;
    let volume = b.reduce(Combine::Mul, shape, &[0], true)?;
    let half = b.div(b.gather_axis(shape, 0, b.integers(&[1]))?, 2)?;
    let all = b.concat(&[volume, half, b.vector(DType::I32, &[-1.0])], 0)?;
    let sizes = b.sizes(b.select(b.equal(all, -1)?, 1, all)?)?;
    assert_eq!(format!("{sizes:?}"), "[s0*s1, (s1/2), 1]");
    assert_eq!(b.graph().facts.guards().len(), guards);
    Ok(())
}

#[test]
fn followed_integers_wrap_and_round_toward_zero() -> Result<(), Error> {
    let b = Builder::new(&NoKernels);
    let numbers = b.integers(&[-13, 300]);
    assert_eq!(b.numbers(b.div(numbers, 4)?, "")?, [-3, 75]);
    assert_eq!(b.numbers(b.cast(numbers, DType::U8)?, "")?, [243, 44]);
    assert_eq!(b.proved_elements(b.div(numbers, 0)?), None);
    assert_eq!(b.proved_elements(b.gather_axis(numbers, 0, b.integers(&[2]))?), None);
    Ok(())
}

#[test]
fn a_long_chain_is_followed() -> Result<(), Error> {
    let b = Builder::new(&NoKernels);
    let total = (0..20_000).try_fold(b.size_value(0), |sum, _| b.add(sum, 1))?;
    assert_eq!(b.numbers(total, "")?, [20_000]);
    Ok(())
}

#[test]
fn a_small_input_is_guarded_until_it_varies() {
    for (varies, refusal) in [(false, Some("input 0 holds [3, 4]")), (true, None)] {
        let b = Builder::new(&NoKernels);
        let sizes = b.sizes(small(&b, &[3, 4], varies)).unwrap();
        let filled = b.full(DType::F32, &sizes, 0.0).unwrap();
        let graph = finish(b, &[filled]);
        assert_eq!(failed_guard(&graph, vec![integers(&[5, 0])]).as_deref(), refusal);
        assert!(failed_guard(&graph, vec![integers(&[5, -1])]).is_some());
    }
}

#[test]
fn sizes_from_data_are_measured_and_broadcast_at_run_time() -> Result<(), Error> {
    let b = Builder::new(&NoKernels);
    let [first, second] = [(); 2].map(|_| b.iota(b.measure(fixed(&b, DType::I64, &[]), 0).unwrap()).unwrap());
    let sum = b.add(first, second)?;
    assert_eq!(b.shape(b.add(sum, first)?), b.shape(sum));
    insta::assert_snapshot!(finish(b, &[sum]));
    Ok(())
}

#[test]
fn a_state_that_grows_gets_a_symbol() -> Result<(), Error> {
    let b = Builder::new(&NoKernels);
    let row = fixed(&b, DType::F32, &[1, 3]);
    let results = b.repeat(Some(4.into()), false, &[row], |trip, state| {
        Ok::<_, Error>(vec![b.concat(&[state[0], row], 0)?, b.size_value(trip)])
    })?;
    insta::assert_snapshot!(finish(b, &results));
    Ok(())
}

#[test]
fn refusals_say_what_was_found() {
    let b = Builder::new(&NoKernels);
    let (x, y, whole) = (open(&b, &[2, 3]), open(&b, &[4, 5]), fixed(&b, DType::I32, &[3]));
    let refusals = [
        b.add(x, y),
        b.add(x, whole),
        b.sqrt(whole),
        b.matmul(x, y),
        b.reshape(x, &[7.into()]),
        b.transpose(x, &[0, 0]),
        b.narrow(x, 1, 2, 2),
        b.concat(&[x, y], 0),
        b.iota(-1),
        b.full(DType::F32, &[Size::from(1 << 40), Size::from(1 << 40)], 0.0),
        b.windows(x, &[9.into()], &[1], &[1]),
    ];
    insta::assert_snapshot!(refusals.map(|refusal| refusal.unwrap_err().0).join("\n"));
}
