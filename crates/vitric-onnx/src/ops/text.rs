//! The standard's operators on strings, and casts to and from them.

use vitric_graph::{Error, Literal, Tensor};
use vitric_text::{Case, Locale, Notation, Pattern, Splitter, TextOp};

use super::lookup::{Table, keys_of};
use super::prelude::*;

/// A vector of an attribute's strings.
pub fn tensor(node: &Node, strings: &[String]) -> Tensor {
    Tensor::from_literals(DType::Text, vec![strings.len()], strings.iter().map(|string| node.text(string)))
}

pub fn pattern(source: &str) -> Result<Pattern> {
    Pattern::new(source).map_err(Error)
}

pub fn concat(b: &Builder, node: &Node) -> Result<Value> {
    b.text(TextOp::Concat, &node.inputs::<2>()?)
}

pub fn full_match(b: &Builder, node: &Node) -> Result<Value> {
    b.text(TextOp::Matches(pattern(node.required("pattern")?)?), &[node.input(0)?])
}

pub fn split(b: &Builder, node: &Node) -> Result<[Value; 2]> {
    let most = node.get::<i64>("maxsplit")?.and_then(|most| most.try_into().ok()).unwrap_or(usize::MAX);
    let splitter = Splitter::Delimiter(node.get_or("delimiter", "")?.into(), most);
    b.split_text(splitter, node.input(0)?, b.constant(Tensor::scalar(node.text(""))))
}

pub fn normalize(b: &Builder, node: &Node) -> Result<Value> {
    let (mut x, locale) = (node.input(0)?, Locale::named(node.get_or("locale", "")?));
    let (stopwords, is_sensitive) =
        (node.get_or::<&[String]>("stopwords", &[])?, node.get_or("is_case_sensitive", false)?);
    if !stopwords.is_empty() {
        ensure!((1..=2).contains(&b.rank(x)), "expected one row of strings, found {}", b.ty(x));
        let row = b.reshape(x, &[b.size(x, b.rank(x) - 1)])?;
        let stops = if is_sensitive { are_among(b, node, row, stopwords) } else { are_like(b, row, stopwords, locale) };
        let kept = b.gather(row, &[b.positions_where(b.not(stops?)?)?])?;
        // Where none is left, there is one empty string.
        let kept = b.pad_axis(kept, 0, 0, b.size(kept, 0).maximum(1) - b.size(kept, 0), 0)?;
        x = b.along(kept, b.rank(x) - 1, b.rank(x))?;
    }
    let cases = [("NONE", None), ("LOWER", Some(Case::Lower)), ("UPPER", Some(Case::Upper))];
    node.choice("case_change_action", &cases)?.map_or(Ok(x), |case| b.text(TextOp::ChangeCase(case, locale), &[x]))
}

fn are_among(b: &Builder, node: &Node, x: Value, words: &[String]) -> Result<Value> {
    let keys = Vec::from_iter(words.iter().map(|word| node.text(word).to_i64()));
    let [no, yes] = [0, 1].map(|truth| Literal::from_i64(DType::Bool, truth));
    Table::new(keys.chunks(1).map(|key| (key, yes)), no).find(b, &[keys_of(b, x)?])
}

/// In any case.
fn are_like(b: &Builder, x: Value, words: &[String], locale: Locale) -> Result<Value> {
    let escaped = |word: &String| {
        let mut lower = String::new();
        Case::Lower.apply(locale, word, &mut lower);
        String::from_iter(lower.chars().map(|it| format!(r"\x{{{:x}}}", u32::from(it))))
    };
    let any = pattern(&Vec::from_iter(words.iter().map(escaped)).join("|"))?;
    b.text(TextOp::Matches(any), &[b.text(TextOp::ChangeCase(Case::Lower, locale), &[x])?])
}

/// As a 64-bit number of the kind that `to` is.
pub fn parse(b: &Builder, x: Value, to: DType) -> Result<Value> {
    b.text(TextOp::Parse(notation(to, Notation::General).0), &[x])
}

pub fn format(b: &Builder, x: Value, for_floats: Notation) -> Result<Value> {
    let (notation, wide) = notation(b.dtype(x), for_floats);
    b.text(TextOp::Format(notation), &[b.cast(x, wide)?])
}

fn notation(dtype: DType, for_floats: Notation) -> (Notation, DType) {
    match dtype {
        DType::U64 => (Notation::Unsigned, dtype),
        _ if dtype.is_integer() || dtype == DType::Bool => (Notation::Signed, DType::I64),
        _ => (for_floats, DType::F64),
    }
}
