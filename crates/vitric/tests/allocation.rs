//! A warm run allocates nothing but its outputs. This file has one test, since the counts are the whole process's.
#![allow(unsafe_code)]

mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use support::{F32, I64, Input, Node, session};
use vitric::{Options, State, Tensor};

struct Counting;

static ALLOCATED: AtomicUsize = AtomicUsize::new(0);
static FREED: AtomicUsize = AtomicUsize::new(0);

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.fetch_add(1, Relaxed);
        // SAFETY: the caller's promises are the ones needed.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        FREED.fetch_add(1, Relaxed);
        // SAFETY: the caller's promises are the ones needed.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The result, and how many blocks were allocated and freed on the way to it.
fn counted<T>(action: impl FnOnce() -> T) -> (T, [usize; 2]) {
    let before = [&ALLOCATED, &FREED].map(|count| count.load(Relaxed));
    (action(), [ALLOCATED.load(Relaxed) - before[0], FREED.load(Relaxed) - before[1]])
}

#[test]
fn a_warm_run_allocates_only_its_outputs() {
    if vitric::Target::Native.is_interpreted() {
        return eprintln!("skipped, since the interpreter allocates");
    }
    outputs_that_are_returned();
    outputs_that_a_state_keeps();
}

fn outputs_that_are_returned() {
    let nodes: [Node; 4] = [
        ("rows", "Gather", &["table", "ids"]),
        ("scores", "MatMul", &["rows", "table"]),
        ("odds", "Softmax", &["scores"]),
        ("mixed", "MatMul", &["odds", "table"]),
    ];
    let (table, ids) = (vec![0.5f32; 64 * 64], vec![3i64; 48]);
    let table = Tensor::from_slice(&[64, 64], &table).unwrap();
    let inputs = [("table", table.into()), ("ids", Tensor::from_slice(&[48], &ids).unwrap().into())];
    for symbolic in [false, true] {
        let options = Options::new().threads(1).symbolic(symbolic);
        let session = session(&[("table", F32, &[64, 64]), ("ids", I64, &[-1])], &nodes, &["mixed"], &options);
        (0..2).for_each(|_| drop(session.run(&inputs).unwrap()));

        let (outputs, [allocated, freed]) = counted(|| session.run(&inputs).unwrap());
        let ((), [_, held_by_outputs]) = counted(|| drop(outputs));
        assert_eq!((allocated, freed), (held_by_outputs, 0));
        // The list of values, then the tensor's shape, its elements and their reference count.
        assert_eq!(allocated, 4);
    }
}

fn outputs_that_a_state_keeps() {
    // As wide as logits are. A small output would come from the global allocator, and go back at once.
    const WIDTH: usize = 8192;
    let nodes: [Node; 2] = [("present", "Concat", &["past", "row"]), ("logits", "Neg", &["row"])];
    let ports: [Input; 2] = [("past", F32, &[-1, WIDTH as i64]), ("row", F32, &[1, WIDTH as i64])];
    let session = session(&ports, &nodes, &["present", "logits"], &Options::new().threads(1).symbolic(true));
    let (mut state, ones) = (State::new(session.model()), vec![1f32; 4 * WIDTH]);
    state.carry("past", "present", &Tensor::from_slice(&[4, WIDTH], &ones).unwrap()).unwrap();
    state.hold("logits").unwrap();
    let step = |state: &mut State| {
        let row = Tensor::from_slice(&[1, WIDTH], &ones[..WIDTH]).unwrap();
        session.run_with(state, &[("row", row.into())], || false).unwrap();
    };
    (0..4).for_each(|_| step(&mut state));
    state.truncate("present", 0, 4).unwrap();

    assert_eq!(counted(|| (0..4).for_each(|_| step(&mut state))).1, [0, 0]);
    assert_eq!(state.shape("present").unwrap(), [8, WIDTH]);
    assert_eq!(state.tensor("logits").unwrap().as_slice::<f32>().unwrap(), [-1.0; WIDTH]);
}
