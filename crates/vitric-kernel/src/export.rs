//! How C reaches the functions of a module that is compiled ahead of time.

use crate::FunctionId;

/// A C function, the gate, around a function of the module. It does the little that kernel IR cannot:
///
/// 1. returns [`vitric_abi::CommonStatus::Processor`] if the processor lacks the target's instructions;
/// 2. sets the standard floating-point mode;
/// 3. calls `function` and, if that fails, `on_failure`, both as task 0 on worker 0;
/// 4. restores the mode, and returns the status of `function`.
#[derive(Clone, Debug)]
pub struct Export {
    /// Its symbol, less the model's prefix.
    pub name: &'static str,
    pub function: FunctionId,
    pub on_failure: Option<FunctionId>,
    /// One for each parameter of both functions.
    pub words: Vec<Word>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    /// One of the gate's own, of which there are at most eight. A pointer may be taken as an `I64`.
    Argument(usize),
    /// The address of the weights inside the file.
    Weights,
    /// The address of a host whose `parallel` runs tasks in order up to the first failure. The rest of it is 0.
    SerialHost,
}
