//! What the passes did to the programs of one call, gathered from their snapshots.

use rustc_hash::FxHashMap;
use vitric_generate::{Code, Generated, Launch, ProbeSite};
use vitric_graph::{Graph, Op, Order};
use vitric_kernel::{Function, Module};
use vitric_machine::{Encoded, MachineFunction};
use vitric_pass::Snapshot;
use vitric_plan::Plan;
use vitric_spirv::Shader;

use super::fates::Fates;

/// The entry function holds the probes, so its size says little about the model.
const ENTRY: &str = "entry";

/// What a pass added to the size of one level of IR, over all of its runs.
pub struct Growth {
    pub unit: &'static str,
    pub pass: &'static str,
    pub change: i64,
}

pub struct Outcome {
    pub plan: Plan,
    pub module: Module,
    pub shaders: Module,
    pub launches: Vec<Launch>,
    pub sites: Vec<ProbeSite>,
    /// By the function's name. A shader's is SPIR-V.
    pub assembly: FxHashMap<String, String>,
}

impl Outcome {
    /// The host's functions come first, then the shaders, and then a place for each launch that has no function.
    pub fn kernel_number(&self, launch: usize) -> usize {
        let (functions, shaders) = (self.module.functions.len(), self.shaders.functions.len());
        match self.launches[launch].code {
            Code::Function(id) => id.as_u32() as usize,
            Code::Shader(id) => functions + id.as_u32() as usize,
            Code::Request => functions + shaders + launch,
        }
    }

    pub fn kernel_count(&self) -> usize {
        (0..self.launches.len()).map(|launch| self.kernel_number(launch) + 1).max().unwrap_or(0)
    }
}

#[derive(Default)]
pub struct Journal {
    pub fates: Fates,
    pub growth: Vec<Growth>,
    /// One for each program, in the order in which they run.
    pub outcomes: Vec<Outcome>,
    /// The programs that have been begun.
    programs: usize,
    /// By unit and part.
    sizes: FxHashMap<(&'static str, String), usize>,
}

impl Journal {
    pub fn new(nodes: usize) -> Self {
        Self { fates: Fates::new(nodes), ..Self::default() }
    }

    pub fn note(&mut self, snapshot: Snapshot<'_>) {
        let (pass, part) = (snapshot.pass, snapshot.ir.part().map_or("", |(name, _)| name));
        self.fates.note(snapshot);
        if snapshot.new_level::<Graph>().is_some() {
            self.programs += 1;
            self.sizes.clear();
        }
        if let Some(Generated { module, shaders, interface }) = snapshot.level() {
            for function in module.functions.values().chain(shaders.functions.values()) {
                self.measure("statements", pass, &function.name, function.body.statement_count());
            }
            let (launches, sites) = (interface.launches.clone(), interface.sites.clone().unwrap_or_default());
            let (plan, module, shaders) = (interface.plan.clone(), module.clone(), shaders.clone());
            self.outcomes.truncate(self.programs - 1);
            self.outcomes.push(Outcome { plan, module, shaders, launches, sites, assembly: FxHashMap::default() });
        } else if let Some(graph) = snapshot.level::<Graph>() {
            let live = Order::new(graph).nodes.into_iter().map(|id| &graph.nodes[id]);
            self.measure("nodes", pass, "", live.filter(|node| !matches!(node.op, Op::Constant(_))).count());
        } else if let Some(plan) = snapshot.level::<Plan>() {
            self.measure("steps", pass, "", plan.body_calls().count());
        } else if let Some(function) = snapshot.level::<Function>() {
            self.measure("statements", pass, &function.name, function.body.statement_count());
        } else if let Some(function) = snapshot.level::<MachineFunction>() {
            self.measure("instructions", pass, part, function.instruction_count());
        } else if let Some(encoded) = snapshot.level::<Encoded>() {
            self.keep_assembly(&encoded.name, encoded.to_string());
        } else if let Some(shader) = snapshot.level::<Shader>() {
            self.keep_assembly(&shader.name, shader.to_string());
        }
    }

    fn keep_assembly(&mut self, name: &str, text: String) {
        let outcome = self.outcomes.last_mut().expect("kernels are generated before they are encoded");
        outcome.assembly.insert(name.into(), text);
    }

    fn measure(&mut self, unit: &'static str, pass: &'static str, part: &str, size: usize) {
        let before = self.sizes.insert((unit, part.into()), size);
        if part == ENTRY {
            return;
        }
        let change = size as i64 - before.unwrap_or(0) as i64;
        match self.growth.iter_mut().find(|it| (it.unit, it.pass) == (unit, pass)) {
            Some(growth) => growth.change += change,
            None => self.growth.push(Growth { unit, pass, change }),
        }
    }
}
