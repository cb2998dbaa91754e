//! One call of one function: its values, its slots, and what each statement does.

use cranelift_entity::PrimaryMap;
use smallvec::SmallVec;
use vitric_abi::Status;

use super::outside::Outside;
use crate::{Access, Block, Carried, Expr, Function, HostCall, Slot, Statement, Value, evaluate};

/// A function, and where its values and slots lie in a frame.
pub(super) struct Routine {
    function: Function,
    first_lane: PrimaryMap<Value, usize>,
    lanes: usize,
    first_line: PrimaryMap<Slot, usize>,
    lines: usize,
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; 64]);

/// Slots start as this rather than as zeros, so that reading one too early shows.
const UNDEFINED: Line = Line([0xff; 64]);

impl Routine {
    pub(super) fn new(function: &Function) -> Self {
        let (mut lanes, mut lines) = (0, 0);
        let take = |used: &mut usize, amount: usize| std::mem::replace(used, *used + amount);
        // Simplification leaves many numbers that nothing defines. They need no room.
        let mut first_lane: PrimaryMap<Value, usize> = function.types.keys().map(|_| 0).collect();
        let mut place = |value: Value| first_lane[value] = take(&mut lanes, function.types[value].lanes.into());
        function.params.iter().chain([&function.task, &function.worker]).copied().for_each(&mut place);
        function.body.walk(&mut |statement| {
            statement.for_each_result(&mut place);
            statement.for_each_loop_value(&mut place);
        });
        let first_line = function.slots.values().map(|&bytes| take(&mut lines, bytes.div_ceil(64) as usize)).collect();
        Self { function: function.clone(), first_lane, lanes, first_line, lines }
    }
}

pub(super) struct Frame<'a> {
    outside: Outside<'a>,
    routine: &'a Routine,
    lanes: Vec<u64>,
    stack: Vec<Line>,
}

impl<'a> Frame<'a> {
    pub(super) fn new(outside: Outside<'a>, routine: &'a Routine) -> Self {
        Self { outside, routine, lanes: vec![0; routine.lanes], stack: vec![UNDEFINED; routine.lines] }
    }

    pub(super) fn run(mut self, arguments: &[u64], task: i64, worker: i64) -> Result<(), Status> {
        let function = &self.routine.function;
        assert_eq!(arguments.len(), function.params.len(), "arguments of {}", function.name);
        function.params.iter().zip(arguments).for_each(|(&param, &argument)| self.set(param, argument));
        self.set(function.task, task as u64);
        self.set(function.worker, worker as u64);
        self.block(&function.body)
    }

    #[inline]
    fn get(&self, value: Value) -> u64 {
        self.lanes[self.routine.first_lane[value]]
    }

    #[inline]
    fn set(&mut self, value: Value, bits: u64) {
        self.lanes[self.routine.first_lane[value]] = bits;
    }

    #[inline]
    fn copy(&mut self, from: Value, to: Value) {
        let Routine { function, first_lane, .. } = self.routine;
        let start = first_lane[from];
        self.lanes.copy_within(start..start + usize::from(function.types[from].lanes), first_lane[to]);
    }

    fn block(&mut self, block: &Block) -> Result<(), Status> {
        for statement in &block.statements {
            match statement {
                Statement::Let(value, expr) => self.define(*value, expr),
                Statement::Load(value, access) => self.load(*value, access),
                Statement::Store(value, access) => self.store(*value, access),
                Statement::Prefetch { .. } => {}
                Statement::For { index, start, end, step, carried, body } => {
                    carried.iter().for_each(|carried| self.copy(carried.initial, carried.result));
                    for number in (self.get(*start) as i64..self.get(*end) as i64).step_by(*step as usize) {
                        self.set(*index, number as u64);
                        self.begin_trip(carried);
                        self.finish_trip(carried, body)?;
                    }
                }
                Statement::While { carried, test, body } => {
                    carried.iter().for_each(|carried| self.copy(carried.initial, carried.result));
                    loop {
                        self.begin_trip(carried);
                        self.block(test)?;
                        if self.get(test.yields[0]) == 0 {
                            break;
                        }
                        self.finish_trip(carried, body)?;
                    }
                }
                Statement::If { condition, then, otherwise, results } => {
                    let taken = if self.get(*condition) != 0 { then } else { otherwise };
                    self.block(taken)?;
                    taken.yields.iter().zip(results).for_each(|(&from, &to)| self.copy(from, to));
                }
                Statement::Check { condition, status } => {
                    if self.get(*condition) == 0 {
                        return Err(*status);
                    }
                }
                Statement::Launch { host, kernel, arguments, tasks, status_base } => {
                    let arguments: SmallVec<[u64; 16]> = arguments.iter().map(|&value| self.get(value)).collect();
                    let (outside, host) = (self.outside, self.get(*host));
                    let status = match tasks {
                        Some(tasks) => outside.run_parallel(host, *kernel, &arguments, self.get(*tasks) as i64),
                        None => outside.run_task(*kernel, &arguments, 0, 0),
                    };
                    if status != 0 {
                        return Err(status.wrapping_add(*status_base));
                    }
                }
                Statement::Host { host, call } => self.call_host(self.get(*host), *call),
                Statement::Collective(_) => unreachable!("shaders are not interpreted"),
            }
        }
        Ok(())
    }

    /// Between trips a carried value waits under its result's name, so a body may yield its values in any order.
    fn begin_trip(&mut self, carried: &[Carried]) {
        carried.iter().for_each(|carried| self.copy(carried.result, carried.current));
    }

    fn finish_trip(&mut self, carried: &[Carried], body: &Block) -> Result<(), Status> {
        self.block(body)?;
        body.yields.iter().zip(carried).for_each(|(&next, carried)| self.copy(next, carried.result));
        Ok(())
    }

    #[inline]
    fn define(&mut self, value: Value, expr: &Expr) {
        let Routine { function, first_lane, first_line, .. } = self.routine;
        if let Expr::Slot(slot) = *expr {
            let address = self.stack.as_mut_ptr().wrapping_add(first_line[slot]);
            return self.set(value, address as u64);
        }
        let (ty, first) = (function.types[value], first_lane[value]);
        for lane in 0..usize::from(ty.lanes) {
            let read = |operand, lane| self.lanes[first_lane[operand] + lane];
            let bits = evaluate::lane(expr, ty.scalar, lane, &function.types, read);
            self.lanes[first + lane] = bits.expect("only slots have no value of their own");
        }
    }

    /// The address of an access, and how many of `value`'s lanes it touches.
    #[inline]
    fn reach(&self, value: Value, access: &Access) -> (*mut u8, usize) {
        let lanes = u64::from(self.routine.function.types[value].lanes);
        let count = access.count.map_or(lanes, |count| self.get(count));
        assert!(count <= lanes, "{}: an access to {} lanes of {value}", self.routine.function.name, count as i64);
        (self.get(access.pointer).wrapping_add_signed(access.offset.into()) as *mut u8, count as usize)
    }

    fn load(&mut self, value: Value, access: &Access) {
        let (ty, (address, count)) = (self.routine.function.types[value], self.reach(value, access));
        let lanes = &mut self.lanes[self.routine.first_lane[value]..][..ty.lanes.into()];
        for (lane, bits) in lanes.iter_mut().enumerate() {
            *bits = if lane < count { self.outside.read(address, lane, access.width, ty.scalar) } else { 0 };
        }
    }

    fn store(&mut self, value: Value, access: &Access) {
        let (ty, (address, count)) = (self.routine.function.types[value], self.reach(value, access));
        for (lane, &bits) in self.lanes[self.routine.first_lane[value]..][..count].iter().enumerate() {
            self.outside.write(address, lane, access.width.bytes(ty.scalar), bits);
        }
    }

    fn call_host(&mut self, host: u64, call: HostCall) {
        match call {
            HostCall::Allocate { result, previous, bytes, purpose } => {
                self.set(result, self.outside.allocate(host, self.get(previous), self.get(bytes) as i64, purpose));
            }
            HostCall::Free { block } => self.outside.free(host, self.get(block)),
            HostCall::Clock { result } => self.set(result, self.outside.clock(host) as u64),
            HostCall::Request { result, request, words } => {
                self.set(result, self.outside.request(host, request, self.get(words)));
            }
        }
    }
}
