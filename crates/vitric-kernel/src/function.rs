//! Functions, as trees of statements. A value is visible from its definition to the end of the block that holds it.

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;
use vitric_abi::Request;
use vitric_abi::{Purpose, Status};
use vitric_pass::Origin;

use crate::{Collective, Expr, Type, Width, Workgroup};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "v");

/// Stack memory that lasts as long as the call, at a multiple of 64 bytes. It starts undefined.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(u32);
entity_impl!(Slot, "slot");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(u32);
entity_impl!(FunctionId, "f");

pub type Values = SmallVec<[Value; 2]>;

/// Kernels, and the entry functions that launch them.
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub functions: PrimaryMap<FunctionId, Function>,
}

/// The body of a parallel loop, called as a [`vitric_abi::Task`]. It returns 0 on reaching its end.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    pub name: String,
    pub origin: Origin,
    /// Each is an `I64` or a `Ptr`.
    pub params: Vec<Value>,
    /// The `I64` numbers of this task and of the worker that runs it.
    pub task: Value,
    pub worker: Value,
    /// For a shader.
    pub workgroup: Option<Workgroup>,
    pub body: Block,
    pub types: PrimaryMap<Value, Type>,
    /// The bytes in each slot.
    pub slots: PrimaryMap<Slot, u32>,
    /// What source code should call some of the values. They have no other meaning, and do not print.
    pub labels: Vec<(Value, &'static str)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Block {
    pub statements: Vec<Statement>,
    /// What the block hands to the statement that holds it.
    pub yields: Values,
}

/// A value that a loop hands from trip to trip.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Carried {
    pub initial: Value,
    /// Its name inside the loop.
    pub current: Value,
    /// Its name after the loop.
    pub result: Value,
}

/// Consecutive lanes in memory, at any alignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub pointer: Value,
    /// In bytes.
    pub offset: i32,
    pub width: Width,
    /// For a vector: an `I64` from 0 to all of its lanes. Later lanes are not touched in memory, and load as 0.
    pub count: Option<Value>,
}

impl Access {
    pub fn at(pointer: Value, offset: i32) -> Self {
        Self { pointer, offset, width: Width::Full, count: None }
    }
}

/// The nearest cache that a prefetch should fill.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Locality {
    L1,
    L2,
}

/// A function of [`vitric_abi::Host`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HostCall {
    Allocate {
        result: Value,
        previous: Value,
        bytes: Value,
        purpose: Purpose,
    },
    Free {
        block: Value,
    },
    Clock {
        result: Value,
    },
    /// The host is a [`vitric_abi::Service`], and the result a pointer.
    Request {
        result: Value,
        request: Request,
        words: Value,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Statement {
    Let(Value, Expr),
    Load(Value, Access),
    Store(Value, Access),
    /// A hint, so any address will do.
    Prefetch {
        pointer: Value,
        offset: i32,
        locality: Locality,
    },
    /// Runs `body`, which yields the next carried values, for each `I64` index from `start` while below `end`.
    /// `step` is positive, and `end + step` does not overflow.
    For {
        index: Value,
        start: Value,
        end: Value,
        step: i32,
        carried: Vec<Carried>,
        body: Block,
    },
    /// Runs `body`, which yields the next carried values, for as long as `test` yields true. Both see the carried
    /// values; `body` does not see what `test` defines.
    While {
        carried: Vec<Carried>,
        test: Block,
        body: Block,
    },
    /// `results` are what the taken block yields.
    If {
        condition: Value,
        then: Block,
        otherwise: Block,
        results: Values,
    },
    /// Returns `status`, which is not 0, unless the scalar condition holds.
    Check {
        condition: Value,
        status: Status,
    },
    /// The parallel loop: runs `kernel` as tasks `0..tasks` through the host, or as task 0 on worker 0 by a plain call
    /// where `tasks` is absent. If it fails, this function returns its status plus `status_base`, so that steps which
    /// share a kernel still fail under their own names.
    Launch {
        host: Value,
        kernel: FunctionId,
        arguments: Vec<Value>,
        tasks: Option<Value>,
        status_base: Status,
    },
    Host {
        host: Value,
        call: HostCall,
    },
    Collective(Collective),
}
