//! Operations whose result is a scalar.

use vitric_kernel::{Binary, Compare, Convert, Expr, Scalar, Unary, Value};
use wasm_encoder::{BlockType, ValType};

use crate::routine::I;
use crate::vectors::shuffle;
use crate::writer::{Writer, value_type};

/// Of two instructions, the one for this type's width.
fn sized(scalar: Scalar, [narrow, wide]: [I; 2]) -> I {
    if matches!(scalar, Scalar::I64 | Scalar::F64) { wide } else { narrow }
}

fn is_float(scalar: Scalar) -> bool {
    matches!(scalar, Scalar::F32 | Scalar::F64)
}

fn constant(scalar: Scalar, bits: u64) -> I {
    match scalar {
        Scalar::Bool | Scalar::I32 | Scalar::Ptr => I::I32Const(bits as i32),
        Scalar::I64 => I::I64Const(bits as i64),
        Scalar::F32 => I::F32Const(wasm_encoder::Ieee32::new(bits as u32)),
        Scalar::F64 => I::F64Const(wasm_encoder::Ieee64::new(bits)),
    }
}

fn comparison(op: Compare, scalar: Scalar) -> I {
    let forms = match (op, is_float(scalar)) {
        (Compare::Equal, true) => [I::F32Eq, I::F64Eq],
        (Compare::NotEqual, true) => [I::F32Ne, I::F64Ne],
        (Compare::Less, true) => [I::F32Lt, I::F64Lt],
        (Compare::LessEqual, true) => [I::F32Le, I::F64Le],
        (Compare::Equal, false) => [I::I32Eq, I::I64Eq],
        (Compare::NotEqual, false) => [I::I32Ne, I::I64Ne],
        (Compare::Less, false) => [I::I32LtS, I::I64LtS],
        (Compare::LessEqual, false) => [I::I32LeS, I::I64LeS],
        (Compare::LessUnsigned, _) => [I::I32LtU, I::I64LtU],
    };
    sized(scalar, forms)
}

/// A division of integers traps where ours must not, and `min` treats a NaN otherwise, so those are not among these.
fn arithmetic(op: Binary, scalar: Scalar) -> Option<I> {
    let forms = match (op, is_float(scalar)) {
        (Binary::Add, true) => [I::F32Add, I::F64Add],
        (Binary::Sub, true) => [I::F32Sub, I::F64Sub],
        (Binary::Mul, true) => [I::F32Mul, I::F64Mul],
        (Binary::Div, true) => [I::F32Div, I::F64Div],
        (Binary::Add, false) => [I::I32Add, I::I64Add],
        (Binary::Sub, false) => [I::I32Sub, I::I64Sub],
        (Binary::Mul, false) => [I::I32Mul, I::I64Mul],
        (Binary::And, _) => [I::I32And, I::I64And],
        (Binary::Or, _) => [I::I32Or, I::I64Or],
        (Binary::Xor, _) => [I::I32Xor, I::I64Xor],
        (Binary::ShiftLeft, _) => [I::I32Shl, I::I64Shl],
        (Binary::ShiftRight, _) => [I::I32ShrS, I::I64ShrS],
        (Binary::ShiftRightUnsigned, _) => [I::I32ShrU, I::I64ShrU],
        (Binary::Div | Binary::DivUnsigned | Binary::Min | Binary::Max, _) => return None,
    };
    Some(sized(scalar, forms))
}

fn conversion(how: Convert, from: Scalar, to: Scalar) -> I {
    use Scalar::{F32, F64, I32, I64};
    match (how, from, to) {
        (Convert::ZeroExtend, ..) => I::I64ExtendI32U,
        (Convert::Bits, _, F32 | F64) => sized(to, [I::F32ReinterpretI32, I::F64ReinterpretI64]),
        (Convert::Bits, ..) => sized(to, [I::I32ReinterpretF32, I::I64ReinterpretF64]),
        (_, I32, I64) => I::I64ExtendI32S,
        (_, I64, I32) => I::I32WrapI64,
        (_, F32, F64) => I::F64PromoteF32,
        (_, F64, F32) => I::F32DemoteF64,
        (_, _, F32) => sized(from, [I::F32ConvertI32S, I::F32ConvertI64S]),
        (_, _, F64) => sized(from, [I::F64ConvertI32S, I::F64ConvertI64S]),
        (_, _, I32) => sized(from, [I::I32TruncSatF32S, I::I32TruncSatF64S]),
        _ => sized(from, [I::I64TruncSatF32S, I::I64TruncSatF64S]),
    }
}

fn extraction(scalar: Scalar, lane: u8) -> I {
    if scalar == Scalar::F32 { I::F32x4ExtractLane(lane) } else { I::I32x4ExtractLane(lane) }
}

impl Writer<'_> {
    pub fn scalar(&mut self, scalar: Scalar, expr: &Expr) {
        match *expr {
            Expr::Const(bits) => self.put([constant(scalar, bits)]),
            Expr::Unary(op, a) => self.scalar_unary(op, scalar, a),
            Expr::Binary(op, a, b) => self.scalar_binary(op, scalar, a, b),
            Expr::Compare(op, a, b) => self.apply(&[a, b], [comparison(op, self.ty(a).scalar)]),
            Expr::Convert(how @ (Convert::ToHalf | Convert::FromHalf), a) => {
                self.splat(a);
                self.convert_halves(how);
                self.put([extraction(scalar, 0)]);
            }
            Expr::Convert(how, a) => self.apply(&[a], [conversion(how, self.ty(a).scalar, scalar)]),
            Expr::Select(condition, a, b) => self.apply(&[a, b, condition], [I::Select]),
            Expr::Offset(pointer, bytes) => match self.usage.constant(bytes) {
                Some(bits) => self.apply(&[pointer], [I::I32Const(bits as i32), I::I32Add]),
                None => self.apply(&[pointer, bytes], [I::I32WrapI64, I::I32Add]),
            },
            Expr::Extract(a, lane) => self.apply(&[a], [extraction(scalar, lane)]),
            Expr::Fold(Binary::And, a) if scalar == Scalar::Bool => self.apply(&[a], [I::I32x4AllTrue]),
            Expr::Fold(_, a) if scalar == Scalar::Bool => self.apply(&[a], [I::V128AnyTrue]),
            Expr::Fold(op, a) => {
                self.get(a);
                for lanes in [[2, 3, 2, 3], [1; 4]] {
                    let all = self.kept(ValType::V128);
                    self.put([all.clone(), all.clone(), shuffle(lanes)]);
                    let high = self.kept(ValType::V128);
                    self.lanewise(op, scalar, [all, high]);
                }
                self.put([extraction(scalar, 0)]);
            }
            _ => unreachable!("WebAssembly has no scalar {expr:?}"),
        }
    }

    fn scalar_unary(&mut self, op: Unary, scalar: Scalar, a: Value) {
        let (zero, sub) = (constant(scalar, 0), sized(scalar, [I::I32Sub, I::I64Sub]));
        let forms = match op {
            Unary::Not if scalar == Scalar::Bool => return self.apply(&[a], [I::I32Eqz]),
            Unary::Not => return self.apply(&[a], [constant(scalar, u64::MAX), sized(scalar, [I::I32Xor, I::I64Xor])]),
            Unary::Neg if !is_float(scalar) => {
                self.put([zero]);
                return self.apply(&[a], [sub]);
            }
            Unary::Abs if !is_float(scalar) => {
                let (a, less) = (self.reader(a), comparison(Compare::Less, scalar));
                return self.put([zero.clone(), a.clone(), sub, a.clone(), a, zero, less, I::Select]);
            }
            Unary::Neg => [I::F32Neg, I::F64Neg],
            Unary::Abs => [I::F32Abs, I::F64Abs],
            Unary::Sqrt => [I::F32Sqrt, I::F64Sqrt],
            Unary::Floor => [I::F32Floor, I::F64Floor],
            Unary::Ceil => [I::F32Ceil, I::F64Ceil],
            Unary::Trunc => [I::F32Trunc, I::F64Trunc],
            Unary::Round => [I::F32Nearest, I::F64Nearest],
        };
        self.apply(&[a], [sized(scalar, forms)]);
    }

    fn scalar_binary(&mut self, op: Binary, scalar: Scalar, a: Value, b: Value) {
        if let Some(instruction) = arithmetic(op, scalar) {
            return self.apply(&[a, b], [instruction]);
        }
        if let Binary::Div | Binary::DivUnsigned = op {
            return self.divide(op == Binary::Div, scalar, a, b);
        }
        let (a, b) = (self.reader(a), self.reader(b));
        self.put([a.clone(), b.clone()]);
        self.put(if op == Binary::Min { [a, b] } else { [b, a] });
        self.put([comparison(Compare::Less, scalar), I::Select]);
    }

    fn divide(&mut self, is_signed: bool, scalar: Scalar, a: Value, b: Value) {
        let divide = sized(scalar, if is_signed { [I::I32DivS, I::I64DivS] } else { [I::I32DivU, I::I64DivU] });
        if self.usage.constant(b).is_some_and(|bits| scalar.signed(bits) > 0) {
            return self.apply(&[a, b], [divide]);
        }
        let (result, a, b) = (BlockType::Result(value_type(self.ty(a))), self.reader(a), self.reader(b));
        // A divisor of 0 traps, and so can one of -1. With either, the product is the answer.
        let [add, mul] = [[I::I32Add, I::I64Add], [I::I32Mul, I::I64Mul]].map(|forms| sized(scalar, forms));
        self.put([b.clone(), constant(scalar, is_signed.into()), add, constant(scalar, 1 + u64::from(is_signed))]);
        self.put([comparison(Compare::LessUnsigned, scalar), I::If(result), a.clone(), b.clone(), mul]);
        self.put([I::Else, a, b, divide, I::End]);
    }
}
