//! Operators on sequences. A list stays one for as long as its length and the positions in it are known.

use super::prelude::*;
use super::slice::from_either_end;
use crate::file::body::Body;
use crate::import::{Packed, repeat_items};

pub fn empty(_: &Builder, node: &Node) -> Result<Item> {
    Ok(Item::List(node.get_or("dtype", DType::F32)?, vec![]))
}

pub fn construct(b: &Builder, node: &Node) -> Result<Item> {
    let tensors = node.inputs_from(0)?;
    Ok(Item::List(b.common_dtype(&tensors)?, tensors))
}

pub fn length(b: &Builder, node: &Node) -> Result<Value> {
    Ok(b.size_value(length_of(b, &input(b, node)?)?))
}

pub fn at(b: &Builder, node: &Node) -> Result<Value> {
    let sequence = input(b, node)?;
    get(b, &sequence, &position(b, &sequence, b.single_size(node.input(1)?)?, 1)?)
}

pub fn insert(b: &Builder, node: &Node) -> Result<Item> {
    let (sequence, tensor) = (input(b, node)?, node.input(1)?);
    let Some(given) = node.optional(2)? else { return append(b, &sequence, tensor) };
    splice(b, &sequence, &position(b, &sequence, b.single_size(given)?, 0)?, 0, &[tensor])
}

pub fn erase(b: &Builder, node: &Node) -> Result<Item> {
    let sequence = input(b, node)?;
    let given = node.optional(1)?.map_or(Ok((-1).into()), |given| b.single_size(given))?;
    splice(b, &sequence, &position(b, &sequence, given, 1)?, 1, &[])
}

pub fn map(b: &Builder, node: &Node) -> Result<Vec<Item>> {
    let (body, inputs): (&Body, _) = (node.required("body")?, node.items_from(0));
    let mut count = length_of(b, node.item(0))?;
    for sequence in inputs.iter().filter(|item| !matches!(item, Item::Tensor(_))) {
        count = b.require_equal(count, length_of(b, sequence)?, "the sequences must have one length")?;
    }
    let step = |position: Size, outputs: Vec<Item>| {
        let argument = |item: &Item| item.tensor().or_else(|_| get(b, item, &position)).map(Item::Tensor);
        let results = node.run(body, inputs.iter().map(argument).collect::<Result<_>>()?)?;
        outputs.iter().zip(results).map(|(sequence, result)| append(b, sequence, result.tensor()?)).collect()
    };
    let outputs: Vec<Item> =
        body.outputs.iter().map(|port| Item::List(port.ty.tensor().0.unwrap_or(DType::F32), vec![])).collect();
    match count.known() {
        Some(count) => (0..count).try_fold(outputs, |outputs, position| step(position.into(), outputs)),
        None => repeat_items(b, Some(count), false, &outputs, step),
    }
}

pub fn input(b: &Builder, node: &Node) -> Result<Item> {
    node.item(0).clone().content(b)
}

pub fn append(b: &Builder, sequence: &Item, tensor: Value) -> Result<Item> {
    splice(b, sequence, &length_of(b, sequence)?, 0, &[tensor])
}

fn length_of(b: &Builder, sequence: &Item) -> Result<Size> {
    match sequence {
        Item::List(_, tensors) => Ok((tensors.len() as i64).into()),
        other => Ok(packed(b, other)?.length(b)),
    }
}

/// A position from the front, which leaves at least `room` tensors from it on.
fn position(b: &Builder, sequence: &Item, given: Size, room: i64) -> Result<Size> {
    const RULE: &str = "a position must lie within its sequence";
    let length = length_of(b, sequence)?;
    let position = from_either_end(b, &given, &length);
    let inside = b.require_at_most(0, &position, RULE).and(b.require_at_most(&position + room, &length, RULE));
    let given = b.example(&given).map_or(given, Size::from);
    inside.map_err(|_| invalid!("position {given} is outside a sequence of {length} tensors"))?;
    let Item::List(_, tensors) = sequence else { return Ok(b.resolve(position)) };
    // A list has few positions, so a program for each costs less than packing it.
    let is_pinned = b.guards_freely() && b.example(&position).is_some();
    let decides_rank = b.can_ask_for_data() && tensors.iter().any(|&it| b.rank(it) != b.rank(tensors[0]));
    Ok(if is_pinned || decides_rank { b.pin(&position, "a position")?.into() } else { b.resolve(position) })
}

fn get(b: &Builder, sequence: &Item, position: &Size) -> Result<Value> {
    match (sequence, position.known()) {
        (Item::List(_, tensors), Some(position)) => Ok(tensors[position as usize]),
        _ => packed(b, sequence)?.get(b, position),
    }
}

fn splice(b: &Builder, sequence: &Item, start: &Size, removed: i64, inserted: &[Value]) -> Result<Item> {
    match (sequence, start.known()) {
        // Exporters leave an empty sequence's type at its default, whatever they then put in.
        (Item::List(_, tensors), _) if tensors.is_empty() => Ok(Item::List(b.common_dtype(inserted)?, inserted.into())),
        (Item::List(dtype, tensors), Some(start)) => {
            b.common_dtype(&[&tensors[..1], inserted].concat())?;
            let (head, tail) = (&tensors[..start as usize], &tensors[(start + removed) as usize..]);
            Ok(Item::List(*dtype, [head, inserted, tail].concat()))
        }
        _ => packed(b, sequence)?.splice(b, start, &(start + removed), inserted).map(Item::Packed),
    }
}

pub fn packed(b: &Builder, sequence: &Item) -> Result<Packed> {
    match sequence {
        Item::List(dtype, tensors) => Packed::from_list(b, *dtype, tensors),
        Item::Packed(packed) => Ok(packed.clone()),
        other => bail!("expected a sequence, but the value is {}", other.kind()),
    }
}
