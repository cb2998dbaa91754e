//! Figures for people.

/// With three digits, in the unit that suits it.
pub fn duration(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    match units.into_iter().find(|&(unit, _)| seconds >= 0.9995 * unit) {
        Some((unit, name)) => format!("{} {name}", three_digits(seconds / unit)),
        None => format!("{:.0} ns", seconds * 1e9),
    }
}

fn three_digits(number: f64) -> String {
    format!("{number:.*}", [9.995, 99.95].iter().filter(|&&limit| number < limit).count())
}
