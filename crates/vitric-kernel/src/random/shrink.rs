//! Cuts a failing module down to the statements that matter, and saves it.

use cranelift_entity::EntitySet;
use vitric_pass::Ir;

use super::Case;
use crate::{Block, Expr, HostCall, Module, Statement, Value};

impl Case {
    /// Panics if `fault` finds one in the case's module, with the name of a file that holds the least of it that fails.
    /// `fault` sees only modules that the case's memory suits.
    pub fn check(&self, fault: impl Fn(&Module) -> Option<String>) {
        if fault(&self.module).is_some() {
            let module = shrink(self.module.clone(), |module| fault(module).is_some());
            let path = std::env::temp_dir().join(format!("vitric-random-{}.kernel", self.seed));
            std::fs::write(&path, module.to_string()).expect("the temporary folder is writable");
            panic!("seed {}, saved as {}: {}\n{module}", self.seed, path.display(), fault(&module).unwrap_or_default());
        }
    }
}

/// Goes backward, so that a value's readers are gone before it is tried.
fn shrink(mut module: Module, fails: impl Fn(&Module) -> bool) -> Module {
    for id in module.functions.keys().rev() {
        let (mut count, mut fresh) = (0, EntitySet::new());
        survey(&module.functions[id].body, &mut count, &mut fresh);
        for number in (0..count).rev() {
            let mut smaller = module.clone();
            let removed = remove(&mut smaller.functions[id].body, &mut { number });
            if removed.is_some_and(|it| !initialises(&it, &fresh)) && smaller.verify().is_ok() && fails(&smaller) {
                module = smaller;
            }
        }
    }
    module
}

/// Counts the statements, and finds the pointers through which new memory gets its first contents.
fn survey(block: &Block, count: &mut usize, fresh: &mut EntitySet<Value>) {
    for statement in &block.statements {
        *count += 1;
        match statement {
            Statement::Let(pointer, Expr::Slot(_))
            | Statement::Host { call: HostCall::Allocate { result: pointer, .. }, .. } => fresh.extend([*pointer]),
            Statement::For { body, .. } => {
                if let Some(&Statement::Let(pointer, Expr::Offset(slot, _))) = body.statements.first() {
                    fresh.extend(fresh.contains(slot).then_some(pointer));
                }
            }
            _ => {}
        }
        statement.blocks().for_each(|inner| survey(inner, count, fresh));
    }
}

fn initialises(statement: &Statement, fresh: &EntitySet<Value>) -> bool {
    matches!(statement, Statement::Store(_, access) if fresh.contains(access.pointer))
        || statement.blocks().flat_map(|block| &block.statements).any(|inner| initialises(inner, fresh))
}

/// Takes out the statement that `skipped` others come before, in the order of the text.
fn remove(block: &mut Block, skipped: &mut usize) -> Option<Statement> {
    for position in 0..block.statements.len() {
        let Some(rest) = skipped.checked_sub(1) else { return Some(block.statements.remove(position)) };
        *skipped = rest;
        if let Some(removed) = block.statements[position].blocks_mut().find_map(|inner| remove(inner, skipped)) {
            return Some(removed);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_shrinks_to_little_more_than_its_fault() {
        let has_fault = |module: &Module| module.to_string().contains("mul_add");
        let lines = |module: &Module| module.to_string().lines().count();
        let large = (0..).map(|seed| Case::new(seed, 8).module).find(|it| has_fault(it) && lines(it) > 300).unwrap();
        let small = shrink(large.clone(), has_fault);
        assert!(has_fault(&small) && lines(&small) * 4 < lines(&large), "{small}");
    }
}
