//! Writes a function statement by statement. It infers types and nests blocks, and leaves all else to the simplifier.

use cranelift_entity::PrimaryMap;
use vitric_abi::Status;
use vitric_pass::Origin;

use crate::{Access, Binary, Block, Carried, Compare, Convert, Expr, Function, Scalar, Statement, Type, Unary};
use crate::{Value, Values, Workgroup};

pub struct Builder {
    function: Function,
    /// The statements of the innermost open block.
    statements: Vec<Statement>,
    /// Otherwise [`Builder::mul_add`] writes a product and a sum.
    pub has_mul_add: bool,
}

/// A block that is being written. It holds the statements of the block around it.
#[must_use]
pub struct OpenBlock(Vec<Statement>);

/// A `For` whose body is being written.
#[must_use]
pub struct OpenLoop {
    pub index: Value,
    /// The carried values, as the body sees them.
    pub current: Values,
    initial: Values,
    start: Value,
    end: Value,
    step: i32,
    body: OpenBlock,
}

impl Builder {
    pub fn new(name: impl Into<String>, origin: Origin) -> Self {
        let mut types = PrimaryMap::new();
        let (task, worker) = (types.push(Type::I64), types.push(Type::I64));
        let function = Function {
            name: name.into(),
            origin,
            params: Vec::new(),
            task,
            worker,
            workgroup: None,
            body: Block::default(),
            types,
            slots: PrimaryMap::new(),
            labels: Default::default(),
        };
        Self::reopen(function)
    }

    /// For writing a function's body anew. Its values and slots stay.
    pub(crate) fn reopen(function: Function) -> Self {
        Self { function, statements: Vec::new(), has_mul_add: true }
    }

    pub fn finish(mut self) -> Function {
        self.function.body.statements = self.statements;
        self.function
    }

    pub fn make_shader(&mut self, workgroup: Workgroup) {
        self.function.workgroup = Some(workgroup);
    }

    /// Appends a parameter. Parameters are visible everywhere, whenever they are added.
    pub fn param(&mut self, ty: Type) -> Value {
        let value = self.fresh(ty);
        self.function.params.push(value);
        value
    }

    pub fn task(&self) -> Value {
        self.function.task
    }

    pub fn worker(&self) -> Value {
        self.function.worker
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.function.types[value]
    }

    /// A value that a statement given to [`Builder::push`] must define.
    pub fn fresh(&mut self, ty: Type) -> Value {
        self.function.types.push(ty)
    }

    pub fn label(&mut self, value: Value, label: &'static str) {
        self.function.labels.push((value, label));
    }

    pub fn push(&mut self, statement: Statement) {
        self.statements.push(statement);
    }

    pub fn define(&mut self, ty: Type, expr: Expr) -> Value {
        let value = self.fresh(ty);
        self.push(Statement::Let(value, expr));
        value
    }

    pub fn index(&mut self, number: i64) -> Value {
        self.integer(Type::I64, number)
    }

    /// A constant of an integer, `Bool` or pointer type.
    pub fn integer(&mut self, ty: Type, number: i64) -> Value {
        let bits = if ty.scalar == Scalar::I32 { u64::from(number as u32) } else { number as u64 };
        self.define(ty, Expr::Const(bits))
    }

    pub fn float(&mut self, ty: Type, number: f64) -> Value {
        let bits = if ty.scalar == Scalar::F32 { u64::from((number as f32).to_bits()) } else { number.to_bits() };
        self.define(ty, Expr::Const(bits))
    }

    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        self.define(self.type_of(a), Expr::Unary(op, a))
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.define(self.type_of(a), Expr::Binary(op, a, b))
    }

    pub fn add(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::Add, a, b)
    }

    pub fn sub(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::Sub, a, b)
    }

    pub fn mul(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::Mul, a, b)
    }

    /// `a` with an integer constant of its own type on the right.
    pub fn binary_with(&mut self, op: Binary, a: Value, number: i64) -> Value {
        let b = self.integer(self.type_of(a), number);
        self.binary(op, a, b)
    }

    pub fn mul_add(&mut self, a: Value, b: Value, c: Value) -> Value {
        if self.has_mul_add {
            return self.define(self.type_of(a), Expr::MulAdd(a, b, c));
        }
        let product = self.mul(a, b);
        self.add(product, c)
    }

    pub fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        self.define(self.type_of(a).with_scalar(Scalar::Bool), Expr::Compare(op, a, b))
    }

    pub fn convert(&mut self, how: Convert, a: Value, to: Scalar) -> Value {
        self.define(self.type_of(a).with_scalar(to), Expr::Convert(how, a))
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.define(self.type_of(then), Expr::Select(condition, then, otherwise))
    }

    pub fn offset(&mut self, pointer: Value, bytes: Value) -> Value {
        self.define(Type::PTR, Expr::Offset(pointer, bytes))
    }

    /// `value` itself, where it already has that many lanes.
    pub fn splat(&mut self, value: Value, lanes: u8) -> Value {
        let ty = self.type_of(value);
        if ty.lanes == lanes { value } else { self.define(ty.with_lanes(lanes), Expr::Splat(value)) }
    }

    /// The address of a new stack slot.
    pub fn slot(&mut self, bytes: u32) -> Value {
        let slot = self.function.slots.push(bytes);
        self.define(Type::PTR, Expr::Slot(slot))
    }

    pub fn load(&mut self, ty: Type, access: Access) -> Value {
        let value = self.fresh(ty);
        self.push(Statement::Load(value, access));
        value
    }

    pub fn store(&mut self, value: Value, access: Access) {
        self.push(Statement::Store(value, access));
    }

    pub fn check(&mut self, condition: Value, status: Status) {
        self.push(Statement::Check { condition, status });
    }

    /// Statements go into a new block until it is closed.
    pub fn open_block(&mut self) -> OpenBlock {
        OpenBlock(std::mem::take(&mut self.statements))
    }

    pub fn close_block(&mut self, open: OpenBlock, yields: &[Value]) -> Block {
        Block { statements: std::mem::replace(&mut self.statements, open.0), yields: yields.into() }
    }

    pub fn open_loop(&mut self, start: Value, end: Value, step: i32, initial: &[Value]) -> OpenLoop {
        let (index, current) = (self.fresh(Type::I64), self.fresh_like(initial));
        OpenLoop { index, current, initial: initial.into(), start, end, step, body: self.open_block() }
    }

    /// Returns the carried values as the loop leaves them.
    pub fn close_loop(&mut self, open: OpenLoop, next: &[Value]) -> Values {
        let OpenLoop { index, current, initial, start, end, step, body } = open;
        let body = self.close_block(body, next);
        let (carried, results) = self.carry(&initial, &current);
        self.push(Statement::For { index, start, end, step, carried, body });
        results
    }

    /// Appends a `While` whose blocks were written over `current`, which came from [`Builder::fresh_like`].
    pub fn repeat_while(&mut self, initial: &[Value], current: &[Value], test: Block, body: Block) -> Values {
        let (carried, results) = self.carry(initial, current);
        self.push(Statement::While { carried, test, body });
        results
    }

    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block) -> Values {
        let results = self.fresh_like(&then.yields);
        self.push(Statement::If { condition, then, otherwise, results: results.clone() });
        results
    }

    pub fn fresh_like(&mut self, values: &[Value]) -> Values {
        values.iter().map(|&value| self.fresh(self.type_of(value))).collect()
    }

    fn carry(&mut self, initial: &[Value], current: &[Value]) -> (Vec<Carried>, Values) {
        let results = self.fresh_like(initial);
        let carried = (0..initial.len())
            .map(|i| Carried { initial: initial[i], current: current[i], result: results[i] })
            .collect();
        (carried, results)
    }
}
