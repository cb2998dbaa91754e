//! How a function uses its values, which decides what gets a variable and what type each pointer has.

use cranelift_entity::SecondaryMap;
use vitric_kernel::{Block, Expr, Function, Statement, Value};
use vitric_recover::{Routine, TypeId};

#[derive(Clone, Default)]
pub struct Use {
    /// The number of the block that defines it.
    home: usize,
    count: usize,
    /// In another block, or in a place, which is spelled out at each of its own uses.
    is_distant: bool,
    /// For a pointer: what its first place takes it to point to.
    pub target: Option<TypeId>,
    /// For a pointer: it is used for more than to load, to compare and to hand to other functions.
    pub may_write: bool,
}

impl Use {
    /// Whether its expression can stand where it is used.
    pub fn is_single(&self) -> bool {
        self.count == 1 && !self.is_distant
    }

    pub fn is_unused(&self) -> bool {
        self.count == 0
    }
}

pub fn uses(function: &Function, routine: &Routine) -> SecondaryMap<Value, Use> {
    let mut finder = Finder { routine, uses: SecondaryMap::new(), blocks: 0 };
    finder.block(&function.body, None);
    finder.uses
}

struct Finder<'a> {
    routine: &'a Routine,
    uses: SecondaryMap<Value, Use>,
    blocks: usize,
}

impl Finder<'_> {
    fn block(&mut self, block: &Block, owner: Option<&Statement>) {
        self.blocks += 1;
        let here = self.blocks;
        if let Some(counted @ Statement::For { .. }) = owner {
            counted.for_each_loop_value(|value| self.uses[value].home = here);
        }
        for statement in &block.statements {
            match statement {
                Statement::Let(value, Expr::Opaque(_, operands))
                    if let Some((anchor, place)) = self.routine.places.get(value) =>
                {
                    operands.iter().for_each(|&operand| self.note(operand, usize::MAX));
                    self.uses[*anchor].target.get_or_insert(place.target);
                }
                _ => statement.for_each_operand(|operand| {
                    self.note(operand, here);
                    let anchor = self.routine.places.get(&operand).map_or(operand, |it| it.0);
                    self.uses[anchor].may_write |=
                        !only_reads(statement) || anchor != operand && !matches!(statement, Statement::Load(..));
                }),
            }
            statement.blocks().for_each(|inner| self.block(inner, Some(statement)));
            statement.for_each_result(|value| self.uses[value].home = here);
        }
        for &value in &block.yields {
            self.note(value, here);
            self.uses[value].may_write = true;
        }
    }

    fn note(&mut self, value: Value, block: usize) {
        let it = &mut self.uses[value];
        it.count += 1;
        it.is_distant |= it.home != block;
    }
}

fn only_reads(statement: &Statement) -> bool {
    matches!(statement, Statement::Load(..) | Statement::Let(_, Expr::Compare(..)) | Statement::Launch { .. })
}
