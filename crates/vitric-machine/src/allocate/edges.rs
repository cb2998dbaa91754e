//! What the registers hold where paths meet, and the moves by which each path comes to agree.

use regalloc2::{PReg, PRegSet, VReg};

use super::moves::{Move, Place, in_sequence};
use super::scan::{Holdings, Scan};

fn home(holdings: &Holdings, value: VReg) -> Option<PReg> {
    holdings.iter().find(|it| it.1 == value).map(|it| it.0)
}

fn registers(holdings: &Holdings) -> PRegSet {
    holdings.iter().map(|it| it.0).collect()
}

impl Scan<'_> {
    pub fn start_block(&mut self, block: usize) -> Holdings {
        let info = &self.lifetimes.blocks[block];
        let holdings = match info.latch {
            Some(_) => self.start_loop(block),
            None => self.join(block),
        };
        let params = holdings.iter().filter(|it| self.function.blocks[block].params.contains(&it.1));
        self.draft.definitions.extend(params.map(|&(register, param)| (info.positions.start, register, param)));

        let at_header = info.header.map(|header| self.at_start.get(header).unwrap_or(&holdings));
        self.reserved = at_header.map_or(PRegSet::empty(), registers);
        at_header.into_iter().flatten().for_each(|&(register, value)| self.expected[value.vreg()] = Some(register));
        holdings
    }

    /// The last path decides, since it is the one that ran the loop where another skips it.
    fn join(&self, block: usize) -> Holdings {
        let predecessors = &self.lifetimes.blocks[block].predecessors;
        let Some((&last, others)) = predecessors.split_last() else { return Holdings::new() };
        let stays = |&(_, value): &(PReg, VReg)| {
            self.lifetimes.is_live_in(value, block) && others.iter().all(|&it| home(&self.at_end[it], value).is_some())
        };
        let holdings = self.at_end[last].iter().copied().filter(stays).collect();
        let params = self.function.blocks[block].params.iter().enumerate();
        let hints = |(index, &param): (usize, &VReg)| {
            let arriving = predecessors.iter().rev().filter_map(|&it| self.argument_home(it, index));
            (param, self.wish(param).into_iter().chain(arriving).collect())
        };
        self.seat(holdings, params.filter(|it| self.lifetimes.is_used(*it.1)).map(hints).collect())
    }

    /// What the loop only reads is loaded ahead of it. Where not all fits, what it reads least stays in memory.
    fn start_loop(&self, header: usize) -> Holdings {
        let info = &self.lifetimes.blocks[header];
        let before = info.predecessors[0];
        let (mut holdings, mut loaded) = (Holdings::new(), Vec::new());
        for (class, count) in self.file.counts().into_iter().enumerate() {
            let invariants = info.live_in.iter().filter(|it| it.class() as usize == class);
            let rank = |&value| (self.lifetimes.reads_in_loop(value, header), home(&self.at_end[before], value), value);
            let mut ranked: Vec<_> = invariants.map(rank).collect();
            ranked.sort_unstable();
            let excess = self.lifetimes.loop_pressure(header, class).saturating_sub(count);
            // Those in memory need a register to pass through.
            let passage = usize::from(ranked.iter().take(excess).any(|&(reads, ..)| reads > 0));
            for &(reads, home, value) in ranked.iter().skip(excess + passage) {
                match home {
                    Some(register) => holdings.push((register, value)),
                    None if reads > 0 => loaded.push((value, Vec::new())),
                    None => {}
                }
            }
        }
        let params = self.function.blocks[header].params.iter().enumerate();
        let hints = |(index, &param): (usize, &VReg)| (param, Vec::from_iter(self.argument_home(before, index)));
        self.seat(holdings, params.filter(|it| self.lifetimes.is_used(*it.1)).map(hints).chain(loaded).collect())
    }

    fn argument_home(&self, block: usize, index: usize) -> Option<PReg> {
        home(&self.at_end[block], self.function.blocks[block].arguments[index])
    }

    /// Adds values, each with the registers that would suit it, for as long as any register is free.
    fn seat(&self, mut holdings: Holdings, mut values: Vec<(VReg, Vec<PReg>)>) -> Holdings {
        let mut taken = registers(&holdings);
        for may_choose in [false, true] {
            values.retain(|(value, hints)| {
                let hinted = hints.iter().copied().find(|&it| !taken.contains(it));
                let Some(register) = (if may_choose { self.choose(*value, taken) } else { hinted }) else {
                    return true;
                };
                taken.add(register);
                holdings.push((register, *value));
                false
            });
        }
        holdings
    }

    /// Has a block that ends in a jump leave each value where its successor starts with it.
    pub fn fit_jump(&mut self, number: usize) {
        let block = &self.function.blocks[number];
        let [successor] = block.successors[..] else { return };
        let (params, wanted) = (&self.function.blocks[successor.index()].params, &self.at_start[successor.index()]);
        let place = |holdings, value| home(holdings, value).map_or(Place::Slot(value), Place::Register);
        let kept = wanted.iter().filter(|it| !params.contains(&it.1)).map(|it| (it.1, it.1));
        let passed = block.arguments.iter().copied().zip(params.iter().copied());
        let moves = kept
            .chain(passed.filter(|it| self.lifetimes.is_used(it.1)))
            .map(|(from, to)| Move { from: place(&self.at_end[number], from), to: place(wanted, to) });
        let jump = self.lifetimes.blocks[number].positions.end - 1;
        self.draft.moves.extend(in_sequence(moves.collect(), self.file).into_iter().map(|it| (jump, it)));
    }
}
