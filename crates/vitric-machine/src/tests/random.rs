//! Random kernels against the interpreter. `VITRIC_RANDOM_CASES` sets how many.

use vitric_kernel::random::Case;

use super::Program;
use crate::Isa;
use crate::schedule::Policy;

fn matches_the_interpreter(isa: Isa, policy: Policy) {
    let cases = std::env::var("VITRIC_RANDOM_CASES").map_or(600, |cases| cases.parse().unwrap());
    for seed in 0..cases {
        let case = Case::new(seed, isa.lanes());
        let Some(program) = Program::scheduled(isa, &case.module, policy) else { continue };
        if let Some(difference) = program.outcome(&case).difference(&case.expected()) {
            panic!("{isa:?}, seed {seed}: {difference}\n{}", case.module);
        }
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
