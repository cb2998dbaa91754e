//! The plan as a picture: a box for each step that touches a buffer, and arrows from those that write what it reads.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use vitric_pass::{Drawing, Origin};

use crate::{Action, BufferId, Plan};

struct Painter<'a> {
    plan: &'a Plan,
    drawing: Drawing,
    writers: SecondaryMap<BufferId, Vec<usize>>,
    /// Arrows wait for all writers, since in a loop a later step feeds an earlier one.
    reads: Vec<(usize, BufferId)>,
}

pub(crate) fn draw(plan: &Plan) -> Drawing {
    let mut painter = Painter { plan, drawing: Drawing::default(), writers: SecondaryMap::new(), reads: Vec::new() };
    for (id, buffer) in &plan.buffers {
        if buffer.is_given() {
            painter.writers[id].push(painter.drawing.add_box(format!("{id}: {buffer}"), &Origin::default()));
        }
    }
    for step in plan.steps() {
        match &step.action {
            Action::Run(call) => {
                let title = format!("{} {}", plan.label(call), call.kernel);
                painter.add(title, &step.origin, plan.reads(call), plan.writes(call));
            }
            Action::Move { from, to } => painter.add("move".into(), &step.origin, [*from], [*to]),
            Action::Measure { from, .. } => painter.add("measure".into(), &step.origin, [*from], []),
            Action::Assert { condition, .. } => painter.add("assert".into(), &step.origin, [*condition], []),
            Action::If { condition, .. } => painter.add("if".into(), &step.origin, [*condition], []),
            Action::Loop { condition: Some(it), .. } => painter.add("while".into(), &step.origin, [*it], []),
            _ => {}
        }
    }
    for (number, &output) in plan.outputs.iter().enumerate() {
        painter.add(format!("output {number}"), &Origin::default(), [output], []);
    }
    painter.finish()
}

impl Painter<'_> {
    fn add(
        &mut self,
        title: String,
        origin: &Origin,
        reads: impl IntoIterator<Item = BufferId>,
        writes: impl IntoIterator<Item = BufferId>,
    ) {
        let writes: Vec<BufferId> = writes.into_iter().collect();
        let targets: String = writes.iter().map(|&id| format!("\n{id}: {}", self.plan.buffers[id])).collect();
        let own = self.drawing.add_box(title + &targets, origin);
        self.reads.extend(reads.into_iter().map(|id| (own, id)));
        writes.into_iter().for_each(|id| self.writers[id].push(own));
    }

    fn finish(mut self) -> Drawing {
        let arrows = self.reads.iter().flat_map(|&(to, id)| self.writers[id].iter().map(move |&from| (from, to)));
        for (from, to) in BTreeSet::from_iter(arrows).into_iter().filter(|(from, to)| from != to) {
            self.drawing.add_arrow(from, to);
        }
        self.drawing
    }
}
