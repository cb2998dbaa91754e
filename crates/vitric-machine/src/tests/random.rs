//! Random kernels, as they are drawn or simplified, against the interpreter. `VITRIC_RANDOM_CASES` sets how many.

use vitric_kernel::random::Case;
use vitric_kernel::simplify;
use vitric_pass::Counters;
use vitric_target::Target;

use super::Program;
use crate::schedule::Policy;

fn matches_the_interpreter(target: Target, policy: Policy) {
    let cases = std::env::var("VITRIC_RANDOM_CASES").map_or(600, |cases| cases.parse().unwrap());
    for seed in 0..cases {
        let case = Case::new(seed, target.lanes);
        case.check(|module| {
            let mut module = module.clone();
            // Each kind has forms that the other lacks.
            for pass in simplify::round().iter().filter(|_| seed % 2 == 1) {
                module.functions.values_mut().for_each(|it| _ = (pass.run)(it, &mut Counters::default()));
            }
            let program = Program::scheduled(target, &module, policy)?;
            let expected = case.run(|words| program.interpret(case.entry, words));
            program.outcome(&case).difference(&expected).map(|it| format!("{}: {it}", target.name))
        });
    }
}

#[test]
fn avx2_matches_the_interpreter() {
    matches_the_interpreter(Target::X86_64_V3, Policy::Thrifty);
}

#[test]
fn avx512_matches_the_interpreter() {
    matches_the_interpreter(Target::X86_64_V4, Policy::Thrifty);
}

#[test]
fn neon_matches_the_interpreter() {
    matches_the_interpreter(Target::AARCH64, Policy::Thrifty);
}

#[test]
fn any_order_that_the_scheduler_finds_matches_the_interpreter() {
    [Target::X86_64_V3, Target::X86_64_V4, Target::AARCH64_BASELINE]
        .into_iter()
        .for_each(|target| matches_the_interpreter(target, Policy::Eager));
}
