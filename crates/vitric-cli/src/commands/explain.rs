//! `vitric explain`

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Args, CommandFactory, FromArgMatches};
use vitric::{Explanation, Model};

use super::Command;
use crate::compilation::Compilation;
use crate::files::Files;
use crate::inputs::Inputs;
use crate::progress::while_doing;

/// Hubs and exporters call most files model.onnx, often in a folder called onnx.
const PARTS_IN_TITLE: usize = 3;

#[derive(Args)]
pub struct Arguments {
    /// Where to write the page. Without it, only the findings are printed
    #[arg(short, long, value_name = "PAGE")]
    output: Option<PathBuf>,
    /// Compare with the same command with these flags added, as in --versus='--quantize int8'
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    versus: Option<String>,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    pub compilation: Compilation,
    /// A second model, to compare with the first
    #[arg(help_heading = None)]
    other: Option<PathBuf>,
}

pub fn explain(first: &Arguments, line: &[OsString], out: &mut impl Write) -> Result<()> {
    let Some(second) = first.second(line)? else {
        let explanation = first.explain(&first.load(Vec::new())?, "Compiling and timing")?;
        first.write(|| explanation.to_html(&title(&first.compilation.model, PARTS_IN_TITLE)))?;
        write!(out, "{explanation}")?;
        return first.compilation.report(explanation.statistics());
    };
    // Neither is timed until both are known to load, and no file of either can be lost.
    let other = second.load(Vec::new())?;
    let model = first.load(other.paths().to_vec())?;
    let (a, b) = (first.explain(&model, "Compiling and timing A")?, second.explain(&other, "Compiling and timing B")?);
    let (comparison, titles) = (a.beside(&b), first.titles(&second));
    first.write(|| comparison.to_html([&titles[0], &titles[1]]))?;
    write!(out, "A is {}.\nB is {}.\n\n{comparison}", titles[0].escape_debug(), titles[1].escape_debug())?;
    first.compilation.report(a.statistics())
}

impl Arguments {
    /// What it is compared with: the same command line, where what --versus says comes last, and so prevails.
    fn second(&self, line: &[OsString]) -> Result<Option<Self>> {
        if self.other.is_none() && self.versus.is_none() {
            return Ok(None);
        }
        let added = shlex::split(self.versus.as_deref().unwrap_or_default()).context("--versus has an open quote")?;
        let words = line.iter().cloned().chain(added.into_iter().map(OsString::from));
        let matches =
            Command::command().args_override_self(true).try_get_matches_from(words).unwrap_or_else(|it| it.exit());
        let mut second = Self::from_arg_matches(matches.subcommand().expect("the line names this command").1)?;
        second.inputs.prefer_added_to(&self.inputs);
        second.compilation.passes.dump_only_for(&self.compilation.passes);
        second.compilation.model = second.other.take().unwrap_or(second.compilation.model);
        Ok(Some(second))
    }

    fn load(&self, also_read: Vec<PathBuf>) -> Result<Model> {
        self.compilation.load(|model| {
            let Files { read, written } = self.inputs.file_list(model, self.output.clone());
            Files { read: [read, also_read].concat(), written }
        })
    }

    fn explain(&self, model: &Model, activity: &'static str) -> Result<Explanation> {
        let feed = |run| Ok(self.inputs.feed(run, model, self.compilation.input_seed())?.values);
        let feeds = (0..self.inputs.runs()).map(feed).collect::<Result<Vec<_>>>()?;
        let (later, options) = (Vec::from_iter(feeds[1..].iter().map(Vec::as_slice)), self.compilation.options());
        Ok(while_doing(activity, || Explanation::with_later_calls(model, &options, &feeds[0], &later))?)
    }

    fn write(&self, page: impl FnOnce() -> String) -> Result<()> {
        Ok(vitric_files::write(self.output.clone().map(|path| (path, page().into_bytes())))?)
    }

    /// With as much of two paths as tells them apart.
    fn titles(&self, second: &Self) -> [String; 2] {
        let with = |parts| [self, second].map(|it| title(&it.compilation.model, parts));
        let whole = with(usize::MAX);
        let [a, b] = (PARTS_IN_TITLE..).map(with).find(|it| it[0] != it[1] || whole[0] == whole[1]).expect("it ends");
        [a, Vec::from_iter([b].into_iter().chain(self.versus.clone())).join(" ")]
    }
}

fn title(model: &Path, parts: usize) -> String {
    let path = std::path::absolute(model).unwrap_or_else(|_| model.into());
    PathBuf::from_iter(path.iter().skip(path.iter().count().saturating_sub(parts))).to_string_lossy().into()
}
