//! Shared libraries and object files, written with no linker.

mod directory;
mod object_file;
mod read;
mod shared;

use std::io::{self, Write};
use std::ops::Range;

use vitric_kernel::Export;
use vitric_machine::Library;

pub use object_file::object_file;
pub use read::{Loadable, read_library};
pub use shared::shared_library;

use crate::{Signature, Weights};

/// Of code, as the back end asks, and of weights.
const CACHE_LINE: usize = 64;
const STATE: [u8; 8] = [0; 8];

/// What either kind of file holds, besides the weights.
pub struct Contents<'a> {
    pub signature: &'a Signature,
    /// For each status.
    pub messages: &'a [String],
    pub library: &'a Library,
    pub exports: &'a [Export],
    /// Of each function, for profilers and debuggers.
    pub names: &'a [String],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Code,
    Texts,
}

struct Symbol {
    name: String,
    part: Part,
    range: Range<usize>,
    is_global: bool,
}

/// The signature and the messages, as C strings.
struct Texts {
    bytes: Vec<u8>,
    signature: Range<usize>,
    messages: Range<usize>,
}

impl Contents<'_> {
    /// The size of the weights' section.
    fn weights_bytes(&self) -> usize {
        let is_inside = self.signature.weights_file.is_none();
        if is_inside { self.signature.weights_bytes as usize } else { Weights::ELSEWHERE.len() }
    }

    fn write_weights(&self, weights: &mut Weights, out: &mut dyn Write) -> io::Result<()> {
        if self.signature.weights_file.is_none() { weights.copy_to(out) } else { out.write_all(Weights::ELSEWHERE) }
    }

    fn texts(&self) -> Texts {
        let signature = self.signature.to_json() + "\0";
        let messages: String =
            self.messages.iter().map(|it| it.replace('\0', "\\0") + "\0").chain(["\0".into()]).collect();
        let (middle, bytes) = (signature.len(), (signature + &messages).into_bytes());
        Texts { signature: 0..middle, messages: middle..bytes.len(), bytes }
    }

    /// The local ones come first.
    fn symbols(&self, texts: &Texts) -> Vec<Symbol> {
        let prefix = &self.signature.name;
        let local = |(name, range): (&String, &Range<usize>)| Symbol {
            name: format!("{prefix}.{name}"),
            part: Part::Code,
            range: range.clone(),
            is_global: false,
        };
        let gates = self.exports.iter().zip(&self.library.gates).map(|(it, range)| (it.name, Part::Code, range));
        let data = [("signature", Part::Texts, &texts.signature), ("messages", Part::Texts, &texts.messages)];
        let global = |(name, part, range): (&str, Part, &Range<usize>)| Symbol {
            name: format!("{prefix}_{name}"),
            part,
            range: range.clone(),
            is_global: true,
        };
        self.names.iter().zip(&self.library.functions).map(local).chain(gates.chain(data).map(global)).collect()
    }
}
