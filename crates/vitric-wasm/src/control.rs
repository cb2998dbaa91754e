//! Statements: blocks, loops, branches and calls.

use vitric_kernel::{Block, Carried, FunctionId, HostCall, Statement, Type, Value};
use wasm_encoder::BlockType::Empty;
use wasm_encoder::ValType;

use crate::layout::{ALLOCATE, CLOCK, FIRST_ROUTINE, FREE, PARALLEL};
use crate::memory::at;
use crate::routine::I;
use crate::writer::{STACK, Writer};

impl Writer<'_> {
    /// Its yields go to the locals, all at once. With none of those they stay on the stack.
    pub fn block(&mut self, block: &Block, locals: &[u32]) {
        self.expiring.push(Vec::new());
        for statement in &block.statements {
            if !matches!(*statement, Statement::Let(it, _) | Statement::Load(it, _) if self.usage.inlined.contains(it))
            {
                self.statement(statement);
                statement.for_each_operand(|operand| self.release(operand));
                self.end_statement();
            }
        }
        self.apply(&block.yields, locals.iter().rev().map(|&local| I::LocalSet(local)));
        block.yields.iter().for_each(|&value| self.release(value));
        self.end_statement();
        self.expiring.pop();
    }

    fn statement(&mut self, statement: &Statement) {
        match *statement {
            Statement::Let(value, _) | Statement::Load(value, _) => {
                if self.usage.needed.contains(value) && !self.usage.is_immediate(value) {
                    self.compute(value);
                    self.set(value);
                }
            }
            Statement::Store(value, access) => self.store(value, access),
            Statement::Prefetch { .. } => {}
            Statement::For { index, start, end, step, ref carried, ref body } => {
                self.carrying(carried, |this, locals| this.counted_loop([index, start, end], step, body, locals));
            }
            Statement::While { ref carried, ref test, ref body } => self.carrying(carried, |this, locals| {
                this.put([I::Loop(Empty)]);
                this.block(test, &[]);
                this.put([I::If(Empty)]);
                this.block(body, locals);
                this.put([I::Br(1), I::End, I::End]);
            }),
            Statement::If { condition, ref then, ref otherwise, ref results } => {
                let locals = Vec::from_iter(results.iter().map(|&result| self.local_for(result)));
                self.apply(&[condition], [I::If(Empty)]);
                self.block(then, &locals);
                if *otherwise != Block::default() {
                    self.put([I::Else]);
                    self.block(otherwise, &locals);
                }
                self.put([I::End]);
                results.iter().zip(locals).for_each(|(&result, local)| self.settle(result, local));
            }
            Statement::Check { condition, status } => {
                self.apply(&[condition], [I::I32Eqz, I::If(Empty), I::I32Const(status as i32), I::Return, I::End]);
            }
            Statement::Launch { kernel, ref arguments, tasks, status_base, .. } => {
                self.launch(kernel, arguments, tasks);
                let status = self.kept(ValType::I32);
                self.put([status.clone(), I::If(Empty), status, I::I32Const(status_base as i32), I::I32Add]);
                self.put([I::Return, I::End]);
            }
            Statement::Host { call, .. } => self.call_host(call),
            Statement::Collective(_) => unreachable!("a shader has a back end of its own"),
        }
    }

    /// A carried value keeps one local before, in and after its loop.
    fn carrying(&mut self, carried: &[Carried], write: impl FnOnce(&mut Self, &[u32])) {
        let locals = Vec::from_iter(carried.iter().map(|it| self.local_for(it.current)));
        for (it, &local) in carried.iter().zip(&locals) {
            self.apply(&[it.initial], [I::LocalSet(local)]);
            self.pin(it.current, local);
        }
        write(self, &locals);
        carried.iter().zip(locals).for_each(|(it, local)| self.settle(it.result, local));
    }

    fn counted_loop(&mut self, [index, start, end]: [Value; 3], step: i32, body: &Block, locals: &[u32]) {
        let counter = self.local_for(index);
        let known = [start, end].map(|bound| self.usage.constant(bound).map(|bits| bits as i64));
        let may_be_empty = !matches!(known, [Some(start), Some(end)] if start < end);
        self.pin(index, counter);
        self.apply(&[start], [I::LocalSet(counter)]);
        if may_be_empty {
            self.apply(&[index, end], [I::I64LtS, I::If(Empty)]);
        }
        self.put([I::Loop(Empty)]);
        self.block(body, locals);
        self.apply(&[index], [I::I64Const(step.into()), I::I64Add, I::LocalTee(counter)]);
        self.apply(&[end], [I::I64LtS, I::BrIf(0), I::End]);
        self.put(may_be_empty.then_some(I::End));
        self.expire(counter);
    }

    /// Leaves its status.
    fn launch(&mut self, kernel: FunctionId, arguments: &[Value], tasks: Option<Value>) {
        for (&argument, offset) in arguments.iter().zip((0..).step_by(8)) {
            // A kernel reads only the half of a word that a pointer fills.
            let store = if self.ty(argument) == Type::PTR { I::I32Store } else { I::I64Store };
            self.put([I::LocalGet(STACK)]);
            self.apply(&[argument], [store(at(offset))]);
        }
        self.routine.callees.push(kernel);
        self.routine.is_parallel |= tasks.is_some();
        match tasks {
            Some(tasks) => {
                self.put([I::I32Const(kernel.as_u32() as i32), I::LocalGet(STACK)]);
                self.get(tasks);
            }
            None => self.put([I::LocalGet(STACK), I::I64Const(0), I::I64Const(0)]),
        }
        self.frame_address(self.routine.frame_bytes);
        self.put([I::Call(if tasks.is_some() { PARALLEL } else { FIRST_ROUTINE + kernel.as_u32() })]);
    }

    fn call_host(&mut self, call: HostCall) {
        match call {
            HostCall::Allocate { result, previous, bytes, purpose } => {
                self.apply(&[previous, bytes], [I::I32Const(purpose as i32), I::Call(ALLOCATE)]);
                self.set(result);
            }
            HostCall::Free { block } => self.apply(&[block], [I::Call(FREE)]),
            HostCall::Clock { result } => {
                self.put([I::Call(CLOCK)]);
                self.set(result);
            }
            HostCall::Request { .. } => unreachable!("only a session has services"),
        }
    }
}
