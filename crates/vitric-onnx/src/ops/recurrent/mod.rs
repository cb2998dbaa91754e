//! RNN, GRU and the LSTMs. For each direction: one product for the inputs of all steps, then a loop around the cell.

mod activations;
mod cells;

pub use cells::{gru, lstm, quantized_lstm, rnn};

use super::prelude::*;
use super::quantize::{centre, dynamic_of};
use super::reverse_sequence::checked_lengths;
use activations::Activations;

/// So many are all taken, whatever the sequences' lengths, which keeps every size known.
const FEW_STEPS: i64 = 8;

/// What sets one recurrent operator apart from the others.
struct Cell {
    gates: i64,
    /// The hidden state comes first. They are the inputs from 5 on, and the outputs from 1 on.
    states: usize,
    activations: &'static [&'static str],
    /// How many gates, from the first on, can have their recurrent bias added ahead of the loop.
    early_biases: i64,
    /// Whether W and R are bytes, transposed, with scales and zero points from input 8 on.
    is_quantized: bool,
}

/// Floats, or else centred bytes with their scales.
#[derive(Clone, Copy)]
struct Matrix {
    weights: Value,
    scales: Option<Value>,
}

impl Matrix {
    /// Bytes are multiplied by bytes, so `x` is quantised for them.
    fn apply(self, b: &Builder, x: Value) -> Result<Value> {
        let Some(scales) = self.scales else { return b.matmul(x, self.weights) };
        let [bytes, scale, zero] = dynamic_of(b, x)?;
        b.mul(b.like(b.matmul(centre(b, bytes, Some(zero))?, self.weights)?, x)?, b.mul(scale, scales)?)
    }

    /// From `[directions, outputs, inputs]`.
    fn of_direction(self, b: &Builder, number: i64) -> Result<Self> {
        let scales = self.scales.map(|all| b.index_axis(all, 0, number)).transpose()?;
        Ok(Self { weights: b.swap_axes(b.index_axis(self.weights, 0, number)?, 0, 1)?, scales })
    }
}

/// One direction of a node, as its cell sees it.
struct Direction<'a> {
    b: &'a Builder<'a>,
    number: i64,
    hidden: Size,
    /// `[hidden, gates * hidden]`.
    recurrent: Matrix,
    recurrent_bias: Option<Value>,
    activations: Activations<'a>,
}

impl Direction<'_> {
    /// The part of the last axis that belongs to these gates.
    fn gates(&self, x: Value, gates: std::ops::Range<i64>) -> Result<Value> {
        self.b.narrow(x, self.b.rank(x) - 1, &self.hidden * gates.start, &self.hidden * (gates.end - gates.start))
    }

    fn gate(&self, x: Value, gate: i64) -> Result<Value> {
        self.gates(x, gate..gate + 1)
    }
}

/// A node's inputs, checked, in at least 32 bits, and with time ahead of the batch.
struct Inputs {
    x: Value,
    weights: Matrix,
    recurrent: Matrix,
    biases: Option<Value>,
    /// `[batch, 1]`.
    lengths: Option<Value>,
    initial: Vec<Value>,
}

/// `step` takes one time step's share of the input product and the states, and gives the next states.
fn expand(
    b: &Builder,
    node: &Node,
    cell: &Cell,
    step: impl Fn(&Direction, Value, &[Value]) -> Result<Vec<Value>>,
) -> Result<Vec<Value>> {
    let choices: [(_, &[bool]); 3] = [("forward", &[false]), ("reverse", &[true]), ("bidirectional", &[false, true])];
    let (reversals, batch_first) = (node.choice("direction", &choices)?, node.get_or("layout", false)?);
    let inputs = Inputs::read(b, node, cell, reversals.len() as i64, batch_first)?;
    let activations = Activations::read(node, cell.activations, reversals.len())?;
    let (mut results, given_steps) = (Vec::new(), b.size(inputs.x, 0));
    let steps = inputs.longest(b)?;
    for ((number, &backward), activations) in (0..).zip(reversals).zip(activations) {
        let (direction, projected) = inputs.direction(b, cell, number, &steps, activations)?;
        let initial = inputs.initial.iter().map(|&it| b.index_axis(it, 0, number)).collect::<Result<Vec<_>>>()?;
        let orient = |x| if backward { b.reverse(x, 0) } else { Ok(x) };
        let mut outputs = iterate(b, &steps, &initial, |trip, state| {
            let time = if backward { &steps - 1 - trip } else { trip };
            masked(b, inputs.lengths, &time, state, step(&direction, b.index_axis(projected, 0, &time)?, state)?)
        })?;
        for state in &mut outputs[..cell.states] {
            *state = unless_empty(b, inputs.lengths, &steps, *state)?;
        }
        outputs.rotate_right(1);
        outputs[0] = b.pad_axis(orient(outputs[0])?, 0, 0, &given_steps - &steps, 0)?;
        results.push(outputs);
    }
    let output = |at: usize| {
        let (directions, batch) = if at == 0 { (1, 2) } else { (0, 1) };
        let joined = b.stack(&results.iter().map(|outputs| outputs[at]).collect::<Vec<_>>(), directions)?;
        b.like(if batch_first { b.move_axis(joined, batch, 0)? } else { joined }, node.input(0)?)
    };
    (0..=cell.states).map(output).collect()
}

/// The last states, then what each step emitted. Streaming models take one step a call, which needs no loop.
fn iterate(
    b: &Builder,
    steps: &Size,
    initial: &[Value],
    body: impl Fn(Size, &[Value]) -> Result<Vec<Value>>,
) -> Result<Vec<Value>> {
    if !steps.is(1) {
        return b.repeat(Some(steps.clone()), false, initial, body);
    }
    let mut outputs = body(Size::ZERO, initial)?;
    outputs[initial.len()] = b.unsqueeze(outputs[initial.len()], &[0])?;
    Ok(outputs)
}

/// The next states, then the step's output. Behind its own end, a sequence keeps its states and emits zeros; so in
/// reverse it starts from its own last step.
fn masked(b: &Builder, lengths: Option<Value>, time: &Size, state: &[Value], next: Vec<Value>) -> Result<Vec<Value>> {
    let Some(lengths) = lengths else { return Ok([&next[..], &next[..1]].concat()) };
    let active = b.less(time, lengths)?;
    let kept = next.iter().zip(state).map(|(&new, &old)| b.select(active, new, old));
    kept.chain([b.select(active, next[0], 0)]).collect()
}

/// As in onnxruntime, a sequence of length 0 ends in zeros, and not in its initial state.
fn unless_empty(b: &Builder, lengths: Option<Value>, steps: &Size, state: Value) -> Result<Value> {
    match lengths {
        None if steps.at_least(1) => Ok(state),
        _ => b.select(b.less(0, lengths.unwrap_or_else(|| b.size_value(steps)))?, state, 0),
    }
}

impl Inputs {
    fn read(b: &Builder, node: &Node, cell: &Cell, directions: i64, batch_first: bool) -> Result<Self> {
        let stored =
            |at| node.input(at).and_then(|it| if cell.is_quantized { b.transpose(it, &[0, 2, 1]) } else { Ok(it) });
        let (x, weights, recurrent) = (node.input(0)?, stored(1)?, stored(2)?);
        let swap = |x| if batch_first { b.swap_axes(x, 0, 1) } else { Ok(x) };
        let x = b.widen(swap(x)?)?;
        let ([steps, batch, features], [_, _, hidden]) = (b.dims(x)?, b.dims(recurrent)?);
        if let Some(declared) = node.get::<i64>("hidden_size")? {
            b.require_equal(declared, &hidden, "hidden_size must be the last size of R")?;
        }
        let rows = &hidden * cell.gates;
        let checked = |value, name: &str, sizes: &[&Size]| {
            let shape: Shape = [directions.into()].into_iter().chain(sizes.iter().copied().cloned()).collect();
            b.require_shape(value, &shape, &format!("the shape of {name}"))
        };
        let shaped = |value, name: &str, sizes: &[&Size]| b.like(checked(value, name, sizes)?, x);
        let matrix = |weights, scales_at: usize| {
            if !cell.is_quantized {
                return Ok(Matrix { weights: b.like(weights, x)?, scales: None });
            }
            let by_output = |at| {
                let given = node.input(at)?;
                let by_direction = if b.rank(given) == 1 { b.unsqueeze(given, &[1])? } else { given };
                b.broadcast_to(by_direction, &[directions.into(), rows.clone()])
            };
            let weights = centre(b, weights, Some(b.unsqueeze(by_output(scales_at + 1)?, &[2])?))?;
            Ok(Matrix { weights, scales: Some(b.like(by_output(scales_at)?, x)?) })
        };
        let initial = |at: usize| match node.optional(5 + at)? {
            Some(state) => shaped(swap(state)?, "an initial state", &[&batch, &hidden]),
            None => b.full(b.dtype(x), &[directions.into(), batch.clone(), hidden.clone()], 0),
        };
        let lengths = node.optional(4)?.map(|it| b.unsqueeze(checked_lengths(b, it, &batch, &steps)?, &[1]));
        Ok(Self {
            x,
            weights: matrix(checked(weights, "W", &[&rows, &features])?, 8)?,
            recurrent: matrix(checked(recurrent, "R", &[&rows, &hidden])?, 10)?,
            biases: node.optional(3)?.map(|biases| shaped(biases, "B", &[&(&rows * 2)])).transpose()?,
            lengths: lengths.transpose()?,
            initial: (0..cell.states).map(initial).collect::<Result<_>>()?,
        })
    }

    /// The steps that any sequence takes. A compiled file takes all, as a size from data would have it need an allocator.
    fn longest(&self, b: &Builder) -> Result<Size> {
        let steps = b.size(self.x, 0);
        let is_full = |lengths| b.proved_elements(lengths).is_some_and(|all| all.iter().all(|it| *it == steps));
        let Some(lengths) =
            self.lengths.filter(|&it| !is_full(it) && !steps.at_most(FEW_STEPS) && !b.is_ahead_of_time())
        else {
            return Ok(steps);
        };
        Ok(b.measure(b.max(b.reduce_all(Combine::Max, b.cast(lengths, DType::I64)?)?, 0)?, 0)?.minimum(steps))
    }

    /// Also gives the input product of the first so many steps, with the biases that can be added to it.
    fn direction<'a>(
        &self,
        b: &'a Builder,
        cell: &Cell,
        number: i64,
        steps: &Size,
        activations: Activations<'a>,
    ) -> Result<(Direction<'a>, Value)> {
        let (recurrent, hidden) = (self.recurrent.of_direction(b, number)?, b.size(self.recurrent.weights, 2));
        let mut direction = Direction { b, number, hidden, recurrent, recurrent_bias: None, activations };
        // Bytes take their scale from all of the input.
        let x = if cell.is_quantized { self.x } else { b.narrow(self.x, 0, 0, steps)? };
        let mut projected = self.weights.of_direction(b, number)?.apply(b, x)?;
        if let Some(biases) = self.biases {
            let own = b.index_axis(biases, 0, number)?;
            let recurrent_bias = direction.gates(own, cell.gates..2 * cell.gates)?;
            let late = &direction.hidden * (cell.gates - cell.early_biases);
            let early = b.pad_axis(direction.gates(recurrent_bias, 0..cell.early_biases)?, 0, 0, late, 0)?;
            projected = b.add(projected, b.add(direction.gates(own, 0..cell.gates)?, early)?)?;
            direction.recurrent_bias = Some(recurrent_bias);
        }
        Ok((direction, projected))
    }
}
