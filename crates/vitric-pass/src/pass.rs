//! A pass as a value: its name, its place among the others, and its transformation.

use std::any::Any;
use std::fmt::Display;

use crate::{Counters, Drawing, Origin};

/// What the manager needs from a level of IR.
pub trait Ir: Any + Display + Send {
    /// Checks the level's invariants. The error names the offending part.
    fn verify(&self) -> Result<(), String>;

    /// Its name and origin, where it is one part of a program.
    fn part(&self) -> Option<(&str, &Origin)> {
        None
    }

    /// A hash of at least all that it prints, where that is far quicker than to print it.
    fn digest(&self) -> Option<u64> {
        None
    }

    /// Its picture, where it has the shape of a graph.
    fn draw(&self) -> Option<Drawing> {
        None
    }
}

type Rewrite<'a, T> = dyn Fn(&mut T, &mut Counters) -> bool + Sync + 'a;
type Translation<'a, A, B> = dyn Fn(A, &mut Counters) -> B + Sync + 'a;

/// A transformation within one level. It returns whether it changed anything.
pub struct Pass<'a, T> {
    pub name: &'static str,
    /// Passes that must have run before this one, and not been undone since.
    pub after: &'static [&'static str],
    /// Passes whose results no longer hold once this one has run.
    pub undoes: &'static [&'static str],
    /// Whether correctness needs it. What a required pass or a lowering comes after need not say so too.
    pub required: bool,
    pub run: Box<Rewrite<'a, T>>,
}

impl<'a, T> Pass<'a, T> {
    pub fn new(name: &'static str, run: impl Fn(&mut T, &mut Counters) -> bool + Sync + 'a) -> Self {
        Self { name, after: &[], undoes: &[], required: false, run: Box::new(run) }
    }

    pub fn after(self, after: &'static [&'static str]) -> Self {
        Self { after, ..self }
    }

    pub fn undoes(self, undoes: &'static [&'static str]) -> Self {
        Self { undoes, ..self }
    }

    pub fn required(self) -> Self {
        Self { required: true, ..self }
    }
}

/// A translation from one level to the next. It cannot fail: the importer has refused what cannot be compiled.
pub struct Lowering<'a, A, B> {
    pub name: &'static str,
    /// Passes that must have run before this one, and not been undone since.
    pub after: &'static [&'static str],
    pub run: Box<Translation<'a, A, B>>,
    /// What runs in its place when it is disabled or past the step limit. Without one it is required.
    pub plain: Option<Box<Translation<'a, A, B>>>,
}

impl<'a, A, B> Lowering<'a, A, B> {
    pub fn new(name: &'static str, run: impl Fn(A, &mut Counters) -> B + Sync + 'a) -> Self {
        Self { name, after: &[], run: Box::new(run), plain: None }
    }

    pub fn or_plain(self, plain: Self) -> Self {
        Self { plain: Some(plain.run), ..self }
    }

    pub fn after(self, after: &'static [&'static str]) -> Self {
        Self { after, ..self }
    }
}
