//! How each value is read, and which can stay on the operand stack instead of taking a local.

use cranelift_entity::{EntitySet, SecondaryMap};
use vitric_kernel::{Binary, Block, Expr, Function, Statement, Value};

/// It bounds the writer's recursion.
const MOST_INLINED: usize = 24;

pub struct Usage<'a> {
    function: &'a Function,
    pub definitions: SecondaryMap<Value, Option<&'a Statement>>,
    pub uses: SecondaryMap<Value, u32>,
    /// Those that are read as more than a shift's constant count.
    pub needed: EntitySet<Value>,
    /// Those that are computed where they are read.
    pub inlined: EntitySet<Value>,
}

impl<'a> Usage<'a> {
    pub fn new(function: &'a Function) -> Self {
        let (definitions, uses) = (SecondaryMap::new(), SecondaryMap::new());
        let mut usage = Self { function, definitions, uses, needed: EntitySet::new(), inlined: EntitySet::new() };
        usage.count(&function.body);
        usage.inline(&function.body);
        usage
    }

    pub fn expr(&self, value: Value) -> Option<&'a Expr> {
        if let Statement::Let(_, expr) = self.definitions[value]? { Some(expr) } else { None }
    }

    /// The bits in each lane.
    pub fn constant(&self, value: Value) -> Option<u64> {
        if let Expr::Const(bits) = *self.expr(value)? { Some(bits) } else { None }
    }

    /// Whether it is written out at each use.
    pub fn is_immediate(&self, value: Value) -> bool {
        !self.function.types[value].is_vector() && self.constant(value).is_some()
    }

    fn count(&mut self, block: &'a Block) {
        for statement in &block.statements {
            statement.for_each_operand(|operand| self.uses[operand] += 1);
            match *statement {
                Statement::Let(_, Expr::Binary(op, a, count)) if is_shift(op) && self.constant(count).is_some() => {
                    self.needed.insert(a);
                }
                Statement::Prefetch { .. } => {}
                _ => statement.for_each_operand(|operand| _ = self.needed.insert(operand)),
            }
            if let Statement::Let(value, _) | Statement::Load(value, _) = *statement {
                self.definitions[value] = Some(statement);
            }
            statement.blocks().for_each(|inner| self.count(inner));
        }
        block.yields.iter().for_each(|&value| self.uses[value] += 1);
        self.needed.extend(block.yields.iter().copied());
    }

    /// Only what comes right before its one reader moves, so an engine sees the work in the order that was chosen.
    fn inline(&mut self, block: &Block) {
        let (mut wanted, mut length) = (Vec::new(), 0);
        for statement in block.statements.iter().rev() {
            match *statement {
                Statement::Let(value, _) if self.is_immediate(value) => continue,
                Statement::Let(value, _) | Statement::Load(value, _)
                    if self.uses[value] == 1 && length < MOST_INLINED && wanted.contains(&value) =>
                {
                    self.inlined.insert(value);
                    length += 1;
                }
                _ => (wanted, length) = (Vec::new(), 0),
            }
            // A loop reads its end on each trip.
            if !statement.is_loop() {
                statement.for_each_operand(|operand| wanted.push(operand));
            }
            statement.blocks().for_each(|inner| self.inline(inner));
        }
    }
}

pub fn is_shift(op: Binary) -> bool {
    matches!(op, Binary::ShiftLeft | Binary::ShiftRight | Binary::ShiftRightUnsigned)
}
