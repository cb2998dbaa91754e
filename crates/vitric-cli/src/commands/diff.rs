//! `vitric diff`

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use vitric::Statistics;

#[derive(Args)]
pub struct Arguments {
    /// A file that --stats-json wrote
    before: PathBuf,
    /// Another
    after: PathBuf,
}

pub fn diff(Arguments { before, after }: &Arguments, out: &mut impl Write) -> Result<()> {
    let changes = Statistics::diff(read(before)?, read(after)?);
    if changes.is_empty() {
        return Ok(writeln!(out, "no counter differs")?);
    }
    writeln!(out, "{:>12} {:>12} {:>12}  counter", "before", "after", "change")?;
    for (key, [before, after]) in changes {
        let change = i128::from(after) - i128::from(before);
        writeln!(out, "{before:12} {after:12} {change:+12}  {}", key.escape_debug())?;
    }
    Ok(())
}

fn read(path: &Path) -> Result<BTreeMap<String, u64>> {
    let file = std::fs::read(path).with_context(|| format!("cannot read {path:?}"))?;
    serde_json::from_slice(&file)
        .with_context(|| format!("{path:?} does not hold counters as --stats-json writes them"))
}
