//! A kernel's function as it is being written: its parameters, its loops and its share of the work.

use std::ops::{Deref, DerefMut};

use vitric_kernel::{
    Binary, Builder, Compare, Convert, Expr, Function, Locality, Scalar, Statement, Type, Value, Values,
};
use vitric_pass::Origin;
use vitric_plan::{Buffer, Slot, Space, Storage};
use vitric_size::{Name, Size, Var};
use vitric_target::{Gpu, LINE_BYTES, Style, Target};

use crate::index::{Index, Variables};

/// How far ahead of its use a stream through memory is fetched.
const FETCH_DISTANCE: i64 = 2048;

/// Why a kernel can fail. Each is a status.
#[derive(Clone, Copy)]
pub enum Fault {
    IndexOutOfRange = 1,
    DivisionByZero = 2,
}

impl Fault {
    pub const MESSAGES: [&str; 2] = ["an index is out of range", "an integer is divided by zero"];
}

/// A kernel's parameters are a pointer for each slot that is not a workgroup's, then `symbols`.
pub struct Written {
    pub function: Function,
    pub symbols: Vec<Var>,
}

pub struct Writer<'a> {
    builder: Builder,
    pub target: Target,
    /// The buffer in each slot.
    pub buffers: &'a [&'a Buffer],
    pointers: Vec<Option<Value>>,
    symbols: Vec<(Var, Value)>,
    /// The variables of the block that is being worked on.
    block: Vec<(Name, Index)>,
    /// Those that share the next parallel loop: the schedule's for the outermost, and then one.
    tasks: Size,
}

/// A run of positions that are handled at once.
pub struct Chunk {
    pub start: Index,
    /// How many lanes are in use, where that may not be all. It is at least 1.
    pub count: Option<Value>,
    /// Which of the unrolled copies this is.
    pub copy: usize,
}

impl<'a> Writer<'a> {
    pub fn new(name: String, target: Target, buffers: &'a [&'a Buffer], tasks: Size) -> Self {
        let mut builder = Builder::new(name, Origin::default());
        builder.has_mul_add = target.has_mul_add;
        let pointers =
            buffers.iter().map(|it| (it.space != Space::Workgroup).then(|| builder.param(Type::PTR))).collect();
        let mut writer = Self { builder, target, buffers, pointers, symbols: Vec::new(), block: Vec::new(), tasks };
        let is_scratch = |buffer: &Buffer| (&buffer.storage, buffer.space) == (&Storage::Scratch, Space::Host);
        for (slot, buffer) in buffers.iter().enumerate().filter(|(_, buffer)| is_scratch(buffer)) {
            let (stride, worker) = (writer.size(&buffer.worker_stride()), Index::from(writer.worker()));
            let b = &mut writer.builder;
            writer.pointers[slot] = writer.pointers[slot].map(|first| worker.times(b, &stride).pointer(b, first));
        }
        writer
    }

    pub fn finish(self) -> Written {
        let symbols = self.symbols.into_iter().map(|(var, _)| var).collect();
        Written { function: self.builder.finish(), symbols }
    }

    pub fn bind(&mut self, var: &Var, index: Index) {
        self.block.push((var.name, index));
    }

    pub fn buffer(&self, slot: Slot) -> &'a Buffer {
        self.buffers[slot.as_u32() as usize]
    }

    pub fn pointer(&self, slot: Slot) -> Value {
        self.pointers[slot.as_u32() as usize].expect("a shader places its own scratch first")
    }

    pub fn set_pointer(&mut self, slot: Slot, pointer: Value) {
        self.pointers[slot.as_u32() as usize] = Some(pointer);
    }

    pub fn gpu(&self) -> Gpu {
        self.target.gpu.expect("a shader is written for a device")
    }

    pub fn lanes(&self) -> i64 {
        self.target.lanes.into()
    }

    /// Deals the positions of `shape` out to tasks, in runs, and writes the loop over this task's. Within a task, it is
    /// a plain loop.
    pub fn parallel(&mut self, shape: &[Size], body: impl FnOnce(&mut Self, Vec<Index>)) {
        if self.target.style == Style::PlainLoops {
            return crate::plain::positions(self, shape, Vec::new(), body);
        }
        let (tasks, units) = (std::mem::replace(&mut self.tasks, Size::ONE), vitric_size::volume(shape));
        let (tasks, units) = (self.size(&tasks), self.size(&units));
        let task = if tasks.known() == Some(1) { Index::default() } else { self.task().into() };
        let shape: Vec<Index> = shape.iter().map(|size| self.size(size)).collect();
        let visit = |w: &mut Self, unit: Index| {
            let position = unit.delinearize(w, &shape);
            body(w, position)
        };
        if tasks.known().is_some() && tasks.known() == units.known() {
            return visit(self, task);
        }
        let [first, end] = [task.clone(), &task + 1].map(|task| task.times(self, &units).over(self, &tasks));
        self.each(&first, &end, visit);
    }

    pub fn each(&mut self, start: &Index, end: &Index, body: impl FnOnce(&mut Self, Index)) {
        self.repeat(start, end, 1, &mut Values::new(), |w, index, _| body(w, index));
    }

    /// A loop whose body updates `carried` in place. A single trip needs no loop.
    pub fn repeat(
        &mut self,
        start: &Index,
        end: &Index,
        step: i64,
        carried: &mut Values,
        body: impl FnOnce(&mut Self, Index, &mut Values),
    ) {
        match (end - start).known() {
            Some(..=0) => {}
            Some(length) if length <= step => body(self, start.clone(), carried),
            _ => {
                let (start, end) = (start.value(self), end.value(self));
                let open = self.open_loop(start, end, step as i32, carried);
                carried.clone_from(&open.current);
                body(self, open.index.into(), carried);
                *carried = self.close_loop(open, carried);
            }
        }
    }

    /// Covers `0..extent` with chunks of `lanes` positions, `unroll` to a trip, and a shorter one at the end.
    pub fn sweep(
        &mut self,
        extent: &Index,
        (lanes, unroll): (i64, i64),
        carried: &mut Values,
        body: &mut dyn FnMut(&mut Self, Chunk, &mut Values),
    ) {
        let mut copies = |w: &mut Self, start: &Index, number: i64, count: Option<Value>, carried: &mut Values| {
            (0..number)
                .for_each(|copy| body(w, Chunk { start: start + copy * lanes, count, copy: copy as usize }, carried));
        };
        let [unrolled, whole] = [lanes * unroll, lanes].map(|step| extent.round_down(self, step));
        self.repeat(&0.into(), &unrolled, lanes * unroll, carried, |w, at, carried| {
            copies(w, &at, unroll, None, carried)
        });
        match (&whole - &unrolled).known() {
            Some(rest) => copies(self, &unrolled, rest / lanes, None, carried),
            None if unroll == 1 => {}
            None => self.repeat(&unrolled, &whole, lanes, carried, |w, at, carried| copies(w, &at, 1, None, carried)),
        }
        let rest = extent - &whole;
        if lanes > 1 && rest.known() != Some(0) {
            let count = rest.value(self);
            let any = self.less(&0.into(), &rest);
            self.either(any, carried, |w, carried| copies(w, &whole, 1, Some(count), carried), |_, _| {});
        }
    }

    /// Writes independent pieces of code a statement of each in turn. A processor looks only so far ahead, and would
    /// otherwise wait for one long chain with the next out of its sight.
    pub fn interleave<T>(&mut self, count: i64, mut piece: impl FnMut(&mut Self, i64) -> T) -> Vec<T> {
        let write = |number| {
            let open = self.open_block();
            let result = piece(self, number);
            (self.close_block(open, &[]).statements.into_iter(), result)
        };
        let (mut pieces, results): (Vec<_>, _) = (0..count).map(write).unzip();
        for _ in 0..pieces.iter().map(|it| it.len()).max().unwrap_or(0) {
            pieces.iter_mut().filter_map(Iterator::next).for_each(|statement| self.push(statement));
        }
        results
    }

    /// For a stream of which so many bytes are about to be read here.
    pub fn fetch_ahead(&mut self, pointer: Value, offset: i32, bytes: i64) {
        for line in (0..bytes).step_by(LINE_BYTES as usize) {
            let offset = offset + (FETCH_DISTANCE + line) as i32;
            self.push(Statement::Prefetch { pointer, offset, locality: Locality::L1 });
        }
    }

    /// The first `count` lanes of `vector`, and the rest from `filler`.
    pub fn first_lanes(&mut self, vector: Value, count: Value, filler: Value) -> Value {
        let lanes = self.target.lanes;
        let numbers = self.define(Type::I32.with_lanes(lanes), Expr::LaneNumbers);
        let count = self.convert(Convert::Numeric, count, Scalar::I32);
        let count = self.splat(count, lanes);
        let used = self.compare(Compare::Less, numbers, count);
        self.select(used, vector, filler)
    }

    /// Whether `a < b`: settled now, or at run time.
    pub fn less(&mut self, a: &Index, b: &Index) -> Condition {
        if let Some(difference) = (b - a).known() {
            return Condition::Known(difference > 0);
        }
        let (a, b) = (a.value(self), b.value(self));
        Condition::Computed(self.compare(Compare::Less, a, b))
    }

    /// Whether each index is in `0..end`.
    pub fn within(&mut self, ranges: &[(Index, Index)]) -> Condition {
        let mut all = Condition::Known(true);
        for (index, end) in ranges {
            let (index, end) = (index.value(self), end.value(self));
            let inside = self.compare(Compare::LessUnsigned, index, end);
            all = Condition::Computed(match all {
                Condition::Computed(others) => self.binary(Binary::And, others, inside),
                Condition::Known(_) => inside,
            });
        }
        all
    }

    /// A branch whose arms update `values` in place. Both must leave the same number, of the same types.
    pub fn either(
        &mut self,
        condition: Condition,
        values: &mut Values,
        then: impl FnOnce(&mut Self, &mut Values),
        otherwise: impl FnOnce(&mut Self, &mut Values),
    ) {
        match condition {
            Condition::Known(true) => then(self, values),
            Condition::Known(false) => otherwise(self, values),
            Condition::Computed(condition) => {
                let mut others = values.clone();
                let open = self.open_block();
                then(self, values);
                let then = self.close_block(open, values);
                let open = self.open_block();
                otherwise(self, &mut others);
                let otherwise = self.close_block(open, &others);
                *values = self.branch(condition, then, otherwise);
            }
        }
    }

    pub fn when(&mut self, condition: Condition, then: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        self.either(condition, &mut Values::new(), |w, _| then(w), |w, _| otherwise(w));
    }

    /// A branch that gives one value.
    pub fn choose(
        &mut self,
        condition: Condition,
        then: impl FnOnce(&mut Self) -> Value,
        otherwise: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let mut result = Values::new();
        self.either(condition, &mut result, |w, result| result.push(then(w)), |w, result| result.push(otherwise(w)));
        result[0]
    }
}

#[derive(Clone, Copy)]
pub enum Condition {
    Known(bool),
    Computed(Value),
}

impl Variables for Writer<'_> {
    fn builder(&mut self) -> &mut Builder {
        &mut self.builder
    }

    fn variable(&mut self, var: &Var) -> Index {
        if let Some((_, index)) = self.block.iter().find(|bound| bound.0 == var.name) {
            return index.clone();
        }
        assert!(matches!(var.name, Name::Symbol(_)), "{} is used outside its loop", var.name);
        let known = self.symbols.iter().find(|(other, _)| other.name == var.name).map(|&(_, value)| value);
        Index::from(known.unwrap_or_else(|| {
            let value = self.builder.param(Type::I64);
            self.symbols.push((var.clone(), value));
            value
        }))
    }
}

impl Deref for Writer<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Writer<'_> {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}
