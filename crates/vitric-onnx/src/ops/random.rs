//! RandomUniform, RandomNormal, their `Like` forms, Bernoulli and Multinomial.

use super::noise::Noise;
use super::prelude::*;

type Distribution = fn(&Builder, &Node, &[Size], DType) -> Result<Value>;

/// The shape is an attribute.
pub fn shaped(distribution: Distribution) -> impl Fn(&Builder, &Node) -> Result<Value> {
    move |b, node| {
        let sizes: &[i64] = node.required("shape")?;
        let shape = b.shape(b.full(DType::Bool, &sizes.iter().map(|&size| size.into()).collect::<Shape>(), 0)?);
        draw(b, node, distribution, &shape, DType::F32)
    }
}

/// The shape, and by default the type, are the input's.
pub fn like(distribution: Distribution) -> impl Fn(&Builder, &Node) -> Result<Value> {
    move |b, node| {
        let model = node.input(0)?;
        draw(b, node, distribution, &b.shape(model), b.dtype(model))
    }
}

fn draw(b: &Builder, node: &Node, distribution: Distribution, shape: &[Size], default: DType) -> Result<Value> {
    let dtype = node.get_or("dtype", default)?;
    ensure!(dtype.is_float(), "it draws only floats, not {dtype}");
    b.cast(distribution(b, node, shape, dtype)?, dtype)
}

pub fn uniform(b: &Builder, node: &Node, shape: &[Size], dtype: DType) -> Result<Value> {
    let (low, high) = (node.get_or("low", 0.0)?, node.get_or("high", 1.0)?);
    b.add(b.mul(noise(b, node)?.uniform(shape, dtype)?, high - low)?, low)
}

pub fn normal(b: &Builder, node: &Node, shape: &[Size], dtype: DType) -> Result<Value> {
    b.add(b.mul(noise(b, node)?.normal(shape, dtype)?, node.get_or("scale", 1.0)?)?, node.get_or("mean", 0.0)?)
}

pub fn bernoulli(b: &Builder, node: &Node) -> Result<Value> {
    let odds = node.input(0)?;
    let draws = noise(b, node)?.uniform(&b.shape(odds), b.dtype(odds))?;
    b.cast(b.less(draws, b.widen(odds)?)?, node.get_or("dtype", b.dtype(odds))?)
}

/// A draw's class is the number of running totals that it reaches.
pub fn multinomial(b: &Builder, node: &Node) -> Result<Value> {
    let (logits, samples) = (b.widen(node.input(0)?)?, node.get_or("sample_size", 1i64)?);
    let ([batch, classes], dtype) = (b.dims(logits)?, node.get_or("dtype", DType::I32)?);
    ensure!(matches!(dtype, DType::I32 | DType::I64), "dtype must be i32 or i64, but it is {dtype}");
    ensure!((0..1 << 31).contains(&samples), "it cannot draw {samples} samples");
    b.require_at_most(1, &classes, "there must be a class to draw")?;

    let weights = b.exp(b.sub(logits, b.reduce(Combine::Max, logits, &[1], true)?)?)?;
    let totals = b.unsqueeze(b.scan(Combine::Add, weights, 1)?, &[1])?;
    let fractions = noise(b, node)?.uniform(&[batch, samples.into(), 1.into()], b.dtype(logits))?;
    let draws = b.mul(fractions, b.narrow(totals, 2, &classes - 1, 1)?)?;
    b.sum(b.cast(b.less_equal(b.narrow(totals, 2, 0, &classes - 1)?, draws)?, dtype)?, &[2], false)
}

fn noise<'a>(b: &'a Builder<'a>, node: &Node) -> Result<Noise<'a>> {
    Noise::new(b, node, node.get::<f64>("seed")?.map(f64::to_bits))
}
