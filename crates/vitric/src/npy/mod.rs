//! NumPy's `.npy` and `.npz` files.

mod text;

use std::fmt::Display;
use std::io::{Cursor, Read};

use npyz::{Endianness, NpyHeader, Order};
use zip::ZipArchive;

use crate::tensor::byte_count;
use crate::{ElementType, Error, Result, Tensor, storage};

const MAGIC: &[u8] = b"\x93NUMPY";
const HEADER_ALIGNMENT: usize = 64;
/// NumPy reads no longer header either.
const LONGEST_HEADER: usize = 10_000;
/// A small archive can claim to hold a thousand times its size, and more.
const MOST_BYTES_INFLATED: u64 = 2 << 30;

/// NumPy's letter for each kind of element. The size in bytes completes its name.
const KINDS: [(char, &[ElementType]); 4] = {
    use ElementType::*;
    [('b', &[Bool]), ('i', &[I8, I16, I32, I64]), ('u', &[U8, U16, U32, U64]), ('f', &[F16, F32, F64])]
};

impl Tensor<'_> {
    /// Reads the contents of a `.npy` file, in either byte order and either axis order. Arrays of `str_`, and of `bytes_` in
    /// UTF-8, give strings.
    pub fn from_npy(file: &[u8]) -> Result<Tensor<'static>> {
        refuse_stand_in(file)?;
        read(file, file.len() as u64)
    }

    /// Reads the contents of a `.npz` file, compressed or not. The arrays have the names that `numpy.load` gives them.
    pub fn from_npz(file: &[u8]) -> Result<Vec<(String, Tensor<'static>)>> {
        refuse_stand_in(file)?;
        let damaged = |error| Error::value(format!("this is no .npz file, or it is damaged: {}", shown(error)));
        let mut archive = ZipArchive::new(Cursor::new(file)).map_err(damaged)?;
        let mut room = MOST_BYTES_INFLATED + file.len() as u64;
        for number in 0..archive.len() {
            let limit = MOST_BYTES_INFLATED >> 30;
            room = room.checked_sub(archive.by_index_raw(number).map_err(damaged)?.size()).ok_or_else(|| {
                Error::value(format!("this .npz file unpacks to over {limit} GiB; save it with numpy.savez instead"))
            })?;
        }
        let count = archive.len();
        let array = |number| {
            let member = archive.by_index(number).map_err(damaged)?;
            let (name, length) = (String::from_utf8_lossy(member.name_raw()).into_owned(), member.size());
            let tensor =
                read(member, length).map_err(|error| Error::new(error.kind(), format!("{name:?}: {error}")))?;
            Ok((name.strip_suffix(".npy").unwrap_or(&name).into(), tensor))
        };
        (0..count).map(array).collect()
    }

    /// The contents of a `.npy` file. NumPy has no bfloat16, and no 8-bit float or narrower type.
    pub fn to_npy(&self) -> Result<Vec<u8>> {
        let (element, characters) = (self.element_type(), self.strings().ok().map(text::encode).transpose()?);
        let (kind, size, data) = match (KINDS.iter().find(|(_, types)| types.contains(&element)), &characters) {
            (Some(&(kind, _)), _) => (kind, element.size(), self.as_bytes()),
            (_, Some((longest, characters))) => ('U', *longest, &characters[..]),
            _ => return Err(Error::value(format!("a .npy file cannot hold {element} elements"))),
        };
        let sizes: String = self.shape().iter().map(|size| format!("{size}, ")).collect();
        let fields = format!("{{'descr': '<{kind}{size}', 'fortran_order': False, 'shape': ({sizes})}}");

        let before = MAGIC.len() + 4;
        let length = (before + fields.len() + 1).next_multiple_of(HEADER_ALIGNMENT) - before;
        let header = format!("{fields:0$}\n", length - 1);
        let parts = [MAGIC, &[1, 0], &(length as u16).to_le_bytes(), header.as_bytes(), data];
        let (mut file, total) = (Vec::new(), before + length + data.len());
        file.try_reserve_exact(total).map_err(|_| Error::memory(total))?;
        parts.iter().for_each(|part| file.extend_from_slice(part));
        Ok(file)
    }
}

pub(crate) fn refuse_stand_in(file: &[u8]) -> Result<()> {
    vitric_onnx::stand_in(file).map_or(Ok(()), |what| Err(Error::value(format!("this is {what}"))))
}

/// Nothing large is allocated until the header agrees with the file's `length`.
fn read(mut file: impl Read, length: u64) -> Result<Tensor<'static>> {
    let (header, header_length) = read_header(&mut file)?;
    let (stored, big_endian) = stored_type(&header)?;
    let Stored { element, unit, width } = stored;
    let shape: Vec<usize> = header.shape().iter().map(|&size| size as usize).collect();
    let damaged = |fault: &dyn Display| Error::value(format!("this .npy file is cut off or damaged: {fault}"));
    let (needed, given) =
        (byte_count(ElementType::U8, &shape)?.saturating_mul(width), length.saturating_sub(header_length as u64));
    if needed as u64 != given {
        return Err(damaged(&format_args!("{element}{shape:?} takes {needed} bytes, but there are {given}")));
    }
    let mut data = storage::written(needed, |data| {
        // An archive checks its sum only once the end is asked for.
        file.read_exact(data).and_then(|()| file.read(&mut [0])).map_err(|error| damaged(&shown(error)))?;
        if big_endian {
            data.chunks_exact_mut(unit).for_each(<[u8]>::reverse);
        }
        Ok(())
    })?;
    if header.order() == Order::Fortran {
        data = storage::written(needed, |target| {
            to_row_major(&data, target, &shape, width);
            Ok(())
        })?;
    }
    if element == ElementType::String {
        return Tensor::from_strings(&shape, &text::decode(&data, unit, width)?);
    }
    Tensor::from_bytes(element, &shape, &data).map_err(|error| damaged(&error))?;
    Ok(Tensor::from_graph(vitric_graph::Tensor { dtype: element.dtype(), shape, data }))
}

/// And how many bytes it takes.
fn read_header(file: &mut impl Read) -> Result<(NpyHeader, usize)> {
    let mut bytes = Vec::new();
    let mut more = |bytes: &mut Vec<u8>, count: usize| {
        let got = file.take(count as u64).read_to_end(bytes).ok().filter(|&got| got == count);
        got.ok_or_else(|| Error::value("this .npy file is cut off inside its header"))
    };
    let version = more(&mut bytes, MAGIC.len() + 2);
    if !bytes.starts_with(MAGIC) {
        return Err(Error::value("this is no .npy file: it does not begin as one"));
    }
    let width = if version.map(|_| bytes[MAGIC.len()])? == 1 { 2 } else { 4 };
    more(&mut bytes, width)?;
    let stated = bytes.iter().rev().take(width).fold(0, |length, &byte| length << 8 | usize::from(byte));
    if stated > LONGEST_HEADER {
        return Err(Error::value(format!("this .npy file has a damaged header: it claims to be {stated} bytes long")));
    }
    more(&mut bytes, stated)?;
    // The parser's time is exponential in the nesting, and a plain array's header has just a dictionary and a tuple.
    if bytes[bytes.len() - stated..].iter().filter(|byte| b"([{".contains(byte)).count() > 2 {
        return Err(Error::value("this .npy file holds records, not a plain array of numbers"));
    }
    let header = NpyHeader::from_reader(&bytes[..])
        .map_err(|error| Error::value(format!("this .npy file has a damaged header: {}", shown(error))))?;
    Ok((header, bytes.len()))
}

/// A library's message may quote the file.
fn shown(error: impl Display) -> String {
    error.to_string().escape_debug().to_string()
}

/// An element in a file.
struct Stored {
    element: ElementType,
    /// In bytes: of one number or character, and of the whole.
    unit: usize,
    width: usize,
}

/// And whether it is big-endian.
fn stored_type(header: &NpyHeader) -> Result<(Stored, bool)> {
    let dtype = header.dtype();
    let unsupported = || Error::value(format!("the NumPy type {} is not supported", dtype.descr()));
    let npyz::DType::Plain(name) = &dtype else { return Err(unsupported()) };
    let strings =
        |unit| name.num_bytes().filter(|&it| it > 0).map(|width| Stored { element: ElementType::String, unit, width });
    let of_kind = KINDS.iter().filter(|(kind, _)| name.type_char().to_str().starts_with(*kind));
    let element = of_kind.flat_map(|(_, types)| *types).find(|element| name.num_bytes() == Some(element.size()));
    let stored = match name.type_char().to_str() {
        "U" => strings(size_of::<char>()),
        "S" => strings(1),
        "O" => return Err(Error::value("this .npy file holds pickled objects; for text, save array.astype(str)")),
        _ => element.map(|&element| Stored { element, unit: element.size(), width: element.size() }),
    };
    Ok((stored.ok_or_else(unsupported)?, name.endianness() == Endianness::Big))
}

fn to_row_major(column_major: &[u8], row_major: &mut [u8], shape: &[usize], width: usize) {
    for (position, element) in row_major.chunks_exact_mut(width).enumerate() {
        let step = |(rest, source), &size: &usize| (rest / size, source * size + rest % size);
        let (_, source) = shape.iter().rev().fold((position, 0), step);
        element.copy_from_slice(&column_major[source * width..][..width]);
    }
}
