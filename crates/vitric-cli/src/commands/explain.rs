//! `vitric explain`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use vitric::Explanation;

use crate::compilation::Compilation;
use crate::inputs::Inputs;

#[derive(Args)]
pub struct Arguments {
    /// Where to write the page
    #[arg(short, long, value_name = "PAGE")]
    output: PathBuf,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    pub compilation: Compilation,
}

pub fn explain(Arguments { output, inputs, compilation }: &Arguments) -> Result<()> {
    ensure!(inputs.runs() == 1, "explain times one set of inputs, but --inputs is given {} times", inputs.runs());
    let model = compilation.load(|model| inputs.file_list(model, [output.clone()]))?;
    let feed = inputs.feed(0, &model, compilation.input_seed())?.values;
    let explanation = Explanation::new(&model, &compilation.options(), &feed)?;
    let title = compilation.model.file_name().unwrap_or_default().to_string_lossy();
    vitric_files::write([(output.clone(), explanation.to_html(&title).into_bytes())])?;
    compilation.report(explanation.statistics())
}
