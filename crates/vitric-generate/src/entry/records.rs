//! Probes as kernel IR. Each appends a record to a buffer that the run allocates: two `I64`, its mark and the clock.

use std::ops::Range;

use vitric_abi::Purpose;
use vitric_kernel::{Access, Binary, Builder, HostCall, Statement, Type, Value};
use vitric_pass::Origin;
use vitric_plan::{Action, Plan, Probe};

use super::Entry;

const RECORD_BYTES: i64 = 16;

/// What one pair of probes times. The marks of pair `n` are `2n` and `2n + 1`; that of the first record means nothing.
#[derive(Clone, Debug)]
pub struct ProbeSite {
    pub label: &'static str,
    pub origin: Origin,
    /// Positions in [`crate::Interface::launches`].
    pub launches: Range<usize>,
}

/// The buffer's place on the entry function's stack.
#[derive(Clone, Copy)]
pub struct Records {
    pub pointer: Access,
    pub used_bytes: Access,
    /// A record for every probe, which lasts until a loop goes round.
    room: i64,
}

impl Records {
    pub fn new(b: &mut Builder, plan: &Plan) -> Self {
        let probes = plan.steps().filter(|step| matches!(step.action, Action::Probe(_))).count();
        let slot = b.slot(16);
        let (pointer, used_bytes) = (Access::at(slot, 0), Access::at(slot, 8));
        let (null, zero) = (b.integer(Type::PTR, 0), b.index(0));
        b.store(null, pointer);
        b.store(zero, used_bytes);
        Self { pointer, used_bytes, room: probes as i64 * RECORD_BYTES }
    }

    /// The size that the buffer needs from here to the start of the next trip of any loop.
    pub fn bytes_needed(self, b: &mut Builder) -> Value {
        let used = b.load(Type::I64, self.used_bytes);
        b.binary_with(Binary::Add, used, self.room)
    }

    /// `site` is the number of the latest pair to have opened.
    pub fn append(self, b: &mut Builder, host: Value, probe: Probe, site: usize) {
        let result = b.fresh(Type::I64);
        b.push(Statement::Host { host, call: HostCall::Clock { result } });
        let (start, used) = (b.load(Type::PTR, self.pointer), b.load(Type::I64, self.used_bytes));
        let (record, mark) = (b.offset(start, used), b.index(2 * site as i64 + i64::from(probe == Probe::After)));
        b.store(mark, Access::at(record, 0));
        b.store(result, Access::at(record, 8));
        let used = b.binary_with(Binary::Add, used, RECORD_BYTES);
        b.store(used, self.used_bytes);
    }
}

impl Entry<'_, '_> {
    pub(super) fn probe(&mut self, probe: Probe, origin: &Origin) {
        let next = self.launches.len();
        self.is_timing = matches!(probe, Probe::Before(_));
        match probe {
            Probe::Start => {
                self.records = Some(Records::new(&mut self.b, self.plan));
                self.make_room_for_records();
            }
            Probe::Before(label) => self.sites.push(ProbeSite { label, origin: origin.clone(), launches: next..next }),
            Probe::After => self.sites.last_mut().expect("probes come in pairs").launches.end = next,
        }
        let records = self.records.expect("the probes have been initialised");
        records.append(&mut self.b, self.host, probe, self.sites.len().saturating_sub(1));
    }

    /// Between two probes, the place of the record that the second will append.
    pub(super) fn open_record(&mut self) -> Option<Value> {
        self.records.filter(|_| self.is_timing).map(|records| self.b.load(Type::I64, records.used_bytes))
    }

    pub(super) fn make_room_for_records(&mut self) {
        let Some(records) = self.records else { return };
        let (previous, bytes) = (self.b.load(Type::PTR, records.pointer), records.bytes_needed(&mut self.b));
        let memory = self.allocate(previous, &bytes.into(), Purpose::Output, &Origin::default());
        self.b.store(memory, records.pointer);
    }

    pub(super) fn profile_fields(&mut self) -> Vec<Value> {
        let Some(records) = self.records else { return Vec::new() };
        let mut fields = vec![self.b.load(Type::PTR, records.pointer), self.b.load(Type::I64, records.used_bytes)];
        fields.extend(self.symbols.clone().into_iter().map(|home| self.read(home, Type::I64)));
        fields
    }
}
