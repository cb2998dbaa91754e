//! Puts nodes in the order that their values require. The standard asks that of the file, but not all exporters comply.

use rustc_hash::FxHashMap;

use super::body::{Attribute, Body, Node};
use crate::NodeInfo;
use crate::error::{Result, bail, ensure};

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Unseen,
    Waiting,
    Placed,
}

/// Sorts the nodes, keeping the file's order where it is valid, and fills in the captures.
pub fn sorted(mut body: Body, infos: &[NodeInfo]) -> Result<Body> {
    drop_replaced_constants(&mut body, infos);
    let producers = producers(&body, infos)?;
    let places = places(&body.nodes, &producers, infos)?;
    let read = body.nodes.iter().flat_map(reads).chain(body.outputs.iter().map(|port| port.name.as_str()));
    let mut captures: Vec<String> = read.filter(|name| !producers.contains_key(name)).map(String::from).collect();
    captures.sort_unstable();
    captures.dedup();
    body.captures = captures;
    if !places.is_sorted() {
        let mut placed: Vec<_> = places.into_iter().zip(body.nodes).collect();
        placed.sort_by_key(|&(place, _)| place);
        body.nodes = placed.into_iter().map(|(_, node)| node).collect();
    }
    Ok(body)
}

/// Edited files may define a constant twice. As in onnxruntime, the last definition holds, and a node's comes after an
/// initializer's.
fn drop_replaced_constants(body: &mut Body, infos: &[NodeInfo]) {
    let is_constant = |node: &Node| {
        let info = &infos[node.number as usize];
        info.operator == "Constant" && info.domain.is_empty() && node.outputs.len() == 1
    };
    let constants = body.nodes.iter().filter(|node| is_constant(node));
    let last: FxHashMap<String, u32> = constants.map(|node| (node.outputs[0].clone(), node.number)).collect();
    body.nodes.retain(|node| !is_constant(node) || last[&node.outputs[0]] == node.number);
    body.initializers.retain(|(name, _)| !last.contains_key(name));
}

/// Each name that the body defines, with the node that computes it.
fn producers<'a>(body: &'a Body, infos: &[NodeInfo]) -> Result<FxHashMap<&'a str, Option<usize>>> {
    let given = body.inputs.iter().map(|port| &port.name).chain(body.initializers.iter().map(|(name, _)| name));
    let mut producers: FxHashMap<_, _> = given.map(|name| (name.as_str(), None)).collect();
    producers.reserve(body.nodes.len());
    for (at, node) in body.nodes.iter().enumerate() {
        for name in node.outputs.iter().filter(|name| !name.is_empty()) {
            let is_new = producers.insert(name, Some(at)).is_none();
            ensure!(is_new, "{}: its output {name:?} is already defined", infos[node.number as usize]);
        }
    }
    Ok(producers)
}

fn places(nodes: &[Node], producers: &FxHashMap<&str, Option<usize>>, infos: &[NodeInfo]) -> Result<Vec<usize>> {
    let (mut marks, mut places, mut placed) = (vec![Mark::Unseen; nodes.len()], vec![0; nodes.len()], 0);
    let mut stack: Vec<usize> = (0..nodes.len()).rev().collect();
    while let Some(at) = stack.pop() {
        match marks[at] {
            Mark::Placed => {}
            Mark::Waiting => (marks[at], places[at], placed) = (Mark::Placed, placed, placed + 1),
            Mark::Unseen => {
                marks[at] = Mark::Waiting;
                stack.push(at);
                for (name, producer) in reads(&nodes[at]).filter_map(|name| Some((name, (*producers.get(name)?)?))) {
                    match marks[producer] {
                        Mark::Placed => {}
                        Mark::Unseen => stack.push(producer),
                        Mark::Waiting => {
                            bail!("{}: its input {name:?} depends on its own output", infos[nodes[at].number as usize])
                        }
                    }
                }
            }
        }
    }
    Ok(places)
}

pub fn reads(node: &Node) -> impl Iterator<Item = &str> {
    let captures = node.attributes.iter().flat_map(|(_, attribute)| match attribute {
        Attribute::Graph(body) => &body.captures[..],
        _ => &[],
    });
    node.inputs.iter().chain(captures).map(String::as_str).filter(|name| !name.is_empty())
}
