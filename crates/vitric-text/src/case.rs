//! Changes of case, a character at a time as C's `towlower` and `towupper` make them: "ß" stays, and so does the length.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Case {
    Lower,
    Upper,
}

/// All that a locale has to say about case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Locale {
    Unicode,
    Ascii,
    /// An "i" keeps its dot, and an "I" gains none.
    Turkic,
}

impl Locale {
    /// From a name such as `en_US.UTF-8`. No locale need be installed.
    pub fn named(name: &str) -> Self {
        match name.split(['_', '-']).next() {
            Some("C" | "POSIX") => Locale::Ascii,
            Some("tr" | "az") => Locale::Turkic,
            _ => Locale::Unicode,
        }
    }
}

impl Case {
    /// Appends the changed string.
    pub fn apply(self, locale: Locale, string: &str, changed: &mut String) {
        if locale == Locale::Ascii || (locale == Locale::Unicode && string.is_ascii()) {
            let start = changed.len();
            changed.push_str(string);
            return match self {
                Case::Lower => changed[start..].make_ascii_lowercase(),
                Case::Upper => changed[start..].make_ascii_uppercase(),
            };
        }
        changed.extend(string.chars().map(|character| match (self, locale, character) {
            (Case::Lower, Locale::Turkic, 'I') => 'ı',
            (Case::Upper, Locale::Turkic, 'i') => 'İ',
            (Case::Lower, ..) => character.to_lowercase().next().unwrap_or(character),
            (Case::Upper, ..) => upper(character),
        }));
    }
}

fn upper(character: char) -> char {
    let mut capitals = character.to_uppercase();
    // Of the letters that become several, the Greek ones with an iota below have a single capital a little further on.
    let nearby = || {
        let candidates = [8, 9].into_iter().filter_map(|distance| char::from_u32(u32::from(character) + distance));
        candidates.into_iter().find(|capital| capital.to_lowercase().eq([character]))
    };
    if capitals.len() == 1 { capitals.next() } else { nearby() }.unwrap_or(character)
}
