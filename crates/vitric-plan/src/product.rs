//! The parts of a product and of a convolution, by name.

use crate::{Expr, ExprId, Kernel, Kind, Place, Stage};

/// The sum over `depth` of `left` times `right`, within a stage.
#[derive(Clone, Copy)]
pub struct Product<'a> {
    pub sum: ExprId,
    pub depth: &'a [ExprId],
    pub left: &'a Place,
    pub right: &'a Place,
    /// The stage's other axes: those of the batch, then the rows.
    pub outer: &'a [ExprId],
    pub column: ExprId,
}

/// A product's axes, as a convolution has them.
#[derive(Clone, Copy)]
pub struct Convolution<'a> {
    pub stage: &'a Stage,
    pub product: Product<'a>,
    pub group: ExprId,
    pub image: ExprId,
    /// Of the result, along each spatial axis.
    pub places: &'a [ExprId],
    pub filter: ExprId,
    /// Of the window, along each spatial axis.
    pub taps: &'a [ExprId],
    pub channel: ExprId,
}

impl Stage {
    pub fn product(&self) -> Option<Product<'_>> {
        let (&column, outer) = self.axes.split_last()?;
        self.formula.exprs.iter().find_map(|(sum, (expr, _))| {
            let Expr::Product { depth, left, right } = expr else { return None };
            let (left, right) = (self.formula.place(*left)?, self.formula.place(*right)?);
            Some(Product { sum, depth, left, right, outer, column })
        })
    }
}

impl Kernel {
    /// That of a product kernel. Blocks may hold several, which their stages give.
    pub fn product(&self) -> Option<Product<'_>> {
        self.stages.first().filter(|_| matches!(self.kind, Kind::Product { .. }))?.product()
    }

    pub fn convolution(&self) -> Option<Convolution<'_>> {
        let product = self.product().filter(|_| matches!(self.kind, Kind::Product { convolution: true, .. }))?;
        let (&[group, image], places) = product.outer.split_first_chunk()?;
        let (&channel, taps) = product.depth.split_last()?;
        let (stage, filter) = (&self.stages[0], product.column);
        Some(Convolution { stage, product, group, image, places, filter, taps, channel })
    }
}
