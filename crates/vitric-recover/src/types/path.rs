//! Finds the way through a type that best explains an offset.

use std::cmp::Reverse;

use super::{Primitive, Type, TypeId, Types};
use crate::trace::{Digit, Form, Offset, Operator};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// Of this record, by number.
    Field(TypeId, usize),
    /// Into an array of this element.
    Index(TypeId, Form),
}

/// What is to be found at the end of a path.
#[derive(Clone, Copy)]
pub enum Wanted {
    Primitive(Primitive),
    Type(TypeId),
}

pub struct Path {
    pub steps: Vec<Step>,
    pub end: TypeId,
    score: Score,
}

/// The greater, the better; and each part counts only among those that tie on all before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Score {
    /// It ends at the very start of just what is wanted.
    is_match: bool,
    in_range: bool,
    /// The most bytes that are still to go from there.
    remainder: Reverse<u64>,
    depth: usize,
}

impl Path {
    /// Whether it can be written in place of the offset.
    pub fn is_exact(&self) -> bool {
        self.score.is_match && self.score.in_range
    }
}

impl Types {
    pub fn best_path(&self, ty: TypeId, offset: &Offset, wanted: Wanted) -> Path {
        let search = |divides| Search { types: self, wanted, divides }.best(ty, offset);
        let plain = search(false);
        if plain.is_exact() { plain } else { Some(search(true)).filter(Path::is_exact).unwrap_or(plain) }
    }
}

struct Search<'a> {
    types: &'a Types,
    wanted: Wanted,
    /// Whether an offset that runs across the rows of an array is divided by their length.
    divides: bool,
}

impl Search<'_> {
    fn best(&self, ty: TypeId, offset: &Offset) -> Path {
        let in_range = self.fits(ty, offset);
        let (low, high) = offset.box_range();
        let remainder = Reverse(low.unsigned_abs().max(high.unsigned_abs()));
        let score = Score { is_match: offset.known() == Some(0) && self.is_wanted(ty), in_range, remainder, depth: 0 };
        let deeper = self.steps(ty, offset).into_iter().map(|(step, inner, rest)| {
            let Path { mut steps, end, score } = self.best(inner, &rest);
            steps.insert(0, step);
            Path { steps, end, score: Score { in_range: in_range && score.in_range, depth: score.depth + 1, ..score } }
        });
        deeper.fold(
            Path { steps: Vec::new(), end: ty, score },
            |best, path| if path.score > best.score { path } else { best },
        )
    }

    fn bytes(&self) -> i64 {
        match self.wanted {
            Wanted::Primitive(primitive) => primitive.bytes(),
            Wanted::Type(ty) => self.types.size(ty).unwrap_or(0),
        }
    }

    fn is_wanted(&self, ty: TypeId) -> bool {
        match (self.wanted, &self.types[ty]) {
            (Wanted::Type(wanted), _) => wanted == ty,
            (Wanted::Primitive(wanted), Type::Primitive(found)) => wanted == *found,
            (Wanted::Primitive(wanted), found) => wanted == Primitive::Pointer && matches!(found, Type::Pointer(_)),
        }
    }

    /// An offset whose end a run decides is taken to stay within the object that it starts in.
    fn fits(&self, ty: TypeId, offset: &Offset) -> bool {
        let ends_within = |size: i64| offset.range.1 <= size - self.bytes();
        offset.is_open || offset.range.0 >= 0 && self.types.size(ty).is_none_or(ends_within)
    }

    /// Each way down, with the type that it leads to and what is left of the offset there.
    fn steps(&self, ty: TypeId, offset: &Offset) -> Vec<(Step, TypeId, Offset)> {
        match self.types[ty] {
            Type::Primitive(_) | Type::Pointer(_) => Vec::new(),
            Type::Array { element, .. } => {
                let Some(size) = self.types.size(element).filter(|&size| size > 0) else { return Vec::new() };
                let (mut index, mut rest) = split(offset, size);
                if self.divides && !self.fits(element, &rest) {
                    (index, rest) = divide(index, &rest, size, self.bytes());
                }
                vec![(Step::Index(element, index), element, rest)]
            }
            Type::Record { ref fields, .. } => {
                let start = if offset.is_open { 0 } else { offset.range.0 };
                let candidates = fields.iter().enumerate().filter(|(_, field)| {
                    field.offset <= start && self.types.size(field.ty).is_none_or(|size| start - field.offset < size)
                });
                let from = |base: i64| {
                    let range = (offset.range.0.saturating_sub(base), offset.range.1.saturating_sub(base));
                    Offset { constant: offset.constant - base, range, ..offset.clone() }
                };
                candidates.map(|(at, field)| (Step::Field(ty, at), field.ty, from(field.offset))).collect()
            }
        }
    }
}

/// The digits that step by whole elements make the index. It takes as much of the constant as leaves the rest at or
/// above 0.
fn split(offset: &Offset, size: i64) -> (Form, Offset) {
    let (mut whole, digits): (Vec<_>, Vec<_>) = offset.digits.iter().cloned().partition(|it| it.stride % size == 0);
    whole.sort_by_key(|digit| Reverse((digit.form.degree(), digit.stride)));
    let mut rest = Offset { constant: offset.constant, digits, ..Offset::default() };
    let first = Some(rest.box_range().0).filter(|&low| low > i64::MIN / 2).unwrap_or(0).div_euclid(size);
    rest.constant -= first * size;
    rest.range = rest.box_range();
    (Form::sum(first, whole.into_iter().map(|digit| (digit.stride / size, digit.form))), rest)
}

/// Carries what overflows an element of `size` bytes into the index. The arithmetic is in units of `unit` bytes.
fn divide(index: Form, rest: &Offset, size: i64, unit: i64) -> (Form, Offset) {
    let numbers = rest.digits.iter().map(|digit| digit.stride).chain([rest.constant, size]);
    if unit == 0 || numbers.into_iter().any(|bytes| bytes % unit != 0) {
        return (index, rest.clone());
    }
    let units =
        Form::sum(rest.constant / unit, rest.digits.iter().map(|digit| (digit.stride / unit, digit.form.clone())));
    let [quotient, form] = [Operator::Quotient, Operator::Remainder]
        .map(|operator| Form::binary(operator, units.clone(), Form::constant(size / unit)));
    let digits = vec![Digit { stride: unit, form, range: (0, size / unit - 1) }];
    (Form::sum(0, [(1, index), (1, quotient)]), Offset { digits, range: (0, size - unit), ..Offset::default() })
}
