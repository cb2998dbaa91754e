//! The whole program's traces. A kernel counts once for each place that launches it, since each has its own buffers.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use vitric_kernel::FunctionId;

use crate::trace::{Address, Argument, Base, Call, Given, Invocation, Source, Trace};
use crate::{LaunchSite, Root, Subject};

/// A function, as one place calls it.
pub struct Activation {
    pub invocation: Invocation,
    pub trace: Arc<Trace>,
    /// For a kernel: the activation that launches it, and the number of that call.
    pub caller: Option<(usize, usize)>,
    /// For each call.
    pub callees: Vec<usize>,
}

pub struct Survey {
    pub subject: Subject,
    /// Those of the entries come first.
    pub activations: Vec<Activation>,
}

impl Survey {
    pub fn new(subject: Subject) -> Self {
        let mut traces: FxHashMap<Invocation, (Arc<Trace>, usize)> = FxHashMap::default();
        let mut activate = |all: &mut Vec<Activation>, mut invocation: Invocation, caller| {
            let function = &subject.module.functions[invocation.function];
            for (given, (_, root)) in
                invocation.given.iter_mut().zip(subject.roots.get(&invocation.function).into_iter().flatten())
            {
                if let Root::Declared(_, range) = *root {
                    given.range = range;
                }
            }
            let trace = || (Arc::new(Trace::new(function, &invocation)), all.len());
            let (trace, first) = traces.entry(invocation.clone()).or_insert_with(trace).clone();
            let is_kernel = !subject.roots.contains_key(&invocation.function);
            if !is_kernel && first < all.len() {
                return first;
            }
            all.push(Activation { invocation, trace, caller: is_kernel.then_some(caller), callees: Vec::new() });
            all.len() - 1
        };
        let mut activations = Vec::new();
        for &function in &subject.entries {
            let given = vec![Given::ANY; subject.module.functions[function].params.len()];
            activate(&mut activations, Invocation { function, given, tasks: 1, workers: subject.workers }, (0, 0));
        }
        let mut next = 0;
        while let Some(trace) = activations.get(next).map(|it| Arc::clone(&it.trace)) {
            let calls = trace.calls.iter().enumerate();
            let callees =
                calls.map(|(at, call)| activate(&mut activations, call.invocation.clone(), (next, at))).collect();
            activations[next].callees = callees;
            next += 1;
        }
        Self { subject, activations }
    }

    pub fn function(&self, activation: usize) -> FunctionId {
        self.activations[activation].invocation.function
    }

    pub fn source(&self, activation: usize, base: Base) -> &Source {
        &self.activations[activation].trace.bases[base].1
    }

    /// For a base that is the parameter of a function other than a kernel.
    pub fn root(&self, activation: usize, base: Base) -> Option<&(String, Root)> {
        let Source::Param(number) = *self.source(activation, base) else { return None };
        self.subject.roots.get(&self.function(activation))?.get(number)
    }

    /// The activation that launches a kernel, and its call.
    pub fn call_of(&self, activation: usize) -> Option<(usize, &Call)> {
        let (caller, call) = self.activations[activation].caller?;
        Some((caller, &self.activations[caller].trace.calls[call]))
    }

    pub fn site(&self, activation: usize) -> Option<&LaunchSite> {
        let (caller, call) = self.activations[activation].caller?;
        self.subject.sites.get(&self.function(caller))?.get(call)
    }

    /// For a base that is a kernel's parameter: the caller, and the address that it passes.
    pub fn argument(&self, activation: usize, base: Base) -> Option<(usize, &Address)> {
        let (Source::Param(number), (caller, call)) = (self.source(activation, base), self.call_of(activation)?) else {
            return None;
        };
        let Argument::Pointer(address) = &call.arguments[*number] else { return None };
        Some((caller, address))
    }

    pub fn claim(&self, activation: usize, base: Base) -> Option<&crate::Claim> {
        let Source::Param(number) = *self.source(activation, base) else { return None };
        self.site(activation)?.claims.get(number)
    }
}
