//! What a model's inputs want of a table, and how cells become their elements.

use anyhow::{Context, Result, anyhow, bail, ensure};
use vitric::{Dim, ElementType, Model, Port, Tensor};

use super::numbers::{Numbers, is_missing};
use crate::{made_up, ports};

pub struct Input<'m> {
    port: &'m Port,
    pub element: ElementType,
    /// The columns that it takes, unless the model leaves that open.
    pub width: Option<usize>,
}

impl<'m> Input<'m> {
    pub fn all(model: &'m Model) -> Result<Vec<Self>> {
        let input = |port: &'m Port| {
            ensure!(
                !port.is_sequence() && port.key_type().is_none(),
                "a table gives only tensors, but the model takes {port}"
            );
            let size = |dim: &Dim| if let Dim::Fixed(size) = dim { Some(*size) } else { None };
            let width = port
                .shape()
                .and_then(|dims| dims.iter().skip(1).map(size).try_fold(1, |all: usize, it| all.checked_mul(it?)));
            ensure!(
                width.is_some() || port.shape().is_none_or(|dims| dims.len() == 2),
                "a row cannot tell the shape of {port}"
            );
            Ok(Self { port, element: port.element_type().unwrap_or(ElementType::F32), width })
        };
        let inputs: Vec<_> = ports::without_default(model).map(input).collect::<Result<_>>()?;
        ensure!(!inputs.is_empty(), "the model takes no inputs");
        Ok(inputs)
    }

    pub fn name(&self) -> &str {
        self.port.name()
    }

    /// Those of a run, if the model fixes them.
    pub fn fixed_rows(&self) -> Option<usize> {
        match self.port.shape()?.first() {
            Some(Dim::Fixed(rows)) => Some((*rows).max(1)),
            Some(_) => None,
            None => Some(1),
        }
    }

    /// The first of the `count` rows is repeated until there are `padded`.
    pub fn tensor(&self, elements: Elements, count: usize, padded: usize) -> Result<Tensor<'static>> {
        fn pad<T: Clone>(mut all: Vec<T>, count: usize, padded: usize) -> Result<Vec<T>> {
            let width = all.len() / count;
            all.try_reserve(width.saturating_mul(padded - count)).context("the model takes too many rows at once")?;
            (count..padded).for_each(|_| all.extend_from_within(..width));
            Ok(all)
        }
        let shape = |cells: usize| {
            let size = |(axis, dim): (usize, &Dim)| match dim {
                Dim::Fixed(size) => *size,
                _ if axis == 0 => padded,
                _ => cells / count,
            };
            Vec::from_iter(self.port.shape().unwrap_or(&[Dim::Open, Dim::Open]).iter().enumerate().map(size))
        };
        Ok(match elements {
            Elements::Strings(all) => Tensor::from_strings(&shape(all.len()), &pad(all, count, padded)?)?,
            Elements::Numbers(element, all) => {
                Tensor::from_bytes(element, &shape(all.len() / element.size()), &pad(all, count, padded)?)?.into_owned()
            }
        })
    }
}

/// Those of one input so far.
pub enum Elements {
    Strings(Vec<String>),
    Numbers(ElementType, Vec<u8>),
}

impl Elements {
    pub fn new(input: &Input<'_>) -> Self {
        if input.element == ElementType::String {
            Self::Strings(Vec::new())
        } else {
            Self::Numbers(input.element, Vec::new())
        }
    }

    pub fn push(&mut self, text: &str, numbers: &mut Numbers) -> Result<()> {
        match self {
            Self::Strings(all) => all.push(text.into()),
            Self::Numbers(element, all) => {
                all.extend(&bits(*element, text.trim(), numbers)?.to_le_bytes()[..element.size()])
            }
        }
        Ok(())
    }
}

fn bits(element: ElementType, text: &str, numbers: &mut Numbers) -> Result<u64> {
    use ElementType::*;
    let plain = if is_missing(text) { "NaN".into() } else { numbers.plain(text)? };
    let (float, width) = (plain.parse::<f64>()?, 8 * element.size());
    let range = match element {
        F64 => return Ok(float.to_bits()),
        // By way of a double, as pandas and NumPy round it.
        F16 | BF16 | F32 => return Ok(made_up::bits(element, float as f32)),
        Bool => 0..2,
        I8 | I16 | I32 | I64 => -(1_i128 << (width - 1))..1 << (width - 1),
        U8 | U16 | U32 | U64 => 0..1 << width,
        _ => bail!("a table cannot give {element}"),
    };
    ensure!(!float.is_nan(), "the value is missing, which {element} cannot express");
    let whole = plain.parse().ok().or((float.fract() == 0.0).then_some(float as i128));
    whole.filter(|it| range.contains(it)).map(|it| it as u64).ok_or_else(|| anyhow!("{text:?} is no {element}"))
}
