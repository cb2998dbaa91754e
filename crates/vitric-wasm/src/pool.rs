//! The pool of threads, which is part of every module.
//!
//! A ticket holds the tasks that are left in its high word, and those that the caller has taken in its low one. One
//! addition claims a task: the caller's from the front and the workers' from the back, so that each tends to meet the
//! same data in step after step. Only who holds a task reads the job, which cannot end before that does. A worker may
//! thus come at any time, or never.

use std::mem::offset_of;

use vitric_abi::Host;
use wasm_encoder::BlockType::Empty;
use wasm_encoder::{MemArg, MemArgTarget, ValType};

use crate::layout::{HOST, JOB, TASK_TYPE, WORK};
use crate::routine::{I, Routine};

const TICKET: MemArg = field(0, 8);
const LEFT: MemArg = field(4, 4);
const KERNEL: MemArg = field(8, 4);
const ARGUMENTS: MemArg = field(12, 4);
const SLEEPERS: MemArg = field(16, 4);
/// On a line of their own, which the caller watches. The second has the lowest task that failed, above its status.
const UNFINISHED: MemArg = field(128, 4);
const FAILURE: MemArg = field(136, 8);
const NO_FAILURE: I = I::I64Const(-1 << 32);
/// The looks that a worker takes before it sleeps: about a millisecond's.
const SPINS: i32 = 1 << 20;

const JOB_ADDRESS: I = I::I32Const(JOB as i32);
const CALL_TASK: I = I::CallIndirect { type_index: TASK_TYPE, table_index: 0 };

const fn field(offset: u64, bytes: u32) -> MemArg {
    MemArg { offset, align: bytes.ilog2(), target: MemArgTarget::Memory(0), ordering: None }
}

fn routine(locals: &[ValType], lines: &[&[I]]) -> Routine {
    Routine { locals: locals.into(), code: lines.concat(), ..Routine::default() }
}

/// Takes a kernel's number, its arguments, the count of tasks and the stack. Gives a status.
#[rustfmt::skip]
pub fn parallel() -> Routine {
    use wasm_encoder::Instruction::*;
    let [kernel, arguments, count, stack, task, status] = [0, 1, 2, 3, 4, 5];
    let workers = field(offset_of!(Host, workers) as u64, 8);
    routine(&[ValType::I64, ValType::I32], &[
        &[I32Const(HOST as i32), I64Load(workers), I64Const(1), I64LeS, LocalGet(count), I64Const(1), I64LeS, I32Or],
        &[If(Empty), Loop(Empty), LocalGet(task), LocalGet(count), I64LtS, If(Empty)],
        &[LocalGet(arguments), LocalGet(task), I64Const(0), LocalGet(stack), LocalGet(kernel), CALL_TASK],
        &[LocalGet(task), I64Const(1), I64Add, LocalSet(task)],
        &[LocalTee(status), I32Eqz, BrIf(1), End, End, LocalGet(status), Return, End],

        &[JOB_ADDRESS, LocalGet(kernel), I32Store(KERNEL), JOB_ADDRESS, LocalGet(arguments), I32Store(ARGUMENTS)],
        &[JOB_ADDRESS, NO_FAILURE, I64Store(FAILURE), JOB_ADDRESS, LocalGet(count), I64Store32(UNFINISHED)],
        &[JOB_ADDRESS, LocalGet(count), I64Const(32), I64Shl, I64AtomicStore(TICKET)],
        &[JOB_ADDRESS, I32AtomicLoad(SLEEPERS), If(Empty), JOB_ADDRESS, I32Const(-1), MemoryAtomicNotify(LEFT), Drop, End],
        &[I64Const(0), LocalGet(stack), Call(WORK)],
        // A page's main thread may not sleep.
        &[Loop(Empty), JOB_ADDRESS, I32AtomicLoad(UNFINISHED), BrIf(0), End],
        &[JOB_ADDRESS, I32Load(field(FAILURE.offset, 4))],
    ])
}

/// Takes a worker's number and its stack, and runs tasks until none is left.
#[rustfmt::skip]
pub fn work() -> Routine {
    use wasm_encoder::Instruction::*;
    let [worker, stack, ticket, task, own, lowest] = [0, 1, 2, 3, 4, 5];
    routine(&[ValType::I64; 4], &[
        &[Loop(Empty), JOB_ADDRESS, I64Const(-1 << 32), LocalGet(worker), I64Eqz, I64ExtendI32U, I64Add],
        &[I64AtomicRmwAdd(TICKET), LocalTee(ticket), I64Const(1 << 32), I64LtS, BrIf(1)],
        &[I64Const(0), LocalGet(ticket), I64Const(32), I64ShrS, I64Const(1), I64Sub, LocalGet(worker), I64Eqz, Select],
        &[LocalGet(ticket), I32WrapI64, I64ExtendI32U, I64Add, LocalSet(task)],

        &[JOB_ADDRESS, I32Load(ARGUMENTS), LocalGet(task), LocalGet(worker), LocalGet(stack)],
        &[JOB_ADDRESS, I32Load(KERNEL), CALL_TASK, I64ExtendI32U],
        &[LocalGet(task), I64Const(32), I64Shl, I64Or, LocalTee(own), I32WrapI64, If(Empty), Loop(Empty)],
        &[LocalGet(own), JOB_ADDRESS, I64AtomicLoad(FAILURE), LocalTee(lowest), I64GeU, BrIf(1)],
        &[JOB_ADDRESS, LocalGet(lowest), LocalGet(own), I64AtomicRmwCmpxchg(FAILURE), Drop, Br(0), End, End],
        &[JOB_ADDRESS, I32Const(1), I32AtomicRmwSub(UNFINISHED), Drop, Br(0), End],
    ])
}

/// Takes the same, and never returns.
#[rustfmt::skip]
pub fn serve() -> Routine {
    use wasm_encoder::Instruction::*;
    let [worker, stack, left, spins] = [0, 1, 2, 3];
    routine(&[ValType::I32; 2], &[
        &[Loop(Empty), I32Const(SPINS), LocalSet(spins), Loop(Empty)],
        &[JOB_ADDRESS, I32AtomicLoad(LEFT), LocalTee(left), I32Const(0), I32GtS],
        &[If(Empty), LocalGet(worker), LocalGet(stack), Call(WORK), Br(2), End],
        &[LocalGet(spins), I32Const(1), I32Sub, LocalTee(spins), BrIf(0), End],
        // Either the caller sees a sleeper, or the wait sees its ticket.
        &[JOB_ADDRESS, I32Const(1), I32AtomicRmwAdd(SLEEPERS), Drop],
        &[JOB_ADDRESS, LocalGet(left), I64Const(-1), MemoryAtomicWait32(LEFT), Drop],
        &[JOB_ADDRESS, I32Const(1), I32AtomicRmwSub(SLEEPERS), Drop, Br(0), End],
    ])
}
