//! Runs a chain of steps block by block, so that what passes between them stays in one core's cache.
//!
//! This is what tiles attention: a block of queries gets its scores, their softmax and their product with the values
//! before the next block starts, and the whole matrix of scores never exists. The same rule joins a depthwise layer to
//! the pointwise one after it, and the three steps of a Winograd convolution.

use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use vitric_graph::Leeway;
use vitric_pass::{Counter, Origin, Pass};
use vitric_size::{Name, Size, Var, volume};
use vitric_target::Target;

use super::locality::{follows, locals, mentions, shrink};
use super::{CLEAN_UP, counted, past_probes};
use crate::cost::{CostModel, Level};
use crate::{Action, Blocks, BufferId, Call, Expr, Kernel, Kind, Plan, Step, Storage};

/// How many steps a chain may be moved past, to stand next to its reader.
const REACH: usize = 8;
const LONGEST_CHAIN: usize = 4;
/// Rows of a product that repay fetching its panels, and that suit any length of row.
const FEWEST_ROWS: i64 = 12;
const USUAL_ROWS: i64 = 48;
/// Where a block is made smaller only for the sake of more cores.
const FEWEST_FINE_ROWS: i64 = 10;

pub fn merge_blocks(target: Target) -> Pass<'static, Plan> {
    const MERGED: Counter = Counter::new("merge-blocks", "merged", "Number of steps merged into a chain of blocks");
    let merge = move |plan: &mut Plan| {
        let (mentions, mut body) = (mentions(plan), std::mem::take(&mut plan.body));
        let merged = Merger { plan, mentions, model: CostModel { target } }.merge(&mut body);
        plan.body = body;
        merged
    };
    past_probes(counted(MERGED, merge)).undoes(CLEAN_UP)
}

struct Merger<'a> {
    plan: &'a mut Plan,
    mentions: SecondaryMap<BufferId, usize>,
    model: CostModel,
}

/// Steps that run together. Most chains are a single step.
#[derive(Clone)]
struct Chain {
    steps: Vec<Step>,
    /// For each axis that they share, its position among each step's axes.
    shared: Vec<Vec<usize>>,
}

/// The shared axes before `axis` are taken one index at a time, and that one `length` at a time.
#[derive(Clone, Copy)]
struct Cut {
    axis: usize,
    length: i64,
}

/// Up to `longest`, and one that divides the extent if any is near.
fn even_length(extent: &Size, longest: i64) -> i64 {
    (longest * 2 / 3 + 1..=longest).rev().find(|&it| extent.remainder(it).is(0)).unwrap_or(longest)
}

impl Chain {
    fn calls(&self) -> impl Iterator<Item = &Call> {
        self.steps.iter().filter_map(Step::call)
    }
}

impl Merger<'_> {
    fn merge(&mut self, block: &mut Vec<Step>) -> usize {
        let (mut chains, mut merged) = (Vec::<Chain>::new(), 0);
        for mut step in std::mem::take(block) {
            merged += step.blocks_mut().into_iter().map(|inner| self.merge(inner)).sum::<usize>();
            let joined = step
                .call()
                .and_then(|call| self.source(&chains, call))
                .and_then(|at| Some((at, self.join(&chains[at], &step)?)));
            if let Some((at, chain)) = joined {
                chains.remove(at);
                chains.push(chain);
                merged += 1;
            } else {
                let shared =
                    step.call().into_iter().flat_map(|call| self.outer_axes(call)).map(|it| vec![it]).collect();
                chains.push(Chain { steps: vec![step], shared });
            }
        }
        block.extend(
            chains.into_iter().map(|mut it| if it.steps.len() == 1 { it.steps.remove(0) } else { self.fuse(&it) }),
        );
        merged
    }

    /// The positions of the axes that a kernel can be cut along: not those of its vectors.
    fn outer_axes(&self, call: &Call) -> Vec<usize> {
        let (kernel, stage) = (self.plan.kernel(call), &self.plan.kernel(call).stages[0]);
        let is_strided = |&at: &usize| {
            let offset = self.plan.buffers[call.buffer(&stage.target)].offset(&stage.target.index);
            offset.stride(stage.axes[at].name()).is_some_and(|stride| !stride.is(1))
        };
        let positions: Vec<usize> = match kernel.kind {
            Kind::Nest { rows: 0 } if kernel.stages.len() == 1 => (0..stage.axes.len()).filter(is_strided).collect(),
            Kind::Nest { rows } => (0..rows).collect(),
            Kind::Product { .. } => (0..stage.axes.len() - 1).collect(),
            Kind::Serial { .. }
            | Kind::Pack
            | Kind::Quantize
            | Kind::Sort { .. }
            | Kind::Suppress { .. }
            | Kind::Trees(_)
            | Kind::Text(_)
            | Kind::Blocks(_)
            | Kind::Transfer => Vec::new(),
        };
        positions.into_iter().filter(|&at| !stage.formula.extent(stage.axes[at]).is(1)).collect()
    }

    /// The nearby chain whose result only this call reads, if the steps since then do not need it.
    fn source(&self, chains: &[Chain], reader: &Call) -> Option<usize> {
        let plan = &*self.plan;
        let is_private = |id: BufferId| self.mentions[id] == 2 && plan.buffers[id].storage == Storage::Temporary;
        let feeds = |chain: &Chain| {
            chain
                .calls()
                .flat_map(|it| plan.writes(it))
                .any(|id| is_private(id) && reader.buffers.contains(&id) && !self.is_right_side(reader, id))
        };
        let nearby = chains.iter().rev().take(REACH).take_while(|chain| chain.calls().next().is_some());
        let at = nearby.into_iter().position(feeds).map(|back| chains.len() - 1 - back)?;
        let conflict = |a: &Call, b: &Call| plan.writes(a).any(|id| b.buffers.contains(&id));
        let mut passed = chains[at + 1..].iter().flat_map(Chain::calls);
        passed.all(|later| chains[at].calls().all(|own| !conflict(own, later) && !conflict(later, own))).then_some(at)
    }

    fn is_right_side(&self, call: &Call, id: BufferId) -> bool {
        self.plan.kernel(call).product().is_some_and(|product| call.buffer(product.right) == id)
    }

    fn join(&self, chain: &Chain, step: &Step) -> Option<Chain> {
        let reader = step.call()?;
        if self.plan.writes(reader).any(|id| chain.calls().any(|call| call.buffers.contains(&id))) {
            return None;
        }
        // A chain has one leeway, and without this one a product of bytes would be slow.
        let has_pairs = |call: &Call| self.plan.kernel(call).product().map(|_| call.leeway == Leeway::Pairs);
        if chain.calls().filter_map(has_pairs).any(|own| has_pairs(reader) == Some(!own)) {
            return None;
        }
        let candidates = self.outer_axes(reader);
        let extend = |positions: &Vec<usize>| {
            let follows = |&at: &usize| {
                chain.calls().zip(positions).all(|(writer, &own)| follows(self.plan, writer, own, reader, at))
            };
            Some([&positions[..], &[candidates.iter().copied().find(follows)?]].concat())
        };
        let mut shared: Vec<Vec<usize>> = chain.shared.iter().filter_map(extend).collect();
        // A diagonal follows two axes with one of its own, which can be cut only once.
        let mut followers = FxHashSet::default();
        shared.retain(|positions| followers.insert(positions[positions.len() - 1]));
        let kept = chain.steps.len() == 1 || shared.len() == chain.shared.len();
        let longer = Chain { steps: [&chain.steps[..], std::slice::from_ref(step)].concat(), shared };
        (kept && longer.steps.len() <= LONGEST_CHAIN && self.cut(&longer).is_some()).then_some(longer)
    }

    fn extents(&self, chain: &Chain) -> Vec<Size> {
        let stage = &self.plan.kernel(chain.calls().next().expect("a chain has a call")).stages[0];
        chain.shared.iter().map(|positions| stage.formula.extent(stage.axes[positions[0]]).clone()).collect()
    }

    /// The local buffers that pass from one of the chain's steps to another.
    fn locals(&self, chain: &Chain) -> Vec<(usize, BufferId)> {
        let mut locals = locals(self.plan, &self.mentions, &chain.calls().collect::<Vec<_>>());
        locals.retain(|&(_, id)| self.mentions[id] > 1);
        locals
    }

    /// How to cut a chain into blocks, if that pays.
    fn cut(&self, chain: &Chain) -> Option<Cut> {
        let (extents, budget) = (self.extents(chain), self.model.cache_budget());
        let enough_blocks = self.model.target.tuning.enough_blocks;
        let last = extents.len().checked_sub(1)?;
        let bytes: Size = self.locals(chain).iter().map(|&(_, id)| self.plan.buffers[id].bytes()).sum();
        let per_index = |axis: usize| bytes.floor_div(volume(&extents[..=axis]));
        let axis = (0..last).find(|&axis| per_index(axis).known().is_some_and(|it| it <= budget)).unwrap_or(last);

        let rows_within = self.plan.estimate(&volume(&extents[axis + 1..])).max(1);
        let fitting = per_index(axis).known().map_or(USUAL_ROWS, |bytes| budget / bytes.max(1));
        let indices = volume(&extents[..=axis]).known();
        let plentiful = indices.map_or((USUAL_ROWS / rows_within).max(1), |indices| indices / enough_blocks);
        let longest =
            fitting.min(plentiful).max((FEWEST_ROWS + rows_within - 1) / rows_within).min(extents[axis].range().1);
        let length = even_length(&extents[axis], longest);

        let positions = |number: usize| Vec::from_iter(chain.shared[..=axis].iter().map(|it| it[number]));
        let refetched = chain.calls().enumerate().filter_map(|(number, call)| self.refetched(call, &positions(number)));
        let weights: i64 = refetched.map(|bytes| self.plan.estimate(&bytes)).sum();
        // Each block fetches these again, unless they stay cached.
        let saved = self.model.round_trip(length * self.plan.estimate(&per_index(axis)));
        let weights_repaid = weights <= budget || self.model.read(weights, Level::Memory) <= saved;
        let enough = indices.is_none_or(|indices| indices >= length * enough_blocks / 2);
        (length > 0 && !bytes.at_most(budget) && weights_repaid && enough).then_some(())?;
        let cut = Cut { axis, length };
        Some(if weights <= 2 * budget { self.finer(&extents, cut) } else { cut })
    }

    /// Where the weights stay cached, smaller blocks cost next to nothing, and serve many more cores. They do not follow
    /// the threads at hand, since a block's length has a say in the order of its sums.
    fn finer(&self, extents: &[Size], coarse: Cut) -> Cut {
        let (mut cut, wanted) = (coarse, self.model.target.tuning.most_tasks);
        for axis in coarse.axis..extents.len() {
            let sizes = [&extents[..=axis], &extents[axis + 1..]].map(|part| volume(part).known());
            let [Some(indices @ 1..), Some(rows_within @ 1..)] = sizes else { break };
            let fewest = (FEWEST_FINE_ROWS + rows_within - 1) / rows_within;
            let most = if axis == coarse.axis { coarse.length } else { extents[axis].range().1 / 2 };
            if fewest > most {
                break;
            }
            let shortest = (indices / wanted).clamp(fewest, most);
            let even = (shortest..=most.min(shortest * 3 / 2)).find(|&it| extents[axis].remainder(it).is(0));
            cut = Cut { axis, length: even.unwrap_or(shortest) };
            if cut.length > 1 || indices >= wanted / 2 {
                break;
            }
        }
        cut
    }

    /// The bytes of a product's right side that blocks cost it, where it is cut along the axes at these positions.
    ///
    /// Those are its weights. Of a computed side, it reads one matrix for each run of rows in any case; but blocks of
    /// rows that span a batch, such as attention's heads, go through all the matrices in turn.
    fn refetched(&self, call: &Call, cut: &[usize]) -> Option<Size> {
        let kernel = self.plan.kernel(call);
        let (Kind::Product { batch, .. }, stage) = (&kernel.kind, &kernel.stages[0]) else { return None };
        let right = &self.plan.buffers[call.buffer(kernel.product()?.right)];
        if right.is_constant() {
            return Some(right.bytes());
        }
        let (apart, spanned): (Vec<_>, Vec<_>) = (0..*batch).partition(|at| cut.contains(at));
        let count =
            |at: Vec<usize>| volume(&Vec::from_iter(at.iter().map(|&at| stage.formula.extent(stage.axes[at]).clone())));
        (cut.last()? >= batch && !count(spanned).is(1)).then(|| right.bytes().floor_div(count(apart).maximum(1)))
    }

    fn fuse(&mut self, chain: &Chain) -> Step {
        let (Cut { axis: cut, length }, extents) =
            (self.cut(chain).expect("the chain was joined for its cut"), self.extents(chain));
        let var = |number: usize, start: i64, end: Size| Var { name: Name::Block(number as u32), start, end };
        let lengths: Vec<i64> = (0..=cut).map(|axis| if axis == cut { length } else { 1 }).collect();
        let numbers: Vec<Var> = (0..=cut).map(|axis| var(axis, 0, extents[axis].ceil_div(lengths[axis]))).collect();
        let starts: Vec<Size> =
            numbers.iter().zip(&lengths).map(|(number, &length)| Size::from(number.clone()) * length).collect();
        let ragged = (!extents[cut].remainder(length).is(0))
            .then(|| (var(cut + 1, 1, (length + 1).into()), (&extents[cut] - &starts[cut]).minimum(length)));
        let mut spans = vec![Size::ONE; cut];
        spans.push(ragged.as_ref().map_or(length.into(), |(length, _)| length.clone().into()));

        let shrunk = self.shrink_locals(chain, &lengths);
        let (mut buffers, mut stages, mut parts) = (Vec::new(), Vec::new(), Vec::new());
        for (number, call) in chain.calls().enumerate() {
            let Kernel { kind, stages: own } = self.plan.kernel(call).clone();
            parts.push((kind, own.len()));
            for mut stage in own {
                let mut narrow = |shared: usize| {
                    let axis = stage.axes[chain.shared[shared][number]];
                    stage.formula.exprs[axis].0 = Expr::Axis(spans[shared].clone());
                    (axis, &starts[shared] + stage.formula.index(axis))
                };
                let narrowed: Vec<_> = (0..=cut).map(&mut narrow).collect();
                stage.substitute(&narrowed);
                for place in stage.places_mut() {
                    let id = call.buffer(place);
                    let axes = shrunk.iter().filter(|it| it.0 == id).flat_map(|it| it.1.iter().zip(&starts));
                    axes.for_each(|(&axis, start)| place.index[axis] = &place.index[axis] - start);
                    place.slot = Call::slot_for(&mut buffers, id);
                }
                stages.push(stage);
            }
        }
        let kind = Kind::Blocks(Arc::new(Blocks { numbers, length: ragged, parts }));
        let (kernel, checked) =
            (self.plan.kernels.intern(Kernel { kind, stages }), Origin::union(chain.calls().map(|it| &it.checked)));
        let mut products = chain.calls().filter(|call| self.plan.kernel(call).product().is_some());
        let leeway = products.next().map(|it| it.leeway).filter(|&first| products.all(|it| it.leeway == first));
        Step {
            action: Action::Run(Call { leeway: leeway.unwrap_or_default(), ..Call::new(kernel, buffers, checked) }),
            origin: Origin::union(chain.steps.iter().map(|it| &it.origin)),
        }
    }

    /// Makes each local buffer scratch for one block, and returns its axes that the cut ones run along.
    fn shrink_locals(&mut self, chain: &Chain, lengths: &[i64]) -> Vec<(BufferId, Vec<usize>)> {
        let mut shrunk = Vec::new();
        for (number, id) in self.locals(chain) {
            let call = chain.calls().nth(number).expect("a local has a writer");
            let cuts: Vec<_> = chain.shared.iter().zip(lengths).map(|(at, &length)| (at[number], length)).collect();
            let axes = shrink(self.plan, call, id, &cuts).into_iter();
            shrunk.push((id, axes.map(|axis| axis.expect("its readers follow this axis")).collect()));
        }
        shrunk
    }
}
