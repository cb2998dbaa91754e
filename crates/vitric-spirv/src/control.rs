//! Statements, as SPIR-V's structured loops and selections.

use rspirv::dr::Operand;
use rspirv::spirv::{Capability, LoopControl, MemorySemantics, Op, Scope, SelectionControl, StorageClass};
use vitric_abi::Status;
use vitric_kernel::{Block, Carried, Collective, Statement, Value};

use crate::assembler::{Id, Ty, references};
use crate::translator::{Checks, Translator};

impl Translator<'_> {
    /// Gives what it yields.
    pub fn block(&mut self, block: &Block) -> Vec<Id> {
        self.forget_matrices();
        block.statements.iter().for_each(|statement| self.statement(statement));
        self.forget_matrices();
        block.yields.iter().map(|&value| self.value(value)).collect()
    }

    fn statement(&mut self, statement: &Statement) {
        match *statement {
            Statement::Let(value, ref expr) => {
                let id = self.expression(value, expr);
                self.bind(value, id);
            }
            Statement::Load(value, access) => self.values[value] = Some(self.load(value, access)),
            Statement::Store(value, access) => self.store(value, access),
            Statement::Prefetch { .. } => {}
            Statement::For { index, start, end, step, ref carried, ref body } => {
                let is_short = self.fits(start) && self.fits(end) && self.ranges.of(end).1 <= (i32::MAX - step).into();
                let [start, end] = [start, end].map(|it| self.value_as(it, if is_short { Ty::WORD } else { Ty::LONG }));
                let test = |it: &mut Self, counter: &[Id]| it.a.test(Op::SLessThan, counter[0], end);
                self.repeat(carried, &[start], test, |it, counter| {
                    it.bind(index, counter[0]);
                    let mut next = it.block(body);
                    next.push(it.a.binary_with(Op::IAdd, counter[0], step as u64));
                    next
                });
            }
            Statement::While { ref carried, ref test, ref body } => {
                self.repeat(carried, &[], |it, _| it.block(test)[0], |it, _| it.block(body));
            }
            Statement::If { condition, ref then, ref otherwise, ref results } => {
                let condition = self.value(condition);
                let merged = self.either(condition, |it| it.block(then), |it| it.block(otherwise));
                results.iter().zip(merged).for_each(|(&result, id)| self.values[result] = Some(id));
            }
            Statement::Check { condition, status } => self.check(condition, status),
            Statement::Collective(collective) => self.collective(collective),
            Statement::Launch { .. } | Statement::Host { .. } => unreachable!("a shader calls nothing"),
        }
    }

    /// The loop also carries the `counters`, after the others. `body` gives the next values of all.
    fn repeat(
        &mut self,
        carried: &[Carried],
        counters: &[Id],
        test: impl FnOnce(&mut Self, &[Id]) -> Id,
        body: impl FnOnce(&mut Self, &[Id]) -> Vec<Id>,
    ) {
        let initial = Vec::from_iter(carried.iter().map(|it| self.value(it.initial)).chain(counters.iter().copied()));
        let next = Vec::from_iter(initial.iter().map(|_| self.a.b.id()));
        let [header, testing, working, latch, after] = [(); 5].map(|()| self.a.b.id());
        let before = self.a.jump(header);
        self.a.begin(header);
        let phi = |(first, &next): (&Id, _)| self.a.phi(first.ty, [(first.word, before), (next, latch)]);
        let current = Vec::from_iter(initial.iter().zip(&next).map(phi));
        for (carried, &id) in carried.iter().zip(&current) {
            (self.values[carried.current], self.values[carried.result]) = (Some(id), Some(id));
        }
        self.a.push(
            Op::LoopMerge,
            None,
            [references([after, latch]), vec![Operand::LoopControl(LoopControl::NONE)]].concat(),
        );
        self.a.jump(testing);

        self.a.begin(testing);
        let goes_on = test(self, &current[carried.len()..]);
        self.a.branch(goes_on, working, after);
        self.a.begin(working);
        let yielded = body(self, &current[carried.len()..]);
        self.a.jump(latch);

        self.a.begin(latch);
        for (value, next) in yielded.into_iter().zip(next) {
            let ty = self.a.ty(value.ty);
            self.a.push(Op::CopyObject, Some((ty, next)), references([value.word]));
        }
        self.a.jump(header);
        self.a.begin(after);
    }

    pub fn either(
        &mut self,
        condition: Id,
        then: impl FnOnce(&mut Self) -> Vec<Id>,
        otherwise: impl FnOnce(&mut Self) -> Vec<Id>,
    ) -> Vec<Id> {
        let [taken, other, after] = [(); 3].map(|()| self.a.b.id());
        self.a.push(
            Op::SelectionMerge,
            None,
            vec![Operand::IdRef(after), Operand::SelectionControl(SelectionControl::NONE)],
        );
        self.a.branch(condition, taken, other);
        self.a.begin(taken);
        let (first, from_first) = (then(self), self.a.jump(after));
        self.a.begin(other);
        let (second, from_second) = (otherwise(self), self.a.jump(after));
        self.a.begin(after);
        first
            .into_iter()
            .zip(second)
            .map(|(a, b)| self.a.phi(a.ty, [(a.word, from_first), (b.word, from_second)]))
            .collect()
    }

    /// The first status to be set stays. The thread goes on, as the others will wait for it at their barriers.
    fn check(&mut self, condition: Value, status: Status) {
        let Checks { is_sound, status_address, status_base } = self.checks.expect("the survey has seen it");
        let fail = |it: &mut Self| {
            let a = &mut it.a;
            let (word, status) = (a.ty(Ty::WORD), a.binary_with(Op::IAdd, status_base, status.into()));
            let pointer = a.pointer_to(StorageClass::PhysicalStorageBuffer, word);
            let place = a.define(Op::ConvertUToPtr, pointer, references([status_address.word]));
            let (scope, zero, no) = (a.number(Scope::QueueFamily as u32), a.number(0), a.constant(Ty::BOOL, 0));
            a.define(Op::AtomicCompareExchange, word, references([place, scope, zero, zero, status.word, zero]));
            a.push(Op::Store, None, references([is_sound, no.word]));
            Vec::new()
        };
        let holds = self.value(condition);
        self.either(holds, |_| Vec::new(), fail);
    }

    fn collective(&mut self, collective: Collective) {
        match collective {
            Collective::Barrier => {
                let mut semantics = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY;
                semantics |= MemorySemantics::MAKE_AVAILABLE | MemorySemantics::MAKE_VISIBLE;
                if self.function.params.iter().any(|&param| self.survey.is_exchanged(param)) {
                    semantics |= MemorySemantics::UNIFORM_MEMORY;
                }
                let [scope, semantics] = [Scope::Workgroup as u32, semantics.bits()].map(|it| self.a.number(it));
                self.a.push(Op::ControlBarrier, None, references([scope, scope, semantics]));
                self.forget_matrices();
            }
            Collective::Exchange { result, value, bits } => {
                self.a.require(Capability::GroupNonUniformShuffle);
                let [scope, bits] = [Scope::Subgroup as u64, bits.into()].map(|it| self.a.constant(Ty::WORD, it));
                let value = self.value(value);
                // A device need not shuffle anything wider than 32 bits.
                let parts = self.a.convert(
                    Op::Bitcast,
                    value,
                    if value.ty.bits() > 32 { Ty::WORD.with_lanes(2) } else { value.ty },
                );
                let parts = self.a.op(Op::GroupNonUniformShuffleXor, parts.ty, &[scope, parts, bits]);
                self.values[result] = Some(self.a.convert(Op::Bitcast, parts, value.ty));
            }
            Collective::MultiplyMatrices { sums, left, right } => self.multiply_matrices(sums, left, right),
            Collective::StoreMatrix { sums, to } => self.store_matrix(sums, to),
        }
    }
}
