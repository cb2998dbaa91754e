//! What the steps and buffers of a plan are called, after the model's nodes. It is to layout recovery what a symbol
//! table is to a decompiler.

use cranelift_entity::{EntitySet, SecondaryMap};
use vitric_emit::c::identifier;
use vitric_emit::text::Identifiers;
use vitric_generate::{Code, Launch};
use vitric_graph::MapOp;
use vitric_onnx::NodeInfo;
use vitric_plan::{Action, BufferId, Call, Expr, Plan, Storage};
use vitric_recover::{Claim, Fault, LaunchSite, Located};
use vitric_size::{Name, Size, Symbol, Var};

/// A longer name loses its first words, since the last tell the most.
const LONGEST_STEM: usize = 40;
const MOST_NODES_DESCRIBED: usize = 12;

pub struct Naming<'a> {
    pub nodes: &'a [NodeInfo],
    /// In the plan's order. A sequence takes several places there, so names may be missing or withheld.
    pub inputs: Vec<&'a str>,
    pub outputs: Vec<&'a str>,
    pub workers: i64,
}

impl Naming<'_> {
    /// For each launch of a kernel that is not idle.
    pub fn sites(&self, plan: &Plan, launches: &[Launch]) -> Vec<LaunchSite> {
        let (mut names, mut identifiers) = (SecondaryMap::<BufferId, Option<String>>::new(), Identifiers::default());
        let steps = launches.iter().zip(plan.body_calls()).filter(|(it, _)| !it.is_idle && it.code != Code::Request);
        let (steps, moved) = (Vec::from_iter(steps), moved(plan));
        let site = |(number, &(launch, call)): (usize, &(&Launch, &Call))| {
            // A step that no node accounts for, such as the copy of a loop's first state, serves the next that one does.
            let served = steps[number..].iter().map(|it| it.0).find(|it| !it.origin.nodes().is_empty());
            let stem = self.stem(plan, served.unwrap_or(launch), call);
            let mut claim = |&id: &BufferId| {
                let buffer = &plan.buffers[id];
                let bytes = if buffer.storage == Storage::Scratch {
                    buffer.worker_stride() * (self.workers - 1) + buffer.bytes()
                } else {
                    buffer.bytes()
                };
                let name = names[id].get_or_insert_with(|| {
                    identifiers.for_name(&self.buffer(plan, call, id, &stem, moved.contains(id)))
                });
                Claim { name: name.clone(), bytes: by_parameters(&bytes, call.buffers.len(), &launch.symbols) }
            };
            let (claims, origin) = (call.buffers.iter().map(&mut claim).collect(), launch.origin.clone());
            LaunchSite {
                name: format!("step{}_{stem}", number + 1),
                description: self.description(launch),
                origin,
                claims,
            }
        };
        steps.iter().enumerate().map(site).collect()
    }

    fn nodes_of(&self, launch: &Launch) -> impl Iterator<Item = &NodeInfo> {
        launch.origin.lead_first().map(|number| &self.nodes[number as usize])
    }

    fn description(&self, launch: &Launch) -> String {
        let named =
            self.nodes_of(launch).take(MOST_NODES_DESCRIBED).map(|it| format!("{} \"{}\"", it.operator, it.name));
        let more = launch.origin.nodes().len().saturating_sub(MOST_NODES_DESCRIBED);
        Vec::from_iter(named.chain((more > 0).then(|| format!("and {more} more")))).join(", ")
    }

    /// A step goes by the node that does the most, and one that only prepares for it says so.
    fn stem(&self, plan: &Plan, launch: &Launch, call: &Call) -> String {
        let main = launch.origin.lead().map(|number| shortened(&self.nodes[number as usize]));
        let chore = match launch.label {
            "Pack" => Some("pack"),
            _ if plan.reads(call).next().is_none() => Some("fill"),
            _ => plan.copied(call).map(|_| "copy"),
        };
        let words = Vec::from_iter(main.as_deref().into_iter().chain(chore));
        identifier(&if words.is_empty() { launch.label.into() } else { words.join("_") })
    }

    /// For a buffer that this call is the first to use.
    fn buffer(&self, plan: &Plan, call: &Call, id: BufferId, stem: &str, is_moved: bool) -> String {
        let port = |names: &[&str], at: usize, kind| names.get(at).map_or(format!("{kind}{at}"), |it| identifier(it));
        match (&plan.buffers[id].storage, plan.outputs.iter().position(|&it| it == id)) {
            (&Storage::Input(at) | &Storage::State { input: at, .. }, _) => port(&self.inputs, at, "input"),
            (Storage::Constant(_) | Storage::Prepared, _) => format!("{stem}_{}", role(plan, call, id)),
            (_, Some(at)) => port(&self.outputs, at, "output"),
            (Storage::Scratch, _) => format!("{stem}_scratch"),
            _ if is_moved => format!("{}_state", stem.trim_end_matches("_copy")),
            (Storage::Temporary | Storage::Output, None) => stem.into(),
        }
    }
}

/// With each symbol numbered as the parameter that holds it, if all are among the `given`, which follow the buffers.
fn by_parameters(size: &Size, buffers: usize, given: &[Var]) -> Option<Size> {
    let position = |var: &Var| given.iter().position(|it| it.name == var.name);
    let renamed =
        |var: &Var| Some(Var { name: Name::Symbol(Symbol((buffers + position(var)?) as u32)), ..var.clone() }.into());
    (!size.any_var(&mut |var| position(var).is_none())).then(|| size.substitute(&mut |var| renamed(var)))
}

/// The buffers that a loop or a branch hands on.
fn moved(plan: &Plan) -> EntitySet<BufferId> {
    let mut moved = EntitySet::new();
    moved
        .extend(plan.steps().filter(|step| matches!(step.action, Action::Move { .. })).flat_map(|step| step.buffers()));
    moved
}

/// Without the repeats of an exporter's path: `/layer1/layer1.0/conv1/Conv` is `layer1_0_conv1`.
fn shortened(node: &NodeInfo) -> String {
    let parts = Vec::from_iter(
        node.name.trim_start_matches("node_").split('/').filter(|it| it.contains(|c: char| c.is_ascii_alphanumeric())),
    );
    let parts = Vec::from_iter(parts.into_iter().map(str::to_ascii_lowercase));
    let is_news = |&at: &usize| match parts.get(at + 1) {
        Some(next) => !next.starts_with(&parts[at]) || at + 2 == parts.len(),
        None => at == 0 || !parts[at - 1].contains(&parts[at]),
    };
    let kept = Vec::from_iter((0..parts.len()).filter(is_news).map(|at| parts[at].as_str())).join("_");
    let mut words = Vec::from_iter(kept.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty()));
    let fitting = (1..=words.len()).take_while(|count| words[words.len() - count..].join("_").len() <= LONGEST_STEM);
    words.drain(..words.len().saturating_sub(fitting.last().unwrap_or(1)));
    let begins_well = words.first().is_some_and(|it| it.starts_with(|c: char| c.is_ascii_alphabetic()));
    let stem = words.join("_");
    let stem = &stem[..stem.len().min(LONGEST_STEM)];
    if begins_well { stem.into() } else { format!("{}_{stem}", node.operator) }
}

/// What a call does with a constant.
fn role(plan: &Plan, call: &Call, id: BufferId) -> &'static str {
    let roles = plan.kernel(call).stages.iter().flat_map(|stage| {
        let is_it = move |operand| stage.formula.place(operand).is_some_and(|place| call.buffer(place) == id);
        let users = stage.formula.exprs.values().filter(move |(expr, _)| expr.operands().into_iter().any(is_it));
        let sums_it = |expr: &Expr| matches!(*expr, Expr::Reduce { body, .. } if stage.formula.expr(body).operands().into_iter().any(is_it));
        let is_summed = stage.formula.exprs.values().any(|(expr, _)| sums_it(expr));
        users.filter_map(move |(expr, _)| match expr {
            Expr::Product { .. } => Some("weights"),
            Expr::Map(MapOp::Mul, _) if is_summed || plan.buffers[id].axis_order().len() > 1 => Some("weights"),
            Expr::Map(MapOp::Mul, _) => Some("scale"),
            Expr::Map(MapOp::Add, _) if plan.buffers[id].axis_order().len() <= 1 => Some("bias"),
            _ => None,
        })
    });
    roles.into_iter().next().unwrap_or("table")
}

pub fn describe_fault(buffers: &[Located], fault: Fault) -> String {
    match fault {
        Fault::Overlap(a, b) => format!("{} and {} overlap while both are live", buffers[a].name, buffers[b].name),
        Fault::Overrun(at) => format!("{} is accessed beyond the memory that it lies in", buffers[at].name),
    }
}
