//! From a model and one call's inputs to a graph.

mod ahead;
mod attribute;
mod cut;
mod generalization;
mod importer;
mod item;
mod node;
mod packed;
mod packing;
mod scope;

use vitric_graph::{Builder, Evaluator, Graph};

pub use ahead::{Assumed, Attempt};
pub(crate) use attribute::Attributes;
pub use cut::{Cut, Interruption};
pub use generalization::Generalization;
pub(crate) use importer::LoopRemedy;
pub(crate) use item::{Item, Outputs};
pub(crate) use node::Node;
pub(crate) use packed::Packed;
pub(crate) use packing::{Packing, repeat_items};

use crate::error::{Result, bail};
use crate::{Form, Model, Port, Type, Value};
use generalization::Declarations;
use importer::Importer;
use scope::Scope;

#[derive(Debug)]
pub struct Imported {
    /// Its facts hold the guards, and say where each symbol comes from.
    pub graph: Graph,
    /// For each of the model's inputs. The graph serves only calls that fit these.
    pub inputs: Vec<Form>,
    pub outputs: Vec<Form>,
    /// Whether the graph has random operators, and so one more input: two `U64`, a seed and the number of the call.
    pub draws: bool,
    /// If there is one, the outputs are the ports of its cut.
    pub interruption: Option<Interruption>,
}

impl Model {
    /// `examples` are a call's inputs, as [`Model::check_inputs`] takes them, or else the values that cross the cut to
    /// go on from. `wanted` may name any value of the main graph.
    pub fn import(
        &self,
        from: Option<&Cut>,
        examples: &[Option<Value>],
        wanted: &[Port],
        generalize: &Generalization,
        evaluator: &dyn Evaluator,
    ) -> Result<Imported> {
        self.check_supported()?;
        if from.is_none() {
            self.check_inputs(examples)?;
        }
        let b = Builder::new(evaluator).with_guarding(generalize.guarding);
        let mut declared = Declarations::new(&b, generalize);
        let ports = from.map_or(self.inputs(), |cut| &cut.ports).iter().zip(examples).enumerate();
        let (inputs, mut arguments): (Vec<_>, Vec<_>) =
            ports.map(|(input, (port, example))| declared.value(input, port, example.as_ref())).unzip();
        let mut importer = Importer::new(self, &b);
        if let Some(cut) = from {
            importer = importer.resuming(cut, arguments.drain(..).flatten().collect())?;
        }
        let (interruption, outputs, tensors) = match Scope::top(&importer, true).run_for(&self.main, arguments, wanted)
        {
            Ok(results) => self.deliver_all(&b, wanted, results).map(|(forms, tensors)| (None, forms, tensors))?,
            Err(error) => importer.interrupt(error).map(|(it, forms, tensors)| (Some(it), forms, tensors))?,
        };
        let draws = importer.draws_randomly();
        Ok(Imported { graph: b.finish(&tensors), inputs, outputs, draws, interruption })
    }

    fn deliver_all(
        &self,
        b: &Builder,
        wanted: &[Port],
        results: Vec<Item>,
    ) -> Result<(Vec<Form>, Vec<vitric_graph::Value>)> {
        let mut tensors = Vec::new();
        let forms = wanted.iter().zip(results).map(|(port, item)| deliver(b, port, item, &mut tensors));
        let forms = forms.collect::<Result<_>>()?;
        Ok((forms, tensors.into_iter().map(|it| self.splice.output(b, it)).collect::<Result<_, _>>()?))
    }
}

/// Adds an output's tensors to the graph's. Declared shapes are not held against it: exporters often leave stale ones.
fn deliver(b: &Builder, port: &Port, item: Item, tensors: &mut Vec<vitric_graph::Value>) -> Result<Form> {
    let (ty, optional) = match &port.ty {
        Type::Optional(content) => (&**content, true),
        ty => (ty, false),
    };
    let is_undeclared = matches!(ty, Type::Tensor { dtype: None, .. });
    let item = if optional || is_undeclared { item } else { item.content(b)? };
    let form = item.flatten(tensors);
    match (ty, form.content()) {
        (_, Form::Absent) | (Type::Tensor { .. }, Form::Tensor) | (Type::Sequence(_), Form::List(_) | Form::Packed) => {
        }
        (Type::Map(..), Form::Map) | (Type::Maps(..), Form::Maps(_)) | (Type::Tensor { dtype: None, .. }, _) => {}
        _ => bail!("output {:?} is declared as {}, but it is {}", port.name, port.ty, item.kind()),
    }
    let is_bare = !matches!(form, Form::Absent | Form::Flagged(_));
    Ok(if optional && is_bare { Form::Present(form.into()) } else { form })
}
