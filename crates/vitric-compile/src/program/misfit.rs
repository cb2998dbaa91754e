//! Why a program does not serve a call.

use vitric_graph::{Guard, Inputs, Source, Symbol};
use vitric_onnx::{Form, Generalization, Port};

use super::Program;
use crate::{Call, View};

impl Program {
    /// The first assumption that this call breaks, in words.
    pub fn misfit(&self, call: &Call<'_>, ports: &[Port]) -> Option<String> {
        let Self { facts, parameters, .. } = self;
        if let Some(port) = call.misfits(&parameters.forms).next() {
            return Some(format!("input {:?} is {}", ports[port].name, form(&parameters.forms[port])));
        }
        let (arguments, mut symbols) = (parameters.take(call)?, vec![0; facts.symbols().len()]);
        let guard = facts.bind(&arguments, &mut symbols).err()?;
        let name = |tensor| {
            let (port, index) = parameters.owner(tensor);
            let input = format!("input {:?}", ports[port].name);
            match (parameters.forms[port].content(), index) {
                (Form::List(_), Some(index)) => format!("tensor {index} of {input}"),
                (_, Some(_)) => input,
                (_, None) => format!("the joined tensors of {input}"),
            }
        };
        let found = match *guard {
            Guard::Type { input, .. } | Guard::Size { input, .. } => {
                format!("it is {}{:?}", arguments.dtype(input), arguments.shape(input))
            }
            Guard::Values { input, .. } => {
                let (port, index) = parameters.owner(input);
                format!("it is {}", call.tensors(port)[index.expect("what is joined is never read")])
            }
            Guard::Equal(ref a, ref b) | Guard::Differ(ref a, ref b) | Guard::AtMost(ref a, ref b) => {
                let mut mentioned = std::collections::BTreeSet::new();
                [a, b].into_iter().for_each(|size| size.each_symbol(&mut |symbol| mentioned.extend([symbol.0])));
                let value = |number: u32| {
                    let source = match facts.source(Symbol(number)) {
                        Source::InputSize { input, axis } => format!("axis {axis} of {}", name(input)),
                        Source::InputElement { input, position } => format!("element {position} of {}", name(input)),
                        Source::Room | Source::Computed => unreachable!("a guard mentions only the inputs"),
                    };
                    format!("{} ({source}) is {}", Symbol(number), symbols[number as usize])
                };
                mentioned.into_iter().map(value).collect::<Vec<_>>().join(" and ")
            }
        };
        Some(format!("{}, but {found}", guard.describe(&name)))
    }

    /// Marks as symbols all sizes and values that were fixed here and differ in this call. Sizes that change together,
    /// such as those of a decoder's caches, thus cost one compilation.
    pub fn note_changes(&self, call: &Call<'_>, generalization: &mut Generalization) {
        for input in call.misfits(&self.parameters.forms) {
            match self.parameters.forms[input].content() {
                Form::List(_) => drop(generalization.lengths.insert(input)),
                Form::Joined(_, outline) => {
                    let differs = |&axis: &usize| {
                        call.tensors(input).iter().any(|tensor| tensor.shape.get(axis).copied() != outline[axis])
                    };
                    generalization.sizes.extend((0..outline.len()).filter(differs).map(|axis| (input, axis)));
                }
                _ => {}
            }
        }
        let Some(arguments) = self.parameters.take(call) else { return };
        for guard in self.facts.guards() {
            match *guard {
                Guard::Size { input: tensor, axis, size } => {
                    let place = (self.parameters.owner(tensor).0, axis);
                    generalization.empty_axes.extend((size == 0).then_some(place));
                    generalization
                        .sizes
                        .extend(arguments.shape(tensor).get(axis).filter(|it| **it != size).map(|_| place));
                }
                Guard::Values { input: tensor, .. } if !guard.holds(&arguments, &[]) => {
                    generalization.values.insert(self.parameters.owner(tensor).0);
                }
                _ => {}
            }
        }
    }
}

fn form(expected: &Form) -> String {
    match expected {
        Form::Absent => "left out".into(),
        Form::List(length) => format!("a sequence of {length}"),
        Form::Joined(dtype, outline) => {
            let sizes: Vec<_> = outline.iter().map(|size| size.map_or("?".into(), |it| it.to_string())).collect();
            format!("a sequence of {dtype}[{}]", sizes.join(", "))
        }
        Form::Map => "a map".into(),
        Form::Maps(keys) => format!("a sequence of maps with the keys {}", View::of(keys)),
        Form::Present(content) => form(content),
        _ => "given, as a tensor".into(),
    }
}
