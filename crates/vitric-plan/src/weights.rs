//! What each weight that a run reads is made of, and why it may be larger than that.

use cranelift_entity::{EntitySet, SecondaryMap};
use vitric_size::{Size, volume};

use crate::{BufferId, Call, Plan, Storage};

pub struct Weight {
    pub buffer: BufferId,
    pub bytes: i64,
    /// The constants that the setup makes it of, the largest first; or itself.
    pub sources: Vec<BufferId>,
    /// The bytes that it has beyond theirs.
    pub growth: Vec<(Growth, i64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Growth {
    Winograd,
    Expanded,
    Widened,
    Repeated,
    Padded,
}

impl Growth {
    pub fn reason(self) -> &'static str {
        match self {
            Growth::Winograd => "filters are kept as Winograd's transform of them, which --no-winograd avoids",
            Growth::Expanded => "tables that the model computes from constants are kept as results",
            Growth::Widened => "narrow numbers are kept in a wider type, which the instructions need",
            Growth::Repeated => "a weight is kept in more than one layout",
            Growth::Padded => "columns are padded to whole vectors",
        }
    }
}

impl Plan {
    /// In the order in which a run first reads them.
    pub fn weights(&self) -> Vec<Weight> {
        let number = |size: Size| size.known().expect("a constant's size is a number");
        let (bytes, elements) = (|id| number(self.buffers[id].bytes()), |id| volume(&self.buffers[id].shape));
        let mut writers: SecondaryMap<BufferId, Vec<&Call>> = SecondaryMap::new();
        for call in self.setup.iter().filter_map(|step| step.call()) {
            self.writes(call).for_each(|id| writers[id].push(call));
        }
        // The bytes of each source that earlier weights have accounted for.
        let mut spent: SecondaryMap<BufferId, i64> = SecondaryMap::new();
        let filters = self.beside_winograd();
        let weight = |buffer| {
            let mut sources = self.sources(buffer, &writers);
            sources.sort_by_key(|&id| -bytes(id));
            let dense = number(self.buffers[buffer].bytes_for(&elements(buffer))).min(bytes(buffer));
            let kept = dense.min(sources.iter().map(|&id| bytes(id)).sum());
            let repeated = sources.iter().fold(kept, |wanted, &id| {
                let taken = wanted.min(bytes(id) - spent[id]);
                spent[id] += taken;
                wanted - taken
            });
            let cause = match sources.first() {
                Some(&largest) if self.capacity(largest) >= number(elements(buffer)) => Growth::Widened,
                _ if filters.contains(buffer) => Growth::Winograd,
                _ => Growth::Expanded,
            };
            let growth = [(cause, dense - kept), (Growth::Repeated, repeated), (Growth::Padded, bytes(buffer) - dense)];
            Weight { buffer, bytes: bytes(buffer), sources, growth: growth.into_iter().filter(|it| it.1 > 0).collect() }
        };
        self.constants_read().map(weight).collect()
    }

    /// The most numbers that a constant can stand for. Bytes may each hold four codes.
    fn capacity(&self, id: BufferId) -> i64 {
        let buffer = &self.buffers[id];
        self.estimate(&volume(&buffer.shape)) * if buffer.dtype.bytes() == 1 { 4 } else { 1 }
    }

    /// The panels that are multiplied in one of Winograd's transforms, or right after it.
    fn beside_winograd(&self) -> EntitySet<BufferId> {
        let (mut panels, mut follows_one) = (EntitySet::new(), false);
        for call in self.body_calls() {
            let is_one = self.kernel(call).is_winograd_transform();
            if std::mem::replace(&mut follows_one, is_one) || is_one {
                panels.extend(self.reads(call).filter(|&id| self.buffers[id].is_packed()));
            }
        }
        panels
    }

    fn sources(&self, buffer: BufferId, writers: &SecondaryMap<BufferId, Vec<&Call>>) -> Vec<BufferId> {
        let (mut sources, mut seen, mut pending) = (Vec::new(), EntitySet::new(), vec![buffer]);
        while let Some(id) = pending.pop() {
            if seen.insert(id) {
                sources.extend(matches!(self.buffers[id].storage, Storage::Constant(_)).then_some(id));
                pending.extend(writers[id].iter().flat_map(|call| self.reads(call)));
            }
        }
        sources
    }
}
