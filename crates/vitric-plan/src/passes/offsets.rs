//! Packs buffers of fixed sizes into one region: the largest first, each at the lowest offset that is free all its life.

use std::cmp::Reverse;
use std::ops::Range;

use crate::lifetimes::{Lifetimes, Span};
use crate::{Buffer, BufferId, Plan, Storage};

/// Smaller buffers waste little in regions.
const FEWEST_BYTES: i64 = 32 << 10;
/// Each is compared with all that are larger, so more than these would take too long.
const MOST_BUFFERS: usize = 2048;

/// Takes those that it packs out of `buffers`, and returns them.
pub(super) fn pack(plan: &mut Plan, lifetimes: &Lifetimes, buffers: &mut Vec<BufferId>) -> Vec<BufferId> {
    let fixed_bytes = |id: BufferId| {
        let buffer = Some(&plan.buffers[id]).filter(|it| it.storage == Storage::Temporary)?;
        buffer.bytes().ceil_div(Buffer::ALIGNMENT).known()?.checked_mul(Buffer::ALIGNMENT)
    };
    let is_large = |&id: &BufferId| fixed_bytes(id).is_some_and(|it| (FEWEST_BYTES..1 << 48).contains(&it));
    if buffers.iter().filter(|id| is_large(id)).count() > MOST_BUFFERS {
        return Vec::new();
    }
    let packed: Vec<BufferId> = buffers.extract_if(.., |id| is_large(id)).collect();
    let mut by_size = Vec::from_iter(packed.iter().filter_map(|&id| Some((Reverse(fixed_bytes(id)?), id))));
    by_size.sort();

    // In the order of their offsets.
    let mut taken: Vec<(Range<i64>, Span)> = Vec::new();
    for (Reverse(bytes), id) in by_size {
        let (mut start, life) = (0, lifetimes.of(id).expect("the buffer is used"));
        for (place, _) in taken.iter().filter(|(_, other)| other.0 <= life.1 && life.0 <= other.1) {
            if start + bytes <= place.start {
                break;
            }
            start = start.max(place.end);
        }
        taken.insert(taken.partition_point(|(place, _)| place.start <= start), (start..start + bytes, life));
        plan.offsets[id] = start;
    }
    packed
}
