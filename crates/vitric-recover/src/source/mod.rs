//! A program made ready to be printed: a function for each launch, simplified, with a typed path for each access.
//!
//! The simplifier would regroup the very arithmetic that a path stands for, and would find that two buffers in one
//! place have the same address. So each path is hidden behind an opaque operation on the values that it needs, and is
//! restored afterwards, on whatever those values have become.

mod hide;
mod tidy;

use std::fmt::{self, Display, Formatter};

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use vitric_kernel::{Expr, Function, FunctionId, Module, Statement, Value, simplify};
use vitric_pass::{Counter, Counters, Ir, Lowering, Pass, Pipeline};

use crate::promote::each_statement;
use crate::{Findings, Form, Range, Root, Step, Subject, TypeId, Types, recovery};

const ACCESSES: Counter = Counter::new("source", "accesses", "Number of loads and stores in the source code");
const TYPED: Counter = Counter::new("source", "typed_accesses", "Number of those that go through typed paths");
const PLAIN: Counter =
    Counter::new("source", "plain_accesses", "Number of typed ones indexed only by loop variables, scaled and shifted");
const PLAIN_SHARE: Counter =
    Counter::new("source", "plain_percent", "The plain accesses in each hundred, rounded down");

/// The largest multiple of a loop variable that a plain index may hold.
const SMALL: i64 = 16;

/// An object, as a way from a pointer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// What the pointer is taken to point to. The first step is a field of it, or an index among its like.
    pub target: TypeId,
    /// The variables of their indices are values, by number.
    pub steps: Vec<Step>,
    pub end: TypeId,
    /// It is what a load or a store moves, rather than a whole buffer.
    pub is_access: bool,
    /// Each variable of its indices is that of a loop, here or in the caller.
    follows_loops: bool,
}

#[derive(Clone)]
pub struct Parameter {
    /// For an entry, its place among those that the function first had.
    pub number: usize,
    pub name: String,
    pub root: Option<Root>,
    /// The struct that a root points to.
    pub target: Option<TypeId>,
    /// Of a number, or of those that a root holds.
    pub range: Range,
}

/// What a function has besides its code.
#[derive(Clone)]
pub struct Routine {
    pub original: FunctionId,
    pub is_kernel: bool,
    pub description: String,
    pub parameters: Vec<Parameter>,
    /// Of pointers, after what they point to.
    pub names: FxHashMap<Value, String>,
    /// What the opaque operations stand for: a place whose variables are operands, by position, or else the offset of
    /// one buffer that has no fixed place.
    hidden: Vec<Option<Place>>,
    /// Each pointer that is the address of a place, with the pointer that the place is reached from.
    pub places: FxHashMap<Value, (Value, Place)>,
}

pub struct Listing {
    /// Those of the entries come first.
    pub module: Module,
    pub routines: PrimaryMap<FunctionId, Routine>,
    pub types: Types,
    pub structs: Vec<TypeId>,
    pub findings: Findings,
}

pub fn listing<'a>() -> Pipeline<'a, Subject, Listing> {
    // Neither regrouping nor hoisting: they serve a register allocator, not a reader.
    let simplifier = [
        simplify::fold_constants(),
        simplify::share_subexpressions(),
        simplify::apply_algebra(),
        simplify::drop_unreachable(),
        simplify::drop_dead_statements(),
    ];
    // Without these, the C would have unused variables and parameters, of which compilers warn.
    let required = simplifier.into_iter().map(on_each_function).chain([tidy::drop_unused_parameters()]);
    recovery()
        .lower(hide::hide_accesses())
        .fixed_point(required.map(Pass::required).chain([tidy::drop_idle_launches(), tidy::count_loops()]).collect())
        .lower(Lowering::new("restore-accesses", restore).after(&["hide-accesses", "kernel-dead-statements"]))
}

fn on_each_function(pass: Pass<'static, Function>) -> Pass<'static, Listing> {
    Pass::new(pass.name, move |listing: &mut Listing, counters| {
        listing.module.functions.values_mut().fold(false, |changed, function| (pass.run)(function, counters) | changed)
    })
}

fn restore(mut listing: Listing, counters: &mut Counters) -> Listing {
    let mut counts = [0; 3];
    for (function, routine) in listing.module.functions.values_mut().zip(listing.routines.values_mut()) {
        each_statement(&mut function.body, &mut |statement| match statement {
            Statement::Let(value, expr) => routine.restore(*value, expr),
            Statement::Load(_, access) | Statement::Store(_, access) => {
                let place = routine.place_of(access.pointer, access.offset);
                let marks = [true, place.is_some(), place.is_some_and(|(_, place)| place.is_plain())];
                counts.iter_mut().zip(marks).for_each(|(count, mark)| *count += usize::from(mark));
            }
            _ => {}
        });
    }
    [ACCESSES, TYPED, PLAIN].into_iter().zip(counts).for_each(|(counter, count)| counters.add(counter, count));
    counters.add(PLAIN_SHARE, (100 * counts[2]).checked_div(counts[0]).unwrap_or(100));
    listing
}

impl Routine {
    fn restore(&mut self, value: Value, expr: &mut Expr) {
        let Expr::Opaque(opaque, operands) = expr else { return };
        match opaque.hidden_number().map(|number| self.hidden[number].clone()) {
            Some(Some(mut place)) => {
                place.indices_mut().for_each(|index| index.renumber(&mut |at| operands[at as usize].as_u32()));
                self.places.insert(value, (operands[0], place));
            }
            Some(None) => *expr = Expr::Offset(operands[0], operands[1]),
            None => {}
        }
    }

    /// The place that an access goes to, if it is typed.
    pub fn place_of(&self, pointer: Value, offset: i32) -> Option<&(Value, Place)> {
        self.places.get(&pointer).filter(|(_, place)| offset == 0 && place.is_access)
    }
}

impl Place {
    fn indices_mut(&mut self) -> impl Iterator<Item = &mut Form> {
        self.steps.iter_mut().filter_map(|step| if let Step::Index(_, index) = step { Some(index) } else { None })
    }

    /// Each index is a number plus small multiples of up to two loop variables, as a window's or a tile's is. The only
    /// index of a flat array may hold just one.
    fn is_plain(&self) -> bool {
        let indices = Vec::from_iter(self.clone().indices_mut().map(|index| index.clone().into_terms().1));
        let is_small = |(factor, form): &(i64, Form)| factor.abs() <= SMALL && matches!(form, Form::Variable { .. });
        self.follows_loops
            && indices.iter().all(|terms| terms.len() <= indices.len().min(2) && terms.iter().all(is_small))
    }
}

impl Display for Listing {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.module.fmt(f)
    }
}

impl Ir for Listing {
    fn verify(&self) -> Result<(), String> {
        self.module.verify()
    }
}
