//! Constant and ConstantOfShape.

use vitric_graph::{Literal, Tensor};

use super::prelude::*;

pub fn constant(b: &Builder, node: &Node) -> Result<Value> {
    let floats = |numbers: &[f32]| b.vector(DType::F32, &numbers.iter().map(|&it| it.into()).collect::<Vec<_>>());
    let given = [
        node.get::<&Tensor>("value")?.map(|tensor| b.constant(tensor.clone())),
        node.get::<&Tensor>("sparse_value")?.map(|tensor| b.constant(tensor.clone())),
        node.get("value_float")?.map(|number| b.scalar(DType::F32, number)),
        node.get("value_floats")?.map(floats),
        node.get::<i64>("value_int")?.map(|number| b.size_value(number)),
        node.get("value_ints")?.map(|numbers| b.integers(numbers)),
        node.get("value_string")?.map(|string| b.constant(Tensor::scalar(node.text(string)))),
        node.get("value_strings")?.map(|strings| b.constant(super::text::tensor(node, strings))),
    ];
    let mut given = given.into_iter().flatten();
    given.next().filter(|_| given.next().is_none()).ok_or_else(|| invalid!("it must have one value"))
}

pub fn of_shape(b: &Builder, node: &Node) -> Result<Value> {
    let element = match node.get::<&Tensor>("value")? {
        Some(tensor) => {
            tensor.single().ok_or_else(|| invalid!("value must have one element, found {}", tensor.ty()))?
        }
        None => Literal::from_f64(DType::F32, 0.0),
    };
    b.broadcast_to(b.constant(Tensor::scalar(element)), &b.sizes(node.input(0)?)?)
}
