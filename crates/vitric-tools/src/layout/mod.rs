//! The types and the memory map that a program's addresses show, and the check of its memory plan.

mod print;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex, PoisonError};

use vitric_abi::Host;
use vitric_aot::Naming;
use vitric_compile::{Error, Result, Settings};
use vitric_generate::Generated;
use vitric_onnx::{Model, Port};
use vitric_pass::{Counters, Observer};
use vitric_recover::{Findings, Root, Subject, Types, recovery};

use crate::Open;

/// It prints as a report for people.
pub struct MemoryMap {
    types: Types,
    /// The structs, in C.
    definitions: String,
    findings: Findings,
}

impl MemoryMap {
    /// Compiles the model, and does not run it.
    pub fn new(model: &Arc<Model>, settings: &Settings, open: &Open<'_>) -> Result<(Self, Counters)> {
        if settings.target.gpu.is_some() {
            return Err(Error::unsupported("layouts are recovered only from a processor's code; name another target"));
        }
        let mut watching = settings.clone();
        let latest = watch(model, &mut watching);
        let trial = open(Arc::clone(model), watching)?;
        trial.prepare()?;
        let mut counters = trial.counters();
        Ok((Self::recover(latest(trial.threads()), &mut counters, settings.observer(model).as_deref()), counters))
    }

    pub(crate) fn recover(subject: Subject, counters: &mut Counters, observer: Option<&Observer<'_>>) -> Self {
        let schedule = recovery().build().expect("the steps are in order");
        let typed = schedule.run(subject, counters, observer);
        let text = typed.to_string();
        // The map has the offsets, so padding would only be in the way.
        let definitions = text.split_inclusive('\n').filter(|line| !line.contains(" _at")).collect();
        Self { definitions, types: typed.types, findings: typed.findings }
    }

    pub fn is_sound(&self) -> bool {
        self.findings.faults.is_empty()
    }
}

/// Has the settings keep the latest program as the generator wrote it. The result gives that, for so many workers.
pub(crate) fn watch<'a>(model: &'a Model, settings: &mut Settings) -> impl FnOnce(usize) -> Subject + use<'a> {
    let kept = Arc::new(Mutex::new(None));
    let shared = Arc::clone(&kept);
    settings.watchers.push(Arc::new(move |snapshot, _| {
        if let Some(Generated { module, interface, .. }) = snapshot.new_level() {
            let parts = (module.clone(), interface.entry, interface.plan.clone(), interface.launches.clone());
            *shared.lock().unwrap_or_else(PoisonError::into_inner) = Some(parts);
        }
    }));
    move |workers: usize| {
        let parts = kept.lock().unwrap_or_else(PoisonError::into_inner).take();
        let (module, entry, plan, launches) = parts.expect("the model has been compiled");
        let inputs = plan.facts.guards().iter().filter(|it| matches!(it, vitric_graph::Guard::Type { .. })).count();
        let (inputs, outputs) = (names(model.inputs(), inputs), names(model.outputs(), plan.outputs.len()));
        let naming = Naming { nodes: model.nodes(), inputs, outputs, workers: workers as i64 };
        subject(module, entry, naming.sites(&plan, &launches), naming.workers)
    }
}

/// The ports' names, if they match the plan's tensors one for one.
fn names(ports: &[Port], tensors: usize) -> Vec<&str> {
    let needed = Vec::from_iter(ports.iter().filter(|port| ports.len() == tensors || !port.has_default));
    let is_match = needed.len() == tensors && !needed.iter().any(|port| port.is_sequence());
    needed.into_iter().filter(|_| is_match).map(|port| &port.name[..]).collect()
}

fn subject(
    module: vitric_kernel::Module,
    entry: vitric_kernel::FunctionId,
    sites: Vec<vitric_recover::LaunchSite>,
    workers: i64,
) -> Subject {
    let table = Root::Memory(None);
    let roots =
        [("host", Root::Other), ("inputs", table), ("sizes", Root::Other), ("weights", table), ("outputs", table)];
    let host = module.functions[entry].params[0];
    let mut subject = Subject { module, entries: vec![entry], workers, ..Subject::default() };
    subject.roots.insert(entry, roots.map(|(name, root)| (name.to_owned(), root)).into());
    subject.sites.insert(entry, sites);
    subject.fix(entry, host, std::mem::offset_of!(Host, workers), workers);
    subject
}
