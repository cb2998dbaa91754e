//! The commands of one submission, as plain data: equal batches can share a recording.

use std::ops::Range;

use ash::vk;
use rustc_hash::FxHashSet;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Batch {
    pub commands: Vec<Command>,
    /// The push constants of all dispatches.
    pub words: Vec<u64>,
    /// What all commands touch: the start of each buffer, and whether it is written. Buffers that start apart do not
    /// overlap.
    pub touches: Vec<(u64, bool)>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Command {
    pub work: Work,
    pub touches: Range<usize>,
    pub is_timed: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Work {
    Copy { to: u64, from: u64, bytes: u64 },
    Dispatch { pipeline: vk::Pipeline, layout: vk::PipelineLayout, workgroups: u64, words: Range<usize> },
}

impl Batch {
    pub fn push(&mut self, work: Work, touches: impl IntoIterator<Item = (u64, bool)>, is_timed: bool) {
        let first = self.touches.len();
        self.touches.extend(touches);
        self.commands.push(Command { work, touches: first..self.touches.len(), is_timed });
    }

    pub fn clear(&mut self) {
        self.commands.clear();
        self.words.clear();
        self.touches.clear();
    }

    /// Each command, and whether it must wait for those before it. Others may run side by side.
    pub fn with_barriers(&self) -> impl Iterator<Item = (&Command, bool)> {
        let mut running = FxHashSet::default();
        self.commands.iter().map(move |command| {
            let touches = &self.touches[command.touches.clone()];
            let conflicts = |&(start, writes): &(u64, bool)| {
                running.contains(&(start, true)) || (writes && running.contains(&(start, false)))
            };
            let waits = touches.iter().any(conflicts);
            if waits {
                running.clear();
            }
            running.extend(touches.iter().copied());
            (command, waits)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Vulkan's own checks cannot follow device addresses, so this one tries every short batch over three buffers.
    #[test]
    fn a_barrier_parts_any_two_commands_that_conflict_and_none_is_idle() {
        let of_command = |code: u64| {
            (0..3).filter_map(move |at| {
                [None, Some((at, false)), Some((at, true))][(code / 3_u64.pow(at as u32) % 3) as usize]
            })
        };
        let conflict = |a: u64, b: u64| of_command(a).any(|x| of_command(b).any(|y| x.0 == y.0 && (x.1 || y.1)));
        for number in 0..27_u64.pow(3) {
            let (codes, mut batch) = ([0, 1, 2].map(|at| number / 27_u64.pow(at) % 27), Batch::default());
            codes.iter().for_each(|&code| batch.push(Work::Copy { to: 0, from: 0, bytes: 0 }, of_command(code), false));
            let waits = Vec::from_iter(batch.with_barriers().map(|(_, waits)| waits));
            for later in 0..codes.len() {
                let since = waits[..later].iter().rposition(|&it| it).unwrap_or(0);
                assert_eq!(waits[later], codes[since..later].iter().any(|&earlier| conflict(earlier, codes[later])));
            }
        }
    }
}
