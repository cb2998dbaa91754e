//! `vitric opt`

use std::io::Write;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::compilation::Compilation;
use crate::dump::INTERNAL;
use crate::files::Files;

#[derive(Args)]
#[command(mut_arg("model", |it| it.value_name("FILE").help("A graph, a plan or kernels, as --dump-dir writes them")))]
pub struct Arguments {
    /// The passes to run, in order. `simplify` repeats all of the file's level until nothing changes
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    passes: Vec<String>,
    #[command(flatten)]
    pub compilation: Compilation,
}

pub fn opt(Arguments { passes, compilation }: &Arguments, out: &mut impl Write) -> Result<()> {
    ensure!(compilation.passes.keep.is_empty(), "--keep needs an ONNX model; add the value to the graph's `return`");
    let path = &compilation.model;
    compilation.refuse_overwrites(std::slice::from_ref(path), Files::default())?;
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {path:?} as printed IR"))?;
    let (printed, statistics) =
        compilation.options().run_passes(&text, passes).with_context(|| format!("in {path:?}"))?;
    write!(out, "// {INTERNAL}\n{printed}")?;
    compilation.report(&statistics)
}
