//! A compiled model's inputs, outputs and limits, in the names of its open sizes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use vitric_abi::Dim;
use vitric_compile::View;
use vitric_emit::Member;
use vitric_graph::Source;
use vitric_onnx::Form;
use vitric_size::{Size, Symbol};

use crate::inputs::{Axis, Input};
use crate::relation::{Range, Relation};
use crate::versions::{Search, Version, evaluate};

impl Search<'_> {
    pub fn input_members(&self) -> Vec<Member> {
        let dim = |axis: &Axis| match *axis {
            Axis::Fixed(size) => Dim::Fixed(size),
            Axis::Symbol(symbol) => Dim::Named(self.inputs.symbols[symbol].clone()),
            Axis::Free => Dim::Open,
        };
        let member = |input: &Input| Member {
            name: input.port.name.clone(),
            dtype: input.dtype,
            shape: input.axes.iter().map(dim).collect(),
            is_allocated: false,
            value: input.value.as_ref().map(|value| View::of(value).list_elements(usize::MAX)),
            replaced_by: None,
            keys: None,
        };
        self.inputs.fed.iter().map(member).collect()
    }

    /// A size is given as the first version has it, if that holds for the examples of the others too.
    pub fn output_members(&self, versions: &[Version]) -> Vec<Member> {
        let first = &versions[0];
        let dim = |output: usize, axis: usize, size: &Size| {
            let agrees = |other: &Version| {
                let own = &other.outputs().nth(output).expect("versions have the same outputs").shape[axis];
                let expected = evaluate(size, &self.bound(first, &other.examples).0);
                other.imported.graph.facts.example_of(own).is_some_and(|example| Some(example) == expected)
            };
            match size.known() {
                _ if !versions.iter().all(agrees) => Dim::Open,
                Some(number) => Dim::Fixed(number as usize),
                None => Dim::Named(self.worded(first, size)),
            }
        };
        let member = |(output, (port, ty)): (usize, (&vitric_onnx::Port, &vitric_graph::TensorType))| Member {
            name: port.name.clone(),
            dtype: ty.dtype.outside(),
            shape: ty.shape.iter().enumerate().map(|(axis, size)| dim(output, axis, size)).collect(),
            is_allocated: false,
            value: None,
            replaced_by: None,
            keys: if let Form::Maps(keys) = &first.imported.outputs[output] { Some(keys.clone()) } else { None },
        };
        self.model.outputs().iter().zip(first.outputs()).enumerate().map(member).collect()
    }

    /// Those of the versions, and then the `looser` ones.
    pub fn conditions(&self, versions: &[Version], looser: Vec<String>) -> Vec<String> {
        let conditions: Vec<String> = versions.iter().map(|version| self.condition(version)).chain(looser).collect();
        match &conditions[..] {
            [only] if only.is_empty() => Vec::new(),
            _ => conditions.into_iter().map(|it| if it.is_empty() { "no size is 0".into() } else { it }).collect(),
        }
    }

    pub fn condition(&self, version: &Version) -> String {
        let fixed = self.inputs.symbols.iter().zip(&version.examples).filter(|(_, example)| **example <= 1);
        let mut parts: Vec<String> = fixed.map(|(name, example)| format!("{name} == {example}")).collect();
        let (mut alone, mut others) = (BTreeMap::<Symbol, Vec<Relation>>::new(), Vec::new());
        for relation in version.imported.graph.facts.guards().iter().filter_map(Relation::of) {
            match relation.only_symbol() {
                Some(symbol) => alone.entry(symbol).or_default().push(relation),
                None => others.push(relation),
            }
        }
        for (symbol, relations) in alone {
            let name = self.worded(version, &version.imported.graph.facts.size(symbol));
            match Range::admitted_by(&relations) {
                Some(range) => parts.extend(range.worded(&name)),
                None => others.extend(relations),
            }
        }
        for relation in others {
            let [left, right] = relation.sides().map(|side| self.worded(version, &side));
            parts.extend((left != right).then(|| format!("{left} {} {right}", relation.sign)));
        }
        let mut seen = BTreeSet::new();
        parts.retain(|part| seen.insert(part.clone()));
        parts.join(" and ")
    }

    fn worded(&self, version: &Version, size: &Size) -> String {
        static SYMBOL: LazyLock<Regex> = LazyLock::new(|| Regex::new("s([0-9]+)").expect("the pattern is valid"));
        let name =
            |found: &Captures<'_>| match version.imported.graph.facts.source(Symbol(found[1].parse().expect("digits")))
            {
                Source::InputSize { input, axis } => {
                    self.inputs.symbol_at(input, axis).map_or("?", |symbol| &self.inputs.symbols[symbol])
                }
                Source::InputElement { .. } | Source::Room | Source::Computed => "?",
            };
        SYMBOL.replace_all(&size.to_string(), name).into()
    }
}
