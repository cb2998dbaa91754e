//! What the passes that walk forward share: replacing values, looking up definitions, and rebuilding blocks.

use cranelift_entity::{PrimaryMap, SecondaryMap, packed_option::PackedOption};

use crate::{Block, Expr, Function, Statement, Type, Value};

/// Values that other values now stand for. A replacement is never itself replaced later.
#[derive(Default)]
pub(super) struct Replacements(SecondaryMap<Value, PackedOption<Value>>);

impl Replacements {
    pub(super) fn insert(&mut self, old: Value, new: Value) {
        self.0[old] = new.into();
    }

    #[inline]
    fn update(&self, value: &mut Value) {
        if let Some(new) = self.0[*value].expand() {
            *value = new;
        }
    }

    #[inline]
    pub(super) fn update_operands(&self, statement: &mut Statement) {
        statement.for_each_operand_mut(|value| self.update(value));
    }

    pub(super) fn update_yields(&self, block: &mut Block) {
        block.yields.iter_mut().for_each(|value| self.update(value));
    }
}

/// A pass that sees each statement once, after its operands have been replaced.
pub(super) trait Rewrite: Sized {
    /// Whatever is to remain must be handed to the editor, and so must nested blocks.
    fn statement(&mut self, editor: &mut Editor, statement: Statement);

    /// Sees what a block yields, while statements can still be added to it.
    fn yields(&mut self, _: &mut Editor, _: &mut [Value]) {}
}

pub(super) struct Editor<'a> {
    pub(super) types: &'a mut PrimaryMap<Value, Type>,
    pub(super) changes: usize,
    replacements: Replacements,
    definitions: Vec<Option<Expr>>,
    /// The block that is being rebuilt.
    statements: Vec<Statement>,
}

impl Editor<'_> {
    /// Returns the number of changes.
    pub(super) fn run(function: &mut Function, rewrite: &mut impl Rewrite) -> usize {
        let definitions = vec![None; function.types.len()];
        let mut editor = Editor {
            types: &mut function.types,
            changes: 0,
            replacements: Replacements::default(),
            definitions,
            statements: Vec::new(),
        };
        editor.block(rewrite, &mut function.body);
        editor.changes
    }

    pub(super) fn block(&mut self, rewrite: &mut impl Rewrite, block: &mut Block) {
        let outer = std::mem::replace(&mut self.statements, Vec::with_capacity(block.statements.len()));
        self.splice(rewrite, block);
        block.statements = std::mem::replace(&mut self.statements, outer);
    }

    /// Moves a block's statements into the current one, and leaves it only its yields.
    pub(super) fn splice(&mut self, rewrite: &mut impl Rewrite, block: &mut Block) {
        for mut statement in std::mem::take(&mut block.statements) {
            self.replacements.update_operands(&mut statement);
            rewrite.statement(self, statement);
        }
        self.replacements.update_yields(block);
        rewrite.yields(self, &mut block.yields);
    }

    /// Keeps a statement, once its blocks have been rewritten.
    #[inline]
    pub(super) fn descend(&mut self, rewrite: &mut impl Rewrite, mut statement: Statement) {
        statement.blocks_mut().for_each(|block| self.block(rewrite, block));
        self.keep(statement);
    }

    #[inline]
    pub(super) fn keep(&mut self, statement: Statement) {
        if let Statement::Let(value, expr) = &statement {
            self.definitions[value.as_u32() as usize] = Some(expr.clone());
        }
        self.statements.push(statement);
    }

    pub(super) fn replace(&mut self, old: Value, new: Value) {
        self.replacements.insert(old, new);
    }

    pub(super) fn define(&mut self, ty: Type, expr: Expr) -> Value {
        let value = self.types.push(ty);
        self.definitions.push(None);
        self.keep(Statement::Let(value, expr));
        value
    }

    #[inline]
    pub(super) fn definition(&self, value: Value) -> Option<&Expr> {
        self.definitions[value.as_u32() as usize].as_ref()
    }

    #[inline]
    pub(super) fn constant(&self, value: Value) -> Option<u64> {
        if let Some(&Expr::Const(bits)) = self.definition(value) { Some(bits) } else { None }
    }
}
