//! Splits each vector of 64-bit lanes into two of 32-bit lanes, which are all that a back end knows.
//!
//! There are two ways to do that, and every value is written in both. What nothing reads is dropped afterwards.

mod floats;
mod integers;

use cranelift_entity::SecondaryMap;
use vitric_pass::{Counter, Pass};

use crate::{Access, Binary, Block, Builder, Carried, Compare, Convert, Doubles, Expr, Function, Scalar, Shuffle};
use crate::{Statement, Type, Unary, Value, Values};

type Two = [Value; 2];

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// The first and the second half of the lanes, as they lie in memory. Floats are worked on so. A `Bool` has each of
    /// its lanes twice.
    Halves,
    /// The low words of all lanes, and the high words. Integers are worked on so. A `Bool` is itself, twice.
    Words,
}

#[derive(Clone, Copy)]
struct Split {
    halves: Two,
    words: Two,
    /// The one that the other is made from, unless both come cheap.
    native: Option<Form>,
}

pub fn split_wide_vectors() -> Pass<'static, Function> {
    const SPLIT: Counter =
        Counter::new("split-wide-vectors", "split", "Number of vectors of 64-bit lanes split in two");
    let split = |function: &mut Function, counters: &mut vitric_pass::Counters| {
        let Some(lanes) = function.types.values().find(|ty| ty.is_wide()).map(|ty| ty.lanes) else { return false };
        let mut count = 0;
        let mut tally = |value| count += usize::from(function.types[value].is_wide());
        function.body.walk(&mut |statement| statement.for_each_result(&mut tally));
        if count > 0 {
            let (body, word) = (std::mem::take(&mut function.body), Type::I32.with_lanes(lanes));
            let mut splitter = Splitter { b: Builder::reopen(function.clone()), word, splits: SecondaryMap::new() };
            body.statements.into_iter().for_each(|statement| splitter.statement(statement));
            *function = splitter.b.finish();
            crate::simplify::tidy(function);
            counters.add(SPLIT, count);
        }
        count > 0
    };
    Pass::new(SPLIT.component, split).required()
}

struct Splitter {
    b: Builder,
    /// A vector of `I32`.
    word: Type,
    /// For each wide vector, and each of `Bool`.
    splits: SecondaryMap<Value, Option<Split>>,
}

impl Splitter {
    fn of(&self, value: Value) -> Split {
        self.splits[value].expect("a value is defined before it is used")
    }

    fn get(&self, value: Value, form: Form) -> Two {
        if form == Form::Halves { self.of(value).halves } else { self.of(value).words }
    }

    fn set(&mut self, value: Value, form: Form, parts: Two) {
        let is_mask = self.b.type_of(value).scalar == Scalar::Bool;
        let ways = if form == Form::Halves { [Shuffle::Even, Shuffle::Odd] } else { [Shuffle::Low, Shuffle::High] };
        let [zero, ones] = [0, -1].map(|number| self.b.integer(self.word, number));
        let [a, b] = parts.map(|part| if is_mask { self.b.select(part, ones, zero) } else { part });
        let other = ways.map(|how| {
            let lanes = self.b.define(self.word, Expr::Shuffle(how, a, b));
            if is_mask { self.b.compare(Compare::Less, lanes, zero) } else { lanes }
        });
        let (halves, words) = if form == Form::Halves { (parts, other) } else { (other, parts) };
        self.splits[value] = Some(Split { halves, words, native: Some(form) });
    }

    /// For a value that stays as it is.
    fn keep(&mut self, value: Value) {
        if self.b.type_of(value) == self.word.with_scalar(Scalar::Bool) {
            self.set(value, Form::Words, [value; 2]);
        }
    }

    /// The form in which a wide value passes from block to block.
    fn carried_form(&self, value: Value) -> Option<Form> {
        let ty = self.b.type_of(value);
        ty.is_wide().then_some(if ty.is_float() { Form::Halves } else { Form::Words })
    }

    fn parts(&self, values: impl IntoIterator<Item = Value>) -> Values {
        let parts =
            |value| self.carried_form(value).map_or([value][..].into(), |form| Values::from(self.get(value, form)));
        values.into_iter().flat_map(parts).collect()
    }

    fn fresh_parts(&mut self, values: &[Value]) -> Values {
        let mut parts = Values::new();
        for &value in values {
            match self.carried_form(value) {
                Some(_) => parts.extend([(); 2].map(|()| self.b.fresh(self.word))),
                None => parts.push(value),
            }
        }
        parts
    }

    fn receive(&mut self, values: &[Value], mut parts: &[Value]) {
        for &value in values {
            let mut next = || *parts.split_off_first().expect("each value has its parts");
            match (self.carried_form(value), next()) {
                (Some(form), first) => self.set(value, form, [first, next()]),
                (None, _) => self.keep(value),
            }
        }
    }

    /// It sees `values` as these `parts`.
    fn block(&mut self, block: &mut Block, values: &[Value], parts: &[Value]) {
        let (open, Block { statements, yields }) = (self.b.open_block(), std::mem::take(block));
        self.receive(values, parts);
        statements.into_iter().for_each(|statement| self.statement(statement));
        let yields = self.parts(yields);
        *block = self.b.close_block(open, &yields);
    }

    fn statement(&mut self, mut statement: Statement) {
        let is_wide = |value: Value| self.b.type_of(value).is_wide();
        match statement {
            Statement::Let(value, expr) => return self.define(value, expr),
            Statement::Load(value, access) if is_wide(value) => {
                let halves = self.accesses(access).map(|half| self.b.load(self.word, half));
                return self.set(value, Form::Halves, halves);
            }
            Statement::Store(value, access) if is_wide(value) => {
                let places = self.accesses(access);
                return self.of(value).halves.into_iter().zip(places).for_each(|(half, to)| self.b.store(half, to));
            }
            _ => {}
        }
        let (mut current, mut results) = (Values::new(), Values::new());
        statement.for_each_result(|value| results.push(value));
        let (mut inside, after) = (Values::new(), self.fresh_parts(&results));
        match &mut statement {
            Statement::For { carried, .. } | Statement::While { carried, .. } => {
                current.extend(carried.iter().map(|it| it.current));
                inside = self.fresh_parts(&current);
                let initial = self.parts(carried.iter().map(|it| it.initial));
                let part = |at: usize| Carried { initial: initial[at], current: inside[at], result: after[at] };
                *carried = (0..initial.len()).map(part).collect();
            }
            Statement::If { results, .. } => results.clone_from(&after),
            _ => {}
        }
        statement.blocks_mut().for_each(|block| self.block(block, &current, &inside));
        self.b.push(statement);
        self.receive(&results, &after);
    }

    fn accesses(&mut self, access: Access) -> [Access; 2] {
        let lanes = i64::from(self.word.lanes);
        [0, lanes].map(|first| {
            let count = access.count.map(|count| {
                let steps = [(Binary::Mul, 2), (Binary::Sub, first), (Binary::Max, 0), (Binary::Min, lanes)];
                steps.into_iter().fold(count, |count, (op, number)| self.b.binary_with(op, count, number))
            });
            Access { offset: access.offset + 4 * first as i32, count, ..access }
        })
    }

    fn define(&mut self, value: Value, expr: Expr) {
        let (ty, mut operands) = (self.b.type_of(value), Values::new());
        expr.for_each_operand(|operand| operands.push(operand));
        let is_mask = ty == self.word.with_scalar(Scalar::Bool);
        let is_bitwise = matches!(
            expr,
            Expr::Select(..) | Expr::Unary(Unary::Not, _) | Expr::Binary(Binary::And | Binary::Or | Binary::Xor, ..)
        );
        let wide = operands.iter().map(|&it| self.b.type_of(it)).chain([ty]).find(|it| it.is_wide());
        let (form, parts) = match (&expr, wide) {
            _ if is_bitwise && (is_mask || ty.is_wide()) => self.bitwise(ty, &expr, &operands),
            (_, None) => {
                self.b.push(Statement::Let(value, expr));
                return self.keep(value);
            }
            (&Expr::Const(bits), _) => return self.splits[value] = Some(self.constant(bits)),
            (&Expr::Splat(scalar), _) => return self.splits[value] = Some(self.splat(scalar)),
            (&Expr::Convert(Convert::Bits, a), _) => return self.splits[value] = self.splits[a],
            (Expr::Pack(lanes), _) => (Form::Halves, self.pack(lanes)),
            (&Expr::Extract(a, lane), _) => {
                let scalar = self.extract(a, lane);
                return self.alias(value, scalar);
            }
            (&Expr::Fold(op, a), _) => {
                let scalar = self.fold(op, a);
                return self.alias(value, scalar);
            }
            (&Expr::Convert(_, a), _) if !ty.is_wide() => {
                let narrow = self.narrowed(a, ty);
                return self.alias(value, narrow);
            }
            (&Expr::Convert(how, a), _) => self.widened(how, a, ty),
            (_, Some(wide)) if wide.is_float() => (Form::Halves, self.on_floats(&expr, &operands)),
            _ => (Form::Words, self.on_integers(&expr, &operands)),
        };
        self.set(value, form, parts);
        if is_mask {
            self.alias(value, self.of(value).words[0]);
        }
    }

    /// Gives a value that stays its definition. The simplifier sees through the choice.
    fn alias(&mut self, value: Value, same: Value) {
        let always = self.b.integer(self.b.type_of(same).with_scalar(Scalar::Bool), 1);
        self.b.push(Statement::Let(value, Expr::Select(always, same, same)));
    }

    /// In whichever form its operands have.
    fn bitwise(&mut self, ty: Type, expr: &Expr, operands: &[Value]) -> (Form, Two) {
        let chosen = &operands[usize::from(matches!(expr, Expr::Select(..)))..];
        let is_native = |form| chosen.iter().any(|&it| self.of(it).native == Some(form));
        let takes_halves = ty.is_float() || (is_native(Form::Halves) && !is_native(Form::Words));
        let form = if takes_halves { Form::Halves } else { Form::Words };
        let part = |at: usize| {
            let mut expr = expr.clone();
            expr.for_each_operand_mut(|operand| *operand = self.get(*operand, form)[at]);
            self.b.define(if ty.is_wide() { self.word } else { ty }, expr)
        };
        (form, [0, 1].map(part))
    }

    fn constant(&mut self, bits: u64) -> Split {
        let words = [bits & Scalar::I32.mask(), bits >> 32];
        let scalars = words.map(|word| self.b.define(Type::I32, Expr::Const(word)));
        let [low, high] = words.map(|word| self.b.define(self.word, Expr::Const(word)));
        let lanes = scalars.into_iter().cycle().take(self.word.lanes.into()).collect();
        let half = if words[0] == words[1] { low } else { self.b.define(self.word, Expr::Pack(lanes)) };
        Split { halves: [half; 2], words: [low, high], native: None }
    }

    /// A scalar's bits, as this type.
    fn recast(&mut self, value: Value, to: Scalar) -> Value {
        if self.b.type_of(value).scalar == to { value } else { self.b.convert(Convert::Bits, value, to) }
    }

    fn splat(&mut self, scalar: Value) -> Split {
        let [double, long] = [Scalar::F64, Scalar::I64].map(|it| self.recast(scalar, it));
        let words = [0, 32].map(|shift| {
            let shifted = self.b.binary_with(Binary::ShiftRightUnsigned, long, shift);
            let word = self.b.convert(Convert::Numeric, shifted, Scalar::I32);
            self.b.splat(word, self.word.lanes)
        });
        Split { halves: [self.doubles(Doubles::Splat, &[double]); 2], words, native: None }
    }

    fn pack(&mut self, lanes: &[Value]) -> Two {
        let doubles = Vec::from_iter(lanes.iter().map(|&lane| self.recast(lane, Scalar::F64)));
        let (first, second) = doubles.split_at(lanes.len() / 2);
        [first, second].map(|half| self.doubles(Doubles::Pack, half))
    }

    fn extract(&mut self, vector: Value, lane: u8) -> Value {
        let (split, pairs) = (self.of(vector), self.word.lanes / 2);
        let [low, high] = [0, 1].map(|part: u8| {
            let source = match split.native {
                Some(Form::Halves) => Expr::Extract(split.halves[usize::from(lane / pairs)], lane % pairs * 2 + part),
                _ => Expr::Extract(split.words[usize::from(part)], lane),
            };
            let word = self.b.define(Type::I32, source);
            self.b.convert(Convert::ZeroExtend, word, Scalar::I64)
        });
        let high = self.b.binary_with(Binary::ShiftLeft, high, 32);
        let bits = self.b.binary(Binary::Or, low, high);
        self.recast(bits, self.b.type_of(vector).scalar)
    }

    /// Through the stack, which is the shortest way to all lanes.
    fn fold(&mut self, op: Binary, vector: Value) -> Value {
        let (ty, slot) = (self.b.type_of(vector), self.b.slot(8 * u32::from(self.word.lanes)));
        self.statement(Statement::Store(vector, Access::at(slot, 0)));
        let load = |lane: u8| self.b.load(ty.with_lanes(1), Access::at(slot, 8 * i32::from(lane)));
        let mut lanes: Vec<Value> = (0..ty.lanes).map(load).collect();
        while lanes.len() > 1 {
            let high = lanes.split_off(lanes.len() / 2);
            lanes.iter_mut().zip(high).for_each(|(low, high)| *low = self.b.binary(op, *low, high));
        }
        lanes[0]
    }
}
