//! When a session gains a program, and how.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use vitric_graph::Guarding;
use vitric_onnx::{Form, Generalization, Imported, Interruption};
use vitric_pass::{Counter, Counters, STEPS};

use super::call::Call;
use super::stage::Stage;
use super::version::Version;
use super::{Session, lock};
use crate::ahead::foreseen_graphs;
use crate::remarks::Remark;
use crate::{Build, Error, ErrorKind, Result};

pub(super) const COMPILATIONS: Counter = Counter::new("session", "compilations", "Number of programs compiled");
const EVICTIONS: Counter = Counter::new("session", "evictions", "Number of programs dropped to make room");
const CUTS: Counter = Counter::new("session", "cuts", "Number of places where a program ends and another resumes");

impl Session {
    /// Leaves the new program's symbols bound.
    pub(super) fn compile<N>(&self, stage: &Stage, call: &Call<'_, N>, symbols: &mut Vec<i64>) -> Result<Arc<Version>> {
        let counters = &mut *lock(&self.counters);
        if let Some(compiled_meanwhile) = stage.cache.find(call, symbols) {
            return Ok(compiled_meanwhile);
        }
        let (onnx, examples, cut) = (&self.model.onnx, call.to_onnx(), stage.cut.as_ref());
        if cut.is_none() {
            onnx.check_inputs(&examples).map_err(Error::from_onnx)?;
        }
        self.announce(counters, || self.reason(stage, call));

        let generalization = stage.generalization(call);
        let wanted: Vec<_> = self.model.outputs.iter().map(|port| port.onnx.clone()).collect();
        let import = || import_at_most(&generalization, |it| onnx.import(cut, &examples, &wanted, it, &self.compiler));
        let compile = || {
            let start = Instant::now();
            let imported = import().map_err(Error::from_onnx)?;
            counters.add_run("import", start.elapsed(), true);
            let version = self.compile_graph(imported, counters)?;
            assert!(version.bind(call, symbols), "a program must fit the call that it was compiled for");
            Ok(version)
        };
        let version =
            self.compiler.catching_bugs(None, compile, || Some(import().ok()?.graph)).map_err(Error::from_inner)??;
        stage.note_compilation(generalization);
        Ok(keep(stage, version, counters))
    }

    /// Compiles for the inputs of a build, with no call at hand. Gives `false` where the model needs one.
    pub(super) fn compile_ahead(&self, inputs: &Build) -> Result<bool> {
        let counters = &mut *lock(&self.counters);
        let start = Instant::now();
        let search = || foreseen_graphs(&self.model, inputs, &self.options, &self.compiler);
        let Some(graphs) = self.compiler.catching_bugs(None, search, || None).map_err(Error::from_inner)?? else {
            return Ok(false);
        };
        counters.add_run("import", start.elapsed(), true);
        for imported in graphs {
            let mut is_new = true;
            self.first.cache.for_each(|version| is_new &= !version.serves_the_same_calls(&imported));
            if is_new {
                self.announce(counters, || "the session is being prepared".into());
                let graph = imported.graph.clone();
                let version = self
                    .compiler
                    .catching_bugs(None, || self.compile_graph(imported, counters), || Some(graph))
                    .map_err(Error::from_inner)??;
                keep(&self.first, version, counters);
            }
        }
        Ok(true)
    }

    fn announce(&self, counters: &Counters, reason: impl FnOnce() -> String) {
        self.options.remark(|| Remark::Compiling { number: counters.get(COMPILATIONS) + 1, reason: reason() });
    }

    fn compile_graph(&self, mut imported: Imported, counters: &mut Counters) -> Result<Version> {
        let next = imported.interruption.take().map(|interruption| self.stage_after(interruption, counters));
        let earlier_steps = counters.get(STEPS);
        let version = Version::compile(imported, next, &self.compiler, counters);
        let version = version.map_err(|failure| Error::from_failure(ErrorKind::Model, &failure, &self.model))?;
        self.options.remark_on_steps(counters.get(STEPS) - earlier_steps);
        Ok(version)
    }

    /// Programs that end at the same cut share those that go on from it.
    fn stage_after(&self, Interruption { cut, reason, varying }: Interruption, counters: &mut Counters) -> Arc<Stage> {
        self.options.remark(|| Remark::Cut { reason });
        let later = &mut *lock(&self.later);
        let known = later.iter().position(|stage| stage.cut.as_ref() == Some(&cut));
        let at = known.unwrap_or_else(|| {
            counters.add(CUTS, 1);
            later.push(Arc::new(Stage::new(Some(cut), false)));
            later.len() - 1
        });
        later[at].expect_to_vary(&varying);
        Arc::clone(&later[at])
    }

    /// The first guard of the newest program that this call fails.
    fn reason<N>(&self, stage: &Stage, call: &Call<'_, N>) -> String {
        let (onnx, mut misfit) = (&self.model.onnx, None);
        let ports = stage.cut.as_ref().map_or(onnx.inputs(), |cut| &cut.ports);
        stage.cache.for_each(|version| misfit = version.misfit(call, ports));
        let misfit = misfit.map(|it| format!("the last program assumes that {it}"));
        match stage.cut.as_ref().map(|cut| &onnx.nodes()[cut.node() as usize]) {
            None => misfit.unwrap_or_else(|| "this is the first call".into()),
            Some(node) => {
                format!("the call resumes at {node}{}", misfit.map(|it| format!(", where {it}")).unwrap_or_default())
            }
        }
    }
}

/// Imports with this generalization, or else with less. Sizes of 0 and 1 as numbers may spare a refusal, and sequences
/// as lists may also spare a cut.
fn import_at_most(
    generalization: &Generalization,
    import: impl Fn(&Generalization) -> vitric_onnx::Result<Imported>,
) -> vitric_onnx::Result<Imported> {
    let plainer = Generalization { guarding: Guarding::Freely, lengths: BTreeSet::new(), ..generalization.clone() };
    let joins = |it: &Imported| it.inputs.iter().any(|form| matches!(form.content(), Form::Joined(..)));
    match import(generalization) {
        Err(_) if plainer != *generalization => import(&plainer),
        Ok(general) if general.interruption.is_some() && joins(&general) => {
            Ok(import(&plainer).ok().filter(|it| it.interruption.is_none()).unwrap_or(general))
        }
        outcome => outcome,
    }
}

fn keep(stage: &Stage, version: Version, counters: &mut Counters) -> Arc<Version> {
    let version = Arc::new(version);
    counters.add(COMPILATIONS, 1);
    counters.add(EVICTIONS, stage.cache.insert(Arc::clone(&version)).into());
    version
}
