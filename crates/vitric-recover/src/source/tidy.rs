//! Passes that only a reader gains from.

use cranelift_entity::{EntitySet, PrimaryMap};
use rustc_hash::FxHashMap;
use vitric_kernel::{Binary, Block, Compare, Expr, Function, FunctionId, Statement, Type, Value};
use vitric_pass::Pass;

use super::Listing;
use crate::promote::each_statement;

/// Most of a kernel's buffers are now reached from the workspace or the weights.
pub fn drop_unused_parameters() -> Pass<'static, Listing> {
    Pass::new("drop-unused-parameters", |listing: &mut Listing, _| {
        let mut kept: PrimaryMap<FunctionId, Vec<bool>> = PrimaryMap::new();
        for (id, function) in &mut listing.module.functions {
            let used = used(function);
            kept.push(function.params.iter().map(|&param| used.contains(param)).collect());
            keep(&mut function.params, &kept[id]);
            keep(&mut listing.routines[id].parameters, &kept[id]);
        }
        for function in listing.module.functions.values_mut() {
            each_statement(&mut function.body, &mut |statement| {
                if let Statement::Launch { kernel, arguments, .. } = statement {
                    keep(arguments, &kept[*kernel]);
                }
            });
        }
        kept.values().flatten().any(|is_kept| !is_kept)
    })
}

/// A kernel may turn out to do nothing.
pub fn drop_idle_launches() -> Pass<'static, Listing> {
    fn sweep(block: &mut Block, idle: &EntitySet<FunctionId>) {
        block.statements.retain(|it| !matches!(it, Statement::Launch { kernel, .. } if idle.contains(*kernel)));
        block.statements.iter_mut().flat_map(Statement::blocks_mut).for_each(|inner| sweep(inner, idle));
    }
    Pass::new("drop-idle-launches", |listing: &mut Listing, _| {
        let (functions, mut idle) = (&mut listing.module.functions, EntitySet::new());
        idle.extend(functions.iter().filter(|(_, it)| it.body.statements.is_empty()).map(|(id, _)| id));
        functions.values_mut().fold(false, |changed, Function { body, .. }| {
            let before = body.statement_count();
            sweep(body, &idle);
            changed || body.statement_count() < before
        })
    })
}

fn keep<T>(items: &mut Vec<T>, marks: &[bool]) {
    let mut marks = marks.iter();
    items.retain(|_| marks.next() == Some(&true));
}

fn used(function: &Function) -> EntitySet<Value> {
    let mut used = EntitySet::new();
    function.body.walk(&mut |statement| {
        statement.for_each_operand(|value| _ = used.insert(value));
        used.extend(statement.blocks().flat_map(|block| &block.yields).copied());
    });
    used
}

/// Turns a `While` that only counts up to a limit into a `For`.
pub fn count_loops() -> Pass<'static, Listing> {
    Pass::new("count-loops", |listing: &mut Listing, _| {
        let mut changed = false;
        for function in listing.module.functions.values_mut() {
            let (used, mut definitions) = (used(function), FxHashMap::default());
            function.body.walk(&mut |statement| {
                if let Statement::Let(value, expr) = statement {
                    definitions.insert(*value, expr.clone());
                }
            });
            let types = &function.types;
            changed |=
                count(&mut function.body, &|value| types[value] == Type::I64 && !used.contains(value), &definitions);
        }
        changed
    })
}

fn count(block: &mut Block, is_spare: &impl Fn(Value) -> bool, definitions: &FxHashMap<Value, Expr>) -> bool {
    let mut changed = false;
    for mut statement in std::mem::take(&mut block.statements) {
        statement.blocks_mut().for_each(|inner| changed |= count(inner, is_spare, definitions));
        if let Statement::While { carried, test, body } = &mut statement
            && let [constants @ .., Statement::Let(going, Expr::Compare(Compare::Less, index, end))] =
                &test.statements[..]
            && constants.iter().all(|it| matches!(it, Statement::Let(_, Expr::Const(_))))
            && *going == test.yields[0]
            && carried.iter().all(|it| it.current != *end)
            && let Some(at) = carried.iter().position(|it| it.current == *index && is_spare(it.result))
            && let Some(&Expr::Binary(Binary::Add, counted, step)) = definitions.get(&body.yields[at])
            && (counted, definitions.get(&step)) == (*index, Some(&Expr::Const(1)))
        {
            block.statements.extend_from_slice(constants);
            let (index, start, end) = (*index, carried.remove(at).initial, *end);
            body.yields.remove(at);
            statement = Statement::For {
                index,
                start,
                end,
                step: 1,
                carried: std::mem::take(carried),
                body: std::mem::take(body),
            };
            changed = true;
        }
        block.statements.push(statement);
    }
    changed
}
