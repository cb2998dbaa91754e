//! A session, which outlives a fork.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::types::PyList;
use vitric::{Dim, Explanation, OptLevel, Options, Profile};

use crate::arrays::{Loans, results};
use crate::errors::{detached, exception, refusal};
use crate::feeds::Signature;
use crate::model::Model;
use crate::watch::Watch;

/// A small model makes a million runs a second, and nobody wants their trace.
const MOST_RUNS_PROFILED: usize = 1000;

#[derive(FromPyObject)]
struct Settings {
    threads: usize,
    opt_level: u8,
    target: String,
    symbolic: bool,
    seed: Option<u64>,
    max_memory: Option<usize>,
    winograd: bool,
}

#[derive(FromPyObject)]
enum Size {
    Number(usize),
    Name(String),
}

impl Settings {
    fn options(&self, py: Python<'_>) -> PyResult<Options> {
        let level = match self.opt_level {
            0 => OptLevel::O0,
            1 => OptLevel::O1,
            _ => OptLevel::O2,
        };
        let unknown = || exception(py, "Options", format_args!("there is no target {:?}", self.target));
        let target = vitric_cli::target(&self.target).ok_or_else(unknown)?;
        let options = Options::new().threads(self.threads).opt_level(level).target(target).symbolic(self.symbolic);
        let options = options.winograd(self.winograd);
        let options = self.seed.into_iter().fold(options, Options::seed);
        Ok(self.max_memory.into_iter().fold(options, Options::max_memory))
    }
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
        let (py, mut watch) = (feeds.py(), Watch::new(options)?);
        let (wanted, loans) = (self.signature.wanted(names)?, Loans::default());
        let (values, engine) = (self.signature.feeds(feeds, &loans)?, self.engine(py)?);
        let outputs = detached(py, || engine.run_until(&values, || watch.stops()));
        let outputs = watch.finish(outputs)?;
        if let Some(profile) = outputs.profile() {
            let profiles = &mut self.state().profiles;
            profiles.extend((profiles.len() < MOST_RUNS_PROFILED).then(|| profile.clone()));
        }
        results(py, outputs, &wanted)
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

    fn explain(&self, py: Python<'_>, feeds: &Bound<'_, PyAny>, title: &str) -> PyResult<String> {
        let loans = Loans::default();
        let values = self.signature.feeds(feeds, &loans)?;
        detached(py, || Ok(Explanation::new(self.signature.model(), &self.options, &values)?.to_html(title)))
    }

    fn counters(&self, py: Python<'_>) -> PyResult<BTreeMap<String, u64>> {
        let engine = self.engine(py)?;
        detached(py, || Ok(engine.statistics().counters().collect()))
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
