//! What the functions of one file share: their heads, the helpers, and the weights that are built in.

use std::io::{self, Write};

use cranelift_entity::PrimaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use vitric_kernel::{FunctionId, Statement, Type};
use vitric_recover::{Listing, Parameter, Root, Step, TypeId};

use super::code::Pointer;
use super::data::Constant;
use super::function;
use super::helpers::Helpers;
use super::uses::uses;
use crate::Weights;
use crate::text::commented;

const LINE: usize = 114;

/// All that a caller needs to know of a function.
#[derive(Clone)]
pub struct Head {
    pub name: String,
    pub parameters: Vec<Passed>,
    pub can_fail: bool,
}

#[derive(Clone)]
pub struct Passed {
    /// Its place among the parameters in kernel IR.
    pub at: usize,
    pub pointer: Pointer,
    /// What its caller calls it.
    pub hint: Option<String>,
}

pub struct File<'a> {
    pub listing: &'a Listing,
    pub heads: PrimaryMap<FunctionId, Head>,
    pub helpers: Helpers,
    /// The original functions that run plans.
    pub plans: Vec<FunctionId>,
    /// Names for variables, by the expressions that they hold.
    pub hints: FxHashMap<String, String>,
    /// Otherwise they are in a file of their own.
    has_weights: bool,
    /// The weights that have been named, each with its offset.
    tables: Vec<(String, i64, TypeId)>,
    globals: FxHashSet<String>,
}

impl<'a> File<'a> {
    /// `taken` are the names that the header declares.
    pub fn new(listing: &'a Listing, has_weights: bool, taken: impl IntoIterator<Item = String>) -> Self {
        let globals = taken.into_iter().chain([function::STATUS.into()]).collect();
        let mut file = Self {
            listing,
            heads: PrimaryMap::new(),
            helpers: Helpers::default(),
            plans: Vec::new(),
            hints: FxHashMap::default(),
            has_weights,
            tables: Vec::new(),
            globals,
        };
        for id in listing.module.functions.keys() {
            let head = file.head(id);
            file.heads.push(head);
        }
        file
    }

    fn head(&mut self, id: FunctionId) -> Head {
        let (function, routine) = (&self.listing.module.functions[id], &self.listing.routines[id]);
        let uses = uses(function, routine);
        let passed = |(at, parameter): (usize, &Parameter)| {
            let value = function.params[at];
            let is_const = match parameter.root {
                Some(Root::Memory(_)) => false,
                Some(Root::Constants(_)) => true,
                _ => function.types[value] == Type::PTR && self.is_only_read(id, at),
            };
            Passed { at, pointer: Pointer { target: parameter.target.or(uses[value].target), is_const }, hint: None }
        };
        let parameters =
            routine.parameters.iter().enumerate().filter(|it| !self.is_built_in(it.1)).map(passed).collect();
        Head { name: self.global(&function.name), parameters, can_fail: self.can_fail(id) }
    }

    /// Nothing is written through the parameter, here or in the functions that it is handed to.
    fn is_only_read(&self, id: FunctionId, at: usize) -> bool {
        let (function, mut is_read) = (&self.listing.module.functions[id], true);
        function.body.walk(&mut |statement| {
            if let Statement::Launch { kernel, arguments, .. } = statement {
                let mut places = (0..arguments.len()).filter(|&place| arguments[place] == function.params[at]);
                is_read &= places.all(|place| self.is_only_read(*kernel, place));
            }
        });
        is_read && !uses(function, &self.listing.routines[id])[function.params[at]].may_write
    }

    fn can_fail(&self, id: FunctionId) -> bool {
        let mut can_fail = false;
        self.listing.module.functions[id].body.walk(&mut |statement| match statement {
            Statement::Check { .. } => can_fail = true,
            Statement::Launch { kernel, .. } => can_fail = can_fail || self.can_fail(*kernel),
            _ => {}
        });
        can_fail
    }

    fn global(&mut self, stem: &str) -> String {
        let mut candidates = [stem.to_owned()].into_iter().chain((2..).map(|number| format!("{stem}_{number}")));
        let is_free = |name: &String| !self.globals.contains(name) && !Helpers::is_taken(name);
        let name = candidates.find(is_free).unwrap_or_default();
        self.globals.insert(name.clone());
        name
    }

    pub fn is_taken(&self, name: &str) -> bool {
        self.globals.contains(name) || Helpers::is_taken(name)
    }

    /// Weights inside the file are arrays of their own, so no pointer to them is passed around.
    pub fn is_built_in(&self, parameter: &Parameter) -> bool {
        self.has_weights && matches!(parameter.root, Some(Root::Constants(_)))
    }

    /// The name of the built-in array that a path leads to. The steps as far as that are taken off.
    pub fn table(&mut self, steps: &mut &[Step]) -> String {
        let (types, mut offset) = (&self.listing.types, 0);
        while let Some(&Step::Field(record, number)) = steps.split_off_first() {
            let field = &types.fields(record)[number];
            offset += field.offset;
            if !field.is_buffer {
                continue;
            }
            if let Some((name, ..)) = self.tables.iter().find(|it| it.1 == offset && types.are_alike(it.2, field.ty)) {
                return name.clone();
            }
            let name = self.global(&field.name);
            self.tables.push((name.clone(), offset, field.ty));
            return name;
        }
        unreachable!("each weight is a buffer")
    }

    /// The functions that the first `entries` need, each ahead of its callers.
    pub fn functions(&mut self, entries: usize) -> String {
        let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
        self.listing.module.functions.keys().take(entries).for_each(|id| self.callees_first(id, &mut seen, &mut order));
        // A variable must not hide an array that is named only later.
        for (_, place) in order.iter().flat_map(|&id| self.built_in_places(id)).collect::<Vec<_>>() {
            self.table(&mut &place.steps[..]);
        }
        // Callers are printed first, since they lend their callees the names of their arguments.
        let texts = Vec::from_iter(order.into_iter().rev().map(|id| function::print(self, id)));
        Vec::from_iter(texts.into_iter().rev()).join("\n")
    }

    fn built_in_places(&self, id: FunctionId) -> Vec<&'a (vitric_kernel::Value, vitric_recover::Place)> {
        let (function, routine) = (&self.listing.module.functions[id], &self.listing.routines[id]);
        let weights = function.params.iter().zip(&routine.parameters).find(|it| self.is_built_in(it.1)).map(|it| *it.0);
        let mut places = Vec::new();
        function.body.walk(&mut |statement| {
            statement
                .for_each_result(|value| places.extend(routine.places.get(&value).filter(|it| Some(it.0) == weights)));
        });
        places
    }

    fn callees_first(&self, id: FunctionId, seen: &mut FxHashSet<FunctionId>, order: &mut Vec<FunctionId>) {
        if seen.insert(id) {
            self.listing.module.functions[id].body.walk(&mut |statement| {
                if let Statement::Launch { kernel, .. } = statement {
                    self.callees_first(*kernel, seen, order);
                }
            });
            order.push(id);
        }
    }

    /// The structs that functions point to.
    pub fn structs(&self) -> String {
        let is_passed =
            |ty: &&TypeId| self.heads.values().flat_map(|it| &it.parameters).any(|it| it.pointer.target == Some(**ty));
        self.listing.structs.iter().filter(is_passed).map(|&ty| self.listing.types.define(ty) + "\n\n").collect()
    }

    /// Writes the built-in arrays ahead of the functions. Gives the numbers of the long ones, which it only declares.
    pub fn declare_tables(&self, weights: &mut Weights, out: &mut dyn Write) -> io::Result<Vec<usize>> {
        let mut postponed = Vec::new();
        for number in 0..self.tables.len() {
            self.with_table(number, weights, |head, constant| match constant.on_one_line() {
                Some(values) => writeln!(out, "{head} = {values};"),
                None if constant.types.fields(constant.ty).is_empty() => {
                    postponed.push(number);
                    writeln!(out, "{head};")
                }
                // A union without a name cannot be declared twice.
                None => define(head, constant, out),
            })?;
        }
        if !self.tables.is_empty() {
            writeln!(out)?;
        }
        Ok(postponed)
    }

    pub fn define_table(&self, number: usize, weights: &mut Weights, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out)?;
        self.with_table(number, weights, |head, constant| define(head, constant, out))
    }

    fn with_table(
        &self,
        number: usize,
        weights: &mut Weights,
        write: impl FnOnce(&str, Constant<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        let (types, &(ref name, offset, ty)) = (&self.listing.types, &self.tables[number]);
        let bytes = &weights.read(offset as usize, types.size(ty).expect("a constant has a size") as usize)?;
        write(&format!("static const {}", types.declare(ty, name)), Constant { types, ty, bytes })
    }
}

fn define(head: &str, constant: Constant<'_>, out: &mut dyn Write) -> io::Result<()> {
    write!(out, "{head} = ")?;
    constant.write_lines(0, out)?;
    writeln!(out, ";")
}

/// Whole lines, or nothing for no text.
pub fn comment(text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in commented(text).split(' ').filter(|word| !word.is_empty()) {
        match lines.last_mut().filter(|line| line.len() + word.len() < LINE) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(word.into()),
        }
    }
    // At the end of a line, a backslash would join the next.
    lines.iter_mut().filter(|line| line.ends_with('\\')).for_each(|line| line.push('.'));
    if lines.is_empty() { String::new() } else { format!("/* {} */\n", lines.join("\n * ")) }
}
