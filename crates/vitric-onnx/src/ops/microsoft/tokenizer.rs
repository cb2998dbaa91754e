//! Tokenizer.

use vitric_graph::Tensor;
use vitric_text::{Splitter, Tokens};

use crate::ops::prelude::*;
use crate::ops::text::pattern;

/// For the start and the end of a text.
pub const MARKS: [&str; 2] = ["\x02", "\x03"];

pub fn expand(b: &Builder, node: &Node) -> Result<Value> {
    let tokens = match (node.get::<&[String]>("separators")?, node.get("tokenexp")?) {
        (Some([only]), _) if only.is_empty() => Tokens::Characters,
        (Some(all @ [_, ..]), _) => Tokens::Between(all.iter().map(|it| pattern(it)).collect::<Result<_>>()?),
        (_, Some(".")) => Tokens::Characters,
        (_, None | Some("")) => bail!("it needs separators or a tokenexp"),
        (_, Some(expression)) => Tokens::Matching(pattern(expression)?),
    };
    let shortest: i64 = node.required("mincharnum")?;
    ensure!(shortest == 1 || (shortest > 1 && tokens != Tokens::Characters), "mincharnum cannot be {shortest} here");
    let text = |string| b.constant(Tensor::scalar(node.text(string)));
    let (x, filler) = (node.input(0)?, text(node.required("pad_value")?));
    let [tokens, counts] = b.split_text(Splitter::Tokens(tokens, shortest as usize), x, filler)?;
    if !node.required::<bool>("mark")? {
        return Ok(tokens);
    }
    // Where no text has a token, none gets marks either.
    let axis = b.rank(x);
    let room = b.size(tokens, axis).minimum(1);
    let padded = b.pad_axis(tokens, axis, &room, &room, filler)?;
    let (place, end) = (b.iota_along(&b.shape(padded), axis)?, b.add(b.unsqueeze(counts, &[axis])?, 1)?);
    b.select(b.equal(place, 0)?, text(MARKS[0]), b.select(b.equal(place, end)?, text(MARKS[1]), padded)?)
}
