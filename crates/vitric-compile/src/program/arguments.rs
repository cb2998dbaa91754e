//! A call's values as one program's flat list of tensors.

use std::cell::OnceCell;

use vitric_graph::{DType, Inputs};
use vitric_onnx::Form;

use crate::{Call, View};

/// How a program takes its inputs.
pub(super) struct Parameters {
    pub forms: Vec<Form>,
    /// For each of the program's tensors, the input that it comes from and its part of that.
    parts: Vec<(usize, Part)>,
    /// The inputs that are joined, each with the type and rank of its tensors.
    joined: Vec<(usize, DType, usize)>,
}

/// The last two count the inputs that are joined.
#[derive(Clone, Copy)]
enum Part {
    Tensor(usize),
    Elements(usize),
    Shapes(usize),
}

impl Parameters {
    pub fn new(forms: Vec<Form>) -> Self {
        let (mut parts, mut joined) = (Vec::new(), Vec::new());
        for (input, form) in forms.iter().enumerate() {
            match form.content() {
                Form::Absent => {}
                Form::Joined(dtype, outline) => {
                    parts.extend([Part::Elements, Part::Shapes].map(|part| (input, part(joined.len()))));
                    joined.push((input, *dtype, outline.len()));
                }
                &Form::List(length) => parts.extend((0..length).map(|index| (input, Part::Tensor(index)))),
                Form::Map => parts.extend([0, 1].map(|index| (input, Part::Tensor(index)))),
                Form::Maps(_) => parts.push((input, Part::Tensor(1))),
                _ => parts.push((input, Part::Tensor(0))),
            }
        }
        Self { forms, parts, joined }
    }

    /// The input that one of the program's tensors comes from; and which of its tensors that is, unless it is joined.
    pub fn owner(&self, tensor: usize) -> (usize, Option<usize>) {
        match self.parts[tensor] {
            (input, Part::Tensor(index)) => (input, Some(index)),
            (input, Part::Elements(_) | Part::Shapes(_)) => (input, None),
        }
    }

    /// Which of the program's tensors an input is, unless it is absent or a sequence.
    pub fn tensor_of(&self, input: usize) -> Option<usize> {
        let first = self.parts.partition_point(|&(owner, _)| owner < input);
        (*self.forms[input].content() == Form::Tensor).then_some(first)
    }

    /// `None` unless the call has the forms. Only a sequence that is joined makes this allocate.
    pub fn take<'a>(&'a self, call: &'a Call<'a>) -> Option<Arguments<'a>> {
        let join = |&(input, dtype, rank): &(usize, DType, usize)| Joined::new(call.tensors(input), dtype, rank);
        let joined = || self.joined.iter().map(join).collect();
        call.misfits(&self.forms).next().is_none().then(|| Arguments { call, parts: &self.parts, joined: joined() })
    }
}

pub(super) struct Arguments<'a> {
    call: &'a Call<'a>,
    parts: &'a [(usize, Part)],
    joined: Vec<Joined<'a>>,
}

impl Arguments<'_> {
    pub fn count(&self) -> usize {
        self.parts.len()
    }

    /// Those that one of the program's tensors of text stands for.
    pub fn strings(&self, tensor: usize) -> impl Iterator<Item = &str> {
        let views = match self.parts[tensor] {
            (input, Part::Tensor(index)) => &self.call.tensors(input)[index..=index],
            (input, Part::Elements(_) | Part::Shapes(_)) => self.call.tensors(input),
        };
        views.iter().flat_map(|view| view.strings())
    }
}

impl Inputs for Arguments<'_> {
    fn dtype(&self, tensor: usize) -> DType {
        match self.parts[tensor] {
            (input, Part::Tensor(index)) => self.call.tensors(input)[index].dtype.in_graph(),
            (_, Part::Elements(number)) => self.joined[number].dtype.in_graph(),
            (_, Part::Shapes(_)) => DType::I64,
        }
    }

    fn shape(&self, tensor: usize) -> &[usize] {
        match self.parts[tensor] {
            (input, Part::Tensor(index)) => self.call.tensors(input)[index].shape,
            (_, Part::Elements(number)) => &self.joined[number].elements_shape,
            (_, Part::Shapes(number)) => &self.joined[number].table_shape,
        }
    }

    fn data(&self, tensor: usize) -> &[u8] {
        match self.parts[tensor] {
            (input, Part::Tensor(index)) => self.call.tensors(input)[index].data,
            (_, Part::Elements(number)) => self.joined[number].elements(),
            (_, Part::Shapes(number)) => bytemuck::cast_slice(&self.joined[number].table),
        }
    }
}

/// A sequence as [`Form::Joined`] has it.
struct Joined<'a> {
    tensors: &'a [View<'a>],
    dtype: DType,
    elements_shape: [usize; 1],
    /// In words, which align any element. No guard reads them, so they are copied only for the program that runs.
    elements: OnceCell<Vec<u64>>,
    table_shape: [usize; 2],
    table: Vec<i64>,
}

impl<'a> Joined<'a> {
    fn new(tensors: &'a [View<'a>], dtype: DType, rank: usize) -> Self {
        let row = |tensor: &'a View<'a>| tensor.shape.iter().copied().chain([rank]).map(|size| size as i64);
        Self {
            tensors,
            dtype,
            elements_shape: [tensors.iter().map(|tensor| tensor.count()).sum()],
            elements: OnceCell::new(),
            table_shape: [tensors.len(), rank + 1],
            table: tensors.iter().flat_map(row).collect(),
        }
    }

    fn elements(&self) -> &[u8] {
        let bytes = self.elements_shape[0] * self.dtype.bytes();
        let words = self.elements.get_or_init(|| {
            let mut words = vec![0; bytes.div_ceil(8)];
            let mut rest: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
            for part in self.tensors.iter().map(|tensor| tensor.data) {
                rest.split_off_mut(..part.len()).expect("there is room for all").copy_from_slice(part);
            }
            words
        });
        &bytemuck::cast_slice(words)[..bytes]
    }
}
