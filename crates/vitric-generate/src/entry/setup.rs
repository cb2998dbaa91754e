//! The functions that launch the setup's kernels, one call at a time.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use vitric_abi::Status;
use vitric_kernel::{Builder, FunctionId, Type};
use vitric_plan::Step;
use vitric_size::{Size, Var};

use super::launch::{Failure, launch, register_faults};
use crate::functions::Functions;
use crate::index::{Index, Variables};
use crate::module::Code;

/// The setup's sizes are all numbers.
struct Fixed(Builder);

impl Variables for Fixed {
    fn builder(&mut self) -> &mut Builder {
        &mut self.0
    }

    fn variable(&mut self, var: &Var) -> Index {
        unreachable!("the setup depends on {}", var.name)
    }
}

pub fn setup<'p>(functions: &mut Functions<'p>, failures: &mut Vec<Failure>) -> Vec<FunctionId> {
    let plan = functions.plan;
    // Calls that share a kernel may still differ in their number of tasks.
    let mut written: FxHashMap<(Code, Size, Status), FunctionId> = FxHashMap::default();
    let mut function_for = |step: &'p Step| {
        let call = step.call().expect("the setup has only calls");
        let (launcher, status_base) = (functions.launcher(step, call), register_faults(failures, plan, call));
        *written.entry((launcher.code, launcher.tasks.clone(), status_base)).or_insert_with(|| {
            let Code::Function(kernel) = launcher.code else { unreachable!("the setup runs on the host") };
            let mut code = Fixed(Builder::new(format!("setup{}", kernel.index()), step.origin.clone()));
            let host = code.0.param(Type::PTR);
            let arguments = call.buffers.iter().map(|_| code.0.param(Type::PTR)).collect();
            launch(&mut code, host, &launcher, arguments, status_base);
            functions.add_setup(code.0.finish())
        })
    };
    plan.setup
        .iter()
        .filter(|step| step.call().is_some_and(|call| plan.transfer(call).is_none()))
        .map(&mut function_for)
        .collect()
}
