//! A model as C source.

use std::io::{self, Write};

use vitric_emit::c::{Source, describe, source};
use vitric_pass::Counters;
use vitric_recover::{Subject, listing};

use super::Build;
use super::artifact::Artifact;
use crate::layout::{Naming, describe_fault};
use crate::{Error, ErrorKind, Model, Options, Result};

impl Build {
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
        (model, options): (&Model, &Options),
        counters: &mut Counters,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let mut subject = Subject { module: std::mem::take(&mut artifact.exported.module), ..Subject::default() };
        let Artifact { signature, messages, exported, plans, weights } = artifact;
        let (exports, programs) = (&exported.exports, &Vec::from_iter(exported.programs.iter().map(|it| it.function)));
        describe(&mut subject, signature, exports, programs);
        let [inputs, outputs] =
            [&signature.inputs, &signature.outputs].map(|ports| ports.iter().map(|it| it.name.as_str()).collect());
        let naming = Naming { nodes: model.onnx.nodes(), inputs, outputs, workers: subject.workers };
        for (program, prepared) in exported.programs.iter().zip(&*plans) {
            subject.sites.insert(program.function, naming.sites(&prepared.plan, &program.launches));
        }

        let schedule = listing().build().expect("the steps are in order");
        let listing = &schedule.run(subject, counters, options.observer(Some(model)).as_deref());
        if let Some(&fault) = listing.findings.faults.first() {
            panic!("the memory plan is wrong: {}", describe_fault(&listing.findings.buffers, fault));
        }
        let header = &self.header_name().map_err(io::Error::other)?;
        source(Source { signature, messages, header, exports, programs, listing }, weights, out)
    }
}
