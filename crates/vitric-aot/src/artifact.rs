//! What the files of a compiled model are written from.

use std::fmt::{self, Display, Formatter};

use vitric_emit::{Signature, Weights};
use vitric_generate::{Exported, Prepared};
use vitric_kernel::FunctionId;
use vitric_machine::Library;
use vitric_pass::Ir;
use vitric_recover::Listing;

/// A model compiled as far as kernel IR.
pub struct Artifact {
    pub signature: Signature,
    /// For each status.
    pub messages: Vec<String>,
    /// Its module moves on to become the [`Code`].
    pub exported: Exported,
    /// One for each of its programs.
    pub plans: Vec<Prepared>,
    pub weights: Weights,
}

pub enum Code {
    /// With the name of each function.
    Machine {
        library: Library,
        names: Vec<String>,
    },
    Source(Listing),
}

impl Artifact {
    pub fn programs(&self) -> Vec<FunctionId> {
        self.exported.programs.iter().map(|program| program.function).collect()
    }
}

impl Display for Artifact {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.exported.module.fmt(f)
    }
}

impl Ir for Artifact {
    fn verify(&self) -> Result<(), String> {
        self.exported.module.verify()
    }
}
