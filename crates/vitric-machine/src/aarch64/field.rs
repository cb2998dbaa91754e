//! The variable parts of an instruction word: how each holds a value, and how it is written.

use super::immediate::{decode_bitmask, encode_bitmask};

/// The bit that makes an instruction work on 64-bit general registers, and the one for double-precision floats.
pub(super) const WIDE: u32 = 1 << 31;
pub(super) const DOUBLE: u32 = 1 << 22;

/// As a general register. The zero register has the same number, but only ever stands in a form's fixed bits.
pub(super) const STACK_POINTER: i64 = 31;

/// In the order of their numbers. Neighbours are each other's opposites.
const CONDITIONS: [&str; 14] = ["eq", "ne", "cs", "cc", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    /// `bank` is the letter of the register's name. `R` is `w` or `x`, and `F` is `s` or `d`, as the word says.
    Register {
        bank: u8,
        at: u8,
    },
    /// One register as both sources.
    Twice {
        bank: u8,
    },
    /// A multiple of `unit`.
    Unsigned {
        at: u8,
        bits: u8,
        unit: u8,
    },
    Signed {
        at: u8,
        bits: u8,
    },
    /// Bytes from this instruction.
    Distance {
        at: u8,
        bits: u8,
    },
    Condition {
        at: u8,
        is_negated: bool,
    },
    /// Sixteen bits at a multiple of 16, or the complement of such a number.
    Halfword {
        is_inverted: bool,
    },
    /// Where sixteen bits go.
    Place,
    Bitmask,
    /// The counts of scalar shifts, which are moves of bit fields.
    Left,
    Right,
    /// The count of a right shift of 32-bit lanes.
    LanesRight,
    /// The lane of a multiplication by element.
    Element,
}

impl Field {
    /// Reads a name between `<` and `>`. `bytes` is the size of the form's access to memory.
    pub const fn named(name: &[u8], bytes: u8) -> Self {
        const fn unsigned(at: u8, bits: u8, unit: u8) -> Field {
            Field::Unsigned { at, bits, unit }
        }
        match *name {
            [bank, b'd' | b't'] => Self::Register { bank, at: 0 },
            [bank, b'n'] => Self::Register { bank, at: 5 },
            [bank, b'a'] => Self::Register { bank, at: 10 },
            [bank, b'm'] => Self::Register { bank, at: 16 },
            [bank, b'n', b'm'] => Self::Twice { bank },
            _ => match name {
                b"imm12" => unsigned(10, 12, 1),
                b"imm16" => unsigned(5, 16, 1),
                b"place" => Self::Place,
                b"amount" => unsigned(10, 5, 1),
                b"bit" => unsigned(19, 5, 1),
                b"lanes_left" => unsigned(16, 5, 1),
                b"lane" => unsigned(19, 2, 1),
                b"from_lane" => unsigned(13, 2, 1),
                b"offset" => unsigned(10, 12, bytes),
                b"unscaled" => Self::Signed { at: 12, bits: 9 },
                b"scale" => unsigned(12, 1, bytes.ilog2() as u8),
                b"far" => Self::Distance { at: 0, bits: 26 },
                b"near" => Self::Distance { at: 5, bits: 19 },
                b"close" => Self::Distance { at: 5, bits: 14 },
                b"branch_if" => Self::Condition { at: 0, is_negated: false },
                b"cond" => Self::Condition { at: 12, is_negated: false },
                b"not_cond" => Self::Condition { at: 12, is_negated: true },
                b"halfword" => Self::Halfword { is_inverted: false },
                b"not_halfword" => Self::Halfword { is_inverted: true },
                b"bitmask" => Self::Bitmask,
                b"left" => Self::Left,
                b"right" => Self::Right,
                b"lanes_right" => Self::LanesRight,
                b"element" => Self::Element,
                _ => panic!("no field has this name"),
            },
        }
    }

    /// The bits to add to `word`, if the field can hold `value`.
    pub fn encode(self, value: i64, word: u32) -> Option<u32> {
        let width = width(word);
        match self {
            Self::Register { at, .. } => place(value, at, 5),
            Self::Twice { .. } => Some(place(value, 5, 5)? | place(value, 16, 5)?),
            Self::Unsigned { .. } if value == 0 => Some(0),
            Self::Unsigned { at, bits, unit } => place(exactly(value, unit)?, at, bits),
            Self::Signed { at, bits } => place_signed(value, at, bits),
            Self::Distance { at, bits } => place_signed(exactly(value, 4)?, at, bits),
            Self::Condition { at, is_negated } => place(value ^ i64::from(is_negated), at, 4).filter(|_| value < 14),
            Self::Halfword { is_inverted } => {
                let number = if is_inverted { !value } else { value } as u64 & ones(width);
                let half = number.trailing_zeros() % 64 / 16;
                Some(place((number >> (16 * half)) as i64, 5, 16)? | half << 21)
            }
            Self::Place => place(exactly(value, 16)?, 21, 2).filter(|_| value < width.into()),
            Self::Bitmask => Some(encode_bitmask(value as u64 & ones(width), width)? << 10),
            Self::Left | Self::Right => {
                let count = u32::try_from(value).ok().filter(|count| (1..width).contains(count))?;
                let (rotation, top) =
                    if self == Self::Left { (width - count, width - 1 - count) } else { (count, width - 1) };
                Some((width / 64) << 22 | rotation << 16 | top << 10)
            }
            Self::LanesRight => place(32 - value, 16, 5),
            Self::Element => Some(place(value >> 1, 11, 1)? | place(value & 1, 21, 1)?),
        }
    }

    /// The value that this field would have in `word`. Only encoding it again shows whether the word has such a field.
    pub fn decode(self, word: u32) -> Option<i64> {
        let take = |at: u8, bits: u8| i64::from(word >> at) & ones(bits.into()) as i64;
        let signed = |at: u8, bits: u8| take(at, bits) << (64 - bits) >> (64 - bits);
        Some(match self {
            Self::Register { at, .. } => take(at, 5),
            Self::Twice { .. } => take(5, 5),
            Self::Unsigned { at, bits, unit } => take(at, bits) * i64::from(unit),
            Self::Signed { at, bits } => signed(at, bits),
            Self::Distance { at, bits } => signed(at, bits) * 4,
            Self::Condition { at, is_negated } => take(at, 4) ^ i64::from(is_negated),
            Self::Halfword { is_inverted } => (take(5, 16) << (16 * take(21, 2))) ^ -i64::from(is_inverted),
            Self::Place => take(21, 2) * 16,
            Self::Bitmask => decode_bitmask(take(10, 13) as u32)? as i64,
            Self::Left => i64::from(width(word)) - take(16, 6),
            Self::Right => take(16, 6),
            Self::LanesRight => 32 - take(16, 5),
            Self::Element => take(11, 1) << 1 | take(21, 1),
        })
    }

    /// [`WIDE`] or [`DOUBLE`], if the field depends on it.
    pub const fn width_bit(self) -> u32 {
        match self {
            Self::Register { bank: b'R', .. } => WIDE,
            Self::Register { bank: b'F', .. } => DOUBLE,
            _ => 0,
        }
    }

    /// As an assembler would write it, in an instruction at `address`.
    pub fn show(self, value: i64, word: u32, address: usize) -> String {
        match self {
            Self::Register { bank, .. } | Self::Twice { bank } => {
                let letter = match bank {
                    b'R' => ['w', 'x'][usize::from(word & WIDE != 0)],
                    b'F' => ['s', 'd'][usize::from(word & DOUBLE != 0)],
                    _ => bank.to_ascii_lowercase().into(),
                };
                if (letter, value) == ('x', STACK_POINTER) { "sp".into() } else { format!("{letter}{value}") }
            }
            Self::Distance { .. } => format!("{:#x}", address as i64 + value),
            Self::Condition { .. } => CONDITIONS[value as usize].into(),
            Self::Halfword { .. } | Self::Bitmask if !(-4096..=4096).contains(&value) => {
                format!("{:#x}", value as u64 & ones(width(word)))
            }
            _ => value.to_string(),
        }
    }
}

fn width(word: u32) -> u32 {
    if word & WIDE == 0 { 32 } else { 64 }
}

fn ones(count: u32) -> u64 {
    u64::MAX >> (64 - count)
}

fn exactly(value: i64, unit: u8) -> Option<i64> {
    (value.checked_rem(unit.into())? == 0).then(|| value / i64::from(unit))
}

fn place(value: i64, at: u8, bits: u8) -> Option<u32> {
    (value >> bits == 0).then_some((value as u32) << at)
}

fn place_signed(value: i64, at: u8, bits: u8) -> Option<u32> {
    matches!(value >> (bits - 1), 0 | -1).then_some((value as u32 & ones(bits.into()) as u32) << at)
}
