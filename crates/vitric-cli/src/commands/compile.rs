//! `vitric compile`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, ValueEnum};
use vitric::{Build, Dim, ElementType, Model, Port, Tensor};

use crate::compilation::Compilation;
use crate::files::Files;
use crate::note::note;
use crate::progress::while_doing;
use crate::{inputs, made_up, ports, words};

#[derive(Args)]
pub struct Arguments {
    /// A shared library (.so), an object file (.o) or C source (.c), with its header and vitric_host.c beside it; or
    /// WebAssembly (.wasm), with a .js module and its .d.ts
    #[arg(short, long, value_name = "FILE", required = false, required_unless_present = "list_passes")]
    #[arg(default_value_if("list_passes", "true", "-"))]
    output: PathBuf,
    /// The prefix of the symbols, so that several models fit into one program
    #[arg(long, value_name = "PREFIX", default_value = "model")]
    name: String,
    /// Write the weights to a file of their own
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
    /// Also write a C file that offers another compiler's interface
    #[arg(long)]
    abi: Option<Abi>,
    /// Have a run write an output over an input, as for a key-value cache. A * stands for the same text in both names, as
    /// in 'past_key_values.*=present.*'
    #[arg(long, value_name = "INPUT=OUTPUT", value_parser = assignment)]
    carry: Vec<String>,
    #[command(flatten)]
    fixed: FixedInputs,
    #[command(flatten)]
    pub compilation: Compilation,
}

#[derive(Clone, Copy, ValueEnum)]
enum Abi {
    OnnxMlir,
}

#[derive(Args)]
#[command(next_help_heading = "Inputs (as declared, if nothing is given)")]
struct FixedInputs {
    /// An input's sizes, as numbers or names: image=1x3x224x224, or ids=batch,length
    #[arg(long = "shape", value_name = "NAME=SIZES", value_parser = assignment)]
    shapes: Vec<String>,
    /// Compile for one value of a small input: axes=0,2, or axes=FILE for a .npy or .pb file
    #[arg(long = "value", value_name = "NAME=NUMBERS", value_parser = assignment)]
    values: Vec<String>,
}

pub fn compile(Arguments { output, name, weights, abi, carry, fixed, compilation }: &Arguments) -> Result<()> {
    let build = weights.iter().fold(Build::new(output).name(name), Build::weights);
    let build = build.abi(abi.map_or(vitric::Abi::Vitric, |Abi::OnnxMlir| vitric::Abi::OnnxMlir));
    let model = compilation.load(|model| Files { read: fixed.files(model), written: build.paths() })?;
    let build = carry.iter().try_fold(build, |build, text| carrying(build, text, &model))?;
    let build = fixed.apply(build, &model)?;
    let built = while_doing("Compiling", || build.write(&model, &compilation.options()))?;
    let files = Vec::from_iter([output].into_iter().chain(weights).map(PathBuf::as_path));
    for text in [words::accepted_sizes(&built, &model), words::growth(&built, &model, &files)].into_iter().flatten() {
        note(format_args!("note: {text}"));
    }
    compilation.report(built.statistics())
}

fn carrying(build: Build, text: &str, model: &Model) -> Result<Build> {
    if let Ok((port, output)) = ports::split_assignment(text, model) {
        return Ok(build.carry(port.name(), output));
    }
    let pairs = text.split_once('=').into_iter().flat_map(|(input, output)| {
        let (before, after) = input.split_once('*').unzip();
        let middle = move |port: &Port| Some(port.name().strip_prefix(before?)?.strip_suffix(after?)?.to_owned());
        model.inputs().iter().filter_map(move |port| Some((port.name(), output.replacen('*', &middle(port)?, 1))))
    });
    let pairs = Vec::from_iter(pairs);
    anyhow::ensure!(!pairs.is_empty(), "--carry {text:?} matches no input");
    Ok(pairs.into_iter().fold(build, |build, (input, output)| build.carry(input, output)))
}

impl FixedInputs {
    fn files(&self, model: &Model) -> Vec<PathBuf> {
        let sources = self.values.iter().filter_map(|text| Some(ports::split_assignment(text, model).ok()?.1));
        sources.filter(|source| is_file_name(source)).map(PathBuf::from).collect()
    }

    fn apply(&self, mut build: Build, model: &Model) -> Result<Build> {
        for text in &self.shapes {
            let (port, sizes) = ports::split_assignment(text, model)?;
            build = build.shape(port.name(), shape(port, sizes).with_context(|| format!("in --shape {text:?}"))?);
        }
        for text in &self.values {
            let (port, source) = ports::split_assignment(text, model)?;
            build = build.value(port.name(), value(port, source).with_context(|| format!("in --value {text:?}"))?);
        }
        Ok(build)
    }
}

fn assignment(text: &str) -> Result<String, &'static str> {
    if text.contains('=') { Ok(text.into()) } else { Err("expected an input's name, then = and what is given for it") }
}

/// Sizes are separated by commas, or else by `x`. The name of an input's only size may hold an `x`.
fn shape(port: &Port, text: &str) -> Result<Vec<Dim>> {
    let is_numbers = text.bytes().all(|it| it == b'x' || it.is_ascii_digit()) && text != "x";
    let is_single = port.shape().is_some_and(|declared| declared.len() == 1) && !is_numbers;
    let dim = |size: &str| match size.trim() {
        "?" | "-1" => Ok(Dim::Open),
        name if name.starts_with(|c: char| c.is_alphabetic() || c == '_') => Ok(Dim::Named(name.into())),
        number => number.parse().map(Dim::Fixed).map_err(|_| anyhow!("{number:?} is neither a size nor a name")),
    };
    text.split_terminator(if is_single || text.contains(',') { ',' } else { 'x' }).map(dim).collect()
}

fn is_file_name(text: &str) -> bool {
    [".npy", ".pb"].iter().any(|extension| text.to_ascii_lowercase().ends_with(extension))
}

fn value(port: &Port, text: &str) -> Result<Tensor<'static>> {
    if is_file_name(text) {
        return inputs::read(port, Path::new(text))?.0.as_tensor().cloned().context("the file holds no tensor");
    }
    let element = port.element_type().context("the model declares no element type for it")?;
    let mut bytes = Vec::new();
    for number in text.split_terminator(',').map(str::trim) {
        let bits = bits(element, number).with_context(|| format!("{number:?} is no {element}"))?;
        bytes.extend(&bits.to_le_bytes()[..element.size()]);
    }
    let count = bytes.len() / element.size();
    let fixed = |dim: &Dim| if let Dim::Fixed(size) = dim { Some(*size) } else { None };
    let declared: Option<Vec<usize>> = port.shape().and_then(|dims| dims.iter().map(fixed).collect());
    let shape = declared.unwrap_or(vec![count]);
    ensure!(
        shape.iter().try_fold(1, |n: usize, &size| n.checked_mul(size)) == Some(count),
        "{port} cannot hold {count}"
    );
    Ok(Tensor::from_bytes(element, &shape, &bytes)?.into_owned())
}

fn bits(element: ElementType, number: &str) -> Option<u64> {
    let (whole, width) = (number.parse::<i128>().ok(), 8 * element.size());
    let within = |range: std::ops::Range<i128>| whole.filter(|it| range.contains(it)).map(|it| it as u64);
    match element {
        ElementType::Bool => number.parse::<bool>().ok().map(u64::from).or(within(0..2)),
        ElementType::F64 => number.parse().ok().map(f64::to_bits),
        ElementType::F16 | ElementType::BF16 | ElementType::F32 => Some(made_up::bits(element, number.parse().ok()?)),
        ElementType::I8 | ElementType::I16 | ElementType::I32 | ElementType::I64 => {
            within(-(1 << (width - 1))..1 << (width - 1))
        }
        ElementType::U8 | ElementType::U16 | ElementType::U32 | ElementType::U64 => within(0..1 << width),
        _ => None,
    }
}
