//! Random types, operands and pure operations.

use super::{Generator, MOST_MOVEMENT, SMALL};
use crate::{Binary, Compare, Convert, Expr, Scalar, Shuffle, Signedness, Type, Unary, Value};

const INTEGERS: [i64; 20] =
    [0, 0, 1, 1, -1, -1, 2, 3, 4, -8, 7, 31, 32, 64, 255, 0x8000_8000, 0x7fff_ffff, -0x8000_0000, i64::MAX, i64::MIN];
const FLOATS: [f64; 14] =
    [0.0, -0.0, 1.0, 1.0, -1.0, 0.5, 2.0, 2.5, -3.5, 65520.0, 1e-40, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

impl Generator {
    pub(super) fn ty(&mut self) -> Type {
        use Scalar::*;
        let scalar = self.pick(&[Bool, I32, I32, I64, I64, F32, F32, F64]);
        Type { scalar, lanes: if self.one_in(scalar.bits().div_ceil(32) * 2) { self.lanes } else { 1 } }
    }

    pub(super) fn constant(&mut self, ty: Type) -> Value {
        let (plain, bits) = (self.one_in(3), self.rng.i64(..) >> self.rng.u32(..64));
        if ty.is_float() {
            let number = if plain { self.rng.f64() * 8.0 - 4.0 } else { self.pick(&FLOATS) };
            self.builder.float(ty, number)
        } else {
            let number = if plain { bits } else { self.pick(&INTEGERS) };
            self.builder.integer(ty, if ty.scalar == Scalar::Bool { bits & 1 } else { number })
        }
    }

    /// Mostly a value that is already there, and often a recent one, so that operations form chains.
    pub(super) fn operand(&mut self, ty: Type) -> Value {
        let window = self.pick(&[1, 3, usize::MAX]);
        let matching = self.pool.iter().rev().copied().filter(|&value| self.builder.type_of(value) == ty);
        let candidates: Vec<Value> = matching.take(window).collect();
        if ty == Type::PTR || !candidates.is_empty() && !self.one_in(4) {
            self.pick(&candidates)
        } else if !candidates.is_empty() {
            self.constant(ty)
        } else if ty.scalar == Scalar::Bool {
            self.comparison(ty)
        } else {
            self.load(ty)
        }
    }

    /// A number from 0 to [`SMALL`].
    pub(super) fn small(&mut self) -> Value {
        match self.rng.u32(..5) {
            0 => self.builder.index(self.rng.i64(0..=SMALL)),
            1 => {
                let any = self.operand(Type::I64);
                self.builder.binary_with(Binary::And, any, SMALL - 1)
            }
            _ => self.small[self.rng.usize(..self.small.len())],
        }
    }

    /// A base pointer, moved by a sum of products.
    pub(super) fn address(&mut self) -> Value {
        let mut pointer = self.bases[self.rng.usize(..self.bases.len())];
        let mut sum = self.builder.index(0);
        for _ in 0..self.rng.usize(1..=3) {
            let (index, scale) = (self.small(), self.pick(&[1, 2, 4, 4, 8, 12, MOST_MOVEMENT / SMALL / 3]));
            let term = match self.rng.u32(..6) {
                0 => self.builder.binary_with(Binary::ShiftLeft, index, scale.ilog2().into()),
                1 => {
                    let stride = self.small();
                    self.builder.mul(index, stride)
                }
                _ => self.builder.binary_with(Binary::Mul, index, scale),
            };
            if self.one_in(3) {
                pointer = self.builder.offset(pointer, term);
            } else {
                sum = self.builder.add(sum, term);
            }
        }
        self.builder.offset(pointer, sum)
    }

    /// `value`, with any NaN replaced by one whose bits are known.
    pub(super) fn settled(&mut self, value: Value) -> Value {
        let ty = self.builder.type_of(value);
        if !ty.is_float() {
            return value;
        }
        let (is_nan, nan) = (self.builder.compare(Compare::NotEqual, value, value), self.builder.float(ty, f64::NAN));
        self.builder.select(is_nan, nan, value)
    }

    pub(super) fn operation(&mut self, ty: Type) -> Value {
        let is_bool = ty.scalar == Scalar::Bool;
        let expr = match self.rng.u32(..16) {
            0 => return self.constant(ty),
            1 | 2 => Expr::Select(self.operand(ty.with_scalar(Scalar::Bool)), self.operand(ty), self.operand(ty)),
            3 | 4 => Expr::Unary(self.unary(ty), self.operand(ty)),
            5 | 6 if ty.is_vector() => self.spread(ty),
            5 | 6 if self.lanes > 1 && self.one_in(ty.scalar.bits().div_ceil(32)) => self.gather(ty),
            7..=12 if is_bool => return self.comparison(ty),
            7 | 8 => self.conversion(ty),
            9 if ty.is_float() => Expr::MulAdd(self.operand(ty), self.operand(ty), self.operand(ty)),
            9 | 10 if ty.is_wide() => self.conversion(ty),
            11 if ty.is_vector() && !ty.is_wide() => {
                let how = self.pick(&[Shuffle::Even, Shuffle::Odd, Shuffle::Low, Shuffle::High]);
                Expr::Shuffle(how, self.operand(ty), self.operand(ty))
            }
            10 if ty.is_vector() => Expr::Permute(self.operand(ty), self.operand(ty.with_scalar(Scalar::I32))),
            9 if ty.is_vector() => match self.rng.u32(..5) {
                0 => Expr::DotPairs(self.operand(ty), self.operand(ty), self.operand(ty)),
                1 => Expr::DotQuads(Signedness::Signed, self.operand(ty), self.operand(ty), self.operand(ty)),
                2 => Expr::DotBytes(self.operand(ty), self.operand(ty), self.operand(ty)),
                3 => Expr::SignBytes(self.operand(ty), self.operand(ty)),
                _ => Expr::DotQuads(Signedness::Unsigned, self.operand(ty), self.operand(ty), self.operand(ty)),
            },
            _ => Expr::Binary(self.binary(ty), self.operand(ty), self.operand(ty)),
        };
        self.builder.define(ty, expr)
    }

    fn unary(&mut self, ty: Type) -> Unary {
        use Unary::*;
        self.pick(match ty.scalar {
            Scalar::Bool => &[Not],
            _ if ty.is_float() => &[Neg, Neg, Abs, Sqrt, Floor, Ceil, Trunc, Round],
            _ => &[Neg, Abs, Not],
        })
    }

    fn binary(&mut self, ty: Type) -> Binary {
        use Binary::*;
        let arithmetic = self.rng.bool();
        self.pick(match ty.scalar {
            Scalar::Bool => &[And, Or, Xor],
            _ if arithmetic => &[Add, Add, Sub, Mul],
            _ if ty.is_float() => &[Mul, Div, Min, Max],
            _ if ty.is_vector() => &[Min, Max, And, Or, Xor, ShiftLeft, ShiftRight, ShiftRightUnsigned],
            _ => &[Div, DivUnsigned, Min, Max, And, Or, Xor, ShiftLeft, ShiftRight, ShiftRightUnsigned],
        })
    }

    fn comparison(&mut self, ty: Type) -> Value {
        use {Compare::*, Scalar::*};
        let scalar =
            self.pick(if ty.is_vector() { &[I32, I32, I64, F32, F32, F64] } else { &[I32, I64, I64, F32, F64, Ptr] });
        let operand = ty.with_scalar(scalar);
        let op = self.pick(match scalar {
            Ptr => &[Equal, NotEqual],
            F32 | F64 => &[Equal, NotEqual, Less, LessEqual],
            _ => &[Equal, NotEqual, Less, LessEqual, LessUnsigned],
        });
        let small = operand == Type::I64 && self.rng.bool();
        let [a, b] = [(); 2].map(|()| if small { self.small() } else { self.operand(operand) });
        self.builder.compare(op, a, b)
    }

    fn conversion(&mut self, ty: Type) -> Expr {
        use {Convert::*, Scalar::*};
        let ways: &[(Convert, Scalar)] = match ty.scalar {
            I32 => &[(Numeric, F32), (Bits, F32), (ToHalf, F32), (Numeric, I64), (Numeric, F64)],
            F32 => &[(Numeric, I32), (Bits, I32), (FromHalf, I32), (Numeric, I64), (Numeric, F64)],
            I64 => &[(Numeric, I32), (ZeroExtend, I32), (Numeric, F32), (Numeric, F64), (Bits, F64)],
            _ => &[(Numeric, I32), (Numeric, I64), (Numeric, F32), (Bits, I64)],
        };
        let (how, from) = self.pick(ways);
        let from = ty.with_scalar(from);
        let mut operand = self.operand(from);
        if how != Numeric {
            operand = self.settled(operand);
        } else if from.is_float() && ty.is_integer() {
            let limit = if ty.scalar == I32 { 2e9 } else { 9e18 };
            for (op, limit) in [(Binary::Min, limit), (Binary::Max, -limit)] {
                let limit = self.builder.float(from, limit);
                operand = self.builder.binary(op, operand, limit);
            }
        }
        Expr::Convert(how, operand)
    }

    /// A vector from scalars.
    fn spread(&mut self, ty: Type) -> Expr {
        let element = ty.with_lanes(1);
        match (self.rng.u32(..4), ty.scalar) {
            (0, Scalar::I32) => Expr::LaneNumbers,
            (1, _) if ty.scalar != Scalar::Bool => Expr::Pack((0..ty.lanes).map(|_| self.operand(element)).collect()),
            _ => Expr::Splat(self.operand(element)),
        }
    }

    /// A scalar from a vector.
    fn gather(&mut self, ty: Type) -> Expr {
        let vector = self.operand(ty.with_lanes(self.lanes));
        match ty.scalar {
            Scalar::Bool => Expr::Fold(self.pick(&[Binary::And, Binary::Or]), vector),
            _ if self.rng.bool() => Expr::Extract(vector, self.rng.u8(..self.lanes)),
            _ => Expr::Fold(self.pick(&[Binary::Add, Binary::Mul, Binary::Min, Binary::Max]), vector),
        }
    }
}
