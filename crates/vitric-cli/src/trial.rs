//! `vitric inspect --check`: whether a model compiles, and if not, whether made-up inputs are to blame.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use vitric::{Error, ErrorKind, Session, Value};

use crate::inputs::Inputs;
use crate::made_up::{self, Guess};
use crate::note::note;

/// Tried in turn when the usual guess is refused. A stack of strided layers needs a large image, and a count of 0 is
/// seldom allowed.
const OTHER_GUESSES: [Guess; 5] = [
    Guess { open_size: 1, integer: 1 },
    Guess { open_size: 32, integer: 0 },
    Guess { open_size: 32, integer: 1 },
    Guess { open_size: 48, integer: 0 },
    Guess { open_size: 96, integer: 0 },
];
const ADVICE: &str = "give --shape, or real inputs with --input";
const TIMED_OUT: &str = "note: the call was ended at the --timeout";

type Feed = [(String, Value<'static>)];

pub struct Trial<'a> {
    pub session: &'a Session,
    pub inputs: &'a Inputs,
    pub seed: u64,
    pub timeout: Duration,
}

impl Trial<'_> {
    pub fn run(&self) -> Result<()> {
        for run in 0..self.inputs.runs() {
            let feed = self.inputs.feed(run, self.session.model(), self.seed)?.values;
            if self.inputs.are_made_up() && !feed.is_empty() {
                return self.with_made_up(&feed);
            }
            match (self.call(&feed), self.inputs.folders.get(run)) {
                (Err(error), _) if error.kind() == ErrorKind::Cancelled => note(TIMED_OUT),
                (outcome, Some(folder)) => outcome.with_context(|| format!("with the inputs in {folder:?}"))?,
                (outcome, None) => outcome?,
            }
        }
        Ok(())
    }

    fn with_made_up(&self, feed: &Feed) -> Result<()> {
        // Some compilations need a value that only a run can give.
        let is_refusal = |error: &Error| ![ErrorKind::Run, ErrorKind::Cancelled].contains(&error.kind());
        match self.call(feed) {
            Ok(()) => {}
            Err(error) if is_refusal(&error) => {
                return Err(self.blame(error, |other| !self.call(other).is_err_and(|error| is_refusal(&error))));
            }
            Err(error) if error.kind() == ErrorKind::Cancelled => note(TIMED_OUT),
            Err(error) => note(format_args!("note: the made-up values fail a check, which is no refusal: {error}")),
        }
        Ok(())
    }

    fn call(&self, feed: &Feed) -> Result<(), Error> {
        let start = Instant::now();
        self.session.run_until(feed, || start.elapsed() > self.timeout).map(drop)
    }

    fn blame(&self, error: Error, accepts: impl Fn(&Feed) -> bool) -> anyhow::Error {
        let is_accepted = |&guess: &Guess| {
            let feed = made_up::guessed(self.session.model(), &self.inputs.shapes, self.seed, guess);
            feed.is_ok_and(|feed| accepts(&feed))
        };
        let verdict = match error.kind() {
            ErrorKind::Value => format!("the made-up inputs are at fault, not the model; {ADVICE}"),
            ErrorKind::Model => match OTHER_GUESSES.into_iter().find(is_accepted) {
                Some(Guess { open_size, integer }) => format!(
                    "the made-up inputs are at fault, not the model, which compiles if open sizes are {open_size} and \
                     integers {integer}; {ADVICE}"
                ),
                None => format!(
                    "other made-up sizes and integers do not help; if the model needs particular inputs, {ADVICE}"
                ),
            },
            _ => return error.into(),
        };
        anyhow::anyhow!("{error}\n{verdict}")
    }
}
