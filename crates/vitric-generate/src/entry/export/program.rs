//! A plan as a function that finds its memory in the header's structs, the workspace and the weights.

use cranelift_entity::EntitySet;
use vitric_abi::{CommonStatus, Host, Status};
use vitric_graph::Source;
use vitric_kernel::{Builder, Compare, Module, Type, Value};
use vitric_pass::Origin;
use vitric_plan::BufferId;
use vitric_plan::Storage;
use vitric_runtime::Pool;
use vitric_target::Target;

use super::{Contract, Placement, Prepared, Tensors};
use crate::entry::memory::area_starts;
use crate::entry::{Entry, Failure, Home, table_entry};
use crate::functions::Functions;
use crate::module::Launch;

/// The program comes first, and then its kernels.
pub fn program(
    prepared: &Prepared,
    placement: &Placement,
    contract: &Contract<'_>,
    target: Target,
    pool: &Pool,
    failures: &mut Vec<Failure>,
) -> (Module, Vec<Launch>) {
    let plan = &prepared.plan;
    let mut functions = Functions::new(plan, target, pool);
    let mut b = Builder::new("program", Origin::default());
    let [host, threads, inputs, outputs, workspace, weights] = [(); 6].map(|()| b.param(Type::PTR));
    let (workers, cells) = (b.param(Type::I64), b.param(Type::PTR));
    let draws = contract.seed.map(|_| b.param(Type::PTR));
    let inputs = Tensors { start: inputs, ranks: &contract.ranks };

    let mut entry = Entry::new(b, &mut functions, failures, host, CommonStatus::Cancelled as Status);
    (entry.threads, entry.workers, entry.no_memory) = (threads, workers.into(), Some(CommonStatus::Memory as Status));
    entry.find_symbols(inputs);
    entry.find_buffers(prepared, inputs, weights, draws);
    entry.place(placement, workspace, cells);
    plan.body.iter().for_each(|step| entry.step(step));
    for &id in placement.allocated.iter().filter(|&&id| plan.buffers[id].storage != Storage::Output) {
        entry.free(id);
    }
    entry.report_outputs(outputs);
    let (function, launches) = (entry.b.finish(), entry.launches);
    let ([module, _], ..) = functions.finish(function);
    (module, launches)
}

impl Entry<'_, '_> {
    fn find_symbols(&mut self, inputs: Tensors<'_>) {
        let mut home = |(_, source)| match source {
            Source::InputSize { input, axis } => Some(Home::Fixed(self.b.load(Type::I64, inputs.size(input, axis)))),
            Source::InputElement { .. } => unreachable!("an input's elements are fixed, or else measured"),
            Source::Room => unreachable!("a library's state does not grow"),
            Source::Computed => None,
        };
        let given = self.plan.facts.symbols().map(&mut home).collect();
        self.keep_symbols(given);
    }

    fn find_buffers(
        &mut self,
        Prepared { plan, offsets, .. }: &Prepared,
        inputs: Tensors<'_>,
        weights: Value,
        draws: Option<Value>,
    ) {
        let mut used = EntitySet::new();
        used.extend(plan.steps().flat_map(|step| step.buffers()).chain(plan.outputs.iter().copied()));
        for (id, buffer) in plan.buffers.iter().filter(|&(id, _)| used.contains(id)) {
            if let Some(number) = buffer.input() {
                let is_given = number < inputs.ranks.len();
                self.homes[id] =
                    if is_given { Some(Home::Stored(inputs.data(number))) } else { draws.map(Home::Fixed) };
            } else if buffer.is_constant() {
                let offset = self.b.index(offsets[id]);
                self.homes[id] = Some(Home::Fixed(self.b.offset(weights, offset)));
            }
        }
    }

    fn place(&mut self, placement: &Placement, workspace: Value, cells: Value) {
        let (plan, workers) = (self.plan, self.workers.clone());
        let starts = area_starts(self, plan, &placement.areas, &workers);
        // Each buffer has a pointer of its own, by which layout recovery tells it from others in its area.
        let pointer = |b: &mut Builder, area: usize, id: BufferId| {
            let start = (&starts[area] + plan.offsets[id]).value(b);
            b.offset(workspace, start)
        };
        for &(id, area) in &placement.fixed {
            self.homes[id] = Some(Home::Fixed(pointer(&mut self.b, area, id)));
        }
        for (place, &(id, area)) in self.stack_cells(placement.swapping.len()).zip(&placement.swapping) {
            let block = pointer(&mut self.b, area, id);
            self.b.store(block, place);
            self.homes[id] = Some(Home::Stored(place));
        }
        self.planned.extend(placement.fixed.iter().chain(&placement.swapping).map(|&(id, _)| id));
        for (number, &id) in placement.allocated.iter().enumerate() {
            self.homes[id] = Some(Home::Stored(table_entry(cells, number)));
        }
        if !placement.allocated.is_empty() {
            for field in [std::mem::offset_of!(Host, allocate), std::mem::offset_of!(Host, free)] {
                let function = self.b.load(Type::PTR, table_entry(self.host, field / 8));
                let null = self.b.integer(Type::PTR, 0);
                let is_there = self.b.compare(Compare::NotEqual, function, null);
                self.b.check(is_there, CommonStatus::Memory as Status);
            }
        }
    }
}
