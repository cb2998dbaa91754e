//! How a buffer's elements are stored, apart from the type in which they are computed.

mod exact;
mod groups;

use vitric_graph::DType;

pub use self::exact::Exact;
pub use self::groups::{Groups, Levels};

/// A store into a buffer encodes, and a load from it decodes. Only [`Encoding::Bytes`] may change a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Encoding {
    #[default]
    Plain,
    Float16,
    BFloat16,
    /// Only for panels, which only packing writes and only products read.
    Groups(Groups),
    /// Only for a product's left side. Each group of neighbours in a row is stored as signed bytes, then the `F32` that
    /// scales them, and then their sum as an `F32`.
    Bytes {
        group: i64,
    },
}

impl Encoding {
    /// What follows the bytes of each group.
    pub const BYTES_TRAILER: i64 = 8;

    /// What lies in memory for each element of type `dtype`, where each lies by itself.
    pub fn stored_type(self, dtype: DType) -> DType {
        match self {
            Encoding::Float16 => DType::F16,
            Encoding::BFloat16 => DType::BF16,
            Encoding::Plain | Encoding::Groups(_) | Encoding::Bytes { .. } => dtype,
        }
    }

    /// The fewest elements that are stored together, and their bytes.
    pub fn unit(self, dtype: DType) -> (i64, i64) {
        match self {
            Encoding::Groups(groups) => (groups.size, groups.column_bytes()),
            Encoding::Bytes { group } => (group, group + Self::BYTES_TRAILER),
            _ => (1, self.stored_type(dtype).bytes() as i64),
        }
    }
}
