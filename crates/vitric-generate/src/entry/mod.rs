//! The plan itself as a function: its size arithmetic, its memory, its control flow and its launches.

mod device;
mod export;
mod extents;
mod launch;
mod memory;
mod records;
mod service;
mod setup;
mod text;

use cranelift_entity::{EntitySet, SecondaryMap};
use vitric_abi::{Host, Purpose, Status};
use vitric_graph::{DType, Source};
use vitric_kernel::{Access, Binary, Block, Builder, Compare, Function, HostCall, Statement, Type, Value};
use vitric_pass::Origin;
use vitric_plan::{Action, BufferId, Call, Plan, Space, Step, Storage};
use vitric_size::{Name, Size, Symbol, Var};

pub use export::{Contract, Exported, ExportedPlan, Prepared, export};
pub use launch::Failure;
pub use records::ProbeSite;
pub use setup::setup;

use self::extents::Waiting;
use self::launch::{launch, register, register_faults};
use self::records::Records;
use self::service::Service;
use crate::functions::{Functions, Launcher};
use crate::index::{Index, Variables};
use crate::module::{Code, Launch};

/// Where the entry function finds a buffer.
#[derive(Clone, Copy)]
enum Home {
    Fixed(Value),
    /// The pointer lies at this place, which for an allocated buffer is on the stack.
    Stored(Access),
}

struct Entry<'a, 'p> {
    b: Builder,
    plan: &'p Plan,
    functions: &'a mut Functions<'p>,
    failures: &'a mut Vec<Failure>,
    host: Value,
    /// The host that runs tasks, and the number of its workers.
    threads: Value,
    workers: Index,
    device: Option<Service>,
    strings: Option<Service>,
    symbols: Vec<Home>,
    homes: SecondaryMap<BufferId, Option<Home>>,
    /// The buffers that keep a block of the workspace, whatever steps would allocate or free for them.
    planned: EntitySet<BufferId>,
    cancelled: Status,
    /// The status of every failed allocation, unless each is to name its node.
    no_memory: Option<Status>,
    launches: Vec<Launch>,
    sites: Vec<ProbeSite>,
    records: Option<Records>,
    /// Whether a pair of probes is open.
    is_timing: bool,
    waiting: Waiting,
}

fn table_entry(table: Value, number: usize) -> Access {
    Access::at(table, 8 * number as i32)
}

pub fn entry(
    functions: &mut Functions<'_>,
    failures: &mut Vec<Failure>,
) -> (Function, Vec<Launch>, Option<Vec<ProbeSite>>) {
    let plan = functions.plan;
    let mut b = Builder::new("entry", Origin::default());
    let [host, inputs, symbols, constants, results] = [(); 5].map(|()| b.param(Type::PTR));
    let mut symbol_home = |(symbol, source): (Symbol, Source)| match source {
        Source::Computed => None,
        _ => Some(Home::Fixed(b.load(Type::I64, table_entry(symbols, symbol.0 as usize)))),
    };
    let given: Vec<_> = plan.facts.symbols().map(&mut symbol_home).collect();
    let cancelled = register(failures, &Origin::default(), "the run was cancelled");
    let mut entry = Entry::new(b, functions, failures, host, cancelled);
    entry.workers = entry.b.load(Type::I64, Access::at(host, std::mem::offset_of!(Host, workers) as i32)).into();
    entry.device = plan.uses_device().then(|| Service::new(&mut entry.b, device::words(plan)));
    entry.strings = plan.text_calls().next().map(|_| Service::new(&mut entry.b, text::WORDS));
    entry.keep_symbols(given);
    entry.check_given_extents();
    entry.lay_out(inputs, constants);
    plan.body.iter().for_each(|step| entry.step(step));

    let filled = entry.report_outputs(results);
    for (field, number) in entry.profile_fields().into_iter().zip(filled..) {
        entry.b.store(field, table_entry(results, number));
    }
    (entry.b.finish(), entry.launches, entry.records.map(|_| entry.sites))
}

impl<'a, 'p> Entry<'a, 'p> {
    fn new(
        b: Builder,
        functions: &'a mut Functions<'p>,
        failures: &'a mut Vec<Failure>,
        host: Value,
        cancelled: Status,
    ) -> Self {
        Self {
            b,
            plan: functions.plan,
            waiting: Waiting::new(functions.plan),
            functions,
            failures,
            host,
            threads: host,
            workers: 1.into(),
            device: None,
            strings: None,
            symbols: Vec::new(),
            homes: SecondaryMap::new(),
            planned: EntitySet::new(),
            cancelled,
            no_memory: None,
            launches: Vec::new(),
            sites: Vec::new(),
            records: None,
            is_timing: false,
        }
    }

    /// Writes each output's pointer and sizes to the table, and gives the number of these entries.
    fn report_outputs(&mut self, table: Value) -> usize {
        let (plan, mut fields) = (self.plan, Vec::new());
        for &output in &plan.outputs {
            fields.push(self.pointer(output));
            fields.extend(plan.buffers[output].shape.iter().map(|size| self.size_value(size)));
        }
        fields.iter().enumerate().for_each(|(number, &field)| self.b.store(field, table_entry(table, number)));
        fields.len()
    }

    fn require(&mut self, condition: Value, origin: &Origin, message: &str) {
        self.b.check(condition, register(self.failures, origin, message));
    }

    fn block(&mut self, steps: &'p [Step]) -> Block {
        let open = self.b.open_block();
        steps.iter().for_each(|step| self.step(step));
        self.b.close_block(open, &[])
    }

    fn look_for_cancellation(&mut self) {
        let flag = self.b.load(Type::I32, Access::at(self.host, std::mem::offset_of!(Host, cancelled) as i32));
        let zero = self.b.integer(Type::I32, 0);
        let wanted = self.b.compare(Compare::Equal, flag, zero);
        self.b.check(wanted, self.cancelled);
    }

    /// Reads the clock on every 16th trip, so that the host gets to notice a deadline in a loop of serial steps.
    fn pulse(&mut self, trip: &Size) {
        let (trip, mask) = (self.size_value(trip), self.b.index(15));
        let phase = self.b.binary(Binary::And, trip, mask);
        let clock = self.b.load(Type::PTR, Access::at(self.host, std::mem::offset_of!(Host, clock) as i32));
        let null = self.b.integer(Type::PTR, 0);
        let (due, has_clock) =
            (self.b.compare(Compare::Equal, phase, mask), self.b.compare(Compare::NotEqual, clock, null));
        let due = self.b.binary(Binary::And, due, has_clock);
        let open = self.b.open_block();
        let result = self.b.fresh(Type::I64);
        self.b.push(Statement::Host { host: self.host, call: HostCall::Clock { result } });
        let (then, otherwise) = (self.b.close_block(open, &[]), self.block(&[]));
        self.b.branch(due, then, otherwise);
    }

    fn step(&mut self, step: &'p Step) {
        let origin = &step.origin;
        match &step.action {
            Action::Run(call) => self.run(step, call),
            Action::Measure { symbol, from } => {
                let (number, var) = (self.scalar(*from, DType::I64), self.plan.facts.var(*symbol));
                let above_start = self.b.binary_with(Binary::Sub, number, var.start);
                let span = self.size_value(&(&var.end - var.start));
                let inside = self.b.compare(Compare::LessUnsigned, above_start, span);
                self.require(inside, origin, "a size that it computes is out of range");
                self.write(self.symbols[symbol.0 as usize], number);
                self.check_extents_of(&[*symbol]);
            }
            Action::Assert { condition, message } => {
                let holds = self.scalar(*condition, DType::Bool);
                self.require(holds, origin, message);
            }
            Action::Require { zero, message } => {
                let (number, zero) = (self.size_value(zero), self.b.index(0));
                let holds = self.b.compare(Compare::Equal, number, zero);
                self.require(holds, origin, message);
            }
            Action::Assign(sizes) => self.assign(sizes),
            Action::Allocate(id) | Action::Free(id) if self.planned.contains(*id) => {}
            Action::Allocate(id) => {
                let buffer = &self.plan.buffers[*id];
                let purpose = if buffer.storage == Storage::Output { Purpose::Output } else { Purpose::Temporary };
                let (previous, bytes) = (self.pointer(*id), memory::bytes(self, buffer, &self.workers.clone()));
                let memory = match buffer.space {
                    Space::Host => self.allocate(previous, &bytes, purpose, origin),
                    Space::Device | Space::Workgroup => self.allocate_on_device(previous, &bytes, origin),
                };
                self.write(self.home(*id), memory);
            }
            Action::Free(id) => self.free(*id),
            Action::Move { from, to } if self.planned.contains(*to) => {
                let (memory, spare) = (self.pointer(*from), self.pointer(*to));
                self.write(self.home(*to), memory);
                self.write(self.home(*from), spare);
            }
            Action::Move { from, to } => {
                let (memory, null) = (self.pointer(*from), self.b.integer(Type::PTR, 0));
                self.replace(*to, memory);
                self.write(self.home(*from), null);
            }
            Action::If { condition, then, otherwise } => {
                let condition = self.scalar(*condition, DType::Bool);
                let (then, otherwise) = (self.block(then), self.block(otherwise));
                self.b.branch(condition, then, otherwise);
            }
            Action::Loop { trips, limit, condition, body } => self.repeat(*trips, limit.as_ref(), *condition, body),
            Action::Probe(probe) => self.probe(*probe, origin),
            Action::Wait => self.wait(),
        }
    }

    fn run(&mut self, step: &'p Step, call: &Call) {
        let launcher = self.functions.launcher(step, call);
        let (Launcher { code, decisions, .. }, placement) = (&launcher, call.placement);
        let (code, decisions, origin) = (*code, *decisions, step.origin.clone());
        let (label, is_idle, symbols) = (self.plan.label(call), launcher.tasks.is(0), launcher.symbols.clone());
        self.launches.push(Launch { label, origin, code, decisions, placement, is_idle, symbols });
        if self.plan.kernel(call).text().is_some() {
            return self.apply_to_text(call, &step.origin);
        }
        let status_base = register_faults(self.failures, self.plan, call);
        if !matches!(code, Code::Function(_)) {
            return self.enqueue(call, &launcher, status_base);
        }
        // A step too short to share is too short to wait for.
        if decisions.threads.taken {
            self.look_for_cancellation();
        }
        let arguments = call.buffers.iter().map(|&id| self.pointer(id)).collect();
        let host = self.threads;
        launch(self, host, &launcher, arguments, status_base);
    }

    fn assign(&mut self, sizes: &[(Symbol, Size)]) {
        let numbers: Vec<Value> = sizes.iter().map(|(_, size)| self.size_value(size)).collect();
        sizes.iter().zip(numbers).for_each(|((symbol, _), number)| self.write(self.symbols[symbol.0 as usize], number));
        self.check_extents_of(&Vec::from_iter(sizes.iter().map(|&(symbol, _)| symbol)));
    }

    fn repeat(&mut self, trips: Symbol, limit: Option<&Size>, condition: Option<BufferId>, body: &'p [Step]) {
        let count = self.plan.facts.size(trips);
        let open = self.b.open_block();
        let mut going = match condition {
            Some(condition) => self.scalar(condition, DType::Bool),
            None => self.b.integer(Type::BOOL, 1),
        };
        if let Some(limit) = limit {
            let (count, limit) = (self.size_value(&count), self.size_value(limit));
            let below = self.b.compare(Compare::Less, count, limit);
            going = self.b.binary(Binary::And, going, below);
        }
        let test = self.b.close_block(open, &[going]);

        let open = self.b.open_block();
        self.pulse(&count);
        self.look_for_cancellation();
        self.make_room_for_records();
        body.iter().for_each(|step| self.step(step));
        self.assign(&[(trips, count + 1)]);
        let body = self.b.close_block(open, &[]);
        self.b.repeat_while(&[], &[], test, body);
    }
}

impl Variables for Entry<'_, '_> {
    fn builder(&mut self) -> &mut Builder {
        &mut self.b
    }

    fn variable(&mut self, var: &Var) -> Index {
        let Name::Symbol(symbol) = var.name else { unreachable!("{} is used outside its kernel", var.name) };
        self.read(self.symbols[symbol.0 as usize], Type::I64).into()
    }
}
