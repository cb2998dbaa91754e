//! Between scalars and vectors.

use regalloc2::{RegClass, VReg};
use vitric_kernel::{Binary, Expr, Scalar, Shuffle, Value};

use super::Selector;
use super::emit::Arg::{Number, Read};
use crate::aarch64::forms;

impl Selector<'_> {
    /// Whether all that happens to a scalar is that it goes into a vector. Even an integer is then loaded into a vector
    /// register.
    pub(super) fn only_fills_lanes(&self, scalar: Value) -> bool {
        let definition = self.defs.of(scalar);
        let user = definition.last_user.expand().and_then(|user| self.defs.expr(user));
        definition.uses == 1 && matches!(user, Some(Expr::Splat(_) | Expr::Pack(_)))
    }

    /// The vector register and the lane that hold a scalar, if any do.
    pub(super) fn lane_of(&self, scalar: Value) -> Option<(VReg, u8)> {
        let (holder, lane) = match self.defs.expr(scalar) {
            Some(&Expr::Extract(vector, lane)) if self.is_local(scalar) => (vector, lane),
            _ => (scalar, 0),
        };
        self.registers[holder].filter(|register| register.class() == RegClass::Float).map(|register| (register, lane))
    }

    /// [`Selector::lane_of`], or else the scalar's own register, of either class.
    fn place_of(&mut self, scalar: Value) -> (VReg, u8) {
        self.lane_of(scalar).unwrap_or_else(|| (self.register(scalar), 0))
    }

    pub(super) fn splat(&mut self, scalar: Value) -> VReg {
        match self.place_of(scalar) {
            (vector, lane) if vector.class() == RegClass::Float => {
                self.compute(forms::V_DUP_LANE, &[Read(vector), Number(lane.into())])
            }
            (truth, _) if self.defs.ty(scalar).scalar == Scalar::Bool => {
                self.chain(&[forms::NEG, forms::V_DUP_WORD], truth)
            }
            (word, _) => self.on_registers(forms::V_DUP_WORD, [word]),
        }
    }

    pub(super) fn pack(&mut self, lanes: &[Value]) -> VReg {
        let mut vector = match self.place_of(lanes[0]) {
            (first, 0) if first.class() == RegClass::Float => first,
            _ => self.splat(lanes[0]),
        };
        for (lane, &scalar) in (0..).zip(lanes).skip(1) {
            vector = match self.place_of(scalar) {
                (word, _) if word.class() == RegClass::Int => {
                    self.update(forms::V_SET_WORD, vector, &[Number(lane), Read(word)])
                }
                (from, at) => self.update(forms::V_SET_LANE, vector, &[Number(lane), Read(from), Number(at.into())]),
            };
        }
        vector
    }

    pub(super) fn extract(&mut self, vector: Value, lane: u8) -> VReg {
        let register = self.register(vector);
        self.take_lane(register, lane, self.defs.ty(vector).scalar)
    }

    /// The instruction picks bytes, so a lane's number becomes those of its four.
    pub(super) fn permute(&mut self, vector: Value, lanes: Value) -> VReg {
        let mut bytes = self.register(lanes);
        for (form, bits) in [(forms::V_AND, 3), (forms::V_MUL, 0x0404_0404), (forms::V_ORR, 0x0302_0100)] {
            let constant = self.in_every_lane(bits);
            bytes = self.on_registers(form, [bytes, constant]);
        }
        let table = self.register(vector);
        self.on_registers(forms::V_TBL, [table, bytes])
    }

    pub(super) fn shuffle(&mut self, how: Shuffle, a: Value, b: Value) -> VReg {
        let opcode = match how {
            Shuffle::Even => forms::V_UZP1,
            Shuffle::Odd => forms::V_UZP2,
            Shuffle::Low => forms::V_ZIP1,
            Shuffle::High => forms::V_ZIP2,
        };
        self.on_values(opcode, [a, b])
    }

    fn take_lane(&mut self, vector: VReg, lane: u8, scalar: Scalar) -> VReg {
        match (scalar, lane) {
            (Scalar::F32, 0) => vector,
            (Scalar::F32, _) => self.compute(forms::V_GET_LANE, &[Read(vector), Number(lane.into())]),
            _ => self.compute(forms::V_GET_WORD, &[Read(vector), Number(lane.into())]),
        }
    }

    /// The pairwise instructions would add floats in another order than a fold does.
    pub(super) fn fold(&mut self, op: Binary, vector: Value) -> VReg {
        let ty = self.defs.ty(vector);
        if ty.scalar == Scalar::Bool {
            let holds = self.lanes_hold(op, vector);
            return self.compute(forms::AND_BITMASK, &[Read(holds), Number(1)]);
        }
        let four = self.register(vector);
        let high = self.on_registers(forms::V_EXT_8, [four, four]);
        let two = self.combine(op, ty, [four, high]);
        let second = self.compute(forms::V_DUP_LANE, &[Read(two), Number(1)]);
        let one = self.combine(op, ty, [two, second]);
        self.take_lane(one, 0, ty.scalar)
    }
}
