//! The outputs that a compiled model writes over its inputs.

use vitric_compile::{Error, ErrorKind, Result};
use vitric_emit::{Member, Signature};
use vitric_plan::passes::Carry;
use vitric_plan::{Action, Plan, Step};

/// Finds each pair of names, and notes it in the signature.
pub fn carries(names: &[(String, String)], signature: &mut Signature) -> Result<Vec<Carry>> {
    let wrong = |message: String| Error::new(ErrorKind::Options, message);
    let find = |members: &[Member], name: &String, role: &str| {
        members
            .iter()
            .position(|it| it.name == *name)
            .ok_or_else(|| wrong(format!("there is no {role} {name:?} to carry")))
    };
    let mut carries: Vec<Carry> = Vec::new();
    for (past, present) in names {
        let (input, output) = (find(&signature.inputs, past, "input")?, find(&signature.outputs, present, "output")?);
        if carries.iter().any(|it| it.input == input || it.output == output) {
            return Err(wrong(format!("{past:?} or {present:?} is carried twice")));
        }
        signature.inputs[input].replaced_by = Some(present.clone());
        carries.push(Carry { input, output });
    }
    Ok(carries)
}

/// A caller counts on each of them, so none may have been left to a copy, or be unable to fit the caller's buffer.
pub fn require_in_place(plans: &[Plan], carries: &[Carry], signature: &Signature) -> Result<()> {
    let never_fits = |step: &Step| matches!(&step.action, Action::Require { zero, .. } if zero.at_least(1));
    let always_grows = plans.iter().all(|plan| plan.body.iter().any(never_fits));
    for carry in carries {
        let (past, present) = (&signature.inputs[carry.input], &signature.outputs[carry.output]);
        let why = if plans.iter().any(|plan| plan.buffers[plan.outputs[carry.output]].input().is_none()) {
            "that takes optimisation, and an output that is its input with some elements replaced"
        } else if always_grows && past.shape != present.shape {
            "it is always larger, and a caller's buffer cannot grow"
        } else {
            continue;
        };
        let message = format!("{:?} cannot be written over {:?}: {why}", present.name, past.name);
        return Err(Error::new(ErrorKind::Options, message));
    }
    Ok(())
}
