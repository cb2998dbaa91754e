//! Parsers for the values of flags.

use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};

/// Takes a name from the table, and gives its value. `--help` lists the names.
pub fn one_of<T: Copy + Send + Sync>(table: &'static [(&'static str, T)]) -> impl TypedValueParser<Value = T> {
    let value = |name: String| table.iter().find(|(own, _)| *own == name).expect("the name is in the table").1;
    PossibleValuesParser::new(table.iter().map(|&(name, _)| name)).map(value)
}

/// `K`, `KB` and `KiB` are all 1024.
pub fn bytes(text: &str) -> Result<usize, &'static str> {
    const EXPECTED: &str = "expected a number of bytes, with K, M, G or T if you like, as in 512M";
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let is_unit = |prefix: &&str| ["", "B", "iB"].iter().any(|end| unit.eq_ignore_ascii_case(&[prefix, *end].concat()));
    let power = ["", "K", "M", "G", "T"].iter().position(is_unit).ok_or(EXPECTED)?;
    let number = number.trim().parse::<f64>().ok().filter(|&number| number >= 0.0).ok_or(EXPECTED)?;
    Ok((number * 1024f64.powi(power as i32)) as usize)
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or("expected a number of seconds, as in 0.5")
}
