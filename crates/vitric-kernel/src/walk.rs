//! The operands, results and blocks of a statement, for code that treats all statements alike.

use crate::{Access, Block, Carried, Collective, Expr, HostCall, Matrix, Statement, Value};

/// One body serves both shared and mutable references, through default binding modes.
macro_rules! visit_expr {
    ($expr:expr, $visit:ident) => {
        match $expr {
            Expr::Const(_) | Expr::Slot(_) | Expr::LaneNumbers => {}
            Expr::Unary(_, a) | Expr::Convert(_, a) | Expr::Splat(a) | Expr::Extract(a, _) | Expr::Fold(_, a) => {
                $visit(a)
            }
            Expr::Binary(_, a, b)
            | Expr::Compare(_, a, b)
            | Expr::Offset(a, b)
            | Expr::SignBytes(a, b)
            | Expr::Shuffle(_, a, b)
            | Expr::Permute(a, b) => {
                $visit(a);
                $visit(b);
            }
            Expr::MulAdd(a, b, c)
            | Expr::DotPairs(a, b, c)
            | Expr::DotQuads(_, a, b, c)
            | Expr::DotBytes(a, b, c)
            | Expr::Select(a, b, c) => {
                $visit(a);
                $visit(b);
                $visit(c);
            }
            Expr::Pack(list) | Expr::Doubles(_, list) | Expr::Opaque(_, list) => list.into_iter().for_each($visit),
        }
    };
}

macro_rules! visit_statement {
    ($statement:expr, $visit:ident) => {
        match $statement {
            Statement::Let(_, expr) => visit_expr!(expr, $visit),
            Statement::Load(_, Access { pointer, count, .. }) => {
                $visit(pointer);
                count.into_iter().for_each($visit);
            }
            Statement::Store(value, Access { pointer, count, .. }) => {
                $visit(value);
                $visit(pointer);
                count.into_iter().for_each($visit);
            }
            Statement::Prefetch { pointer, .. } => $visit(pointer),
            Statement::For { start, end, carried, .. } => {
                $visit(start);
                $visit(end);
                carried.into_iter().for_each(|Carried { initial, .. }| $visit(initial));
            }
            Statement::While { carried, .. } => carried.into_iter().for_each(|Carried { initial, .. }| $visit(initial)),
            Statement::If { condition, .. } | Statement::Check { condition, .. } => $visit(condition),
            Statement::Launch { host, arguments, tasks, .. } => {
                $visit(host);
                arguments.into_iter().chain(tasks).for_each($visit);
            }
            Statement::Host { host, call } => {
                $visit(host);
                match call {
                    HostCall::Allocate { previous, bytes, .. } => [previous, bytes].into_iter().for_each($visit),
                    HostCall::Free { block: only } | HostCall::Request { words: only, .. } => $visit(only),
                    HostCall::Clock { .. } => {}
                }
            }
            Statement::Collective(collective) => match collective {
                Collective::Barrier => {}
                Collective::Exchange { value, .. } => $visit(value),
                Collective::MultiplyMatrices { left, right, .. } => {
                    [left, right].into_iter().for_each(|Matrix { pointer, .. }| $visit(pointer))
                }
                Collective::StoreMatrix { to: Matrix { pointer, .. }, .. } => $visit(pointer),
            },
        }
    };
}

macro_rules! blocks {
    ($statement:expr) => {{
        let (first, second) = match $statement {
            Statement::For { body, .. } => (Some(body), None),
            Statement::While { test, body, .. } => (Some(test), Some(body)),
            Statement::If { then, otherwise, .. } => (Some(then), Some(otherwise)),
            _ => (None, None),
        };
        first.into_iter().chain(second)
    }};
}

impl Expr {
    pub fn for_each_operand(&self, mut visit: impl FnMut(Value)) {
        let mut visit = |value: &Value| visit(*value);
        visit_expr!(self, visit)
    }

    pub fn for_each_operand_mut(&mut self, mut visit: impl FnMut(&mut Value)) {
        visit_expr!(self, visit)
    }
}

impl Statement {
    /// Visits what the statement itself reads, and nothing inside its blocks.
    pub fn for_each_operand(&self, mut visit: impl FnMut(Value)) {
        let mut visit = |value: &Value| visit(*value);
        visit_statement!(self, visit)
    }

    pub fn for_each_operand_mut(&mut self, mut visit: impl FnMut(&mut Value)) {
        visit_statement!(self, visit)
    }

    /// Visits the values that the statement defines for those after it.
    pub fn for_each_result(&self, mut visit: impl FnMut(Value)) {
        match self {
            Statement::Let(result, _)
            | Statement::Load(result, _)
            | Statement::Collective(Collective::Exchange { result, .. })
            | Statement::Host { call: HostCall::Allocate { result, .. } | HostCall::Clock { result }, .. }
            | Statement::Host { call: HostCall::Request { result, .. }, .. } => visit(*result),
            Statement::For { carried, .. } | Statement::While { carried, .. } => {
                carried.iter().for_each(|carried| visit(carried.result));
            }
            Statement::If { results, .. } => results.iter().copied().for_each(visit),
            Statement::Store(..)
            | Statement::Prefetch { .. }
            | Statement::Check { .. }
            | Statement::Launch { .. }
            | Statement::Collective(_)
            | Statement::Host { call: HostCall::Free { .. }, .. } => {}
        }
    }

    /// Visits the values that a loop defines for its own blocks.
    pub fn for_each_loop_value(&self, mut visit: impl FnMut(Value)) {
        if let Statement::For { index, .. } = self {
            visit(*index);
        }
        if let Statement::For { carried, .. } | Statement::While { carried, .. } = self {
            carried.iter().for_each(|carried| visit(carried.current));
        }
    }

    pub fn is_loop(&self) -> bool {
        matches!(self, Statement::For { .. } | Statement::While { .. })
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        blocks!(self)
    }

    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        blocks!(self)
    }
}

impl Block {
    /// Visits every statement at any depth, each before those that it holds.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Statement)) {
        for statement in &self.statements {
            visit(statement);
            statement.blocks().for_each(|block| block.walk(visit));
        }
    }

    /// The number of statements at any depth.
    pub fn statement_count(&self) -> usize {
        let mut count = 0;
        self.walk(&mut |_| count += 1);
        count
    }
}
