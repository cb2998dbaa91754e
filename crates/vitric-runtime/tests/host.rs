//! The runtime as a compiled program sees it.
#![allow(unsafe_code)]

use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use vitric_abi::{Purpose, Status};
use vitric_runtime::{Block, Context, Pool};

#[derive(Default)]
struct Tally {
    runs: [AtomicU32; 32],
    occupied: [AtomicBool; 3],
}

/// Counts its run. Tasks from 20 up fail with a status that falls as their number rises.
unsafe extern "C" fn count(tally: *const u64, task: i64, worker: i64) -> Status {
    // SAFETY: every caller passes a `Tally`.
    let tally = unsafe { &*tally.cast::<Tally>() };
    assert!(!tally.occupied[worker as usize].swap(true, Relaxed));
    tally.runs[task as usize].fetch_add(1, Relaxed);
    tally.occupied[worker as usize].store(false, Relaxed);
    if task < 20 { 0 } else { 100 - task as Status }
}

#[test]
fn each_task_runs_once_even_with_rival_callers() {
    let pool = Arc::new(Pool::new(Some(3)));
    let caller = || {
        let mut context = Context::new(Arc::clone(&pool));
        for tasks in (-1..32).cycle().take(20_000) {
            let (tally, host) = (Tally::default(), context.host());
            // SAFETY: `count` expects a `Tally`.
            let status = unsafe { ((*host).parallel)(host, count, (&raw const tally).cast(), tasks) };
            assert_eq!(status, if tasks > 20 { 80 } else { 0 });
            assert!((0..).zip(&tally.runs).all(|(task, runs)| runs.load(Relaxed) == u32::from(task < tasks)));
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(caller);
        caller();
    });
}

#[test]
fn sleeping_workers_wake_for_their_own_shares() {
    let (pool, all_here) = (Pool::new(Some(3)), Barrier::new(3));
    std::thread::sleep(Duration::from_millis(30));
    let names = pool.map(vec![(); 3], |()| {
        all_here.wait();
        std::thread::current().name().unwrap().to_owned()
    });
    assert_eq!(names[1..], ["vitric-1", "vitric-2"]);
}

#[test]
fn map_keeps_order_nests_and_passes_panics_on() {
    let pool = Pool::new(Some(2));
    let failing = std::panic::AssertUnwindSafe(|| pool.map(vec![1, 2, 3], |n| assert!(n < 2, "item {n}")));
    assert_eq!(std::panic::catch_unwind(failing).unwrap_err().downcast_ref::<String>().unwrap(), "item 2");
    let sums = pool.map((0..50).collect(), |n| pool.map(vec![n, n], |m: i32| m + 1).iter().sum::<i32>());
    assert_eq!(sums, (0..50).map(|n| 2 * n + 2).collect::<Vec<_>>());
}

#[test]
fn contents_survive_growth_and_outlive_the_context() {
    let mut context = Context::new(Arc::new(Pool::new(Some(1))));
    let host = context.host();
    // SAFETY: each write lies inside the block just allocated, and all of the output is written.
    let output = unsafe {
        let allocate = (*host).allocate;
        assert!(allocate(host, null_mut(), -1, Purpose::Temporary).is_null());
        assert!(allocate(host, null_mut(), i64::MAX, Purpose::Output).is_null());
        let mut block = null_mut();
        for bytes in 1..=50_000 {
            block = allocate(host, block, bytes, Purpose::Temporary);
            block.add(bytes as usize - 1).write(bytes as u8);
        }
        let block = allocate(host, block, 40_000, Purpose::Output);
        context.take(block).filled(40_000)
    };
    context.finish();
    drop(context);
    assert!(output.as_ref().iter().copied().eq((1..=40_000).map(|n| n as u8)));
}

#[test]
fn blocks_are_aligned() {
    for (bytes, alignment) in [(0, 64), (1, 64), (1000, 64), (3 << 20, 2 << 20)] {
        assert_eq!(Block::new(bytes).unwrap().as_ptr().addr() % alignment, 0);
    }
    assert!(Block::new(usize::MAX).is_none());
}

#[cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), target_os = "linux"))]
#[test]
fn code_runs_from_pages_that_cannot_be_written() {
    // A word that traps, an addition, and a return.
    let words: [u32; 3] =
        if cfg!(target_arch = "x86_64") { [0xcccc_cccc, 0xc316_048d, 0] } else { [0, 0x0b02_0020, 0xd65f_03c0] };
    let code = vitric_runtime::Code::new(words.map(u32::to_le_bytes).as_flattened()).unwrap();
    // SAFETY: the function only adds two of its arguments.
    assert_eq!(unsafe { code.function(4)(std::ptr::null(), 40, 2) }, 42);
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let start = format!("{:x}-", code.bytes().as_ptr().addr());
    assert!(maps.lines().any(|line| line.starts_with(&start) && line.contains(" r-xp ")));
}

#[test]
#[cfg(target_os = "linux")]
fn an_idle_worker_stops_running() {
    let (pool, both_here) = (Pool::new(Some(2)), Barrier::new(2));
    let threads = pool.map(vec![(); 2], |()| {
        both_here.wait();
        std::fs::canonicalize("/proc/thread-self").unwrap()
    });
    let is_asleep = || {
        std::thread::sleep(Duration::from_millis(10));
        std::fs::read_to_string(threads[1].join("status")).unwrap().contains("State:\tS")
    };
    assert!((0..3000).any(|_| is_asleep()));
    assert!((0..10).all(|_| is_asleep()));
}
