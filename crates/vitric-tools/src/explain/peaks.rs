//! What this machine can do at best, measured with small kernels that go through the same back end as a model's.
#![allow(unsafe_code)]

use std::time::{Duration, Instant};

use vitric_kernel::{Access, Binary, Builder, Expr, Function, Type, Value};
use vitric_machine::{allocate_registers, encode, link, select};
use vitric_pass::{Counters, Origin, Pipeline};
use vitric_runtime::{Code, Pool};
use vitric_target::{Dot, Target};

/// Enough independent sums to hide the latency of two multiply-add units, within sixteen registers.
const SUMS: usize = 12;
const MULTIPLY_ADD_TRIPS: u64 = 1 << 18;
/// One stream does not keep a core's memory system busy.
const STREAMS: usize = 4;
/// The amounts that reading is timed on, beyond the cores' own caches. The last is more than most shared caches.
const MEBIBYTES: [usize; 5] = [4, 16, 32, 64, 256];
/// An attempt sweeps its data until each thread has read so much.
const BYTES_PER_ATTEMPT: usize = 32 << 20;
/// The best attempt counts. There must be time for workers to wake, and for other processes to pause.
const FEWEST_ATTEMPTS: usize = 3;
const TIME_FOR_ATTEMPTS: Duration = Duration::from_millis(30);

/// In a second, for some threads together.
#[derive(Clone)]
pub struct Peaks {
    /// In float32.
    pub operations: f64,
    pub integer_operations: f64,
    /// By the bytes that are read again and again, in ascending order. The first fit the cores' own caches.
    pub reading: Vec<(f64, f64)>,
}

/// For one thread, and for all. `None` where the system refuses the code or the memory.
pub fn measure(target: Target, threads: usize) -> Option<[Peaks; 2]> {
    let (pool, vector) = (Pool::new(Some(threads)), Type::F32.with_lanes(target.lanes));
    let back_end = Pipeline::new().lower(select(target)).pass(allocate_registers()).lower(encode()).build().ok()?;
    let floats = multiply_adds(vector, |b, [left, right, sum]| b.mul_add(left, right, sum));
    let has_bytes = target.dot != Dot::Pairs || target.sums_byte_pairs;
    let integers = multiply_adds(Type::I32.with_lanes(target.lanes), |b, [left, right, sum]| match has_bytes {
        true => byte_products(b, target.dot, [left, right, sum]),
        false => b.define(b.type_of(sum), Expr::DotPairs(left, right, sum)),
    });
    let image =
        link([floats, integers, reads(vector)].map(|it| back_end.run(it, &mut Counters::default(), None)).into());
    let code = Code::new(&image.bytes).ok()?;

    let (cached, largest) = (target.tuning.l2_bytes as usize / 2, MEBIBYTES[MEBIBYTES.len() - 1] << 20);
    let mut data: Vec<f32> = Vec::new();
    data.try_reserve_exact(largest.max(cached * pool.threads()) / 4 + 16).ok()?;
    data.resize(data.capacity(), 1.0);
    let start = (data.as_ptr() as u64).next_multiple_of(64);
    let peaks = |threads: usize| {
        let rate = |each: usize, function: usize, arguments: &[u64]| {
            let attempt = |_| {
                let began = Instant::now();
                // SAFETY: the kernels write only their stacks, and no task's share reaches past the end of `data`.
                unsafe { pool.run(code.function(image.offsets[function]), arguments.as_ptr(), threads as i64) };
                began.elapsed().as_secs_f64()
            };
            let first = Instant::now();
            let attempts = (0..).take_while(|&made| made < FEWEST_ATTEMPTS || first.elapsed() < TIME_FOR_ATTEMPTS);
            (each * threads) as f64 / attempts.map(attempt).fold(f64::MAX, f64::min)
        };
        let reading = |bytes: usize| {
            let stream = bytes / threads / STREAMS / 1024 * 1024;
            let sweeps = BYTES_PER_ATTEMPT.div_ceil(STREAMS * stream);
            (bytes as f64, rate(STREAMS * stream * sweeps, 2, &[start, stream as u64, sweeps as u64]))
        };
        let shared = MEBIBYTES.into_iter().map(|it| it << 20).filter(|&it| it > cached * threads);
        let operations = 2 * SUMS * usize::from(target.lanes) * MULTIPLY_ADD_TRIPS as usize;
        Peaks {
            operations: rate(operations, 0, &[start, MULTIPLY_ADD_TRIPS]),
            integer_operations: rate(operations * if has_bytes { 4 } else { 2 }, 1, &[start, MULTIPLY_ADD_TRIPS]),
            reading: [cached * threads].into_iter().chain(shared).map(reading).collect(),
        }
    };
    let one = peaks(1);
    let all = if pool.threads() > 1 { peaks(pool.threads()) } else { one.clone() };
    Some([one, all])
}

impl Peaks {
    /// Between two amounts that were timed, the time for a byte goes with the amount's logarithm.
    pub fn bytes_per_second(&self, amount: f64) -> f64 {
        let after = self.reading.partition_point(|it| it.0 < amount);
        match (self.reading.get(after.wrapping_sub(1)), self.reading.get(after)) {
            (Some(&(low, fast)), Some(&(high, slow))) => {
                let way = (amount / low).ln() / (high / low).ln();
                1.0 / ((1.0 - way) / fast + way / slow)
            }
            (before, after) => before.or(after).expect("reading has been timed").1,
        }
    }
}

/// Four exact products of bytes in each lane, as a register tile has them.
fn byte_products(b: &mut Builder, dot: Dot, [left, right, sum]: [Value; 3]) -> Value {
    let ty = b.type_of(sum);
    if let Dot::Quads(signedness) = dot {
        return b.define(ty, Expr::DotQuads(signedness, left, right, sum));
    }
    let zero = b.integer(ty, 0);
    let halves = b.define(ty, Expr::DotBytes(left, right, zero));
    b.define(ty, Expr::DotPairs(halves, right, sum))
}

/// Takes the address of some numbers, and a number of trips.
fn multiply_adds(vector: Type, step: impl Fn(&mut Builder, [Value; 3]) -> Value) -> Function {
    let mut b = Builder::new("multiply_adds", Origin::default());
    let (data, trips, zero) = (b.param(Type::PTR), b.param(Type::I64), b.index(0));
    let values: Vec<Value> = (0..SUMS as i32 + 2).map(|it| b.load(vector, Access::at(data, 64 * it))).collect();
    let open = b.open_loop(zero, trips, 1, &values[2..]);
    let next: Vec<Value> = open.current.iter().map(|&sum| step(&mut b, [values[0], values[1], sum])).collect();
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
