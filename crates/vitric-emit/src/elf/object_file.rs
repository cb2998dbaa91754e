//! A relocatable object. Its code is position-independent, so it links into any program or library.

use std::io::{self, Write};

use object::read::elf::FileHeader;
use object::write::{self, Object, Relocation, SymbolSection};
use object::{Architecture, BinaryFormat, Endianness, RelocationFlags, SectionKind};
use object::{LittleEndian as LE, SymbolFlags, SymbolKind, SymbolScope, elf, pod};
use vitric_machine::Data;

use super::{CACHE_LINE, Contents, Part, STATE, Symbol};
use crate::Weights;

const WEIGHTS_SECTION: &str = ".rodata.weights";

/// The weights come last, so that they are never in memory.
pub fn object_file(contents: &Contents<'_>, weights: &mut Weights, out: &mut dyn Write) -> io::Result<()> {
    let mut file = without_weights(contents);
    file.resize(file.len().next_multiple_of(CACHE_LINE), 0);
    let offset = file.len() as u64;
    let section = weights_header(&mut file).expect("the object is well formed");
    section.sh_offset.set(LE, offset);
    section.sh_size.set(LE, contents.weights_bytes() as u64);
    out.write_all(&file)?;
    contents.write_weights(weights, out)
}

fn weights_header(file: &mut [u8]) -> Option<&mut elf::SectionHeader64<LE>> {
    let header = elf::FileHeader64::<LE>::parse(&*file).ok()?;
    let (index, _) = header.sections(LE, &*file).ok()?.section_by_name(LE, WEIGHTS_SECTION.as_bytes())?;
    let offset = header.e_shoff(LE) as usize + index.0 * size_of::<elf::SectionHeader64<LE>>();
    Some(pod::from_bytes_mut(&mut file[offset..]).ok()?.0)
}

fn without_weights(contents: &Contents<'_>) -> Vec<u8> {
    let architecture = match contents.library.elf().machine {
        elf::EM_X86_64 => Architecture::X86_64,
        elf::EM_AARCH64 => Architecture::Aarch64,
        machine => unreachable!("no back end has the machine {machine}"),
    };
    let (mut object, texts) = (Object::new(BinaryFormat::Elf, architecture, Endianness::Little), contents.texts());
    let mut section = |name: &str, kind, bytes, alignment: usize| {
        let id = object.add_section(Vec::new(), name.into(), kind);
        object.set_section_data::<&[u8]>(id, bytes, alignment as u64);
        id
    };
    let code = section(".text", SectionKind::Text, &contents.library.code, CACHE_LINE);
    let text = section(".rodata", SectionKind::ReadOnlyData, &texts.bytes, 1);
    let weights = section(WEIGHTS_SECTION, SectionKind::ReadOnlyData, &[], CACHE_LINE);
    let state = section(".data", SectionKind::Data, &STATE, STATE.len());
    // Without it, linkers make the program's stack executable.
    section(".note.GNU-stack", SectionKind::Other, &[], 1);

    for Symbol { name, part, range, is_global } in contents.symbols(&texts) {
        let (section, kind) = if part == Part::Code { (code, SymbolKind::Text) } else { (text, SymbolKind::Data) };
        object.add_symbol(write::Symbol {
            name: name.into(),
            value: range.start as u64,
            size: range.len() as u64,
            kind,
            scope: if is_global { SymbolScope::Dynamic } else { SymbolScope::Compilation },
            weak: false,
            section: SymbolSection::Section(section),
            flags: SymbolFlags::None,
        });
    }
    for reference in &contents.library.references {
        let symbol = object.section_symbol(if reference.data == Data::Weights { weights } else { state });
        let flags = RelocationFlags::Elf { r_type: reference.r_type };
        let relocation = Relocation { offset: reference.at as u64, symbol, addend: reference.addend, flags };
        object.add_relocation(code, relocation).expect("ELF takes any relocation");
    }
    object.write().expect("the object is well formed")
}
