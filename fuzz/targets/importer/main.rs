//! Any bytes are refused, or import to a graph that the verifier accepts: for exact sizes, and for symbolic ones.
#![no_main]

mod mutate;

use bytes::Bytes;
use vitric_graph::{DType, Evaluator, Graph, Literal, Tensor};
use vitric_onnx::{Dim, Generalization, Model, Port, Type, Value};
use vitric_pass::Ir;

const MOST_ELEMENTS: usize = 1 << 12;
const OPEN_SIZE: usize = 3;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(model) = Model::from_bytes(Bytes::copy_from_slice(file)) else { return };
    let examples: Vec<_> = model.inputs().iter().map(example).collect();
    let symbolic = Generalization { open_sizes: true, values: (0..examples.len()).collect(), ..Default::default() };
    for generalization in [Generalization::default(), symbolic] {
        match model.import(None, &examples, model.outputs(), &generalization, &Ones) {
            Ok(imported) => imported.graph.verify().unwrap(),
            Err(_) => return,
        }
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    match mutate::model(&data[..size], seed).filter(|file| file.len() <= most) {
        Some(file) => {
            data[..file.len()].copy_from_slice(&file);
            file.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, most),
    }
});

fn example(port: &Port) -> Option<Value> {
    if let Type::Map(key, value) = port.ty {
        return Some(Value::Map([ones(key, vec![OPEN_SIZE])?, ones(value, vec![OPEN_SIZE])?]));
    }
    let (dtype, dims) = port.ty.tensor();
    let size = |dim: &Dim| if let Dim::Fixed(size) = dim { *size } else { OPEN_SIZE };
    let shape = dims.map_or(vec![OPEN_SIZE], |dims| dims.iter().map(size).collect());
    let tensor = ones(dtype.unwrap_or(DType::F32), shape).filter(|_| !port.has_default)?;
    let is_sequence = |ty: &Type| matches!(ty, Type::Sequence(_));
    let wants_sequence = is_sequence(&port.ty) || matches!(&port.ty, Type::Optional(it) if is_sequence(it));
    Some(if wants_sequence { Value::Sequence(vec![tensor; 2]) } else { Value::Tensor(tensor) })
}

fn ones(dtype: DType, shape: Vec<usize>) -> Option<Tensor> {
    let reach = shape.iter().fold(1, |reach: usize, &size| reach.saturating_mul(size.max(1)));
    let one = Tensor::scalar(Literal::from_i64(dtype, 1));
    (reach <= MOST_ELEMENTS).then(|| Tensor { dtype, data: one.data.repeat(shape.iter().product()).into(), shape })
}

/// Stands in for the compiler, which would take nearly all of the time. The importer must cope with any values.
struct Ones;

impl Evaluator for Ones {
    fn evaluate(&self, graph: Graph) -> Result<Vec<Tensor>, String> {
        graph.verify().unwrap();
        let types = graph.regions[Graph::TOP].results.iter().map(|&result| graph.ty(result));
        types.map(|ty| ones(ty.dtype, ty.known_shape()?)).collect::<Option<_>>().ok_or_else(|| "too large".into())
    }
}
