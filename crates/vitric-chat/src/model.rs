//! A model with its tokenizer.

use std::path::Path;
use std::{fmt, panic, thread};

use tokenizers::{DecodeOptions, EncodeOptions, Override, Tokenizer};
use vitric::{ErrorKind, Options, Session};

use crate::decoder::Decoder;
use crate::folder::Folder;
use crate::generation::Progress;
use crate::sampler::Sampler;
use crate::{Error, Generation, Message, Result, Sampling, template};

/// A language model, and the cache of the text that it has last seen. A text that starts like that one costs only its
/// new part, so a conversation is simply sent whole on each turn.
pub struct LanguageModel {
    folder: Folder,
    pub(crate) decoder: Decoder,
    pub(crate) tokenizer: Tokenizer,
    pub(crate) end_tokens: Vec<u32>,
    pub(crate) context: usize,
    pub(crate) progress: Option<Progress>,
}

impl LanguageModel {
    /// Opens a folder with a model, its configuration and its `tokenizer.json`, and compiles for a first prompt. Where
    /// the folder has several models, `path` may name one of them.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let folder = Folder::open(path.as_ref())?;
        let (decoder, tokenizer) = thread::scope(|scope| {
            let tokenizer = scope.spawn(|| folder.tokenizer());
            let decoder = Decoder::open(&folder, options).and_then(|mut decoder| {
                // Any prompt but one of a single token has the same program.
                decoder.predict(&[0, 0], || false)?;
                decoder.forget_from(0).map(|()| decoder)
            });
            (decoder, tokenizer.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
        });
        let (decoder, tokenizer, mut end_tokens) = (decoder?, tokenizer?, folder.end_tokens());
        end_tokens.extend(folder.special_token("eos_token").and_then(|it| tokenizer.token_to_id(it)));
        let context = folder.context().unwrap_or(usize::MAX);
        Ok(Self { folder, decoder, tokenizer, end_tokens, context, progress: None })
    }

    /// The next answer in a conversation, which the model's chat template lays out.
    pub fn reply(&mut self, messages: &[Message], sampling: &Sampling) -> Result<Generation<'_>> {
        let tokens = self.encode(&template::render(&self.folder, messages)?, EncodeOptions::no_specials())?;
        self.start(tokens, Vec::new(), sampling)
    }

    /// What follows a text, with no template around it.
    pub fn complete(&mut self, text: &str, sampling: &Sampling) -> Result<Generation<'_>> {
        let tokens = self.encode(text, EncodeOptions::default())?;
        self.start(tokens.clone(), tokens, sampling)
    }

    /// Goes on with the latest generation, from where it was dropped.
    pub fn resume(&mut self) -> Generation<'_> {
        Generation { model: self }
    }

    /// The session that runs the model, for its statistics and reports.
    pub fn session(&self) -> &Session {
        &self.decoder.session
    }

    fn encode(&self, text: &str, mut options: EncodeOptions) -> Result<Vec<u32>> {
        (options.padding, options.truncation) = (Override::Off, Override::Off);
        let refusal = |error| Error::new(ErrorKind::Value, format!("the tokenizer cannot encode the prompt: {error}"));
        let encodings = self.tokenizer.encode(text, &options).wait().map_err(refusal)?;
        Ok(encodings.iter().flat_map(|it| it.ids()).copied().collect())
    }

    /// How a token is spelt may depend on those `before` it: a first word has no space.
    fn start(&mut self, tokens: Vec<u32>, before: Vec<u32>, sampling: &Sampling) -> Result<Generation<'_>> {
        if tokens.is_empty() {
            return Err(Error::new(ErrorKind::Value, "the prompt is empty, so the model has nothing to go on from"));
        }
        self.require_room(tokens.len())?;
        self.progress = Some(Progress {
            tokens,
            tokens_left: sampling.max_tokens.unwrap_or(usize::MAX),
            sampler: Sampler::new(sampling, &self.folder)?,
            text: self.tokenizer.decode_stream(before, DecodeOptions::default()),
            ending: None,
        });
        Ok(self.resume())
    }

    pub(crate) fn require_room(&self, tokens: usize) -> Result<()> {
        let message = || format!("the prompt has {tokens} tokens, but the model's context holds only {}", self.context);
        if tokens <= self.context { Ok(()) } else { Err(Error::new(ErrorKind::Value, message())) }
    }
}

impl fmt::Debug for LanguageModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LanguageModel").field("file", &self.folder.model_file).finish_non_exhaustive()
    }
}
