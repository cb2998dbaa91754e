//! A sequence whose length, or whose order, depends on data.

use vitric_graph::{Builder, Combine, DType, Result, Shape, Size, Value};

use super::packing::{Outline, outline, shared_outline};

#[derive(Clone, Debug)]
pub struct Packed {
    /// The elements of all tensors, end to end.
    pub elements: Value,
    /// An `I64` row for each tensor: its sizes, behind enough 1s to be as long as the outline, and then its rank.
    pub shapes: Value,
    /// The sizes that the tensors all share.
    pub outline: Outline,
}

impl Packed {
    pub fn from_list(b: &Builder, dtype: DType, tensors: &[Value]) -> Result<Self> {
        let outlines: Vec<Outline> = tensors.iter().map(|&tensor| outline(b, tensor)).collect();
        Self::new(b, dtype, shared_outline(&outlines), tensors)
    }

    /// The outline must hold for each of the tensors.
    pub(super) fn new(b: &Builder, dtype: DType, outline: Outline, tensors: &[Value]) -> Result<Self> {
        let none = b.constant(vitric_graph::Tensor { dtype, shape: vec![0], data: Default::default() });
        let parts: Vec<Value> = [none].into_iter().chain(tensors.iter().map(|&tensor| b.flatten(tensor))).collect();
        let row = |&tensor: &Value| {
            let ones = std::iter::repeat_n(Size::ONE, outline.len() - b.rank(tensor));
            ones.chain(b.shape(tensor)).chain([Size::from(b.rank(tensor) as i64)])
        };
        let sizes: Shape = tensors.iter().flat_map(row).collect();
        let table = [tensors.len(), outline.len() + 1].map(|size| Size::from(size as i64));
        Ok(Self { elements: b.concat(&parts, 0)?, shapes: b.reshape(b.size_vector(&sizes), &table)?, outline })
    }

    /// With an outline that says less, and may be longer.
    pub(super) fn widened(&self, b: &Builder, outline: &Outline) -> Result<Self> {
        let shapes = b.pad_axis(self.shapes, 1, (outline.len() - self.outline.len()) as i64, 0, 1)?;
        Ok(Self { elements: self.elements, shapes, outline: outline.clone() })
    }

    /// Fails the run unless these tensors have the outline's rank, which is the one that the graph gives them.
    pub fn check_ranks(&self, b: &Builder, start: &Size, count: &Size) -> Result<()> {
        let rank = self.outline.len() as i64;
        // Only a size that may be 1 can stand for an axis that is not there.
        if self.outline.first().is_none_or(|size| size.is_some_and(|size| size != 1)) {
            return Ok(());
        }
        let agree = b.equal(b.narrow(b.index_axis(self.shapes, 1, rank)?, 0, start, count)?, rank)?;
        let rule = "a tensor that is taken from a sequence by a computed position must have the highest rank in it";
        b.assert(b.reduce_all(Combine::Min, agree)?, rule)
    }

    pub fn length(&self, b: &Builder) -> Size {
        b.size(self.shapes, 0)
    }

    /// The position must be in range.
    pub fn get(&self, b: &Builder, position: &Size) -> Result<Value> {
        self.check_ranks(b, position, &Size::ONE)?;
        let shape = (0..self.outline.len()).map(|axis| self.size(b, position, axis)).collect::<Result<Shape>>()?;
        b.reshape(b.narrow(self.elements, 0, self.offset(b, position)?, vitric_size::volume(&shape))?, &shape)
    }

    /// One size of the tensor at a position that is in range.
    pub fn size(&self, b: &Builder, position: &Size, axis: usize) -> Result<Size> {
        match self.outline[axis] {
            Some(size) => Ok(size.into()),
            None => b.measure(b.index_axis(b.index_axis(self.shapes, 0, position)?, 0, axis as i64)?, 0),
        }
    }

    /// With the tensors in `start..end` replaced by others.
    pub fn splice(&self, b: &Builder, start: &Size, end: &Size, inserted: &[Value]) -> Result<Self> {
        let outlines: Vec<Outline> = inserted.iter().map(|&tensor| outline(b, tensor)).collect();
        let outline = shared_outline(outlines.iter().chain([&self.outline]));
        let middle = Self::new(b, b.dtype(self.elements), outline.clone(), inserted)?;
        let splice = |whole, start: &Size, end: &Size, middle| {
            let (head, tail) = (b.narrow(whole, 0, 0, start)?, b.narrow(whole, 0, end, b.size(whole, 0) - end)?);
            b.concat(&[head, middle, tail], 0)
        };
        let from = self.offset(b, start)?;
        let to = if start == end { from.clone() } else { self.offset(b, end)? };
        let elements = splice(self.elements, &from, &to, middle.elements)?;
        Ok(Self { elements, shapes: splice(self.widened(b, &outline)?.shapes, start, end, middle.shapes)?, outline })
    }

    /// How many elements lie before the tensor at this position.
    fn offset(&self, b: &Builder, position: &Size) -> Result<Size> {
        if *position == self.length(b) {
            return Ok(b.size(self.elements, 0));
        }
        if let Some(volume) = self.outline.iter().copied().product::<Option<i64>>() {
            return Ok(position * volume);
        }
        let sizes = b.narrow(b.narrow(self.shapes, 0, 0, position)?, 1, 0, self.outline.len() as i64)?;
        let volumes = b.reduce(Combine::Mul, sizes, &[1], false)?;
        b.measure(b.sum(volumes, &[0], false)?, 0)
    }
}
