//! The module of a model that is compiled ahead of time: a program for each plan, behind the functions of its header.
//!
//! The header's structs are runs of eight-byte words: for each tensor, a pointer and then its sizes.

mod admit;
mod calls;
mod placement;
mod program;

use cranelift_entity::{EntityRef, SecondaryMap};
use vitric_abi::CommonStatus;
use vitric_graph::Tensor;
use vitric_kernel::{Access, Export, FunctionId, Module, Statement, Value};
use vitric_pass::Origin;
use vitric_plan::{BufferId, Plan, Weight};
use vitric_runtime::Pool;
use vitric_target::Target;

pub(super) use self::placement::Placement;
use super::{Failure, table_entry};
use crate::module::Launch;

/// What all plans of one model share.
pub struct Contract<'a> {
    /// The rank of each input.
    pub ranks: Vec<usize>,
    /// The inputs whose elements are fixed.
    pub values: Vec<(usize, &'a Tensor)>,
    /// The first eight bytes of the weights. `None` for source code that holds them, and so never looks at a pointer.
    pub fingerprint: Option<i64>,
    /// For a model with random operators, the seed of a run that is given none. Their plans have one more input.
    pub seed: Option<u64>,
}

/// A plan whose setup has been run, and is gone.
pub struct Prepared {
    pub plan: Plan,
    /// Where each constant that it reads lies among the weights.
    pub offsets: SecondaryMap<BufferId, i64>,
    /// What the setup made each weight from.
    pub weights: Vec<Weight>,
}

pub struct ExportedPlan {
    /// It takes the host, the host that runs tasks, the inputs, the outputs, the aligned workspace, the weights, the
    /// number of workers, and the cells that hold allocated blocks; and for a model that draws, its seed and call.
    pub function: FunctionId,
    /// For each call of the plan, in order.
    pub launches: Vec<Launch>,
}

pub struct Exported {
    pub module: Module,
    pub exports: Vec<Export>,
    /// One for each plan.
    pub programs: Vec<ExportedPlan>,
    /// What each status means, from [`CommonStatus::FIRST_CHECK`] on.
    pub checks: Vec<Failure>,
    /// Whether each output comes from the host's allocator.
    pub allocated_outputs: Vec<bool>,
    pub needs_allocator: bool,
    /// For one worker, if no size is open.
    pub workspace_bytes: Option<i64>,
}

/// A call is served by the first plan whose guards hold.
pub fn export(plans: &[Prepared], contract: &Contract<'_>, target: Target, pool: &Pool) -> Exported {
    let (placements, allocated_outputs) = Placement::agreed(plans);
    let reserved = CommonStatus::FIRST_CHECK as usize - 1;
    let mut failures = vec![Failure { origin: Origin::default(), message: String::new() }; reserved];
    let mut module = Module::default();
    let mut add = |(prepared, placement)| {
        let (part, mut launches) = program::program(prepared, placement, contract, target, pool, &mut failures);
        let function = append(&mut module, part);
        for launch in &mut launches {
            if let crate::Code::Function(own) = &mut launch.code {
                *own = FunctionId::new(own.index() + function.index());
            }
        }
        ExportedPlan { function, launches }
    };
    let programs: Vec<ExportedPlan> = plans.iter().zip(&placements).map(&mut add).collect();
    let calls = calls::Calls { plans, placements: &placements, contract, has_threads: target.has_threads };
    Exported {
        exports: calls.add_to(&mut module, &programs),
        module,
        programs,
        checks: failures.split_off(reserved),
        allocated_outputs,
        needs_allocator: calls.cells() > 0,
        workspace_bytes: calls.fixed_bytes(),
    }
}

/// Gives the place of the part's first function.
fn append(module: &mut Module, part: Module) -> FunctionId {
    fn shift(block: &mut vitric_kernel::Block, by: usize) {
        for statement in &mut block.statements {
            if let Statement::Launch { kernel, .. } = statement {
                *kernel = FunctionId::new(kernel.index() + by);
            }
            statement.blocks_mut().for_each(|inner| shift(inner, by));
        }
    }
    let first = module.functions.next_key();
    for (_, mut function) in part.functions {
        if first.index() > 0 {
            shift(&mut function.body, first.index());
            function.name += &format!("_{}", first.index());
        }
        module.functions.push(function);
    }
    first
}

/// The struct of a model's inputs.
#[derive(Clone, Copy)]
struct Tensors<'a> {
    start: Value,
    ranks: &'a [usize],
}

impl Tensors<'_> {
    fn data(self, tensor: usize) -> Access {
        table_entry(self.start, self.word(tensor))
    }

    fn size(self, tensor: usize, axis: usize) -> Access {
        table_entry(self.start, self.word(tensor) + 1 + axis)
    }

    fn word(self, tensor: usize) -> usize {
        tensor + self.ranks[..tensor].iter().sum::<usize>()
    }
}
