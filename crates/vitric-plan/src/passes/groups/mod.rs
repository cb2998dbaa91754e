//! Keeps quantised weights as the codes and scales that they are made of. No value changes.
//!
//! It looks at what packing would work out, and so at no operator: any formula of the right form will do.

mod find;
mod rewrite;

use vitric_graph::DType;
use vitric_pass::{Counter, Counters, Pass};
use vitric_target::Target;

use super::CLEAN_UP;
use super::whole::Wholes;
use crate::{Action, Encoding, Kernel, Kind, Layout, Plan};

const PASS: &str = "keep-codes";
const KEPT: Counter = Counter::new(PASS, "kept", "Number of weights that stay codes of 2 to 8 bits");
const SAVED: Counter = Counter::new(PASS, "bytes_saved", "Number of bytes that this saves");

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
    let mut rewritten = rustc_hash::FxHashMap::default();
    for (number, parts) in &found {
        let Action::Run(call) = &mut plan.setup[*number].action else { unreachable!("it was found in a call") };
        let kernel = plan.kernels[call.kernel].clone();
        call.kernel = *rewritten.entry((call.kernel, parts)).or_insert_with(|| {
            plan.kernels.intern(Kernel::single(Kind::Pack, rewrite::as_codes(&kernel.stages[0], parts)))
        });
        let panels = &mut plan.buffers[call.buffer(&kernel.stages[0].target)];
        let before = panels.bytes();
        panels.encoding = Encoding::Groups(parts.groups);
        counters.add(SAVED, (before - panels.bytes()).known().unwrap_or(0) as usize);
    }
    counters.add(KEPT, found.len());
    !found.is_empty()
}
