//! Checks that:
//!
//! - every value is defined once, and used only where it is visible;
//! - every type exists, and all vectors of a function have the same number of lanes;
//! - every operation, access and call has operands and a result of types that it allows;
//! - every block yields what the statement that holds it expects;
//! - only a shader has collective statements, and it calls nothing;
//! - every launch names a function of the module, and matches its parameters.

use std::hash::BuildHasher;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxBuildHasher;
use vitric_pass::Ir;

use crate::{
    Access, Binary, Block, Carried, Compare, Convert, Doubles, Expr, Function, HostCall, Module, Scalar, Statement,
};
use crate::{Collective, Type, Unary, Value, Width};

impl Ir for Function {
    fn part(&self) -> Option<(&str, &vitric_pass::Origin)> {
        Some((&self.name, &self.origin))
    }

    fn digest(&self) -> Option<u64> {
        Some(FxBuildHasher.hash_one(self))
    }

    fn verify(&self) -> Result<(), String> {
        verify(self, None)
    }
}

impl Ir for Module {
    fn verify(&self) -> Result<(), String> {
        self.functions.values().try_for_each(|function| verify(function, Some(self)))
    }
}

fn verify(function: &Function, module: Option<&Module>) -> Result<(), String> {
    let mut verifier = Verifier { function, module, states: SecondaryMap::new(), visible: Vec::new(), lanes: None };
    verifier.function().map_err(|fault| format!("in kernel {:?}: {fault}", function.name))
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Undefined,
    Visible,
    Expired,
}

struct Verifier<'a> {
    function: &'a Function,
    module: Option<&'a Module>,
    states: SecondaryMap<Value, State>,
    visible: Vec<Value>,
    lanes: Option<u8>,
}

type Verdict = Result<(), String>;

fn require(holds: bool, fault: &str) -> Verdict {
    if holds { Ok(()) } else { Err(fault.into()) }
}

/// Runs `check` on each value that `visit` presents, up to the first fault.
fn each(visit: impl FnOnce(&mut dyn FnMut(Value)), mut check: impl FnMut(Value) -> Verdict) -> Verdict {
    let mut verdict = Ok(());
    visit(&mut |value| {
        if verdict.is_ok() {
            verdict = check(value);
        }
    });
    verdict
}

impl Verifier<'_> {
    fn function(&mut self) -> Verdict {
        let Function { params, task, worker, body, .. } = self.function;
        params.iter().chain([task, worker]).try_for_each(|&value| self.define(value))?;
        self.expect(&[*task, *worker], &[Type::I64; 2])?;
        require(self.are_words(params), "a parameter is neither an i64 nor a pointer")?;
        self.block(body)?;
        require(body.yields.is_empty(), "a function yields nothing")
    }

    fn ty(&self, value: Value) -> Type {
        self.function.types[value]
    }

    fn are_words(&self, values: &[Value]) -> bool {
        values.iter().all(|&value| matches!(self.ty(value), Type::I64 | Type::PTR))
    }

    fn define(&mut self, value: Value) -> Verdict {
        let ty = *self.function.types.get(value).ok_or_else(|| format!("{value} has no type"))?;
        if self.states[value] != State::Undefined {
            return Err(format!("{value} is defined twice"));
        }
        if !ty.lanes.is_power_of_two() || ty.is_vector() && ty.scalar == Scalar::Ptr {
            return Err(format!("{value} is of type {ty}, which does not exist"));
        }
        if ty.is_vector() && *self.lanes.get_or_insert(ty.lanes) != ty.lanes {
            return Err(format!("{value} has {} lanes, unlike the vectors before it", ty.lanes));
        }
        self.states[value] = State::Visible;
        self.visible.push(value);
        Ok(())
    }

    fn see(&self, value: Value) -> Verdict {
        match self.states[value] {
            State::Visible => Ok(()),
            State::Undefined => Err(format!("{value} is used before it is defined")),
            State::Expired => Err(format!("{value} is used outside the block that defines it")),
        }
    }

    fn expire(&mut self, keep: usize) {
        self.visible.drain(keep..).for_each(|value| self.states[value] = State::Expired);
    }

    fn expect(&self, values: &[Value], types: &[Type]) -> Verdict {
        if values.len() != types.len() {
            return Err(format!("expected {} values, found {}", types.len(), values.len()));
        }
        match values.iter().zip(types).find(|&(&value, &ty)| self.ty(value) != ty) {
            Some((&value, ty)) => Err(format!("{value} is of type {}, not {ty}", self.ty(value))),
            None => Ok(()),
        }
    }

    fn block(&mut self, block: &Block) -> Verdict {
        let outside = self.visible.len();
        block.statements.iter().try_for_each(|statement| self.statement(statement))?;
        block.yields.iter().try_for_each(|&value| self.see(value))?;
        self.expire(outside);
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Verdict {
        let (function, outside) = (self.function, self.visible.len());
        let located = |fault| format!("`{}`: {fault}", function.headline(statement));
        each(|visit| statement.for_each_operand(visit), |value| self.see(value)).map_err(located)?;
        each(|visit| statement.for_each_loop_value(visit), |value| self.define(value)).map_err(located)?;
        statement.blocks().try_for_each(|block| self.block(block))?;
        self.expire(outside);
        each(|visit| statement.for_each_result(visit), |value| self.define(value)).map_err(located)?;
        self.types(statement).map_err(located)
    }

    fn types(&self, statement: &Statement) -> Verdict {
        let calls = matches!(statement, Statement::Launch { .. } | Statement::Host { .. });
        require(!calls || self.function.workgroup.is_none(), "a shader calls nothing")?;
        match *statement {
            Statement::Let(value, ref expr) => self.expr(self.ty(value), expr),
            Statement::Load(value, access) | Statement::Store(value, access) => self.access(self.ty(value), access),
            Statement::Prefetch { pointer, .. } => self.expect(&[pointer], &[Type::PTR]),
            Statement::For { index, start, end, step, ref carried, ref body } => {
                self.expect(&[index, start, end], &[Type::I64; 3])?;
                require(step > 0, "the step is not positive")?;
                self.carried(carried, body)
            }
            Statement::While { ref carried, ref test, ref body } => {
                self.expect(&test.yields, &[Type::BOOL])?;
                self.carried(carried, body)
            }
            Statement::If { condition, ref results, .. } => {
                self.expect(&[condition], &[Type::BOOL])?;
                let types: Vec<Type> = results.iter().map(|&result| self.ty(result)).collect();
                statement.blocks().try_for_each(|block| self.expect(&block.yields, &types))
            }
            Statement::Check { condition, status } => {
                self.expect(&[condition], &[Type::BOOL])?;
                require(status != 0, "status 0 means success")
            }
            Statement::Launch { host, kernel, ref arguments, tasks, .. } => {
                self.expect(&[host], &[Type::PTR])?;
                tasks.iter().try_for_each(|&tasks| self.expect(&[tasks], &[Type::I64]))?;
                require(self.are_words(arguments), "an argument is neither an i64 nor a pointer")?;
                let Some(module) = self.module else { return Ok(()) };
                let kernel = module.functions.get(kernel).ok_or("the module has no such function")?;
                self.expect(arguments, &kernel.params.iter().map(|&param| kernel.types[param]).collect::<Vec<_>>())
            }
            Statement::Host { host, call: HostCall::Allocate { result, previous, bytes, .. } } => {
                self.expect(&[host, result, previous, bytes], &[Type::PTR, Type::PTR, Type::PTR, Type::I64])
            }
            Statement::Host { host, call: HostCall::Free { block } } => self.expect(&[host, block], &[Type::PTR; 2]),
            Statement::Host { host, call: HostCall::Clock { result } } => {
                self.expect(&[host, result], &[Type::PTR, Type::I64])
            }
            Statement::Host { host, call: HostCall::Request { result, words, .. } } => {
                self.expect(&[host, result, words], &[Type::PTR; 3])
            }
            Statement::Collective(collective) => self.collective(collective),
        }
    }

    fn collective(&self, collective: Collective) -> Verdict {
        let workgroup = self.function.workgroup.ok_or("only a shader has threads")?;
        let matrices = match collective {
            Collective::Barrier => return Ok(()),
            Collective::Exchange { result, value, .. } => {
                require(!self.ty(value).is_vector() && self.ty(value) != Type::PTR, "only numbers are exchanged")?;
                return self.expect(&[result], &[self.ty(value)]);
            }
            Collective::MultiplyMatrices { left, right, .. } => [left, right],
            Collective::StoreMatrix { to, .. } => [to; 2],
        };
        require(workgroup.matrix.is_some(), "the shader gives its matrices no shape")?;
        self.expect(&matrices.map(|it| it.pointer), &[Type::PTR; 2])
    }

    fn carried(&self, carried: &[Carried], body: &Block) -> Verdict {
        let types: Vec<Type> = carried.iter().map(|carried| self.ty(carried.current)).collect();
        self.expect(&body.yields, &types)?;
        carried
            .iter()
            .zip(types)
            .try_for_each(|(carried, ty)| self.expect(&[carried.initial, carried.result], &[ty; 2]))
    }

    fn access(&self, ty: Type, access: Access) -> Verdict {
        self.expect(&[access.pointer], &[Type::PTR])?;
        require(ty.scalar != Scalar::Bool, "a bool is never in memory")?;
        require(access.width == Width::Full || ty.scalar == Scalar::I32, "only i32 has narrow widths")?;
        let Some(count) = access.count else { return Ok(()) };
        require(ty.is_vector(), "only a vector has a count")?;
        self.expect(&[count], &[Type::I64])
    }

    fn expr(&self, ty: Type, expr: &Expr) -> Verdict {
        let element = ty.with_lanes(1);
        let number = ty.is_integer() || ty.is_float();
        let logical = ty.is_integer() || ty.scalar == Scalar::Bool;
        let is_narrow = ty.is_vector() && number && !ty.is_wide();
        let is_words = is_narrow && ty.is_integer();
        let (allowed, operands) = match *expr {
            Expr::Const(bits) => (bits <= ty.scalar.mask(), Ok(())),
            Expr::Unary(Unary::Neg | Unary::Abs, a) => (number, self.expect(&[a], &[ty])),
            Expr::Unary(Unary::Not, a) => (logical, self.expect(&[a], &[ty])),
            Expr::Unary(Unary::Sqrt | Unary::Floor | Unary::Ceil | Unary::Trunc | Unary::Round, a) => {
                (ty.is_float(), self.expect(&[a], &[ty]))
            }
            Expr::Binary(op, a, b) => (allows_binary(op, ty), self.expect(&[a, b], &[ty; 2])),
            Expr::Compare(op, a, b) => {
                let operand = self.ty(a);
                (ty == operand.with_scalar(Scalar::Bool) && allows_compare(op, operand), self.expect(&[b], &[operand]))
            }
            Expr::Convert(how, a) => (allows_convert(how, self.ty(a), ty), Ok(())),
            Expr::MulAdd(a, b, c) => (ty.is_float(), self.expect(&[a, b, c], &[ty; 3])),
            Expr::DotPairs(a, b, c) | Expr::DotQuads(_, a, b, c) | Expr::DotBytes(a, b, c) => {
                (is_words, self.expect(&[a, b, c], &[ty; 3]))
            }
            Expr::Select(condition, a, b) => {
                (true, self.expect(&[condition, a, b], &[ty.with_scalar(Scalar::Bool), ty, ty]))
            }
            Expr::Offset(pointer, bytes) => (ty == Type::PTR, self.expect(&[pointer, bytes], &[Type::PTR, Type::I64])),
            Expr::Slot(slot) => (ty == Type::PTR, require(self.function.slots.is_valid(slot), "there is no such slot")),
            Expr::Splat(a) => (ty.is_vector(), self.expect(&[a], &[element])),
            Expr::Pack(ref lanes) => (ty.is_vector() && number, self.expect(lanes, &vec![element; ty.lanes.into()])),
            Expr::Extract(a, lane) => {
                (number && self.is_vector_of(a, ty), require(lane < self.ty(a).lanes, "there is no such lane"))
            }
            Expr::SignBytes(a, b) => (is_words, self.expect(&[a, b], &[ty; 2])),
            Expr::Permute(a, lanes) => (is_narrow, self.expect(&[a, lanes], &[ty, ty.with_scalar(Scalar::I32)])),
            Expr::Opaque(..) => (!ty.is_vector(), Ok(())),
            Expr::Shuffle(_, a, b) => (is_narrow, self.expect(&[a, b], &[ty; 2])),
            Expr::Doubles(op, ref operands) => return self.doubles(ty, op, operands),
            Expr::LaneNumbers => (is_words, Ok(())),
            Expr::Fold(op, a) => {
                let combines = match op {
                    Binary::Add | Binary::Mul | Binary::Min | Binary::Max => number,
                    _ => matches!(op, Binary::And | Binary::Or) && ty == Type::BOOL,
                };
                (combines && self.is_vector_of(a, ty), Ok(()))
            }
        };
        operands?;
        require(allowed, "the operation does not exist for these types")
    }

    fn doubles(&self, ty: Type, op: Doubles, operands: &[Value]) -> Verdict {
        let [words, singles, truths] = [Scalar::I32, Scalar::F32, Scalar::Bool].map(|it| ty.with_scalar(it));
        let plain = |ty: Option<Type>| ty.filter(|&it| it == singles).unwrap_or(words);
        let (exists, result, expected) = match op {
            Doubles::Unary(op) => (!matches!(op, Unary::Neg | Unary::Abs | Unary::Not), words, vec![words]),
            Doubles::Binary(op) => (allows_binary(op, Type::F64), words, vec![words; 2]),
            Doubles::MulAdd => (true, words, vec![words; 3]),
            Doubles::Compare(op) => (allows_compare(op, Type::F64), truths, vec![words; 2]),
            Doubles::WidenLow | Doubles::WidenHigh => {
                (true, words, vec![plain(operands.first().map(|&it| self.ty(it)))])
            }
            Doubles::Narrow => (true, plain(Some(ty)), vec![words; 2]),
            Doubles::Splat => (true, words, vec![Type::F64]),
            Doubles::Pack => (true, words, vec![Type::F64; usize::from(ty.lanes / 2)]),
        };
        self.expect(operands, &expected)?;
        require(exists && ty.is_vector() && ty == result, "the operation does not exist for these types")
    }

    fn is_vector_of(&self, value: Value, element: Type) -> bool {
        self.ty(value).is_vector() && self.ty(value).with_lanes(1) == element
    }
}

fn allows_binary(op: Binary, ty: Type) -> bool {
    let divisible = ty.is_integer() && !ty.is_vector();
    match op {
        Binary::Add | Binary::Sub | Binary::Mul | Binary::Min | Binary::Max => ty.is_integer() || ty.is_float(),
        Binary::Div => divisible || ty.is_float(),
        Binary::DivUnsigned => divisible,
        Binary::And | Binary::Or | Binary::Xor => ty.is_integer() || ty.scalar == Scalar::Bool,
        Binary::ShiftLeft | Binary::ShiftRight | Binary::ShiftRightUnsigned => ty.is_integer(),
    }
}

fn allows_compare(op: Compare, operand: Type) -> bool {
    match op {
        Compare::Equal | Compare::NotEqual => operand.scalar != Scalar::Bool,
        Compare::Less | Compare::LessEqual => operand.is_integer() || operand.is_float(),
        Compare::LessUnsigned => operand.is_integer(),
    }
}

fn allows_convert(how: Convert, from: Type, to: Type) -> bool {
    let numbers = [from, to].iter().all(|ty| ty.is_integer() || ty.is_float());
    let pair = (from.scalar, to.scalar);
    let exists = match how {
        Convert::Numeric => true,
        Convert::ZeroExtend => pair == (Scalar::I32, Scalar::I64),
        Convert::Bits => from.scalar.bits() == to.scalar.bits(),
        Convert::ToHalf => pair == (Scalar::F32, Scalar::I32),
        Convert::FromHalf => pair == (Scalar::I32, Scalar::F32),
    };
    exists && numbers && from.lanes == to.lanes && from != to
}
