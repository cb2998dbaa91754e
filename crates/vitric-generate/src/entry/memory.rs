//! Where the entry function keeps its symbols and finds its buffers.

use cranelift_entity::EntityRef;
use vitric_abi::Purpose;
use vitric_abi::Request;
use vitric_graph::DType;
use vitric_kernel::{Access, Compare, HostCall, Statement, Type, Value};
use vitric_pass::Origin;
use vitric_plan::{Buffer, BufferId, Plan, Space, Storage};
use vitric_runtime::Shortage;

use super::{Entry, Home, table_entry};
use crate::element;
use crate::index::{Index, Variables};

/// Where each area of a workspace starts, and then where the last one ends.
pub fn area_starts(code: &mut impl Variables, plan: &Plan, areas: &[Vec<BufferId>], workers: &Index) -> Vec<Index> {
    let mut starts = vec![Index::default()];
    for area in areas {
        let end = &starts[starts.len() - 1] + &area_bytes(code, plan, area, workers);
        starts.push(end.known().map_or_else(|| end.value(code.builder()).into(), Index::from));
    }
    starts
}

fn area_bytes(code: &mut impl Variables, plan: &Plan, area: &[BufferId], workers: &Index) -> Index {
    let (mut distinct, end) = (Vec::new(), |id: BufferId| plan.buffers[id].bytes() + plan.offsets[id]);
    for &id in area {
        let covers =
            |&other: &BufferId| plan.buffers[other].storage == plan.buffers[id].storage && end(other).at_least(end(id));
        if !distinct.iter().any(covers) {
            distinct.push(id);
        }
    }
    let largest = distinct.into_iter().fold(Index::default(), |largest, id| {
        (&bytes(code, &plan.buffers[id], workers) + plan.offsets[id]).max(code.builder(), &largest)
    });
    (&largest + (Buffer::ALIGNMENT - 1)).round_down(code.builder(), Buffer::ALIGNMENT)
}

pub fn bytes(code: &mut impl Variables, buffer: &Buffer, workers: &Index) -> Index {
    match buffer.storage {
        Storage::Scratch => {
            let others = code.size(&buffer.worker_stride()).times(code.builder(), &(workers + -1));
            &others + &code.size(&buffer.bytes())
        }
        _ => code.size(&buffer.bytes()),
    }
}

impl Entry<'_, '_> {
    pub(super) fn stack_cells(&mut self, count: usize) -> impl Iterator<Item = Access> + use<> {
        let slot = (count > 0).then(|| self.b.slot(8 * count as u32));
        slot.into_iter().flat_map(move |slot| (0..count).map(move |number| table_entry(slot, number)))
    }

    fn cleared(&mut self, place: Option<Access>, ty: Type) -> Home {
        let (zero, place) = (self.b.integer(ty, 0), place.expect("there are enough cells"));
        self.b.store(zero, place);
        Home::Stored(place)
    }

    /// The symbols that are not given live on the stack, and start at 0.
    pub(super) fn keep_symbols(&mut self, given: Vec<Option<Home>>) {
        let mut cells = self.stack_cells(given.iter().filter(|home| home.is_none()).count());
        self.symbols =
            given.into_iter().map(|it| it.unwrap_or_else(|| self.cleared(cells.next(), Type::I64))).collect();
    }

    /// The pointers of allocated buffers live on the stack, and start as null.
    pub(super) fn lay_out(&mut self, inputs: Value, constants: Value) {
        let plan = self.plan;
        let regions = plan.workspace.as_deref().expect("memory is planned");
        let placed: usize = regions.iter().map(Vec::len).sum();
        let written = plan.buffers.values().filter(|it| !it.is_constant() && it.input().is_none());
        let mut cells = self.stack_cells(written.count() - placed);
        let (on_host, on_device) =
            regions.split_at(regions.partition_point(|it| plan.buffers[it[0]].space == Space::Host));
        self.place_workspace(on_host);
        // A block for each, as devices limit the size of one, and find which steps conflict by their blocks.
        for region in on_device {
            let (none, bytes) = (self.b.integer(Type::PTR, 0), area_bytes(self, plan, region, &1.into()));
            let block = self.allocate_on_device(none, &bytes, &Origin::default());
            region.iter().for_each(|&id| self.homes[id] = Some(Home::Fixed(block)));
        }
        for (id, buffer) in &plan.buffers {
            self.homes[id] = self.homes[id].or_else(|| match buffer.storage {
                Storage::Input(input) | Storage::State { input, .. } => Some(Home::Stored(table_entry(inputs, input))),
                Storage::Constant(_) | Storage::Prepared => Some(Home::Stored(table_entry(constants, id.index()))),
                Storage::Output | Storage::Temporary | Storage::Scratch => Some(self.cleared(cells.next(), Type::PTR)),
            });
        }
    }

    fn place_workspace(&mut self, regions: &[Vec<BufferId>]) {
        if regions.is_empty() {
            return;
        }
        let starts = area_starts(self, self.plan, regions, &self.workers.clone());
        let none = self.b.integer(Type::PTR, 0);
        let workspace = self.allocate(none, &starts[regions.len()], Purpose::Temporary, &Origin::default());
        for (region, start) in regions.iter().zip(starts) {
            // An address for each buffer, so that layout recovery can tell those of one region apart.
            for &id in region {
                let start = (&start + self.plan.offsets[id]).value(&mut self.b);
                self.homes[id] = Some(Home::Fixed(self.b.offset(workspace, start)));
            }
        }
    }

    pub(super) fn allocate(&mut self, previous: Value, bytes: &Index, purpose: Purpose, origin: &Origin) -> Value {
        let (bytes, result) = (bytes.value(&mut self.b), self.b.fresh(Type::PTR));
        self.b.push(Statement::Host { host: self.host, call: HostCall::Allocate { result, previous, bytes, purpose } });
        self.require_memory(result, origin)
    }

    pub(super) fn allocate_on_device(&mut self, previous: Value, bytes: &Index, origin: &Origin) -> Value {
        let bytes = bytes.value(&mut self.b);
        let block = self.request(Request::Allocate, &[previous, bytes]);
        self.require_memory(block, origin)
    }

    pub(super) fn is_not_null(&mut self, pointer: Value) -> Value {
        let null = self.b.integer(Type::PTR, 0);
        self.b.compare(Compare::NotEqual, pointer, null)
    }

    fn require_memory(&mut self, block: Value, origin: &Origin) -> Value {
        let given = self.is_not_null(block);
        match self.no_memory {
            Some(status) => self.b.check(given, status),
            None => self.require(given, origin, Shortage::MESSAGE),
        }
        block
    }

    pub(super) fn read(&mut self, home: Home, ty: Type) -> Value {
        match home {
            Home::Fixed(value) => value,
            Home::Stored(place) => self.b.load(ty, place),
        }
    }

    pub(super) fn write(&mut self, home: Home, value: Value) {
        let Home::Stored(place) = home else { unreachable!("only what lives on the stack changes") };
        self.b.store(value, place);
    }

    pub(super) fn home(&self, id: BufferId) -> Home {
        self.homes[id].expect("every buffer has a home")
    }

    pub(super) fn pointer(&mut self, id: BufferId) -> Value {
        self.read(self.home(id), Type::PTR)
    }

    pub(super) fn scalar(&mut self, id: BufferId, dtype: DType) -> Value {
        let pointer = self.pointer(id);
        element::load(&mut self.b, dtype, 1, pointer, 0, None)
    }

    pub(super) fn free(&mut self, id: BufferId) {
        let null = self.b.integer(Type::PTR, 0);
        self.replace(id, null);
    }

    /// Puts other memory in a buffer's place, and frees its own.
    pub(super) fn replace(&mut self, id: BufferId, memory: Value) {
        let block = self.pointer(id);
        match self.plan.buffers[id].space {
            Space::Host => self.b.push(Statement::Host { host: self.host, call: HostCall::Free { block } }),
            Space::Device | Space::Workgroup => _ = self.request(Request::Free, &[block]),
        }
        self.write(self.home(id), memory);
    }
}
