//! A module that can be called, as machine code or through the interpreter.
#![allow(unsafe_code)]

use std::fmt::{self, Display, Formatter};

use cranelift_entity::EntityRef;
use vitric_generate::{Failure, Generated, Interface};
use vitric_kernel::{FunctionId, Interpreter};
use vitric_machine::Image;
use vitric_pass::{Ir, Origin};
use vitric_runtime::{Code, Context};

/// What the pipeline ends with.
pub enum Compiled {
    Native(Image, Interface),
    Kernels(Generated),
}

enum Engine {
    Native { code: Code, offsets: Vec<usize> },
    Interpreter(Interpreter),
}

pub struct Executable {
    engine: Engine,
    pub interface: Interface,
}

impl Compiled {
    pub fn load(self) -> Result<Executable, Failure> {
        let (engine, interface) = match self {
            Compiled::Kernels(Generated { module, interface }) => {
                (Engine::Interpreter(Interpreter::new(&module)), interface)
            }
            Compiled::Native(Image { bytes, offsets }, interface) => {
                let code =
                    Code::new(&bytes).map_err(|it| Failure { origin: Origin::default(), message: it.to_string() })?;
                (Engine::Native { code, offsets }, interface)
            }
        };
        Ok(Executable { engine, interface })
    }
}

impl Executable {
    /// The machine code of each function, if there is any. The last one's runs on over the constants.
    pub fn functions(&self) -> Vec<&[u8]> {
        let Engine::Native { code, offsets } = &self.engine else { return Vec::new() };
        let ends = offsets.iter().skip(1).copied().chain([code.bytes().len()]);
        offsets.iter().zip(ends).map(|(&start, end)| &code.bytes()[start..end]).collect()
    }

    /// # Safety
    /// The arguments are as [`Interface`] describes them for this function.
    pub unsafe fn call(&self, function: FunctionId, arguments: &[u64]) -> Result<(), Failure> {
        let status = match &self.engine {
            // SAFETY: the caller vouches for the arguments, and `code` outlives the call.
            Engine::Native { code, offsets } => unsafe {
                Context::enter(code.function(offsets[function.index()]), arguments.as_ptr())
            },
            // SAFETY: the caller vouches for the arguments.
            Engine::Interpreter(interpreter) => unsafe { interpreter.call(function, arguments) },
        };
        match status.checked_sub(1) {
            None => Ok(()),
            Some(number) => Err(self.interface.failures[number as usize].clone()),
        }
    }
}

impl Display for Compiled {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Compiled::Native(image, _) => {
                writeln!(f, "{} functions in {} bytes", image.offsets.len(), image.bytes.len())
            }
            Compiled::Kernels(generated) => generated.fmt(f),
        }
    }
}

impl Ir for Compiled {
    fn verify(&self) -> Result<(), String> {
        match self {
            Compiled::Native(image, _) if image.offsets.iter().all(|&offset| offset < image.bytes.len()) => Ok(()),
            Compiled::Native(..) => Err("a function starts past the end of the code".into()),
            Compiled::Kernels(generated) => generated.verify(),
        }
    }
}
