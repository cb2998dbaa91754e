//! Stores weights in 16 bits where that changes none of their values, and so no bit of a result.
//!
//! A prepared buffer is exact in an encoding if the setup only moves values into it that are: those of a 16-bit
//! tensor, or floats that are found to fit. Of weights that are codes, this narrows the scales.

use cranelift_entity::{EntitySet, SecondaryMap};
use vitric_graph::{DType, MapOp, Tensor};
use vitric_pass::{Counter, Counters, Pass};
use vitric_size::range::{Range, is_within};
use vitric_target::Target;

use super::CLEAN_UP;
use super::whole::Wholes;
use crate::plan::{walk, walk_mut};
use crate::{Action, Buffer, BufferId, Call, Encoding, Exact, Expr, Groups, Plan, Stage, Step, Storage};

const PASS: &str = "encode-weights";
const ENCODED: Counter = Counter::new(PASS, "encoded", "Number of weights stored in 16 bits");
const SAVED: Counter = Counter::new(PASS, "bytes_saved", "Number of bytes that this saves");
/// Bfloat16 has every whole number in this range, and so has float16.
const WHOLE_IN_16_BITS: Range = (-256, 256);

/// Gives [`Exact::of_floats`] for one of the model's tensors of `F32`, which may be large and not yet in memory.
pub trait Scanner: Sync {
    fn exact(&self, tensor: &Tensor) -> Exact;
}

/// A program that `copies_constants` holds each that it reads, so those are encoded too. Any other reads them in the
/// model's file, where the rows of a table cost nothing until they are used.
pub fn encode_weights(target: Target, scanner: &dyn Scanner, copies_constants: bool) -> Pass<'_, Plan> {
    // In the nearest cache, fewer bytes gain nothing, and decoding still costs.
    let is_worthwhile = move |buffer: &Buffer| {
        (buffer.storage == Storage::Prepared || copies_constants)
            && buffer.bytes().at_least(i64::from(target.tuning.l1_bytes))
    };
    Pass::new(PASS, move |plan, counters| encode(plan, &is_worthwhile, scanner, counters))
        .after(&["hoist-constants"])
        .undoes(CLEAN_UP)
}

fn encode(
    plan: &mut Plan,
    is_worthwhile: &dyn Fn(&Buffer) -> bool,
    scanner: &dyn Scanner,
    counters: &mut Counters,
) -> bool {
    let as_they_lie = read_as_they_lie(plan);
    let is_candidate = |&id: &BufferId| {
        let buffer = &plan.buffers[id];
        let is_plain = (buffer.dtype, buffer.encoding) == (DType::F32, Encoding::Plain);
        let has_wide_scales = buffer.groups().is_some_and(|it| it.parameters == DType::F32);
        has_wide_scales || (is_plain && is_worthwhile(buffer) && !as_they_lie.contains(id))
    };
    let candidates: Vec<BufferId> = plan.constants_read().filter(is_candidate).collect();
    let mut survey = Survey { plan, scanner, wholes: Wholes::new(plan), prepared: SecondaryMap::new() };
    survey.follow_setup(&candidates);
    let mut chosen: Vec<_> = candidates.into_iter().map(|id| (id, survey.of_buffer(id).best())).collect();
    chosen.retain(|&(_, encoding)| encoding != Encoding::Plain);

    let mut copies: SecondaryMap<BufferId, Option<BufferId>> = SecondaryMap::new();
    for &(id, encoding) in &chosen {
        let encoding = match plan.buffers[id].groups() {
            Some(groups) => Encoding::Groups(Groups { parameters: encoding.stored_type(DType::F32), ..groups }),
            None => encoding,
        };
        let encoded = Buffer { encoding, storage: Storage::Prepared, ..plan.buffers[id].clone() };
        counters.add(SAVED, plan.estimate(&(plan.buffers[id].bytes() - encoded.bytes())) as usize);
        match plan.buffers[id].storage {
            Storage::Prepared => plan.buffers[id] = encoded,
            _ => copies[id] = Some(plan.buffers.push(encoded)),
        }
    }
    read_copies(plan, &copies);
    counters.add(ENCODED, chosen.len());
    !chosen.is_empty()
}

/// A tile broadcasts its left side from memory, and steps other than calls know no encodings.
fn read_as_they_lie(plan: &Plan) -> EntitySet<BufferId> {
    let mut ids = EntitySet::new();
    for step in plan.steps() {
        match step.call() {
            Some(call) => {
                ids.extend(plan.kernel(call).stages.iter().filter_map(|it| Some(call.buffer(it.product()?.left))))
            }
            None => ids.extend(step.buffers()),
        }
    }
    ids
}

/// Has the setup fill each constant's copy, and the body read that.
fn read_copies(plan: &mut Plan, copies: &SecondaryMap<BufferId, Option<BufferId>>) {
    let mut filled = EntitySet::new();
    let read = |step: &Step| step.buffers().into_iter().map(|id| (id, step.origin.clone())).collect::<Vec<_>>();
    for (id, origin) in walk(&plan.body).flat_map(read).filter(|(id, _)| copies[*id].is_some()).collect::<Vec<_>>() {
        if let Some(copy) = copies[id].filter(|_| filled.insert(id)) {
            let fill = plan.copy_step(id, copy, origin);
            plan.setup.push(fill);
        }
    }
    walk_mut(&mut plan.body, &mut |step| {
        if let Action::Run(call) = &mut step.action {
            call.buffers.iter_mut().for_each(|id| *id = copies[*id].unwrap_or(*id));
        }
    });
}

struct Survey<'a> {
    plan: &'a Plan,
    scanner: &'a dyn Scanner,
    wholes: Wholes<'a>,
    /// For all that has been written to each so far.
    prepared: SecondaryMap<BufferId, Option<Exact>>,
}

impl Survey<'_> {
    /// Only as far as it leads to `wanted`, since to look at a weight is to read all of it.
    fn follow_setup(&mut self, wanted: &[BufferId]) {
        let (plan, mut needed, mut calls) = (self.plan, EntitySet::new(), Vec::new());
        needed.extend(wanted.iter().copied());
        for call in plan.setup.iter().rev().filter_map(Step::call) {
            if plan.writes(call).any(|id| needed.contains(id)) {
                needed.extend(plan.reads(call));
                calls.push(call);
            }
        }
        for call in calls.into_iter().rev() {
            for stage in &plan.kernel(call).stages {
                let (target, written) = (call.buffer(&stage.target), self.of_stage(call, stage));
                self.prepared[target] = Some(self.prepared[target].unwrap_or(Exact::ALL).and(written));
            }
        }
    }

    /// For whatever the stage's value may be picked from.
    fn of_stage(&mut self, call: &Call, stage: &Stage) -> Exact {
        let ranges = self.wholes.of(call, &stage.formula);
        let (formula, mut pending, mut seen, mut exact) =
            (&stage.formula, vec![stage.value], EntitySet::new(), Exact::ALL);
        while let Some(id) = pending.pop().filter(|_| exact != Exact::NONE) {
            match formula.expr(id) {
                _ if !seen.insert(id) => {}
                _ if ranges[id].is_some_and(|range| is_within(range, WHOLE_IN_16_BITS)) => {}
                _ if formula.dtype(id) != DType::F32 => exact = exact.and(Exact::of_type(formula.dtype(id))),
                Expr::Literal(literal) => exact = exact.and(Exact::of_floats(&(literal.bits as u32).to_le_bytes())),
                Expr::Load(place) => exact = exact.and(self.of_buffer(call.buffer(place))),
                Expr::Map(MapOp::Cast | MapOp::Neg | MapOp::Abs, operands) => pending.push(operands[0]),
                Expr::Map(MapOp::Select, operands) | Expr::Codes(operands) => pending.extend(&operands[1..]),
                Expr::Guard { inside, outside, .. } => pending.extend([inside, outside]),
                _ => exact = Exact::NONE,
            }
        }
        exact
    }

    fn of_buffer(&self, id: BufferId) -> Exact {
        match &self.plan.buffers[id].storage {
            Storage::Constant(tensor) => self.scanner.exact(tensor),
            _ => self.prepared[id].unwrap_or(Exact::NONE),
        }
    }
}
