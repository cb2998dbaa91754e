//! What `vitric compile` says of the file that it has written.

use std::path::Path;

use vitric::{Built, Dim, Model};

/// Further ways to satisfy the model are left to the header.
const MOST_ALTERNATIVES: usize = 6;
const LONGEST_RULE: usize = 120;
/// A file's growth is explained from this many bytes on, and from this share of the model's.
const NOTABLE_BYTES: u64 = 64 << 10;
const NOTABLE_SHARE: f64 = 0.05;

/// `None` where any size from 1 on will do.
pub fn accepted_sizes(built: &Built, model: &Model) -> Option<String> {
    let alternative =
        |condition: &String| Vec::from_iter(condition.split(" and ").map(|it| rule(it, model))).join(", and ");
    let conditions = built.conditions();
    let text = match conditions {
        [] => return None,
        [only] => format!("the file accepts any sizes where {}", alternative(only)),
        _ => {
            let listed: String =
                conditions.iter().take(MOST_ALTERNATIVES).map(|it| format!("\n  - {}", alternative(it))).collect();
            let more = conditions.len().checked_sub(MOST_ALTERNATIVES).filter(|&it| it > 0);
            let more =
                more.map(|it| format!("\n  - or one of {it} more cases, which the header lists")).unwrap_or_default();
            format!("the file accepts any sizes where one of these holds:{listed}{more}")
        }
    };
    Some(text)
}

/// One comparison of a condition.
fn rule(text: &str, model: &Model) -> String {
    let size = |name: &str| size_name(name, model);
    let comparison = [(" == ", "is"), (" != ", "is not"), (" <= ", "is at most"), (" >= ", "is at least")]
        .into_iter()
        .find_map(|(sign, verb)| Some((text.split_once(sign)?, verb)));
    match (&Vec::from_iter(text.split(" <= "))[..], comparison) {
        _ if text.len() > LONGEST_RULE => "the sizes fit a formula that the header gives".into(),
        (&[least, name, most], _) => format!("{} is from {least} to {most}", size(name)),
        (_, Some(((left, right), verb))) => format!("{} {verb} {}", size(left), size(right)),
        (_, None) => text.escape_debug().to_string(),
    }
}

/// A name that says little, such as `s0` or `image.2`, comes with its axis.
fn size_name(name: &str, model: &Model) -> String {
    let mut axes = model
        .inputs()
        .iter()
        .flat_map(|port| (0..).zip(port.shape().unwrap_or_default()).map(move |it| (port.name(), it)));
    let is_terse = name.chars().filter(|it| it.is_alphabetic()).count() < 4 || name.starts_with("unk_");
    let found = axes.find_map(|(input, (axis, dim))| match dim {
        _ if name == format!("{input}.{axis}") => Some(format!("axis {axis} of {input:?}")),
        Dim::Named(own) if own == name && is_terse => {
            Some(format!("{} (axis {axis} of {input:?})", name.escape_debug()))
        }
        _ => None,
    });
    found.unwrap_or_else(|| name.escape_debug().to_string())
}

/// Why the files with the code and the weights are larger than the model's, if they are.
pub fn growth(built: &Built, model: &Model, files: &[&Path]) -> Option<String> {
    let bytes = |path: &Path| path.metadata().map_or(0, |it| it.len());
    let (before, after) =
        (model.paths().iter().map(|it| bytes(it)).sum::<u64>(), files.iter().map(|it| bytes(it)).sum::<u64>());
    let gained =
        after.checked_sub(before).filter(|&it| it > NOTABLE_BYTES && it as f64 > NOTABLE_SHARE * before as f64)?;
    let count = |name: &str| built.statistics().count(&format!("ahead.{name}"));
    let ends_in = |extension: &str| files[0].extension().is_some_and(|it| it == extension);
    let code = if ends_in("wasm") { "code" } else { "machine code" };
    let rest = match (ends_in("c"), count("programs")) {
        (true, _) => {
            "source text, in which weights take several times their size, unless --weights keeps them apart".into()
        }
        (false, 1) => code.into(),
        (false, programs) => {
            format!("{code}, in {programs} programs for different sizes; --shape makes that one")
        }
    };
    let mut causes = Vec::from_iter(built.weight_growth());
    causes.push((after.saturating_sub(count("weight_bytes")), &rest));
    causes.retain(|&(bytes, _)| bytes as f64 > NOTABLE_SHARE * gained as f64);
    causes.sort_by_key(|&(bytes, _)| std::cmp::Reverse(bytes));
    let lines: String = causes.iter().map(|&(bytes, reason)| format!("\n  {:>10}  {reason}", amount(bytes))).collect();
    Some(format!("the result takes {}, where the model takes {}:{lines}", amount(after), amount(before)))
}

fn amount(bytes: u64) -> String {
    match bytes {
        ..0x10_0000 => format!("{:.0} KiB", bytes as f64 / 1024.0),
        _ => format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20)),
    }
}
