//! The one way to run a program: bind it to a call, which tests its guards, and run what is bound.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use vitric_abi::{CommonStatus, Purpose, Status};
use vitric_generate::Failure;
use vitric_graph::{Inputs, Tensor};
use vitric_onnx::Value;
use vitric_runtime::{Context, Stop};
use vitric_text::TooMuchText;
use vitric_vulkan::{Fault, Queue};

use super::text::Text;
use super::{Carrying, Entry, Output, Program};
use crate::offload::{Offload, failure};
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
    /// The same sizes, and for each result its address and where its shape lies among those.
    sizes: Vec<usize>,
    results: Vec<(usize, Range<usize>)>,
    outputs: Vec<Tensor>,
    text: Text,
    offload: Option<Offload>,
    /// Made by the first run that uses the device.
    queue: Option<Box<Queue>>,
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
    /// Of a state, or of the strings that enter or leave.
    Refusal(Error),
}

impl From<TooMuchText> for Halt {
    fn from(error: TooMuchText) -> Self {
        Halt::Refusal(Error::value(error.to_string()))
    }
}

const NO_MEMORY: Halt = Halt::Status(CommonStatus::Memory as Status);

impl Runner {
    pub(crate) fn new(context: Context, offload: Option<Offload>) -> Self {
        Self { context, symbols: Vec::new(), tables: Tables { offload, ..Tables::default() } }
    }
}

impl Program {
    /// `None` unless it serves this call.
    pub fn bind<'a>(self: &Arc<Self>, call: &'a Call<'a>, Runner { symbols, .. }: &mut Runner) -> Option<Bound<'a>> {
        let arguments = self.parameters.take(call)?;
        symbols.resize(self.facts.symbols().len(), 0);
        let serves = match &self.entry {
            Entry::Compiled(..) => self.pairs == call.pairs && self.facts.bind(&arguments, symbols).is_ok(),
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
        let mut bound = Arc::new(self).bind(&call, runner).expect("the graph was built for these inputs");
        match bound.execute(&mut runner.context, &mut runner.tables, &|| [0; 2], &mut Carrying::default()) {
            Ok(_) => Ok(std::mem::take(&mut runner.tables.outputs)),
            Err(Halt::Failure(failure)) => Err(failure),
            Err(Halt::Status(_) | Halt::Refusal(_)) => {
                unreachable!("it is no library, and has no state and no strings")
            }
        }
    }
}

impl Bound<'_> {
    /// `draws` gives the seed and the number of the call. A program with probes also returns their readings.
    /// The outputs that go to states are left out.
    pub fn run<V>(
        mut self,
        Runner { context, symbols, tables }: &mut Runner,
        draws: &dyn Fn() -> [u64; 2],
        stop: Option<Stop<'_>>,
        mut carrying: Carrying<'_, '_>,
        convert: impl Fn(Value) -> V,
    ) -> Result<(Vec<V>, Option<Readings>)> {
        let (outcome, stopped) = context.watched(stop, |context| self.execute(context, tables, draws, &mut carrying));
        let outcome = outcome.and_then(|readings| Ok(tables.text.deliver(&mut tables.outputs).map(|()| readings)?));
        let (Self { program, call, symbols: lent }, mut outputs) = (self, tables.outputs.drain(..));
        *symbols = lent;
        match (outcome, &program.entry) {
            (Ok(readings), _) => {
                let forms = program.outputs.iter().enumerate().filter(|&(output, _)| !carrying.keeps(output));
                Ok((forms.map(|(_, form)| convert(form.assemble(&mut outputs))).collect(), readings))
            }
            (Err(Halt::Refusal(error)), _) => Err(error),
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
        &mut self,
        context: &mut Context,
        tables: &mut Tables,
        draws: &dyn Fn() -> [u64; 2],
        carrying: &mut Carrying<'_, '_>,
    ) -> Result<Option<Readings>, Halt> {
        let entered = self.enter(context, tables, self.program.draws.then(draws), carrying);
        let outcome = entered.and_then(|()| self.collect(context, tables, carrying)).map_err(|halt| {
            let Some(shortage) = context.shortage() else { return halt };
            let origin = if let Halt::Failure(failure) = halt { failure.origin } else { Default::default() };
            Halt::Failure(Failure { origin, message: shortage.to_string() })
        });
        context.finish();
        tables.queue.iter_mut().for_each(|queue| queue.finish());
        outcome
    }

    fn enter(
        &mut self,
        context: &mut Context,
        Tables { inputs, fields, text, offload, queue, .. }: &mut Tables,
        draws: Option<[u64; 2]>,
        carrying: &mut Carrying<'_, '_>,
    ) -> Result<(), Halt> {
        let Self { program, call, symbols } = self;
        let arguments = program.parameters.take(call).expect("the call is bound");
        let output_fields: usize = program.results.iter().map(|output| 1 + output.rank).sum();
        fields.resize(output_fields + if program.sites.is_some() { 2 + symbols.len() } else { 0 }, 0);
        inputs.clear();
        let mut lend = |symbols: &mut [i64], queue: Option<&mut Queue>, place: &mut dyn FnMut(usize, u64)| match &call
            .pairs
        {
            Some(pairs) => {
                assert!(pairs.iter().eq(carrying.cells.iter().map(|cell| &cell.pair)), "these are the call's states");
                program.lend(carrying, symbols, queue, place).map_err(Halt::Refusal)
            }
            None => Ok(()),
        };
        match &program.entry {
            Entry::Compiled(executable, constants) => {
                text.admit(program.model.strings(), &arguments, |_, data| inputs.push(context.input(data) as u64))?;
                inputs.extend(draws.as_ref().map(|draws| context.input(bytemuck::bytes_of(draws)) as u64));
                if let (Some(offload), Some(_), None) = (offload, &executable.pipelines, &queue) {
                    *queue = Some(Box::new(offload.queue().map_err(failure).map_err(Halt::Failure)?));
                }
                lend(symbols, queue.as_deref_mut(), &mut |tensor, address| inputs[tensor] = address)?;
                let device = queue.as_mut().zip(executable.pipelines.as_ref()).map(|(queue, it)| queue.host(it) as u64);
                let (inputs, symbols, fields) = (inputs.as_ptr() as u64, symbols.as_ptr() as u64, fields.as_mut_ptr());
                let mut service = text.service(&program.text_operations);
                let mut tables = [context.host() as u64, inputs, symbols, constants.table(), fields as u64, 0, 0];
                let strings = (!program.text_operations.is_empty()).then_some(&raw mut service as u64);
                let mut count = tables.len() - 2;
                for table in device.into_iter().chain(strings) {
                    (tables[count], count) = (table, count + 1);
                }
                // SAFETY: the guards hold, so each input has the type and sizes that the code reads, and each state has
                // the room that it writes. Each table has the entries that the interface asks for, and all of them
                // outlive the call.
                let outcome = unsafe { executable.call(executable.interface.entry, &tables[..count]) };
                outcome.map_err(|own| {
                    Halt::Failure(match queue.as_mut().and_then(|queue| queue.take_fault()) {
                        Some(Fault::Check(status)) => executable.failure(status),
                        Some(Fault::Device(error)) => Failure { origin: own.origin, ..failure(error) },
                        None => Failure { message: service.fault.unwrap_or(own.message), ..own },
                    })
                })?;
            }
            Entry::Loaded(gates) => {
                text.admit(program.model.strings(), &arguments, |tensor, data| {
                    inputs.push(context.input(data) as u64);
                    inputs.extend(arguments.shape(tensor).iter().map(|&size| size as u64));
                })?;
                let word = |tensor: usize| (0..tensor).map(|before| 1 + arguments.shape(before).len()).sum::<usize>();
                lend(symbols, None, &mut |tensor, address| inputs[word(tensor)] = address)?;
                let is_overwritten = |&tensor: &usize| gates.library.signature.inputs[tensor].replaced_by.is_some();
                for tensor in (0..arguments.count()).filter(is_overwritten) {
                    let bytes = arguments.shape(tensor).iter().product::<usize>() * arguments.dtype(tensor).bytes();
                    let copy = context.allocate(bytes, Purpose::Temporary).ok_or(NO_MEMORY)?;
                    // SAFETY: the input has these bytes, and the new block has room for them.
                    unsafe { copy.copy_from_nonoverlapping(inputs[word(tensor)] as *const u8, bytes) };
                    inputs[word(tensor)] = copy as u64;
                }
                // SAFETY: the gates take these inputs, which outlive the call, and each output has its fields.
                unsafe { gates.run(inputs, fields, draws, context) }.map_err(Halt::Status)?;
            }
        }
        Ok(())
    }

    fn collect(
        &self,
        context: &mut Context,
        Tables { fields, sizes, results, outputs, queue, .. }: &mut Tables,
        carrying: &mut Carrying<'_, '_>,
    ) -> Result<Option<Readings>, Halt> {
        let (program, mut next) = (&self.program, 0);
        sizes.clear();
        sizes.extend(fields.iter().map(|&field| field as usize));
        results.clear();
        for Output { rank, .. } in &program.results {
            results.push((sizes[next], next + 1..next + 1 + rank));
            next += 1 + rank;
        }
        let result = |number: usize| (program.results[number].dtype, &sizes[results[number].1.clone()]);
        let bytes = |number: usize| result(number).1.iter().product::<usize>() * result(number).0.bytes();
        if carrying.is_last {
            let located = |number: usize| (result(number).0, result(number).1, results[number].0);
            // SAFETY: a run that succeeds has written every element of its outputs.
            unsafe { program.hand_over(carrying.cells, queue.as_deref_mut(), located) }.map_err(Halt::Refusal)?;
        }
        for (number, &Output { dtype, has_own_block, ref update, is_on_device, .. }) in
            program.results.iter().enumerate()
        {
            let (mut start, bytes) = (results[number].0 as *mut u8, bytes(number));
            if carrying.is_last && carrying.cells.iter().any(|it| program.first_results[it.pair.output] == number) {
                if has_own_block && update.is_none() && !is_on_device {
                    drop(context.take(start));
                }
                continue;
            }
            if !has_own_block {
                let copy = context.allocate(bytes, Purpose::Output).ok_or(NO_MEMORY)?;
                // SAFETY: the run has written these bytes, and the new block has room for them.
                unsafe { copy.copy_from_nonoverlapping(start, bytes) };
                start = copy;
            }
            // SAFETY: a run that succeeds has written every element of its outputs.
            let block = unsafe { context.take(start).filled(bytes) };
            outputs.push(Tensor { dtype, shape: result(number).1.into(), data: Bytes::from_owner(block) });
        }
        let (Some(names), &[records, bytes, ref symbols @ ..]) = (&program.sites, &fields[next..]) else {
            return Ok(None);
        };
        // SAFETY: the probes have written that many bytes.
        let records = unsafe { context.take(records as *const u8).filled(bytes as usize) };
        let device_times = queue.as_ref().map_or(&[][..], |queue| queue.times());
        Ok(Some(Readings::new(records.as_ref(), bytemuck::cast_slice(symbols), names, context, device_times)))
    }
}
