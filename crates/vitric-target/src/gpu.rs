//! What code generation knows of a GPU.

/// As its driver reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gpu {
    /// Those that run workgroups side by side: multiprocessors, or compute units.
    pub cores: u16,
    /// The threads that run in step, and can exchange registers.
    pub subgroup: u16,
    /// In a workgroup.
    pub most_threads: u16,
    /// Of the memory that a workgroup's threads share.
    pub workgroup_bytes: u32,
    /// The words of eight bytes that a dispatch can hand over without a table in memory.
    pub pushed_words: u8,
    pub has_doubles: bool,
    /// Whether a processor plays its part, as with lavapipe.
    pub is_software: bool,
    /// Whether a shader may ask for these. Otherwise it gets what the device does by itself.
    pub keeps_subnormals: bool,
    pub rounds_to_nearest: bool,
    /// Of the float16 matrices that a subgroup can multiply into float32 sums.
    pub matrix: Option<MatrixShape>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatrixShape {
    pub rows: u8,
    pub columns: u8,
    pub depth: u8,
}

impl Gpu {
    /// Of the vectors that one thread loads at once.
    pub const LANES: u8 = 4;

    /// A modest one, which stands in until a device has been opened.
    pub const MODEST: Gpu = Gpu {
        cores: 8,
        subgroup: 32,
        most_threads: 128,
        workgroup_bytes: 16 << 10,
        pushed_words: 16,
        has_doubles: false,
        is_software: false,
        keeps_subnormals: false,
        rounds_to_nearest: false,
        matrix: None,
    };

    /// What each kernel of rows may take for its scratch, so that a core still holds several workgroups.
    pub fn scratch_bytes(self) -> i64 {
        i64::from(self.workgroup_bytes / 2).min(16 << 10)
    }
}
