//! Runs one map over lists of elements.

#![allow(unsafe_code)]

use vitric_graph::{DType, Literal, MapOp, Tensor};
use vitric_kernel::{Binary, Builder, Compare, Function, Interpreter, Module, Type, simplify};
use vitric_pass::{Counters, Ir, Origin};

use super::{apply, load, store};

/// Each operand's type, and the bits of its elements.
pub(crate) type Column = (DType, Vec<u64>);

fn kernel(op: MapOp, operands: &[Column], result: DType, lanes: u8, has_mul_add: bool) -> Function {
    let mut builder = Builder::new("map", Origin::default());
    builder.has_mul_add = has_mul_add;
    let (start, end) = (builder.index(0), builder.index(operands[0].1.len() as i64));
    let open = builder.open_loop(start, end, lanes.into(), &[]);
    let left = builder.sub(end, open.index);
    let count = (lanes > 1).then(|| builder.binary_with(Binary::Min, left, lanes.into()));
    let address = |builder: &mut Builder, dtype: DType| {
        let (base, bytes) =
            (builder.param(Type::PTR), builder.binary_with(Binary::Mul, open.index, dtype.bytes() as i64));
        builder.offset(base, bytes)
    };
    let mut values = Vec::new();
    for &(dtype, _) in operands {
        let pointer = address(&mut builder, dtype);
        values.push(load(&mut builder, dtype, lanes, pointer, 0, count));
    }
    let value = apply(&mut builder, op, &values, operands[operands.len() - 1].0, result);
    // A store would hide a register whose high bits are wrong.
    if result.is_integer() && result.bytes() < 4 && lanes == 1 {
        let extended = apply(&mut builder, MapOp::Bitcast, &[value], result, result);
        let is_extended = builder.compare(Compare::Equal, value, extended);
        builder.check(is_extended, 1);
    }
    let pointer = address(&mut builder, result);
    store(&mut builder, result, value, pointer, 0, count);
    builder.close_loop(open, &[]);
    builder.finish()
}

fn run(function: Function, operands: &[Column], result: DType) -> Vec<u64> {
    function.verify().unwrap();
    let length = operands[0].1.len();
    let tensor = |&(dtype, ref bits): &Column| {
        Tensor::from_literals(dtype, vec![length], bits.iter().map(|&bits| Literal { dtype, bits }))
    };
    let (inputs, mut output): (Vec<Tensor>, _) =
        (operands.iter().map(tensor).collect(), vec![0; length * result.bytes()]);
    let mut arguments: Vec<u64> = inputs.iter().map(|input| input.data.as_ptr() as u64).collect();
    arguments.push(output.as_mut_ptr() as u64);
    let mut module = Module::default();
    let entry = module.functions.push(function);
    // SAFETY: the kernel reads and writes `length` elements of each buffer.
    assert_eq!(unsafe { Interpreter::new(&module).call(entry, &arguments) }, 0);
    Tensor { dtype: result, shape: vec![length], data: output.into() }.elements().map(|element| element.bits).collect()
}

/// The bits of the results, after a check that neither vectors nor simplification make a difference to them.
pub(crate) fn map_on(has_mul_add: bool, op: MapOp, operands: &[Column], result: DType) -> Vec<u64> {
    let plain = run(kernel(op, operands, result, 1, has_mul_add), operands, result);
    let lanes = if vitric_plan::map_vectorizes(op, result) { 8 } else { 1 };
    let mut function = kernel(op, operands, result, lanes, has_mul_add);
    for pass in simplify::round().into_iter().filter(|pass| has_mul_add || pass.name != simplify::CONTRACT) {
        (pass.run)(&mut function, &mut Counters::default());
    }
    assert_same(op, result, &plain, run(function, operands, result));
    plain
}

/// The same for a map that is exact, and so gives the same on any target.
pub(crate) fn map(op: MapOp, operands: &[Column], result: DType) -> Vec<u64> {
    let fused = map_on(true, op, operands, result);
    assert_same(op, result, &fused, map_on(false, op, operands, result));
    fused
}

fn assert_same(op: MapOp, result: DType, expected: &[u64], found: Vec<u64>) {
    let is_nan = |bits| Literal { dtype: result, bits }.to_f64().is_nan();
    for (&expected, found) in expected.iter().zip(found) {
        assert!(found == expected || is_nan(found) && is_nan(expected), "{op:?} to {result}: {found:x}, {expected:x}");
    }
}
