//! Making and reading tensors.

use vitric::{ElementType, Map, Tensor};

#[test]
fn elements_are_borrowed_or_taken_without_a_copy() {
    let elements = vec![1.5f32, -2.0];
    let address = elements.as_ptr();
    assert_eq!(Tensor::from_slice(&[2], &elements).unwrap().as_slice::<f32>().unwrap().as_ptr(), address);
    assert_eq!(Tensor::from_vec(&[2], elements).unwrap().into_owned().as_slice::<f32>().unwrap().as_ptr(), address);
}

#[test]
fn bytes_at_any_address_can_be_read_as_elements() {
    let bytes = [1u8; 16];
    for offset in 0..8 {
        let tensor = Tensor::from_bytes(ElementType::U64, &[1], &bytes[offset..][..8]).unwrap();
        assert_eq!(tensor.as_slice::<u64>().unwrap(), [0x0101_0101_0101_0101]);
        assert!(Tensor::from_bytes(ElementType::F64, &[0], &bytes[offset..offset]).unwrap().as_slice::<f64>().is_ok());
    }
}

#[test]
fn what_does_not_fit_is_refused() {
    let message = |result: vitric::Result<Tensor>| result.unwrap_err().to_string();
    assert_eq!(message(Tensor::from_slice(&[2, 2], &[0i32; 3])), "i32[2, 2] takes 16 bytes, but there are 12");
    assert_eq!(message(Tensor::from_bytes(ElementType::Bool, &[1], &[2])), "the byte 2 is no bool");
    assert!(message(Tensor::from_slice::<u8>(&[0, usize::MAX], &[])).ends_with("is too large"));
    assert_eq!(Tensor::scalar(1u8).as_slice::<i8>().unwrap_err().to_string(), "the tensor's elements are u8, not i8");
}

#[test]
fn a_tensor_prints_its_first_elements() {
    assert_eq!(Tensor::scalar(u64::MAX).to_string(), "u64[] = [18446744073709551615]");
    assert_eq!(Tensor::from_slice(&[2], &[0.1f32, f32::NAN]).unwrap().to_string(), "f32[2] = [0.1, NaN]");
    let long = Tensor::from_vec(&[3, 4], (-2i8..10).collect()).unwrap();
    assert_eq!(long.to_string(), "i8[3, 4] = [-2, -1, 0, 1, 2, 3, 4, 5, 6, 7, ...]");
}

#[cfg(feature = "ndarray")]
#[test]
fn arrays_of_any_layout_keep_their_meaning() {
    use ndarray::{array, s};

    let array = array![[1, 2], [3, 4], [5, 6]];
    assert_eq!(Tensor::try_from(array.view()).unwrap().as_slice::<i32>().unwrap().as_ptr(), array.as_ptr());
    let (middle, upside_down) = (array.clone().slice_move(s![1..2, ..]), array.clone().slice_move(s![..;-1, ..]));
    for array in [middle, upside_down, array.reversed_axes()] {
        for tensor in [Tensor::try_from(array.view()), Tensor::try_from(array.clone())] {
            assert_eq!(tensor.unwrap().as_array::<i32>().unwrap(), array.view().into_dyn());
        }
    }
}

#[test]
fn strings_survive_a_file_and_are_no_numbers() {
    let strings = ["", "né\0e", "日本"];
    let tensor = Tensor::from_npy(&Tensor::from_strings(&[3, 1], &strings).unwrap().to_npy().unwrap()).unwrap();
    assert_eq!((tensor.element_type(), tensor.shape()), (ElementType::String, &[3, 1][..]));
    assert!(tensor.strings().unwrap().eq(strings));
    assert!(tensor.as_slice::<u32>().is_err() && Tensor::scalar(1u32).strings().is_err());
    assert!(Tensor::from_strings(&[2], &strings).is_err());
    assert!(Tensor::from_bytes(ElementType::String, &[1], &[9, 0, 0, 0]).is_err());
}

#[test]
fn a_map_needs_a_value_for_each_key() {
    let values = |shape: &[usize]| Tensor::from_slice(shape, &[0.5f32; 6][..shape.iter().product()]).unwrap();
    let keys = || Tensor::from_slice(&[2], &[7i64, 3]).unwrap();
    assert!(Map::new(keys(), values(&[3, 2])).unwrap().is_sequence());
    assert!(Map::new(keys(), values(&[3])).is_err());
    assert!(Map::new(values(&[2]), values(&[2])).is_err());
}
