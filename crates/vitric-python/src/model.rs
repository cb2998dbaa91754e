//! A loaded model.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict};
use vitric::{Dim, Port};

use crate::arrays;
use crate::errors::detached;

#[pyclass(frozen, module = "vitric._native")]
pub struct Model(pub vitric::Model);

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python<'_>, file: PyBackedBytes, external: BTreeMap<String, PyBackedBytes>) -> PyResult<Self> {
        detached(py, || vitric::Model::from_files(file, external)).map(Self)
    }

    #[staticmethod]
    fn in_folder(
        py: Python<'_>,
        file: PyBackedBytes,
        external: BTreeMap<String, PyBackedBytes>,
        folder: PathBuf,
    ) -> PyResult<Self> {
        detached(py, || vitric::Model::from_files_in(file, external, folder)).map(Self)
    }

    #[staticmethod]
    fn open(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        detached(py, || vitric::Model::open(path)).map(Self)
    }

    fn keep(&self, py: Python<'_>, pattern: &str) -> PyResult<Self> {
        detached(py, || self.0.keep(pattern)).map(Self)
    }

    fn files<'py>(&self, py: Python<'py>) -> (Bound<'py, PyBytes>, BTreeMap<&str, Bound<'py, PyBytes>>) {
        let (file, external) = self.0.files();
        (PyBytes::new(py, file), external.into_iter().map(|(name, file)| (name, PyBytes::new(py, file))).collect())
    }

    fn file_sizes(&self) -> (usize, BTreeMap<&str, usize>) {
        let (file, external) = self.0.files();
        (file.len(), external.into_iter().map(|(name, file)| (name, file.len())).collect())
    }

    fn inputs<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.0.inputs().iter().map(|port| describe(py, port)).collect()
    }

    fn outputs<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.0.outputs().iter().map(|port| describe(py, port)).collect()
    }

    fn metadata<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (metadata, fields) = (detached(py, || self.0.metadata())?, PyDict::new(py));
        fields.set_item("ir_version", metadata.ir_version)?;
        fields.set_item("producer_name", metadata.producer)?;
        fields.set_item("domain", metadata.domain)?;
        fields.set_item("version", metadata.version)?;
        fields.set_item("description", metadata.description)?;
        fields.set_item("graph_name", metadata.graph_name)?;
        fields.set_item("graph_description", metadata.graph_description)?;
        fields.set_item("custom_metadata_map", BTreeMap::from_iter(metadata.properties))?;
        Ok(fields)
    }
}

/// As a `vitric._types.Port`.
pub fn describe<'py>(py: Python<'py>, port: &Port) -> PyResult<Bound<'py, PyAny>> {
    let size = |dim: &Dim| match dim {
        Dim::Fixed(size) => size.into_py_any(py),
        Dim::Named(name) => name.into_py_any(py),
        _ => Ok(py.None()),
    };
    let shape = port.shape().map(|dims| dims.iter().map(size).collect::<PyResult<Vec<_>>>()).transpose()?;
    let [element, key] = [port.element_type(), port.key_type()].map(|it| it.map(arrays::name));
    let fields = (port.name(), element, shape, port.is_sequence(), port.is_optional(), port.has_default(), key);
    py.import("vitric._types")?.call_method1("Port", fields)
}
