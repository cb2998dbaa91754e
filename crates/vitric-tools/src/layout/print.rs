//! A layout as text, and as the explain page's data.

use std::fmt::{self, Display, Formatter};

use vitric_aot::describe_fault;
use vitric_recover::{Doubt, Located, Tally};
use vitric_report::page::{Json, json};

use super::MemoryMap;

impl MemoryMap {
    /// On one line. A buffer that kernels see in several shapes has them all.
    fn type_of(&self, buffer: &Located) -> String {
        let Some(ty) = buffer.ty else { return String::new() };
        let views = Vec::from_iter(self.types.fields(ty).iter().map(|field| field.ty));
        let texts = if views.is_empty() { vec![ty] } else { views }.into_iter().map(|ty| self.types.declare(ty, ""));
        Vec::from_iter(texts.map(|it| Vec::from_iter(it.split_whitespace()).join(" "))).join(" | ")
    }

    fn verdicts(&self) -> String {
        let Tally { proved, guarded, unproved, open } = self.findings.total();
        let reason = if open > 0 { format!(" ({open} with sizes that a run decides)") } else { String::new() };
        let (all, unproved) = (proved + guarded + unproved + open, unproved + open);
        format!(
            "{all} accesses: {proved} proved inside their buffers, {guarded} guarded at run time, {unproved} unproved{reason}"
        )
    }

    fn faults(&self) -> Vec<String> {
        let faults =
            Vec::from_iter(self.findings.faults.iter().map(|&fault| describe_fault(&self.findings.buffers, fault)));
        if faults.is_empty() { vec!["no two buffers overlap while both are live".into()] } else { faults }
    }

    pub(crate) fn to_json(&self) -> Json {
        json!({ "types": self.definitions, "verdicts": ([vec![self.verdicts()], self.faults()].concat()) })
    }
}

impl Display for MemoryMap {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.definitions)?;
        let number = |it: Option<i64>| it.map_or("?".into(), |it| it.to_string());
        let mut buffers = Vec::from_iter(self.findings.buffers.iter().filter(|it| it.is_written));
        buffers.sort_by_key(|it| {
            (it.place.is_none(), it.place.as_ref().map(|place| place.1.unwrap_or(i64::MAX)), it.live)
        });
        let width = buffers.iter().map(|it| it.name.len()).fold("buffer".len(), usize::max);
        writeln!(f, "{:>10} {:>10} {:>9}  {:width$}  type", "offset", "bytes", "steps", "buffer")?;
        for it in buffers {
            let offset = it.place.as_ref().map_or("allocated".into(), |place| number(place.1));
            let steps = format!("{}-{}", it.live.0 + 1, it.live.1 + 1);
            writeln!(f, "{offset:>10} {:>10} {steps:>9}  {:width$}  {}", number(it.bytes), it.name, self.type_of(it))?;
        }
        writeln!(f, "\n{:>10} {:>10} {:>9}  step", "proved", "guarded", "unproved")?;
        for (name, Tally { proved, guarded, unproved, open }) in &self.findings.launches {
            writeln!(f, "{proved:>10} {guarded:>10} {:>9}  {name}", unproved + open)?;
        }
        writeln!(f)?;
        for Doubt { launch, buffer, is_store, bytes: (start, end), room } in &self.findings.doubts {
            let (verb, buffer) = (if *is_store { "write" } else { "read" }, buffer.as_deref().unwrap_or("its stack"));
            writeln!(f, "unproved: {launch} may {verb} bytes {start} to {end} of {buffer}, which has {room}")?;
        }
        writeln!(f, "{}", self.verdicts())?;
        self.faults().iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}
