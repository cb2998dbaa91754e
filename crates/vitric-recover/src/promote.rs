//! Turns the words that a launching function keeps on its stack, such as trip counts and the pointers of loop state,
//! into values that loops carry and branches yield. Their ranges and their targets can then be followed.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use vitric_kernel::{Access, Block, Carried, Expr, Function, Statement, Type, Value};
use vitric_pass::{Counter, Pass};

use crate::Subject;

const PROMOTED: Counter = Counter::new("recover", "promoted_words", "Number of words on the stack that became values");

/// A slot's address, and an offset.
type Cell = (Value, i32);

pub fn promote_slots() -> Pass<'static, Subject> {
    Pass::new("promote-slots", |subject: &mut Subject, counters| {
        let functions = subject.module.functions.iter_mut().filter(|(id, _)| subject.roots.contains_key(id));
        let promoted = functions.map(|(_, function)| promote(function)).sum();
        counters.add(PROMOTED, promoted);
        promoted > 0
    })
    .required()
}

pub(crate) fn each_statement(block: &mut Block, visit: &mut impl FnMut(&mut Statement)) {
    for statement in &mut block.statements {
        visit(statement);
        statement.blocks_mut().for_each(|block| each_statement(block, visit));
    }
}

fn promote(function: &mut Function) -> usize {
    let cells = private_cells(function);
    let mut promotion = Promotion { types: &mut function.types, now: BTreeMap::new(), loaded: FxHashMap::default() };
    let mut zeros = Vec::new();
    for (&cell, &ty) in &cells {
        let zero = promotion.types.push(ty);
        zeros.push(Statement::Let(zero, Expr::Const(0)));
        promotion.now.insert(cell, zero);
    }
    promotion.block(&mut function.body);
    function.body.statements.splice(..0, zeros);
    cells.len()
}

/// The cells of those slots that are only ever loaded and stored, a whole word of one type at a time.
fn private_cells(function: &Function) -> BTreeMap<Cell, Type> {
    let (mut cells, mut slots, mut refused) = (BTreeMap::new(), BTreeSet::new(), BTreeSet::new());
    function.body.walk(&mut |statement| {
        refused.extend(statement.blocks().flat_map(|block| &block.yields));
        match *statement {
            Statement::Let(value, Expr::Slot(slot)) => _ = slots.insert((slot, value)),
            Statement::Load(value, access) | Statement::Store(value, access) => {
                let ty = function.types[value];
                let is_word = matches!(ty, Type::I64 | Type::PTR) && access.offset % 8 == 0;
                let is_alike = *cells.entry((access.pointer, access.offset)).or_insert(ty) == ty;
                refused.extend([value].into_iter().chain((!is_word || !is_alike).then_some(access.pointer)));
            }
            // A loop's results are its carried values as they were before the last test.
            Statement::While { ref test, .. } => refused.extend(stored(test).into_iter().map(|cell| cell.0)),
            _ => {}
        }
        if !matches!(statement, Statement::Load(..) | Statement::Store(..)) {
            statement.for_each_operand(|operand| _ = refused.insert(operand));
        }
    });
    let has_one_address = |&&(slot, _): &&(_, Value)| slots.iter().filter(|it| it.0 == slot).count() == 1;
    let private: BTreeSet<Value> = slots.iter().filter(has_one_address).map(|it| it.1).collect();
    cells.retain(|(pointer, _), _| private.contains(pointer) && !refused.contains(pointer));
    cells
}

fn stored(block: &Block) -> BTreeSet<Cell> {
    let mut cells = BTreeSet::new();
    block.walk(&mut |statement| {
        if let Statement::Store(_, access) = statement {
            cells.insert((access.pointer, access.offset));
        }
    });
    cells
}

struct Promotion<'a> {
    types: &'a mut PrimaryMap<Value, Type>,
    now: BTreeMap<Cell, Value>,
    /// What each load that is gone would have given.
    loaded: FxHashMap<Value, Value>,
}

impl Promotion<'_> {
    fn block(&mut self, block: &mut Block) {
        block.statements.retain_mut(|statement| {
            statement.for_each_operand_mut(|value| self.update(value));
            match *statement {
                Statement::Load(value, Access { pointer, offset, .. })
                    if let Some(&held) = self.now.get(&(pointer, offset)) =>
                {
                    self.loaded.insert(value, held);
                    false
                }
                Statement::Store(value, Access { pointer, offset, .. })
                    if let Some(held) = self.now.get_mut(&(pointer, offset)) =>
                {
                    *held = value;
                    false
                }
                _ => {
                    self.descend(statement);
                    true
                }
            }
        });
        block.yields.iter_mut().for_each(|value| self.update(value));
    }

    fn update(&self, value: &mut Value) {
        *value = self.loaded.get(value).copied().unwrap_or(*value);
    }

    fn descend(&mut self, statement: &mut Statement) {
        let changed: BTreeSet<Cell> =
            statement.blocks().flat_map(stored).filter(|it| self.now.contains_key(it)).collect();
        let before: Vec<Value> = changed.iter().map(|cell| self.now[cell]).collect();
        let mut fresh = || Vec::from_iter(before.iter().map(|&value| self.types.push(self.types[value])));
        let (after, current) = (fresh(), fresh());
        let carry = |at: usize| Carried { initial: before[at], current: current[at], result: after[at] };
        match statement {
            Statement::If { then, otherwise, results, .. } => {
                [then, otherwise].into_iter().for_each(|arm| self.enter(arm, &changed, &before));
                results.extend(after.iter().copied());
            }
            Statement::For { carried, body, .. } => {
                self.enter(body, &changed, &current);
                carried.extend((0..before.len()).map(carry));
            }
            Statement::While { carried, test, body } => {
                self.now.extend(changed.iter().copied().zip(current.iter().copied()));
                self.block(test);
                self.enter(body, &changed, &current);
                carried.extend((0..before.len()).map(carry));
            }
            _ => {}
        }
        self.now.extend(changed.into_iter().zip(after));
    }

    /// Rewrites a block in which the cells start with these values, and has it yield their last ones.
    fn enter(&mut self, block: &mut Block, cells: &BTreeSet<Cell>, values: &[Value]) {
        self.now.extend(cells.iter().copied().zip(values.iter().copied()));
        self.block(block);
        block.yields.extend(cells.iter().map(|cell| self.now[cell]));
    }
}
