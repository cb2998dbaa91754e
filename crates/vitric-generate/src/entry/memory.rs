//! Where the entry function keeps its symbols and finds its buffers.

use cranelift_entity::EntityRef;
use vitric_graph::DType;
use vitric_kernel::{Access, Builder, Compare, HostCall, Statement, Type, Value};
use vitric_pass::Origin;
use vitric_plan::{Buffer, BufferId, Storage};
use vitric_runtime::{Host, Purpose};

use super::{Entry, Home, table_entry};
use crate::element;
use crate::index::{Index, Variables};

impl Entry<'_, '_> {
    /// Computed symbols and the pointers of allocated buffers live on the stack, and start at 0.
    pub(super) fn lay_out(&mut self, given: Vec<Option<Home>>, inputs: Value, constants: Value) {
        let plan = self.plan;
        let regions = plan.workspace.as_deref().expect("memory is planned");
        let placed: usize = regions.iter().map(Vec::len).sum();
        let written = plan.buffers.values().filter(|it| !it.is_constant() && !matches!(it.storage, Storage::Input(_)));
        let frame = self.b.slot(8 * (given.len() + written.count() - placed + 1) as u32);
        let mut cells = 0..;
        let mut cell = |b: &mut Builder, ty: Type| {
            let (zero, place) = (b.integer(ty, 0), table_entry(frame, cells.next().expect("the range is endless")));
            b.store(zero, place);
            Home::Stored(place)
        };
        self.symbols = given.into_iter().map(|home| home.unwrap_or_else(|| cell(&mut self.b, Type::I64))).collect();
        self.place_workspace(regions);
        for (id, buffer) in &plan.buffers {
            self.homes[id] = self.homes[id].or_else(|| match buffer.storage {
                Storage::Input(number) => Some(Home::Stored(table_entry(inputs, number))),
                Storage::Constant(_) | Storage::Prepared => Some(Home::Stored(table_entry(constants, id.index()))),
                Storage::Output | Storage::Temporary | Storage::Scratch => Some(cell(&mut self.b, Type::PTR)),
            });
        }
    }

    fn place_workspace(&mut self, regions: &[Vec<BufferId>]) {
        if regions.is_empty() {
            return;
        }
        let mut starts = vec![Index::default()];
        for region in regions {
            let bytes = self.region_bytes(region);
            let end = &starts[starts.len() - 1] + &bytes;
            starts.push(end.known().map_or_else(|| end.value(&mut self.b).into(), Index::from));
        }
        let none = self.b.integer(Type::PTR, 0);
        let workspace = self.allocate(none, &starts[regions.len()], Purpose::Temporary, &Origin::default());
        for (region, start) in regions.iter().zip(starts) {
            // An address for each buffer, so that layout recovery can tell those of one region apart.
            let start = start.value(&mut self.b);
            region.iter().for_each(|&id| self.homes[id] = Some(Home::Fixed(self.b.offset(workspace, start))));
        }
    }

    fn region_bytes(&mut self, region: &[BufferId]) -> Index {
        let mut distinct: Vec<&Buffer> = Vec::new();
        for buffer in region.iter().map(|&id| &self.plan.buffers[id]) {
            let covers = |other: &&Buffer| other.storage == buffer.storage && other.bytes().at_least(buffer.bytes());
            if !distinct.iter().any(covers) {
                distinct.push(buffer);
            }
        }
        let largest = distinct
            .into_iter()
            .fold(Index::default(), |largest, buffer| self.bytes(buffer).max(&mut self.b, &largest));
        &(&largest + (Buffer::ALIGNMENT - 1)).over(&mut self.b, &Buffer::ALIGNMENT.into()) * Buffer::ALIGNMENT
    }

    pub(super) fn bytes(&mut self, buffer: &Buffer) -> Index {
        if buffer.storage != Storage::Scratch {
            return self.size(&buffer.bytes());
        }
        let workers = self.b.load(Type::I64, Access::at(self.host, std::mem::offset_of!(Host, workers) as i32));
        self.size(&buffer.worker_stride()).times(&mut self.b, &workers.into())
    }

    pub(super) fn allocate(&mut self, previous: Value, bytes: &Index, purpose: Purpose, origin: &Origin) -> Value {
        let (bytes, result) = (bytes.value(&mut self.b), self.b.fresh(Type::PTR));
        self.b.push(Statement::Host { host: self.host, call: HostCall::Allocate { result, previous, bytes, purpose } });
        let null = self.b.integer(Type::PTR, 0);
        let given = self.b.compare(Compare::NotEqual, result, null);
        self.require(given, origin, "there is not enough memory");
        result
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

    /// Puts other memory in a buffer's place, and frees its own.
    pub(super) fn replace(&mut self, id: BufferId, memory: Value) {
        let block = self.pointer(id);
        self.b.push(Statement::Host { host: self.host, call: HostCall::Free { block } });
        self.write(self.home(id), memory);
    }
}
