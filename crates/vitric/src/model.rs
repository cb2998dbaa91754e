//! A loaded model, and what it declares.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use vitric_compile::Library;

use crate::{ElementType, Error, ErrorKind, Result};

/// An ONNX model that has been read, but not compiled. A clone shares its weights.
#[derive(Clone)]
pub struct Model {
    pub(crate) onnx: Arc<vitric_onnx::Model>,
    inputs: Arc<[Port]>,
    pub(crate) outputs: Arc<[Port]>,
    /// If there is one, `onnx` has only its inputs and outputs.
    pub(crate) library: Option<Arc<Library>>,
}

impl Model {
    /// Maps the file and its external data into memory. They must not change while the model or a session of it lives.
    ///
    /// A file whose name ends in `.so` must be a library from a [`Build`](crate::Build). A session runs the machine code
    /// in it, so it must be trusted. It has no operators and no ONNX file, and the options for compiling do not apply.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if !Library::is_named_by(path) {
            return vitric_onnx::Model::open(path).map(Self::new).map_err(Error::from_inner);
        }
        let library = Arc::new(Library::open(path).map_err(Error::from_inner)?);
        Ok(Self { library: Some(Arc::clone(&library)), ..Self::new(library.declaration()) })
    }

    /// Takes over the contents of a file, without a copy. Such a model can have no external data.
    pub fn from_bytes(file: impl AsRef<[u8]> + Send + 'static) -> Result<Self> {
        vitric_onnx::Model::from_bytes(bytes::Bytes::from_owner(file)).map(Self::new).map_err(Error::from_inner)
    }

    /// Takes over the contents of a file, and those of its external data under the names that the model uses.
    pub fn from_files<F: AsRef<[u8]> + Send + 'static>(
        file: F,
        external: impl IntoIterator<Item = (String, F)>,
    ) -> Result<Self> {
        Self::from_memory(file, external, None)
    }

    /// As [`Model::from_files`], but external data that is not given is mapped from `folder`, within which it must lie.
    pub fn from_files_in<F: AsRef<[u8]> + Send + 'static>(
        file: F,
        external: impl IntoIterator<Item = (String, F)>,
        folder: impl AsRef<Path>,
    ) -> Result<Self> {
        Self::from_memory(file, external, Some(folder.as_ref()))
    }

    fn from_memory<F: AsRef<[u8]> + Send + 'static>(
        file: F,
        external: impl IntoIterator<Item = (String, F)>,
        folder: Option<&Path>,
    ) -> Result<Self> {
        let external = external.into_iter().map(|(name, file)| (name, bytes::Bytes::from_owner(file)));
        let onnx = vitric_onnx::Model::from_files(bytes::Bytes::from_owner(file), external, folder);
        onnx.map(Self::new).map_err(Error::from_inner)
    }

    /// The contents of its file, and the names and contents of its external data: all that [`Model::from_files`] needs.
    pub fn files(&self) -> (&[u8], BTreeMap<&str, &[u8]>) {
        self.onnx.files()
    }

    /// The files that it has mapped: its own, unless it came from memory, and then those of its weights.
    pub fn paths(&self) -> &[PathBuf] {
        self.library.as_ref().map_or(self.onnx.paths(), |library| &library.paths)
    }

    pub(crate) fn new(onnx: impl Into<Arc<vitric_onnx::Model>>) -> Self {
        let (onnx, ports) = (onnx.into(), |ports: &[vitric_onnx::Port]| ports.iter().map(Port::new).collect());
        Self { inputs: ports(onnx.inputs()), outputs: ports(onnx.outputs()), onnx, library: None }
    }

    /// Refuses a library, saying what cannot be `done` with it.
    pub(crate) fn graph(&self, done: &str) -> Result<&Arc<vitric_onnx::Model>> {
        let refusal =
            || Error::new(ErrorKind::Unsupported, format!("the model is already compiled, so it cannot be {done}"));
        if self.library.is_some() { Err(refusal()) } else { Ok(&self.onnx) }
    }

    /// The same model, with more outputs after those that it has.
    ///
    /// `pattern` is the name of a value, or else the name of a node, or else a regular expression that is searched for
    /// in the names of the nodes' outputs. Only values of the main graph can be kept, not those inside a branch, a loop
    /// or a function. A kept value must be stored, which can change what fuses, and so the speed and the rounding.
    pub fn keep(&self, pattern: &str) -> Result<Model> {
        vitric_tools::keep(self.graph("given other outputs")?, pattern).map(Self::new).map_err(Error::from_inner)
    }

    /// Every input, those with a default included.
    pub fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    /// Every output.
    pub fn outputs(&self) -> &[Port] {
        &self.outputs
    }

    /// Each operator domain that the model imports, with its version. The default domain's name is empty.
    pub fn opsets(&self) -> impl Iterator<Item = (&str, i64)> {
        self.onnx.opsets().iter().map(|(domain, version)| (domain.as_str(), *version))
    }

    /// The size of all weights together.
    pub fn weight_bytes(&self) -> u64 {
        self.onnx.weight_bytes()
    }

    /// The number of nodes of each operator, those in subgraphs and functions included.
    pub fn operator_counts(&self) -> BTreeMap<String, usize> {
        self.onnx.operator_counts()
    }

    /// Every operator that vitric cannot compile.
    pub fn unsupported(&self) -> Vec<Unsupported> {
        self.onnx.unsupported().into_iter().map(Unsupported).collect()
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model").field("inputs", &self.inputs).field("outputs", &self.outputs).finish_non_exhaustive()
    }
}

/// What a model declares about one input or output. It prints as in `tokens: i64[batch, 128]`.
#[derive(Clone)]
pub struct Port {
    pub(crate) onnx: vitric_onnx::Port,
    shape: Option<Vec<Dim>>,
}

/// The declared size of an axis.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dim {
    /// Only this size is accepted.
    Fixed(usize),
    /// An open size with a name, such as `batch`.
    Named(String),
    /// An open size without one.
    Open,
}

impl Dim {
    pub(crate) fn to_inner(&self) -> vitric_onnx::Dim {
        match self {
            Dim::Fixed(size) => vitric_onnx::Dim::Fixed(*size),
            Dim::Named(name) => vitric_onnx::Dim::Named(name.clone()),
            Dim::Open => vitric_onnx::Dim::Open,
        }
    }
}

impl Port {
    fn new(onnx: &vitric_onnx::Port) -> Self {
        let dim = |dim: &vitric_onnx::Dim| match dim {
            vitric_onnx::Dim::Fixed(size) => Dim::Fixed(*size),
            vitric_onnx::Dim::Named(name) => Dim::Named(name.clone()),
            vitric_onnx::Dim::Open => Dim::Open,
        };
        Self { shape: onnx.shape().map(|dims| dims.iter().map(dim).collect()), onnx: onnx.clone() }
    }

    /// Its name in the model.
    pub fn name(&self) -> &str {
        &self.onnx.name
    }

    /// For a map, or a sequence of maps: the type of the keys.
    pub fn key_type(&self) -> Option<ElementType> {
        self.onnx.key_dtype().map(ElementType::from_dtype)
    }

    /// The element type of its tensors, or of a map's values, if the model declares one that vitric has.
    pub fn element_type(&self) -> Option<ElementType> {
        self.onnx.dtype().map(ElementType::from_dtype)
    }

    /// The shape of its tensors, if the model declares one.
    pub fn shape(&self) -> Option<&[Dim]> {
        self.shape.as_deref()
    }

    /// Whether it is a sequence, or an optional one.
    pub fn is_sequence(&self) -> bool {
        self.onnx.is_sequence()
    }

    /// Whether its type is an optional. A call may leave such an input out.
    pub fn is_optional(&self) -> bool {
        self.onnx.is_optional()
    }

    /// Whether the model has a value of its own for this input, which a call may then leave out.
    pub fn has_default(&self) -> bool {
        self.onnx.has_default
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name().escape_debug(), self.onnx.ty)
    }
}

impl fmt::Debug for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// An operator that vitric cannot compile. It prints with one of its nodes and the reason.
#[derive(Clone, Debug)]
pub struct Unsupported(vitric_onnx::Unsupported);

impl Unsupported {
    /// The operator's name, after its domain unless that is the default one.
    pub fn operator(&self) -> &str {
        &self.0.operator
    }

    /// The name of the first node that uses it.
    pub fn node(&self) -> &str {
        &self.0.node
    }
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
