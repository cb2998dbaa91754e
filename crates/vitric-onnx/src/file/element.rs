//! ONNX's numbers for element types.

use vitric_graph::{DType, Result};

use crate::error::invalid;

const SUPPORTED: [(i32, DType); 24] = [
    (1, DType::F32),
    (2, DType::U8),
    (3, DType::I8),
    (4, DType::U16),
    (5, DType::I16),
    (6, DType::I32),
    (7, DType::I64),
    (8, DType::String),
    (9, DType::Bool),
    (10, DType::F16),
    (11, DType::F64),
    (12, DType::U32),
    (13, DType::U64),
    (16, DType::BF16),
    (17, DType::F8E4M3FN),
    (18, DType::F8E4M3FNUZ),
    (19, DType::F8E5M2),
    (20, DType::F8E5M2FNUZ),
    (21, DType::U4),
    (22, DType::I4),
    (23, DType::F4E2M1),
    (24, DType::F8E8M0),
    (25, DType::U2),
    (26, DType::I2),
];

pub fn dtype(code: i64) -> Result<DType> {
    let found = SUPPORTED.iter().find(|(own, _)| i64::from(*own) == code);
    found.map(|&(_, dtype)| dtype).ok_or_else(|| invalid!("{} elements are not supported", unsupported_name(code)))
}

pub fn code(dtype: DType) -> i32 {
    SUPPORTED.iter().find(|(_, own)| *own == dtype).expect("ONNX has all of our types").0
}

pub fn unsupported_name(code: i64) -> String {
    match code {
        0 => "untyped".into(),
        14 => "complex64".into(),
        15 => "complex128".into(),
        27 => "float6e2m3".into(),
        28 => "float6e3m2".into(),
        _ => format!("type-{code}"),
    }
}

/// How many elements share one byte in a file.
pub fn per_byte(dtype: DType) -> usize {
    match dtype {
        DType::I4 | DType::U4 | DType::F4E2M1 => 2,
        DType::I2 | DType::U2 => 4,
        _ => 1,
    }
}
