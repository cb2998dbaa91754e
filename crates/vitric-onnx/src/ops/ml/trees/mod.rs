//! The three tree ensemble operators.
//!
//! Loading reads and checks an [`Ensemble`]. Its first import packs it into a forest, whose tests all compare keys:
//! unsigned integers that order as the features do.

mod ensemble;
mod keys;
mod leaves;
mod pack;
mod read;

use std::sync::Arc;

pub use self::ensemble::Ensemble;
use self::ensemble::{Aggregate, Form};
use super::scores::{TRANSFORMS, Transform, either_label, top_label};
use super::{rows, strings_or_integers};
use crate::file::body::{self, Attribute};
use crate::import::Attributes;
use crate::ops::prelude::*;
use crate::{Dim, NodeInfo, Port};

/// The name of the attribute that loading leaves in place of those which it has read.
const ENSEMBLE: &str = "(trees)";

/// Replaces the attributes that describe a node's trees by their ensemble, and gives its size in bytes. One that takes
/// some from a function's caller is read at each call instead.
pub fn read_trees(node: &NodeInfo, attributes: &mut Vec<(String, Attribute)>) -> Result<u64> {
    let form = match (&node.domain[..], &node.operator[..]) {
        _ if attributes.iter().any(|(_, it)| matches!(it, Attribute::Reference(_))) => return Ok(0),
        ("ai.onnx.ml", "TreeEnsemble") => Form::Ensemble,
        ("ai.onnx.ml", "TreeEnsembleClassifier") => Form::Classifier,
        ("ai.onnx.ml", "TreeEnsembleRegressor") => Form::Regressor,
        _ => return Ok(0),
    };
    let given = Attributes::new(attributes.iter().map(|(name, it)| (name.as_str(), it)));
    let ensemble = read::read(&given, form)?;
    let unread = Vec::from_iter(given.unread().map(String::from));
    drop(given);
    attributes.retain(|(name, _)| unread.contains(name) || name.starts_with("classlabels_"));
    let bytes = ensemble.bytes();
    attributes.push((ENSEMBLE.into(), Attribute::Ensemble(ensemble.into())));
    Ok(bytes)
}

/// Refuses trees that read past the declared end of an input's rows.
pub fn check_features(node: &body::Node, inputs: &[Port]) -> Result<()> {
    let Some((_, Attribute::Ensemble(ensemble))) = node.attributes.last() else { return Ok(()) };
    let input = inputs.iter().find(|port| Some(&port.name) == node.inputs.first());
    if let Some(&Dim::Fixed(width)) = input.and_then(|port| port.shape()?.last()) {
        ensure!(ensemble.features <= width, "its trees read feature {}, but a row has {width}", ensemble.features - 1);
    }
    Ok(())
}

pub fn ensemble(b: &Builder, node: &Node) -> Result<Value> {
    let number = node.get_or::<i64>("post_transform", 0)?;
    let transform = usize::try_from(number).ok().and_then(|number| TRANSFORMS.get(number));
    let (_, transform) = transform.ok_or_else(|| invalid!("there is no post_transform {number}"))?;
    let scores = Walk::new(b, node, Form::Ensemble)?.scores()?;
    b.like(transform.apply(b, scores)?, node.input(0)?)
}

pub fn regressor(b: &Builder, node: &Node) -> Result<Value> {
    let walk = Walk::new(b, node, Form::Regressor)?;
    let scores = walk.with_base(walk.scores()?, &walk.ensemble.base)?;
    Transform::of(node)?.apply(b, b.cast(scores, DType::F32)?)
}

pub fn classifier(b: &Builder, node: &Node) -> Result<[Value; 2]> {
    let (walk, transform) = (Walk::new(b, node, Form::Classifier)?, Transform::of(node)?);
    let labels = strings_or_integers(node, "classlabels_strings", "classlabels_int64s")?;
    let Ensemble { base, targets, weights, .. } = &*walk.ensemble;
    let is_probability = weights.iter().all(|weight| weight.value >= 0.0);
    let is_second = |score| b.greater(score, if is_probability { 0.5 } else { 0.0 });
    // Of two classes, exporters score only the second, but call it the first.
    if (*targets, labels.shape[0]) == (1, 2) {
        let score = walk.with_base(walk.scores()?, &base[..base.len().min(1)])?;
        let scores = transform.apply_to_both(b, score, is_probability)?;
        return Ok([either_label(b, &labels, is_second(score)?)?, b.cast(scores, DType::F32)?]);
    }
    let scores = walk.with_base(walk.scores()?, base)?;
    let label = match *targets {
        2 if weights.iter().all(|it| it.target == 1) => {
            either_label(b, &labels, is_second(b.narrow(scores, 1, 1, 1)?)?)?
        }
        // A class that no leaf and no base value speaks of cannot win.
        _ => match walk.are_scored()?.filter(|_| base.is_empty()) {
            Some(are_scored) => top_label(b, &labels, b.select(are_scored, scores, f64::NEG_INFINITY)?)?,
            None => top_label(b, &labels, scores)?,
        },
    };
    Ok([label, transform.apply(b, b.cast(scores, DType::F32)?)?])
}

/// A node's rows, on their way through its trees.
struct Walk<'a> {
    b: &'a Builder<'a>,
    ensemble: Arc<Ensemble>,
    packed: Arc<pack::Packed>,
    keys: Value,
}

impl<'a> Walk<'a> {
    fn new(b: &'a Builder, node: &Node, form: Form) -> Result<Self> {
        let ensemble = match node.get::<&Arc<Ensemble>>(ENSEMBLE)? {
            Some(loaded) => Arc::clone(loaded),
            None => read::read(node, form)?.into(),
        };
        let x = rows(b, node.input(0)?)?;
        b.require_at_most(ensemble.features as i64, b.size(x, 1), "a row must have each feature that the trees read")?;
        let packed = ensemble.packed(ensemble.has_doubles || b.dtype(x) == DType::F64)?;
        Ok(Self { b, keys: packed.columns.keys(b, x)?, ensemble, packed })
    }

    /// `[rows, targets]`.
    fn scores(&self) -> Result<Value> {
        let Self { b, ref ensemble, ref packed, keys } = *self;
        let scores = packed.scores.walk(b, keys, ensemble.targets)?;
        match ensemble.aggregate {
            Aggregate::Sum => Ok(scores),
            Aggregate::Average => b.div(scores, ensemble.roots.len().max(1) as i64),
            Aggregate::Min | Aggregate::Max => self.are_scored()?.map_or(Ok(scores), |it| b.select(it, scores, 0.0)),
        }
    }

    /// Whether any of a row's leaves has a weight for each target. `None` where that always holds.
    fn are_scored(&self) -> Result<Option<Value>> {
        let counted = self.packed.presence.as_ref().map(|it| it.walk(self.b, self.keys, self.ensemble.targets));
        counted.map(|counts| self.b.greater(counts?, 0.0)).transpose()
    }

    fn with_base(&self, scores: Value, base: &[f64]) -> Result<Value> {
        if base.is_empty() { Ok(scores) } else { self.b.add(scores, self.b.vector(self.b.dtype(scores), base)) }
    }
}
