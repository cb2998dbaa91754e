//! What instruction selection wants to know about a kernel's values before it reaches their uses.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use vitric_kernel::{Access, Block, Carried, Expr, Function, HostCall, Scalar, Statement, Type, Value, Width};

pub(crate) struct Definitions<'a> {
    function: &'a Function,
    values: SecondaryMap<Value, Definition<'a>>,
    /// The most arguments that any launch has.
    pub launch_arguments: usize,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Definition<'a> {
    pub expr: Option<&'a Expr>,
    pub load: Option<&'a Access>,
    /// The number of loops around its definition.
    pub depth: u32,
    pub uses: u32,
    /// The result of its last use, where that is an expression.
    pub last_user: PackedOption<Value>,
    /// Whether it is the count of an access.
    pub is_count: bool,
}

impl<'a> Definitions<'a> {
    pub fn new(function: &'a Function) -> Self {
        let values = SecondaryMap::with_capacity(function.types.len());
        let mut defs = Self { function, values, launch_arguments: 0 };
        defs.block(&function.body, 0);
        defs
    }

    pub fn of(&self, value: Value) -> &Definition<'a> {
        &self.values[value]
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function.types[value]
    }

    pub fn expr(&self, value: Value) -> Option<&'a Expr> {
        self.values[value].expr
    }

    /// The bits in each lane, where they are one constant.
    pub fn bits(&self, value: Value) -> Option<u64> {
        match *self.expr(value)? {
            Expr::Const(bits) => Some(bits),
            Expr::Splat(scalar) => self.bits(scalar),
            _ => None,
        }
    }

    /// [`Definitions::bits`], read as a signed number.
    pub fn integer(&self, value: Value) -> Option<i64> {
        let is_narrow = matches!(self.ty(value).scalar, Scalar::I32 | Scalar::F32);
        self.bits(value).map(|bits| if is_narrow { i64::from(bits as i32) } else { bits as i64 })
    }

    /// The lanes of a constant vector that is not made from one number.
    pub fn table(&self, value: Value) -> Option<Vec<u32>> {
        match self.expr(value)? {
            Expr::LaneNumbers => Some((0..self.ty(value).lanes.into()).collect()),
            Expr::Pack(lanes) => lanes.iter().map(|&lane| Some(self.bits(lane)? as u32)).collect(),
            _ => None,
        }
    }

    /// Whether its load has cleared the rest of its register.
    pub fn is_zero_extended(&self, value: Value) -> bool {
        self.values[value].load.is_some_and(|access| matches!(access.width, Width::U8 | Width::U16))
    }

    pub fn is_constant(&self, value: Value) -> bool {
        match self.expr(value) {
            Some(Expr::LaneNumbers) => true,
            Some(Expr::Pack(lanes)) => lanes.iter().all(|&lane| self.bits(lane).is_some()),
            _ => self.bits(value).is_some(),
        }
    }

    fn block(&mut self, block: &'a Block, depth: u32) {
        for statement in &block.statements {
            self.statement(statement, depth);
        }
        block.yields.iter().for_each(|&value| self.handed_on(value));
    }

    fn statement(&mut self, statement: &'a Statement, depth: u32) {
        match statement {
            Statement::Let(value, expr) => {
                expr.for_each_operand(|operand| self.read([operand], Some(*value)));
                self.values[*value] = Definition { expr: Some(expr), depth, ..Definition::default() };
            }
            Statement::Load(value, access) => {
                self.access(access);
                self.values[*value] = Definition { load: Some(access), depth, ..Definition::default() };
            }
            Statement::Store(value, access) => {
                self.access(access);
                self.read([*value], None);
            }
            Statement::Prefetch { pointer: value, .. } | Statement::Check { condition: value, .. } => {
                self.read([*value], None);
            }
            Statement::For { index, start, end, carried, body, .. } => {
                self.values[*index].depth = depth + 1;
                self.carry(carried, depth);
                self.block(body, depth + 1);
                self.read([*start, *end, *index], None);
            }
            Statement::While { carried, test, body } => {
                self.carry(carried, depth);
                self.block(test, depth + 1);
                self.block(body, depth + 1);
            }
            Statement::If { condition, then, otherwise, results } => {
                self.read([*condition], None);
                self.block(then, depth);
                self.block(otherwise, depth);
                results.iter().for_each(|&result| self.values[result].depth = depth);
            }
            Statement::Launch { host, arguments, tasks, .. } => {
                self.launch_arguments = self.launch_arguments.max(arguments.len());
                self.read(arguments.iter().chain([host]).chain(tasks).copied(), None);
            }
            Statement::Host { host, call } => {
                self.read([*host], None);
                match *call {
                    HostCall::Allocate { result, previous, bytes, .. } => {
                        self.read([previous, bytes], None);
                        self.values[result].depth = depth;
                    }
                    HostCall::Free { block } => self.read([block], None),
                    HostCall::Clock { result } => self.values[result].depth = depth,
                    HostCall::Request { result, words, .. } => {
                        self.read([words], None);
                        self.values[result].depth = depth;
                    }
                }
            }
            Statement::Collective(_) => unreachable!("a shader has a back end of its own"),
        }
    }

    fn access(&mut self, access: &Access) {
        self.read([access.pointer].into_iter().chain(access.count), None);
        if let Some(count) = access.count {
            self.values[count].is_count = true;
        }
    }

    fn carry(&mut self, carried: &[Carried], depth: u32) {
        for carried in carried {
            self.handed_on(carried.initial);
            self.values[carried.current].depth = depth + 1;
            self.values[carried.result].depth = depth;
        }
    }

    fn read(&mut self, values: impl IntoIterator<Item = Value>, user: Option<Value>) {
        for value in values {
            let definition = &mut self.values[value];
            (definition.uses, definition.last_user) = (definition.uses + 1, user.into());
        }
    }

    fn handed_on(&mut self, value: Value) {
        let definition = &mut self.values[value];
        (definition.uses, definition.last_user) = (definition.uses + 1, None.into());
    }
}
