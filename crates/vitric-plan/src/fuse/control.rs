//! Branches and loops. A region hands over its results by moving their memory, so nothing is copied on the way out.

use vitric_graph::{If, Loop, Node, Value};
use vitric_pass::Origin;
use vitric_size::{Name, Size, Symbol};

use super::steps::Lowerer;
use crate::{Action, BufferId, Step, Storage};

const RAGGED: &str = "a loop's scan output changed its shape from one trip to the next";

/// The values that symbols among `defines` take when a value of shape `actual` arrives where `declared` is expected.
fn arrivals(defines: &[Symbol], declared: &[Size], actual: &[Size]) -> Vec<(Symbol, Size)> {
    let arrival = |(declared, actual): (&Size, &Size)| match declared.as_var()?.name {
        Name::Symbol(symbol) if defines.contains(&symbol) => Some((symbol, actual.clone())),
        _ => None,
    };
    declared.iter().zip(actual).filter_map(arrival).collect()
}

impl Lowerer<'_> {
    fn nested(&mut self, lower: impl FnOnce(&mut Self)) -> Vec<Step> {
        let outer = std::mem::take(&mut self.block);
        lower(self);
        std::mem::replace(&mut self.block, outer)
    }

    fn result_buffers(&mut self, values: &[Value]) -> Vec<BufferId> {
        let mut buffer_for = |&value: &Value| {
            let buffer = self.new_buffer(self.graph.ty(value), Storage::Temporary);
            self.stored[value] = Some(buffer);
            buffer
        };
        values.iter().map(&mut buffer_for).collect()
    }

    fn assign(&mut self, sizes: Vec<(Symbol, Size)>, origin: &Origin) {
        if !sizes.is_empty() {
            self.push(Action::Assign(sizes), origin);
        }
    }

    fn hand_over(&mut self, sources: &[BufferId], targets: &[BufferId], defines: &[Symbol], origin: &Origin) {
        let mut sizes = Vec::new();
        for (&from, &to) in sources.iter().zip(targets) {
            sizes.extend(arrivals(defines, &self.plan.buffers[to].shape, &self.plan.buffers[from].shape));
            self.push(Action::Move { from, to }, origin);
        }
        self.assign(sizes, origin);
    }

    pub(super) fn branch(&mut self, node: &Node, branches: &If) {
        let targets = self.result_buffers(&node.results);
        let [then, otherwise] = [branches.then, branches.otherwise].map(|region| {
            self.nested(|it| {
                it.region(region);
                let sources: Vec<_> = it.graph.regions[region].results.iter().map(|&v| it.claim(v, region)).collect();
                it.hand_over(&sources, &targets, &branches.defines, &node.origin);
            })
        });
        self.push(Action::If { condition: self.buffer_of(node.operands[0]), then, otherwise }, &node.origin);
    }

    pub(super) fn repeat(&mut self, node: &Node, repeat: &Loop) {
        let (region, origin) = (&self.graph.regions[repeat.body], &node.origin);
        let buffers = self.result_buffers(&node.results);
        let (states, stacks) = buffers.split_at(node.operands.len());
        region.params.iter().zip(states).for_each(|(&param, &state)| self.stored[param] = Some(state));

        let initial: Vec<_> = node.operands.iter().map(|&value| self.copy_of(value)).collect();
        let zeros = repeat.defines.iter().chain([&repeat.trips]).map(|&symbol| (symbol, Size::ZERO));
        self.assign(zeros.collect(), origin);
        self.hand_over(&initial, states, &repeat.defines, origin);
        let growing: Vec<bool> = stacks.iter().map(|&stack| self.grows(stack, repeat)).collect();
        stacks
            .iter()
            .zip(&growing)
            .filter(|(_, grows)| **grows)
            .for_each(|(&stack, _)| self.push(Action::Allocate(stack), origin));

        let body = self.nested(|it| {
            it.region(repeat.body);
            let (next, emitted) = region.results.split_at(states.len());
            for ((&row, &stack), &grows) in emitted.iter().zip(stacks).zip(&growing) {
                it.stack(row, stack, grows, repeat, origin);
            }
            let next: Vec<_> = next.iter().map(|&value| it.claim(value, repeat.body)).collect();
            it.hand_over(&next, states, &repeat.defines, origin);
        });
        let condition = repeat.conditional.then(|| states[0]);
        self.push(Action::Loop { trips: repeat.trips, limit: repeat.limit.clone(), condition, body }, origin);
    }

    /// Whether the size of a stacked result is found out only as the loop runs.
    fn grows(&self, stack: BufferId, repeat: &Loop) -> bool {
        let is_own =
            |symbol: &Symbol| self.plan.buffers[stack].shape.iter().any(|it| it.mentions(Name::Symbol(*symbol)));
        repeat.defines.iter().chain([&repeat.trips]).any(is_own)
    }

    fn stack(&mut self, row: Value, stack: BufferId, grows: bool, repeat: &Loop, origin: &Origin) {
        let trip = self.plan.facts.size(repeat.trips);
        if grows {
            let sizes = arrivals(&repeat.defines, &self.plan.buffers[stack].shape[1..], &self.graph.ty(row).shape);
            for (symbol, size) in &sizes {
                let change = (size - self.plan.facts.size(*symbol)) * trip.minimum(1);
                self.push(Action::Require { zero: change, message: RAGGED.into() }, origin);
            }
            self.assign(sizes, origin);
            // The rows are counted by `trips`, which does not count this one yet.
            self.assign(vec![(repeat.trips, &trip + 1)], origin);
            self.push(Action::Allocate(stack), origin);
            self.assign(vec![(repeat.trips, &trip - 1)], origin);
        }
        self.write(row, stack, |at| [vec![trip], at].concat());
        let step = self.block.last_mut().expect("the row has been written");
        step.origin = Origin::union([&step.origin, origin]);
    }
}
