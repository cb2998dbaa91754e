//! The compiler's passes, and what each of them leaves.

use std::fmt;

use vitric_onnx::NodeInfo;
use vitric_pass::Listed;

/// One of the compiler's passes. It prints with what needs it. The passes may change with any version.
#[derive(Clone, Debug)]
pub struct Pass(pub(crate) Listed);

impl Pass {
    /// Its name, as in statistics and snapshots.
    pub fn name(&self) -> &str {
        self.0.name
    }

    /// Whether a correct program needs it, so that it cannot be disabled.
    pub fn is_required(&self) -> bool {
        self.0.required
    }
}

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:26} {}", self.name(), if self.is_required() { "required" } else { "optional" })?;
        if self.0.needed_by.is_empty() { Ok(()) } else { write!(f, ", needed by {}", self.0.needed_by.join(", ")) }
    }
}

/// The program as one pass has left it, which is what it prints as.
///
/// The passes' names and the printed forms are internal: they are for people, and may change with any version.
pub struct Snapshot<'a> {
    pub(crate) inner: vitric_pass::Snapshot<'a>,
    pub(crate) nodes: &'a [NodeInfo],
}

impl Snapshot<'_> {
    /// The name of the pass. Each compilation begins with `import`.
    pub fn pass(&self) -> &str {
        self.inner.pass
    }

    /// Whether the pass changed anything.
    pub fn changed(&self) -> bool {
        self.inner.changed
    }

    /// The kernel's name, if the pass works on one at a time.
    pub fn kernel(&self) -> Option<&str> {
        self.inner.ir.part().map(|(name, _)| name)
    }

    /// The contents of a Graphviz file, if the program is still a graph or a plan.
    pub fn to_graphviz(&self) -> Option<String> {
        let name = |number: u32| self.nodes.get(number as usize).map_or("", |node| &node.name);
        self.inner.ir.draw().map(|drawing| drawing.to_graphviz(name))
    }

    /// The contents of a `.spv` file, if the kernel has become a shader for a GPU.
    pub fn to_spirv(&self) -> Option<Vec<u8>> {
        let shader = self.inner.level::<vitric_spirv::Shader>()?;
        Some(shader.words.iter().flat_map(|word| word.to_le_bytes()).collect())
    }
}

impl fmt::Display for Snapshot<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.ir.fmt(f)
    }
}
