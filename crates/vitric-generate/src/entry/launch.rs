//! Launches, and the statuses by which a run tells what failed.

use vitric_abi::Status;
use vitric_kernel::{Statement, Value};
use vitric_pass::Origin;
use vitric_plan::{Call, Plan};

use crate::functions::Launcher;
use crate::index::Variables;
use crate::module::Code;
use crate::writer::Fault;

/// Why a run stopped.
#[derive(Clone, Debug)]
pub struct Failure {
    pub origin: Origin,
    pub message: String,
}

/// Gives failures their statuses.
pub fn register(failures: &mut Vec<Failure>, origin: &Origin, message: &str) -> Status {
    failures.push(Failure { origin: origin.clone(), message: message.to_owned() });
    failures.len() as Status
}

/// What to add to the statuses of a call's kernel.
pub fn register_faults(failures: &mut Vec<Failure>, plan: &Plan, call: &Call) -> Status {
    let base = failures.len() as Status;
    if !plan.kernel(call).can_fail() {
        return 0;
    }
    Fault::MESSAGES.iter().for_each(|message| _ = register(failures, &call.checked, message));
    base
}

pub fn launch(
    code: &mut impl Variables,
    host: Value,
    launcher: &Launcher,
    mut arguments: Vec<Value>,
    status_base: Status,
) {
    let Code::Function(kernel) = launcher.code else { unreachable!("the device is sent requests") };
    if launcher.tasks.is(0) {
        return;
    }
    arguments.extend(launcher.symbols.iter().map(|var| code.size_value(&var.clone().into())));
    let tasks = (!launcher.tasks.is(1)).then(|| code.size_value(&launcher.tasks));
    code.builder().push(Statement::Launch { host, kernel, arguments, tasks, status_base });
}
