//! Reads blocks of steps.

use cranelift_entity::EntityRef;
use vitric_graph::{Leeway, Parsed, Reader};

use super::below;
use crate::print::LABELS;
use crate::{Action, Call, Hazard, Kind, Placement, Plan, Probe, Step};

const HAZARDS: [Hazard; 3] = [Hazard::WholeWeights, Hazard::RawInput, Hazard::FeedsJump];

impl Plan {
    pub(super) fn read_block(&self, text: &mut Reader) -> Parsed<Vec<Step>> {
        text.braced(|text| std::iter::from_fn(|| (!text.sees("}")).then(|| self.read_step(text))).collect())
    }

    fn read_step(&self, text: &mut Reader) -> Parsed<Step> {
        let mut step = Step { action: self.read_action(text)?, origin: text.origin()? };
        for (position, block) in step.blocks_mut().into_iter().enumerate() {
            *block = text.after(if position == 0 { "" } else { "else" }, |text| self.read_block(text))?;
        }
        Ok(step)
    }

    /// Its blocks are left empty.
    fn read_action(&self, text: &mut Reader) -> Parsed<Action> {
        let buffer = |text: &mut Reader| self.read_buffer(text);
        let assignment = |text: &mut Reader| Ok((text.symbol()?, text.after("=", Reader::size)?));
        Ok(match text.word() {
            "measure" => Action::Measure { symbol: text.symbol()?, from: text.after("from", buffer)? },
            "assert" => Action::Assert { condition: buffer(text)?, message: text.quoted()?.into() },
            "require" => Action::Require { zero: text.size()?, message: text.after("= 0", Reader::quoted)?.into() },
            "assign" => Action::Assign(text.separated("s", assignment)?),
            "allocate" => Action::Allocate(buffer(text)?),
            "free" => Action::Free(buffer(text)?),
            "wait" => Action::Wait,
            "move" => Action::Move { from: buffer(text)?, to: text.after("to", buffer)? },
            "probe" if text.eat("start") => Action::Probe(Probe::Start),
            "probe" if text.eat("after") => Action::Probe(Probe::After),
            "probe" => Action::Probe(Probe::Before(text.after("before", |text| label(text.word()))?)),
            "if" => Action::If { condition: buffer(text)?, then: Vec::new(), otherwise: Vec::new() },
            "loop" => Action::Loop {
                trips: text.symbol()?,
                limit: text.optional("<", Reader::size)?,
                condition: text.optional("while", buffer)?,
                body: Vec::new(),
            },
            "" => return text.expected("a step"),
            // Which label it is follows from the rest.
            word => Action::Run(label(word).and_then(|_| self.read_call(text))?),
        })
    }

    fn read_call(&self, text: &mut Reader) -> Parsed<Call> {
        let id = self.read_kernel(text)?;
        let buffers = text.after("(", |text| self.read_buffers(text))?;
        text.expect(")")?;
        let kernel = &self.kernels[id];
        let scratch = kernel.kind.ordering_scratch();
        if let Some(slot) = kernel.places().map(|it| it.slot).chain(scratch).find(|it| it.index() >= buffers.len()) {
            return Err(format!("{slot} of {id} has no buffer"));
        }
        if kernel.kind == Kind::Transfer && buffers.len() != 2 {
            return Err(format!("{id} is a transfer, which takes two buffers"));
        }
        Ok(Call {
            kernel: id,
            buffers,
            schedule: text.optional("by", |text| below(text, "schedule", self.schedules.len()))?,
            checked: text.optional("checks", Reader::origin)?.unwrap_or_default(),
            hazard: text.optional("hazard", |text| text.named(&HAZARDS))?,
            leeway: text.optional("leeway", |text| text.named(&Leeway::ALL))?.unwrap_or_default(),
            placement: text.optional("placed", |text| text.named(&Placement::ALL))?.unwrap_or_default(),
        })
    }
}

fn label(word: &str) -> Parsed<&'static str> {
    LABELS.into_iter().find(|&it| it == word).ok_or_else(|| format!("{word:?} is no kind of step"))
}
