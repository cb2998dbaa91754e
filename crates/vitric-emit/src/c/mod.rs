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
#[cfg(test)]
mod tests;
mod uses;

use vitric_kernel::{Export, FunctionId};
use vitric_recover::Listing;

use self::file::File;
pub use self::interface::describe;
use crate::Signature;
use crate::text::Identifiers;

/// All that goes into a model's C file.
pub struct Source<'a> {
    pub signature: &'a Signature,
    pub messages: &'a [String],
    /// The name of the header's file.
    pub header: &'a str,
    pub exports: &'a [Export],
    pub programs: &'a [FunctionId],
    /// Of a subject that [`describe`] has described.
    pub listing: &'a Listing,
    /// Unless they are in a file of their own.
    pub weights: Option<&'a [u8]>,
}

/// As near to a name as an identifier in lower case can be.
pub fn identifier(name: &str) -> String {
    Identifiers::default().for_name(&name.to_ascii_lowercase())
}

pub fn source(Source { signature, messages, header, exports, programs, listing, weights }: Source<'_>) -> String {
    let own = ["inputs", "outputs", "workspace", "run", "release", "signature", "messages", "message"];
    let shared = ["host", "task", "host_create", "host_destroy", "read_weights"];
    let taken = own.iter().map(|it| format!("{}_{it}", signature.name)).chain(shared.map(|it| format!("vitric_{it}")));
    let mut file = File::new(listing, weights, taken);
    (file.plans, file.hints) = (programs.to_vec(), interface::size_names(signature).collect());

    let functions = file.functions(exports.len() + exports.iter().filter_map(|it| it.on_failure).count());
    let (declarations, definitions) = file.tables();
    let paragraph = |text: String| if text.is_empty() { text } else { text + "\n" };
    let parts = [
        ("header", header.to_owned()),
        ("structs", file.structs()),
        ("tables", paragraph(declarations)),
        ("helpers", paragraph(file.helpers.definitions())),
        ("functions", functions),
        ("gates", interface::gates(&file, signature, exports)),
        ("json", data::strings(&[signature.to_json()])),
        ("statuses", data::strings(&[messages, &[String::new()]].concat())),
        ("values", definitions),
    ];
    signature.fill(include_str!("model.c"), &parts.each_ref().map(|(name, text)| (*name, text.as_str())))
}
