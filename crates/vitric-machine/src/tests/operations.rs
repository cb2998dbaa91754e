//! Each operation, on each type that it allows, at the edges of those types, against the interpreter.
//!
//! Operands come from memory, from registers and as constants, since each of those has instructions of its own.

use vitric_kernel::{
    Access, Binary, Builder, Compare, Convert, Expr, Function, Scalar, Signedness, Type, Unary, Value,
};
use vitric_pass::{Ir, Origin};
use vitric_target::Target;

use super::{Arguments, Program, module_of};

const EDGES: usize = 20;
/// Each pair of edges.
const ELEMENTS: usize = EDGES * EDGES;

const INTEGERS: [i64; 14] = [0, 1, -1, 2, 3, -7, 7, 31, 33, 64, 128, 641, 0x7c00, 0x8001];
const FLOATS: [f64; 14] = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1.5, 2.5, -2.5, 0.1, 6e-8, 65519.0, 65520.0, -8388609.0];

/// `are_bounded` keeps floats in the range of an `I32`.
fn edges(scalar: Scalar, are_bounded: bool) -> Vec<u64> {
    let floats = |largest: f64, smallest: f64| {
        let wild = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, largest];
        let tame = [-2147483648.0, 2147483520.0, 0.99999, -0.99999];
        FLOATS.into_iter().chain(if are_bounded { tame } else { wild }).chain([smallest, -smallest])
    };
    let integers =
        |extremes: [i64; 6]| INTEGERS.into_iter().chain(extremes).map(|number| number as u64 & scalar.mask());
    let (min, max) = (i32::MIN.into(), i32::MAX.into());
    match scalar {
        Scalar::Bool => (0..EDGES as u64).map(|number| number % 2).collect(),
        Scalar::I32 => integers([min, max, min + 1, 0x8000_8000, 0x7fff_7fff, 0x0100_0001]).collect(),
        Scalar::I64 | Scalar::Ptr => integers([min, max + 1, i64::MIN, i64::MAX, i64::MIN + 1, 1 << 53 | 1]).collect(),
        Scalar::F32 => floats(f32::MAX.into(), 1e-45).map(|number| (number as f32).to_bits().into()).collect(),
        Scalar::F64 => floats(f64::MAX, 5e-324).map(f64::to_bits).collect(),
    }
}

type Make = Box<dyn Fn(&[Value]) -> Expr>;

/// Every operation, with its number of operands.
fn operations(lanes: u8) -> Vec<(usize, Make)> {
    use {Binary::*, Compare::*, Convert::*, Unary::*};
    let mut all: Vec<(usize, Make)> = Vec::new();
    for op in [Neg, Abs, Not, Sqrt, Floor, Ceil, Trunc, Round] {
        all.push((1, Box::new(move |v| Expr::Unary(op, v[0]))));
    }
    for op in [Add, Sub, Mul, Div, DivUnsigned, Min, Max, And, Or, Xor, ShiftLeft, ShiftRight, ShiftRightUnsigned] {
        all.push((2, Box::new(move |v| Expr::Binary(op, v[0], v[1]))));
        all.push((1, Box::new(move |v| Expr::Fold(op, v[0]))));
    }
    for op in [Equal, NotEqual, Less, LessEqual, LessUnsigned] {
        all.push((2, Box::new(move |v| Expr::Compare(op, v[0], v[1]))));
    }
    for how in [Numeric, ZeroExtend, Bits, ToHalf, FromHalf] {
        all.push((1, Box::new(move |v| Expr::Convert(how, v[0]))));
    }
    for lane in 0..lanes {
        all.push((1, Box::new(move |v| Expr::Extract(v[0], lane))));
    }
    all.push((3, Box::new(|v| Expr::MulAdd(v[0], v[1], v[2]))));
    all.push((3, Box::new(|v| Expr::DotPairs(v[0], v[1], v[2]))));
    for left in [Signedness::Signed, Signedness::Unsigned] {
        all.push((3, Box::new(move |v| Expr::DotQuads(left, v[0], v[1], v[2]))));
    }
    all.push((3, Box::new(|v| Expr::DotBytes(v[0], v[1], v[2]))));
    all.push((2, Box::new(|v| Expr::SignBytes(v[0], v[1]))));
    all.push((2, Box::new(|v| Expr::Permute(v[0], v[1]))));
    all.push((3, Box::new(|v| Expr::Select(v[2], v[0], v[1]))));
    all.push((1, Box::new(|v| Expr::Splat(v[0]))));
    all.push((3, Box::new(move |v| Expr::Pack((0..lanes).map(|lane| v[usize::from(lane % 3)]).collect()))));
    all
}

#[derive(Clone, Copy, Debug)]
enum Supply {
    Memory,
    /// From before a store, which no load may pass.
    Register,
    /// One element in all lanes.
    Splat,
    Constant(usize),
}

struct Trial<'a> {
    make: &'a Make,
    operands: Vec<Type>,
    result: Type,
}

/// In memory a `Bool` is an `I32`.
fn stored(ty: Type) -> Type {
    if ty.scalar == Scalar::Bool { ty.with_scalar(Scalar::I32) } else { ty }
}

fn element_bytes(ty: Type) -> usize {
    stored(ty).scalar.bits() as usize / 8
}

impl Trial<'_> {
    fn expr(&self) -> Expr {
        (self.make)(&[0, 1, 2].map(Value::from_u32))
    }

    fn is_legal(&self) -> bool {
        let mut b = Builder::new("legal", Origin::default());
        let operands: Vec<_> = self.operands.iter().map(|&ty| b.integer(ty, 0)).collect();
        b.define(self.result, (self.make)(&operands));
        b.finish().verify().is_ok()
    }

    fn edges(&self, operand: usize) -> Vec<u64> {
        let is_bounded = matches!(self.expr(), Expr::Convert(Convert::Numeric, _)) && self.result.is_integer();
        edges(self.operands[operand].scalar, is_bounded)
    }

    fn supplies(&self) -> Vec<Vec<Supply>> {
        let count = self.operands.len();
        let mut all = vec![vec![Supply::Memory; count], vec![Supply::Register; count]];
        for operand in 0..count {
            for supply in [Supply::Memory, Supply::Splat].into_iter().chain((0..EDGES).map(Supply::Constant)) {
                all.push((0..count).map(|other| if other == operand { supply } else { Supply::Register }).collect());
            }
        }
        all
    }

    /// Takes the operands' arrays, a word to spoil, and an array of results for each way to supply the operands.
    fn function(&self) -> Function {
        let mut b = Builder::new("trial", Origin::default());
        let arrays: Vec<_> = self.operands.iter().map(|_| b.param(Type::PTR)).collect();
        let (spoiled, results) = (b.param(Type::PTR), b.param(Type::PTR));
        let (start, end) = (b.index(0), b.index(ELEMENTS as i64));
        let elements = b.open_loop(start, end, self.result.lanes.max(self.operands[0].lanes).into(), &[]);
        let at = |b: &mut Builder, array, ty| {
            let bytes = b.binary_with(Binary::Mul, elements.index, element_bytes(ty) as i64);
            b.offset(array, bytes)
        };
        for (row, supplies) in self.supplies().into_iter().enumerate() {
            let mut operands = vec![start; supplies.len()];
            for is_early in [true, false] {
                for (operand, &supply) in supplies.iter().enumerate() {
                    if matches!(supply, Supply::Register) == is_early {
                        let place = at(&mut b, arrays[operand], self.operands[operand]);
                        operands[operand] = self.operand(&mut b, operand, supply, place);
                    }
                }
                if is_early {
                    b.store(start, Access::at(spoiled, 0));
                }
            }
            let mut result = b.define(self.result, (self.make)(&operands));
            if self.result.scalar == Scalar::Bool {
                let [yes, no] = [1, 2].map(|number| b.integer(stored(self.result), number));
                result = b.select(result, yes, no);
            }
            let place = at(&mut b, results, self.result);
            b.store(result, Access::at(place, (row * ELEMENTS * element_bytes(self.result)) as i32));
        }
        b.close_loop(elements, &[]);
        b.finish()
    }

    fn operand(&self, b: &mut Builder, operand: usize, supply: Supply, place: Value) -> Value {
        let ty = self.operands[operand];
        let lanes = match supply {
            Supply::Constant(edge) => return b.define(ty, Expr::Const(self.edges(operand)[edge])),
            Supply::Splat => 1,
            Supply::Memory | Supply::Register => ty.lanes,
        };
        let mut value = b.load(stored(ty).with_lanes(lanes), Access::at(place, 0));
        if ty.scalar == Scalar::Bool {
            let zero = b.integer(b.type_of(value), 0);
            value = b.compare(Compare::NotEqual, value, zero);
        }
        b.splat(value, ty.lanes)
    }

    fn input(&self, operand: usize) -> Vec<u8> {
        let (edges, bytes) = (self.edges(operand), element_bytes(self.operands[operand]));
        // The first operand starts with whole vectors of one edge, which folds need too.
        let edge = |n: usize| {
            edges[[if self.operands.len() == 1 && n >= 64 { n } else { n / EDGES }, n, n / 7][operand] % EDGES]
        };
        (0..ELEMENTS).flat_map(|n| edge(n).to_le_bytes().into_iter().take(bytes)).collect()
    }

    /// The results, with all NaNs alike.
    fn run(&self, call: &dyn Fn(Arguments)) -> Vec<u64> {
        let mut inputs: Vec<_> = (0..self.operands.len()).map(|operand| self.input(operand)).collect();
        let (mut spoiled, bytes) = ([0u64], element_bytes(self.result));
        let mut results = vec![0u8; self.supplies().len() * ELEMENTS * bytes];
        let arguments = inputs.iter_mut().fold(Arguments::default(), |arguments, input| arguments.memory(input));
        call(arguments.memory(&mut spoiled).memory(&mut results));
        let is_half = matches!(self.expr(), Expr::Convert(Convert::ToHalf, _));
        let is_nan = |bits: u64| match self.result.scalar {
            Scalar::F32 => f32::from_bits(bits as u32).is_nan(),
            Scalar::F64 => f64::from_bits(bits).is_nan(),
            _ => is_half && (0x7c01..0x8000).contains(&(bits & !0x8000)),
        };
        let bits = results.chunks(bytes).map(|bytes| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)));
        bits.map(|bits| if is_nan(bits) { u64::MAX } else { bits }).collect()
    }

    fn check(&self, target: Target) {
        let module = module_of(self.function());
        let Some(program) = Program::new(target, &module) else { return };
        let [native, expected] = program.both_ways(|call| self.run(call));
        for (place, pair) in native.into_iter().zip(expected).enumerate() {
            let supplies = || self.supplies().swap_remove(place / ELEMENTS);
            let (element, types) = (place % ELEMENTS, &self.operands);
            assert_eq!(pair.0, pair.1, "{:?} on {types:?} from {:?}, element {element}", self.expr(), supplies());
        }
    }
}

fn check_all(target: Target) {
    let scalars = [Type::BOOL, Type::I32, Type::I64, Type::F32, Type::F64, Type::PTR];
    let types = [&scalars[..], &[Type::BOOL, Type::I32, Type::F32].map(|ty| ty.with_lanes(target.lanes))].concat();
    let mut trials = 0;
    for (count, make) in &operations(target.lanes) {
        for (&ty, &result) in types.iter().flat_map(|ty| types.iter().map(move |result| (ty, result))) {
            let mut trial = Trial { make, operands: vec![ty; *count], result };
            if matches!(trial.expr(), Expr::Select(..)) {
                trial.operands[2].scalar = Scalar::Bool;
            }
            if trial.is_legal() {
                trial.check(target);
                trials += 1;
            }
        }
    }
    assert!(trials > 180, "only {trials} operations were legal");
}

#[test]
fn avx2_at_the_edges() {
    check_all(Target::X86_64_V3);
}

#[test]
fn avx512_at_the_edges() {
    check_all(Target::X86_64_V4);
}

#[test]
fn vnni_at_the_edges() {
    check_all(Target::X86_64_V3_VNNI);
    check_all(Target::X86_64_V4_VNNI);
}

#[test]
fn neon_at_the_edges() {
    check_all(Target::AARCH64_BASELINE);
}

#[test]
fn neon_with_dot_products_at_the_edges() {
    check_all(Target::AARCH64);
}

#[test]
fn division_by_a_constant_is_exact_and_takes_no_div() {
    [Target::X86_64_V3, Target::AARCH64_BASELINE].into_iter().for_each(check_division);
}

fn check_division(target: Target) {
    let mut rng = fastrand::Rng::with_seed(2);
    let random: Vec<_> = (0..200).map(|_| rng.u64(..) >> rng.u32(..64)).collect();
    for (ty, divisor) in (1..100).chain(random).flat_map(|divisor| [(Type::I32, divisor), (Type::I64, divisor)]) {
        let (mask, mut b) = (ty.scalar.mask(), Builder::new("quotient", Origin::default()));
        let (place, divisor) = (Access::at(b.param(Type::PTR), 0), (divisor & mask).max(1));
        let dividend = b.load(ty, place);
        let quotient = b.binary_with(Binary::DivUnsigned, dividend, divisor as i64);
        b.store(quotient, place);
        let function = b.finish();
        assert!(!super::compile(target, function.clone(), &mut Default::default()).to_string().contains("div"));
        let module = module_of(function);
        let Some(program) = Program::new(target, &module) else { continue };
        // A multiplier that is too coarse fails first just below the largest multiple.
        let multiple = mask / divisor * divisor;
        for dividend in [0, divisor - 1, divisor, multiple - 1, multiple, mask, rng.u64(..) & mask] {
            let mut word = [dividend];
            program.call(&Arguments::default().memory(&mut word));
            assert_eq!(word, [dividend / divisor], "{dividend} / {divisor}");
        }
    }
}
