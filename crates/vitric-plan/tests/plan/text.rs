//! The printed form and its parser.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use vitric_pass::{Counters, Ir, Pass};
use vitric_plan::Plan;

use crate::{all_passes, entries, for_device, for_processor, fused, read, read_back};

/// So the text holds all that a pass looks at.
#[test]
fn a_pass_does_the_same_to_a_plan_and_to_its_text() {
    let mut applied = BTreeSet::new();
    for (path, passes) in compilations() {
        let mut plan = fused(read(&path));
        for pass in passes {
            let mut parsed = read_back(&plan);
            if (pass.run)(&mut plan, &mut Counters::default()) {
                applied.insert(pass.name);
            }
            (pass.run)(&mut parsed, &mut Counters::default());
            assert_eq!(parsed.to_string(), plan.to_string(), "{} on {}", pass.name, path.display());
        }
        read_back(&plan);
    }
    assert_eq!(applied, all_passes().iter().map(|pass| pass.name).collect(), "each pass must apply to some graph");
}

const SAMPLE: &str = "\
b0: f32[4, 8] input(0)
b1: f32[4] output
k0: nest
  for i0 < 4 over i1 < 8
    e2: f32 = $1[i0, i1]
    e3: f32 = exp e2
    e4: f32 = reduce.add e3 over i1
    $0[i0] = e4
body {
  Map k0(b1, b0) @[0]
}
return b1
";

#[test]
fn an_axis_follows_those_that_its_end_mentions() {
    for heading in
        ["for i0 < 4 over i1 < 8", "for i0 < 4 over i1 < i0 + 1 <= 8", "for over i1 < 8 for i0 < 4 <= i1 + 4"]
    {
        let text = SAMPLE.replace("for i0 < 4 over i1 < 8", heading);
        assert_eq!(text.parse::<Plan>().unwrap().to_string(), text);
    }
}

#[test]
fn each_kind_of_fault_is_named_with_its_line() {
    let faults = [
        ("input(0)", "order [0, 0]", "line 1: this layout does not fit f32[4, 8]"),
        ("input(0)", "as i8", "line 1: f32 cannot be stored as i8"),
        ("input(0)", "constant [1.0]", "line 1: f32[4, 8] has 32 elements, but there are 1"),
        ("b1: f32", "b2: f32", "line 2: expected b1:"),
        ("nest", "loop", "line 3: \"loop\" is no kind of kernel"),
        ("nest", "product batch(0)", "line 8: these stages do not make a kernel of the kind `product batch(0)`"),
        ("[i0, i1]", "[i0, i7]", "line 5: i7 is not defined"),
        ("exp e2", "exp e4", "line 6: e4 is not defined"),
        ("exp e2", "add e2", "line 6: add takes 2 operands, not 1"),
        ("e3: f32", "e2: f32", "line 6: the number 2 is taken"),
        ("e3 over i1", "e3 over i2", "line 7: i2 is no axis"),
        ("e4", "e5", "line 8: the stage has no expression or axis with the number 4"),
        ("Map", "Mop", "line 10: \"Mop\" is no kind of step"),
        ("k0(", "k1(", "line 10: k1 is not defined"),
        ("(b1, b0)", "(b1)", "line 10: $1 of k0 has no buffer"),
        ("@[0]", "by schedule0", "line 10: schedule0 is not defined"),
        ("return b1", "return b2", "line 12: b2 is not defined"),
        ("return b1", "return b1\nmore", "line 13: expected the end"),
    ];
    for (right, wrong, expected) in faults {
        let fault = SAMPLE.replace(right, wrong).parse::<Plan>().unwrap_err();
        assert!(fault.starts_with(expected), "{wrong}: {fault}");
    }
}

#[test]
fn a_text_that_is_cut_short_is_refused() {
    let text = finished(&entries("graphs")[0], for_processor()).to_string();
    for (end, _) in text[..text.rfind("return").unwrap()].match_indices([' ', '\n']) {
        assert!(text[..end].parse::<Plan>().unwrap_err().starts_with("line "));
    }
}

#[test]
fn a_damaged_text_is_read_or_refused() {
    let (mut draw, mut refused) = (fastrand::Rng::with_seed(0), 0);
    for (path, passes) in compilations() {
        let text = finished(&path, passes).to_string();
        let words = Vec::from_iter(text.split_inclusive(|it: char| !it.is_alphanumeric()));
        for _ in 0..500 {
            let mut damaged = words.clone();
            damaged[draw.usize(..words.len())] = ["", "0 ", "-1 ", words[draw.usize(..words.len())]][draw.usize(..4)];
            match damaged.concat().parse().and_then(|plan: Plan| plan.verify().map(|()| plan)) {
                Ok(plan) => drop(plan.to_string().parse::<Plan>().unwrap()),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > 0);
}

fn compilations() -> impl Iterator<Item = (PathBuf, Vec<Pass<'static, Plan>>)> {
    entries("graphs").into_iter().flat_map(|path| [(path.clone(), for_processor()), (path, for_device())])
}

fn finished(graph: &Path, passes: Vec<Pass<Plan>>) -> Plan {
    let mut plan = fused(read(graph));
    for pass in passes {
        (pass.run)(&mut plan, &mut Counters::default());
    }
    plan
}
