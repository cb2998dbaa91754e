//! Reads panels of codes, a piece of a group at a time, and turns them into floats.

use vitric_graph::DType;
use vitric_kernel::{Binary, Compare, Convert, Expr, Scalar, Type, Value, Values};
use vitric_plan::{Groups, Levels};

use crate::element;
use crate::index::Index;
use crate::writer::Writer;

/// Some neighbouring rows of one panel, which lie within one group.
pub struct Piece {
    pub groups: Groups,
    width: i64,
    length: i64,
    parameters: Value,
    words: Value,
}

impl Piece {
    /// The one with this number, where each has `length` elements.
    pub fn new(w: &mut Writer<'_>, groups: Groups, width: i64, panel: Value, number: &Index, length: i64) -> Self {
        let pieces_per_group = groups.size / length;
        let group = number.over(w, &pieces_per_group.into());
        let parameters = (&group * (width * groups.column_bytes())).pointer(w, panel);
        let within = &(number - &(&group * pieces_per_group)) * (width * length * groups.bits() / 8);
        let words = (&within + width * groups.parameter_bytes()).pointer(w, parameters);
        Self { groups, width, length, parameters, words }
    }

    pub fn words(&self) -> i64 {
        self.length / self.groups.codes_per_word()
    }

    /// Codes take so many instructions that the processor, left to itself, would not look far enough.
    pub fn fetch_ahead(&self, w: &mut Writer<'_>) {
        let bytes = self.width * self.groups.column_bytes() * self.length / self.groups.size;
        w.fetch_ahead(self.words, 0, bytes);
    }

    /// For a vector of columns, as are the next three.
    pub fn word(&self, w: &mut Writer<'_>, number: &Index, column: i64) -> Value {
        let ((pointer, offset), lanes) =
            ((&(&(number * self.width) + column) * 4).address(w, self.words), w.target.lanes);
        element::load(w, DType::I32, lanes, pointer, offset, None)
    }

    pub fn scales(&self, w: &mut Writer<'_>, column: i64) -> Value {
        self.parameter(w, column)
    }

    /// The zero points, be they stored or all alike.
    pub fn zeros(&self, w: &mut Writer<'_>, column: i64) -> Value {
        let Levels::Centred(centre) = self.groups.levels else { return self.parameter(w, self.width + column) };
        let ty = Type::F32.with_lanes(w.target.lanes);
        w.float(ty, centre.into())
    }

    fn parameter(&self, w: &mut Writer<'_>, position: i64) -> Value {
        let (dtype, lanes) = (self.groups.parameters, w.target.lanes);
        element::load(w, dtype, lanes, self.parameters, position as i32 * dtype.bytes() as i32, None)
    }

    /// Stores all of it at `to`, as the rows of a panel of floats.
    pub fn decode(&self, w: &mut Writer<'_>, to: Value) {
        let (groups, per_word) = (self.groups, self.groups.codes_per_word());
        let columns: Vec<i64> = (0..self.width).step_by(w.lanes() as usize).collect();
        w.each(&0.into(), &self.words().into(), |w, number| {
            let rows = (&number * (per_word * self.width * 4)).pointer(w, to);
            for &column in &columns {
                let (word, scales) = (self.word(w, &number, column), self.scales(w, column));
                let second = (!matches!(groups.levels, Levels::Table(_))).then(|| self.zeros(w, column));
                for row in 0..per_word {
                    let codes = w.binary_with(Binary::ShiftRightUnsigned, word, groups.shift(row));
                    let floats = self.floats(w, codes, scales, second);
                    element::store(w, DType::F32, floats, rows, 4 * (row * self.width + column) as i32, None);
                }
            }
        });
    }

    /// The bits above each code may be anything.
    fn floats(&self, w: &mut Writer<'_>, codes: Value, scales: Value, second: Option<Value>) -> Value {
        let codes = w.binary_with(Binary::And, codes, (1 << self.groups.bits()) - 1);
        let numbers = w.convert(Convert::Numeric, codes, Scalar::F32);
        let levels = match (self.groups.levels, second) {
            (Levels::Table(table), _) => look_up(w, &table, codes),
            (Levels::Offsets, Some(offsets)) => {
                let scaled = w.mul(numbers, scales);
                return w.add(scaled, offsets);
            }
            (_, zeros) => zeros.map_or(numbers, |zeros| w.sub(numbers, zeros)),
        };
        w.mul(levels, scales)
    }
}

/// Four neighbouring rows of a panel, from a multiple of four on, for one vector of columns.
pub fn decode_quad(w: &mut Writer<'_>, groups: Groups, width: i64, panel: Value, [row, column]: [&Index; 2]) -> Values {
    let per_word = groups.codes_per_word();
    let number = row.over(w, &per_word.into());
    let mut piece = Piece::new(w, groups, width, panel, &number, per_word);
    piece.words = (column * 4).pointer(w, piece.words);
    piece.parameters = (column * groups.parameters.bytes() as i64).pointer(w, piece.parameters);

    let (word, scales) = (piece.word(w, &0.into(), 0), piece.scales(w, 0));
    let second = (!matches!(groups.levels, Levels::Table(_))).then(|| piece.zeros(w, 0));
    let shift = (&(&row.over(w, &4.into()) - &(&number * (per_word / 4))) * groups.bits()).value(w);
    let shift = w.convert(Convert::Numeric, shift, Scalar::I32);
    let lanes = w.target.lanes;
    let shift = w.splat(shift, lanes);
    let quad = w.binary(Binary::ShiftRightUnsigned, word, shift);
    let floats = |code| {
        let codes = w.binary_with(Binary::ShiftRightUnsigned, quad, groups.shift(code));
        piece.floats(w, codes, scales, second)
    };
    (0..4).map(floats).collect()
}

fn look_up(w: &mut Writer<'_>, table: &[u32], codes: Value) -> Value {
    let (ty, mut found) = (Type::F32.with_lanes(w.target.lanes), None);
    for (number, entries) in table.chunks(ty.lanes.into()).enumerate().rev() {
        let entries: Values = entries.iter().map(|&bits| w.define(Type::F32, Expr::Const(bits.into()))).collect();
        let entries = w.define(ty, Expr::Pack(entries[..].into()));
        let here = w.define(ty, Expr::Permute(entries, codes));
        found = Some(found.map_or(here, |later| {
            let end = w.integer(ty.with_scalar(Scalar::I32), (number as i64 + 1) * i64::from(ty.lanes));
            let is_here = w.compare(Compare::Less, codes, end);
            w.select(is_here, here, later)
        }));
    }
    found.expect("a table fills a vector")
}
