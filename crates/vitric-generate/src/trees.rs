//! Walks down the trees of a [`Forest`], several side by side so that each hides the others' loads.
//!
//! A block of rows goes through one tree after another, while that is in the cache. A row that is left over, or alone,
//! goes through several trees at once. Either way its leaves are combined in the same order.

use vitric_graph::{Combine, DType, Forest, Literal};
use vitric_kernel::{Binary, Compare, Convert, Scalar, Value, Values};
use vitric_plan::{Nest, Slot};

use crate::element;
use crate::index::{Index, Variables};
use crate::writer::Writer;

/// Steps between two looks at whether the walks have ended.
const STRIDE: i64 = 2;
/// The values of a leaf, up to which the loop over them is written out.
const WIDEST_UNROLLED: i64 = 4;

struct Trees {
    combine: Combine,
    dtype: DType,
    keys: Slot,
    forest: Forest<Slot>,
    target: Slot,
    walks: i64,
}

pub fn trees(w: &mut Writer<'_>, nest: &Nest, combine: Combine) {
    let stage = &nest.flat.stage;
    let (keys, forest) = stage.forest().expect("it walks trees");
    let (target, dtype) = (stage.target.slot, stage.formula.dtype(stage.value));
    let trees = Trees { combine, dtype, keys, forest, target, walks: nest.unroll };
    w.parallel(&nest.unit_shape(), |w, block| {
        let (blocks, [rows, groups]) = (w.size(&nest.unit_shape()[0]), [0, 1].map(|axis| extent(w, target, axis)));
        let bundles = rows.over(w, &trees.walks.into());
        let [start, end] = [0, 1].map(|edge| &(&block[0] + edge).times(w, &bundles).over(w, &blocks) * trees.walks);
        let rest = &bundles * trees.walks;
        w.each(&0.into(), &groups, |w, group| {
            if bundles.known() != Some(0) {
                trees.across_rows(w, &group, &start, &end);
            }
            if (&rows - &rest).known() != Some(0) {
                let is_first = w.less(&block[0], &1.into());
                w.when(is_first, |w| w.each(&rest, &rows, |w, row| trees.across_trees(w, &group, &row)), |_| {});
            }
        });
    });
}

impl Trees {
    /// The rows are a multiple of the walks.
    fn across_rows(&self, w: &mut Writer<'_>, group: &Index, start: &Index, end: &Index) {
        w.each(start, end, |w, row| self.clear(w, &row, group));
        let count = extent(w, self.forest.roots, 1);
        w.each(&0.into(), &count, |w, tree| {
            let [root, depth] = [self.forest.roots, self.forest.depths].map(|it| number(w, it, &[group, &tree]));
            w.repeat(start, end, self.walks, &mut Values::new(), |w, first, _| {
                let rows = Vec::from_iter((0..self.walks).map(|walk| &first + walk));
                let leaves = self.descend(w, &rows, rows.iter().map(|_| root).collect(), depth);
                self.each_value(w, &mut |w, value| {
                    rows.iter().zip(&leaves).for_each(|(row, leaf)| self.add(w, [row, group, value], &[*leaf]));
                });
            });
        });
    }

    fn across_trees(&self, w: &mut Writer<'_>, group: &Index, row: &Index) {
        self.clear(w, row, group);
        let count = extent(w, self.forest.roots, 1);
        let fewest = count.known().map_or(1, |count| (count - 1) % self.walks + 1);
        let walks = count.known().map_or(self.walks, |count| count.clamp(1, self.walks));
        w.repeat(&0.into(), &count, self.walks, &mut Values::new(), |w, first, _| {
            let mut root = |walk: i64| {
                let tree = &first + walk;
                if walk < fewest {
                    return number(w, self.forest.roots, &[group, &tree]);
                }
                let clamped = tree.min(w, &(&count + -1));
                let (root, idle) = (number(w, self.forest.roots, &[group, &clamped]), w.index(0));
                let [tree, count] = [&tree, &count].map(|it| it.value(w));
                let exists = w.compare(Compare::Less, tree, count);
                w.select(exists, root, idle)
            };
            let roots: Values = (0..walks).map(&mut root).collect();
            let depth = number(w, self.forest.depths, &[group, &first]);
            let leaves = self.descend(w, &vec![row.clone(); roots.len()], roots, depth);
            self.each_value(w, &mut |w, value| self.add(w, [row, group, value], &leaves));
        });
    }

    /// Takes each row from its node to a leaf, and gives the leaves' numbers.
    fn descend(&self, w: &mut Writer<'_>, rows: &[Index], mut nodes: Values, depth: Value) -> Values {
        let stride = |w: &mut Writer<'_>, nodes: &mut Values| {
            for _ in 0..STRIDE {
                nodes.iter_mut().zip(rows).for_each(|(node, row)| *node = self.child(w, row, *node));
            }
        };
        w.repeat(&0.into(), &depth.into(), STRIDE, &mut nodes, |w, _, nodes| stride(w, nodes));

        let current = w.fresh_like(&nodes);
        let open = w.open_block();
        let none = w.index(0);
        let columns = current.iter().fold(none, |all, &node| {
            let column = number(w, self.forest.columns, &[&node.into()]);
            w.binary(Binary::Or, all, column)
        });
        let goes_on = w.compare(Compare::NotEqual, columns, none);
        let test = w.close_block(open, &[goes_on]);
        let (open, mut next) = (w.open_block(), current.clone());
        stride(w, &mut next);
        let body = w.close_block(open, &next);

        let ends = w.repeat_while(&nodes, &current, test, body);
        let leaf = |node: Value| {
            let link = read(w, self.forest.links, &[&node.into()]);
            let low = w.convert(Convert::Numeric, link, Scalar::I32);
            w.convert(Convert::ZeroExtend, low, Scalar::I64)
        };
        ends.into_iter().map(leaf).collect()
    }

    fn child(&self, w: &mut Writer<'_>, row: &Index, node: Value) -> Value {
        let column = number(w, self.forest.columns, &[&node.into()]);
        let key = number(w, self.keys, &[row, &column.into()]);
        let link = read(w, self.forest.links, &[&node.into()]);
        let sum = w.add(key, link);
        w.binary_with(Binary::ShiftRightUnsigned, sum, 32)
    }

    fn clear(&self, w: &mut Writer<'_>, row: &Index, group: &Index) {
        let identity = match self.combine {
            Combine::Add => 0.0,
            Combine::Mul => 1.0,
            Combine::Min => f64::INFINITY,
            Combine::Max => f64::NEG_INFINITY,
        };
        self.each_value(w, &mut |w, value| {
            let (pointer, offset) = address(w, self.target, &[row, group, value]);
            let identity = element::constant(w, Literal::from_f64(self.dtype, identity), 1);
            element::store(w, self.dtype, identity, pointer, offset, None);
        });
    }

    /// Combines one element of the target with a value of each leaf.
    fn add(&self, w: &mut Writer<'_>, at: [&Index; 3], leaves: &[Value]) {
        let ((pointer, offset), dtype) = (address(w, self.target, &at), self.dtype);
        let so_far = element::load(w, dtype, 1, pointer, offset, None);
        let total = leaves.iter().fold(so_far, |total, &leaf| {
            let value = read(w, self.forest.leaves, &[&leaf.into(), at[2]]);
            element::apply(w, self.combine.map(), &[total, value], dtype, dtype)
        });
        element::store(w, dtype, total, pointer, offset, None);
    }

    fn each_value(&self, w: &mut Writer<'_>, body: &mut dyn FnMut(&mut Writer<'_>, &Index)) {
        let width = extent(w, self.forest.leaves, 1);
        let unroll = width.known().filter(|width| (1..=WIDEST_UNROLLED).contains(width)).unwrap_or(1);
        w.sweep(&width, (1, unroll), &mut Values::new(), &mut |w, chunk, _| body(w, &chunk.start));
    }
}

fn extent(w: &mut Writer<'_>, slot: Slot, axis: usize) -> Index {
    let buffer = w.buffer(slot);
    w.size(&buffer.shape[axis])
}

fn address(w: &mut Writer<'_>, slot: Slot, at: &[&Index]) -> (Value, i32) {
    let inward = |before: Index, (axis, &index): (usize, &&Index)| &extent(w, slot, axis).times(w, &before) + index;
    let offset = at.iter().enumerate().fold(Index::default(), inward);
    let (bytes, base) = (w.buffer(slot).stored_type().bytes() as i64, w.pointer(slot));
    (&offset * bytes).address(w, base)
}

fn read(w: &mut Writer<'_>, slot: Slot, at: &[&Index]) -> Value {
    let ((pointer, offset), stored) = (address(w, slot, at), w.buffer(slot).stored_type());
    element::load(w, stored, 1, pointer, offset, None)
}

/// An unsigned element, as an `I64`.
fn number(w: &mut Writer<'_>, slot: Slot, at: &[&Index]) -> Value {
    let element = read(w, slot, at);
    w.convert(Convert::ZeroExtend, element, Scalar::I64)
}
