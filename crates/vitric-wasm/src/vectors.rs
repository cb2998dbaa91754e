//! Operations whose result is a vector.

use vitric_kernel::{Binary, Compare, Convert, Doubles, Expr, Scalar, Signedness, Unary, Value};
use wasm_encoder::ValType;

use crate::routine::I;
use crate::usage::is_shift;
use crate::writer::Writer;

pub const LANES: u8 = 4;

pub fn lane_numbers() -> I {
    words([0, 1, 2, 3])
}

fn words(lanes: [u32; 4]) -> I {
    I::V128Const(lanes.into_iter().rfold(0, |bits, lane| bits << 32 | i128::from(lane)))
}

/// It takes a third of the bytes of a constant vector.
pub fn each(word: u32) -> [I; 2] {
    [I::I32Const(word as i32), I::I32x4Splat]
}

/// The lanes are numbered on through both operands.
pub fn shuffle(lanes: [u8; 4]) -> I {
    I::I8x16Shuffle(std::array::from_fn(|byte| 4 * lanes[byte / 4] + byte as u8 % 4))
}

/// Of three instructions, the one for `I32` and `Bool`, for `F32`, or for pairs of `F64`.
fn typed(scalar: Scalar, [integers, singles, doubles]: [I; 3]) -> I {
    match scalar {
        Scalar::F32 => singles,
        Scalar::F64 => doubles,
        _ => integers,
    }
}

fn floats(scalar: Scalar, [singles, doubles]: [I; 2]) -> I {
    if scalar == Scalar::F32 { singles } else { doubles }
}

fn unary(op: Unary, scalar: Scalar) -> I {
    match op {
        Unary::Not => I::V128Not,
        Unary::Neg => typed(scalar, [I::I32x4Neg, I::F32x4Neg, I::F64x2Neg]),
        Unary::Abs => typed(scalar, [I::I32x4Abs, I::F32x4Abs, I::F64x2Abs]),
        Unary::Sqrt => floats(scalar, [I::F32x4Sqrt, I::F64x2Sqrt]),
        Unary::Floor => floats(scalar, [I::F32x4Floor, I::F64x2Floor]),
        Unary::Ceil => floats(scalar, [I::F32x4Ceil, I::F64x2Ceil]),
        Unary::Trunc => floats(scalar, [I::F32x4Trunc, I::F64x2Trunc]),
        Unary::Round => floats(scalar, [I::F32x4Nearest, I::F64x2Nearest]),
    }
}

/// A shift takes one scalar count.
fn binary(op: Binary, scalar: Scalar) -> I {
    match op {
        Binary::Add => typed(scalar, [I::I32x4Add, I::F32x4Add, I::F64x2Add]),
        Binary::Sub => typed(scalar, [I::I32x4Sub, I::F32x4Sub, I::F64x2Sub]),
        Binary::Mul => typed(scalar, [I::I32x4Mul, I::F32x4Mul, I::F64x2Mul]),
        Binary::Min => typed(scalar, [I::I32x4MinS, I::F32x4PMin, I::F64x2PMin]),
        Binary::Max => typed(scalar, [I::I32x4MaxS, I::F32x4PMax, I::F64x2PMax]),
        Binary::Div | Binary::DivUnsigned => floats(scalar, [I::F32x4Div, I::F64x2Div]),
        Binary::And => I::V128And,
        Binary::Or => I::V128Or,
        Binary::Xor => I::V128Xor,
        Binary::ShiftLeft => I::I32x4Shl,
        Binary::ShiftRight => I::I32x4ShrS,
        Binary::ShiftRightUnsigned => I::I32x4ShrU,
    }
}

/// For a NaN, `pmin` and `pmax` give their first operand, where ours give the second.
fn in_order<T>(op: Binary, [a, b]: [T; 2]) -> [T; 2] {
    if matches!(op, Binary::Min | Binary::Max) { [b, a] } else { [a, b] }
}

fn comparison(op: Compare, scalar: Scalar) -> I {
    match op {
        Compare::Equal => typed(scalar, [I::I32x4Eq, I::F32x4Eq, I::F64x2Eq]),
        Compare::NotEqual => typed(scalar, [I::I32x4Ne, I::F32x4Ne, I::F64x2Ne]),
        Compare::Less => typed(scalar, [I::I32x4LtS, I::F32x4Lt, I::F64x2Lt]),
        Compare::LessEqual => typed(scalar, [I::I32x4LeS, I::F32x4Le, I::F64x2Le]),
        Compare::LessUnsigned => I::I32x4LtU,
    }
}

impl Writer<'_> {
    pub fn vector(&mut self, scalar: Scalar, expr: &Expr) {
        match *expr {
            Expr::Const(bits) if scalar == Scalar::Bool => self.put(each((bits as u32).wrapping_neg())),
            Expr::Const(bits) => self.put(each(bits as u32)),
            Expr::LaneNumbers => self.put([lane_numbers()]),
            Expr::Unary(op, a) => self.apply(&[a], [unary(op, scalar)]),
            Expr::Binary(op, a, count) if is_shift(op) => self.shift(op, a, count),
            Expr::Binary(op, a, b) => self.vector_binary(op, scalar, [a, b]),
            Expr::Compare(op, a, b) => self.apply(&[a, b], [comparison(op, self.ty(a).scalar)]),
            Expr::Convert(Convert::Bits, a) => self.get(a),
            Expr::Convert(Convert::Numeric, a) if scalar == Scalar::F32 => self.apply(&[a], [I::F32x4ConvertI32x4S]),
            Expr::Convert(Convert::Numeric, a) => self.apply(&[a], [I::I32x4TruncSatF32x4S]),
            Expr::Convert(how, a) => {
                self.get(a);
                self.convert_halves(how);
            }
            Expr::Select(condition, a, b) => self.apply(&[a, b, condition], [I::V128Bitselect]),
            Expr::Splat(a) => self.splat(a),
            Expr::Pack(ref lanes) => self.pack(scalar, lanes),
            Expr::Permute(a, lanes) => {
                self.apply(&[a, lanes], each(3));
                let bytes = [I::V128And].into_iter().chain(each(0x0404_0404)).chain([I::I32x4Mul]);
                self.put(bytes.chain(each(0x0302_0100)).chain([I::V128Or, I::I8x16Swizzle]));
            }
            Expr::Shuffle(how, a, b) => {
                self.apply(&[a, b], [shuffle(std::array::from_fn(|lane| how.source(lane, LANES.into()) as u8))]);
            }
            Expr::Doubles(op, ref operands) => self.doubles(op, scalar, operands),
            Expr::DotPairs(a, b, c) => {
                self.apply(&[a, b], [I::I32x4DotI16x8S]);
                if self.usage.constant(c) != Some(0) {
                    self.apply(&[c], [I::I32x4Add]);
                }
            }
            Expr::DotQuads(left, a, b, c) => self.dot_bytes(left, [a, b, c], true),
            Expr::DotBytes(a, b, c) => self.dot_bytes(Signedness::Unsigned, [a, b, c], false),
            Expr::SignBytes(a, b) => {
                let (a, b, zero) = (self.reader(a), self.reader(b), words([0; 4]));
                self.put([a.clone(), I::I8x16Neg, a, b.clone(), zero.clone(), I::I8x16LtS, I::V128Bitselect]);
                self.put([b, zero, I::I8x16Ne, I::V128And]);
            }
            _ => unreachable!("WebAssembly has no vector {expr:?}"),
        }
    }

    /// On what these instructions read.
    pub fn lanewise(&mut self, op: Binary, scalar: Scalar, operands: [I; 2]) {
        self.put(in_order(op, operands).into_iter().chain([binary(op, scalar)]));
    }

    fn vector_binary(&mut self, op: Binary, scalar: Scalar, [a, b]: [Value; 2]) {
        let may_fuse = self.contracts && op == Binary::Add && matches!(scalar, Scalar::F32 | Scalar::F64);
        let fused = [(b, a), (a, b)].into_iter().find_map(|(product, addend)| Some((self.factors(product)?, addend)));
        let Some((factors, addend)) = fused.filter(|_| may_fuse) else {
            return self.apply(&in_order(op, [a, b]), [binary(op, scalar)]);
        };
        // Without the product's instruction, the stack is as a multiply-add wants it.
        for (operands, op) in [(&factors[..], Binary::Mul), (&[addend], Binary::Add)] {
            self.apply(operands, [binary(op, scalar)]);
            self.routine.fusable.push(self.routine.code.len() - 1);
        }
    }

    /// Those of a product that is computed where it is read.
    fn factors(&self, product: Value) -> Option<[Value; 2]> {
        match *self.usage.expr(product).filter(|_| self.usage.inlined.contains(product))? {
            Expr::Binary(Binary::Mul, a, b) => Some([a, b]),
            Expr::Doubles(Doubles::Binary(Binary::Mul), ref both) => Some([both[0], both[1]]),
            _ => None,
        }
    }

    fn shift(&mut self, op: Binary, a: Value, count: Value) {
        let shift = binary(op, Scalar::I32);
        if let Some(count) = self.usage.constant(count) {
            return self.apply(&[a], [I::I32Const(count as i32), shift]);
        }
        if let Some(Expr::Splat(_)) = self.usage.expr(count) {
            return self.apply(&[a, count], [I::I32x4ExtractLane(0), shift]);
        }
        let (a, counts) = (self.reader(a), self.reader(count));
        for lane in 0..LANES {
            self.put([a.clone(), counts.clone(), I::I32x4ExtractLane(lane), shift.clone()]);
            self.put((lane > 0).then(|| shuffle([0, 1, 2, 3].map(|at| if at == lane { LANES + at } else { at }))));
        }
    }

    pub fn splat(&mut self, a: Value) {
        match self.ty(a).scalar {
            Scalar::Bool => self.apply(&[a], [I::I32x4Splat, I::I32x4Neg]),
            Scalar::F64 => self.apply(&[a], [I::F64x2Splat]),
            _ if self.load_splat(a).is_some() => {}
            Scalar::F32 => self.apply(&[a], [I::F32x4Splat]),
            _ => self.apply(&[a], [I::I32x4Splat]),
        }
    }

    fn pack(&mut self, scalar: Scalar, lanes: &[Value]) {
        let known: Option<Vec<u32>> = lanes.iter().map(|&lane| Some(self.usage.constant(lane)? as u32)).collect();
        if let Some(known) = known.and_then(|all| all.try_into().ok()) {
            return self.put([words(known)]);
        }
        self.splat(lanes[0]);
        for (lane, &value) in (1..).zip(&lanes[1..]) {
            let forms = [I::I32x4ReplaceLane(lane), I::F32x4ReplaceLane(lane), I::F64x2ReplaceLane(lane)];
            self.apply(&[value], [typed(scalar, forms)]);
        }
    }

    fn doubles(&mut self, op: Doubles, result: Scalar, operands: &[Value]) {
        let (first, last) = (operands[0], operands[operands.len() - 1]);
        let is_single = self.ty(first).scalar == Scalar::F32;
        let widen = if is_single { I::F64x2PromoteLowF32x4 } else { I::F64x2ConvertLowI32x4S };
        match op {
            Doubles::Unary(op) => self.apply(operands, [unary(op, Scalar::F64)]),
            Doubles::Binary(op) => self.vector_binary(op, Scalar::F64, [first, last]),
            Doubles::Compare(op) => self.apply(operands, [comparison(op, Scalar::F64)]),
            // Only the conversions of 64-bit integers have one, and their products are exact.
            Doubles::MulAdd => {
                self.apply(&operands[..2], [I::F64x2Mul]);
                self.apply(&[last], [I::F64x2Add]);
            }
            Doubles::WidenLow => self.apply(operands, [widen]),
            Doubles::WidenHigh => {
                let all = self.reader(first);
                self.put([all.clone(), all, shuffle([2, 3, 2, 3]), widen]);
            }
            Doubles::Narrow => {
                let narrow = if result == Scalar::F32 { I::F32x4DemoteF64x2Zero } else { I::I32x4TruncSatF64x2SZero };
                operands.iter().for_each(|&half| self.apply(&[half], [narrow.clone()]));
                self.put([shuffle([0, 1, 4, 5])]);
            }
            Doubles::Splat => self.splat(first),
            Doubles::Pack => self.pack(Scalar::F64, operands),
        }
    }

    /// The even bytes and the odd ones are multiplied apart, in 16 bits.
    fn dot_bytes(&mut self, left: Signedness, [a, b, c]: [Value; 3], sums_quads: bool) {
        let (a, b) = (self.reader(a), self.reader(b));
        for raised in [8, 0] {
            for (bytes, is_signed) in [(&a, left == Signedness::Signed), (&b, true)] {
                let lower = if is_signed { I::I16x8ShrS } else { I::I16x8ShrU };
                self.put([bytes.clone(), I::I32Const(raised), I::I16x8Shl, I::I32Const(8), lower]);
            }
            self.put([if sums_quads { I::I32x4DotI16x8S } else { I::I16x8Mul }]);
        }
        self.put([if sums_quads { I::I32x4Add } else { I::I16x8AddSatS }]);
        self.apply(&[c], [if sums_quads { I::I32x4Add } else { I::I16x8Add }]);
    }

    /// Takes the top of the stack through a chain of operations, each with a constant on its right.
    pub fn with_constants(&mut self, chain: impl IntoIterator<Item = (I, u32)>) {
        for (instruction, word) in chain {
            let is_shift = matches!(instruction, I::I32x4Shl | I::I32x4ShrU | I::I32x4ShrS);
            self.put(each(word).into_iter().take(if is_shift { 1 } else { 2 }).chain([instruction]));
        }
    }

    pub fn kept_vector(&mut self) -> I {
        self.kept(ValType::V128)
    }
}
