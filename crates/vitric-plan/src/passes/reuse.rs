//! Reductions that stream through a large operand, as a decoder's step does through its keys.
//!
//! A few queries share each head of keys. If they take it key by key, it is read from memory only once.

use vitric_target::Tuning;

use crate::{Buffer, Expr, ExprId, Place, Stage};

/// The longest axis that is worth moving: each of its positions keeps an operand of its own in the cache.
const MOST_SHARING: i64 = 8;

/// A load of a buffer that may not fit the nearest cache, which changes with a reduction's axis and the stage's last.
pub struct Stream {
    pub load: ExprId,
    pub summed: ExprId,
    /// A short axis along which it reads the same elements again.
    pub sharing: Option<ExprId>,
}

pub fn stream<'a>(stage: &Stage, buffer: impl Fn(&Place) -> &'a Buffer, tuning: &Tuning) -> Option<Stream> {
    let (formula, (&last, others)) = (&stage.formula, stage.axes.split_last()?);
    let summed = formula.exprs.values().find_map(|(expr, _)| match expr {
        Expr::Reduce { axes, .. } => axes.last().copied(),
        _ => None,
    })?;
    let mentions = |place: &Place, axis: ExprId| place.index.iter().any(|index| index.mentions(axis.name()));
    let is_large = |place: &Place| !buffer(place).bytes().at_most(i64::from(tuning.l1_bytes));
    let mut loads = formula.exprs.keys().filter_map(|id| Some((id, formula.place(id)?)));
    let (load, place) = loads.find(|(_, place)| mentions(place, summed) && mentions(place, last) && is_large(place))?;
    let is_short = |axis: ExprId| formula.extent(axis).known().is_some_and(|it| (2..=MOST_SHARING).contains(&it));
    Some(Stream { load, summed, sharing: others.iter().copied().rfind(|&it| is_short(it) && !mentions(place, it)) })
}
