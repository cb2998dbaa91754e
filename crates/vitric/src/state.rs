//! What a model carries from one run to the next.

use std::fmt;
use std::sync::{Arc, OnceLock};

use vitric_compile::{Cell, Outline, Pair};

use crate::{ElementType, Error, Model, Port, Result, Tensor, storage};

const NO_STRINGS: &str = "a state cannot keep strings";

/// Outputs that stay here between [runs](crate::Session::run_with), and that may come back as inputs: a decoder's
/// key-value cache, say, or a recurrent layer's memory.
///
/// Where an output is its input with something appended or overwritten, a run writes only that. The state keeps room to
/// grow in. Any other output is copied here. With [`Target::Vulkan`](crate::Target::Vulkan), what it carries stays on the
/// GPU from run to run.
///
/// ```no_run
/// # use vitric::{Session, State, Tensor};
/// let session = Session::open("decoder.onnx")?;
/// let mut state = State::new(session.model());
/// state.carry("past", "present", &Tensor::from_vec(&[1, 4, 0, 64], Vec::<f32>::new())?)?;
/// for token in [17_i64, 4, 90] {
///     let ids = Tensor::from_vec(&[1, 1], vec![token])?;
///     let outputs = session.run_with(&mut state, &[("input_ids", ids.into())], || false)?;
///     println!("{}", outputs.tensor("logits")?);
/// }
/// assert_eq!(state.shape("present")?, [1, 4, 3, 64]);
/// # Ok::<(), vitric::Error>(())
/// ```
pub struct State<'a> {
    pub(crate) model: Model,
    /// These three have an entry for each output that it keeps.
    pub(crate) cells: Vec<Cell<'a>>,
    pub(crate) pairs: Arc<[Pair]>,
    pub(crate) outlines: Vec<Outline>,
    other_outputs: OnceLock<Arc<[Port]>>,
}

impl<'a> State<'a> {
    /// One that keeps nothing yet. It serves the sessions of this model and of its clones.
    pub fn new(model: &Model) -> Self {
        let other_outputs = OnceLock::new();
        Self { model: model.clone(), cells: Vec::new(), pairs: Arc::new([]), outlines: Vec::new(), other_outputs }
    }

    /// Has each run take `input` from here, and leave `output` in its place. It starts as a copy of `initial`.
    pub fn carry(&mut self, input: &str, output: &str, initial: &Tensor<'_>) -> Result<()> {
        if initial.element_type() == ElementType::String {
            return Err(Error::value(NO_STRINGS));
        }
        let cell = Cell::copied(self.pair(Some(input), output)?, initial.view());
        self.add(cell.map_err(Error::from_inner)?);
        Ok(())
    }

    /// Like [`State::carry`], but in the caller's memory, which must be aligned for the element type. So the output
    /// must have the same type and shape as the input.
    pub fn share(
        &mut self,
        input: &str,
        output: &str,
        element: ElementType,
        shape: &[usize],
        bytes: &'a mut [u8],
    ) -> Result<()> {
        if Tensor::from_bytes(element, shape, bytes)?.as_bytes().as_ptr() != bytes.as_ptr() && !bytes.is_empty() {
            return Err(Error::value(format!("the memory of {input:?} is not aligned for {element}")));
        }
        self.add(Cell::lent(self.pair(Some(input), output)?, element.dtype(), shape, bytes));
        Ok(())
    }

    /// Has each run leave `output` here, in the same memory as the last. It is empty until the first.
    pub fn hold(&mut self, output: &str) -> Result<()> {
        let nothing = Tensor::from_vec(&[0], Vec::<f32>::new())?;
        self.add(Cell::copied(self.pair(None, output)?, nothing.view()).map_err(Error::from_inner)?);
        Ok(())
    }

    /// The present shape of an output that it keeps.
    pub fn shape(&self, output: &str) -> Result<&[usize]> {
        Ok(self.cells[self.position(output)?].shape())
    }

    /// The present value of an output that it keeps. That is a copy if it lies with gaps, to grow in, or on a GPU.
    pub fn tensor(&self, output: &str) -> Result<Tensor<'_>> {
        let cell = &self.cells[self.position(output)?];
        let (shape, fetched) = (cell.shape(), cell.fetched().map_err(Error::from_inner)?);
        if fetched.is_none() && cell.runs().len() <= 1 {
            let element = ElementType::from_dtype(cell.dtype());
            return Tensor::from_bytes(element, shape, cell.runs().next().unwrap_or_default());
        }
        let cell = fetched.as_ref().unwrap_or(cell);
        let runs = cell.runs();
        let data = storage::written(cell.runs().map(<[u8]>::len).sum(), |mut rest| {
            runs.for_each(|run| rest.split_off_mut(..run.len()).expect("there is room for all").copy_from_slice(run));
            Ok(())
        })?;
        Ok(Tensor::from_graph(vitric_graph::Tensor { dtype: cell.dtype(), shape: shape.into(), data }))
    }

    /// Forgets all but the first `length` positions along an axis of an output, as when a conversation goes back.
    pub fn truncate(&mut self, output: &str, axis: usize, length: usize) -> Result<()> {
        let position = self.position(output)?;
        let cell = &mut self.cells[position];
        match cell.shape() {
            shape if axis >= shape.len() => {
                Err(Error::value(format!("{output:?} has no axis {axis}: it is {shape:?}")))
            }
            _ if cell.is_lent() => {
                Err(Error::value(format!("{output:?} lies in shared memory, so it keeps its shape")))
            }
            _ => cell.truncate(axis, length).map_err(Error::from_inner),
        }
    }

    fn pair(&self, input: Option<&str>, output: &str) -> Result<Pair> {
        let find = |ports: &[Port], name: &str, role: &str| {
            let listed = || vitric_onnx::Port::listed(ports.iter().map(|port| &port.onnx));
            let unknown = || Error::value(format!("the model has no {role} {name:?}; it has {}", listed()));
            let number = ports.iter().position(|port| port.name() == name).ok_or_else(unknown)?;
            let port = &ports[number];
            if port.is_sequence() || port.is_optional() || port.key_type().is_some() {
                return Err(Error::value(format!("a state keeps only tensors, and the {role} {name:?} is none")));
            }
            if port.element_type() == Some(ElementType::String) {
                return Err(Error::value(format!("{NO_STRINGS}, as the {role} {name:?} has")));
            }
            Ok(number)
        };
        let pair = Pair {
            input: input.map(|name| find(self.model.inputs(), name, "input")).transpose()?,
            output: find(self.model.outputs(), output, "output")?,
        };
        match self.pairs.iter().find(|it| it.output == pair.output || (it.input.is_some() && it.input == pair.input)) {
            Some(it) if it.output == pair.output => Err(Error::value(format!("the state keeps {output:?} already"))),
            Some(_) => Err(Error::value(format!("the state gives {:?} already", input.unwrap_or_default()))),
            None => Ok(pair),
        }
    }

    fn add(&mut self, cell: Cell<'a>) {
        self.other_outputs.take();
        self.pairs = self.pairs.iter().copied().chain([cell.pair]).collect();
        self.outlines.push(Outline::default());
        self.cells.push(cell);
    }

    /// Those that a run returns.
    pub(crate) fn other_outputs(&self) -> &Arc<[Port]> {
        let is_other = |(output, _): &(usize, &Port)| self.pairs.iter().all(|pair| pair.output != *output);
        let ports = self.model.outputs().iter().enumerate();
        self.other_outputs.get_or_init(|| ports.filter(is_other).map(|(_, port)| port.clone()).collect())
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.pairs.iter().map(|pair| self.model.outputs()[pair.output].name())
    }

    fn position(&self, output: &str) -> Result<usize> {
        let unknown = || Error::value(format!("the state keeps no output {output:?}"));
        self.names().position(|name| name == output).ok_or_else(unknown)
    }
}

impl fmt::Debug for State<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.names().zip(self.cells.iter().map(Cell::shape))).finish()
    }
}
