//! The ranges of the whole numbers that the setup works out, be their types integers or floats.

use cranelift_entity::SecondaryMap;
use vitric_graph::{DType, Literal, MapOp};
use vitric_size::range::{Range, corners, hull, is_within};

use crate::{BufferId, Call, Expr, ExprId, Formula, Plan, Step, Storage};

/// A constant with more elements is judged by its type, and not read.
const MOST_ELEMENTS_READ: usize = 64;

pub struct Wholes<'a> {
    plan: &'a Plan,
    writers: SecondaryMap<BufferId, Vec<&'a Call>>,
    of_buffers: SecondaryMap<BufferId, Option<Option<Range>>>,
}

/// For each expression of a formula, its range if it is surely whole.
pub type Ranges = SecondaryMap<ExprId, Option<Range>>;

impl<'a> Wholes<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let mut writers: SecondaryMap<BufferId, Vec<&Call>> = SecondaryMap::new();
        for call in plan.setup.iter().filter_map(Step::call) {
            plan.writes(call).for_each(|id| writers[id].push(call));
        }
        Self { plan, writers, of_buffers: SecondaryMap::new() }
    }

    pub fn of(&mut self, call: &Call, formula: &Formula) -> Ranges {
        let mut ranges = Ranges::new();
        for (id, (expr, dtype)) in &formula.exprs {
            let found = match expr {
                Expr::Literal(literal) => of_literal(*literal),
                Expr::Load(place) => self.of_buffer(call.buffer(place)),
                Expr::Map(MapOp::Bitcast, operands) if formula.dtype(operands[0]).is_float() || dtype.is_float() => {
                    None
                }
                Expr::Map(op, operands) => of_map(*op, &Vec::from_iter(operands.iter().map(|&it| ranges[it]))),
                Expr::Guard { inside, outside, .. } => ranges[*inside].zip(ranges[*outside]).map(|(a, b)| hull(a, b)),
                _ => None,
            };
            let all = held_by(*dtype);
            let fits = |range: &Range| all.is_some_and(|all| is_within(*range, all));
            ranges[id] = found.filter(fits).or(all.filter(|_| !dtype.is_float() && dtype.bytes() < 8));
        }
        ranges
    }

    fn of_buffer(&mut self, id: BufferId) -> Option<Range> {
        if let Some(known) = self.of_buffers[id] {
            return known;
        }
        // For a step that reads its own target.
        self.of_buffers[id] = Some(None);
        let plan = self.plan;
        let parts: Option<Vec<Range>> = match &plan.buffers[id].storage {
            Storage::Constant(tensor) if tensor.elements().len() <= MOST_ELEMENTS_READ => {
                tensor.elements().map(of_literal).collect()
            }
            _ => self.writers[id].clone().into_iter().map(|call| self.written_by(call)).collect(),
        };
        *self.of_buffers[id].insert(parts?.into_iter().reduce(hull))
    }

    fn written_by(&mut self, call: &Call) -> Option<Range> {
        let stage = self.plan.kernel(call).as_map()?;
        self.of(call, &stage.formula)[stage.value]
    }
}

/// The whole numbers that a type holds, as far as sums and products of them cannot overflow here. A type that serves
/// only as storage holds its bits.
fn held_by(dtype: DType) -> Option<Range> {
    let bits = match dtype {
        DType::F32 => return Some((-(1 << 24), 1 << 24)),
        DType::I64 => return Some((i32::MIN.into(), i32::MAX.into())),
        DType::I4 | DType::U4 | DType::F4E2M1 => 4,
        DType::I2 | DType::U2 => 2,
        _ if dtype.is_integer() && dtype.bytes() < 8 => 8 * dtype.bytes(),
        _ => return None,
    };
    let least = if dtype.is_integer() && dtype.is_signed() { -(1 << (bits - 1)) } else { 0 };
    Some((least, least + (1 << bits) - 1))
}

fn of_literal(literal: Literal) -> Option<Range> {
    let number = literal.to_f64();
    (number.fract() == 0.0 && number.abs() <= f64::from(u32::MAX)).then_some((number as i64, number as i64))
}

fn of_map(op: MapOp, operands: &[Option<Range>]) -> Option<Range> {
    let natural = |range: Option<Range>| range.filter(|it| it.0 >= 0);
    Some(match (op, operands) {
        (MapOp::Cast | MapOp::Bitcast, &[a]) => a?,
        (MapOp::Add, &[a, b]) => corners(a?, b?, i64::saturating_add),
        (MapOp::Sub, &[a, b]) => corners(a?, b?, i64::saturating_sub),
        (MapOp::Mul, &[a, b]) => corners(a?, b?, i64::saturating_mul),
        (MapOp::Min, &[a, b]) => corners(a?, b?, i64::min),
        (MapOp::Max, &[a, b]) => corners(a?, b?, i64::max),
        (MapOp::And, &[a, b]) => (0, [a, b].into_iter().filter_map(natural).map(|it| it.1).min()?),
        (MapOp::Or | MapOp::Xor, &[a, b]) => {
            (0, (natural(a)?.1.max(natural(b)?.1) as u64 + 1).next_power_of_two() as i64 - 1)
        }
        (MapOp::ShiftRight, &[a, count]) => (0, natural(a)?.1 >> natural(count).map_or(0, |it| it.0.min(63))),
        (MapOp::ShiftLeft, &[a, count]) => (0, natural(a)?.1 << natural(count).filter(|it| it.1 < 31)?.1),
        (MapOp::Select, &[_, a, b]) => hull(a?, b?),
        _ => return None,
    })
}
