//! A warm run allocates nothing but its outputs. This file has one test, since the counts are the whole process's.
#![allow(unsafe_code)]

mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use support::{F32, I64, Node, session};
use vitric::{Options, Tensor};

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
