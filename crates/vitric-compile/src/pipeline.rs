//! The pipeline: every pass, in order.

use cranelift_entity::PrimaryMap;
use vitric_generate::{Generated, generate};
use vitric_graph::{Evaluator, Graph};
use vitric_kernel::{Dot, Function, Module, Signedness, Target, simplify};
use vitric_machine::{
    Encoded, Image, Isa, allocate_registers, encode, link, schedule_after_allocation, schedule_before_allocation,
    select,
};
use vitric_pass::{Ir, Lowering, Pass, Pipeline, Schedule};
use vitric_plan::{Fusion, Plan, fuse, passes};
use vitric_runtime::Pool;

use super::Effort;
use super::executable::Compiled;

/// What kernels are generated for when they are to be interpreted.
const INTERPRETER: Target = Target {
    lanes: 8,
    vector_registers: 16,
    l1_bytes: 32 << 10,
    l2_bytes: 512 << 10,
    dot: Dot::Pairs,
    multiplies_by_lane: false,
};

/// Source code is laid out for the vectors that a C compiler is likely to use.
const LANES_FOR_SOURCE: u8 = 8;

#[derive(Clone, Copy)]
pub struct Recipe<'a> {
    /// `None` interprets.
    pub isa: Option<Isa>,
    pub target: Target,
    pub effort: Effort,
    /// `None` while constants are being folded: their graph is taken as it is.
    pub evaluator: Option<&'a dyn Evaluator>,
    pub pool: &'a Pool,
    /// The steps to time. `None` leaves probes out altogether.
    pub probes: Option<&'a passes::ProbeFilter>,
    /// Otherwise each buffer is allocated by itself, so that it can have a guard page.
    pub has_workspace: bool,
}

impl<'a> Recipe<'a> {
    pub fn new(isa: Option<Isa>, effort: Effort, evaluator: Option<&'a dyn Evaluator>, pool: &'a Pool) -> Self {
        let (mut target, has_workspace) = (isa.map_or(INTERPRETER, Isa::target), !vitric_runtime::has_guard_pages());
        // For tests, whose small tensors are then cut into blocks as large ones are.
        if std::env::var_os("VITRIC_SMALL_CACHES").is_some_and(|it| !it.is_empty()) {
            (target.l1_bytes, target.l2_bytes) = (1 << 10, 4 << 10);
        }
        Self { isa, target, effort, evaluator, pool, probes: None, has_workspace }
    }

    pub const ORDERLY: &'static str = "the pipeline keeps every pass's order";

    pub fn schedule(self) -> Schedule<'a, Graph, Compiled> {
        self.finishing(self.planning().lower(generate(self.target.into(), self.pool))).build().expect(Self::ORDERLY)
    }

    pub fn planning(self) -> Pipeline<'a, Graph, Plan> {
        let target = self.target;
        let optimize = self.effort != Effort::O0;
        let optional = |passes: Vec<Pass<'a, _>>| if optimize { passes } else { Vec::new() };

        // These would bury the model's own structure, which readers of source code look for.
        let native = |passes| if target.is_source() { Vec::new() } else { optional(passes) };

        let lanes = if target.is_source() { LANES_FOR_SOURCE } else { target.lanes };
        let fusion = |enabled| fuse(Fusion { enabled, lanes });
        let mut round = self.evaluator.map_or_else(Vec::new, vitric_graph::passes::round);
        if let (Dot::Quads(left), Some(_)) = (target.dot, self.evaluator) {
            round.push(vitric_graph::passes::use_byte_products(left == Signedness::Signed));
        }
        // First, so that no rewrite and no folded constant rounds to 16 bits.
        self.simplifying(Pipeline::new().pass(vitric_graph::passes::widen_halves()), round)
            .lower(if optimize { fusion(true).or_plain(fusion(false)) } else { fusion(false) })
            .passes(optional(vec![passes::place_layouts()]))
            // Ahead of all that removes steps, so that a profile without the clean-up shows what was removed.
            .passes(self.probes.map_or_else(Vec::new, |_| vec![passes::insert_probes()]))
            .passes(optional(vec![passes::cancel_layouts()]))
            // Once layouts are settled, so that a constant is converted at compile time too.
            .pass(passes::hoist_constants().required())
            // It transforms only weights that are known by now to be constant.
            .passes(native(vec![passes::use_winograd(target.into())]))
            // These three judge accesses by their strides. Rows merge last, as the others look at one stage at a time.
            .passes(optional(vec![
                passes::write_in_place(),
                passes::arrange_constants(),
                passes::merge_rows(target.into()),
            ]))
            // After the rows, whose kernels become parts of a block's.
            .passes(native(vec![passes::merge_blocks(target.into())]))
            .pass(passes::drop_dead_steps())
            .pass(passes::drop_unused_kernels())
            .pass(passes::drop_unused_buffers())
            .pass(passes::plan_memory(self.has_workspace))
            .passes(self.probes.map_or_else(Vec::new, |it| vec![passes::name_probes(it), passes::clean_up_probes()]))
            .pass(passes::schedule_steps(target.into(), self.pool))
    }

    /// For running in this process.
    pub fn finishing<From: 'a>(self, generated: Pipeline<'a, From, Generated>) -> Pipeline<'a, From, Compiled> {
        let kernels = generated
            .each_part(
                |Generated { module, interface }| (interface, functions(module)),
                self.simplifying(Pipeline::new(), simplify::round()),
                |interface, done| Generated { module: Module { functions: PrimaryMap::from_iter(done) }, interface },
                move |parts, f| {
                    self.pool.map(parts, |part| {
                        self.isa.into_iter().for_each(Isa::fill_tables);
                        f(part)
                    })
                },
            )
            .pass(count_statements());
        match self.isa {
            None => kernels.lower(Lowering::new("interpret", |generated, _| Compiled::Kernels(generated))),
            Some(isa) => kernels.each_part(
                |Generated { module, interface }| (interface, functions(module)),
                self.back_end(Pipeline::new(), isa),
                |interface, done| Compiled::Native(link(done), interface),
                move |parts, f| self.pool.map(parts, f),
            ),
        }
    }

    /// For writing to a file.
    pub fn encoding(self, isa: Isa) -> Pipeline<'a, Module, Image> {
        Pipeline::new().each_part(
            |module| ((), functions(module)),
            self.back_end(self.simplifying(Pipeline::new(), simplify::round()), isa),
            |(), done| link(done),
            move |parts, f| self.pool.map(parts, f),
        )
    }

    fn back_end(self, simplified: Pipeline<'a, Function>, isa: Isa) -> Pipeline<'a, Function, Encoded> {
        let optimize = self.effort != Effort::O0;
        simplified
            .lower(select(isa))
            .passes(Vec::from_iter(optimize.then(schedule_before_allocation)))
            .pass(allocate_registers())
            .passes(Vec::from_iter(optimize.then(schedule_after_allocation)))
            .lower(encode())
    }

    /// Adds a round of passes: never, once, or to a fixed point.
    fn simplifying<T: Ir + 'a>(self, before: Pipeline<'a, T>, round: Vec<Pass<'a, T>>) -> Pipeline<'a, T> {
        match self.effort {
            Effort::O0 => before,
            Effort::O1 => before.passes(round),
            Effort::O2 => before.fixed_point(round),
        }
    }
}

fn functions(module: Module) -> Vec<Function> {
    module.functions.into_iter().map(|(_, function)| function).collect()
}

fn count_statements() -> Pass<'static, Generated> {
    Pass::new("count-statements", |generated: &mut Generated, counters| {
        generated.count_statements(counters);
        false
    })
    .required()
}
