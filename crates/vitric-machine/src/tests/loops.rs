//! The quality of hot loops.

use vitric_kernel::{Function, Interpreter, simplify};
use vitric_pass::Counters;

use super::product::Product;
use super::{Program, allocated, module_of, only};
use crate::function::{Instruction, Operation};
use crate::schedule::Policy;
use crate::{Isa, MachineFunction, counters};

fn products(isa: Isa) -> Vec<Product> {
    let tiles: &[_] = match isa {
        Isa::X86_64V3 | Isa::X86_64V3Vnni => &[(6, 2), (6, 2), (6, 2), (5, 2), (4, 2), (3, 3), (2, 4), (1, 8), (6, 1)],
        Isa::X86_64V4 | Isa::X86_64V4Vnni => &[(6, 4), (6, 4), (12, 2), (14, 2), (8, 3), (4, 5), (1, 8), (6, 1)],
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
        ..Product::plain(isa.lanes(), rows, vectors, 8)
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
        _ => None,
    };
    let mut work: Vec<_> = instructions.filter_map(mnemonic).filter(|mnemonic| !mnemonic.starts_with('v')).collect();
    work.sort();
    work
}

#[test]
fn the_innermost_loop_of_a_product_has_no_spill_no_move_and_no_arithmetic_but_its_steps() {
    for isa in Isa::ALL {
        for product in products(isa) {
            for function in both_forms(&product) {
                let counts = &mut Counters::default();
                let machine = allocated(isa, function, Some(Policy::Thrifty), counts);
                assert_eq!(counts.get(counters::INNERMOST_EDITS), 0, "{product:?}\n{machine}");
                assert_eq!(scalar_work(&machine), ["add", "add", "add", "cmp", "prefetcht0"], "{product:?}\n{machine}");
            }
        }
    }
}

#[test]
fn products_match_the_interpreter() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (isa, product) in
        Isa::ALL.into_iter().flat_map(|isa| products(isa).into_iter().take(40).map(move |one| (isa, one)))
    {
        let module = module_of(product.function());
        let Some(program) = Program::new(isa, &module) else { continue };
        let (rows, columns) = (2 * product.rows, 2 * product.vectors * i32::from(product.lanes));
        let [a, b] =
            [rows, columns].map(|n| (0..n * product.row_length()).map(|_| rng.f32() - 0.5).collect::<Vec<_>>());
        let result = |call: &dyn Fn(&[u64]) -> u32| {
            let mut c = vec![0u32; (rows * columns) as usize];
            assert_eq!(
                call(&[a.as_ptr() as u64, b.as_ptr() as u64, c.as_mut_ptr() as u64, 2, 2, columns as u64 * 4]),
                0
            );
            c
        };
        // SAFETY: the three matrices have the sizes that two tiles each way need.
        let (native, interpreted) = unsafe {
            let interpreter = Interpreter::new(&module);
            (
                result(&|arguments| program.call(only(), arguments)),
                result(&|arguments| interpreter.call(only(), arguments)),
            )
        };
        assert_eq!(native, interpreted, "{product:?}");
    }
}
