//! A compiled graph with its constants, ready to run.
#![allow(unsafe_code)]

use std::cell::Cell;

use bytes::Bytes;
use vitric_generate::Interface;
use vitric_graph::{DType, Tensor};
use vitric_runtime::Context;

use super::executable::Executable;
use super::weights::Constants;
use super::{Failure, Readings};

pub struct Program {
    executable: Executable,
    constants: Constants,
    /// The type and rank of each output.
    outputs: Vec<(DType, usize)>,
}

thread_local! {
    /// The table in which a run reports its outputs, kept so that a warm run need not allocate it.
    static RESULTS: Cell<Vec<i64>> = const { Cell::new(Vec::new()) };
}

impl Program {
    pub(super) fn new(mut executable: Executable, constants: Constants) -> Self {
        let plan = std::mem::take(&mut executable.interface.plan);
        let outputs = plan.outputs.iter().map(|&id| (plan.buffers[id].dtype, plan.buffers[id].shape.len())).collect();
        Self { executable, constants, outputs }
    }

    /// All but its plan.
    pub fn interface(&self) -> &Interface {
        &self.executable.interface
    }

    pub fn functions(&self) -> impl Iterator<Item = &[u8]> {
        self.executable.functions().into_iter()
    }

    /// Hands each output to `receive`, in order. A program with probes returns their readings.
    ///
    /// # Safety
    /// The inputs and symbols satisfy the graph's guards.
    pub unsafe fn run(
        &self,
        context: &mut Context,
        inputs: &[*const u8],
        symbols: &[i64],
        receive: &mut dyn FnMut(Tensor),
    ) -> Result<Option<Readings>, Failure> {
        let mut results = RESULTS.take();
        let output_fields: usize = self.outputs.iter().map(|(_, rank)| 1 + rank).sum();
        let has_probes = self.interface().sites.is_some();
        results.resize(output_fields + if has_probes { 2 + symbols.len() } else { 0 }, 0);
        let tables =
            [inputs.as_ptr() as u64, symbols.as_ptr() as u64, self.constants.table(), results.as_mut_ptr() as u64];
        let arguments = [context.host() as u64, tables[0], tables[1], tables[2], tables[3]];
        // SAFETY: each table has the entries that the interface asks for, and outlives the call.
        let outcome = unsafe { self.executable.call(self.executable.interface.entry, &arguments) };
        if outcome.is_ok() {
            let mut fields = results.iter().map(|&field| field as usize);
            for &(dtype, rank) in &self.outputs {
                let block = context.take(fields.next().expect("each output has a pointer") as *const u8);
                let shape: Vec<usize> = fields.by_ref().take(rank).collect();
                // SAFETY: a run that succeeds has written every element of its outputs.
                let data = Bytes::from_owner(unsafe { block.filled(shape.iter().product::<usize>() * dtype.bytes()) });
                receive(Tensor { dtype, shape, data });
            }
        }
        // SAFETY: the run has succeeded, and these are its last fields.
        let outcome =
            outcome.map(|()| has_probes.then(|| unsafe { Readings::take(context, &results[output_fields..]) }));
        let outcome = outcome.map_err(|failure| match context.shortage() {
            Some(shortage) => Failure { message: shortage.to_string(), ..failure },
            None => failure,
        });
        context.finish();
        RESULTS.set(results);
        outcome
    }

    /// Runs the program of a graph that has no inputs.
    pub(super) fn run_closed(&self, context: &mut Context, symbols: &[i64]) -> Result<Vec<Tensor>, Failure> {
        let mut outputs = Vec::new();
        // SAFETY: with no inputs there are no guards.
        unsafe { self.run(context, &[], symbols, &mut |output| outputs.push(output)) }.map(|_| outputs)
    }
}
