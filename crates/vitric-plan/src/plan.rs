//! Steps, and the plan that lists them.

use std::sync::Arc;

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap};
use smallvec::SmallVec;
use vitric_graph::{DType, Facts, Leeway, Source};
use vitric_pass::Origin;
use vitric_size::{Size, Symbol};

use crate::{
    Buffer, BufferId, Encoding, Extent, Hazard, Kernel, KernelId, Kernels, Kind, Layout, Place, Placement, Room,
    Schedule, ScheduleId, Slot, Space, Storage,
};

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub buffers: PrimaryMap<BufferId, Buffer>,
    pub kernels: Kernels,
    /// Empty until steps are scheduled.
    pub schedules: PrimaryMap<ScheduleId, Schedule>,
    /// Calls that run once, at compile time. Any transfers come last.
    pub setup: Vec<Step>,
    pub body: Vec<Step>,
    pub outputs: Vec<BufferId>,
    pub facts: Facts,
    pub extents: Vec<Extent>,
    /// The regions of the workspace, in order. Each reaches as far as any of its buffers, no two of which overlap while
    /// both are live. The host's come first.
    /// Any other buffer that a run writes is allocated by a step. `None` until memory is planned.
    pub workspace: Option<Vec<Vec<BufferId>>>,
    /// The bytes ahead of each buffer in its region.
    pub offsets: SecondaryMap<BufferId, i64>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub action: Action,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub enum Action {
    Run(Call),
    /// Reads a symbol from an `I64` scalar, and fails outside its range.
    Measure {
        symbol: Symbol,
        from: BufferId,
    },
    Assert {
        condition: BufferId,
        message: Arc<str>,
    },
    /// Fails unless the size is 0.
    Require {
        zero: Size,
        message: Arc<str>,
    },
    /// Sets symbols, all at once.
    Assign(Vec<(Symbol, Size)>),
    /// Makes room for the buffer's present sizes, keeping what it holds.
    Allocate(BufferId),
    Free(BufferId),
    /// Hands one buffer's memory to another, whose own is freed.
    Move {
        from: BufferId,
        to: BufferId,
    },
    If {
        condition: BufferId,
        then: Vec<Step>,
        otherwise: Vec<Step>,
    },
    /// Counts `trips` from 0, while it is below the limit and the condition holds.
    Loop {
        trips: Symbol,
        limit: Option<Size>,
        condition: Option<BufferId>,
        body: Vec<Step>,
    },
    /// Reads the clock. A pass that regroups steps must go through `past_probes`.
    Probe(Probe),
    /// Submits what the device has been given, and waits for it. Fails if one of its steps has.
    Wait,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    /// The body's first step: it makes room for the readings, and begins the run.
    Start,
    /// With the label of what it times.
    Before(&'static str),
    After,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub kernel: KernelId,
    /// One for each slot.
    pub buffers: Vec<BufferId>,
    /// The nodes whose checks the kernel makes.
    pub checked: Origin,
    /// For a convolution, why its sums must be the direct ones.
    pub hazard: Option<Hazard>,
    /// For a product, the shortcut that it may take.
    pub leeway: Leeway,
    pub placement: Placement,
    /// Calls that have the same one also have the same form, and so the same code.
    pub schedule: Option<ScheduleId>,
}

/// All that a call's code depends on: the kernel, and its buffers but not where they lie.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct CallForm<'a>(KernelId, Leeway, Space, Vec<BufferForm<'a>>);

#[derive(PartialEq, Eq, Hash)]
struct BufferForm<'a> {
    dtype: DType,
    encoding: Encoding,
    shape: &'a [Size],
    layout: &'a Layout,
    room: Option<&'a Room>,
    is_constant: bool,
    is_scratch: bool,
}

impl Call {
    pub fn new(kernel: KernelId, buffers: Vec<BufferId>, checked: Origin) -> Self {
        Self {
            kernel,
            buffers,
            checked,
            hazard: None,
            leeway: Leeway::None,
            placement: Placement::Host,
            schedule: None,
        }
    }

    pub fn buffer(&self, place: &Place) -> BufferId {
        self.buffers[place.slot.index()]
    }

    /// The buffer's slot, which is added if it has none.
    pub fn slot_for(buffers: &mut Vec<BufferId>, buffer: BufferId) -> Slot {
        Slot::new(buffers.iter().position(|&it| it == buffer).unwrap_or_else(|| {
            buffers.push(buffer);
            buffers.len() - 1
        }))
    }
}

impl Step {
    pub fn call(&self) -> Option<&Call> {
        match &self.action {
            Action::Run(call) => Some(call),
            _ => None,
        }
    }

    pub fn is_probe(&self) -> bool {
        matches!(self.action, Action::Probe(_))
    }

    pub fn blocks(&self) -> SmallVec<[&Vec<Step>; 2]> {
        match &self.action {
            Action::If { then, otherwise, .. } => [then, otherwise].into(),
            Action::Loop { body, .. } => [body].into_iter().collect(),
            _ => SmallVec::new(),
        }
    }

    pub fn blocks_mut(&mut self) -> SmallVec<[&mut Vec<Step>; 2]> {
        match &mut self.action {
            Action::If { then, otherwise, .. } => [then, otherwise].into(),
            Action::Loop { body, .. } => [body].into_iter().collect(),
            _ => SmallVec::new(),
        }
    }

    /// Those of the step itself, not of the steps inside it.
    pub fn buffers(&self) -> SmallVec<[BufferId; 8]> {
        match &self.action {
            Action::Run(call) => call.buffers[..].into(),
            Action::Measure { from: only, .. }
            | Action::Assert { condition: only, .. }
            | Action::If { condition: only, .. }
            | Action::Allocate(only)
            | Action::Free(only) => [*only][..].into(),
            Action::Move { from, to } => [*from, *to][..].into(),
            Action::Loop { condition, .. } => condition.as_slice().into(),
            Action::Require { .. } | Action::Assign(_) | Action::Probe(_) | Action::Wait => SmallVec::new(),
        }
    }

    pub(crate) fn buffers_mut(&mut self) -> SmallVec<[&mut BufferId; 8]> {
        match &mut self.action {
            Action::Run(call) => call.buffers.iter_mut().collect(),
            Action::Measure { from: only, .. }
            | Action::Assert { condition: only, .. }
            | Action::If { condition: only, .. }
            | Action::Allocate(only)
            | Action::Free(only) => [only].into_iter().collect(),
            Action::Move { from, to } => [from, to].into_iter().collect(),
            Action::Loop { condition, .. } => condition.iter_mut().collect(),
            Action::Require { .. } | Action::Assign(_) | Action::Probe(_) | Action::Wait => SmallVec::new(),
        }
    }
}

/// Every step of a block, each before those inside it.
pub(crate) fn walk(block: &[Step]) -> impl Iterator<Item = &Step> {
    let mut stack = vec![block.iter()];
    std::iter::from_fn(move || {
        loop {
            let Some(step) = stack.last_mut()?.next() else {
                stack.pop();
                continue;
            };
            stack.extend(step.blocks().into_iter().rev().map(|block| block.iter()));
            return Some(step);
        }
    })
}

/// Visits steps in the order of [`walk`].
pub(crate) fn walk_mut(block: &mut [Step], visit: &mut impl FnMut(&mut Step)) {
    for step in block {
        visit(step);
        step.blocks_mut().into_iter().for_each(|block| walk_mut(block, visit));
    }
}

/// Replaces each step by whatever `visit` appends to its block, in the order of [`walk`] as far as calls go.
pub(crate) fn rebuild(block: &mut Vec<Step>, visit: &mut impl FnMut(Step, &mut Vec<Step>)) {
    for mut step in std::mem::take(block) {
        step.blocks_mut().into_iter().for_each(|block| rebuild(block, visit));
        visit(step, block);
    }
}

impl Plan {
    /// The setup, then the body.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.setup.iter().chain(walk(&self.body))
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.steps().filter_map(Step::call)
    }

    /// Each once, in the order in which a run first reads them.
    pub fn constants_read(&self) -> impl Iterator<Item = BufferId> {
        let mut seen = EntitySet::new();
        walk(&self.body).flat_map(Step::buffers).filter(move |&id| self.buffers[id].is_constant() && seen.insert(id))
    }

    pub fn kernel(&self, call: &Call) -> &Kernel {
        &self.kernels[call.kernel]
    }

    pub(crate) fn form(&self, call: &Call) -> CallForm<'_> {
        let forms = call.buffers.iter().map(|&id| &self.buffers[id]).map(|buffer| BufferForm {
            dtype: buffer.dtype,
            encoding: buffer.encoding,
            shape: &buffer.shape,
            layout: &buffer.layout,
            room: buffer.room(),
            is_constant: buffer.is_constant(),
            is_scratch: buffer.storage == Storage::Scratch,
        });
        CallForm(call.kernel, call.leeway, call.placement.space(), forms.collect())
    }

    pub fn reads<'a>(&'a self, call: &'a Call) -> impl Iterator<Item = BufferId> + 'a {
        self.kernel(call).stages.iter().flat_map(|stage| stage.formula.loads()).map(|place| call.buffer(place))
    }

    pub fn writes<'a>(&'a self, call: &'a Call) -> impl Iterator<Item = BufferId> + 'a {
        self.kernel(call).stages.iter().map(|stage| call.buffer(&stage.target))
    }

    /// The source, for a call that only copies the whole of one buffer into its target.
    pub fn copied(&self, call: &Call) -> Option<BufferId> {
        let stage = self.kernel(call).as_map()?;
        let source = stage.formula.place(stage.value)?;
        stage.spans(source, &self.buffers[call.buffer(source)].shape).then(|| call.buffer(source))
    }

    /// The source and the target, for a copy between buffers that differ in nothing but, perhaps, their layouts.
    pub fn relayout(&self, call: &Call) -> Option<(BufferId, BufferId)> {
        let (from, stage) = (self.copied(call)?, &self.kernel(call).stages[0]);
        let to = call.buffer(&stage.target);
        let shape = &self.buffers[to].shape;
        (self.buffers[from].shape == *shape && stage.spans(&stage.target, shape)).then_some((from, to))
    }

    pub(crate) fn copy_step(&mut self, from: BufferId, to: BufferId, origin: Origin) -> Step {
        let kernel = self.kernels.intern(Kernel::copy(self.buffers[to].dtype, &self.buffers[to].shape));
        Step { action: Action::Run(Call::new(kernel, vec![to, from], Origin::default())), origin }
    }

    /// The source and the target, for a transfer.
    pub fn transfer(&self, call: &Call) -> Option<(BufferId, BufferId)> {
        (self.kernel(call).kind == Kind::Transfer).then(|| (call.buffers[1], call.buffers[0]))
    }

    /// Those of procedures, which must stay plain and whole.
    pub(crate) fn whole_buffers(&self) -> impl Iterator<Item = BufferId> {
        let procedures = self.calls().filter(|call| !self.kernel(call).stages[0].operands().is_empty());
        procedures.flat_map(|call| call.buffers.iter().copied())
    }

    /// The calls that the host makes on strings.
    pub fn text_calls(&self) -> impl Iterator<Item = &Call> {
        self.calls().filter(|call| self.kernel(call).text().is_some())
    }

    pub fn uses_device(&self) -> bool {
        self.buffers.values().any(|buffer| buffer.space == Space::Device)
    }

    /// Whether a size is known only once some step has run.
    pub fn is_computed(&self, size: &Size) -> bool {
        let mut computed = false;
        size.each_symbol(&mut |symbol| computed |= self.facts.source(symbol) == Source::Computed);
        computed
    }

    /// The buffers whose memory changes hands or grows. Passes leave their layouts and identities alone.
    pub(crate) fn pinned(&self) -> EntitySet<BufferId> {
        let handled = |step: &&Step| matches!(step.action, Action::Move { .. } | Action::Allocate(_));
        let mut pinned = EntitySet::new();
        pinned.extend(self.steps().filter(handled).flat_map(Step::buffers));
        pinned
    }

    /// The calls that touch each buffer, in order.
    pub(crate) fn users(&self) -> SecondaryMap<BufferId, Vec<Call>> {
        let mut users: SecondaryMap<BufferId, Vec<Call>> = SecondaryMap::new();
        for call in self.calls() {
            call.buffers.iter().for_each(|&buffer| users[buffer].push(call.clone()));
        }
        users
    }

    pub(crate) fn rename_buffers(&mut self, rename: impl Fn(BufferId) -> BufferId) {
        for block in [&mut self.setup, &mut self.body] {
            walk_mut(block, &mut |step| step.buffers_mut().into_iter().for_each(|it| *it = rename(*it)));
        }
        self.outputs.iter_mut().for_each(|it| *it = rename(*it));
    }

    /// Runs [`rebuild`] on the body, with the rest of the plan at hand.
    pub(crate) fn rebuild_body(&mut self, mut visit: impl FnMut(&mut Plan, Step, &mut Vec<Step>)) {
        let mut body = std::mem::take(&mut self.body);
        rebuild(&mut body, &mut |step, block| visit(self, step, block));
        self.body = body;
    }
}
