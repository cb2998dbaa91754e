//! Finds the code and the parameters in the formula of a weight.

use cranelift_entity::EntitySet;
use vitric_graph::{DType, MapOp};
use vitric_size::range::is_within;
use vitric_size::{Size, Var};

use crate::passes::whole::Ranges;
use crate::{Call, Expr, ExprId, Groups, Levels, Plan, Stage, Storage};

/// The sizes that a group may have, other than all of the depth. A file's longer groups are cut into these.
const GROUP_SIZES: [i64; 6] = [256, 128, 64, 32, 16, 8];

#[derive(PartialEq, Eq, Hash)]
pub struct Parts {
    pub groups: Groups,
    /// A whole number, which less `least` is the code.
    pub number: ExprId,
    pub least: i64,
    pub scale: ExprId,
    pub second: Option<Second>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Second {
    /// For the number, not the code.
    ZeroPoint(ExprId),
    Added(ExprId),
    Subtracted(ExprId),
}

pub struct Finder<'a> {
    pub plan: &'a Plan,
    pub call: &'a Call,
    pub stage: &'a Stage,
    pub ranges: Ranges,
}

impl Finder<'_> {
    pub fn quantized(&self) -> Option<Parts> {
        let value = self.stage.value;
        let sums = self.either_way(value, MapOp::Add).map(|[product, offset]| (product, Second::Added(offset)));
        let difference =
            self.operands(value, MapOp::Sub).map(|[product, offset]| (product, Second::Subtracted(offset)));
        let with_offset = |(product, offset)| {
            let mut factors = self.either_way(product, MapOp::Mul);
            factors.find_map(|[level, scale]| self.parts(level, scale, Levels::Offsets, Some(offset)))
        };
        let plain = self.either_way(value, MapOp::Mul).find_map(|[level, scale]| self.scaled(level, scale));
        plain.or_else(|| sums.chain(difference).find_map(with_offset))
    }

    fn scaled(&self, level: ExprId, scale: ExprId) -> Option<Parts> {
        let looked_up = || self.table(level).and_then(|(table, code)| self.parts(code, scale, table, None));
        let with_zero_points = || {
            let [number, zero] = self.operands(self.uncast(level), MapOp::Sub)?;
            let is_fixed = self.ranges[zero].is_some_and(|(low, high)| low == high);
            // In a type so narrow, the difference might have wrapped.
            let may_wrap = self.stage.formula.dtype(number).bytes() == 1;
            (!is_fixed && !may_wrap)
                .then(|| self.parts(number, scale, Levels::ZeroPoints, Some(Second::ZeroPoint(zero))))?
        };
        looked_up().or_else(with_zero_points).or_else(|| self.parts(level, scale, Levels::Centred(0), None))
    }

    fn parts(&self, number: ExprId, scale: ExprId, mut levels: Levels, second: Option<Second>) -> Option<Parts> {
        let (low, high) = self.ranges[number].filter(|&it| is_within(it, (-255, 255)))?;
        let least = low.min(0);
        let parameter = second.map(|(Second::ZeroPoint(it) | Second::Added(it) | Second::Subtracted(it))| it);
        match (&mut levels, parameter.and_then(|it| self.ranges[it])) {
            (Levels::Centred(centre), _) => *centre = -least as i16,
            (Levels::ZeroPoints, Some(zeros)) => is_within(zeros, (-255, 255)).then_some(())?,
            // To shift any other parameter with the codes would round.
            _ => (least == 0).then_some(())?,
        }
        let depth = self.stage.formula.extent(self.depth()).known()?;
        let mut groups = Groups { size: 0, largest: (high - least).try_into().ok()?, levels, parameters: DType::F32 };
        groups.size = [depth].into_iter().chain(GROUP_SIZES).find(|&size| {
            let is_whole = depth % size == 0 && size % groups.codes_per_word() == 0;
            is_whole && parameter.iter().chain([&scale]).all(|&it| self.is_even(it, size))
        })?;
        Some(Parts { groups, number: self.uncast(number), least, scale, second })
    }

    /// A constant of 16 floats that `level` is read from, and its index.
    fn table(&self, level: ExprId) -> Option<(Levels, ExprId)> {
        let (formula, place) = (&self.stage.formula, self.stage.formula.place(level)?);
        let (Storage::Constant(table), [index]) =
            (&self.plan.buffers[self.call.buffer(place)].storage, &place.index[..])
        else {
            return None;
        };
        let &Expr::Position { index, .. } = formula.expr(ExprId::of(index.as_var()?)?) else { return None };
        let bits: Vec<u32> = table.elements().take(17).map(|it| it.bits as u32).collect();
        is_within(self.ranges[index]?, (0, 15)).then_some((Levels::Table(bits.try_into().ok()?), index))
    }

    fn depth(&self) -> ExprId {
        self.stage.axes[self.stage.axes.len() - 2]
    }

    /// Whether an expression is the same throughout each group of this size.
    fn is_even(&self, root: ExprId, size: i64) -> bool {
        let (formula, depth) = (&self.stage.formula, self.depth());
        let (group, within) = (Var::index(u32::MAX - 1, Var::LIMIT.into()), Var::index(u32::MAX, size.into()));
        let first = if formula.extent(depth).is(size) { Size::ZERO } else { Size::from(group) * size };
        let (index, mut pending, mut seen) = (first + within.clone(), vec![root], EntitySet::new());
        while let Some(id) = pending.pop() {
            if seen.insert(id) {
                pending.extend(formula.expr(id).operands());
                for size in formula.expr(id).sizes() {
                    if size.with(depth.name(), &index).mentions(within.name) {
                        return false;
                    }
                    size.each_var(&mut |var| pending.extend(ExprId::of(var)));
                }
            }
        }
        true
    }

    /// Without the casts that keep a whole number as it is.
    fn uncast(&self, id: ExprId) -> ExprId {
        match self.stage.formula.expr(id) {
            Expr::Map(MapOp::Cast, from) if self.ranges[id].is_some() && self.ranges[from[0]] == self.ranges[id] => {
                self.uncast(from[0])
            }
            _ => id,
        }
    }

    fn operands(&self, id: ExprId, op: MapOp) -> Option<[ExprId; 2]> {
        match self.stage.formula.expr(id) {
            Expr::Map(own, operands) if *own == op => operands[..].try_into().ok(),
            _ => None,
        }
    }

    fn either_way(&self, id: ExprId, op: MapOp) -> impl Iterator<Item = [ExprId; 2]> + use<> {
        self.operands(id, op).into_iter().flat_map(|[a, b]| [[a, b], [b, a]])
    }
}
