//! Random accesses, control flow and calls.

use vitric_abi::Purpose;

use super::{Generator, MOST_MOVEMENT, MOST_VECTOR_BYTES, REACH_AFTER, REACH_BEFORE, RESULT_BYTES, Role, SMALL};
use crate::{Access, Binary, Block, Compare, HostCall, Locality, Scalar, Statement, Type, Value, Values, Width};

const DEEPEST: usize = 3;

impl Generator {
    pub(super) fn statements(&mut self, count: usize) {
        for _ in 0..count {
            let (ty, nests) = (self.ty(), self.depth < DEEPEST);
            let defined: Values = match self.rng.u32(..48) {
                0..=5 if ty.scalar != Scalar::Bool => [self.load(ty)][..].into(),
                6..=9 => [self.address()][..].into(),
                10 | 11 if nests => self.for_loop(),
                12 if nests => self.while_loop(),
                13 | 14 if nests => self.branch(),
                15 => self.rare_statement().into_iter().collect(),
                16..=22 => {
                    self.store(ty);
                    Values::new()
                }
                _ => [self.operation(ty)][..].into(),
            };
            self.pool.extend(defined);
        }
    }

    fn access(&mut self, ty: Type) -> Access {
        let pointer = if self.one_in(4) { self.address() } else { self.operand(Type::PTR) };
        let offset = if self.one_in(4) { self.rng.i32(-64..128) } else { self.pick(&[0, 0, 0, 4, 64]) };
        let narrow = ty.scalar == Scalar::I32 && self.rng.bool();
        let width = if narrow { self.pick(&[Width::I8, Width::U8, Width::I16, Width::U16]) } else { Width::Full };
        let count = (ty.is_vector() && self.one_in(3)).then(|| {
            if self.rng.bool() {
                return self.builder.index(self.rng.i64(0..=ty.lanes.into()));
            }
            let (a, b) = (self.small(), self.small());
            let sum = self.builder.add(a, b);
            self.builder.binary_with(Binary::Min, sum, ty.lanes.into())
        });
        Access { pointer, offset, width, count }
    }

    pub(super) fn load(&mut self, ty: Type) -> Value {
        let access = self.access(ty);
        self.builder.load(ty, access)
    }

    /// A value that may go to memory, and that shows what `value` holds.
    fn storable(&mut self, value: Value) -> Value {
        let ty = self.builder.type_of(value);
        match ty.scalar {
            Scalar::Bool => {
                let [one, zero] = [1, 0].map(|number| self.builder.integer(ty.with_scalar(Scalar::I32), number));
                self.builder.select(value, one, zero)
            }
            Scalar::Ptr => self.builder.load(Type::I32, Access::at(value, 0)),
            _ => self.settled(value),
        }
    }

    fn store(&mut self, ty: Type) {
        let value = self.operand(ty);
        let value = self.storable(value);
        let access = self.access(self.builder.type_of(value));
        self.builder.store(value, access);
    }

    /// Keeps few values alive to the end, or nearly all of them.
    pub(super) fn store_results(&mut self) {
        let (rarity, mut offset) = (self.pick(&[1, 1, 2, 6]), 0);
        for value in self.pool.clone().into_iter().rev() {
            if self.one_in(rarity) && offset < RESULT_BYTES {
                let value = self.storable(value);
                self.builder.store(value, Access::at(self.results, offset));
                offset += MOST_VECTOR_BYTES;
            }
        }
    }

    /// A slot, filled, as one more base.
    pub(super) fn slot(&mut self) {
        let bytes = REACH_BEFORE + MOST_MOVEMENT + REACH_AFTER;
        let (slot, filling) = (self.builder.slot(bytes as u32), self.operand(Type::I32.with_lanes(self.lanes)));
        let [start, end, margin] = [0, bytes, REACH_BEFORE].map(|number| self.builder.index(number));
        let open = self.builder.open_loop(start, end, 4 * i32::from(self.lanes), &[]);
        let pointer = self.builder.offset(slot, open.index);
        self.builder.store(filling, Access::at(pointer, 0));
        self.builder.close_loop(open, &[]);
        let base = self.builder.offset(slot, margin);
        self.bases.push(base);
        self.pool.push(base);
    }

    fn some_types(&mut self) -> Vec<Type> {
        let count = self.pick(&[0, 0, 1, 1, 2, 3, 5, 20]);
        let common = self.ty();
        (0..count).map(|_| [common, common, self.ty(), self.ty(), Type::PTR][self.rng.usize(..5)]).collect()
    }

    fn operands(&mut self, types: &[Type]) -> Values {
        types.iter().map(|&ty| self.operand(ty)).collect()
    }

    /// Fills the open block, where `values` and `small` are visible too, and returns values of `types` to yield.
    fn body(&mut self, values: &[Value], small: &[Value], types: &[Type]) -> Values {
        let outside = (self.pool.len(), self.small.len());
        self.pool.extend(values.iter().chain(small));
        self.small.extend(small);
        self.depth += 1;
        let count = self.pick(&[0, 2, 5, 12]);
        self.statements(count);
        let mut yields = self.operands(types);
        for (next, &current) in yields.iter_mut().zip(values) {
            let ty = self.builder.type_of(current);
            if (ty.is_integer() || ty.is_float()) && self.rng.bool() {
                *next = self.builder.add(current, *next);
            }
        }
        self.depth -= 1;
        self.pool.truncate(outside.0);
        self.small.truncate(outside.1);
        yields
    }

    fn block(&mut self, types: &[Type]) -> Block {
        let open = self.builder.open_block();
        let yields = self.body(&[], &[], types);
        self.builder.close_block(open, &yields)
    }

    fn for_loop(&mut self) -> Values {
        let types = self.some_types();
        let (initial, step) = (self.operands(&types), self.pick(&[1, 1, 2, 3, 8]));
        let start = if self.one_in(3) { self.small() } else { self.builder.index(0) };
        let end = self.small();
        let open = self.builder.open_loop(start, end, step, &initial);
        let next = self.body(&open.current, &[open.index], &types);
        self.builder.close_loop(open, &next)
    }

    /// The last carried value counts the trips.
    fn while_loop(&mut self) -> Values {
        let types = self.some_types();
        let mut initial = self.operands(&types);
        initial.push(self.builder.index(0));
        let (limit, current) = (self.small(), self.builder.fresh_like(&initial));
        let (values, trips) = (&current[..types.len()], current[types.len()]);

        let open = self.builder.open_block();
        let wish = self.body(&[], &[trips], &[Type::BOOL])[0];
        let mut goes_on = self.builder.compare(Compare::Less, trips, limit);
        if self.one_in(3) {
            goes_on = self.builder.binary(Binary::And, goes_on, wish);
        }
        let test = self.builder.close_block(open, &[goes_on]);

        let open = self.builder.open_block();
        let mut next = self.body(values, &[trips], &types);
        next.push(self.builder.binary_with(Binary::Add, trips, 1));
        let body = self.builder.close_block(open, &next);
        self.builder.repeat_while(&initial, &current, test, body)
    }

    fn branch(&mut self) -> Values {
        let (condition, types) = (self.operand(Type::BOOL), self.some_types());
        let (then, otherwise) = (self.block(&types), self.block(&types));
        self.builder.branch(condition, then, otherwise)
    }

    fn rare_statement(&mut self) -> Option<Value> {
        let (host, pointer) = (self.host, self.operand(Type::PTR));
        let statement = match (self.rng.u32(..8), self.role) {
            (0..=2, Role::Entry { kernel: Some(kernel) }) => {
                let [first, second] = [(); 2].map(|()| self.bases[self.rng.usize(..self.bases.len())]);
                let arguments = vec![host, self.results, first, second, self.small(), self.operand(Type::I64)];
                let tasks = (self.rng.bool() && self.lanes > 1).then(|| self.small());
                Statement::Launch { host, kernel, arguments, tasks, status_base: self.pick(&[0, 1000]) }
            }
            (3, Role::Entry { .. }) => return Some(self.through_heap()),
            (4, _) => Statement::Prefetch { pointer, offset: 4096, locality: self.pick(&[Locality::L1, Locality::L2]) },
            (5, _) => {
                let slot = self.builder.slot(8);
                self.builder.store(pointer, Access::at(slot, 0));
                return Some(self.builder.load(Type::PTR, Access::at(slot, 0)));
            }
            (6, _) => {
                let (condition, other) = (self.operand(Type::BOOL), self.operand(Type::PTR));
                return Some(self.builder.select(condition, pointer, other));
            }
            _ => {
                let (small, rare) = (self.small(), self.builder.index(self.rng.i64(0..=SMALL)));
                let condition = self.builder.compare(Compare::NotEqual, small, rare);
                Statement::Check { condition, status: self.rng.u32(1..1000) }
            }
        };
        self.builder.push(statement);
        None
    }

    /// The time, after a stay in a block that grows.
    fn through_heap(&mut self) -> Value {
        let (host, time) = (self.host, self.builder.fresh(Type::I64));
        self.builder.push(Statement::Host { host, call: HostCall::Clock { result: time } });
        let mut block = self.builder.integer(Type::PTR, 0);
        for size in [16, 200] {
            let (result, bytes) = (self.builder.fresh(Type::PTR), self.builder.index(size));
            let purpose = self.pick(&[Purpose::Temporary, Purpose::Output]);
            self.builder
                .push(Statement::Host { host, call: HostCall::Allocate { result, previous: block, bytes, purpose } });
            self.builder.store(time, Access::at(result, size as i32 - 8));
            block = result;
        }
        let time = self.builder.load(Type::I64, Access::at(block, 8));
        self.builder.push(Statement::Host { host, call: HostCall::Free { block } });
        time
    }
}
