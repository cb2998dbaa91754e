//! Any bytes, as a .npy, .npz or .pb file, are refused or give a value that survives being written and read again.
#![no_main]

use vitric::Tensor;
use vitric_graph::DType;
use vitric_onnx::{Type, Value};

const ANY: Type = Type::Tensor { dtype: None, shape: None };

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let archived = Tensor::from_npz(file).into_iter().flatten().map(|(_, tensor)| tensor);
    for tensor in archived.chain(Tensor::from_npy(file)) {
        let again = Tensor::from_npy(&tensor.to_npy().unwrap()).unwrap();
        assert_eq!((again.to_string(), again.as_bytes()), (tensor.to_string(), tensor.as_bytes()));
    }
    let maps = [Type::Map(DType::String, DType::F32), Type::Maps(DType::I64, DType::F32)];
    for ty in [ANY, Type::Sequence(ANY.into()), Type::Optional(ANY.into())].into_iter().chain(maps) {
        let Ok(value) = Value::decode(file.to_vec().into(), &ty) else { continue };
        let again = Value::decode(value.encode("x").into(), &ty).unwrap();
        let contents = |value: &Value| Vec::from_iter(value.tensors().iter().map(|it| (it.ty(), it.data.clone())));
        assert_eq!(contents(&again), contents(&value));
    }
});
