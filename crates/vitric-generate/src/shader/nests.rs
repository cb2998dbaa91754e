//! Maps, reductions, scans and scatters: a thread for each row, or a team of them.

use cranelift_entity::EntityRef;
use vitric_graph::{DType, MapOp};
use vitric_kernel::{Collective, Statement, Value, Values};
use vitric_plan::{Expr, ExprId, Nest, Slot, Space, Workgroup};
use vitric_size::{Size, volume};

use super::threads::{Team, barrier, divide, position, workgroup};
use crate::index::{Index, Variables};
use crate::stage::{Scope, identity};
use crate::writer::{Chunk, Condition, Writer};
use crate::{element, nest};

pub fn nests(w: &mut Writer<'_>, Workgroup { threads, team, .. }: Workgroup, nests: &[Nest]) {
    let (teams, team) = (threads / team, Team::new(w, team));
    for (slot, buffer) in w.buffers.iter().enumerate().filter(|(_, buffer)| buffer.space == Space::Workgroup) {
        let bytes = buffer.bytes().known().expect("a workgroup's scratch has a fixed size");
        let all = w.slot((teams * bytes) as u32);
        let own = (&team.number * bytes).pointer(w, all);
        w.set_pointer(Slot::new(slot), own);
    }
    let most_rows = nests.iter().map(|it| volume(&it.team_shape())).fold(Size::ZERO, |a, b| a.maximum(b));
    let groups = most_rows.ceil_div(teams);
    let row = &(&workgroup(w, &groups) * teams) + &team.number;
    let is_empty = |nest: &Nest| nest.flat.stage.axes.iter().any(|&axis| nest.flat.formula().extent(axis).at_most(0));
    for (number, nest) in nests.iter().filter(|nest| !is_empty(nest)).enumerate() {
        let count = volume(&nest.team_shape());
        let (is_full, count) = (count == &groups * teams, w.size(&count));
        let exists = if is_full { Condition::Known(true) } else { w.less(&row, &count) };
        if team.size == 1 {
            w.when(exists, |w| alone(w, nest, &row), |_| {});
            continue;
        }
        if number > 0 {
            barrier(w);
        }
        // A team past the end must reach every barrier, so it works on the last row too.
        let row = if is_full { row.clone() } else { row.min(w, &(&count + -1)) };
        let scope = at_row(w, nest, &row);
        Shared { team: &team, threads }.stage(w, scope, exists);
    }
}

fn at_row<'a>(w: &mut Writer<'_>, nest: &'a Nest, row: &Index) -> Scope<'a> {
    let shape: Vec<Index> = nest.team_shape().iter().map(|size| w.size(size)).collect();
    let position = position(w, row, &shape);
    let scope = Scope::new(nest).at_all(&nest.flat.stage.axes[..nest.rows], position.iter().cloned());
    match nest.vector_axis().zip(position.last()) {
        Some((axis, vector)) => scope.across(axis, Chunk { start: vector * w.lanes(), count: None, copy: 0 }),
        None => scope,
    }
}

fn alone(w: &mut Writer<'_>, nest: &Nest, row: &Index) {
    let scope = at_row(w, nest, row);
    nest::loops(w, scope, &nest.flat.stage.axes[nest.rows..]);
}

struct Shared<'a> {
    team: &'a Team,
    /// In the workgroup.
    threads: i64,
}

impl Shared<'_> {
    fn stage(&self, w: &mut Writer<'_>, mut scope: Scope<'_>, exists: Condition) {
        let (nest, stage) = (scope.nest, &scope.flat.stage);
        for reduction in nest.reductions.iter().filter(|it| it.is_shared) {
            let total = self.reduce(w, &mut scope, reduction.expr);
            scope.give(reduction.expr, total);
        }
        let own = &stage.axes[nest.rows..];
        let shape: Vec<Index> = own.iter().map(|&axis| scope.extent(w, axis)).collect();
        let store = |w: &mut Writer<'_>| {
            scope.hoist(w, stage.value);
            self.team.share(w, (&shape, nest.unroll), &mut Values::new(), &mut |w, position, _| {
                scope.at_all(own, position).store(w);
            });
        };
        let is_scratch = w.buffer(stage.target.slot).space == Space::Workgroup;
        w.when(if is_scratch { Condition::Known(true) } else { exists }, store, |_| {});
    }

    /// Every thread of the team gets the result, whose order of terms depends on the team's size alone.
    fn reduce(&self, w: &mut Writer<'_>, scope: &mut Scope<'_>, id: ExprId) -> Value {
        let formula = scope.flat.formula();
        let Expr::Reduce { combine, ref axes, body } = *formula.expr(id) else { unreachable!("{id} is a reduction") };
        let dtype = formula.dtype(id);
        let combined = |w: &mut Writer<'_>, a, b| element::apply(w, combine.map_on(dtype), &[a, b], dtype, dtype);
        let mut partial: Values = [identity(w, combine, dtype, 1)][..].into();
        if axes.iter().any(|&axis| formula.extent(axis).is(0)) {
            return partial[0];
        }
        scope.hoist(w, body);
        let shape: Vec<Index> = axes.iter().map(|&axis| scope.extent(w, axis)).collect();
        let unroll = scope.nest.reduction(id, None).accumulators;
        self.team.share(w, (&shape, unroll), &mut partial, &mut |w, position, partial| {
            let term = scope.at_all(axes, position).value(w, body);
            partial[0] = combined(w, partial[0], term);
        });

        let subgroup = i64::from(w.gpu().subgroup);
        let total = (0..self.team.size.min(subgroup).ilog2()).fold(partial[0], |value, bit| {
            let result = w.fresh_like(&[value])[0];
            w.push(Statement::Collective(Collective::Exchange { result, value, bits: 1 << bit }));
            combined(w, value, result)
        });
        match self.team.size / subgroup {
            ..=1 => total,
            subgroups => {
                let totals = self.gather(w, total, dtype, subgroups);
                totals.into_iter().reduce(|a, b| combined(w, a, b)).expect("there are several")
            }
        }
    }

    /// The value that each of the team's subgroups has.
    fn gather(&self, w: &mut Writer<'_>, value: Value, dtype: DType, subgroups: i64) -> Values {
        // A workgroup's memory has nothing narrower than 32 bits.
        let wide = match dtype {
            _ if dtype.bytes() >= 4 => dtype,
            _ if dtype.is_float() => DType::F32,
            _ => DType::I32,
        };
        let (bytes, size, thread) = (wide.bytes() as i64, i64::from(w.gpu().subgroup), Index::from(w.worker()));
        let cells = w.slot((self.threads / size * bytes) as u32);
        let (subgroup, lane) = divide(w, &thread, &size.into());
        let publish = |w: &mut Writer<'_>| {
            let (pointer, offset) = (&subgroup * bytes).address(w, cells);
            let value = element::apply(w, MapOp::Cast, &[value], dtype, wide);
            element::store(w, wide, value, pointer, offset, None);
        };
        let is_first = w.less(&lane, &1.into());
        w.when(is_first, publish, |_| {});
        barrier(w);
        let load = |number: i64| {
            let (pointer, offset) = (&(&(&self.team.number * subgroups) + number) * bytes).address(w, cells);
            let value = element::load(w, wide, 1, pointer, offset, None);
            element::apply(w, MapOp::Cast, &[value], wide, dtype)
        };
        (0..subgroups).map(load).collect()
    }
}
