//! Tables as spreadsheets save them: read as a model's inputs, some rows at a time, and written from its outputs.

mod columns;
mod header;
mod numbers;
mod rows;
mod scores;

use std::fs::File;
use std::io::{Cursor, Read};
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};
use encoding_rs_io::DecodeReaderBytesBuilder;
use vitric::{Model, Value};

use self::columns::{Elements, Input};
use self::header::Layout;
use self::numbers::Numbers;
use self::rows::{Row, Rows};
pub use self::scores::Scores;
use crate::note::note;

const EXTENSIONS: [&str; 3] = ["csv", "tsv", "txt"];
/// How much of a file's start tells its form.
const SAMPLE_BYTES: u64 = 256 << 10;
/// A run takes at most so many rows, and so many cells.
const MOST_ROWS: usize = 1 << 10;
const MOST_CELLS: usize = 1 << 20;

/// What a table may leave in doubt.
#[derive(Args, Clone, Copy)]
pub struct Hints {
    /// Whether a table has a row of column names [default: as it looks]
    #[arg(long, value_name = "yes|no", hide_possible_values = true, value_parser = clap::builder::BoolishValueParser::new())]
    header: Option<bool>,
    /// The decimal mark in a table's numbers [default: as they show]
    #[arg(long, value_name = "MARK")]
    decimal: Option<Mark>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Mark {
    Point,
    Comma,
}

pub fn is_table(path: &Path) -> bool {
    path.extension().is_some_and(|own| EXTENSIONS.iter().any(|it| own.eq_ignore_ascii_case(it)))
}

pub fn unreadable(path: &Path) -> String {
    format!("cannot read the table {path:?}")
}

pub struct Table<'m> {
    inputs: Vec<Input<'m>>,
    rows: Rows<Box<dyn Read>>,
    layout: Layout,
    numbers: Numbers,
    /// Those that had cells, but nothing in them.
    skipped: u64,
}

/// The inputs of one run.
pub struct Batch {
    pub values: Vec<(String, Value<'static>)>,
    /// The table's rows in it, and those of the run, which a fixed shape may make more.
    pub count: usize,
    pub padded: usize,
    /// Their numbers in the file.
    pub span: RangeInclusive<u64>,
}

impl<'m> Table<'m> {
    pub fn open(path: &Path, model: &'m Model, hints: Hints) -> Result<Self> {
        let inputs = Input::all(model)?;
        let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(File::open(path)?);
        let mut sample = Vec::new();
        let is_whole = text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample)? < SAMPLE_BYTES as usize;
        ensure!(!sample.contains(&0), "it is no text in UTF-8; save it as CSV");
        let (dialect, layout, known) = header::find(&sample, is_whole, &inputs, hints.header)?;
        let cells = known.iter().flat_map(|row| layout.numeric(&inputs).filter_map(|column| row.text(column).ok()));
        let numbers = Numbers::new(hints.decimal, dialect.delimiter == b',', cells);
        let rows = Rows::new(Box::new(Cursor::new(sample).chain(text)) as Box<dyn Read>, dialect);
        if let Some(remark) = &layout.remark {
            note(format_args!("note: {remark}"));
        }
        Ok(Self { inputs, rows, layout, numbers, skipped: 0 })
    }

    /// As many rows as suit one run, or `None` at the end.
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        self.batch((MOST_CELLS / self.layout.width().max(1)).clamp(1, MOST_ROWS))
    }

    /// All rows at once, or those of the first run if the model fixes their number.
    pub fn whole(mut self) -> Result<Batch> {
        self.batch(usize::MAX)?.context("it has no rows")
    }

    fn batch(&mut self, most: usize) -> Result<Option<Batch>> {
        let fixed = self.inputs.iter().find_map(Input::fixed_rows);
        let mut all = Vec::from_iter(self.inputs.iter().map(Elements::new));
        let (mut row, mut count, mut span) = (Row::default(), 0, None::<RangeInclusive<u64>>);
        while count < fixed.unwrap_or(most) && self.next_row(&mut row)? {
            self.read(&row, &mut all)?;
            count += 1;
            span = Some(span.map_or(row.number, |it| *it.start())..=row.number);
        }
        let Some(span) = span else {
            if self.skipped > 0 {
                note(format_args!("note: rows with only empty cells are left out: {}", self.skipped));
            }
            return Ok(None);
        };
        let padded = fixed.unwrap_or(count);
        let value = |(input, elements): (&Input<'_>, Elements)| {
            Ok((input.name().into(), input.tensor(elements, count, padded)?.into()))
        };
        Ok(Some(Batch { values: self.inputs.iter().zip(all).map(value).collect::<Result<_>>()?, count, padded, span }))
    }

    fn next_row(&mut self, row: &mut Row) -> Result<bool> {
        while self.rows.read(row)? {
            match row.number {
                number if number < self.layout.first_row => {}
                // With one column, an empty cell is all that a missing value can be.
                _ if row.filled() == 0 && (self.layout.cells > 1 || row.is_line_end) => {
                    self.skipped += u64::from(row.len() > 1)
                }
                _ => return self.layout.check(row).map(|()| true),
            }
        }
        Ok(false)
    }

    fn read(&mut self, row: &Row, all: &mut [Elements]) -> Result<()> {
        for (elements, columns) in all.iter_mut().zip(&self.layout.columns) {
            for &column in columns {
                let text = row.text(column).map(|text| if self.layout.is_padded { text.trim() } else { text });
                if let Err(cause) = text.and_then(|text| elements.push(text, &mut self.numbers)) {
                    bail!("row {}, column {}: {cause}", row.number, self.layout.describe(column));
                }
            }
        }
        Ok(())
    }
}
