//! Finds which of a model's float weights fit 16 bits, without keeping its files in memory.

use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;
use vitric_graph::Tensor;
use vitric_plan::Exact;
use vitric_plan::passes::Scanner;

use crate::Compiler;

/// Most weights that do not fit show it at once.
const FIRST_LOOK: usize = 256;
const BYTES_PER_TASK: usize = 256 << 10;
/// How much of a file is read between two releases of its pages.
const BYTES_BETWEEN_RELEASES: usize = 8 << 20;

/// What is known so far. A session's later programs read the same weights.
#[derive(Default)]
pub(crate) struct Scans(Mutex<Known>);

#[derive(Default)]
struct Known {
    exact: FxHashMap<Tensor, Exact>,
    read_since_release: usize,
}

impl Scanner for Compiler {
    fn exact(&self, tensor: &Tensor) -> Exact {
        let known = &mut *self.scans.0.lock().unwrap_or_else(PoisonError::into_inner);
        *known.exact.entry(tensor.clone()).or_insert_with(|| {
            let mut exact = Exact::of_floats(&tensor.data[..tensor.data.len().min(FIRST_LOOK)]);
            for part in tensor.data.chunks(BYTES_BETWEEN_RELEASES) {
                if exact == Exact::NONE {
                    break;
                }
                let found = self.pool.map(part.chunks(BYTES_PER_TASK).collect(), Exact::of_floats);
                exact = found.into_iter().fold(exact, Exact::and);
                known.read_since_release += part.len();
                if known.read_since_release >= BYTES_BETWEEN_RELEASES {
                    self.model.release();
                    known.read_since_release = 0;
                }
            }
            exact
        })
    }
}
