//! Cuts text into rows of cells, and numbers them as a spreadsheet does.

use std::io::{Chain, Cursor, Read};

use anyhow::{Result, anyhow, ensure};
use csv::{ByteRecord, ReaderBuilder, Terminator};

#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    /// The last byte of a line.
    pub terminator: u8,
}

#[derive(Clone, Default)]
pub struct Row {
    cells: ByteRecord,
    pub number: u64,
    /// Whether it is only the first half of a line's end.
    pub is_line_end: bool,
}

type LineEnd = Cursor<[u8; 1]>;

pub struct Rows<R> {
    reader: csv::Reader<Chain<Chain<R, LineEnd>, LineEnd>>,
    last: u64,
    /// The line breaks so far that lie within cells.
    inner_breaks: u64,
}

impl<R: Read> Rows<R> {
    pub fn new(text: R, Dialect { delimiter, terminator }: Dialect) -> Self {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(delimiter).terminator(Terminator::Any(terminator)).has_headers(false).flexible(true);
        // The first ends the last row, so only a quote that is left open makes a row reach the second.
        let text = text.chain(Cursor::new([terminator])).chain(Cursor::new([terminator]));
        Self { reader: builder.from_reader(text), last: 0, inner_breaks: 0 }
    }

    /// `false` at the end.
    pub fn read(&mut self, row: &mut Row) -> Result<bool> {
        let before = self.reader.position().byte();
        if !self.reader.read_byte_record(&mut row.cells)? {
            return Ok(false);
        }
        self.inner_breaks += row.cells.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
        self.last = (self.reader.position().line() - 1).saturating_sub(self.inner_breaks).max(self.last + 1);
        let (_, last_end) = self.reader.get_ref().get_ref();
        ensure!(last_end.position() == 0, "row {}, column {}: a quote is never closed", self.last, row.len());
        (row.number, row.is_line_end) = (self.last, self.reader.position().byte() - before == 2 && row.filled() == 0);
        Ok(true)
    }
}

impl Row {
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// Empty past the row's end.
    pub fn bytes(&self, column: usize) -> &[u8] {
        let cell = self.cells.get(column).unwrap_or_default();
        cell.strip_suffix(b"\r").filter(|_| column + 1 == self.len()).unwrap_or(cell)
    }

    pub fn text(&self, column: usize) -> Result<&str> {
        str::from_utf8(self.bytes(column)).map_err(|_| anyhow!("the text is not UTF-8; save the file as \"CSV UTF-8\""))
    }

    pub fn is_filled(&self, column: usize) -> bool {
        !self.bytes(column).trim_ascii().is_empty()
    }

    /// The cells that have more than spaces.
    pub fn filled(&self) -> usize {
        (0..self.len()).filter(|&column| self.is_filled(column)).count()
    }
}
