//! The numbers that logical instructions can hold: a rotated run of ones, repeated every 2, 4, ... or 64 bits.

/// The thirteen bits `N:immr:imms`, for a `number` of `width` bits.
pub(super) fn encode_bitmask(number: u64, width: u32) -> Option<u32> {
    let number = if width == 32 { number << 32 | number } else { number };
    if number == 0 || number == u64::MAX {
        return None;
    }
    let period = [2, 4, 8, 16, 32, 64].into_iter().find(|&period| number.rotate_right(period) == number)?;
    let run = number.count_ones() / (64 / period);
    let start = (number & !number.rotate_left(1)).trailing_zeros();
    let bits = (period / 64) << 12 | ((period - start) % period) << 6 | (!(2 * period - 1) & 0x3f) | (run - 1);
    (decode_bitmask(bits) == Some(number)).then_some(bits)
}

/// Repeated over 64 bits.
pub(super) fn decode_bitmask(bits: u32) -> Option<u64> {
    let period = 1 << ((bits >> 12) << 6 | !bits & 0x3f).checked_ilog2()?;
    let run = (bits & (period - 1)) + 1;
    let repeated = || (0..64).step_by(period as usize).map(|at| ((1u64 << run) - 1) << at).sum::<u64>();
    (run < period).then(|| repeated().rotate_right(bits >> 6 & 0x3f))
}
