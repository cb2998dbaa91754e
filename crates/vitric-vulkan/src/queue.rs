//! The work that one run gives a device. It gathers in a batch, which is submitted when the run waits.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use vitric_abi::Service;
use vitric_abi::Status;
use vitric_abi::device::{Role, pushed_arguments};
use vitric_runtime::Pool;

use crate::batch::{Batch, Work};
use crate::heap::Heap;
use crate::recorder::{MOST_COMMANDS, Recorder};
use crate::staging::Staging;
use crate::{Device, Error, Memory, Pipelines, Result};

/// A batch is cut short once its transfers take this much of the host's memory.
const MOST_BYTES_STAGED: usize = 256 << 20;
/// Of a copy to or from staging memory, what one thread takes at a time.
const BYTES_PER_TASK: usize = 256 << 10;

/// Serves one run at a time, and keeps its memory and its recordings for the next.
#[repr(C)]
pub struct Queue {
    /// First, so that the table's address is the queue's.
    host: Service,
    device: Arc<Device>,
    pool: Arc<Pool>,
    tally: Arc<Tally>,
    recorder: Recorder,
    heap: Heap,
    staging: Staging,
    /// Where shaders report a failed check.
    status: Memory,
    batch: Batch,
    arrivals: Vec<Arrival>,
    pub(crate) pipelines: Option<Arc<Pipelines>>,
    pub(crate) fault: Option<Fault>,
    /// The number under which the next command is to be timed.
    pub(crate) timer: Option<u64>,
    /// Each timed command's number and nanoseconds, and how many of them have run.
    times: Vec<(u64, i64)>,
    timed: usize,
}

// SAFETY: its pointers lead into its own staging memory, or to what a run lends it until that run ends.
unsafe impl Send for Queue {}

/// A download that has yet to leave the staging memory.
struct Arrival {
    to: *mut u8,
    from: *const u8,
    bytes: usize,
    /// Its place among the times.
    time: Option<usize>,
}

#[derive(Debug)]
pub enum Fault {
    /// A shader's check has failed.
    Check(Status),
    Device(Error),
}

impl Fault {
    /// Where no shader has run.
    pub fn of_transfer(self) -> Error {
        let Fault::Device(error) = self else { unreachable!("only shaders make checks") };
        error
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Device(error)
    }
}

/// What the queues of one session have done.
#[derive(Default)]
pub struct Tally {
    pub submissions: AtomicU64,
    pub recordings: AtomicU64,
    pub uploaded_bytes: AtomicU64,
    pub downloaded_bytes: AtomicU64,
}

impl Queue {
    pub fn new(device: &Arc<Device>, pool: &Arc<Pool>, tally: &Arc<Tally>) -> Result<Self> {
        let (recorder, status) = (Recorder::new(device)?, Memory::mapped(device, size_of::<Status>())?);
        let (device, pool, tally) = (Arc::clone(device), Arc::clone(pool), Arc::clone(tally));
        let (heap, staging, batch, arrivals, times) = Default::default();
        let (host, pipelines, fault, timer) = (crate::host::TABLE, None, None, None);
        Ok(Self {
            host,
            device,
            pool,
            tally,
            recorder,
            heap,
            staging,
            status,
            batch,
            arrivals,
            pipelines,
            fault,
            timer,
            times,
            timed: 0,
        })
    }

    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }

    /// The table for a program with these shaders. It is valid until the queue is next moved or borrowed.
    pub fn host(&mut self, pipelines: &Arc<Pipelines>) -> *mut Service {
        self.pipelines = Some(Arc::clone(pipelines));
        std::ptr::from_mut(self).cast()
    }

    /// Why the program's requests have failed, if they have.
    pub fn take_fault(&mut self) -> Option<Fault> {
        self.fault.take()
    }

    /// Each timed command's number and nanoseconds. Those of a transfer include the host's part.
    pub fn times(&self) -> &[(u64, i64)] {
        &self.times
    }

    /// A block that lasts until it is freed or taken, or the run ends. Unless `previous` is 0, that is freed and its
    /// contents carry over.
    pub fn allocate(&mut self, previous: u64, bytes: usize) -> Result<u64, Fault> {
        if previous == 0 {
            return self.new_block(bytes, bytes);
        }
        let Some(held) = self.heap.resize(previous, bytes) else { return Ok(previous) };
        let block = self.new_block(bytes, bytes.max(held + held / 2))?;
        if held > 0 {
            self.make_room()?;
            self.copy(block, previous, held, None);
        }
        self.free(previous);
        Ok(block)
    }

    fn new_block(&mut self, bytes: usize, room: usize) -> Result<u64, Fault> {
        self.heap.allocate(&self.device, bytes, room).or_else(|_| {
            self.wait()?;
            self.heap.drop_spares();
            Ok(self.heap.allocate(&self.device, bytes, bytes)?)
        })
    }

    pub fn free(&mut self, block: u64) {
        if block != 0 {
            let memory = self.heap.take(block);
            self.heap.keep(memory);
        }
    }

    /// Takes a block that this run has allocated and not freed.
    pub fn take(&mut self, block: u64) -> Memory {
        self.heap.take(block)
    }

    /// Takes a block of its device, for later runs to allocate.
    pub fn recycle(&mut self, memory: Memory) {
        self.heap.keep(memory);
    }

    /// # Safety
    /// `to` has room for the bytes, until the next wait.
    pub unsafe fn upload(&mut self, to: u64, bytes: &[u8]) -> Result<(), Fault> {
        let timer = self.timer.take();
        if bytes.is_empty() {
            return Ok(());
        }
        self.make_room()?;
        let (start, staged) = (timer.map(|_| Instant::now()), self.staging.take(&self.device, bytes.len())?);
        // SAFETY: the staging memory has room for them, and the device does not use it until the next wait.
        copy_on(&self.pool, unsafe { std::slice::from_raw_parts_mut(staged.on_host, bytes.len()) }, bytes);
        let time = self.copy(to, staged.address, bytes.len(), timer);
        time.zip(start).into_iter().for_each(|(at, start)| self.times[at].1 += start.elapsed().as_nanos() as i64);
        self.tally.uploaded_bytes.fetch_add(bytes.len() as u64, Relaxed);
        Ok(())
    }

    /// # Safety
    /// Both ends have these bytes until the next wait, or the end of the run, and nothing else touches `to` meanwhile.
    pub unsafe fn download(&mut self, to: *mut u8, from: u64, bytes: usize) -> Result<(), Fault> {
        let timer = self.timer.take();
        if bytes == 0 {
            return Ok(());
        }
        self.make_room()?;
        let staged = self.staging.take(&self.device, bytes)?;
        let time = self.copy(staged.address, from, bytes, timer);
        self.arrivals.push(Arrival { to, from: staged.on_host, bytes, time });
        self.tally.downloaded_bytes.fetch_add(bytes as u64, Relaxed);
        Ok(())
    }

    fn copy(&mut self, to: u64, from: u64, bytes: usize, timer: Option<u64>) -> Option<usize> {
        self.batch.push(Work::Copy { to, from, bytes: bytes as u64 }, [(to, true), (from, false)], timer.is_some());
        self.times.extend(timer.map(|number| (number, 0)));
        timer.map(|_| self.times.len() - 1)
    }

    /// # Safety
    /// `arguments` has those of the shader, which is sound to run on them with so many workgroups.
    pub(crate) unsafe fn dispatch(
        &mut self,
        shader: usize,
        workgroups: u64,
        status_base: Status,
        arguments: *const u64,
    ) -> Result<(), Fault> {
        let timer = self.timer.take();
        if workgroups == 0 {
            return Ok(());
        }
        if i32::try_from(workgroups).is_err() {
            return Err(Error::Memory(format!("a step needs {workgroups} workgroups, and 2^31 is the limit")).into());
        }
        self.make_room()?;
        let pipelines = self.pipelines.as_ref().expect("a program is running");
        let (pipeline, ref roles) = pipelines.all[shader];
        // SAFETY: the caller's promise.
        let arguments = unsafe { std::slice::from_raw_parts(arguments, roles.len()) };
        let (pushed, rest) =
            arguments.split_at(pushed_arguments(roles.len(), self.device.adapter.gpu.pushed_words.into()));
        let first = self.batch.words.len();
        self.batch.words.extend([self.status.address(), status_base.into()].iter().chain(pushed));
        if !rest.is_empty() {
            let table = self.staging.take(&self.device, size_of_val(rest))?;
            // SAFETY: as in `upload`.
            unsafe { table.on_host.copy_from_nonoverlapping(rest.as_ptr().cast(), size_of_val(rest)) };
            self.batch.words.push(table.address);
        }
        let work =
            Work::Dispatch { pipeline, layout: pipelines.layout, workgroups, words: first..self.batch.words.len() };
        let touched = arguments.iter().zip(roles).filter(|(_, role)| **role != Role::Number);
        self.batch.push(work, touched.map(|(&start, &role)| (start, role == Role::Written)), timer.is_some());
        self.times.extend(timer.map(|number| (number, 0)));
        Ok(())
    }

    /// For one more command.
    fn make_room(&mut self) -> Result<(), Fault> {
        if self.batch.commands.len() >= MOST_COMMANDS || self.staging.used >= MOST_BYTES_STAGED {
            self.wait()
        } else {
            Ok(())
        }
    }

    /// Submits all that has been asked for, and returns once it is done.
    pub fn wait(&mut self) -> Result<(), Fault> {
        if self.batch.commands.is_empty() {
            return Ok(());
        }
        let outcome = self.submit();
        self.discard();
        outcome
    }

    fn submit(&mut self) -> Result<(), Fault> {
        let status = self.status.on_host().cast::<Status>();
        // SAFETY: whoever asked for the commands has vouched for them. The device touches the status only meanwhile.
        let (is_new, status) = unsafe {
            status.write_volatile(0);
            (self.recorder.run(&self.batch)?, status.read_volatile())
        };
        self.tally.submissions.fetch_add(1, Relaxed);
        self.tally.recordings.fetch_add(is_new.into(), Relaxed);
        if status != 0 {
            return Err(Fault::Check(status));
        }
        let latest = &mut self.times[self.timed..];
        self.recorder.durations(latest.len())?.into_iter().zip(latest).for_each(|(passed, time)| time.1 += passed);
        for &Arrival { to, from, bytes, time } in &self.arrivals {
            let start = time.map(|_| Instant::now());
            // SAFETY: the promise made to `download`; the device has written the source.
            unsafe {
                copy_on(&self.pool, std::slice::from_raw_parts_mut(to, bytes), std::slice::from_raw_parts(from, bytes))
            };
            time.zip(start).into_iter().for_each(|(at, start)| self.times[at].1 += start.elapsed().as_nanos() as i64);
        }
        Ok(())
    }

    fn discard(&mut self) {
        self.batch.clear();
        self.arrivals.clear();
        self.staging.clear();
        self.timed = self.times.len();
    }

    /// Ends a run, failed or not. What has not been submitted never is.
    pub fn finish(&mut self) {
        self.times.clear();
        self.discard();
        self.heap.finish();
        (self.pipelines, self.fault, self.timer) = (None, None, None);
    }
}

/// One core cannot copy as fast as the bus does.
fn copy_on(pool: &Pool, to: &mut [u8], from: &[u8]) {
    if from.len() <= BYTES_PER_TASK {
        return to.copy_from_slice(from);
    }
    pool.map(to.chunks_mut(BYTES_PER_TASK).zip(from.chunks(BYTES_PER_TASK)).collect(), |(to, from)| {
        to.copy_from_slice(from)
    });
}
