//! What a model's file says about itself.

use crate::{Error, Model, Result};

/// The parts of a model that are meant for people and for the programs around it. What the file lacks is empty, or 0.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metadata {
    /// The version of ONNX's file format.
    pub ir_version: i64,
    /// The tool that wrote the file.
    pub producer: String,
    /// The namespace of the model's name.
    pub domain: String,
    /// The model's own version.
    pub version: i64,
    /// The model's documentation.
    pub description: String,
    /// The main graph's name.
    pub graph_name: String,
    /// The main graph's documentation.
    pub graph_description: String,
    /// Keys and values, such as class labels or a sample rate, in the file's order.
    pub properties: Vec<(String, String)>,
}

impl Model {
    /// Reads it from the file, now.
    pub fn metadata(&self) -> Result<Metadata> {
        let about = self.onnx.about().map_err(Error::from_inner)?;
        let (text, graph) = (|bytes: &[u8]| String::from_utf8_lossy(bytes).into(), about.graph.unwrap_or_default());
        Ok(Metadata {
            ir_version: about.ir_version,
            producer: text(&about.producer),
            domain: text(&about.domain),
            version: about.version,
            description: text(&about.description),
            graph_name: text(&graph.name),
            graph_description: text(&graph.description),
            properties: about.properties.iter().map(|it| (text(&it.key), text(&it.value))).collect(),
        })
    }
}
