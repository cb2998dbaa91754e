//! The outputs that a compiled model writes over its inputs.

use vitric_compile::{Error, ErrorKind, Result};
use vitric_emit::{Member, Signature};
use vitric_plan::Plan;
use vitric_plan::passes::Carry;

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

/// A caller counts on each of them, so none may have been left to a copy.
pub fn require_in_place(plans: &[Plan], carries: &[Carry], signature: &Signature) -> Result<()> {
    let is_copied = |it: &&Carry| plans.iter().any(|plan| plan.buffers[plan.outputs[it.output]].input().is_none());
    carries.iter().find(is_copied).map_or(Ok(()), |it| {
        let (past, present) = (&signature.inputs[it.input].name, &signature.outputs[it.output].name);
        let rule = "that takes optimisation, and an output that is its input with some elements replaced";
        Err(Error::new(ErrorKind::Options, format!("{present:?} cannot be written over {past:?}: {rule}")))
    })
}
