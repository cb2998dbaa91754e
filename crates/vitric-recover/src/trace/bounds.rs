//! The least and greatest values of a form, where some constraints hold.
//!
//! Interval arithmetic gives a bound. The box of variables with the highest bound is halved, again and again, until
//! one is found in which the bound is reached. So with fixed sizes the answer is exact, through divisions, tails and
//! branches, and only the corners of the loops are ever visited.

use std::collections::BinaryHeap;

use vitric_size::range::{self, Range};

use super::form::Form;

/// After this many halvings, the highest bound that is left is the answer. It is then safe, but may not be tight.
const MOST_SPLITS: usize = 1 << 16;
/// A variable with more values than this is a size that a run decides, and is not searched.
const WIDEST: u64 = 1 << 28;

/// Each constraint is a form that is not negative. `None` means that they contradict each other.
pub fn range(form: &Form, constraints: &[&Form]) -> Option<Range> {
    let negated = Form::sum(0, [(-1, form.clone())]);
    Some((Search::new(&negated, constraints).greatest()?.saturating_neg(), Search::new(form, constraints).greatest()?))
}

struct Search {
    /// With its variables numbered from 0, outer loops first, as in `constraints`.
    form: Form,
    constraints: Vec<Form>,
    /// The terms that interval arithmetic may overrate.
    inexact: Vec<Form>,
    whole: Vec<Range>,
}

impl Search {
    fn new(form: &Form, constraints: &[&Form]) -> Self {
        let mut constraints: Vec<&Form> =
            constraints.iter().copied().filter(|constraint| constraint.range().0 < 0).collect();
        let (mut variables, mut bearing) = (Vec::new(), Vec::new());
        form.each_variable(&mut |number, range| variables.push((number, range)));
        let own = variables.clone();
        loop {
            let bears = |constraint: &&Form| {
                constraint.range().1 < 0 || constraint.any_variable(|number| variables.iter().any(|it| it.0 == number))
            };
            let Some(at) = constraints.iter().position(bears) else { break };
            constraints[at].each_variable(&mut |number, range| variables.push((number, range)));
            bearing.push(constraints.swap_remove(at).clone());
        }
        variables.sort_unstable();
        variables.dedup();

        let renumbered = |mut form: Form| {
            form.renumber(&mut |number| variables.partition_point(|it| it.0 < number) as u32);
            form
        };
        let is_exact = |term: &Form| matches!(*term, Form::Variable { number, .. } if own.iter().filter(|it| it.0 == number).count() == 1);
        let terms = form.clone().into_terms().1.into_iter().map(|(_, term)| term);
        Self {
            form: renumbered(form.clone()),
            constraints: bearing.into_iter().map(renumbered).collect(),
            inexact: terms.filter(|term| !is_exact(term)).map(renumbered).collect(),
            whole: variables.iter().map(|it| it.1).collect(),
        }
    }

    fn greatest(&self) -> Option<i64> {
        // Among equal bounds the smallest box comes first, since it is the nearest to an answer.
        let mut boxes = BinaryHeap::from_iter(self.rated(self.whole.clone(), 0));
        for _ in 0..MOST_SPLITS {
            let (bound, depth, ranges) = boxes.pop()?;
            let Some(at) = self.undecided(&ranges) else { return Some(bound) };
            let (low, high) = ranges[at];
            let middle = low + (high - low) / 2;
            for half in [(low, middle), (middle + 1, high)] {
                let mut ranges = ranges.clone();
                ranges[at] = half;
                boxes.extend(self.rated(ranges, depth + 1));
            }
        }
        boxes.pop().map(|(bound, ..)| bound)
    }

    /// A box with its bound, less what the constraints rule out of it, unless that is all.
    fn rated(&self, mut ranges: Vec<Range>, depth: u32) -> Option<(i64, u32, Vec<Range>)> {
        self.constraints.iter().try_for_each(|constraint| narrow(constraint, &mut ranges))?;
        let is_possible = self.constraints.iter().all(|constraint| within(constraint, &ranges).1 >= 0);
        is_possible.then(|| (within(&self.form, &ranges).1, depth, ranges))
    }

    /// The outermost variable on which it still depends whether the bound is reached.
    fn undecided(&self, ranges: &[Range]) -> Option<usize> {
        let varying = self.inexact.iter().filter(|term| matches!(within(term, ranges), (low, high) if low < high));
        let doubtful = self.constraints.iter().filter(|constraint| within(constraint, ranges).0 < 0);
        let mut outermost = usize::MAX;
        for form in varying.chain(doubtful) {
            form.each_variable(&mut |number, _| {
                let (low, high) = ranges[number as usize];
                if (1..WIDEST).contains(&high.abs_diff(low)) {
                    outermost = outermost.min(number as usize);
                }
            });
        }
        (outermost < ranges.len()).then_some(outermost)
    }
}

fn within(form: &Form, ranges: &[Range]) -> Range {
    form.range_with(&|number, _| ranges[number as usize])
}

/// Each variable that is a term of the constraint can stray from its best value only by the constraint's slack.
fn narrow(constraint: &Form, ranges: &mut [Range]) -> Option<()> {
    let slack = Some(within(constraint, ranges).1).filter(|&slack| slack >= 0)?;
    let single;
    let terms = match constraint {
        _ if slack == i64::MAX => &[][..],
        Form::Sum(_, terms) => terms,
        other => {
            single = [(1, other.clone())];
            &single
        }
    };
    for (factor, term) in terms {
        let Form::Variable { number, .. } = *term else { continue };
        let (range, room) = (&mut ranges[number as usize], slack / factor.saturating_abs());
        match *factor > 0 {
            true => range.0 = range.0.max(range::sum(range.1, [(-1, (room, room))]).0),
            false => range.1 = range.1.min(range.0.saturating_add(room)),
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use vitric_size::{Size, Var};

    use super::*;

    fn random_size(rng: &mut fastrand::Rng, variables: &[Size], depth: u32) -> Size {
        if depth == 0 {
            return &variables[rng.usize(..variables.len())] * rng.i64(-3..6) + rng.i64(-4..5);
        }
        let [a, b] = [(); 2].map(|()| random_size(rng, variables, depth - 1));
        match rng.u32(..7) {
            0 => a.floor_div(rng.i64(2..7)) * 5 + b,
            1 => a.remainder(rng.i64(2..7)) * 3 + b,
            2 => a.minimum(b),
            3 => a.maximum(b),
            4 if depth == 1 => a * b,
            _ => a + b,
        }
    }

    #[test]
    fn the_search_finds_what_enumeration_does() {
        let variables: Vec<Size> = (0..3).map(|number| Var::index(number, 6.into()).into()).collect();
        for seed in 0..1500 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let (size, constraint) = (random_size(rng, &variables, 2), random_size(rng, &variables, 1));
            // A constraint about other variables has no bearing, even where it cannot hold.
            let all: Size = variables.iter().sum();
            let size = size + all * 1000;
            let at = |size: &Size, point: i64| {
                size.evaluate(&|var| Some(point / 6_i64.pow(crate::trace::form::number_of(var)) % 6)).unwrap()
            };
            let values =
                Vec::from_iter((0..216).filter(|&point| at(&constraint, point) >= 0).map(|point| at(&size, point)));
            let expected = values.iter().copied().min().zip(values.iter().copied().max());
            assert_eq!(range(&Form::of(&size), &[&Form::of(&constraint)]), expected, "{size} where {constraint} >= 0");
        }
    }
}
