//! The ways to cut a string into pieces.

use std::ops::Range;

use crate::Pattern;

#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Splitter {
    /// At each delimiter, or at each run of white space if that is empty; but at most so many times.
    Delimiter(String, usize),
    /// Those tokens that have at least so many characters.
    Tokens(Tokens, usize),
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Tokens {
    Characters,
    Matching(Pattern),
    /// What is left once each pattern in turn has cut the pieces further.
    Between(Vec<Pattern>),
}

impl Splitter {
    /// Appends where each piece lies.
    pub fn split(&self, text: &str, pieces: &mut Vec<Range<usize>>) {
        let place = |piece: &str| {
            let start = piece.as_ptr().addr() - text.as_ptr().addr();
            start..start + piece.len()
        };
        let mut emit = |piece: &str| pieces.push(place(piece));
        match self {
            _ if text.is_empty() => {}
            Splitter::Delimiter(delimiter, most) if delimiter.is_empty() => at_spaces(text, *most, &mut emit),
            Splitter::Delimiter(delimiter, most) => text.splitn(most.saturating_add(1), delimiter).for_each(emit),
            Splitter::Tokens(Tokens::Characters, _) => text.split_inclusive(|_| true).for_each(emit),
            Splitter::Tokens(Tokens::Matching(pattern), shortest) => matching(text, pattern, *shortest, &mut emit),
            Splitter::Tokens(Tokens::Between(patterns), shortest) => {
                let pieces = patterns.iter().fold(vec![text], |pieces, pattern| between(&pieces, pattern, *shortest));
                pieces.into_iter().for_each(emit);
            }
        }
    }
}

fn is_long(token: &str, shortest: usize) -> bool {
    token.chars().take(shortest).count() == shortest
}

fn at_spaces(text: &str, most: usize, emit: &mut impl FnMut(&str)) {
    let mut rest = text.trim();
    for _ in 0..most {
        let Some((piece, after)) = rest.split_once(char::is_whitespace) else { break };
        emit(piece);
        rest = after.trim_start();
    }
    if !rest.is_empty() {
        emit(rest);
    }
}

fn matching(text: &str, pattern: &Pattern, shortest: usize, emit: &mut impl FnMut(&str)) {
    let mut start = 0;
    while let Some(found) = pattern.find(text, start).filter(|found| found.start < text.len()) {
        start = text.ceil_char_boundary(found.start + 1);
        if is_long(&text[found.clone()], shortest.max(1)) {
            start = found.end;
            emit(&text[found]);
        }
    }
}

fn between<'a>(texts: &[&'a str], pattern: &Pattern, shortest: usize) -> Vec<&'a str> {
    let mut pieces = Vec::new();
    for text in texts {
        let mut start = 0;
        while start < text.len() {
            let separator = pattern.find(text, start).unwrap_or(text.len()..text.len());
            pieces.extend(Some(&text[start..separator.start]).filter(|piece| is_long(piece, shortest)));
            // An empty separator takes the next character with it, as in onnxruntime.
            start = text.ceil_char_boundary(separator.end.max(separator.start + 1));
        }
    }
    pieces
}
