//! When a session gains a program, and how.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use vitric_aot::{Given, foreseen_graphs};
use vitric_compile::{Bound, Call, IMPORT, Program, Remark, Result, Runner};
use vitric_graph::Guarding;
use vitric_onnx::{Form, Generalization, Imported, Interruption};
use vitric_pass::{Counter, Counters};
use vitric_runtime::FloatMode;

use super::Session;
use super::lock::lock;
use super::stage::{Next, Stage};

pub(super) const COMPILATIONS: Counter = Counter::new("session", "compilations", "Number of programs compiled");
const EVICTIONS: Counter = Counter::new("session", "evictions", "Number of programs dropped to make room");
const CUTS: Counter = Counter::new("session", "cuts", "Number of places where a program ends and another resumes");

impl Session {
    /// For a call that none of the stage's programs serves.
    pub(super) fn compile<'a>(
        &self,
        stage: &Stage,
        call: &'a Call<'a>,
        runner: &mut Runner,
    ) -> Result<(Bound<'a>, Next)> {
        if let Some(library) = &self.model.library {
            return Err(library.misfit(call));
        }
        let counters = &mut *lock(&self.counters);
        if let Some(compiled_meanwhile) = stage.find(call, runner) {
            return Ok(compiled_meanwhile);
        }
        let (compiler, onnx, examples, cut) = (&self.compiler, &self.model.onnx, call.examples(), stage.cut.as_ref());
        if cut.is_none() {
            onnx.check_inputs(&examples)?;
        }
        self.announce(counters, || self.reason(stage, call));

        let generalization = stage.generalization(call);
        let import = || import_at_most(&generalization, |it| onnx.import(cut, &examples, onnx.outputs(), it, compiler));
        let compile = || {
            let start = Instant::now();
            let imported = import()?;
            counters.add_run(IMPORT, start.elapsed(), true);
            let next = imported.interruption.clone().map(|interruption| self.stage_after(interruption, counters));
            let program = Arc::new(compiler.compile(imported, Some(call), counters)?);
            let bound = program.bind(call, runner).expect("a program must fit the call that it was compiled for");
            keep(stage, program, next.clone(), counters);
            Ok((bound, next))
        };
        let compiled = compiler.catching_bugs(compiler.settings.target, compile, || Some(import().ok()?.graph))?;
        stage.note_compilation(generalization);
        Ok(compiled)
    }

    /// Compiles with no call at hand. Gives `false` where the model needs one.
    pub(super) fn compile_ahead(&self, given: &Given) -> Result<bool> {
        let (compiler, target) = (&self.compiler, self.compiler.settings.target);
        let (_mode, counters, start) = (FloatMode::standard(), &mut *lock(&self.counters), Instant::now());
        let search = || foreseen_graphs(compiler, given);
        let Some(graphs) = compiler.catching_bugs(target, search, || None)? else { return Ok(false) };
        counters.add_run(IMPORT, start.elapsed(), true);
        for imported in graphs {
            if !self.first.programs().iter().any(|program| program.serves_the_same_calls(&imported)) {
                self.announce(counters, || "the session is being prepared".into());
                let graph = imported.graph.clone();
                let program =
                    compiler.catching_bugs(target, || compiler.compile(imported, None, counters), || Some(graph))?;
                keep(&self.first, Arc::new(program), None, counters);
            }
        }
        Ok(true)
    }

    fn announce(&self, counters: &Counters, reason: impl FnOnce() -> String) {
        let number = counters.get(COMPILATIONS) + 1;
        self.compiler.settings.remark(|| Remark::Compiling { number, reason: reason() });
    }

    /// Programs that end at the same cut share those that go on from it.
    fn stage_after(&self, Interruption { cut, reason, varying }: Interruption, counters: &mut Counters) -> Arc<Stage> {
        self.compiler.settings.remark(|| Remark::Cut { reason });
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
    fn reason(&self, stage: &Stage, call: &Call<'_>) -> String {
        let onnx = &self.model.onnx;
        let ports = stage.cut.as_ref().map_or(onnx.inputs(), |cut| &cut.ports);
        let misfit = stage.programs().last().and_then(|program| program.misfit(call, ports));
        let misfit = misfit.map(|it| format!("the last program assumes that {it}"));
        match stage.cut.as_ref().map(|cut| &onnx.nodes()[cut.node() as usize]) {
            None if stage.programs().is_empty() => "this is the first call".into(),
            None => misfit.unwrap_or_else(|| "the last program is for other states".into()),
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

fn keep(stage: &Stage, program: Arc<Program>, next: Next, counters: &mut Counters) {
    counters.add(COMPILATIONS, 1);
    counters.add(EVICTIONS, stage.insert(program, next).into());
}
