//! Seeded inputs for a model that is given none.
//!
//! Floats lie in `0..1`, where logarithms, roots and scales are valid. Integers are 0, the one index that every table
//! has. Booleans are true, and masks and lengths are 1, so that they hide nothing. Strings are all one word, and a map
//! has one entry.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use half::{bf16, f16};
use vitric::{Dim, ElementType, Map, Model, Port, Tensor, Value};

use crate::named_sizes::NamedSizes;
use crate::note::note;

const MAX_BYTES: usize = 4 << 30;
/// It reads as a number too.
const WORD: &str = "1";

/// The numbers to use where neither the model nor the command line gives any.
#[derive(Clone, Copy)]
pub struct Guess {
    pub open_size: usize,
    pub integer: u8,
}

type Shapes = [(String, Vec<usize>)];

static WERE_USED: AtomicBool = AtomicBool::new(false);

/// Whether this command has made any up, so that they may be what it fails on.
pub fn were_used() -> bool {
    WERE_USED.load(Relaxed)
}

pub fn inputs(model: &Model, shapes: &Shapes, seed: u64) -> Result<Vec<(String, Value<'static>)>> {
    let values = guessed(model, shapes, seed, Guess { open_size: 1, integer: 0 })?;
    let line = |(name, value): &(String, Value<'_>)| {
        let tensor = if let Value::Sequence(tensors) = value { tensors.first() } else { value.as_tensor() }?;
        Some(format!("\n  {}: {}{:?}", name.escape_debug(), tensor.element_type(), tensor.shape()))
    };
    if !values.is_empty() {
        WERE_USED.store(true, Relaxed);
        let summary: String = values.iter().filter_map(line).collect();
        note(format_args!("note: no inputs were given, so these are made up with seed {seed}:{summary}"));
    }
    Ok(values)
}

pub fn guessed(model: &Model, shapes: &Shapes, seed: u64, guess: Guess) -> Result<Vec<(String, Value<'static>)>> {
    let named_sizes = NamedSizes::new(model, shapes, guess.open_size)?;
    let given = |port: &Port| shapes.iter().rfind(|(name, _)| name == port.name()).map(|(_, shape)| shape.clone());
    let mut random = Rng::with_seed(seed);
    let mut values = Vec::new();
    for port in model.inputs().iter().filter(|port| !port.has_default() || given(port).is_some()) {
        if let Some(key) = port.key_type() {
            let shape = if port.is_sequence() { &[1, 1][..] } else { &[1] };
            let keys = if key == ElementType::String {
                Tensor::from_strings(&[1], &[WORD])?
            } else {
                Tensor::from_vec(&[1], vec![0_i64])?
            };
            values.push((port.name().into(), Map::new(keys, tensor(port, shape, guess, &mut random)?)?.into()));
            continue;
        }
        let shape = given(port).map_or_else(|| declared_shape(port, &named_sizes, guess), Ok);
        let tensor = shape.and_then(|shape| tensor(port, &shape, guess, &mut random));
        let tensor = tensor.with_context(|| format!("cannot make up input {:?}", port.name()))?;
        let value = if port.is_sequence() { Value::Sequence(vec![tensor]) } else { tensor.into() };
        values.push((port.name().into(), value));
    }
    Ok(values)
}

fn declared_shape(port: &Port, named_sizes: &NamedSizes<'_>, guess: Guess) -> Result<Vec<usize>> {
    let size = |dim: &Dim| match dim {
        Dim::Fixed(size) => *size,
        Dim::Named(name) => named_sizes.of(name),
        _ => guess.open_size,
    };
    Ok(port.shape().context("the model declares no shape for it; give one with --shape")?.iter().map(size).collect())
}

fn tensor(port: &Port, shape: &[usize], guess: Guess, random: &mut Rng) -> Result<Tensor<'static>> {
    let element = port.element_type().context("the model declares no element type for it")?;
    let length = shape.iter().fold(element.size(), |bytes, &size| bytes.saturating_mul(size));
    ensure!(length <= MAX_BYTES, "{element}{shape:?} is over the limit of {} GiB", MAX_BYTES >> 30);
    if element == ElementType::String {
        return Ok(Tensor::from_strings(shape, &vec![WORD; length / element.size()])?);
    }
    let name = port.name().to_lowercase();
    let is_one = element == ElementType::Bool || name.contains("mask") || name.contains("len");
    let is_float = matches!(element, ElementType::F16 | ElementType::BF16 | ElementType::F32 | ElementType::F64);
    let least = if is_float { 0.0 } else { f32::from(guess.integer) };
    let mut bytes = Vec::new();
    // There must be room for the tensor's own copy too.
    ensure!(bytes.try_reserve_exact(2 * length).is_ok(), "there is not enough memory for {element}{shape:?}");
    bytes.resize(length, 0);
    bytes.shrink_to_fit();
    for place in bytes.chunks_exact_mut(element.size()) {
        let bits = bits(element, if is_one { 1.0 } else { least + random.f32() });
        place.copy_from_slice(&bits.to_le_bytes()[..element.size()]);
    }
    Ok(Tensor::from_bytes(element, shape, &bytes)?.into_owned())
}

pub fn bits(element: ElementType, number: f32) -> u64 {
    match element {
        ElementType::F16 => f16::from_f32(number).to_bits().into(),
        ElementType::BF16 => bf16::from_f32(number).to_bits().into(),
        ElementType::F32 => number.to_bits().into(),
        ElementType::F64 => f64::from(number).to_bits(),
        _ => number as u64,
    }
}
