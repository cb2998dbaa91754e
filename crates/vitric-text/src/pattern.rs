//! Regular expressions in RE2's syntax, which the standard prescribes. Of the matches that start first, the longest counts.

use std::fmt::{self, Write};
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::OnceLock;

use regex_automata::meta::Regex;
use regex_automata::util::syntax;
use regex_automata::{Anchored, Input, MatchKind};

/// Tokens mostly lie close together, and to try a position costs less than to search.
const POSITIONS_TRIED: usize = 4;

pub struct Pattern {
    source: String,
    /// From a given start.
    longest: Regex,
    /// Finds that start.
    leftmost: OnceLock<Regex>,
}

fn compile(source: &str, kind: MatchKind) -> Result<Regex, String> {
    let (syntax, engines) = (syntax::Config::new().octal(true), Regex::config().match_kind(kind));
    Regex::builder().syntax(syntax).configure(engines).build(&translate(source)).map_err(|error| {
        let cause = error.syntax_error().map_or_else(|| "it is too large".into(), ToString::to_string);
        let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("the regular expression {source:?} is not valid: {cause}")
    })
}

impl Pattern {
    pub fn new(source: &str) -> Result<Self, String> {
        Ok(Self { source: source.into(), longest: compile(source, MatchKind::All)?, leftmost: OnceLock::new() })
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn matches_all_of(&self, text: &str) -> bool {
        self.end_from(text, 0) == Some(text.len())
    }

    /// The first match at or after `start`.
    pub fn find(&self, text: &str, start: usize) -> Option<Range<usize>> {
        let matched = |start: usize| Some(start..self.end_from(text, start)?);
        let further = text.ceil_char_boundary(start + POSITIONS_TRIED);
        (start..further).filter(|&at| text.is_char_boundary(at)).find_map(matched).or_else(|| {
            if further == text.len() {
                return matched(further);
            }
            let compiled = || compile(&self.source, MatchKind::LeftmostFirst).expect("it has compiled before");
            matched(self.leftmost.get_or_init(compiled).find(Input::new(text).range(further..))?.start())
        })
    }

    fn end_from(&self, text: &str, start: usize) -> Option<usize> {
        Some(self.longest.search_half(&Input::new(text).range(start..).anchored(Anchored::Yes))?.offset())
    }
}

/// From RE2's syntax to Rust's, whose classes go beyond ASCII, and in which more characters have a meaning.
fn translate(source: &str) -> String {
    let (mut translated, mut rest) = (String::new(), source);
    // Within a class, the length of the translation where its members start.
    let mut members: Option<usize> = None;
    let literal =
        |translated: &mut String, character: char| _ = write!(translated, r"\x{{{:x}}}", u32::from(character));
    while let Some(character) = take(&mut rest) {
        match (character, members) {
            ('\\', _) => match take(&mut rest) {
                Some('Q') => {
                    let quoted;
                    (quoted, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
                    quoted.chars().for_each(|it| literal(&mut translated, it));
                }
                Some(letter @ ('p' | 'P' | 'x')) if let Some((name, after)) = delimited(rest, "{", "}") => {
                    let negated = name.strip_prefix('^').map(|name| (if letter == 'p' { 'P' } else { 'p' }, name));
                    let (letter, name) = negated.unwrap_or((letter, name));
                    _ = write!(translated, r"\{letter}{{{name}}}");
                    rest = after;
                }
                Some(letter) if let Some(class) = ascii_class(letter) => translated.push_str(class),
                Some(other) if other.is_ascii_punctuation() => literal(&mut translated, other),
                other => translated.extend(['\\'].into_iter().chain(other)),
            },
            ('[', None) => {
                translated.push('[');
                translated.extend(rest.starts_with('^').then(|| take(&mut rest)).flatten());
                members = Some(translated.len());
            }
            ('[', Some(_)) if let Some((name, after)) = delimited(rest, ":", ":]") => {
                _ = write!(translated, "[:{name}:]");
                rest = after;
            }
            (']', Some(start)) if start < translated.len() => {
                translated.push(']');
                members = None;
            }
            ('-', Some(start)) if start == translated.len() || translated.ends_with(['-', ']']) => {
                literal(&mut translated, '-');
            }
            ('[' | ']' | '&' | '~', Some(_)) => literal(&mut translated, character),
            ('{', None) if !is_repetition(rest) => literal(&mut translated, '{'),
            _ => translated.push(character),
        }
    }
    translated
}

fn take(text: &mut &str) -> Option<char> {
    let mut characters = text.chars();
    let first = characters.next();
    *text = characters.as_str();
    first
}

/// What lies between the two marks, if the text starts with the first; and what follows.
fn delimited<'a>(text: &'a str, open: &str, close: &str) -> Option<(&'a str, &'a str)> {
    text.strip_prefix(open)?.split_once(close)
}

/// For what follows an opening brace.
fn is_repetition(text: &str) -> bool {
    let after_counts = text.trim_start_matches(|it: char| it.is_ascii_digit() || it == ',');
    text.starts_with(|it: char| it.is_ascii_digit()) && after_counts.starts_with('}')
}

fn ascii_class(letter: char) -> Option<&'static str> {
    Some(match letter {
        'd' => "[0-9]",
        'D' => "[^0-9]",
        's' => r"[\t\n\f\r ]",
        'S' => r"[^\t\n\f\r ]",
        'w' => "[0-9A-Za-z_]",
        'W' => "[^0-9A-Za-z_]",
        'b' => r"(?-u:\b)",
        'B' => r"(?-u:\B)",
        _ => return None,
    })
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.fmt(f)
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl Eq for Pattern {}

impl Hash for Pattern {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.source.hash(state);
    }
}
