use crate::StepName;
use crate::log::{Reading, START, Statistic, Verdict};
use crate::summary::{Form, Reporting, Request, Sort, Unit};

/// A run of steps, each with its operation, node and microseconds, in onnx-mlir's six decimals.
fn run(steps: &[(&str, &str, f64)]) -> String {
    let line = |&(operation, node, time): &(&str, &str, f64)| {
        let start = format!("==PERF-REPORT==, {operation}, {node}");
        format!("{start}, before, 0.000009, 0.000100\n{start}, after, {:.6}, 0.000200\n", time / 1e6)
    };
    format!("{START}\n{}", steps.iter().map(line).collect::<String>())
}

fn timed(log: &str) -> Request<'_> {
    Request { runtime: Some(log), unit: Some(Unit::Microseconds), ..Request::default() }
}

fn rows(request: Request<'_>) -> Vec<String> {
    request
        .summarize(Form::Fields)
        .unwrap()
        .lines()
        .filter(|it| it.starts_with(' '))
        .map(|it| it.trim().into())
        .collect()
}

#[test]
fn a_report_has_onnx_mlirs_form() {
    let one = |first| run(&[("vitric.Relayout", "a", first), ("vitric.LSTM", "a", 400.0), ("vitric.LSTM", "b", 380.0)]);
    let log = [one(9000.0), "the program's own line\r\n".into(), one(32.0), one(33.0)].concat();
    let expected = "\
Statistics start all ops ordered_by time, tot_time,  812.5000000
  vitric.LSTM, 2, 390.0000000, 780.0000000, 96.0%
  vitric.Relayout, 1, 32.5000000, 32.5000000, 4.0%
Statistics end all ops ordered_by time, tot_time,  812.5000000
";
    assert_eq!(Request { warmup: 1, ..timed(&log) }.summarize(Form::Fields).unwrap(), expected);
}

#[test]
fn what_a_program_prints_around_the_lines_changes_nothing() {
    let log = run(&[("vitric.Conv", "a", 5.0), ("vitric.Relu", "b", 2.0)]);
    let expected = timed(&log).summarize(Form::Fields).unwrap();
    for end in ["\r\n", "\nloss == 0.3\n", "\n 50%|#####\r", "\nstep 3... ", "\nsee the ==PERF-REPORT== lines\n"] {
        assert_eq!(
            timed(&format!("\u{feff}{}", log.replace('\n', end))).summarize(Form::Fields).unwrap(),
            expected,
            "{end:?}"
        );
    }
}

#[test]
fn nodes_and_totals_are_trimmed_each_on_their_own() {
    let times = [(1.0, 100.0), (2.0, 20.0), (4.0, 10.0), (100.0, 1.0)];
    let log: String = times.iter().map(|&(a, b)| run(&[("onnx.A", "a", a), ("onnx.B", "b", b)])).collect();
    let text =
        |reporting| Request { reporting, sort: Some(Sort::Name), ..timed(&log) }.summarize(Form::Fields).unwrap();
    assert!(
        text(Reporting::Quartile).contains("  61.5000000\n  onnx.A, 1, 3.0000000, 3.0000000, 4.9%\n  onnx.B, 1, 15.")
    );
    assert!(text(Reporting::All).contains("  59.5000000\n  onnx.A, 1, 26.7500000, "));
    assert!(text(Reporting::Sum).contains("  238.0000000\n  onnx.A, 1, 107.0000000, "));
}

#[test]
fn a_loops_trips_are_counted_and_a_skipped_branch_gives_no_sample() {
    let log = run(&[("onnx.A", "a", 2.0); 3]) + &run(&[("onnx.A", "a", 2.0), ("onnx.B", "b", 8.0)]);
    let by_count = Request { sort: Some(Sort::Count), ..timed(&log) };
    assert_eq!(rows(by_count), ["onnx.A, 2, 2.0000000, 4.0000000, 50.0%", "onnx.B, 1, 8.0000000, 8.0000000, 100.0%"]);
    let focused = Request { focus: Some(&|it| it.ends_with('A')), ..timed(&log) };
    assert_eq!(rows(focused), ["onnx.A, 2, 2.0000000, 4.0000000, 100.0%", "*, 2.0000000, 4.0000000, 100.0%: after"]);
}

#[test]
fn decisions_are_joined_with_times() {
    let verdict = |node, taken, reason| {
        let step = &StepName::new("Map", [("Add", node)]);
        format!("{}\n", Verdict { statistic: Statistic::Simd, step, taken, reason, measure: 8, trips: None })
    };
    let compile = verdict("a", true, "wide") + &verdict("b", false, "short") + &verdict("c", false, "strided");
    assert!(compile.starts_with("==SIMD-REPORT==, vitric.Add-simd, a, wide, 8, -1\n"));
    let alone = Request { compile: Some(&compile), level: 2, ..Request::default() };
    assert_eq!(
        rows(alone),
        ["vitric.Add, 2", "1: short, 8, -1", "1: strided, 8, -1", "vitric.Add-simd, 1", "*: wide, 8, -1"]
    );

    let log = run(&[("vitric.Add", "a", 6.0), ("vitric.Add", "b", 1.0), ("vitric.Add", "c", 3.0)]);
    let both = rows(Request { compile: Some(&compile), level: 3, ..timed(&log) });
    assert_eq!(both[0], "vitric.Add-simd, 1, 6.0000000, 6.0000000, 60.0%");
    assert_eq!(both[3], "1, 3.0000000, 3.0000000, 75.0%: c, strided, 8, -1");
}

#[test]
fn names_cannot_break_a_line() {
    let name = StepName::new("Map", [("My_Op", "a,b%\r\n\u{1b}é"), ("Relu", "c"), ("Relu", "d")]);
    let (operation, nodes) = (&name.operation[..], &name.node_field()[..]);
    let line = Reading { operation, nodes, after: true, since_previous: 913, since_start: 12_000_001_053 }.to_string();
    let expected = "vitric.MyOp.Relu, a%2Cb%25%0D%0A%1Bé + c + d, after, 0.000000913, 12.000001053";
    assert_eq!(line, format!("==PERF-REPORT==, {expected}"));
    assert_eq!(StepName::new("Relayout", [("Conv", "a")]).operation, "vitric.Relayout");
}

#[test]
fn a_damaged_log_is_refused_with_its_line() {
    for damaged in
        ["", ", A", ", A, a, after, 0.1", ", A, a, during, 0, 0", ", A, a, after, NaN, 0", ", A B, a, after, 0, 0"]
    {
        let log = format!("{}==PERF-REPORT=={damaged}\n", run(&[("A", "a", 1.0)]));
        let refusal = timed(&log).summarize(Form::Fields).unwrap_err().to_string();
        assert!(refusal.starts_with("in the run-time log, line 4 is damaged: "), "{refusal}");
    }
    let compile = Request { compile: Some("\n==SIMD-REPORT==, A, a, why, 8"), ..Request::default() };
    assert!(compile.summarize(Form::Fields).unwrap_err().to_string().contains("line 2 is damaged"));
    assert!(timed("").summarize(Form::Fields).unwrap_err().to_string().contains("holds no run"));
    assert!(
        Request { warmup: 1, ..timed(START) }.summarize(Form::Fields).unwrap_err().to_string().contains("leaves none")
    );
}

#[test]
fn a_timed_node_without_a_decision_has_an_empty_reason() {
    let log = run(&[("onnx.A", "a", 2.0), ("onnx.B", "b", 6.0)]);
    let request = Request { compile: Some("==SIMD-REPORT==, onnx.A-simd, a, why, 8, 64"), level: 1, ..timed(&log) };
    assert_eq!(
        rows(request),
        [
            "onnx.B, 1, 6.0000000, 6.0000000, 75.0%",
            "*, 6.0000000, 6.0000000, 100.0%:",
            "onnx.A-simd, 1, 2.0000000, 2.0000000, 25.0%",
            "*, 2.0000000, 2.0000000, 100.0%: why",
        ]
    );
}
