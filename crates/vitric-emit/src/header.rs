//! A model's C header, and the ready host that goes with it.

use std::fmt::Write;

use vitric_graph::DType;

use crate::signature::keys_to_json;
use crate::text::{Identifiers, commented};
use crate::{Member, Signature};

pub const HOST_FILE_NAME: &str = "vitric_host.c";

/// The declarations that all models share.
const COMMON: &str = include_str!("support/common.h");

/// The same for every model.
pub fn host_source() -> String {
    let host = include_str!("support/host.c").replace("#include \"common.h\"\n", COMMON);
    host.replace("#include \"cpus.c\"\n", include_str!("support/cpus.c"))
}

/// How C holds an element. One that it has no type for is given as its bits, and a string as its number.
pub fn element_type(dtype: DType) -> String {
    match dtype {
        DType::F32 => "float".into(),
        DType::F64 => "double".into(),
        _ => format!("{}int{}_t", if dtype.is_signed() { "" } else { "u" }, 8 * dtype.bytes()),
    }
}

impl Signature {
    /// The members of the struct of these ports.
    pub fn members(ports: &[Member]) -> Vec<String> {
        let mut identifiers = Identifiers::default();
        ports.iter().map(|port| identifiers.for_name(&port.name)).collect()
    }

    /// Puts the prefix into a template, for each `$model` and `$MODEL`, and then each of `parts` for its `$name`.
    /// What has been put in is not read again.
    pub(crate) fn fill(&self, template: &str, parts: &[(&str, &str)]) -> String {
        let upper = self.name.to_ascii_uppercase();
        let known = [&[("model", self.name.as_str()), ("MODEL", &upper)], parts].concat();
        let mut pieces = template.split('$');
        let start = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(start, |text, piece| {
            let filled = known.iter().find_map(|&(name, part)| Some((part, piece.strip_prefix(name)?)));
            let (part, rest) = filled.expect("the template names only known parts");
            text + part + rest
        })
    }
}

pub fn header(signature: &Signature) -> String {
    let parts = [
        ("target", signature.target.as_str()),
        ("common", COMMON.trim_end()),
        ("conditions", &conditions(signature)),
        ("inputs", &members(&signature.inputs, "const ", &[])),
        ("outputs", &members(&signature.outputs, "", &signature.inputs)),
        ("constants", &constants(signature)),
        ("seeded", &seeded(signature)),
        ("strings", &crate::strings::declarations(signature)),
        ("release", &release(signature)),
    ];
    signature.fill(include_str!("support/model.h"), &parts)
}

fn conditions(signature: &Signature) -> String {
    let mut text = String::new();
    for (number, condition) in signature.conditions.iter().enumerate() {
        let lead = if number == 0 { "Besides, sizes must be such that" } else { "or such that" };
        _ = write!(text, "\n *\n * {lead} {}", commented(condition));
    }
    text
}

/// `hosts` are the inputs that these ports may be written over.
fn members(ports: &[Member], qualifier: &str, hosts: &[Member]) -> String {
    let member = |(port, identifier): (&Member, String)| {
        let host = hosts.iter().find(|it| it.replaced_by.as_ref() == Some(&port.name));
        let note = match (&port.value, &port.replaced_by, host) {
            (Some(value), ..) => format!(", always {value}"),
            (_, Some(output), _) => format!(", which a run overwrites with {}", output.escape_debug()),
            (.., Some(input)) => format!(", in the memory of {}", input.name.escape_debug()),
            _ if port.is_allocated => ", from the host's allocator".into(),
            _ => String::new(),
        };
        let keys = port.keys.as_ref().map(|keys| format!(", with a column for each of {}", keys_to_json(keys)));
        let note = keys.unwrap_or_default() + &note;
        let qualifier = if port.replaced_by.is_some() { "" } else { qualifier };
        let shape =
            if port.shape.is_empty() { String::new() } else { format!(" int64_t shape[{}];", port.shape.len()) };
        let (comment, element) = (commented(&format!("{port}{note}")), element_type(port.dtype));
        format!("    /* {comment} */\n    struct {{ {qualifier}{element} *data;{shape} }} {identifier};")
    };
    let members: Vec<String> = ports.iter().zip(Signature::members(ports)).map(member).collect();
    if members.is_empty() { "    char none;".into() } else { members.join("\n") }
}

fn constants(signature: &Signature) -> String {
    let mut text = String::new();
    let mut define = |meaning: &str, name: &str, value: String| {
        _ = writeln!(text, "/* {meaning} */\n#define {}_{name} {value}", signature.name.to_ascii_uppercase());
    };
    let meaning = "Whether sizes depend on data, so that a run needs a host with an allocator.";
    define(meaning, "NEEDS_ALLOCATOR", u8::from(signature.needs_allocator).to_string());
    if let Some(bytes) = signature.workspace_bytes {
        define("The workspace of a run on one thread.", "WORKSPACE_BYTES", bytes.to_string());
    }
    if let Some(file) = &signature.weights_file {
        define("The file whose contents a run must be given.", "WEIGHTS_FILE", crate::text::quoted(file));
        define("Its size.", "WEIGHTS_BYTES", signature.weights_bytes.to_string());
    }
    text
}

fn seeded(signature: &Signature) -> String {
    let seed = signature.seed.unwrap_or(0).to_string();
    if signature.draws { signature.fill(include_str!("support/seeded.h"), &[("seed", &seed)]) } else { String::new() }
}

fn release(signature: &Signature) -> String {
    let ports = signature.outputs.iter().zip(Signature::members(&signature.outputs));
    let free =
        |(_, member)| format!("    host->free(host, outputs->{member}.data);\n    outputs->{member}.data = NULL;");
    let lines: Vec<String> = ports.filter(|(port, _)| port.is_allocated).map(free).collect();
    if lines.is_empty() { "    (void)outputs;\n    (void)host;".into() } else { lines.join("\n") }
}
