//! Any text, as a run-time log and as a compile-time log, gives a report or a refusal.
#![no_main]

use vitric_report::log::Statistic;
use vitric_report::summary::{Reporting, Request, Sort};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let log = String::from_utf8_lossy(data);
    let settings = data.len();
    let common = Request {
        warmup: settings % 2,
        level: (settings / 2 % 4) as u8,
        sort: [None, Some(Sort::Count), Some(Sort::Name)][settings / 8 % 3],
        reporting: [Reporting::Quartile, Reporting::All, Reporting::Sum][settings / 24 % 3],
        ..Request::default()
    };
    let requests = [
        Request { runtime: Some(&log), ..common },
        Request { compile: Some(&log), statistic: Some(Statistic::Par), ..common },
        Request { runtime: Some(&log), compile: Some(&log), ..common },
    ];
    for request in requests {
        let said = request.summarize().unwrap_or_else(|refusal| refusal.to_string());
        assert!(said.chars().all(|it| it == '\n' || !it.is_control()), "a log speaks to the terminal: {said:?}");
    }
});
