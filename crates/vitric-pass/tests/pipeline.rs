//! Pipelines over a toy IR: a number that must not be 13.

use std::fmt;
use std::sync::{Arc, Mutex};

use vitric_pass::{Counter, Counters, Ir, Limits, Lowering, Origin, Pass, Pipeline, STEPS, Snapshot, Step};

#[derive(Debug, PartialEq)]
struct Number(u32);

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Ir for Number {
    fn verify(&self) -> Result<(), String> {
        if self.0 == 13 { Err("unlucky".into()) } else { Ok(()) }
    }
}

fn rule(name: &'static str, f: fn(u32) -> u32) -> Pass<'static, Number> {
    Pass::new(name, move |number: &mut Number, _| {
        let new = f(number.0);
        std::mem::replace(&mut number.0, new) != new
    })
}

fn divide_out() -> Pipeline<'static, Number> {
    let twos = rule("twos", |n| if n % 2 == 0 { n / 2 } else { n });
    Pipeline::new().fixed_point(vec![twos, rule("threes", |n| if n % 3 == 0 { n / 3 } else { n })])
}

fn count(counters: &Counters, component: &str, name: &str) -> u64 {
    counters.iter().find(|(counter, _)| (counter.component, counter.name) == (component, name)).unwrap().1
}

fn refusal(pipeline: Pipeline<'_, Number>) -> Option<String> {
    pipeline.build().err().map(|error| error.to_string())
}

#[test]
fn a_fixed_point_stops_once_every_pass_is_quiet() {
    let (seen, mut counters) = (Mutex::new(Vec::new()), Counters::default());
    let observer =
        |Snapshot { pass, changed, ir, .. }: Snapshot| seen.lock().unwrap().push(format!("{pass} {changed} {ir}"));
    assert_eq!(divide_out().build().unwrap().run(Number(60), &mut counters, Some(&observer)), Number(5));
    let expected = ["twos true 30", "threes true 10", "twos true 5", "threes false 5", "twos false 5"];
    assert_eq!(*seen.lock().unwrap(), expected);
    assert_eq!((count(&counters, "twos", "runs"), count(&counters, "twos", "changes")), (3, 2));
    assert_eq!(counters.times().map(|(pass, _)| pass).collect::<Vec<_>>(), ["threes", "twos"]);
}

#[test]
fn parts_keep_their_order_and_add_up_their_counters() {
    let pipeline =
        Pipeline::new().lower(Lowering::new("parse", |text: &str, _| Number(text.parse().unwrap()))).each_part(
            |number| ("parts", vec![Number(number.0), Number(number.0 + 2)]),
            divide_out(),
            |label, parts| format!("{label} {} {}", parts[0], parts[1]),
            |parts, f| parts.into_iter().map(f).collect(),
        );
    let mut counters = Counters::default();
    assert_eq!(pipeline.build().unwrap().run("20", &mut counters, None), "parts 5 11");
    assert_eq!(count(&counters, "twos", "changes"), 3);
}

#[test]
fn a_broken_order_is_refused_with_its_reason() {
    let sort = || rule("sort", |n| n);
    let search = || rule("search", |n| n).after(&["sort"]);
    let shuffle = || rule("shuffle", |n| n).undoes(&["sort"]);
    let missing = "`search` must come after `sort`, which has not run by then";
    let undone = "`search` needs the result of `sort`, which `shuffle` has undone by then";
    assert_eq!(refusal(Pipeline::new().passes(vec![search(), sort()])).unwrap(), missing);
    assert_eq!(refusal(Pipeline::new().passes(vec![sort(), shuffle(), search()])).unwrap(), undone);
    assert_eq!(refusal(Pipeline::new().pass(sort()).fixed_point(vec![search(), shuffle()])).unwrap(), undone);
    assert_eq!(refusal(Pipeline::new().fixed_point(vec![sort(), search(), shuffle()])), None);
}

#[test]
fn a_step_limit_stops_inside_a_pass_and_spares_what_is_needed() {
    const ADDED: Counter = Counter::new("toy", "add_one", "");
    let up_to_three = |number: &mut Number, counters: &mut Counters| {
        let added = (0..3).take_while(|&node| counters.step(ADDED, &Origin::of(node))).count() as u32;
        number.0 += added;
        added > 0
    };
    let outcome = |limit| {
        let needed = [rule("shift", |n| n * 10), rule("mark", |n| n + 7).after(&["shift"]).required()];
        let pipeline = Pipeline::new().pass(Pass::new("count", up_to_three)).pass(rule("double", |n| n * 2));
        let (sender, named) = std::sync::mpsc::channel();
        let on_last_step =
            Arc::new(move |step: &Step| sender.send((step.pass, step.rule, step.origin.clone())).unwrap());
        let limits = Limits { steps: Some(limit), on_last_step: Some(on_last_step), ..Limits::default() };
        let mut counters = Counters::default();
        let number =
            pipeline.passes(needed.into()).build().unwrap().limited(limits).run(Number(0), &mut counters, None);
        (number.0, counters.get(STEPS), Vec::from_iter(named.try_iter()))
    };
    assert_eq!(outcome(0), (7, 0, vec![]));
    assert_eq!(outcome(2), (27, 2, vec![("count", Some("add_one"), Origin::of(1))]));
    assert_eq!(outcome(4), (67, 4, vec![("double", None, Origin::default())]));
    assert_eq!(outcome(5), (67, 4, vec![]));
}

#[cfg(debug_assertions)]
mod debug_checks {
    use super::*;

    fn run(pipeline: Pipeline<'_, Number>) {
        pipeline.build().unwrap().run(Number(12), &mut Counters::default(), None);
    }

    #[test]
    #[should_panic(expected = "invalid after `next`: unlucky")]
    fn invalid_ir_names_its_pass() {
        run(Pipeline::new().pass(rule("next", |n| n + 1)));
    }

    #[test]
    #[should_panic(expected = "`boast` claims a change")]
    fn a_false_claim_is_caught() {
        run(Pipeline::new().pass(Pass::new("boast", |_, _| true)));
    }

    #[test]
    #[should_panic(expected = "`sneak` changed the IR without saying so")]
    fn a_silent_change_is_caught() {
        run(Pipeline::new().pass(Pass::new("sneak", |number: &mut Number, _| std::mem::take(&mut number.0) == 0)));
    }

    #[test]
    #[should_panic(expected = r#"["down", "up"] still change the IR"#)]
    fn passes_that_fight_are_named() {
        run(Pipeline::new().fixed_point(vec![rule("down", |n| n - 1), rule("idle", |n| n), rule("up", |n| n + 1)]));
    }
}
