//! Loop.
//!
//! A trip that changes the rank of a state, or whose number decides an axis, is built by itself, ahead of the loop over
//! the rest. A body that is invalid for the shapes at hand fails only the runs that make a trip.

use vitric_graph::Error;
use vitric_size::Var;

use super::prelude::*;
use crate::file::body::Body;
use crate::import::{LoopRemedy, repeat_items};
use crate::{Dim, Port};

/// Enough for a trip for each axis of a tensor. A loop that needs more does so on every trip, as a rule.
const MOST_PEELED_TRIPS: i64 = 8;

/// The trips that are still to be made.
#[derive(Clone)]
struct Trips<'a, 'node> {
    b: &'a Builder<'a>,
    node: &'a Node<'node>,
    body: &'a Body,
    /// The number of the next.
    first: i64,
    /// Of all trips, those that have been made included.
    limit: Option<Size>,
    /// `None` for a loop with a limit that ignores what its body says.
    condition: Option<Value>,
}

/// Builds [`Trips::trip`] from its number, the condition and the state.
type Trip<'a> = dyn FnMut(Size, Value, &[Item]) -> Result<Vec<Item>> + 'a;

/// Why the trips cannot be one loop.
enum Obstacle {
    RankChanges(Error),
    Invalid(Error),
}

pub fn expand(b: &Builder, node: &Node) -> Result<Vec<Item>> {
    let (body, condition, state) = (node.required("body")?, node.optional(1)?, node.items_from(2));
    // Exporters write a `while` loop with the largest integer as its limit.
    let limit = node.optional(0)?.map(|limit| b.single_size(limit)).transpose()?.filter(|it| !it.at_least(Var::LIMIT));
    let condition = condition.or_else(|| limit.is_none().then(|| b.scalar(DType::Bool, 1.0)));
    Trips { b, node, body, first: 0, limit, condition }.make(state)
}

impl Trips<'_, '_> {
    fn make(&self, state: &[Item]) -> Result<Vec<Item>> {
        let b = self.b;
        let obstacle = match self.repeat(state) {
            Ok(results) => return Ok(results),
            Err(obstacle) => obstacle,
        };
        match (self.any_is_made(), obstacle) {
            (Some(false), Obstacle::RankChanges(error) | Obstacle::Invalid(error)) => self.skip(state, error),
            (_, Obstacle::RankChanges(error)) if self.first == MOST_PEELED_TRIPS => Err(error),
            (Some(true), Obstacle::RankChanges(_)) => self.peel(state),
            (None, Obstacle::RankChanges(error)) if b.can_ask_for_data() => Err(b.lacking(error.0)),
            (None, Obstacle::RankChanges(_)) => {
                b.assert(self.begins()?, "a loop that changes the rank of its state must make a trip")?;
                self.peel(state)
            }
            (None, Obstacle::Invalid(error)) if !b.lacks_data() => {
                b.assert(b.not(self.begins()?)?, &error.0)?;
                self.skip(state, error)
            }
            (Some(true), Obstacle::Invalid(_)) if self.may_unroll() => self.peel(state),
            (_, Obstacle::Invalid(error)) => Err(error),
        }
    }

    fn may_unroll(&self) -> bool {
        self.b.lacks_data() && self.first < MOST_PEELED_TRIPS && self.node.tries(LoopRemedy::Unrolling)
    }

    fn repeat(&self, state: &[Item]) -> Result<Vec<Item>, Obstacle> {
        let (b, mut rank_changes) = (self.b, false);
        let mut trip = |number: Size, going: Value, state: &[Item]| {
            let results = self.trip(number + self.first, going, state)?;
            for (before, after) in state.iter().zip(&results[1..]) {
                if let (&Item::Tensor(before), &Item::Tensor(after)) = (before, after) {
                    rank_changes = b.rank(before) != b.rank(after);
                    ensure!(!rank_changes, "a state changes its rank, from {} to {}", b.ty(before), b.ty(after));
                }
            }
            Ok(results)
        };
        let results = self.repeat_with(state, &mut trip);
        results.map_err(|error| if rank_changes { Obstacle::RankChanges(error) } else { Obstacle::Invalid(error) })
    }

    fn repeat_with(&self, state: &[Item], trip: &mut Trip) -> Result<Vec<Item>> {
        let (b, limit) = (self.b, self.limit.as_ref().map(|limit| limit - self.first));
        // A loop that surely makes all of its trips has stacked results of a known size.
        if limit.is_some() && self.condition.is_none_or(|it| surely_holds(b, it)) {
            let mut may_stop = false;
            let results = repeat_items(b, limit.clone(), false, state, |number, state| {
                let mut results = trip(number, b.scalar(DType::Bool, 1.0), &state)?;
                let again = results.remove(0).tensor()?;
                may_stop = self.condition.is_some() && !surely_holds(b, again);
                ensure!(!may_stop, "the loop may stop early");
                Ok(results)
            });
            if !may_stop {
                return results;
            }
        }
        let state = [&[Item::Tensor(self.going())], state].concat();
        let mut results =
            repeat_items(b, limit, true, &state, |number, state| trip(number, state[0].tensor()?, &state[1..]))?;
        results.remove(0);
        Ok(results)
    }

    /// The condition, the next state, and what the trip emits.
    fn trip(&self, number: Size, going: Value, state: &[Item]) -> Result<Vec<Item>> {
        let b = self.b;
        // A body that declares one of these with an axis gets it so.
        let declared = |at: usize, scalar| {
            let rank = self.body.inputs.get(at).and_then(|port| port.ty.tensor().1).map_or(0, <[Dim]>::len);
            b.reshape(scalar, &vec![Size::ONE; usize::from(rank == 1)]).map(Item::Tensor)
        };
        let arguments = [&[declared(0, b.size_value(number))?, declared(1, going)?], state].concat();
        let results = self.node.run(self.body, arguments)?;
        ensure!(!results.is_empty(), "its body gives no condition");
        ensure!(results.len() > state.len(), "its body gives {} outputs for {} states", results.len() - 1, state.len());
        Ok(results)
    }

    /// Makes the first trip, and then the others.
    fn peel(&self, state: &[Item]) -> Result<Vec<Item>> {
        let b = self.b;
        let mut next = self.trip(self.first.into(), self.going(), state)?;
        let (again, emitted) = (next.remove(0).tensor()?, next.split_off(state.len()));
        let rest = Trips { first: self.first + 1, condition: self.condition.and(Some(again)), ..self.clone() };
        let mut results = rest.make(&next)?;
        for (stack, row) in results[state.len()..].iter_mut().zip(emitted) {
            let (row, later) = (row.tensor()?, stack.tensor()?);
            let later = b.reshape(later, &[vec![b.size(later, 0)], b.shape(row)].concat())?;
            *stack = Item::Tensor(b.concat(&[b.unsqueeze(row, &[0])?, later], 0)?);
        }
        Ok(results)
    }

    /// The results of no trip, for a body that could not be built. Only its declarations say what it would emit.
    fn skip(&self, state: &[Item], refusal: Error) -> Result<Vec<Item>> {
        let no_rows = |port: &Port| {
            let (dtype, dims) = port.ty.tensor();
            let size = |dim: &Dim| if let Dim::Fixed(size) = dim { Size::from(*size as i64) } else { Size::ZERO };
            let shape: Shape = [Size::ZERO].into_iter().chain(dims.unwrap_or_default().iter().map(size)).collect();
            self.b.full(dtype.ok_or_else(|| refusal.clone())?, &shape, 0).map(Item::Tensor)
        };
        let emitted = self.body.outputs.get(1 + state.len()..).ok_or_else(|| refusal.clone())?;
        state.iter().cloned().map(Ok).chain(emitted.iter().map(no_rows)).collect()
    }

    /// `None` where that is left to run time.
    fn any_is_made(&self) -> Option<bool> {
        let is_allowed = self.limit.as_ref().map_or(Some(true), |limit| self.b.decide_at_most(self.first + 1, limit));
        match (is_allowed, self.b.truth(self.going())) {
            (Some(false), _) | (_, Some(false)) => Some(false),
            (is_allowed, is_going) => is_allowed.and(is_going),
        }
    }

    /// [`Trips::any_is_made`] as a `Bool`.
    fn begins(&self) -> Result<Value> {
        let is_allowed = |limit| self.b.and(self.going(), self.b.less(self.first, limit)?);
        self.limit.as_ref().map_or(Ok(self.going()), is_allowed)
    }

    fn going(&self) -> Value {
        self.condition.unwrap_or_else(|| self.b.scalar(DType::Bool, 1.0))
    }
}

fn surely_holds(b: &Builder, condition: Value) -> bool {
    b.proved_elements(condition).is_some_and(|elements| elements == [Size::ONE])
}
