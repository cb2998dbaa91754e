//! The check against memory plans that have been spoiled on purpose.

use std::any::Any;
use std::sync::{Arc, Mutex};

use vitric_generate::{Generated, generate};
use vitric_kernel::Target;
use vitric_pass::Counters;
use vitric_plan::{BufferId, Plan};
use vitric_runtime::Pool;

use super::{Layout, Naming, subject};
use crate::{Model, Options, Session, Tensor};

const TARGET: Target = Target { lanes: 8, ..Target::SOURCE };

fn example() -> (Model, Plan) {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/digits");
    let (model, plan) = (Model::open(format!("{folder}/model.onnx")).unwrap(), Arc::new(Mutex::new(None)));
    let shared = Arc::clone(&plan);
    let options = Options::new().target(crate::Target::Interpreter).disable_pass("merge-blocks");
    let options = options.after_each_pass(move |snapshot| {
        if let Some(planned) = (snapshot.inner.ir as &dyn Any).downcast_ref::<Plan>() {
            *shared.lock().unwrap() = Some(planned.clone());
        }
    });
    let images = Tensor::from_npy(&std::fs::read(format!("{folder}/pi.npy")).unwrap()).unwrap();
    Session::new(model.clone(), &options).unwrap().prepare(&[("images", images.into())]).unwrap();
    let plan = plan.lock().unwrap().take().unwrap();
    (model, plan)
}

/// The code is generated for one plan, and judged by the sizes in another.
fn check(model: &Model, coded: &Plan, claimed: &Plan) -> Layout {
    let pool = Pool::new(Some(1));
    let Generated { module, interface } = (generate(TARGET.into(), &pool).run)(coded.clone(), &mut Counters::default());
    let naming = Naming { nodes: model.onnx.nodes(), inputs: vec![], outputs: vec![], workers: 2 };
    Layout::recover(
        subject(module, interface.entry, naming.sites(claimed, &interface.launches), 2),
        Counters::default(),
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
