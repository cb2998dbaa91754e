//! How a program takes the states of a call, and which of them it updates in place.

use std::sync::Arc;

use vitric_graph::DType;
use vitric_onnx::{Form, Imported};
use vitric_plan::passes::Carry;
use vitric_plan::{Plan, evaluate};
use vitric_size::{Name, Size};
use vitric_vulkan::{Fault, Queue};

use super::Program;
use super::arguments::Parameters;
use crate::{Cell, Error, Pair, Result};

/// The states of a call, as one of its programs meets them.
#[derive(Default)]
pub struct Carrying<'c, 'a> {
    pub cells: &'c mut [Cell<'a>],
    /// Whether the program's outputs are the model's.
    pub is_last: bool,
}

impl Carrying<'_, '_> {
    pub(super) fn keeps(&self, output: usize) -> bool {
        self.is_last && self.cells.iter().any(|cell| cell.pair.output == output)
    }
}

/// A result that lies in an input's memory.
pub(super) struct Update {
    /// The axis along which it grows, the symbol for its room there, and the size that it comes to have.
    growth: Option<(usize, usize, Size)>,
}

impl Update {
    /// One for each of the plan's outputs.
    pub fn all(plan: &Plan) -> impl Iterator<Item = Option<Self>> {
        plan.outputs.iter().map(|&id| &plan.buffers[id]).map(|buffer| {
            let growth = buffer.room().map(|room| {
                let Some(Name::Symbol(symbol)) = room.size.as_var().map(|var| var.name) else {
                    unreachable!("a room is a symbol")
                };
                (room.axis, symbol.0 as usize, buffer.shape[room.axis].clone())
            });
            buffer.input().map(|_| Self { growth })
        })
    }
}

/// The graph's own numbers for the pairs that it might update in place.
pub(crate) fn carries(imported: &Imported, pairs: Option<&Arc<[Pair]>>) -> Vec<Carry> {
    let Some(pairs) = pairs.filter(|_| imported.interruption.is_none()) else { return Vec::new() };
    let (parameters, results) = (Parameters::new(imported.inputs.clone()), first_results(&imported.outputs));
    let carry = |pair: &Pair| Some(Carry { input: parameters.tensor_of(pair.input?)?, output: results[pair.output] });
    pairs.iter().filter_map(carry).collect()
}

/// For each output, the first of the tensors that make it up.
pub(super) fn first_results(outputs: &[Form]) -> Vec<usize> {
    let start = |before: &mut usize, form: &Form| Some(std::mem::replace(before, *before + form.tensor_count()));
    outputs.iter().scan(0, start).collect()
}

impl Program {
    fn update_of(&self, cell: &Cell<'_>) -> Option<&Update> {
        self.results[self.first_results[cell.pair.output]].update.as_ref()
    }

    fn about(&self, cell: &Cell<'_>, error: Error) -> Error {
        let message = format!("output {:?}: {error}", self.model.outputs()[cell.pair.output].name);
        Error { message, ..error }
    }

    /// Gives each state the room that the program will write in, and `place` each tensor's number and address.
    pub(super) fn lend(
        &self,
        Carrying { cells, is_last }: &mut Carrying<'_, '_>,
        symbols: &mut [i64],
        mut queue: Option<&mut Queue>,
        mut place: impl FnMut(usize, u64),
    ) -> Result<()> {
        let growth = |cell: &Cell<'_>| is_last.then(|| self.update_of(cell)?.growth.as_ref()).flatten();
        // Those that share a symbol share their room. Lent memory cannot change, so it has the last word.
        for is_lent in [false, true] {
            for cell in cells.iter().filter(|cell| cell.is_lent() == is_lent) {
                if let Some(&(axis, symbol, ref needed)) = growth(cell) {
                    let room = cell.room_for(axis, evaluate(needed, symbols) as usize) as i64;
                    symbols[symbol] = if is_lent { room } else { room.max(symbols[symbol]) };
                }
            }
        }
        for cell in cells.iter_mut() {
            if let Some(tensor) = cell.pair.input.and_then(|input| self.parameters.tensor_of(input)) {
                let room = growth(cell).map(|&(axis, symbol, _)| (axis, symbols[symbol] as usize));
                let address = match queue.as_mut().filter(|_| self.device_inputs.contains(&tensor)) {
                    Some(queue) => cell.arrange_on(queue, room),
                    None => cell.arrange(room).map(|start| start as u64),
                };
                place(tensor, address.map_err(|error| self.about(cell, error))?);
            }
        }
        Ok(())
    }

    /// Has each state take its output, or none of them. `result` gives the type, shape and address of one, by its number.
    ///
    /// # Safety
    /// The run has written every element there. One that lies on the device is a block of the queue's.
    #[allow(unsafe_code)]
    pub(super) unsafe fn hand_over<'r>(
        &self,
        cells: &mut [Cell<'_>],
        mut queue: Option<&mut Queue>,
        result: impl Fn(usize) -> (DType, &'r [usize], usize),
    ) -> Result<()> {
        for cell in cells.iter_mut().filter(|cell| self.update_of(cell).is_none()) {
            let number = self.first_results[cell.pair.output];
            let (dtype, shape, _) = result(number);
            if !(self.results[number].is_on_device && cell.may_reside(shape)) {
                cell.reserve(dtype, shape).map_err(|error| self.about(cell, error))?;
            }
        }
        for cell in cells.iter_mut() {
            let number = self.first_results[cell.pair.output];
            let (dtype, shape, address) = result(number);
            let bytes = shape.iter().product::<usize>() * dtype.bytes();
            match (self.update_of(cell), queue.as_mut().filter(|_| self.results[number].is_on_device)) {
                (Some(update), queue) => {
                    update.growth.iter().for_each(|&(axis, ..)| cell.grow(axis, shape[axis]));
                    // SAFETY: the caller's promise. The cells stay as they are until the wait below.
                    queue.map_or(Ok(()), |queue| unsafe { cell.write_back(queue, address as u64) })?;
                }
                // SAFETY: as above.
                (None, Some(queue)) => unsafe { cell.replace_from(queue, dtype, shape, address as u64) }?,
                // SAFETY: the caller's promise.
                (None, None) => cell.replace(crate::View::new(dtype, shape, unsafe {
                    std::slice::from_raw_parts(address as _, bytes)
                })),
            }
        }
        Ok(queue.map_or(Ok(()), Queue::wait).map_err(Fault::of_transfer)?)
    }
}
