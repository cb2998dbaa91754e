//! What the scheduler moves, what it leaves alone, and what it counts.

use vitric_kernel::random::Case;
use vitric_kernel::{Access, Builder, Function, Type};
use vitric_pass::{Counters, Origin};
use vitric_target::Target;

use super::allocated;
use super::product::Product;
use crate::counters;
use crate::schedule::Policy;

/// A loop over polynomials that are written one after another. With `stores_between`, each is stored through a
/// second pointer before the next is loaded.
fn polynomials(target: Target, count: i32, stores_between: bool) -> Function {
    let mut b = Builder::new("polynomials", Origin::default());
    let (ty, [from, to]) = (Type::F32.with_lanes(target.lanes), [Type::PTR; 2].map(|ty| b.param(ty)));
    let (start, end) = (b.index(0), b.index(1 << 16));
    let trips = b.open_loop(start, end, count * 64, &[]);
    let [from, to] = [from, to].map(|pointer| b.offset(pointer, trips.index));
    let mut results = Vec::new();
    for number in 0..count {
        let x = b.load(ty, Access::at(from, number * 64));
        let sum = (1..5).fold(b.mul(x, x), |sum, term| {
            let coefficient = b.float(ty, term.into());
            b.mul_add(sum, x, coefficient)
        });
        results.push((sum, Access::at(to, number * 64)));
        if stores_between || number + 1 == count {
            results.drain(..).for_each(|(sum, place)| b.store(sum, place));
        }
    }
    b.close_loop(trips, &[]);
    b.finish()
}

fn counted(target: Target, function: Function, policy: Option<Policy>) -> Counters {
    let mut counts = Counters::default();
    allocated(target, function, policy, &mut counts);
    counts
}

/// Of the scheduler's counters whose names start so.
fn sum(counts: &Counters, start: &str) -> u64 {
    let chosen = counts.iter().filter(|(it, _)| it.component == "machine-scheduler" && it.name.starts_with(start));
    chosen.map(|(_, count)| count).sum()
}

#[test]
fn independent_chains_are_interleaved() {
    let (target, counts) = (Target::X86_64_V3, &mut Counters::default());
    let machine = allocated(target, polynomials(target, 3, false), Some(Policy::Thrifty), counts);
    let lines: String = counts
        .iter()
        .filter(|(counter, _)| counter.component == "machine-scheduler")
        .map(|(counter, count)| format!("{count:2} {}\n", counter.meaning))
        .collect();
    insta::assert_snapshot!(format!("{machine}\n{lines}"));
}

#[test]
fn a_load_does_not_pass_a_store_that_may_feed_it() {
    for target in Target::machines() {
        let machine = allocated(target, polynomials(target, 3, true), Some(Policy::Eager), &mut Counters::default());
        let is_store = |line: &str| match line.trim().split_once(' ')? {
            ("vmovups", fields) => Some(fields.starts_with('[')),
            (mnemonic, fields) if fields.starts_with('q') => Some(mnemonic == "str"),
            _ => None,
        };
        let stores: Vec<_> = machine.to_string().lines().filter_map(is_store).collect();
        assert_eq!(stores, [false, true].repeat(3), "{machine}");
    }
}

#[test]
fn no_more_chains_are_started_than_there_are_registers_for() {
    for target in Target::machines() {
        let chains = i32::from(target.vector_registers) * 5 / 8;
        let counts = counted(target, polynomials(target, chains, false), Some(Policy::Thrifty));
        assert!(sum(&counts, "pre_ra_heuristic_reg") > 0);
        assert!(sum(&counts, "pre_ra_longest_unchanged_order") < sum(&counts, "pre_ra_scheduled"), "{}", target.name);
        assert_eq!([counters::INNERMOST_EDITS, counters::SCHEDULES_UNDONE].map(|it| counts.get(it)), [0, 0]);
    }
}

#[test]
fn the_tile_of_a_product_is_skipped() {
    for (target, vectors) in [(Target::X86_64_V3, 2), (Target::X86_64_V4, 4), (Target::AARCH64_BASELINE, 4)] {
        let counts = counted(target, Product::plain(target.lanes, 6, vectors, 64).function(), Some(Policy::Thrifty));
        for stage in ["pre_ra", "post_ra"] {
            let count = |name| sum(&counts, &format!("{stage}_{name}"));
            assert_eq!(["regions_skipped", "scheduled"].map(count), [1, 0]);
        }
    }
}

fn random_functions(target: Target) -> impl Iterator<Item = Function> {
    (0..200).flat_map(move |seed| Case::new(seed, target.lanes).module.functions).map(|(_, function)| function)
}

#[test]
fn hot_loops_get_no_more_spills_or_moves() {
    let mut moved = 0;
    for target in Target::machines() {
        for function in
            random_functions(target).take(40).chain((2..40).step_by(4).map(|count| polynomials(target, count, false)))
        {
            let [without, with] = [None, Some(Policy::Thrifty)].map(|policy| counted(target, function.clone(), policy));
            assert!(with.get(counters::INNERMOST_EDITS) <= without.get(counters::INNERMOST_EDITS), "{function}");
            moved += sum(&with, "pre_ra_scheduled") - sum(&with, "pre_ra_in_source_order");
        }
    }
    assert!(moved > 0);
}

#[test]
fn the_picks_add_up_and_every_heuristic_decides_some() {
    let (target, mut counts) = (Target::X86_64_V3, Counters::default());
    random_functions(target).for_each(|function| counts.merge(&counted(target, function, Some(Policy::Eager))));
    for stage in ["pre_ra", "post_ra"] {
        let count = |name| sum(&counts, &format!("{stage}_{name}"));
        assert_eq!(["heuristic", "queue"].map(count), [count("scheduled"); 2]);
        assert!(["in_source_order", "longest_unchanged_order", "scheduled"].map(count).is_sorted_by(|a, b| a < b));
    }
    let deciding = counts.iter().filter(|(counter, _)| counter.name.starts_with("pre_ra_heuristic"));
    assert_eq!(deciding.count(), 11, "{counts:#?}");
}
