//! Changes to a model's meaning. Changes to its bytes seldom make these, since each length around them must follow.

use std::sync::LazyLock;

use fastrand::Rng;
use prost::Message;
use vitric_onnx::proto::{Attribute, Dimension, Graph, Model, Node, Tensor};

const INTEGERS: [i64; 12] = [-2, -1, 0, 1, 2, 64, 1 << 20, 1 << 31, 1 << 46, -(1 << 46), i64::MAX, i64::MIN];
const FLOATS: [f32; 8] = [-1.0, 0.0, 1e-30, 0.5, 1e6, 1e30, f32::INFINITY, f32::NAN];
const WORDS: &str = " é . (a|b*)+ LEAF BRANCH_LT BRANCH_EQ BRANCH_NEQ MIN AVERAGE SOFTMAX_ZERO PROBIT RBF POLY L1 SPARSE \
                     TO_STRING UPPER TFIDF";
const FLOAT: i32 = 1;
const INT64: i32 = 7;

static OPERATORS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let table = vitric_onnx::operator_table();
    table.lines().filter_map(|row| Some(row.split('|').nth(1)?.trim().to_owned())).collect()
});

/// `None` leaves this turn to the mutations of bytes.
pub fn model(file: &[u8], seed: u32) -> Option<Vec<u8>> {
    let random = &mut Rng::with_seed(seed.into());
    let mut model = Model::decode(file).ok().filter(|_| random.u8(..4) > 0)?;
    match random.u8(..32) {
        0 => pick(&mut model.opsets, random)?.version = random.i64(7..28),
        _ => graph(model.graph.as_mut()?, random)?,
    }
    Some(model.encode_to_vec())
}

fn graph(graph: &mut Graph, random: &mut Rng) -> Option<()> {
    let mut names: Vec<String> =
        graph.nodes.iter().flat_map(|it| it.inputs.iter().chain(&it.outputs)).cloned().collect();
    let name = pick(&mut names, random)?.clone();
    match random.u8(..10) {
        0..3 => tensor(pick(&mut graph.initializers, random)?, random),
        3..5 => {
            let declared = pick(&mut graph.inputs, random)?.ty.as_mut()?.tensor.as_mut()?;
            if random.u8(..4) == 0 {
                declared.element = random.i32(1..27);
            }
            let dim = |random: &mut Rng| Dimension { value: random.bool().then(|| random.i64(0..5)), name: "n".into() };
            list(&mut declared.shape.as_mut()?.dims, random, dim);
        }
        5 => {
            let node = Node { outputs: vec![format!("v{}", random.u8(..))], ..pick(&mut graph.nodes, random)?.clone() };
            graph.nodes.push(node);
        }
        _ => node(pick(&mut graph.nodes, random)?, name, random)?,
    }
    Some(())
}

fn node(node: &mut Node, name: String, random: &mut Rng) -> Option<()> {
    match random.u8(..8) {
        0 => node.operator = random.choice(&*OPERATORS)?.clone(),
        1 | 2 => list(&mut node.inputs, random, |it| if it.u8(..4) == 0 { String::new() } else { name.clone() }),
        3 => list(&mut node.outputs, random, |it| format!("v{}", it.u8(..))),
        _ => {
            let encoded = pick(&mut node.attributes, random)?;
            let mut decoded = Attribute::decode(encoded.clone()).ok()?;
            attribute(&mut decoded, random)?;
            *encoded = decoded.encode_to_vec().into();
        }
    }
    Some(())
}

fn attribute(it: &mut Attribute, random: &mut Rng) -> Option<()> {
    match it.kind {
        Attribute::INT => it.int = integer(random),
        Attribute::FLOAT => it.float = float(random),
        Attribute::INTS => list(&mut it.ints, random, integer),
        Attribute::FLOATS => list(&mut it.floats, random, float),
        Attribute::STRING => it.string = word(random),
        Attribute::STRINGS => list(&mut it.strings, random, word),
        Attribute::TENSOR => tensor(it.tensor.as_mut()?, random),
        Attribute::GRAPH => graph(it.graph.as_mut()?, random)?,
        _ => return None,
    }
    Some(())
}

/// Changes one element, or makes it another tensor of zeros.
fn tensor(it: &mut Tensor, random: &mut Rng) {
    let count = match it.data_type {
        INT64 if it.raw_data.is_none() => {
            list(&mut it.int64_data, random, integer);
            it.int64_data.len()
        }
        FLOAT if it.raw_data.is_none() && random.bool() => {
            list(&mut it.float_data, random, float);
            it.float_data.len()
        }
        _ => {
            list(&mut it.dims, random, |it| it.i64(0..4));
            let count = it.dims.iter().fold(1, |count: i64, &size| count.saturating_mul(size)).clamp(0, 256);
            *it = Tensor { name: it.name.clone(), dims: it.dims.clone(), data_type: FLOAT, ..Tensor::default() };
            it.float_data = vec![0.0; count as usize];
            return;
        }
    };
    if it.dims.iter().fold(1, |count: i64, &size| count.saturating_mul(size)) != count as i64 {
        it.dims = vec![count as i64];
    }
}

fn list<T>(items: &mut Vec<T>, random: &mut Rng, new: impl Fn(&mut Rng) -> T) {
    let at = random.usize(..items.len().max(1));
    match random.u8(..6) {
        0 if at < items.len() => drop(items.remove(at)),
        2.. if at < items.len() => items[at] = new(random),
        _ => items.insert(random.usize(..=items.len()), new(random)),
    }
}

fn integer(random: &mut Rng) -> i64 {
    if random.bool() { random.i64(-4..8) } else { INTEGERS[random.usize(..INTEGERS.len())] }
}

fn float(random: &mut Rng) -> f32 {
    FLOATS[random.usize(..FLOATS.len())]
}

fn word(random: &mut Rng) -> Vec<u8> {
    WORDS.split(' ').nth(random.usize(..WORDS.split(' ').count())).unwrap_or_default().into()
}

fn pick<'a, T>(items: &'a mut [T], random: &mut Rng) -> Option<&'a mut T> {
    items.get_mut(random.usize(..items.len().max(1)))
}
