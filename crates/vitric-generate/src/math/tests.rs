//! Measures each function's error, and holds it to the bound that `docs/numerics.md` states.

use std::f64::consts::FRAC_PI_2;

use fastrand::Rng;
use vitric_graph::DType::{self, F32, F64};
use vitric_graph::{Literal, MapOp};

use crate::element::harness::map_on;

const SAMPLES: usize = 12_000;

type Reference = fn(f64) -> f64;

const FUNCTIONS: [(MapOp, Reference); 18] = [
    (MapOp::Exp, libm::exp),
    (MapOp::Sigmoid, |x| if x < 0.0 { libm::exp(x) / (1.0 + libm::exp(x)) } else { 1.0 / (1.0 + libm::exp(-x)) }),
    (MapOp::Tanh, libm::tanh),
    (MapOp::Erf, libm::erf),
    (MapOp::Expm1, libm::expm1),
    (MapOp::Log, libm::log),
    (MapOp::Log1p, libm::log1p),
    (MapOp::Sin, libm::sin),
    (MapOp::Cos, libm::cos),
    (MapOp::Tan, libm::tan),
    (MapOp::Asin, libm::asin),
    (MapOp::Acos, libm::acos),
    (MapOp::Atan, libm::atan),
    (MapOp::Sinh, libm::sinh),
    (MapOp::Cosh, libm::cosh),
    (MapOp::Asinh, libm::asinh),
    (MapOp::Acosh, |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) }),
    (MapOp::Atanh, libm::atanh),
];

fn stated_bound(op: MapOp, dtype: DType) -> f64 {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/numerics.md")).unwrap();
    let name = format!("| `{op:?}` |").to_lowercase();
    let row = page.lines().find_map(|line| line.strip_prefix(&name)).unwrap_or_else(|| panic!("no row {name}"));
    row.split('|').nth((dtype == F64).into()).unwrap().trim().parse().unwrap()
}

fn rounded(number: f64, dtype: DType) -> f64 {
    Literal::from_f64(dtype, number).to_f64()
}

/// All the results with multiply-adds, and then all without.
fn evaluate(op: MapOp, dtype: DType, operands: &[&[f64]]) -> Vec<f64> {
    let bits = |numbers: &[f64]| numbers.iter().map(|&number| Literal::from_f64(dtype, number).bits).collect();
    let columns: Vec<_> = operands.iter().map(|numbers| (dtype, bits(numbers))).collect();
    let results = [true, false].into_iter().flat_map(|has_mul_add| map_on(has_mul_add, op, &columns, dtype));
    results.map(|bits| Literal { dtype, bits }.to_f64()).collect()
}

/// In units of the last place. A wrong sign, NaN or infinity is infinitely wrong.
fn error(found: f64, exact: f64, dtype: DType) -> f64 {
    let (fraction, lowest) = if dtype == F32 { (23, -126) } else { (52, -1022) };
    if found == rounded(exact, dtype) && found.is_infinite() || found.is_nan() && exact.is_nan() {
        0.0
    } else if found.is_finite() && exact.is_finite() && found.signum() == exact.signum() {
        libm::scalbn((found - exact).abs(), fraction - libm::ilogb(exact).max(lowest))
    } else {
        f64::INFINITY
    }
}

fn with_negatives(numbers: &[f64]) -> Vec<f64> {
    numbers.iter().flat_map(|&number| [number, -number]).collect()
}

fn sweep(dtype: DType, seed: u64) -> Vec<f64> {
    let mut rng = Rng::with_seed(seed);
    // Among these are the floats of each width that come closest to a multiple of π / 2.
    let hardest = [libm::scalbn(16_367_173.0, 72), libm::scalbn(6_381_956_970_095_103.0, 797)];
    let extremes =
        [1e-45, 5e-324, f32::MAX.into(), f64::MAX, 88.72, 89.41, 103.9, 175.0, 709.78, 710.47, 745.1, 1418.0];
    let mut numbers = with_negatives(&[&hardest[..], &extremes].concat());
    numbers.resize_with(SAMPLES, || {
        let magnitude = match rng.u32(..8) {
            0 => Literal { dtype, bits: rng.u64(..) >> (64 - 8 * dtype.bytes()) }.to_f64(),
            1 => libm::scalbn(rng.f64(), rng.i32(-60..60)),
            2 => 1.0 + libm::scalbn(rng.f64() - 0.5, -rng.i32(0..53)),
            3 => f64::from(rng.u32(..) >> rng.u32(..32)) * FRAC_PI_2,
            4 => rng.f64() * if dtype == F32 { 110.0 } else { 750.0 },
            5 => rng.f64() * 10.0,
            _ => rng.f64() * 2.0,
        };
        if rng.bool() { magnitude } else { -magnitude }
    });
    numbers.into_iter().map(|number| rounded(number, dtype)).collect()
}

/// Says what is wrong, if the worst of `errors` is beyond the stated bound.
fn excess(op: MapOp, dtype: DType, errors: impl Iterator<Item = (f64, [f64; 2])>) -> Option<String> {
    let (worst, at) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    let report = format!("{op:?} on {dtype}: {worst:.2} ulp at {at:?}");
    println!("{report}");
    (worst > stated_bound(op, dtype)).then_some(report)
}

#[test]
fn errors_are_within_the_stated_bounds() {
    let mut faults = Vec::new();
    for ((op, reference), dtype) in FUNCTIONS.into_iter().flat_map(|function| [(function, F32), (function, F64)]) {
        let inputs = sweep(dtype, 1);
        let results = inputs.iter().cycle().zip(evaluate(op, dtype, &[&inputs]));
        faults.extend(excess(op, dtype, results.map(|(&x, found)| (error(found, reference(x), dtype), [x, found]))));
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn a_softmax_loses_less_to_its_exponential_than_to_its_subtraction() {
    let inputs: Vec<f64> = sweep(F32, 2).into_iter().map(|x| -x.abs()).chain([0.0, f64::NEG_INFINITY]).collect();
    for (&x, found) in inputs.iter().cycle().zip(evaluate(MapOp::Decay, F32, &[&inputs])) {
        match x {
            ..-88.0 => assert_eq!(found, 0.0, "at {x}"),
            0.0 => assert_eq!(found, 1.0),
            -87.0.. => assert!(error(found, libm::exp(x), F32) <= 2.5 - x / 20.0, "{found:e} at {x}"),
            _ => assert!(x.is_nan() == found.is_nan() && (x.is_nan() || found < 2e-38), "{found:e} at {x}"),
        }
    }
}

#[test]
fn edges_are_exact() {
    for ((op, reference), dtype) in FUNCTIONS.into_iter().flat_map(|function| [(function, F32), (function, F64)]) {
        let least = Literal { dtype, bits: 1 }.to_f64();
        let mut inputs = with_negatives(&[0.0, least, f64::INFINITY, f64::NAN]);
        let is_limit = |y: f64| !y.is_finite() || y == 0.0 || y.abs() == 1.0;
        inputs.extend(with_negatives(&[1.0, 1e4, 1e30]).into_iter().filter(|&x| is_limit(reference(x))));
        for (x, found) in inputs.iter().cycle().zip(evaluate(op, dtype, &[&inputs])) {
            assert_eq!(
                error(found, rounded(reference(*x), dtype), dtype),
                0.0,
                "{op:?} of {x:e} as {dtype}: {found:e}"
            );
        }
    }
}

#[test]
fn saturating_functions_never_pass_one() {
    for (op, from, to) in [(MapOp::Tanh, 7.5_f32, 8.1_f32), (MapOp::Erf, 3.55, 4.01), (MapOp::Sigmoid, 16.0, 19.0)] {
        let inputs: Vec<f64> = (from.to_bits()..to.to_bits()).step_by(31).map(|it| f32::from_bits(it).into()).collect();
        for results in evaluate(op, F32, &[&inputs]).chunks(inputs.len()) {
            assert_eq!(results.iter().copied().fold(0.0, f64::max), 1.0, "{op:?}");
        }
    }
}

#[test]
#[cfg_attr(all(windows, target_env = "gnu"), ignore = "MinGW's pow is too far off to be the reference")]
fn powers_are_within_the_stated_bounds() {
    for dtype in [F32, F64] {
        let (bases, mut exponents, mut rng) = (sweep(dtype, 2), sweep(dtype, 3), Rng::with_seed(4));
        for (base, exponent) in bases.iter().zip(&mut exponents).skip(SAMPLES / 4) {
            let in_range = (rng.f64() * 2.0 - 1.0) * if dtype == F32 { 105.0 } else { 750.0 } / base.abs().ln();
            *exponent = rounded(if *base < 0.0 { in_range.round() } else { in_range }, dtype);
        }
        let results = evaluate(MapOp::Pow, dtype, &[&bases, &exponents]);
        let cases = bases.iter().zip(&exponents).cycle().zip(results);
        // The system's `pow`: that of the `libm` crate is hundreds of ulp out for some exponents above 2³¹.
        let errors = cases.map(|((&x, &y), found)| (error(found, x.powf(y), dtype), [x, y]));
        assert_eq!(excess(MapOp::Pow, dtype, errors), None);
    }
}

#[test]
fn special_and_representable_powers_are_exact() {
    let special = with_negatives(&[0.0, 0.25, 1.0, 2.0, 3.0, 1e20, f64::INFINITY, f64::NAN]);
    for dtype in [F32, F64] {
        let mut cases: Vec<(f64, f64)> = special.iter().flat_map(|&x| special.iter().map(move |&y| (x, y))).collect();
        cases.retain(|&(x, y)| !libm::pow(x, y).is_normal() || libm::pow(x, y).abs() == 1.0);
        let largest = if dtype == F32 { 1 << 24 } else { 1 << 53 };
        for x in 2..200_i64 {
            let powers = (1..).take_while(|&y| x.pow(y) < largest);
            cases.extend(powers.flat_map(|y| [(x as f64, y.into()), (-x as f64, y.into())]));
            cases.push(((x * x) as f64, 0.5));
        }
        let (bases, exponents): (Vec<f64>, Vec<f64>) = cases.iter().copied().unzip();
        for ((x, y), found) in cases.into_iter().cycle().zip(evaluate(MapOp::Pow, dtype, &[&bases, &exponents])) {
            assert_eq!(error(found, libm::pow(x, y), dtype), 0.0, "{x} to the {y} as {dtype}: {found}");
        }
    }
}
