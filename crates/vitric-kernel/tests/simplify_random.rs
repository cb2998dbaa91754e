//! Random kernels mean the same after each pass, and passes say truly whether they changed them.
//! `VITRIC_RANDOM_CASES` asks for more kernels than usual.

mod support;

use vitric_kernel::random::{Case, Outcome};
use vitric_kernel::{Binary, Block, Expr, Function, Module, Statement, simplify};
use vitric_pass::{Counters, Ir, Pass};

const MOST_ROUNDS: usize = 8;

fn cases() -> impl Iterator<Item = Case> {
    let count = std::env::var("VITRIC_RANDOM_CASES").map_or(400, |count| count.parse().unwrap());
    (0..count).map(|seed| Case::new(seed, [4, 8, 16][seed as usize % 3]))
}

fn outcome(case: &Case, module: &Module) -> Outcome {
    case.run(|arguments| support::interpret(module, case.entry, arguments))
}

/// The outcome if every multiply-add rounded twice, which contraction leaves as it is.
fn unfused_outcome(case: &Case, module: &Module) -> Outcome {
    fn unfuse(block: &mut Block, function: &mut Function) {
        for mut statement in std::mem::take(&mut block.statements) {
            if let Statement::Let(value, Expr::MulAdd(a, b, c)) = statement {
                let product = function.types.push(function.types[value]);
                block.statements.push(Statement::Let(product, Expr::Binary(Binary::Mul, a, b)));
                statement = Statement::Let(value, Expr::Binary(Binary::Add, product, c));
            }
            statement.blocks_mut().for_each(|block| unfuse(block, function));
            block.statements.push(statement);
        }
    }
    let mut module = module.clone();
    for function in module.functions.values_mut() {
        let mut body = std::mem::take(&mut function.body);
        unfuse(&mut body, function);
        function.body = body;
    }
    outcome(case, &module)
}

/// Whether the pass changed anything, or its fault.
fn apply(pass: &Pass<Function>, case: &Case, module: &mut Module) -> Result<bool, String> {
    let before = module.clone();
    for (id, function) in &mut module.functions {
        if (pass.run)(function, &mut Counters::default()) != (*function != before.functions[id]) {
            return Err(format!("{} makes a false claim", pass.name));
        }
    }
    if module.functions == before.functions {
        return Ok(false);
    }
    let run = if pass.name == simplify::contract().name { unfused_outcome } else { outcome };
    let fault = module.verify().err().or_else(|| run(case, &before).difference(&run(case, module)));
    fault.map_or(Ok(true), |fault| Err(format!("{}: {fault}", pass.name)))
}

#[test]
fn each_pass_works_alone() {
    let round = simplify::round();
    for case in cases() {
        case.check(|module| round.iter().find_map(|pass| apply(pass, &case, &mut module.clone()).err()));
    }
}

#[test]
fn rounds_keep_meaning_and_reach_a_fixed_point() {
    let round = simplify::round();
    let settle = |case: &Case, mut module: Module| {
        for _ in 0..MOST_ROUNDS {
            if !round.iter().try_fold(false, |changed, pass| apply(pass, case, &mut module).map(|it| it || changed))? {
                return Ok(());
            }
        }
        Err("the rounds do not settle".to_string())
    };
    cases().for_each(|case| case.check(|module| settle(&case, module.clone()).err()));
}
