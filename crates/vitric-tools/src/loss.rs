//! What quantising a model costs on one set of inputs, and which nodes are to blame.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use vitric_compile::{Error, ErrorKind, NameFilter, Result, Settings};
use vitric_graph::{DType, Tensor};
use vitric_onnx::{Model, Value};

use crate::{Open, Run};

const NODES_SHOWN: usize = 5;

/// How far one output is from what the float weights give.
#[derive(Clone, Debug)]
pub struct Deviation {
    pub name: String,
    /// The length of the difference, as a share of the output's own. Of integers, the share that differ.
    pub error: f64,
    /// For floats: the cosine of the angle between the two, and the greatest difference of an element.
    pub floats: Option<(f64, f64)>,
}

#[derive(Clone, Debug)]
pub struct Loss {
    pub outputs: Vec<Deviation>,
    /// Each node that is quantised, with the greatest error of an output where it alone is. The worst comes first.
    pub nodes: Vec<(String, f64)>,
}

impl Loss {
    pub fn new(model: &Arc<Model>, settings: &Settings, open: &Open<'_>) -> Result<Self> {
        if settings.quantize.is_none() {
            return Err(Error::new(ErrorKind::Options, "the options ask for no quantisation, so there is no loss"));
        }
        let quiet =
            Settings { watchers: Vec::new(), listener: None, seed: settings.seed.or(Some(0)), ..settings.clone() };
        let run = |settings| open(Arc::clone(model), settings)?.run(&[]);
        let expected = run(Settings { quantize: None, ..quiet.clone() })?;
        let sparing = |keep_float: Arc<NameFilter>| {
            run(Settings { keep_float: Some(keep_float), ..quiet.clone() }).map(|actual| deviations(&actual, &expected))
        };

        // The compiler asks only about the nodes that it would quantise.
        let (asked, own) = (Arc::new(Mutex::new(Vec::<String>::new())), settings.keep_float.clone());
        let noted = Arc::clone(&asked);
        let outputs = sparing(Arc::new(move |name| {
            let (is_spared, mut noted) =
                (own.as_ref().is_some_and(|it| it(name)), noted.lock().unwrap_or_else(PoisonError::into_inner));
            if !is_spared && !noted.iter().any(|it| it == name) {
                noted.push(name.into());
            }
            is_spared
        }))?;
        let mut nodes = Vec::new();
        for name in std::mem::take(&mut *asked.lock().unwrap_or_else(PoisonError::into_inner)) {
            let only = name.clone();
            let errors = sparing(Arc::new(move |other| other != only))?.into_iter().map(|it| it.error);
            nodes.push((name, errors.max_by(f64::total_cmp).unwrap_or(0.0)));
        }
        nodes.sort_by(|a, b| b.1.total_cmp(&a.1));
        Ok(Self { outputs, nodes })
    }
}

fn deviations(actual: &Run, expected: &Run) -> Vec<Deviation> {
    actual.outputs.iter().zip(&expected.outputs).map(|((name, a), (_, b))| deviation(name, a, b)).collect()
}

fn deviation(name: &str, actual: &Value, expected: &Value) -> Deviation {
    // A map's keys are no result.
    let results = |value: &'_ Value| usize::from(matches!(value, Value::Map(_) | Value::Maps(_)))..;
    let (name, actual, expected) =
        (name.into(), &actual.tensors()[results(actual)], &expected.tensors()[results(expected)]);
    if !actual.iter().map(|it| &it.shape).eq(expected.iter().map(|it| &it.shape)) {
        return Deviation { name, error: f64::INFINITY, floats: None };
    }
    let pairs = || actual.iter().flat_map(Tensor::elements).zip(expected.iter().flat_map(Tensor::elements));
    if !expected.iter().all(|it| it.dtype.is_float()) {
        let differing = |(a, b): (&Tensor, &Tensor)| match b.dtype {
            DType::String => a.strings().zip(b.strings()).filter(|(a, b)| a != b).count(),
            _ => a.elements().zip(b.elements()).filter(|(a, b)| a != b).count(),
        };
        let all: usize = expected.iter().map(|it| it.shape.iter().product::<usize>()).sum();
        let error = actual.iter().zip(expected).map(differing).sum::<usize>() as f64 / all.max(1) as f64;
        return Deviation { name, error, floats: None };
    }
    // A mask's infinities are the same in both, and say nothing.
    let numbers = || pairs().map(|(a, b)| (a.to_f64(), b.to_f64())).filter(|(a, b)| b.is_finite() || a.is_finite());
    let sum = |term: fn(f64, f64) -> f64| numbers().map(|(a, b)| term(a, b)).sum::<f64>();
    let (apart, own) = (sum(|a, b| (a - b) * (a - b)), sum(|_, b| b * b));
    let largest = numbers().map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap_or(0.0);
    let (error, cosine) = if apart == 0.0 {
        (0.0, 1.0)
    } else {
        ((apart / own).sqrt().abs(), sum(|a, b| a * b) / (sum(|a, _| a * a) * own).sqrt())
    };
    Deviation { name, error, floats: Some((cosine, largest)) }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.nodes.is_empty() {
            return f.write_str(
                "no weights are quantised: only those of large matrix products are, unless they are spared",
            );
        }
        writeln!(f, "with the weights of {} nodes quantised:", self.nodes.len())?;
        for Deviation { name, error, floats } in &self.outputs {
            let percent = 100.0 * error;
            match floats {
                Some((cosine, largest)) => {
                    writeln!(
                        f,
                        "  {name:?} has an error of {percent:.3}% and a cosine of {cosine:.6}; no element is off by more than {largest:.2e}"
                    )?;
                }
                None if error.is_infinite() => writeln!(f, "  {name:?} has another shape")?,
                None => writeln!(f, "  {name:?} differs in {percent:.3}% of its elements")?,
            }
        }
        f.write_str("the nodes that lose most, each with the error where it alone is quantised:")?;
        self.nodes
            .iter()
            .take(NODES_SHOWN)
            .try_for_each(|(name, error)| write!(f, "\n  {:7.3}%  {name:?}", 100.0 * error))
    }
}
