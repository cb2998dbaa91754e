//! The gates through which C enters a library. They use no instruction that some AArch64 processor lacks.

use cranelift_entity::EntityRef;
use vitric_abi::{CommonStatus, Host};
use vitric_kernel::{Export, FunctionId, Word};

use super::assembler::{Assembler, Reach, aim, words};
use super::field::STACK_POINTER;
use super::forms;
use super::registers::{FRAME_POINTER, LINK, SCRATCH};
use crate::blocks::{Jumps, Label};
use crate::export::{Data, Elf, Library, Reference};
use crate::function::Condition;
use crate::link::Symbol;

pub(super) const ELF: Elf = Elf { machine: 183, page: 64 << 10 };
const R_AARCH64_PREL64: u32 = 260;

/// Registers that a gate works in, beside the first three arguments.
const TEMPORARY: [i64; 2] = [9, 10];
/// Round to nearest, keep denormals, and trap on nothing.
const STANDARD_FPCR: i64 = 0;
/// Where the four bits for dot products lie in ID_AA64ISAR0_EL1.
const DOT_PRODUCT_FIELD: i64 = 44;

/// A gate's frame holds the serial host, the caller's mode, the status, and then the words.
const CALLERS_MODE: u32 = size_of::<Host>() as u32;
const STATUS: u32 = CALLERS_MODE + 8;
const WORDS: u32 = STATUS + 8;

struct Gates {
    code: Assembler,
    run_tasks: Label,
    /// Words that hold the distance from themselves to the data.
    weights: Label,
    state: Label,
    needs_dot_products: bool,
}

pub(super) fn append(library: &mut Library, exports: &[Export]) {
    // Only 8-bit products use them, so most files run on any processor.
    let is_dot = |word| [forms::V_SDOT, forms::V_SDOT_LANE].iter().any(|it| it.form.decode(word).is_some());
    let needs_dot_products = words(&library.code).any(is_dot);
    let (start, mut code) = (library.code.len(), Assembler::new(Reach::Near));
    let [run_tasks, weights, state] = [(); 3].map(|()| code.label());
    for (label, data) in [(weights, Data::Weights), (state, Data::State)] {
        library.references.push(Reference { at: start + code.position(), data, r_type: R_AARCH64_PREL64, addend: 0 });
        code.place(label);
        code.data(&[0; 8]);
    }
    let mut gates = Gates { code, run_tasks, weights, state, needs_dot_products };
    gates.run_tasks_in_order();
    for export in exports {
        let first = start + gates.code.position();
        gates.gate(export);
        library.gates.push(first..start + gates.code.position());
    }
    let (mut code, calls) = gates.code.finish().expect("gates are short");
    for call in calls {
        let Symbol::Function(function) = call.symbol else { unreachable!("gates have no constants") };
        let distance = library.functions[function.index()].start as i64 - (start + call.at) as i64;
        aim(&mut code[call.at..], distance).expect("code is smaller than 128 MiB");
    }
    library.code.extend(code);
}

impl Gates {
    /// The serial host's `parallel`.
    fn run_tasks_in_order(&mut self) {
        let (code, [task, arguments, count, next]) = (&mut self.code, [0, 8, 16, 24]);
        code.place(self.run_tasks);
        enter(code, 32);
        code.put(forms::MOVZ, &[0, 0]);
        for (place, register) in [(next, 0), (task, 1), (arguments, 2), (count, 3)] {
            code.in_frame(forms::STORE_X, register, place);
        }
        let [again, done] = [(); 2].map(|()| code.label());
        code.place(again);
        code.in_frame(forms::LOAD_X, 1, next);
        code.in_frame(forms::LOAD_X, 3, count);
        code.put(forms::CMP.wide(), &[1, 3]);
        code.jump(Some(Condition::GreaterEqual), done);
        code.put(forms::ADD_LOW.wide(), &[3, 1, 1]);
        code.in_frame(forms::STORE_X, 3, next);
        code.in_frame(forms::LOAD_X, 0, arguments);
        code.put(forms::MOVZ, &[2, 0]);
        code.in_frame(forms::LOAD_X, SCRATCH[0], task);
        code.put(forms::BLR, &[SCRATCH[0]]);
        code.put(forms::CMP_LOW, &[0, 0]);
        code.jump(Some(Condition::Equal), again);
        code.place(done);
        leave(code);
    }

    fn gate(&mut self, export: &Export) {
        let (mode, done) = (TEMPORARY[0], self.code.label());
        enter(&mut self.code, WORDS + 8 * export.words.len() as u32);
        self.fill_frame(&export.words);
        if self.needs_dot_products {
            self.check_processor(done);
        }
        self.code.put(forms::GET_FPCR, &[mode]);
        self.code.in_frame(forms::STORE_X, mode, CALLERS_MODE);
        self.code.put(forms::MOVZ, &[mode, STANDARD_FPCR]);
        self.code.put(forms::SET_FPCR, &[mode]);

        self.call(export.function);
        if let Some(on_failure) = export.on_failure {
            let succeeded = self.code.label();
            self.code.put(forms::CMP_LOW, &[0, 0]);
            self.code.jump(Some(Condition::Equal), succeeded);
            self.code.in_frame(forms::STORE_W, 0, STATUS);
            self.call(on_failure);
            self.code.in_frame(forms::LOAD_W, 0, STATUS);
            self.code.place(succeeded);
        }
        self.code.in_frame(forms::LOAD_X, mode, CALLERS_MODE);
        self.code.put(forms::SET_FPCR, &[mode]);
        self.code.place(done);
        leave(&mut self.code);
    }

    fn fill_frame(&mut self, words: &[Word]) {
        let temporary = TEMPORARY[0];
        self.code.address_of_label(temporary, self.run_tasks);
        self.code.in_frame(forms::STORE_X, temporary, 0);
        self.code.put(forms::MOVZ, &[temporary, 0]);
        (8..CALLERS_MODE).step_by(8).for_each(|field| self.code.in_frame(forms::STORE_X, temporary, field));
        for (&word, place) in words.iter().zip((WORDS..).step_by(8)) {
            match word {
                Word::Argument(_) => {}
                Word::Weights => self.address_of(temporary, self.weights),
                Word::SerialHost => self.code.put(forms::MOV_FROM_SP, &[temporary]),
            }
            let register = if let Word::Argument(number) = word { number as i64 } else { temporary };
            self.code.in_frame(forms::STORE_X, register, place);
        }
    }

    /// Since version 4.11, Linux answers for the register that lists the features. That takes a trap, so a good answer
    /// is kept. Threads that race store the same.
    fn check_processor(&mut self, done: Label) {
        let ([state, answer], fine) = (TEMPORARY, self.code.label());
        self.address_of(state, self.state);
        self.code.put(forms::LOAD_W.scaled, &[answer, state, 0]);
        self.code.jump_unless_zero(answer, fine);
        self.code.put(forms::GET_FEATURES, &[answer]);
        self.code.put(forms::LSR_BY.wide(), &[answer, answer, DOT_PRODUCT_FIELD]);
        self.code.put(forms::AND_BITMASK, &[answer, answer, 0xf]);
        self.code.put(forms::STORE_W.scaled, &[answer, state, 0]);
        self.code.jump_unless_zero(answer, fine);
        self.code.put(forms::MOVZ, &[0, CommonStatus::Processor as i64]);
        self.code.jump(None, done);
        self.code.place(fine);
    }

    fn address_of(&mut self, register: i64, distance: Label) {
        self.code.address_of_label(register, distance);
        self.code.put(forms::LOAD_X.scaled, &[SCRATCH[0], register, 0]);
        self.code.put(forms::ADD.wide(), &[register, register, SCRATCH[0], 0]);
    }

    fn call(&mut self, function: FunctionId) {
        self.code.put(forms::ADD_LOW.wide(), &[0, STACK_POINTER, WORDS.into()]);
        self.code.put(forms::MOVZ, &[1, 0]);
        self.code.put(forms::MOVZ, &[2, 0]);
        self.code.call(Symbol::Function(function));
    }
}

fn enter(code: &mut Assembler, bytes: u32) {
    code.put(forms::PUSH_X, &[FRAME_POINTER, LINK]);
    code.put(forms::MOV_FROM_SP, &[FRAME_POINTER]);
    code.put(forms::SUB_LOW.wide(), &[STACK_POINTER, STACK_POINTER, bytes.next_multiple_of(16).into()]);
}

fn leave(code: &mut Assembler) {
    code.put(forms::MOV_TO_SP, &[FRAME_POINTER]);
    code.put(forms::POP_X, &[FRAME_POINTER, LINK]);
    code.put(forms::RET, &[]);
}
