//! The plan itself as a function: its size arithmetic, its memory, its control flow and its launches.

mod launch;
mod memory;
mod records;
mod setup;

use cranelift_entity::SecondaryMap;
use vitric_graph::{DType, Source};
use vitric_kernel::{Access, Binary, Block, Builder, Compare, Function, Type, Value};
use vitric_pass::Origin;
use vitric_plan::{Action, BufferId, Call, Plan, Step, Storage};
use vitric_runtime::{Host, Purpose, Status};
use vitric_size::{Name, Size, Symbol, Var};

pub use launch::Failure;
pub use records::Site;
pub use setup::setup;

use self::launch::{launch, register, register_faults};
use self::records::Records;
use crate::functions::{Functions, Launcher};
use crate::index::{Index, Variables};
use crate::module::Launch;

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
    symbols: Vec<Home>,
    homes: SecondaryMap<BufferId, Option<Home>>,
    cancelled: Status,
    launches: Vec<Launch>,
    sites: Vec<Site>,
    records: Option<Records>,
}

fn table_entry(table: Value, number: usize) -> Access {
    Access::at(table, 8 * number as i32)
}

pub fn entry(functions: &mut Functions<'_>, failures: &mut Vec<Failure>) -> (Function, Vec<Launch>, Option<Vec<Site>>) {
    let plan = functions.plan;
    let mut b = Builder::new("entry", Origin::default());
    let [host, inputs, symbols, constants, results] = [(); 5].map(|()| b.param(Type::PTR));
    let mut symbol_home = |(symbol, source): (Symbol, Source)| match source {
        Source::Computed => None,
        _ => Some(Home::Fixed(b.load(Type::I64, table_entry(symbols, symbol.0 as usize)))),
    };
    let given: Vec<_> = plan.facts.symbols().map(&mut symbol_home).collect();
    let cancelled = register(failures, &Origin::default(), "the run was cancelled");
    let (symbols, homes, launches, sites, records) = Default::default();
    let mut entry = Entry { b, plan, functions, failures, host, symbols, homes, cancelled, launches, sites, records };
    entry.lay_out(given, inputs, constants);
    plan.body.iter().for_each(|step| entry.step(step));

    let mut filled = 0..;
    for &output in &plan.outputs {
        let mut fields = vec![entry.pointer(output)];
        fields.extend(plan.buffers[output].shape.iter().map(|size| entry.size_value(size)));
        fields
            .into_iter()
            .zip(&mut filled)
            .for_each(|(field, number)| entry.b.store(field, table_entry(results, number)));
    }
    for (field, number) in entry.profile_fields().into_iter().zip(filled) {
        entry.b.store(field, table_entry(results, number));
    }
    (entry.b.finish(), entry.launches, entry.records.map(|_| entry.sites))
}

impl<'p> Entry<'_, 'p> {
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
            Action::Allocate(id) => {
                let buffer = &self.plan.buffers[*id];
                let purpose = if buffer.storage == Storage::Output { Purpose::Output } else { Purpose::Temporary };
                let (previous, bytes) = (self.pointer(*id), self.bytes(buffer));
                let memory = self.allocate(previous, &bytes, purpose, origin);
                self.write(self.home(*id), memory);
            }
            Action::Free(id) => {
                let null = self.b.integer(Type::PTR, 0);
                self.replace(*id, null);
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
        }
    }

    fn run(&mut self, step: &'p Step, call: &Call) {
        let launcher = self.functions.launcher(step, call);
        let Launcher { function, decisions, .. } = launcher;
        let (label, is_idle) = (self.plan.label(call), launcher.tasks.is(0));
        self.launches.push(Launch { label, origin: step.origin.clone(), function, decisions, is_idle });
        // A step too short to share is too short to wait for.
        if !launcher.tasks.at_most(1) {
            self.look_for_cancellation();
        }
        let arguments = call.buffers.iter().map(|&id| self.pointer(id)).collect();
        let (host, status_base) = (self.host, register_faults(self.failures, self.plan, call));
        launch(self, host, &launcher, arguments, status_base);
    }

    fn assign(&mut self, sizes: &[(Symbol, Size)]) {
        let numbers: Vec<Value> = sizes.iter().map(|(_, size)| self.size_value(size)).collect();
        sizes.iter().zip(numbers).for_each(|((symbol, _), number)| self.write(self.symbols[symbol.0 as usize], number));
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
