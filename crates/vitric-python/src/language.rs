//! A language model, which one thread at a time may use.

use std::path::PathBuf;
use std::sync::Mutex;

use pyo3::prelude::*;
use vitric_chat::{Message, Sampling};

use crate::errors::detached;
use crate::settings::Settings;
use crate::state::exclusive;
use crate::watch::Watch;

const NAME: &str = "language model";

#[derive(FromPyObject)]
enum Prompt {
    Text(String),
    /// Each with its role.
    Messages(Vec<(String, String)>),
}

#[derive(FromPyObject)]
struct Choosing {
    max_tokens: Option<usize>,
    temperature: Option<f64>,
    top_k: Option<usize>,
    top_p: Option<f64>,
    seed: Option<u64>,
}

impl Choosing {
    fn sampling(&self) -> Sampling {
        let sampling = self.max_tokens.into_iter().fold(Sampling::new(), Sampling::max_tokens);
        let sampling = self.temperature.into_iter().fold(sampling, Sampling::temperature);
        let sampling = self.top_k.into_iter().fold(sampling, Sampling::top_k);
        let sampling = self.top_p.into_iter().fold(sampling, Sampling::top_p);
        self.seed.into_iter().fold(sampling, Sampling::seed)
    }
}

#[pyclass(frozen, module = "vitric._native")]
pub struct LanguageModel(Mutex<vitric_chat::LanguageModel>);

#[pymethods]
impl LanguageModel {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, settings: Settings) -> PyResult<Self> {
        let options = settings.options(py)?;
        detached(py, || vitric_chat::LanguageModel::open(path, &options)).map(Mutex::new).map(Self)
    }

    fn start(&self, py: Python<'_>, prompt: Prompt, choosing: Choosing) -> PyResult<()> {
        let (model, sampling) = (&mut *exclusive(py, &self.0, NAME)?, choosing.sampling());
        detached(py, || match prompt {
            Prompt::Text(text) => model.complete(&text, &sampling).map(drop),
            Prompt::Messages(turns) => {
                let messages = Vec::from_iter(turns.into_iter().map(|(role, content)| Message::new(role, content)));
                model.reply(&messages, &sampling).map(drop)
            }
        })
    }

    fn next(&self, py: Python<'_>) -> PyResult<Option<String>> {
        let (model, mut watch) = (&mut *exclusive(py, &self.0, NAME)?, Watch::default());
        let text = detached(py, || model.resume().next_until(|| watch.stops()).transpose());
        watch.finish(text)
    }
}
