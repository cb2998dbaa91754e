//! The steps from the first graph, which has an edge for every access, to one that reads as types.

mod arrays;
mod equal;
mod strides;
mod unions;
mod wrappers;

use vitric_pass::{Counter, Pass};

use crate::graph::Recovery;

pub fn all() -> Vec<Pass<'static, Recovery>> {
    let step = |name, counter, meaning, run: fn(&mut Recovery) -> usize| {
        Pass::new(name, move |recovery: &mut Recovery, counters| {
            let before = recovery.graph.clone();
            counters.add(Counter::new("recover", counter, meaning), run(recovery));
            recovery.graph.tidy();
            recovery.graph != before
        })
    };
    vec![
        step("merge-equal-layouts", "equal_layouts", "Number of layouts merged with equal ones", equal::run).required(),
        step("measure-layouts", "open_layouts", "Number of layouts whose sizes a run decides", measure)
            .after(&["merge-equal-layouts"]),
        step("join-windows", "windows", "Number of overlapping axes joined", strides::join_windows),
        // Windows overlap too, and are worth keeping.
        step(
            "drop-invalid-strides",
            "dropped_edges",
            "Number of edges whose strides were too short",
            strides::drop_invalid,
        )
        .after(&["measure-layouts", "join-windows"]),
        step("collapse-wrappers", "wrappers", "Number of instances at offset 0 collapsed", wrappers::run)
            .after(&["measure-layouts"]),
        // Only now has a buffer the edges of all the kernels that use it.
        step("merge-arrays", "merged_arrays", "Number of edges merged into arrays", arrays::run)
            .after(&["collapse-wrappers", "drop-invalid-strides"]),
        step("form-unions", "unions", "Number of unions formed", unions::run).after(&["merge-arrays"]),
    ]
}

fn measure(Recovery { graph, .. }: &mut Recovery) -> usize {
    graph.measure_all();
    graph.ids().into_iter().filter(|&id| graph.layouts[id].size.is_none()).count()
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}
