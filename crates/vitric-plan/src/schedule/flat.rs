//! A stage as its loops see it, and which of its expressions have a vector form.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use vitric_graph::{DType, MapOp};
use vitric_size::Size;

use crate::{Expr, ExprId, Formula, Place, Stage, lane_stride};

/// A stage whose places are offsets, and what each of its expressions depends on.
#[derive(Clone, Debug)]
pub struct Flat {
    pub stage: Stage,
    pub lanes: i64,
    axes_of: SecondaryMap<ExprId, SmallVec<[ExprId; 6]>>,
}

impl Flat {
    /// Each of the stage's places has one offset as its index, unless it lies in panels.
    pub fn new(stage: Stage, lanes: i64) -> Self {
        let mut flat = Self { stage, lanes, axes_of: SecondaryMap::new() };
        for (id, (expr, _)) in &flat.stage.formula.exprs {
            let mut axes: SmallVec<[ExprId; 6]> = match expr {
                // What a stage reads from its own target changes as it goes.
                Expr::Load(place) if place.slot == flat.stage.target.slot => flat.stage.axes[..].into(),
                Expr::Product { .. } => flat.stage.axes[..].into(),
                Expr::Axis(_) => [id].into_iter().collect(),
                _ => SmallVec::new(),
            };
            if !matches!(expr, Expr::Axis(_) | Expr::Product { .. }) {
                for input in flat.inputs(id) {
                    let is_axis = matches!(flat.formula().expr(input), Expr::Axis(_));
                    axes.extend_from_slice(if is_axis { std::slice::from_ref(&input) } else { &flat.axes_of[input] });
                }
            }
            axes.retain(|axis| !expr.own_axes().contains(axis));
            axes.sort();
            axes.dedup();
            flat.axes_of[id] = axes;
        }
        flat
    }

    pub fn formula(&self) -> &Formula {
        &self.stage.formula
    }

    /// Its operands, and the axes and positions in its sizes and in the extents that it reduces over.
    pub fn inputs(&self, id: ExprId) -> SmallVec<[ExprId; 3]> {
        let expr = self.formula().expr(id);
        let mut inputs = expr.operands();
        let extents = expr.own_axes().iter().map(|&axis| self.formula().extent(axis));
        expr.sizes()
            .into_iter()
            .chain(extents)
            .for_each(|size| size.each_var(&mut |var| inputs.extend(ExprId::of(var))));
        inputs
    }

    /// The axes along which an expression changes.
    pub fn axes_of(&self, id: ExprId) -> &[ExprId] {
        &self.axes_of[id]
    }

    pub fn varies(&self, id: ExprId, axis: ExprId) -> bool {
        self.axes_of[id].contains(&axis)
    }

    /// What a size gains from lane to lane, where that is a number.
    pub fn lane_stride(&self, size: &Size, axis: ExprId) -> Option<i64> {
        let from_data = |id: ExprId| id != axis && self.varies(id, axis);
        if size.any_var(&mut |var| ExprId::of(var).is_some_and(from_data)) {
            return None;
        }
        lane_stride(size, axis.name(), self.lanes)?.known()
    }

    pub fn is_contiguous(&self, place: &Place, axis: ExprId) -> bool {
        self.lane_stride(&place.index[0], axis) == Some(1)
    }

    /// Whether an expression's own code has 64-bit numbers, whose vectors take two registers.
    pub fn is_wide(&self, id: ExprId) -> bool {
        let (formula, is_wide) = (self.formula(), |id| self.formula().dtype(id).bytes() > 4);
        match formula.expr(id) {
            Expr::Map(MapOp::Div | MapOp::Rem, _) if formula.dtype(id).is_integer() => true,
            Expr::Map(op, operands) if let Some(&last) = operands.last() => {
                is_wide(id) || is_wide(last) || map_needs_doubles(*op, formula.dtype(last), formula.dtype(id))
            }
            _ => is_wide(id),
        }
    }

    /// Whether an expression that varies along `axis` has a vector form. Otherwise it is worked out lane by lane.
    pub fn vectorizes(&self, id: ExprId, axis: ExprId) -> bool {
        let formula = self.formula();
        match formula.expr(id) {
            Expr::Load(place) => matches!(self.lane_stride(&place.index[0], axis), Some(0 | 1)),
            Expr::Map(op, _) => map_vectorizes(*op, formula.dtype(id)),
            Expr::Guard { ranges, .. } => ranges.iter().all(|(index, _)| self.lane_stride(index, axis).is_some()),
            // All lanes make the same trips.
            Expr::Reduce { axes, .. } => !axes.iter().any(|&own| formula.extent(own).mentions(axis.name())),
            Expr::Choice { .. } | Expr::Product { .. } | Expr::Codes(_) | Expr::Literal(_) => true,
            Expr::Size(size) => self.lane_stride(size, axis).is_some_and(|it| i32::try_from(it * self.lanes).is_ok()),
            Expr::Axis(_) | Expr::Position { .. } | Expr::Procedure(_) => false,
        }
    }
}

pub fn map_vectorizes(op: MapOp, dtype: DType) -> bool {
    // Integers are divided as doubles.
    !matches!(op, MapOp::Div | MapOp::Rem) || !matches!(dtype, DType::U32 | DType::I64 | DType::U64)
}

/// Whether a map's code has 64-bit floats, though neither its operands nor its result is one.
pub fn map_needs_doubles(op: MapOp, operand: DType, result: DType) -> bool {
    match op {
        MapOp::Pow => operand.is_float(),
        // So as not to round twice.
        MapOp::Cast => operand.is_integer() && operand.bytes() >= 4 && result == DType::BF16,
        _ => false,
    }
}
