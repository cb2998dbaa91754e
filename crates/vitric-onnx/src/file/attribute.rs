//! Decodes an `AttributeProto`. Its lists are not packed, and those of trees have millions of elements, which the
//! general decoder would take as so many fields.

use bytes::{Buf, Bytes};
use prost::encoding::{DecodeContext, decode_key, decode_varint};
use prost::{DecodeError, Message};

use super::proto::Attribute;

/// A field's number and its wire type.
const FLOATS: u8 = 7 << 3 | 5;
const INTS: u8 = 8 << 3;
const STRINGS: u8 = 9 << 3 | 2;

pub fn decode(mut bytes: Bytes) -> Result<Attribute, DecodeError> {
    let mut attribute = Attribute::default();
    while let Some(&key) = bytes.first() {
        let rest = match key {
            FLOATS => floats(&bytes, &mut attribute.floats),
            INTS => integers(&bytes, &mut attribute.ints)?,
            STRINGS => short_strings(&bytes, &mut attribute.strings),
            _ => &bytes,
        };
        bytes.advance(bytes.len() - rest.len());
        if bytes.has_remaining() {
            let (tag, wire_type) = decode_key(&mut bytes)?;
            attribute.merge_field(tag, wire_type, &mut bytes, DecodeContext::default())?;
        }
    }
    Ok(attribute)
}

/// These take a run of elements, and give what follows it.
fn floats<'a>(bytes: &'a [u8], list: &mut Vec<f32>) -> &'a [u8] {
    let fields = bytes.as_chunks::<5>().0;
    let run = &fields[..fields.iter().take_while(|field| field[0] == FLOATS).count()];
    list.extend(run.iter().map(|&[_, float @ ..]| f32::from_le_bytes(float)));
    &bytes[size_of_val(run)..]
}

fn integers<'a>(mut bytes: &'a [u8], list: &mut Vec<i64>) -> Result<&'a [u8], DecodeError> {
    loop {
        let integer;
        (integer, bytes) = match *bytes {
            [INTS, only @ ..0x80, ref rest @ ..] => (only.into(), rest),
            [INTS, low, high @ ..0x80, ref rest @ ..] => (i64::from(high) << 7 | i64::from(low & 0x7f), rest),
            [INTS, ref rest @ ..] => {
                let mut rest = rest;
                (decode_varint(&mut rest)? as i64, rest)
            }
            _ => return Ok(bytes),
        };
        list.push(integer);
    }
}

fn short_strings<'a>(mut bytes: &'a [u8], list: &mut Vec<Vec<u8>>) -> &'a [u8] {
    while let [STRINGS, length @ ..0x80, ref rest @ ..] = *bytes
        && let Some((string, rest)) = rest.split_at_checked(length.into())
    {
        list.push(string.into());
        bytes = rest;
    }
    bytes
}
