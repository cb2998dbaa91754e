//! What the probes of one run have recorded.
#![allow(unsafe_code)]

use std::ops::Range;
use std::time::{Duration, Instant};

use vitric_runtime::{Context, Shift};

/// Times are in nanoseconds since the run began.
#[derive(Clone)]
pub struct Readings {
    pub began: Instant,
    pub records: Vec<Record>,
    /// Those of one step lie together, in the order of the steps.
    pub shifts: Vec<Shift>,
    /// For each program, as it left them.
    pub symbols: Vec<Vec<i64>>,
}

#[derive(Clone)]
pub struct Record {
    pub site: usize,
    pub after: bool,
    pub time: i64,
}

impl Readings {
    /// # Safety
    /// `fields` are those that the entry function has just put after the outputs, in a run that succeeded.
    pub(super) unsafe fn take(context: &mut Context, fields: &[i64]) -> Self {
        // SAFETY: the probes have written that many bytes.
        let block = unsafe { context.take(fields[0] as *const u8).filled(fields[1] as usize) };
        let ([_, zero], pairs) = bytemuck::cast_slice(block.as_ref()).split_first().expect("the start is recorded");
        let record =
            |&[mark, time]: &[i64; 2]| Record { site: mark as usize / 2, after: mark % 2 == 1, time: time - zero };
        let shift = |&it: &Shift| Shift { start: it.start - zero, end: it.end - zero, ..it };
        Self {
            began: context.epoch() + Duration::from_nanos(*zero as u64),
            records: pairs.iter().map(record).collect(),
            shifts: context.shifts().iter().map(shift).collect(),
            symbols: vec![fields[2..].to_vec()],
        }
    }

    /// Adds those of the program that resumed the run. Its sites are numbered from `first_site` on.
    pub fn append(&mut self, later: Readings, first_site: usize) {
        let delay = (later.began - self.began).as_nanos() as i64;
        self.records.extend(later.records.iter().map(|it| Record {
            site: first_site + it.site,
            time: delay + it.time,
            ..*it
        }));
        self.shifts.extend(later.shifts.iter().map(|it| Shift { start: delay + it.start, end: delay + it.end, ..*it }));
        self.symbols.extend(later.symbols);
    }

    /// The site of each step that ran, and when it did.
    pub fn steps(&self) -> impl Iterator<Item = (usize, Range<i64>)> {
        self.records.as_chunks().0.iter().map(|[before, after]| (before.site, before.time..after.time))
    }
}
