//! Buffers: what they hold, in what order, and where.

use cranelift_entity::entity_impl;
use vitric_graph::{DType, Tensor};
use vitric_size::{Shape, Size, volume};

use crate::{Encoding, Groups};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BufferId(u32);
entity_impl!(BufferId, "b");

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Buffer {
    /// What its elements are computed as.
    pub dtype: DType,
    pub encoding: Encoding,
    pub shape: Shape,
    pub layout: Layout,
    pub storage: Storage,
    pub space: Space,
}

/// Whose memory a buffer lies in. Only a transfer touches both the host's and the device's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Space {
    #[default]
    Host,
    Device,
    /// Scratch that the threads of a workgroup share. Its shader declares it, so the memory plan leaves it out.
    Workgroup,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// Dense, with the axes in this order from outermost to innermost.
    Order(Vec<usize>),
    /// The right side of a product, `[batch.., depth.., columns]`, as `[batch.., panel, depth.., width]` in cells, each
    /// of which fills a lane once it is decoded. A cell holds one float, or integers that are neighbours along the last
    /// depth axis: two of 16 bits, or four of 8. Spare lanes are 0.
    Panels { batch: usize, width: i64 },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    Input(usize),
    Output,
    /// An output that lies in an input's memory, and starts with that input's elements.
    State {
        input: usize,
        room: Option<Room>,
    },
    Constant(Tensor),
    /// Written once, at compile time, by the plan's setup.
    Prepared,
    /// Within one run. The memory plan gives it a place.
    Temporary,
    /// Within one task, so each worker has a copy. The memory plan gives it a place.
    Scratch,
}

/// A state lies in memory as if it had this size along this axis, so that it can grow without moving.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Room {
    pub axis: usize,
    pub size: Size,
}

impl Layout {
    pub fn plain(rank: usize) -> Self {
        Self::Order((0..rank).collect())
    }

    /// With one axis moved innermost.
    pub fn with_last(rank: usize, last: usize) -> Self {
        Self::Order((0..rank).filter(|&axis| axis != last).chain([last]).collect())
    }
}

impl Buffer {
    /// Every buffer starts at a multiple of this, a cache line.
    pub const ALIGNMENT: i64 = 64;

    pub fn temporary(dtype: DType, shape: Shape) -> Self {
        Self {
            dtype,
            encoding: Encoding::Plain,
            layout: Layout::plain(shape.len()),
            shape,
            storage: Storage::Temporary,
            space: Space::Host,
        }
    }

    /// What lies in memory for each element.
    pub fn stored_type(&self) -> DType {
        self.encoding.stored_type(self.dtype)
    }

    pub fn groups(&self) -> Option<Groups> {
        if let Encoding::Groups(groups) = self.encoding { Some(groups) } else { None }
    }

    /// The bytes that so many elements take, in whole units of the encoding.
    pub fn bytes_for(&self, elements: &Size) -> Size {
        let (together, bytes) = self.encoding.unit(self.dtype);
        elements.floor_div(together) * bytes
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.storage, Storage::Constant(_) | Storage::Prepared)
    }

    /// The input whose memory it lies in.
    pub fn input(&self) -> Option<usize> {
        if let Storage::Input(input) | Storage::State { input, .. } = self.storage { Some(input) } else { None }
    }

    /// Whether it has contents before any step runs.
    pub fn is_given(&self) -> bool {
        self.input().is_some() || matches!(self.storage, Storage::Constant(_))
    }

    pub fn room(&self) -> Option<&Room> {
        if let Storage::State { room, .. } = &self.storage { room.as_ref() } else { None }
    }

    /// The axes that are longer than 1, from outermost to innermost. Buffers that agree on these lie alike in memory.
    pub fn axis_order(&self) -> Vec<usize> {
        match &self.layout {
            Layout::Order(order) => order.iter().copied().filter(|&axis| !self.shape[axis].is(1)).collect(),
            Layout::Panels { .. } => Vec::new(),
        }
    }

    /// How many elements lie before `index`.
    pub fn offset(&self, index: &[Size]) -> Size {
        match self.layout {
            Layout::Order(ref order) => {
                let size =
                    |axis: usize| self.room().filter(|it| it.axis == axis).map_or(&self.shape[axis], |it| &it.size);
                order.iter().fold(Size::ZERO, |before, &axis| before * size(axis) + &index[axis])
            }
            Layout::Panels { batch, width } => {
                let (column, depth) = index[batch..].split_last().expect("panels have columns");
                let group = self.cell_elements();
                let mut cell =
                    [&index[..batch], &[column.floor_div(width)], depth, &[column.remainder(width)]].concat();
                let last = batch + depth.len();
                let within = cell[last].remainder(group);
                cell[last] = cell[last].floor_div(group);
                vitric_size::linearize(&cell, &self.cells(batch, width)) * group + within
            }
        }
    }

    pub fn bytes(&self) -> Size {
        match self.layout {
            Layout::Order(_) => self.bytes_for(&volume(&self.shape)),
            Layout::Panels { batch, width } => {
                self.bytes_for(&(volume(&self.cells(batch, width)) * self.cell_elements()))
            }
        }
    }

    /// The distance from one worker's scratch to the next. Neighbouring lines are fetched in pairs, so none is shared.
    pub fn worker_stride(&self) -> Size {
        self.bytes().ceil_div(2 * Self::ALIGNMENT) * (2 * Self::ALIGNMENT) + 2 * Self::ALIGNMENT
    }

    /// How many elements a panel's cell holds.
    pub fn cell_elements(&self) -> i64 {
        (4 / self.dtype.bytes() as i64).max(1)
    }

    pub fn cell_bytes(&self) -> i64 {
        self.cell_elements() * self.stored_type().bytes() as i64
    }

    pub fn is_packed(&self) -> bool {
        matches!(self.layout, Layout::Panels { .. })
    }

    /// The columns of one panel.
    pub fn panel_width(&self) -> i64 {
        let Layout::Panels { width, .. } = self.layout else { unreachable!("the buffer lies in panels") };
        width
    }

    /// The rows of cells in one panel.
    pub fn panel_depth(&self) -> Size {
        let Layout::Panels { batch, width } = self.layout else { unreachable!("the buffer lies in panels") };
        let cells = self.cells(batch, width);
        volume(&cells[batch + 1..cells.len() - 1])
    }

    pub fn panel_bytes(&self) -> Size {
        self.bytes_for(&(self.panel_depth() * self.cell_elements())) * self.panel_width()
    }

    fn cells(&self, batch: usize, width: i64) -> Shape {
        let (columns, depth) = self.shape[batch..].split_last().expect("panels have columns");
        let mut cells = [&self.shape[..batch], &[columns.ceil_div(width)], depth, &[width.into()]].concat();
        cells[batch + depth.len()] = cells[batch + depth.len()].ceil_div(self.cell_elements());
        cells
    }
}
