//! A WebAssembly module's file, the JavaScript that loads it, and TypeScript's declarations for that.
//!
//! The file has a section that identifies it, the code, a section that lists the fusable instructions, and last one with
//! the weights. The loader compiles what comes before those, and reads them straight into the module's memory.

mod declarations;

use std::io::{self, Write};
use std::mem::offset_of;

use serde_json::{Value, json};
use vitric_abi::Host;
use vitric_wasm::{Linked, layout};
use wasm_encoder::{CustomSection, Encode, Section};

use self::declarations::array_type;
pub use self::declarations::declarations;
use crate::{Member, Signature, Weights};

pub struct Module {
    /// All but the weights' section, and the start of that.
    code: Vec<u8>,
    weights_heading: Option<Vec<u8>>,
    /// What the loader must know.
    facts: Value,
}

fn append_section(name: &str, data: &[u8], code: &mut Vec<u8>) {
    CustomSection { name: name.into(), data: data.into() }.append_to(code);
}

/// Names from the model appear only in these, so they stay text even in a page's own script.
fn literal(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c").replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029")
}

impl Module {
    pub fn new(signature: &Signature, messages: &[String], linked: &Linked, weights: &Weights) -> Self {
        let identity = crc32fast::hash(&[&linked.sections[..], signature.to_json().as_bytes()].concat());
        let mut code = wasm_encoder::Module::HEADER.to_vec();
        append_section("vitric", &identity.to_le_bytes(), &mut code);
        let start = code.len();
        code.extend(&linked.sections);
        let (mut gaps, mut last) = (Vec::new(), 0);
        for place in linked.fusable.iter().map(|place| start + place) {
            (place - std::mem::replace(&mut last, place)).encode(&mut gaps);
        }
        append_section("fusable", &gaps, &mut code);
        let weights_heading = signature.weights_file.is_none().then(|| {
            let (mut heading, name) = (vec![0], "weights");
            (1 + name.len() + weights.length).encode(&mut heading);
            name.encode(&mut heading);
            heading
        });
        let ports = |members: &[Member]| Value::from_iter(members.iter().map(port));
        let facts = json!({
            "inputs": ports(&signature.inputs),
            "outputs": ports(&signature.outputs),
            "strings": signature.strings.iter().flat_map(|it| it.iter()).collect::<Value>(),
            "messages": messages,
            "draws": signature.draws,
            "seed": signature.seed.map(|seed| seed.to_string()),
            "isParallel": linked.is_parallel,
            "code": {
                "bytes": code.len(),
                "identity": identity,
                "identityAt": start - size_of_val(&identity),
                "memoryFlagsAt": start + linked.memory_flags,
                "fusableAt": code.len() - gaps.len(),
            },
            "weights": {
                "bytes": weights.length,
                "fingerprint": weights.fingerprint.to_string(),
                "headingBytes": weights_heading.as_ref().map(Vec::len),
                "file": signature.weights_file,
                "address": layout::STACK + linked.stack_bytes,
            },
            "host": layout::HOST,
            "workersAt": layout::HOST as usize + offset_of!(Host, workers),
            "stackBytes": linked.stack_bytes,
            "slack": layout::SLACK,
        });
        Self { code, weights_heading, facts }
    }

    pub fn write(&self, weights: &mut Weights, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&self.code)?;
        self.weights_heading
            .as_ref()
            .map_or(Ok(()), |heading| out.write_all(heading).and_then(|()| weights.copy_to(out)))
    }

    pub fn loader(mut self, file_name: &str) -> String {
        self.facts["file"] = file_name.into();
        include_str!("loader.js").replacen("$model", &literal(&self.facts), 1)
    }
}

fn port(member: &Member) -> Value {
    let mut port = member.to_json();
    port["array"] = array_type(member.dtype).into();
    port
}
