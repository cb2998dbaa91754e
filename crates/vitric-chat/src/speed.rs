//! Measures how fast a model reads and writes.

use std::time::{Duration, Instant};

use vitric::Profile;

use crate::sampler::likeliest;
use crate::{LanguageModel, Result};

/// Enough for each program that a generation needs to be compiled.
const WARM_UP_TOKENS: usize = 3;
/// Tokens are made up below this, which any vocabulary reaches.
const MADE_UP_TOKENS: u32 = 100;

/// The time that some tokens took.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Speed {
    /// How many tokens there were.
    pub tokens: usize,
    /// For all of them.
    pub time: Duration,
    /// Of the last run, if [`Options::profile`](vitric::Options::profile) asked for that.
    pub profile: Option<Profile>,
}

impl Speed {
    /// The rate.
    pub fn tokens_per_second(&self) -> f64 {
        self.tokens as f64 / self.time.as_secs_f64()
    }
}

fn made_up(count: usize) -> Vec<u32> {
    (0..MADE_UP_TOKENS).cycle().take(count).collect()
}

impl LanguageModel {
    /// Times a made-up prompt into an empty cache, up to the choice of the first new token. It runs once before that,
    /// so that nothing is compiled meanwhile.
    pub fn time_prompt(&mut self, tokens: usize) -> Result<Speed> {
        self.require_room(tokens)?;
        let prompt = made_up(tokens.max(1));
        likeliest(self.decoder.predict(&prompt, || false)?)?;
        self.decoder.forget_from(0)?;
        let start = Instant::now();
        likeliest(self.decoder.predict(&prompt, || false)?)?;
        Ok(Speed { tokens: prompt.len(), time: start.elapsed(), profile: self.decoder.profile.clone() })
    }

    /// Times tokens that are made one at a time, each the likeliest, after so many made-up ones. An end token does not
    /// end them. At least two are cached, since a cache of none and one of one would each be a program of its own.
    pub fn time_generation(&mut self, cached: usize, tokens: usize) -> Result<Speed> {
        let cached = cached.max(2);
        self.require_room(cached.saturating_add(tokens.max(WARM_UP_TOKENS)))?;
        self.decoder.forget_from(0)?;
        let mut text = made_up(cached);
        text.push(likeliest(self.decoder.predict(&text, || false)?)?.0);
        let mut generate = |count: usize| -> Result<Duration> {
            text.truncate(cached + 1);
            let start = Instant::now();
            for _ in 0..count {
                text.push(likeliest(self.decoder.predict(&text, || false)?)?.0);
            }
            Ok(start.elapsed())
        };
        let time = generate(WARM_UP_TOKENS).and_then(|_| generate(tokens))?;
        Ok(Speed { tokens, time, profile: self.decoder.profile.clone() })
    }
}
