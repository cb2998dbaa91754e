//! Why a program does not serve a call, in words.

use vitric_graph::{Facts, Guard, Inputs, Source, Symbol};
use vitric_onnx::{Form, Port};

use super::arguments::Parameters;
use super::call::Call;

/// `facts` and `parameters` are the program's. `None` if it does serve the call.
pub(super) fn describe<N>(
    facts: &Facts,
    parameters: &Parameters,
    call: &Call<'_, N>,
    ports: &[Port],
) -> Option<String> {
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
                    Source::Computed => unreachable!("a guard mentions no computed symbol"),
                };
                format!("{} ({source}) is {}", Symbol(number), symbols[number as usize])
            };
            mentioned.into_iter().map(value).collect::<Vec<_>>().join(" and ")
        }
    };
    Some(format!("{}, but {found}", guard.describe(&name)))
}

fn form(expected: &Form) -> String {
    match expected {
        Form::Absent => "left out".into(),
        Form::List(length) => format!("a sequence of {length}"),
        Form::Joined(dtype, outline) => {
            let sizes: Vec<_> = outline.iter().map(|size| size.map_or("?".into(), |it| it.to_string())).collect();
            format!("a sequence of {dtype}[{}]", sizes.join(", "))
        }
        Form::Present(content) => form(content),
        _ => "given, as a tensor".into(),
    }
}
