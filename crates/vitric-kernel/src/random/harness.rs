//! The memory, arguments and host that a random module runs with.

#![allow(unsafe_code)]

use std::fmt;
use std::sync::atomic::AtomicU32;

use fastrand::Rng;
use vitric_abi::{Host, Purpose, Status, Task};

use super::{Case, MOST_MOVEMENT, REACH_AFTER, REACH_BEFORE, RESULT_BYTES, SMALL};
use crate::Interpreter;

const BUFFER_BYTES: usize = (REACH_BEFORE + MOST_MOVEMENT + REACH_AFTER) as usize;

/// All that a run leaves behind.
#[derive(Clone, PartialEq, Eq)]
pub struct Outcome {
    pub status: Status,
    /// The results, then the buffers.
    pub memory: Vec<u8>,
    /// Grows with every call of the host, by an amount that depends on its arguments.
    pub host_calls: i64,
}

impl Outcome {
    /// Says where two outcomes first differ, if they do.
    pub fn difference(&self, other: &Outcome) -> Option<String> {
        let mut words = self.memory.chunks(4).zip(other.memory.chunks(4)).enumerate();
        match words.find(|(_, (a, b))| a != b) {
            Some((word, (a, b))) => Some(format!("{a:02x?} against {b:02x?} at byte {}", word * 4)),
            None => (self != other).then(|| format!("{self:?} against {other:?}")),
        }
    }
}

impl fmt::Debug for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digest = self.memory.iter().fold(0u32, |digest, &byte| digest.wrapping_mul(31).wrapping_add(byte.into()));
        write!(f, "status {}, host calls {}, memory {digest:08x}", self.status, self.host_calls)
    }
}

impl Case {
    /// All memory but the host's. It starts at the second argument.
    pub const MEMORY_BYTES: usize = RESULT_BYTES as usize + 2 * BUFFER_BYTES;

    /// Sets up the same state each time, and hands `call` the entry function's arguments. It must run that as task 0 on
    /// worker 0. The host runs tasks one after another.
    pub fn run(&self, call: impl FnOnce(&[u64]) -> Status) -> Outcome {
        let mut rng = Rng::with_seed(!self.seed);
        let mut memory = vec![0; RESULT_BYTES as usize];
        memory.extend((0..2 * BUFFER_BYTES / 4).flat_map(|_| word(&mut rng).to_le_bytes()));
        let table = Host { parallel, allocate, free, clock, workers: 2, cancelled: AtomicU32::new(0) };
        let mut host = SerialHost { table, calls: 0, blocks: Vec::new() };

        let results = memory.as_mut_ptr() as u64;
        let first = results + RESULT_BYTES as u64 + REACH_BEFORE as u64;
        let second = first + [0, 4, 64, BUFFER_BYTES as u64][rng.usize(..4)];
        let number = rng.i64(..) >> rng.u32(..64);
        let status = call(&[&raw mut host as u64, results, first, second, rng.u64(0..=SMALL as u64), number as u64]);
        Outcome { status, memory, host_calls: host.calls }
    }

    /// The outcome that any other way of running the case must have.
    pub fn expected(&self) -> Outcome {
        // SAFETY: the generator keeps every access inside the memory that `run` provides.
        self.run(|arguments| unsafe { Interpreter::new(&self.module).call(self.entry, arguments) })
    }
}

/// Mostly an ordinary float, since random bits would soon turn every float into a NaN.
fn word(rng: &mut Rng) -> u32 {
    match rng.u32(..16) {
        0 => rng.u32(..),
        1 => rng.i32(-3..4) as u32,
        2 => [0, 0x8000_0000, 0x7f80_0000, 0xff80_0000, 0x7fff_ffff, 0x8000_8000][rng.usize(..6)],
        3 | 4 => (rng.i32(-8..8) as f32 / 2.0).to_bits(),
        _ => (rng.f32() * 8.0 - 4.0).to_bits(),
    }
}

#[repr(C)]
struct SerialHost {
    table: Host,
    calls: i64,
    #[expect(clippy::vec_box, reason = "a block must not move when another is added")]
    blocks: Vec<Box<Allocation>>,
}

#[derive(Clone)]
#[repr(C, align(64))]
struct Allocation([u8; 256]);

/// Notes a call whose arguments amount to `weight`.
unsafe fn note<'a>(host: *mut Host, weight: i64) -> &'a mut SerialHost {
    // SAFETY: these functions are only ever in the table at the start of a `SerialHost`.
    let host = unsafe { &mut *host.cast::<SerialHost>() };
    host.calls = host.calls.wrapping_mul(3).wrapping_add(weight + 1);
    host
}

unsafe extern "C" fn parallel(host: *mut Host, task: Task, arguments: *const u64, count: i64) -> Status {
    // SAFETY: the caller passes its own host, and a task with the arguments that it takes.
    unsafe {
        note(host, count);
        (0..count).map(|number| task(arguments, number, number % 2)).find(|&status| status != 0).unwrap_or(0)
    }
}

unsafe extern "C" fn allocate(host: *mut Host, previous: *mut u8, bytes: i64, purpose: Purpose) -> *mut u8 {
    // SAFETY: the caller passes its own host, and null or a block from here. No block is freed before the run ends.
    unsafe {
        let host = note(host, bytes + purpose as i64);
        let contents = previous.cast::<Allocation>().as_ref().cloned().unwrap_or(Allocation([0xff; 256]));
        host.blocks.push_mut(Box::new(contents)).0.as_mut_ptr()
    }
}

unsafe extern "C" fn free(host: *mut Host, block: *mut u8) {
    // SAFETY: the caller passes its own host, and a block from `allocate`.
    unsafe {
        note(host, block.add(8).read().into());
        block.cast::<Allocation>().write(Allocation([0xff; 256]));
    }
}

unsafe extern "C" fn clock(host: *mut Host) -> i64 {
    // SAFETY: the caller passes its own host.
    unsafe { note(host, 0).calls }
}
