//! What selection makes of common idioms, and how each stage prints.

use insta::assert_snapshot;
use vitric_kernel::Function;
use vitric_pass::Counters;
use vitric_target::Target;

use super::{compile, only};
use crate::{allocate_registers, select};

/// `xN` in a type stands for the target's lanes.
pub(super) fn parse(target: Target, text: &str) -> Function {
    vitric_kernel::parse(&text.replace("xN", &format!("x{}", target.lanes))).unwrap().functions[only()].clone()
}

fn assembly(target: Target, text: &str) -> String {
    compile(target, parse(target, text), &mut Counters::default()).to_string()
}

pub(super) const SUM: &str = r#"
function "sum" @[3] (v2: ptr, v3: i64) task v0 worker v1 {
  v4: i64 = const 0
  v5: f32xN = const 0.0
  for v6 = v4 to v3 step 64 carry (v7: f32xN = v5 -> v11) {
    v8: ptr = offset v2, v6
    v9: f32xN = load [v8 + 4]
    v10: f32xN = add v7, v9
    yield v10
  }
  v12: f32 = fold.add v11
  store [v2], v12
}"#;

#[test]
fn each_stage() {
    assert_snapshot!([Target::X86_64_V3, Target::AARCH64_BASELINE].map(stages).join("\n"));
}

fn stages(target: Target) -> String {
    let counts = &mut Counters::default();
    let mut machine = (select(target).run)(parse(target, SUM), counts);
    let selected = machine.to_string();
    (allocate_registers().run)(&mut machine, counts);
    format!("{selected}\n{machine}\n{}", assembly(target, SUM))
}

#[test]
fn constants_and_loads_become_operands() {
    let text = r#"
    function "scale" @[] (v2: ptr, v3: i64, v4: i64) task v0 worker v1 {
      v5: i64 = const 0
      v6: i64 = const 4
      v7: f32xN = const 0.5
      v8: i64 = const 100
      v9: ptr = offset v2, v3
      for v10 = v5 to v8 step 1 {
        v11: i64 = mul v10, v6
        v12: ptr = offset v9, v11
        v13: f32xN = load [v12] count v4
        v14: f32 = load [v12 + 256]
        v15: f32xN = splat v14
        v16: f32xN = mul v15, v13
        v17: f32xN = mul_add v16, v13, v7
        v18: boolxN = less v7, v17
        v19: f32xN = select v18, v17, v13
        store [v12] count v4, v19
      }
    }"#;
    assert_snapshot!(
        [Target::X86_64_V3, Target::X86_64_V4, Target::AARCH64_BASELINE]
            .map(|target| assembly(target, text))
            .join("\n")
    );
}

#[test]
fn a_large_frame_is_probed_and_failures_lie_out_of_line() {
    let mut b = vitric_kernel::Builder::new("entry", Default::default());
    let (host, slot) = (b.param(vitric_kernel::Type::PTR), b.slot(20_000));
    let (task, limit) = (b.task(), b.index(10));
    let is_small = b.compare(vitric_kernel::Compare::Less, task, limit);
    b.check(is_small, 7);
    for (tasks, status_base) in [(Some(limit), 100), (None, 200)] {
        b.push(vitric_kernel::Statement::Launch { host, kernel: only(), arguments: vec![slot], tasks, status_base });
    }
    let function = b.finish();
    let listing = |target| compile(target, function.clone(), &mut Counters::default()).to_string();
    assert_snapshot!([Target::X86_64_V3, Target::AARCH64_BASELINE].map(listing).join("\n"));
}
