//! Whether a call's inputs fit a plan: its guards as code.

use vitric_graph::{Guard, Source, Tensor};
use vitric_kernel::{Access, Binary, Builder, Compare, Type, Value, Width};
use vitric_plan::Plan;
use vitric_size::{Name, Var};

use super::Tensors;
use crate::entry::extents::is_small_enough;
use crate::index::{Index, Variables};

/// A plan's sizes in one call.
pub struct Call<'a> {
    pub b: &'a mut Builder,
    pub plan: &'a Plan,
    pub inputs: Tensors<'a>,
    symbols: Vec<Option<Value>>,
}

impl<'a> Call<'a> {
    pub fn new(b: &'a mut Builder, plan: &'a Plan, inputs: Tensors<'a>) -> Self {
        let mut load = |(_, source)| match source {
            Source::InputSize { input, axis } => Some(b.load(Type::I64, inputs.size(input, axis))),
            Source::InputElement { .. } | Source::Room | Source::Computed => None,
        };
        let symbols = plan.facts.symbols().map(&mut load).collect();
        Self { b, plan, inputs, symbols }
    }

    /// Whether the guards on sizes hold, and no tensor is so large that arithmetic on its size could overflow.
    pub fn fits(&mut self) -> Value {
        let plan = self.plan;
        let mut conditions: Vec<Value> = plan.facts.guards().iter().filter_map(|guard| self.guard(guard)).collect();
        for symbol in self.symbols.iter().flatten() {
            let limit = self.b.index(Var::LIMIT);
            conditions.push(self.b.compare(Compare::LessUnsigned, *symbol, limit));
        }
        let given = plan.extents.iter().filter(|extent| !extent.sizes.iter().any(|size| plan.is_computed(size)));
        conditions.extend(given.map(|extent| is_small_enough(self, extent)));
        all(self.b, conditions)
    }

    fn guard(&mut self, guard: &Guard) -> Option<Value> {
        let (op, a, b) = match guard {
            Guard::Type { .. } | Guard::Values { .. } => return None,
            &Guard::Size { input, axis, size } => {
                (Compare::Equal, self.b.load(Type::I64, self.inputs.size(input, axis)), self.b.index(size as i64))
            }
            Guard::Equal(a, b) => (Compare::Equal, self.size_value(a), self.size_value(b)),
            Guard::Differ(a, b) => (Compare::NotEqual, self.size_value(a), self.size_value(b)),
            Guard::AtMost(a, b) => (Compare::LessEqual, self.size_value(a), self.size_value(b)),
        };
        Some(self.b.compare(op, a, b))
    }
}

impl Variables for Call<'_> {
    fn builder(&mut self) -> &mut Builder {
        self.b
    }

    fn variable(&mut self, var: &Var) -> Index {
        let Name::Symbol(symbol) = var.name else { unreachable!("{} is used outside its kernel", var.name) };
        self.symbols[symbol.0 as usize].expect("only symbols from the inputs are known at entry").into()
    }
}

pub fn all(b: &mut Builder, conditions: Vec<Value>) -> Value {
    let both = conditions.into_iter().reduce(|all, next| b.binary(Binary::And, all, next));
    both.unwrap_or_else(|| b.integer(Type::BOOL, 1))
}

/// Whether the elements at `data` have the tensor's bits.
pub fn holds(b: &mut Builder, data: Value, tensor: &Tensor) -> Value {
    let bytes = tensor.dtype.bytes();
    let (ty, width) = match bytes {
        1 => (Type::I32, Width::U8),
        2 => (Type::I32, Width::U16),
        4 => (Type::I32, Width::Full),
        _ => (Type::I64, Width::Full),
    };
    let mut equal = |(position, element): (usize, vitric_graph::Literal)| {
        let found = b.load(ty, Access { width, ..Access::at(data, (position * bytes) as i32) });
        let expected = b.integer(ty, element.bits as i64);
        b.compare(Compare::Equal, found, expected)
    };
    let conditions = tensor.elements().enumerate().map(&mut equal).collect();
    all(b, conditions)
}
