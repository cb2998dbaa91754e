//! CDist and MurmurHash3, which skl2onnx writes for neighbours and for hashed features.

use vitric_text::TextOp;

use crate::ops::prelude::*;

/// Between each row of one matrix and each of another.
pub fn distances(b: &Builder, node: &Node) -> Result<Value> {
    let [x, y] = node.inputs()?;
    let squares = crate::ops::ml::squared_distances(b, x, y)?;
    if node.choice("metric", &[("sqeuclidean", false), ("euclidean", true)])? { b.sqrt(squares) } else { Ok(squares) }
}

/// The form with 32 bits, of a string's UTF-8 or of a number's bytes.
pub fn murmur(b: &Builder, node: &Node) -> Result<Value> {
    let (x, seed) = (node.input(0)?, node.get_or::<i64>("seed", 0)? as u32);
    let hash = match b.dtype(x).bytes() {
        _ if b.dtype(x) == DType::Text => b.text(TextOp::Murmur(seed), &[x])?,
        4 => of_words(b, &[b.bitcast(x, DType::U32)?], seed)?,
        8 => {
            let bits = b.bitcast(x, DType::U64)?;
            of_words(b, &[b.cast(bits, DType::U32)?, b.cast(b.shift_right(bits, 32)?, DType::U32)?], seed)?
        }
        _ => bail!("it takes strings and numbers of 32 or 64 bits, not {}", b.dtype(x)),
    };
    if node.get_or("positive", true)? { Ok(hash) } else { b.bitcast(hash, DType::I32) }
}

fn of_words(b: &Builder, words: &[Value], seed: u32) -> Result<Value> {
    let rotated = |x, bits: i64| b.or(b.shift_left(x, bits)?, b.shift_right(x, 32 - bits)?);
    let folded = |x, bits: i64| b.xor(x, b.shift_right(x, bits)?);
    let absorb = |hash, &word: &Value| {
        let mixed = b.mul(rotated(b.mul(word, 0xcc9e_2d51_i64)?, 15)?, 0x1b87_3593)?;
        b.add(b.mul(rotated(b.xor(hash, mixed)?, 13)?, 5)?, 0xe654_6b64_i64)
    };
    let hash = b.xor(words.iter().try_fold(b.typed(i64::from(seed), DType::U32)?, absorb)?, 4 * words.len() as i64)?;
    folded(b.mul(folded(b.mul(folded(hash, 16)?, 0x85eb_ca6b_i64)?, 13)?, 0xc2b2_ae35_i64)?, 16)
}
