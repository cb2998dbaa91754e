//! The check of the memory plan: is each access inside its buffer, and does any buffer lie on another that is live?
//!
//! Where a buffer lies, how far it is accessed and when are all read from the code. Only its size is the plan's word,
//! and that is held against the memory around it.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use vitric_pass::{Counter, Counters};
use vitric_size::range::Range;
use vitric_size::{Name, Size, Symbol};

use crate::graph::{LayoutId, Recovery};
use crate::survey::Survey;
use crate::trace::{Address, Base, Source, Touch, Trace};
use crate::{Root, TypeId};

/// The name of an allocated block that buffers lie in.
pub const ARENA: &str = "workspace";

const PROVED: Counter = Counter::new("check-memory", "proved", "Number of accesses proved inside their buffers");
const GUARDED: Counter =
    Counter::new("check-memory", "guarded", "Number of accesses that a test at run time keeps inside");
const UNPROVED: Counter =
    Counter::new("check-memory", "unproved", "Number of accesses with fixed sizes that are neither");
const OPEN: Counter =
    Counter::new("check-memory", "unproved_open", "Number of unproved accesses whose sizes a run decides");
const FAULTS: Counter =
    Counter::new("check-memory", "faults", "Number of buffers that overlap live ones or overrun their memory");

/// Loads and stores, by verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub proved: usize,
    pub guarded: usize,
    pub unproved: usize,
    /// Unproved too, where a run decides the size of the buffer or the length of a loop.
    pub open: usize,
}

/// A buffer, as the code shows it.
#[derive(Clone, Debug)]
pub struct Located {
    pub name: String,
    /// The name of the memory that it lies in, and its offset there. `None` for a block of its own.
    pub place: Option<(String, Option<i64>)>,
    /// One past the last byte that is accessed. `None` where a run decides.
    pub bytes: Option<i64>,
    /// The first and last launch during which it is live, counted from 0.
    pub live: (usize, usize),
    pub is_written: bool,
    pub ty: Option<TypeId>,
}

/// An access that may leave its buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Doubt {
    pub launch: String,
    /// `None` for a kernel's own stack.
    pub buffer: Option<String>,
    pub is_store: bool,
    /// From its first byte to one past its last, at worst.
    pub bytes: Range,
    pub room: i64,
}

/// The numbers are those of buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Overlap(usize, usize),
    /// It is accessed beyond the memory that it lies in.
    Overrun(usize),
}

#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// For each launch of a kernel, its name and its accesses.
    pub launches: Vec<(String, Tally)>,
    /// The accesses with fixed sizes that are unproved.
    pub doubts: Vec<Doubt>,
    pub buffers: Vec<Located>,
    pub faults: Vec<Fault>,
}

impl Findings {
    pub fn total(&self) -> Tally {
        self.launches.iter().fold(Tally::default(), |sum, (_, it)| Tally {
            proved: sum.proved + it.proved,
            guarded: sum.guarded + it.guarded,
            unproved: sum.unproved + it.unproved,
            open: sum.open + it.open,
        })
    }

    pub(crate) fn count(&self, counters: &mut Counters) {
        let Tally { proved, guarded, unproved, open } = self.total();
        let counts = [(PROVED, proved), (GUARDED, guarded), (UNPROVED, unproved), (OPEN, open)];
        counts
            .into_iter()
            .chain([(FAULTS, self.faults.len())])
            .for_each(|(counter, count)| counters.add(counter, count));
    }
}

/// How a launching function, with its kernels, uses one piece of memory.
struct Usage {
    name: Option<String>,
    reach: Option<i64>,
    times: (u32, u32),
    /// Its first use reads it, so in a loop it may hold something from the trip before.
    is_read_first: bool,
    is_written: bool,
}

pub fn check(recovery: &Recovery, type_of: impl Fn(LayoutId) -> Option<TypeId>) -> Findings {
    let (survey, mut findings) = (&recovery.survey, Findings::default());
    for (at, activation) in survey.activations.iter().enumerate().filter(|(_, it)| it.caller.is_none()) {
        let (trace, mut usages) = (&activation.trace, BTreeMap::new());
        for &kernel in activation.callees.iter().filter(|&&it| survey.activations[it].caller.is_some()) {
            let name = survey.site(kernel).map(|site| site.name.clone()).unwrap_or_default();
            findings.launches.push((name, tally(survey, kernel, &mut findings.doubts)));
            note_kernel(survey, kernel, &mut usages);
        }
        note_own(trace, &mut usages);

        let mut spans = Vec::new();
        for (base, usage) in usages {
            let Some(name) = usage.name.clone() else { continue };
            let (times, number) = (lifetime(trace, &usage), findings.buffers.len());
            let (arena, start) = match survey.source(at, base) {
                Source::Buffer(address) => (address.base, address.known()),
                _ => (base, Some(0)),
            };
            let end = start.zip(usage.reach).map(|(start, reach)| start.saturating_add(reach));
            if start.is_some_and(|start| start < 0)
                || end.zip(room(survey, at, arena)).is_some_and(|(end, room)| end > room)
            {
                findings.faults.push(Fault::Overrun(number));
            }
            spans.extend(start.zip(end).map(|bytes| Span { times, arena, bytes, number }));
            let launch = |time: u32| trace.calls.partition_point(|call| call.time < time);
            findings.buffers.push(Located {
                name,
                place: (arena != base).then(|| (survey.root(at, arena).map_or(ARENA, |it| &it.0).to_owned(), start)),
                bytes: usage.reach,
                live: (launch(times.0), launch(times.1.saturating_add(1)).saturating_sub(1)),
                is_written: usage.is_written,
                ty: type_of(recovery.layout(at, base)),
            });
        }
        findings.faults.extend(overlaps(spans, &findings.buffers));
    }
    findings
}

/// The bytes that a base is known to have.
fn room(survey: &Survey, activation: usize, base: Base) -> Option<i64> {
    match (survey.source(activation, base), survey.root(activation, base)) {
        (Source::Allocated { bytes }, _) => bytes.known(),
        (&Source::Slot(slot), _) => {
            Some(survey.subject.module.functions[survey.function(activation)].slots[slot].into())
        }
        (_, Some(&(_, Root::Memory(bytes)))) => bytes,
        (_, Some(&(_, Root::Constants(bytes)))) => Some(bytes),
        _ => survey.claim(activation, base)?.bytes.as_ref()?.known(),
    }
}

/// Every base that an address may come from, other than through a choice, with the range of its offset from there.
fn targets(trace: &Trace, address: &Address) -> Vec<(Base, Range)> {
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    let mut pending = Vec::from_iter(address.offset.is_some().then_some((address.base, (0, 0))));
    let (mut visited, widest) = (FxHashSet::default(), (i64::MIN, i64::MAX));
    while let Some((base, range)) = pending.pop() {
        // A base that is met again at another offset may be moving on with each trip of a loop.
        let range: Range = if visited.insert(base) || seen.contains(&(base, range)) { range } else { widest };
        match &trace.bases[base].1 {
            _ if !seen.insert((base, range)) => {}
            Source::Null => {}
            Source::Either(sources) => {
                for (source, offset) in sources.iter().filter_map(|it| Some((it.base, it.offset.as_ref()?.range))) {
                    let moved = (range.0.saturating_add(offset.0), range.1.saturating_add(offset.1));
                    let moved = if range == widest { widest } else { moved };
                    match trace.bases[source].1 {
                        Source::Either(_) | Source::Null => pending.push((source, moved)),
                        _ => found.push((source, moved)),
                    }
                }
            }
            _ => found.push((base, range)),
        }
    }
    found
}

fn tally(survey: &Survey, kernel: usize, doubts: &mut Vec<Doubt>) -> Tally {
    let (trace, mut tally) = (&survey.activations[kernel].trace, Tally::default());
    for touch in &trace.touches {
        let low = touch.address.offset.as_ref().map_or(0, |offset| offset.range.0);
        let (mut is_inside, mut is_sized) = (true, !touch.is_open);
        for (base, (before, after)) in targets(trace, &touch.address) {
            let room = room(survey, kernel, base);
            let ends_inside = match room {
                Some(room) => touch.end.saturating_add(after) <= room,
                None => open_room(survey, kernel, base).is_some_and(|room| (&touch.end_size + after).at_most(room)),
            };
            let never_runs = survey.argument(kernel, base).is_some_and(|(_, address)| address.offset.is_none());
            let bytes = (low.saturating_add(before), touch.end.saturating_add(after));
            let stays = never_runs || bytes.0 >= 0 && ends_inside;
            if let Some(room) = room.filter(|_| !stays && !touch.is_open) {
                let launch = survey.site(kernel).map(|site| site.name.clone()).unwrap_or_default();
                let buffer = survey.claim(kernel, base).map(|claim| claim.name.clone());
                doubts.push(Doubt { launch, buffer, is_store: touch.is_store, bytes, room });
            }
            is_inside &= stays;
            is_sized &= room.is_some();
        }
        *match (is_inside, touch.is_guarded) {
            (true, false) => &mut tally.proved,
            (true, true) => &mut tally.guarded,
            (false, _) if is_sized => &mut tally.unproved,
            (false, _) => &mut tally.open,
        } += 1;
    }
    tally
}

/// The bytes of a buffer whose size a run decides, in the variables of the kernel's trace.
fn open_room(survey: &Survey, kernel: usize, base: Base) -> Option<Size> {
    let (activation, bytes) = (&survey.activations[kernel], survey.claim(kernel, base)?.bytes.as_ref()?);
    Some(bytes.substitute(&mut |var| {
        let Name::Symbol(Symbol(number)) = var.name else { unreachable!("a claim has only symbols") };
        let fixed = activation.invocation.given[number as usize].range.0;
        Some(activation.trace.given[number as usize].clone().map_or(fixed.into(), Size::from))
    }))
}

fn note(usages: &mut BTreeMap<Base, Usage>, base: Base, end: Option<i64>, time: u32, is_store: bool) -> &mut Usage {
    let empty = Usage { name: None, reach: Some(0), times: (time, time), is_read_first: true, is_written: false };
    let usage = usages.entry(base).or_insert(empty);
    usage.reach = usage.reach.zip(end).map(|(a, b)| a.max(b));
    usage.is_read_first = (usage.is_read_first || time < usage.times.0) && !(is_store && time <= usage.times.0);
    usage.times = (usage.times.0.min(time), usage.times.1.max(time));
    usage.is_written |= is_store;
    usage
}

fn end_of(touch: &Touch) -> Option<i64> {
    touch.address.offset.as_ref().filter(|offset| !offset.is_open).map(|_| touch.end)
}

fn note_kernel(survey: &Survey, kernel: usize, usages: &mut BTreeMap<Base, Usage>) {
    let (trace, (caller, call)) = (&survey.activations[kernel].trace, survey.call_of(kernel).expect("it is a kernel"));
    // For each parameter, how far it is accessed and whether it is written.
    let mut uses: BTreeMap<Base, (Option<i64>, bool)> = BTreeMap::new();
    for touch in &trace.touches {
        for (param, (_, after)) in targets(trace, &touch.address) {
            // An access that may go further has been reported as such.
            let room = room(survey, kernel, param);
            let end = room.or(end_of(touch).map(|_| i64::MAX)).map(|room| touch.end.saturating_add(after).min(room));
            let (reach, is_written) = uses.entry(param).or_insert((Some(0), false));
            (*reach, *is_written) = (reach.zip(end).map(|(a, b)| a.max(b)), *is_written || touch.is_store);
        }
    }
    for (param, (reach, is_written)) in uses {
        let Some((_, address)) = survey.argument(kernel, param) else { continue };
        let shift = address.offset.as_ref().map_or(0, |offset| offset.range.1);
        for (base, (_, after)) in targets(&survey.activations[caller].trace, address) {
            let end = reach.map(|reach| reach.saturating_add(shift).saturating_add(after));
            let name = &mut note(usages, base, end, call.time, is_written).name;
            *name = name.take().or_else(|| survey.claim(kernel, param).map(|claim| claim.name.clone()));
        }
    }
}

/// The launching function reads conditions and sizes itself. A buffer whose address it stores is a result.
fn note_own(trace: &Trace, usages: &mut BTreeMap<Base, Usage>) {
    for touch in &trace.touches {
        for (base, _) in targets(trace, &touch.address) {
            note(usages, base, end_of(touch), touch.time, touch.is_store);
        }
        for (base, _) in touch.stored.iter().flat_map(|address| targets(trace, address)) {
            note(usages, base, Some(0), u32::MAX, false);
        }
    }
}

/// What crosses into or out of a loop, or from one trip to the next, is live for all of it.
fn lifetime(trace: &Trace, usage: &Usage) -> (u32, u32) {
    trace.loops.iter().fold(usage.times, |(first, last), &(begin, end)| {
        let (meets, is_inside) = (first <= end && begin <= last, begin <= first && last <= end);
        let spans = meets && (!is_inside || usage.is_read_first && usage.is_written);
        if spans { (first.min(begin), last.max(end)) } else { (first, last) }
    })
}

/// When and where a buffer is live.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Span {
    times: (u32, u32),
    arena: Base,
    bytes: Range,
    number: usize,
}

fn overlaps(mut spans: Vec<Span>, buffers: &[Located]) -> Vec<Fault> {
    spans.sort_unstable();
    let (mut live, mut faults) = (Vec::<Span>::new(), Vec::new());
    for span @ Span { times, arena, bytes: (start, end), number } in spans {
        live.retain(|other| other.times.1 >= times.0);
        let meeting = live.iter().filter(|it| it.arena == arena && start.max(it.bytes.0) < end.min(it.bytes.1));
        let harmful = meeting.filter(|other| buffers[number].is_written || buffers[other.number].is_written);
        faults.extend(harmful.map(|other| Fault::Overlap(other.number, number)));
        live.push(span);
    }
    faults
}
