//! A model as C source.

use std::io::{self, Write};

use vitric_compile::{Error, ErrorKind, Result};
use vitric_emit::c::{Source, describe, source};
use vitric_kernel::FunctionId;
use vitric_onnx::NodeInfo;
use vitric_pass::{Pipeline, in_turn};
use vitric_recover::{Listing, Subject};

use crate::artifact::{Artifact, Code};
use crate::{Naming, Request, describe_fault};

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
    describe(&mut subject, signature, &exported.exports, &programs(artifact));
    let [inputs, outputs] =
        [&signature.inputs, &signature.outputs].map(|members| members.iter().map(|it| it.name.as_str()).collect());
    let naming = Naming { nodes, inputs, outputs, workers: subject.workers };
    for (program, prepared) in exported.programs.iter().zip(plans) {
        subject.sites.insert(program.function, naming.sites(&prepared.plan, &program.launches));
    }
    subject
}

fn programs(artifact: &Artifact) -> Vec<FunctionId> {
    artifact.exported.programs.iter().map(|program| program.function).collect()
}

impl Request {
    /// The header's name goes into an `#include`, which has no escapes.
    pub(super) fn header_name(&self) -> Result<String> {
        let path = self.output.with_extension("h");
        let name = path.file_name().and_then(|name| name.to_str());
        let is_plain = |name: &&str| !name.contains(['"', '\'', '\\', '?']) && !name.contains(char::is_control);
        let message = || {
            format!("C cannot include a header named {:?}; choose a plainer name", path.file_name().unwrap_or_default())
        };
        name.filter(is_plain).map(String::from).ok_or_else(|| Error::new(ErrorKind::Options, message()))
    }

    pub(super) fn write_source(
        &self,
        artifact: &mut Artifact,
        listing: &Listing,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let header = &self.header_name().map_err(|error| io::Error::other(error.message))?;
        let (programs, Artifact { signature, messages, exported, weights, .. }) = (&programs(artifact), artifact);
        source(Source { signature, messages, header, exports: &exported.exports, programs, listing }, weights, out)
    }
}
