//! What each pure operation means. The interpreter and constant folding both ask here.
//!
//! A lane is held as its bits, zero-extended to 64.

use cranelift_entity::PrimaryMap;
use half::f16;

use crate::{Binary, Compare, Convert, Doubles, Expr, Scalar, Signedness, Type, Unary, Value};

/// One lane of `expr`, whose result is made of `scalar`. `read` gives a lane of an operand.
///
/// Only a running function knows the address of a slot, so `Slot` has no answer. Nor has `Opaque`.
#[inline]
pub(crate) fn lane(
    expr: &Expr,
    scalar: Scalar,
    lane: usize,
    types: &PrimaryMap<Value, Type>,
    read: impl Fn(Value, usize) -> u64,
) -> Option<u64> {
    let at = |value| read(value, lane);
    Some(match *expr {
        Expr::Const(bits) => bits,
        Expr::Unary(op, a) => unary(op, scalar, at(a)),
        Expr::Binary(op, a, b) => binary(op, scalar, at(a), at(b)),
        Expr::Compare(op, a, b) => compare(op, types[a].scalar, at(a), at(b)).into(),
        Expr::Convert(how, a) => convert(how, types[a].scalar, scalar, at(a)),
        Expr::MulAdd(a, b, c) => mul_add(scalar, at(a), at(b), at(c)),
        Expr::DotPairs(a, b, c) => dot_pairs(at(a), at(b), at(c)),
        Expr::DotQuads(left, a, b, c) => dot_quads(left, at(a), at(b), at(c)),
        Expr::DotBytes(a, b, c) => dot_bytes(at(a), at(b), at(c)),
        Expr::SignBytes(a, b) => sign_bytes(at(a), at(b)),
        Expr::Select(condition, then, otherwise) => at(if at(condition) != 0 { then } else { otherwise }),
        Expr::Offset(pointer, bytes) => at(pointer).wrapping_add(at(bytes)),
        Expr::Slot(_) | Expr::Opaque(..) => return None,
        Expr::Splat(a) => read(a, 0),
        Expr::Pack(ref lanes) => read(lanes[lane], 0),
        Expr::Extract(a, lane) => read(a, lane.into()),
        Expr::Permute(a, lanes) => read(a, at(lanes) as usize % usize::from(types[a].lanes)),
        Expr::Shuffle(how, a, b) => {
            let lanes = types[a].lanes.into();
            let source = how.source(lane, lanes);
            read([a, b][source / lanes], source % lanes)
        }
        Expr::Doubles(op, ref operands) => doubles(op, operands, scalar, lane, types, &read),
        Expr::LaneNumbers => lane as u64,
        Expr::Fold(op, a) => fold(op, scalar, (0..types[a].lanes.into()).map(|lane| read(a, lane)).collect()),
    })
}

fn doubles(
    op: Doubles,
    operands: &[Value],
    scalar: Scalar,
    lane: usize,
    types: &PrimaryMap<Value, Type>,
    read: &dyn Fn(Value, usize) -> u64,
) -> u64 {
    let (first, pair) = (operands[0], lane / 2);
    let (pairs, double) = (usize::from(types[first].lanes) / 2, |it, at| read(it, 2 * at) | read(it, 2 * at + 1) << 32);
    let at = |number: usize| double(operands[number], pair);
    let widened = |lane| convert(Convert::Numeric, types[first].scalar, Scalar::F64, read(first, lane));
    let whole = match op {
        Doubles::Compare(op) => return compare(op, Scalar::F64, at(0), at(1)).into(),
        Doubles::Narrow => {
            return convert(Convert::Numeric, Scalar::F64, scalar, double(operands[lane / pairs], lane % pairs));
        }
        Doubles::Unary(op) => unary(op, Scalar::F64, at(0)),
        Doubles::Binary(op) => binary(op, Scalar::F64, at(0), at(1)),
        Doubles::MulAdd => mul_add(Scalar::F64, at(0), at(1), at(2)),
        Doubles::WidenLow => widened(pair),
        Doubles::WidenHigh => widened(pairs + pair),
        Doubles::Splat => read(first, 0),
        Doubles::Pack => read(operands[pair], 0),
    };
    whole >> (lane % 2 * 32) & Scalar::I32.mask()
}

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

/// Evaluates `$float` on the named operands as floats of the width of `$scalar`, and gives the result's bits.
macro_rules! on_floats {
    ($scalar:expr, |$($operand:ident),+| $float:expr) => {
        if $scalar == Scalar::F32 {
            $(let $operand = single($operand);)+
            u64::from($float.to_bits())
        } else {
            $(let $operand = f64::from_bits($operand);)+
            $float.to_bits()
        }
    };
}

fn unary(op: Unary, scalar: Scalar, a: u64) -> u64 {
    let float = matches!(scalar, Scalar::F32 | Scalar::F64);
    match op {
        Unary::Neg if float => on_floats!(scalar, |a| -a),
        Unary::Abs if float => on_floats!(scalar, |a| a.abs()),
        Unary::Neg => a.wrapping_neg() & scalar.mask(),
        Unary::Abs => scalar.signed(a).unsigned_abs(),
        Unary::Not => a ^ scalar.mask(),
        Unary::Sqrt => on_floats!(scalar, |a| a.sqrt()),
        Unary::Floor => on_floats!(scalar, |a| a.floor()),
        Unary::Ceil => on_floats!(scalar, |a| a.ceil()),
        Unary::Trunc => on_floats!(scalar, |a| a.trunc()),
        Unary::Round => on_floats!(scalar, |a| a.round_ties_even()),
    }
}

#[inline]
pub(crate) fn binary(op: Binary, scalar: Scalar, a: u64, b: u64) -> u64 {
    let float = matches!(scalar, Scalar::F32 | Scalar::F64);
    let pick = |first: bool| if first { a } else { b };
    let count = || b & u64::from(scalar.bits() - 1);
    let bits = match op {
        Binary::Add if float => on_floats!(scalar, |a, b| a + b),
        Binary::Sub if float => on_floats!(scalar, |a, b| a - b),
        Binary::Mul if float => on_floats!(scalar, |a, b| a * b),
        Binary::Div if float => on_floats!(scalar, |a, b| a / b),
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::Div | Binary::DivUnsigned if b == 0 => 0,
        Binary::Div => scalar.signed(a).wrapping_div(scalar.signed(b)) as u64,
        Binary::DivUnsigned => a / b,
        Binary::Min => pick(compare(Compare::Less, scalar, a, b)),
        Binary::Max => pick(compare(Compare::Less, scalar, b, a)),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::ShiftLeft => a << count(),
        Binary::ShiftRight => (scalar.signed(a) >> count()) as u64,
        Binary::ShiftRightUnsigned => a >> count(),
    };
    bits & scalar.mask()
}

fn compare(op: Compare, scalar: Scalar, a: u64, b: u64) -> bool {
    let order = match scalar {
        Scalar::F32 => single(a).partial_cmp(&single(b)),
        Scalar::F64 => f64::from_bits(a).partial_cmp(&f64::from_bits(b)),
        Scalar::Bool | Scalar::I32 | Scalar::I64 | Scalar::Ptr => Some(scalar.signed(a).cmp(&scalar.signed(b))),
    };
    match op {
        Compare::Equal => order.is_some_and(|order| order.is_eq()),
        Compare::NotEqual => order.is_none_or(|order| order.is_ne()),
        Compare::Less => order.is_some_and(|order| order.is_lt()),
        Compare::LessEqual => order.is_some_and(|order| order.is_le()),
        Compare::LessUnsigned => a < b,
    }
}

fn convert(how: Convert, from: Scalar, to: Scalar, a: u64) -> u64 {
    macro_rules! cast {
        ($number:expr) => {
            match to {
                Scalar::F32 => u64::from(($number as f32).to_bits()),
                Scalar::F64 => ($number as f64).to_bits(),
                Scalar::Bool | Scalar::I32 | Scalar::I64 | Scalar::Ptr => $number as i64 as u64 & to.mask(),
            }
        };
    }
    match (how, from) {
        (Convert::Numeric, Scalar::F32) => cast!(single(a)),
        (Convert::Numeric, Scalar::F64) => cast!(f64::from_bits(a)),
        (Convert::Numeric, _) => cast!(from.signed(a)),
        (Convert::ZeroExtend | Convert::Bits, _) => a,
        (Convert::ToHalf, _) => f16::from_f32(single(a)).to_bits().into(),
        (Convert::FromHalf, _) => f16::from_bits(a as u16).to_f32().to_bits().into(),
    }
}

/// Not the standard library's: that is the C library's, and MinGW's rounds twice.
#[inline]
fn mul_add(scalar: Scalar, a: u64, b: u64, c: u64) -> u64 {
    match scalar {
        Scalar::F32 => libm::fmaf(single(a), single(b), single(c)).to_bits().into(),
        _ => libm::fma(f64::from_bits(a), f64::from_bits(b), f64::from_bits(c)).to_bits(),
    }
}

fn dot_pairs(a: u64, b: u64, c: u64) -> u64 {
    let product = |shift: u32| i32::from((a >> shift) as i16) * i32::from((b >> shift) as i16);
    u64::from((c as i32).wrapping_add(product(0)).wrapping_add(product(16)) as u32)
}

fn dot_quads(left: Signedness, a: u64, b: u64, c: u64) -> u64 {
    let widen = |byte: u8| if left == Signedness::Signed { i32::from(byte as i8) } else { i32::from(byte) };
    let products = [0, 8, 16, 24].map(|shift| widen((a >> shift) as u8) * i32::from((b >> shift) as i8));
    u64::from((c as i32).wrapping_add(products.iter().sum()) as u32)
}

fn dot_bytes(a: u64, b: u64, c: u64) -> u64 {
    let product = |shift: u32| i16::from((a >> shift) as u8) * i16::from((b >> shift) as i8);
    let half = |shift: u32| ((c >> shift) as i16).wrapping_add(product(shift).saturating_add(product(shift + 8)));
    u64::from(half(0) as u16) | u64::from(half(16) as u16) << 16
}

fn sign_bytes(a: u64, b: u64) -> u64 {
    let byte = |shift: u32| ((a >> shift) as i8).wrapping_mul(((b >> shift) as i8).signum()) as u8;
    u32::from_le_bytes([0, 8, 16, 24].map(byte)).into()
}

fn fold(op: Binary, scalar: Scalar, mut lanes: smallvec::SmallVec<[u64; 16]>) -> u64 {
    let mut half = lanes.len() / 2;
    while half > 0 {
        for lane in 0..half {
            lanes[lane] = binary(op, scalar, lanes[lane], lanes[lane + half]);
        }
        half /= 2;
    }
    lanes[0]
}
