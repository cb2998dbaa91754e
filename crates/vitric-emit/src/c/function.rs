//! One function's body: its variables, and its statements other than control flow.
//!
//! A value that is used once waits, and is written where it is used. One that reads memory waits no longer than to the
//! next statement that may write it.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use vitric_kernel::{Block, Compare, Expr, Function, FunctionId, HostCall, Scalar, Slot, Statement, Type, Value};
use vitric_recover::{Parameter, Routine, Types};
use vitric_size::range::{INT32, intersection, is_within};

use super::code::{Binding, Code, Pointer};
use super::file::File;
use super::operations::{constant, primitive};
use super::uses::{Use, uses};

/// Parameters that are longer together get a line each.
const LONGEST_HEAD: usize = 80;
const LONGEST_PARAMETER: usize = 24;
/// The variable that holds what a call has returned.
pub const STATUS: &str = "status";

pub struct Printer<'a, 'f> {
    pub(super) file: &'a mut File<'f>,
    pub(super) types: &'f Types,
    pub(super) routine: &'f Routine,
    pub(super) function: &'f Function,
    pub(super) uses: SecondaryMap<Value, Use>,
    /// It runs a plan, so its arithmetic is on sizes that have been checked.
    pub(super) is_plan: bool,
    pub(super) codes: FxHashMap<Value, Code>,
    /// The values whose variables change.
    pub(super) variables: EntitySet<Value>,
    /// The values that wait and read memory.
    loads: Vec<Value>,
    /// Conditions that bound a value from 0 to below another.
    bounds: FxHashMap<Value, (Value, i64)>,
    /// The variables that are in scope.
    pub(super) names: Vec<String>,
    temporaries: usize,
    pub(super) depth: usize,
    pub(super) text: String,
}

/// Gives the whole definition.
pub fn print(file: &mut File<'_>, id: FunctionId) -> String {
    let (listing, head) = (file.listing, file.heads[id].clone());
    let (function, routine) = (&listing.module.functions[id], &listing.routines[id]);
    let (types, uses, is_plan) = (&listing.types, uses(function, routine), file.plans.contains(&routine.original));
    let mut printer = Printer {
        file,
        types,
        routine,
        function,
        uses,
        is_plan,
        codes: FxHashMap::default(),
        variables: EntitySet::new(),
        loads: Vec::new(),
        bounds: FxHashMap::default(),
        names: Vec::new(),
        temporaries: 0,
        depth: 1,
        text: String::new(),
    };
    [function.task, function.worker].into_iter().for_each(|it| _ = printer.codes.insert(it, Code::integer(0)));
    let passed = head.parameters.iter().map(|it| printer.declare_parameter(it.at, it.pointer, it.hint.as_deref()));
    let parameters = match Vec::from_iter(passed) {
        none if none.is_empty() => "void".into(),
        few if few.join(", ").len() <= LONGEST_HEAD => few.join(", "),
        many => format!(
            "
    {}",
            many.join(
                ",
    "
            )
        ),
    };
    printer.declare_slots();
    printer.statements(&function.body);
    if head.can_fail {
        printer.line("return 0;");
    }
    let comment = super::file::comment(&routine.description);
    format!(
        "{comment}static {} {}({parameters}) {{\n{}}}\n",
        if head.can_fail { "int" } else { "void" },
        head.name,
        printer.text
    )
}

impl<'f> Printer<'_, 'f> {
    pub(super) fn scalar(&self, value: Value) -> Scalar {
        self.function.types[value].scalar
    }

    pub(super) fn parameter(&self, value: Value) -> Option<&'f Parameter> {
        self.function.params.iter().position(|&it| it == value).map(|at| &self.routine.parameters[at])
    }

    pub(super) fn line(&mut self, line: &str) {
        self.text += &format!("{:indent$}{line}\n", "", indent = 4 * self.depth);
    }

    pub(super) fn is_free(&self, name: &str) -> bool {
        !self.names.iter().any(|it| it == name) && !self.file.is_taken(name)
    }

    /// A new variable, in scope until the block ends.
    pub(super) fn name(&mut self, stem: Option<&str>) -> String {
        let (first, stem) = (stem.map(String::from), stem.unwrap_or("v"));
        let from = if first.is_some() { 2 } else { self.temporaries + 1 };
        self.temporaries += usize::from(first.is_none());
        let link = if stem.ends_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
        let mut candidates = first.into_iter().chain((from..).map(|number| format!("{stem}{link}{number}")));
        self.names.push_mut(candidates.find(|name| self.is_free(name)).expect("the numbers are endless")).clone()
    }

    pub(super) fn label(&self, value: Value) -> Option<&'f str> {
        let label = self.function.labels.iter().find(|it| it.0 == value).map(|it| it.1);
        label.or_else(|| self.routine.names.get(&value).map(String::as_str))
    }

    /// Declares `name` to have the type of a value.
    pub(super) fn typed(&self, value: Value, pointer: Pointer, name: &str) -> String {
        match self.scalar(value) {
            Scalar::Ptr => pointer.declare(self.types, name),
            Scalar::Bool => format!("bool {name}"),
            scalar => format!("{} {name}", primitive(scalar).name()),
        }
    }

    fn declare_parameter(&mut self, at: usize, pointer: Pointer, hint: Option<&str>) -> String {
        let (value, parameter) = (self.function.params[at], &self.routine.parameters[at]);
        let short = (!parameter.name.is_empty()).then(|| last_words(&parameter.name));
        let name = self.name(short.as_deref().or(hint).or(Some("n")));
        let is_narrow = self.scalar(value) == Scalar::I64 && is_within(parameter.range, INT32);
        self.codes.insert(value, Code { pointer, is_narrow, range: parameter.range, ..Code::atom(&name) });
        if is_narrow { format!("long {name}") } else { self.typed(value, pointer, &name) }
    }

    /// A slot lasts as long as the call, wherever its address is taken.
    fn declare_slots(&mut self) {
        let mut slots: Vec<(Value, Slot)> = Vec::new();
        self.function.body.walk(&mut |statement| {
            if let Statement::Let(value, Expr::Slot(slot)) = *statement {
                slots.push((value, slot));
            }
        });
        for (value, slot) in slots {
            let (name, target) = (self.name(self.label(value).or(Some("local"))), self.uses[value].target);
            let size = target.and_then(|it| self.types.size(it)).unwrap_or(1) as u32;
            let declarator = format!("{name}[{}]", self.function.slots[slot].div_ceil(size).max(1));
            let declaration =
                target.map_or(format!("unsigned char {declarator}"), |it| self.types.declare(it, &declarator));
            self.line(&format!("{declaration};"));
            let array = Code { pointer: Pointer { target, is_const: false }, ..Code::atom(name) };
            self.codes.insert(value, if target.is_some() { array } else { array.cast("void *") });
        }
    }

    /// The expression for one use of a value.
    pub(super) fn take(&mut self, value: Value) -> Code {
        self.loads.retain(|&it| it != value);
        match self.routine.places.get(&value) {
            Some((anchor, place)) => self.address_of(*anchor, place),
            None => self.codes[&value].clone(),
        }
    }

    /// Gives a value a variable that never changes.
    pub(super) fn declare(&mut self, value: Value, code: Code) -> Code {
        let hint = self.label(value).map(String::from).or_else(|| self.file.hints.get(&code.text).cloned());
        self.declare_as(hint.as_deref(), value, code)
    }

    pub(super) fn declare_as(&mut self, stem: Option<&str>, value: Value, code: Code) -> Code {
        let (name, scalar) = (self.name(stem), self.scalar(value));
        let pointer = Pointer { target: self.uses[value].target, is_const: code.pointer.is_const };
        let is_narrow = scalar == Scalar::I64 && is_within(code.range, INT32);
        self.line(&match scalar {
            Scalar::Ptr => {
                format!("{} = {};", pointer.declare(self.types, &name), code.pointing(pointer, self.types).text)
            }
            _ if is_narrow => format!("const long {name} = {};", code.text),
            _ => format!("const {} = {};", self.typed(value, pointer, &name), code.text),
        });
        let variable = Code { range: code.range, is_narrow, pointer, ..Code::atom(name) };
        self.codes.insert(value, variable.clone());
        variable
    }

    fn define(&mut self, value: Value, code: Code) {
        if self.uses[value].is_single() {
            self.loads.extend(code.reads_memory.then_some(value));
            self.codes.insert(value, code);
        } else {
            self.declare(value, code);
        }
    }

    /// Ahead of a statement that may write memory.
    pub(super) fn settle_loads(&mut self) {
        for value in std::mem::take(&mut self.loads) {
            self.declare(value, self.codes[&value].clone());
        }
    }

    pub(super) fn statements(&mut self, block: &Block) {
        for statement in &block.statements {
            match *statement {
                Statement::Let(value, ref expr) => self.let_statement(value, expr),
                Statement::Load(value, access) => {
                    let code = self.load(value, access);
                    self.define(value, code);
                }
                Statement::Store(value, access) => {
                    let line = self.store(value, access);
                    self.settle_loads();
                    self.line(&line);
                }
                Statement::Prefetch { pointer, .. } => {
                    let unused = self.take(pointer).cast("void");
                    self.line(&format!("{};", unused.text));
                }
                Statement::For { .. } | Statement::While { .. } | Statement::If { .. } => self.control(statement),
                Statement::Check { condition, status } => self.check(condition, status),
                Statement::Launch { kernel, ref arguments, tasks, status_base, .. } => {
                    assert!(tasks.is_none(), "source code runs on one thread");
                    self.launch(kernel, arguments, status_base);
                }
                Statement::Host { host, call } => self.call_host(host, call),
                Statement::Collective(_) => unreachable!("source code has no shaders"),
            }
        }
    }

    fn let_statement(&mut self, value: Value, expr: &Expr) {
        match *expr {
            Expr::Const(bits) => _ = self.codes.insert(value, constant(self.scalar(value), bits)),
            Expr::Slot(_) => {}
            // Had anything been read there, it would have a place.
            Expr::Offset(base, _) if self.parameter(base).is_some_and(|it| self.file.is_built_in(it)) => {
                self.codes.insert(value, constant(Scalar::Ptr, 0));
            }
            _ if self.routine.places.contains_key(&value) => {}
            _ => {
                if let Expr::Compare(Compare::LessUnsigned, index, end) = *expr
                    && let (0.., most @ 1..) = self.codes[&end].range
                {
                    self.bounds.insert(value, (index, most - 1));
                }
                let code = self.operation(self.scalar(value), expr);
                // A buffer's name says more than its address does.
                if matches!(expr, Expr::Offset(..)) && self.routine.names.contains_key(&value) {
                    self.declare(value, code);
                } else {
                    self.define(value, code);
                }
            }
        }
    }

    fn check(&mut self, condition: Value, status: u32) {
        let (fails, is_kernel) = (self.take(condition).negated(), self.routine.is_kernel);
        let name = super::interface::status_name(status).filter(|_| !is_kernel);
        self.line(&format!("if ({}) return {};", fails.text, name.map_or(status.to_string(), String::from)));
        // Within a block that may be skipped, the bound would outlast its reason.
        if let Some(&(index, most)) = self.bounds.get(&condition).filter(|_| self.depth == 1) {
            self.codes.entry(index).and_modify(|code| code.range = intersection(code.range, (0, most)));
        }
    }

    fn launch(&mut self, kernel: FunctionId, values: &[Value], status_base: u32) {
        let (head, mut arguments) = (self.file.heads[kernel].clone(), Vec::new());
        for (number, parameter) in head.parameters.iter().enumerate() {
            let (code, is_pointer) =
                (self.take(values[parameter.at]), self.function.types[values[parameter.at]] == Type::PTR);
            let hint = self.file.hints.get(&code.text).or_else(|| self.names.iter().find(|it| **it == code.text));
            self.file.heads[kernel].parameters[number].hint = hint.cloned();
            arguments.push(if is_pointer { code.pointing(parameter.pointer, self.types) } else { code });
        }
        self.settle_loads();
        let call = Code::call(&head.name, &Vec::from_iter(&arguments)).text;
        if !head.can_fail {
            return self.line(&format!("{call};"));
        }
        if !self.names.iter().any(|it| it == STATUS) {
            self.names.push(STATUS.into());
            self.line(&format!("int {STATUS};"));
        }
        let shift = if status_base == 0 { String::new() } else { format!(" + {status_base}") };
        self.line(&format!("if (({STATUS} = {call}) != 0) return {STATUS}{shift};"));
    }

    fn call_host(&mut self, host: Value, call: HostCall) {
        let host = self.codes[&host].clone();
        let (member, operands, purpose, result) = match call {
            HostCall::Allocate { result, previous, bytes, purpose } => {
                ("allocate", vec![previous, bytes], Some(purpose), Some(result))
            }
            HostCall::Free { block } => ("free", vec![block], None, None),
            HostCall::Clock { result } => ("clock", vec![], None, Some(result)),
            HostCall::Request { .. } => unreachable!("source code has no services"),
        };
        let mut arguments = vec![host.clone()];
        arguments.extend(operands.into_iter().map(|it| self.take(it).pointing(Pointer::default(), self.types)));
        arguments.extend(purpose.map(|it| Code::integer(it as i64)));
        self.settle_loads();
        let code = Code::call(&format!("{}->{member}", host.bound(Binding::Atom)), &Vec::from_iter(&arguments));
        match result.filter(|&it| !self.uses[it].is_unused()) {
            Some(result) => _ = self.declare(result, code),
            None => self.line(&format!("{};", code.text)),
        }
    }
}

/// Within one kernel, the end of a buffer's name tells it from the others.
fn last_words(name: &str) -> String {
    let begins_word = |&at: &usize| at == 0 || name[at - 1..].starts_with('_') && !name.as_bytes()[at].is_ascii_digit();
    let start = (name.len().saturating_sub(LONGEST_PARAMETER)..name.len()).find(begins_word).unwrap_or(0);
    if start == 0 { name.into() } else { super::identifier(&name[start..]) }
}
