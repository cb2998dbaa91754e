//! How products are cut up on every processor, since a session can only show it for the one at hand.

use vitric_pass::Counters;
use vitric_plan::passes::schedule_steps;
use vitric_plan::{Plan, Tiling};
use vitric_target::Target;

use crate::POOL;

/// The tiling and the units of a product with a weight.
fn scheduled(target: Target, threads: usize, [rows, depth, columns]: [i64; 3]) -> (Tiling, i64) {
    let width = 2 * target.layout_lanes;
    let text = format!(
        "b0: f32[{rows}, {depth}] input(0)
        b1: f32[{depth}, {columns}] panels batch(0) width({width}) prepared
        b2: f32[{rows}, {columns}] output
        k0: product batch(0)
          for i0 < {rows}, i1 < {columns} over i2 < {depth}
            e3: f32 = $1[i0, i2]
            e4: f32 = $2[i2, i1]
            e5: f32 = product e3, e4 over i2
            $0[i0, i1] = e5
        body {{
          Product k0(b2, b0, b1) @[0]
        }}
        return b2"
    );
    let mut plan: Plan = text.parse().unwrap();
    (schedule_steps(target, threads, &POOL).run)(&mut plan, &mut Counters::default());
    let schedule = plan.schedules.values().next().unwrap();
    (schedule.nests[0].tiling.unwrap(), schedule.units.known().unwrap())
}

#[test]
fn each_thread_that_the_work_repays_gets_a_unit() {
    for target in Target::machines() {
        let (_, units) = scheduled(target, 64, [128, 1200, 96]);
        assert!(units >= 64, "{} has {units}", target.name);
    }
}

#[test]
fn few_rows_read_a_large_weight_once_and_fetch_it_ahead_whatever_the_cache() {
    for mut target in Target::machines() {
        for l2_bytes in [512 << 10, 2 << 20] {
            target.tuning.l2_bytes = l2_bytes;
            let (tiling, _) = scheduled(target, 2, [12, 384, 384]);
            assert!(tiling.prefetches && tiling.rows * tiling.block_tiles >= 12, "{}, {l2_bytes}", target.name);
        }
    }
}
