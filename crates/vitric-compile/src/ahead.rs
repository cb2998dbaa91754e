//! The pipeline in parts, for a target that this machine need not be able to run.

use std::io;
use std::time::Instant;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use vitric_emit::Packer;
use vitric_generate::{Contract, Exported, Prepared, export, generate};
use vitric_graph::Graph;
use vitric_kernel::{Module, Target};
use vitric_machine::{Image, Isa};
use vitric_pass::{Counter, Counters, Ir, Pipeline, Snapshot};
use vitric_plan::Plan;

use super::executable::Executable;
use super::pipeline::Recipe;
use super::stream::Stream;
use super::weights::Weights;
use super::{Compiler, Failure};

const WEIGHT_BYTES: Counter = Counter::new("ahead", "weight_bytes", "Number of bytes of packed weights");

pub enum PackError {
    Setup(Failure),
    Spool(io::Error),
}

impl Compiler {
    pub fn plan(&self, graph: Graph, target: Target, counters: &mut Counters) -> Plan {
        self.observe("import", &graph);
        self.follow(Recipe { target, has_workspace: true, ..self.recipe() }.planning(), graph, counters)
    }

    /// Runs the plans' setups on this machine, one weight at a time. Gives the plans without them, and the weights.
    pub fn pack(
        &self,
        plans: Vec<Plan>,
        target: Target,
        mut packer: Packer,
        counters: &mut Counters,
    ) -> Result<(Vec<Prepared>, vitric_emit::Weights), PackError> {
        let (start, mut traced) = (Instant::now(), Weights::default());
        let (mut prepared, mut earlier) = (Vec::new(), FxHashMap::default());
        for plan in plans {
            let executable = self.compile_setup(plan, target).map_err(PackError::Setup)?;
            let plan = &executable.interface.plan;
            let (mut offsets, mut new) = (SecondaryMap::new(), Vec::new());
            for (id, history) in traced.histories(plan, plan.constants_read()) {
                match earlier.get(&history) {
                    Some(&offset) => offsets[id] = offset,
                    None => new.push((id, history)),
                }
            }
            let mut stream = Stream::new(&executable, self, new.iter().map(|it| it.0)).map_err(PackError::Setup)?;
            for (id, history) in new {
                let bytes = stream.advance().map_err(PackError::Setup)?;
                offsets[id] = packer.add(bytes, &self.release).map_err(PackError::Spool)?;
                earlier.insert(history, offsets[id]);
            }
            packer.end_program();
            prepared.push(Prepared { plan: Plan { setup: Vec::new(), ..executable.interface.plan }, offsets });
        }
        let weights = packer.finish().map_err(PackError::Spool)?;
        counters.add(WEIGHT_BYTES, weights.length);
        counters.add_run("prepare-weights", start.elapsed(), false);
        Ok((prepared, weights))
    }

    /// It has the whole plan, but code only for the setup.
    fn compile_setup(&self, mut plan: Plan, target: Target) -> Result<Executable, Failure> {
        // The layouts are in the plan, so kernels fill them just as well with this machine's vectors.
        let here = self.recipe().target;
        let lanes = if target.lanes == 1 { 1 } else { here.lanes };
        let target = Target { lanes, vector_registers: here.vector_registers, ..target };
        let only_setup = Plan { body: Vec::new(), outputs: Vec::new(), workspace: Some(Vec::new()), ..plan.clone() };
        let scheduling = Pipeline::new().pass(vitric_plan::passes::schedule_steps(target.into(), &self.pool));
        let only_setup = scheduling.build().expect(Recipe::ORDERLY).run(only_setup, &mut Counters::default(), None);
        let generated = (generate(target.into(), &self.pool).run)(only_setup, &mut Counters::default());
        let finishing = self.recipe().finishing(Pipeline::new()).build().expect(Recipe::ORDERLY);
        let mut executable = finishing.run(generated, &mut Counters::default(), None).load()?;
        std::mem::swap(&mut executable.interface.plan, &mut plan);
        Ok(executable)
    }

    pub fn export(
        &self,
        plans: &[Prepared],
        contract: &Contract<'_>,
        target: Target,
        counters: &mut Counters,
    ) -> Exported {
        let start = Instant::now();
        let exported = export(plans, contract, target.into(), &self.pool);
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
