//! Code that is ready to run, with its constants, its signature and the guards of the calls that it serves.

mod arguments;
mod carried;
mod gates;
mod listings;
mod misfit;
mod run;
mod text;

use std::sync::Arc;

use vitric_generate::{Failure, ProbeSite};
use vitric_graph::{DType, Facts, Graph};
use vitric_onnx::{Form, Imported, Model};
use vitric_plan::{Buffer, Space};
use vitric_report::StepName;

use self::arguments::Parameters;
pub use self::carried::Carrying;
pub(crate) use self::carried::carries;
use self::carried::{Update, first_results};
use self::gates::Gates;
pub use self::run::{Bound, Runner};
use self::text::TextOps;
use crate::executable::Executable;
use crate::weights::Constants;
use crate::{Library, Pair, Result, step_name};

pub struct Program {
    /// For the names of its nodes.
    model: Arc<Model>,
    entry: Entry,
    /// A library has none here: its gates test its guards.
    facts: Facts,
    parameters: Parameters,
    /// Those of its tensors that it takes on the device. Each comes from a state.
    device_inputs: Vec<usize>,
    /// Whether it has random operators.
    draws: bool,
    text_operations: TextOps,
    /// For each of the model's outputs, which of `results` make it up.
    outputs: Vec<Form>,
    results: Vec<Output>,
    /// For each of the model's outputs, the first of those.
    first_results: Vec<usize>,
    /// The states of the calls that it serves.
    pairs: Option<Arc<[Pair]>>,
    /// What each pair of probes times. `None` without probes.
    sites: Option<Arc<[StepName]>>,
    /// For steps that have no node. A library has no steps to name.
    result_names: Vec<String>,
}

/// Where a run starts.
enum Entry {
    Compiled(Box<Executable>, Constants),
    Loaded(Gates),
}

/// A tensor that the code gives.
struct Output {
    dtype: DType,
    rank: usize,
    /// Otherwise it lies in a library's workspace.
    has_own_block: bool,
    update: Option<Update>,
    /// Only one that goes to a state can be.
    is_on_device: bool,
}

impl Program {
    pub(crate) fn new(
        model: &Arc<Model>,
        Imported { graph, inputs, outputs, draws, interruption }: Imported,
        pairs: Option<Arc<[Pair]>>,
        compile: impl FnOnce(Graph) -> Result<(Executable, Constants), Failure>,
    ) -> Result<Self, Failure> {
        let (mut executable, constants) = compile(graph)?;
        // Nothing reads the plan once the constants are there.
        let plan = std::mem::take(&mut executable.interface.plan);
        let buffers = plan.outputs.iter().map(|&id| &plan.buffers[id]).zip(Update::all(&plan));
        let output = |(it, update): (&Buffer, _)| Output {
            dtype: it.dtype,
            rank: it.shape.len(),
            has_own_block: true,
            update,
            is_on_device: it.space == Space::Device,
        };
        let results = buffers.map(output).collect();
        let (sites, first_results) = (executable.interface.sites.as_ref(), first_results(&outputs));
        let ports = interruption.as_ref().map_or(model.outputs(), |it| &it.cut.ports);
        let port_of = |result| ports.get(first_results.partition_point(|&first| first <= result) - 1);
        let result_names = Vec::from_iter((0..plan.outputs.len()).map_while(port_of).map(|port| port.name.clone()));
        let name = |it: &ProbeSite| step_name(model.nodes(), &result_names, it.label, &it.origin);
        Ok(Self {
            model: Arc::clone(model),
            device_inputs: plan
                .buffers
                .values()
                .filter(|it| it.space == Space::Device)
                .filter_map(Buffer::input)
                .collect(),
            text_operations: text::operations(&plan),
            facts: plan.facts,
            parameters: Parameters::new(inputs),
            draws,
            first_results,
            outputs,
            results,
            pairs,
            sites: sites.map(|sites| sites.iter().map(name).collect()),
            result_names,
            entry: Entry::Compiled(Box::new(executable), constants),
        })
    }

    /// For a graph whose inputs and outputs are each a value of their own.
    pub(crate) fn of_tensors(
        model: &Arc<Model>,
        graph: Graph,
        compile: impl FnOnce(Graph) -> Result<(Executable, Constants), Failure>,
    ) -> Result<Self, Failure> {
        let top = &graph.regions[Graph::TOP];
        let [inputs, outputs] = [top.params.len(), top.results.len()].map(|count| vec![Form::Tensor; count]);
        Self::new(model, Imported { graph, inputs, outputs, draws: false, interruption: None }, None, compile)
    }

    /// `model` is the library's [declaration](Library::declaration).
    pub fn load(model: &Arc<Model>, library: &Arc<Library>) -> Result<Self> {
        let signature = &library.signature;
        let output = |it: &vitric_emit::Member| Output {
            dtype: it.dtype.in_graph(),
            rank: it.shape.len(),
            has_own_block: it.is_allocated,
            update: None,
            is_on_device: false,
        };
        Ok(Self {
            model: Arc::clone(model),
            entry: Entry::Loaded(Gates::new(library)?),
            facts: Facts::default(),
            device_inputs: Vec::new(),
            parameters: Parameters::new(vec![Form::Tensor; signature.inputs.len()]),
            draws: library.run_seeded.is_some(),
            text_operations: TextOps::default(),
            outputs: signature.outputs.iter().map(|it| it.keys.clone().map_or(Form::Tensor, Form::Maps)).collect(),
            results: signature.outputs.iter().map(output).collect(),
            first_results: (0..signature.outputs.len()).collect(),
            pairs: None,
            sites: None,
            result_names: Vec::new(),
        })
    }

    pub fn serves_the_same_calls(&self, other: &Imported) -> bool {
        let facts = &other.graph.facts;
        self.pairs.is_none()
            && self.parameters.forms == other.inputs
            && self.facts.guards() == facts.guards()
            && self.facts.symbols().eq(facts.symbols())
    }

    fn executable(&self) -> Option<&Executable> {
        match &self.entry {
            Entry::Compiled(executable, _) => Some(executable),
            Entry::Loaded(_) => None,
        }
    }
}
