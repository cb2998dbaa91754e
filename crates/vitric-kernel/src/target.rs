//! SHIM: delete this file once no caller names `vitric_kernel::Target`. Use [`vitric_target::Target`].

pub use vitric_target::Dot;
use vitric_target::Target as Row;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub lanes: u8,
    pub vector_registers: u8,
    pub l1_bytes: u32,
    pub l2_bytes: u32,
    pub dot: Dot,
    pub multiplies_by_lane: bool,
}

impl Target {
    pub const SOURCE: Target = Target::of(Row::C99);

    const fn of(row: Row) -> Self {
        let Row { lanes, vector_registers, dot, multiplies_by_lane, tuning, .. } = row;
        Self { lanes, vector_registers, dot, multiplies_by_lane, l1_bytes: tuning.l1_bytes, l2_bytes: tuning.l2_bytes }
    }

    pub fn is_source(self) -> bool {
        self.lanes == 1
    }
}

impl From<Row> for Target {
    fn from(row: Row) -> Self {
        Self::of(row)
    }
}

impl From<Target> for Row {
    fn from(old: Target) -> Self {
        let Target { lanes, vector_registers, dot, multiplies_by_lane, .. } = old;
        let mut like = if old.is_source() { Row::C99 } else { Row { layout_lanes: lanes, ..Row::INTERPRETER } };
        (like.tuning.l1_bytes, like.tuning.l2_bytes) = (old.l1_bytes, old.l2_bytes);
        Row { lanes, vector_registers, dot, multiplies_by_lane, ..like }
    }
}
