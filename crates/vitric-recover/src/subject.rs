//! A module, and the little that is known about it from outside.

use std::fmt::{self, Display, Formatter};

use rustc_hash::FxHashMap;
use vitric_kernel::{Expr, FunctionId, Module, Statement, Value};
use vitric_pass::{Ir, Origin};
use vitric_size::Size;
use vitric_size::range::Range;

use crate::{TypeId, Types};

#[derive(Clone, Default)]
pub struct Subject {
    /// Not simplified: each buffer must still have an address of its own.
    pub module: Module,
    /// The functions that are called from outside.
    pub entries: Vec<FunctionId>,
    /// For each function that is no kernel, its parameters' names and what they point to.
    pub roots: FxHashMap<FunctionId, Vec<(String, Root)>>,
    /// For a function that launches kernels, each launch in order.
    pub sites: FxHashMap<FunctionId, Vec<LaunchSite>>,
    /// Those that roots name.
    pub declared: Types,
    pub workers: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Root {
    /// Memory whose type is to be recovered, with its size where that is a number.
    Memory(Option<i64>),
    /// Likewise, but nothing writes it, so no two buffers share a place in it.
    Constants(i64),
    /// With the range of every `I64` that it holds.
    Declared(TypeId, Range),
    /// Pointers to buffers, at any alignment.
    Table,
    /// A number, or memory that may be anything, and may overlap anything.
    Other,
}

#[derive(Clone, Default)]
pub struct LaunchSite {
    /// An identifier.
    pub name: String,
    /// In words.
    pub description: String,
    pub origin: Origin,
    /// For each argument that is a buffer.
    pub claims: Vec<Claim>,
}

/// What the plan says of a buffer. The name is only passed on, and only the check looks at the size.
#[derive(Clone)]
pub struct Claim {
    /// An identifier.
    pub name: String,
    /// Its symbols are the kernel's parameters, by position. `None` if it depends on others.
    pub bytes: Option<Size>,
}

impl Subject {
    /// Replaces a function's loads from one place by a number.
    pub fn fix(&mut self, function: FunctionId, pointer: Value, offset: usize, number: i64) {
        crate::promote::each_statement(&mut self.module.functions[function].body, &mut |statement| {
            if let Statement::Load(value, access) = *statement
                && (access.pointer, access.offset as usize) == (pointer, offset)
            {
                *statement = Statement::Let(value, Expr::Const(number as u64));
            }
        });
    }
}

impl Display for Subject {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.module.fmt(f)
    }
}

impl Ir for Subject {
    fn verify(&self) -> Result<(), String> {
        self.module.verify()
    }
}
