//! Kernels for a device. Each function is what one thread does; formulas are worked out as on the CPU.

mod epilogue;
mod nests;
mod owners;
mod product;
mod staging;
mod threads;

use vitric_plan::{Nest, Workgroup};

use crate::writer::Writer;

pub fn shader(w: &mut Writer<'_>, workgroup: Workgroup, nests: &[Nest]) {
    let matrix = workgroup.tile.and_then(|tile| tile.matrix);
    w.make_shader(vitric_kernel::Workgroup { threads: workgroup.threads as u32, matrix });
    match workgroup.tile {
        Some(tile) => product::product(w, &nests[0], tile, workgroup.threads),
        None => nests::nests(w, workgroup, nests),
    }
}
