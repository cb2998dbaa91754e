//! Guards on sizes, in the plainest words that can be found for them.

use vitric_graph::Guard;
use vitric_size::{Atom, Size, Symbol, Var};

/// Guards are tried on every size up to this one. Beyond it, they are taken to change their answer at most once.
const MOST_TRIED: i64 = 2048;

/// Compares a difference with 0.
pub(super) struct Relation {
    difference: Size,
    pub sign: &'static str,
}

/// Both ends are included.
pub(super) struct Range(i64, Option<i64>);

impl Relation {
    pub fn of(guard: &Guard) -> Option<Self> {
        let (a, sign, b) = match guard {
            Guard::Type { .. } | Guard::Size { .. } | Guard::Values { .. } => return None,
            Guard::AtMost(a, b) => (a, "<=", b),
            Guard::Equal(a, b) => (a, "==", b),
            Guard::Differ(a, b) => (a, "!=", b),
        };
        Some(Self { difference: a - b, sign })
    }

    pub fn only_symbol(&self) -> Option<Symbol> {
        let mut symbols = Vec::new();
        self.difference.each_symbol(&mut |symbol| symbols.push(symbol));
        symbols.first().copied().filter(|first| symbols.iter().all(|symbol| symbol == first))
    }

    /// Where it compares a multiple of one symbol with a number: the size at which they meet.
    pub fn limit(&self) -> Option<usize> {
        let [term] = self.difference.terms() else { return None };
        let size = self.difference.constant().checked_div(term.coefficient)?.checked_neg()?;
        size.try_into().ok().filter(|_| matches!(term.factors[..], [Atom::Var(_)]))
    }

    /// With no term on both, and none negative.
    pub fn sides(&self) -> [Size; 2] {
        let positive = self.difference.terms().iter().filter(|term| term.coefficient > 0);
        let left = positive.cloned().collect::<Size>() + self.difference.constant().max(0);
        let right = &left - &self.difference;
        [left, right]
    }

    fn holds_at(&self, size: i64) -> bool {
        self.difference.evaluate(&|_| Some(size)).is_some_and(|difference| match self.sign {
            "<=" => difference <= 0,
            "==" => difference == 0,
            _ => difference != 0,
        })
    }
}

impl Range {
    /// For relations that mention one symbol, if the sizes that satisfy them all have no gap.
    pub fn admitted_by(relations: &[Relation]) -> Option<Self> {
        let holds = |size: i64| relations.iter().all(|relation| relation.holds_at(size));
        let first = (1..=MOST_TRIED).find(|&size| holds(size))?;
        if let Some(end) = (first..=MOST_TRIED).find(|&size| !holds(size)) {
            return (!(end..=MOST_TRIED).any(holds)).then_some(Self(first, Some(end - 1)));
        }
        let (mut inside, mut outside) = (MOST_TRIED, Var::LIMIT);
        while outside - inside > 1 {
            let middle = inside.midpoint(outside);
            *(if holds(middle) { &mut inside } else { &mut outside }) = middle;
        }
        Some(Self(first, (outside < Var::LIMIT).then_some(inside)))
    }

    /// Nothing, if every size is inside.
    pub fn worded(&self, name: &str) -> Option<String> {
        match *self {
            Range(1, None) => None,
            Range(first, None) => Some(format!("{name} >= {first}")),
            Range(first, Some(last)) if first == last => Some(format!("{name} == {first}")),
            Range(1, Some(last)) => Some(format!("{name} <= {last}")),
            Range(first, Some(last)) => Some(format!("{first} <= {name} <= {last}")),
        }
    }
}
