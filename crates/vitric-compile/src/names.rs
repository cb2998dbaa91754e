//! Steps and failures, named after the model's nodes that they stand for.

use vitric_generate::Failure;
use vitric_onnx::NodeInfo;
use vitric_pass::{Origin, Step};
use vitric_report::StepName;

/// A step that has no node goes by its output. `outputs` names the program's.
pub fn step_name(nodes: &[NodeInfo], outputs: &[String], label: &str, origin: &Origin) -> StepName {
    let nodes = origin.lead_first().filter_map(|number| nodes.get(number as usize));
    let output = origin.output().filter(|_| origin.nodes().is_empty()).and_then(|it| outputs.get(it as usize));
    StepName::new(label, nodes.map(|node| (&node.operator[..], &node.name[..])).chain(output.map(|it| ("", &it[..]))))
}

pub fn describe_step(Step { pass, rule, part, origin }: &Step, nodes: &[NodeInfo]) -> String {
    let rule = rule.map(|rule| format!(", rule {rule}"));
    let part = part.as_ref().map(|part| format!(", in kernel {part:?}"));
    let nodes = name_nodes(origin, nodes).map(|nodes| format!(", at {nodes}"));
    [Some(pass.to_string()), rule, part, nodes].into_iter().flatten().collect()
}

/// A failure in words, with the nodes that it stands for.
pub fn blame(Failure { origin, message }: &Failure, nodes: &[NodeInfo]) -> String {
    name_nodes(origin, nodes).map_or_else(|| message.clone(), |nodes| format!("{nodes}: {message}"))
}

/// The first few of the nodes that an origin stands for, if any.
fn name_nodes(origin: &Origin, nodes: &[NodeInfo]) -> Option<String> {
    const MOST_NAMED: usize = 4;
    let known = origin.lead_first().filter_map(|number| nodes.get(number as usize));
    let named: Vec<_> = known.take(MOST_NAMED).map(NodeInfo::to_string).collect();
    match origin.nodes().len() - named.len() {
        _ if named.is_empty() => None,
        0 => Some(named.join(", ")),
        more => Some(format!("{} and {more} more", named.join(", "))),
    }
}
