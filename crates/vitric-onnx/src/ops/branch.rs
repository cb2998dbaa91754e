//! If. A branch that is not taken need not even be valid for the shapes at hand.

use super::prelude::*;
use crate::import::Packing;

pub fn expand(b: &Builder, node: &Node) -> Result<Vec<Item>> {
    let (condition, then, otherwise) = (node.input(0)?, node.required("then_branch")?, node.required("else_branch")?);
    ensure!(b.dtype(condition) == DType::Bool, "the condition must be bool, found {}", b.dtype(condition));
    if let Some(holds) = b.truth(condition) {
        return node.inline(if holds { then } else { otherwise });
    }
    let build = |body| {
        let mut items = Vec::new();
        match b.branch(|| node.run(body, vec![]).map(|results| items = results).map(|()| vec![])) {
            // This says nothing against the branch, which another attempt may be able to build.
            Err(error) if b.lacks_data() && b.can_ask_for_data() => Err(error),
            region => Ok(region.map(|region| (region, items))),
        }
    };
    let ((then, firsts), (otherwise, seconds)) = match (build(then)?, build(otherwise)?) {
        (Ok(then), Ok(otherwise)) => (then, otherwise),
        (Err(error), Err(_)) => return Err(error),
        // The fault becomes that of a run which takes this branch.
        (Ok(_), Err(error)) => return b.assert(condition, &error.0).and_then(|()| node.run(then, vec![])),
        (Err(error), Ok(_)) => return b.assert(b.not(condition)?, &error.0).and_then(|()| node.run(otherwise, vec![])),
    };
    ensure!(firsts.len() == seconds.len(), "its branches give {} and {} outputs", firsts.len(), seconds.len());
    let packings =
        firsts.iter().zip(&seconds).map(|(first, second)| Packing::of(b, first).join(&Packing::of(b, second)));
    let packings = packings.collect::<Result<Vec<_>>>()?;
    b.extend_branch(then, |_| Packing::flatten_all(b, &packings, &firsts))?;
    b.extend_branch(otherwise, |_| Packing::flatten_all(b, &packings, &seconds))?;
    Ok(Packing::rebuild_all(&packings, &b.join(condition, then, otherwise)?))
}
