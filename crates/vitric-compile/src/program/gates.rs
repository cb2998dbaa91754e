//! The way into a library that was compiled ahead of time: the functions of its header.
#![allow(unsafe_code)]

use std::mem::transmute;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use vitric_abi::{CommonStatus, Purpose, RunGate, SeededRunGate, Status, Task, WorkspaceGate};
use vitric_graph::Inputs;
use vitric_runtime::{Code, Context};
use vitric_target::Target;

use crate::{Error, ErrorKind, Library, Result};

pub(super) struct Gates {
    pub library: Arc<Library>,
    _code: Code,
    measure: WorkspaceGate,
    run: RunGate,
    run_seeded: Option<SeededRunGate>,
}

impl Gates {
    pub fn new(library: &Arc<Library>) -> Result<Self> {
        let target = &library.signature.target;
        let unfit = || {
            let target = target.escape_debug();
            Error::unsupported(format!("the model is compiled for {target}, which this processor cannot run"))
        };
        Target::machines().find(|it| it.name == target).and_then(Target::here).ok_or_else(unfit)?;
        let code = Code::with_data_page(&library.image).map_err(|error| match error.kind() {
            std::io::ErrorKind::OutOfMemory => Error::new(ErrorKind::Memory, error.to_string()),
            _ => Error::unsupported(error.to_string()),
        })?;
        // SAFETY: the library's checksum holds, so its gates lie there.
        let (measure, run, run_seeded) = unsafe {
            let [measure, run] = [library.workspace, library.run].map(|offset| code.function(offset));
            let run_seeded = library.run_seeded.map(|offset| transmute::<Task, SeededRunGate>(code.function(offset)));
            (transmute::<Task, WorkspaceGate>(measure), transmute::<Task, RunGate>(run), run_seeded)
        };
        // SAFETY: a gate checks the processor, and then refuses null pointers.
        if unsafe { measure(null(), null(), null_mut()) } == CommonStatus::Processor as Status {
            return Err(unfit());
        }
        Ok(Self { library: Arc::clone(library), _code: code, measure, run, run_seeded })
    }

    /// Whether the inputs have the signature's types and ranks. The gates check the rest.
    pub fn takes(&self, given: &impl Inputs) -> bool {
        let mut members = self.library.signature.inputs.iter().enumerate();
        members
            .all(|(input, it)| given.dtype(input) == it.dtype.in_graph() && given.shape(input).len() == it.shape.len())
    }

    /// # Safety
    /// The words are the header's structs, and the inputs' data is as large as their sizes say.
    pub unsafe fn run(
        &self,
        inputs: &[u64],
        outputs: &mut [u64],
        draws: Option<[u64; 2]>,
        context: &mut Context,
    ) -> Result<(), Status> {
        let succeeded = |status: Status| if status == 0 { Ok(()) } else { Err(status) };
        let (inputs, outputs, weights) = (inputs.as_ptr(), outputs.as_mut_ptr(), self.library.weights.as_ptr());
        let mut bytes = 0;
        // SAFETY: the gates check all but the caller's promise.
        unsafe {
            succeeded((self.measure)(inputs, context.host(), &raw mut bytes))?;
            let workspace = usize::try_from(bytes).ok().and_then(|bytes| context.allocate(bytes, Purpose::Temporary));
            let (workspace, host) = (workspace.ok_or(CommonStatus::Memory as Status)?, context.host());
            succeeded(match self.run_seeded.zip(draws) {
                Some((run, [seed, call])) => run(inputs, outputs, workspace, bytes, weights, host, seed, call),
                None => (self.run)(inputs, outputs, workspace, bytes, weights, host),
            })
        }
    }
}
