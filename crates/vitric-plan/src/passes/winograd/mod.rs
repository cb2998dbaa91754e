//! Winograd's convolution: tiles of the image are transformed, multiplied point by point with transformed filters, and
//! transformed back. A 3×3 filter then needs a quarter of the multiplications.
//!
//! All three steps are ordinary kernels: two nests around a batch of matrix products. Each result takes rounding
//! errors, NaN and infinities from all of its tile, so a convolution with a [`Hazard`] is left as it is.

mod choose;
mod draft;
mod filters;
mod transform;

use rustc_hash::FxHashMap;
use vitric_graph::DType;
use vitric_pass::{Counter, Counters, Origin, Pass};
use vitric_size::{Shape, Size, delinearize, volume};
use vitric_target::Target;

use self::choose::Axis;
use self::draft::Draft;
use super::{CLEAN_UP, past_probes};
use crate::cost::CostModel;
use crate::formula::with_axes;
use crate::{
    Action, Buffer, BufferId, Call, Convolution, Expr, ExprId, Hazard, Kernel, Kind, Plan, Stage, Step, Storage,
};

const PASS: &str = "use-winograd";
const TRANSFORMED: Counter = Counter::new(PASS, "transformed", "Number of convolutions transformed");

pub fn use_winograd(target: Target) -> Pass<'static, Plan> {
    past_probes(Pass::new(PASS, move |plan, counters| transform_all(plan, CostModel { target }, counters)))
        .after(&["hoist-constants"])
        .undoes(CLEAN_UP)
}

fn forgone(hazard: Hazard) -> Counter {
    let (name, meaning) = match hazard {
        Hazard::WholeWeights => ("whole_weights", "Number left direct, as their weights are multiples of one number"),
        Hazard::RawInput => ("raw_input", "Number left direct, as they read an input that nothing has normalised"),
        Hazard::FeedsJump => ("feeds_jump", "Number left direct, as they feed a comparison, rounding or division"),
    };
    Counter::new(PASS, name, meaning)
}

fn transform_all(plan: &mut Plan, model: CostModel, counters: &mut Counters) -> bool {
    let packs: FxHashMap<BufferId, Call> =
        plan.setup.iter().filter_map(Step::call).map(|it| (it.buffers[0], it.clone())).collect();
    let mut transformed = 0;
    plan.rebuild_body(|plan, step, block| {
        let Some((call, axes)) = step.call().and_then(|call| Some((call, choose::choose(plan, call, model)?))) else {
            return block.push(step);
        };
        if let Some(hazard) = call.hazard {
            counters.add(forgone(hazard), 1);
            return block.push(step);
        }
        let kernel = plan.kernels[call.kernel].clone();
        let convolution = kernel.convolution().expect("only convolutions are chosen");
        let rewrite = Rewrite::new(call, convolution, axes, &step.origin);
        let filters = rewrite.filters(plan, &packs[&call.buffer(convolution.product.right)]);
        let [inputs, products] = [&rewrite.channels, &rewrite.filters]
            .map(|last| plan.buffers.push(Buffer::temporary(DType::F32, rewrite.per_tile(&rewrite.points, last))));
        block.extend([
            rewrite.inputs(plan, inputs),
            rewrite.multiply(plan, inputs, filters, products),
            rewrite.outputs(plan, products),
        ]);
        transformed += 1;
    });
    counters.add(TRANSFORMED, transformed);
    transformed > 0
}

struct Rewrite<'a> {
    call: &'a Call,
    convolution: Convolution<'a>,
    origin: &'a Origin,
    axes: Vec<Axis>,
    /// The images, then the tiles along each axis.
    grid: Shape,
    points: Shape,
    channels: Size,
    filters: Size,
}

/// The index into a buffer that may be scratch for a single tile.
fn within(plan: &Plan, buffer: BufferId, mut at: Shape) -> Shape {
    if plan.buffers[buffer].storage == Storage::Scratch {
        at[0] = Size::ZERO;
    }
    at
}

impl<'a> Rewrite<'a> {
    fn new(call: &'a Call, convolution: Convolution<'a>, axes: Vec<Axis>, origin: &'a Origin) -> Self {
        let extent = |axis: ExprId| convolution.stage.formula.extent(axis).clone();
        let grid = [extent(convolution.image)].into_iter().chain(axes.iter().map(Axis::tiles)).collect();
        let points = axes.iter().map(|axis| axis.transform.points().into()).collect();
        let (channels, filters) = (extent(convolution.channel), extent(convolution.filter));
        Self { call, convolution, origin, axes, grid, points, channels, filters }
    }

    fn per_tile(&self, middle: &[Size], last: &Size) -> Shape {
        [&[volume(&self.grid)], middle, std::slice::from_ref(last)].concat()
    }

    fn transformed(&self) -> Vec<usize> {
        (0..self.axes.len()).filter(|&axis| self.axes[axis].is_transformed()).collect()
    }

    fn scratch(&self, plan: &mut Plan, shape: &[Size]) -> BufferId {
        plan.buffers.push(Buffer {
            storage: Storage::Scratch,
            ..Buffer::temporary(DType::F32, [&[Size::ONE], &shape[1..]].concat())
        })
    }

    fn step(&self, plan: &mut Plan, kind: Kind, stages: Vec<Stage>, buffers: Vec<BufferId>, checked: Origin) -> Step {
        let call = Call::new(plan.kernels.intern(Kernel { kind, stages }), buffers, checked);
        Step { action: Action::Run(call), origin: self.origin.serving() }
    }

    /// The image's number, and the place along each axis that is `steps` into a tile.
    fn places(&self, tile: &Size, steps: &[Size]) -> (Size, Shape) {
        let position = delinearize(tile, &self.grid);
        let place =
            |(number, axis): (usize, &Axis)| axis.first_place(&position[1 + number]) + &steps[number] * axis.dilation;
        (position[0].clone(), self.axes.iter().enumerate().map(place).collect())
    }

    /// An index for each of the convolution's axes: the image, the places, one more, and 0 for the rest.
    fn indices(
        &self,
        image: Size,
        places: impl IntoIterator<Item = Size>,
        more: (ExprId, &Size),
    ) -> Vec<(ExprId, Size)> {
        let Convolution { group, filter, product, .. } = self.convolution;
        let rest = product.depth.iter().copied().chain([group, filter]).filter(|&axis| axis != more.0);
        let mut indices = vec![(self.convolution.image, image), (more.0, more.1.clone())];
        indices.extend(self.convolution.places.iter().copied().zip(places));
        indices.extend(rest.map(|axis| (axis, Size::ZERO)));
        indices
    }

    fn inputs(&self, plan: &mut Plan, target: BufferId) -> Step {
        let (shape, transformed) = (plan.buffers[target].shape.clone(), self.transformed());
        let (mut buffers, mut stages, mut previous) = (Vec::new(), Vec::new(), None);
        for &axis in &transformed {
            let mut draft = Draft::new(&shape, &mut buffers);
            let transform = self.axes[axis].transform;
            let mut input = |point: i64| {
                let at = draft.moved(1 + axis, point);
                match previous {
                    Some(buffer) => draft.load(buffer, within(plan, buffer, at)),
                    None => self.pixel(&mut draft, &at),
                }
            };
            let inputs: Vec<ExprId> = (0..transform.points()).map(&mut input).collect();
            let options = transform.input(&mut draft.formula, &inputs);
            let written = if Some(&axis) == transformed.last() { target } else { self.scratch(plan, &shape) };
            let (value, at) = (draft.choose(1 + axis, options), within(plan, written, draft.at.clone()));
            stages.push(draft.finish(written, at, value));
            previous = Some(written);
        }
        self.step(plan, Kind::Nest { rows: 1 }, stages, buffers, Origin::default())
    }

    /// A tile that hangs over the edge reads the last pixel again. That reaches only outputs which are not stored.
    fn pixel(&self, draft: &mut Draft<'_>, at: &[Size]) -> ExprId {
        let left = self.convolution.product.left;
        let (image, places) = self.places(&at[0], &at[1..]);
        let inside = |(place, axis): (Size, &Axis)| match axis.is_ragged() {
            true => place.minimum(&axis.places - 1 + (axis.transform.taps - 1) * axis.dilation),
            false => place,
        };
        let places = places.into_iter().zip(&self.axes).map(inside);
        let indices = self.indices(image, places, (self.convolution.channel, &at[at.len() - 1]));
        let index = left.index.iter().map(|it| with_axes(it, &indices)).collect();
        draft.load(self.call.buffer(left), index)
    }

    fn multiply(&self, plan: &mut Plan, inputs: BufferId, filters: BufferId, target: BufferId) -> Step {
        let mut buffers = Vec::new();
        let batch = self.points.len();
        let mut draft =
            Draft::new(&[&self.points[..], &[volume(&self.grid), self.filters.clone()]].concat(), &mut buffers);
        let depth = draft.formula.axis(self.channels.clone());
        let (at, channel) = (draft.at.clone(), [draft.formula.index(depth)]);
        let (point, tile, filter) = (&at[..batch], &at[batch..=batch], &at[batch + 1..]);
        let left = draft.load(inputs, [tile, point, &channel].concat());
        let right = draft.load(filters, [point, &channel, filter].concat());
        let sum = draft.formula.add(Expr::Product { depth: vec![depth], left, right }, DType::F32);
        let stage = draft.finish(target, [tile, point, filter].concat(), sum);
        let step =
            self.step(plan, Kind::Product { batch, convolution: false }, vec![stage], buffers, Origin::default());
        Step { origin: self.origin.only_lead(), ..step }
    }

    fn outputs(&self, plan: &mut Plan, products: BufferId) -> Step {
        let (mut shape, transformed) = (plan.buffers[products].shape.clone(), self.transformed());
        let (mut buffers, mut stages, mut previous) = (Vec::new(), Vec::new(), products);
        for &axis in &transformed {
            let transform = self.axes[axis].transform;
            shape[1 + axis] = transform.outputs.into();
            let mut draft = Draft::new(&shape, &mut buffers);
            let mut product = |point: i64| draft.load(previous, within(plan, previous, draft.moved(1 + axis, point)));
            let products: Vec<ExprId> = (0..transform.points()).map(&mut product).collect();
            let options = transform.output(&mut draft.formula, &products);
            let value = draft.choose(1 + axis, options);
            if Some(&axis) == transformed.last() {
                stages.push(self.epilogue(draft, value));
            } else {
                previous = self.scratch(plan, &shape);
                let at = within(plan, previous, draft.at.clone());
                stages.push(draft.finish(previous, at, value));
            }
        }
        let step = self.step(plan, Kind::Nest { rows: 1 }, stages, buffers, self.call.checked.clone());
        Step { origin: self.origin.clone(), ..step }
    }

    /// The convolution's own epilogue and target, at those of a tile's places that exist.
    fn epilogue(&self, mut draft: Draft<'_>, sum: ExprId) -> Stage {
        let Convolution { stage, product, filter, .. } = self.convolution;
        let (image, places) = self.places(&draft.at[0], &draft.at[1..]);
        let indices = self.indices(image, places, (filter, &draft.at[draft.at.len() - 1]));
        let replaced = stage.formula.expr(product.sum).operands().into_iter().chain([product.sum]);
        let given: Vec<(ExprId, ExprId)> = replaced.map(|it| (it, sum)).collect();

        let own = draft.formula.exprs.len();
        let value = draft.formula.graft(&stage.formula, stage.value, &indices, &given);
        for (expr, _) in draft.formula.exprs.values_mut().skip(own) {
            if let Expr::Load(place) = expr {
                place.slot = Call::slot_for(draft.buffers, self.call.buffer(place));
            }
        }
        let (_, firsts) = self.places(&draft.at[0], &vec![Size::ZERO; self.axes.len()]);
        for (number, axis) in self.axes.iter().enumerate().filter(|(_, axis)| axis.is_ragged()) {
            let left = (&axis.places - &firsts[number]).ceil_div(axis.dilation);
            draft.formula.exprs[draft.axes[1 + number]].0 = Expr::Axis(left.minimum(axis.transform.outputs));
        }
        let index = stage.target.index.iter().map(|it| with_axes(it, &indices)).collect();
        draft.finish(self.call.buffer(&stage.target), index, value)
    }
}
