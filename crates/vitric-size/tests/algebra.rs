use vitric_size::{Name, Size, Symbol, Var, delinearize, linearize};

fn symbol(number: u32) -> Size {
    Var::symbol(Symbol(number), 1).into()
}

fn index(number: u32, end: impl Into<Size>) -> Size {
    Var::index(number, end.into()).into()
}

#[test]
fn splitting_an_offset_and_rejoining_it_cancels() {
    let shape = [symbol(0), symbol(1) + 1, 12.into(), 32.into()];
    let offset = index(0, shape.iter().product::<Size>());
    assert_eq!(linearize(&delinearize(&offset, &shape), &shape), offset);
}

#[test]
fn joining_a_position_and_splitting_it_again_cancels() {
    let shape = [symbol(0), 12.into(), symbol(1) + symbol(2), 64.into()];
    let position: Vec<Size> = (0..4).map(|axis| index(axis, &shape[axis as usize])).collect();
    assert_eq!(delinearize(&linearize(&position, &shape), &shape), position);
}

#[test]
fn lanes_within_a_block_do_not_reach_its_quotient() {
    let (panel, lane) = (index(0, 24), index(1, 16));
    assert_eq!((&panel * 16 + lane).floor_div(32), panel.floor_div(2));
}

#[test]
fn ranges_decide_minima() {
    let length = symbol(0);
    assert_eq!(length.minimum(i64::MAX), length);
    assert_eq!(length.minimum(512).minimum(&length), length.minimum(512));
    assert_eq!(length.floor_div(2).maximum(&length), length);
    assert_eq!((&length * symbol(1)).maximum(&length), &length * symbol(1));
    assert_eq!((&length * 3 - 2).floor_div(2).minimum(7).to_string(), "min(7, ((3*s0)/2) - 1)");
}

/// A random expression, with its value worked out directly.
fn random(rng: &mut fastrand::Rng, leaves: &[(Size, i64)], depth: u32) -> (Size, i64) {
    if depth == 0 {
        let number = rng.i64(-9..33);
        return if rng.bool() { leaves[rng.usize(..leaves.len())].clone() } else { (number.into(), number) };
    }
    let shallower = rng.u32(..depth);
    let ((a, x), (b, y)) = (random(rng, leaves, depth - 1), random(rng, leaves, shallower));
    match rng.u32(..9) {
        0 => (a - b, x - y),
        1 | 2 => (a * b, x * y),
        3 | 4 if y > 0 => (a.floor_div(b), x.div_euclid(y)),
        5 if y > 0 => (a.remainder(b), x.rem_euclid(y)),
        6 if rng.bool() => (a.minimum(b), x.min(y)),
        6 => (a.maximum(b), x.max(y)),
        7 if x.abs() < 1 << 20 => ((a * 10_905_190).rounded().floor_div(1 << 23), (x as f32 * 1.3).floor() as i64),
        _ => (a + b, x + y),
    }
}

#[test]
fn simplification_and_proofs_agree_with_arithmetic() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let (s0, s1) = (rng.i64(1..7), rng.i64(1..7));
        let (i0, i1) = (rng.i64(0..s0), rng.i64(0..4));
        let leaves = [(symbol(0), s0), (symbol(1), s1), (index(0, symbol(0)), i0), (index(1, 4), i1)];
        let value_of = |var: &Var| leaves.iter().find(|leaf| leaf.0.as_var() == Some(var)).map(|leaf| leaf.1);
        let (size, value) = random(&mut rng, &leaves, 3);
        assert_eq!(size.evaluate(&value_of), Some(value), "{size} at {leaves:?}");
        assert_eq!(size.with(Name::Index(1), &i1.into()).evaluate(&value_of), Some(value), "{size} at {leaves:?}");
        assert!(!size.at_least(value + 1) && !size.at_most(value - 1), "{size} at {leaves:?}");
    }
}

#[test]
fn proofs_about_a_product_of_many_symbols_do_not_multiply_it_out() {
    let [first, second] = [0..64, 64..128].map(|numbers| numbers.map(symbol).product::<Size>());
    assert!(first.at_least(1) && !first.at_least(2) && !first.at_most(&second));
    assert_eq!(first.maximum(1), first);
}
