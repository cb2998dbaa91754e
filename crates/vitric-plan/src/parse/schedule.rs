//! Reads a schedule.

use vitric_graph::{Parsed, Reader};
use vitric_target::MatrixShape;

use super::stage::stage;
use super::{below, each, field, optional_field};
use crate::{Fetch, Flat, Jam, Kind, Nest, Reduction, Schedule, SharedTile, Sharing, Tiling, Vectors, Workgroup};

const SHARINGS: [Sharing; 7] = {
    use Sharing::*;
    [Repaid, WhereRepaid, TooLittleWork, OnePiece, OneOrderedRow, NoThreads, Workgroups]
};

#[rustfmt::skip]
const VECTORS: [Vectors; 16] = {
    use Vectors::*;
    [
        CheapestAxis, PackedBytes, TileColumns, PanelColumns, WithinGroups, ScalarsCheaper, OneElement, Ordered, Sorted, Screening,
        Interleaved, LeftToHost, LeftToCompiler, InEachThread, OnlyThreads, Copied,
    ]
};

/// `kind` is that of its kernel, whose blocks' variables it may mention.
pub fn schedule(text: &mut Reader, kind: Option<&Kind>) -> Parsed<Schedule> {
    if let Some(Kind::Blocks(blocks)) = kind {
        text.variables.extend(blocks.numbers.iter().chain(blocks.length.iter().map(|(var, _)| var)).cloned());
    }
    let schedule = Schedule {
        cycles: field(text, "cycles", Reader::size)?,
        units: field(text, "units", Reader::size)?,
        tasks: field(text, "tasks", Reader::size)?,
        sharing: text.named(&SHARINGS)?,
        workgroup: text.optional("workgroup", workgroup)?,
        nests: each(text, "nest", nest)?,
    };
    text.variables.clear();
    Ok(schedule)
}

fn workgroup(text: &mut Reader) -> Parsed<Workgroup> {
    let (threads, team) = (field(text, "threads", Reader::number)?, field(text, "team", Reader::number)?);
    Ok(Workgroup { threads, team, tile: text.optional("tile", shared_tile)? })
}

fn shared_tile(text: &mut Reader) -> Parsed<SharedTile> {
    let next = |text: &mut Reader| text.after(",", Reader::number);
    let shape = |text: &mut Reader| Ok(MatrixShape { rows: text.number()?, columns: next(text)?, depth: next(text)? });
    Ok(SharedTile {
        rows: field(text, "rows", Reader::number)?,
        columns: field(text, "columns", Reader::number)?,
        depth: field(text, "depth", Reader::number)?,
        own_rows: field(text, "own_rows", Reader::number)?,
        own_columns: field(text, "own_columns", Reader::number)?,
        slices: field(text, "slices", Reader::number)?,
        bands: field(text, "bands", Reader::number)?,
        matrix: optional_field(text, "matrix", shape)?,
    })
}

fn nest(text: &mut Reader) -> Parsed<Nest> {
    let (rows, lanes) = (field(text, "rows", Reader::number)?, field(text, "lanes", Reader::number)?);
    let (vectors, unroll) = (text.named(&VECTORS)?, optional_field(text, "unroll", Reader::number)?.unwrap_or(1));
    let stage = text.after("for", stage)?;
    if rows > stage.axes.len() {
        return Err(format!("the stage has fewer than {rows} axes"));
    }
    let count = stage.formula.exprs.len();
    let jam = text.optional("jam", |text| jam(text, count))?;
    let summed = |text: &mut Reader| field(text, "along", |text| below(text, "i", count));
    let fetch = text.optional("fetch", |text| Ok(Fetch { load: below(text, "e", count)?, summed: summed(text)? }))?;
    let transposed = text.optional("transpose", |text| below(text, "e", count))?;
    let tiling = text.optional("tile", tiling)?;
    let reductions = each(text, "reduce", |text| reduction(text, count))?;
    Ok(Nest { flat: Flat::new(stage, lanes), rows, vectors, unroll, jam, fetch, transposed, tiling, reductions })
}

/// For a stage of `count` axes and expressions.
fn jam(text: &mut Reader, count: usize) -> Parsed<Jam> {
    Ok(Jam {
        reduction: below(text, "e", count)?,
        axis: field(text, "along", |text| below(text, "i", count))?,
        width: field(text, "width", Reader::number)?,
        is_unrolled: text.eat("unrolled"),
    })
}

fn tiling(text: &mut Reader) -> Parsed<Tiling> {
    Ok(Tiling {
        rows: field(text, "rows", Reader::number)?,
        panels: field(text, "panels", Reader::number)?,
        unroll: field(text, "unroll", Reader::number)?,
        block_tiles: field(text, "block", Reader::number)?,
        depth_block: optional_field(text, "depth", Reader::number)?,
        prefetches: text.eat("prefetch"),
        decodes_first: text.eat("decode_first"),
        sums_pairs: text.eat("pairs"),
        rows_first: text.eat("rows_first"),
    })
}

fn reduction(text: &mut Reader, count: usize) -> Parsed<Reduction> {
    let axis = |text: &mut Reader| below(text, "i", count);
    Ok(Reduction {
        expr: below(text, "e", count)?,
        within: optional_field(text, "within", axis)?,
        folded: optional_field(text, "folded", axis)?,
        accumulators: field(text, "accumulators", Reader::number)?,
        unrolled: field(text, "unrolled", Reader::number)?,
        is_double: text.eat("double"),
        is_shared: text.eat("shared"),
    })
}
