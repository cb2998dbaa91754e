//! The symbols of a graph, where their values come from, and what is assumed about them.

use vitric_size::{Name, Size, Symbol, Var};

use crate::{Guard, Inputs, Literal};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// The size of an input's axis.
    InputSize { input: usize, axis: usize },
    /// An element of an integer input, in row-major order, clamped to less than [`Var::LIMIT`] from 0.
    InputElement { input: usize, position: usize },
    /// The room that a state has along the axis on which it grows. Only a plan has such a symbol, and its host sets it.
    Room,
    /// A node defines it while the program runs.
    Computed,
}

#[derive(Clone, Debug)]
struct Entry {
    var: Var,
    source: Source,
    example: Option<i64>,
    hint: Option<i64>,
    /// What a guard has made it equal to. That mentions no symbol which is itself replaced.
    replacement: Option<Size>,
}

#[derive(Clone, Debug, Default)]
pub struct Facts {
    symbols: Vec<Entry>,
    guards: Vec<Guard>,
    revision: u32,
}

impl Facts {
    /// A new symbol that is at least `start`. `example` is its value in the call that the program is compiled for.
    pub fn declare(&mut self, source: Source, start: i64, example: Option<i64>) -> Symbol {
        let symbol = Symbol(self.symbols.len() as u32);
        self.symbols.push(Entry { var: Var::symbol(symbol, start), source, example, hint: None, replacement: None });
        let natural_start = if matches!(source, Source::InputSize { .. }) { 0 } else { -Var::LIMIT };
        if !matches!(source, Source::Room | Source::Computed) && start > natural_start {
            self.guard(Guard::AtMost(start.into(), self.size(symbol)));
        }
        symbol
    }

    pub fn symbols(&self) -> impl ExactSizeIterator<Item = (Symbol, Source)> {
        self.symbols.iter().enumerate().map(|(number, entry)| (Symbol(number as u32), entry.source))
    }

    pub fn var(&self, symbol: Symbol) -> &Var {
        &self.symbols[symbol.0 as usize].var
    }

    pub fn size(&self, symbol: Symbol) -> Size {
        self.var(symbol).clone().into()
    }

    pub fn source(&self, symbol: Symbol) -> Source {
        self.symbols[symbol.0 as usize].source
    }

    pub fn example(&self, symbol: Symbol) -> Option<i64> {
        self.symbols[symbol.0 as usize].example
    }

    /// About how large the symbol is likely to be, where a real call has shown that. Nothing may rely on it.
    pub fn hint(&self, symbol: Symbol) -> Option<i64> {
        self.symbols[symbol.0 as usize].hint
    }

    pub fn set_hint(&mut self, symbol: Symbol, size: i64) {
        self.symbols[symbol.0 as usize].hint = Some(size);
    }

    pub fn guards(&self) -> &[Guard] {
        &self.guards
    }

    /// Records something that holds for the examples.
    pub fn guard(&mut self, guard: Guard) {
        if !self.guards.contains(&guard) {
            self.guards.push(guard);
        }
    }

    /// Fills in the symbols that come from a call's inputs, and gives the first guard that fails, if any does.
    /// `symbols` has a place for each symbol. Nothing is allocated.
    pub fn bind(&self, inputs: &dyn Inputs, symbols: &mut [i64]) -> Result<(), &Guard> {
        for (entry, place) in self.symbols.iter().zip(&mut *symbols) {
            // Where there is nothing to read, a guard on the input's type or sizes fails below.
            *place = read(entry.source, inputs).unwrap_or(0);
        }
        self.guards.iter().find(|guard| !guard.holds(inputs, symbols)).map_or(Ok(()), Err)
    }

    /// The size in the call that the program is compiled for, unless it depends on a computed symbol.
    pub fn example_of(&self, size: &Size) -> Option<i64> {
        size.evaluate(&|var| self.entry(var)?.example)
    }

    /// The same size, in terms of all that has been assumed since it was made.
    pub fn resolve(&self, size: &Size) -> Size {
        if self.is_current(size) {
            return size.clone();
        }
        size.substitute(&mut |var| {
            let entry = self.entry(var)?;
            entry.replacement.clone().or_else(|| (entry.var != *var).then(|| entry.var.clone().into()))
        })
    }

    pub(crate) fn is_current(&self, size: &Size) -> bool {
        let is_stale = |entry: &Entry, var: &Var| entry.replacement.is_some() || entry.var != *var;
        self.revision == 0 || !size.any_var(&mut |var| self.entry(var).is_some_and(|entry| is_stale(entry, var)))
    }

    /// Grows whenever sizes made earlier may need [`Facts::resolve`].
    pub(crate) fn revision(&self) -> u32 {
        self.revision
    }

    /// Whether `a <= b`: by proof, or else by the examples, under a guard.
    pub fn decide_at_most(&mut self, a: &Size, b: &Size) -> Option<bool> {
        let (a, b) = (self.resolve(a), self.resolve(b));
        if let Some(proved) = prove_at_most(&a, &b) {
            return Some(proved);
        }
        let holds = self.example_of(&a)? <= self.example_of(&b)?;
        let (low, high) = if holds { (a, b) } else { (b + 1, a) };
        self.narrow(&(&high - &low));
        self.guard(Guard::AtMost(low, high));
        Some(holds)
    }

    /// Whether `a == b`: by proof, or else by the examples, under a guard. Where that makes them equal, one symbol is
    /// replaced if it can be, so that they resolve to the same size.
    pub fn decide_equal(&mut self, a: &Size, b: &Size) -> Option<bool> {
        let (a, b) = (self.resolve(a), self.resolve(b));
        if let Some(proved) = prove_equal(&a, &b) {
            return Some(proved);
        }
        let holds = self.example_of(&a)? == self.example_of(&b)?;
        if holds {
            self.eliminate(&(&a - &b));
        }
        self.guard(if holds { Guard::Equal(a, b) } else { Guard::Differ(a, b) });
        Some(holds)
    }

    /// Changes one symbol's example so that those of `a` and `b` are equal, if that can be done. Unless `may_fix`, the
    /// symbol must stay open. What was assumed earlier need not hold for the new examples.
    pub(crate) fn adapt_examples(&mut self, a: &Size, b: &Size, may_fix: bool) {
        let zero = self.resolve(&(a - b));
        if self.example_of(&zero).is_none_or(|difference| difference == 0) {
            return;
        }
        let mut solutions = Vec::new();
        zero.each_symbol(&mut |symbol| {
            let value = solve(&zero, symbol).filter(|value| may_fix || value.known().is_none());
            solutions.extend(value.and_then(|value| self.example_of(&value)).map(|example| (symbol, example)));
        });
        solutions.retain(|&(_, example)| example > 0);
        let Some((symbol, example)) = solutions.into_iter().max_by_key(|&(symbol, it)| (it > 1, symbol)) else {
            return;
        };
        self.symbols[symbol.0 as usize].example = Some(example);
        for at in 0..self.symbols.len() {
            if let Entry { replacement: Some(value), example: Some(_), .. } = &self.symbols[at] {
                self.symbols[at].example = self.example_of(value);
            }
        }
    }

    /// Makes the symbol resolve to a size that it is known to equal.
    pub(crate) fn replace(&mut self, symbol: Symbol, value: &Size) {
        self.symbols[symbol.0 as usize].replacement = Some(self.resolve(value));
        self.revise();
    }

    /// Only before any size mentions the symbol.
    pub(crate) fn set_range(&mut self, symbol: Symbol, start: i64, end: i64) {
        self.symbols[symbol.0 as usize].var = Var { end: end.into(), ..Var::symbol(symbol, start) };
    }

    pub(crate) fn restate<'a>(&self, sizes: impl IntoIterator<Item = &'a mut Size>) {
        for size in sizes.into_iter().filter(|size| !self.is_current(size)) {
            *size = self.resolve(size);
        }
    }

    fn entry(&self, var: &Var) -> Option<&Entry> {
        match var.name {
            Name::Symbol(symbol) => self.symbols.get(symbol.0 as usize),
            Name::Index(_) | Name::Block(_) => None,
        }
    }

    /// Solves `zero == 0` for the latest symbol, preferring one whose solution keeps its lower bound.
    fn eliminate(&mut self, zero: &Size) {
        let mut solutions = Vec::new();
        zero.each_symbol(&mut |symbol| solutions.extend(solve(zero, symbol).map(|value| (symbol, value))));
        let merit = |(symbol, value): &(Symbol, Size)| (value.at_least(self.var(*symbol).start.min(1)), *symbol);
        if let Some((symbol, value)) = solutions.into_iter().max_by_key(merit) {
            self.replace(symbol, &value);
        }
    }

    /// Turns `slack >= 0` into a symbol's range where it says no more than that, so that later proofs can use it.
    fn narrow(&mut self, slack: &Size) {
        let [term] = slack.terms() else { return };
        let [vitric_size::Atom::Var(Var { name: Name::Symbol(symbol), .. })] = term.factors[..] else { return };
        let entry = &mut self.symbols[symbol.0 as usize];
        let bound = slack.constant().div_euclid(term.coefficient.saturating_abs());
        match term.coefficient > 0 {
            true => entry.var.start = -bound,
            false => entry.var.end = (bound + 1).into(),
        }
        if entry.var.end.is(entry.var.start + 1) {
            entry.replacement = Some(entry.var.start.into());
        }
        self.revise();
    }

    fn revise(&mut self) {
        self.revision += 1;
        for at in 0..self.symbols.len() {
            self.symbols[at].replacement = self.symbols[at].replacement.as_ref().map(|size| self.resolve(size));
        }
    }
}

pub(crate) fn prove_at_most(a: &Size, b: &Size) -> Option<bool> {
    match (a.known(), b.known()) {
        (Some(a), Some(b)) => Some(a <= b),
        _ if a.at_most(b) => Some(true),
        _ => (a - b).at_least(1).then_some(false),
    }
}

pub(crate) fn prove_equal(a: &Size, b: &Size) -> Option<bool> {
    if a == b {
        return Some(true);
    }
    match (prove_at_most(a, b), prove_at_most(b, a)) {
        (Some(true), Some(true)) => Some(true),
        (Some(false), _) | (_, Some(false)) => Some(false),
        _ => None,
    }
}

/// The symbol's only value for which `zero` is 0.
fn solve(zero: &Size, symbol: Symbol) -> Option<Size> {
    let name = Name::Symbol(symbol);
    let stride = zero.stride(name).filter(|stride| stride.at_least(1) || stride.at_most(-1))?;
    let rest = zero.with(name, &Size::ZERO);
    if stride.at_least(1) { (-&rest).exact_div(&stride) } else { rest.exact_div(&-&stride) }
}

fn read(source: Source, inputs: &dyn Inputs) -> Option<i64> {
    match source {
        Source::InputSize { input, axis } => inputs.shape(input).get(axis).map(|&size| size as i64),
        Source::InputElement { input, position } => {
            let dtype = inputs.dtype(input);
            let bytes = inputs.data(input).chunks_exact(dtype.bytes()).nth(position)?;
            Some(clamped(Literal::from_bytes(dtype, bytes)))
        }
        Source::Room | Source::Computed => None,
    }
}

/// The nearest value that a symbol can have.
pub(crate) fn clamped(literal: Literal) -> i64 {
    let limit = (Var::LIMIT - 1) as f64;
    literal.to_f64().clamp(-limit, limit) as i64
}
