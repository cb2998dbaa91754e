//! `vitric layout`

use std::io::Write;

use anyhow::{Result, ensure};
use clap::Args;
use vitric::Layout;

use crate::compilation::Compilation;
use crate::inputs::Inputs;
use crate::progress::while_doing;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    pub compilation: Compilation,
}

pub fn layout(Arguments { inputs, compilation }: &Arguments, out: &mut impl Write) -> Result<()> {
    ensure!(inputs.runs() == 1, "layout takes one set of inputs, but --inputs is given {} times", inputs.runs());
    let model = compilation.load(|model| inputs.file_list(model, []))?;
    let feed = inputs.feed(0, &model, compilation.input_seed())?.values;
    let layout = while_doing("Recovering the layout", || Layout::new(&model, &compilation.options(), &feed))?;
    write!(out, "{layout}")?;
    compilation.report(layout.statistics())?;
    ensure!(layout.is_sound(), "the memory plan is wrong, which is a bug in vitric");
    Ok(())
}
