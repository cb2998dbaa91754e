//! What a compiled model will take: the declared inputs, as the caller's settings change them.

use vitric_abi::Dim;
use vitric_compile::{Error, Result};
use vitric_graph::limits::MOST_ELEMENTS_READ;
use vitric_graph::{DType, Need, Tensor};
use vitric_onnx::{Assumed, Model, Port};

/// Some exporters give every open size one of these names.
const PLACEHOLDERS: [&str; 2] = ["?", "None"];

/// What the caller says about inputs, by their names. Where one is named twice, the last counts.
#[derive(Clone, Debug, Default)]
pub struct Given {
    pub shapes: Vec<(String, Vec<Dim>)>,
    pub values: Vec<(String, Tensor)>,
}

#[derive(Clone)]
pub(super) struct Inputs {
    /// Those that the model's defaults do not stand in for.
    pub fed: Vec<Input>,
    /// The name of each open size.
    pub symbols: Vec<String>,
    /// The names that the caller has given to sizes. Unlike the model's own, they are meant to be equal.
    given_names: Vec<String>,
}

#[derive(Clone)]
pub(super) struct Input {
    pub port: Port,
    pub dtype: DType,
    pub axes: Vec<Axis>,
    pub value: Option<Tensor>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Axis {
    Fixed(usize),
    Symbol(usize),
    /// Of an input that is never read, so that any size will do.
    Free,
}

impl Inputs {
    pub fn new(model: &Model, settings: &Given) -> Result<Self> {
        let given = given_shapes(model, settings)?;
        let given_names = given.iter().flat_map(|(_, shape)| shape).filter_map(name_of).map(String::from).collect();
        let mut inputs = Self { fed: Vec::new(), symbols: Vec::new(), given_names };
        for port in model.inputs() {
            let shape = given.iter().rfind(|(own, _)| own.name == port.name).map(|(_, shape)| shape.clone());
            if port.has_default && shape.is_none() {
                continue;
            }
            let name = &port.name;
            if port.is_sequence() || port.key_dtype().is_some() {
                let kind = if port.is_sequence() { "sequence" } else { "map" };
                return Err(Error::unsupported(format!(
                    "input {name:?} is a {kind}, but a compiled model takes only tensors"
                )));
            }
            let untyped = || Error::unsupported(format!("the model declares no element type for input {name:?}"));
            let dtype = port.dtype().ok_or_else(untyped)?;
            let value = settings.values.iter().rfind(|(own, _)| own == name).map(|(_, value)| value.clone());
            value.iter().try_for_each(|value| check_value(port, value))?;
            let unshaped = || {
                Error::unsupported(format!("input {name:?} has no declared rank; give it with {}", shape_flag(port)))
            };
            let shape = shape.or_else(|| Some(port.shape()?.iter().map(|dim| implied(dim, &given)).collect()));
            let shape = shape.ok_or_else(unshaped)?;
            check_shape(port, &shape)?;
            let axes = shape.iter().enumerate().map(|(axis, dim)| inputs.axis(name, axis, dim)).collect();
            inputs.fed.push(Input { port: port.clone(), dtype, axes, value });
        }
        Ok(inputs)
    }

    fn axis(&mut self, input: &str, axis: usize, dim: &Dim) -> Axis {
        if let Dim::Fixed(size) = dim {
            return Axis::Fixed(*size);
        }
        let name = name_of(dim).map_or_else(|| format!("{input}.{axis}"), String::from);
        Axis::Symbol(self.symbols.iter().position(|it| *it == name).unwrap_or_else(|| {
            self.symbols.push(name);
            self.symbols.len() - 1
        }))
    }

    /// With this example for each symbol. One that is 0 or 1 is fixed.
    pub fn assumed(&self, model: &Model, examples: &[usize]) -> Vec<Option<Assumed<'_>>> {
        let assumed = |port: &Port| {
            let input = self.fed.iter().find(|input| input.port.name == port.name)?;
            let open = |(number, axis): (usize, &Axis)| match *axis {
                Axis::Symbol(symbol) if examples[symbol] > 1 => Some((number, symbol)),
                _ => None,
            };
            let open = input.axes.iter().enumerate().filter_map(open).collect();
            let free = (0..input.axes.len()).filter(|&axis| input.axes[axis] == Axis::Free).collect();
            Some(Assumed { dtype: input.dtype, shape: input.shape(examples), open, free, value: input.value.as_ref() })
        };
        model.inputs().iter().map(assumed).collect()
    }

    pub fn symbol_at(&self, input: usize, axis: usize) -> Option<usize> {
        if let Axis::Symbol(symbol) = self.fed[input].axes[axis] { Some(symbol) } else { None }
    }

    /// The same inputs, where two axes that share a symbol keep sharing one only if `group` puts them together, or if
    /// the caller has named them so. Also gives the former symbol of each new one.
    pub fn regrouped<G: PartialEq>(&self, group: impl Fn(usize, usize) -> G) -> (Self, Vec<usize>) {
        let (mut regrouped, mut keys) = (Self { symbols: Vec::new(), ..self.clone() }, Vec::new());
        for (number, input) in regrouped.fed.iter_mut().enumerate() {
            for (axis, place) in input.axes.iter_mut().enumerate() {
                let Axis::Symbol(former) = *place else { continue };
                let name = &self.symbols[former];
                let key = (former, (!self.given_names.contains(name)).then(|| group(number, axis)));
                *place = Axis::Symbol(keys.iter().position(|it| *it == key).unwrap_or_else(|| {
                    let is_first = keys.iter().all(|(other, _)| *other != former);
                    regrouped.symbols.push(if is_first { name.clone() } else { format!("{}.{axis}", input.port.name) });
                    keys.push(key);
                    keys.len() - 1
                }));
            }
        }
        (regrouped, keys.into_iter().map(|(former, _)| former).collect())
    }

    /// The same inputs, with the open axes of these free.
    pub fn freeing(&self, unread: &[usize]) -> Self {
        let mut freed = self.clone();
        for &number in unread {
            let open = freed.fed[number].axes.iter_mut().filter(|axis| matches!(axis, Axis::Symbol(_)));
            open.for_each(|axis| *axis = Axis::Free);
        }
        // This drops the symbols that no axis has any more.
        freed.regrouped(|_, _| ()).0
    }

    /// How to supply what is needed.
    pub fn advice(&self, need: Need) -> String {
        match need {
            Need::Size { input, axis } => {
                let (port, flag) = (&self.fed[input].port, shape_flag(&self.fed[input].port));
                format!("axis {axis} of input {:?} decides it; give that a number with {flag}", port.name)
            }
            Need::Value { input } => {
                let name = &self.fed[input].port.name;
                format!("input {name:?} decides it; fix its value with --value {}=NUMBERS", name.escape_debug())
            }
        }
    }
}

impl Input {
    pub fn shape(&self, examples: &[usize]) -> Vec<usize> {
        let size = |axis: &Axis| match *axis {
            Axis::Fixed(size) => size,
            Axis::Symbol(symbol) => examples[symbol],
            Axis::Free => 0,
        };
        self.axes.iter().map(size).collect()
    }
}

pub(super) fn shape_flag(port: &Port) -> String {
    format!("--shape {}=SIZES", port.name.escape_debug())
}

/// A value's shape counts as given too.
fn given_shapes<'a>(model: &'a Model, given: &Given) -> Result<Vec<(&'a Port, Vec<Dim>)>> {
    let of_values = given.values.iter().map(|(name, it)| (name, it.shape.iter().map(|&n| Dim::Fixed(n)).collect()));
    let port =
        |name: &String| model.inputs().iter().find(|port| port.name == *name).ok_or_else(|| model.unknown_input(name));
    let shapes = given.shapes.iter().map(|(name, shape)| (name, shape.clone()));
    shapes.chain(of_values).map(|(name, shape)| Ok((port(name)?, shape))).collect()
}

fn name_of(dim: &Dim) -> Option<&str> {
    match dim {
        Dim::Named(name) if !PLACEHOLDERS.contains(&&name[..]) => Some(name),
        _ => None,
    }
}

/// What is given for a named size in one input holds for the others.
fn implied(dim: &Dim, given: &[(&Port, Vec<Dim>)]) -> Dim {
    let mut pairs = given.iter().flat_map(|(port, shape)| port.shape().unwrap_or_default().iter().zip(shape));
    pairs.find(|(declared, _)| name_of(dim).is_some() && *declared == dim).map_or(dim, |(_, given)| given).clone()
}

fn check_shape(port: &Port, shape: &[Dim]) -> Result<()> {
    let fits = |(declared, given): (&Dim, &Dim)| !matches!(declared, Dim::Fixed(_)) || declared == given;
    let size = |dim: &Dim| if let Dim::Fixed(size) = dim { *size.max(&1) } else { 1 };
    if shape.iter().map(size).fold(1, usize::saturating_mul) >= vitric_size::Var::LIMIT as usize {
        return Err(Error::value(format!("the shape of input {:?} is too large", port.name)));
    }
    if port.shape().is_none_or(|declared| declared.len() == shape.len() && declared.iter().zip(shape).all(fits)) {
        return Ok(());
    }
    let sizes: Vec<String> = shape.iter().map(Dim::to_string).collect();
    Err(Error::value(format!("input {:?} must be {}, not [{}]", port.name, port.ty, sizes.join(", "))))
}

fn check_value(port: &Port, value: &Tensor) -> Result<()> {
    port.check(&vitric_onnx::Value::Tensor(value.clone()))?;
    if value.dtype == DType::String {
        return Err(Error::value(format!("input {:?} cannot be fixed: it is of strings", port.name)));
    }
    if value.elements().count() > MOST_ELEMENTS_READ {
        let name = &port.name;
        return Err(Error::value(format!("input {name:?} cannot be fixed: it has over {MOST_ELEMENTS_READ} elements")));
    }
    Ok(())
}
