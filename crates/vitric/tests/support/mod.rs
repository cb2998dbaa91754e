//! Small models, built in memory.

use prost::Message;
use vitric::{Model, Options, Session};
use vitric_onnx::proto;

pub const F32: i32 = 1;
pub const I64: i32 = 7;

/// A name, an element type, and sizes, of which -1 is open.
pub type Input<'a> = (&'a str, i32, &'a [i64]);
/// The output, which also names the node, the operator, and the inputs.
pub type Node<'a> = (&'a str, &'a str, &'a [&'a str]);

fn first_axis() -> Vec<u8> {
    proto::Attribute { name: "axis".into(), int: 0, kind: 2, ..Default::default() }.encode_to_vec()
}

pub fn session(inputs: &[Input], nodes: &[Node], outputs: &[&str], options: &Options) -> Session {
    let input = |&(name, element, sizes): &Input| {
        let dims = sizes.iter().map(|&size| proto::Dimension { value: Some(size), ..Default::default() }).collect();
        let tensor = Some(proto::TensorType { element, shape: Some(proto::Shape { dims }) });
        proto::ValueInfo { name: name.into(), ty: Some(proto::Type { tensor, ..Default::default() }) }
    };
    let node = |&(output, operator, inputs): &Node| proto::Node {
        inputs: inputs.iter().map(|&name| name.into()).collect(),
        outputs: vec![output.into()],
        operator: operator.into(),
        attributes: Vec::from_iter((operator == "Concat").then(|| first_axis().into())),
        ..Default::default()
    };
    let graph = proto::Graph {
        inputs: inputs.iter().map(input).collect(),
        nodes: nodes.iter().map(node).collect(),
        outputs: outputs.iter().map(|&name| proto::ValueInfo { name: name.into(), ty: None }).collect(),
        ..Default::default()
    };
    let opsets = vec![proto::Opset { domain: String::new(), version: 21 }];
    let file = proto::Model { ir_version: 10, graph: Some(graph), opsets, ..Default::default() }.encode_to_vec();
    Session::new(Model::from_bytes(file).unwrap(), options).unwrap()
}
