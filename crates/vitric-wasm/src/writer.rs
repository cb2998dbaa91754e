//! The writer of one function: its locals, and how values get onto the operand stack.
//!
//! A pointer is an `i32`, though it takes eight bytes in memory. A `Bool` is an `i32` of 0 or 1, or a lane of equal bits.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use vitric_kernel::{Expr, Function, Scalar, Slot, Statement, Type, Value};
use wasm_encoder::ValType;

use crate::memory::at;
use crate::routine::{I, Routine};
use crate::usage::Usage;

/// The parameters, of which the task and the worker come between these.
const ARGUMENTS: u32 = 0;
pub const STACK: u32 = 3;
const PARAMETERS: u32 = 4;
const SLOT_ALIGNMENT: u32 = 64;

pub struct Writer<'a> {
    pub function: &'a Function,
    pub usage: Usage<'a>,
    pub routine: Routine,
    pub contracts: bool,
    pub homes: SecondaryMap<Value, Option<Home>>,
    /// For each open block, the locals that are free once its current statement ends.
    pub expiring: Vec<Vec<u32>>,
    spare: Vec<u32>,
    slots: PrimaryMap<Slot, u32>,
}

#[derive(Clone, Copy)]
pub struct Home {
    pub local: u32,
    /// The block whose statement must end before the local is free. `None` where its owner frees it.
    pub depth: Option<usize>,
}

pub fn value_type(ty: Type) -> ValType {
    match ty.scalar {
        _ if ty.is_vector() => ValType::V128,
        Scalar::Bool | Scalar::I32 | Scalar::Ptr => ValType::I32,
        Scalar::I64 => ValType::I64,
        Scalar::F32 => ValType::F32,
        Scalar::F64 => ValType::F64,
    }
}

impl<'a> Writer<'a> {
    /// A frame begins with the arguments of launches, and the slots follow.
    pub fn write(function: &'a Function, contracts: bool) -> Routine {
        let mut words = 0;
        function.body.walk(&mut |statement| {
            if let Statement::Launch { arguments, .. } = statement {
                words = words.max(arguments.len() as u32);
            }
        });
        let mut end = (8 * words).next_multiple_of(SLOT_ALIGNMENT);
        let place = |&bytes: &u32| {
            let start = end;
            end += bytes.next_multiple_of(SLOT_ALIGNMENT);
            start
        };
        let mut writer = Self {
            slots: function.slots.values().map(place).collect(),
            function,
            usage: Usage::new(function),
            routine: Routine {
                name: function.name.clone(),
                origin: function.origin.clone(),
                frame_bytes: end,
                ..Routine::default()
            },
            contracts,
            homes: SecondaryMap::new(),
            expiring: Vec::new(),
            spare: Vec::new(),
        };
        writer.enter();
        writer.block(&function.body, &[]);
        writer.put([I::I32Const(0)]);
        writer.routine
    }

    fn enter(&mut self) {
        self.pin(self.function.task, 1);
        self.pin(self.function.worker, 2);
        for (&param, offset) in self.function.params.iter().zip((0..).step_by(8)) {
            if self.usage.needed.contains(param) {
                let load = if self.ty(param) == Type::PTR { I::I32Load } else { I::I64Load };
                let local = self.local_for(param);
                self.put([I::LocalGet(ARGUMENTS), load(at(offset)), I::LocalSet(local)]);
                self.pin(param, local);
            }
        }
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function.types[value]
    }

    pub fn put(&mut self, code: impl IntoIterator<Item = I>) {
        self.routine.code.extend(code);
    }

    /// The operands, and then the code.
    pub fn apply(&mut self, operands: &[Value], code: impl IntoIterator<Item = I>) {
        operands.iter().for_each(|&operand| self.get(operand));
        self.put(code);
    }

    pub fn get(&mut self, value: Value) {
        if let Some(home) = self.homes[value] { self.put([I::LocalGet(home.local)]) } else { self.compute(value) }
    }

    /// The instruction that reads it, for an operand that is needed more than once.
    pub fn reader(&mut self, value: Value) -> I {
        if let Some(home) = self.homes[value] {
            return I::LocalGet(home.local);
        }
        self.compute(value);
        self.kept(value_type(self.ty(value)))
    }

    /// Takes the top of the stack into a local until this statement ends, and gives the instruction that reads it.
    pub fn kept(&mut self, ty: ValType) -> I {
        let local = self.local(ty);
        self.put([I::LocalSet(local)]);
        self.expire(local);
        I::LocalGet(local)
    }

    pub fn compute(&mut self, value: Value) {
        let ty = self.ty(value);
        match *self.usage.definitions[value].expect("only a `Let` or a load has no local") {
            Statement::Load(_, access) => self.load(ty, access),
            Statement::Let(_, Expr::Slot(slot)) => self.frame_address(self.slots[slot]),
            Statement::Let(_, ref expr) if ty.is_vector() => self.vector(ty.scalar, expr),
            Statement::Let(_, ref expr) => self.scalar(ty.scalar, expr),
            _ => unreachable!("nothing else is a definition"),
        }
    }

    pub fn frame_address(&mut self, offset: u32) {
        self.put([I::LocalGet(STACK), I::I32Const(offset as i32), I::I32Add]);
    }

    pub fn local_for(&mut self, value: Value) -> u32 {
        self.local(value_type(self.ty(value)))
    }

    /// Engines limit their number, and a baseline compiler gives each a place on the stack, so they are reused.
    fn local(&mut self, ty: ValType) -> u32 {
        let locals = &mut self.routine.locals;
        if let Some(at) = self.spare.iter().rposition(|&local| locals[(local - PARAMETERS) as usize] == ty) {
            return self.spare.swap_remove(at);
        }
        locals.push(ty);
        PARAMETERS + locals.len() as u32 - 1
    }

    pub fn pin(&mut self, value: Value, local: u32) {
        self.homes[value] = Some(Home { local, depth: None });
    }

    /// For a result of the current statement.
    pub fn settle(&mut self, value: Value, local: u32) {
        self.homes[value] = Some(Home { local, depth: Some(self.expiring.len() - 1) });
        if self.usage.uses[value] == 0 {
            self.expire(local);
        }
    }

    /// Takes it from the top of the stack.
    pub fn set(&mut self, value: Value) {
        let local = self.local_for(value);
        self.put([I::LocalSet(local)]);
        self.settle(value, local);
    }

    pub fn expire(&mut self, local: u32) {
        self.expiring.last_mut().expect("a block is open").push(local);
    }

    /// Notes that one of its readers has been written.
    pub fn release(&mut self, value: Value) {
        self.usage.uses[value] -= 1;
        if self.usage.inlined.contains(value) {
            let definition = self.usage.definitions[value].expect("what is inlined has one");
            definition.for_each_operand(|operand| self.release(operand));
        } else if let (0, Some(Home { local, depth: Some(depth) })) = (self.usage.uses[value], self.homes[value]) {
            self.expiring[depth].push(local);
        }
    }

    pub fn end_statement(&mut self) {
        self.spare.append(self.expiring.last_mut().expect("a block is open"));
    }
}
