//! Loops and branches. Each edge that the allocator may need room on has a block of its own.

use regalloc2::{Block as BlockId, VReg};
use vitric_kernel::{Binary, Block, Carried, Expr, Type, Value};

use super::{Instructions, Selector};
use crate::function::{Condition, Operation};

pub(super) struct LoopBounds {
    pub index: Value,
    pub start: Value,
    pub end: Value,
    pub step: i32,
}

struct OpenLoop {
    header: BlockId,
    number: u32,
}

impl<I: Instructions> Selector<'_, I> {
    /// The test comes last, and once more before the loop unless it is sure to run.
    pub(super) fn counted_loop(&mut self, bounds: LoopBounds, carried: &[Carried], body: &Block) {
        let LoopBounds { index, start, end, step } = bounds;
        let initial: Vec<_> = carried.iter().map(|carried| self.register(carried.initial)).collect();
        let first = self.register(start);
        let bounds = self.defs.integer(start).zip(self.defs.integer(end));
        let mut exits = Vec::new();
        if bounds.is_none_or(|(start, end)| start >= end) {
            I::compare(self, first, end);
            let test = self.end_with_branch(Condition::GreaterEqual);
            self.start_block(&[test]);
            exits.push(self.end_with_jump(initial.clone()));
            self.start_block(&[test]);
        }
        let open = self.open_loop([&initial[..], &[first]].concat(), carried, Some(index));

        self.statements(body);
        let next = self.next_values(carried, body);
        let current = self.register(index);
        let following = I::add_number(self, current, step);
        I::compare(self, following, end);
        let test = self.end_with_branch(Condition::Less);
        self.start_block(&[test]);
        self.close_loop(open, [&next[..], &[following]].concat());

        self.start_block(&[test]);
        exits.push(self.end_with_jump(next));
        let results = self.start_block(&exits);
        for (carried, register) in carried.iter().zip(results) {
            self.bind_result(carried.result, register, true);
        }
    }

    pub(super) fn while_loop(&mut self, carried: &[Carried], test: &Block, body: &Block) {
        let initial = carried.iter().map(|carried| self.register(carried.initial)).collect();
        let open = self.open_loop(initial, carried, None);
        self.statements(test);
        let goes_on = self.condition(test.yields[0]);
        let test = self.end_with_branch(goes_on);

        self.start_block(&[test]);
        self.statements(body);
        let next = self.next_values(carried, body);
        self.close_loop(open, next);

        self.start_block(&[test]);
        for carried in carried {
            let register = self.register(carried.current);
            self.bind_result(carried.result, register, true);
        }
    }

    pub(super) fn branch(&mut self, condition: Value, then: &Block, otherwise: &Block, results: &[Value]) {
        let holds = self.condition(condition);
        let test = self.end_with_branch(holds);
        let exits = [then, otherwise].map(|arm| {
            self.start_block(&[test]);
            self.statements(arm);
            let yields = arm.yields.iter().map(|&value| self.register(value)).collect();
            self.end_with_jump(yields)
        });
        for (position, register) in self.start_block(&exits).into_iter().enumerate() {
            let accumulates = [then, otherwise].iter().any(|arm| self.is_carried(arm.yields[position]));
            self.bind_result(results[position], register, accumulates);
        }
    }

    fn bind_result(&mut self, result: Value, register: VReg, is_carried: bool) {
        if is_carried {
            self.carried.insert(result);
        }
        self.bind(result, register);
    }

    fn next_values(&mut self, carried: &[Carried], body: &Block) -> Vec<VReg> {
        carried.iter().zip(&body.yields).map(|(carried, &next)| self.next_value(carried.current, next)).collect()
    }

    /// A step of fixed size is taken here, below all addresses that are based on the old value, and so in place.
    fn next_value(&mut self, current: Value, next: Value) -> VReg {
        match self.defs.expr(next) {
            Some(&(Expr::Offset(from, step) | Expr::Binary(Binary::Add, from, step)))
                if from == current && matches!(self.defs.ty(next), Type::I64 | Type::PTR) && !self.is_varying(step) =>
            {
                let current = self.register(current);
                I::add(self, current, step)
            }
            _ => self.register(next),
        }
    }

    fn is_varying(&self, value: Value) -> bool {
        self.is_local(value) && !self.defs.is_constant(value)
    }

    fn open_loop(&mut self, initial: Vec<VReg>, carried: &[Carried], index: Option<Value>) -> OpenLoop {
        let before = self.end_with_jump(initial);
        let params = self.start_block(&[before]);
        (self.depth, self.loops) = (self.depth + 1, self.loops + 1);
        for (value, register) in carried.iter().map(|carried| carried.current).chain(index).zip(params) {
            self.bind(value, register);
        }
        for carried in carried {
            self.carried.insert(carried.current);
        }
        OpenLoop { header: self.current_block(), number: self.loops }
    }

    fn close_loop(&mut self, open: OpenLoop, next: Vec<VReg>) {
        let last = self.end_with_jump(next);
        self.machine.blocks[last.index()].successors.push(open.header);
        self.depth -= 1;
        if open.number == self.loops {
            let blocks = &mut self.machine.blocks[open.header.index()..];
            blocks[0].is_aligned = true;
            blocks.iter_mut().for_each(|block| block.is_innermost = true);
        }
    }

    fn current_block(&self) -> BlockId {
        BlockId::new(self.machine.blocks.len() - 1)
    }

    /// The first block that is started from this one runs if the condition holds.
    fn end_with_branch(&mut self, condition: Condition) -> BlockId {
        self.push(Operation::Branch(condition), []);
        self.current_block()
    }

    fn end_with_jump(&mut self, arguments: Vec<VReg>) -> BlockId {
        self.push(Operation::Jump, []);
        let block = self.current_block();
        self.machine.blocks[block.index()].arguments = arguments;
        block
    }

    /// Returns its parameters, which match the predecessors' arguments.
    fn start_block(&mut self, predecessors: &[BlockId]) -> Vec<VReg> {
        let mut params = self.machine.blocks[predecessors[0].index()].arguments.clone();
        params.iter_mut().for_each(|param| *param = self.machine.new_register(param.class()));
        self.machine.blocks.push(crate::function::Block { params: params.clone(), ..Default::default() });
        let block = self.current_block();
        for predecessor in predecessors {
            self.machine.blocks[predecessor.index()].successors.push(block);
        }
        self.epoch += 1;
        params
    }
}
