//! The plan's invariants:
//!
//! - A kernel's places have their buffers' ranks and types, and only products and packing see panels.
//! - Inputs and constants are never written, prepared buffers only by the setup, and nothing is read before a write.
//! - Only floats are encoded: a product's left side as bytes, and otherwise only prepared ones.
//! - A call touches only its own side's memory, and a transfer joins like buffers on the two sides.
//! - Each output is a plain buffer of its own, so none is an input, a constant or another output.
//! - Once memory is planned, each buffer that a run writes has a region or is allocated, and the buffers of one region
//!   are never live together.
//! - Once steps are scheduled, each call has a schedule with a nest for each stage, and shares it only with calls of its form.

use cranelift_entity::{EntityRef, EntitySet};
use rustc_hash::FxHashMap;
use vitric_graph::DType;
use vitric_pass::Ir;

use crate::lifetimes::{Lifetimes, Span};
use crate::{Action, Buffer, BufferId, Call, Encoding, Expr, Kind, Layout, Place, Plan, Space, Stage, Storage};

fn ensure(holds: bool, complaint: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(complaint()) }
}

impl Ir for Plan {
    fn draw(&self) -> Option<vitric_pass::Drawing> {
        Some(crate::draw::draw(self))
    }

    fn verify(&self) -> Result<(), String> {
        let mut written = EntitySet::new();
        for (number, step) in self.steps().enumerate() {
            let result = match &step.action {
                Action::Run(call) => self.verify_call(call, number < self.setup.len(), &mut written),
                Action::Move { from, to } => {
                    written.insert(*to);
                    self.verify_read(*from, &written)
                }
                Action::Allocate(_) | Action::Free(_) => Ok(()),
                _ => step.buffers().into_iter().try_for_each(|buffer| self.verify_read(buffer, &written)),
            };
            result.map_err(|complaint| format!("step {number} {}: {complaint}", step.origin))?;
        }
        let mut outputs = EntitySet::new();
        for &id in &self.outputs {
            let buffer = &self.buffers[id];
            let own = matches!(buffer.storage, Storage::Output | Storage::State { .. }) && outputs.insert(id);
            ensure(own && buffer.axis_order().is_sorted(), || format!("output {id} is not a plain buffer of its own"))?;
            self.verify_read(id, &written)?;
        }
        self.verify_schedules()?;
        self.workspace.as_deref().map_or(Ok(()), |regions| self.verify_memory(regions))
    }
}

impl Plan {
    fn verify_read(&self, id: BufferId, written: &EntitySet<BufferId>) -> Result<(), String> {
        ensure(self.buffers[id].is_given() || written.contains(id), || format!("{id} is read before it is written"))
    }

    fn verify_call(&self, call: &Call, in_setup: bool, written: &mut EntitySet<BufferId>) -> Result<(), String> {
        if let Some((from, to)) = self.transfer(call) {
            written.insert(to);
            return self.verify_transfer(&self.buffers[from], &self.buffers[to]);
        }
        for &id in &call.buffers {
            let is_foreign = (self.buffers[id].space == Space::Host) != (call.placement.space() == Space::Host);
            ensure(!is_foreign || !self.has_transfers(), || format!("{id} lies on the other side"))?;
        }
        let kernel = self.kernel(call);
        for stage in &kernel.stages {
            let loads = stage.formula.exprs.keys().filter_map(|id| Some((stage.formula.place(id)?, id)));
            for (place, value) in loads.chain([(&stage.target, stage.value)]) {
                let id =
                    *call.buffers.get(place.slot.index()).ok_or_else(|| format!("{} has no buffer", place.slot))?;
                let buffer = &self.buffers[id];
                let positions = kernel.kind.ordering_scratch().is_some() && *place == kernel.stages[0].target;
                let typed = buffer.dtype == stage.formula.dtype(value) || positions;
                ensure(typed && place.index.len() == buffer.shape.len(), || format!("{place} does not fit {buffer}"))?;
                let sees_panels = matches!(kernel.kind, Kind::Product { .. } | Kind::Pack | Kind::Blocks(_));
                ensure(sees_panels || matches!(buffer.layout, Layout::Order(_)), || format!("{id} lies in panels"))?;
            }
            for place in stage.places() {
                let fits = self.is_encoded_well(call, stage, place);
                ensure(fits, || format!("{} may not be encoded so", call.buffer(place)))?;
            }
            let target = call.buffer(&stage.target);
            let writable = match self.buffers[target].storage {
                Storage::Input(_) | Storage::Constant(_) => false,
                Storage::Prepared => in_setup,
                Storage::Output | Storage::State { .. } | Storage::Temporary | Storage::Scratch => !in_setup,
            };
            ensure(writable, || format!("{target} may not be written here"))?;
            if matches!(kernel.kind, Kind::Serial { .. }) {
                written.insert(target);
            }
            stage.formula.loads().try_for_each(|place| self.verify_read(call.buffer(place), written))?;
            written.insert(target);
        }
        Ok(())
    }

    /// Its source may be unwritten as yet, where a step is about to fill a part of the target.
    fn verify_transfer(&self, from: &Buffer, to: &Buffer) -> Result<(), String> {
        let is_alike = Buffer { storage: to.storage.clone(), space: to.space, ..from.clone() } == *to;
        let fits = is_alike && from.space != to.space && from.room().or(to.room()).is_none();
        ensure(fits, || format!("no transfer turns {from} into {to}"))
    }

    /// Until then, steps that have been placed on the device still name the host's buffers.
    fn has_transfers(&self) -> bool {
        self.kernels.iter().any(|(_, kernel)| kernel.kind == Kind::Transfer)
    }

    fn is_encoded_well(&self, call: &Call, stage: &Stage, place: &Place) -> bool {
        let (buffer, is_target) = (&self.buffers[call.buffer(place)], *place == stage.target);
        let product = stage.product().filter(|it| it.left == place);
        let is_quantized = is_target && self.kernel(call).kind == Kind::Quantize;
        let is_packed = is_target && matches!(stage.formula.expr(stage.value), Expr::Codes(_));
        let is_weight = buffer.storage == Storage::Prepared && product.is_none();
        let is_filled = |group: i64, back: usize| {
            buffer.shape.iter().nth_back(back).is_some_and(|size| size.remainder(group).is(0))
        };
        match buffer.encoding {
            Encoding::Plain => !is_quantized && !is_packed,
            _ if buffer.dtype != DType::F32 => false,
            Encoding::Float16 | Encoding::BFloat16 => is_weight && !is_quantized && !is_packed,
            Encoding::Groups(groups) => {
                let in_panels =
                    matches!(buffer.layout, Layout::Panels { batch, .. } if batch + 2 == buffer.shape.len());
                let is_whole = is_filled(groups.size, 1) && groups.size % groups.codes_per_word() == 0;
                is_weight && in_panels && is_whole && is_packed == is_target
            }
            Encoding::Bytes { group } => {
                let right = product.and_then(|it| self.buffers[call.buffer(it.right)].groups());
                is_filled(group, 0) && (is_quantized || right.is_some_and(|it| it.size % group == 0))
            }
        }
    }

    fn verify_schedules(&self) -> Result<(), String> {
        let mut forms = FxHashMap::default();
        for call in self.calls().filter(|call| call.schedule.is_some() || !self.schedules.is_empty()) {
            let id = call.schedule.ok_or_else(|| format!("a call of {} has no schedule", call.kernel))?;
            let fits = self.schedules.get(id).is_some_and(|it| it.nests.len() == self.kernel(call).stages.len());
            let is_alike = *forms.entry(id).or_insert_with(|| self.form(call)) == self.form(call);
            ensure(fits && is_alike, || format!("{id} does not fit a call of {}", call.kernel))?;
        }
        Ok(())
    }

    fn verify_memory(&self, regions: &[Vec<BufferId>]) -> Result<(), String> {
        let lifetimes = Lifetimes::new(self);
        let mut housed = self.pinned();
        for region in regions {
            let mut spans: Vec<_> = region.iter().map(|&id| (lifetimes.of(id), id)).collect();
            spans.sort();
            let is_below = |a, b| self.buffers[a].bytes().at_most(self.offsets[b] - self.offsets[a]);
            for (at, &(earlier, a)) in spans.iter().enumerate() {
                let is_dead =
                    |later: Option<Span>| earlier.zip(later).is_some_and(|(earlier, later)| earlier.1 < later.0);
                for &(_, b) in spans[at + 1..].iter().take_while(|it| !is_dead(it.0)) {
                    ensure(is_below(a, b) || is_below(b, a), || {
                        format!("{a} and {b} share a region while both are live")
                    })?;
                }
            }
            region.iter().try_for_each(|&id| ensure(housed.insert(id), || format!("{id} has two homes")))?;
        }
        let mut written =
            crate::plan::walk(&self.body).filter_map(|step| step.call()).flat_map(|call| self.writes(call));
        written.try_for_each(|id| {
            let is_provided = self.buffers[id].is_given() || self.buffers[id].space == Space::Workgroup;
            ensure(housed.contains(id) || is_provided, || format!("{id} has no memory"))
        })
    }
}
