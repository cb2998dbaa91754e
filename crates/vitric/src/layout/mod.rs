//! The types and the memory map that a program's addresses show, and the check of its memory plan.

mod print;
mod sites;
#[cfg(test)]
mod tests;

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};

use vitric_abi::Host;
use vitric_generate::Generated;
use vitric_pass::{Counters, Observer};
use vitric_recover::{Findings, Root, Subject, Types, recovery};

pub(crate) use self::print::describe_fault;
pub(crate) use self::sites::Naming;
use crate::{Error, ErrorKind, Model, Options, Port, Result, Session, Statistics, Value};

/// The types of a program's memory, as recovered from its address arithmetic, and what that says of its memory plan.
///
/// It prints as a report for people, which may change with any version.
pub struct Layout {
    types: Types,
    /// The structs, in C.
    definitions: String,
    findings: Findings,
    statistics: Statistics,
}

impl Layout {
    /// Compiles the model for these inputs, as a [`Session`] would, and does not run it.
    pub fn new(model: &Model, options: &Options, inputs: &[(impl AsRef<str>, Value<'_>)]) -> Result<Self> {
        let (watching, latest) = watch(model, options.clone());
        let session = Session::new(model.clone(), &watching)?;
        session.prepare(inputs)?;
        let compiled =
            || Error::new(ErrorKind::Unsupported, "a compiled library has no layout to show; give the model");
        let subject = latest(session.threads()).ok_or_else(compiled)?;
        Ok(Self::recover(subject, session.statistics().0, options.observer(Some(model)).as_deref()))
    }

    pub(crate) fn recover(subject: Subject, mut counters: Counters, observer: Option<&Observer<'_>>) -> Self {
        let schedule = recovery().build().expect("the steps are in order");
        let typed = schedule.run(subject, &mut counters, observer);
        let text = typed.to_string();
        // The map has the offsets, so padding would only be in the way.
        let definitions = text.split_inclusive('\n').filter(|line| !line.contains(" _at")).collect();
        Self { definitions, types: typed.types, findings: typed.findings, statistics: Statistics(counters) }
    }

    /// Whether no buffer overlaps a live one or overruns its memory. If one does, the compiler is at fault.
    pub fn is_sound(&self) -> bool {
        self.findings.faults.is_empty()
    }

    /// Those of its compilation. The verdicts on the accesses are counted under `check-memory`.
    pub fn statistics(&self) -> &Statistics {
        &self.statistics
    }
}

impl std::fmt::Debug for Layout {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Layout").finish_non_exhaustive()
    }
}

/// Options that keep the latest program as the generator wrote it, and what gives it, for so many workers.
pub(crate) fn watch(model: &Model, options: Options) -> (Options, impl FnOnce(usize) -> Option<Subject>) {
    let kept = Arc::new(Mutex::new(None));
    let shared = Arc::clone(&kept);
    let options = options.after_each_pass(move |snapshot| {
        let ir: &dyn Any = snapshot.inner.ir;
        if let Some(Generated { module, interface }) = ir.downcast_ref().filter(|_| snapshot.pass() == "generate") {
            let parts = (module.clone(), interface.entry, interface.plan.clone(), interface.launches.clone());
            *shared.lock().unwrap_or_else(PoisonError::into_inner) = Some(parts);
        }
    });
    let subject = move |workers: usize| {
        let parts = kept.lock().unwrap_or_else(PoisonError::into_inner).take();
        let (module, entry, plan, launches) = parts?;
        let inputs = plan.facts.guards().iter().filter(|it| matches!(it, vitric_graph::Guard::Type { .. })).count();
        let (inputs, outputs) = (names(model.inputs(), inputs), names(model.outputs(), plan.outputs.len()));
        let naming = Naming { nodes: model.onnx.nodes(), inputs, outputs, workers: workers as i64 };
        Some(subject(module, entry, naming.sites(&plan, &launches), naming.workers))
    };
    (options, subject)
}

/// The ports' names, if they match the plan's tensors one for one.
fn names(ports: &[Port], tensors: usize) -> Vec<&str> {
    let needed = Vec::from_iter(ports.iter().filter(|port| ports.len() == tensors || !port.has_default()));
    let is_match = needed.len() == tensors && !needed.iter().any(|port| port.is_sequence());
    needed.into_iter().filter(|_| is_match).map(Port::name).collect()
}

fn subject(
    module: vitric_kernel::Module,
    entry: vitric_kernel::FunctionId,
    sites: Vec<vitric_recover::Site>,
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
