//! The header's side of the file: its structs as declared types, and its functions.

use std::mem::offset_of;

use vitric_abi::Dim;
use vitric_abi::{CommonStatus, Host};
use vitric_kernel::{Export, FunctionId, Word};
use vitric_recover::{Primitive, Root, Subject, Type, TypeId, Types};
use vitric_size::range::ANY;

use super::code::{Code, Pointer};
use super::file::File;
use crate::{Member, Signature, element_type};

/// No size of an input that has passed the checks is larger.
const CHECKED_SIZES: (i64, i64) = (0, 1 << 47);

pub fn status_name(status: u32) -> Option<&'static str> {
    Some(match CommonStatus::ALL.into_iter().find(|&it| it as u32 == status)? {
        CommonStatus::Processor => "VITRIC_WRONG_PROCESSOR",
        CommonStatus::Argument => "VITRIC_WRONG_ARGUMENT",
        CommonStatus::Shape => "VITRIC_WRONG_SHAPE",
        CommonStatus::Value => "VITRIC_WRONG_VALUE",
        CommonStatus::Workspace => "VITRIC_WRONG_WORKSPACE",
        CommonStatus::Weights => "VITRIC_WRONG_WEIGHTS",
        CommonStatus::Memory => "VITRIC_NO_MEMORY",
        CommonStatus::Cancelled => "VITRIC_CANCELLED",
    })
}

/// Tells layout recovery what the parameters of the exported functions and of the programs are. The entries are each
/// export's function, and then those that clean up.
pub fn describe(subject: &mut Subject, signature: &Signature, exports: &[Export], programs: &[FunctionId]) {
    let types = &mut subject.declared;
    let [inputs, outputs] = [("inputs", &signature.inputs), ("outputs", &signature.outputs)]
        .map(|(name, ports)| tensors(types, format!("{}_{name}", signature.name), ports));
    let (host, number) = (Root::Declared(host(types), ANY), types.add(Type::Primitive(Primitive::I64)));
    let draws = types.add(Type::Array { element: number, count: Some(2) });
    let (unchecked, outputs) = (Root::Declared(inputs, ANY), Root::Declared(outputs, ANY));
    let named = |roots: &[(&str, Root)]| Vec::from_iter(roots.iter().map(|&(name, root)| (name.to_owned(), root)));

    let program = [
        ("host", host),
        ("threads", host),
        ("inputs", Root::Declared(inputs, CHECKED_SIZES)),
        ("outputs", outputs),
        ("work", Root::Memory(signature.workspace_bytes)),
        ("weights", Root::Constants(signature.weights_bytes as i64)),
        ("workers", Root::Other),
        ("blocks", Root::Table),
        ("draws", Root::Declared(draws, ANY)),
    ];
    let program = &program[..program.len() - usize::from(!signature.draws)];
    subject.roots.extend(programs.iter().map(|&id| (id, named(program))));
    let sizing = [("inputs", unchecked), ("host", host), ("bytes", Root::Declared(number, ANY)), ("no_host", host)];
    let running = [
        ("inputs", unchecked),
        ("outputs", outputs),
        ("workspace", Root::Other),
        ("bytes", Root::Other),
        ("weights", Root::Other),
        ("host", host),
        ("address", Root::Other),
        ("no_weights", Root::Other),
        ("no_host", host),
        ("seed", Root::Other),
        ("call", Root::Other),
    ];
    programs.iter().for_each(|&id| subject.module.functions[id].name = "run_steps".into());
    for export in exports {
        let (name, roots) = match export.name {
            "workspace" => ("check_and_measure".into(), &sizing[..]),
            name => (format!("check_and_{name}"), &running[..export.words.len()]),
        };
        subject.module.functions[export.function].name = name;
        subject.roots.extend([export.function].into_iter().chain(export.on_failure).map(|id| (id, named(roots))));
    }
    subject.entries =
        exports.iter().map(|it| it.function).chain(exports.iter().filter_map(|it| it.on_failure)).collect();
    subject.workers = 1;
}

fn tensors(types: &mut Types, name: String, ports: &[Member]) -> TypeId {
    let (size, other) = (types.add(Type::Primitive(Primitive::I64)), types.add_struct(None, []));
    let mut tensor = |port: &Member| {
        // Recovered integers of 32 bits and more have a sign, so a pointer to others always needs a cast.
        let element = Primitive::ALL.into_iter().find(|it| it.name() == element_type(port.dtype));
        let element = element.map_or(other, |it| types.add(Type::Primitive(it)));
        let data = ("data".to_owned(), types.add(Type::Pointer(element)));
        let count = Some(port.shape.len() as i64).filter(|&rank| rank > 0);
        let shape = count.map(|_| ("shape".to_owned(), types.add(Type::Array { element: size, count })));
        types.add_struct(None, [data].into_iter().chain(shape))
    };
    let members = Vec::from_iter(Signature::members(ports).into_iter().zip(ports.iter().map(&mut tensor)));
    types.add_struct(Some(name), members)
}

pub fn host(types: &mut Types) -> TypeId {
    let [function, workers, flag] =
        [Primitive::Pointer, Primitive::I64, Primitive::I32].map(|it| types.add(Type::Primitive(it)));
    let functions = ["parallel", "allocate", "free", "clock"].map(|name| (name, function));
    let members = functions.into_iter().chain([("workers", workers), ("cancelled", flag)]);
    let host = types.add_struct(Some("vitric_host".into()), members.map(|(name, ty)| (name.to_owned(), ty)));
    debug_assert_eq!(types.fields(host)[5].offset, offset_of!(Host, cancelled) as i64);
    host
}

/// The name of each open size, by the expression that reads it.
pub fn size_names(signature: &Signature) -> impl Iterator<Item = (String, String)> {
    signature.inputs.iter().zip(Signature::members(&signature.inputs)).flat_map(|(port, member)| {
        port.shape.iter().enumerate().filter_map(move |(axis, dim)| {
            let Dim::Named(name) = dim else { return None };
            Some((format!("inputs->{member}.shape[{axis}]"), super::identifier(name)))
        })
    })
}

/// The functions that the header declares.
pub fn gates(file: &File<'_>, signature: &Signature, exports: &[Export]) -> String {
    let (model, mut cleaners) = (&signature.name, (exports.len()..).map(|at| FunctionId::from_u32(at as u32)));
    let mut gate = |(number, export): (usize, &Export)| {
        let mut parameters = vec![format!("const {model}_inputs *inputs")];
        parameters.extend(match export.name {
            "workspace" => vec!["const vitric_host *host".into(), "int64_t *bytes".into()],
            _ => vec![
                format!("{model}_outputs *outputs"),
                "void *workspace, int64_t bytes".into(),
                "\n    const void *weights, vitric_host *host".into(),
            ],
        });
        parameters.extend((export.name == "run_seeded").then(|| "uint64_t seed, uint64_t call".into()));
        let parameters = parameters.join(", ").replace(" \n", "\n");
        let names = Vec::from_iter(parameters.split(',').filter_map(|it| it.rsplit([' ', '*']).next()));
        let call = |id: FunctionId| call(file, id, export, &names);
        let (main, clean_up) =
            (call(FunctionId::from_u32(number as u32)), export.on_failure.and_then(|_| cleaners.next()).map(call));
        let is_used = |name: &str| main.mentions(name) || clean_up.as_ref().is_some_and(|it| it.mentions(name));

        let mut lines = Vec::from_iter(is_used("no_host").then(|| "vitric_host no_host = {0};".to_owned()));
        lines.extend(is_used("no_weights").then(|| "const int64_t no_weights = 0;".into()));
        lines.extend(names.iter().filter(|name| !is_used(name)).map(|name| format!("(void){name};")));
        lines
            .extend(is_used("weights").then(|| "if ((uintptr_t)weights % 8 != 0) return VITRIC_WRONG_WEIGHTS;".into()));
        match clean_up {
            None => lines.push(format!("return {};", main.text)),
            Some(clean_up) => lines.extend([
                format!("const int status = {};", main.text),
                format!("if (status != VITRIC_OK) {};", clean_up.text),
                "return status;".into(),
            ]),
        }
        format!("\nint {model}_{}({parameters}) {{\n    {}\n}}\n", export.name, lines.join("\n    "))
    };
    exports.iter().enumerate().map(&mut gate).collect()
}

fn call(file: &File<'_>, id: FunctionId, export: &Export, names: &[&str]) -> Code {
    let (head, function) = (&file.heads[id], &file.listing.module.functions[id]);
    let argument = |at: usize, wanted: Pointer| match export.words[file.listing.routines[id].parameters[at].number] {
        Word::Argument(number) if function.types[function.params[at]] == vitric_kernel::Type::PTR => {
            let is_const = names[number] == "weights" && !wanted.is_const;
            if is_const { Code::atom(names[number]).cast("void *") } else { Code::atom(names[number]) }
        }
        Word::Argument(number) if names[number] == "workspace" => {
            Code::atom("workspace").cast("uintptr_t").cast("int64_t")
        }
        Word::Argument(number) if matches!(names[number], "seed" | "call") => Code::atom(names[number]).cast("int64_t"),
        Word::Argument(number) => Code::atom(names[number]),
        Word::Weights if wanted.is_const => Code::atom("&no_weights"),
        Word::Weights => Code::atom("(void *)&no_weights"),
        Word::SerialHost => Code::atom("&no_host"),
    };
    let arguments = Vec::from_iter(head.parameters.iter().map(|it| argument(it.at, it.pointer)));
    Code::call(&head.name, &Vec::from_iter(&arguments))
}
