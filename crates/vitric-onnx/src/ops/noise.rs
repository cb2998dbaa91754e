//! Random numbers without a generator's state: each is a hash of the seed, the call, the node, the trips of the loops
//! around it, and its position. So they are plain maps, and depend neither on threads nor on tiles.

use std::f64::consts::TAU;

use vitric_graph::{Literal, Tensor};

use super::prelude::*;

pub struct Noise<'a> {
    b: &'a Builder<'a>,
    /// A `U64` scalar.
    key: Value,
}

impl<'a> Noise<'a> {
    /// A node's own seed replaces the session's.
    pub fn new(b: &'a Builder<'a>, node: &Node, own_seed: Option<u64>) -> Result<Self> {
        let (state, number) = node.next_draw();
        let seed = own_seed.map_or_else(|| b.index_axis(state, 0, 0), |seed| Ok(word(b, seed)))?;
        let key = scrambled(b, b.xor(scrambled(b, seed)?, word(b, number))?)?;
        // Call 0 leaves the key as it is, so a seed's first draws are the same in every release.
        Ok(Self { b, key: b.xor(key, finalized(b, b.index_axis(state, 0, 1)?)?)? })
    }

    /// In `0..1`: as `F64` for that type, and as `F32` for any other.
    pub fn uniform(&mut self, shape: &[Size], dtype: DType) -> Result<Value> {
        let b = self.b;
        if dtype != DType::F64 {
            return self.fraction(shape, f32::MANTISSA_DIGITS, DType::F32);
        }
        let (high, low) = (self.fraction(shape, 26, dtype)?, self.fraction(shape, f64::MANTISSA_DIGITS - 26, dtype)?);
        b.add(high, b.mul(low, 0.5f64.powi(26))?)
    }

    /// With mean 0 and deviation 1, by the Box-Muller transform. Types are as in [`Noise::uniform`].
    pub fn normal(&mut self, shape: &[Size], dtype: DType) -> Result<Value> {
        let b = self.b;
        let radius = b.sqrt(b.mul(b.log(b.sub(1.0, self.uniform(shape, dtype)?)?)?, -2.0)?)?;
        b.mul(radius, b.cos(b.mul(self.uniform(shape, dtype)?, TAU)?)?)
    }

    /// A multiple of 2 to the power of `-bits`, below 1.
    fn fraction(&mut self, shape: &[Size], bits: u32, dtype: DType) -> Result<Value> {
        let b = self.b;
        let whole = b.bitcast(b.shift_right(self.words(shape)?, i64::from(32 - bits))?, DType::I32)?;
        b.mul(b.cast(whole, dtype)?, 0.5f64.powi(bits as i32))
    }

    /// Hashes 32-bit words, since AVX2 cannot multiply wider ones. Each call has a key of its own.
    fn words(&mut self, shape: &[Size]) -> Result<Value> {
        let b = self.b;
        self.key = scrambled(b, self.key)?;
        let (inner, mut outer) = (b.cast(self.key, DType::U32)?, b.cast(b.shift_right(self.key, 32)?, DType::U32)?);
        for trip in b.enclosing_trips() {
            outer = mixed(b, b.add(mixed(b, outer)?, trip)?)?;
        }
        let positions = b.cast(b.iota(volume(shape))?, DType::U32)?;
        b.reshape(mixed(b, b.xor(mixed(b, b.add(positions, inner)?)?, outer)?)?, shape)
    }
}

/// MurmurHash3's last step: a permutation of `U32` in which each bit depends on all.
fn mixed(b: &Builder, x: Value) -> Result<Value> {
    let folded = |x, shift: i64| b.xor(x, b.shift_right(x, shift)?);
    folded(b.mul(folded(b.mul(folded(x, 16)?, 0x85eb_ca6b)?, 13)?, 0xc2b2_ae35)?, 16)
}

/// One step of SplitMix64.
fn scrambled(b: &Builder, x: Value) -> Result<Value> {
    finalized(b, b.add(x, word(b, 0x9e37_79b9_7f4a_7c15))?)
}

/// SplitMix64's permutation of `U64`, which takes 0 to 0.
fn finalized(b: &Builder, x: Value) -> Result<Value> {
    let folded = |x, shift: i64| b.xor(x, b.shift_right(x, shift)?);
    let x = b.mul(folded(x, 30)?, word(b, 0xbf58_476d_1ce4_e5b9))?;
    folded(b.mul(folded(x, 27)?, word(b, 0x94d0_49bb_1331_11eb))?, 31)
}

fn word(b: &Builder, bits: u64) -> Value {
    b.constant(Tensor::scalar(Literal { dtype: DType::U64, bits }))
}
