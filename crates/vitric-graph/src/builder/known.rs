//! What a value holds, as far as that can be known when compiling.

use vitric_size::{Size, Var, volume};

use crate::extract::Cone;
use crate::facts::clamped;
use crate::follow::{self, Elements, Proof, Step, follow, followed_volume, is_followed};
use crate::limits::{MOST_ELEMENTS_EVALUATED, MOST_LISTED};
use crate::{Builder, DType, Error, Guard, Literal, Op, Result, Source, Tensor, Value};

/// How far to go for an answer. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Means {
    Proof,
    /// Read the examples, unless that would fix something which changes between calls.
    Guards,
    Measures,
}

impl Builder<'_> {
    /// The elements of a small integer or `Bool` tensor, where they follow from sizes and integer constants. This
    /// assumes nothing and adds nothing.
    pub fn proved_elements(&self, value: Value) -> Option<Vec<Size>> {
        self.followed(value, Means::Proof)?.into_iter().collect()
    }

    /// The elements of a small integer or `Bool` tensor, unless they depend on data. This may add guards.
    pub fn elements(&self, value: Value) -> Option<Vec<Size>> {
        self.followed(value, Means::Guards)?.into_iter().collect()
    }

    /// Whether a `Bool` with one element holds, unless that depends on data. This may add guards.
    pub fn truth(&self, condition: Value) -> Option<bool> {
        let [element] = &self.elements(condition)?[..] else { return None };
        self.decide_at_most(1, element)
    }

    /// The elements of an integer tensor. Those that depend on data are measured, and may be negative.
    pub fn sizes(&self, value: Value) -> Result<Vec<Size>> {
        let ty = self.ty(value);
        ensure!(ty.dtype.is_integer() || ty.dtype == DType::Bool, "expected integers, found {ty}");
        self.check_listed(value, "sizes")?;
        let count = |size| self.pin(size, "the number of sizes").map(Size::from);
        let value = self.relabel(value, &ty.shape.iter().map(count).collect::<Result<Vec<_>>>()?);
        match self.followed(value, Means::Measures) {
            Some(elements) => Ok(elements.into_iter().map(|it| it.expect("all else is measured")).collect()),
            None => Ok(self.require_known(value, "so long a list of sizes")?.elements().map(as_size).collect()),
        }
    }

    /// As [`Builder::sizes`], for a tensor with one element.
    pub fn single_size(&self, value: Value) -> Result<Size> {
        let wrong = |_| Error(format!("expected one integer, found {}", self.ty(value)));
        Ok(self.sizes(self.reshape(value, &[]).map_err(wrong)?)?.remove(0))
    }

    /// The elements of an integer tensor as numbers, which guards fix if need be. `what` names them in the refusal.
    pub fn numbers(&self, value: Value, what: &str) -> Result<Vec<i64>> {
        let dtype = self.dtype(value);
        ensure!(dtype.is_integer() || dtype == DType::Bool, "{what} must be integers, found {dtype}");
        self.check_listed(value, what)?;
        match self.elements(value) {
            Some(sizes) => sizes.iter().map(|size| self.pin(size, what)).collect(),
            None => Ok(self.require_known(value, what)?.elements().map(Literal::to_i64).collect()),
        }
    }

    /// The contents of a value that is made from constants and from small inputs that do not vary, which are guarded.
    pub fn known(&self, value: Value) -> Option<Tensor> {
        self.evaluate(value, false)?.ok()
    }

    /// As [`Builder::known`], but it also fixes sizes and inputs that vary. `what` names the value in the refusal.
    pub fn require_known(&self, value: Value, what: &str) -> Result<Tensor> {
        let unknown = || {
            self.need_value(value);
            let source = if self.need().is_some() { "" } else { ", but depends on computed values" };
            self.lacking(format!("{what} must be known when compiling{source}"))
        };
        self.evaluate(value, true).ok_or_else(unknown)?.map_err(Error)
    }

    fn check_listed(&self, value: Value, what: &str) -> Result<()> {
        let count = self.example(&volume(&self.shape(value))).unwrap_or(0);
        ensure!(count <= MOST_LISTED as i64, "{what}: a list of {count} is over the limit of {MOST_LISTED}");
        Ok(())
    }

    /// The elements of all that the cone computes.
    fn cost(&self, cone: &Cone) -> i64 {
        let graph = self.graph();
        let computed = cone.nodes.iter().map(|&id| &graph.nodes[id]).filter(|it| !matches!(it.op, Op::Constant(_)));
        let elements = computed.filter_map(|node| self.example(&volume(&graph.ty(node.results[0]).shape)));
        elements.fold(0, i64::saturating_add)
    }

    fn evaluate(&self, value: Value, insist: bool) -> Option<Result<Tensor, String>> {
        if let Some(tensor) = self.graph().constant(value) {
            return Some(Ok(tensor.clone()));
        }
        if self.notes.borrow().unknowable.contains(value) {
            return None;
        }
        let cone = Cone::new(&self.graph(), &[value]);
        let open: Vec<Size> = cone.symbolic_sizes(&self.graph()).cloned().collect();
        let varies = !open.is_empty() || cone.params.iter().any(|param| self.notes.borrow().examples[param].varies);
        if (varies && !insist) || open.iter().any(|size| self.example(size).is_none()) {
            return None;
        }
        if self.cost(&cone) > MOST_ELEMENTS_EVALUATED {
            return Some(Err(format!(
                "a value that must be known when compiling takes over {MOST_ELEMENTS_EVALUATED} elements to compute"
            )));
        }
        for size in &open {
            self.pin(size, "a size").ok()?;
        }
        let mut params: Vec<Tensor> = cone.params.iter().map(|&param| self.guard_values(param)).collect();
        if cone.nodes.is_empty() {
            return params.pop().map(Ok);
        }
        let part = cone.to_graph(&self.graph(), params);
        Some(self.evaluator.evaluate(part).map(|mut outputs| outputs.remove(0)))
    }

    fn guard_values(&self, param: Value) -> Tensor {
        let example = &self.notes.borrow().examples[&param];
        self.graph.borrow_mut().facts.guard(Guard::Values { input: example.input, tensor: example.tensor.clone() });
        example.tensor.clone()
    }

    fn followed(&self, root: Value, means: Means) -> Option<Elements> {
        followed_volume(self.graph().ty(root))?;
        let mut stack = vec![root];
        while let Some(&value) = stack.last() {
            if self.is_settled(value, means) {
                stack.pop();
                continue;
            }
            let graph = self.graph();
            let node = graph.producer(value).filter(|node| is_followed(&graph, node));
            let waiting = stack.len();
            stack.extend(node.iter().flat_map(|node| &node.operands).filter(|&&it| !self.is_settled(it, means)));
            let is_leaf = node.is_none();
            drop(graph);
            if stack.len() == waiting {
                let elements = if is_leaf { self.unfollowed(value, means) } else { self.step(value, means) };
                let elements = self.fill(value, elements, means);
                self.notes.borrow_mut().followed.insert(value, (means, elements));
            }
        }
        Some(self.recall(root))
    }

    fn is_settled(&self, value: Value, means: Means) -> bool {
        let notes = self.notes.borrow();
        notes.followed.get(&value).is_some_and(|(tried, found)| *tried >= means || found.iter().all(Option::is_some))
    }

    fn recall(&self, value: Value) -> Elements {
        self.notes.borrow().followed[&value].1.iter().map(|it| Some(self.resolve(it.as_ref()?))).collect()
    }

    fn step(&self, value: Value, means: Means) -> Elements {
        let node = self.graph().producer(value).expect("a followed value has a node").clone();
        let operands: Vec<_> = node.operands.iter().map(|&it| (self.ty(it), self.recall(it))).collect();
        let operands = operands.iter().map(|(ty, elements)| (ty, &elements[..])).collect();
        let step = Step { op: &node.op, result: &self.ty(value), operands };
        match means {
            Means::Guards | Means::Measures if self.guards_freely() => self.with_facts(|facts| follow(&step, facts)),
            _ => follow(&step, &mut Proof),
        }
    }

    /// The elements of an input that varies are symbols. Nothing is known of any other value here.
    fn unfollowed(&self, value: Value, means: Means) -> Elements {
        let notes = self.notes.borrow();
        let Some(example) = notes.examples.get(&value).filter(|it| it.varies && means > Means::Proof) else {
            return vec![None; self.graph().ty(value).known_volume().expect("a followed shape is known")];
        };
        let facts = &mut self.graph.borrow_mut().facts;
        let symbol = |(position, element): (usize, Literal)| {
            let source = Source::InputElement { input: example.input, position };
            let symbol = facts.declare(source, least(element.dtype), Some(clamped(element)));
            Some(facts.size(symbol))
        };
        example.tensor.elements().enumerate().map(symbol).collect()
    }

    /// Finds the elements that following has not.
    fn fill(&self, value: Value, mut elements: Elements, means: Means) -> Elements {
        if means == Means::Proof || elements.iter().all(Option::is_some) {
            return elements;
        }
        if let Some(tensor) = self.known(value) {
            return tensor.elements().map(|it| Some(as_size(it))).collect();
        }
        if means == Means::Measures {
            // Beside the value, so that the symbols serve wherever it does.
            let home = self.graph().region_of(value);
            for (at, element) in elements.iter_mut().enumerate().filter(|(_, element)| element.is_none()) {
                *element = Some(self.within(home, || self.measure_element(value, at)).expect("the element exists"));
            }
        }
        elements
    }

    /// Clamped, so that measuring cannot fail.
    fn measure_element(&self, value: Value, at: usize) -> Result<Size> {
        let least = least(self.dtype(value)).max(self.graph().lower_bound(value).min(Var::LIMIT - 1));
        let element = self.cast(self.index_axis(self.flatten(value), 0, at as i64)?, DType::I64)?;
        self.measure(self.clamp(element, least, Var::LIMIT - 1)?, least)
    }
}

fn least(dtype: DType) -> i64 {
    if dtype.is_signed() { -Var::LIMIT } else { 0 }
}

fn as_size(element: Literal) -> Size {
    follow::literal(element).unwrap_or(i64::MAX.into())
}
