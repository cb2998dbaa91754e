//! Text in, text out: runs a language model that onnxruntime-genai's builder or optimum's exporter has written.
//!
//! ```no_run
//! use vitric_chat::{LanguageModel, Message, Sampling};
//!
//! let mut model = LanguageModel::open("smollm2", &vitric::Options::new())?;
//! for text in model.reply(&[Message::user("Why is the sky blue?")], &Sampling::new().max_tokens(200))? {
//!     print!("{}", text?);
//! }
//! # Ok::<(), vitric_chat::Error>(())
//! ```
#![deny(missing_docs)]

mod decoder;
mod error;
mod folder;
mod generation;
mod model;
mod ports;
mod sampler;
mod sampling;
mod speed;
mod template;

pub use error::{Error, Result};
pub use generation::{Ending, Generation};
pub use model::LanguageModel;
pub use sampling::Sampling;
pub use speed::Speed;
pub use template::Message;
