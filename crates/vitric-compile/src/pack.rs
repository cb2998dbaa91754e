//! The weights of a file, for a target that this machine need not be able to run.

use std::io;

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use vitric_emit::Packer;
use vitric_generate::{Failure, Prepared, generate};
use vitric_pass::{Counters, Pipeline};
use vitric_plan::passes::schedule_steps;
use vitric_plan::{Buffer, Plan};
use vitric_target::{Style, Target};

use crate::executable::Executable;
use crate::pipeline::checked;
use crate::setup::{Setup, Slots};
use crate::weights::Weights;
use crate::{Compiler, Error, Recipe, Result};

impl Compiler {
    /// Runs the plans' setups on this machine, one weight at a time. Gives the plans without them, and the weights.
    pub fn pack(
        &self,
        plans: Vec<Plan>,
        target: Target,
        mut packer: Packer,
        unwritten: &dyn Fn(io::Error) -> Error,
    ) -> Result<(Vec<Prepared>, vitric_emit::Weights)> {
        let (release, refusal) = (&|| self.model.release(), |failure| self.refusal(&failure));
        let (mut traced, mut prepared, mut earlier) = (Weights::default(), Vec::new(), FxHashMap::default());
        for plan in plans {
            let executable = self.compile_setup(plan, target).map_err(refusal)?;
            let plan = &executable.interface.plan;
            let (mut offsets, mut new) = (SecondaryMap::new(), Vec::new());
            for (id, history) in traced.histories(plan, plan.constants_read()) {
                match earlier.get(&history) {
                    Some(&offset) => offsets[id] = offset,
                    None => new.push((id, history)),
                }
            }
            let wanted = Vec::from_iter(new.iter().map(|&(id, _)| id));
            let mut setup = Setup::new(&executable, self.context(), release, &wanted, Slots::new(), EntitySet::new())
                .map_err(refusal)?;
            for (id, history) in new {
                offsets[id] = packer.add(setup.advance().map_err(refusal)?, release).map_err(unwritten)?;
                earlier.insert(history, offsets[id]);
            }
            packer.end_program();
            let weights = plan.weights();
            prepared.push(Prepared { plan: Plan { setup: Vec::new(), ..executable.interface.plan }, offsets, weights });
        }
        Ok((prepared, packer.finish().map_err(unwritten)?))
    }

    /// It has the whole plan, but code only for the setup.
    fn compile_setup(&self, mut plan: Plan, target: Target) -> Result<Executable, Failure> {
        // The layouts are in the plan, so kernels fill them just as well with this machine's vectors.
        let mut here = self.settings.target;
        let is_narrow = |it: &Buffer| it.is_packed() && it.panel_width() < here.lanes.into();
        if plan.buffers.values().any(is_narrow) {
            // One of those vectors would reach past a panel's row.
            here = Target { lanes: target.lanes, ..Target::INTERPRETER };
        }
        let lanes = if target.style == Style::Vectors { here.lanes } else { target.lanes };
        let target = Target { lanes, vector_registers: here.vector_registers, ..target };
        let mut only_setup =
            Plan { body: Vec::new(), outputs: Vec::new(), workspace: Some(Vec::new()), ..plan.clone() };
        (schedule_steps(target, self.pool.threads(), &self.pool).run)(&mut only_setup, &mut Counters::default());
        let generated = (generate(target, &self.pool).run)(only_setup, &mut Counters::default());
        let finishing = checked(Recipe { target: here, ..self.recipe() }.finishing(Pipeline::new()));
        let mut executable =
            finishing.run(generated, &mut Counters::default(), None).load(None, &mut Counters::default())?;
        std::mem::swap(&mut executable.interface.plan, &mut plan);
        Ok(executable)
    }
}
