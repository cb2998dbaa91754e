//! Branches and loops: what they let the code inside assume, and what becomes of the values that they hand on.

use vitric_kernel::{Block, Carried, Statement, Type, Value};
use vitric_size::range::{ANY, Range, hull};
use vitric_size::{Size, Var};

use super::form::{Form, number_of};
use super::{Address, Meaning, Role, Source, Tracer};

/// Stands for a carried number in a trial. It is as good as unbounded, but a sum with it does not wrap.
const FAR: i64 = 1 << 60;
/// A number that gains no more than this on each trip does not wrap in any run that ends.
const SLOW: i64 = 1 << 10;

/// How a carried value changes from trip to trip.
#[derive(Clone)]
enum Change {
    /// Each trip adds the same.
    By(Size),
    Within(Range),
}

/// What a block yields, as it stood at the block's end.
struct Yield {
    meaning: Meaning,
    range: Range,
    address: Option<Address>,
}

impl<'a> Tracer<'a> {
    /// Traces a block, after `enter` has said what holds inside it.
    fn block(&mut self, block: &'a Block, enter: impl FnOnce(&mut Self)) -> Vec<Yield> {
        let (constraints, narrowed) = (self.constraints.len(), self.narrowed.len());
        enter(self);
        self.statements(block);
        let yields = block.yields.iter().map(|&value| self.yielded(value)).collect();
        self.constraints.truncate(constraints);
        self.narrowed.drain(narrowed..).rev().for_each(|(value, before)| self.meanings[value] = before);
        yields
    }

    fn yielded(&mut self, value: Value) -> Yield {
        let ty = self.function.types[value];
        let form = (ty == Type::I64).then(|| Form::of(&self.exact(value)));
        let range = form.and_then(|form| self.constraints.range(&form)).unwrap_or(ANY);
        let address = (ty == Type::PTR).then(|| self.address(self.pointer(value)));
        Yield { meaning: self.meanings[value].clone(), range, address }
    }

    pub(super) fn branch(&mut self, condition: Value, [then, otherwise]: [&'a Block; 2], results: &[Value]) {
        let then = self.block(then, |it| it.assume(condition, true));
        let otherwise = self.block(otherwise, |it| it.assume(condition, false));
        for ((&result, a), b) in results.iter().zip(then).zip(otherwise) {
            if a.meaning == b.meaning {
                self.meanings[result] = a.meaning;
            } else if let (Some(a), Some(b)) = (a.address, b.address) {
                self.new_base(result, Source::Either(vec![a, b]));
            } else {
                self.meanings[result] =
                    Meaning::Number(self.variable(Role::Data, Some(result), hull(a.range, b.range)));
            }
        }
    }

    pub(super) fn repeat(&mut self, statement: &'a Statement) {
        let (Statement::For { carried, .. } | Statement::While { carried, .. }) = statement else { return };
        let (begin, changes) = (self.time, self.changes(statement, carried));
        let initial: Vec<Meaning> = carried.iter().map(|it| self.meanings[it.initial].clone()).collect();
        let mut yields = Vec::new();
        if !self.is_trial {
            yields = self.trip(statement, &mut |tracer, trip| {
                let each = carried.iter().zip(&initial).zip(&changes);
                each.for_each(|((it, initial), change)| tracer.carry(it.current, initial, change, Some(trip)));
            });
            self.time += 1;
            self.trace.loops.push((begin, self.time));
        }
        let trips = self.trips(statement).map(|trips| trips.maximum(0));
        for (at, it) in carried.iter().enumerate() {
            self.carry(it.result, &initial[at], &changes[at], trips.as_ref());
            let (Some(next), Change::Within(_)) = (yields.get(at).and_then(|it| it.address.clone()), &changes[at])
            else {
                continue;
            };
            for value in [it.current, it.result] {
                let (base, _) = self.pointer(value);
                let Source::Either(sources) = &mut self.trace.bases[base].1 else { unreachable!("it was just made") };
                sources.push(next.clone());
            }
        }
    }

    /// Gives a carried value its meaning after so many trips.
    fn carry(&mut self, value: Value, initial: &Meaning, change: &Change, trips: Option<&Size>) {
        self.meanings[value] = match (initial, change, trips) {
            (Meaning::Other, ..) => Meaning::Other,
            (_, Change::By(step), _) if step.is(0) => initial.clone(),
            (Meaning::Number(start), Change::By(step), Some(trips)) => {
                if let Some(var) = trips.as_var().filter(|var| var.is_index() && start.is(0) && step.is(1)) {
                    self.trace.variables[number_of(var) as usize].value.get_or_insert(value);
                }
                Meaning::Number(start + step * trips)
            }
            (Meaning::Pointer(base, start), Change::By(step), Some(trips)) => {
                Meaning::Pointer(*base, start + step * trips)
            }
            (Meaning::Number(start), Change::By(_), None) => Meaning::Number(self.variable(
                Role::Data,
                Some(value),
                (start.range().0, Var::LIMIT.max(start.range().1)),
            )),
            (Meaning::Number(_), &Change::Within(range), _) => {
                Meaning::Number(self.variable(Role::Data, Some(value), range))
            }
            (Meaning::Pointer(base, start), ..) => {
                let first = self.address((*base, start.clone()));
                self.new_base(value, Source::Either(vec![first]));
                return;
            }
        };
    }

    /// Tries the body once, with stand-ins for the carried values.
    fn changes(&mut self, statement: &'a Statement, carried: &[Carried]) -> Vec<Change> {
        if !carried.iter().any(|it| matches!(self.function.types[it.current], Type::I64 | Type::PTR)) {
            return vec![Change::By(Size::ZERO); carried.len()];
        }
        let (first_variable, first_base, time) = (self.trace.variables.len() as u32, self.trace.bases.len(), self.time);
        let stand_in = |it: &Carried| match self.meanings[it.initial].clone() {
            Meaning::Number(_) => {
                let (low, high) = self.exact(it.initial).range();
                let range = if low > -FAR && high < FAR { (low, FAR) } else { ANY };
                Meaning::Number(self.variable(Role::Data, None, range))
            }
            Meaning::Pointer(base, _) => Meaning::Pointer(base, self.variable(Role::Data, None, (0, FAR))),
            Meaning::Other => Meaning::Other,
        };
        let before: Vec<Meaning> = carried.iter().map(stand_in).collect();
        let was_trial = std::mem::replace(&mut self.is_trial, true);
        let after = self.trip(statement, &mut |tracer, _| {
            carried.iter().zip(&before).for_each(|(it, meaning)| tracer.meanings[it.current] = meaning.clone());
        });
        (self.is_trial, self.time) = (was_trial, time);
        self.trace.bases.values_mut().skip(first_base).for_each(|(_, source)| *source = Source::Null);

        let steady = |step: Size| (!step.any_var(&mut |var| number_of(var) >= first_variable)).then_some(step);
        let is_counted = matches!(statement, Statement::For { .. });
        let change = |(before, after): (&Meaning, Yield)| match (before, after.meaning) {
            (Meaning::Number(before), Meaning::Number(next)) => {
                let (low, step) = (before.range().0, steady(next - before).filter(|step| step.at_least(0)));
                let grows = low > -FAR && after.range.0 >= low && after.range.1 <= FAR + SLOW;
                step.map_or(
                    Change::Within(if grows { (low, after.range.1.min(FAR).max(low + 1)) } else { ANY }),
                    Change::By,
                )
            }
            (Meaning::Pointer(base, before), Meaning::Pointer(other, next)) => {
                let step = steady(next - before).filter(|step| *base == other && (is_counted || step.is(0)));
                step.map_or(Change::Within(ANY), Change::By)
            }
            _ => Change::By(Size::ZERO),
        };
        let mut changes: Vec<Change> = before.iter().zip(after).map(change).collect();
        // One value's bound may rest on another's, so either all hold or none is known to.
        let fails = |(it, change): (&Meaning, &Change)| match (it, change) {
            (Meaning::Number(size), Change::Within(range)) => size.range().0 > -FAR && *range == ANY,
            _ => false,
        };
        let doubtful = before.iter().zip(&changes).any(fails);
        for (change, it) in
            changes.iter_mut().zip(carried).filter(|(_, it)| self.function.types[it.current] == Type::I64)
        {
            match change {
                Change::Within(range) if *range != ANY && !doubtful => {
                    *range = hull(*range, self.number(it.initial).range());
                }
                Change::By(step) if !doubtful || step.is(1) => {}
                _ => *change = Change::Within(ANY),
            }
        }
        changes
    }

    /// Traces one trip. `enter` is told how many came before it.
    fn trip(&mut self, statement: &'a Statement, enter: &mut dyn FnMut(&mut Self, &Size)) -> Vec<Yield> {
        match *statement {
            Statement::For { index, start, step, ref body, .. } => {
                let trips = self.trips(statement).expect("the loop is counted");
                self.block(body, |it| {
                    let trip = it.counter(index, start, step, trips);
                    enter(it, &trip);
                })
            }
            Statement::While { ref test, ref body, .. } => self.block(body, |it| {
                let trip = it.variable(Role::Loop, None, (0, Var::LIMIT));
                enter(it, &trip);
                it.statements(test);
                it.assume(test.yields[0], true);
            }),
            _ => unreachable!("only loops have trips"),
        }
    }

    /// Defines a loop's index, and returns the number of earlier trips.
    fn counter(&mut self, index: Value, start: Value, step: i32, trips: Size) -> Size {
        let start = self.exact(start);
        let role_of = |var: &Var| self.trace.variables[number_of(var) as usize].role;
        let role = if trips.any_var(&mut |var| role_of(var) != Role::Loop) { Role::OpenLoop } else { Role::Loop };
        let end = if trips.any_var(&mut Var::is_index) { trips.range().1.into() } else { trips.clone() };
        let trip = self.variable_below(role, (start.is(0) && step == 1).then_some(index), 0, end);
        self.constraints.push(Form::of(&(trips - 1 - &trip)));
        self.meanings[index] = Meaning::Number(start + &trip * i64::from(step));
        trip
    }

    /// For a counted loop.
    fn trips(&mut self, statement: &Statement) -> Option<Size> {
        let Statement::For { start, end, step, .. } = *statement else { return None };
        Some((self.exact(end) - self.exact(start)).ceil_div(i64::from(step)))
    }
}
