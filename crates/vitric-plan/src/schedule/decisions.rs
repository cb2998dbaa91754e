//! A schedule in words, for reports: whether it has vectors and threads, and why.

use super::{Nest, Schedule, Sharing, Vectors};

#[derive(Clone, Copy, Debug)]
pub struct Decision {
    pub taken: bool,
    pub reason: &'static str,
    /// Of the loop in question. `None` where a run decides.
    pub trips: Option<i64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Decisions {
    pub vectors: Decision,
    /// 0 without vectors.
    pub lanes: u8,
    pub threads: Decision,
    /// The threads of each on a device, or 0.
    pub workgroup: i64,
}

impl Decisions {
    /// A schedule has its tasks however few threads take them.
    pub fn on_threads(mut self, count: usize) -> Self {
        if count == 1 && self.workgroup == 0 {
            self.threads = Decision { taken: false, reason: "there is only one thread", ..self.threads };
        }
        self
    }
}

impl Schedule {
    /// Of several stages, the one with the longest loop over vectors speaks for all.
    pub fn decisions(&self) -> Decisions {
        let weight = |it: &Decision| (it.taken, it.trips.unwrap_or(i64::MAX));
        let vectors = self.nests.iter().rev().map(vectors).max_by_key(weight).expect("a kernel has a stage");
        let reason = match self.sharing {
            Sharing::Repaid => "the work repays sharing",
            Sharing::WhereRepaid => "shared when the sizes of a run repay it",
            Sharing::TooLittleWork => "too little work to repay a second task",
            Sharing::OnePiece => "the work is a single piece",
            Sharing::OneOrderedRow => "its one row must go in order",
            Sharing::Workgroups => "the device's threads share it",
            Sharing::NoThreads => "the target has no threads",
        };
        let taken = matches!(self.sharing, Sharing::Repaid | Sharing::WhereRepaid | Sharing::Workgroups);
        let lanes = if vectors.taken { self.nests[0].flat.lanes as u8 } else { 0 };
        let workgroup = self.workgroup.map_or(0, |it| it.threads);
        Decisions { vectors, lanes, workgroup, threads: Decision { taken, reason, trips: self.units.known() } }
    }
}

fn vectors(nest: &Nest) -> Decision {
    let (trips, taken) = (|axis| nest.flat.formula().extent(axis).known(), nest.vectors.are_used());
    if let Some(axis) = nest.reductions.iter().find_map(|it| it.folded).filter(|_| !taken) {
        return Decision { taken: true, reason: "along the axis that it reduces", trips: trips(axis) };
    }
    let reason = match nest.vectors {
        Vectors::CheapestAxis => "along the cheapest axis",
        Vectors::PackedBytes => "four bytes to a lane",
        Vectors::TileColumns => "register tiles along the columns",
        Vectors::PanelColumns => "along the columns of a panel",
        Vectors::WithinGroups => "within each group that shares a scale",
        Vectors::ScalarsCheaper => "scalars are cheaper here",
        Vectors::OneElement => "there is only one element",
        Vectors::Ordered => "an element may depend on the one before",
        Vectors::Screening => "to pass over what cannot be among the first",
        Vectors::Sorted => "sorting is scalar",
        Vectors::Interleaved => "interleaved scalar walks are quicker than gathers",
        Vectors::LeftToHost => "the host works on the strings",
        Vectors::InEachThread => "each of the device's threads takes several neighbours",
        Vectors::OnlyThreads => "the device's threads are the lanes",
        Vectors::Copied => "bytes are only copied",
        Vectors::LeftToCompiler => "left to the compiler of the source",
    };
    Decision { taken, reason, trips: nest.flat.stage.axes.last().map_or(Some(1), |&axis| trips(axis)) }
}
