//! A bug of the compiler's as one file: the last sound graph, and the passes that remain.
//!
//! Nothing is recorded while all goes well. After a panic, the compilation is made again and watched.

use std::any::Any;
use std::fmt::{self, Display, Formatter};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use vitric_graph::Graph;
use vitric_pass::{Counters, Limits, Observer, Snapshot, check_disabled};
use vitric_target::{Gpu, Target};

use crate::hooks::HOOKS;
use crate::pipeline::{IMPORT, Recipe, checked};
use crate::{Compiler, Effort, Error, ErrorKind, Result};

const TITLE: &str = "// A reproducer of a bug in vitric";
const ELSEWHERE: &str = "a part that did not fail a second time";
const EFFORTS: [Effort; 3] = [Effort::O0, Effort::O1, Effort::O2];

struct Reproducer {
    fault: Fault,
    target: Target,
    effort: Effort,
    pipeline: Vec<&'static str>,
    /// `None` where the importer has made none.
    graph: Option<Graph>,
}

struct Fault {
    pass: &'static str,
    message: String,
}

impl Compiler {
    /// Runs `compile`, and turns its panic into an error that names a reproducer. `import` makes the graph once more.
    pub fn catching_bugs<T>(
        &self,
        target: Target,
        compile: impl FnOnce() -> Result<T>,
        import: impl FnOnce() -> Option<Graph>,
    ) -> Result<T> {
        let panic = match catch_unwind(AssertUnwindSafe(compile)) {
            Ok(outcome) => return outcome,
            Err(panic) => panic,
        };
        let reproducer = self.narrow_down(target, first_line(&*panic), caught(import).ok().flatten());
        // The second compilation goes without the user's observers, whose panics are their own.
        if reproducer.fault.pass == ELSEWHERE && self.observer.is_some() {
            resume_unwind(panic);
        }
        let saved = match reproducer.save() {
            Ok(path) => format!("please report it with the reproducer that is saved in {path:?}"),
            Err(error) => format!("its reproducer cannot be saved in {:?}: {error}", std::env::temp_dir()),
        };
        Err(Error::new(ErrorKind::Internal, format!("{}\nThis is a bug in vitric; {saved}", reproducer.fault)))
    }

    fn narrow_down(&self, target: Target, message: String, imported: Option<Graph>) -> Reproducer {
        // A replay goes as a session does, which writes no source code.
        let target = if target.is_machine() { HOOKS.tuned_here(target) } else { self.settings.target };
        let recipe = Recipe { target, ..self.recipe() };
        let mut passes = checked(recipe.pipeline()).passes().to_vec();
        passes.retain(|pass| !self.limits.disabled.iter().any(|it| it == pass.name));
        let pipeline = passes.iter().map(|pass| pass.name).collect();
        let fault = Fault { pass: IMPORT, message };
        let mut found = Reproducer { fault, target, effort: recipe.effort, pipeline, graph: imported.clone() };
        let Some(imported) = imported else { return found };
        match watch(recipe, self.limits.clone(), imported, None) {
            Ok(_) => found.fault.pass = ELSEWHERE,
            Err((fault, graph)) => {
                // The graph's passes go round, so those before the one that failed may be due again.
                let of_graph = passes.iter().take_while(|pass| pass.leaves::<Graph>()).count();
                if !found.pipeline[..of_graph].contains(&fault.pass) && fault.pass != IMPORT {
                    found.pipeline.drain(..of_graph);
                    found.graph = Some(graph);
                }
                found.fault = fault;
            }
        }
        found
    }

    /// The code is not run, so the processor need not be the one that it names.
    pub fn replay(&self, text: &str, graph: Graph) -> Result<Counters> {
        let targets = Target::machines().chain([Target::INTERPRETER]);
        let target = HOOKS.tuned_here(choice(text, "target", targets, |target| target.name.into())?);
        let offloads = field(text, "pipeline").contains("place-steps");
        let target = Target { gpu: offloads.then(|| self.settings.target.gpu.unwrap_or(Gpu::MODEST)), ..target };
        let effort = choice(text, "level", EFFORTS, |effort| format!("{effort:?}"))?;
        let named: Vec<&str> = field(text, "pipeline").split(',').map(str::trim).collect();
        let probes = named.contains(&"insert-probes").then_some(&(|_: &str, _: &_| true) as _);
        let recipe = Recipe { target, effort, probes, ..self.recipe() };
        let schedule = checked(recipe.pipeline());
        let unnamed = schedule.passes().iter().filter(|pass| !pass.required && !named.contains(&pass.name));
        let mut disabled: Vec<String> = unnamed.map(|pass| pass.name.into()).collect();
        disabled.extend_from_slice(&self.limits.disabled);
        check_disabled(&recipe.all_passes(), &disabled)?;
        watch(recipe, Limits { disabled, ..self.limits.clone() }, graph, self.observer.as_deref())
            .map_err(|(fault, _)| Error::new(ErrorKind::Internal, fault.to_string()))
    }
}

pub fn is_reproducer(text: &str) -> bool {
    text.starts_with(TITLE)
}

impl Reproducer {
    /// The name follows from the contents, so a server that meets one bug in every call keeps one file.
    fn save(&self) -> io::Result<PathBuf> {
        let (text, mut hasher) = (caught(|| self.to_string()).map_err(io::Error::other)?, DefaultHasher::new());
        text.hash(&mut hasher);
        let path = std::env::temp_dir().join(format!("vitric-reproducer-{:016x}.txt", hasher.finish()));
        match vitric_runtime::system::private_file().write(true).create_new(true).open(&path) {
            Ok(mut file) => file.write_all(text.as_bytes()).inspect_err(|_| _ = std::fs::remove_file(&path))?,
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
        Ok(path)
    }
}

impl Display for Reproducer {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{TITLE} {}. `vitric opt` replays it.\n// {}", env!("CARGO_PKG_VERSION"), self.fault)?;
        writeln!(f, "// target: {}\n// level: {:?}", self.target.name, self.effort)?;
        writeln!(f, "// pipeline: {}", self.pipeline.join(","))?;
        match &self.graph {
            Some(graph) => write!(f, "{graph:#}"),
            None => writeln!(f, "// There was no graph yet, so the report needs the model and its inputs' shapes."),
        }
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "internal error in {}: {}", self.pass, self.message)
    }
}

/// Verifies after every pass, so that the fault is the first. It comes with the last graph that was sound.
#[expect(clippy::result_large_err)]
fn watch(
    recipe: Recipe<'_>,
    limits: Limits,
    graph: Graph,
    outer: Option<&Observer<'_>>,
) -> Result<Counters, (Fault, Graph)> {
    let (last, mut counters) = (Mutex::new(graph.clone()), Counters::default());
    let observer = |snapshot @ Snapshot { ir, changed, .. }: Snapshot<'_>| {
        outer.iter().for_each(|outer| outer(snapshot));
        ir.verify().unwrap_or_else(|fault| panic!("the IR is invalid: {fault}"));
        if let Some(graph) = snapshot.level::<Graph>().filter(|_| changed) {
            last.lock().unwrap_or_else(PoisonError::into_inner).clone_from(graph);
        }
    };
    let outcome = caught(|| {
        let limits = Limits { on_last_step: None, ..limits };
        checked(recipe.pipeline()).limited(limits).run(graph, &mut counters, Some(&observer));
    });
    let fault = |message| Fault { pass: counters.last_begun().unwrap_or(IMPORT), message };
    outcome.map_err(|message| (fault(message), last.into_inner().unwrap_or_else(PoisonError::into_inner)))?;
    Ok(counters)
}

fn caught<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| first_line(&*panic))
}

fn first_line(panic: &(dyn Any + Send)) -> String {
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    message.and_then(|it| it.lines().next()).unwrap_or("a panic").replace(char::is_control, " ")
}

fn field<'a>(text: &'a str, key: &str) -> &'a str {
    text.lines().find_map(|line| line.strip_prefix("// ")?.strip_prefix(key)?.strip_prefix(':')).unwrap_or("").trim()
}

fn choice<T>(text: &str, key: &str, all: impl IntoIterator<Item = T>, name: impl Fn(&T) -> String) -> Result<T> {
    let given = field(text, key);
    let unknown = || Error::new(ErrorKind::Model, format!("the reproducer has the unknown {key} {given:?}"));
    all.into_iter().find(|it| name(it) == given).ok_or_else(unknown)
}
