//! What a program can ask its host to do with strings.

use std::fmt;

use crate::{Case, Locale, Notation, Pattern, Splitter, Tokens};

/// Each works element by element on operands of one shape, unless it says otherwise.
#[derive(Debug, PartialEq, Eq, Hash)]
pub enum TextOp {
    Concat,
    /// Gives a byte: whether the whole string matches.
    Matches(Pattern),
    ChangeCase(Case, Locale),
    /// Gives two `u32` along one more axis: where the run keeps the pieces, and how many there are.
    Split(Splitter),
    /// Takes those pairs and a single string. Gives the pieces along the last axis, and that string behind them.
    Pieces,
    /// Gives a `u32` that orders as the string does among all of the operand's.
    Rank,
    /// Gives MurmurHash3's `u32` for this seed.
    Murmur(u32),
    Format(Notation),
    Parse(Notation),
}

impl TextOp {
    /// What it needs that compiled files lack.
    pub fn purpose(&self) -> &'static str {
        match self {
            TextOp::Concat => "joins strings",
            TextOp::Matches(_) | TextOp::Split(Splitter::Tokens(Tokens::Matching(_) | Tokens::Between(_), _)) => {
                "matches a regular expression"
            }
            TextOp::ChangeCase(..) => "changes the case of strings",
            TextOp::Split(_) | TextOp::Pieces => "splits strings",
            TextOp::Rank => "sorts strings",
            TextOp::Murmur(_) => "hashes strings",
            TextOp::Format(_) | TextOp::Parse(_) => "converts between strings and numbers",
        }
    }

    /// A name and its arguments.
    fn words(&self) -> Vec<String> {
        let word = |it: &dyn fmt::Debug| format!("{it:?}");
        let (name, arguments) = match self {
            TextOp::Concat => ("concat", vec![]),
            TextOp::Matches(pattern) => ("matches", vec![pattern.source().into()]),
            TextOp::ChangeCase(case, locale) => ("case", vec![word(case), word(locale)]),
            TextOp::Split(Splitter::Delimiter(delimiter, most)) => ("split", vec![word(most), delimiter.clone()]),
            TextOp::Split(Splitter::Tokens(tokens, shortest)) => {
                let (name, patterns) = match tokens {
                    Tokens::Characters => ("characters", &[][..]),
                    Tokens::Matching(pattern) => ("matching", std::slice::from_ref(pattern)),
                    Tokens::Between(patterns) => ("between", &patterns[..]),
                };
                (name, [word(shortest)].into_iter().chain(patterns.iter().map(|it| it.source().into())).collect())
            }
            TextOp::Pieces => ("pieces", vec![]),
            TextOp::Rank => ("rank", vec![]),
            TextOp::Murmur(seed) => ("murmur", vec![word(seed)]),
            TextOp::Format(notation) => ("format", vec![word(notation)]),
            TextOp::Parse(notation) => ("parse", vec![word(notation)]),
        };
        [name.into()].into_iter().chain(arguments).collect()
    }

    /// From the list that it prints as.
    pub fn from_words(words: &[String]) -> Result<Self, String> {
        const NOTATIONS: [Notation; 4] = [Notation::Signed, Notation::Unsigned, Notation::General, Notation::Fixed];
        const LOCALES: [Locale; 3] = [Locale::Unicode, Locale::Ascii, Locale::Turkic];
        let number = |word: &str| word.parse::<usize>().map_err(|_| format!("{word:?} is no count"));
        let tokens = |tokens, shortest| Ok::<_, String>(TextOp::Split(Splitter::Tokens(tokens, number(shortest)?)));
        Ok(match Vec::from_iter(words.iter().map(String::as_str))[..] {
            ["concat"] => TextOp::Concat,
            ["matches", pattern] => TextOp::Matches(Pattern::new(pattern)?),
            ["case", case, locale] => {
                TextOp::ChangeCase(find([Case::Lower, Case::Upper], case)?, find(LOCALES, locale)?)
            }
            ["split", most, delimiter] => TextOp::Split(Splitter::Delimiter(delimiter.into(), number(most)?)),
            ["characters", shortest] => tokens(Tokens::Characters, shortest)?,
            ["matching", shortest, pattern] => tokens(Tokens::Matching(Pattern::new(pattern)?), shortest)?,
            ["between", shortest, ref patterns @ ..] => tokens(
                Tokens::Between(patterns.iter().copied().map(Pattern::new).collect::<Result<_, _>>()?),
                shortest,
            )?,
            ["pieces"] => TextOp::Pieces,
            ["rank"] => TextOp::Rank,
            ["murmur", seed] => TextOp::Murmur(number(seed)? as u32),
            ["format", notation] => TextOp::Format(find(NOTATIONS, notation)?),
            ["parse", notation] => TextOp::Parse(find(NOTATIONS, notation)?),
            _ => return Err(format!("{words:?} is no operation on text")),
        })
    }
}

fn find<T: fmt::Debug>(all: impl IntoIterator<Item = T>, word: &str) -> Result<T, String> {
    all.into_iter().find(|it| format!("{it:?}") == word).ok_or_else(|| format!("unknown word {word:?}"))
}

impl fmt::Display for TextOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "text {:?}", self.words())
    }
}
