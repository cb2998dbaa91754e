//! Numbers as text, in the forms of C's library.

use std::fmt::Write;

/// Which kind of 64-bit number, and how it is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Notation {
    Signed,
    Unsigned,
    /// A double with eight digits, as `%.8g` has it.
    General,
    /// A double with six decimals, as `%f` has it.
    Fixed,
}

const DIGITS: i32 = 8;

impl Notation {
    pub fn format(self, bits: u64, text: &mut String) {
        let float = f64::from_bits(bits);
        _ = match self {
            Notation::Signed => write!(text, "{}", bits as i64),
            Notation::Unsigned => write!(text, "{bits}"),
            Notation::Fixed if float.is_nan() => write!(text, "nan"),
            Notation::Fixed => write!(text, "{float:.6}"),
            Notation::General => write!(text, "{}", general(float)),
        };
    }

    /// The number that the text starts with. An integer drops any fraction.
    pub fn parse(self, text: &str) -> Result<u64, String> {
        let trimmed = text.trim_start();
        let digits = || {
            let end = trimmed.char_indices().find(|&(at, it)| !(it.is_ascii_digit() || at == 0 && "+-".contains(it)));
            &trimmed[..end.map_or(trimmed.len(), |(at, _)| at)]
        };
        let signed = || digits().parse::<i64>().ok().map(|number| number as u64);
        let bits = match self {
            Notation::Signed => signed(),
            Notation::Unsigned => digits().parse().ok().or_else(signed),
            Notation::General | Notation::Fixed => leading_float(trimmed).map(f64::to_bits),
        };
        bits.ok_or_else(|| format!("{:?} is no number, or is out of range", String::from_iter(text.chars().take(60))))
    }
}

fn leading_float(text: &str) -> Option<f64> {
    let end = text.find(|it: char| !(it.is_ascii_digit() || "+-.eE".contains(it))).unwrap_or(text.len());
    // An exponent without digits, such as "e+", is no part of the number.
    text.trim_end()
        .parse()
        .ok()
        .or_else(|| (end.saturating_sub(2)..=end).rev().find_map(|end| text[..end].parse().ok()))
}

fn general(number: f64) -> String {
    if !number.is_finite() {
        return match number {
            f64::INFINITY => "INF",
            f64::NEG_INFINITY => "-INF",
            _ => "NaN",
        }
        .into();
    }
    let scientific = format!("{number:.*e}", DIGITS as usize - 1);
    let (mantissa, exponent) = scientific.split_once('e').expect("it is in scientific notation");
    let exponent: i32 = exponent.parse().expect("the exponent is an integer");
    let shortened = |digits: &str| {
        if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }.to_owned()
    };
    match exponent {
        -4..DIGITS => shortened(&format!("{number:.*}", (DIGITS - 1 - exponent) as usize)),
        _ => format!("{}e{exponent:+03}", shortened(mantissa)),
    }
}
