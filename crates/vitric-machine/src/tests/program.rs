//! Compiled modules, and calls of them: on this machine if it can, and otherwise in an emulator.
//!
//! A test that calls a program must pass, in its [`Arguments`], all the memory that the program touches.

#![allow(unsafe_code)]

use std::ops::Range;
use std::slice::from_raw_parts_mut;

use cranelift_entity::EntityRef;
use vitric_abi::Status;
use vitric_kernel::random::{Case, Outcome};
use vitric_kernel::{Function, FunctionId, Interpreter, Module, Type};
use vitric_pass::Counters;
use vitric_runtime::Code;
use vitric_target::Target;

use super::emulator::Emulator;
use super::{allocated, only, verified};
use crate::schedule::Policy;
use crate::{Encoded, Image, encode, link};

/// A function's arguments, and the memory that they lead to. That must outlive the call.
#[derive(Default)]
pub(super) struct Arguments {
    pub words: Vec<u64>,
    pub memory: Vec<Range<u64>>,
}

impl Arguments {
    pub fn memory<T>(mut self, memory: &mut [T]) -> Self {
        let Range { start, end } = memory.as_mut_ptr_range();
        self.memory.push(start as u64..end as u64);
        self.word(start as u64)
    }

    pub fn word(mut self, word: u64) -> Self {
        self.words.push(word);
        self
    }
}

/// Memory whose end is followed by as much again that faults. `bytes` is a multiple of the page size.
#[cfg(unix)]
pub(super) fn guarded(bytes: usize) -> memmap2::MmapMut {
    let mut pages = memmap2::MmapMut::map_anon(2 * bytes).unwrap();
    // SAFETY: the second half of the mapping is ours, and nothing reads it.
    assert_eq!(unsafe { libc::mprotect(pages.as_mut_ptr().add(bytes).cast(), bytes, libc::PROT_NONE) }, 0);
    pages
}

enum Runner {
    Native(Code),
    Emulated(Emulator),
}

pub(crate) struct Program<'a> {
    module: &'a Module,
    image: Image,
    runner: Runner,
}

impl<'a> Program<'a> {
    /// Compiles in any case, and returns the program if it can be run.
    pub(super) fn new(target: Target, module: &'a Module) -> Option<Self> {
        Self::scheduled(target, module, Policy::Thrifty)
    }

    pub(super) fn scheduled(target: Target, module: &'a Module, policy: Policy) -> Option<Self> {
        let (target, counts) = (target.called_here(), &mut Counters::default());
        let compile = |function: &Function| {
            verified((encode().run)(allocated(target, function.clone(), Some(policy), counts), counts))
        };
        Self::linked(target, module, module.functions.values().map(compile).collect())
    }

    pub fn linked(target: Target, module: &'a Module, functions: Vec<Encoded>) -> Option<Self> {
        let image = link(functions);
        let runner = match target.runs_here() {
            true => Runner::Native(Code::new(&image.bytes).unwrap()),
            false => Runner::Emulated(Emulator::of(target)?),
        };
        Some(Self { module, image, runner })
    }

    /// Runs the only function, which must succeed.
    pub(super) fn call(&self, arguments: &Arguments) {
        assert_eq!(self.run(only(), arguments).0, 0);
    }

    /// What `trial` returns when its call runs the code, and when it runs the interpreter.
    pub(super) fn both_ways<T>(&self, mut trial: impl FnMut(&dyn Fn(Arguments)) -> T) -> [T; 2] {
        [trial(&|it| self.call(&it)), trial(&|it| assert_eq!(self.interpret(only(), &it.words), 0))]
    }

    pub(super) fn interpret(&self, function: FunctionId, words: &[u64]) -> Status {
        // SAFETY: the module is verified, and the test passes the memory that it touches.
        unsafe { Interpreter::new(self.module).call(function, words) }
    }

    /// The program is that of the case's module.
    pub fn outcome(&self, case: &Case) -> Outcome {
        let mut emulated_calls = None;
        let outcome = case.run(|words| {
            let memory = words[1]..words[1] + Case::MEMORY_BYTES as u64;
            let (status, calls) = self.run(case.entry, &Arguments { words: words.into(), memory: vec![memory] });
            emulated_calls = calls;
            status
        });
        Outcome { host_calls: emulated_calls.unwrap_or(outcome.host_calls), ..outcome }
    }

    /// The emulator has a host of its own, and tells how that was called.
    fn run(&self, id: FunctionId, arguments: &Arguments) -> (Status, Option<i64>) {
        let (offset, function) = (self.image.offsets[id.index()], &self.module.functions[id]);
        match &self.runner {
            // SAFETY: the code is for this machine, and the test passes the memory that it touches.
            Runner::Native(code) => (unsafe { code.function(offset)(arguments.words.as_ptr(), 0, 0) }, None),
            Runner::Emulated(emulator) => {
                let params: Vec<Type> = function.params.iter().map(|&param| function.types[param]).collect();
                // SAFETY: each range is that of a mutable slice, which outlives the call.
                let bytes = |it: &Range<u64>| unsafe { from_raw_parts_mut(it.start as _, (it.end - it.start) as _) };
                let memory = arguments.memory.iter().map(bytes).collect();
                let (status, calls) = emulator.call(&self.image.bytes, offset, &params, arguments, memory);
                (status, Some(calls))
            }
        }
    }
}
