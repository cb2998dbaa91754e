//! Joins routines, the pool and the gates into the sections of a module.

use vitric_kernel::{Export, Word};
use wasm_encoder::ValType::{I32, I64};
use wasm_encoder::{
    ConstExpr, ElementSection, Elements, Encode, EntityType, ExportKind, ExportSection, FunctionSection, ImportSection,
    MemoryType, RefType, Section, SectionId, TableSection, TableType, TypeSection, ValType,
};

use crate::layout::{FIRST_ROUTINE, HOST, MOST_BYTES, SERVE, STACK, TASK_TYPE};
use crate::memory::at;
use crate::pool;
use crate::routine::{I, Routine};

const PAGE_BYTES: u64 = 1 << 16;
/// The most pages take three bytes, and before them come the least and the flags.
const LIMITS_BYTES: usize = 5;
/// For the words that a gate hands on, at the start of the stack.
const GATE_FRAME: u32 = 128;

/// It imports `memory`, `allocate`, `free` and `clock` from `host`. It exports `serve`, and a gate for each export, whose
/// arguments are all `i64`.
pub struct Linked {
    /// All that follows a module's header.
    pub sections: Vec<u8>,
    /// Where in those the memory's flags lie. A loader sets bit 1 to share it.
    pub memory_flags: usize,
    /// Where each fusable instruction lies. Each has three bytes.
    pub fusable: Vec<usize>,
    /// What each thread needs. The weights follow the first one's.
    pub stack_bytes: u32,
    /// Whether threads could share any work.
    pub is_parallel: bool,
}

#[derive(Default)]
struct Types(TypeSection);

impl Types {
    fn add(&mut self, params: &[ValType], results: &[ValType]) -> u32 {
        self.0.ty().function(params.iter().copied(), results.iter().copied());
        self.0.len() - 1
    }
}

/// The routines are in the order of their functions.
pub fn link(routines: Vec<Routine>, exports: &[Export]) -> Linked {
    let (mut types, count) = (Types::default(), routines.len() as u32);
    assert_eq!(types.add(&[I32, I64, I64, I32], &[I32]), TASK_TYPE);
    let imports = imports(&mut types);
    let deepest = exports.iter().map(|export| stack_bytes(&routines, export.function.as_u32())).max();
    let (stack_bytes, is_parallel) = (GATE_FRAME + deepest.unwrap_or(0), routines.iter().any(|it| it.is_parallel));

    let worker = types.add(&[I64, I32], &[]);
    let parallel = (types.add(&[I32, I32, I64, I32], &[I32]), pool::parallel());
    let mut functions = vec![parallel, (worker, pool::work()), (worker, pool::serve())];
    functions.extend(routines.into_iter().map(|routine| (TASK_TYPE, routine)));
    let mut names = ExportSection::new();
    names.export("serve", ExportKind::Func, SERVE);
    for (export, number) in exports.iter().zip(FIRST_ROUTINE + count..) {
        let arguments =
            export.words.iter().filter_map(|word| if let Word::Argument(at) = word { Some(at + 1) } else { None });
        functions
            .push((types.add(&vec![I64; arguments.max().unwrap_or(0)], &[I32]), gate(export, STACK + stack_bytes)));
        names.export(export.name, ExportKind::Func, number);
    }

    let (mut sections, mut declared) = (Vec::new(), FunctionSection::new());
    functions.iter().for_each(|&(ty, _)| _ = declared.function(ty));
    let (table, elements) = table(count);
    types.0.append_to(&mut sections);
    imports.append_to(&mut sections);
    let memory_flags = sections.len() - LIMITS_BYTES;
    declared.append_to(&mut sections);
    table.append_to(&mut sections);
    names.append_to(&mut sections);
    elements.append_to(&mut sections);
    let fusable = append_code(functions.iter().map(|(_, routine)| routine), &mut sections);
    Linked { sections, memory_flags, fusable, stack_bytes, is_parallel }
}

fn imports(types: &mut Types) -> ImportSection {
    let mut imports = ImportSection::new();
    let functions: [(_, &[_], &[_]); 3] =
        [("allocate", &[I32, I64, I32], &[I32]), ("free", &[I32], &[]), ("clock", &[], &[I64])];
    for (name, params, results) in functions {
        imports.import("host", name, EntityType::Function(types.add(params, results)));
    }
    let maximum = Some(MOST_BYTES / PAGE_BYTES);
    imports.import(
        "host",
        "memory",
        MemoryType { minimum: 2, maximum, memory64: false, shared: false, page_size_log2: None },
    );
    imports
}

/// It has each routine under its function's number.
fn table(count: u32) -> (TableSection, ElementSection) {
    let (mut table, mut elements, size) = (TableSection::new(), ElementSection::new(), count.into());
    table.table(TableType {
        element_type: RefType::FUNCREF,
        table64: false,
        minimum: size,
        maximum: Some(size),
        shared: false,
    });
    elements.active(
        None,
        &ConstExpr::i32_const(0),
        Elements::Functions((FIRST_ROUTINE..FIRST_ROUTINE + count).collect()),
    );
    (table, elements)
}

/// Nothing calls itself.
fn stack_bytes(routines: &[Routine], number: u32) -> u32 {
    let own = &routines[number as usize];
    own.frame_bytes + own.callees.iter().map(|callee| stack_bytes(routines, callee.as_u32())).max().unwrap_or(0)
}

/// The loader forgets all blocks after a run, so a failure needs no cleaning up.
fn gate(export: &Export, weights: u32) -> Routine {
    let stack = |offset: u32| I::I32Const((STACK + offset) as i32);
    let store = |(&word, offset)| {
        let value = match word {
            Word::Argument(number) => I::LocalGet(number as u32),
            Word::Weights => I::I64Const(weights.into()),
            Word::SerialHost => I::I64Const(HOST.into()),
        };
        [stack(0), value, I::I64Store(at(offset))]
    };
    let call = [
        stack(0),
        I::I64Const(0),
        I::I64Const(0),
        stack(GATE_FRAME),
        I::Call(FIRST_ROUTINE + export.function.as_u32()),
    ];
    Routine {
        code: export.words.iter().zip((0..).step_by(8)).flat_map(store).chain(call).collect(),
        ..Routine::default()
    }
}

/// Gives the places of the fusable instructions.
fn append_code<'a>(routines: impl ExactSizeIterator<Item = &'a Routine>, sections: &mut Vec<u8>) -> Vec<usize> {
    let (mut code, mut fusable) = (Vec::new(), Vec::new());
    routines.len().encode(&mut code);
    for (body, places) in routines.map(Routine::encode) {
        body[..].encode(&mut code);
        fusable.extend(places.into_iter().map(|place| code.len() - body.len() + place));
    }
    sections.push(SectionId::Code.into());
    code[..].encode(sections);
    fusable.into_iter().map(|place| sections.len() - code.len() + place).collect()
}
