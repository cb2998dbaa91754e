//! Each pass has a folder in `cases`. A file's snapshot is what the pass makes of it; one whose name starts with `not-`
//! has none, and must be left as it is.

use std::path::Path;

use vitric_pass::Counters;
use vitric_plan::Plan;

use crate::{all_passes, entries, fused, read, read_back};

/// `run` gives the text before the pass, where that is a plan too, and the plan after it.
fn check(pass: &str, run: impl Fn(&Path) -> (Option<String>, Plan)) {
    let cases = entries(&format!("cases/{pass}"));
    assert!(cases.len() >= 2, "{pass} needs a case where it applies, and one where it must not");
    for path in cases {
        let (name, (before, plan)) = (path.file_stem().unwrap().to_str().unwrap(), run(&path));
        let after = read_back(&plan).to_string();
        if name.starts_with("not-") {
            assert_eq!(Some(after), before, "{pass} changes {name}");
        } else {
            assert_ne!(Some(&after), before.as_ref(), "{pass} does nothing to {name}");
            insta::assert_snapshot!(format!("{pass}__{name}"), after);
        }
    }
}

#[test]
fn fusion() {
    check("fuse", |path| (None, fused(read(path))));
}

#[test]
fn each_pass() {
    for pass in all_passes() {
        check(pass.name, |path| {
            let mut plan: Plan = read(path);
            let before = plan.to_string();
            let changed = (pass.run)(&mut plan, &mut Counters::default());
            assert_eq!(changed, plan.to_string() != before, "{} misreports on {}", pass.name, path.display());
            (Some(before), plan)
        });
    }
}

#[test]
fn each_folder_is_that_of_a_pass() {
    let mut names: Vec<&str> = all_passes().iter().map(|pass| pass.name).chain(["fuse"]).collect();
    names.sort_unstable();
    assert_eq!(Vec::from_iter(entries("cases").iter().map(|path| path.file_name().unwrap().to_str().unwrap())), names);
}
