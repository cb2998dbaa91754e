//! Times the simplifier and the back end on generated kernels of 6,000, 60,000 and 600,000 statements.
//!
//! Run it with `--release`. With `--passes`, it also prints each pass's time.

use std::time::{Duration, Instant};

use vitric_kernel::{Access, Binary, Builder, Function, Type, Value, simplify};
use vitric_machine::{allocate_registers, encode, schedule_after_allocation, schedule_before_allocation, select};
use vitric_pass::{Counters, Origin, Pipeline};
use vitric_target::Target;

const SIZES: [usize; 3] = [6_000, 60_000, 600_000];
const ROUNDS: usize = 5;

/// What every piece of a kernel works on.
#[derive(Clone, Copy)]
struct Arrays {
    ty: Type,
    input: Value,
    output: Value,
    rows: Value,
}

/// Appends this many pieces to a kernel.
type Shape = fn(&mut Builder, Arrays, i64);

fn main() {
    let target = Target::native();
    let pipeline = Pipeline::new()
        .fixed_point(simplify::round())
        .lower(select(target))
        .pass(schedule_before_allocation())
        .pass(allocate_registers())
        .pass(schedule_after_allocation())
        .lower(encode());
    let pipeline = pipeline.build().expect("the passes are in order");

    println!("| Kernel | Statements | Milliseconds | Times the row above |\n| --- | ---: | ---: | ---: |");
    for (name, shape) in [("many small loops", small_loops as Shape), ("one unrolled loop", unrolled_loop)] {
        let kernels = SIZES.map(|statements| sized(target, shape, statements));
        let mut samples = SIZES.map(|_| Vec::new());
        for _ in 0..ROUNDS {
            for (kernel, samples) in kernels.iter().zip(&mut samples) {
                let (kernel, mut counts, start) = (kernel.clone(), Counters::default(), Instant::now());
                pipeline.run(kernel, &mut counts, None);
                samples.push((start.elapsed(), counts));
            }
        }
        let mut above: Option<Duration> = None;
        for (kernel, mut samples) in kernels.iter().zip(samples) {
            samples.sort_by_key(|(time, _)| *time);
            let (time, counts) = &samples[ROUNDS / 2];
            let growth =
                above.replace(*time).map_or(String::new(), |above| format!("{:.1}", time.div_duration_f64(above)));
            println!("| {name} | {} | {:.1} | {growth} |", kernel.body.statement_count(), time.as_secs_f64() * 1e3);
            if std::env::args().any(|argument| argument == "--passes") {
                counts.times().for_each(|(pass, time)| println!("{:10.2} {pass}", time.as_secs_f64() * 1e3));
            }
        }
    }
}

/// The smallest kernel of this shape that has at least so many statements.
fn sized(target: Target, shape: Shape, statements: usize) -> Function {
    let kernel = |pieces| {
        let mut b = Builder::new("generated", Origin::default());
        let [input, output, rows] = [Type::PTR, Type::PTR, Type::I64].map(|ty| b.param(ty));
        shape(&mut b, Arrays { ty: Type::F32.with_lanes(target.lanes), input, output, rows }, pieces);
        b.finish()
    };
    let [fixed, with_one] = [0, 1].map(|pieces| kernel(pieces).body.statement_count());
    kernel((statements - fixed).div_ceil(with_one - fixed) as i64)
}

fn small_loops(b: &mut Builder, arrays: Arrays, pieces: i64) {
    for piece in 0..pieces {
        over_rows(b, arrays, |b, row| stencil(b, arrays, row, piece));
    }
}

fn unrolled_loop(b: &mut Builder, arrays: Arrays, pieces: i64) {
    over_rows(b, arrays, |b, row| (0..pieces).for_each(|piece| stencil(b, arrays, row, piece)));
}

fn over_rows(b: &mut Builder, arrays: Arrays, body: impl FnOnce(&mut Builder, Value)) {
    let start = b.index(0);
    let trips = b.open_loop(start, arrays.rows, 1, &[]);
    body(b, trips.index);
    b.close_loop(trips, &[]);
}

/// A polynomial in each of three neighbours, summed. It is written naively, with every address worked out in full.
fn stencil(b: &mut Builder, arrays: Arrays, row: Value, column: i64) {
    let element = |b: &mut Builder, array, column| {
        let row_start = b.binary_with(Binary::Mul, row, 1 << 16);
        let vector = b.binary_with(Binary::Add, row_start, column);
        let bytes = b.binary_with(Binary::Mul, vector, 4 * i64::from(arrays.ty.lanes));
        Access::at(b.offset(array, bytes), 0)
    };
    let mut sum = b.float(arrays.ty, 0.0);
    for neighbour in 0..3 {
        let place = element(b, arrays.input, column + neighbour);
        let x = b.load(arrays.ty, place);
        let term = [1.0, 0.5, 0.25].into_iter().fold(x, |term, coefficient| {
            let (product, coefficient) = (b.mul(term, x), b.float(arrays.ty, coefficient));
            b.add(product, coefficient)
        });
        sum = b.add(sum, term);
    }
    let place = element(b, arrays.output, column);
    b.store(sum, place);
}
