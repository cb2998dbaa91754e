//! Instruction selection, in one walk over a kernel. This is the part that all architectures share: values, control flow
//! and calls.
//!
//! Each value is computed into a register where it is defined. A user may look through its operand and absorb it
//! instead; if all do, the dead instructions are dropped afterwards. Constants and slots' addresses never hold a
//! register for long: each use makes its own.

mod call;
mod control;
mod values;

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};
use regalloc2::{Operand, PReg, VReg};
use rustc_hash::FxHashMap;
use vitric_kernel::{Access, Block, Expr, Function, FunctionId, Locality, Slot, Statement, Value};
use vitric_target::Target;

use crate::definitions::Definitions;
use crate::function::{Condition, Constant, ConstantId, Instruction, MachineFunction, Operation};

/// An architecture's choice of instructions, and what it remembers on the way.
pub(crate) trait Instructions: Default {
    /// Where a call leaves its result, and where it takes its arguments.
    const RESULT: PReg;
    fn arguments(target: Target) -> [PReg; 4];

    fn expression(selector: &mut Selector<'_, Self>, result: Value, expr: &Expr) -> VReg;
    /// A constant, or a slot's address.
    fn remake(selector: &mut Selector<'_, Self>, value: Value) -> VReg;
    fn number(selector: &mut Selector<'_, Self>, bits: u64) -> VReg;
    /// Runs when a value has got its register, and may spoil the flags.
    fn defined(_: &mut Selector<'_, Self>, _: Value, _: VReg) {}

    /// Binds the value too.
    fn load(selector: &mut Selector<'_, Self>, value: Value, access: Access);
    fn store(selector: &mut Selector<'_, Self>, value: Value, access: Access);
    fn prefetch(selector: &mut Selector<'_, Self>, pointer: Value, offset: i32, locality: Locality);

    /// Returns the test of the flags that is true if `value` is.
    fn set_flags(selector: &mut Selector<'_, Self>, value: Value) -> Condition;
    /// These three take 64-bit integers.
    fn compare(selector: &mut Selector<'_, Self>, left: VReg, right: Value);
    fn add(selector: &mut Selector<'_, Self>, left: VReg, right: Value) -> VReg;
    fn add_number(selector: &mut Selector<'_, Self>, left: VReg, right: i32) -> VReg;

    fn frame_address(selector: &mut Selector<'_, Self>) -> VReg;
    fn function_address(selector: &mut Selector<'_, Self>, function: FunctionId) -> VReg;
    fn load_argument(selector: &mut Selector<'_, Self>, arguments: VReg, offset: i32) -> VReg;
    /// Into the frame.
    fn store_argument(selector: &mut Selector<'_, Self>, value: Value, offset: i32);
}

pub(crate) struct Selector<'a, I> {
    pub target: Target,
    pub defs: Definitions<'a>,
    /// Instructions go to its last block.
    pub machine: MachineFunction,
    pub registers: SecondaryMap<Value, Option<VReg>>,
    constants: FxHashMap<Constant, ConstantId>,
    /// Offsets in the frame. The arguments of launches lie at 0.
    pub slots: PrimaryMap<Slot, u32>,
    /// The number of loops around the current statement, and of those that have been opened so far.
    depth: u32,
    loops: u32,
    /// Counts blocks, stores and calls. A load can move down for as long as this stays the same.
    pub epoch: u32,
    /// The values that loops carry, and the updates that take over their registers.
    pub carried: EntitySet<Value>,
    pub state: I,
}

impl<'a, I: Instructions> Selector<'a, I> {
    pub fn select(target: Target, function: &'a Function) -> MachineFunction {
        let has_its_lanes = function.types.values().all(|ty| ty.lanes == 1 || ty.lanes == target.lanes);
        assert!(has_its_lanes, "{} has vectors that {} has not", function.name, target.name);
        let (defs, mut machine) = (Definitions::new(function), MachineFunction::empty(target, function));
        machine.grow_frame(defs.launch_arguments * size_of::<u64>());
        let slots = function.slots.values().map(|&bytes| machine.grow_frame(bytes as usize)).collect();
        let registers = SecondaryMap::with_capacity(function.types.len());
        let mut selector = Self {
            target,
            defs,
            machine,
            registers,
            constants: FxHashMap::default(),
            slots,
            depth: 0,
            loops: 0,
            epoch: 0,
            carried: EntitySet::new(),
            state: I::default(),
        };
        selector.enter(function);
        selector.statements(&function.body);
        selector.push(Operation::Return, []);
        selector.machine
    }

    fn statements(&mut self, block: &Block) {
        for statement in &block.statements {
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: &Statement) {
        match *statement {
            Statement::Let(value, _) if self.is_remade(value) => {}
            Statement::Let(value, ref expr) => {
                let register = I::expression(self, value, expr);
                self.bind(value, register);
            }
            Statement::Load(value, access) => I::load(self, value, access),
            Statement::Store(value, access) => I::store(self, value, access),
            Statement::Prefetch { pointer, offset, locality } => I::prefetch(self, pointer, offset, locality),
            Statement::For { index, start, end, step, ref carried, ref body } => {
                self.counted_loop(control::LoopBounds { index, start, end, step }, carried, body);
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
            Statement::Collective(_) => unreachable!("a shader has a back end of its own"),
        }
    }

    pub fn push(&mut self, operation: Operation, operands: impl IntoIterator<Item = Operand>) {
        let block = self.machine.blocks.last_mut().expect("a function has an entry block");
        block.instructions.push(Instruction::new(operation, operands));
    }
}
