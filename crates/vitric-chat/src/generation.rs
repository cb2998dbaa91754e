//! The text of one generation, piece by piece.

use tokenizers::{DecodeOptions, DecodeStream};

use crate::sampler::Sampler;
use crate::{Error, LanguageModel, Result};

/// Why a generation is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// The model has given one of its end tokens.
    Finished,
    /// It has made as many tokens as were allowed.
    TokenLimit,
    /// The model's context holds no more.
    ContextFull,
    /// An error has ended it.
    Failed,
}

pub(crate) struct Progress {
    /// The prompt's, and then the new ones.
    pub tokens: Vec<u32>,
    pub tokens_left: usize,
    pub sampler: Sampler,
    pub text: DecodeStream,
    pub ending: Option<Ending>,
}

/// Gives the new text in pieces of whole characters. The model runs as they are asked for.
#[must_use]
pub struct Generation<'m> {
    pub(crate) model: &'m mut LanguageModel,
}

impl Generation<'_> {
    /// Like [`Iterator::next`], but fails with [`Cancelled`](vitric::ErrorKind::Cancelled) once `stop` returns true,
    /// which it is asked about once a millisecond.
    pub fn next_until(&mut self, mut stop: impl FnMut() -> bool) -> Option<Result<String>> {
        while self.ending().is_none() {
            match self.step(&mut stop) {
                Ok(None) => {}
                Ok(Some(text)) => return Some(Ok(text)),
                Err(error) => {
                    self.model.progress.as_mut()?.ending = Some(Ending::Failed);
                    return Some(Err(error));
                }
            }
        }
        None
    }

    /// `None` while there may be more text.
    pub fn ending(&self) -> Option<Ending> {
        match &self.model.progress {
            None => Some(Ending::Finished),
            Some(Progress { ending: Some(ending), .. }) => Some(*ending),
            Some(progress) if progress.tokens_left == 0 => Some(Ending::TokenLimit),
            Some(progress) => (progress.tokens.len() > self.model.context).then_some(Ending::ContextFull),
        }
    }

    /// Makes one token, which need not complete a character.
    fn step(&mut self, stop: impl FnMut() -> bool) -> Result<Option<String>> {
        let LanguageModel { decoder, progress: Some(progress), tokenizer, end_tokens, .. } = self.model else {
            return Ok(None);
        };
        let token = progress.sampler.choose(decoder.predict(&progress.tokens, stop)?, &progress.tokens)?;
        if end_tokens.contains(&token) {
            progress.ending = Some(Ending::Finished);
            return Ok(None);
        }
        progress.tokens.push(token);
        progress.tokens_left -= 1;
        // A stray byte can spoil the characters before it, which have been given out. The text goes on from here.
        let text = progress.text.step(&[token]).or_else(|_| {
            progress.text = tokenizer.decode_stream(Vec::new(), DecodeOptions::default());
            progress.text.step(&[token])
        });
        text.map_err(|error| Error::model(format!("the tokenizer cannot decode the token {token}: {error}")))
    }
}

impl Iterator for Generation<'_> {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_until(|| false)
    }
}
