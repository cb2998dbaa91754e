//! Small integer and `Bool` tensors as lists of sizes. A `Bool` is 0 or 1.
//!
//! A symbolic size is taken to fit in 32 bits where the model holds it in 32 bits.

use vitric_size::{Size, Var};

use crate::facts::{prove_at_most, prove_equal};
use crate::{Combine, DType, Facts, Graph, Literal, MapOp, Node, Op, TensorType, View};

/// Enough for the pads of a tensor of the highest rank in use.
pub(crate) const MOST_ELEMENTS: usize = 64;

/// A longer expression is cheaper to compute than to reason about.
const MOST_VARIABLES: usize = 24;

/// In row-major order; `None` where an element is not known.
pub(crate) type Elements = Vec<Option<Size>>;

/// Settles comparisons.
pub(crate) trait Judge {
    fn at_most(&mut self, a: &Size, b: &Size) -> Option<bool>;
    fn equal(&mut self, a: &Size, b: &Size) -> Option<bool>;
}

/// Assumes nothing.
pub(crate) struct Proof;

impl Judge for Proof {
    fn at_most(&mut self, a: &Size, b: &Size) -> Option<bool> {
        prove_at_most(a, b)
    }

    fn equal(&mut self, a: &Size, b: &Size) -> Option<bool> {
        prove_equal(a, b)
    }
}

impl Judge for Facts {
    fn at_most(&mut self, a: &Size, b: &Size) -> Option<bool> {
        self.decide_at_most(a, b)
    }

    fn equal(&mut self, a: &Size, b: &Size) -> Option<bool> {
        self.decide_equal(a, b)
    }
}

/// The number of elements, where values of this type are followed.
pub(crate) fn followed_volume(ty: &TensorType) -> Option<usize> {
    let whole = ty.dtype.is_integer() || ty.dtype == DType::Bool;
    whole.then(|| ty.known_volume()).flatten().filter(|&volume| volume <= MOST_ELEMENTS)
}

/// Whether [`follow`] applies to the node.
pub(crate) fn is_followed(graph: &Graph, node: &Node) -> bool {
    let plain = match node.op {
        Op::Constant(_) | Op::Size(_) | Op::Iota | Op::Map(_) | Op::Reduce { .. } | Op::Scan { .. } => true,
        Op::View(ref view) => !matches!(view, View::Windows { .. }),
        Op::Gather | Op::Scatter(_) | Op::Concat { .. } => true,
        Op::MatMul(_)
        | Op::Conv(_)
        | Op::Sort { .. }
        | Op::Suppress
        | Op::Walk(_)
        | Op::Text(_)
        | Op::Measure(_)
        | Op::Assert(_)
        | Op::If(_)
        | Op::Loop(_) => false,
    };
    plain && node.results.iter().chain(&node.operands).all(|&value| followed_volume(graph.ty(value)).is_some())
}

pub(crate) fn literal(element: Literal) -> Option<Size> {
    (element.dtype != DType::U64 || element.to_i64() >= 0).then(|| element.to_i64().into())
}

/// A node's operation, with the types and elements that it works on.
pub(crate) struct Step<'a> {
    pub op: &'a Op,
    pub result: &'a TensorType,
    pub operands: Vec<(&'a TensorType, &'a [Option<Size>])>,
}

/// The result's elements. One whose computation would fail the run is not known.
pub(crate) fn follow(step: &Step, judge: &mut dyn Judge) -> Elements {
    let volume = step.result.known_volume().expect("a followed shape is known");
    let elements = match step.op {
        Op::Constant(tensor) => return tensor.elements().map(literal).collect(),
        Op::View(View::Reshape) => return step.operands[0].1.to_vec(),
        Op::Scatter(combine) => step.scatter(*combine).unwrap_or_else(|| vec![None; volume]),
        _ => (0..volume).map(|at| step.element(at, judge)).collect(),
    };
    elements.into_iter().map(|element| fit(element?, step.result.dtype)).collect()
}

impl Step<'_> {
    fn element(&self, at: usize, judge: &mut dyn Judge) -> Option<Size> {
        let position = || position(at, self.result);
        match self.op {
            Op::Size(size) => Some(size.clone()),
            Op::Iota => Some((at as i64).into()),
            Op::Map(MapOp::Select) => {
                let [condition, then, otherwise] = [0, 1, 2].map(|operand| &self.operands[operand].1[at]);
                match condition.as_ref().and_then(Size::known) {
                    Some(0) => otherwise.clone(),
                    Some(_) => then.clone(),
                    None => then.clone().filter(|_| then == otherwise),
                }
            }
            Op::Map(op) => match &self.operands[..] {
                [(_, a)] => unary(*op, a[at].as_ref()?, self.result.dtype, judge),
                [(_, a), (_, b)] => binary(*op, a[at].as_ref()?, b[at].as_ref()?, judge),
                _ => None,
            },
            Op::View(view) => self.view(view, position()),
            Op::Gather => self.read(0, &self.indices(1, at)?)?.clone(),
            Op::Concat { axis } => {
                let mut position = position();
                let part = self.operands.iter().position(|(ty, _)| {
                    let size = ty.shape[*axis].constant();
                    let inside = position[*axis] < size;
                    position[*axis] -= if inside { 0 } else { size };
                    inside
                })?;
                self.read(part, &position)?.clone()
            }
            Op::Reduce { combine, axes } => {
                let kept = position();
                self.combine_where(*combine, |from| {
                    (0..from.len()).filter(|axis| !axes.contains(axis)).map(|axis| from[axis]).eq(kept.iter().copied())
                })
            }
            Op::Scan { combine, axis } => {
                let to = position();
                self.combine_where(*combine, |from| {
                    (0..from.len()).all(|it| from[it] == to[it] || (it == *axis && from[it] < to[it]))
                })
            }
            _ => None,
        }
    }

    fn view(&self, view: &View, to: Vec<i64>) -> Option<Size> {
        let to: Vec<Size> = to.into_iter().map(Size::from).collect();
        let from = view.source(&self.operands[0].0.shape, &self.result.shape, &to);
        let from: Vec<i64> = from.iter().map(Size::known).collect::<Option<_>>()?;
        self.read(0, &from).or_else(|| Some(&self.operands.get(1)?.1[0]))?.clone()
    }

    fn scatter(&self, combine: Option<Combine>) -> Option<Elements> {
        let mut elements = self.operands[0].1.to_vec();
        for (at, update) in self.operands[1].1.iter().enumerate() {
            let target = &mut elements[offset(&self.indices(2, at)?, self.result)?];
            *target = match combine {
                Some(combine) => Some(combined(combine, target.as_ref()?, update.as_ref()?)?),
                None => update.clone(),
            };
        }
        Some(elements)
    }

    fn combine_where(&self, combine: Combine, takes_part: impl Fn(&[i64]) -> bool) -> Option<Size> {
        let (ty, elements) = self.operands[0];
        let mut parts = (0..elements.len()).filter(|&at| takes_part(&position(at, ty))).map(|at| elements[at].as_ref());
        match (parts.next(), combine) {
            (Some(first), _) => parts.try_fold(first?.clone(), |all, next| combined(combine, &all, next?)),
            (None, Combine::Add) => Some(Size::ZERO),
            (None, Combine::Mul) => Some(Size::ONE),
            (None, Combine::Min | Combine::Max) => None,
        }
    }

    fn indices(&self, first_operand: usize, at: usize) -> Option<Vec<i64>> {
        self.operands[first_operand..].iter().map(|(_, index)| index[at].as_ref()?.known()).collect()
    }

    /// `None` out of range.
    fn read(&self, operand: usize, position: &[i64]) -> Option<&Option<Size>> {
        let (ty, elements) = self.operands[operand];
        Some(&elements[offset(position, ty)?])
    }
}

fn position(mut offset: usize, ty: &TensorType) -> Vec<i64> {
    let mut position = vec![0; ty.shape.len()];
    for (index, size) in position.iter_mut().zip(&ty.shape).rev() {
        *index = offset as i64 % size.constant();
        offset /= size.constant() as usize;
    }
    position
}

fn offset(position: &[i64], ty: &TensorType) -> Option<usize> {
    position.iter().zip(&ty.shape).try_fold(0, |before, (&index, size)| {
        (0..size.constant()).contains(&index).then(|| before * size.constant() as usize + index as usize)
    })
}

/// What the type makes of an exact result.
fn fit(size: Size, dtype: DType) -> Option<Size> {
    if let Some(number) = size.known() {
        return literal(Literal::from_i64(dtype, number));
    }
    let fits = dtype.bytes() >= 4 && (dtype.is_signed() || size.at_least(0));
    (is_short(&size) && (fits || size.is_within(&2.into()))).then_some(size)
}

fn is_short(size: &Size) -> bool {
    let mut variables = 0;
    size.each_var(&mut |_| variables += 1);
    variables <= MOST_VARIABLES
}

fn unary(op: MapOp, a: &Size, to: DType, judge: &mut dyn Judge) -> Option<Size> {
    match op {
        MapOp::Cast if to == DType::Bool => Some(truth(!judge.equal(a, &Size::ZERO)?)),
        MapOp::Cast | MapOp::Bitcast => Some(a.clone()),
        MapOp::Not if to == DType::Bool => Some(Size::ONE - a),
        MapOp::Not => binary(MapOp::Sub, &(-1).into(), a, judge),
        MapOp::Neg => binary(MapOp::Sub, &Size::ZERO, a, judge),
        MapOp::Abs => Some(a.maximum(binary(MapOp::Sub, &Size::ZERO, a, judge)?)),
        _ => None,
    }
}

fn binary(op: MapOp, a: &Size, b: &Size, judge: &mut dyn Judge) -> Option<Size> {
    if let (Some(a), Some(b)) = (a.known(), b.known()) {
        return numbers(op, a, b).map(Size::from);
    }
    // Sizes saturate where integers wrap, so they must stay far from both.
    let modest = |size: &Size| {
        let small = |number: i64| number.unsigned_abs() <= Var::LIMIT as u64;
        small(size.constant()) && size.terms().iter().all(|term| small(term.coefficient))
    };
    let exact = |size: Size| (modest(a) && modest(b) && modest(&size) && is_short(&size)).then_some(size);
    let are_bits = || a.is_within(&2.into()) && b.is_within(&2.into());
    match op {
        MapOp::Add => exact(a + b),
        MapOp::Sub => exact(a - b),
        MapOp::Mul => exact(a * b),
        MapOp::Div => exact(quotient(a, b, judge)?),
        MapOp::Rem => exact(a - quotient(a, b, judge)? * b),
        MapOp::Min => Some(a.minimum(b)),
        MapOp::Max => Some(a.maximum(b)),
        MapOp::Equal => judge.equal(a, b).map(truth),
        MapOp::Less => judge.at_most(b, a).map(|holds| truth(!holds)),
        MapOp::LessEqual => judge.at_most(a, b).map(truth),
        MapOp::And if are_bits() => Some(a.minimum(b)),
        MapOp::Or if are_bits() => Some(a.maximum(b)),
        _ => None,
    }
}

fn numbers(op: MapOp, a: i64, b: i64) -> Option<i64> {
    match op {
        MapOp::Add => Some(a.wrapping_add(b)),
        MapOp::Sub => Some(a.wrapping_sub(b)),
        MapOp::Mul => Some(a.wrapping_mul(b)),
        MapOp::Div => a.checked_div(b),
        MapOp::Rem => a.checked_rem(b),
        MapOp::Pow => a.checked_pow(b.try_into().ok()?),
        MapOp::Min => Some(a.min(b)),
        MapOp::Max => Some(a.max(b)),
        MapOp::Equal => Some((a == b).into()),
        MapOp::Less => Some((a < b).into()),
        MapOp::LessEqual => Some((a <= b).into()),
        MapOp::And => Some(a & b),
        MapOp::Or => Some(a | b),
        MapOp::Xor => Some(a ^ b),
        _ => None,
    }
}

/// Toward zero.
fn quotient(a: &Size, b: &Size, judge: &mut dyn Judge) -> Option<Size> {
    if !judge.at_most(&Size::ONE, b)? {
        return None;
    }
    a.exact_div(b).or_else(|| Some(if judge.at_most(&Size::ZERO, a)? { a.floor_div(b) } else { -&(-a).floor_div(b) }))
}

fn combined(combine: Combine, a: &Size, b: &Size) -> Option<Size> {
    binary(combine.map(), a, b, &mut Proof)
}

fn truth(holds: bool) -> Size {
    i64::from(holds).into()
}
