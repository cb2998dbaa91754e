//! Times a generated matrix product against the core's multiply-add peak, and the back end itself.
//!
//! Run it with `--release`. With `--show`, it also prints the product's code.
#![allow(unsafe_code)]

#[path = "../src/tests/product.rs"]
mod product;

use std::time::Instant;

use product::Product;
use vitric_kernel::{Builder, Function, FunctionId, Type};
use vitric_machine::{Encoded, allocate_registers, counters, encode, link, select};
use vitric_pass::{Counters, Origin};
use vitric_runtime::Code;
use vitric_target::Target;

fn main() {
    let target = Target::native().tuned_here();
    println!("{target:?}");
    let plain = Product::plain(target.lanes, 6, i32::from(target.vector_registers) / 8, 256);
    if std::env::args().any(|argument| argument == "--show") {
        println!("{}", compile(target, plain.function(), &mut Counters::default()));
    }

    let peak = peak(target);
    println!("multiply-add peak: {peak:.1} GFLOP/s");
    for (name, product) in [("one row pointer", plain), ("six row pointers", Product { is_dynamic: true, ..plain })] {
        let speed = product_speed(target, product);
        println!("product, {name}: {speed:.1} GFLOP/s, {:.1}% of the peak", 100.0 * speed / peak);
    }

    time_compiling(target, "a product", &Product { tap_loops: 2, activates: true, ..plain }.function());
    for count in [1_000, 10_000] {
        time_compiling(target, &format!("{count} launches"), &launches(count));
    }
}

fn compile(target: Target, function: Function, counts: &mut Counters) -> Encoded {
    let mut machine = (select(target).run)(function, counts);
    (allocate_registers().run)(&mut machine, counts);
    (encode().run)(machine, counts)
}

fn best_seconds(repeats: usize, mut work: impl FnMut()) -> f64 {
    let time = |_| {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64()
    };
    (0..repeats).map(time).fold(f64::INFINITY, f64::min)
}

/// # Safety
/// Every access that the function makes with these arguments is valid.
unsafe fn time_running(target: Target, function: Function, arguments: &[u64]) -> f64 {
    let code = Code::new(&link(vec![compile(target, function, &mut Counters::default())]).bytes).expect("no memory");
    // SAFETY: the caller's promise is the same.
    best_seconds(2000, || assert_eq!(unsafe { code.function(0)(arguments.as_ptr(), 0, 0) }, 0))
}

/// From independent chains of multiply-adds that touch no memory.
fn peak(target: Target) -> f64 {
    const CHAINS: usize = 12;
    const TRIPS: usize = 20_000;
    let ty = Type::F32.with_lanes(target.lanes);
    let mut b = Builder::new("peak", Origin::default());
    let (start, end, zero) = (b.index(0), b.index(TRIPS as i64), b.float(ty, 0.0));
    let trips = b.open_loop(start, end, 1, &[zero; CHAINS]);
    let next: Vec<_> = trips.current.iter().map(|&sum| b.mul_add(sum, sum, sum)).collect();
    b.close_loop(trips, &next);
    // SAFETY: the function accesses nothing.
    let seconds = unsafe { time_running(target, b.finish(), &[]) };
    (2 * CHAINS * TRIPS * usize::from(ty.lanes)) as f64 / seconds / 1e9
}

/// On matrices that fit the second cache.
fn product_speed(target: Target, product: Product) -> f64 {
    let (row_tiles, column_tiles) = (16, 8);
    let (rows, depth) = (row_tiles * product.rows as usize, product.row_length() as usize);
    let columns = column_tiles * product.vectors as usize * usize::from(product.lanes);
    let mut matrices = [rows * depth, depth * columns, rows * columns].map(|length| vec![0.5f32; length + 16]);
    let [a, b, c] = matrices.each_mut().map(|matrix| (matrix.as_mut_ptr() as u64).next_multiple_of(64));
    let arguments = [a, b, c, row_tiles as u64, column_tiles as u64, columns as u64 * 4];
    // SAFETY: the matrices have the sizes that the arguments imply, with room to be aligned.
    let seconds = unsafe { time_running(target, product.function(), &arguments) };
    (2 * rows * columns * depth) as f64 / seconds / 1e9
}

/// An entry function, whose steps each read the buffers of two earlier ones.
fn launches(count: i64) -> Function {
    let mut b = Builder::new("entry", Origin::default());
    let [host, workspace, table] = [Type::PTR; 3].map(|ty| b.param(ty));
    let (size, mut buffers) = (b.param(Type::I64), vec![workspace]);
    for step in 0..count {
        let place = b.index(step * 64);
        buffers.push(b.offset(workspace, place));
        let weights = b.load(Type::PTR, vitric_kernel::Access::at(table, step as i32 * 8));
        let step = step as usize;
        let arguments = vec![buffers[step / 2], buffers[step], buffers[step + 1], weights, size];
        let (kernel, tasks) = (FunctionId::from_u32(0), (!step.is_multiple_of(3)).then_some(size));
        b.push(vitric_kernel::Statement::Launch { host, kernel, arguments, tasks, status_base: step as u32 });
    }
    b.finish()
}

fn time_compiling(target: Target, name: &str, function: &Function) {
    let mut copies = vec![function.clone(); 10];
    let mut counts = Counters::default();
    let seconds = best_seconds(copies.len(), || {
        counts = Counters::default();
        compile(target, copies.remove(0), &mut counts);
    });
    let instructions = counts.get(counters::INSTRUCTIONS);
    let each = seconds * 1e6 / instructions as f64;
    println!("compiling {name}: {instructions} instructions in {:.2} ms, {each:.2} µs each", seconds * 1e3);
}
