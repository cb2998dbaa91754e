//! One call, as it passes from program to program.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use vitric_compile::{Call, Carrying, Cell, Error, ErrorKind, Readings, Result, Runner};
use vitric_runtime::{FloatMode, Stop};

use super::Session;
use super::scratch::Scratch;
use super::stage::Stage;
use crate::{State, Value};

struct Progress<'stop> {
    /// Among the session's calls. It decides what random operators draw.
    number: u64,
    stop: Option<Stop<'stop>>,
    /// Whether the last program is only compiled.
    is_preparing: bool,
    readings: Option<Readings>,
}

impl Session {
    pub(crate) fn run_as(
        &self,
        number: u64,
        inputs: &[(impl AsRef<str>, Value<'_>)],
        state: Option<&mut State<'_>>,
        stop: Option<Stop<'_>>,
    ) -> Result<(Vec<Value<'static>>, Option<Readings>)> {
        let mut progress = Progress { number, stop, is_preparing: false, readings: None };
        let values =
            self.with_call(inputs, state, |call, cells, runner| self.run_stages(call, cells, runner, &mut progress))?;
        Ok((values, progress.readings))
    }

    pub(crate) fn compile_for(&self, inputs: &[(impl AsRef<str>, Value<'_>)]) -> Result<()> {
        let mut progress =
            Progress { number: self.calls.load(Relaxed), stop: None, is_preparing: true, readings: None };
        self.with_call(inputs, None, |call, cells, runner| {
            match self.model.library.is_none().then(|| self.run_stages(call, cells, runner, &mut progress)) {
                // A call that fails a check before a cut compiles nothing that lies behind it.
                Some(Err(error)) if error.kind != ErrorKind::Run => Err(error),
                _ => Ok(()),
            }
        })
    }

    fn with_call<T>(
        &self,
        inputs: &[(impl AsRef<str>, Value<'_>)],
        state: Option<&mut State<'_>>,
        action: impl FnOnce(&Call<'_>, &mut [Cell<'_>], &mut Runner) -> Result<T>,
    ) -> Result<T> {
        let _mode = FloatMode::standard();
        self.idle.lend(&self.compiler, |Scratch { call: spare, runner }| {
            let mut call = std::mem::take(spare).reused(self.model.inputs().len());
            for (name, value) in inputs {
                let name = name.as_ref();
                let &input = self.names.get(name).ok_or_else(|| self.model.onnx.unknown_input(name))?;
                if !value.give_to(&mut call, input) {
                    return Err(Error::value(format!("input {name:?} is given twice")));
                }
            }
            let mut cells: &mut [Cell<'_>] = &mut [];
            if let Some(state) = state.filter(|state| !state.cells.is_empty()) {
                call.carry(&state.pairs, &state.cells, &mut state.outlines).map_err(|input| {
                    Error::value(format!(
                        "input {:?} is given, but comes from the state",
                        self.model.inputs()[input].name()
                    ))
                })?;
                cells = &mut state.cells;
            }
            let outcome = action(&call, cells, runner);
            *spare = call.reused(0);
            outcome
        })
    }

    /// Runs one program of each stage that the call passes through.
    fn run_stages(
        &self,
        call: &Call<'_>,
        cells: &mut [Cell<'_>],
        runner: &mut Runner,
        progress: &mut Progress<'_>,
    ) -> Result<Vec<Value<'static>>> {
        let (mut values, mut next) = self.run_stage(&self.first, call, cells, runner, progress)?;
        while let Some(stage) = next {
            let mut crossing = Call::default().reused(values.len());
            values.iter().enumerate().for_each(|(input, value)| _ = value.give_to(&mut crossing, input));
            (values, next) = self.run_stage(&stage, &crossing, cells, runner, progress)?;
        }
        Ok(values)
    }

    /// Also gives the stage that the values go to, unless they are the model's outputs.
    fn run_stage(
        &self,
        stage: &Stage,
        call: &Call<'_>,
        cells: &mut [Cell<'_>],
        runner: &mut Runner,
        Progress { number, stop, is_preparing, readings }: &mut Progress<'_>,
    ) -> Result<(Vec<Value<'static>>, Option<Arc<Stage>>)> {
        let (bound, next) = match stage.find(call, runner) {
            Some(found) => found,
            None => {
                let compiled = self.compile(stage, call, runner)?;
                if stop.as_mut().is_some_and(|stop| stop()) {
                    return Err(Error::cancelled());
                }
                compiled
            }
        };
        if *is_preparing && next.is_none() {
            return Ok((Vec::new(), None));
        }
        let stop = stop.as_mut().map(|stop| &mut **stop as Stop<'_>);
        let carrying = Carrying { cells, is_last: next.is_none() };
        let (values, own) = bound.run(runner, &|| [self.seed.value(), *number], stop, carrying, Value::from_onnx)?;
        match (readings, own) {
            (Some(earlier), Some(own)) => earlier.append(own),
            (readings, own) => *readings = own,
        }
        Ok((values, next))
    }
}
