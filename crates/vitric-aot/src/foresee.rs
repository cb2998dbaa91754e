//! The graphs that prepare a session for calls which it has not seen.

use vitric_compile::{Compiler, Effort, ErrorKind, Result};
use vitric_onnx::{Imported, Port};

use crate::inputs::{Given, Inputs};
use crate::versions::Search;

/// In the order in which a call should try them. `None` for a model that cannot be imported without a call.
pub fn foreseen_graphs(compiler: &Compiler, given: &Given) -> Result<Option<Vec<Imported>>> {
    let model = &compiler.model;
    let declared = match Inputs::new(model, given) {
        Err(refusal) if refusal.kind == ErrorKind::Unsupported => return Ok(None),
        _ if model.inputs().iter().any(Port::is_optional) => return Ok(None),
        declared => declared?,
    };
    let search = Search { may_resume: true, ..Search::new(compiler, &declared) };
    // Each value of a flag gets programs of its own, as it would from a call.
    let mut variants = search.with_each_flag();
    if variants.is_empty() {
        variants.push(declared.clone());
    }
    let mut graphs = Vec::new();
    for variant in &variants {
        let Ok((inputs, first)) = Search { inputs: variant, ..search }.start() else { return Ok(None) };
        let search = Search { inputs: &inputs, ..search };
        let single_rows =
            if compiler.settings.effort == Effort::O0 { Vec::new() } else { search.for_single_rows(&first) };
        graphs.extend(single_rows.into_iter().chain(search.run_from(first)).map(|version| version.imported));
    }
    Ok(Some(graphs))
}
