//! The one way to run a program: bind it to a call, which tests its guards, and run what is bound.
#![allow(unsafe_code)]

use std::sync::Arc;

use bytes::Bytes;
use vitric_abi::{CommonStatus, Purpose, Status};
use vitric_generate::Failure;
use vitric_graph::{Inputs, Tensor};
use vitric_onnx::Value;
use vitric_runtime::{Context, Stop};

use super::{Entry, Output, Program};
use crate::{Call, Content, Error, ErrorKind, Readings, Result, View};

/// All that a run changes. It is kept, so that a warm run allocates only its outputs.
pub struct Runner {
    context: Context,
    symbols: Vec<i64>,
    tables: Tables,
}

#[derive(Default)]
struct Tables {
    inputs: Vec<u64>,
    /// Where the code reports each output's pointer and sizes.
    fields: Vec<u64>,
    outputs: Vec<Tensor>,
}

/// A program, and a call that satisfies its guards.
pub struct Bound<'a> {
    program: Arc<Program>,
    call: &'a Call<'a>,
    /// On loan from a runner, so that nothing else can change them.
    symbols: Vec<i64>,
}

/// Why a run has no outputs.
enum Halt {
    Failure(Failure),
    /// A library's.
    Status(Status),
}

impl Runner {
    pub(crate) fn new(context: Context) -> Self {
        Self { context, symbols: Vec::new(), tables: Tables::default() }
    }
}

impl Program {
    /// `None` unless it serves this call.
    pub fn bind<'a>(self: &Arc<Self>, call: &'a Call<'a>, Runner { symbols, .. }: &mut Runner) -> Option<Bound<'a>> {
        let arguments = self.parameters.take(call)?;
        symbols.resize(self.facts.symbols().len(), 0);
        let serves = match &self.entry {
            Entry::Compiled(..) => self.facts.bind(&arguments, symbols).is_ok(),
            Entry::Loaded(gates) => gates.takes(&arguments),
        };
        serves.then(|| Bound { program: Arc::clone(self), call, symbols: std::mem::take(symbols) })
    }

    /// For a program [of tensors](Program::of_tensors), on the inputs that its graph was built for.
    pub(crate) fn run_on(self, inputs: &[Tensor], runner: &mut Runner) -> Result<Vec<Tensor>, Failure> {
        let mut call = Call::default().reused(inputs.len());
        for (input, tensor) in inputs.iter().enumerate() {
            call.give(input, (0, Content::Tensor), [View::of(tensor)]);
        }
        let bound = Arc::new(self).bind(&call, runner).expect("the graph was built for these inputs");
        match bound.execute(&mut runner.context, &mut runner.tables, &|| [0; 2]) {
            Ok(_) => Ok(std::mem::take(&mut runner.tables.outputs)),
            Err(Halt::Failure(failure)) => Err(failure),
            Err(Halt::Status(_)) => unreachable!("it is no library"),
        }
    }
}

impl Bound<'_> {
    /// `draws` gives the seed and the number of the call. A program with probes also returns their readings.
    pub fn run<V>(
        self,
        Runner { context, symbols, tables }: &mut Runner,
        draws: &dyn Fn() -> [u64; 2],
        stop: Option<Stop<'_>>,
        convert: impl Fn(Value) -> V,
    ) -> Result<(Vec<V>, Option<Readings>)> {
        let (outcome, stopped) = context.watched(stop, |context| self.execute(context, tables, draws));
        let (Self { program, call, symbols: lent }, mut outputs) = (self, tables.outputs.drain(..));
        *symbols = lent;
        match (outcome, &program.entry) {
            (Ok(readings), _) => {
                Ok((program.outputs.iter().map(|form| convert(form.assemble(&mut outputs))).collect(), readings))
            }
            _ if stopped => Err(Error::cancelled()),
            (Err(Halt::Failure(failure)), _) => {
                Err(Error::from_failure(ErrorKind::Run, &failure, program.model.nodes()))
            }
            (Err(Halt::Status(status)), Entry::Loaded(gates)) => Err(gates.library.refusal(status, call)),
            (Err(Halt::Status(_)), Entry::Compiled(..)) => unreachable!("it is no library"),
        }
    }

    /// Leaves the outputs in the tables, and the context ready for the next run.
    fn execute(
        &self,
        context: &mut Context,
        tables: &mut Tables,
        draws: &dyn Fn() -> [u64; 2],
    ) -> Result<Option<Readings>, Halt> {
        let outcome = self.enter(context, tables, self.program.draws.then(draws)).map_err(|halt| {
            let Some(shortage) = context.shortage() else { return halt };
            let origin = if let Halt::Failure(failure) = halt { failure.origin } else { Default::default() };
            Halt::Failure(Failure { origin, message: shortage.to_string() })
        });
        context.finish();
        outcome
    }

    fn enter(
        &self,
        context: &mut Context,
        Tables { inputs, fields, outputs }: &mut Tables,
        draws: Option<[u64; 2]>,
    ) -> Result<Option<Readings>, Halt> {
        let Self { program, call, symbols } = self;
        let arguments = program.parameters.take(call).expect("the call is bound");
        let output_fields: usize = program.results.iter().map(|output| 1 + output.rank).sum();
        fields.resize(output_fields + if program.sites.is_some() { 2 + symbols.len() } else { 0 }, 0);
        inputs.clear();
        match &program.entry {
            Entry::Compiled(executable, constants) => {
                let contents = (0..arguments.count()).map(|tensor| arguments.data(tensor));
                inputs
                    .extend(contents.chain(draws.as_ref().map(bytemuck::bytes_of)).map(|it| context.input(it) as u64));
                let (inputs, symbols, fields) = (inputs.as_ptr() as u64, symbols.as_ptr() as u64, fields.as_mut_ptr());
                let tables = [context.host() as u64, inputs, symbols, constants.table(), fields as u64];
                // SAFETY: the guards hold, so each input has the type and sizes that the code reads. Each table has the
                // entries that the interface asks for, and all of them outlive the call.
                unsafe { executable.call(executable.interface.entry, &tables) }.map_err(Halt::Failure)?;
            }
            Entry::Loaded(gates) => {
                for tensor in 0..arguments.count() {
                    inputs.push(context.input(arguments.data(tensor)) as u64);
                    inputs.extend(arguments.shape(tensor).iter().map(|&size| size as u64));
                }
                // SAFETY: the gates take these inputs, which outlive the call, and each output has its fields.
                unsafe { gates.run(inputs, fields, draws, context) }.map_err(Halt::Status)?;
            }
        }
        let mut next = fields.iter().map(|&field| field as usize);
        for &Output { dtype, rank, has_own_block } in &program.results {
            let mut start = next.next().expect("each output has a pointer") as *mut u8;
            let shape: Vec<usize> = next.by_ref().take(rank).collect();
            let bytes = shape.iter().product::<usize>() * dtype.bytes();
            if !has_own_block {
                let copy =
                    context.allocate(bytes, Purpose::Output).ok_or(Halt::Status(CommonStatus::Memory as Status))?;
                // SAFETY: the run has written these bytes, and the new block has room for them.
                unsafe { copy.copy_from_nonoverlapping(start, bytes) };
                start = copy;
            }
            // SAFETY: a run that succeeds has written every element of its outputs.
            let block = unsafe { context.take(start).filled(bytes) };
            outputs.push(Tensor { dtype, shape, data: Bytes::from_owner(block) });
        }
        let (Some(names), &[records, bytes, ref symbols @ ..]) = (&program.sites, &fields[output_fields..]) else {
            return Ok(None);
        };
        // SAFETY: the probes have written that many bytes.
        let records = unsafe { context.take(records as *const u8).filled(bytes as usize) };
        Ok(Some(Readings::new(records.as_ref(), bytemuck::cast_slice(symbols), names, context)))
    }
}
