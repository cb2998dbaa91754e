//! What must be known of a shader before it is written: where its pointers lead, and how they are aligned.

use cranelift_entity::{EntitySet, SecondaryMap};
use vitric_abi::device::Role;
use vitric_kernel::{Access, Binary, Collective, Expr, Function, Slot, Statement, Type, Value};

/// Every buffer starts at a multiple of 64 bytes.
const BUFFER_ALIGNMENT: u32 = 6;

/// What a pointer is an offset from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Root {
    Argument(Value),
    Slot(Slot),
}

#[derive(Default)]
pub struct Survey {
    roots: SecondaryMap<Value, Option<Root>>,
    /// How many low bits of each `I64` or pointer are known to be 0.
    zeros: SecondaryMap<Value, u32>,
    loaded: EntitySet<Value>,
    stored: EntitySet<Value>,
    /// The bytes of each slot's widest access.
    pub units: SecondaryMap<Slot, u32>,
    pub has_checks: bool,
    /// How many matrices of sums it has.
    pub sums: usize,
}

impl Survey {
    pub fn new(function: &Function) -> Self {
        let mut survey = Self::default();
        for &param in function.params.iter().filter(|&&param| function.types[param] == Type::PTR) {
            (survey.roots[param], survey.zeros[param]) = (Some(Root::Argument(param)), BUFFER_ALIGNMENT);
        }
        function.body.walk(&mut |statement| match *statement {
            Statement::Let(value, ref expr) => survey.define(value, expr),
            Statement::Load(value, access) => survey.touch(function.types[value], access, false),
            Statement::Store(value, access) => survey.touch(function.types[value], access, true),
            Statement::For { index, start, step, .. } => {
                survey.zeros[index] = survey.zeros[start].min(step.trailing_zeros())
            }
            Statement::Check { .. } => survey.has_checks = true,
            Statement::Collective(Collective::MultiplyMatrices { sums, .. } | Collective::StoreMatrix { sums, .. }) => {
                survey.sums = survey.sums.max(usize::from(sums) + 1);
            }
            _ => {}
        });
        survey
    }

    fn define(&mut self, value: Value, expr: &Expr) {
        let zeros = |value: Value| self.zeros[value];
        self.zeros[value] = match *expr {
            Expr::Const(bits) => bits.trailing_zeros(),
            Expr::Binary(Binary::Add | Binary::Sub | Binary::Min | Binary::Max, a, b) => zeros(a).min(zeros(b)),
            Expr::Offset(a, b) | Expr::Select(_, a, b) => zeros(a).min(zeros(b)),
            Expr::Binary(Binary::Mul, a, b) => (zeros(a) + zeros(b)).min(u64::BITS),
            Expr::Binary(Binary::And, a, b) => zeros(a).max(zeros(b)),
            Expr::Binary(Binary::ShiftLeft, a, _) | Expr::Unary(vitric_kernel::Unary::Neg, a) => zeros(a),
            _ => 0,
        };
        self.roots[value] = match *expr {
            Expr::Slot(slot) => Some(Root::Slot(slot)),
            Expr::Offset(pointer, _) => self.roots[pointer],
            _ => None,
        };
    }

    fn touch(&mut self, ty: Type, access: Access, is_store: bool) {
        match self.root(access.pointer) {
            Root::Slot(slot) => {
                self.units[slot] = self.units[slot].max(access.width.bytes(ty.scalar) as u32 * u32::from(ty.lanes))
            }
            Root::Argument(param) if is_store => _ = self.stored.insert(param),
            Root::Argument(param) => _ = self.loaded.insert(param),
        }
    }

    pub fn root(&self, pointer: Value) -> Root {
        self.roots[pointer].expect("a shader's pointers are offsets from its arguments and its slots")
    }

    /// Whether the address is sure to be a multiple of so many bytes.
    pub fn is_aligned(&self, access: Access, bytes: u32) -> bool {
        self.zeros[access.pointer].min(access.offset.trailing_zeros()) >= bytes.ilog2()
    }

    /// Whether threads may hand each other values through the buffer.
    pub fn is_exchanged(&self, param: Value) -> bool {
        self.loaded.contains(param) && self.stored.contains(param)
    }

    pub fn role(&self, param: Value) -> Role {
        match () {
            () if self.stored.contains(param) => Role::Written,
            () if self.loaded.contains(param) => Role::Read,
            () => Role::Number,
        }
    }
}
