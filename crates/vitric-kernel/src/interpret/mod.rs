//! Runs kernels without compiling them: on real memory, and with a real host.

mod frame;
mod outside;

use cranelift_entity::PrimaryMap;

use crate::{FunctionId, Module};
use frame::Routine;

/// A module, ready to run.
pub struct Interpreter {
    routines: PrimaryMap<FunctionId, Routine>,
}

impl Interpreter {
    pub fn new(module: &Module) -> Self {
        Self { routines: module.functions.values().map(Routine::new).collect() }
    }
}
