//! Random kernels, as they are drawn or simplified, against the interpreter. `VITRIC_RANDOM_CASES` sets how many.

use vitric_kernel::random::Case;
use vitric_kernel::simplify;
use vitric_pass::Counters;

use super::Program;
use crate::Isa;
use crate::schedule::Policy;

fn matches_the_interpreter(isa: Isa, policy: Policy) {
    let cases = std::env::var("VITRIC_RANDOM_CASES").map_or(600, |cases| cases.parse().unwrap());
    for seed in 0..cases {
        let case = Case::new(seed, isa.lanes());
        case.check(|module| {
            let mut module = module.clone();
            // Each kind has forms that the other lacks.
            for pass in simplify::round().iter().filter(|_| seed % 2 == 1) {
                module.functions.values_mut().for_each(|it| _ = (pass.run)(it, &mut Counters::default()));
            }
            let outcome = Program::scheduled(isa, &module, policy)?.outcome(&case);
            // SAFETY: neither shrinking nor simplifying adds an access.
            outcome.difference(&unsafe { case.interpret(&module) }).map(|it| format!("{isa:?}: {it}"))
        });
    }
}

#[test]
fn avx2_matches_the_interpreter() {
    matches_the_interpreter(Isa::X86_64V3, Policy::Thrifty);
}

#[test]
fn avx512_matches_the_interpreter() {
    matches_the_interpreter(Isa::X86_64V4, Policy::Thrifty);
}

#[test]
fn neon_matches_the_interpreter() {
    matches_the_interpreter(Isa::AArch64Dot, Policy::Thrifty);
}

#[test]
fn any_order_that_the_scheduler_finds_matches_the_interpreter() {
    [Isa::X86_64V3, Isa::X86_64V4, Isa::AArch64]
        .into_iter()
        .for_each(|isa| matches_the_interpreter(isa, Policy::Eager));
}
