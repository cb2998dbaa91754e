//! Shares out one region of addresses.

use std::ops::Range;

/// In order. No two touch.
pub struct FreeRanges(Vec<Range<usize>>);

impl FreeRanges {
    pub fn new(all: Range<usize>) -> Self {
        Self(Vec::from([all]))
    }

    /// The lowest that fit.
    pub fn take(&mut self, bytes: usize) -> Option<Range<usize>> {
        let at = self.0.iter().position(|free| free.len() >= bytes)?;
        let start = self.0[at].start;
        self.0[at].start += bytes;
        self.0.retain(|free| !free.is_empty());
        Some(start..start + bytes)
    }

    pub fn give_back(&mut self, range: Range<usize>) {
        self.0.insert(self.0.partition_point(|free| free.start < range.start), range);
        self.0.dedup_by(|later, earlier| (earlier.end == later.start).then(|| earlier.end = later.end).is_some());
    }
}

#[test]
fn what_is_given_back_joins_its_neighbours() {
    let mut free = FreeRanges::new(10..100);
    let [a, b, c, d] = [20, 30, 30, 10].map(|bytes| free.take(bytes).unwrap());
    assert_eq!(([&a, &b, &c, &d], free.take(1)), ([&(10..30), &(30..60), &(60..90), &(90..100)], None));
    free.give_back(c);
    free.give_back(a);
    assert_eq!(free.take(31), None);
    free.give_back(b);
    assert_eq!((free.take(75), free.take(6)), (Some(10..85), None));
    free.give_back(d);
    assert_eq!(free.take(15), Some(85..100));
}
