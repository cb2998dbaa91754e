//! An address, taken apart into a constant and strided digits.

use rustc_hash::FxHashMap;
use vitric_size::Size;
use vitric_size::range::{self, Range};

use super::bounds;
use super::form::{Form, Operator, common_ratio};
use super::{Role, Variable};

/// An object that may be larger than this is taken to have a size that a run decides.
const LARGEST: i64 = 1 << 31;

/// A part of an address that varies on its own: a loop's variable, a remainder, or a sum that a branch keeps in range.
#[derive(Clone, Debug, PartialEq)]
pub struct Digit {
    pub stride: i64,
    pub form: Form,
    pub range: Range,
}

/// A number of bytes: the constant, plus each digit times its stride.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Offset {
    pub constant: i64,
    pub digits: Vec<Digit>,
    /// Its least and greatest values.
    pub range: Range,
    /// How far it goes depends on a size that a run decides.
    pub is_open: bool,
}

impl Offset {
    pub fn fixed(bytes: i64) -> Self {
        Self { constant: bytes, digits: Vec::new(), range: (bytes, bytes), is_open: false }
    }

    pub fn known(&self) -> Option<i64> {
        self.digits.is_empty().then_some(self.constant)
    }

    /// Its range if the digits were independent of each other.
    pub fn box_range(&self) -> Range {
        range::sum(self.constant, self.digits.iter().map(|digit| (digit.stride, digit.range)))
    }
}

/// What the enclosing loops, branches and checks have shown: forms that are not negative.
#[derive(Default)]
pub struct Constraints {
    /// Each with a number that no other has had.
    stack: Vec<(Form, usize)>,
    count: usize,
    /// By a form and the number of the latest constraint. Unrolled copies of an access differ only in their constants.
    ranges: FxHashMap<(Form, usize), Option<Range>>,
}

impl Constraints {
    pub fn len(&self) -> usize {
        self.stack.len()
    }

    pub fn truncate(&mut self, length: usize) {
        self.stack.truncate(length);
    }

    pub fn push(&mut self, constraint: Form) {
        let (constant, mut terms) = constraint.into_terms();
        let binds_both = |(factor, form): &(i64, Form)| match form {
            Form::Binary(operator, _) => *operator == if *factor > 0 { Operator::Min } else { Operator::Max },
            _ => false,
        };
        if let Some(at) = terms.iter().position(binds_both)
            && let (factor, Form::Binary(_, sides)) = terms.remove(at)
        {
            return sides.into_iter().for_each(|side| {
                self.push(Form::sum(constant, terms.iter().cloned().chain([(factor, side)])));
            });
        }
        let constraint = Form::sum(constant, terms);
        if constraint.range().0 < 0 {
            self.count += 1;
            self.stack.push((constraint, self.count));
        }
    }

    /// `None` where the code cannot be reached.
    pub fn range(&mut self, form: &Form) -> Option<Range> {
        let (constant, terms) = form.clone().into_terms();
        let key = (Form::sum(0, terms), self.stack.last().map_or(0, |constraint| constraint.1));
        let range = *self.ranges.entry(key).or_insert_with_key(|(form, _)| {
            bounds::range(form, &Vec::from_iter(self.stack.iter().map(|constraint| &constraint.0)))
        });
        range.map(|range| range::sum(constant, [(1, range)]))
    }

    pub fn offset(&mut self, size: &Size, variables: &[Variable]) -> Option<Offset> {
        let form = Form::of(size);
        let role = |number: u32| variables[number as usize].role;
        let (range, (constant, mut terms)) = (self.range(&form)?, form.clone().into_terms());
        for (constraint, _) in self.stack.iter().rev() {
            let mut tested = constraint.clone().into_terms().1;
            tested.retain(|(_, term)| term.any_variable(|number| role(number) != Role::Given));
            gather(&mut terms, tested);
        }
        let digit = |(stride, form)| Some(Digit { stride, range: self.range(&form)?, form });
        let digits = terms.into_iter().map(digit).collect::<Option<_>>()?;
        let is_large = range.0 < -LARGEST || range.1 > LARGEST;
        Some(Offset {
            constant,
            digits,
            range,
            is_open: is_large || form.any_variable(|it| role(it) == Role::OpenLoop),
        })
    }
}

/// Where a multiple of the `tested` sum is among the terms, makes it one term.
fn gather(terms: &mut Vec<(i64, Form)>, mut tested: Vec<(i64, Form)>) {
    let factor_of = |form: &Form| terms.iter().find(|it| it.1 == *form).map_or(0, |it| it.0);
    let ratio = common_ratio(tested.iter().map(|(factor, form)| (factor_of(form), *factor)));
    let Some(ratio) = ratio.filter(|_| tested.len() > 1) else { return };
    terms.retain(|term| !tested.iter().any(|it| it.1 == term.1));
    tested.iter_mut().for_each(|term| term.0 *= ratio.signum());
    terms.push((ratio.abs(), Form::Sum(0, tested)));
}
