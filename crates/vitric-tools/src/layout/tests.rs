//! The check against memory plans that have been spoiled on purpose.

use std::sync::Arc;

use vitric_aot::Naming;
use vitric_compile::{Compiler, Settings};
use vitric_generate::{Generated, generate};
use vitric_graph::{DType, Tensor};
use vitric_onnx::{Generalization, Model, Value};
use vitric_pass::Counters;
use vitric_plan::{BufferId, Plan};
use vitric_runtime::Pool;
use vitric_target::Target;

use super::{MemoryMap, subject};

const TARGET: Target = Target::INTERPRETER;

fn example() -> (Arc<Model>, Plan) {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/digits/model.onnx");
    let model = Arc::new(Model::open(path.as_ref()).unwrap());
    let settings = Settings { target: TARGET, disabled: vec!["merge-blocks".into()], ..Settings::default() };
    let compiler = Compiler::new(Arc::clone(&model), settings).unwrap();
    let images = Value::Tensor(Tensor { dtype: DType::U8, shape: vec![6, 8, 8], data: vec![0; 6 * 8 * 8].into() });
    let imported = model.import(None, &[Some(images)], model.outputs(), &Generalization::default(), &compiler);
    let plan = compiler.run(compiler.recipe().planning(), imported.unwrap().graph, &mut Counters::default());
    (model, plan)
}

/// The code is generated for one plan, and judged by the sizes in another.
fn check(model: &Model, coded: &Plan, claimed: &Plan) -> MemoryMap {
    let pool = Pool::new(Some(1));
    let Generated { module, interface, .. } = (generate(TARGET, &pool).run)(coded.clone(), &mut Counters::default());
    let naming = Naming { nodes: model.nodes(), inputs: vec![], outputs: vec![], workers: 2 };
    MemoryMap::recover(
        subject(module, interface.entry, naming.sites(claimed, &interface.launches), 2),
        &mut Counters::default(),
        None,
    )
}

fn region_of(plan: &Plan, id: BufferId) -> Option<usize> {
    plan.workspace.as_ref()?.iter().position(|region| region.contains(&id))
}

#[test]
fn a_true_plan_passes() {
    let (model, plan) = example();
    let layout = check(&model, &plan, &plan);
    assert!(layout.is_sound(), "{layout}");
    assert_eq!(layout.findings.total().unproved + layout.findings.total().open, 0, "{layout}");
    assert!(layout.findings.total().proved > 20);
}

#[test]
fn a_buffer_that_is_moved_onto_a_live_one_is_caught() {
    let ((model, plan), mut tried) = (example(), 0);
    for call in plan.calls() {
        let placed = Vec::from_iter(call.buffers.iter().filter_map(|&id| Some((id, region_of(&plan, id)?))));
        let [(moved, from), (_, to), ..] = placed[..] else { continue };
        let mut spoiled = plan.clone();
        let regions = spoiled.workspace.as_mut().unwrap();
        regions[from].retain(|&id| id != moved);
        regions[to].push(moved);
        regions.retain(|region| !region.is_empty());
        let layout = check(&model, &spoiled, &spoiled);
        assert!(!layout.is_sound() && layout.to_string().contains(" overlap while both are live"), "{layout}");
        tried += 1;
    }
    assert!(tried > 1);
}

#[test]
fn an_access_past_the_end_of_its_buffer_is_not_proved() {
    let (model, plan) = example();
    for &id in plan.workspace.iter().flatten().flatten() {
        let (mut shrunk, buffer) = (plan.clone(), &plan.buffers[id]);
        let elements = buffer.bytes().floor_div(buffer.dtype.bytes() as i64);
        shrunk.buffers[id] = vitric_plan::Buffer::temporary(buffer.dtype, vec![elements - 1]);
        let (layout, room) = (check(&model, &plan, &shrunk), shrunk.buffers[id].bytes());
        assert!(layout.findings.total().unproved > 0, "{buffer}");
        assert!(layout.to_string().contains(&format!(", which has {room}\n")), "{layout}");
    }
}
