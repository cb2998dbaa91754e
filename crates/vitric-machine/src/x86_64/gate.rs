//! The gates through which C enters a library. They use no instruction that some x86-64 processor lacks.

use cranelift_entity::EntityRef;
use iced_x86::Register::{self, EAX, EBX, ECX, EDX, R8, R9, RAX, RBX, RCX, RDI, RDX, RIP, RSI, RSP};
use iced_x86::{Code, Instruction, MemoryOperand};
use vitric_abi::Host;
use vitric_kernel::{Export, FunctionId, Word};
use vitric_target::{Feature, Target};

use super::assembler::{Assembler, TRAP, in_frame, memory, relocate};
use crate::blocks::{Jumps, Label};
use crate::export::{Data, Elf, Library, Reference};
use crate::function::Condition;
use crate::link::Symbol;

pub(crate) const ELF: Elf = Elf { machine: 62, page: 4096 };
const R_X86_64_PC32: u32 = 2;

const ARGUMENTS: [Register; 6] = [RDI, RSI, RDX, RCX, R8, R9];
/// Round to nearest, keep denormals, and trap on nothing.
const STANDARD_MXCSR: u32 = 0x1f80;

/// A gate's frame holds the serial host, the caller's mode, the standard one, and then the words.
const CALLERS_MODE: u32 = size_of::<Host>() as u32;
const STANDARD_MODE: u32 = CALLERS_MODE + 4;
const WORDS: u32 = CALLERS_MODE + 8;

/// Bits that `cpuid` must set in one register, for a leaf and a subleaf.
struct CpuidBits(u32, u32, Register, u32);

/// The bits of XCR0 for the registers that the system must save, and what `cpuid` must answer.
fn requirements(target: Target) -> (u32, Vec<CpuidBits>) {
    const FMA_OSXSAVE_AVX_F16C: CpuidBits = CpuidBits(1, 0, ECX, 1 << 12 | 1 << 27 | 1 << 28 | 1 << 29);
    const BMI1_AVX2_BMI2: u32 = 1 << 3 | 1 << 5 | 1 << 8;
    const AVX512_F_DQ_BW_VL: u32 = 1 << 16 | 1 << 17 | 1 << 30 | 1 << 31;
    let (saved, wider) = if target.has(Feature::Avx512) { (0xe6, AVX512_F_DQ_BW_VL) } else { (0x06, 0) };
    let mut features = vec![FMA_OSXSAVE_AVX_F16C, CpuidBits(7, 0, EBX, BMI1_AVX2_BMI2 | wider)];
    features.extend(target.has(Feature::AvxVnni).then_some(CpuidBits(7, 1, EAX, 1 << 4)));
    features.extend(target.has(Feature::Avx512Vnni).then_some(CpuidBits(7, 0, ECX, 1 << 11)));
    (saved, features)
}

struct Gates {
    code: Assembler,
    references: Vec<(usize, Data)>,
}

pub(crate) fn append(library: &mut Library, exports: &[Export]) {
    let start = library.code.len().next_multiple_of(16);
    library.code.resize(start, TRAP);
    let mut gates = Gates { code: Assembler::new(), references: Vec::new() };
    gates.run_tasks_in_order();
    for export in exports {
        gates.code.align(16);
        let first = start + gates.code.position();
        gates.gate(library.target, export);
        library.gates.push(first..start + gates.code.position());
    }
    let (mut code, calls) = gates.code.finish();
    for call in calls {
        let Symbol::Function(function) = call.symbol else { unreachable!("gates have no constants") };
        relocate(&mut code[call.at..], library.functions[function.index()].start as i64 - start as i64);
    }
    library.code.extend(code);
    let reference = |(at, data)| Reference { at: start + at, data, r_type: R_X86_64_PC32, addend: -4 };
    library.references.extend(gates.references.into_iter().map(reference));
}

impl Gates {
    /// The serial host's `parallel`, which lies first.
    fn run_tasks_in_order(&mut self) {
        let (code, [task, arguments, count, next]) = (&mut self.code, [0, 8, 16, 24].map(in_frame));
        code.put(Instruction::with2(Code::Sub_rm64_imm8, RSP, 40));
        for (place, register) in [(task, RSI), (arguments, RDX), (count, RCX)] {
            code.put(Instruction::with2(Code::Mov_rm64_r64, place, register));
        }
        code.put(Instruction::with2(Code::Xor_r32_rm32, EAX, EAX));
        code.put(Instruction::with2(Code::Mov_rm64_r64, next, RAX));
        let (again, done) = (code.label_here(), code.label());
        code.put(Instruction::with2(Code::Mov_r64_rm64, RSI, next));
        code.put(Instruction::with2(Code::Cmp_r64_rm64, RSI, count));
        code.jump(Some(Condition::GreaterEqual), done);
        code.put(Instruction::with1(Code::Inc_rm64, next));
        code.put(Instruction::with2(Code::Mov_r64_rm64, RDI, arguments));
        code.put(Instruction::with2(Code::Xor_r32_rm32, EDX, EDX));
        code.put(Instruction::with1(Code::Call_rm64, task));
        code.put(Instruction::with2(Code::Test_rm32_r32, EAX, EAX));
        code.jump(Some(Condition::Equal), again);
        code.place(done);
        code.put(Instruction::with2(Code::Add_rm64_imm8, RSP, 40));
        code.plain(Code::Retnq);
    }

    fn gate(&mut self, target: Target, export: &Export) {
        let frame = (WORDS + 8 * export.words.len() as u32).next_multiple_of(16) as i32;
        self.code.put(Instruction::with1(Code::Push_r64, RBX));
        self.code.put(Instruction::with2(Code::Sub_rm64_imm32, RSP, frame));
        self.fill_frame(&export.words, frame as u32);
        let leave = self.code.label();
        self.check_processor(target, leave);

        self.code.put(Instruction::with1(Code::Stmxcsr_m32, in_frame(CALLERS_MODE)));
        self.code.put(Instruction::with2(Code::Mov_rm32_imm32, in_frame(STANDARD_MODE), STANDARD_MXCSR));
        self.code.put(Instruction::with1(Code::Ldmxcsr_m32, in_frame(STANDARD_MODE)));
        self.call(export.function);
        if let Some(on_failure) = export.on_failure {
            let done = self.code.label();
            self.code.put(Instruction::with2(Code::Test_rm32_r32, EAX, EAX));
            self.code.jump(Some(Condition::Equal), done);
            self.code.put(Instruction::with2(Code::Mov_r32_rm32, EBX, EAX));
            self.call(on_failure);
            self.code.put(Instruction::with2(Code::Mov_r32_rm32, EAX, EBX));
            self.code.place(done);
        }
        self.code.put(Instruction::with1(Code::Ldmxcsr_m32, in_frame(CALLERS_MODE)));

        self.code.place(leave);
        self.code.put(Instruction::with2(Code::Add_rm64_imm32, RSP, frame));
        self.code.put(Instruction::with1(Code::Pop_r64, RBX));
        self.code.plain(Code::Retnq);
    }

    fn fill_frame(&mut self, words: &[Word], frame: u32) {
        self.code.put(Instruction::with2(Code::Lea_r64_m, RAX, MemoryOperand::with_base_displ(RIP, 0)));
        self.code.put(Instruction::with2(Code::Mov_rm64_r64, in_frame(0), RAX));
        for field in (8..CALLERS_MODE).step_by(8) {
            self.code.put(Instruction::with2(Code::Mov_rm64_imm32, in_frame(field), 0));
        }
        for (&word, place) in words.iter().zip((WORDS..).step_by(8)) {
            let register = match word {
                Word::Argument(number) if number < ARGUMENTS.len() => ARGUMENTS[number],
                Word::Argument(number) => {
                    // The others follow the saved register and the return address.
                    let on_stack = in_frame(frame + 16 + 8 * (number - ARGUMENTS.len()) as u32);
                    self.code.put(Instruction::with2(Code::Mov_r64_rm64, RAX, on_stack));
                    RAX
                }
                Word::Weights => {
                    self.address_of(RAX, Data::Weights);
                    RAX
                }
                Word::SerialHost => RSP,
            };
            self.code.put(Instruction::with2(Code::Mov_rm64_r64, in_frame(place), register));
        }
    }

    /// Under a hypervisor `cpuid` takes many microseconds, so a good answer is kept. Threads that race store the same.
    fn check_processor(&mut self, target: Target, leave: Label) {
        let (state, (saved_registers, features)) = (memory(R8, Register::None, 1, 0), requirements(target));
        let (lacking, fine) = (self.code.label(), self.code.label());
        self.address_of(R8, Data::State);
        self.code.put(Instruction::with2(Code::Cmp_rm32_imm8, state, 0));
        self.code.jump(Some(Condition::NotEqual), fine);

        self.ask(0, 0);
        let highest_leaf = features.iter().map(|it| it.0).max().unwrap_or(0);
        self.code.put(Instruction::with2(Code::Cmp_rm32_imm32, EAX, highest_leaf));
        self.code.jump(Some(Condition::Below), lacking);
        for CpuidBits(leaf, subleaf, register, bits) in features {
            self.ask(leaf, subleaf);
            self.require(register, bits, lacking);
        }
        self.code.put(Instruction::with2(Code::Xor_r32_rm32, ECX, ECX));
        self.code.plain(Code::Xgetbv);
        self.require(EAX, saved_registers, lacking);
        self.code.put(Instruction::with2(Code::Mov_rm32_imm32, state, 1));
        self.code.jump(None, fine);

        self.code.place(lacking);
        self.code.put(Instruction::with2(Code::Mov_r32_imm32, EAX, vitric_abi::CommonStatus::Processor as u32));
        self.code.jump(None, leave);
        self.code.place(fine);
    }

    fn ask(&mut self, leaf: u32, subleaf: u32) {
        self.code.put(Instruction::with2(Code::Mov_r32_imm32, EAX, leaf));
        self.code.put(Instruction::with2(Code::Mov_r32_imm32, ECX, subleaf));
        self.code.plain(Code::Cpuid);
    }

    fn require(&mut self, register: Register, bits: u32, otherwise: Label) {
        self.code.put(Instruction::with1(Code::Not_rm32, register));
        self.code.put(Instruction::with2(Code::Test_rm32_imm32, register, bits));
        self.code.jump(Some(Condition::NotEqual), otherwise);
    }

    fn address_of(&mut self, register: Register, data: Data) {
        const LENGTH: usize = 7;
        let next = self.code.position() + LENGTH;
        self.code.put(Instruction::with2(Code::Lea_r64_m, register, MemoryOperand::with_base_displ(RIP, next as i64)));
        self.references.push((next - 4, data));
    }

    fn call(&mut self, function: FunctionId) {
        self.code.put(Instruction::with2(Code::Lea_r64_m, RDI, in_frame(WORDS)));
        self.code.put(Instruction::with2(Code::Xor_r32_rm32, Register::ESI, Register::ESI));
        self.code.put(Instruction::with2(Code::Xor_r32_rm32, EDX, EDX));
        self.code.call(Symbol::Function(function));
    }
}
