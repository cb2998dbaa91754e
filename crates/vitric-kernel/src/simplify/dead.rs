//! Removes what no store, check, prefetch or call depends on: operations, loads, carried values, results, slots, and
//! whole loops and branches. Every `While` is taken to end.

use cranelift_entity::{PrimaryMap, SecondaryMap};

use crate::{Block, Carried, Expr, Function, Slot, Statement, Value, Values};

pub(super) fn run(function: &mut Function) -> usize {
    let mut marking = Marking { sources: vec![None; function.types.len()], wanted: Vec::new() };
    marking.survey(&function.body);
    let mut sweeping = Sweeping { is_live: marking.finish(), is_used: SecondaryMap::new(), removed: 0 };
    sweeping.block(&mut function.body);
    sweeping.removed + drop_slots(function, &sweeping.is_used)
}

fn has_effect(statement: &Statement) -> bool {
    match statement {
        Statement::Let(..) | Statement::Load(..) => false,
        Statement::For { .. } | Statement::While { .. } | Statement::If { .. } => false,
        Statement::Store(..) | Statement::Prefetch { .. } | Statement::Check { .. } => true,
        Statement::Launch { .. } | Statement::Host { .. } | Statement::Collective(_) => true,
    }
}

struct Marking<'a> {
    /// The statement that defines each value, and the value's place among its results.
    sources: Vec<Option<(&'a Statement, usize)>>,
    wanted: Vec<Value>,
}

impl<'a> Marking<'a> {
    /// Returns whether anything in the block has an effect.
    fn survey(&mut self, block: &'a Block) -> bool {
        let mut any = false;
        for statement in &block.statements {
            let mut place = 0;
            statement.for_each_result(|value| {
                self.sources[value.as_u32() as usize] = Some((statement, place));
                place += 1;
            });
            if let Statement::For { carried, .. } | Statement::While { carried, .. } = statement {
                for (place, carried) in carried.iter().enumerate() {
                    self.sources[carried.current.as_u32() as usize] = Some((statement, place));
                }
            }
            if statement.blocks().fold(has_effect(statement), |any, block| self.survey(block) | any) {
                self.want_to_run(statement);
                any = true;
            }
        }
        any
    }

    /// Wants what the statement needs whichever of its results are used.
    fn want_to_run(&mut self, statement: &Statement) {
        match statement {
            Statement::For { start, end, .. } => self.wanted.extend([*start, *end]),
            Statement::While { test, .. } => self.wanted.push(test.yields[0]),
            _ => statement.for_each_operand(|operand| self.wanted.push(operand)),
        }
    }

    fn finish(mut self) -> SecondaryMap<Value, bool> {
        let mut is_live = SecondaryMap::with_capacity(self.sources.len());
        while let Some(value) = self.wanted.pop() {
            is_live[value] = true;
            let Some((statement, place)) = self.sources[value.as_u32() as usize].take() else { continue };
            self.want_to_run(statement);
            match statement {
                Statement::For { carried, body, .. } | Statement::While { carried, body, .. } => {
                    let Carried { initial, result, .. } = carried[place];
                    self.wanted.extend([initial, result, body.yields[place]]);
                }
                _ => self.wanted.extend(statement.blocks().map(|block| block.yields[place])),
            }
        }
        is_live
    }
}

struct Sweeping {
    /// A carried value is live where its result is.
    is_live: SecondaryMap<Value, bool>,
    is_used: SecondaryMap<Slot, bool>,
    removed: usize,
}

impl Sweeping {
    /// Returns whether anything in the block has an effect.
    fn block(&mut self, block: &mut Block) -> bool {
        let (mut any, before) = (false, block.statements.len());
        block.statements.retain_mut(|statement| {
            self.drop_results(statement);
            let acts = has_effect(statement) | statement.blocks_mut().fold(false, |any, block| self.block(block) | any);
            let mut stays = acts;
            statement.for_each_result(|result| stays |= self.is_live[result]);
            if let Statement::Let(_, Expr::Slot(slot)) = *statement {
                self.is_used[slot] |= stays;
            }
            any |= acts;
            stays
        });
        self.removed += before - block.statements.len();
        any
    }

    fn drop_results(&mut self, statement: &mut Statement) {
        let keep_beside = |yields: &mut Values, results: &mut dyn Iterator<Item = Value>| {
            yields.retain(|_| results.next().is_some_and(|result| self.is_live[result]));
        };
        match statement {
            Statement::For { carried, body, .. } | Statement::While { carried, body, .. } => {
                keep_beside(&mut body.yields, &mut carried.iter().map(|carried| carried.result));
                self.removed += carried.len() - body.yields.len();
                carried.retain(|carried| self.is_live[carried.result]);
            }
            Statement::If { then, otherwise, results, .. } => {
                keep_beside(&mut then.yields, &mut results.iter().copied());
                keep_beside(&mut otherwise.yields, &mut results.iter().copied());
                self.removed += results.len() - then.yields.len();
                results.retain(|result| self.is_live[*result]);
            }
            _ => {}
        }
    }
}

fn drop_slots(function: &mut Function, is_used: &SecondaryMap<Slot, bool>) -> usize {
    fn renumber(block: &mut Block, numbers: &PrimaryMap<Slot, Slot>) {
        for statement in &mut block.statements {
            match statement {
                Statement::Let(_, Expr::Slot(slot)) => *slot = numbers[*slot],
                _ => statement.blocks_mut().for_each(|block| renumber(block, numbers)),
            }
        }
    }
    let unused = function.slots.keys().filter(|&slot| !is_used[slot]).count();
    if unused > 0 {
        let all = std::mem::take(&mut function.slots);
        let numbers =
            all.iter().map(|(slot, &bytes)| if is_used[slot] { function.slots.push(bytes) } else { slot }).collect();
        renumber(&mut function.body, &numbers);
    }
    unused
}
