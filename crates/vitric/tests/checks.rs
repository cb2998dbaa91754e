//! A check on data that fails names its node, and the session works afterwards.

mod support;

use support::{F32, I64, Input, session};
use vitric::{ErrorKind, OptLevel, Options, Target, Tensor, Value};

const I32: i32 = 6;
const INDEX: &str = "out of range";
const ZERO: &str = "divided by zero";
const LENGTH: &str = "sequence_lens";
/// More than the compiler reads of an input, and not a whole number of vectors.
const N: i64 = 67;
const FAR: &[i64] = &[N, -N - 1, 1 << 32, i64::MAX, i64::MIN];

/// An operator, its inputs, values that the last element of the input `i` must not have, and a part of the message.
const CASES: &[(&str, &[Input], &[i64], &str)] = &[
    ("Gather", &[("x", F32, &[N, 3]), ("i", I64, &[N])], FAR, INDEX),
    ("Gather", &[("x", F32, &[N]), ("i", I32, &[N])], &[N, -N - 1, i32::MIN as i64], INDEX),
    ("GatherElements", &[("x", F32, &[N, 3]), ("i", I64, &[N, 3])], FAR, INDEX),
    ("GatherND", &[("x", F32, &[N, N]), ("i", I64, &[N, 2])], FAR, INDEX),
    ("ScatterElements", &[("x", F32, &[N]), ("i", I64, &[N]), ("u", F32, &[N])], FAR, INDEX),
    ("ScatterND", &[("x", F32, &[N, 3]), ("i", I64, &[N, 1]), ("u", F32, &[N, 3])], FAR, INDEX),
    ("NegativeLogLikelihoodLoss", &[("x", F32, &[N, N]), ("i", I64, &[N])], FAR, INDEX),
    ("RoiAlign", &[("x", F32, &[N, 1, 2, 2]), ("r", F32, &[N, 4]), ("i", I64, &[N])], FAR, INDEX),
    ("ReverseSequence", &[("x", F32, &[N - 1, N]), ("i", I64, &[N])], FAR, LENGTH),
    (
        "RNN",
        &[
            ("x", F32, &[2, N, 1]),
            ("w", F32, &[1, 1, 1]),
            ("r", F32, &[1, 1, 1]),
            ("b", F32, &[1, 2]),
            ("i", I32, &[N]),
        ],
        &[3, -1],
        LENGTH,
    ),
    ("Div", &[("x", I64, &[N]), ("i", I64, &[N])], &[0], ZERO),
    ("Div", &[("x", I32, &[N, N]), ("i", I32, &[N])], &[0], ZERO),
    ("Mod", &[("x", I64, &[N]), ("i", I64, &[1])], &[0], ZERO),
    ("Mod", &[("x", I32, &[N]), ("i", I32, &[N])], &[0], ZERO),
];

/// All ones, but for the last element of `i`.
fn inputs<'a>(declared: &[Input<'a>], last: i64) -> Vec<(&'a str, Value<'static>)> {
    let input = |&(name, element, sizes): &Input<'a>| {
        let shape: Vec<usize> = sizes.iter().map(|&size| size as usize).collect();
        let mut numbers = vec![1; shape.iter().product()];
        *numbers.last_mut().unwrap() = if name == "i" { last } else { 1 };
        let tensor = match element {
            F32 => Tensor::from_vec(&shape, numbers.iter().map(|&it| it as f32).collect()),
            I32 => Tensor::from_vec(&shape, numbers.iter().map(|&it| it as i32).collect()),
            _ => Tensor::from_vec(&shape, numbers),
        };
        (name, tensor.unwrap().into())
    };
    declared.iter().map(input).collect()
}

#[test]
fn bad_indices_lengths_and_divisors_name_their_node() {
    let settings = [Options::new(), Options::new().opt_level(OptLevel::O0), Options::new().target(Target::Interpreter)];
    for (options, &(operator, declared, bad, phrase)) in
        settings.iter().flat_map(|it| [it; CASES.len()].into_iter().zip(CASES))
    {
        let names: Vec<&str> = declared.iter().map(|input| input.0).collect();
        let session = session(declared, &[("culprit", operator, &names), ("y", "Neg", &["culprit"])], &["y"], options);
        let good = || session.run(&inputs(declared, 1)).unwrap().tensor("y").unwrap().as_bytes().to_vec();
        let before = good();
        for &last in bad {
            let Err(error) = session.run(&inputs(declared, last)) else { panic!("{operator} accepts {last}") };
            let message = error.to_string();
            assert!(
                message.starts_with(&format!("node \"culprit\" ({operator}")) && message.contains(phrase),
                "{message}"
            );
            assert_eq!((error.kind(), &good()), (ErrorKind::Run, &before));
        }
    }
}

#[test]
fn a_session_works_after_it_was_refused_memory() {
    let options = Options::new().max_memory(1 << 20);
    let session =
        session(&[("x", F32, &[1]), ("shape", I64, &[2])], &[("y", "Expand", &["x", "shape"])], &["y"], &options);
    let run = |side: i64| {
        let (x, shape) = (Tensor::from_vec(&[1], vec![1f32]).unwrap(), Tensor::from_vec(&[2], vec![side; 2]).unwrap());
        session.run(&[("x", x.into()), ("shape", shape.into())]).map_err(|error| error.kind())
    };
    // Outputs that the caller holds no longer count.
    let outcomes = [500, 600, 400, 1 << 20, 1 << 32, 512, 512].map(run);
    let refusals = outcomes.each_ref().map(|outcome| outcome.as_ref().err().copied());
    let memory = Some(ErrorKind::Memory);
    assert_eq!(refusals, [None, memory, None, memory, Some(ErrorKind::Run), None, None]);
}
