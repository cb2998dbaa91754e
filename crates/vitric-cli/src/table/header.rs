//! Finds a table's delimiter, its header beneath any title, and the columns of each input.

use std::cmp::Reverse;

use anyhow::{Result, anyhow, bail, ensure};
use vitric::ElementType;

use super::columns::Input;
use super::numbers::{is_missing, is_number};
use super::rows::{Dialect, Row, Rows};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// The rows that may stand above the header.
const LONGEST_TITLE: usize = 30;

pub struct Layout {
    /// For each input.
    pub columns: Vec<Vec<usize>>,
    /// The number of the first row of data.
    pub first_row: u64,
    /// Those that each row must have, and beyond which it may have only empty ones.
    pub cells: usize,
    /// Empty without a header.
    names: Vec<String>,
    /// Whether a space follows each delimiter, and so is no part of a string.
    pub is_padded: bool,
    /// A guess that the user should know of.
    pub remark: Option<String>,
}

/// Also gives the sample's rows of data.
pub fn find(
    sample: &[u8],
    is_whole: bool,
    inputs: &[Input<'_>],
    has_header: Option<bool>,
) -> Result<(Dialect, Layout, Vec<Row>)> {
    let terminator = if sample.contains(&b'\r') && !sample.contains(&b'\n') { b'\r' } else { b'\n' };
    let mut readings = DELIMITERS.map(|delimiter| {
        let dialect = Dialect { delimiter, terminator };
        (dialect, rows_of(sample, is_whole, dialect))
    });
    readings.sort_by_cached_key(|(_, rows)| Reverse(usual_cells(rows)));
    let mut outcomes = Vec::from_iter(readings.into_iter().map(|(dialect, mut rows)| {
        let layout = Layout::new(&rows, inputs, has_header)?;
        rows.retain(|row| row.number >= layout.first_row);
        Ok((dialect, layout, rows))
    }));
    // Where a later delimiter suits a table that the likeliest does not, the likeliest lies within its cells.
    let suits = |outcome: &Result<(Dialect, Layout, Vec<Row>)>| {
        let Ok((_, layout, rows)) = outcome else { return false };
        let is_read = |row: &Row, column| row.text(column).is_ok_and(|it| is_missing(it.trim()) || is_number(it));
        let numeric =
            || rows.iter().take(LONGEST_TITLE).flat_map(|row| layout.numeric(inputs).map(move |it| (row, it)));
        let is_mostly_read = 2 * numeric().filter(|&(row, column)| is_read(row, column)).count() >= numeric().count();
        is_mostly_read && rows.iter().all(|row| layout.check(row).is_ok())
    };
    let is_likeliest_sound = outcomes[0].as_ref().is_ok_and(|(_, layout, _)| layout.names.len() > 1);
    let best = outcomes.iter().position(suits).filter(|_| !is_likeliest_sound);
    outcomes.swap_remove(best.unwrap_or(0))
}

/// Those that are not empty, and that the sample has all of.
fn rows_of(sample: &[u8], is_whole: bool, dialect: Dialect) -> Vec<Row> {
    let (mut reader, mut row, mut rows) = (Rows::new(sample, dialect), Row::default(), Vec::new());
    while reader.read(&mut row).unwrap_or(false) {
        rows.extend((row.filled() > 0).then(|| row.clone()));
    }
    rows.truncate(rows.len() - usize::from(!is_whole && rows.len() > 1));
    rows
}

/// The longest run of rows with the same number of cells, if that is over one; and that number.
fn usual_cells(rows: &[Row]) -> Option<(usize, usize)> {
    let runs = rows.chunk_by(|a, b| a.len() == b.len());
    runs.filter(|run| run[0].len() > 1).map(|run| (run.len(), run[0].len())).max()
}

/// Exporters replace what cannot be in an identifier, and people change the case.
fn essence(name: &str) -> String {
    name.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn names_in(row: &Row) -> Vec<String> {
    let count = (0..row.len()).rfind(|&column| row.is_filled(column)).map_or(0, |last| last + 1);
    (0..count).map(|column| String::from_utf8_lossy(row.bytes(column)).trim().into()).collect()
}

/// The column that has this name, or else nearly.
fn named(names: &[String], wanted: &str) -> Result<Option<usize>> {
    let alike = |is_alike: &dyn Fn(&str) -> bool| Vec::from_iter((0..names.len()).filter(|&it| is_alike(&names[it])));
    let (exact, core) = (alike(&|name| name == wanted), essence(wanted));
    match if exact.is_empty() && !core.is_empty() { alike(&|name| essence(name) == core) } else { exact }[..] {
        [first, second, ..] => bail!("columns {} and {} could both be {wanted:?}", first + 1, second + 1),
        ref found => Ok(found.first().copied()),
    }
}

/// An input of several columns takes those with its name and a number, as in `x_0` or `x[0]`.
fn columns_of(names: &[String], input: &Input<'_>) -> Result<Option<Vec<usize>>> {
    if input.width.is_none_or(|width| width == 1)
        && let Some(column) = named(names, input.name())?
    {
        return Ok(Some(vec![column]));
    }
    let (stem, mut columns) = (essence(input.name()), vec![None; input.width.unwrap_or(0).min(names.len())]);
    for (column, name) in names.iter().enumerate() {
        let place = essence(name).strip_prefix(&stem).and_then(|number| columns.get_mut(number.parse::<usize>().ok()?));
        ensure!(place.is_none_or(|place| place.replace(column).is_none()), "two columns could both be {name:?}");
    }
    Ok(columns.into_iter().collect::<Option<Vec<_>>>().filter(|columns| Some(columns.len()) == input.width))
}

impl Layout {
    fn new(rows: &[Row], inputs: &[Input<'_>], has_header: Option<bool>) -> Result<Self> {
        ensure!(!rows.is_empty(), "it has no rows");
        let top = &rows[..rows.len().min(LONGEST_TITLE)];
        let mut nearest: Option<(&Row, Vec<&str>)> = None;
        for row in top.iter().filter(|_| has_header != Some(false)) {
            let names = names_in(row);
            let found = inputs.iter().map(|input| columns_of(&names, input)).collect::<Result<Vec<_>>>();
            let found = found.map_err(|error| anyhow!("row {}: {error}", row.number))?;
            let missing =
                Vec::from_iter(inputs.iter().zip(&found).filter(|(_, it)| it.is_none()).map(|(it, _)| it.name()));
            if missing.is_empty() {
                return Ok(Self::under(row, found.into_iter().flatten().collect()));
            }
            if nearest.as_ref().is_none_or(|(best, least)| (missing.len(), best.filled()) < (least.len(), row.filled()))
            {
                nearest = Some((row, missing));
            }
        }
        match (inputs, nearest) {
            ([only], _) => Self::in_order(top, only, has_header),
            (_, Some((row, missing))) => {
                bail!("row {}: there is no column for {missing:?} among {:?}", row.number, names_in(row))
            }
            (_, None) => bail!("the model has several inputs, so the table needs a header that names them"),
        }
    }

    fn under(header: &Row, columns: Vec<Vec<usize>>) -> Self {
        let names = names_in(header);
        let is_padded = names.len() > 1 && (1..names.len()).all(|column| header.bytes(column).starts_with(b" "));
        Self { columns, first_row: header.number + 1, cells: names.len(), names, is_padded, remark: None }
    }

    fn in_order(top: &[Row], input: &Input<'_>, has_header: Option<bool>) -> Result<Self> {
        let is_value = |row: &Row, column| {
            row.text(column).is_ok_and(|it| is_number(it) || ["true", "false"].contains(&&*essence(it)))
        };
        let has_values = |row: &Row| (0..row.len()).any(|column| is_value(row, column));
        let is_text = input.element == ElementType::String;
        let fullest = top.iter().map(Row::filled).max().unwrap_or(0);
        // A title starts with words, and leaves most of its row empty. With one column, only more words follow it.
        let is_title = |at: usize| match fullest {
            1 => !is_text && top[at..].iter().take(2).filter(|row| !has_values(row) && !is_blank(row)).count() == 2,
            _ => {
                !is_value(&top[at], 0)
                    && !is_missing(top[at].text(0).unwrap_or("?").trim())
                    && 2 * top[at].filled() <= fullest
            }
        };
        let first = &top[(0..top.len()).find(|&at| !is_title(at)).unwrap_or(0)];
        let names = names_in(first);
        // pandas numbers the columns that have no names.
        let is_counting =
            names.len() > 1 && names.iter().filter(|it| !it.is_empty()).zip(0..).all(|(it, n)| *it == n.to_string());
        ensure!(
            !is_counting || has_header.is_some(),
            "row {} may be a header or data; say which with --header yes or --header no",
            first.number
        );
        let mut layout = if has_header.unwrap_or(is_text || !(has_values(first) || is_blank(first))) {
            // That is what pandas calls its index.
            let columns =
                (0..names.len()).filter(|&column| !["", "unnamed0"].contains(&&*essence(&names[column])) || column > 0);
            Self::under(first, vec![columns.collect()])
        } else {
            let cells =
                input.width.filter(|&width| (names.len()..=first.len()).contains(&width)).unwrap_or(first.len());
            Self { first_row: first.number, cells, names: Vec::new(), ..Self::under(first, vec![(0..cells).collect()]) }
        };
        if let Some(width) = input.width.filter(|&width| width != layout.width()) {
            let (number, name, found) = (first.number, input.name(), layout.width());
            bail!("row {number} has {found} columns, but input {name:?} takes {width}; leave only those, in order");
        }
        if is_text && has_header.is_none() {
            layout.remark =
                Some(format!("row {} is taken for the header; if it is data, add --header no", first.number));
        }
        Ok(layout)
    }

    /// The columns that are read.
    pub fn width(&self) -> usize {
        self.columns.iter().map(Vec::len).sum()
    }

    pub fn numeric<'a>(&'a self, inputs: &'a [Input<'_>]) -> impl Iterator<Item = usize> + 'a {
        let numeric = self.columns.iter().zip(inputs).filter(|(_, input)| input.element != ElementType::String);
        numeric.flat_map(|(columns, _)| columns.iter().copied())
    }

    pub fn check(&self, row: &Row) -> Result<()> {
        let (number, cells, own) = (row.number, self.cells, row.len());
        ensure!(own >= cells, "row {number}, column {}: the row ends after {own} of {cells} cells", self.describe(own));
        match (cells..own).find(|&column| row.is_filled(column)) {
            Some(column) => bail!("row {number}, column {}: the table has only {cells} columns", column + 1),
            None => Ok(()),
        }
    }

    pub fn describe(&self, column: usize) -> String {
        format!("{}{}", column + 1, self.names.get(column).map(|name| format!(" ({name:?})")).unwrap_or_default())
    }
}

/// Whether it has only missing values.
fn is_blank(row: &Row) -> bool {
    (0..row.len()).all(|column| row.text(column).is_ok_and(|it| is_missing(it.trim())))
}
