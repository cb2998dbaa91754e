//! What the files of a compiled model are written from.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Formatter};

use vitric_emit::{Signature, Weights};
use vitric_generate::{Exported, Prepared};
use vitric_kernel::FunctionId;
use vitric_machine::Library;
use vitric_pass::Ir;
use vitric_recover::Listing;
use vitric_wasm::Linked;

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
    Wasm(Linked),
}

impl Artifact {
    pub fn programs(&self) -> Vec<FunctionId> {
        self.exported.programs.iter().map(|program| program.function).collect()
    }

    /// The bytes that the weights take beyond the model's own, by their reasons.
    pub fn growth(&self) -> Vec<(u64, &'static str)> {
        const FURTHER: &str = "the programs for other sizes need layouts of their own, which --shape avoids";
        let (mut gained, mut seen) = (BTreeMap::<_, u64>::new(), BTreeSet::new());
        for (number, Prepared { weights, offsets, .. }) in self.plans.iter().enumerate() {
            for weight in weights.iter().filter(|it| seen.insert(offsets[it.buffer])) {
                let own = weight.growth.iter().map(|&(growth, bytes)| (growth.reason(), bytes));
                let causes = if number == 0 { own.collect() } else { vec![(FURTHER, weight.bytes)] };
                causes.into_iter().for_each(|(reason, bytes)| *gained.entry(reason).or_default() += bytes as u64);
            }
        }
        gained.into_iter().map(|(reason, bytes)| (bytes, reason)).collect()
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
