//! One of a call's programs, with the sizes that the call gave it.

use vitric_compile::Readings;
use vitric_generate::Code;
use vitric_plan::evaluate;
use vitric_report::page::{Json, json};
use vitric_size::Size;

use super::journal::Outcome;

pub struct Program<'a> {
    pub outcome: &'a Outcome,
    pub symbols: &'a [i64],
    pub threads: usize,
    /// Where its own begin among those of all programs.
    pub first_site: usize,
    pub first_step: usize,
    pub first_kernel: usize,
}

impl<'a> Program<'a> {
    pub fn all(outcomes: &'a [Outcome], run: &'a Readings, threads: usize) -> Vec<Self> {
        let program = |(number, (outcome, symbols)): (usize, (&'a Outcome, &'a Vec<i64>))| {
            let before = |count: fn(&Outcome) -> usize| outcomes[..number].iter().map(count).sum();
            let (first_site, first_step) = (before(|it| it.sites.len()), before(|it| it.launches.len()));
            Self { outcome, symbols, threads, first_site, first_step, first_kernel: before(Outcome::kernel_count) }
        };
        outcomes.iter().zip(&run.symbols).enumerate().map(program).collect()
    }

    pub fn number(&self, size: &Size) -> i64 {
        evaluate(size, self.symbols)
    }

    /// By their numbers, with gaps for those that no step launches.
    pub fn kernels(&self) -> Vec<Json> {
        let Outcome { plan, module, shaders, launches, assembly, .. } = self.outcome;
        let mut kernels = vec![Json::Null; self.outcome.kernel_count()];
        for (number, (launch, call)) in launches.iter().zip(plan.body_calls()).enumerate() {
            let kernel = &mut kernels[self.outcome.kernel_number(number)];
            let function = match launch.code {
                Code::Function(id) => Some(&module.functions[id]),
                Code::Shader(id) => Some(&shaders.functions[id]),
                Code::Request => None,
            };
            if kernel.is_null() {
                let buffers =
                    call.buffers.iter().enumerate().map(|(slot, &id)| format!("${slot}: {}\n", plan.buffers[id]));
                *kernel = json!({
                    "name": function.map_or(launch.label, |it| &it.name),
                    "formula": format!("{}\n{}", buffers.collect::<String>(), plan.kernel(call)),
                    "ir": function.map(ToString::to_string),
                    "assembly": function.and_then(|it| assembly.get(&it.name)),
                });
            }
        }
        kernels
    }
}
