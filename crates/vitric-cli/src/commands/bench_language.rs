//! `vitric bench` on a language model's folder.

use std::io::Write;

use anyhow::Result;
use clap::{Args, value_parser};
use serde_json::json;
use vitric_chat::LanguageModel;

use crate::compilation::Compilation;
use crate::profiling::{self, Runs};
use crate::progress::while_doing;

const PROMPT_TOKENS: u32 = 256;
const NEW_TOKENS: u32 = 128;

#[derive(Args)]
#[command(next_help_heading = "For a language model")]
pub struct Tokens {
    /// The tokens of a prompt, which goes into an empty cache [default: 256]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    prompt_tokens: Option<u32>,
    /// The tokens to generate, one at a time [default: 128]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    new_tokens: Option<u32>,
    /// The tokens that are in the cache when generation starts [default: the fewest, which is 2]
    #[arg(long, value_name = "N")]
    cached_tokens: Option<u32>,
}

impl Tokens {
    pub fn are_given(&self) -> bool {
        self.prompt_tokens.or(self.new_tokens).or(self.cached_tokens).is_some()
    }
}

pub fn bench_language(
    tokens: &Tokens,
    compilation: &Compilation,
    profiling: &profiling::Flags,
    as_json: bool,
    out: &mut impl Write,
) -> Result<()> {
    let mut model = while_doing("Loading the model", || {
        LanguageModel::open(&compilation.model, &profiling.apply(compilation.options()))
    })?;
    compilation.refuse_overwrites(model.session().model().paths(), profiling.with_own(Default::default()))?;
    let prompt =
        while_doing("Timing a prompt", || model.time_prompt(tokens.prompt_tokens.unwrap_or(PROMPT_TOKENS) as usize))?;
    let (cached, new) = (tokens.cached_tokens.unwrap_or(0), tokens.new_tokens.unwrap_or(NEW_TOKENS));
    let generation = while_doing("Timing new tokens", || model.time_generation(cached as usize, new as usize))?;

    let (session, [reads, writes]) = (model.session(), [&prompt, &generation].map(|it| it.tokens_per_second()));
    if as_json {
        let figures = json!({
            "prompt_tokens": prompt.tokens,
            "prompt_tokens_per_s": reads,
            "new_tokens": generation.tokens,
            "generation_tokens_per_s": writes,
            "threads": session.threads(),
        });
        writeln!(out, "{figures}")?;
    } else {
        writeln!(out, "{:12} {reads:12.1} tokens/s\n{:12} {writes:12.1} tokens/s", "prompt", "generation")?;
        writeln!(out, "{:12} {:12}", "threads", session.threads())?;
    }
    profiling.write(session, Runs([prompt.profile, generation.profile].into_iter().flatten().collect()))?;
    compilation.report(&session.statistics())
}
