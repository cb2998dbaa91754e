//! Numbers as spreadsheets write them: with a decimal point or a comma, and with or without groups of thousands.

use std::borrow::Cow;

use anyhow::{Result, bail};

use super::Mark;

/// What programs write for a value that is missing, in any case.
const MISSING: [&str; 7] = ["", "na", "n/a", "#n/a", "nan", "null", "none"];
/// These only ever separate thousands.
const SPACERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

pub struct Numbers {
    /// As the file has shown it, or the command line.
    mark: Option<Mark>,
    /// Where commas part the cells, "1.234" needs no proof that its point is a decimal one.
    trusts_points: bool,
}

pub fn is_missing(text: &str) -> bool {
    MISSING.iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// Whether it is one with either mark.
pub fn is_number(text: &str) -> bool {
    [Mark::Point, Mark::Comma].into_iter().any(|mark| mark.plain(text.trim()).is_some())
}

impl Mark {
    /// In the form that Rust reads, if it is a number with this mark.
    fn plain(self, text: &str) -> Option<Cow<'_, str>> {
        let (own, other) = if self == Mark::Point { ('.', ',') } else { (',', '.') };
        if self == Mark::Point && text.parse::<f64>().is_ok() {
            return Some(text.into());
        }
        let digits = text.strip_prefix(['-', '+', '−']).unwrap_or(text);
        let (whole, fraction) = digits.split_once(own).map_or((digits, None), |(whole, it)| (whole, Some(it)));
        let groups = Vec::from_iter(whole.split(|it| it == other || SPACERS.contains(&it)));
        let is_group = |group: &&str| group.len() == 3 && group.bytes().all(|it| it.is_ascii_digit());
        let leads = (1..=3).contains(&groups[0].len()) && !groups[0].starts_with('0');
        let sign = if text.starts_with(['-', '−']) { "-" } else { "" };
        let plain = [sign, &groups.concat(), fraction.map_or("", |_| "."), fraction.unwrap_or_default()].concat();
        let is_grouped = groups.len() == 1 || (leads && groups[1..].iter().all(is_group));
        (is_grouped && plain.parse::<f64>().is_ok()).then_some(plain.into())
    }

    /// The only one with which a cell is a number.
    fn shown_by(text: &str) -> Option<Mark> {
        match [Mark::Point, Mark::Comma].map(|mark| mark.plain(text).is_some()) {
            [true, false] => Some(Mark::Point),
            [false, true] => Some(Mark::Comma),
            _ => None,
        }
    }
}

impl Numbers {
    /// Of the sample's cells, the most decide.
    pub fn new<'a>(given: Option<Mark>, trusts_points: bool, sample: impl Iterator<Item = &'a str>) -> Self {
        const ENOUGH: usize = 100;
        let shown = Vec::from_iter(sample.map(str::trim).filter_map(Mark::shown_by).take(ENOUGH));
        let commas = shown.iter().filter(|&&mark| mark == Mark::Comma).count();
        let most = if 2 * commas > shown.len() { Mark::Comma } else { Mark::Point };
        Self { mark: given.or((!shown.is_empty()).then_some(most)), trusts_points }
    }

    /// In the form that Rust reads.
    pub fn plain<'a>(&mut self, text: &'a str) -> Result<Cow<'a, str>> {
        if let Some(truth) = ["false", "true"].iter().position(|word| text.eq_ignore_ascii_case(word)) {
            return Ok(["0", "1"][truth].into());
        }
        let shown = || String::from_iter(text.chars().take(60));
        if self.mark.is_none() && text.contains(['.', ',']) {
            self.mark = Mark::shown_by(text);
            if self.mark.is_none() && is_number(text) && (text.contains(',') || !self.trusts_points) {
                bail!(
                    "{:?} may have thousands or decimals; say which with --decimal point or --decimal comma",
                    shown()
                );
            }
        }
        match self.mark.unwrap_or(Mark::Point).plain(text) {
            Some(plain) => Ok(plain),
            None if is_number(text) => bail!("{:?} has another decimal mark than the rest of the table", shown()),
            None => bail!("{:?} is no number", shown()),
        }
    }
}
