//! The pipeline: every pass, in order.

use cranelift_entity::PrimaryMap;
use vitric_generate::{Generated, generate};
use vitric_graph::passes::{ByteProducts, Grid, Spares, quantize_weights};
use vitric_graph::{Evaluator, Graph};
use vitric_kernel::{Function, Module, simplify};
use vitric_machine::{
    Encoded, allocate_registers, encode, fill_tables, link, schedule_after_allocation, schedule_before_allocation,
    select,
};
use vitric_pass::{CheckedPipeline, Ir, Listed, Lowering, Pass, Pipeline};
use vitric_plan::passes::Packing;
use vitric_plan::{Fusion, Plan, fuse, passes};
use vitric_runtime::Pool;
use vitric_spirv::emit_spirv;
use vitric_target::{Dot, Signedness, Style, Target};
use vitric_wasm::{Routine, emit_wasm};

use crate::executable::{Compiled, HostCode};
use crate::{Bits, Effort};

/// What stands for the importer in snapshots and faults.
pub const IMPORT: &str = "import";

#[derive(Clone, Copy)]
pub struct Recipe<'a> {
    pub target: Target,
    /// Those that will share a run.
    pub threads: usize,
    pub effort: Effort,
    pub winograd: bool,
    pub quantize: Option<(Bits, &'a Spares)>,
    /// `None` while constants are being folded: their graph is taken as it is.
    pub evaluator: Option<&'a dyn Evaluator>,
    pub scanner: &'a dyn passes::Scanner,
    /// As a compiled file does. A session reads large ones in the model's own files.
    pub copies_constants: bool,
    /// The states to update in place, among the graph's inputs and outputs. They grow only in a session.
    pub carries: &'a [passes::Carry],
    pub pool: &'a Pool,
    /// The steps to time. `None` leaves probes out altogether.
    pub probes: Option<&'a passes::ProbeFilter>,
    /// Otherwise each buffer is allocated by itself, so that it can have a guard page.
    pub has_workspace: bool,
}

impl<'a> Recipe<'a> {
    /// For running in this process.
    pub(crate) fn pipeline(self) -> Pipeline<'a, Graph, Compiled> {
        self.finishing(self.planning().lower(generate(self.target, self.pool)))
    }

    /// Those of a session, and then those that only layout recovery, C source and WebAssembly have.
    pub(crate) fn all_passes(self) -> Vec<Listed> {
        let mut all = checked(Recipe { winograd: true, ..self }.pipeline()).passes().to_vec();
        let mut others = [checked(vitric_recover::listing()).passes(), checked(self.wasm(true)).passes()].concat();
        others.retain(|pass| all.iter().all(|known| known.name != pass.name));
        all.append(&mut others);
        all
    }

    pub fn planning(self) -> Pipeline<'a, Graph, Plan> {
        let (target, finds_hazards) = (self.target, self.winograd && self.suits_cores());
        let tiles_doubles = self.suits_cores();
        let fusion = |enabled| fuse(Fusion { enabled, lanes: target.layout_lanes, finds_hazards, tiles_doubles });
        let mut round = self.evaluator.map_or_else(Vec::new, vitric_graph::passes::round);
        let products = match target.dot {
            _ if target.gpu.is_some() => None,
            Dot::Quads(Signedness::Signed) => Some(ByteProducts::Signed),
            Dot::Quads(Signedness::Unsigned) => Some(ByteProducts::Unsigned),
            Dot::Pairs => (target.sums_byte_pairs && target.style == Style::Vectors).then_some(ByteProducts::InPairs),
        };
        round.extend(products.filter(|_| self.evaluator.is_some()).map(vitric_graph::passes::use_byte_products));
        // First, so that no rewrite and no folded constant rounds to 16 bits.
        let widened = Pipeline::starting_from(IMPORT).pass(vitric_graph::passes::widen_halves());
        let quantizing = self.quantize.map(|(bits, spares)| quantize_weights(grid(bits, target), spares));
        self.simplifying(widened.passes(Vec::from_iter(quantizing)), round)
            .lower(if self.effort == Effort::O0 { fusion(false) } else { fusion(true).or_plain(fusion(false)) })
            .passes(self.plan_passes())
    }

    pub fn plan_passes(self) -> Vec<Pass<'a, Plan>> {
        let (target, optimizes, restructures) = (self.target, self.effort != Effort::O0, self.restructures());
        let all = [
            optimizes.then(passes::place_layouts),
            // Ahead of all that removes steps, so that a profile without the clean-up shows what was removed.
            self.probes.map(|_| passes::insert_probes()),
            optimizes.then(passes::cancel_layouts),
            // Once layouts are settled, so that a constant is converted at compile time too.
            Some(passes::hoist_constants().required()),
            // It transforms only weights that are known by now to be constant.
            (self.suits_cores() && self.winograd).then(|| passes::use_winograd(target)),
            // These judge accesses by their strides. Rows merge last, as the others look at one stage at a time.
            optimizes.then(passes::write_in_place),
            // An output is by now the buffer that its input is copied to.
            optimizes.then(|| passes::update_state(self.carries, !self.copies_constants)),
            restructures.then(|| passes::skip_packing(target)),
            optimizes.then(passes::arrange_constants),
            self.suits_cores().then(passes::grow_in_place),
            self.suits_cores().then(|| passes::split_reductions(target)),
            optimizes.then(|| passes::merge_rows(target)),
            restructures.then(|| passes::keep_codes(target)),
            self.suits_cores().then(|| passes::quantize_activations(target)),
            // Once Winograd has been chosen, so that an encoding changes no bit; and before blocks weigh the weights.
            restructures.then(|| passes::encode_weights(target, self.scanner, self.copies_constants)),
            // After the rows, whose kernels become parts of a block's.
            self.suits_cores().then(|| passes::merge_blocks(target)),
            // Once steps have their last form. Dead ones go first, lest they keep anything on the host.
            target.gpu.map(|_| passes::drop_dead_steps()),
            target.gpu.map(|gpu| passes::place_steps(gpu, self.carries)),
            target.gpu.map(|_| passes::place_transfers()),
            target.gpu.filter(|_| optimizes).map(|_| passes::cancel_transfers()),
            Some(passes::drop_dead_steps()),
            Some(passes::drop_unused_kernels()),
            Some(passes::drop_unused_buffers()),
            Some(passes::plan_memory(match self.has_workspace {
                false => Packing::None,
                true if self.suits_cores() => Packing::Offsets,
                true => Packing::Regions,
            })),
            self.probes.map(passes::name_probes),
            self.probes.map(|_| passes::clean_up_probes()),
            target.gpu.map(|_| passes::place_waits()),
            Some(passes::schedule_steps(target, self.threads, self.pool)),
        ];
        all.into_iter().flatten().collect()
    }

    /// Whether passes may bury the model's own structure, which readers of source code look for.
    fn restructures(self) -> bool {
        self.effort != Effort::O0 && self.target.style != Style::PlainLoops
    }

    /// Whether to run those of them that serve a processor's caches and instructions.
    fn suits_cores(self) -> bool {
        self.restructures() && self.target.gpu.is_none()
    }

    pub(crate) fn finishing<From: 'a>(self, generated: Pipeline<'a, From, Generated>) -> Pipeline<'a, From, Compiled> {
        let kernels = generated
            .each_part(
                |Generated { module, shaders, interface }| {
                    (interface, [module, shaders].into_iter().flat_map(functions).collect())
                },
                self.simplifying(Pipeline::new(), simplify::round()),
                |interface, done| {
                    let (host, device): (Vec<_>, Vec<_>) = done.into_iter().partition(|it| it.workgroup.is_none());
                    let [module, shaders] = [host, device].map(|all| Module { functions: PrimaryMap::from_iter(all) });
                    Generated { module, shaders, interface }
                },
                move |parts, f| {
                    self.pool.map_largest_first(parts, value_count, |part| {
                        fill_tables(self.target);
                        f(part)
                    })
                },
            )
            .pass(count_statements());
        let compiled = |host, interface, kernels| Compiled { host, interface, kernels, shaders: Vec::new() };
        let for_host = match self.target.is_machine() {
            false => kernels.lower(Lowering::new("interpret", move |Generated { module, shaders, interface }, _| {
                compiled(HostCode::Kernels(module), interface, shaders)
            })),
            true => kernels.each_part(
                |Generated { module, shaders, interface }| ((interface, shaders), functions(module)),
                self.back_end(Pipeline::new()),
                move |(interface, shaders), done| compiled(HostCode::Native(link(done)), interface, shaders),
                move |parts, f| self.pool.map_largest_first(parts, value_count, f),
            ),
        };
        let Some(gpu) = self.target.gpu else { return for_host };
        for_host.each_part(
            |mut compiled| {
                let kernels = std::mem::take(&mut compiled.kernels);
                (compiled, functions(kernels))
            },
            Pipeline::new().lower(emit_spirv(gpu)),
            |compiled, shaders| Compiled { shaders, ..compiled },
            move |parts, f| self.pool.map(parts, f),
        )
    }

    /// For one function of a file.
    pub fn encoding(self) -> Pipeline<'a, Function, Encoded> {
        self.back_end(self.simplifying(Pipeline::new(), simplify::round()))
    }

    /// The same for WebAssembly, whose back end contracts by itself.
    pub fn wasm(self, contracts: bool) -> Pipeline<'a, Function, Routine> {
        let mut round = simplify::round();
        round.retain(|pass| pass.name != simplify::CONTRACT);
        let contracts = contracts && self.effort != Effort::O0;
        self.simplifying(Pipeline::new(), round).pass(vitric_kernel::split_wide_vectors()).lower(emit_wasm(contracts))
    }

    fn back_end(self, simplified: Pipeline<'a, Function>) -> Pipeline<'a, Function, Encoded> {
        let optimize = self.effort != Effort::O0;
        simplified
            .pass(vitric_kernel::split_wide_vectors())
            .lower(select(self.target))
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

fn grid(bits: Bits, target: Target) -> Grid {
    match bits {
        Bits::Four => Grid { largest: 15, group: 32 },
        // Two products of full bytes overflow the 16 bits that they are summed in. Shorter groups make up for that.
        Bits::Eight if target.dot == Dot::Pairs && target.sums_byte_pairs && target.gpu.is_none() => {
            Grid { largest: 129, group: 32 }
        }
        Bits::Eight => Grid { largest: 255, group: 64 },
    }
}

pub(crate) fn checked<'a, From: 'a, To: 'a>(pipeline: Pipeline<'a, From, To>) -> CheckedPipeline<'a, From, To> {
    pipeline.build().expect("the pipeline keeps every pass's order")
}

pub fn functions(module: Module) -> Vec<Function> {
    module.functions.into_iter().map(|(_, function)| function).collect()
}

fn value_count(function: &Function) -> usize {
    function.types.len()
}

fn count_statements() -> Pass<'static, Generated> {
    Pass::new("count-statements", |generated: &mut Generated, counters| {
        generated.count_statements(counters);
        false
    })
    .required()
}
