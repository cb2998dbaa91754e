//! What becomes of a kernel's values: their registers, their lifetimes and the constants among them.

use regalloc2::VReg;
use vitric_kernel::{Access, Expr, Unary, Value};

use super::{Instructions, Selector};
use crate::function::{Condition, Constant, ConstantId};

impl<I: Instructions> Selector<'_, I> {
    /// The flags do not survive this.
    pub fn bind(&mut self, value: Value, register: VReg) {
        self.registers[value] = Some(register);
        I::defined(self, value, register);
    }

    pub fn register(&mut self, value: Value) -> VReg {
        self.registers[value].unwrap_or_else(|| I::remake(self, value))
    }

    pub fn constant(&mut self, bytes: impl IntoIterator<Item = u8>) -> ConstantId {
        let entry = self.constants.entry(Constant::from_iter(bytes));
        *entry.or_insert_with_key(|constant| self.machine.constants.push(constant.clone()))
    }

    /// Sets the flags, and returns the test of them that is true if `value` is.
    pub fn condition(&mut self, value: Value) -> Condition {
        match self.defs.expr(value) {
            Some(&Expr::Unary(Unary::Not, inner)) if self.is_local(value) => I::set_flags(self, inner).negated(),
            _ => I::set_flags(self, value),
        }
    }

    /// Whether each use makes the value anew.
    pub fn is_remade(&self, value: Value) -> bool {
        self.defs.is_constant(value) || matches!(self.defs.expr(value), Some(Expr::Slot(_)))
    }

    /// Such an address is made anew for each launch, which is cheaper than keeping it across the calls between.
    pub fn is_fixed_offset(&self, value: Value) -> bool {
        matches!(self.defs.expr(value), Some(&Expr::Offset(_, bytes)) if self.defs.is_constant(bytes))
    }

    /// Whether a visible value is defined in the innermost loop around the current statement.
    pub fn is_local(&self, value: Value) -> bool {
        self.defs.of(value).depth == self.depth
    }

    /// Whether the definition of `user` may overwrite `value`. A wrong answer only costs a move.
    pub fn dies_at(&self, value: Value, user: Value) -> bool {
        self.defs.of(value).last_user.expand() == Some(user) && self.is_local(value)
    }

    /// Whether `user` gets a register with `value` in it that nothing else needs.
    pub fn is_spare(&self, value: Value, user: Value) -> bool {
        self.dies_at(value, user) || self.is_remade(value)
    }

    pub fn is_carried(&self, value: Value) -> bool {
        self.carried.contains(value)
    }

    /// Which operand a loop carries and `result` replaces. Tying the two keeps the allocator from parting them.
    pub fn take_over_accumulator(&mut self, result: Value, operands: &[Value]) -> Option<usize> {
        let position = operands.iter().position(|&value| self.is_carried(value) && self.dies_at(value, result))?;
        self.carried.insert(result);
        Some(position)
    }

    /// The count, unless the access is sure to take all lanes.
    pub fn partial_count(&self, access: Access) -> Option<Value> {
        access.count.filter(|&count| self.defs.bits(count) != Some(self.target.lanes.into()))
    }

    /// A count outside the lanes can stand in code that never runs.
    pub fn constant_count(&self, count: Value) -> Option<u8> {
        self.defs.bits(count).and_then(|count| count.try_into().ok()).filter(|&count| count < self.target.lanes)
    }
}
