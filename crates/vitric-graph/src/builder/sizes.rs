//! Questions about sizes. Each is answered by proof, else by the examples under a guard, else at run time.

use vitric_size::{Size, Symbol, Var, volume};

use crate::facts::{prove_at_most, prove_equal};
use crate::{Builder, DType, Facts, Guarding, Op, RegionId, Result, Source, TensorType, Value, View};

impl Builder<'_> {
    /// The same size, in terms of all that has been assumed since it was made.
    pub fn resolve(&self, size: impl Into<Size>) -> Size {
        self.graph().facts.resolve(&size.into())
    }

    /// The size in the call that the program is compiled for. Reading it guards nothing.
    pub fn example(&self, size: &Size) -> Option<i64> {
        self.graph().facts.example_of(size)
    }

    /// `None` where the answer is left to run time.
    pub fn decide_equal(&self, a: impl Into<Size>, b: impl Into<Size>) -> Option<bool> {
        self.settle_equal(&a.into(), &b.into(), self.guards_freely())
    }

    /// `None` where the answer is left to run time.
    pub fn decide_at_most(&self, a: impl Into<Size>, b: impl Into<Size>) -> Option<bool> {
        self.settle_at_most(&a.into(), &b.into(), self.guards_freely())
    }

    fn settle_equal(&self, a: &Size, b: &Size, may_guard: bool) -> Option<bool> {
        match may_guard {
            true => self.with_facts(|facts| facts.decide_equal(a, b)),
            false => prove_equal(&self.resolve(a), &self.resolve(b)),
        }
    }

    fn settle_at_most(&self, a: &Size, b: &Size, may_guard: bool) -> Option<bool> {
        match may_guard {
            true => self.with_facts(|facts| facts.decide_at_most(a, b)),
            false => prove_at_most(&self.resolve(a), &self.resolve(b)),
        }
    }

    /// Whether the value has this many elements, where that changes what it means. So a guard settles it, if one can.
    pub fn has_volume(&self, value: Value, count: i64) -> bool {
        self.settle_equal(&volume(&self.shape(value)), &count.into(), true) == Some(true)
    }

    /// Whether two sizes that meet are to be guarded as equal, because their examples are.
    pub fn expects_equal(&self, a: &Size, b: &Size) -> bool {
        self.guarding.get() != Guarding::Requirements && self.example(a).is_some_and(|a| self.example(b) == Some(a))
    }

    /// The smaller of the two itself, rather than an expression for it, where that can be decided. A tie gives `a`.
    pub fn smaller(&self, a: impl Into<Size>, b: impl Into<Size>) -> Size {
        let (a, b) = (self.resolve(a), self.resolve(b));
        match if b.at_most(&a) { Some(false) } else { self.decide_at_most(&a, &b) } {
            Some(holds) => self.resolve(if holds { a } else { b }),
            None => a.minimum(b),
        }
    }

    /// As [`Builder::smaller`].
    pub fn larger(&self, a: impl Into<Size>, b: impl Into<Size>) -> Size {
        let (a, b) = (self.resolve(a), self.resolve(b));
        match if a.at_most(&b) { Some(false) } else { self.decide_at_most(&b, &a) } {
            Some(holds) => self.resolve(if holds { a } else { b }),
            None => a.maximum(b),
        }
    }

    /// The size as a number, which a guard fixes if need be. `what` names it in the refusal.
    pub fn pin(&self, size: &Size, what: &str) -> Result<i64> {
        let Some(number) = self.example(size) else {
            return Err(self.lacking(format!("{what} must be known when compiling, but depends on computed values")));
        };
        if self.is_made_up(size) {
            self.need_size(size);
            return Err(crate::Error(format!("{what} must be known when compiling")));
        }
        self.settle_equal(size, &number.into(), true);
        Ok(number)
    }

    /// Gives the size that both then have. `rule` begins the message where they differ.
    pub fn require_equal(&self, a: impl Into<Size>, b: impl Into<Size>, rule: &str) -> Result<Size> {
        let (a, b) = (a.into(), b.into());
        if a != b {
            self.adapt_examples(&a, &b);
            match self.settle_equal(&a, &b, self.guards_requirements() || self.expects_equal(&a, &b)) {
                Some(true) => {}
                Some(false) => return Err(self.broken(rule, &a, &b)),
                None => self.assert(self.equal(&a, &b)?, rule)?,
            }
        }
        let plainer = |size: &Size| (self.example(size).is_none(), size.terms().len());
        Ok(self.resolve(if plainer(&b) < plainer(&a) { b } else { a }))
    }

    /// `rule` begins the message where `a` is the greater.
    pub fn require_at_most(&self, a: impl Into<Size>, b: impl Into<Size>, rule: &str) -> Result<()> {
        let (a, b) = (a.into(), b.into());
        match self.settle_at_most(&a, &b, self.guards_requirements()) {
            Some(true) => Ok(()),
            Some(false) => Err(self.broken(rule, &a, &b)),
            None => self.assert(self.less_equal(a, b)?, rule),
        }
    }

    /// The value, with exactly this shape, which it must already have when the program runs.
    pub fn require_shape(&self, value: Value, shape: &[Size], rule: &str) -> Result<Value> {
        let ty = self.ty(value);
        if ty.shape == shape {
            return Ok(value);
        }
        let wrong =
            || crate::Error(format!("{rule}: expected {:?}, found {:?}", self.shown(shape), self.shown(&ty.shape)));
        if ty.shape.len() != shape.len() {
            return Err(wrong());
        }
        for (own, wanted) in ty.shape.iter().zip(shape) {
            self.require_equal(own, wanted, rule).map_err(|_| wrong())?;
        }
        Ok(self.relabel(value, shape))
    }

    /// A new size that is the value of an integer with one element. The run fails where it is below `least`.
    pub fn measure(&self, value: Value, least: i64) -> Result<Size> {
        let scalar = self.cast(self.reshape(value, &[])?, DType::I64)?;
        let symbol = self.new_symbol(least.max(-Var::LIMIT), self.region.get());
        self.push_node(Op::Measure(symbol), &[scalar], []);
        Ok(self.symbol_size(symbol))
    }

    /// The size as an `I64` scalar.
    pub fn size_value(&self, size: impl Into<Size>) -> Value {
        let size = self.resolve(size);
        match size.known() {
            Some(number) => self.constant(crate::Tensor::scalar(crate::Literal::from_i64(DType::I64, number))),
            None => self.push(Op::Size(size), &[], TensorType::new(DType::I64, [])),
        }
    }

    /// The sizes as an `I64` vector.
    pub fn size_vector(&self, sizes: &[Size]) -> Value {
        if let Some(numbers) = sizes.iter().map(Size::known).collect::<Option<Vec<_>>>() {
            return self.integers(&numbers);
        }
        let parts: Vec<Value> = sizes.iter().map(|size| self.relabel(self.size_value(size), &[Size::ONE])).collect();
        self.push(Op::Concat { axis: 0 }, &parts, TensorType::new(DType::I64, [Size::from(sizes.len() as i64)]))
    }

    /// Reshapes to a shape whose volume is known to be right.
    pub(super) fn relabel(&self, value: Value, shape: &[Size]) -> Value {
        let ty = TensorType::new(self.dtype(value), shape.iter().map(|size| self.resolve(size)).collect::<Vec<_>>());
        if *self.graph().ty(value) == ty {
            return value;
        }
        let constant = self.graph().constant(value).cloned();
        match constant.and_then(|tensor| Some((tensor, ty.known_shape()?))) {
            Some((tensor, shape)) => self.constant(crate::Tensor { shape, ..tensor }),
            None => self.push(Op::View(View::Reshape), &[value], ty),
        }
    }

    /// Sizes for a message, as numbers where the examples give them.
    pub(super) fn shown(&self, sizes: &[Size]) -> Vec<Size> {
        sizes.iter().map(|size| self.example(size).map_or_else(|| size.clone(), Size::from)).collect()
    }

    fn broken(&self, rule: &str, a: &Size, b: &Size) -> crate::Error {
        let shown = self.shown(&[a.clone(), b.clone()]);
        crate::Error(format!("{rule}: found {} and {}", shown[0], shown[1]))
    }

    pub(super) fn new_symbol(&self, least: i64, home: RegionId) -> Symbol {
        let symbol = self.graph.borrow_mut().facts.declare(Source::Computed, least, None);
        self.notes.borrow_mut().homes.insert(symbol, home);
        symbol
    }

    pub(super) fn symbol_size(&self, symbol: Symbol) -> Size {
        self.graph().facts.size(symbol)
    }

    /// Whether each of the size's symbols has a value in the current region.
    pub(super) fn is_in_scope(&self, size: &Size) -> bool {
        let (graph, notes) = (self.graph(), self.notes.borrow());
        let mut in_scope = true;
        size.each_symbol(&mut |symbol| {
            in_scope &= notes.homes.get(&symbol).is_none_or(|&home| graph.encloses(home, self.region.get()));
        });
        in_scope
    }

    /// Asks the facts, and restates the graph's sizes if they have learnt something.
    pub(super) fn with_facts<T>(&self, ask: impl FnOnce(&mut Facts) -> T) -> T {
        let graph = &mut *self.graph.borrow_mut();
        let answer = ask(&mut graph.facts);
        let revision = graph.facts.revision();
        if std::mem::replace(&mut self.notes.borrow_mut().revision, revision) != revision {
            graph.restate_sizes();
        }
        answer
    }
}
