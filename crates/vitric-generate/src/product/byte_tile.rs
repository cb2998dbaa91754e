//! The register tile for bytes times codes. Within a group of the left side it sums integers, which it then scales
//! and adds to float sums in memory: the registers have no room for both.

use vitric_graph::DType;
use vitric_kernel::{Access, Binary, Convert, Expr, Scalar, Signedness, Type, Unary, Value, Values};
use vitric_plan::{Encoding, Groups};
use vitric_target::Dot;

use super::codes::Piece;
use crate::element;
use crate::index::Index;
use crate::writer::Writer;

const EACH_BYTE: i64 = 0x0101_0101;
const EACH_HALF: i64 = 0x0001_0001;
/// A code less this is a signed byte.
const SIGN: i64 = 0x80;

/// How the products of a cell are summed.
#[derive(Clone, Copy, PartialEq)]
enum Summing {
    Quads(Signedness),
    /// In two halves of 16 bits, throughout a group.
    Halves,
    /// In halves, which are widened at once.
    Widening,
    /// The same, for codes so large that two products fit a half only if a code's sign moves to the other factor.
    Magnitudes,
}

pub struct ByteTile {
    pub groups: Groups,
    pub width: i64,
    /// The elements of the left side that share a scale.
    pub group: i64,
    /// Where each row of the left side starts.
    pub rows: Vec<(Value, i32)>,
    /// Within one panel.
    pub vectors: i64,
    /// The most cells in a trip of the innermost loop.
    pub unroll: i64,
    pub prefetches: bool,
}

impl ByteTile {
    /// Leaves the sums over all of the depth at the places that `sums` gives, row by row.
    pub fn multiply(&self, w: &mut Writer<'_>, depth: &Index, panel: Value, sums: &dyn Fn(i64) -> Access) {
        let (count, floats) = (self.rows.len() as i64 * self.vectors, Type::F32.with_lanes(w.target.lanes));
        let zero = w.float(floats, 0.0);
        (0..count).for_each(|at| w.store(zero, sums(at)));
        let groups = depth.over(w, &self.group.into());
        w.each(&0.into(), &groups, |w, number| {
            let piece = Piece::new(w, self.groups, self.width, panel, &number, self.group);
            if self.prefetches {
                piece.fetch_ahead(w);
            }
            let along = &number * (self.group + Encoding::BYTES_TRAILER);
            let mut wholes: Values = (0..count).map(|_| w.integer(floats.with_scalar(Scalar::I32), 0)).collect();
            let per_word = self.groups.codes_per_word();
            let together = (4 * self.unroll / per_word).clamp(1, piece.words());
            w.repeat(&0.into(), &piece.words().into(), together, &mut wholes, |w, first, wholes| {
                for word in (0..together).map(|later| &first + later) {
                    self.add_word(w, &piece, &word, &(&along + &(&word * per_word)), wholes);
                }
            });
            self.scale(w, &piece, &(&along + self.group), &wholes, sums);
        });
    }

    fn summing(&self, w: &Writer<'_>) -> Summing {
        match w.target.dot {
            Dot::Quads(codes) => Summing::Quads(codes),
            Dot::Pairs if self.group <= 4 * self.groups.cells_in_16_bits() => Summing::Halves,
            Dot::Pairs if self.groups.cells_in_16_bits() > 0 => Summing::Widening,
            Dot::Pairs => Summing::Magnitudes,
        }
    }

    /// What is taken from each code, for an instruction that reads it as signed.
    fn bias(&self, w: &Writer<'_>) -> i64 {
        let is_signed = matches!(self.summing(w), Summing::Quads(Signedness::Signed) | Summing::Magnitudes);
        if is_signed && i64::from(self.groups.largest) >= SIGN { SIGN } else { 0 }
    }

    fn left(&self, w: &mut Writer<'_>, dtype: DType, (row, start): (Value, i32), along: &Index) -> Value {
        let ((pointer, offset), lanes) = (along.address(w, row), w.target.lanes);
        let scalar = element::load(w, dtype, 1, pointer, offset + start, None);
        w.splat(scalar, lanes)
    }

    fn add_word(&self, w: &mut Writer<'_>, piece: &Piece, number: &Index, along: &Index, wholes: &mut [Value]) {
        let (bits, flipped) = (self.groups.bits(), self.bias(w) * EACH_BYTE);
        let words: Values = (0..self.vectors).map(|vector| piece.word(w, number, vector * w.lanes())).collect();
        for cell in 0..8 / bits {
            let codes_of = |&word: &Value| {
                let shifted = w.binary_with(Binary::ShiftRightUnsigned, word, cell * bits);
                let codes = w.binary_with(Binary::And, shifted, ((1 << bits) - 1) * EACH_BYTE);
                w.binary_with(Binary::Xor, codes, flipped)
            };
            let columns: Values = words.iter().map(codes_of).collect();
            for (&row, wholes) in self.rows.iter().zip(wholes.chunks_mut(self.vectors as usize)) {
                let bytes = self.left(w, DType::I32, row, &(along + 4 * cell));
                wholes.iter_mut().zip(&columns).for_each(|(sum, &codes)| *sum = self.dot(w, codes, bytes, *sum));
            }
        }
    }

    fn dot(&self, w: &mut Writer<'_>, codes: Value, bytes: Value, sum: Value) -> Value {
        let ty = w.type_of(sum);
        match self.summing(w) {
            Summing::Quads(signedness) => w.define(ty, Expr::DotQuads(signedness, codes, bytes, sum)),
            Summing::Halves => w.define(ty, Expr::DotBytes(codes, bytes, sum)),
            summing @ (Summing::Widening | Summing::Magnitudes) => {
                let mut factors = [codes, bytes];
                if summing == Summing::Magnitudes {
                    factors = factors.map(|it| w.define(ty, Expr::SignBytes(it, codes)));
                }
                let zero = w.integer(ty, 0);
                let halves = w.define(ty, Expr::DotBytes(factors[0], factors[1], zero));
                add_halves(w, halves, sum)
            }
        }
    }

    /// The zero points leave the sum: `Σ (code - zero) byte = Σ code byte - zero Σ byte`.
    fn scale(
        &self,
        w: &mut Writer<'_>,
        piece: &Piece,
        trailer: &Index,
        wholes: &[Value],
        sums: &dyn Fn(i64) -> Access,
    ) {
        let (floats, bias) = (Type::F32.with_lanes(w.target.lanes), self.bias(w));
        let parameters = |vector: i64| {
            let (column, bias) = (vector * w.lanes(), w.float(floats, bias as f64));
            let zeros = piece.zeros(w, column);
            let zeros = w.sub(zeros, bias);
            (piece.scales(w, column), w.unary(Unary::Neg, zeros))
        };
        let columns: Vec<(Value, Value)> = (0..self.vectors).map(parameters).collect();
        let mut wholes = (0..).zip(wholes.iter().copied());
        for &row in &self.rows {
            let [scale, total] = [0, 4].map(|offset| self.left(w, DType::F32, row, &(trailer + offset)));
            for (&(scales, negated_zeros), (at, mut whole)) in columns.iter().zip(&mut wholes) {
                if self.summing(w) == Summing::Halves {
                    let zero = w.integer(floats.with_scalar(Scalar::I32), 0);
                    whole = add_halves(w, whole, zero);
                }
                let uncentred = w.convert(Convert::Numeric, whole, Scalar::F32);
                let (centred, factors) = (w.mul_add(negated_zeros, total, uncentred), w.mul(scale, scales));
                let so_far = w.load(floats, sums(at));
                let sum = w.mul_add(centred, factors, so_far);
                w.store(sum, sums(at));
            }
        }
    }
}

/// `sum` plus both halves of each lane.
pub fn add_halves(w: &mut Writer<'_>, halves: Value, sum: Value) -> Value {
    let ty = w.type_of(halves);
    let ones = w.integer(ty, EACH_HALF);
    w.define(ty, Expr::DotPairs(halves, ones, sum))
}
