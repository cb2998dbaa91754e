//! The way from kernel IR to WebAssembly, and the limit of its memory.

use vitric_compile::{Compiler, Error, ErrorKind, Recipe, Result, functions};
use vitric_pass::Pipeline;
use vitric_plan::{Buffer, Plan};
use vitric_wasm::layout::{MOST_BYTES, STACK};

use crate::artifact::{Artifact, Code};

pub fn encoding<'a, From: 'a>(
    generated: Pipeline<'a, From, Artifact>,
    recipe: Recipe<'a>,
    compiler: &'a Compiler,
) -> Pipeline<'a, From, (Artifact, Code)> {
    generated.each_part(
        |mut artifact| {
            let functions = functions(std::mem::take(&mut artifact.exported.module));
            (artifact, functions)
        },
        recipe.wasm(compiler.contracts()),
        |artifact, routines| {
            let linked = vitric_wasm::link(routines, &artifact.exported.exports);
            (artifact, Code::Wasm(linked))
        },
        |parts, f| compiler.pool.map(parts, f),
    )
}

/// Before any weight is packed. Open sizes count for nothing here: a run checks those.
pub fn require_room_for_plans(plans: &[Plan]) -> Result<()> {
    let least = |plan: &Plan| {
        let largest = plan.buffers.values().filter(|it| !it.is_constant()).filter_map(|it| it.bytes().known()).max();
        (plan.weights().iter().map(|weight| weight.bytes as u64).sum::<u64>(), largest.unwrap_or(0) as u64)
    };
    plans.iter().map(least).min_by_key(|(weights, tensors)| weights + tensors).map_or(Ok(()), require_room)
}

pub fn require_room_for(Artifact { plans, weights, exported, .. }: &Artifact) -> Result<()> {
    let fixed = |buffer: &Buffer| buffer.input().and(buffer.bytes().known());
    let inputs: i64 = plans[plans.len() - 1].plan.buffers.values().filter_map(fixed).sum();
    require_room((weights.length as u64, (inputs + exported.workspace_bytes.unwrap_or(0)) as u64))
}

fn require_room((weights, tensors): (u64, u64)) -> Result<()> {
    if u64::from(STACK) + weights + tensors < MOST_BYTES {
        return Ok(());
    }
    let [weights, tensors] = [weights, tensors].map(|bytes| bytes >> 20);
    let message = format!(
        "WebAssembly's 32-bit memory holds 4096 MiB, but the model needs {weights} for its weights and at least \
         {tensors} for its tensors; try --quantize, or smaller inputs"
    );
    Err(Error::new(ErrorKind::Memory, message))
}
