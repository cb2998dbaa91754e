//! A summary's two forms.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::{Row, Sort, Tally, Unit};
use crate::log::AFTER;
use crate::units::duration;

/// An operation, and its details.
type Sorted<'a> = (&'a str, Tally, Vec<(String, Tally)>);

pub(super) struct Summary<'a> {
    rows: Vec<Sorted<'a>>,
    /// In seconds, where there is a run-time log.
    total: Option<f64>,
    order: &'static str,
}

impl Unit {
    fn per_second(self) -> (f64, &'static str) {
        match self {
            Unit::Seconds => (1.0, "s"),
            Unit::Milliseconds => (1e3, "ms"),
            Unit::Microseconds => (1e6, "µs"),
        }
    }
}

fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { 100.0 * part / whole } else { 0.0 }
}

impl<'a> Summary<'a> {
    pub fn new(rows: BTreeMap<&'a str, Row>, total: Option<f64>, sort: Sort) -> Self {
        let (order, rank): (_, fn(&Tally) -> f64) = match sort {
            Sort::Name => ("name", |_| 0.0),
            Sort::Count => ("num", |it| it.count as f64),
            Sort::Time => ("time", |it| it.seconds),
        };
        let mut rows: Vec<Sorted<'_>> =
            rows.into_iter().map(|(name, (row, all))| (name, row, Vec::from_iter(all))).collect();
        rows.sort_by(|a, b| rank(&b.1).total_cmp(&rank(&a.1)));
        rows.iter_mut().for_each(|(.., details)| details.sort_by(|a, b| rank(&b.1).total_cmp(&rank(&a.1))));
        Self { rows, total, order }
    }

    pub fn as_fields(&self, unit: Unit) -> String {
        let (Self { rows, total, order }, (scale, _)) = (self, unit.per_second());
        let times = |Tally { count, seconds }, whole: Option<f64>| {
            let (mean, sum) = (seconds * scale / count as f64, seconds * scale);
            whole.map(|whole| format!(", {mean:.7}, {sum:.7}, {:.1}%", percent(seconds, whole))).unwrap_or_default()
        };
        let total_field = total.map(|total| format!(", tot_time,  {:.7}", total * scale)).unwrap_or_default();
        let mut text = format!("Statistics start all ops ordered_by {order}{total_field}\n");
        for (operation, row, details) in rows {
            _ = writeln!(text, "  {operation}, {}{}", row.count, times(*row, *total));
            for (key, part) in details {
                let count = if part.count == row.count { "*".into() } else { part.count.to_string() };
                _ = writeln!(text, "    {count}{}: {key}", times(*part, total.and(Some(row.seconds))));
            }
        }
        text + &format!("Statistics end all ops ordered_by {order}{total_field}\n")
    }

    /// Without a unit, each time has the one that suits it. Every share is of the whole run.
    pub fn as_table(&self, unit: Option<Unit>) -> String {
        let time = |seconds: f64| match unit.map(Unit::per_second) {
            Some((scale, name)) => format!("{:.3} {name}", seconds * scale),
            None => duration(seconds),
        };
        let line = |[share, all, count, each]: [&str; 4], name: &str| match self.total {
            Some(_) => format!("{share:>7} {all:>13} {count:>7} {each:>13}  {name}\n"),
            None => format!("{count:>7}  {name}\n"),
        };
        let row = |&Tally { count, seconds }: &Tally, name: &str| {
            let share = format!("{:.1}%", percent(seconds, self.total.unwrap_or(0.0)));
            line([&share, &time(seconds), &count.to_string(), &time(seconds / count as f64)], name)
        };
        let mut text = line(["Share", "Time", "Steps", "Each"], "Operation");
        for (operation, whole, details) in &self.rows {
            text += &row(whole, operation.strip_prefix("vitric.").unwrap_or(operation));
            let details = details.iter().filter(|(key, _)| !key.is_empty() && key != AFTER);
            text.extend(details.map(|(key, part)| row(part, &format!("  {key}"))));
        }
        text + &self.total.map(|total| line(["", &time(total), "", ""], "in all")).unwrap_or_default()
    }
}
