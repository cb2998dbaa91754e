//! Loading: every way to store a tensor, and files that are damaged.

use bytes::Bytes;
use prost::Message;
use vitric_graph::{DType, Literal, Tensor};
use vitric_onnx::{Model, Type, Value, proto};

const ANY: Type = Type::Tensor { dtype: None, shape: None };

fn decoded(tensor: proto::Tensor) -> Result<Vec<u8>, String> {
    let value = Value::decode(tensor.encode_to_vec().into(), &ANY).map_err(|error| error.to_string())?;
    Ok(value.tensors()[0].data.to_vec())
}

fn typed(data_type: i32, dims: &[i64]) -> proto::Tensor {
    proto::Tensor { name: "w".into(), data_type, dims: dims.into(), ..Default::default() }
}

fn model_of(graph: proto::Graph) -> Vec<u8> {
    let opsets = vec![proto::Opset { domain: String::new(), version: 17 }];
    proto::Model { ir_version: 8, graph: Some(graph), opsets, functions: vec![] }.encode_to_vec()
}

#[test]
fn typed_fields_hold_one_narrow_value_in_each_entry() {
    assert_eq!(decoded(proto::Tensor { int32_data: vec![-128, 5], ..typed(3, &[2]) }).unwrap(), [128, 5]);
    assert_eq!(decoded(proto::Tensor { int32_data: vec![0x3c00], ..typed(10, &[]) }).unwrap(), [0, 0x3c]);
    assert_eq!(decoded(proto::Tensor { uint64_data: vec![258], ..typed(12, &[1]) }).unwrap(), [2, 1, 0, 0]);
    assert_eq!(decoded(proto::Tensor { float_data: vec![1.5], ..typed(1, &[]) }).unwrap(), 1.5f32.to_le_bytes());
    assert_eq!(decoded(proto::Tensor { int32_data: vec![0x21, 0xf], ..typed(22, &[3]) }).unwrap(), [1, 2, 15]);
    assert_eq!(decoded(proto::Tensor { raw_data: Some(vec![0, 7].into()), ..typed(9, &[2]) }).unwrap(), [0, 1]);
}

#[test]
fn a_shape_that_the_data_does_not_fill_is_refused() {
    assert!(decoded(typed(1, &[1 << 40])).unwrap_err().contains("but 0 are stored"));
    assert!(decoded(typed(1, &[1 << 40, 1 << 40, 0])).unwrap_err().contains("too large"));
    assert!(decoded(typed(1, &[-1])).unwrap_err().contains("negative"));
    assert!(decoded(typed(8, &[1])).unwrap_err().contains("string"));
}

#[test]
fn values_survive_their_files() {
    let narrow = Tensor::from_literals(DType::U2, vec![5], [3, 0, 1, 2, 1].map(|it| Literal::from_i64(DType::U2, it)));
    let sequence = (Value::Sequence(vec![narrow.clone(); 2]), Type::Sequence(ANY.into()));
    let optional = |(value, ty): (Value, Type)| (Value::Optional(Some(value.into())), Type::Optional(ty.into()));
    let tensor = (Value::Tensor(narrow), ANY);
    let empty = (Value::Optional(None), Type::Optional(ANY.into()));
    for (value, ty) in [tensor.clone(), sequence.clone(), optional(tensor), optional(sequence), empty] {
        let again = Value::decode(value.encode("x").into(), &ty).unwrap();
        assert_eq!((again.to_string(), again.tensors()), (value.to_string(), value.tensors()));
    }
}

#[test]
fn every_cut_of_a_model_is_refused() {
    let weight = proto::Tensor { raw_data: Some(vec![1; 64].into()), ..typed(1, &[16]) };
    let whole = Bytes::from(model_of(proto::Graph { initializers: vec![weight], ..Default::default() }));
    assert_eq!(Model::from_bytes(whole.clone()).unwrap().weight_bytes(), 64);
    for length in 1..whole.len() - 2 {
        let error = Model::from_bytes(whole.slice(..length)).unwrap_err().to_string();
        assert!(error.contains("cut off"), "at {length}: {error}");
    }
}

#[test]
fn external_data_stays_within_its_file_and_folder() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("w.bin"), [0; 24]).unwrap();
    let open = |location: &str, offset: &str| {
        let entry = |key: &str, value: &str| proto::Entry { key: key.into(), value: value.into() };
        let external_data = vec![entry("location", location), entry("offset", offset)];
        let weight = proto::Tensor { external_data, data_location: proto::Tensor::EXTERNAL, ..typed(1, &[4]) };
        let path = folder.path().join("model.onnx");
        std::fs::write(&path, model_of(proto::Graph { initializers: vec![weight], ..Default::default() })).unwrap();
        Model::open(&path).map(|model| model.weight_bytes()).map_err(|error| error.to_string())
    };
    assert_eq!(open("./w.bin", "8"), Ok(16));
    assert!(open("w.bin", "9").unwrap_err().contains("lie outside"));
    assert!(open("w.bin", "-1").unwrap_err().contains("offset \"-1\""));
    assert!(open("missing.bin", "0").unwrap_err().contains("missing.bin"));
    assert!(open("sub/../w.bin", "0").unwrap_err().contains("within the model's folder"));
    assert!(
        open(folder.path().join("w.bin").to_str().unwrap(), "0").unwrap_err().contains("within the model's folder")
    );
}

#[test]
fn a_sparse_initializer_is_checked_before_it_is_made_dense() {
    let load = |index: i64, dims: &[i64]| {
        let values = proto::Tensor { float_data: vec![2.0], ..typed(1, &[1]) };
        let indices = proto::Tensor { int64_data: vec![index], ..typed(7, &[1]) };
        let sparse_initializers = vec![proto::SparseTensor { values, indices, dims: dims.into() }];
        let content = model_of(proto::Graph { sparse_initializers, ..Default::default() });
        Model::from_bytes(content.into()).map(|model| model.weight_bytes()).map_err(|error| error.to_string())
    };
    assert_eq!(load(5, &[2, 3]), Ok(24));
    assert!(load(6, &[2, 3]).unwrap_err().contains("index 6"));
    assert!(load(0, &[1 << 40]).unwrap_err().contains("limit"));
}
