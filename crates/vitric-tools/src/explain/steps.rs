//! Each step: its time, its work, its limit, and the nodes that it works for.

use vitric_compile::Readings;
use vitric_generate::Launch;
use vitric_graph::DType;
use vitric_pass::{Load, Origin};
use vitric_plan::{Call, Decision, Placement, Plan, Work};
use vitric_report::StepName;
use vitric_report::page::{Json, json};

use super::limits::{Limit, Limits};
use super::program::Program;
use super::timing::Spread;

pub struct Step {
    pub name: StepName,
    pub label: &'static str,
    /// The lead comes first.
    pub shares: Vec<Share>,
    pub kernel: usize,
    /// Over all trips of a run, as is the limit.
    pub time: Spread,
    pub limit: Option<Limit>,
    pub trips: f64,
    /// In one trip.
    pub work: Work,
    pub threads: usize,
    pub vectors: Decision,
    pub sharing: Decision,
    pub device: Option<Decision>,
    /// Whether it only copies or rearranges.
    pub is_move: bool,
    pub is_winograd_transform: bool,
    pub reads_input: bool,
    /// For a matrix product by float weights, the bytes of each.
    pub float_weight_bytes: Option<usize>,
}

/// A node's parts of a step.
pub struct Share {
    pub node: u32,
    pub operations: f64,
    pub time: f64,
}

impl Program<'_> {
    /// They have no limits yet.
    pub fn steps(&self, runs: &[Readings]) -> Vec<Step> {
        let plan = &self.outcome.plan;
        let mut steps = Vec::new();
        for ((number, call), (name, time, trips)) in plan.body_calls().enumerate().zip(self.times(runs)) {
            let Launch { label, origin, decisions, placement, .. } = &self.outcome.launches[number];
            let (work, tasks) = (plan.work(call, self.symbols), call.schedule.map(|it| &plan.schedules[it].tasks));
            let threads = tasks.map_or(1, |it| self.number(it)).clamp(1, self.threads as i64) as usize;
            let sharing = match decisions.on_threads(self.threads).threads {
                it if it.taken && threads == 1 && *placement != Placement::Device => {
                    Decision { taken: false, reason: "too little work at these sizes to repay a second task", ..it }
                }
                it => it,
            };
            let offloaded = |reason| Decision { taken: *placement == Placement::Device, reason, trips: None };
            let is_ordering = matches!(*label, "Sort" | "Suppress" | "Serial" | "Text");
            steps.push(Step {
                name,
                label,
                shares: shares(origin),
                kernel: self.first_kernel + self.outcome.kernel_number(number),
                time,
                limit: None,
                trips,
                work,
                threads,
                vectors: decisions.vectors,
                sharing,
                device: placement.reason().map(offloaded),
                is_move: *label == "Pack"
                    || (work.operations + work.instructions == 0.0 && !is_ordering && !plan.kernel(call).can_fail()),
                is_winograd_transform: *label == "Rows" && plan.kernel(call).is_winograd_transform(),
                reads_input: plan.reads(call).any(|id| plan.buffers[id].input().is_some()),
                float_weight_bytes: float_weight_bytes(plan, call).filter(|_| *label == "Product"),
            });
        }
        steps
    }

    /// For each launch: its name, its time in a run, and its trips.
    fn times(&self, runs: &[Readings]) -> Vec<(StepName, Spread, f64)> {
        let (sites, count) = (&self.outcome.sites, self.outcome.launches.len());
        let mut all = vec![(vec![0.0; runs.len()], 0.0); count];
        for (number, run) in runs.iter().enumerate() {
            for (site, time) in run.steps() {
                let Some(site) = site.checked_sub(self.first_site).and_then(|it| sites.get(it)) else { continue };
                let share = (time.end - time.start) as f64 / 1e9 / site.launches.len() as f64;
                for (seconds, trips) in &mut all[site.launches.clone()] {
                    seconds[number] += share;
                    *trips += 1.0;
                }
            }
        }
        let names = sites.iter().zip(&runs[0].names[self.first_site..]);
        let names = names.flat_map(|(site, name)| site.launches.clone().map(move |_| name.clone()));
        names.zip(all).map(|(name, (seconds, trips))| (name, Spread::of(seconds), trips / runs.len() as f64)).collect()
    }
}

fn shares(origin: &Origin) -> Vec<Share> {
    let (total, lead) = (origin.loads().fold(Load::default(), |sum, (_, load)| sum + load), origin.lead());
    let share = |(node, load): (u32, Load)| {
        let part = |own: f64, all: f64| if all > 0.0 { own / all } else { f64::from(Some(node) == lead) };
        Share {
            node,
            operations: part(load.operations, total.operations),
            time: part(load.instructions, total.instructions),
        }
    };
    let mut shares = Vec::from_iter(origin.loads().map(share));
    shares.sort_by_key(|it| Some(it.node) != lead);
    shares
}

fn float_weight_bytes(plan: &Plan, call: &Call) -> Option<usize> {
    let right = &plan.buffers[call.buffer(plan.kernel(call).product()?.right)];
    (right.is_constant() && right.dtype == DType::F32 && right.groups().is_none()).then(|| right.stored_type().bytes())
}

/// `workspace` is in bytes. Work on strings has no limit, as their lengths are not known.
pub fn set_limits(steps: &mut [Step], limits: &Limits, workspace: f64) {
    let far = |step: &Step| step.work.weight_bytes + step.work.port_bytes;
    let whole = workspace + steps.iter().filter(|it| it.trips > 0.0).map(far).sum::<f64>();
    // Neighbours that make the same trips are one loop.
    for together in steps.chunk_by_mut(|a, b| a.trips == b.trips) {
        let cycle = if together[0].trips > 1.0 { together.iter().map(|it| it.work.bytes).sum() } else { whole };
        for step in together.iter_mut().filter(|it| it.trips > 0.0 && it.work.bytes > 0.0 && it.label != "Text") {
            let limit = limits.of(&step.work, step.threads, cycle);
            step.limit = Some(Limit { seconds: limit.seconds * step.trips, ..limit });
        }
    }
}

impl Step {
    /// Of its limit. The limit is an estimate too, so one that is passed counts as reached.
    pub fn reached(&self) -> Option<f64> {
        self.limit.map(|limit| (limit.seconds / self.time.typical).min(1.0))
    }

    pub fn to_json(&self) -> Json {
        let decision = |it: Decision| json!({ "taken": it.taken, "reason": it.reason });
        let operations = self.work.operations * self.trips;
        let share = |it: &Share| json!({ "node": it.node, "time": it.time, "operations": it.operations * operations });
        json!({
            "name": self.name.nodes.first(),
            "operation": self.name.operation,
            "label": self.label,
            "isMove": self.is_move,
            "shares": Vec::from_iter(self.shares.iter().map(share)),
            "kernel": self.kernel,
            "seconds": self.time.typical,
            "spread": self.time.to_json(),
            "trips": self.trips,
            "operations": operations,
            "bytes": self.work.bytes * self.trips,
            "limit": self.limit.map(|it| json!({ "resource": it.resource.name(), "reached": self.reached() })),
            "threads": self.threads,
            "vectors": decision(self.vectors),
            "sharing": decision(self.sharing),
            "device": self.device.map(decision),
        })
    }
}
