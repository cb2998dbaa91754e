//! Chooses a path for each access, and puts an opaque operation in place of its address.

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;
use vitric_kernel::{Access, Block, Expr, Function, FunctionId, Module, Opaque, Statement, Type, Value};
use vitric_pass::Lowering;

use super::{Listing, Parameter, Place, Routine};
use crate::survey::Survey;
use crate::trace::{Base, Offset, Role, Source, Touch, Trace};
use crate::types::{Path, Wanted};
use crate::{Form, Root, Step, TypeId, Typed};

pub fn hide_accesses() -> Lowering<'static, Typed, Listing> {
    Lowering::new("hide-accesses", |typed: Typed, _| {
        let (mut module, mut routines) = (Module::default(), PrimaryMap::new());
        for at in 0..typed.recovery.survey.activations.len() {
            let (function, routine) = Hider::new(&typed, at).finish();
            module.functions.push(function);
            routines.push(routine);
        }
        let Typed { types, structs, findings, .. } = typed;
        Listing { module, routines, types, structs, findings }
    })
}

/// The roots of a function in which buffers may lie. Each kernel that it launches is given them too.
fn arenas(survey: &Survey, activation: usize) -> impl Iterator<Item = Base> {
    let is_arena =
        move |&base: &Base| matches!(survey.root(activation, base), Some((_, Root::Memory(_) | Root::Constants(_))));
    survey.activations[activation].trace.bases.keys().filter(is_arena)
}

struct Hider<'a> {
    typed: &'a Typed,
    survey: &'a Survey,
    at: usize,
    trace: &'a Trace,
    function: Function,
    routine: Routine,
    numbers: FxHashMap<Place, usize>,
    /// By the arena's base in the launching function.
    arenas: FxHashMap<Base, Value>,
    /// The addresses of buffers.
    buffers: FxHashMap<Value, Base>,
    touches: std::slice::Iter<'a, Touch>,
    callees: std::slice::Iter<'a, usize>,
}

impl<'a> Hider<'a> {
    fn new(typed: &'a Typed, at: usize) -> Self {
        let survey = &typed.recovery.survey;
        let (activation, original, site) = (&survey.activations[at], survey.function(at), survey.site(at));
        let mut function = survey.subject.module.functions[original].clone();
        if let Some(site) = site {
            (function.name, function.origin) = (site.name.clone(), site.origin.clone());
        }
        let trace = &*activation.trace;
        let name_of = |base| typed.recovery.graph.layouts[typed.recovery.layout(at, base)].name.clone();
        let names = trace.bases.iter().filter_map(|(base, &(value, _))| Some((value, name_of(base)?))).collect();
        let description = site.map(|site| site.description.clone()).unwrap_or_default();
        let routine = Routine {
            original,
            is_kernel: activation.caller.is_some(),
            description,
            parameters: Vec::new(),
            names,
            hidden: Vec::new(),
            places: FxHashMap::default(),
        };
        let buffers =
            trace.bases.iter().filter(|(_, it)| matches!(it.1, Source::Buffer(_))).map(|(base, it)| (it.0, base));
        let (buffers, touches, callees) = (buffers.collect(), trace.touches.iter(), activation.callees.iter());
        Self {
            typed,
            survey,
            at,
            trace,
            function,
            routine,
            numbers: FxHashMap::default(),
            arenas: FxHashMap::default(),
            buffers,
            touches,
            callees,
        }
    }

    fn finish(mut self) -> (Function, Routine) {
        self.describe_parameters();
        let mut body = std::mem::take(&mut self.function.body);
        self.block(&mut body);
        // A number that is always the same need not be passed.
        for (param, parameter) in self.function.params.iter_mut().zip(&self.routine.parameters) {
            if self.function.types[*param] == Type::I64 && parameter.range.0 == parameter.range.1 {
                let fixed = std::mem::replace(param, self.function.types.push(Type::I64));
                body.statements.insert(0, Statement::Let(fixed, Expr::Const(parameter.range.0 as u64)));
            }
        }
        (Function { body, ..self.function }, self.routine)
    }

    fn describe_parameters(&mut self) {
        let (survey, typed) = (self.survey, self.typed);
        let (roots, site) = (survey.subject.roots.get(&self.routine.original), survey.site(self.at));
        for (number, given) in survey.activations[self.at].invocation.given.iter().enumerate() {
            let (root, param) = (roots.and_then(|roots| roots.get(number)), self.function.params[number]);
            let name =
                root.map(|it| &it.0).or_else(|| Some(&site?.claims.get(number)?.name)).cloned().unwrap_or_default();
            let base = self.trace.bases.iter().find(|(_, it)| it.0 == param).map(|it| it.0);
            let target = base
                .filter(|_| root.is_some_and(|it| !matches!(it.1, Root::Table | Root::Other)))
                .and_then(|it| typed.type_of(self.at, it));
            self.routine.parameters.push(Parameter {
                number,
                name,
                root: root.map(|it| it.1),
                target,
                range: given.range,
            });
        }
        let Some((caller, _)) = survey.call_of(self.at) else {
            return self.arenas.extend(arenas(survey, self.at).map(|base| (base, self.trace.bases[base].0)));
        };
        for (at, base) in arenas(survey, caller).enumerate() {
            let (value, (name, root)) =
                (self.function.types.push(Type::PTR), survey.root(caller, base).expect("it is one"));
            let parameter = Parameter {
                number: at,
                name: name.clone(),
                root: Some(*root),
                target: typed.type_of(caller, base),
                range: (0, 0),
            };
            self.function.params.insert(at, value);
            self.routine.parameters.insert(at, parameter);
            self.arenas.insert(base, value);
        }
    }

    fn block(&mut self, block: &mut Block) {
        for mut statement in std::mem::take(&mut block.statements) {
            match &mut statement {
                Statement::Load(_, access) | Statement::Store(_, access) => {
                    let touch = self.touches.next().expect("each access has been traced");
                    if let Some(expr) = self.access(touch) {
                        let pointer = self.function.types.push(Type::PTR);
                        block.statements.push(Statement::Let(pointer, expr));
                        *access = Access { pointer, offset: 0, ..*access };
                    }
                }
                Statement::Let(value, expr) if let Some(&base) = self.buffers.get(value) => {
                    *expr = self.buffer(base, expr)
                }
                Statement::Launch { host, kernel, arguments, tasks, .. } => {
                    // A plain call needs no host.
                    if tasks.is_none() {
                        *host = self.function.types.push(Type::PTR);
                        block.statements.push(Statement::Let(*host, Expr::Const(0)));
                    }
                    let callee = *self.callees.next().expect("each launch has been traced");
                    *kernel = FunctionId::new(callee);
                    if self.survey.call_of(callee).is_some() {
                        arguments.splice(..0, arenas(self.survey, self.at).map(|base| self.arenas[&base]));
                    }
                }
                _ => statement.blocks_mut().for_each(|block| self.block(block)),
            }
            block.statements.push(statement);
        }
    }

    fn buffer(&mut self, base: Base, address: &Expr) -> Expr {
        if let Some((anchor, place)) = self.fixed_place(self.at, base) {
            return self.hidden(anchor, place).expect("a fixed place has no variables");
        }
        let &Expr::Offset(arena, bytes) = address else { unreachable!("a buffer lies at an offset") };
        self.routine.hidden.push(None);
        Expr::Opaque(Opaque::hidden(self.routine.hidden.len() - 1), [arena, bytes].into())
    }

    /// For a buffer that is a member of an arena's struct, and for a parameter that is always given that buffer.
    fn fixed_place(&self, activation: usize, base: Base) -> Option<(Value, Place)> {
        if let Some((caller, address)) = self.survey.argument(activation, base) {
            return (address.known() == Some(0)).then(|| self.fixed_place(caller, address.base))?;
        }
        let Source::Buffer(address) = self.survey.source(activation, base) else { return None };
        let (&anchor, target) = (self.arenas.get(&address.base)?, self.typed.type_of(activation, address.base)?);
        let wanted = Wanted::Type(self.typed.type_of(activation, base)?);
        let Path { steps, end, .. } = self.exact_path(target, &Offset::fixed(address.known()?), wanted)?;
        Some((anchor, Place { target, steps, end, is_access: false, follows_loops: true }))
    }

    fn exact_path(&self, ty: TypeId, offset: &Offset, wanted: Wanted) -> Option<Path> {
        Some(self.typed.types.best_path(ty, offset, wanted)).filter(Path::is_exact)
    }

    fn access(&mut self, touch: &Touch) -> Option<Expr> {
        let (base, offset) = (touch.address.base, touch.address.offset.as_ref().filter(|_| touch.lanes == 1)?);
        let ty = self.typed.type_of(self.at, base)?;
        let Path { mut steps, end, .. } = self.exact_path(ty, offset, Wanted::Primitive(touch.primitive))?;
        let is_declared = matches!(self.survey.root(self.at, base), Some((_, Root::Declared(..))));
        let (anchor, target) = if let Some((anchor, buffer)) = self.fixed_place(self.at, base) {
            steps.splice(..0, buffer.steps);
            (anchor, buffer.target)
        } else if is_declared && !steps.is_empty() {
            (self.trace.bases[base].0, ty)
        } else if is_declared || self.typed.has_one_element_type(self.at, base) {
            // Of a union of arrays, the pointer is to the elements of the one that was chosen.
            steps.retain(|step| matches!(step, Step::Index(..)));
            steps.extend(steps.is_empty().then(|| Step::Index(end, Form::constant(0))));
            let Step::Index(element, _) = steps[0] else { unreachable!("only indices are left") };
            (self.trace.bases[base].0, element)
        } else {
            return None;
        };
        self.hidden(anchor, Place { target, steps, end, is_access: true, follows_loops: true })
    }

    /// `None` if an index needs a variable that no value stands for.
    fn hidden(&mut self, anchor: Value, mut place: Place) -> Option<Expr> {
        let (mut operands, mut is_complete, mut follows_loops) = (vec![anchor], true, true);
        let mut position = |number: u32| {
            let variable = &self.trace.variables[number as usize];
            is_complete &= variable.value.is_some();
            follows_loops &= variable.role != Role::Data && !variable.is_tested;
            operands.push(variable.value.unwrap_or(anchor));
            operands.len() as u32 - 1
        };
        place.indices_mut().for_each(|index| index.renumber(&mut position));
        place.follows_loops = follows_loops;
        let number = *self.numbers.entry(place).or_insert_with_key(|place| {
            self.routine.hidden.push(Some(place.clone()));
            self.routine.hidden.len() - 1
        });
        is_complete.then(|| Expr::Opaque(Opaque::hidden(number), operands.into()))
    }
}
