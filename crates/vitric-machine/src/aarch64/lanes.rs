//! The instructions that move some lanes of a vector to or from memory.

use super::form::Opcode;
use super::forms::{self, Transfer};

#[derive(Clone, Copy)]
pub(super) struct LaneAccess {
    /// In each lane.
    pub bytes: u8,
    pub is_store: bool,
}

impl LaneAccess {
    /// For 1, 2 or 4 lanes.
    pub fn first(self, lanes: u8) -> Transfer {
        let stores = [forms::STORE_B, forms::STORE_H, forms::STORE_S, forms::STORE_D, forms::STORE_Q];
        let loads = [forms::LOAD_B, forms::LOAD_H, forms::LOAD_S, forms::LOAD_D, forms::LOAD_Q];
        (if self.is_store { stores } else { loads })[(lanes * self.bytes).ilog2() as usize]
    }

    /// Takes no displacement.
    pub fn third(self) -> Opcode {
        let stores = [forms::STORE_THIRD_B, forms::STORE_THIRD_H, forms::STORE_THIRD_S];
        let loads = [forms::LOAD_THIRD_B, forms::LOAD_THIRD_H, forms::LOAD_THIRD_S];
        (if self.is_store { stores } else { loads })[self.bytes.ilog2() as usize]
    }
}
