//! Writes a model's outputs as a table, with a row for each row that it was given.

use std::fmt::{Display, Write as _};
use std::io::Write;

use anyhow::{Result, bail, ensure};
use half::{bf16, f16};
use vitric::{Element, ElementType, Outputs, Tensor, Value};

use super::Batch;

pub struct Scores<W> {
    file: W,
    /// The columns of each output, once the header is written.
    widths: Option<Vec<usize>>,
}

/// Writes the element at a position.
type Cells<'a> = Box<dyn Fn(usize, &mut String) + 'a>;

/// In quotes. A spreadsheet would run what starts like a formula, so that gets the apostrophe which marks text.
fn text(string: &str, line: &mut String) {
    let is_formula =
        string.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r']) && string.parse::<f64>().is_err();
    _ = write!(line, "\"{}{}\"", if is_formula { "'" } else { "" }, string.replace('"', "\"\""));
}

/// A NaN leaves its cell empty.
fn float<T: Copy + std::fmt::Debug + Into<f64>>(number: T, line: &mut String) {
    if !number.into().is_nan() {
        _ = write!(line, "{number:?}");
    }
}

fn cells<'a>(name: &str, tensor: &'a Tensor<'_>) -> Result<Cells<'a>> {
    fn each<'a, T: Element>(tensor: &'a Tensor<'_>, write: fn(T, &mut String)) -> Result<Cells<'a>> {
        let elements = tensor.as_slice::<T>()?;
        Ok(Box::new(move |at, line| write(elements[at], line)))
    }
    fn plain(element: impl Display, line: &mut String) {
        _ = write!(line, "{element}");
    }
    let half = |at: usize| tensor.as_bytes().as_chunks().0[at];
    match tensor.element_type() {
        ElementType::String => {
            let strings = Vec::from_iter(tensor.strings()?);
            Ok(Box::new(move |at, line| text(strings[at], line)))
        }
        ElementType::F16 => Ok(Box::new(move |at, line| float(f16::from_le_bytes(half(at)).to_f32(), line))),
        ElementType::BF16 => Ok(Box::new(move |at, line| float(bf16::from_le_bytes(half(at)).to_f32(), line))),
        ElementType::F32 => each::<f32>(tensor, float),
        ElementType::F64 => each::<f64>(tensor, float),
        ElementType::Bool => each::<bool>(tensor, plain),
        ElementType::I8 => each::<i8>(tensor, plain),
        ElementType::I16 => each::<i16>(tensor, plain),
        ElementType::I32 => each::<i32>(tensor, plain),
        ElementType::I64 => each::<i64>(tensor, plain),
        ElementType::U8 => each::<u8>(tensor, plain),
        ElementType::U16 => each::<u16>(tensor, plain),
        ElementType::U32 => each::<u32>(tensor, plain),
        ElementType::U64 => each::<u64>(tensor, plain),
        other => bail!("a table cannot hold output {name:?}, which is of {other}"),
    }
}

/// An output's columns are named after it, and after a map's keys or else by their numbers.
fn names(name: &str, value: &Value<'_>, width: usize) -> Result<Vec<String>> {
    let suffixes: Vec<String> = match value {
        Value::Map(map) if let Ok(strings) = map.keys().strings() => strings.map(String::from).collect(),
        Value::Map(map) => map.keys().as_slice::<i64>()?.iter().map(i64::to_string).collect(),
        _ if width == 1 => return Ok(vec![name.into()]),
        _ => (0..width).map(|column| column.to_string()).collect(),
    };
    Ok(suffixes.iter().map(|suffix| format!("{name}_{suffix}")).collect())
}

impl<W: Write> Scores<W> {
    pub fn new(file: W) -> Self {
        Self { file, widths: None }
    }

    pub fn is_empty(&self) -> bool {
        self.widths.is_none()
    }

    pub fn add(&mut self, batch: &Batch, outputs: &Outputs) -> Result<()> {
        let (mut widths, mut all) = (Vec::new(), Vec::new());
        for (name, value) in outputs.iter() {
            let tensor = if let Value::Map(map) = value { Some(map.values()) } else { value.as_tensor() };
            let Some(tensor) = tensor else { bail!("a table cannot hold output {name:?}, which is no tensor") };
            // skl2onnx gives some columns as one long row.
            let (shape, rows) = (tensor.shape(), batch.padded);
            let has_rows = rows == 1 || shape.iter().find(|&&size| size != 1) == Some(&rows);
            ensure!(has_rows, "output {name:?} has the shape {shape:?}, and so no row for each of {rows} rows");
            widths.push(shape.iter().product::<usize>() / rows);
            all.push(cells(name, tensor)?);
        }
        let mut lines = String::new();
        if self.widths.is_none() {
            for ((name, value), &width) in outputs.iter().zip(&widths) {
                for name in names(name, value, width)? {
                    text(&name, &mut lines);
                    lines.push(',');
                }
            }
            end_line(&mut lines);
        }
        let first = self.widths.get_or_insert_with(|| widths.clone());
        ensure!(*first == widths, "the outputs have {widths:?} columns here, but had {first:?} in the first rows");
        for row in 0..batch.count {
            for (cells, &width) in all.iter().zip(&widths) {
                for at in row * width..(row + 1) * width {
                    cells(at, &mut lines);
                    lines.push(',');
                }
            }
            end_line(&mut lines);
        }
        Ok(self.file.write_all(lines.as_bytes())?)
    }
}

/// In place of the last comma. Readers pass over an empty line, so a lone empty cell gets quotes.
fn end_line(lines: &mut String) {
    lines.truncate(lines.len() - usize::from(lines.ends_with(',')));
    lines.push_str(if lines.is_empty() || lines.ends_with('\n') { "\"\"\n" } else { "\n" });
}
