//! A module that can be called, as machine code or through the interpreter.
#![allow(unsafe_code)]

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;
use std::time::Instant;

use cranelift_entity::EntityRef;
use vitric_abi::Status;
use vitric_generate::{Failure, Interface};
use vitric_kernel::{FunctionId, Interpreter, Module};
use vitric_machine::Image;
use vitric_pass::{Counters, Ir, Origin};
use vitric_runtime::{Code, Context};
use vitric_spirv::Shader;
use vitric_vulkan::Pipelines;

use crate::offload::{Offload, failure};

/// What the pipeline ends with.
pub struct Compiled {
    pub host: HostCode,
    pub interface: Interface,
    /// The shaders, before their back end has run and after.
    pub kernels: Module,
    pub shaders: Vec<Shader>,
}

pub enum HostCode {
    Native(Image),
    Kernels(Module),
}

enum Engine {
    Native { code: Code, offsets: Vec<usize> },
    Interpreter(Interpreter),
}

pub struct Executable {
    engine: Engine,
    pub interface: Interface,
    /// For a plan that uses a device.
    pub pipelines: Option<Arc<Pipelines>>,
}

impl Compiled {
    /// `offload` has the device that it was compiled for.
    pub fn load(self, offload: Option<&Offload>, counters: &mut Counters) -> Result<Executable, Failure> {
        let Self { host, interface, shaders, .. } = self;
        let engine = match host {
            HostCode::Kernels(module) => Engine::Interpreter(Interpreter::new(&module)),
            HostCode::Native(Image { bytes, offsets }) => {
                let code =
                    Code::new(&bytes).map_err(|it| Failure { origin: Origin::default(), message: it.to_string() })?;
                Engine::Native { code, offsets }
            }
        };
        let mut create = |Offload { device, pool, .. }: &Offload| {
            let (start, code) = (Instant::now(), shaders.iter().map(|it| (&it.words[..], &it.roles[..])).collect());
            // SAFETY: the back end has written them for this device.
            let pipelines = unsafe { Pipelines::new(device, code, pool) }.map_err(failure);
            counters.add_run("create-pipelines", start.elapsed(), false);
            pipelines.map(Arc::new)
        };
        let pipelines = offload.filter(|_| interface.plan.uses_device()).map(&mut create).transpose()?;
        Ok(Executable { engine, interface, pipelines })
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
        if status == 0 { Ok(()) } else { Err(self.failure(status)) }
    }

    /// For a status other than 0.
    pub fn failure(&self, status: Status) -> Failure {
        self.interface.failures[status as usize - 1].clone()
    }
}

impl Display for Compiled {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.host {
            HostCode::Native(image) => {
                writeln!(f, "{} functions in {} bytes", image.offsets.len(), image.bytes.len())
            }
            HostCode::Kernels(module) => module.fmt(f),
        }
    }
}

impl Ir for Compiled {
    fn verify(&self) -> Result<(), String> {
        match &self.host {
            HostCode::Native(image) if image.offsets.iter().all(|&offset| offset < image.bytes.len()) => Ok(()),
            HostCode::Native(_) => Err("a function starts past the end of the code".into()),
            HostCode::Kernels(module) => module.verify(),
        }
    }
}
