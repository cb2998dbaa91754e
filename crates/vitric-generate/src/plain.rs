//! Kernels that are to become source code: scalar loops, one for each axis, which a reader can follow and a C compiler
//! can vectorise.

use vitric_graph::MapOp;
use vitric_kernel::{Access, Expr, Opaque, Type, Value, Values};
use vitric_plan::{ExprId, Layout, Nest, Product, Stage};
use vitric_size::Size;
use vitric_target::Style;

use crate::element;
use crate::index::{Index, Variables};
use crate::stage::Scope;
use crate::writer::Writer;

/// One loop, and what a reader would call its variable.
struct Loop {
    extent: Size,
    label: Option<&'static str>,
}

/// The call of a library function that stands for a map, if there is one.
pub fn library_call(w: &mut Writer<'_>, op: MapOp, operands: &[Value]) -> Option<Value> {
    // The setup is run by the compiler, not printed.
    let is_printed = w.target.style == Style::PlainLoops && !w.buffers.iter().all(|buffer| buffer.is_constant());
    let ty = Some(w.type_of(operands[0])).filter(|ty| is_printed && ty.is_float())?;
    let function = Opaque::function(&match op {
        MapOp::Rem => "fmod".into(),
        MapOp::Decay => "exp".into(),
        _ => format!("{op:?}").to_lowercase(),
    })?;
    Some(w.define(ty, Expr::Opaque(function, operands.into())))
}

/// The nests share their rows.
pub fn nests(w: &mut Writer<'_>, stages: &[Stage], nests: &[Nest]) {
    let loops_of = |(stage, nest): (&Stage, &Nest)| loops_over(w, stage, &nest.flat.stage, &nest.flat.stage.axes);
    let (loops, rows): (Vec<_>, _) = (stages.iter().zip(nests).map(loops_of).collect(), nests[0].rows);
    each(w, &Scope::new(&nests[0]), &loops[0][..rows], &mut |w, row| {
        for (nest, loops) in nests.iter().zip(&loops).filter(|(_, loops)| !loops.iter().any(|it| it.extent.is(0))) {
            let (shared, own) = nest.flat.stage.axes.split_at(rows);
            elements(w, Scope::new(nest).at_all(shared, row.iter().cloned()), own, &loops[rows..]);
        }
    });
}

fn elements(w: &mut Writer<'_>, mut scope: Scope<'_>, axes: &[ExprId], loops: &[Loop]) {
    let Some((&axis, inner)) = axes.split_first() else { return scope.store(w) };
    scope.hoist(w, scope.flat.stage.value);
    each(w, &scope, &loops[..1], &mut |w, at| elements(w, scope.at(axis, at[0].clone()), inner, &loops[1..]));
}

/// Each panel meets a few rows at a time, whose sums lie in a small array.
pub fn product(w: &mut Writer<'_>, stage: &Stage, nest: &Nest) {
    let Product { sum, depth, right, outer, column, .. } = stage.product().expect("a product kernel has a product");
    let (batch, height) = (nest.rows, nest.tiling.expect("a product has tiles").rows);
    let (width, scope) = (w.buffer(right.slot).panel_width(), Scope::new(nest));

    let mut loops = loops_over(w, stage, stage, outer);
    let tiled = (batch..outer.len()).rfind(|&at| !loops[at].extent.is(1));
    tiled.into_iter().for_each(|at| loops[at].extent = loops[at].extent.floor_div(height));
    loops.insert(batch, Loop { extent: stage.formula.extent(column).ceil_div(width), label: Some("p") });

    let ty = Type { scalar: element::register(stage.formula.dtype(sum)), lanes: 1 };
    each(w, &scope, &loops, &mut |w, position| {
        let mut position = position.to_vec();
        let first_column = &position.remove(batch) * width;
        let at = |row: &Index, lane: &Index| {
            let mut position = position.clone();
            tiled.into_iter().for_each(|at| position[at] = &(&position[at] * height) + row);
            scope.at_all(outer, position).at(column, &first_column + lane)
        };
        let sums = w.slot((4 * height * width) as u32);
        w.label(sums, "sum");
        let tile = Tile { at: &at, sums, ty, height, width };
        tile.clear(w);
        tile.accumulate(w, sum, depth);
        let columns = stage.formula.extent(column);
        let lanes = match columns.remainder(width).is(0) {
            true => width.into(),
            false => (&w.size(columns) - &first_column).min(w, &width.into()),
        };
        tile.finish(w, sum, &lanes);
    });
}

struct Tile<'a, 'f> {
    /// The scope at one row and lane.
    at: &'a dyn Fn(&Index, &Index) -> Scope<'f>,
    sums: Value,
    ty: Type,
    height: i64,
    width: i64,
}

impl Tile<'_, '_> {
    fn place(&self, w: &mut Writer<'_>, row: &Index, lane: &Index) -> Access {
        let (pointer, offset) = (&(&(row * self.width) + lane) * 4).address(w, self.sums);
        Access::at(pointer, offset)
    }

    fn each_sum(&self, w: &mut Writer<'_>, lanes: &Index, body: impl FnOnce(&mut Writer<'_>, &Index, &Index, Access)) {
        counted(w, &self.height.into(), Some("r"), |w, row| {
            counted(w, lanes, Some("k"), |w, lane| {
                let place = self.place(w, &row, &lane);
                body(w, &row, &lane, place);
            });
        });
    }

    fn clear(&self, w: &mut Writer<'_>) {
        self.each_sum(w, &self.width.into(), |w, _, _, place| {
            let zero = w.define(self.ty, Expr::Const(0));
            w.store(zero, place);
        });
    }

    fn accumulate(&self, w: &mut Writer<'_>, sum: ExprId, depth: &[ExprId]) {
        let corner = (self.at)(&0.into(), &0.into());
        let formula = corner.flat.formula();
        let vitric_plan::Expr::Product { left, right, .. } = *formula.expr(sum) else {
            unreachable!("it is a product")
        };
        let labels = if depth.len() == 1 { &["d"][..] } else { &["c", "kx", "ky", "kz"] };
        let over = |(at, &axis): (usize, &ExprId)| Loop {
            extent: formula.extent(axis).clone(),
            label: labels.get(depth.len() - 1 - at).copied(),
        };
        each(w, &corner, &Vec::from_iter(depth.iter().enumerate().map(over)), &mut |w, taps| {
            counted(w, &self.width.into(), Some("k"), |w, lane| {
                let at = |row: &Index| (self.at)(row, &lane).at_all(depth, taps.iter().cloned());
                let weight = at(&0.into()).value(w, right);
                w.label(weight, "w");
                for row in (0..self.height).map(Index::from) {
                    let place = self.place(w, &row, &lane);
                    let (before, factor) = (w.load(self.ty, place), at(&row).value(w, left));
                    let product = w.mul(factor, weight);
                    let after = w.add(before, product);
                    w.store(after, place);
                }
            });
        });
    }

    fn finish(&self, w: &mut Writer<'_>, sum: ExprId, lanes: &Index) {
        self.each_sum(w, lanes, |w, row, lane, place| {
            let mut scope = (self.at)(row, lane);
            scope.give(sum, w.load(self.ty, place));
            scope.store(w);
        });
    }
}

/// Writes panels, with 0 in the lanes past the last column.
pub fn pack(w: &mut Writer<'_>, stage: &Stage, nest: &Nest) {
    let (&column, outer) = stage.axes.split_last().expect("panels have columns");
    let (width, columns) = (w.buffer(stage.target.slot).panel_width(), stage.formula.extent(column));
    let mut loops = loops_over(w, stage, stage, outer);
    loops.insert(0, Loop { extent: columns.ceil_div(width), label: Some("p") });
    loops.push(Loop { extent: width.into(), label: Some("k") });
    let dtype = stage.formula.dtype(stage.value);
    each(w, &Scope::new(nest), &loops, &mut |w, position| {
        let at = &(&position[0] * width) + &position[position.len() - 1];
        let mut scope = Scope::new(nest).at_all(outer, position[1..].iter().cloned()).at(column, at.clone());
        if !columns.remainder(width).is(0) {
            let columns = w.size(columns);
            let exists = w.less(&at, &columns);
            let zero = w.define(Type { scalar: element::register(dtype), lanes: 1 }, Expr::Const(0));
            let value = w.choose(exists, |w| scope.clone().value(w, stage.value), |_| zero);
            scope.give(stage.value, value);
        }
        scope.store(w);
    });
}

/// A loop for each of `axes`, which are `arranged`'s. Those along an image are named as its axes are.
fn loops_over(w: &Writer<'_>, original: &Stage, arranged: &Stage, axes: &[ExprId]) -> Vec<Loop> {
    let (index, target) = (&original.target.index, w.buffer(original.target.slot));
    let is_image = index.len() > 2 && target.layout == Layout::with_last(index.len(), 1);
    let label = |axis: ExprId| match index.iter().position(|it| is_image && it.mentions(axis.name()))? {
        0 => Some("n"),
        1 => Some("c"),
        at => ["x", "y", "z"].get(index.len() - 1 - at).copied(),
    };
    axes.iter().map(|&axis| Loop { extent: arranged.formula.extent(axis).clone(), label: label(axis) }).collect()
}

fn each(w: &mut Writer<'_>, scope: &Scope<'_>, loops: &[Loop], body: &mut dyn FnMut(&mut Writer<'_>, &[Index])) {
    let Some((outer, inner)) = loops.split_first() else { return body(w, &[]) };
    let extent = scope.clone().size(w, &outer.extent);
    counted(w, &extent, outer.label, |w, index| {
        each(w, scope, inner, &mut |w, rest| body(w, &[std::slice::from_ref(&index), rest].concat()));
    });
}

fn counted(w: &mut Writer<'_>, end: &Index, label: Option<&'static str>, body: impl FnOnce(&mut Writer<'_>, Index)) {
    w.repeat(&0.into(), end, 1, &mut Values::new(), |w, index, _| {
        if let (Some(label), None) = (label, index.known()) {
            let value = index.value(w);
            w.label(value, label);
        }
        body(w, index);
    });
}

/// Every position of `shape`, in order.
pub fn positions<'a>(
    w: &mut Writer<'a>,
    shape: &[Size],
    mut at: Vec<Index>,
    body: impl FnOnce(&mut Writer<'a>, Vec<Index>),
) {
    let Some(extent) = shape.get(at.len()) else { return body(w, at) };
    let extent = w.size(extent);
    w.each(&0.into(), &extent, |w, index| {
        at.push(index);
        positions(w, shape, at, body);
    });
}
