//! The graphs that together serve all the sizes that a model can take, as far as a search finds them.
//!
//! The importer settles questions about sizes by examples, and records guards. So the first graph is made for ordinary
//! sizes, and then telling ones are tried, 1 above all. Each that no graph's guards admit gets a graph of its own.

use vitric_compile::{Compiler, Error, Result};
use vitric_graph::{Ahead, DType, Evaluator, Facts, Graph, Source, TensorType};
use vitric_onnx::{Form, Imported, Model};
use vitric_size::{Atom, Name, Size, Symbol, Term, Var};

use crate::inputs::{Axis, Input, Inputs, shape_flag};
use crate::relation::Relation;

pub(super) const MOST_VERSIONS: usize = 12;
const MOST_ATTEMPTS: usize = 96;
/// Examples that have given way to the model's requirements settle within a few imports.
const MOST_ADAPTATIONS: usize = 6;
/// For all symbols at once, where the model takes no ordinary sizes.
const OTHER_STARTS: [usize; 7] = [512, 224, 48, 32, 8, 2, 1];
const TELLING_SIZES: [usize; 18] = [1, 0, 2, 3, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 65536];
const LARGEST_TRIED: usize = 1 << 20;

pub(super) struct Version {
    pub imported: Imported,
    /// For each of the inputs' symbols.
    pub examples: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    pub model: &'a Model,
    pub inputs: &'a Inputs,
    /// As [`Ahead::may_resume`].
    pub may_resume: bool,
    pub evaluator: &'a dyn Evaluator,
}

pub(super) enum Refusal {
    /// Other examples might do.
    Sizes(Error),
    Final(Error),
}

impl<'a> Search<'a> {
    pub fn new(compiler: &'a Compiler, inputs: &'a Inputs) -> Self {
        Self { model: &compiler.model, inputs, may_resume: false, evaluator: compiler }
    }

    /// The general version, and those for the sizes that it does not admit.
    pub fn run_from(&self, first: Version) -> Vec<Version> {
        let (mut versions, mut tried) = (vec![first], Vec::new());
        let (mut sizes, mut done) = (TELLING_SIZES.to_vec(), 0);
        while let Some(&size) = sizes.get(done) {
            self.try_size(size, &mut versions, &mut tried);
            for limit in versions.iter().flat_map(Version::limits) {
                sizes.extend((!sizes.contains(&limit)).then_some(limit));
            }
            done += 1;
        }
        versions
    }

    /// On each symbol of each version, those that this adds included.
    fn try_size(&self, size: usize, versions: &mut Vec<Version>, tried: &mut Vec<Vec<usize>>) {
        let symbols = (0..self.inputs.symbols.len()).filter(|&it| size > 0 || self.is_extended(&versions[0], it));
        let (symbols, mut base): (Vec<usize>, _) = (symbols.collect(), 0);
        while base < versions.len() {
            for &symbol in &symbols {
                let Some(examples) = self.varied(&versions[0], &versions[base].examples, symbol, size) else {
                    continue;
                };
                if versions.len() == MOST_VERSIONS || tried.len() == MOST_ATTEMPTS {
                    return;
                }
                if !tried.contains(&examples) && !versions.iter().any(|it| self.admits(it, &examples)) {
                    tried.push(examples.clone());
                    let found = self.import(examples, false).ok().filter(|it| it.has_outputs_like(&versions[0]));
                    versions.extend(found);
                }
            }
            base += 1;
        }
    }

    /// One row wants other kernels, so the commonest calls get versions that are tried before the general one: those
    /// with a batch of 1, and those that also add just one row to a cache.
    pub fn for_single_rows(&self, general: &Version) -> Vec<Version> {
        let symbols = || 0..self.inputs.symbols.len();
        let is_extended = |&symbol: &usize| self.is_extended(general, symbol);
        let is_batch = |symbol: &usize| {
            self.inputs.fed.iter().any(|it| it.axes.len() > 1 && it.axes[0] == Axis::Symbol(*symbol))
                && !is_extended(symbol)
        };
        let is_step = |symbol: &usize| {
            let is_own = |size: &Size| size.as_var().is_some_and(|var| self.stands_for(general, var, *symbol));
            is_extended(symbol) && general.outputs().any(|ty| ty.shape.iter().any(is_own))
        };
        let (mut found, mut examples) = (Vec::new(), general.examples.clone());
        for group in [symbols().filter(is_batch).collect::<Vec<_>>(), symbols().filter(is_step).collect()] {
            let before = examples.clone();
            examples =
                group.into_iter().fold(examples, |it, symbol| self.varied(general, &it, symbol, 1).unwrap_or(it));
            if examples != before && self.admits(general, &examples) {
                found.extend(self.import(examples.clone(), false).ok().filter(|it| it.has_outputs_like(general)));
            }
        }
        found.reverse();
        found
    }

    /// Ordinary sizes differ from each other, so that none is taken to equal another by chance, and halve well.
    pub fn first(&self) -> Result<Version> {
        let count = self.inputs.symbols.len();
        let error = match self.adapted((0..count).map(|symbol| 64 + 32 * (symbol % 8)).collect()) {
            Ok(version) => return Ok(version),
            Err(Refusal::Sizes(error)) if count > 0 => error,
            Err(Refusal::Sizes(error) | Refusal::Final(error)) => return Err(error),
        };
        for size in OTHER_STARTS {
            match self.adapted(vec![size; count]) {
                Ok(version) => return Ok(version),
                Err(Refusal::Final(error)) => return Err(error),
                Err(Refusal::Sizes(_)) => {}
            }
        }
        let is_open = |input: &&Input| input.axes.iter().any(|it| matches!(it, Axis::Symbol(_)));
        let open = &self.inputs.fed.iter().find(is_open).expect("each symbol belongs to an input").port;
        let advice = format!("Open sizes were made up; give those of input {:?} with {}", open.name, shape_flag(open));
        Err(Error::new(error.kind, format!("{error}. {advice}")))
    }

    /// Imports until the examples are those that the graph's guards admit.
    fn adapted(&self, mut examples: Vec<usize>) -> Result<Version, Refusal> {
        for _ in 0..MOST_ADAPTATIONS {
            let version = self.import(examples.clone(), true)?;
            for (number, symbol) in self.symbols_of(&version.imported.graph.facts) {
                examples[symbol] = version.imported.graph.facts.example(number).map_or(1, |it| it.max(1) as usize);
            }
            if examples == version.examples {
                return Ok(version);
            }
        }
        self.import(examples, false)
    }

    pub fn import(&self, examples: Vec<usize>, adapts: bool) -> Result<Version, Refusal> {
        let wanted = self.model.outputs();
        let assumed = self.inputs.assumed(self.model, &examples);
        let ahead = Ahead { adapts, may_resume: self.may_resume };
        let attempt = self.model.import_ahead(&assumed, wanted, ahead, self.evaluator);
        if let Some(need) = attempt.need {
            let cause = attempt.outcome.map_or_else(|it| it.to_string(), |_| "a branch cannot be compiled".into());
            return Err(Refusal::Final(Error::unsupported(format!("{cause}, and {}", self.inputs.advice(need)))));
        }
        let imported = attempt.outcome.map_err(|error| Refusal::Sizes(error.into()))?;
        if let Some((port, _)) =
            wanted.iter().zip(&imported.outputs).find(|(_, form)| !matches!(form, Form::Tensor | Form::Maps(_)))
        {
            let message = format!("output {:?} is no tensor, but a compiled model gives only tensors", port.name);
            return Err(Refusal::Final(Error::unsupported(message)));
        }
        Ok(Version { imported, examples })
    }

    /// Each of the graph's symbols that is an input's size, with the inputs' symbol that it stands for.
    fn symbols_of(&self, facts: &Facts) -> impl Iterator<Item = (Symbol, usize)> {
        facts.symbols().filter_map(|(number, source)| match source {
            Source::InputSize { input, axis } => Some((number, self.inputs.symbol_at(input, axis)?)),
            Source::InputElement { .. } | Source::Room | Source::Computed => None,
        })
    }

    fn stands_for(&self, version: &Version, var: &Var, symbol: usize) -> bool {
        self.symbols_of(&version.imported.graph.facts)
            .any(|(number, own)| own == symbol && var.name == Name::Symbol(number))
    }

    /// The examples with one changed, and with those that follow from it in the first version.
    fn varied(&self, first: &Version, base: &[usize], changed: usize, size: usize) -> Option<Vec<usize>> {
        let mut examples = base.to_vec();
        examples[changed] = size;
        let (facts, free) = (&first.imported.graph.facts, self.bound(first, &examples).0);
        for (number, symbol) in self.symbols_of(facts) {
            let derived = facts.resolve(&facts.size(number));
            if derived.known().is_none() {
                examples[symbol] = evaluate(&derived, &free)?.try_into().ok()?;
            }
        }
        (examples[changed] == size).then_some(examples)
    }

    pub fn admits(&self, version: &Version, examples: &[usize]) -> bool {
        self.bound(version, examples).1
    }

    /// The value of each of the graph's symbols for these examples, and whether its guards hold.
    pub fn bound(&self, version: &Version, examples: &[usize]) -> (Vec<i64>, bool) {
        let call = Call { inputs: self.inputs, shapes: self.inputs.fed.iter().map(|it| it.shape(examples)).collect() };
        let mut symbols = vec![0; version.imported.graph.facts.symbols().len()];
        let holds = version.imported.graph.facts.bind(&call, &mut symbols).is_ok();
        (symbols, holds)
    }

    /// Whether an output adds another input's rows to this size, as a decoder does to its cache, which starts empty.
    fn is_extended(&self, version: &Version, symbol: usize) -> bool {
        let is_own = |term: &Term| match &term.factors[..] {
            [Atom::Var(var)] => term.coefficient == 1 && self.stands_for(version, var, symbol),
            _ => false,
        };
        let is_extension =
            |size: &Size| (size.terms().len() > 1 || size.constant() > 0) && size.terms().iter().any(is_own);
        version.outputs().any(|ty| ty.shape.iter().any(is_extension))
    }
}

impl Version {
    /// The header gives each output one type and rank. And there is no need of code that computes nothing.
    pub fn has_outputs_like(&self, first: &Version) -> bool {
        let is_empty = |ty: &TensorType| ty.shape.iter().any(|size| size.is(0));
        let is_alike = |(a, b): (&TensorType, &TensorType)| a.dtype == b.dtype && a.shape.len() == b.shape.len();
        let is_idle = self.examples.contains(&0) && self.outputs().any(is_empty);
        self.outputs().zip(first.outputs()).all(is_alike) && !is_idle
    }

    /// The sizes that its guards compare a symbol with, and their neighbours.
    fn limits(&self) -> impl Iterator<Item = usize> {
        let limits = self.imported.graph.facts.guards().iter().filter_map(|guard| Relation::of(guard)?.limit());
        limits.flat_map(|it| [it, it + 1, it.saturating_sub(1)]).filter(|&it| it <= LARGEST_TRIED)
    }

    pub fn outputs(&self) -> impl Iterator<Item = &TensorType> {
        self.imported.graph.regions[Graph::TOP].results.iter().map(|&value| self.imported.graph.ty(value))
    }
}

pub(super) fn evaluate(size: &Size, symbols: &[i64]) -> Option<i64> {
    size.evaluate(&|var| match var.name {
        Name::Symbol(symbol) => Some(symbols[symbol.0 as usize]),
        _ => None,
    })
}

struct Call<'a> {
    inputs: &'a Inputs,
    shapes: Vec<Vec<usize>>,
}

impl vitric_graph::Inputs for Call<'_> {
    fn dtype(&self, input: usize) -> DType {
        self.inputs.fed[input].dtype
    }

    fn shape(&self, input: usize) -> &[usize] {
        &self.shapes[input]
    }

    fn data(&self, input: usize) -> &[u8] {
        self.inputs.fed[input].value.as_ref().map_or(&[], |value| &value.data)
    }
}
