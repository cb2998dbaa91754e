//! Keeps quantised weights as the codes and scales that they are made of. No value changes.
//!
//! It looks at what packing would work out, and so at no operator: any formula of the right form will do.

mod find;
mod rewrite;

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;
use vitric_graph::{DType, Tensor};
use vitric_pass::{Counter, Counters, Pass};
use vitric_target::Target;

use self::rewrite::Source;
use super::CLEAN_UP;
use super::whole::Wholes;
use crate::{Action, Buffer, BufferId, Call, Encoding, Kernel, Kind, Layout, Plan, Slot, Storage};

const PASS: &str = "keep-codes";
const KEPT: Counter = Counter::new(PASS, "kept", "Number of weights that stay codes of 2 to 8 bits");
const SAVED: Counter = Counter::new(PASS, "bytes_saved", "Number of bytes that this saves");

/// A byte has no more parts, and a table no more entries.
const LONGEST_VECTOR: usize = 16;

pub fn keep_codes(target: Target) -> Pass<'static, Plan> {
    Pass::new(PASS, move |plan, counters| keep(plan, target, counters)).after(&["hoist-constants"]).undoes(CLEAN_UP)
}

fn keep(plan: &mut Plan, target: Target, counters: &mut Counters) -> bool {
    let (mut wholes, mut found) = (Wholes::new(plan), Vec::new());
    for (number, call) in plan.setup.iter().enumerate().filter_map(|(number, step)| Some((number, step.call()?))) {
        let (kernel, stage) = (plan.kernel(call), &plan.kernel(call).stages[0]);
        let panels = &plan.buffers[call.buffer(&stage.target)];
        let is_matrix = matches!(panels.layout, Layout::Panels { batch, .. } if batch + 2 == panels.shape.len());
        // In the nearest cache, fewer bytes gain nothing, and decoding still costs.
        let is_large = panels.bytes().at_least(i64::from(target.tuning.l1_bytes));
        let is_plain = (panels.dtype, panels.encoding) == (DType::F32, Encoding::Plain);
        if is_matrix && is_large && is_plain && kernel.kind == Kind::Pack {
            let ranges = wholes.of(call, &stage.formula);
            let finder = find::Finder { plan, call, stage, ranges };
            found.extend(finder.quantized().map(|parts| (number, parts)));
        }
    }
    // Layers of one shape have one kernel.
    let mut rewritten = FxHashMap::default();
    for (number, parts) in &found {
        let Action::Run(call) = &mut plan.setup[*number].action else { unreachable!("it was found in a call") };
        let (old, target) =
            (plan.kernels[call.kernel].clone(), call.buffer(&plan.kernels[call.kernel].stages[0].target));
        let sources = Vec::from_iter((0..call.buffers.len()).map(|slot| source(&mut plan.buffers, call, slot)));
        let (kernel, slots) = rewritten.entry((call.kernel, parts, sources)).or_insert_with_key(|(.., sources)| {
            let mut kernel = Kernel::single(Kind::Pack, rewrite::as_codes(&old.stages[0], parts, sources));
            let slots = kernel.renumber_slots();
            (plan.kernels.intern(kernel), slots)
        });
        (call.kernel, call.buffers) = (*kernel, slots.iter().map(|slot| call.buffers[slot.index()]).collect());
        let panels = &mut plan.buffers[target];
        let before = panels.bytes();
        panels.encoding = Encoding::Groups(parts.groups);
        counters.add(SAVED, (before - panels.bytes()).known().unwrap_or(0) as usize);
    }
    counters.add(KEPT, found.len());
    !found.is_empty()
}

/// A constant of bytes gains a slot in which it is words.
fn source(buffers: &mut PrimaryMap<BufferId, Buffer>, call: &mut Call, slot: usize) -> Source {
    let buffer = &buffers[call.buffers[slot]];
    let Storage::Constant(tensor) = &buffer.storage else { return Source::Other };
    let count = tensor.elements().len();
    if tensor.dtype.is_integer() && count <= LONGEST_VECTOR && (count == 1 || tensor.shape.contains(&count)) {
        return Source::Vector(tensor.elements().collect());
    }
    if !matches!(tensor.dtype, DType::I8 | DType::U8) || count % 4 != 0 {
        return Source::Other;
    }
    let words = Tensor { dtype: DType::U32, shape: vec![count / 4], data: tensor.data.clone() };
    let (shape, plain) = (buffer.shape.clone(), Buffer::temporary(DType::U32, words.ty().shape));
    call.buffers.push(buffers.push(Buffer { storage: Storage::Constant(words), ..plain }));
    Source::Words(shape, Slot::new(call.buffers.len() - 1))
}
