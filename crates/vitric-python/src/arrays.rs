//! NumPy's arrays as tensors, and tensors as NumPy's arrays.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ptr::null_mut;

use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, NPY_TYPES, NpyTypes, PY_ARRAY_API, npy_intp};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyList;
use vitric::ElementType::{self, *};
use vitric::{State, Tensor, Value};

use crate::errors::{exception, refusal};
use crate::{maps, strings};

/// Up to this size, to copy an output costs about as much as to make an object that holds it.
const LARGEST_COPIED: usize = 16 << 10;

/// Under their names in NumPy, or from `bfloat16` on, in `ml_dtypes`.
const ELEMENTS: [(ElementType, &str); 24] = [
    (F32, "float32"),
    (I64, "int64"),
    (Bool, "bool"),
    (I8, "int8"),
    (I16, "int16"),
    (I32, "int32"),
    (U8, "uint8"),
    (U16, "uint16"),
    (U32, "uint32"),
    (U64, "uint64"),
    (F16, "float16"),
    (F64, "float64"),
    (ElementType::String, "object"),
    (BF16, "bfloat16"),
    (F8E4M3FN, "float8_e4m3fn"),
    (F8E4M3FNUZ, "float8_e4m3fnuz"),
    (F8E5M2, "float8_e5m2"),
    (F8E5M2FNUZ, "float8_e5m2fnuz"),
    (F8E8M0, "float8_e8m0fnu"),
    (F4E2M1, "float4_e2m1fn"),
    (I4, "int4"),
    (U4, "uint4"),
    (I2, "int2"),
    (U2, "uint2"),
];

fn row(element: ElementType) -> usize {
    ELEMENTS.iter().position(|&(own, _)| own == element).expect("the table has every element type")
}

pub fn name(element: ElementType) -> &'static str {
    ELEMENTS[row(element)].1
}

fn dtype(py: Python<'_>, element: ElementType) -> PyResult<Bound<'_, PyArrayDescr>> {
    static DTYPES: [PyOnceLock<Py<PyArrayDescr>>; ELEMENTS.len()] = [const { PyOnceLock::new() }; ELEMENTS.len()];
    let known = &DTYPES[row(element)];
    if let Some(dtype) = known.get(py) {
        return Ok(dtype.bind(py).clone());
    }
    // Python code may let another thread fork, so it runs before the cell is locked.
    let dtype: Bound<'_, PyArrayDescr> =
        py.import("vitric._types")?.call_method1("dtype", (name(element),))?.cast_into()?;
    _ = known.set(py, dtype.clone().unbind());
    Ok(dtype)
}

fn element(dtype: &Bound<'_, PyArrayDescr>) -> Option<ElementType> {
    if dtype.is_native_byteorder() == Some(false) {
        return None;
    }
    if dtype.num() >= NPY_TYPES::NPY_USERDEF as i32 {
        let name = dtype.typeobj().name().ok()?;
        return ELEMENTS.iter().find(|&&(_, own)| name == own).map(|&(element, _)| element);
    }
    let by_size: &[ElementType] = match dtype.kind() {
        b'f' => &[F32, F16, F64],
        b'i' => &[I64, I32, I16, I8],
        b'u' => &[U8, U16, U32, U64],
        b'b' => &[Bool],
        _ => &[],
    };
    by_size.iter().copied().find(|element| element.size() == dtype.itemsize())
}

fn elements(array: &Bound<'_, PyUntypedArray>) -> *mut u8 {
    // SAFETY: it is a live array.
    unsafe { (*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data.cast() }
}

/// Keeps the arrays that a call reads alive, whatever other threads do to the caller's dict.
#[derive(Default)]
pub struct Loans<'py>(RefCell<Vec<Bound<'py, PyUntypedArray>>>);

impl<'py> Loans<'py> {
    /// Reads it in place. `None` unless it lies in row-major order, and holds valid elements of a type that we have.
    pub fn borrow(&self, array: &Bound<'py, PyUntypedArray>) -> Option<Tensor<'_>> {
        let element = element(&array.dtype()).filter(|_| array.is_c_contiguous())?;
        self.0.borrow_mut().push(array.clone());
        let bytes = match array.len() * element.size() {
            0 => &[][..],
            // SAFETY: a contiguous array holds this many bytes, and NumPy moves them only for its sole owner.
            length => unsafe { std::slice::from_raw_parts(elements(array), length) },
        };
        Tensor::from_bytes(element, array.shape(), bytes).ok()
    }
}

/// Lends an array's memory to a state. The caller sees to it that no other of the run's arrays overlaps it.
pub fn share<'a>(
    state: &mut State<'a>,
    input: &str,
    output: &str,
    array: &'a Bound<'_, PyUntypedArray>,
) -> PyResult<()> {
    let py = array.py();
    let is_open = array.is_c_contiguous() && array.getattr("flags")?.getattr("writeable")?.is_truthy()?;
    let Some(element) = element(&array.dtype()).filter(|_| is_open) else {
        return Err(exception(py, "Value", format_args!("the memory of output {output:?} cannot be written in place")));
    };
    let bytes = match array.len() * element.size() {
        0 => &mut [][..],
        // SAFETY: as in `Loans::borrow`; the array is writable, and this is the run's only reference to its elements.
        length => unsafe { std::slice::from_raw_parts_mut(elements(array), length) },
    };
    state.share(input, output, element, array.shape(), bytes).map_err(|error| refusal(py, error))
}

/// The `wanted` outputs of a run, each in memory of its own.
pub fn results<'py>(py: Python<'py>, outputs: vitric::Outputs, wanted: &[usize]) -> PyResult<Bound<'py, PyList>> {
    let mut values = Vec::from_iter(outputs.into_values().into_iter().map(|value| (value, 0)));
    wanted.iter().for_each(|&number| values[number].1 += 1);
    let result = |&number: &usize| {
        let (value, uses) = &mut values[number];
        *uses -= 1;
        match (*uses == 0).then(|| std::mem::replace(value, Value::Optional(None))) {
            // SAFETY: a run gives each tensor output a block of its own, and this was the last use of this one.
            Some(Value::Tensor(tensor)) => unsafe { adopt(py, tensor) },
            last => copy_value(py, last.as_ref().unwrap_or(value)),
        }
    };
    PyList::new(py, wanted.iter().map(result).collect::<PyResult<Vec<_>>>()?)
}

fn copy_value<'py>(py: Python<'py>, value: &Value<'_>) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Tensor(tensor) => copy(py, tensor),
        Value::Sequence(tensors) => {
            let arrays = tensors.iter().map(|tensor| copy(py, tensor)).collect::<PyResult<Vec<_>>>()?;
            Ok(PyList::new(py, arrays)?.into_any())
        }
        Value::Map(map) => maps::dictionaries(py, map),
        Value::Optional(Some(content)) => copy_value(py, content),
        _ => Ok(py.None().into_bound(py)),
    }
}

/// Keeps the memory of a large output for as long as an array refers to it.
#[pyclass(frozen, module = "vitric._native")]
struct Memory(#[expect(dead_code, reason = "it is only dropped")] Tensor<'static>);

/// Hands the tensor's memory to a writable array.
///
/// # Safety
/// Nothing else refers to that memory, and it is writable, as a tensor that a run has returned is.
unsafe fn adopt<'py>(py: Python<'py>, tensor: Tensor<'static>) -> PyResult<Bound<'py, PyAny>> {
    if tensor.as_bytes().len() <= LARGEST_COPIED || tensor.element_type() == ElementType::String {
        return copy(py, &tensor);
    }
    // SAFETY: the caller's promise; the array gets the bytes' owner as its base, whose reference NumPy takes over.
    unsafe {
        let array = array_like(py, &tensor, tensor.as_bytes().as_ptr().cast_mut())?;
        match PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_ptr().cast(), Bound::new(py, Memory(tensor))?.into_ptr())
        {
            0 => Ok(array),
            _ => Err(PyErr::fetch(py)),
        }
    }
}

pub fn copy<'py>(py: Python<'py>, tensor: &Tensor<'_>) -> PyResult<Bound<'py, PyAny>> {
    if let Some(objects) = strings::objects(py, tensor) {
        return strings::array(py, objects, tensor.shape());
    }
    let bytes = tensor.as_bytes();
    // SAFETY: the array allocates room for just these bytes.
    unsafe {
        let array = array_like(py, tensor, null_mut())?;
        elements(array.cast()?).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        Ok(array)
    }
}

/// An array of the tensor's type and shape.
///
/// # Safety
/// `data` holds the elements for as long as the array lives, or is null for uninitialised memory of the array's own.
unsafe fn array_like<'py>(py: Python<'py>, tensor: &Tensor<'_>, data: *mut u8) -> PyResult<Bound<'py, PyAny>> {
    let (dtype, shape) = (dtype(py, tensor.element_type())?.into_dtype_ptr(), tensor.shape());
    let (rank, sizes) = (shape.len() as i32, shape.as_ptr().cast::<npy_intp>().cast_mut());
    // Without data, any flag would ask for Fortran's order.
    let flags = if data.is_null() { 0 } else { NPY_ARRAY_WRITEABLE };
    // SAFETY: the caller's promise. NumPy takes over the reference to `dtype`, and only reads the sizes.
    unsafe {
        let class = npyffi::get_type_object(py, NpyTypes::PyArray_Type);
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            class,
            dtype,
            rank,
            sizes,
            null_mut(),
            data.cast(),
            flags,
            null_mut(),
        );
        Bound::from_owned_ptr_or_err(py, array)
    }
}
