//! More live values of each type than there are registers, with and without a call between.

use std::sync::Arc;

use vitric_kernel::{Access, Builder, Compare, Function, HostCall, Statement, Type};
use vitric_pass::{Counters, Origin};
use vitric_runtime::{Context, Pool};
use vitric_target::Target;

use super::{Arguments, Program, compile, module_of};
use crate::counters;

pub const VALUES: usize = 40;
pub const BYTES_EACH: usize = 64;

/// Loads all values and compares their neighbours, and only then stores the smaller of each pair.
pub fn smaller_neighbours(ty: Type, calls: bool) -> Function {
    let mut b = Builder::new("crowded", Origin::default());
    let (host, data) = (b.param(Type::PTR), b.param(Type::PTR));
    let place = |n: usize| Access::at(data, (n * BYTES_EACH) as i32);
    let values: Vec<_> = (0..VALUES).map(|n| b.load(ty, place(n))).collect();
    let truths: Vec<_> = values.windows(2).map(|pair| b.compare(Compare::Less, pair[0], pair[1])).collect();
    if calls {
        // It puts the spills further from the stack pointer than any displacement but the longest reaches.
        b.slot(100_000);
        let result = b.fresh(Type::I64);
        b.push(Statement::Host { host, call: HostCall::Clock { result } });
    }
    for (n, (pair, truth)) in values.windows(2).zip(truths).enumerate() {
        let smaller = b.select(truth, pair[0], pair[1]);
        b.store(smaller, place(n));
    }
    b.finish()
}

#[test]
fn spilled_values_come_back_whole() {
    let mut context = Context::new(Arc::new(Pool::new(Some(1))));
    let mut rng = fastrand::Rng::with_seed(3);
    let data: Vec<u32> = (0..VALUES * BYTES_EACH / 4).map(|_| (rng.f32() - 0.5).to_bits()).collect();
    for target in Target::machines() {
        let vectors = [Type::I32, Type::F32].map(|ty| ty.with_lanes(target.lanes));
        for ty in [Type::I32, Type::I64, Type::F32, Type::F64].into_iter().chain(vectors) {
            for calls in [false, true] {
                let (function, mut counts) = (smaller_neighbours(ty, calls), Counters::default());
                compile(target, function.clone(), &mut counts);
                assert!(counts.get(counters::SPILLS) > 0);
                let module = module_of(function);
                let Some(program) = Program::new(target, &module) else { continue };
                let trial = |call: &dyn Fn(Arguments)| {
                    let mut data = data.clone();
                    call(Arguments::default().word(context.host() as u64).memory(&mut data));
                    data
                };
                let [native, expected] = program.both_ways(trial);
                assert_eq!(native, expected, "{}, {ty}", target.name);
            }
        }
    }
}
