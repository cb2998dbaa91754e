//! What the plan's passes achieve on the forms that models are made of.

use vitric_graph::{Combine, Graph};
use vitric_pass::Pipeline;
use vitric_plan::{Fusion, fuse, passes};

use super::array::{Array, with};
use super::lab::{Lab, Traced, Window, count, recipes};
use crate::Effort;

fn launches(lab: Lab, output: Traced) -> u64 {
    count(&lab.check(&[output], &recipes(Effort::O2)), "codegen", "offloaded_tasks")
}

fn row_maxima(lab: &Lab, x: &Traced) -> Traced {
    let last = x.array.shape.len() - 1;
    let maximum =
        |at: &[usize]| (0..x.array.shape[last]).map(|it| x.array.get(&with(at, last, it))).fold(f32::MIN, f32::max);
    let array = Array::from_fn(&with(&x.array.shape, last, 1), maximum);
    Traced { value: lab.b.reduce(Combine::Max, x.value, &[last], true).unwrap(), array }
}

fn pointwise(lab: &mut Lab, x: &Traced) -> Traced {
    let weights = lab.constant(&[16, x.array.shape[1], 1, 1]);
    let result = lab.conv(x, &weights, &Window { strides: vec![1; 2], dilations: vec![1; 2], pads: vec![(0, 0); 2] });
    lab.clamp(&result, 0.0, 6.0)
}

#[test]
fn a_product_takes_in_its_bias_activation_and_residual() {
    let mut lab = Lab::fixed();
    let (x, weights, bias) = (lab.input(&[9, 32]), lab.constant(&[32, 32]), lab.constant(&[32]));
    let product = lab.matmul(&x, &weights);
    let result = lab.add(&lab.clamp(&lab.add(&product, &bias), 0.0, 6.0), &x);
    assert_eq!(launches(lab, result), 1);
}

#[test]
fn reductions_along_a_row_share_a_kernel() {
    let mut lab = Lab::fixed();
    let mut x = lab.input(&[9, 40]);
    for _ in 0..2 {
        x = lab.add(&x, &row_maxima(&lab, &x));
    }
    assert_eq!(launches(lab, x), 1);
}

#[test]
fn convolutions_around_a_concat_convert_only_on_the_way_in_and_out() {
    let mut lab = Lab::fixed();
    let x = lab.input(&[1, 8, 5, 5]);
    let parts = [pointwise(&mut lab, &x), pointwise(&mut lab, &x)];
    let array = Array::from_fn(&[1, 32, 5, 5], |at| parts[at[1] / 16].array.get(&with(at, 1, at[1] % 16)));
    let joined = Traced { value: lab.b.concat(&[parts[0].value, parts[1].value], 1).unwrap(), array };
    let result = pointwise(&mut lab, &joined);
    assert_eq!(launches(lab, result), 3 + 2);
}

#[test]
fn a_long_chain_reuses_its_buffers() {
    let mut lab = Lab::fixed();
    let result = (0..10).fold(lab.input(&[1, 16, 5, 5]), |x, _| pointwise(&mut lab, &x));
    assert_eq!(count(&lab.check(&[result], &recipes(Effort::O2)), "plan-memory", "regions"), 2);
}

#[test]
fn dropping_kernels_before_dead_steps_is_refused() {
    let start = || {
        Pipeline::<Graph>::new().lower(fuse(Fusion {
            enabled: true,
            lanes: 8,
            finds_hazards: false,
            tiles_doubles: true,
        }))
    };
    assert!(start().pass(passes::drop_dead_steps()).pass(passes::drop_unused_kernels()).build().is_ok());
    let refusal = start().pass(passes::drop_unused_kernels()).pass(passes::drop_dead_steps()).build().err().unwrap();
    assert!(refusal.to_string().contains("drop-dead-steps"), "{refusal}");
}

#[test]
fn attention_runs_in_blocks() {
    for (seed, queries) in (0..).zip([96, 97, 50, 131, 77, 64]) {
        let mut lab = Lab::new(seed);
        let (query, key, value) = (lab.input(&[3, queries, 8]), lab.input(&[3, 8, 70]), lab.input(&[3, 70, 9]));
        let scores = lab.matmul(&query, &key);
        let shifted = lab.add(&scores, &row_maxima(&lab, &scores));
        let result = lab.matmul(&shifted, &value);
        assert_eq!(count(&lab.check(&[result], &recipes(Effort::O2)), "merge-blocks", "merged"), 2, "seed {seed}");
    }
}
