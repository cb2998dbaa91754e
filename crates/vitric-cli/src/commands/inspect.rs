//! `vitric inspect`

use std::cmp::Reverse;
use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use vitric::{Model, Session};

use crate::compilation::Compilation;
use crate::inputs::Inputs;
use crate::parsers;
use crate::ports;
use crate::progress::while_doing;
use crate::trial::Trial;

#[derive(Args)]
pub struct Arguments {
    /// Also compile the model and make one call, and exit with 1 if it is refused
    #[arg(long)]
    check: bool,
    /// End that call after this many seconds. It is no refusal
    #[arg(long, value_name = "S", default_value = "20", value_parser = parsers::seconds)]
    timeout: Duration,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    pub compilation: Compilation,
}

pub fn inspect(Arguments { check, timeout, inputs, compilation }: &Arguments, out: &mut impl Write) -> Result<()> {
    let model = compilation.load(|model| inputs.file_list(model, []))?;
    let is_checked = *check || !inputs.are_made_up() || !inputs.shapes.is_empty();
    let described = describe(&model, out);
    // Reports are about a compilation, which only a call starts.
    if is_checked || compilation.wants_report() {
        let session = Session::new(model, &compilation.options())?;
        let trial = Trial { session: &session, inputs, seed: compilation.input_seed(), timeout: *timeout };
        while_doing("Compiling and running", || trial.run())?;
        compilation.report(&session.statistics())?;
    }
    // A closed pipe counts as success, so it must not hide a refusal.
    described?;
    Ok(section(out, "check", is_checked.then_some("the model compiles"))?)
}

fn describe(model: &Model, out: &mut impl Write) -> io::Result<()> {
    section(out, "inputs", ports::without_default(model))?;
    section(out, "inputs with a default", model.inputs().iter().filter(|port| port.has_default()))?;
    section(out, "outputs", model.outputs())?;
    section(out, "opsets", model.opsets().map(opset))?;
    section(out, "weights", [size(model.weight_bytes())])?;

    let mut operators: Vec<_> = model.operator_counts().into_iter().collect();
    operators.sort_by_key(|&(_, count)| Reverse(count));
    let width = operators.first().map_or(0, |(_, count)| count.to_string().len());
    section(out, "operators", operators.iter().map(|(name, count)| format!("{count:width$} {}", name.escape_debug())))?;
    section(out, "unsupported", model.unsupported())
}

/// An empty section is left out.
fn section(out: &mut impl Write, title: &str, rows: impl IntoIterator<Item: Display>) -> io::Result<()> {
    let rows: String = rows.into_iter().map(|row| format!("  {row}\n")).collect();
    if rows.is_empty() { Ok(()) } else { write!(out, "{title}\n{rows}") }
}

fn opset((domain, version): (&str, i64)) -> String {
    format!("{} {version}", if domain.is_empty() { "ai.onnx" } else { domain }.escape_debug())
}

fn size(bytes: u64) -> String {
    let larger_unit = [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter().find(|(shift, _)| bytes >> shift > 0);
    match larger_unit {
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / f64::from(1 << shift)),
        None => format!("{bytes} bytes"),
    }
}
