//! Runs AArch64 code on any other machine, through `driver.c` under qemu.
//!
//! A request is the regions of memory, of which the first is the code; the arguments, each as a region and an offset;
//! and the function's offset. The reply is the status, the host's count of calls, and the other regions' new contents.

use std::cell::RefCell;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use vitric_abi::Status;
use vitric_kernel::Type;
use vitric_target::{Feature, Target};

use super::Arguments;

const COMPILER: &str = "aarch64-linux-gnu-gcc";
const EMULATOR: &str = "qemu-aarch64";
/// In place of a region's number.
const NUMBER: i64 = -1;
const HOST: i64 = -2;

/// Without a tool, the tests that need it are skipped, unless `VITRIC_REQUIRE_CROSS` is set.
pub(crate) fn is_installed(tool: &str) -> bool {
    let is_installed = Command::new(tool).arg("--version").output().is_ok();
    assert!(is_installed || std::env::var_os("VITRIC_REQUIRE_CROSS").is_none(), "{tool} is not installed");
    is_installed
}

static DRIVER: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    [COMPILER, EMULATOR].into_iter().all(is_installed).then(|| {
        let driver = std::env::current_exe().unwrap().with_extension("driver");
        // Several test processes may build it at once.
        let draft = driver.with_extension(std::process::id().to_string());
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/src/tests/driver.c");
        assert!(Command::new(COMPILER).args(["-O1", "-static", source, "-o"]).arg(&draft).status().unwrap().success());
        std::fs::rename(draft, &driver).unwrap();
        driver
    })
});

pub(super) struct Emulator {
    /// The oldest processor with the instruction set, so that any newer instruction faults.
    processor: &'static str,
}

struct Running(&'static str, Child);

impl Drop for Running {
    fn drop(&mut self) {
        // Waiting closes its input, on which it exits.
        _ = self.1.wait();
    }
}

thread_local! {
    static RUNNING: RefCell<Option<Running>> = const { RefCell::new(None) };
}

impl Emulator {
    pub fn of(target: Target) -> Option<Self> {
        let processor = if target.has(Feature::DotProduct) { "neoverse-n1" } else { "cortex-a53" };
        target.has(Feature::Neon).then(|| DRIVER.as_ref())?.map(|_| Self { processor })
    }

    /// A pointer into none of the arguments' memory stands for the host. Returns the host's count of calls too.
    pub fn call(
        &self,
        code: &[u8],
        offset: usize,
        params: &[Type],
        arguments: &Arguments,
        mut memory: Vec<&mut [u8]>,
    ) -> (Status, i64) {
        let mut request = (1 + memory.len()).to_le_bytes().to_vec();
        for region in [code].into_iter().chain(memory.iter().map(|region| &**region)) {
            request.extend(region.len().to_le_bytes());
            request.extend_from_slice(region);
        }
        let places = arguments.words.iter().zip(params).flat_map(|(&word, &ty)| place(word, ty, arguments));
        request
            .extend([params.len() as i64].into_iter().chain(places).chain([offset as i64]).flat_map(i64::to_le_bytes));

        RUNNING.with_borrow_mut(|running| {
            running.take_if(|running| running.0 != self.processor);
            let Running(_, driver) = running.get_or_insert_with(|| self.start());
            driver.stdin.as_mut().unwrap().write_all(&request).unwrap();
            let (replies, mut words) = (driver.stdout.as_mut().unwrap(), [[0; 8]; 2]);
            replies.read_exact(words.as_flattened_mut()).expect("the code does not crash");
            memory.iter_mut().for_each(|region| replies.read_exact(region).unwrap());
            let [status, host_calls] = words.map(i64::from_le_bytes);
            (status as Status, host_calls)
        })
    }

    fn start(&self) -> Running {
        let mut command = Command::new(EMULATOR);
        command.args(["-cpu", self.processor]).args(&*DRIVER).stdin(Stdio::piped()).stdout(Stdio::piped());
        Running(self.processor, command.spawn().unwrap())
    }
}

fn place(word: u64, ty: Type, Arguments { memory, .. }: &Arguments) -> [i64; 2] {
    let region = memory.iter().position(|range| range.start == word);
    match region.or_else(|| memory.iter().position(|range| range.contains(&word))) {
        _ if ty != Type::PTR => [NUMBER, word as i64],
        Some(region) => [1 + region as i64, (word - memory[region].start) as i64],
        None => [HOST, 0],
    }
}
