//! The memory of a state: a tensor that one run gives and the next one takes.

mod device;

use vitric_graph::DType;
use vitric_graph::limits::MOST_ELEMENTS_READ;
use vitric_runtime::{Filled, Shortage};

use crate::{Error, ErrorKind, Result, View};

/// A state that outgrows its room gets half as much again, and at least this much more.
const LEAST_GROWTH: usize = 64;

/// An output that a caller keeps, and the input that it comes back as, if any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair {
    pub input: Option<usize>,
    pub output: usize,
}

pub struct Cell<'a> {
    pub pair: Pair,
    dtype: DType,
    shape: Vec<usize>,
    /// The elements lie as if the shape were this. It is larger along one axis at most.
    room: Vec<usize>,
    /// At least as long as `room` says.
    memory: Memory<'a>,
}

enum Memory<'a> {
    Own(Filled),
    /// A caller's, in which the elements must stay where they are.
    Lent(&'a mut [u8]),
    /// Never for a tensor that an [`Outline`] has the elements of.
    Device(vitric_vulkan::Memory),
}

/// What guards and the importer may see of a cell, while a run is free to move its memory.
#[derive(Default)]
pub struct Outline {
    shape: Vec<usize>,
    /// Only of a tensor so small that they might read it.
    elements: Vec<u8>,
}

impl Outline {
    pub(crate) fn view(&self, dtype: DType) -> View<'_> {
        View { dtype, shape: &self.shape, data: &self.elements }
    }
}

fn is_outlined(shape: &[usize]) -> bool {
    (1..=MOST_ELEMENTS_READ).contains(&shape.iter().product())
}

fn zeroed(bytes: usize) -> Result<Filled> {
    let refusal = || Error::new(ErrorKind::Memory, format!("{} for a state of {bytes} bytes", Shortage::MESSAGE));
    Filled::zeroed(bytes).ok_or_else(refusal)
}

impl<'a> Cell<'a> {
    pub fn copied(pair: Pair, View { dtype, shape, data }: View<'_>) -> Result<Self> {
        let mut memory = zeroed(data.len())?;
        memory.as_mut().copy_from_slice(data);
        Ok(Self { pair, dtype, shape: shape.into(), room: shape.into(), memory: Memory::Own(memory) })
    }

    pub fn lent(pair: Pair, dtype: DType, shape: &[usize], bytes: &'a mut [u8]) -> Self {
        View::new(dtype, shape, bytes);
        Self { pair, dtype, shape: shape.into(), room: shape.into(), memory: Memory::Lent(bytes) }
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn is_lent(&self) -> bool {
        matches!(self.memory, Memory::Lent(_))
    }

    /// The elements in row-major order, in the runs in which they lie. They must be [on the host](Cell::fetched).
    pub fn runs(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        let axis = self.spare_axis().unwrap_or(0);
        let [length, stride] = [&self.shape, &self.room].map(|shape| self.bytes_for(&shape[axis..]));
        let count = if length == 0 { 0 } else { self.shape[..axis].iter().product() };
        (0..count).map(move |run| &self.bytes()[run * stride..][..length])
    }

    /// Keeps the first `length` positions along an axis, and the room of the others.
    pub fn truncate(&mut self, axis: usize, length: usize) -> Result<()> {
        if self.spare_axis().is_some_and(|spare| spare != axis) {
            self.arrange(None)?;
        }
        self.shape[axis] = length.min(self.shape[axis]);
        self.fetch_if_small()
    }

    pub fn sketch(&self, outline: &mut Outline) {
        outline.shape.clone_from(&self.shape);
        outline.elements.clear();
        if is_outlined(&self.shape) {
            self.runs().for_each(|run| outline.elements.extend(run));
        }
    }

    /// The room that it should have along an axis, for a run that needs this much.
    pub(crate) fn room_for(&self, axis: usize, needed: usize) -> usize {
        match self.room[axis] {
            room if room >= needed || self.is_lent() => room.max(needed),
            _ => needed + (needed / 2).max(LEAST_GROWTH),
        }
    }

    /// Lays it out with this room along this axis, or with none, and gives its address.
    pub(crate) fn arrange(&mut self, wanted: Option<(usize, usize)>) -> Result<*mut u8> {
        self.fetch()?;
        if !self.has_room(wanted) {
            let room: Vec<usize> = self.room_with(wanted).collect();
            self.require_own(&room)?;
            let axis = wanted.map_or(0, |it| it.0);
            let [length, stride] = [&self.shape, &room].map(|shape| self.bytes_for(&shape[axis..]));
            let (mut memory, mut done) = (zeroed(self.bytes_for(&room))?, 0);
            for mut run in self.runs() {
                while !run.is_empty() {
                    let part = run.split_off(..run.len().min(length - done % length)).expect("it is no longer");
                    memory.as_mut()[done / length * stride + done % length..][..part.len()].copy_from_slice(part);
                    done += part.len();
                }
            }
            (self.memory, self.room) = (Memory::Own(memory), room);
        }
        Ok(self.bytes_mut().as_mut_ptr())
    }

    fn room_with(&self, wanted: Option<(usize, usize)>) -> impl Iterator<Item = usize> {
        self.shape.iter().enumerate().map(move |(axis, &size)| wanted.filter(|it| it.0 == axis).map_or(size, |it| it.1))
    }

    fn has_room(&self, wanted: Option<(usize, usize)>) -> bool {
        self.room_with(wanted).eq(self.room.iter().copied())
    }

    /// A run has filled its room this far.
    pub(crate) fn grow(&mut self, axis: usize, length: usize) {
        self.shape[axis] = length.min(self.room[axis]);
    }

    /// Makes sure that [`Cell::replace`] will succeed. The contents stay.
    pub(crate) fn reserve(&mut self, dtype: DType, shape: &[usize]) -> Result<()> {
        if (dtype, shape) != (self.dtype, &self.shape) {
            self.require_own(shape)?;
        }
        self.fetch()?;
        let (old, needed) = (self.bytes(), shape.iter().product::<usize>() * dtype.bytes());
        if old.len() < needed {
            let mut memory = zeroed(needed + needed / 4)?;
            memory.as_mut()[..old.len()].copy_from_slice(old);
            self.memory = Memory::Own(memory);
        }
        Ok(())
    }

    pub(crate) fn replace(&mut self, View { dtype, shape, data }: View<'_>) {
        self.bytes_mut()[..data.len()].copy_from_slice(data);
        self.reshape(dtype, shape);
    }

    fn reshape(&mut self, dtype: DType, shape: &[usize]) {
        self.dtype = dtype;
        shape.clone_into(&mut self.shape);
        shape.clone_into(&mut self.room);
    }

    fn require_own(&self, wanted: &[usize]) -> Result<()> {
        let message = || format!("its memory is shared, and holds {}{:?}, not {wanted:?}", self.dtype, self.shape);
        if self.is_lent() { Err(Error::value(message())) } else { Ok(()) }
    }

    fn spare_axis(&self) -> Option<usize> {
        (0..self.shape.len()).find(|&axis| self.shape[axis] != self.room[axis])
    }

    fn bytes_for(&self, shape: &[usize]) -> usize {
        shape.iter().copied().fold(self.dtype.bytes(), usize::saturating_mul)
    }

    fn bytes(&self) -> &[u8] {
        match &self.memory {
            Memory::Own(memory) => memory.as_ref(),
            Memory::Lent(bytes) => bytes,
            Memory::Device(_) => unreachable!("it has been fetched"),
        }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        match &mut self.memory {
            Memory::Own(memory) => memory.as_mut(),
            Memory::Lent(bytes) => bytes,
            Memory::Device(_) => unreachable!("it has been fetched"),
        }
    }
}
