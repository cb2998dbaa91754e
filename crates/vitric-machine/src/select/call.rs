//! The calling convention: how a function gets its parameters, launches kernels and calls its host.

use std::mem::offset_of;

use regalloc2::{Operand, RegClass, VReg};
use vitric_abi::Service;
use vitric_abi::{Host, Status};
use vitric_kernel::{Function, FunctionId, HostCall, Value};

use super::{Instructions, Selector};
use crate::function::{Callee, Operation};

/// The offset of each parameter in a task's arguments.
fn offsets() -> impl Iterator<Item = i32> {
    (0..).step_by(size_of::<u64>())
}

impl<I: Instructions> Selector<'_, I> {
    pub(super) fn enter(&mut self, function: &Function) {
        let incoming = [(); 3].map(|()| self.machine.new_register(RegClass::Int));
        let fixed = incoming
            .into_iter()
            .zip(I::arguments(self.target))
            .map(|(register, place)| Operand::reg_fixed_def(register, place));
        self.push(Operation::Entry, fixed);
        let [arguments, task, worker] = incoming;
        self.bind(function.task, task);
        self.bind(function.worker, worker);
        for (&param, offset) in function.params.iter().zip(offsets()) {
            let register = I::load_argument(self, arguments, offset);
            self.bind(param, register);
        }
    }

    pub(super) fn launch(
        &mut self,
        host: Value,
        kernel: FunctionId,
        values: &[Value],
        tasks: Option<Value>,
        base: Status,
    ) {
        for (&value, offset) in values.iter().zip(offsets()) {
            I::store_argument(self, value, offset);
        }
        let arguments = I::frame_address(self);
        let (callee, registers) = match tasks {
            None => (Callee::Function(kernel), &[arguments, I::number(self, 0), I::number(self, 0)][..]),
            Some(tasks) => {
                let task = I::function_address(self, kernel);
                let registers = [self.register(host), task, arguments, self.register(tasks)];
                (self.host_function(offset_of!(Host, parallel)), &{ registers }[..])
            }
        };
        self.call(callee, registers, Some(base));
    }

    pub(super) fn host_call(&mut self, host: Value, call: HostCall) {
        let host = self.register(host);
        let (offset, arguments, result) = match call {
            HostCall::Allocate { result, previous, bytes, purpose } => {
                let arguments =
                    vec![host, self.register(previous), self.register(bytes), I::number(self, purpose as u64)];
                (offset_of!(Host, allocate), arguments, Some(result))
            }
            HostCall::Free { block } => (offset_of!(Host, free), vec![host, self.register(block)], None),
            HostCall::Clock { result } => (offset_of!(Host, clock), vec![host], Some(result)),
            HostCall::Request { result, request, words } => {
                let arguments = vec![host, I::number(self, request as u64), self.register(words)];
                (offset_of!(Service, request), arguments, Some(result))
            }
        };
        let returned = self.call(self.host_function(offset), &arguments, None);
        if let Some(result) = result {
            self.bind(result, returned);
        }
    }

    /// `offset` is the function's place in the table as this process lays it out, which may be with other pointers.
    fn host_function(&self, offset: usize) -> Callee {
        Callee::Host((offset / size_of::<usize>()) as i32 * i32::from(self.target.pointer_bytes))
    }

    fn call(&mut self, callee: Callee, arguments: &[VReg], status_base: Option<Status>) -> VReg {
        let result = self.machine.new_register(RegClass::Int);
        let inputs = arguments
            .iter()
            .zip(I::arguments(self.target))
            .map(|(&register, place)| Operand::reg_fixed_use(register, place));
        self.push(Operation::Call { callee, status_base }, inputs.chain([Operand::reg_fixed_def(result, I::RESULT)]));
        self.epoch += 1;
        result
    }
}
