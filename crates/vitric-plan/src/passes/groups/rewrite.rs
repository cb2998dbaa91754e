//! Writes the stage that packs codes into words.

use rustc_hash::FxHashMap;
use vitric_graph::{DType, Literal, MapOp};
use vitric_size::{Shape, Size, Var, linearize};

use super::find::{Parts, Second};
use crate::{Expr, ExprId, Formula, Place, Slot, Stage};

/// What is known of the buffer in a slot.
#[derive(PartialEq, Eq, Hash)]
pub enum Source {
    /// A short constant, such as the shifts that take a byte apart.
    Vector(Vec<Literal>),
    /// Bytes of this shape, which another slot has as words.
    Words(Shape, Slot),
    Other,
}

/// `old` packs the same weight as floats.
pub fn as_codes(old: &Stage, parts: &Parts, sources: &[Source]) -> Stage {
    let (groups, mut shape) = (parts.groups, old.formula.extents(&old.axes));
    let (depth, per_word) = (shape.len() - 2, groups.codes_per_word());
    shape.splice(depth..=depth, [shape[depth].floor_div(groups.size), (groups.size / per_word).into()]);
    let mut copier =
        Copier { old, sources, formula: Formula::default(), at: Vec::new(), interned: FxHashMap::default() };
    let (axes, mut index) = copier.formula.all_axes(&shape);
    let group_start = &index[depth] * groups.size;
    index[depth] = &group_start + index.remove(depth + 1) * per_word;

    copier.at = index.clone();
    let mut word = None;
    for number in 0..per_word {
        copier.at[depth] = &index[depth] + number;
        let code = copier.less(parts.number, parts.least, DType::I32);
        let shift = copier.number(groups.shift(number), DType::I32);
        let shifted = copier.map(MapOp::ShiftLeft, &[code, shift], DType::I32);
        word = Some(word.map_or(shifted, |lower| copier.map(MapOp::Or, &[lower, shifted], DType::I32)));
    }
    copier.at[depth] = group_start;
    let scale = copier.copy(parts.scale, &mut FxHashMap::default());
    let second = parts.second.map(|second| match second {
        Second::ZeroPoint(zero) => copier.less(zero, parts.least, DType::F32),
        Second::Added(offset) => copier.less(offset, 0, DType::F32),
        Second::Subtracted(offset) => {
            let offset = copier.less(offset, 0, DType::F32);
            copier.map(MapOp::Neg, &[offset], DType::F32)
        }
    });
    let value = copier.add(Expr::Codes(word.into_iter().chain([scale]).chain(second).collect()), DType::F32);
    Stage { formula: copier.formula, axes, target: Place { slot: old.target.slot, index }, value }
}

/// Copies expressions at one position after another. What the copies have in common, such as a byte of two codes, is
/// there once.
struct Copier<'a> {
    old: &'a Stage,
    sources: &'a [Source],
    formula: Formula,
    /// For each of the old stage's axes.
    at: Vec<Size>,
    interned: FxHashMap<(Expr, DType), ExprId>,
}

impl Copier<'_> {
    fn add(&mut self, expr: Expr, dtype: DType) -> ExprId {
        *self.interned.entry((expr, dtype)).or_insert_with_key(|(expr, dtype)| self.formula.add(expr.clone(), *dtype))
    }

    fn map(&mut self, op: MapOp, operands: &[ExprId], dtype: DType) -> ExprId {
        self.add(Expr::Map(op, operands.into()), dtype)
    }

    fn number(&mut self, number: i64, dtype: DType) -> ExprId {
        self.add(Expr::Literal(Literal::from_i64(dtype, number)), dtype)
    }

    /// A copy, as `dtype` and less a number.
    fn less(&mut self, id: ExprId, number: i64, dtype: DType) -> ExprId {
        let mut copy = self.copy(id, &mut FxHashMap::default());
        if self.formula.dtype(copy) != dtype {
            copy = self.map(MapOp::Cast, &[copy], dtype);
        }
        if number == 0 {
            return copy;
        }
        let number = self.number(number, dtype);
        self.map(MapOp::Sub, &[copy, number], dtype)
    }

    fn copy(&mut self, id: ExprId, copies: &mut FxHashMap<ExprId, ExprId>) -> ExprId {
        if let Some(&copy) = copies.get(&id) {
            return copy;
        }
        let (mut expr, dtype) = self.old.formula.exprs[id].clone();
        for part in expr.operands().iter().chain(expr.own_axes()) {
            self.copy(*part, copies);
        }
        expr.rename(|part| copies[&part]);
        for size in expr.sizes_mut() {
            *size = size.substitute(&mut |var| {
                let id = ExprId::of(var)?;
                Some(match self.old.axes.iter().position(|&axis| axis == id) {
                    Some(axis) => self.at[axis].clone(),
                    None => Var { name: self.copy(id, copies).name(), ..var.clone() }.into(),
                })
            });
        }
        let copy = match expr {
            // Two reductions over equal extents must not share an axis.
            Expr::Axis(_) => self.formula.add(expr, dtype),
            Expr::Load(ref place) if let Some(quicker) = self.quicker_load(place, dtype) => quicker,
            _ => self.add(expr, dtype),
        };
        *copies.entry(id).or_insert(copy)
    }

    /// The columns of a file's codes lie far apart, so each lane is a load of its own. That had better fetch four bytes.
    fn quicker_load(&mut self, place: &Place, dtype: DType) -> Option<ExprId> {
        match &self.sources[place.slot.as_u32() as usize] {
            Source::Vector(elements) => {
                let at = place.index.iter().try_fold(0, |sum, index| Some(sum + index.known()?))?;
                Some(self.add(Expr::Literal(*elements.get(at as usize)?), dtype))
            }
            &Source::Words(ref shape, slot) => {
                let offset = linearize(&place.index, shape);
                let shift = 8 * offset.remainder(4).known()?;
                let word = self.add(Expr::Load(Place { slot, index: vec![offset.floor_div(4)] }), DType::U32);
                let shift = self.number(shift, DType::U32);
                let shifted = self.map(MapOp::ShiftRight, &[word, shift], DType::U32);
                Some(self.map(MapOp::Cast, &[shifted], dtype))
            }
            Source::Other => None,
        }
    }
}
