//! Runs a library that was compiled ahead of time, through the functions of its header.
#![allow(unsafe_code)]

use std::mem::transmute;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use bytes::Bytes;
use vitric_abi::{CommonStatus, Host, Purpose, Task};
use vitric_graph::{Inputs, Tensor};
use vitric_machine::Isa;
use vitric_onnx::Form;
use vitric_runtime::{Code, Context};

use super::arguments::{Arguments, Parameters};
use super::call::Call;
use super::seed::Draws;
use super::version::{Runner, Stop, watched};
use crate::ahead::Library;
use crate::{Error, ErrorKind, Model, Outputs, Result, Value};

type Workspace = unsafe extern "C" fn(inputs: *const u64, host: *const Host, bytes: *mut i64) -> u32;
type Run = unsafe extern "C" fn(*const u64, *mut u64, *mut u8, i64, *const u8, *mut Host) -> u32;
type RunSeeded = unsafe extern "C" fn(*const u64, *mut u64, *mut u8, i64, *const u8, *mut Host, u64, u64) -> u32;

pub(super) struct Loaded {
    library: Arc<Library>,
    _code: Code,
    measure: Workspace,
    run: Run,
    run_seeded: Option<RunSeeded>,
    parameters: Parameters,
}

impl Loaded {
    pub fn new(library: &Arc<Library>) -> Result<Self> {
        let unsupported = |message| Error::new(ErrorKind::Unsupported, message);
        let target = &library.signature.target;
        let unfit = || {
            unsupported(format!("the model is compiled for {}, which this processor cannot run", target.escape_debug()))
        };
        Isa::ALL.into_iter().find(|isa| isa.name() == target).and_then(Isa::here).ok_or_else(unfit)?;
        let code = Code::with_data_page(&library.image).map_err(|error| match error.kind() {
            std::io::ErrorKind::OutOfMemory => Error::new(ErrorKind::Memory, error.to_string()),
            _ => unsupported(error.to_string()),
        })?;
        // SAFETY: the library's checksum holds, so its gates lie there.
        let (measure, run, run_seeded) = unsafe {
            let [measure, run] = [library.workspace, library.run].map(|offset| code.function(offset));
            let run_seeded = library.run_seeded.map(|offset| transmute::<Task, RunSeeded>(code.function(offset)));
            (transmute::<Task, Workspace>(measure), transmute::<Task, Run>(run), run_seeded)
        };
        // SAFETY: a gate checks the processor, and then refuses null pointers.
        if unsafe { measure(null(), null(), null_mut()) } == CommonStatus::Processor as u32 {
            return Err(unfit());
        }
        let parameters = Parameters::new(vec![Form::Tensor; library.signature.inputs.len()]);
        Ok(Self { library: Arc::clone(library), _code: code, measure, run, run_seeded, parameters })
    }

    pub fn seed(&self) -> Option<u64> {
        self.library.signature.seed
    }

    /// `words` is only memory to reuse.
    pub fn run<N>(
        &self,
        model: &Model,
        call: &Call<'_, N>,
        draws: Draws,
        words: &mut Vec<i64>,
        runner: &mut Runner,
        stop: Option<Stop<'_>>,
    ) -> Result<Outputs> {
        match watched(&mut runner.context, stop, |context| self.compute(model, call, draws, words, context)) {
            (Err(_), true) => Err(super::cancelled()),
            (values, _) => Ok(Outputs { values: values?, profile: None, ports: Arc::clone(&model.outputs) }),
        }
    }

    fn compute<N>(
        &self,
        model: &Model,
        call: &Call<'_, N>,
        draws: Draws,
        words: &mut Vec<i64>,
        context: &mut Context,
    ) -> Result<Vec<Value<'static>>> {
        let signature = &self.library.signature;
        let is_typed = |given: &Arguments<'_, N>| {
            let mut ports = signature.inputs.iter().enumerate();
            ports.all(|(number, port)| {
                given.dtype(number) == port.dtype && given.shape(number).len() == port.shape.len()
            })
        };
        let Some(given) = self.parameters.take(call).filter(is_typed) else {
            return Err(self.explain(CommonStatus::Shape as u32, model, call));
        };
        words.clear();
        for (number, data) in given.contents().map(<[u8]>::as_ptr).enumerate() {
            words.push(data as i64);
            words.extend(given.shape(number).iter().map(|&size| size as i64));
        }
        let input_words = words.len();
        words.resize(input_words + signature.outputs.iter().map(|port| 1 + port.shape.len()).sum::<usize>(), 0);
        let (inputs, outputs) = words.split_at_mut(input_words);
        // SAFETY: the inputs have the signature's types and ranks, and `call` keeps them alive. A run that succeeds has
        // filled in the outputs.
        let outcome =
            unsafe { self.call(inputs, outputs, draws, context).and_then(|()| self.collect(outputs, context)) };
        let shortage = context.shortage().map(|it| Error::new(ErrorKind::Memory, it.to_string()));
        context.finish();
        outcome.map_err(|status| shortage.unwrap_or_else(|| self.explain(status, model, call)))
    }

    /// # Safety
    /// The words are the header's structs, and the inputs' data is as large as their sizes say.
    unsafe fn call(&self, inputs: &[i64], outputs: &mut [i64], draws: Draws, context: &mut Context) -> Result<(), u32> {
        let succeeded = |status: u32| if status == 0 { Ok(()) } else { Err(status) };
        let (library, host, inputs, mut bytes) = (&self.library, context.host(), inputs.as_ptr().cast(), 0);
        // SAFETY: the gates check all but the caller's promise.
        unsafe {
            succeeded((self.measure)(inputs, host, &raw mut bytes))?;
            let workspace = allocate(host, bytes, Purpose::Temporary)?;
            let (outputs, weights) = (outputs.as_mut_ptr().cast(), library.weights.as_ptr());
            succeeded(match self.run_seeded {
                Some(run) => run(inputs, outputs, workspace, bytes, weights, host, draws.seed.value(), draws.call),
                None => (self.run)(inputs, outputs, workspace, bytes, weights, host),
            })
        }
    }

    /// Outputs own their memory, so those in the workspace are copied.
    ///
    /// # Safety
    /// The words are the outputs of a run that has just succeeded in this context.
    unsafe fn collect(&self, words: &[i64], context: &mut Context) -> Result<Vec<Value<'static>>, u32> {
        let mut words = words.iter().map(|&word| word as usize);
        let mut output = |port: &vitric_emit::Port| {
            let mut start = words.next().expect("each output has a pointer") as *mut u8;
            let shape: Vec<usize> = words.by_ref().take(port.shape.len()).collect();
            let bytes = shape.iter().product::<usize>() * port.dtype.bytes();
            // SAFETY: the run has written these bytes, and a new block has room for them.
            let data = unsafe {
                if !port.is_allocated {
                    let copy = allocate(context.host(), bytes as i64, Purpose::Output)?;
                    copy.copy_from_nonoverlapping(start, bytes);
                    start = copy;
                }
                Bytes::from_owner(context.take(start).filled(bytes))
            };
            Ok(crate::Tensor::from_graph(Tensor { dtype: port.dtype, shape, data }).into())
        };
        self.library.signature.outputs.iter().map(&mut output).collect()
    }

    fn explain<N>(&self, status: u32, model: &Model, call: &Call<'_, N>) -> Error {
        let message = &self.library.messages[status as usize];
        match CommonStatus::ALL.into_iter().find(|&code| code as u32 == status) {
            Some(CommonStatus::Shape) => model.onnx.check_inputs(&call.to_onnx()).map_or_else(Error::from_onnx, |()| {
                let tensors = (0..self.parameters.forms.len()).flat_map(|input| call.tensors(input));
                let shapes: Vec<_> = tensors.map(|tensor| format!("{:?}", tensor.shape())).collect();
                Error::value(format!("{message}; they are {}", shapes.join(", ")))
            }),
            Some(CommonStatus::Value) => Error::value(message),
            Some(CommonStatus::Weights) => Error::new(ErrorKind::Model, message),
            Some(CommonStatus::Processor) => Error::new(ErrorKind::Unsupported, message),
            Some(CommonStatus::Memory) => Error::new(ErrorKind::Memory, message),
            _ => Error::new(ErrorKind::Run, message),
        }
    }
}

/// # Safety
/// `host` comes from [`Context::host`].
unsafe fn allocate(host: *mut Host, bytes: i64, purpose: Purpose) -> Result<*mut u8, u32> {
    // SAFETY: the caller's promise.
    let block = unsafe { ((*host).allocate)(host, null_mut(), bytes, purpose) };
    if block.is_null() { Err(CommonStatus::Memory as u32) } else { Ok(block) }
}
