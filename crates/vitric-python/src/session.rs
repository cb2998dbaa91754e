//! A session, which outlives a fork.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use numpy::PyUntypedArray;
use pyo3::prelude::*;
use pyo3::types::PyList;
use vitric::{Dim, Explanation, Options, Outputs, Profile};

use crate::arrays::{Loans, results, share};
use crate::errors::{detached, exception, refusal};
use crate::feeds::Signature;
use crate::model::Model;
use crate::settings::Settings;
use crate::watch::Watch;

/// The page, the text, the findings and the nodes' times.
type Explained = (String, String, Vec<(String, f64, String, String, Vec<String>)>, Vec<(String, String, f64)>);

/// A small model makes a million runs a second, and nobody wants their trace.
const MOST_RUNS_PROFILED: usize = 1000;

#[derive(FromPyObject)]
enum Size {
    Number(usize),
    Name(String),
}

#[pyclass(frozen, weakref, module = "vitric._native")]
pub struct Session {
    signature: Signature,
    options: Options,
    /// Locked only under the GIL and around no Python code, and so never at a fork.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each call in progress holds a clone.
    engine: Option<Arc<vitric::Session>>,
    profiles: Vec<Profile>,
}

#[pymethods]
impl Session {
    #[new]
    fn new(py: Python<'_>, model: &Model, settings: Settings, profile: bool) -> PyResult<Self> {
        let options = settings.options(py)?.profile(profile);
        let session = Self { signature: Signature::new(model.0.clone()), options, state: Mutex::default() };
        session.engine(py)?;
        Ok(session)
    }

    fn run<'py>(
        &self,
        names: Option<&Bound<'py, PyAny>>,
        feeds: &Bound<'py, PyAny>,
        options: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyList>> {
        let wanted = self.signature.wanted(names)?;
        results(feeds.py(), self.outputs(None, feeds, options)?, &wanted)
    }

    /// Each of `shared` is an input's name, an output's, and the array that holds both. No two of those overlap.
    fn run_sharing<'py>(
        &self,
        names: Vec<String>,
        feeds: &Bound<'py, PyAny>,
        shared: Vec<(String, String, Bound<'py, PyUntypedArray>)>,
        options: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyList>> {
        let mut state = vitric::State::new(self.signature.model());
        for (input, output, array) in &shared {
            share(&mut state, input, output, array)?;
        }
        self.run_with(&mut state, Some(names), feeds, options)
    }

    fn prepare(&self, py: Python<'_>, feeds: &Bound<'_, PyAny>) -> PyResult<()> {
        let loans = Loans::default();
        let (values, engine) = (self.signature.feeds(feeds, &loans)?, self.engine(py)?);
        detached(py, || engine.prepare(&values))
    }

    fn prepare_shapes(&self, shapes: BTreeMap<String, Vec<Option<Size>>>, arrays: &Bound<'_, PyAny>) -> PyResult<bool> {
        let (py, loans) = (arrays.py(), Loans::default());
        let feeds = self.signature.feeds(arrays, &loans)?;
        let dim = |size: &Option<Size>| match size {
            Some(Size::Number(number)) => Dim::Fixed(*number),
            Some(Size::Name(name)) => Dim::Named(name.clone()),
            None => Dim::Open,
        };
        let shapes = Vec::from_iter(shapes.iter().map(|(name, sizes)| (&name[..], sizes.iter().map(dim).collect())));
        let values = Vec::from_iter(feeds.iter().filter_map(|(name, it)| Some((*name, it.as_tensor()?.clone()))));
        let engine = self.engine(py)?;
        detached(py, || engine.prepare_shapes(&shapes, &values))
    }

    /// The first of the calls is timed.
    fn explain(&self, py: Python<'_>, calls: Vec<Bound<'_, PyAny>>, title: &str) -> PyResult<Explained> {
        let loans = Loans::default();
        let calls = calls.iter().map(|feeds| self.signature.feeds(feeds, &loans)).collect::<PyResult<Vec<_>>>()?;
        let later = Vec::from_iter(calls[1..].iter().map(Vec::as_slice));
        let it =
            detached(py, || Explanation::with_later_calls(self.signature.model(), &self.options, &calls[0], &later))?;
        let finding = |it: vitric::Finding| {
            let [kind, summary, advice] = [it.kind(), it.summary(), it.advice()].map(String::from);
            (kind, it.at_stake().as_secs_f64(), summary, advice, it.nodes().map(String::from).collect())
        };
        let nodes = it.nodes().map(|(name, operator, time)| (name.into(), operator.into(), time.as_secs_f64()));
        Ok((it.to_html(title), it.to_string(), it.findings().map(finding).collect(), nodes.collect()))
    }

    fn counters(&self, py: Python<'_>) -> PyResult<BTreeMap<String, u64>> {
        let engine = self.engine(py)?;
        detached(py, || Ok::<_, vitric::Error>(engine.statistics().counters().collect()))
    }

    fn take_trace(&self) -> String {
        Profile::trace(&std::mem::take(&mut self.state().profiles))
    }

    /// A call that another thread was making will never end, and may hold the engine's locks. So the child starts anew.
    fn after_fork(&self) {
        self.state().engine.take_if(|engine| Arc::strong_count(engine) > 1);
    }
}

impl Session {
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// The named outputs, or else all that the state does not keep.
    pub fn run_with<'py>(
        &self,
        state: &mut vitric::State<'_>,
        names: Option<Vec<String>>,
        feeds: &Bound<'py, PyAny>,
        options: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyList>> {
        let py = feeds.py();
        let given = self.signature.model().outputs().iter().map(|port| port.name());
        let given = Vec::from_iter(given.filter(|name| state.shape(name).is_err()));
        let position = |name: &String| {
            let unknown = || exception(py, "Value", format_args!("a run with this state gives no output {name:?}"));
            given.iter().position(|it| it == name).ok_or_else(unknown)
        };
        let wanted: Vec<usize> = match names {
            Some(names) => names.iter().map(position).collect::<PyResult<_>>()?,
            None => (0..given.len()).collect(),
        };
        results(py, self.outputs(Some(state), feeds, options)?, &wanted)
    }

    fn outputs(
        &self,
        state: Option<&mut vitric::State<'_>>,
        feeds: &Bound<'_, PyAny>,
        options: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Outputs> {
        let (py, mut watch, loans) = (feeds.py(), Watch::new(options)?, Loans::default());
        let (values, engine) = (self.signature.feeds(feeds, &loans)?, self.engine(py)?);
        let outputs = detached(py, || match state {
            Some(state) => engine.run_with(state, &values, || watch.stops()),
            None => engine.run_until(&values, || watch.stops()),
        });
        let outputs = watch.finish(outputs)?;
        if let Some(profile) = outputs.profile() {
            let profiles = &mut self.state().profiles;
            profiles.extend((profiles.len() < MOST_RUNS_PROFILED).then(|| profile.clone()));
        }
        Ok(outputs)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn engine(&self, py: Python<'_>) -> PyResult<Arc<vitric::Session>> {
        if let Some(engine) = &self.state().engine {
            return Ok(Arc::clone(engine));
        }
        // Under the GIL, so that no fork comes while the compiler fills the tables that it makes once.
        let engine =
            vitric::Session::new(self.signature.model().clone(), &self.options).map_err(|it| refusal(py, it))?;
        Ok(Arc::clone(self.state().engine.insert(Arc::new(engine))))
    }
}
