//! The printed form. Values are numbered as they appear, so equal graphs print alike.
//!
//! The alternate form, `{:#}`, adds what else a pass may look at: the symbols' unusual ranges, their hints, and all of
//! each small constant.

use std::fmt::{self, Display, Formatter};

use rustc_hash::FxHashMap;
use vitric_size::Var;

use crate::reader::usual_start;
use crate::{
    DType, Facts, Graph, Leeway, Literal, NodeId, Op, Order, RegionId, Source, Tensor, TensorType, Value, View,
};

/// A larger constant prints only its first elements.
const MOST_ELEMENTS_PRINTED: usize = 16;

impl Display for Literal {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.dtype {
            DType::Bool => write!(f, "{}", self.bits != 0),
            DType::F64 => write!(f, "{:?}", self.to_f64()),
            dtype if dtype.is_float() => write!(f, "{:?}", self.to_f64() as f32),
            dtype if dtype.is_signed() => write!(f, "{}", self.to_i64()),
            _ => write!(f, "{}", self.bits),
        }
    }
}

impl Display for Tensor {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let most = if f.alternate() { crate::follow::MOST_ELEMENTS } else { MOST_ELEMENTS_PRINTED };
        let more = if self.elements().len() > most { ", .." } else { "" };
        write!(f, "[{}{more}]", list(self.elements().take(most)))
    }
}

impl Display for TensorType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype, self.shape)
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let word = |it: &dyn fmt::Debug| format!("{it:?}").to_lowercase();
        match self {
            Op::Constant(tensor) => f.write_str("constant ").and_then(|()| tensor.fmt(f)),
            Op::Size(size) => write!(f, "size [{size}]"),
            Op::Iota => write!(f, "iota"),
            Op::Map(op) => f.write_str(&word(op)),
            Op::View(View::Reshape) => write!(f, "reshape"),
            Op::View(View::Transpose(order)) => write!(f, "transpose {order:?}"),
            Op::View(View::Broadcast) => write!(f, "broadcast"),
            Op::View(View::Slice { starts, steps }) => write!(f, "slice {starts:?} {steps:?}"),
            Op::View(View::Pad { before }) => write!(f, "pad {before:?}"),
            Op::View(View::Windows { strides, dilations }) => write!(f, "windows {strides:?} {dilations:?}"),
            Op::Reduce { combine, axes } => write!(f, "reduce.{} {axes:?}", word(combine)),
            Op::MatMul(Leeway::None) => write!(f, "matmul"),
            Op::MatMul(leeway) => write!(f, "matmul.{}", word(leeway)),
            Op::Conv(it) => {
                let suffix = if it.leeway == Leeway::None { String::new() } else { format!(".{}", word(&it.leeway)) };
                write!(f, "conv{suffix} {:?} {:?} [{}]", it.strides, it.dilations, it.groups)
            }
            Op::Gather => write!(f, "gather"),
            Op::Scatter(None) => write!(f, "scatter"),
            Op::Scatter(Some(combine)) => write!(f, "scatter.{}", word(combine)),
            Op::Concat { axis } => write!(f, "concat [{axis}]"),
            Op::Scan { combine, axis } => write!(f, "scan.{} [{axis}]", word(combine)),
            Op::Sort { axis, descending } => write!(f, "sort.{} [{axis}]", if *descending { "down" } else { "up" }),
            Op::Suppress => f.write_str("suppress"),
            Op::Walk(combine) => write!(f, "walk.{}", word(combine)),
            Op::Text(op) => op.fmt(f),
            Op::Measure(symbol) => write!(f, "measure [{symbol}]"),
            Op::Assert(message) => write!(f, "assert {message:?}"),
            Op::If(it) => write!(f, "if [{}]", list(&it.defines)),
            Op::Loop(it) => {
                let name = if it.conditional { "while" } else { "loop" };
                write!(f, "{name} [{}] [{}] [{}]", it.trips, list(&it.limit), list(&it.defines))
            }
        }
    }
}

impl Display for Facts {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (symbol, source) in self.symbols() {
            match source {
                Source::InputSize { input, axis } => writeln!(f, "; {symbol} is axis {axis} of input {input}")?,
                Source::InputElement { input, position } => {
                    writeln!(f, "; {symbol} is element {position} of input {input}")?
                }
                Source::Room => writeln!(f, "; {symbol} is room")?,
                Source::Computed => {}
            }
            let var = self.var(symbol);
            if f.alternate() && *var != Var::symbol(symbol, usual_start(source)) {
                writeln!(f, "; {symbol} in [{}, {}]", var.start, var.end)?;
            }
            if let Some(hint) = self.hint(symbol).filter(|_| f.alternate()) {
                writeln!(f, "; {symbol} near {hint}")?;
            }
        }
        Ok(())
    }
}

impl Display for Graph {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.facts.fmt(f)?;
        Printer { graph: self, order: &Order::new(self), numbers: FxHashMap::default(), f }.region(Graph::TOP, "")
    }
}

struct Printer<'a, 'f> {
    graph: &'a Graph,
    order: &'a Order,
    numbers: FxHashMap<Value, usize>,
    f: &'a mut Formatter<'f>,
}

impl Printer<'_, '_> {
    fn region(&mut self, id: RegionId, indent: &str) -> fmt::Result {
        let region = &self.graph.regions[id];
        for &param in &region.params {
            let param = self.typed(&[param]);
            writeln!(self.f, "{indent}{param} = param")?;
        }
        for &node in self.order.of(id) {
            self.node(node, indent)?;
        }
        let results = self.names(&region.results);
        writeln!(self.f, "{indent}{}", format!("return {results}").trim_end())
    }

    fn node(&mut self, id: NodeId, indent: &str) -> fmt::Result {
        let node = &self.graph.nodes[id];
        let results = if node.results.is_empty() { String::new() } else { self.typed(&node.results) + " = " };
        let op = if self.f.alternate() { format!("{:#}", node.op) } else { node.op.to_string() };
        let line = format!("{results}{op} {}", self.names(&node.operands));
        write!(self.f, "{indent}{}", line.trim_end())?;
        if !node.origin.nodes().is_empty() {
            write!(self.f, " {}", node.origin)?;
        }
        for region in node.op.regions() {
            writeln!(self.f, " {{")?;
            self.region(region, &format!("{indent}  "))?;
            write!(self.f, "{indent}}}")?;
        }
        writeln!(self.f)
    }

    fn name(&mut self, value: Value) -> String {
        let next = self.numbers.len();
        format!("%{}", self.numbers.entry(value).or_insert(next))
    }

    fn names(&mut self, values: &[Value]) -> String {
        list(values.iter().map(|&value| self.name(value)))
    }

    fn typed(&mut self, values: &[Value]) -> String {
        list(values.iter().map(|&value| format!("{}: {}", self.name(value), self.graph.ty(value))))
    }
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
