//! Reads a kernel: its kind, then its stages.

use std::sync::Arc;

use vitric_graph::{BOX_NUMBERS, Combine, Parsed, Reader};
use vitric_size::{Name, Var};

use super::stage::{slot, stage};
use super::{each, field, optional_field};
use crate::{Blocks, Kernel, Kind, Stage};

pub fn kernel(text: &mut Reader) -> Parsed<Kernel> {
    if !text.eat("blocks") {
        return plain(text);
    }
    let numbers = text.separated("j", |text| block_variable(text, 0))?;
    let length = text.optional("length", |text| Ok((block_variable(text, 1)?, text.after("=", Reader::size)?)))?;
    let (mut parts, mut stages) = (Vec::new(), Vec::new());
    for part in each(text, "part", plain)? {
        parts.push((part.kind, part.stages.len()));
        stages.extend(part.stages);
    }
    if parts.is_empty() {
        return text.expected("part");
    }
    text.variables.clear();
    Ok(Kernel { kind: Kind::Blocks(Arc::new(Blocks { numbers, length, parts })), stages })
}

fn block_variable(text: &mut Reader, start: i64) -> Parsed<Var> {
    let var = Var { name: Name::Block(text.numbered("j")?), start, end: text.after("<", Reader::size)? };
    text.variables.push(var.clone());
    Ok(var)
}

/// Any kernel but blocks.
fn plain(text: &mut Reader) -> Parsed<Kernel> {
    let kind = match text.word() {
        "nest" => Kind::Nest { rows: optional_field(text, "rows", Reader::number)?.unwrap_or(0) },
        "serial" => Kind::Serial { ordered: field(text, "ordered", Reader::number)? },
        word @ ("product" | "convolution") => {
            Kind::Product { batch: field(text, "batch", Reader::number)?, convolution: word == "convolution" }
        }
        "pack" => Kind::Pack,
        "transfer" => Kind::Transfer,
        "quantize" => Kind::Quantize,
        word @ ("sort.up" | "sort.down") => Kind::Sort { descending: word == "sort.down", scratch: slot(text)? },
        "suppress" => Kind::Suppress { scratch: slot(text)? },
        word if let Some(combine) = word.strip_prefix("trees.") => Kind::Trees(Reader::find(&Combine::ALL, combine)?),
        "text" => Kind::Text(text.text_op()?),
        word => return Err(format!("{word:?} is no kind of kernel")),
    };
    let stages = each(text, "for", stage)?;
    if stages.is_empty() {
        return text.expected("for");
    }
    let count = match kind {
        Kind::Nest { .. } => stages.len(),
        Kind::Suppress { .. } => 1 + BOX_NUMBERS,
        _ => 1,
    };
    if stages.len() != count || !stages.iter().all(|stage| suits(&kind, stage)) {
        return Err(format!("these stages do not make a kernel of the kind `{kind}`"));
    }
    Ok(Kernel { kind, stages })
}

/// Whether a stage has the parts that passes look for in this kind.
fn suits(kind: &Kind, stage: &Stage) -> bool {
    let axes = stage.axes.len();
    match *kind {
        Kind::Nest { rows: count } | Kind::Serial { ordered: count } => count <= axes,
        Kind::Product { batch, .. } => batch < axes && stage.product().is_some(),
        Kind::Pack | Kind::Quantize | Kind::Blocks(_) => axes > 0,
        Kind::Sort { .. } | Kind::Suppress { .. } => axes > 1,
        Kind::Trees(_) => axes == 3 && stage.operands().iter().map(|it| it.index.len()).eq([2, 2, 2, 1, 1, 2]),
        Kind::Text(_) => (1..=2).contains(&stage.operands().len()),
        Kind::Transfer => true,
    }
}
