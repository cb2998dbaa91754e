//! What one function does with addresses, found by running it on symbols.

mod bounds;
mod control;
mod form;
mod numbers;
mod offset;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use vitric_kernel::{Access, Block, Expr, Function, FunctionId, HostCall, Slot, Statement, Type, Value};
use vitric_size::range::{ANY, Range};
use vitric_size::{Size, Var};

pub use self::form::{Form, Operator};
use self::offset::Constraints;
pub use self::offset::{Digit, Offset};
use crate::Primitive;

/// A pointer that is not worked out from another of the function's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Base(u32);
entity_impl!(Base, "base");

#[derive(Clone)]
pub enum Source {
    Null,
    Param(usize),
    Slot(Slot),
    Allocated {
        bytes: Size,
    },
    /// By the access of this number.
    Loaded(usize),
    /// An address that a launching function works out once, to hand to kernels. That is all that marks a buffer.
    Buffer(Address),
    /// One of several, as a branch or a loop has it.
    Either(Vec<Address>),
}

#[derive(Clone)]
pub struct Address {
    pub base: Base,
    /// `None` in code that cannot be reached.
    pub offset: Option<Offset>,
}

impl Address {
    pub fn known(&self) -> Option<i64> {
        self.offset.as_ref()?.known()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Loop,
    /// Its loop ends at a size that a run decides.
    OpenLoop,
    /// A parameter, or a size that one points to.
    Given,
    /// Read from memory, or worked out in a way that is not followed.
    Data,
}

pub struct Variable {
    pub role: Role,
    /// `None` where no value of the function is just this, as for the trips of a loop that takes long steps.
    pub value: Option<Value>,
    /// It comes from data, and a check or a branch has tested it.
    pub is_tested: bool,
}

/// A load or a store.
pub struct Touch {
    pub address: Address,
    pub primitive: Primitive,
    pub lanes: i64,
    /// One past the last byte that it can touch.
    pub end: i64,
    /// A bound on the same, as an expression in the sizes that a run decides and the loops over them.
    pub end_size: Size,
    pub is_store: bool,
    /// The pointer that it stores.
    pub stored: Option<Address>,
    pub is_guarded: bool,
    /// It moves with a loop whose length a run decides.
    pub is_open: bool,
    pub time: u32,
}

#[derive(Clone)]
pub enum Argument {
    Pointer(Address),
    Number(Given),
}

/// All that a function may assume of a number that it is given.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Given {
    pub range: Range,
    pub is_tested: bool,
}

impl Given {
    pub const ANY: Self = Self { range: ANY, is_tested: false };
}

/// A function, and what it is given. For a pointer, that is about the numbers that it points to.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Invocation {
    pub function: FunctionId,
    pub given: Vec<Given>,
    pub tasks: i64,
    pub workers: i64,
}

pub struct Call {
    pub invocation: Invocation,
    pub arguments: Vec<Argument>,
    pub time: u32,
}

#[derive(Default)]
pub struct Trace {
    pub variables: Vec<Variable>,
    /// The variable of each parameter that is a number and not a constant.
    pub given: Vec<Option<Var>>,
    /// Those of the parameters come first.
    pub bases: PrimaryMap<Base, (Value, Source)>,
    /// In the order of [`Block::walk`], as are the calls.
    pub touches: Vec<Touch>,
    pub calls: Vec<Call>,
    /// The times at which each loop begins and ends, inner loops first.
    pub loops: Vec<(u32, u32)>,
}

#[derive(Clone, Default, PartialEq)]
enum Meaning {
    #[default]
    Other,
    Number(Size),
    Pointer(Base, Size),
}

struct Tracer<'a> {
    function: &'a Function,
    trace: Trace,
    meanings: SecondaryMap<Value, Meaning>,
    definitions: SecondaryMap<Value, Option<&'a Expr>>,
    constraints: Constraints,
    /// The meanings that tests have narrowed, to be put back when their block ends.
    narrowed: Vec<(Value, Meaning)>,
    /// In a trial of a loop's body, which finds what its trips add to the carried values, nothing is recorded.
    is_trial: bool,
    launches: bool,
    invocation: &'a Invocation,
    time: u32,
}

/// Whether the function launches others.
pub fn launches(function: &Function) -> bool {
    let mut any = false;
    function.body.walk(&mut |statement| any |= matches!(statement, Statement::Launch { .. }));
    any
}

impl Trace {
    pub fn new(function: &Function, invocation: &Invocation) -> Self {
        let (launches, workers) = (launches(function), invocation.workers);
        let mut tracer = Tracer {
            function,
            trace: Trace::default(),
            meanings: SecondaryMap::new(),
            definitions: SecondaryMap::new(),
            constraints: Constraints::default(),
            narrowed: Vec::new(),
            is_trial: false,
            launches,
            invocation,
            time: 0,
        };
        for (number, (&param, given)) in function.params.iter().zip(&invocation.given).enumerate() {
            if function.types[param] == Type::PTR {
                tracer.new_base(param, Source::Param(number));
                tracer.trace.given.push(None);
                continue;
            }
            let size = tracer.variable(Role::Given, Some(param), given.range);
            tracer.trace.given.push(size.as_var().cloned());
            size.each_var(&mut |var| tracer.trace.variables[form::number_of(var) as usize].is_tested = given.is_tested);
            tracer.meanings[param] = Meaning::Number(size);
        }
        let sharing = if invocation.tasks > 1 { workers } else { 1 };
        for (value, count) in [(function.task, invocation.tasks), (function.worker, sharing)] {
            tracer.meanings[value] = Meaning::Number(tracer.variable(Role::Loop, Some(value), (0, count.max(1) - 1)));
        }
        tracer.statements(&function.body);
        tracer.trace
    }
}

impl<'a> Tracer<'a> {
    fn statements(&mut self, block: &'a Block) {
        for statement in &block.statements {
            self.time += 1;
            match *statement {
                Statement::Let(value, ref expr) => self.define(value, expr),
                Statement::Load(value, access) => self.load(value, access),
                Statement::Store(value, access) => self.touch(value, access, true),
                Statement::For { .. } | Statement::While { .. } => self.repeat(statement),
                Statement::If { condition, ref then, ref otherwise, ref results } => {
                    self.branch(condition, [then, otherwise], results);
                }
                Statement::Check { condition, .. } => self.assume(condition, true),
                Statement::Launch { kernel, ref arguments, tasks, .. } => self.launch(kernel, arguments, tasks),
                Statement::Host { call: HostCall::Allocate { result, bytes, .. }, .. } => {
                    self.new_base(result, Source::Allocated { bytes: self.number(bytes) });
                }
                Statement::Host { call: HostCall::Clock { result } | HostCall::Request { result, .. }, .. } => {
                    self.unknown(result);
                }
                Statement::Collective(_) => unreachable!("no function launches a shader"),
                Statement::Host { call: HostCall::Free { .. }, .. } | Statement::Prefetch { .. } => {}
            }
        }
    }

    fn new_base(&mut self, value: Value, source: Source) -> Base {
        let base = self.trace.bases.push((value, source));
        self.meanings[value] = Meaning::Pointer(base, Size::ZERO);
        base
    }

    fn pointer(&self, value: Value) -> (Base, Size) {
        let Meaning::Pointer(base, offset) = &self.meanings[value] else { unreachable!("{value} is a pointer") };
        (*base, offset.clone())
    }

    fn address(&mut self, (base, offset): (Base, Size)) -> Address {
        Address {
            base,
            offset: if self.is_trial { None } else { self.constraints.offset(&offset, &self.trace.variables) },
        }
    }

    fn define(&mut self, value: Value, expr: &'a Expr) {
        self.definitions[value] = Some(expr);
        match (self.function.types[value], expr) {
            (Type::I64, _) => self.meanings[value] = Meaning::Number(self.evaluate(value, expr)),
            (Type::PTR, &Expr::Slot(slot)) => _ = self.new_base(value, Source::Slot(slot)),
            (Type::PTR, &Expr::Offset(pointer, bytes)) => self.step(value, pointer, bytes),
            (Type::PTR, &Expr::Select(_, a, b)) => {
                let sources = [a, b].map(|it| self.address(self.pointer(it)));
                self.new_base(value, Source::Either(sources.into()));
            }
            (Type::PTR, _) => _ = self.new_base(value, Source::Null),
            _ => {}
        }
    }

    fn step(&mut self, value: Value, pointer: Value, bytes: Value) {
        let (base, before) = self.pointer(pointer);
        let is_arena =
            matches!(self.trace.bases[base].1, Source::Param(_) | Source::Allocated { .. } | Source::Loaded(_));
        if self.launches && is_arena {
            let address = self.address((base, before + self.number(bytes)));
            self.new_base(value, Source::Buffer(address));
        } else {
            self.meanings[value] = Meaning::Pointer(base, before + self.number(bytes));
        }
    }

    fn load(&mut self, value: Value, access: Access) {
        let number = self.trace.touches.len();
        self.touch(value, access, false);
        match self.function.types[value] {
            Type::PTR => _ = self.new_base(value, Source::Loaded(number)),
            Type::I64 => {
                let (role, range) = match self.trace.bases[self.pointer(access.pointer).0].1 {
                    Source::Param(at) if self.invocation.given[at] != Given::ANY => {
                        (Role::Given, self.invocation.given[at].range)
                    }
                    _ => (Role::Data, ANY),
                };
                self.meanings[value] = Meaning::Number(self.variable(role, Some(value), range));
            }
            _ => {}
        }
    }

    fn touch(&mut self, value: Value, access: Access, is_store: bool) {
        if self.is_trial {
            return;
        }
        let (ty, (base, offset)) = (self.function.types[value], self.pointer(access.pointer));
        let (primitive, offset) = (Primitive::of(ty.scalar, access.width), offset + i64::from(access.offset));
        let count = access.count.map_or(i64::from(ty.lanes).into(), |count| self.number(count));
        let lanes = self.constraints.range(&Form::of(&count)).map_or(1, |range| range.1.clamp(1, ty.lanes.into()));
        let end_size = &offset + count * primitive.bytes();
        let end = self.constraints.range(&Form::of(&end_size)).map_or(0, |range| range.1);
        let end_size = self.with_fixed_part_at_most(&end_size);
        let stored = (is_store && ty == Type::PTR).then(|| self.address(self.pointer(value)));
        let role = |var: &Var| self.trace.variables[form::number_of(var) as usize].role;
        let is_open = offset.any_var(&mut |var| role(var) == Role::OpenLoop);
        let (is_guarded, address) = (self.is_tested(&offset), self.address((base, offset)));
        let time = self.time;
        self.trace.touches.push(Touch {
            address,
            primitive,
            lanes,
            end,
            end_size,
            is_store,
            stored,
            is_guarded,
            is_open,
            time,
        });
    }

    /// The search bounds the loops of fixed lengths more tightly than algebra could, since it knows their tails.
    fn with_fixed_part_at_most(&mut self, size: &Size) -> Size {
        let mut is_open = |var: &Var| self.trace.variables[form::number_of(var) as usize].role != Role::Loop;
        let terms = size.terms().iter().filter(|term| term.factors.iter().any(|atom| atom.any_var(&mut is_open)));
        let open: Size = terms.cloned().collect();
        let fixed = self.constraints.range(&Form::of(&(size - &open)));
        open + fixed.map_or(0, |range| range.1)
    }

    fn is_tested(&self, size: &Size) -> bool {
        size.any_var(&mut |var| self.trace.variables[form::number_of(var) as usize].is_tested)
    }

    fn launch(&mut self, function: FunctionId, values: &[Value], tasks: Option<Value>) {
        if self.is_trial {
            return;
        }
        let argument = |&value: &Value| match self.function.types[value] {
            Type::PTR => Argument::Pointer(self.address(self.pointer(value))),
            _ => {
                let size = self.exact(value);
                let range = self.constraints.range(&Form::of(&size)).unwrap_or(ANY);
                Argument::Number(Given { range, is_tested: self.is_tested(&size) })
            }
        };
        let arguments: Vec<Argument> = values.iter().map(argument).collect();
        let given = arguments.iter().map(|it| if let Argument::Number(given) = it { *given } else { Given::ANY });
        let tasks = tasks.map_or(1, |tasks| self.exact(tasks).range().1);
        let invocation = Invocation { function, given: given.collect(), tasks, workers: self.invocation.workers };
        self.trace.calls.push(Call { invocation, arguments, time: self.time });
    }
}
