//! Instruction selection, in one walk over a kernel.
//!
//! Each value is computed into a register where it is defined. A user may look through its operand and absorb it
//! instead, as an address, a memory operand or a condition; if all do, the dead instructions are dropped afterwards.
//! Constants and slots' addresses never hold a register for long: each use makes its own.

mod address;
mod call;
mod condition;
mod control;
mod convert;
mod divide;
mod dot;
mod emit;
mod integer;
mod lanes;
mod mask;
mod memory;
mod operand;
mod vector;

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};
use regalloc2::{RegClass, VReg};
use rustc_hash::FxHashMap;
use vitric_kernel::{Block, Expr, Function, Scalar, Slot, Statement, Value};

use super::registers::Size;
use crate::Isa;
use crate::facts::Facts;
use crate::function::{Constant, ConstantId, MachineFunction, Operation};

struct Selector<'a> {
    isa: Isa,
    facts: Facts<'a>,
    /// Instructions go to its last block.
    machine: MachineFunction,
    registers: SecondaryMap<Value, Option<VReg>>,
    constants: FxHashMap<Constant, ConstantId>,
    /// Offsets in the frame. The arguments of launches lie at 0.
    slots: PrimaryMap<Slot, u32>,
    scratch: Option<u32>,
    /// The number of loops around the current statement, and of those that have been opened so far.
    depth: u32,
    loops: u32,
    /// Counts blocks, stores and calls. A load can move down for as long as this stays the same.
    epoch: u32,
    loaded_in: SecondaryMap<Value, u32>,
    /// The values that loops carry, and the updates that take over their registers.
    carried: EntitySet<Value>,
    /// The lanes below each count that is not constant.
    masks: FxHashMap<Value, VReg>,
    /// The lanes that have been loaded into each group of four in a `Pack`.
    quads: FxHashMap<(Value, u8), VReg>,
}

pub(crate) fn select(isa: Isa, function: &Function) -> MachineFunction {
    let facts = Facts::new(function);
    let mut machine = MachineFunction {
        name: function.name.clone(),
        origin: function.origin.clone(),
        isa,
        blocks: vec![Default::default()],
        constants: PrimaryMap::new(),
        virtual_registers: 0,
        frame_bytes: 0,
        has_vectors: function.types.values().any(|ty| ty.is_vector()),
        is_allocated: false,
        other_orders: Vec::new(),
    };
    let has_its_lanes = function.types.values().all(|ty| ty.lanes == 1 || ty.lanes == isa.lanes());
    assert!(has_its_lanes, "{} has vectors that {isa:?} has not", function.name);
    machine.grow_frame(facts.launch_arguments * size_of::<u64>());
    let slots = function.slots.values().map(|&bytes| machine.grow_frame(bytes as usize)).collect();
    let mut selector = Selector {
        isa,
        facts,
        machine,
        registers: SecondaryMap::with_capacity(function.types.len()),
        constants: FxHashMap::default(),
        slots,
        scratch: None,
        depth: 0,
        loops: 0,
        epoch: 0,
        loaded_in: SecondaryMap::new(),
        carried: EntitySet::new(),
        masks: FxHashMap::default(),
        quads: FxHashMap::default(),
    };
    selector.enter(function);
    selector.statements(&function.body);
    selector.push(Operation::Return, []);
    selector.machine
}

impl Selector<'_> {
    fn statements(&mut self, block: &Block) {
        for statement in &block.statements {
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: &Statement) {
        match *statement {
            Statement::Let(value, _) if self.is_remade(value) => {}
            Statement::Let(value, ref expr) => {
                let register = self.expression(value, expr);
                self.bind(value, register);
            }
            Statement::Load(value, access) => self.load(value, access),
            Statement::Store(value, access) => self.store(value, access),
            Statement::Prefetch { pointer, offset, locality } => self.prefetch(pointer, offset, locality),
            Statement::For { index, start, end, step, ref carried, ref body } => {
                self.counted_loop(control::Range { index, start, end, step }, carried, body);
            }
            Statement::While { ref carried, ref test, ref body } => self.while_loop(carried, test, body),
            Statement::If { condition, ref then, ref otherwise, ref results } => {
                self.branch(condition, then, otherwise, results);
            }
            Statement::Check { condition, status } => {
                let holds = self.condition(condition);
                self.push(Operation::FailIf(holds.negated(), status), []);
            }
            Statement::Launch { host, kernel, ref arguments, tasks, status_base } => {
                self.launch(host, kernel, arguments, tasks, status_base);
            }
            Statement::Host { host, call } => self.host_call(host, call),
        }
    }

    fn expression(&mut self, result: Value, expr: &Expr) -> VReg {
        let class = self.size(result).class();
        match (expr, class) {
            (Expr::Const(_) | Expr::Slot(_) | Expr::LaneNumbers, _) => self.register(result),
            (&Expr::Unary(op, a), RegClass::Int) => self.integer_unary(op, a),
            (&Expr::Unary(op, a), RegClass::Float) => self.vector_unary(op, a),
            (&Expr::Unary(_, a), RegClass::Vector) => self.mask_not(a),
            (&Expr::Binary(op, a, b), RegClass::Int) => self.integer_binary(result, op, a, b),
            (&Expr::Binary(op, a, b), RegClass::Float) => self.vector_binary(result, op, a, b),
            (&Expr::Binary(op, a, b), RegClass::Vector) => self.mask_binary(op, a, b),
            (&Expr::Compare(op, a, b), RegClass::Int) => self.scalar_compare(op, a, b),
            (&Expr::Compare(op, a, b), _) => self.lane_compare(op, a, b),
            (&Expr::Select(condition, a, b), RegClass::Int) => self.integer_select(condition, a, b),
            (&Expr::Select(condition, a, b), RegClass::Float) => self.blend(condition, a, b),
            (&Expr::Select(condition, a, b), RegClass::Vector) => self.mask_select(condition, a, b),
            (&Expr::Convert(how, a), _) => self.convert(how, a, self.facts.ty(result)),
            (&Expr::MulAdd(a, b, c), _) => self.mul_add(result, a, b, c),
            (&Expr::DotPairs(a, b, c), _) => self.dot_pairs(result, a, b, c),
            (&Expr::DotQuads(left, a, b, c), _) => self.dot_quads(result, left, a, b, c),
            (&Expr::Offset(pointer, bytes), _) => self.offset(result, pointer, bytes),
            (&Expr::Splat(a), _) => self.splat(a),
            (Expr::Pack(lanes), _) => self.pack(result, lanes),
            (&Expr::Extract(a, lane), _) => self.extract(a, lane),
            (&Expr::Fold(op, a), _) => self.fold(op, a),
            (Expr::Opaque(op, _), _) => unreachable!("{op} is for source code only"),
        }
    }

    /// The flags do not survive this.
    fn bind(&mut self, value: Value, register: VReg) {
        self.registers[value] = Some(register);
        if self.facts.of(value).is_count {
            // Here the mask stays out of every loop that the count stays out of.
            let mask = self.lanes_below(register);
            self.masks.insert(value, mask);
        }
    }

    fn is_avx512(&self) -> bool {
        self.isa.has_avx512()
    }

    fn vector(&self) -> Size {
        Size::vector(self.isa)
    }

    fn size(&self, value: Value) -> Size {
        let ty = self.facts.ty(value);
        match ty.scalar {
            Scalar::Bool if ty.is_vector() && self.is_avx512() => Size::Mask,
            _ if ty.is_vector() => self.vector(),
            Scalar::Bool | Scalar::I32 => Size::Dword,
            Scalar::I64 | Scalar::Ptr => Size::Qword,
            Scalar::F32 | Scalar::F64 => Size::Xmm,
        }
    }

    /// Whether a visible value is defined in the innermost loop around the current statement.
    fn is_local(&self, value: Value) -> bool {
        self.facts.of(value).depth == self.depth
    }

    /// Whether the definition of `user` may overwrite `value`. A wrong answer only costs a move.
    fn dies_at(&self, value: Value, user: Value) -> bool {
        self.facts.of(value).last_user.expand() == Some(user) && self.is_local(value)
    }
}
