//! Building with no call at hand. The examples are made up, so they may settle a question under a guard, but no size
//! may be fixed at one.

use vitric_size::Size;

use crate::follow::MOST_ELEMENTS;
use crate::{Builder, Definition, Graph, Source, Value};

#[derive(Clone, Copy, Debug)]
pub struct Ahead {
    /// Whether an example gives way where the model requires two sizes to be equal.
    pub adapts: bool,
    /// Whether it is for a session, which would rather resume on computed data than fail a run for the lack of it.
    pub may_resume: bool,
}

/// What must be fixed before the graph can be built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Size { input: usize, axis: usize },
    Value { input: usize },
}

impl Builder<'_> {
    /// Every symbol then starts at 1.
    pub fn ahead_of_time(self, ahead: Ahead) -> Self {
        self.allow_resuming(ahead.may_resume);
        Self { ahead: Some(ahead), ..self }
    }

    pub fn is_ahead_of_time(&self) -> bool {
        self.ahead.is_some()
    }

    /// This outlasts the refusal that it caused, which a branch would put off until it is taken.
    pub fn need(&self) -> Option<Need> {
        self.notes.borrow().need
    }

    /// Whether the size has an example that no call need share.
    pub fn is_made_up(&self, size: &Size) -> bool {
        self.ahead.is_some() && self.example(size).is_some() && self.resolve(size).known().is_none()
    }

    pub(super) fn adapt_examples(&self, a: &Size, b: &Size) {
        if self.ahead.is_some_and(|ahead| ahead.adapts) {
            // What one branch requires must not fix a size for the other.
            self.with_facts(|facts| facts.adapt_examples(a, b, self.region.get() == Graph::TOP));
        }
    }

    pub(super) fn need_size(&self, size: &Size) {
        self.resolve(size).each_symbol(&mut |symbol| {
            if let Source::InputSize { input, axis } = self.graph().facts.source(symbol) {
                self.notes.borrow_mut().need.get_or_insert(Need::Size { input, axis });
            }
        });
    }

    /// Notes an open input that the value is made from, if fixing all of those would make it known.
    pub(super) fn need_value(&self, value: Value) {
        if self.ahead.is_none() {
            return;
        }
        let graph = self.graph();
        let (mut open, mut seen, mut waiting) = (Vec::new(), cranelift_entity::EntitySet::new(), vec![value]);
        while let Some(value) = waiting.pop() {
            if !seen.insert(value) || !self.notes.borrow().unknowable.contains(value) {
                continue;
            }
            match graph.definition(value) {
                Definition::Result(node) => waiting.extend(&graph.nodes[node].operands),
                Definition::Param(_) => {
                    let is_small = graph.ty(value).known_volume().is_none_or(|volume| volume <= MOST_ELEMENTS);
                    open.push(graph.regions[Graph::TOP].params.iter().position(|&it| it == value).filter(|_| is_small));
                }
            }
        }
        if let Some(Some(input)) = open.into_iter().min() {
            self.notes.borrow_mut().need.get_or_insert(Need::Value { input });
        }
    }
}
