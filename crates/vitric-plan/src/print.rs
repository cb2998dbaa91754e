//! The printed form of a plan.

use std::fmt::{self, Display, Formatter};

use vitric_graph::Source;

use crate::{Action, Buffer, Call, Expr, ExprId, Formula, Kernel, Kind, Layout, Place, Plan, Stage, Step, Storage};

fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn ranges(formula: &Formula, axes: &[ExprId]) -> String {
    list(axes.iter().map(|&axis| format!("{} < {}", axis.name(), formula.extent(axis))))
}

impl Display for Buffer {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", self.dtype, list(&self.shape))?;
        if self.encoding != crate::Encoding::Plain {
            write!(f, " as {}", self.stored_type())?;
        }
        match &self.layout {
            Layout::Order(order) if order.is_sorted() => {}
            Layout::Order(order) => write!(f, " order({})", list(order))?,
            Layout::Panels { width, .. } => write!(f, " panels({width})")?,
        }
        match self.storage {
            Storage::Input(number) => write!(f, " input({number})"),
            Storage::Output => f.write_str(" output"),
            Storage::Constant(_) => f.write_str(" constant"),
            Storage::Prepared => f.write_str(" prepared"),
            Storage::Temporary => Ok(()),
            Storage::Scratch => f.write_str(" scratch"),
        }
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", self.slot, list(&self.index))
    }
}

impl Display for Stage {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "  for {}", ranges(&self.formula, &self.axes))?;
        for (id, (expr, dtype)) in &self.formula.exprs {
            let text = match expr {
                Expr::Axis(_) => continue,
                Expr::Position { index, end } => {
                    writeln!(f, "    {} = {index} checked below {end}", id.name())?;
                    continue;
                }
                Expr::Literal(literal) if dtype.is_float() => format!("{:?}", literal.to_f64()),
                Expr::Literal(literal) => literal.to_i64().to_string(),
                Expr::Size(size) => size.to_string(),
                Expr::Load(place) => place.to_string(),
                Expr::Map(op, operands) => format!("{op:?}({})", list(operands)),
                Expr::Guard { ranges, inside, outside } => {
                    let tests = list(ranges.iter().map(|(index, end)| format!("0 <= {index} < {end}")));
                    format!("{inside} if {tests} else {outside}")
                }
                Expr::Reduce { combine, axes, body } => {
                    format!("{combine:?} {body} over {}", ranges(&self.formula, axes))
                }
                Expr::Choice { axis, options } => format!("[{}][{}]", list(options), axis.name()),
                Expr::Product { depth, left, right } => {
                    format!("product({left}, {right}) over {}", ranges(&self.formula, depth))
                }
            };
            writeln!(f, "    {id}: {dtype} = {text}")?;
        }
        writeln!(f, "    {} = {}", self.target, self.value)
    }
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}", self.kind)?;
        self.stages.iter().try_for_each(|stage| stage.fmt(f))
    }
}

impl Plan {
    /// What kind of work a call does, in a word.
    pub fn label(&self, call: &Call) -> &'static str {
        if let Some((from, to)) = self.relayout(call) {
            return if self.buffers[from].layout == self.buffers[to].layout { "Copy" } else { "Relayout" };
        }
        match self.kernel(call).kind {
            Kind::Nest { rows: 0 } => "Map",
            Kind::Nest { .. } => "Rows",
            Kind::Serial { .. } => "Serial",
            Kind::Product { convolution: true, .. } => "Conv",
            Kind::Product { .. } => "Product",
            Kind::Pack => "Pack",
            Kind::Blocks(_) => "Blocks",
            Kind::Sort { .. } => "Sort",
        }
    }

    fn print_block(&self, f: &mut Formatter<'_>, block: &[Step], depth: usize) -> fmt::Result {
        for step in block {
            let text = match &step.action {
                Action::Run(call) => {
                    let schedule = call.schedule.map(|it| format!(" by {it}")).unwrap_or_default();
                    format!("{} {}({}){schedule}", self.label(call), call.kernel, list(&call.buffers))
                }
                Action::Measure { symbol, from } => format!("measure {symbol} from {from}"),
                Action::Assert { condition, message } => format!("assert {condition} {message:?}"),
                Action::Require { zero, message } => format!("require {zero} = 0 {message:?}"),
                Action::Assign(pairs) => list(pairs.iter().map(|(symbol, size)| format!("{symbol} = {size}"))),
                Action::Allocate(buffer) => format!("allocate {buffer}"),
                Action::Free(buffer) => format!("free {buffer}"),
                Action::Move { from, to } => format!("move {from} to {to}"),
                Action::Probe(probe) => format!("probe {probe:?}"),
                Action::If { condition, .. } => format!("if {condition}"),
                Action::Loop { trips, limit, condition, .. } => {
                    let limit = limit.as_ref().map(|it| format!(" < {it}")).unwrap_or_default();
                    format!("loop {trips}{limit}{}", condition.map(|it| format!(" while {it}")).unwrap_or_default())
                }
            };
            writeln!(f, "{:indent$}{text} {}", "", step.origin, indent = 2 * depth)?;
            for (position, inner) in step.blocks().into_iter().enumerate() {
                if position > 0 {
                    writeln!(f, "{:indent$}else", "", indent = 2 * depth)?;
                }
                self.print_block(f, inner, depth + 1)?;
            }
        }
        Ok(())
    }
}

impl Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (symbol, source) in self.facts.symbols().filter(|(_, source)| *source != Source::Computed) {
            writeln!(f, "{symbol}: {source:?}")?;
        }
        self.buffers.iter().try_for_each(|(id, buffer)| writeln!(f, "{id}: {buffer}"))?;
        self.kernels.iter().try_for_each(|(id, kernel)| write!(f, "{id}: {kernel}"))?;
        self.schedules.iter().try_for_each(|(id, schedule)| write!(f, "{id}: {schedule}"))?;
        self.workspace.iter().flatten().try_for_each(|region| writeln!(f, "region {}", list(region)))?;
        if self.workspace.is_some() {
            writeln!(f, "memory is planned")?;
        }
        for (title, block) in [("setup", &self.setup), ("body", &self.body)] {
            writeln!(f, "{title}")?;
            self.print_block(f, block, 1)?;
        }
        writeln!(f, "return {}", list(&self.outputs))
    }
}
