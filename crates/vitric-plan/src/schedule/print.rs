//! The printed form of a schedule. What is at its default is left out.

use std::fmt::{self, Display, Formatter};

use super::{Jam, Nest, Reduction, Schedule, SharedTile, Tiling, Workgroup};

impl Display for Schedule {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "cycles({}) units({}) tasks({}) {:?}", self.cycles, self.units, self.tasks, self.sharing)?;
        self.workgroup.iter().try_for_each(|workgroup| writeln!(f, "  {workgroup}"))?;
        self.nests.iter().try_for_each(|nest| nest.fmt(f))
    }
}

impl Display for Workgroup {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "workgroup threads({}) team({})", self.threads, self.team)?;
        let Some(SharedTile { rows, columns, depth, own_rows, own_columns, slices, bands, matrix }) = self.tile else {
            return Ok(());
        };
        write!(f, " tile rows({rows}) columns({columns}) depth({depth})")?;
        write!(f, " own_rows({own_rows}) own_columns({own_columns}) slices({slices}) bands({bands})")?;
        matrix.iter().try_for_each(|it| write!(f, " matrix({}, {}, {})", it.rows, it.columns, it.depth))
    }
}

impl Display for Nest {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "  nest rows({}) lanes({}) {:?}", self.rows, self.flat.lanes, self.vectors)?;
        if self.unroll > 1 {
            write!(f, " unroll({})", self.unroll)?;
        }
        writeln!(f)?;
        self.flat.stage.fmt(f)?;
        if let Some(Jam { reduction, axis, width, is_unrolled }) = self.jam {
            let unrolled = if is_unrolled { " unrolled" } else { "" };
            writeln!(f, "    jam {reduction} along({}) width({width}){unrolled}", axis.name())?;
        }
        self.fetch.iter().try_for_each(|it| writeln!(f, "    fetch {} along({})", it.load, it.summed.name()))?;
        self.transposed.iter().try_for_each(|load| writeln!(f, "    transpose {load}"))?;
        self.tiling.iter().try_for_each(|tiling| writeln!(f, "    {tiling}"))?;
        self.reductions.iter().try_for_each(|reduction| writeln!(f, "    {reduction}"))
    }
}

impl Display for Tiling {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Tiling {
            rows,
            panels,
            unroll,
            block_tiles,
            depth_block,
            prefetches,
            decodes_first,
            sums_pairs,
            rows_first,
        } = self;
        write!(f, "tile rows({rows}) panels({panels}) unroll({unroll}) block({block_tiles})")?;
        depth_block.iter().try_for_each(|trips| write!(f, " depth({trips})"))?;
        f.write_str(if *prefetches { " prefetch" } else { "" })?;
        f.write_str(if *decodes_first { " decode_first" } else { "" })?;
        f.write_str(if *sums_pairs { " pairs" } else { "" })?;
        f.write_str(if *rows_first { " rows_first" } else { "" })
    }
}

impl Display for Reduction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "reduce {}", self.expr)?;
        self.within.iter().try_for_each(|axis| write!(f, " within({})", axis.name()))?;
        self.folded.iter().try_for_each(|axis| write!(f, " folded({})", axis.name()))?;
        write!(f, " accumulators({}) unrolled({})", self.accumulators, self.unrolled)?;
        f.write_str(if self.is_double { " double" } else { "" })?;
        f.write_str(if self.is_shared { " shared" } else { "" })
    }
}
