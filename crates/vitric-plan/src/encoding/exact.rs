//! Which floats survive 16 bits.

use vitric_graph::DType;

use super::Encoding;

/// The narrow encodings that keep every bit of some floats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Exact {
    float16: bool,
    bfloat16: bool,
}

impl Exact {
    pub const ALL: Exact = Exact { float16: true, bfloat16: true };
    pub const NONE: Exact = Exact { float16: false, bfloat16: false };

    /// For any values of a type.
    pub fn of_type(dtype: DType) -> Self {
        Self { float16: dtype == DType::F16, bfloat16: dtype == DType::BF16 }
    }

    /// For `F32` elements. It reads little further than the first that rules out every encoding.
    pub fn of_floats(bytes: &[u8]) -> Self {
        const RUN: usize = 1024;
        let mut exact = Self::ALL;
        for run in bytes.as_chunks::<4>().0.chunks(RUN) {
            // No early exit within a run, so that these loops are vectorised.
            let all = |holds: fn(u32) -> bool| run.iter().fold(true, |all, &it| all & holds(u32::from_le_bytes(it)));
            exact = Self { float16: exact.float16 && all(is_float16), bfloat16: exact.bfloat16 && all(is_bfloat16) };
            if exact == Self::NONE {
                break;
            }
        }
        exact
    }

    pub fn and(self, other: Self) -> Self {
        Self { float16: self.float16 && other.float16, bfloat16: self.bfloat16 && other.bfloat16 }
    }

    /// Float16 widens in one instruction, and bfloat16 in two.
    pub fn best(self) -> Encoding {
        match self {
            Exact { float16: true, .. } => Encoding::Float16,
            Exact { bfloat16: true, .. } => Encoding::BFloat16,
            _ => Encoding::Plain,
        }
    }
}

const MAGNITUDE: u32 = i32::MAX as u32;
const INFINITY: u32 = f32::INFINITY.to_bits();

/// A NaN is not, as encoding may change its bits.
fn is_float16(bits: u32) -> bool {
    const LARGEST: u32 = 65504_f32.to_bits();
    const SMALLEST_NORMAL: u32 = (1.0 / 16384_f32).to_bits();
    let magnitude = bits & MAGNITUDE;
    // Near 0.5, floats lie 2^-24 apart, as float16's subnormal numbers do.
    let is_on_grid = (f32::from_bits(magnitude) + 0.5 - 0.5).to_bits() == magnitude;
    let is_normal = (SMALLEST_NORMAL..=LARGEST).contains(&magnitude) | (magnitude == INFINITY);
    (bits & 0x1fff == 0) & (is_normal | ((magnitude < SMALLEST_NORMAL) & is_on_grid))
}

fn is_bfloat16(bits: u32) -> bool {
    (bits & 0xffff == 0) & (bits & MAGNITUDE <= INFINITY)
}

#[cfg(test)]
mod tests {
    use vitric_graph::Literal;

    use super::*;

    fn survives(dtype: DType, number: f32) -> bool {
        !number.is_nan() && (Literal::from_f64(dtype, number.into()).to_f64() as f32).to_bits() == number.to_bits()
    }

    #[test]
    fn a_float_is_exact_if_rounding_keeps_it() {
        // Every float16 and bfloat16 is among these, and so are their near misses.
        for bits in (0..=u32::MAX).step_by(1 << 12).flat_map(|bits| [bits, bits + 1]) {
            let number = f32::from_bits(bits);
            let expected = Exact { float16: survives(DType::F16, number), bfloat16: survives(DType::BF16, number) };
            assert_eq!(Exact::of_floats(&number.to_le_bytes()), expected, "{number:e}");
        }
    }

    #[test]
    fn one_float_anywhere_rules_an_encoding_out() {
        for (at, number, best) in [
            (0, 0.1, Encoding::Plain),
            (4999, 0.1, Encoding::Plain),
            (3000, 131072.0, Encoding::BFloat16),
            (7, 0.25, Encoding::Float16),
        ] {
            let bytes: Vec<u8> =
                (0..5000).flat_map(|it| f32::to_le_bytes(if it == at { number } else { -1.5 })).collect();
            assert_eq!(Exact::of_floats(&bytes).best(), best);
        }
    }
}
