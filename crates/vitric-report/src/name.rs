//! The names that steps go by.

use std::fmt::Write;

/// What onnx-mlir writes where there is no name.
const NO_NODE: &str = "no-node-name";
/// Steps that only rearrange data for another. Under their nodes' operators they would pass for the real work.
const HOUSEKEEPING: [&str; 4] = ["Relayout", "Pack", "Upload", "Download"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StepName {
    /// Only letters, digits and dots.
    pub operation: String,
    /// As the model has them.
    pub nodes: Vec<String>,
}

impl StepName {
    /// `label` is the kind of kernel, and `nodes` has each node's operator and name.
    pub fn new<'a>(label: &str, nodes: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let (mut operators, mut names) = (Vec::new(), Vec::new());
        for (operator, name) in nodes {
            let operator: String = operator.chars().filter(char::is_ascii_alphanumeric).collect();
            if !operator.is_empty() && !operators.contains(&operator) {
                operators.push(operator);
            }
            names.push(name.to_owned());
        }
        if operators.is_empty() || HOUSEKEEPING.contains(&label) {
            operators = vec![label.to_owned()];
        }
        Self { operation: format!("vitric.{}", operators.join(".")), nodes: names }
    }

    /// All the nodes, as one field of a log.
    pub fn node_field(&self) -> String {
        if self.nodes.is_empty() { NO_NODE.into() } else { encode(&self.nodes.join(" + ")) }
    }
}

/// Percent-encodes what would end a field or a line, or would speak to a terminal.
fn encode(text: &str) -> String {
    encode_where(text, |it| matches!(it, ',' | '%'))
}

/// Line breaks and other control characters are always encoded.
pub(crate) fn encode_where(text: &str, is_special: impl Fn(char) -> bool) -> String {
    let mut encoded = String::with_capacity(text.len());
    for it in text.chars() {
        if is_special(it) || it.is_control() || matches!(it, '\u{2028}' | '\u{2029}') {
            it.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| _ = write!(encoded, "%{byte:02X}"));
        } else {
            encoded.push(it);
        }
    }
    encoded
}
