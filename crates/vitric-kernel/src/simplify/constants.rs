//! Evaluates operations on constants, and settles accesses to all lanes or to none.

use super::editor::{Editor, Rewrite};
use crate::{Expr, Function, Statement, Type, evaluate};

pub(super) fn run(function: &mut Function) -> usize {
    Editor::run(function, &mut Constants)
}

struct Constants;

impl Rewrite for Constants {
    fn statement(&mut self, editor: &mut Editor, mut statement: Statement) {
        if fold(editor, &mut statement) {
            editor.descend(self, statement);
        }
    }
}

/// Returns whether anything is left of the statement. Passes that uncover constants call this as they go, so that a
/// chain of consequences does not take a round for each link.
#[inline]
pub(super) fn fold(editor: &mut Editor, statement: &mut Statement) -> bool {
    match statement {
        Statement::Let(_, Expr::Const(_)) => return true,
        Statement::Let(value, expr) => {
            let Some(bits) = value_of(editor, editor.types[*value], expr) else { return true };
            *expr = Expr::Const(bits);
        }
        Statement::Load(value, access) | Statement::Store(value, access) => {
            let value = *value;
            match access.count.and_then(|count| editor.constant(count)) {
                Some(count) if count == editor.types[value].lanes.into() => access.count = None,
                Some(0) if matches!(statement, Statement::Load(..)) => {
                    *statement = Statement::Let(value, Expr::Const(0))
                }
                Some(0) => {
                    editor.changes += 1;
                    return false;
                }
                _ => return true,
            }
        }
        _ => return true,
    }
    editor.changes += 1;
    true
}

/// The bits in every lane of `expr`, where they are known and all the same.
#[inline]
pub(super) fn value_of(editor: &Editor, ty: Type, expr: &Expr) -> Option<u64> {
    let mut is_known = true;
    expr.for_each_operand(|operand| is_known &= editor.constant(operand).is_some());
    if !is_known {
        return None;
    }
    let lane =
        |lane| evaluate::lane(expr, ty.scalar, lane, editor.types, |operand, _| editor.constant(operand).unwrap_or(0));
    let lanes_may_differ = matches!(expr, Expr::Pack(_) | Expr::LaneNumbers | Expr::Shuffle(..) | Expr::Doubles(..));
    lane(0).filter(|&first| !lanes_may_differ || (1..ty.lanes.into()).all(|other| lane(other) == Some(first)))
}
