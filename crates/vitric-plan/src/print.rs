//! The printed form of a plan. It leaves out only the guards, and all but the first elements of a large constant.

use std::fmt::{self, Debug, Display, Formatter};

use rustc_hash::FxHashMap;
use vitric_graph::Leeway;
use vitric_pass::Origin;
use vitric_size::{Size, Var};

use crate::{
    Action, Buffer, Call, Encoding, Expr, ExprId, Groups, Kernel, Kind, Layout, Levels, Place, Placement, Plan, Probe,
    Space, Stage, Step, Storage,
};

/// All that [`Plan::label`] gives.
pub(crate) const LABELS: [&str; 16] = [
    "Copy", "Relayout", "Map", "Rows", "Serial", "Conv", "Product", "Pack", "Quantize", "Blocks", "Sort", "Suppress",
    "Trees", "Text", "Upload", "Download",
];

fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn word(variant: impl Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

/// A part of a line that may be absent.
fn clause(keyword: &str, text: Option<impl Display>) -> String {
    text.map_or_else(String::new, |text| format!(" {keyword}{text}"))
}

fn origin(keyword: &str, origin: &Origin) -> String {
    clause(keyword, Some(origin).filter(|it| !it.nodes().is_empty()))
}

fn line(f: &mut Formatter<'_>, depth: usize, text: &str) -> fmt::Result {
    writeln!(f, "{:indent$}{}", "", text.trim_end(), indent = 2 * depth)
}

impl Display for Buffer {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", self.dtype, list(&self.shape))?;
        match self.encoding {
            Encoding::Plain => {}
            Encoding::Float16 | Encoding::BFloat16 => write!(f, " as {}", self.stored_type())?,
            Encoding::Groups(groups) => write!(f, " as {groups}")?,
            Encoding::Bytes { group } => write!(f, " as bytes({group})")?,
        }
        match &self.layout {
            Layout::Order(order) if order.is_sorted() => {}
            Layout::Order(order) => write!(f, " order {order:?}")?,
            Layout::Panels { batch, width } => write!(f, " panels batch({batch}) width({width})")?,
        }
        if self.space != Space::Host {
            write!(f, " on {}", word(self.space))?;
        }
        match &self.storage {
            Storage::Input(number) => write!(f, " input({number})"),
            Storage::State { input, room } => {
                let room = room.as_ref().map(|it| format!("({}, {})", it.axis, it.size));
                write!(f, " state({input}){}", clause("room", room))
            }
            Storage::Output => f.write_str(" output"),
            Storage::Constant(_) => f.write_str(" constant"),
            Storage::Prepared => f.write_str(" prepared"),
            Storage::Temporary => Ok(()),
            Storage::Scratch => f.write_str(" scratch"),
        }
    }
}

impl Display for Groups {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "groups({}) largest({}) scales({}) ", self.size, self.largest, self.parameters)?;
        match self.levels {
            Levels::Centred(centre) => write!(f, "centre({centre})"),
            Levels::ZeroPoints => f.write_str("zero_points"),
            Levels::Offsets => f.write_str("offsets"),
            Levels::Table(bits) => write!(f, "table [{}]", list(bits.map(f32::from_bits))),
        }
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", self.slot, list(&self.index))
    }
}

impl Stage {
    /// The end that the variable of an axis or a position claims in sizes, where that is not its extent.
    fn claimed_end(&self, id: ExprId) -> Option<Size> {
        let mut claimed = None;
        let mut note = |var: &Var| {
            if var.name == id.name() && var.end != *self.formula.extent(id) {
                claimed = Some(var.end.clone());
            }
        };
        self.sizes().for_each(|size| size.each_var(&mut note));
        claimed
    }

    fn end(&self, id: ExprId) -> String {
        format!("{}{}", self.formula.extent(id), clause("<= ", self.claimed_end(id)))
    }

    /// Adds an axis, after those that its end mentions.
    fn list_axis(&self, axis: ExprId, listed: &mut Vec<ExprId>) {
        if matches!(self.formula.expr(axis), Expr::Axis(_)) && !listed.contains(&axis) {
            for end in self.claimed_end(axis).iter().chain([self.formula.extent(axis)]) {
                end.each_var(&mut |var| ExprId::of(var).into_iter().for_each(|it| self.list_axis(it, listed)));
            }
            listed.push(axis);
        }
    }

    /// The stage's own axes follow `for`, and all others `over`.
    fn heading(&self) -> String {
        let mut listed = Vec::new();
        self.axes.iter().copied().chain(self.formula.exprs.keys()).for_each(|id| self.list_axis(id, &mut listed));
        let (mut heading, mut last) = (String::from("for"), None);
        for axis in listed {
            let is_own = self.axes.contains(&axis);
            let joint = match (last.replace(is_own), is_own) {
                (None, true) => "",
                (Some(false), true) => " for",
                (None | Some(true), false) => " over",
                _ => ",",
            };
            heading += &format!("{joint} {} < {}", axis.name(), self.end(axis));
        }
        heading
    }
}

impl Display for Stage {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let names = |axes: &[ExprId]| list(axes.iter().map(|axis| axis.name()));
        line(f, 1, &self.heading())?;
        for (id, (expr, dtype)) in &self.formula.exprs {
            let text = match expr {
                Expr::Axis(_) => continue,
                Expr::Position { index, .. } => {
                    line(f, 2, &format!("{} = {index} checked below {}", id.name(), self.end(id)))?;
                    continue;
                }
                Expr::Literal(literal) => format!("constant {literal}"),
                Expr::Size(size) => format!("size {size}"),
                Expr::Load(place) => place.to_string(),
                Expr::Map(op, operands) => format!("{} {}", word(op), list(operands)),
                Expr::Codes(operands) => format!("codes {}", list(operands)),
                Expr::Procedure(operands) => format!("procedure {}", list(operands)),
                Expr::Guard { ranges, inside, outside } => {
                    let tests = list(ranges.iter().map(|(index, end)| format!("0 <= {index} < {end}")));
                    format!("guard {inside} if {tests} else {outside}")
                }
                Expr::Reduce { combine, axes, body } => format!("reduce.{} {body} over {}", word(combine), names(axes)),
                Expr::Choice { axis, options } => format!("choice {} by {}", list(options), axis.name()),
                Expr::Product { depth, left, right } => format!("product {left}, {right} over {}", names(depth)),
            };
            line(f, 2, &format!("{id}: {dtype} = {text}"))?;
        }
        line(f, 2, &format!("{} = {}", self.target, self.value))
    }
}

impl Display for Kind {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Kind::Nest { rows: 0 } => write!(f, "nest"),
            Kind::Nest { rows } => write!(f, "nest rows({rows})"),
            Kind::Serial { ordered } => write!(f, "serial ordered({ordered})"),
            Kind::Product { batch, convolution: false } => write!(f, "product batch({batch})"),
            Kind::Product { batch, convolution: true } => write!(f, "convolution batch({batch})"),
            Kind::Pack => write!(f, "pack"),
            Kind::Transfer => write!(f, "transfer"),
            Kind::Quantize => write!(f, "quantize"),
            Kind::Sort { descending, scratch } => {
                write!(f, "sort.{} {scratch}", if *descending { "down" } else { "up" })
            }
            Kind::Suppress { scratch } => write!(f, "suppress {scratch}"),
            Kind::Trees(combine) => write!(f, "trees.{}", word(combine)),
            Kind::Text(op) => Display::fmt(op, f),
            Kind::Blocks(blocks) => {
                let range = |var: &Var| format!("{} < {}", var.name, var.end);
                let length = blocks.length.as_ref().map(|(var, value)| format!("{} = {value}", range(var)));
                write!(f, "blocks {}{}", list(blocks.numbers.iter().map(range)), clause("length ", length))
            }
        }
    }
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.kind)?;
        let mut stages = self.stages.iter();
        if let Kind::Blocks(blocks) = &self.kind {
            for (kind, count) in &blocks.parts {
                line(f, 1, &format!("part {kind}"))?;
                stages.by_ref().take(*count).try_for_each(|stage| Display::fmt(stage, f))?;
            }
        }
        stages.try_for_each(|stage| Display::fmt(stage, f))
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
            Kind::Quantize => "Quantize",
            Kind::Blocks(_) => "Blocks",
            Kind::Sort { .. } => "Sort",
            Kind::Suppress { .. } => "Suppress",
            Kind::Trees(_) => "Trees",
            Kind::Text(_) => "Text",
            Kind::Transfer if self.buffers[call.buffers[0]].space == Space::Device => "Upload",
            Kind::Transfer => "Download",
        }
    }

    fn action(&self, action: &Action) -> String {
        match action {
            Action::Run(call) => {
                let (schedule, checks) = (clause("by ", call.schedule), origin("checks ", &call.checked));
                let hazard = clause("hazard ", call.hazard.map(|it| format!("{it:?}")));
                let leeway = clause("leeway ", Some(call.leeway).filter(|&it| it != Leeway::None).map(word));
                let placed = Some(call.placement).filter(|&it| it != Placement::Host);
                let placed = clause("placed ", placed.map(|it| format!("{it:?}")));
                let (label, buffers) = (self.label(call), list(&call.buffers));
                format!("{label} {}({buffers}){schedule}{checks}{hazard}{leeway}{placed}", call.kernel)
            }
            Action::Measure { symbol, from } => format!("measure {symbol} from {from}"),
            Action::Assert { condition, message } => format!("assert {condition} {message:?}"),
            Action::Require { zero, message } => format!("require {zero} = 0 {message:?}"),
            Action::Assign(pairs) => {
                format!("assign {}", list(pairs.iter().map(|(to, size)| format!("{to} = {size}"))))
            }
            Action::Allocate(buffer) => format!("allocate {buffer}"),
            Action::Free(buffer) => format!("free {buffer}"),
            Action::Move { from, to } => format!("move {from} to {to}"),
            Action::Wait => "wait".into(),
            Action::Probe(Probe::Start) => "probe start".into(),
            Action::Probe(Probe::Before(label)) => format!("probe before {label}"),
            Action::Probe(Probe::After) => "probe after".into(),
            Action::If { condition, .. } => format!("if {condition}"),
            Action::Loop { trips, limit, condition, .. } => {
                format!("loop {trips}{}{}", clause("< ", limit.as_ref()), clause("while ", *condition))
            }
        }
    }

    /// A line, and the blocks that hang from it.
    fn print_blocks(&self, f: &mut Formatter<'_>, head: &str, blocks: &[&Vec<Step>], depth: usize) -> fmt::Result {
        for (position, &block) in blocks.iter().enumerate() {
            line(f, depth, &format!("{} {{", if position == 0 { head } else { "} else" }))?;
            for step in block {
                let head = self.action(&step.action) + &origin("", &step.origin);
                self.print_blocks(f, &head, &step.blocks(), depth + 1)?;
            }
        }
        line(f, depth, if blocks.is_empty() { head } else { "}" })
    }
}

impl Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.facts)?;
        for (id, buffer) in &self.buffers {
            match &buffer.storage {
                Storage::Constant(tensor) => writeln!(f, "{id}: {buffer} {tensor}")?,
                _ => writeln!(f, "{id}: {buffer}")?,
            }
        }
        self.kernels.iter().try_for_each(|(id, kernel)| write!(f, "{id}: {kernel}"))?;
        let kernels: FxHashMap<_, _> = self.calls().map(|call| (call.schedule, call.kernel)).collect();
        for (id, schedule) in &self.schedules {
            write!(f, "{id}{}: {schedule}", clause("of ", kernels.get(&Some(id))))?;
        }
        for extent in &self.extents {
            writeln!(f, "extent {} {:?}{}", extent.factor, extent.sizes, origin("", &extent.origin))?;
        }
        if let Some(regions) = &self.workspace {
            writeln!(f, "workspace {{")?;
            regions.iter().try_for_each(|region| line(f, 1, &format!("region {}", list(region))))?;
            let mut offsets = self.offsets.iter().filter(|(_, offset)| **offset > 0);
            offsets.try_for_each(|(id, offset)| line(f, 1, &format!("offset {id} {offset}")))?;
            writeln!(f, "}}")?;
        }
        if !self.setup.is_empty() {
            self.print_blocks(f, "setup", &[&self.setup], 0)?;
        }
        self.print_blocks(f, "body", &[&self.body], 0)?;
        line(f, 0, &format!("return {}", list(&self.outputs)))
    }
}
