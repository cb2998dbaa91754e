//! Compiled modules, and calls of them: on this machine if it can, and otherwise in an emulator.

use std::ops::Range;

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
        let counts = &mut Counters::default();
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
    ///
    /// # Safety
    /// Every access that it makes with these arguments is valid, and lies in their memory.
    pub(super) unsafe fn call(&self, arguments: &Arguments) {
        // SAFETY: the caller's promise.
        assert_eq!(unsafe { self.run(only(), arguments) }.0, 0);
    }

    /// What `trial` returns when its call runs the code, and when it runs the interpreter.
    ///
    /// # Safety
    /// As for [`Program::call`].
    pub(super) unsafe fn both_ways<T>(&self, mut trial: impl FnMut(&dyn Fn(Arguments)) -> T) -> [T; 2] {
        // SAFETY: the caller's promise.
        let interpret = |it: Arguments| assert_eq!(unsafe { Interpreter::new(self.module).call(only(), &it.words) }, 0);
        // SAFETY: likewise.
        [trial(&|arguments| unsafe { self.call(&arguments) }), trial(&interpret)]
    }

    /// The program is that of the case's module.
    pub fn outcome(&self, case: &Case) -> Outcome {
        let mut emulated_calls = None;
        let outcome = case.run(|words| {
            let memory = words[1]..words[1] + Case::MEMORY_BYTES as u64;
            // SAFETY: a case stays inside the memory that it provides.
            let (status, calls) =
                unsafe { self.run(case.entry, &Arguments { words: words.into(), memory: vec![memory] }) };
            emulated_calls = calls;
            status
        });
        Outcome { host_calls: emulated_calls.unwrap_or(outcome.host_calls), ..outcome }
    }

    /// The emulator has a host of its own, and tells how that was called.
    unsafe fn run(&self, id: FunctionId, arguments: &Arguments) -> (Status, Option<i64>) {
        let (offset, function) = (self.image.offsets[id.index()], &self.module.functions[id]);
        match &self.runner {
            // SAFETY: the code is for this machine, and the caller vouches for the rest.
            Runner::Native(code) => (unsafe { code.function(offset)(arguments.words.as_ptr(), 0, 0) }, None),
            Runner::Emulated(emulator) => {
                let params: Vec<Type> = function.params.iter().map(|&param| function.types[param]).collect();
                // SAFETY: the caller vouches for the memory.
                let (status, calls) = unsafe { emulator.call(&self.image.bytes, offset, &params, arguments) };
                (status, Some(calls))
            }
        }
    }
}
