//! Portable C99 from kernel IR, with the types that layout recovery has found.

mod code;
mod control;
mod data;
mod file;
mod function;
mod helpers;
mod interface;
mod memory;
mod operations;
#[cfg(all(test, unix))]
mod tests;
mod uses;

use std::io::{self, Write};

use vitric_kernel::{Export, FunctionId};
use vitric_recover::Listing;

pub(crate) use self::data::strings;
use self::file::File;
pub use self::interface::describe;
use crate::text::Identifiers;
use crate::{Signature, Weights};

/// All that goes into a model's C file, besides the weights.
pub struct Source<'a> {
    pub signature: &'a Signature,
    pub messages: &'a [String],
    /// The name of the header's file.
    pub header: &'a str,
    pub exports: &'a [Export],
    pub programs: &'a [FunctionId],
    /// Of a subject that [`describe`] has described.
    pub listing: &'a Listing,
}

/// As near to a name as an identifier in lower case can be.
pub fn identifier(name: &str) -> String {
    Identifiers::default().for_name(&name.to_ascii_lowercase())
}

pub fn source(source: Source<'_>, weights: &mut Weights, out: &mut dyn Write) -> io::Result<()> {
    let Source { signature, messages, header, exports, programs, listing } = source;
    let own = ["inputs", "outputs", "workspace", "run", "release", "signature", "messages", "message"];
    let shared = ["host", "task", "host_create", "host_destroy", "read_weights"];
    let taken = own.iter().map(|it| format!("{}_{it}", signature.name)).chain(shared.map(|it| format!("vitric_{it}")));
    let mut file = File::new(listing, signature.weights_file.is_none(), taken);
    (file.plans, file.hints) = (programs.to_vec(), interface::size_names(signature).collect());

    let functions = file.functions(exports.len() + exports.iter().filter_map(|it| it.on_failure).count());
    let paragraph = |text: String| if text.is_empty() { text } else { text + "\n" };
    let parts = [
        ("header", header.to_owned()),
        ("structs", file.structs()),
        ("helpers", paragraph(file.helpers.definitions())),
        ("functions", functions),
        ("gates", interface::gates(&file, signature, exports)),
        ("json", strings(&[signature.to_json()])),
        ("statuses", strings(&[messages, &[String::new()]].concat())),
    ];
    let parts = parts.each_ref().map(|(name, text)| (*name, text.as_str()));
    let (before, after) = include_str!("model.c").split_once("$tables").expect("the template has a place for them");
    out.write_all(signature.fill(before, &parts).as_bytes())?;
    let postponed = file.declare_tables(weights, out)?;
    out.write_all(signature.fill(after, &parts).as_bytes())?;
    postponed.into_iter().try_for_each(|number| file.define_table(number, weights, out))
}
