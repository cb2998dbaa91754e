//! A C file that offers onnx-mlir's interface on top of a model's own.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use vitric_abi::Dim;
use vitric_graph::DType;

use crate::c::strings;
use crate::text::quoted;
use crate::{HOST_FILE_NAME, Member, Signature};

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

/// All that goes into the file. It includes the header, and the ready host.
pub struct Adapter<'a> {
    pub signature: &'a Signature,
    /// For each status.
    pub messages: &'a [String],
    /// The name of the header's file.
    pub header: &'a str,
    /// The name of the model's file, without its extension.
    pub stem: &'a str,
    /// Whether the model's code goes into the same program or library, rather than being a library itself.
    pub is_linked_in: bool,
    /// That of the weights.
    pub fingerprint: i64,
    pub operator_counts: BTreeMap<String, usize>,
}

impl Adapter<'_> {
    pub fn source(&self) -> Result<String, String> {
        let Signature { inputs, outputs, .. } = self.signature;
        let take = |number, member: &str, rest: &str| format!("{member}.data = take(list, {number}, {rest}, &fits);");
        let give = |number, member: &str, rest: &str| format!("give(list, {number}, {member}.data, {rest}, &fits);");
        let tags = self.tags();
        let entry_points = Vec::from_iter(tags.iter().map(|tag| quoted(&format!("run_main_graph{tag}"))));
        let export = |tag: &String| match tag.strip_prefix('_') {
            Some(name) if name == self.signature.name => format!("EXPORT(extern, {tag})"),
            _ if tag.contains(['.', '-']) => format!("EXPORT_NAMED({})", quoted(tag)),
            _ => format!("EXPORT(SHARED, {tag})"),
        };
        let parts = [
            ("host_file", HOST_FILE_NAME),
            ("header", self.header),
            ("is_linked_in", if self.is_linked_in { "1" } else { "0" }),
            ("has_seed", if self.signature.seed.is_some() { "1" } else { "0" }),
            ("messages", &strings(&[self.messages, &[String::new()]].concat())),
            ("tensors", include_str!("support/om_tensor.c").trim_end()),
            ("printing", include_str!("support/om_print.c").trim_end()),
            ("fingerprint", &format!("{:#x}", self.fingerprint)),
            ("input_count", &inputs.len().to_string()),
            ("output_count", &outputs.len().to_string()),
            ("input_signature", &quoted(&described(inputs)?)),
            ("output_signature", &quoted(&described(outputs)?)),
            ("take", &each(inputs, "inputs", take)?),
            ("give", &each(outputs, "outputs", give)?),
            ("entry_points", &entry_points.join(", ")),
            ("compilation", &strings(&[self.compilation()])),
            ("exports", &Vec::from_iter(tags.iter().map(export)).join("\n")),
        ];
        Ok(self.signature.fill(include_str!("support/om_model.c"), &parts))
    }

    /// What the entry points' names end in: nothing, the prefix, and what `ExecutionSession` makes of a file's name, if
    /// an assembler can take that.
    fn tags(&self) -> Vec<String> {
        let (prefix, of_file) = (&self.signature.name, &self.stem.to_ascii_lowercase());
        let is_plain = of_file.bytes().all(|it| it.is_ascii_alphanumeric() || b"_.-".contains(&it));
        let tags = [prefix].into_iter().chain((is_plain && of_file != prefix).then_some(of_file));
        [String::new()].into_iter().chain(tags.map(|tag| format!("_{tag}"))).collect()
    }

    fn compilation(&self) -> String {
        let counts = self.operator_counts.iter().map(|(operator, &count)| (format!("onnx.{operator}"), count));
        let object = json!({
            "compiler_version": concat!("vitric ", env!("CARGO_PKG_VERSION")),
            "compile_options": format!("--target {} --name {}", self.signature.target, self.signature.name),
            "op_stats": Value::from_iter(counts),
        });
        object.to_string()
    }
}

fn element(port: &Member) -> Result<(u8, &'static str), String> {
    let found = TYPES.iter().find(|(dtype, ..)| *dtype == port.dtype).map(|&(_, number, name)| (number, name));
    found.ok_or_else(|| format!("{:?} is of the type {}, which onnx-mlir's interface lacks", port.name, port.dtype))
}

/// A line for each port, from its number, its member, and the arguments for its shape, rank and type.
fn each(ports: &[Member], owner: &str, line: impl Fn(usize, &str, &str) -> String) -> Result<String, String> {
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
fn described(ports: &[Member]) -> Result<String, String> {
    let entry = |port: &Member| {
        let size = |dim: &Dim| if let Dim::Fixed(size) = dim { size.to_string() } else { "-1".into() };
        let dims = port.shape.iter().map(size).collect::<Vec<_>>().join(" , ");
        let (ty, name) = (element(port)?.1, Value::from(port.name.as_str()));
        Ok(format!("    {{ \"type\" : \"{ty}\" , \"dims\" : [{dims}] , \"name\" : {name} }}\n"))
    };
    Ok(format!("[{}\n]", ports.iter().map(entry).collect::<Result<Vec<_>, String>>()?.join(" ,")))
}
