//! From an operator's attributes to an ensemble, in which every number is in range and every path ends.

use rustc_hash::FxHashMap;
use vitric_graph::{Literal, Tensor};

use super::ensemble::{Aggregate, Branch, Ensemble, Form, Test, TreeNode, Weight};
use crate::import::Attributes;
use crate::ops::prelude::*;

/// Of features and of targets.
const MOST_NUMBERED: i64 = 1 << 24;

/// In the order of their numbers.
const TESTS: [(&str, Test); 7] = [
    ("BRANCH_LEQ", Test::AtMost),
    ("BRANCH_LT", Test::Below),
    ("BRANCH_GTE", Test::AtLeast),
    ("BRANCH_GT", Test::Above),
    ("BRANCH_EQ", Test::Equal),
    ("BRANCH_NEQ", Test::NotEqual),
    ("BRANCH_MEMBER", Test::Member),
];

const AGGREGATES: [Aggregate; 4] = [Aggregate::Average, Aggregate::Sum, Aggregate::Min, Aggregate::Max];

pub fn read(attributes: &Attributes, form: Form) -> Result<Ensemble> {
    let mut reader = Reader { attributes, ensemble: Ensemble::default() };
    if form == Form::Ensemble {
        reader.by_position()?
    } else {
        reader.by_ids(form)?
    }
    let mut ensemble = reader.ensemble;
    ensemble.tells_absence = matches!(ensemble.aggregate, Aggregate::Min | Aggregate::Max)
        || (form == Form::Classifier && ensemble.base.is_empty());
    Ok(ensemble)
}

struct Reader<'r, 'a> {
    attributes: &'r Attributes<'a>,
    ensemble: Ensemble,
}

/// What both forms list for each branch.
struct Branches<'a> {
    features: &'a [i64],
    thresholds: Vec<f64>,
    passes_nan: &'a [i64],
    /// For a row that passes, and for one that does not.
    children: [&'a [i64]; 2],
}

fn of_length<T>(name: &str, list: &[T], count: usize) -> Result<()> {
    ensure!(list.len() == count, "{name} has {} entries, but must have {count}", list.len());
    Ok(())
}

impl<'a> Reader<'_, 'a> {
    fn integers(&self, name: &str, count: usize) -> Result<&'a [i64]> {
        let list = self.attributes.get_or::<&[i64]>(name, &[])?;
        of_length(name, list, count).map(|()| list)
    }

    fn tensor(&mut self, name: &str) -> Result<Vec<f64>> {
        let Some(tensor) = self.attributes.get::<&Tensor>(name)? else { return Ok(Vec::new()) };
        ensure!(tensor.dtype.is_float(), "{name} must be floats, but they are {}", tensor.dtype);
        self.ensemble.has_doubles |= tensor.dtype == DType::F64 && !tensor.data.is_empty();
        Ok(tensor.elements().map(Literal::to_f64).collect())
    }

    /// From a list of singles, or from the tensor that may take its place.
    fn floats(&mut self, name: &str) -> Result<Vec<f64>> {
        let (listed, mut all) =
            (self.attributes.get_or::<&[f32]>(name, &[])?, self.tensor(&format!("{name}_as_tensor"))?);
        ensure!(listed.is_empty() || all.is_empty(), "it has both {name} and {name}_as_tensor");
        all.extend(listed.iter().copied().map(f64::from));
        Ok(all)
    }

    fn branches(&self, count: usize, thresholds: Vec<f64>) -> Result<Branches<'a>> {
        ensure!(count < 1 << 28, "it has too many nodes");
        of_length("the list of thresholds", &thresholds, count)?;
        Ok(Branches {
            features: self.integers("nodes_featureids", count)?,
            thresholds,
            passes_nan: self.attributes.get_or("nodes_missing_value_tracks_true", &[][..])?,
            children: [self.integers("nodes_truenodeids", count)?, self.integers("nodes_falsenodeids", count)?],
        })
    }

    fn branch(&mut self, all: &Branches, at: usize, test: Test, children: [u32; 2]) -> Result<Branch> {
        let feature = all.features[at];
        ensure!((0..MOST_NUMBERED).contains(&feature), "a tree reads feature {feature}, which is out of range");
        self.ensemble.features = self.ensemble.features.max(feature as usize + 1);
        let passes_nan = all.passes_nan.get(at) == Some(&1);
        Ok(Branch { test, passes_nan, feature: feature as u32, threshold: all.thresholds[at], children })
    }

    fn set_targets(&mut self, stated: Option<i64>, used: &[i64]) -> Result<()> {
        let count = stated.unwrap_or_else(|| used.iter().max().map_or(1, |last| last.saturating_add(1)));
        ensure!((1..MOST_NUMBERED).contains(&count), "it cannot have {count} classes or targets");
        if let Some(target) = used.iter().find(|target| !(0..count).contains(target)) {
            bail!("a leaf has a weight for target {target}, but there are {count}");
        }
        self.ensemble.targets = count as usize;
        Ok(())
    }

    /// TreeEnsemble lists branches and leaves apart, and names each by its position.
    fn by_position(&mut self) -> Result<()> {
        let (attributes, thresholds, values) =
            (self.attributes, self.tensor("nodes_splits")?, self.tensor("leaf_weights")?);
        attributes.get::<&Tensor>("nodes_hitrates")?;
        let aggregate = attributes.get_or::<i64>("aggregate_function", 1)?;
        let known = usize::try_from(aggregate).ok().and_then(|number| AGGREGATES.get(number));
        self.ensemble.aggregate = *known.ok_or_else(|| invalid!("there is no aggregate_function {aggregate}"))?;
        let (modes, targets) =
            (attributes.required::<&Tensor>("nodes_modes")?, self.integers("leaf_targetids", values.len())?);
        self.set_targets(attributes.get("n_targets")?, targets)?;
        let (count, members) = (modes.elements().len(), self.tensor("membership_values")?);
        let all = self.branches(count, thresholds)?;
        let are_leaves = [self.integers("nodes_trueleafs", count)?, self.integers("nodes_falseleafs", count)?];
        let position = |number: i64, is_leaf: bool| {
            let (kind, start, end) = if is_leaf { ("leaf", count, values.len()) } else { ("node", 0, count) };
            ensure!((0..end as i64).contains(&number), "it refers to {kind} {number}, but there are {end}");
            Ok::<_, vitric_graph::Error>(start as u32 + number as u32)
        };
        let mut sets = members.split_inclusive(|member| member.is_nan());
        for (at, mode) in modes.elements().enumerate() {
            let (_, test) = *TESTS.get(mode.bits as usize).ok_or_else(|| invalid!("node {at} has no known mode"))?;
            let child = |side: usize| position(all.children[side][at], are_leaves[side][at] != 0);
            let mut branch = self.branch(&all, at, test, [child(0)?, child(1)?])?;
            if test == Test::Member {
                branch.threshold = self.ensemble.sets.len() as f64;
                self.ensemble
                    .sets
                    .push(sets.next().ok_or_else(|| invalid!("node {at} has no membership_values"))?.into());
            }
            self.ensemble.nodes.push(TreeNode::Branch(branch));
        }
        let roots = attributes.required::<&[i64]>("tree_roots")?.iter().map(|&root| position(root, false));
        self.ensemble.roots = roots.collect::<Result<_>>()?;
        self.ensemble.nodes.extend((0..values.len() as u32).map(|leaf| TreeNode::Leaf(leaf, 1)));
        self.ensemble.weights =
            targets.iter().zip(values).map(|(&it, value)| Weight { target: it as u32, value }).collect();
        self.ensemble.cycle().map_or(Ok(()), |node| bail!("node {node} lies on a cycle"))
    }

    /// The older operators name a node by its tree's id and its own.
    fn by_ids(&mut self, form: Form) -> Result<()> {
        let (attributes, thresholds) = (self.attributes, self.floats("nodes_values")?);
        attributes.get::<&[f32]>("nodes_hitrates")?;
        attributes.get::<&Tensor>("nodes_hitrates_as_tensor")?;
        let modes = attributes.get_or::<&[String]>("nodes_modes", &[])?;
        let all = self.branches(modes.len(), thresholds)?;
        let ids = Ids::new(self.integers("nodes_treeids", modes.len())?, self.integers("nodes_nodeids", modes.len())?)?;
        self.ensemble.nodes.reserve_exact(modes.len());
        for (at, mode) in modes.iter().enumerate() {
            let child = |side: usize| ids.find(ids.trees[at], all.children[side][at], at as u32);
            let node = match TESTS.iter().find(|&&(name, test)| name == mode && test != Test::Member) {
                Some(&(_, test)) => TreeNode::Branch(self.branch(&all, at, test, [child(0)?, child(1)?])?),
                None if mode == "LEAF" => TreeNode::Leaf(0, 0),
                None => bail!("{} has the unknown mode {mode:?}", ids.describe(at as u32)),
            };
            self.ensemble.nodes.push(node);
        }
        if let Some(node) = self.ensemble.cycle() {
            bail!("{} lies on a cycle", ids.describe(node));
        }
        self.weights(&ids, form)?;
        self.ensemble.roots = ids.roots;
        Ok(())
    }

    fn weights(&mut self, ids: &Ids, form: Form) -> Result<()> {
        let (attributes, prefix) = (self.attributes, if form == Form::Classifier { "class" } else { "target" });
        let values = self.floats(&format!("{prefix}_weights"))?;
        let [trees, nodes, targets] =
            ["treeids", "nodeids", "ids"].map(|it| self.integers(&format!("{prefix}_{it}"), values.len()));
        let (mut last, targets) = (0, targets?);
        let leaves =
            trees?.iter().zip(nodes?).map(|(&tree, &node)| ids.find(tree, node, last).inspect(|&it| last = it));
        self.ensemble.base = self.floats("base_values")?;
        let stated = if form == Form::Classifier {
            let strings = attributes.get_or::<&[String]>("classlabels_strings", &[])?.len();
            let labels =
                if strings > 0 { strings } else { attributes.get_or::<&[i64]>("classlabels_int64s", &[])?.len() };
            Some(labels as i64)
        } else {
            let names = [
                ("SUM", Aggregate::Sum),
                ("AVERAGE", Aggregate::Average),
                ("MIN", Aggregate::Min),
                ("MAX", Aggregate::Max),
            ];
            self.ensemble.aggregate = attributes.choice("aggregate_function", &names)?;
            attributes.get("n_targets")?
        };
        self.set_targets(stated, targets)?;
        let Ensemble { base, targets: count, .. } = &mut self.ensemble;
        if form == Form::Classifier && *count == 2 && base.len() <= 2 {
            *count = if targets.iter().all(|&it| it == 0) { 1 } else { 2 };
            base.resize(if base.is_empty() { 0 } else { *count }, 0.0);
        }
        ensure!([0, *count].contains(&base.len()), "it has {} base_values for {count} targets", base.len());
        let weights = targets.iter().zip(values).map(|(&target, value)| Weight { target: target as u32, value });
        self.hand_out(&leaves.collect::<Result<Vec<_>>>()?, weights);
        Ok(())
    }

    /// Gives each leaf its weights. Old exporters gave branches some too, which mean nothing.
    fn hand_out(&mut self, owners: &[u32], weights: impl Iterator<Item = Weight>) {
        let Ensemble { nodes, weights: sorted, .. } = &mut self.ensemble;
        for &owner in owners {
            if let TreeNode::Leaf(_, count) = &mut nodes[owner as usize] {
                *count += 1;
            }
        }
        let mut total = 0;
        for node in nodes.iter_mut() {
            if let TreeNode::Leaf(start, count) = node {
                (*start, total) = (total, total + std::mem::take(count));
            }
        }
        sorted.resize(total as usize, Weight::default());
        for (&owner, weight) in owners.iter().zip(weights) {
            if let TreeNode::Leaf(start, count) = &mut nodes[owner as usize] {
                sorted[(*start + *count) as usize] = weight;
                *count += 1;
            }
        }
    }
}

/// Finds a node's position by its ids.
struct Ids<'a> {
    trees: &'a [i64],
    nodes: &'a [i64],
    /// The first node of each tree.
    roots: Vec<u32>,
    starts: FxHashMap<i64, u32>,
    /// Those nodes whose id is not their distance from their root, as it is in most files.
    strays: FxHashMap<(i64, i64), u32>,
}

impl<'a> Ids<'a> {
    fn new(trees: &'a [i64], nodes: &'a [i64]) -> Result<Self> {
        let mut ids =
            Self { trees, nodes, roots: Vec::new(), starts: FxHashMap::default(), strays: FxHashMap::default() };
        let mut start = 0;
        for (at, (&tree, &node)) in (0..).zip(trees.iter().zip(nodes)) {
            if at == 0 || trees[start as usize] != tree {
                start = *ids.starts.entry(tree).or_insert_with(|| *ids.roots.push_mut(at));
            }
            if node != i64::from(at - start) {
                let is_new = ids.in_order(tree, node).is_none() && ids.strays.insert((tree, node), at).is_none();
                ensure!(is_new, "{} is listed twice", ids.describe(at));
            }
        }
        Ok(ids)
    }

    fn in_order(&self, tree: i64, node: i64) -> Option<u32> {
        self.if_at(self.starts.get(&tree)?.checked_add(node.try_into().ok()?)?, tree, node)
    }

    #[inline]
    fn if_at(&self, at: u32, tree: i64, node: i64) -> Option<u32> {
        (self.trees.get(at as usize) == Some(&tree) && self.nodes[at as usize] == node).then_some(at)
    }

    /// It mostly lies in order with the one at `near`.
    fn find(&self, tree: i64, node: i64, near: u32) -> Result<u32> {
        let guess = self.nodes.get(near as usize).map(|&own| near.wrapping_add(node.wrapping_sub(own) as u32));
        let sought = || self.in_order(tree, node).or_else(|| self.strays.get(&(tree, node)).copied());
        let found = guess.and_then(|at| self.if_at(at, tree, node)).or_else(sought);
        found.ok_or_else(|| invalid!("it refers to node {node} of tree {tree}, which is missing"))
    }

    fn describe(&self, at: u32) -> String {
        format!("node {} of tree {}", self.nodes[at as usize], self.trees[at as usize])
    }
}
