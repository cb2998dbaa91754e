//! A model's names, made harmless in C.

use std::fmt::Write;

use rustc_hash::FxHashSet;

/// The keywords of C and C++, and the macros in lower case that their standard headers and compilers define.
const RESERVED: &str = "alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char class \
    co_await co_return co_yield compl complex concept const const_cast consteval constexpr constinit continue decltype \
    default delete do double dynamic_cast else enum errno explicit export extern false float for fortran friend goto I \
    i386 if imaginary inline int linux long math_errhandling mips mutable namespace new noexcept noreturn not not_eq \
    nullptr offsetof operator or or_eq private protected public register reinterpret_cast requires restrict return \
    short signed sizeof sparc static static_assert static_cast stderr stdin stdout struct sun switch template this \
    thread_local throw true try typedef typeid typename typeof typeof_unqual union unix unsigned using virtual void \
    volatile while xor xor_eq";

const LONGEST_IDENTIFIER: usize = 56;

/// Gives out identifiers that differ from each other.
#[derive(Default)]
pub struct Identifiers(FxHashSet<String>);

impl Identifiers {
    /// As near to `name` as C and C++ allow.
    pub fn for_name(&mut self, name: &str) -> String {
        let words: Vec<&str> = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
        let mut stem = words.join("_");
        stem.truncate(LONGEST_IDENTIFIER);
        stem.truncate(stem.trim_end_matches('_').len());
        // Any header may define a macro of such a name.
        if stem.len() > 2 && !stem.contains(|c: char| c.is_ascii_lowercase()) {
            stem.make_ascii_lowercase();
        }
        if !stem.starts_with(|c: char| c.is_ascii_alphabetic()) {
            stem.insert(0, 'n');
        }
        let is_reserved = stem.ends_with("_t") || RESERVED.split(' ').any(|word| word == stem);
        let first = if is_reserved { format!("{stem}_") } else { stem.clone() };
        let mut candidates = [first].into_iter().chain((2..).map(|number| format!("{stem}_{number}")));
        candidates.find(|it| self.0.insert(it.clone())).expect("the numbers are endless")
    }
}

/// A string literal of printable ASCII, with no trigraph. It is harmless in a comment too.
pub fn quoted(text: &str) -> String {
    let bytes = text.as_bytes();
    let mut literal = String::from('"');
    for (at, &byte) in bytes.iter().enumerate() {
        let touches = |other: u8| bytes[at.saturating_sub(1)..bytes.len().min(at + 2)].contains(&other);
        match byte {
            b'"' | b'\\' => _ = write!(literal, "\\{}", byte as char),
            b'?' if literal.ends_with('?') => literal.push_str("\\?"),
            b'\n' => literal.push_str("\\n"),
            b' '..=b'~' if byte != b'*' || !touches(b'/') => literal.push(byte as char),
            _ => _ = write!(literal, "\\{byte:03o}"),
        }
    }
    literal + "\""
}

/// The text as it may stand between `/* ` and ` */`.
pub fn commented(text: &str) -> String {
    let literal = quoted(text);
    literal[1..literal.len() - 1].replace("\\\"", "\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_are_valid_and_distinct() {
        let mut identifiers = Identifiers::default();
        let names =
            ["past.0.key", "past_0_key", "past_0_key_2", "int", "int", "0", "", "名", "__x", "EOF", "size_t", "X"];
        let expected = "past_0_key past_0_key_2 past_0_key_2_2 int_ int_2 n0 n n_2 x eof size_t_ X";
        assert_eq!(names.map(|name| identifiers.for_name(name)).join(" "), expected);
    }

    #[test]
    fn text_cannot_leave_its_literal_or_comment() {
        assert_eq!(quoted("a*b */ /* ??/ \"\\\n\0é1"), r#""a*b \052/ /\052 ?\?/ \"\\\n\000\303\2511""#);
        assert_eq!(commented("\"x\" */"), r#""x" \052/"#);
    }
}
