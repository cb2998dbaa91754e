//! Random kernels, printed as C and compiled, against the interpreter.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::process::Command;

use cranelift_entity::EntityRef;
use vitric_kernel::random::Case;
use vitric_kernel::{Block, FunctionId, Statement, Type};
use vitric_pass::Counters;
use vitric_recover::{Root, Subject, listing};
use vitric_size::range::ANY;

use super::file::File;

fn shift(block: &mut Block, by: usize) {
    for statement in &mut block.statements {
        if let Statement::Launch { kernel, .. } = statement {
            *kernel = FunctionId::new(kernel.index() + by);
        }
        statement.blocks_mut().for_each(|inner| shift(inner, by));
    }
}

/// With a function `case0`, `case1`, ... that takes each one's arguments as words.
fn source(cases: &[Case]) -> String {
    let mut subject = Subject { workers: 1, ..Subject::default() };
    let host = ("host".to_owned(), Root::Declared(super::interface::host(&mut subject.declared), ANY));
    let others = ["results", "first", "second", "size", "number"].map(|name| (name.to_owned(), Root::Other));
    for case in cases {
        let first = subject.module.functions.len();
        for mut function in case.module.functions.values().cloned() {
            shift(&mut function.body, first);
            subject.module.functions.push(function);
        }
        let entry = FunctionId::new(first + case.entry.index());
        subject.entries.push(entry);
        subject.roots.insert(entry, [std::slice::from_ref(&host), &others].concat());
    }
    let listing = listing().build().unwrap().run(subject, &mut Counters::default(), None);
    let mut file = File::new(&listing, false, []);
    let functions = file.functions(cases.len());
    let gate = |(id, head): (FunctionId, &super::file::Head)| {
        let function = &listing.module.functions[id];
        let word = |it: &super::file::Passed| {
            let ty = if function.types[function.params[it.at]] == Type::PTR { "void *" } else { "int64_t" };
            format!("({ty})words[{}]", listing.routines[id].parameters[it.at].number)
        };
        let (arguments, status) =
            (Vec::from_iter(head.parameters.iter().map(word)), if head.can_fail { "" } else { ", 0" });
        format!(
            "int case{}(const uint64_t *words) {{ return {}({}){status}; }}\n",
            id.index(),
            head.name,
            arguments.join(", ")
        )
    };
    let gates: String = file.heads.iter().take(cases.len()).map(gate).collect();
    let includes = "#include <math.h>\n#include <stdbool.h>\n#include <string.h>\n";
    [include_str!("../support/common.h"), includes, &file.helpers.definitions(), &functions, &gates].concat()
}

/// `VITRIC_SEEDS` asks for a longer search.
#[test]
fn random_kernels_do_in_c_what_they_do_in_the_interpreter() {
    let seeds = std::env::var("VITRIC_SEEDS").map_or(60, |count| count.parse().unwrap());
    let cases = Vec::from_iter((0..seeds).map(|seed| Case::new(seed, 1)));
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("cases.c"), source(&cases)).unwrap();
    let flags = "-std=c99 -pedantic-errors -O1 -fstrict-aliasing -ffp-contract=off -fsanitize=undefined,float-cast-overflow \
        -fsanitize-undefined-trap-on-error -shared -fPIC cases.c -o cases.so -lm";
    let compiler = std::env::var("CC").unwrap_or("cc".into());
    let built = Command::new(compiler).args(flags.split_whitespace()).current_dir(&folder).output().unwrap();
    assert!(built.status.success(), "in {:?}: {}", folder.keep(), String::from_utf8_lossy(&built.stderr));

    let path = CString::new(folder.path().join("cases.so").to_str().unwrap()).unwrap();
    // SAFETY: the library has no initialisers.
    let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
    assert!(!library.is_null());
    for (seed, case) in cases.iter().enumerate() {
        let name = CString::new(format!("case{seed}")).unwrap();
        // SAFETY: the symbol is a function of this type, and a case stays inside the memory that it is run with.
        let outcome = case.run(|words| unsafe {
            let function: extern "C" fn(*const u64) -> u32 = std::mem::transmute(libc::dlsym(library, name.as_ptr()));
            function(words.as_ptr())
        });
        if let Some(difference) = outcome.difference(&case.expected()) {
            panic!("seed {seed}, in {:?}: {difference}", folder.keep());
        }
    }
}
