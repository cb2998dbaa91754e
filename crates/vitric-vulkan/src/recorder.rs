//! Turns batches into command buffers, keeps the latest, and runs them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ash::vk;

use crate::batch::{Batch, Work};
use crate::device::lock;
use crate::error::Attempt;
use crate::{Device, Result};

/// In one batch. That bounds its memory, and the time that a long loop cannot be cancelled for.
pub const MOST_COMMANDS: usize = 4096;
const MOST_RECORDINGS: usize = 32;

pub struct Recorder {
    device: Arc<Device>,
    pool: vk::CommandPool,
    fence: vk::Fence,
    /// Two for each command. Null until one is timed.
    timestamps: vk::QueryPool,
    /// The latest first. One that is out of date has an empty batch.
    recordings: VecDeque<(Batch, vk::CommandBuffer)>,
    generation: u64,
}

impl Recorder {
    pub fn new(device: &Arc<Device>) -> Result<Self> {
        device.require_usable()?;
        let (pool, fence, timestamps, recordings) = Default::default();
        let mut recorder = Self { device: Arc::clone(device), pool, fence, timestamps, recordings, generation: 0 };
        let description = vk::CommandPoolCreateInfo::default().queue_family_index(device.adapter.family);
        let description = description.flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
        // SAFETY: the device has this family of queues.
        unsafe {
            recorder.pool = device.raw.create_command_pool(&description, None).to("make a pool of commands")?;
            recorder.fence = device.raw.create_fence(&vk::FenceCreateInfo::default(), None).to("make a fence")?;
        }
        Ok(recorder)
    }

    /// Returns once the batch is done, and tells whether it had to be recorded.
    ///
    /// # Safety
    /// All that the batch names is alive, and its commands keep within their buffers.
    pub unsafe fn run(&mut self, batch: &Batch) -> Result<bool> {
        self.device.require_usable()?;
        let generation = self.device.generation.load(Relaxed);
        if std::mem::replace(&mut self.generation, generation) != generation {
            self.recordings.iter_mut().for_each(|(batch, _)| batch.clear());
        }
        let known = self.recordings.iter().position(|(recorded, _)| recorded == batch);
        let recording = match known {
            Some(at) => self.recordings.remove(at).expect("it is there"),
            None => {
                let commands = self.spare()?;
                // SAFETY: the caller's promise; the buffer is not under way.
                unsafe { self.record(batch, commands) }.to("record the model's steps")?;
                (batch.clone(), commands)
            }
        };
        self.recordings.push_front(recording);
        // SAFETY: nothing that it names has been destroyed since it was recorded.
        unsafe { self.device.execute(self.recordings[0].1, self.fence) }.map(|()| known.is_none())
    }

    fn spare(&mut self) -> Result<vk::CommandBuffer> {
        let is_full = self.recordings.len() == MOST_RECORDINGS;
        if let Some((_, oldest)) = self.recordings.pop_back_if(|(batch, _)| is_full || batch.commands.is_empty()) {
            return Ok(oldest);
        }
        let description = vk::CommandBufferAllocateInfo::default().command_pool(self.pool).command_buffer_count(1);
        // SAFETY: only this recorder uses the pool.
        Ok(unsafe { self.device.raw.allocate_command_buffers(&description) }.to("record the model's steps")?[0])
    }

    /// # Safety
    /// As for [`Recorder::run`].
    unsafe fn record(&mut self, batch: &Batch, commands: vk::CommandBuffer) -> Result<(), vk::Result> {
        let (raw, timed) = (&self.device.raw, batch.commands.iter().filter(|it| it.is_timed).count() as u32);
        // SAFETY: the caller's promise. The pool has two timestamps for each command that a batch can have.
        unsafe {
            if timed > 0 && self.timestamps == vk::QueryPool::null() {
                let description = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP);
                self.timestamps = raw.create_query_pool(&description.query_count(2 * MOST_COMMANDS as u32), None)?;
            }
            raw.begin_command_buffer(commands, &vk::CommandBufferBeginInfo::default())?;
            if timed > 0 {
                raw.cmd_reset_query_pool(commands, self.timestamps, 0, 2 * timed);
            }
            let mut stamps = 0..;
            for (command, waits) in batch.with_barriers() {
                let mut stamp = || {
                    let number = command.is_timed.then(|| stamps.next()).flatten();
                    let stage = vk::PipelineStageFlags::BOTTOM_OF_PIPE;
                    number.into_iter().for_each(|it| raw.cmd_write_timestamp(commands, stage, self.timestamps, it));
                };
                stamp();
                if waits {
                    self.barrier(commands, false);
                }
                self.work(commands, &command.work, &batch.words);
                stamp();
            }
            self.barrier(commands, true);
            raw.end_command_buffer(commands)
        }
    }

    /// # Safety
    /// The commands are being recorded.
    unsafe fn barrier(&self, commands: vk::CommandBuffer, is_last: bool) {
        let before = vk::PipelineStageFlags::COMPUTE_SHADER | vk::PipelineStageFlags::TRANSFER;
        let after = if is_last { before | vk::PipelineStageFlags::HOST } else { before };
        let barrier = vk::MemoryBarrier::default().src_access_mask(vk::AccessFlags::MEMORY_WRITE);
        let barrier = barrier.dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE);
        // SAFETY: the caller's promise.
        unsafe {
            self.device.raw.cmd_pipeline_barrier(
                commands,
                before,
                after,
                vk::DependencyFlags::empty(),
                &[barrier],
                &[],
                &[],
            )
        };
    }

    /// # Safety
    /// As for [`Recorder::run`], and the commands are being recorded.
    unsafe fn work(&self, commands: vk::CommandBuffer, work: &Work, words: &[u64]) {
        let raw = &self.device.raw;
        match *work {
            Work::Copy { to, from, bytes } => {
                let blocks = lock(&self.device.blocks);
                let [(target, dst_offset), (source, src_offset)] = [to, from].map(|address| {
                    let (start, &buffer) = blocks.range(..=address).next_back().expect("it lies in a block");
                    (buffer, address - start)
                });
                // SAFETY: the caller's promise.
                unsafe {
                    raw.cmd_copy_buffer(
                        commands,
                        source,
                        target,
                        &[vk::BufferCopy { src_offset, dst_offset, size: bytes }],
                    )
                };
            }
            Work::Dispatch { pipeline, layout, workgroups, words: ref range } => {
                let (most, mut pushed) =
                    (u64::from(self.device.adapter.most_workgroups), words[range.clone()].to_vec());
                // SAFETY: the caller's promise; no dispatch has more workgroups than the device allows.
                unsafe {
                    raw.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline);
                    for first in (0..workgroups).step_by(most as usize) {
                        pushed[1] = words[range.start + 1] | first << 32;
                        raw.cmd_push_constants(
                            commands,
                            layout,
                            vk::ShaderStageFlags::COMPUTE,
                            0,
                            bytemuck::cast_slice(&pushed),
                        );
                        raw.cmd_dispatch(commands, most.min(workgroups - first) as u32, 1, 1);
                    }
                }
            }
        }
    }

    /// The nanoseconds of the timed commands that the last batch had so many of.
    pub fn durations(&self, count: usize) -> Result<Vec<i64>> {
        let (adapter, mut ticks) = (&self.device.adapter, vec![0_u64; 2 * count]);
        if count > 0 {
            let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
            // SAFETY: the batch has written these.
            unsafe { self.device.raw.get_query_pool_results(self.timestamps, 0, &mut ticks, flags) }
                .to("read its clock")?;
        }
        let passed = |&[start, end]: &[u64; 2]| end.wrapping_sub(start) & (u64::MAX >> (64 - adapter.timestamp_bits));
        Ok(ticks
            .as_chunks()
            .0
            .iter()
            .map(|it| (passed(it) as f64 * f64::from(adapter.nanoseconds_per_tick)) as i64)
            .collect())
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        // SAFETY: each batch has been waited for, and null handles are ignored.
        self.device.destroy(|raw| unsafe {
            raw.destroy_query_pool(self.timestamps, None);
            raw.destroy_fence(self.fence, None);
            raw.destroy_command_pool(self.pool, None);
        });
    }
}
