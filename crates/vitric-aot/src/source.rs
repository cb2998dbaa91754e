//! The way from kernel IR to a listing, which is printed as C.

use vitric_emit::c::describe;
use vitric_onnx::NodeInfo;
use vitric_pass::{Pipeline, in_turn};
use vitric_recover::{Listing, Subject};

use crate::artifact::{Artifact, Code};
use crate::{Naming, describe_fault};

pub fn listing<'a, From: 'a>(
    generated: Pipeline<'a, From, Artifact>,
    nodes: &'a [NodeInfo],
) -> Pipeline<'a, From, (Artifact, Code)> {
    let split = |mut artifact| {
        let subject = take_subject(&mut artifact, nodes);
        (artifact, vec![subject])
    };
    let join = |artifact, mut listings: Vec<Listing>| {
        let listing = listings.remove(0);
        if let Some(&fault) = listing.findings.faults.first() {
            panic!("the memory plan is wrong: {}", describe_fault(&listing.findings.buffers, fault));
        }
        (artifact, Code::Source(listing))
    };
    generated.each_part(split, vitric_recover::listing(), join, in_turn)
}

fn take_subject(artifact: &mut Artifact, nodes: &[NodeInfo]) -> Subject {
    let mut subject = Subject { module: std::mem::take(&mut artifact.exported.module), ..Subject::default() };
    let Artifact { signature, exported, plans, .. } = &*artifact;
    describe(&mut subject, signature, &exported.exports, &artifact.programs());
    let [inputs, outputs] =
        [&signature.inputs, &signature.outputs].map(|members| members.iter().map(|it| it.name.as_str()).collect());
    let naming = Naming { nodes, inputs, outputs, workers: subject.workers };
    for (program, prepared) in exported.programs.iter().zip(plans) {
        subject.sites.insert(program.function, naming.sites(&prepared.plan, &program.launches));
    }
    subject
}
