//! The calling convention of Windows, which any x86-64 system can follow.
#![allow(unsafe_code)]

use std::arch::{asm, naked_asm};

use vitric_abi::Task;
use vitric_kernel::{Interpreter, Type};
use vitric_pass::Counters;
use vitric_runtime::Code;
use vitric_target::{Convention, Target};

use super::pressure::{BYTES_EACH, VALUES, smaller_neighbours};
use super::{compile, module_of, only};
use crate::link;

/// rbx, rbp, rsi, rdi and r12 to r15, and then the two halves of xmm6 to xmm15.
type Kept = [u64; 8 + 2 * 10];

/// Spoils all that a callee may: its shadow space, the volatile registers, and the upper halves of the others. It traps
/// unless the stack is aligned and its argument is a table that holds it.
#[unsafe(naked)]
extern "win64" fn ruthless_host() {
    naked_asm!(
        "lea rax, [rsp + 8]; test al, 15; jnz 2f",
        "lea rax, [rip + {this}]; cmp rax, [rcx]; jne 2f",
        ".irp at, 8, 16, 24, 32; mov qword ptr [rsp + \\at], -1; .endr",
        ".irp it, rax, rcx, rdx, r8, r9, r10, r11; mov \\it, -1; .endr",
        "vzeroupper",
        ".irp it, 0, 1, 2, 3, 4, 5; vpcmpeqd ymm\\it, ymm0, ymm0; .endr",
        "ret",
        "2: ud2",
        this = sym ruthless_host,
    );
}

/// Calls with these in the registers, and leaves what those then hold. Gives the status.
unsafe fn call_with(kept: &mut Kept, task: Task, arguments: &[u64]) -> u32 {
    let status;
    // SAFETY: it restores rbx, rbp and the stack, and declares all else. The caller vouches for the task.
    unsafe {
        asm!(
            "push rbx; push rbp; push r10; sub rsp, 40",
            ".irp it, rbx, rbp, rsi, rdi, r12, r13, r14, r15; mov \\it, [r10]; add r10, 8; .endr",
            ".irp it, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15; movups xmm\\it, [r10]; add r10, 16; .endr",
            "call rax",
            "add rsp, 40; pop r10",
            ".irp it, rbx, rbp, rsi, rdi, r12, r13, r14, r15; mov [r10], \\it; add r10, 8; .endr",
            ".irp it, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15; movups [r10], xmm\\it; add r10, 16; .endr",
            "pop rbp; pop rbx",
            in("rax") task, lateout("eax") status, in("r10") kept, in("rcx") arguments.as_ptr(), in("rdx") 0, in("r8") 0,
            out("r12") _, out("r13") _, out("r14") _, out("r15") _, clobber_abi("sysv64"),
        );
    }
    status
}

#[test]
fn a_function_keeps_what_its_caller_may_count_on_and_counts_on_no_more() {
    let mut rng = fastrand::Rng::with_seed(5);
    let data: Vec<u32> = (0..VALUES * BYTES_EACH / 4).map(|_| (rng.f32() - 0.5).to_bits()).collect();
    let host = [ruthless_host as *const (); 8];
    for target in Target::machines().filter(|target| target.called_here().runs_here()) {
        let types = [Type::I64, Type::F64, Type::F32.with_lanes(target.lanes)];
        for (ty, calls) in types.into_iter().flat_map(|ty| [(ty, false), (ty, true)]) {
            let (mut expected, module) = (data.clone(), module_of(smaller_neighbours(ty, false)));
            // SAFETY: without calls it needs no host, and it stays inside the data.
            assert_eq!(unsafe { Interpreter::new(&module).call(only(), &[0, expected.as_mut_ptr() as u64]) }, 0);

            let target = Target { convention: Convention::Windows, ..target };
            let image = link(vec![compile(target, smaller_neighbours(ty, calls), &mut Counters::default())]);
            let (code, marks): (_, Kept) = (Code::new(&image.bytes).unwrap(), std::array::from_fn(|_| rng.u64(..)));
            let (mut found, mut kept) = (data.clone(), marks);
            let arguments = [host.as_ptr() as u64, found.as_mut_ptr() as u64];
            // SAFETY: this processor runs the code, which stays inside the data.
            let status = unsafe { call_with(&mut kept, code.function(image.offsets[0]), &arguments) };
            assert_eq!((status, kept, found), (0, marks, expected), "{}, {ty}, with calls: {calls}", target.name);
        }
    }
}
