//! What all scopes of one import share.

use std::cell::{Cell, OnceCell, RefCell};

use vitric_graph::{Builder, DType, Error, Result, TensorType, Value};

use super::Item;
use super::cut::{Cut, Frame, Interruption};
use crate::{Form, Model};

/// For a body that lacks a rank or an axis, since no cut can lie in a loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LoopRemedy {
    /// A slice is taken to be as long as its bounds are apart. The run fails where it is not.
    WholeSlices,
    /// A few trips are each built by themselves, and so know their numbers.
    Unrolling,
}

pub struct Importer<'a> {
    pub model: &'a Model,
    pub b: &'a Builder<'a>,
    /// The random operators so far.
    pub draws: Cell<u64>,
    /// The nodes so far, once functions are inlined.
    pub expanded: Cell<usize>,
    /// The one that is being tried.
    pub remedy: Cell<Option<LoopRemedy>>,
    /// How often a node has come to where a remedy would make a difference.
    pub remediable: Cell<usize>,
    draw_state: OnceCell<Value>,
    /// Those of the cut to go on from.
    frames: &'a [Frame],
    /// The items of the last few of them, which no scope has taken yet.
    untaken: RefCell<Vec<Vec<Item>>>,
    /// The frames of a new cut, innermost first, as far as its refusal has travelled outwards.
    suspended: RefCell<Vec<(Frame, Vec<Item>)>>,
}

impl<'a> Importer<'a> {
    pub fn new(model: &'a Model, b: &'a Builder<'a>) -> Self {
        Self {
            model,
            b,
            draws: Cell::new(0),
            expanded: Cell::new(0),
            remedy: Cell::new(None),
            remediable: Cell::new(0),
            draw_state: OnceCell::new(),
            frames: &[],
            untaken: RefCell::default(),
            suspended: RefCell::default(),
        }
    }

    /// Has the top scope start at the cut, whose ports have these items.
    pub fn resuming(self, cut: &'a Cut, items: Vec<Item>) -> Result<Self> {
        let untaken = RefCell::new(cut.restore(self.b, items)?);
        Ok(Self { draws: Cell::new(cut.draws), frames: &cut.frames, untaken, ..self })
    }

    /// The input that [`Imported::draws`](super::Imported::draws) describes.
    pub fn draw_state(&self) -> Value {
        *self.draw_state.get_or_init(|| self.b.implicit_input(TensorType::new(DType::U64, [2.into()])))
    }

    pub fn draws_randomly(&self) -> bool {
        self.draw_state.get().is_some()
    }

    pub(super) fn next_frame(&self) -> Option<(&'a Frame, Vec<Item>)> {
        let untaken = &mut *self.untaken.borrow_mut();
        self.frames.get(self.frames.len() - untaken.len()).map(|frame| (frame, untaken.remove(0)))
    }

    pub(super) fn suspend(&self, frame: (Frame, Vec<Item>)) {
        self.suspended.borrow_mut().push(frame);
    }

    pub fn is_suspended(&self) -> bool {
        !self.suspended.borrow().is_empty()
    }

    /// Ends the graph at the cut that this refusal has left, if it has left one.
    pub fn interrupt(&self, refusal: Error) -> Result<(Interruption, Vec<Form>, Vec<Value>)> {
        let frames: Vec<_> = self.suspended.take().into_iter().rev().collect();
        if frames.is_empty() { Err(refusal) } else { Interruption::new(self.b, frames, self.draws.get(), refusal.0) }
    }
}
