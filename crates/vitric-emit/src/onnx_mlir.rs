//! A C file that offers onnx-mlir's interface on top of a model's own.

use vitric_graph::DType;

use crate::text::quoted;
use crate::{Dim, HOST_FILE_NAME, Port, Signature};

/// Each element type's number in ONNX, and its name in a signature.
const TYPES: [(DType, u8, &str); 13] = [
    (DType::F32, 1, "f32"),
    (DType::U8, 2, "ui8"),
    (DType::I8, 3, "i8"),
    (DType::U16, 4, "ui16"),
    (DType::I16, 5, "i16"),
    (DType::I32, 6, "i32"),
    (DType::I64, 7, "i64"),
    (DType::Bool, 9, "i1"),
    (DType::F16, 10, "f16"),
    (DType::F64, 11, "f64"),
    (DType::U32, 12, "ui32"),
    (DType::U64, 13, "ui64"),
    (DType::BF16, 16, "bf16"),
];

/// It includes the header of this name, and the ready host.
pub fn onnx_mlir_source(signature: &Signature, header_name: &str) -> Result<String, String> {
    let (inputs, outputs) = (&signature.inputs, &signature.outputs);
    let parts = [
        ("host_file", HOST_FILE_NAME),
        ("header", header_name),
        ("tensors", include_str!("support/om_tensor.c").trim_end()),
        ("input_count", &inputs.len().to_string()),
        ("output_count", &outputs.len().to_string()),
        ("input_signature", &quoted(&described(inputs)?)),
        ("output_signature", &quoted(&described(outputs)?)),
        (
            "take",
            &each(inputs, "inputs", |number, member, rest| {
                format!("{member}.data = take(list, {number}, {rest}, &fits);")
            })?,
        ),
        (
            "give",
            &each(outputs, "outputs", |number, member, rest| {
                format!("give(list, {number}, {member}.data, {rest}, &fits);")
            })?,
        ),
    ];
    Ok(signature.fill(include_str!("support/om_model.c"), &parts))
}

fn element(port: &Port) -> Result<(u8, &'static str), String> {
    let found = TYPES.iter().find(|(dtype, ..)| *dtype == port.dtype).map(|&(_, number, name)| (number, name));
    found.ok_or_else(|| format!("{:?} is of the type {}, which onnx-mlir's interface lacks", port.name, port.dtype))
}

/// A line for each port, from its number, its member, and the arguments for its shape, rank and type.
fn each(ports: &[Port], owner: &str, line: impl Fn(usize, &str, &str) -> String) -> Result<String, String> {
    let mut lines = vec![format!("    (void){owner};")];
    for (number, (port, member)) in ports.iter().zip(Signature::members(ports)).enumerate() {
        let member = format!("{owner}->{member}");
        let shape = if port.shape.is_empty() { "NULL".into() } else { format!("{member}.shape") };
        lines.push(format!(
            "    {}",
            line(number, &member, &format!("{shape}, {}, {}", port.shape.len(), element(port)?.0))
        ));
    }
    Ok(lines[usize::from(!ports.is_empty())..].join("\n"))
}

/// JSON, spaced as onnx-mlir spaces it, since programs search it as text.
fn described(ports: &[Port]) -> Result<String, String> {
    let entry = |port: &Port| {
        let size = |dim: &Dim| if let Dim::Fixed(size) = dim { size.to_string() } else { "-1".into() };
        let dims = port.shape.iter().map(size).collect::<Vec<_>>().join(" , ");
        let (ty, name) = (element(port)?.1, serde_json::Value::from(port.name.as_str()));
        Ok(format!("    {{ \"type\" : \"{ty}\" , \"dims\" : [{dims}] , \"name\" : {name} }}\n"))
    };
    Ok(format!("[{}\n]", ports.iter().map(entry).collect::<Result<Vec<_>, String>>()?.join(" ,")))
}
