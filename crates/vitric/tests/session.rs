//! When a session compiles, and what it refuses.

mod support;

use support::{F32, I64, session};
use vitric::{Dim, ErrorKind, Options, Session, Tensor, Value};

fn ramp(shape: &[usize]) -> Value<'static> {
    Tensor::from_vec(shape, (0..shape.iter().product::<usize>()).map(|it| it as f32).collect()).unwrap().into()
}

fn integers(elements: &[i64]) -> Value<'_> {
    Tensor::from_slice(&[elements.len()], elements).unwrap().into()
}

fn compilations(session: &Session) -> u64 {
    session.statistics().count("session.compilations")
}

fn doubler(options: &Options) -> Session {
    session(&[("x", F32, &[-1, 3])], &[("y", "Add", &["x", "x"])], &["y"], options)
}

fn assert_doubles(session: &Session, rows: usize) {
    let outputs = session.run(&[("x", ramp(&[rows, 3]))]).unwrap();
    let y = outputs.tensor("y").unwrap();
    assert_eq!(y.shape(), [rows, 3]);
    assert!(y.as_slice::<f32>().unwrap().iter().copied().eq((0..3 * rows).map(|it| 2.0 * it as f32)));
}

#[test]
fn a_size_becomes_a_symbol_once_it_changes() {
    let session = doubler(&Options::new());
    for (rows, expected) in [(5, 1), (5, 1), (6, 2), (700, 2), (2, 2), (5, 2)] {
        assert_doubles(&session, rows);
        assert_eq!(compilations(&session), expected);
    }
}

#[test]
fn symbolic_sessions_start_general() {
    let session = doubler(&Options::new().symbolic(true));
    (2..40).for_each(|rows| assert_doubles(&session, rows));
    assert_eq!(compilations(&session), 1);
}

#[test]
fn sizes_that_grow_together_become_symbols_together() {
    let inputs = ["a", "b", "c", "d", "e"].map(|name| (name, F32, &[-1, 2][..]));
    let session = session(&inputs, &[("y", "Sum", &["a", "b", "c", "d", "e"])], &["y"], &Options::new());
    for rows in 2..30 {
        let outputs = session.run(&["e", "a", "d", "b", "c"].map(|name| (name, ramp(&[rows, 2])))).unwrap();
        assert_eq!(outputs.tensor("y").unwrap().as_slice::<f32>().unwrap()[2 * rows - 1], (10 * rows - 5) as f32);
    }
    assert_eq!(compilations(&session), 2);
}

#[test]
fn a_guarded_value_becomes_a_symbol_once_it_changes() {
    let inputs = [("x", F32, &[1][..]), ("shape", I64, &[2])];
    let session = session(&inputs, &[("y", "Expand", &["x", "shape"])], &["y"], &Options::new());
    for size in 2..30 {
        let outputs = session.run(&[("x", ramp(&[1])), ("shape", integers(&[size, size + 1]))]).unwrap();
        assert_eq!(outputs.tensor("y").unwrap().shape(), [size as usize, size as usize + 1]);
    }
    assert!(compilations(&session) <= 2);
}

#[test]
fn the_cache_is_bounded_and_keeps_what_is_in_use() {
    let inputs = [("x", F32, &[2; 6][..]), ("axes", I64, &[2])];
    let session = session(&inputs, &[("y", "Unsqueeze", &["x", "axes"])], &["y"], &Options::new());
    let unsqueeze = |axes: [i64; 2]| {
        let outputs = session.run(&[("x", ramp(&[2; 6])), ("axes", integers(&axes))]).unwrap();
        let expected: Vec<usize> = (0..8).map(|axis| if axes.contains(&axis) { 1 } else { 2 }).collect();
        assert_eq!(outputs.tensor("y").unwrap().shape(), expected);
    };
    for axes in (0..64).map(|it| [it / 8, it % 8]).filter(|[a, b]| a != b) {
        unsqueeze(axes);
        unsqueeze([0, 1]);
    }
    assert_eq!((compilations(&session), session.statistics().count("session.evictions")), (56, 56 - 32));
}

#[test]
fn threads_share_a_session() {
    let session = doubler(&Options::new().threads(2));
    std::thread::scope(|scope| {
        for first in 2..6 {
            let session = &session;
            scope.spawn(move || (first..20_000).step_by(499).for_each(|rows| assert_doubles(session, rows)));
        }
    });
    assert_eq!(compilations(&session), 2);
}

#[test]
fn refused_calls_say_why_and_compile_nothing() {
    let session = doubler(&Options::new());
    assert_doubles(&session, 2);
    let calls = [
        (vec![], r#"input "x" is missing; it must be f32[?, 3]"#),
        (vec![("z", ramp(&[2, 3]))], r#"the model has no input "z"; it takes "x""#),
        (vec![("x", ramp(&[2, 3])), ("x", ramp(&[2, 3]))], r#"input "x" is given twice"#),
        (vec![("x", ramp(&[2, 4]))], "but it is f32[2, 4]"),
        (vec![("x", ramp(&[6]))], "but it is f32[6]"),
        (vec![("x", Tensor::from_vec(&[2, 3], vec![0u8; 6]).unwrap().into())], "but it is u8[2, 3]"),
        (vec![("x", Value::Sequence(vec![]))], "but it is a sequence"),
        (vec![("x", Value::Optional(None))], "but it is an empty optional"),
    ];
    for (inputs, message) in calls {
        let error = session.run(&inputs).unwrap_err();
        assert!(error.kind() == ErrorKind::Value && error.to_string().contains(message), "{error}");
    }
    assert_eq!(compilations(&session), 1);
}

#[test]
fn a_failed_run_names_its_node_and_the_session_carries_on() {
    let inputs = [("table", F32, &[4][..]), ("index", I64, &[1])];
    let session = session(&inputs, &[("lookup", "Gather", &["table", "index"])], &["lookup"], &Options::new());
    let look_up = |index| session.run(&[("table", ramp(&[4])), ("index", integers(&[index]))]);
    let error = look_up(4).unwrap_err();
    assert!(error.kind() == ErrorKind::Run && error.to_string().contains(r#"node "lookup" (Gather"#), "{error}");
    let outputs = look_up(3).unwrap();
    drop(session);
    assert_eq!(outputs.tensor("lookup").unwrap().as_slice::<f32>().unwrap(), [3.0]);
}

#[test]
fn a_prepared_call_does_not_compile() {
    let session = doubler(&Options::new());
    (0..2).for_each(|_| session.prepare(&[("x", ramp(&[5, 3]))]).unwrap());
    assert_eq!(compilations(&session), 1);
    assert_doubles(&session, 5);
    assert_eq!(compilations(&session), 1);
}

#[test]
fn prepared_shapes_serve_related_sizes() {
    let inputs = ["left", "right", "mask"].map(|name| (name, F32, &[-1, -1][..]));
    let session =
        session(&inputs, &[("y", "MatMul", &["left", "right"]), ("z", "Mul", &["y", "mask"])], &["z"], &Options::new());
    assert!(session.prepare_shapes(&[("left", vec![Dim::Open, Dim::Fixed(3)])], &[]).unwrap());
    let prepared = compilations(&session);
    for (rows, columns) in [(1, 1), (1, 9), (7, 2), (300, 300)] {
        let inputs = [("left", ramp(&[rows, 3])), ("right", ramp(&[3, columns])), ("mask", ramp(&[rows, columns]))];
        assert_eq!(session.run(&inputs).unwrap().tensor("z").unwrap().shape(), [rows, columns]);
    }
    assert_eq!(compilations(&session), prepared);
}

#[test]
fn a_run_is_asked_to_stop_after_compiling_but_not_while_it_is_short() {
    let (session, inputs) = (doubler(&Options::new()), [("x", ramp(&[5, 3]))]);
    assert_eq!(session.run_until(&inputs, || true).unwrap_err().kind(), ErrorKind::Cancelled);
    session.run_until(&inputs, || unreachable!()).unwrap();
    assert_doubles(&session, 5);
}
