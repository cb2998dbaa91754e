//! `vitric generate`

use std::io::{self, BufRead, IsTerminal, Write};

use anyhow::{Context, Result};
use clap::Args;
use vitric::ErrorKind;
use vitric_chat::{Ending, Generation, LanguageModel, Message, Sampling};

use crate::compilation::Compilation;
use crate::files::Files;
use crate::interrupt::{Interrupt, Interrupted};
use crate::note::note;
use crate::progress::while_doing;

const SAMPLING: &str = "Choosing tokens (by default as the model's configuration says)";

#[derive(Args)]
#[command(mut_arg("model", |it| it.value_name("FOLDER").help("A model's folder, with its tokenizer, or one .onnx file in it")))]
#[command(mut_arg("seed", |it| it.help("Makes the draws repeatable").help_heading(SAMPLING)))]
pub struct Arguments {
    /// What to answer. Without it, each line of the standard input is a turn in a conversation
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Instructions that go ahead of the conversation
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    system: Option<String>,
    /// Continue the prompt as it is, with no chat template, and write nothing but the new text
    #[arg(long, requires = "prompt", conflicts_with = "system")]
    raw: bool,
    /// The most tokens in an answer [default: as many as the context holds]
    #[arg(long, value_name = "N")]
    max_tokens: Option<usize>,
    /// Divides the logits. At 0, the likeliest token is always taken
    #[arg(long, value_name = "T", allow_negative_numbers = true, help_heading = SAMPLING)]
    temperature: Option<f64>,
    /// Draw only among the K likeliest tokens. 0 is no limit
    #[arg(long, value_name = "K", help_heading = SAMPLING)]
    top_k: Option<usize>,
    /// Draw only among the likeliest tokens that together have this probability
    #[arg(long, value_name = "P", allow_negative_numbers = true, help_heading = SAMPLING)]
    top_p: Option<f64>,
    #[command(flatten)]
    pub compilation: Compilation,
}

impl Arguments {
    fn sampling(&self) -> Sampling {
        let sampling = self.max_tokens.into_iter().fold(Sampling::new(), Sampling::max_tokens);
        let sampling = self.temperature.into_iter().fold(sampling, Sampling::temperature);
        let sampling = self.top_k.into_iter().fold(sampling, Sampling::top_k);
        let sampling = self.top_p.into_iter().fold(sampling, Sampling::top_p);
        self.compilation.seed.into_iter().fold(sampling, Sampling::seed)
    }
}

pub fn generate(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let (compilation, sampling, interrupt) = (&arguments.compilation, arguments.sampling(), Interrupt::new()?);
    let mut model =
        while_doing("Loading the model", || LanguageModel::open(&compilation.model, &compilation.options()))?;
    compilation.refuse_overwrites(model.session().model().paths(), Files::default())?;
    let mut messages = Vec::from_iter(arguments.system.iter().map(Message::system));
    if let Some(prompt) = &arguments.prompt {
        messages.push(Message::user(prompt));
        let generation =
            if arguments.raw { model.complete(prompt, &sampling) } else { model.reply(&messages, &sampling) };
        let ends_line = !arguments.raw || io::stdout().is_terminal();
        let (_, is_whole) = stream(generation?, &interrupt, ends_line, out)?;
        anyhow::ensure!(is_whole, Interrupted);
    } else {
        converse(&mut model, messages, &sampling, &interrupt, out)?;
    }
    compilation.report(&model.session().statistics())
}

/// At a terminal, Ctrl-C ends only the answer, and a turn that is refused only that turn.
fn converse(
    model: &mut LanguageModel,
    mut messages: Vec<Message>,
    sampling: &Sampling,
    interrupt: &Interrupt,
    out: &mut impl Write,
) -> Result<()> {
    let (mut lines, is_typed) = (io::stdin().lock().lines(), io::stdin().is_terminal());
    if is_typed {
        note("Ctrl-C stops an answer, and Ctrl-D ends the conversation.");
    }
    loop {
        if is_typed {
            io::stderr().write_all(b"> ")?;
        }
        let Some(line) = lines.next().transpose().context("cannot read the standard input")? else { return Ok(()) };
        let line = line.trim_start_matches('\u{feff}');
        if line.trim().is_empty() {
            continue;
        }
        messages.push(Message::user(line));
        match model.reply(&messages, sampling) {
            Err(error) if is_typed && error.kind() == ErrorKind::Value => {
                note(format_args!("error: {error}"));
                messages.pop();
            }
            generation => {
                let (answer, is_whole) = stream(generation?, interrupt, true, out)?;
                anyhow::ensure!(is_whole || is_typed, Interrupted);
                messages.push(Message::assistant(answer));
            }
        }
    }
}

/// Writes the text as it comes. Returns it, and whether the user let it end by itself.
fn stream(
    mut generation: Generation<'_>,
    interrupt: &Interrupt,
    ends_line: bool,
    out: &mut impl Write,
) -> Result<(String, bool)> {
    let (mut answer, watch) = (String::new(), interrupt.watch());
    while let Some(text) = (!watch.is_wanted()).then(|| generation.next_until(|| watch.is_wanted())).flatten() {
        if text.as_ref().is_err_and(|error| error.kind() == ErrorKind::Cancelled) {
            break;
        }
        let text = text?;
        out.write_all(text.as_bytes())?;
        out.flush()?;
        answer += &text;
    }
    if ends_line {
        writeln!(out)?;
    }
    if generation.ending() == Some(Ending::ContextFull) {
        note("note: the answer ends here, since the model's context is full");
    }
    Ok((answer, !watch.is_wanted()))
}
