//! A program's buffers and weights, under the model's own names and at the sizes of the run.

use cranelift_entity::SecondaryMap;
use vitric_onnx::{Model, Wiring};
use vitric_plan::{Buffer, BufferId, Space, Storage, Weight};
use vitric_report::page::{Json, json};

use super::program::Program;

pub struct Memory<'a> {
    program: &'a Program<'a>,
    model: &'a Model,
    wiring: &'a Wiring<'a>,
    /// The launches that write each buffer, and those that read it.
    writers: SecondaryMap<BufferId, Vec<usize>>,
    readers: SecondaryMap<BufferId, Vec<usize>>,
    /// Within the workspace.
    offsets: SecondaryMap<BufferId, Option<i64>>,
    pub workspace: i64,
}

impl<'a> Memory<'a> {
    pub fn new(program: &'a Program<'a>, model: &'a Model, wiring: &'a Wiring<'a>) -> Self {
        let (writers, readers, offsets) = Default::default();
        let (mut memory, plan) =
            (Self { program, model, wiring, writers, readers, offsets, workspace: 0 }, &program.outcome.plan);
        for (number, call) in plan.body_calls().enumerate() {
            for &id in &call.buffers {
                let is_written = plan.writes(call).any(|it| it == id) || plan.buffers[id].storage == Storage::Scratch;
                let users = if is_written { &mut memory.writers } else { &mut memory.readers };
                users[id].push(number);
            }
        }
        for region in plan.workspace.iter().flatten() {
            let start = memory.workspace;
            for &id in region {
                memory.offsets[id] = Some(start + plan.offsets[id]);
                memory.workspace = memory.workspace.max(start + plan.offsets[id] + memory.bytes(&plan.buffers[id]));
            }
            memory.workspace += (-memory.workspace).rem_euclid(Buffer::ALIGNMENT);
        }
        memory
    }

    /// Of the memory that a run writes.
    fn bytes(&self, buffer: &Buffer) -> i64 {
        match buffer.storage {
            _ if buffer.space == Space::Workgroup => 0,
            Storage::Temporary | Storage::Output => self.program.number(&buffer.bytes()),
            Storage::Scratch => self.program.number(&buffer.worker_stride()) * self.program.threads as i64,
            Storage::Input(_) | Storage::State { .. } | Storage::Constant(_) | Storage::Prepared => 0,
        }
    }

    /// `is_last` tells whether the program's outputs are the model's.
    pub fn buffers(&self, is_last: bool) -> Vec<Json> {
        let (plan, first) = (&self.program.outcome.plan, self.program.first_step);
        let lives = plan.live_calls();
        let entry = |(id, buffer): (BufferId, &Buffer)| {
            let (bytes, live) = (self.bytes(buffer), lives[id].clone()?);
            let output = plan
                .outputs
                .iter()
                .position(|&it| it == id)
                .filter(|_| is_last && plan.outputs.len() == self.model.outputs().len());
            let (name, role, step) = self.naming(id, live.start);
            let (name, role) = output.map_or((name, role), |at| (self.model.outputs()[at].name.clone(), "output"));
            (bytes > 0 && !live.is_empty()).then(|| json!({
                "name": name, "role": role, "type": self.type_of(buffer), "bytes": bytes, "offset": self.offsets[id],
                "step": first + step, "live": [first + live.start, first + live.end - 1],
            }))
        };
        plan.buffers.iter().filter_map(entry).collect()
    }

    /// Its name, what it is to that name, and the step that it comes from. It is first live in the step `birth`.
    fn naming(&self, id: BufferId, birth: usize) -> (String, &'static str, usize) {
        let (plan, launches) = (&self.program.outcome.plan, &self.program.outcome.launches);
        let is_passed_on = |&&writer: &&usize| {
            let last = launches[writer].origin.nodes().last();
            self.readers[id].iter().all(|&reader| last.is_some_and(|it| !launches[reader].origin.nodes().contains(it)))
        };
        let giver = self.writers[id].iter().find(is_passed_on).filter(|_| plan.buffers[id].storage != Storage::Scratch);
        let step = *giver.or(self.writers[id].first()).or(self.readers[id].first()).unwrap_or(&birth);
        let Some(origin) = launches.get(step).map(|it| &it.origin) else { return (String::new(), "", birth) };
        let lead = origin.lead().map_or("", |node| &self.model.nodes()[node as usize].name).to_owned();
        match (giver.and(origin.nodes().last()), launches[step].label) {
            _ if plan.buffers[id].storage == Storage::Scratch => (lead, "scratch", step),
            _ if self.writers[id].is_empty() => (lead, "from a loop or branch", step),
            (_, "Pack") => (lead, "packed for the node", step),
            (_, "Relayout" | "Copy" | "Upload" | "Download") => (lead, "copy for the node", step),
            (Some(&last), _) => {
                let named = self.wiring.outputs[last as usize].iter().filter(|it| !it.is_empty());
                (Vec::from_iter(named.map(String::as_str)).join(", "), "tensor", step)
            }
            (None, _) => (lead, "inside the node", step),
        }
    }

    fn type_of(&self, buffer: &Buffer) -> String {
        let sizes = Vec::from_iter(buffer.shape.iter().map(|size| self.program.number(size).to_string()));
        let element = buffer
            .groups()
            .map_or_else(|| buffer.stored_type().to_string(), |it| format!("{}-bit codes ", it.largest.ilog2() + 1));
        format!("{element}[{}]", sizes.join("×"))
    }

    pub fn weights(&self) -> Vec<Json> {
        let (plan, launches) = (&self.program.outcome.plan, &self.program.outcome.launches);
        let source_name = |&id: &BufferId| match &plan.buffers[id].storage {
            Storage::Constant(tensor) => self.wiring.name_of(tensor),
            _ => None,
        };
        let entry = |Weight { buffer, bytes, sources, growth }| {
            let reader = self.readers[buffer].first().copied();
            let lead =
                reader.and_then(|it| launches[it].origin.lead()).map(|it| &self.model.nodes()[it as usize].name[..]);
            let name = sources.iter().find_map(source_name);
            let growth =
                Vec::from_iter(growth.iter().map(|(why, bytes)| json!({ "reason": why.reason(), "bytes": bytes })));
            json!({
                "name": name.or(lead).unwrap_or_default(), "role": if name.is_some() { "weight" } else { "constant of the node" },
                "type": self.type_of(&plan.buffers[buffer]), "bytes": bytes, "growth": growth,
                "step": reader.map(|it| self.program.first_step + it),
            })
        };
        plan.weights().into_iter().map(entry).collect()
    }
}
