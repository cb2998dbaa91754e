mod passes;
mod text;
mod tiles;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use vitric_graph::{Graph, Tensor};
use vitric_pass::{Counters, Ir, Pass};
use vitric_plan::passes::*;
use vitric_plan::{Exact, Fusion, Plan};
use vitric_runtime::Pool;
use vitric_target::{Gpu, Target};

/// The same on every machine, and so are the snapshots.
const TARGET: Target = Target::X86_64_V3;

struct InMemory;

impl Scanner for InMemory {
    fn exact(&self, tensor: &Tensor) -> Exact {
        Exact::of_floats(&tensor.data)
    }
}

static POOL: LazyLock<Pool> = LazyLock::new(|| Pool::new(Some(1)));

/// Each once.
fn all_passes() -> Vec<Pass<'static, Plan>> {
    let mut all = for_processor();
    let is_new = |pass: &Pass<Plan>| for_processor().iter().all(|it| it.name != pass.name);
    all.extend(for_device().into_iter().filter(is_new));
    all
}

/// In the compiler's order.
fn for_processor() -> Vec<Pass<'static, Plan>> {
    vec![
        place_layouts(),
        insert_probes(),
        cancel_layouts(),
        hoist_constants(),
        use_winograd(TARGET),
        write_in_place(),
        update_state(&[Carry { input: 0, output: 0 }], true),
        skip_packing(TARGET),
        arrange_constants(),
        grow_in_place(),
        split_reductions(TARGET),
        merge_rows(TARGET),
        keep_codes(TARGET),
        quantize_activations(TARGET),
        encode_weights(TARGET, &InMemory, false),
        merge_blocks(TARGET),
        drop_dead_steps(),
        drop_unused_kernels(),
        drop_unused_buffers(),
        plan_memory(Packing::Offsets),
        name_probes(&|label, _| label != "Copy"),
        clean_up_probes(),
        schedule_steps(TARGET, 1, &POOL),
    ]
}

fn for_device() -> Vec<Pass<'static, Plan>> {
    let target = TARGET.offloading(Gpu::MODEST);
    vec![
        place_layouts(),
        insert_probes(),
        cancel_layouts(),
        hoist_constants(),
        merge_rows(target),
        drop_dead_steps(),
        place_steps(Gpu::MODEST, &[]),
        place_transfers(),
        cancel_transfers(),
        drop_unused_kernels(),
        drop_unused_buffers(),
        plan_memory(Packing::Offsets),
        clean_up_probes(),
        place_waits(),
        schedule_steps(target, 1, &POOL),
    ]
}

/// What a folder beside this file holds, in order.
fn entries(folder: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/plan").join(folder);
    let entries = folder.read_dir().unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// Comments become blank, so that line numbers stay true.
fn read<T: Ir + std::str::FromStr<Err = String>>(path: &Path) -> T {
    let text = std::fs::read_to_string(path).unwrap();
    let lines: Vec<&str> = text.lines().map(|line| if line.starts_with("//") { "" } else { line }).collect();
    let verified = lines.join("\n").parse().and_then(|ir: T| ir.verify().map(|()| ir));
    verified.unwrap_or_else(|fault| panic!("{}: {fault}", path.display()))
}

fn fused(graph: Graph) -> Plan {
    (vitric_plan::fuse(Fusion { enabled: true, lanes: TARGET.layout_lanes, finds_hazards: true, tiles_doubles: true })
        .run)(graph, &mut Counters::default())
}

/// The plan that this one's text parses to, which must be valid and print the same.
fn read_back(plan: &Plan) -> Plan {
    let text = plan.to_string();
    let parsed: Plan = text.parse().unwrap_or_else(|fault| panic!("{fault}, in\n{text}"));
    parsed.verify().unwrap_or_else(|fault| panic!("{fault}, in\n{text}"));
    assert_eq!(parsed.to_string(), text);
    assert!(parsed.kernels.iter().eq(plan.kernels.iter()), "the text leaves out something of a kernel in\n{text}");
    parsed
}
