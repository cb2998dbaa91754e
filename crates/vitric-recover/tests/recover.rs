//! Kernel IR in, types and findings out.

use std::sync::Mutex;

use insta::assert_snapshot;
use vitric_kernel::{Access, Binary, Builder, Compare, Function, FunctionId, Statement, Type, Value};
use vitric_pass::{Counters, Origin, Snapshot};
use vitric_recover::{Claim, Fault, LaunchSite, Root, Subject, Tally, Typed, listing, recovery};

/// Accesses of this type at a constant plus each stride times a loop of so many trips.
type Sweep<'a> = (Type, i64, &'a [(i64, i64)]);

fn sweep(b: &mut Builder, pointer: Value, (ty, constant, axes): Sweep<'_>, is_store: bool) {
    let Some((&(trips, stride), inner)) = axes.split_first() else {
        let access = Access::at(pointer, constant as i32);
        return if is_store {
            let zero = b.integer(ty, 0);
            b.store(zero, access)
        } else {
            _ = b.load(ty, access)
        };
    };
    let [start, end] = [0, trips].map(|number| b.index(number));
    let open = b.open_loop(start, end, 1, &[]);
    let bytes = b.binary_with(Binary::Mul, open.index, stride);
    let moved = b.offset(pointer, bytes);
    sweep(b, moved, (ty, constant, inner), is_store);
    b.close_loop(open, &[]);
}

fn kernel(write: impl FnOnce(&mut Builder, Value)) -> Function {
    let mut b = Builder::new("kernel", Origin::default());
    let pointer = b.param(Type::PTR);
    write(&mut b, pointer);
    b.finish()
}

fn writes(it: Sweep<'_>) -> Function {
    kernel(|b, pointer| sweep(b, pointer, it, true))
}

fn reads(it: Sweep<'_>) -> Function {
    kernel(|b, pointer| sweep(b, pointer, it, false))
}

/// A workspace of 4096 bytes holds the buffers, each with its name, offset and size. Each step gets one of them.
fn program(buffers: &[(&str, i64, i64)], steps: Vec<(usize, Function)>) -> Subject {
    let (mut subject, mut b) = (Subject { workers: 1, ..Subject::default() }, Builder::new("entry", Origin::default()));
    let (work, mut sites) = (b.param(Type::PTR), Vec::new());
    let mut address = |&(_, offset, _): &(&str, i64, i64)| {
        let offset = b.index(offset);
        b.offset(work, offset)
    };
    let addresses = Vec::from_iter(buffers.iter().map(&mut address));
    for (number, (buffer, function)) in (0..).zip(steps) {
        let (kernel, (name, _, bytes)) = (subject.module.functions.push(function), buffers[buffer]);
        b.push(Statement::Launch {
            host: work,
            kernel,
            arguments: vec![addresses[buffer]],
            tasks: None,
            status_base: 0,
        });
        let claims = vec![Claim { name: name.into(), bytes: Some(bytes.into()) }];
        sites.push(LaunchSite {
            name: format!("step{number}"),
            origin: Origin::of(number),
            claims,
            ..LaunchSite::default()
        });
    }
    let entry = subject.module.functions.push(b.finish());
    subject.entries.push(entry);
    subject.roots.insert(entry, vec![("work".into(), Root::Memory(Some(4096)))]);
    subject.sites.insert(entry, sites);
    subject
}

fn recover(subject: Subject) -> Typed {
    recovery().build().unwrap().run(subject, &mut Counters::default(), None)
}

fn one_buffer(bytes: i64, steps: impl IntoIterator<Item = Function>) -> Subject {
    program(&[("a", 0, bytes)], steps.into_iter().map(|it| (0, it)).collect())
}

const F32: Type = Type::F32;

#[test]
fn an_interior_a_border_and_windows_make_one_image() {
    let interior = writes((F32, 96 + 16, &[(4, 96), (4, 16), (4, 4)]));
    let border = writes((F32, 0, &[(6, 16), (4, 4)]));
    let windows = reads((F32, 0, &[(2, 192), (2, 32), (4, 96), (4, 16), (4, 4)]));
    assert_snapshot!(recover(one_buffer(576, [interior, border, windows])), @r"
    struct work {
        float a[6][6][4];
    };
    ");
}

#[test]
fn reused_memory_and_incompatible_arrays_become_unions() {
    let steps = vec![
        (0, writes((F32, 0, &[(2, 512), (128, 4)]))),
        (0, reads((F32, 0, &[(256, 4)]))),
        (1, writes((Type::I64, 0, &[(5, 8)]))),
        (2, writes((F32, 0, &[(3, 4)]))),
        (3, writes((F32, 0, &[]))),
    ];
    let typed = recover(program(&[("a", 0, 1024), ("b", 0, 40), ("c", 128, 12), ("d", 2048, 4)], steps));
    assert_eq!(typed.findings.faults, []);
    assert_snapshot!(typed, @r"
    struct work {
        union {
            union {
                float as_256[256];
                float as_2x128[2][128];
            } a;
            struct {
                int64_t b[5];
                unsigned char _at40[88];
                float c[3];
                unsigned char _at140[4];
            } part1;
        } reused0;
        unsigned char _at1024[1024];
        float d;
        unsigned char _at2052[4];
    };
    ");
}

#[test]
fn a_stride_below_the_size_of_a_vector_is_dropped_and_the_sizes_follow() {
    let subject = one_buffer(256, [reads((F32.with_lanes(8), 0, &[(57, 4)])), writes((F32, 0, &[(4, 4)]))]);
    let sizes = Mutex::new(Vec::new());
    let observer = |it: Snapshot<'_>| {
        let root = it.ir.to_string().lines().find(|line| line.contains("record work")).map(String::from);
        sizes.lock().unwrap().extend(root.filter(|_| matches!(it.pass, "join-windows" | "drop-invalid-strides")));
    };
    let typed = recovery().build().unwrap().run(subject, &mut Counters::default(), Some(&observer));
    assert_eq!(
        *sizes.lock().unwrap(),
        ["L0: record work, 256 bytes, reaches 0", "L0: record work, 16 bytes, reaches 0"]
    );
    assert!(typed.to_string().contains("float a[64];"), "{typed}");
}

#[test]
fn an_instance_at_offset_0_stays_where_collapsing_it_would_make_a_cycle() {
    let either_half = kernel(|b, first| {
        let (half, number) = (b.index(32), b.load(Type::I64, Access::at(first, 64)));
        let (second, condition) = (b.offset(first, half), b.compare(Compare::Less, number, half));
        let chosen = b.select(condition, first, second);
        sweep(b, chosen, (Type::I64, 0, &[(4, 8)]), true);
    });
    let typed = recover(one_buffer(72, [either_half]));
    assert_eq!(typed.findings.total(), Tally { proved: 2, ..Tally::default() });
    assert_eq!(typed.to_string().matches("[4];").count(), 2, "{typed}");
}

#[test]
fn an_index_from_data_is_guarded_only_by_a_check_that_suffices() {
    let verdict = |limit: Option<i64>| {
        let lookup = kernel(|b, table| {
            let index = b.load(Type::I64, Access::at(table, 0));
            if let Some(limit) = limit.map(|it| b.index(it)) {
                let inside = b.compare(Compare::LessUnsigned, index, limit);
                b.check(inside, 1);
            }
            let bytes = b.binary_with(Binary::Mul, index, 8);
            let pointer = b.offset(table, bytes);
            b.load(Type::I64, Access::at(pointer, 0));
        });
        let Tally { proved, guarded, unproved, .. } = recover(one_buffer(80, [lookup])).findings.total();
        [proved, guarded, unproved]
    };
    assert_eq!([Some(10), Some(11), None].map(verdict), [[1, 1, 0], [1, 0, 1], [1, 0, 1]]);
}

#[test]
fn overlaps_count_only_while_both_buffers_are_live() {
    let all: Sweep<'_> = (F32, 0, &[(16, 4)]);
    let faults = |offset, order: [usize; 4]| {
        let mut seen = [false; 2];
        let steps = order.map(|at| (at, if std::mem::replace(&mut seen[at], true) { reads(all) } else { writes(all) }));
        recover(program(&[("a", 0, 64), ("b", offset, 64)], steps.into())).findings.faults
    };
    assert_eq!(faults(0, [0, 0, 1, 1]), []);
    assert_eq!(faults(64, [0, 1, 0, 1]), []);
    assert_eq!(faults(60, [0, 1, 0, 1]), [Fault::Overlap(0, 1)]);
    assert_eq!(faults(4036, [0, 0, 1, 1]), [Fault::Overrun(1)]);
}

#[test]
fn paths_and_origins_outlast_the_simplifier_and_flat_indices_are_not_plain() {
    let steps = [writes((F32, 0, &[(4, 32), (8, 4)])), writes((F32, 0, &[(32, 4)]))];
    let mut counters = Counters::default();
    let listing = listing().build().unwrap().run(one_buffer(128, steps), &mut counters, None);
    let count = |name| counters.iter().find(|(it, _)| (it.component, it.name) == ("source", name)).unwrap().1;
    assert_eq!(["accesses", "typed_accesses", "plain_accesses"].map(count), [2, 2, 1]);
    let second = &listing.module.functions[FunctionId::from_u32(2)];
    assert_eq!((second.name.as_str(), &second.origin), ("step1", &Origin::of(1)));
    assert!(!second.to_string().contains("mul"), "{second}");
}
