//! Checks the plan's extents, in floats, which cannot wrap. Each is checked whenever one of its symbols gets a value.

use vitric_kernel::{Binary, Builder, Compare, Convert, Scalar, Type, Unary, Value};
use vitric_plan::{Extent, Plan};
use vitric_size::{Atom, Size, Symbol, Var};

use super::Entry;
use crate::index::Variables;

/// Below this, a sum of terms is far enough from wrapping that rounding cannot matter.
const SAFE: i64 = 1 << 62;

/// Which extents wait for which of the symbols that a run computes.
pub(super) struct Waiting {
    /// For each symbol, the extents that mention it.
    mentions: Vec<Vec<usize>>,
    /// For each extent, its symbols that no step so far has defined.
    undefined: Vec<Vec<Symbol>>,
}

impl Waiting {
    pub fn new(plan: &Plan) -> Self {
        let mut mentions = vec![Vec::new(); plan.facts.symbols().len()];
        let mut computed = |(number, extent): (usize, &Extent)| {
            let mut symbols = Vec::new();
            extent.sizes.iter().for_each(|size| size.each_symbol(&mut |symbol| symbols.push(symbol)));
            symbols.retain(|&symbol| plan.is_computed(&plan.facts.size(symbol)));
            symbols.iter().for_each(|symbol| mentions[symbol.0 as usize].push(number));
            symbols
        };
        let undefined = plan.extents.iter().enumerate().map(&mut computed).collect();
        Self { mentions, undefined }
    }
}

impl Entry<'_, '_> {
    /// Those that follow from the inputs alone.
    pub(super) fn check_given_extents(&mut self) {
        self.check_extents((0..self.plan.extents.len()).collect());
    }

    /// Call this once the symbols have all been written.
    pub(super) fn check_extents_of(&mut self, defined: &[Symbol]) {
        let Waiting { mentions, undefined } = &mut self.waiting;
        let mut touched: Vec<usize> = defined.iter().flat_map(|it| &mentions[it.0 as usize]).copied().collect();
        touched.sort_unstable();
        touched.dedup();
        touched.iter().for_each(|&number| undefined[number].retain(|symbol| !defined.contains(symbol)));
        self.check_extents(touched);
    }

    fn check_extents(&mut self, mut numbers: Vec<usize>) {
        numbers.retain(|&number| self.waiting.undefined[number].is_empty());
        for extent in numbers.into_iter().map(|number| &self.plan.extents[number]) {
            let holds = is_small_enough(self, extent);
            self.require(holds, &extent.origin, "a shape is too large: a tensor holds fewer than 2^47 elements");
        }
    }
}

pub(super) fn is_small_enough(code: &mut impl Variables, Extent { sizes, factor, .. }: &Extent) -> Value {
    let (mut product, one) = (code.builder().float(Type::F64, *factor as f64), code.builder().float(Type::F64, 1.0));
    let mut conditions = Vec::new();
    for size in sizes {
        never_wraps(code, size, &mut conditions);
        let (size, b) = (code.size_value(size), code.builder());
        let size = b.convert(Convert::Numeric, size, Scalar::F64);
        let size = b.binary(Binary::Max, size, one);
        product = b.mul(product, size);
    }
    let b = code.builder();
    let fits = below(b, product, Var::LIMIT);
    conditions.into_iter().fold(fits, |all, next| b.binary(Binary::And, all, next))
}

/// Adds the conditions under which the size's value is exact, where its range does not show that.
fn never_wraps(code: &mut impl Variables, size: &Size, conditions: &mut Vec<Value>) {
    for atom in size.terms().iter().flat_map(|term| &term.factors) {
        match atom {
            Atom::Var(_) => {}
            Atom::Rounded(exact) => never_wraps(code, exact, conditions),
            Atom::Quotient(x, y) | Atom::Min(x, y) | Atom::Max(x, y) => {
                [x, y].into_iter().for_each(|inner| never_wraps(code, inner, conditions));
            }
        }
    }
    let (low, high) = size.range();
    if -SAFE < low && high < SAFE {
        return;
    }
    let mut sum = code.builder().float(Type::F64, (size.constant() as f64).abs());
    for term in size.terms() {
        let mut product = code.builder().float(Type::F64, term.coefficient as f64);
        for atom in &term.factors {
            let (factor, b) = (code.atom(atom), code.builder());
            let factor = factor.value(b);
            let factor = b.convert(Convert::Numeric, factor, Scalar::F64);
            product = b.mul(product, factor);
        }
        let magnitude = code.builder().unary(Unary::Abs, product);
        sum = code.builder().add(sum, magnitude);
    }
    conditions.push(below(code.builder(), sum, SAFE));
}

fn below(b: &mut Builder, number: Value, limit: i64) -> Value {
    let limit = b.float(Type::F64, limit as f64);
    b.compare(Compare::Less, number, limit)
}
