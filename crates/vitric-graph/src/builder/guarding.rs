//! How readily the examples settle a question that no proof does, and what becomes of one that only data can settle.

use crate::{Builder, Error, Graph, Value};

/// A guard buys better code at the price of one more program for the calls that fail it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Guarding {
    /// Guards every answer that the examples can give.
    #[default]
    Freely,
    /// Guards what the model requires, and that sizes which broadcast together stay equal. Other choices are made at
    /// run time.
    Equalities,
    /// Guards only what the model requires of every call.
    Requirements,
}

impl Builder<'_> {
    pub fn with_guarding(self, guarding: Guarding) -> Self {
        self.guarding.set(guarding);
        self
    }

    pub fn guards_freely(&self) -> bool {
        self.guarding.get() == Guarding::Freely
    }

    /// For a part of the graph that cannot be built with its choices left to run time.
    pub fn guarding_freely<T>(&self, build: impl FnOnce() -> T) -> T {
        let around = self.guarding.replace(Guarding::Freely);
        if around != Guarding::Freely {
            self.notes.borrow_mut().followed.retain(|_, (_, elements)| elements.iter().all(Option::is_some));
        }
        let built = build();
        self.guarding.set(around);
        built
    }

    /// What a branch or a loop's body requires need not hold in a call that never runs it.
    pub(super) fn guards_requirements(&self) -> bool {
        self.guards_freely() || self.region.get() == Graph::TOP
    }

    /// Says whether what is built next could be put off until the values before it have been computed.
    pub fn allow_resuming(&self, allowed: bool) {
        self.may_resume.set(allowed);
    }

    /// Whether a refusal from [`Builder::lacking`] will lead to another attempt that knows more.
    pub fn can_ask_for_data(&self) -> bool {
        self.may_resume.get() || !self.guards_freely()
    }

    /// A refusal that would be lifted if some value or size were known when compiling.
    pub fn lacking(&self, message: impl Into<String>) -> Error {
        self.lacks_data.set(true);
        Error(message.into())
    }

    /// Whether [`Builder::lacking`] has been called since [`Builder::forget_lack`].
    pub fn lacks_data(&self) -> bool {
        self.lacks_data.get()
    }

    pub fn forget_lack(&self) {
        self.lacks_data.set(false);
    }

    /// Whether the value depends on control flow, or on an input whose elements are never read when compiling.
    pub fn is_unknowable(&self, value: Value) -> bool {
        self.notes.borrow().unknowable.contains(value)
    }
}
