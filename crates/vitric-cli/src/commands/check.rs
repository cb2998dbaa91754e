//! `vitric check`

use std::io::Write;

use anyhow::{Result, bail};
use clap::Args;
use vitric::{QuantizationLoss, Session};

use crate::compilation::Compilation;
use crate::inputs::Inputs;
use crate::progress::while_doing;

#[derive(Args)]
pub struct Arguments {
    /// How far floats may differ, as a share of their size plus their tensor's median size [default: 0.001, or more for
    /// 16-bit floats]
    #[arg(long, value_name = "SHARE", allow_negative_numbers = true, conflicts_with = "quantize")]
    tolerance: Option<f64>,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    pub compilation: Compilation,
}

pub fn check(Arguments { tolerance, inputs, compilation }: &Arguments, out: &mut impl Write) -> Result<()> {
    let session = Session::new(compilation.load(|model| inputs.file_list(model, []))?, &compilation.options())?;
    let model = session.model();
    for run in 0..inputs.runs() {
        let feed = inputs.feed(run, model, compilation.input_seed())?.values;
        let place =
            inputs.folders.get(run).map(|folder| format!("with the inputs in {folder:?}, ")).unwrap_or_default();
        if compilation.quantize.is_some() {
            let loss = while_doing("Quantising each node in turn", || {
                QuantizationLoss::new(model, &compilation.options(), &feed)
            });
            writeln!(out, "{place}{}", loss?)?;
            if compilation.wants_report() {
                session.run(&feed)?;
            }
            continue;
        }
        let difference = while_doing("Comparing with unoptimised results", || {
            model.check(&feed, &compilation.options(), *tolerance)
        })?;
        // A check's own compilations are not watched. If this run fails, so did theirs, and the difference says so.
        if compilation.wants_report() {
            let _ = session.run(&feed);
        }
        if let Some(difference) = difference {
            compilation.report(&session.statistics())?;
            bail!("{place}{difference}");
        }
        writeln!(out, "{place}the optimised and unoptimised results agree")?;
    }
    compilation.report(&session.statistics())
}
