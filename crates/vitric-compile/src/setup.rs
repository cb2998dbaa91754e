//! Runs a plan's setup, which packs weights and folds large constants, in little more memory than its results take.
#![allow(unsafe_code)]

use std::sync::Arc;

use cranelift_entity::{EntitySet, SecondaryMap};
use vitric_graph::Tensor;
use vitric_graph::limits::MOST_ELEMENTS_FOLDED;
use vitric_pass::Origin;
use vitric_plan::{Buffer, BufferId, Call, Plan, Storage};
use vitric_runtime::{Block, Budget, Context, has_guard_pages};

use super::executable::Executable;
use super::{Compiler, Failure};

/// Read in place, a constant as small as a bias is unaligned, and keeps far more of the file than itself in memory.
const LARGEST_COPIED: usize = 64 << 10;
/// How much of the files is read between two releases of their pages.
const BYTES_BETWEEN_RELEASES: usize = 1 << 20;

/// Prepared bytes, within a block that several share so that it is worth huge pages.
#[derive(Clone)]
pub struct Share {
    pub block: Arc<Block>,
    pub address: u64,
}

pub type Shares = SecondaryMap<BufferId, Option<Share>>;

pub struct Setup<'a> {
    pub executable: &'a Executable,
    pub compiler: &'a Compiler,
    pub shares: Shares,
    /// The buffers that a run uses.
    pub kept: EntitySet<BufferId>,
}

pub fn calls(plan: &Plan) -> Vec<&Call> {
    plan.setup.iter().filter_map(|step| step.call()).collect()
}

/// The setup writes one buffer in each call.
pub fn target(plan: &Plan, call: &Call) -> BufferId {
    plan.writes(call).next().expect("a call writes")
}

pub fn bytes_of(buffer: &Buffer) -> usize {
    buffer.bytes().known().expect("a constant's size is a number") as usize
}

/// Shares of one new block, for buffers of these sizes.
pub fn allocate(sizes: &[usize], budget: &Arc<Budget>) -> Result<Vec<Share>, Failure> {
    if has_guard_pages() && sizes.len() > 1 {
        return Ok(sizes.chunks(1).map(|size| allocate(size, budget)).collect::<Result<Vec<_>, _>>()?.concat());
    }
    let room = |size: usize| if has_guard_pages() { size } else { size.next_multiple_of(Buffer::ALIGNMENT as usize) };
    let bytes = sizes.iter().fold(0, |sum: usize, &size| sum.saturating_add(room(size)));
    let mut block =
        Block::within(budget, bytes).map_err(|it| Failure { origin: Origin::default(), message: it.to_string() })?;
    let (mut next, block) = (block.as_mut_ptr() as u64, Arc::new(block));
    let mut share = |&size: &usize| {
        let address = next;
        next += room(size) as u64;
        Share { block: Arc::clone(&block), address }
    };
    Ok(sizes.iter().map(&mut share).collect())
}

/// Refuses a setup that would keep the compiler busy for hours, though it needs little memory.
pub fn check_work(plan: &Plan) -> Result<(), Failure> {
    let is_endless = |call: &Call| plan.kernel(call).stages.iter().any(|it| it.most_trips() > MOST_ELEMENTS_FOLDED);
    let Some(step) = plan.setup.iter().find(|step| step.call().is_some_and(is_endless)) else { return Ok(()) };
    let message = format!("folding its constants is too much work: the limit is {MOST_ELEMENTS_FOLDED} elements");
    Err(Failure { origin: step.origin.clone(), message })
}

pub fn source(buffer: &Buffer) -> Option<&Tensor> {
    match &buffer.storage {
        Storage::Constant(tensor) => Some(tensor),
        _ => None,
    }
}

/// Counts what has been read of the model's files, and has their pages released now and then.
pub struct Resident<'a> {
    bytes: usize,
    release: &'a dyn Fn(),
}

impl<'a> Resident<'a> {
    pub fn new(release: &'a dyn Fn()) -> Self {
        Self { bytes: 0, release }
    }

    pub fn add(&mut self, plan: &Plan, read: &[BufferId]) {
        self.bytes += read.iter().filter_map(|&id| source(&plan.buffers[id])).map(|it| it.data.len()).sum::<usize>();
        if self.bytes >= BYTES_BETWEEN_RELEASES {
            (self.release)();
            self.bytes = 0;
        }
    }
}

impl<'a> Setup<'a> {
    pub fn plan(&self) -> &'a Plan {
        &self.executable.interface.plan
    }

    /// 0 for a buffer that the program finds by itself.
    pub fn address(&self, id: BufferId) -> u64 {
        let in_place = || source(&self.plan().buffers[id]).map_or(0, |tensor| tensor.data.as_ptr() as u64);
        self.shares[id].as_ref().map_or_else(in_place, |share| share.address)
    }

    pub fn copy_small_constants(&mut self) -> Result<(), Failure> {
        let buffers = &self.plan().buffers;
        let constants = buffers.iter().filter_map(|(id, buffer)| Some((id, &source(buffer)?.data)));
        let is_copied = |id, bytes| (self.kept.contains(id) && bytes <= LARGEST_COPIED) || has_guard_pages();
        let small: Vec<_> = constants.filter(|&(id, data)| is_copied(id, data.len())).collect();
        let sizes: Vec<usize> = small.iter().map(|&(id, _)| bytes_of(&buffers[id])).collect();
        for ((id, data), share) in small.into_iter().zip(allocate(&sizes, &self.compiler.budget)?) {
            // SAFETY: the share is new, and at least as large as the constant.
            unsafe { (share.address as *mut u8).copy_from_nonoverlapping(data.as_ptr(), data.len()) };
            self.shares[id] = Some(share);
        }
        Ok(())
    }

    /// Makes those of the numbered calls that the `wanted` buffers need, and frees each intermediate after its last use.
    pub fn run(
        &mut self,
        calls: impl DoubleEndedIterator<Item = (usize, &'a Call)>,
        mut wanted: EntitySet<BufferId>,
        release: &dyn Fn(),
    ) -> Result<(), Failure> {
        let plan = self.plan();
        let (mut due, mut used_later) = (Vec::new(), self.kept.clone());
        for (number, call) in calls.rev() {
            if wanted.contains(target(plan, call)) {
                wanted.extend(call.buffers.iter().copied().filter(|&id| self.shares[id].is_none()));
                let spent: Vec<BufferId> = call.buffers.iter().copied().filter(|&id| used_later.insert(id)).collect();
                due.push((number, call, spent));
            }
        }
        let (mut context, mut resident) = (self.compiler.context(), Resident::new(release));
        for (number, call, spent) in due.into_iter().rev() {
            self.make_call(number, call, &mut context)?;
            spent.into_iter().for_each(|id| self.shares[id] = None);
            resident.add(plan, &call.buffers);
        }
        Ok(())
    }

    /// The calls that write what it reads must have been made.
    pub fn make_call(&mut self, number: usize, call: &Call, context: &mut Context) -> Result<(), Failure> {
        self.make_ready(target(self.plan(), call))?;
        let addresses = call.buffers.iter().map(|&id| self.address(id));
        let arguments: Vec<u64> = [context.host() as u64].into_iter().chain(addresses).collect();
        // SAFETY: each buffer has its full size, those that are read have been written, and no program sees the one
        // that is written yet.
        unsafe { self.executable.call(self.executable.interface.setup[number], &arguments) }
    }

    fn make_ready(&mut self, id: BufferId) -> Result<(), Failure> {
        let bytes = bytes_of(&self.plan().buffers[id]);
        if self.shares[id].is_none() {
            self.shares[id] = allocate(&[bytes], &self.compiler.budget)?.pop();
        }
        let Share { block, address } = self.shares[id].as_ref().expect("the buffer has its memory");
        let start = *address as usize - block.as_ptr().addr();
        block.populate(start..start + bytes, &self.compiler.pool);
        Ok(())
    }
}
