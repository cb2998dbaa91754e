//! Many calls and many sessions leave nothing behind. This file has one test, since the counts are the whole process's.
//!
//! `VITRIC_ENDURANCE=N` makes it N times as long: 50 is 100,000 calls and 1,000 sessions.
#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use support::{F32, I64, Node, session};
use vitric::{Model, Options, Session, Tensor, Value};

const THREADS: usize = 8;
const CALLS: usize = 2000;
const SESSIONS: usize = 20;
const WIDTH: usize = 64;

struct Counting;

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the ones needed.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the ones needed.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[derive(Debug)]
struct Holdings {
    heap_bytes: usize,
    resident_kib: usize,
    mappings: usize,
    threads: usize,
    files: usize,
}

fn holdings() -> Holdings {
    let heap_bytes = LIVE_BYTES.load(Relaxed);
    let [status, maps] = ["status", "maps"].map(|it| std::fs::read_to_string(format!("/proc/self/{it}")).unwrap());
    let field = |key| status.lines().find_map(|it| it.strip_prefix(key)?.split_whitespace().next()?.parse().ok());
    let (resident_kib, threads) = (field("VmRSS:").unwrap(), field("Threads:").unwrap());
    let files = std::fs::read_dir("/proc/self/fd").unwrap().count();
    Holdings { heap_bytes, resident_kib, mappings: maps.lines().count(), threads, files }
}

#[test]
fn nothing_is_left_behind() {
    let scale = std::env::var("VITRIC_ENDURANCE").map_or(1, |it| it.parse().unwrap());
    sessions_come_and_go(scale * SESSIONS);
    threads_share_a_session(scale * CALLS);
}

fn sessions_come_and_go(count: usize) {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/digits");
    let inputs = [("images", Tensor::from_npy(&std::fs::read(folder.join("pi.npy")).unwrap()).unwrap().into())];
    let once = |_| {
        let session = Session::new(Model::open(folder.join("model.onnx")).unwrap(), &Options::new().threads(3));
        let outputs = session.unwrap().run(&inputs).unwrap();
        assert_eq!(outputs.tensor("digits").unwrap().as_slice::<i64>().unwrap()[..3], [3, 1, 4]);
    };
    let alone = holdings();
    (0..4).for_each(once);
    let before = holdings();
    (0..count).for_each(once);
    // A thread that has been joined is listed until the kernel has done with it.
    let settled = std::iter::repeat_with(holdings).take(100_000).find(|now| now.threads == alone.threads);
    let after = settled.expect("the pools' threads end");
    println!("{count} sessions:\n  from {before:?}\n  to   {after:?}");
    assert_eq!(after.files, before.files);
    // The encoder keeps its tables, and the allocator its arenas.
    assert!(after.heap_bytes < before.heap_bytes + (512 << 10) && after.mappings < before.mappings + 8);
}

/// Attention, and a result whose size depends on data.
fn attention(threads: usize) -> Session {
    let nodes: [Node; 8] = [
        ("rows", "Gather", &["table", "ids"]),
        ("keys", "Transpose", &["rows"]),
        ("scores", "MatMul", &["rows", "keys"]),
        ("odds", "Softmax", &["scores"]),
        ("mixed", "MatMul", &["odds", "rows"]),
        ("projected", "MatMul", &["mixed", "table"]),
        ("positive", "Relu", &["projected"]),
        ("places", "NonZero", &["positive"]),
    ];
    let inputs: [support::Input; 2] = [("table", F32, &[WIDTH as i64; 2]), ("ids", I64, &[-1])];
    // With symbols from the start, the programs do not depend on which call comes first.
    session(&inputs, &nodes, &["projected", "places"], &Options::new().threads(threads).symbolic(true))
}

fn answer(session: &Session, inputs: &[(&str, Value)]) -> Result<Vec<Vec<u8>>, String> {
    let outputs = session.run(inputs).map_err(|error| error.to_string())?;
    Ok(outputs.iter().map(|(_, value)| value.as_tensor().unwrap().as_bytes().to_vec()).collect())
}

fn threads_share_a_session(count: usize) {
    let mut random = Rng::with_seed(1);
    let table = Tensor::from_vec(&[WIDTH; 2], (0..WIDTH * WIDTH).map(|_| random.f32() - 0.5).collect()).unwrap();
    let serial = attention(1);
    let mut case = |length: usize| {
        // Every tenth has an index out of range.
        let ids = (0..length).map(|at| if length % 10 == 9 && at == 7 { 99 } else { random.i64(0..WIDTH as i64) });
        let inputs =
            [("table", table.clone().into()), ("ids", Tensor::from_vec(&[length], ids.collect()).unwrap().into())];
        let expected = answer(&serial, &inputs);
        assert_eq!(expected.is_err(), length % 10 == 9);
        (inputs, expected)
    };
    let cases: Vec<_> = (0..160).map(&mut case).collect();

    let shared = attention(2);
    let calls = |count: usize, seed: usize| {
        let mut random = Rng::with_seed(seed as u64);
        for (inputs, expected) in (0..count).map(|_| &cases[random.usize(..cases.len())]) {
            assert!(answer(&shared, inputs) == *expected, "a call with {} differs", inputs[1].1);
        }
    };
    let round = |count: usize, first_seed: usize| {
        std::thread::scope(|scope| {
            (0..THREADS).for_each(|thread| _ = scope.spawn(move || calls(count / THREADS, first_seed + thread)));
        });
        holdings()
    };
    let warm = round(CALLS, 0);
    let (half, end) = (round(count / 2, THREADS), round(count / 2, 2 * THREADS));
    println!("{count} calls:\n  warm {warm:?}\n  half {half:?}\n  end  {end:?}");
    assert_eq!(shared.statistics().count("session.compilations"), 3);
    // A thread that overlaps with more others than before still adds a context, of about 1 MiB here.
    assert!(
        end.resident_kib < warm.resident_kib + THREADS * 1024 && end.heap_bytes < warm.heap_bytes + (THREADS << 19)
    );
}
