//! Random kernels under Node, against the interpreter. `VITRIC_RANDOM_CASES` sets how many.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use serde_json::json;
use vitric_abi::{Host, Status, Task};
use vitric_kernel::random::{Case, Outcome};
use vitric_kernel::{Binary, Block, Export, Expr, Function, Interpreter, Module, Statement, Word, simplify};
use vitric_pass::{Counters, Ir};
use vitric_wasm::{emit_wasm, link};

/// Writes each multiply-add as the product and the sum that the target has.
fn unfuse(block: &mut Block, function: &mut Function) {
    for mut statement in std::mem::take(&mut block.statements) {
        statement.blocks_mut().for_each(|inner| unfuse(inner, function));
        if let Statement::Let(value, Expr::MulAdd(a, b, c)) = statement {
            let product = function.types.push(function.types[value]);
            block.statements.push(Statement::Let(product, Expr::Binary(Binary::Mul, a, b)));
            statement = Statement::Let(value, Expr::Binary(Binary::Add, product, c));
        }
        block.statements.push(statement);
    }
}

fn prepared(module: &Module, simplifies: bool) -> Module {
    let mut module = module.clone();
    for function in module.functions.values_mut() {
        for pass in simplify::round().iter().filter(|_| simplifies) {
            (pass.run)(function, &mut Counters::default());
        }
        let mut body = std::mem::take(&mut function.body);
        unfuse(&mut body, function);
        function.body = body;
    }
    module
}

/// As the module's own pool does without workers.
unsafe extern "C" fn in_order(_: *mut Host, task: Task, arguments: *const u64, count: i64) -> Status {
    // SAFETY: the caller passes a task with the arguments that it takes.
    (0..count).map(|number| unsafe { task(arguments, number, 0) }).find(|&status| status != 0).unwrap_or(0)
}

fn interpreted(case: &Case, module: &Module) -> Outcome {
    // SAFETY: the first word is the case's host, and the module stays inside the case's memory.
    case.run(|words| unsafe {
        (*(words[0] as *mut Host)).parallel = in_order;
        Interpreter::new(module).call(case.entry, words)
    })
}

fn under_node(node: &mut Child, case: &Case, module: &Module) -> Outcome {
    let lower = |function: &Function| {
        let (mut function, counters) = (function.clone(), &mut Counters::default());
        (vitric_kernel::split_wide_vectors().run)(&mut function, counters);
        let routine = (emit_wasm(true).run)(function, counters);
        routine.verify().map(|()| routine).unwrap()
    };
    let export =
        Export { name: "run", function: case.entry, on_failure: None, words: (0..6).map(Word::Argument).collect() };
    let sections = link(module.functions.values().map(lower).collect(), &[export]).sections;
    let mut host_calls = 0;
    let outcome = case.run(|words| {
        // SAFETY: the case's memory starts at its second word.
        let memory = unsafe { std::slice::from_raw_parts_mut(words[1] as *mut u8, Case::MEMORY_BYTES) };
        let (places, numbers) = ([1, 2, 3].map(|at| words[at] - words[1]), [4, 5].map(|at| words[at].to_string()));
        let request = json!({ "sections": sections, "length": memory.len(), "places": places, "numbers": numbers });
        let (requests, mut replies) = (node.stdin.as_mut().unwrap(), BufReader::new(node.stdout.as_mut().unwrap()));
        requests.write_all(format!("{request}\n").as_bytes()).and_then(|()| requests.write_all(memory)).unwrap();
        let mut line = String::new();
        replies.read_line(&mut line).unwrap();
        let (status, calls) = line.trim().split_once(' ').unwrap_or_else(|| panic!("Node has failed on\n{module}"));
        std::io::Read::read_exact(&mut replies, memory).unwrap();
        host_calls = calls.parse().unwrap();
        status.parse().unwrap()
    });
    Outcome { host_calls, ..outcome }
}

#[test]
fn random_kernels_match_the_interpreter() {
    let driver = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/driver.mjs");
    let Ok(node) = Command::new(std::env::var("NODE").unwrap_or("node".into()))
        .arg(driver)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
    else {
        return assert!(std::env::var_os("VITRIC_REQUIRE_CROSS").is_none(), "node is not installed");
    };
    let node = RefCell::new(node);
    for seed in 0..std::env::var("VITRIC_RANDOM_CASES").map_or(600, |cases| cases.parse().unwrap()) {
        let case = Case::new(seed, 4);
        case.check(|module| {
            let module = prepared(module, seed % 2 == 1);
            under_node(&mut node.borrow_mut(), &case, &module).difference(&interpreted(&case, &module))
        });
    }
    assert!(node.into_inner().wait().unwrap().success());
}
