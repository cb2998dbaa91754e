//! Numbers for the sizes that a model names. A name may be a formula of others, as in `past_length + length`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use vitric::{Dim, Model};

use crate::ports;

/// onnxruntime's builder of language models gives this sum a name of its own.
const ALIASES: [(&str, &str); 1] = [("total_sequence_length", "past_sequence_length + sequence_length")];
/// A longer name is only a name, which bounds the depth of a formula.
const MOST_TOKENS: usize = 64;
/// A size within a formula is searched for up to here.
const LARGEST_SOLVED: usize = 1 << 20;

#[derive(Clone)]
pub struct NamedSizes<'a> {
    given: BTreeMap<&'a str, usize>,
    /// The names of the inputs' axes.
    declared: Vec<&'a str>,
    usual: usize,
}

impl<'a> NamedSizes<'a> {
    /// `shapes` give numbers to some names, and any other is `usual`.
    pub fn new(model: &'a Model, shapes: &[(String, Vec<usize>)], usual: usize) -> Result<Self> {
        let name = |dim: &'a Dim| if let Dim::Named(name) = dim { Some(name.as_str()) } else { None };
        let declared = model.inputs().iter().flat_map(|port| port.shape().unwrap_or_default()).filter_map(name);
        let mut sizes = Self { given: BTreeMap::new(), declared: declared.collect(), usual };
        for (input, shape) in shapes {
            let dims = ports::find(model, input)?.shape().unwrap_or_default();
            sizes.given.extend(dims.iter().zip(shape).filter_map(|(dim, &size)| Some((name(dim)?, size))));
        }
        sizes.given.clone().into_iter().for_each(|(name, size)| sizes.solve(name, size));
        Ok(sizes)
    }

    pub fn of(&self, name: &'a str) -> usize {
        self.given.get(name).copied().or_else(|| self.evaluate(&self.formula(name))).unwrap_or(self.usual)
    }

    /// Makes a formula come to its given size, by the first of its names that is still free.
    fn solve(&mut self, name: &'a str, size: usize) {
        let (formula, mut trial) = (self.formula(name), self.clone());
        let Some(&free) = formula.iter().find(|&it| self.declared.contains(it) && !self.given.contains_key(it)) else {
            return;
        };
        let fits = |&number: &usize| {
            trial.given.insert(free, number);
            trial.evaluate(&formula) == Some(size)
        };
        let found = (0..=LARGEST_SOLVED.min(size.saturating_mul(64))).find(fits);
        self.given.extend(found.map(|number| (free, number)));
    }

    fn formula(&self, name: &'a str) -> Vec<&'a str> {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\w.]+|//|\S").expect("the pattern is valid"));
        let tokens = |text: &'a str| Vec::from_iter(TOKEN.find_iter(text).map(|it| it.as_str()));
        let meaning = ALIASES.iter().filter(|alias| alias.0 == name).map(|alias| tokens(alias.1));
        meaning.into_iter().find(|it| self.declared.contains(&it[0])).unwrap_or_else(|| tokens(name))
    }

    /// `None` for a name that only looks like a formula, such as `batch-size`.
    fn evaluate(&self, formula: &[&str]) -> Option<usize> {
        let mut rest = Some(formula).filter(|it| it.len() <= MOST_TOKENS)?;
        let value = self.sum(&mut rest).filter(|_| rest.is_empty())?.floor();
        let least = if formula.iter().any(|it| self.declared.contains(it)) { 0.0 } else { 1.0 };
        (value >= least && value.is_finite()).then_some(value as usize)
    }

    fn sum(&self, rest: &mut &[&str]) -> Option<f64> {
        let mut sum = self.product(rest)?;
        while let Some(sign) = take(rest, &["+", "-"]) {
            sum += self.product(rest)? * if sign == "-" { -1.0 } else { 1.0 };
        }
        Some(sum)
    }

    fn product(&self, rest: &mut &[&str]) -> Option<f64> {
        let mut product = self.factor(rest)?;
        while let Some(operator) = take(rest, &["*", "/", "//"]) {
            let factor = self.factor(rest)?;
            product = match operator {
                "*" => product * factor,
                "/" => product / factor,
                _ => (product / factor).floor(),
            };
        }
        Some(product)
    }

    fn factor(&self, rest: &mut &[&str]) -> Option<f64> {
        match *rest.split_off_first()? {
            "(" => self.sum(rest).filter(|_| take(rest, &[")"]).is_some()),
            "-" => Some(-self.factor(rest)?),
            "floor" => Some(self.factor(rest)?.floor()),
            "ceil" | "ceiling" => Some(self.factor(rest)?.ceil()),
            word if word.starts_with(|it: char| it.is_ascii_digit()) => word.parse().ok(),
            name => Some(self.given.get(name).copied().unwrap_or(self.usual) as f64),
        }
    }
}

/// The next token, if it is one of these.
fn take(rest: &mut &[&str], wanted: &[&'static str]) -> Option<&'static str> {
    let found = wanted.iter().find(|it| rest.first() == Some(*it))?;
    rest.split_off_first();
    Some(found)
}
