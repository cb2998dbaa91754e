//! A model's inputs and outputs as TypeScript's types.

use vitric_abi::Dim;
use vitric_graph::DType;

use super::literal;
use crate::{Member, Signature};

/// An element that JavaScript has no array for is given as its bits, and a string as its number.
pub fn array_type(dtype: DType) -> &'static str {
    match (dtype, dtype.bytes()) {
        (DType::F32, _) => "Float32Array",
        (DType::F64, _) => "Float64Array",
        (DType::I8 | DType::I4 | DType::I2, _) => "Int8Array",
        (DType::I16, _) => "Int16Array",
        (DType::I32, _) => "Int32Array",
        (DType::I64, _) => "BigInt64Array",
        (_, 1) => "Uint8Array",
        (_, 2) => "Uint16Array",
        (_, 4) => "Uint32Array",
        _ => "BigUint64Array",
    }
}

pub fn declarations(signature: &Signature) -> String {
    let member = |kind: &str, it: &Member| {
        let size = |dim: &Dim| if let Dim::Fixed(size) = dim { size.to_string() } else { "number".into() };
        let data = if it.dtype == DType::String { "string[]" } else { array_type(it.dtype) };
        let (name, shape) = (literal(&it.name.as_str().into()), Vec::from_iter(it.shape.iter().map(size)).join(", "));
        format!("  {name}: {kind}<{data}, [{shape}]>;\n")
    };
    let inputs = String::from_iter(signature.inputs.iter().map(|it| member("Input", it)));
    let outputs = String::from_iter(signature.outputs.iter().map(|it| member("Output", it)));
    format!(
        "{}\nexport interface Inputs {{\n{inputs}}}\n\nexport interface Outputs {{\n{outputs}}}\n",
        include_str!("loader.d.ts")
    )
}
