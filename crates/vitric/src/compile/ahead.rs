//! The pipeline in parts, for a target that this machine need not be able to run.
#![allow(unsafe_code)]

use std::time::Instant;

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use vitric_generate::{Contract, Exported, Prepared, export, generate};
use vitric_graph::Graph;
use vitric_kernel::{Module, Target};
use vitric_machine::{Image, Isa};
use vitric_pass::{Counter, Counters, Ir, Pipeline, Snapshot};
use vitric_plan::{BufferId, Plan};

use super::pipeline::Recipe;
use super::weights::{Constants, Weights};
use super::{Compiler, Failure};

const WEIGHT_BYTES: Counter = Counter::new("ahead", "weight_bytes", "Number of bytes of packed weights");

impl Compiler {
    pub fn plan(&self, graph: Graph, target: Target, counters: &mut Counters) -> Plan {
        self.observe("import", &graph);
        self.follow(Recipe { target, has_workspace: true, ..self.recipe() }.planning(), graph, counters)
    }

    /// Runs the plans' setups on this machine. Gives the plans without them, the weights, and their fingerprint.
    pub fn pack(
        &self,
        plans: Vec<Plan>,
        target: Target,
        counters: &mut Counters,
    ) -> Result<(Vec<Prepared>, Vec<u8>, i64), Failure> {
        let (start, mut shared) = (Instant::now(), Weights::default());
        let set_up = plans.into_iter().map(|plan| self.set_up(plan, target, &mut shared, counters));
        let set_up: Vec<(Plan, Constants)> = set_up.collect::<Result<_, _>>()?;
        let (mut weights, mut earlier) = (vitric_emit::Weights::default(), FxHashMap::default());
        let mut all_offsets = Vec::new();
        for (number, (plan, constants)) in set_up.iter().enumerate() {
            let (mut offsets, mut added) = (SecondaryMap::new(), Vec::new());
            for id in constants_read(plan) {
                let length = plan.buffers[id].bytes().known().expect("a constant's size is a number") as usize;
                // SAFETY: the setup has written all of the buffer, and `constants` keeps it.
                let bytes = unsafe { std::slice::from_raw_parts(constants.address(id.index()), length) };
                offsets[id] = earlier.get(bytes).copied().unwrap_or_else(|| weights.add(bytes));
                added.push((bytes, offsets[id]));
            }
            if number + 1 < set_up.len() {
                earlier.extend(added);
            }
            all_offsets.push(offsets);
        }
        let (weights, fingerprint) = weights.finish();
        counters.add(WEIGHT_BYTES, weights.len());
        counters.add_run("prepare-weights", start.elapsed(), false);
        let prepared = set_up.into_iter().zip(all_offsets).map(|((plan, _), offsets)| Prepared { plan, offsets });
        Ok((prepared.collect(), weights, fingerprint))
    }

    fn set_up(
        &self,
        mut plan: Plan,
        target: Target,
        shared: &mut Weights,
        counters: &mut Counters,
    ) -> Result<(Plan, Constants), Failure> {
        // The layouts are in the plan, so kernels fill them just as well with this machine's vectors.
        let here = self.recipe().target;
        let lanes = if target.lanes == 1 { 1 } else { here.lanes };
        let target = Target { lanes, vector_registers: here.vector_registers, ..target };
        let only_setup = Plan { body: Vec::new(), outputs: Vec::new(), workspace: Some(Vec::new()), ..plan.clone() };
        let generated = (generate(target, &self.pool).run)(only_setup, &mut Counters::default());
        let finishing = self.recipe().finishing(Pipeline::new()).build().expect(Recipe::ORDERLY);
        let mut executable = finishing.run(generated, &mut Counters::default(), None).load()?;
        std::mem::swap(&mut executable.interface.plan, &mut plan);
        let constants = shared.prepare(&executable, self, &self.release, counters)?;
        Ok((Plan { setup: Vec::new(), ..executable.interface.plan }, constants))
    }

    pub fn export(
        &self,
        plans: &[Prepared],
        contract: &Contract<'_>,
        target: Target,
        counters: &mut Counters,
    ) -> Exported {
        let start = Instant::now();
        let exported = export(plans, contract, target, &self.pool);
        counters.add_run("generate", start.elapsed(), true);
        debug_assert_eq!(exported.module.verify(), Ok(()));
        self.observe("generate", &exported.module);
        exported
    }

    pub fn encode(&self, module: Module, isa: Isa, counters: &mut Counters) -> Image {
        self.follow(self.recipe().encoding(isa), module, counters)
    }

    fn follow<From, To>(&self, pipeline: Pipeline<'_, From, To>, ir: From, counters: &mut Counters) -> To {
        let schedule = pipeline.build().expect(Recipe::ORDERLY).limited(self.limits.clone());
        schedule.run(ir, counters, self.observer.as_deref())
    }

    pub(super) fn observe(&self, pass: &'static str, ir: &dyn Ir) {
        self.observer.iter().for_each(|observer| observer(Snapshot { pass, changed: true, ir }));
    }
}

/// In the order in which a run first reads them.
fn constants_read(plan: &Plan) -> impl Iterator<Item = BufferId> {
    let mut seen = EntitySet::new();
    plan.steps().flat_map(|step| step.buffers()).filter(move |&id| plan.buffers[id].is_constant() && seen.insert(id))
}
