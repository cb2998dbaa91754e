//! Random modules, for testing one way of running a kernel against another.
//!
//! Each is valid, ends, stays inside its memory, and leaves nothing unspecified in its outcome: no address, no
//! payload of a NaN, no float converted out of range. So two outcomes can be compared byte by byte.

mod harness;
mod shrink;
mod statements;
mod values;

use fastrand::Rng;
use vitric_pass::Origin;

use crate::{Builder, Function, FunctionId, Module, Type, Value};
pub use harness::Outcome;

/// How far a base pointer may be moved, and how far an access reaches before and after any pointer.
const MOST_MOVEMENT: i64 = 768;
const REACH_BEFORE: i64 = 64;
const REACH_AFTER: i64 = 256;

/// The bytes that the end of a function fills with its values.
const RESULT_BYTES: i32 = 128 * MOST_VECTOR_BYTES;
const MOST_VECTOR_BYTES: i32 = 128;

/// No value in [`Generator::small`] is negative or above this.
const SMALL: i64 = 8;

/// A random module, and the memory and arguments to run it on.
pub struct Case {
    pub module: Module,
    pub entry: FunctionId,
    seed: u64,
}

impl Case {
    /// Vectors have `lanes` lanes, at most 16. With 1, as for source code, there are no vectors and no threads.
    /// Larger seeds are no harder than small ones.
    pub fn new(seed: u64, lanes: u8) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut module = Module::default();
        let kernel = rng.bool().then(|| module.functions.push(Generator::function(rng.fork(), lanes, Role::Kernel)));
        let entry = module.functions.push(Generator::function(rng.fork(), lanes, Role::Entry { kernel }));
        Self { module, entry, seed }
    }
}

#[derive(Clone, Copy)]
enum Role {
    Entry { kernel: Option<FunctionId> },
    Kernel,
}

struct Generator {
    rng: Rng,
    builder: Builder,
    lanes: u8,
    role: Role,
    host: Value,
    results: Value,
    /// The pointers that others are derived from.
    bases: Vec<Value>,
    /// The visible values. Any pointer among them may be accessed.
    pool: Vec<Value>,
    small: Vec<Value>,
    depth: usize,
}

impl Generator {
    /// The parameters are the host, room for results, two buffers that may overlap, a small number and any number.
    fn function(rng: Rng, lanes: u8, role: Role) -> Function {
        let name = if matches!(role, Role::Kernel) { "kernel" } else { "entry" };
        let mut builder = Builder::new(name, Origin::default());
        let [host, results, first, second] = [Type::PTR; 4].map(|ty| builder.param(ty));
        let [size, number] = [Type::I64; 2].map(|ty| builder.param(ty));
        let (bases, small) = (vec![first, second], vec![size, builder.task(), builder.worker()]);
        let pool = vec![first, second, size, number];
        let mut generator = Generator { rng, builder, lanes, role, host, results, bases, pool, small, depth: 0 };
        for _ in 0..generator.rng.usize(..3) {
            generator.slot();
        }
        let count = generator.pick(&[3, 10, 30, 80]);
        generator.statements(count);
        generator.store_results();
        generator.builder.finish()
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }
}
