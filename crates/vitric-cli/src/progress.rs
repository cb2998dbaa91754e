//! A line on the terminal that says what is going on, during long work. A pipe gets nothing.

use std::borrow::Cow;
use std::fmt::Write;
use std::io::{IsTerminal, stderr};
use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressState, ProgressStyle};

/// Shorter work shows nothing, so that nothing flickers.
const PATIENCE: Duration = Duration::from_millis(250);
/// Seldom enough not to show in a benchmark.
const TICK: Duration = Duration::from_millis(125);

static LINES: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// The line is gone again when this returns.
pub fn while_doing<T>(activity: impl Into<Cow<'static, str>>, work: impl FnOnce() -> T) -> T {
    if !stderr().is_terminal() {
        return work();
    }
    let activity = activity.into();
    let line = move |state: &ProgressState, out: &mut dyn Write| {
        if state.elapsed() > PATIENCE {
            _ = write!(out, "{activity}... {:.1} s", state.elapsed().as_secs_f64());
        }
    };
    let style = ProgressStyle::with_template("{line}").expect("the template is valid").with_key("line", line);
    let bar = LINES.add(ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear));
    bar.enable_steady_tick(TICK);
    work()
}

/// For writing to the terminal meanwhile.
pub fn aside<T>(write: impl FnOnce() -> T) -> T {
    if stderr().is_terminal() { LINES.suspend(write) } else { write() }
}
