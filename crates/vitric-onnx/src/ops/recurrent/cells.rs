//! One time step of each recurrent operator.

use super::{Cell, Direction};
use crate::ops::prelude::*;

pub fn rnn(b: &Builder, node: &Node) -> Result<Vec<Value>> {
    let cell = Cell { gates: 1, states: 1, activations: &["Tanh"], early_biases: 1, is_quantized: false };
    super::expand(b, node, &cell, |own, input, state| {
        Ok(vec![own.activations.gate(b, 0, b.add(own.recurrent.apply(b, state[0])?, input)?)?])
    })
}

/// The gates are update, reset and candidate.
pub fn gru(b: &Builder, node: &Node) -> Result<Vec<Value>> {
    let resets_late = node.get_or("linear_before_reset", false)?;
    let cell = Cell {
        gates: 3,
        states: 1,
        activations: &["Sigmoid", "Tanh"],
        early_biases: 3 - i64::from(resets_late),
        is_quantized: false,
    };
    super::expand(b, node, &cell, |own, input, state| {
        let (hidden, recurrent) = (state[0], own.recurrent.weights);
        let product = b.matmul(hidden, if resets_late { recurrent } else { own.gates(recurrent, 0..2)? })?;
        let gate = |at| own.activations.gate(b, 0, b.add(own.gate(product, at)?, own.gate(input, at)?)?);
        let (update, reset) = (gate(0)?, gate(1)?);
        let recalled = match (resets_late, own.recurrent_bias) {
            (true, Some(bias)) => b.mul(reset, b.add(own.gate(product, 2)?, own.gate(bias, 2)?)?)?,
            (true, None) => b.mul(reset, own.gate(product, 2)?)?,
            (false, _) => b.matmul(b.mul(reset, hidden)?, own.gate(recurrent, 2)?)?,
        };
        let candidate = own.activations.gate(b, 1, b.add(recalled, own.gate(input, 2)?)?)?;
        Ok(vec![b.add(b.mul(b.sub(1, update)?, candidate)?, b.mul(update, hidden)?)?])
    })
}

pub fn lstm(b: &Builder, node: &Node) -> Result<Vec<Value>> {
    any_lstm(b, node, false)
}

pub fn quantized_lstm(b: &Builder, node: &Node) -> Result<Vec<Value>> {
    any_lstm(b, node, true)
}

/// The gates are input, output, forget and candidate. The first three may have peepholes.
fn any_lstm(b: &Builder, node: &Node, is_quantized: bool) -> Result<Vec<Value>> {
    let (is_coupled, peepholes) = (node.get_or("input_forget", false)?, node.optional(7)?);
    let cell = Cell { gates: 4, states: 2, activations: &["Sigmoid", "Tanh", "Tanh"], early_biases: 4, is_quantized };
    super::expand(b, node, &cell, |own, input, state| {
        let sums = b.add(own.recurrent.apply(b, state[0])?, input)?;
        let gate = |at, memory| own.activations.gate(b, 0, peep(own, own.gate(sums, at)?, peepholes, at, memory)?);
        let admit = gate(0, state[1])?;
        let keep = if is_coupled { b.sub(1, admit)? } else { gate(2, state[1])? };
        let candidate = own.activations.gate(b, 1, own.gate(sums, 3)?)?;
        let memory = b.add(b.mul(keep, state[1])?, b.mul(admit, candidate)?)?;
        Ok(vec![b.mul(gate(1, memory)?, own.activations.apply(b, 2, memory)?)?, memory])
    })
}

fn peep(own: &Direction, sum: Value, peepholes: Option<Value>, gate: i64, memory: Value) -> Result<Value> {
    let (b, Some(peepholes)) = (own.b, peepholes) else { return Ok(sum) };
    let weights =
        b.require_shape(b.index_axis(peepholes, 0, own.number)?, &[&own.hidden * 3], "the shape of a row of P")?;
    b.add(sum, b.mul(b.like(own.gate(weights, gate)?, memory)?, memory)?)
}
