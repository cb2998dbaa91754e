//! The functions that the header declares.
//!
//! A workspace begins with a cell for each block that the host may allocate, so that a failed run can be cleaned up
//! after. The areas follow, from the next cache line on.

use std::mem::offset_of;

use vitric_abi::{CommonStatus, Host, Status};
use vitric_graph::{Guard, Tensor};
use vitric_kernel::{Access, Binary, Block, Builder, Compare, Export, Function, HostCall, Module};
use vitric_kernel::{Statement, Type, Value, Word};
use vitric_pass::Origin;
use vitric_plan::{Buffer, Plan};

use super::admit::{Call, all, holds};
use super::{Contract, ExportedPlan, Placement, Prepared, Tensors};
use crate::entry::memory::area_starts;
use crate::entry::table_entry;
use crate::index::Index;

const MOST_WORKERS: i64 = 4096;

pub struct Calls<'a> {
    pub plans: &'a [Prepared],
    pub placements: &'a [Placement],
    pub contract: &'a Contract<'a>,
    /// Source code runs on the calling thread alone.
    pub has_threads: bool,
}

/// The parameters of `run`, and of the function that cleans up after it.
struct Arguments {
    inputs: Value,
    outputs: Value,
    workspace: Value,
    bytes: Value,
    weights: Value,
    host: Value,
    workspace_address: Value,
    own_weights: Value,
    serial: Value,
    /// The seed and the number of the call, which only `run_seeded` has.
    draws: Option<[Value; 2]>,
}

impl Arguments {
    #[rustfmt::skip]
    const WORDS: [Word; 9] = {
        use Word::*;
        [Argument(0), Argument(1), Argument(2), Argument(3), Argument(4), Argument(5), Argument(2), Weights, SerialHost]
    };

    fn new(b: &mut Builder, is_seeded: bool) -> Self {
        let [inputs, outputs, workspace] = [(); 3].map(|()| b.param(Type::PTR));
        let [bytes, weights, host, workspace_address, own_weights, serial] =
            [Type::I64, Type::PTR, Type::PTR, Type::I64, Type::PTR, Type::PTR].map(|ty| b.param(ty));
        let draws = is_seeded.then(|| [(); 2].map(|()| b.param(Type::I64)));
        Self { inputs, outputs, workspace, bytes, weights, host, workspace_address, own_weights, serial, draws }
    }
}

impl Calls<'_> {
    pub fn add_to(&self, module: &mut Module, programs: &[ExportedPlan]) -> Vec<Export> {
        let words = vec![Word::Argument(0), Word::Argument(1), Word::Argument(2), Word::SerialHost];
        let function = module.functions.push(self.workspace());
        let workspace = Export { name: "workspace", function, on_failure: None, words };
        let mut run = |name, is_seeded| {
            let function = module.functions.push(self.run(name, programs, is_seeded));
            let on_failure = (self.cells() > 0).then(|| module.functions.push(self.clean_up(is_seeded)));
            let draws = [6, 7].map(Word::Argument).into_iter().filter(|_| is_seeded);
            Export { name, function, on_failure, words: Arguments::WORDS.into_iter().chain(draws).collect() }
        };
        let (plain, seeded) = (run("run", false), self.contract.seed.map(|_| run("run_seeded", true)));
        [workspace, plain].into_iter().chain(seeded).collect()
    }

    pub fn cells(&self) -> usize {
        self.placements.iter().map(|placement| placement.allocated.len()).max().unwrap_or(0)
    }

    pub fn fixed_bytes(&self) -> Option<i64> {
        let [Prepared { plan, .. }] = self.plans else { return None };
        let mut b = Builder::new("", Origin::default());
        let inputs = Tensors { start: b.param(Type::PTR), ranks: &self.contract.ranks };
        self.bytes(&mut Call::new(&mut b, plan, inputs), &self.placements[0], &1.into()).known()
    }

    fn workspace(&self) -> Function {
        let mut b = Builder::new("workspace", Origin::default());
        let [inputs, host, result, serial] = [(); 4].map(|()| b.param(Type::PTR));
        require_given(&mut b, &[inputs, result]);
        let (_, _, workers) = hosts(&mut b, host, serial, self.has_threads);
        let (_, bytes) = self.choose(&mut b, inputs, workers, false);
        b.store(bytes, Access::at(result, 0));
        b.finish()
    }

    fn run(&self, name: &str, programs: &[ExportedPlan], is_seeded: bool) -> Function {
        let mut b = Builder::new(name, Origin::default());
        let it = Arguments::new(&mut b, is_seeded);
        let has_cells = self.has_cells(&mut b, &it);
        b.check(has_cells, CommonStatus::Workspace as Status);
        let null = b.integer(Type::PTR, 0);
        (0..self.cells()).for_each(|cell| b.store(null, table_entry(it.workspace, cell)));

        require_given(&mut b, &[it.inputs, it.outputs]);
        let (host, threads, workers) = hosts(&mut b, it.host, it.serial, self.has_threads);
        let (chosen, needed) = self.choose(&mut b, it.inputs, workers, true);
        self.check_data(&mut b, Tensors { start: it.inputs, ranks: &self.contract.ranks });
        let is_enough = b.compare(Compare::LessEqual, needed, it.bytes);
        b.check(is_enough, CommonStatus::Workspace as Status);
        let mut weights = null;
        if let Some(fingerprint) = self.contract.fingerprint {
            weights = or_else(&mut b, it.weights, it.own_weights);
            let (found, expected) = (b.load(Type::I64, Access::at(weights, 0)), b.index(fingerprint));
            let is_ours = b.compare(Compare::Equal, found, expected);
            b.check(is_ours, CommonStatus::Weights as Status);
        }

        let after_cells = b.binary_with(Binary::Add, it.workspace_address, self.overhead());
        let aligned = b.binary_with(Binary::And, after_cells, -Buffer::ALIGNMENT);
        let skipped = b.sub(aligned, it.workspace_address);
        let areas = b.offset(it.workspace, skipped);
        let mut arguments = vec![host, threads, it.inputs, it.outputs, areas, weights, workers, it.workspace];
        if let Some(seed) = self.contract.seed {
            let (words, draws) = (it.draws.unwrap_or_else(|| [b.index(seed as i64), b.index(0)]), b.slot(16));
            words.into_iter().enumerate().for_each(|(number, word)| b.store(word, table_entry(draws, number)));
            arguments.push(draws);
        }
        for (number, &ExportedPlan { function: kernel, .. }) in programs.iter().enumerate() {
            let launch = Statement::Launch { host, kernel, arguments: arguments.clone(), tasks: None, status_base: 0 };
            let number = b.index(number as i64);
            let is_chosen = b.compare(Compare::Equal, chosen, number);
            when(&mut b, is_chosen, |b| b.push(launch));
        }
        b.finish()
    }

    fn clean_up(&self, is_seeded: bool) -> Function {
        let mut b = Builder::new(if is_seeded { "clean_up_seeded" } else { "clean_up" }, Origin::default());
        let it = Arguments::new(&mut b, is_seeded);
        let has_cells = self.has_cells(&mut b, &it);
        when(&mut b, has_cells, |b| {
            let (start, end) = (b.index(0), b.index(8 * self.cells() as i64));
            let each = b.open_loop(start, end, 8, &[]);
            let cell = b.offset(it.workspace, each.index);
            let block = b.load(Type::PTR, Access::at(cell, 0));
            let is_held = is_given(b, block);
            when(b, is_held, |b| b.push(Statement::Host { host: it.host, call: HostCall::Free { block } }));
            b.close_loop(each, &[]);
        });
        b.finish()
    }

    fn has_cells(&self, b: &mut Builder, it: &Arguments) -> Value {
        let least = b.index(8 * self.cells() as i64);
        let conditions = vec![is_given(b, it.workspace), b.compare(Compare::LessEqual, least, it.bytes)];
        all(b, conditions)
    }

    /// The cells, and room to align what follows them.
    fn overhead(&self) -> i64 {
        8 * self.cells() as i64 + Buffer::ALIGNMENT - 1
    }

    fn bytes(&self, call: &mut Call<'_>, placement: &Placement, workers: &Index) -> Index {
        let starts = area_starts(call, call.plan, &placement.areas, workers);
        &starts[placement.areas.len()] + (self.overhead() + 1)
    }

    /// The number of the first plan that fits the inputs, and the bytes of its workspace. Unless it `reads_flags`, the
    /// bytes suffice whichever plan those then select.
    fn choose(&self, b: &mut Builder, inputs: Value, workers: Value, reads_flags: bool) -> (Value, Value) {
        let inputs = Tensors { start: inputs, ranks: &self.contract.ranks };
        let none = b.index(-1);
        let (mut chosen, mut needed) = (none, none);
        for (number, (prepared, placement)) in self.plans.iter().zip(self.placements).enumerate().rev() {
            let mut call = Call::new(b, &prepared.plan, inputs);
            let (mut fits, bytes) = (call.fits(), self.bytes(&mut call, placement, &workers.into()));
            let (number, mut bytes) = (b.index(number as i64), bytes.value(b));
            for (input, flag) in self.flags(&prepared.plan) {
                if reads_flags {
                    fits = holds_if(b, fits, inputs.data(input), flag);
                } else {
                    bytes = b.binary(Binary::Max, bytes, needed);
                }
            }
            if self.plans.len() == 1 {
                b.check(fits, CommonStatus::Shape as Status);
                return (number, bytes);
            }
            (chosen, needed) = (b.select(fits, number, chosen), b.select(fits, bytes, needed));
        }
        let any = b.compare(Compare::Less, none, needed);
        b.check(any, CommonStatus::Shape as Status);
        (chosen, needed)
    }

    /// The inputs whose values this plan assumes, and others do not.
    fn flags<'p>(&self, plan: &'p Plan) -> impl Iterator<Item = (usize, &'p Tensor)> {
        plan.facts.guards().iter().filter_map(|guard| match guard {
            Guard::Values { input, tensor } if self.contract.values.iter().all(|it| it.0 != *input) => {
                Some((*input, tensor))
            }
            _ => None,
        })
    }

    /// Only an empty input may do without data.
    fn check_data(&self, b: &mut Builder, inputs: Tensors<'_>) {
        for (input, &rank) in inputs.ranks.iter().enumerate() {
            let (data, zero) = (b.load(Type::PTR, inputs.data(input)), b.index(0));
            let mut is_fine = is_given(b, data);
            for axis in 0..rank {
                let size = b.load(Type::I64, inputs.size(input, axis));
                let is_empty = b.compare(Compare::Equal, size, zero);
                is_fine = b.binary(Binary::Or, is_fine, is_empty);
            }
            b.check(is_fine, CommonStatus::Argument as Status);
        }
        for &(input, tensor) in &self.contract.values {
            let data = b.load(Type::PTR, inputs.data(input));
            let is_same = holds(b, data, tensor);
            b.check(is_same, CommonStatus::Value as Status);
        }
    }
}

/// Whether an input has this value. Its data is read only if `fits` holds and there is any.
fn holds_if(b: &mut Builder, fits: Value, data: Access, tensor: &Tensor) -> Value {
    let data = b.load(Type::PTR, data);
    let conditions = vec![fits, is_given(b, data)];
    let can_read = all(b, conditions);
    let open = b.open_block();
    let is_same = holds(b, data, tensor);
    let then = b.close_block(open, &[is_same]);
    let open = b.open_block();
    let otherwise = b.close_block(open, &[can_read]);
    b.branch(can_read, then, otherwise)[0]
}

/// The host, the host that runs tasks, and the number of its workers.
fn hosts(b: &mut Builder, given: Value, serial: Value, has_threads: bool) -> (Value, Value, Value) {
    let host = or_else(b, given, serial);
    if !has_threads {
        return (host, host, b.index(1));
    }
    let parallel = b.load(Type::PTR, Access::at(host, offset_of!(Host, parallel) as i32));
    let has_threads = is_given(b, parallel);
    let threads = b.select(has_threads, host, serial);
    let workers = b.load(Type::I64, Access::at(threads, offset_of!(Host, workers) as i32));
    let (workers, most) = (b.binary_with(Binary::Max, workers, 1), b.index(MOST_WORKERS));
    let is_sane = b.compare(Compare::LessEqual, workers, most);
    b.check(is_sane, CommonStatus::Argument as Status);
    (host, threads, workers)
}

fn is_given(b: &mut Builder, pointer: Value) -> Value {
    let null = b.integer(Type::PTR, 0);
    b.compare(Compare::NotEqual, pointer, null)
}

fn or_else(b: &mut Builder, pointer: Value, default: Value) -> Value {
    let given = is_given(b, pointer);
    b.select(given, pointer, default)
}

fn require_given(b: &mut Builder, pointers: &[Value]) {
    for &pointer in pointers {
        let given = is_given(b, pointer);
        b.check(given, CommonStatus::Argument as Status);
    }
}

fn when(b: &mut Builder, condition: Value, write: impl FnOnce(&mut Builder)) {
    let open = b.open_block();
    write(b);
    let then = b.close_block(open, &[]);
    b.branch(condition, then, Block::default());
}
