//! What this machine can do at best, measured with two small kernels that go through the same back end as a model's.
#![allow(unsafe_code)]

use std::time::{Duration, Instant};

use vitric_kernel::{Access, Binary, Builder, Function, Type, Value};
use vitric_machine::{allocate_registers, encode, link, select};
use vitric_pass::{Counters, Origin, Pipeline};
use vitric_runtime::{Code, Pool};
use vitric_target::Target;

/// Enough independent sums to hide the latency of two multiply-add units, within sixteen registers.
const SUMS: usize = 12;
const MULTIPLY_ADD_TRIPS: u64 = 1 << 18;
/// One stream does not keep a core's memory system busy.
const STREAMS: usize = 4;
/// More than most processors' last cache.
const MEMORY_BYTES: usize = 256 << 20;
const CACHE_SWEEPS: usize = 256;
/// The best attempt counts. There must be time for workers to wake, and for other processes to pause.
const FEWEST_ATTEMPTS: usize = 3;
const TIME_FOR_ATTEMPTS: Duration = Duration::from_millis(100);

/// For all threads together, in a second.
pub struct Limits {
    pub lanes: u8,
    /// In float32.
    pub operations: f64,
    pub memory_bytes: f64,
    /// From the largest cache that each core has to itself.
    pub cache_bytes: f64,
}

/// `None` where the system refuses the code or the memory.
pub fn measure(target: Target, threads: usize) -> Option<Limits> {
    let pool = Pool::new(Some(threads));
    let (vector, threads) = (Type::F32.with_lanes(target.lanes), pool.threads());
    let back_end = Pipeline::new().lower(select(target)).pass(allocate_registers()).lower(encode()).build().ok()?;
    let compile = |function| back_end.run(function, &mut Counters::default(), None);
    let image = link([multiply_adds(vector), reads(vector)].map(compile).into());
    let code = Code::new(&image.bytes).ok()?;

    let cached = target.tuning.l2_bytes as usize / 2;
    let mut data: Vec<f32> = Vec::new();
    data.try_reserve_exact(MEMORY_BYTES.max(cached * threads) / 4 + 16).ok()?;
    data.resize(data.capacity(), 1.0);
    let start = (data.as_ptr() as u64).next_multiple_of(64);
    let best_seconds = |function: usize, arguments: &[u64]| {
        let attempt = |_| {
            let began = Instant::now();
            // SAFETY: the kernels write only their stacks, and no task's share reaches past the end of `data`.
            unsafe { pool.run(code.function(image.offsets[function]), arguments.as_ptr(), threads as i64) };
            began.elapsed().as_secs_f64()
        };
        let first = Instant::now();
        let attempts = (0..).take_while(|&made| made < FEWEST_ATTEMPTS || first.elapsed() < TIME_FOR_ATTEMPTS);
        attempts.map(attempt).fold(f64::MAX, f64::min)
    };
    let reading = |share: usize, sweeps: usize| {
        let stream = share / STREAMS / 1024 * 1024;
        (threads * STREAMS * stream * sweeps) as f64 / best_seconds(1, &[start, stream as u64, sweeps as u64])
    };
    let operations = (2 * SUMS * threads) as f64 * f64::from(target.lanes) * MULTIPLY_ADD_TRIPS as f64;
    Some(Limits {
        lanes: target.lanes,
        operations: operations / best_seconds(0, &[start, MULTIPLY_ADD_TRIPS]),
        memory_bytes: reading(MEMORY_BYTES / threads, 1),
        cache_bytes: reading(cached, CACHE_SWEEPS),
    })
}

/// Takes the address of some floats, and a number of trips.
fn multiply_adds(vector: Type) -> Function {
    let mut b = Builder::new("multiply_adds", Origin::default());
    let (data, trips, zero) = (b.param(Type::PTR), b.param(Type::I64), b.index(0));
    let values: Vec<Value> = (0..SUMS as i32 + 2).map(|it| b.load(vector, Access::at(data, 64 * it))).collect();
    let open = b.open_loop(zero, trips, 1, &values[2..]);
    let next: Vec<Value> = open.current.iter().map(|&sum| b.mul_add(values[0], values[1], sum)).collect();
    let sums = b.close_loop(open, &next);
    keep(b, &sums)
}

/// Takes an address, the bytes in each stream and a number of sweeps. Each task reads streams of its own.
fn reads(vector: Type) -> Function {
    let mut b = Builder::new("reads", Origin::default());
    let (data, stream, sweeps, zero) = (b.param(Type::PTR), b.param(Type::I64), b.param(Type::I64), b.index(0));
    let first = b.binary_with(Binary::Mul, b.task(), STREAMS as i64);
    let starts: [Value; STREAMS] = std::array::from_fn(|number| {
        let number = b.binary_with(Binary::Add, first, number as i64);
        let bytes = b.mul(number, stream);
        b.offset(data, bytes)
    });
    let (width, initial) = (4 * i32::from(vector.lanes), [(); 2 * STREAMS].map(|()| b.float(vector, 0.0)));
    let outer = b.open_loop(zero, sweeps, 1, &initial);
    let inner = b.open_loop(zero, stream, 2 * width, &outer.current);
    let mut next = inner.current.clone();
    for (number, sum) in next.iter_mut().enumerate() {
        let pointer = b.offset(starts[number / 2], inner.index);
        let element = b.load(vector, Access::at(pointer, width * (number % 2) as i32));
        *sum = b.add(*sum, element);
    }
    let sums = b.close_loop(inner, &next);
    let sums = b.close_loop(outer, &sums);
    keep(b, &sums)
}

/// Stores the sums, so that the work on them is not dead.
fn keep(mut b: Builder, sums: &[Value]) -> Function {
    let slot = b.slot(64 * sums.len() as u32);
    sums.iter().zip((0..).step_by(64)).for_each(|(&sum, offset)| b.store(sum, Access::at(slot, offset)));
    b.finish()
}
