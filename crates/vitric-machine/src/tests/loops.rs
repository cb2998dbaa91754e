//! The quality of hot loops.

use regalloc2::RegClass;
use vitric_kernel::{Function, simplify};
use vitric_pass::Counters;
use vitric_target::{Feature, Target};

use super::product::Product;
use super::{Arguments, Program, allocated, module_of};
use crate::function::{Instruction, Operation};
use crate::schedule::Policy;
use crate::{MachineFunction, counters};

fn products(target: Target) -> Vec<Product> {
    let tiles: &[_] = match target.lanes {
        8 => &[(6, 2), (6, 2), (6, 2), (5, 2), (4, 2), (3, 3), (2, 4), (1, 8), (6, 1)],
        16 => &[(6, 4), (6, 4), (12, 2), (14, 2), (8, 3), (4, 5), (1, 8), (6, 1)],
        _ => &[(6, 4), (6, 4), (5, 4), (8, 2), (4, 4), (3, 6), (1, 8), (6, 2)],
    };
    let mut rng = fastrand::Rng::with_seed(0);
    let vary = |&(rows, vectors)| Product {
        tap_loops: rng.u32(0..3),
        is_dynamic: rng.bool() && rows <= 8,
        is_integer: rng.bool(),
        activates: rng.bool(),
        has_bias: rng.bool(),
        skips_taps: rng.bool(),
        bystanders: if rng.bool() { rng.i32(1..10) } else { 0 },
        ..Product::plain(target.lanes, rows, vectors, 8)
    };
    tiles.iter().cycle().take(200).map(vary).collect()
}

/// As it is written, and as the simplifier leaves it.
fn both_forms(product: &Product) -> [Function; 2] {
    let (mut simplified, round) = (product.function(), simplify::round());
    let counts = &mut Counters::default();
    while round.iter().filter(|pass| (pass.run)(&mut simplified, counts)).count() > 0 {}
    [product.function(), simplified]
}

/// The mnemonics of the instructions in innermost loops that work on no vector, sorted.
fn scalar_work(machine: &MachineFunction) -> Vec<String> {
    let instructions = machine.blocks.iter().filter(|block| block.is_innermost).flat_map(|block| &block.instructions);
    let mnemonic = |instruction: &Instruction| match &instruction.operation {
        Operation::X86_64(operation) => operation.show(instruction, machine).split(' ').next().map(String::from),
        Operation::AArch64(operation) => operation.show(instruction, machine).split(' ').next().map(String::from),
        _ => None,
    };
    let is_scalar = |it: &&Instruction| it.operands.iter().all(|operand| operand.class() == RegClass::Int);
    let mut work: Vec<_> = instructions.filter(is_scalar).filter_map(mnemonic).collect();
    work.sort();
    work
}

#[test]
fn the_innermost_loop_of_a_product_has_no_spill_no_move_and_no_arithmetic_but_its_steps() {
    for target in Target::machines() {
        for product in products(target) {
            for function in both_forms(&product) {
                let counts = &mut Counters::default();
                let machine = allocated(target, function, Some(Policy::Thrifty), counts);
                assert_eq!(counts.get(counters::INNERMOST_EDITS), 0, "{product:?}\n{machine}");
                let (mut work, mut prefetch) = (scalar_work(&machine), "prefetcht0");
                if target.has(Feature::Neon) {
                    // No address has both an index and a displacement, so each row may take an addition.
                    work.drain(..work.len().saturating_sub(5).min(product.rows as usize));
                    prefetch = "prfm";
                }
                assert_eq!(work, ["add", "add", "add", "cmp", prefetch], "{product:?}\n{machine}");
            }
        }
    }
}

#[test]
fn products_match_the_interpreter() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (target, product) in
        Target::machines().flat_map(|target| products(target).into_iter().take(40).map(move |one| (target, one)))
    {
        let module = module_of(product.function());
        let Some(program) = Program::new(target, &module) else { continue };
        let (rows, columns) = (2 * product.rows, 2 * product.vectors * i32::from(product.lanes));
        let [mut a, mut b] =
            [rows, columns].map(|n| (0..n * product.row_length()).map(|_| rng.f32() - 0.5).collect::<Vec<_>>());
        let result = |call: &dyn Fn(Arguments)| {
            let mut c = vec![0u32; (rows * columns) as usize];
            call(
                Arguments::default()
                    .memory(&mut a)
                    .memory(&mut b)
                    .memory(&mut c)
                    .word(2)
                    .word(2)
                    .word(columns as u64 * 4),
            );
            c
        };
        let [compiled, interpreted] = program.both_ways(result);
        assert_eq!(compiled, interpreted, "{product:?}");
    }
}
