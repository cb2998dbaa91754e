//! Each of the model's nodes: its part of the time, and in words what became of it.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;
use vitric_onnx::{Model, NodeInfo, Wiring};
use vitric_report::page::{Json, json};

use super::fates::{Fate, Fates};
use super::steps::Step;

pub struct Node {
    pub name: String,
    pub operator: String,
    /// A step's time is shared out by the instructions that it spends on each of its nodes.
    pub seconds: f64,
    /// The same share of the steps' spreads.
    pub spread: f64,
    fate: &'static str,
    /// Why it has no step.
    reason: Option<&'static str>,
    twin: Option<u32>,
    /// Its own slowest step, or else the nearest that does a neighbour's work.
    step: Option<usize>,
}

pub fn nodes(model: &Model, wiring: &Wiring<'_>, fates: &Fates, steps: &[Step]) -> Vec<Node> {
    let mut own: Vec<Option<usize>> = vec![None; model.nodes().len()];
    let mut times = vec![(0.0, 0.0); own.len()];
    for (number, step) in steps.iter().enumerate() {
        for share in &step.shares {
            let (best, (seconds, spread)) = (&mut own[share.node as usize], &mut times[share.node as usize]);
            *best = best.filter(|&it| steps[it].time.typical >= step.time.typical).or(Some(number));
            *seconds += share.time * step.time.typical;
            *spread += share.time * step.time.width();
        }
    }
    let node = |(number, info): (usize, &NodeInfo)| {
        let is_fused = own[number].is_some_and(|step| steps[step].shares.len() > 1);
        let (fate, reason) = match fates.of(number) {
            _ if own[number].is_some() => (if is_fused { "fused" } else { "alone" }, None),
            Fate::Runs => ("control", Some("it steers the run or checks it, with no kernel of its own")),
            _ if !wiring.is_needed[number] => ("removed", Some("no output depends on it")),
            Fate::Folded => ("folded", Some(folding(info))),
            fate => ("removed", Some(removal(fate, info, model.is_call(info)))),
        };
        let twin = if let Fate::Replaced(twin) = fates.of(number) { twin } else { None };
        let near = |links| nearest(twin.unwrap_or(number as u32), links, &own);
        let is_relevant = wiring.is_needed[number] && fates.of(number) != Fate::NeverReached;
        let step =
            own[number].or_else(|| is_relevant.then(|| near(&wiring.readers).or_else(|| near(&wiring.sources)))?);
        let (name, operator, (seconds, spread)) = (info.name.clone(), info.operator.clone(), times[number]);
        Node { name, operator, seconds, spread, fate, reason, twin: twin.filter(|_| own[number].is_none()), step }
    };
    model.nodes().iter().enumerate().map(node).collect()
}

fn folding(node: &NodeInfo) -> &'static str {
    match &node.operator[..] {
        "Constant" => "it is a constant",
        _ => "it depends only on constants and sizes, so it is worked out ahead of the steps",
    }
}

fn removal(fate: Fate, node: &NodeInfo, is_call: bool) -> &'static str {
    match fate {
        Fate::NeverReached => "it lies in a branch, a loop or a function that these inputs never enter",
        Fate::PassedOn if is_call => "it calls a function, whose own nodes stand for it",
        Fate::PassedOn | Fate::Replaced(None) if node.operator == "If" => {
            "its condition is known when compiling, so one branch stands for it"
        }
        Fate::PassedOn => "it only hands on values that exist already",
        Fate::Replaced(Some(_)) => "it computes the same as another node",
        Fate::Replaced(None) => "its result is a value that exists already",
        Fate::Removed("fuse") => "it became index arithmetic in what reads it",
        Fate::Removed("write-in-place") => {
            "its inputs are written straight into its result, so nothing is left to copy"
        }
        Fate::Removed("update-state" | "grow-in-place") => {
            "its result takes over its input's memory, so nothing is copied"
        }
        Fate::Removed("cancel-layouts") => "its neighbours' layouts have done its work already",
        Fate::Removed("skip-packing") => "the product after it reads its input in place",
        Fate::Removed(_) | Fate::Unread | Fate::Folded | Fate::Runs => "nothing that runs reads its values",
    }
}

/// The step of the first node that has one, breadth first along the links.
fn nearest(start: u32, links: &[Vec<u32>], own: &[Option<usize>]) -> Option<usize> {
    // A step further off than this says little of the node, and the search stays linear.
    const MOST_VISITED: usize = 256;
    let (mut waiting, mut seen) = (VecDeque::from([start]), FxHashSet::default());
    for _ in 0..MOST_VISITED {
        let node = waiting.pop_front()?;
        if let Some(step) = own[node as usize] {
            return Some(step);
        }
        waiting.extend(links[node as usize].iter().take(MOST_VISITED).filter(|&&it| seen.insert(it)));
    }
    None
}

impl Node {
    pub fn to_json(&self) -> Json {
        let Self { name, operator, seconds, spread, fate, reason, twin, step } = self;
        json!({
            "name": name, "operator": operator, "seconds": seconds, "spread": spread,
            "fate": fate, "reason": reason, "twin": twin, "step": step,
        })
    }
}
