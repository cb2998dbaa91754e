//! One walk down the blocks, which knows at each point the value in each register.
//!
//! A value is in one register or in none. When registers run out, the value whose next use is furthest off loses its
//! own. That costs nothing on the spot: a value that is ever reloaded is stored once, right after its definition.

use regalloc2::{Operand, OperandConstraint, OperandKind, OperandPos, PReg, PRegSet, VReg};
use smallvec::{SmallVec, smallvec};

use super::RegisterFile;
use super::lifetimes::{Goal, Lifetimes, Position};
use super::moves::{Move, Place};
use super::slots::Draft;
use crate::function::{Instruction, MachineFunction, physical};

/// The values that are in registers at the start or the end of a block.
pub(super) type Holdings = Vec<(PReg, VReg)>;

pub(super) struct Scan<'a> {
    pub function: &'a MachineFunction,
    pub file: &'a RegisterFile,
    pub lifetimes: &'a Lifetimes,
    pub draft: Draft,
    pub at_start: Vec<Holdings>,
    pub at_end: Vec<Holdings>,
    /// The registers that the loop around this point starts with, and that its last block must fill again.
    pub reserved: PRegSet,
    /// Each value's register at the start of the latest loop that held it.
    pub expected: Vec<Option<PReg>>,
    block: usize,
    position: Position,
    holders: [VReg; PReg::NUM_INDEX],
    homes: Vec<Option<PReg>>,
    occupied: PRegSet,
}

pub(super) fn scan(function: &MachineFunction, file: &RegisterFile, lifetimes: &Lifetimes) -> Draft {
    let mut scan = Scan {
        function,
        file,
        lifetimes,
        draft: Draft::default(),
        at_start: Vec::new(),
        at_end: Vec::new(),
        reserved: PRegSet::empty(),
        expected: vec![None; function.virtual_registers],
        block: 0,
        position: 0,
        holders: [VReg::invalid(); PReg::NUM_INDEX],
        homes: vec![None; function.virtual_registers],
        occupied: PRegSet::empty(),
    };
    for (number, block) in function.blocks.iter().enumerate() {
        scan.block = number;
        let holdings = scan.start_block(number);
        scan.occupied.into_iter().for_each(|register| scan.release(register));
        holdings.iter().for_each(|&(register, value)| scan.hold(register, value));
        scan.at_start.push(holdings);
        block.instructions.iter().for_each(|instruction| scan.assign(instruction));
        scan.at_end.push(scan.occupied.into_iter().map(|it| (it, scan.holders[it.index()])).collect());
    }
    (0..function.blocks.len()).for_each(|block| scan.fit_jump(block));
    scan.draft
}

impl Scan<'_> {
    fn hold(&mut self, register: PReg, value: VReg) {
        (self.holders[register.index()], self.homes[value.vreg()]) = (value, Some(register));
        self.occupied.add(register);
    }

    fn release(&mut self, register: PReg) {
        if self.occupied.contains(register) {
            self.homes[self.holders[register.index()].vreg()] = None;
            self.occupied.remove(register);
        }
    }

    /// Puts a copy of a value in a register, just before the instruction.
    fn fetch(&mut self, value: VReg, to: PReg) {
        let from = self.homes[value.vreg()].map_or(Place::Slot(value), Place::Register);
        self.draft.moves.push((self.position, Move { from, to: Place::Register(to) }));
    }

    pub fn wish(&self, value: VReg) -> Option<PReg> {
        self.expected[value.vreg()].or_else(|| match self.lifetimes.of(value).goal? {
            Goal::Register(register) => Some(register),
            Goal::Parameter(param) => self.expected[param.vreg()],
        })
    }

    /// The best for `value` of those registers that are not `taken`.
    pub fn choose(&self, value: VReg, taken: PRegSet) -> Option<PReg> {
        let class = value.class() as usize;
        let free = self.file.all(class) & taken.invert();
        let outlives_a_call = self.lifetimes.outlives_a_call(value, self.position);
        let fitting =
            if outlives_a_call { self.file.lost_in_calls[class].invert() } else { self.file.preferred[class] };
        if let Some(wish) =
            self.wish(value).filter(|&it| free.contains(it) && (!outlives_a_call || fitting.contains(it)))
        {
            return Some(wish);
        }
        let unreserved = free & self.reserved.invert();
        [unreserved & fitting, unreserved, free].into_iter().find_map(|set| set.into_iter().next())
    }

    /// An empty register for `value`, which another may have had to give up.
    fn claim(&mut self, value: VReg, locked: PRegSet) -> PReg {
        self.choose(value, locked | self.occupied).unwrap_or_else(|| {
            let candidates = self.file.all(value.class() as usize) & locked.invert();
            let distance = |it: &PReg| self.lifetimes.distance(self.holders[it.index()], self.block, self.position);
            let register = candidates.into_iter().max_by_key(distance).expect("an instruction's operands fit");
            self.release(register);
            register
        })
    }

    /// Moves a register's value to a free one, or else leaves it to be reloaded.
    fn vacate(&mut self, register: PReg, locked: PRegSet) {
        if !self.occupied.contains(register) {
            return;
        }
        let value = self.holders[register.index()];
        let refuge = self.choose(value, locked | self.occupied);
        refuge.inspect(|&refuge| self.fetch(value, refuge));
        self.release(register);
        refuge.inspect(|&refuge| self.hold(refuge, value));
    }

    fn assign(&mut self, instruction: &Instruction) {
        let operands = &instruction.operands;
        let mut step = Step { instruction, places: smallvec![None; operands.len()], locked: PRegSet::empty() };
        let mut overwritten = self.file.clobbers(instruction);
        for (index, operand) in operands.iter().enumerate() {
            let Some(register) = physical(*operand) else { continue };
            step.place(index, register);
            if operand.kind() == OperandKind::Def {
                overwritten.add(register);
            }
        }
        self.place_inputs(&mut step, overwritten);
        self.place_results(&mut step, overwritten);
        for (index, (operand, place)) in operands.iter().zip(step.places).enumerate() {
            let register = place.expect("each operand has been placed");
            if operand.kind() == OperandKind::Def && !self.lifetimes.dies(self.position, index) {
                self.hold(register, operand.vreg());
                self.draft.definitions.push((self.position + 1, register, operand.vreg()));
            }
            self.draft.registers.push(register);
        }
        self.position += 1;
    }

    fn place_inputs(&mut self, step: &mut Step<'_>, overwritten: PRegSet) {
        for (index, value) in step.all(OperandKind::Use) {
            if let Some(register) = step.places[index].filter(|&it| self.homes[value.vreg()] != Some(it)) {
                self.vacate(register, step.locked | overwritten);
                self.fetch(value, register);
            }
        }
        for (index, value) in step.open(OperandKind::Use) {
            self.homes[value.vreg()].inspect(|&home| step.place(index, home));
        }
        for (index, value) in step.open(OperandKind::Use) {
            let register = self.homes[value.vreg()].unwrap_or_else(|| {
                // One that is about to be overwritten goes straight to the result's register, and stays in its slot.
                let heir =
                    step.heir(index).filter(|_| step.all(OperandKind::Use).filter(|it| it.1 == value).count() == 1);
                let register = self.claim(heir.unwrap_or(value), step.locked);
                self.fetch(value, register);
                if heir.is_none() {
                    self.hold(register, value);
                }
                register
            });
            step.place(index, register);
        }
    }

    fn place_results(&mut self, step: &mut Step<'_>, overwritten: PRegSet) {
        // The registers of inputs that die here are empty from now on, but locked until the instruction has read them.
        for (_, value) in step.all(OperandKind::Use).filter(|it| self.lifetimes.dies(self.position, it.0)) {
            if let Some(home) = self.homes[value.vreg()].take() {
                self.occupied.remove(home);
            }
        }
        (overwritten & self.occupied).into_iter().for_each(|register| self.vacate(register, step.locked | overwritten));
        let mut written = overwritten;
        for (index, result) in step.open(OperandKind::Def) {
            let operand = step.instruction.operands[index];
            let register = match (operand.constraint(), operand.pos()) {
                (OperandConstraint::Reuse(tied), _) => {
                    let input = step.places[tied].expect("the inputs have been placed");
                    let register =
                        if self.occupied.contains(input) { self.part(result, input, step.locked) } else { input };
                    step.place(tied, register);
                    register
                }
                (_, OperandPos::Early) => self.claim(result, step.locked),
                (_, OperandPos::Late) => self.claim(result, written),
            };
            step.place(index, register);
            written.add(register);
        }
    }

    /// The register for a result that overwrites an input which lives on. One of the two gets a copy.
    fn part(&mut self, result: VReg, input: PReg, locked: PRegSet) -> PReg {
        let value = self.holders[input.index()];
        let input_yields = self.wish(result) == Some(input);
        let other = self.claim(if input_yields { value } else { result }, locked);
        self.fetch(value, other);
        if !input_yields {
            return other;
        }
        self.release(input);
        self.hold(other, value);
        input
    }
}

/// An instruction whose operands are being placed.
struct Step<'a> {
    instruction: &'a Instruction,
    places: SmallVec<[Option<PReg>; 8]>,
    /// The registers in `places`, and any that were.
    locked: PRegSet,
}

impl<'a> Step<'a> {
    fn place(&mut self, operand: usize, register: PReg) {
        self.places[operand] = Some(register);
        self.locked.add(register);
    }

    fn all(&self, kind: OperandKind) -> impl Iterator<Item = (usize, VReg)> + use<'a> {
        let operands = self.instruction.operands.iter().enumerate();
        operands.filter(move |(_, it)| it.kind() == kind).map(|(index, operand)| (index, operand.vreg()))
    }

    /// Those that have no place yet.
    fn open(&self, kind: OperandKind) -> impl Iterator<Item = (usize, VReg)> + use<'a> {
        let placed = self.places.iter().rev().fold(0u32, |bits, place| bits << 1 | u32::from(place.is_some()));
        self.all(kind).filter(move |(index, _)| placed >> index & 1 == 0)
    }

    /// The result that takes an input's register.
    fn heir(&self, input: usize) -> Option<VReg> {
        let takes_it = |operand: &&Operand| operand.constraint() == OperandConstraint::Reuse(input);
        self.instruction.operands.iter().find(takes_it).map(|operand| operand.vreg())
    }
}
