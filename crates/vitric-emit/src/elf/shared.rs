//! A shared library that imports nothing and needs no relocation.
//!
//! It has four segments: the tables and texts, the code, the writable data, and the weights. They follow each other in
//! the file, and each lies some whole pages further on in memory, so that no two share a page there.

use std::cell::Cell;
use std::io::{self, Write};
use std::ops::Range;

use object::Endianness;
use object::elf::{self, PF_R, PF_W, PF_X, SHF_ALLOC, SHF_EXECINSTR, SHF_WRITE, SHT_NOTE, SHT_PROGBITS};
use object::write::elf::{FileHeader, ProgramHeader, SectionHeader, SectionIndex, Sym, Writer};
use object::write::{StringId, WritableBuffer};
use vitric_machine::Data;

use super::directory::{Appendix, Directory};
use super::{CACHE_LINE, Contents, Part, STATE, Symbol, Texts};
use crate::Weights;

/// Weights lie at the same place within one in the file and in memory, so that the system can map them in huge pages.
const HUGE_PAGE: u64 = 2 << 20;
const PROGRAM_HEADERS: u32 = 7;
const DYNAMIC_ENTRIES: usize = 6;
const SYMBOL_BYTES: u64 = size_of::<elf::Sym64<Endianness>>() as u64;

/// Bytes of the file, and where they are loaded.
#[derive(Clone, Copy)]
struct Span {
    offset: u64,
    address: u64,
    size: u64,
}

struct Section {
    index: SectionIndex,
    name: StringId,
    span: Span,
    alignment: usize,
}

struct Layout {
    note: Section,
    hash: u64,
    dynsym: u64,
    dynstr: u64,
    texts: Section,
    code: Section,
    dynamic: Span,
    state: Section,
    weights: Section,
    weights_alignment: u64,
}

/// The file without its weights, which count as written once they are `skipped`.
struct Outline<'a> {
    bytes: Vec<u8>,
    skipped: &'a Cell<usize>,
}

impl WritableBuffer for Outline<'_> {
    fn len(&self) -> usize {
        self.bytes.len() + self.skipped.get()
    }

    fn reserve(&mut self, _: usize) -> Result<(), ()> {
        Ok(())
    }

    fn resize(&mut self, length: usize) {
        self.bytes.resize(length - self.skipped.get(), 0);
    }

    fn write_bytes(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }
}

impl Span {
    fn in_file(self) -> Range<usize> {
        self.offset as usize..(self.offset + self.size) as usize
    }

    fn in_memory(self) -> Range<u64> {
        self.address..self.address + self.size
    }

    fn addresses(self, within: &Range<usize>) -> Range<u64> {
        self.address + within.start as u64..self.address + within.end as u64
    }

    fn through(self, last: Span) -> Span {
        Span { size: last.offset + last.size - self.offset, ..self }
    }
}

pub fn shared_library(contents: &Contents<'_>, weights: &mut Weights, out: &mut dyn Write) -> io::Result<()> {
    let texts = contents.texts();
    let (mut file, layout) = outline(contents, &texts);
    let note = layout.directory(contents, &texts, &file, weights.fingerprint).to_note();
    file[layout.note.span.in_file()].copy_from_slice(&note);
    let (before, after) = file.split_at(layout.weights.span.offset as usize);
    out.write_all(before)?;
    contents.write_weights(weights, out)?;
    out.write_all(after)
}

/// All but the weights, with zeros for the note.
fn outline(contents: &Contents<'_>, texts: &Texts) -> (Vec<u8>, Layout) {
    let symbols = contents.symbols(texts);
    let globals: Vec<&Symbol> = symbols.iter().filter(|it| it.is_global).collect();
    let skipped = &Cell::new(0);
    let mut file = Outline { bytes: Vec::new(), skipped };
    let mut w = Writer::new(Endianness::Little, true, &mut file);
    let names: Vec<StringId> = symbols.iter().map(|it| w.add_string(it.name.as_bytes())).collect();
    let dynamic_names: Vec<StringId> = globals.iter().map(|it| w.add_dynamic_string(it.name.as_bytes())).collect();
    let layout = Layout::reserve(&mut w, contents, texts, &symbols);

    let (e_type, e_machine) = (elf::ET_DYN, contents.library.elf().machine);
    let header = FileHeader { os_abi: elf::ELFOSABI_NONE, abi_version: 0, e_type, e_machine, e_entry: 0, e_flags: 0 };
    w.write_file_header(&header).expect("a vector has room");
    layout.write_segments(&mut w, contents.library.elf().page);
    w.pad_until(layout.note.span.in_file().end);
    let hash = |index: u32| Some(elf::hash(globals[index.checked_sub(1)? as usize].name.as_bytes()));
    w.write_hash(1, globals.len() as u32 + 1, hash);
    w.write_null_dynamic_symbol();
    globals.iter().zip(dynamic_names).for_each(|(symbol, name)| w.write_dynamic_symbol(&layout.symbol(symbol, name)));
    w.write_dynstr();
    layout.texts.write(&mut w, &texts.bytes);
    layout.code.write(&mut w, &layout.link(contents));
    layout.write_dynamic(&mut w);
    layout.state.write(&mut w, &STATE);
    w.pad_until(layout.weights.span.offset as usize);
    skipped.set(contents.weights_bytes());
    w.write_null_symbol();
    symbols.iter().zip(names).for_each(|(symbol, name)| w.write_symbol(&layout.symbol(symbol, name)));
    w.write_strtab();
    w.write_shstrtab();
    layout.write_section_headers(&mut w, (symbols.len() - globals.len()) as u32);
    (file.bytes, layout)
}

impl Section {
    /// `shift` is how much further on it lies in memory than in the file.
    fn reserve<'a>(w: &mut Writer<'a>, name: &'a str, size: usize, alignment: usize, shift: u64) -> Self {
        let offset = w.reserve(size, alignment) as u64;
        let span = Span { offset, address: offset + shift, size: size as u64 };
        Self { index: w.reserve_section_index(), name: w.add_section_name(name.as_bytes()), span, alignment }
    }

    fn write(&self, w: &mut Writer<'_>, bytes: &[u8]) {
        w.pad_until(self.span.offset as usize);
        w.write(bytes);
    }

    fn write_header(&self, w: &mut Writer<'_>, sh_type: u32, flags: u32) {
        w.write_section_header(&SectionHeader {
            name: Some(self.name),
            sh_type,
            sh_flags: (SHF_ALLOC | flags).into(),
            sh_addr: self.span.address,
            sh_offset: self.span.offset,
            sh_size: self.span.size,
            sh_link: 0,
            sh_info: 0,
            sh_addralign: self.alignment as u64,
            sh_entsize: 0,
        });
    }
}

impl Layout {
    fn reserve(w: &mut Writer<'_>, contents: &Contents<'_>, texts: &Texts, symbols: &[Symbol]) -> Self {
        let page = contents.library.elf().page;
        w.reserve_file_header();
        w.reserve_program_headers(PROGRAM_HEADERS);
        let blank = Directory { appendix: Some(Appendix::default()), ..Directory::default() };
        let note = Section::reserve(w, ".note.vitric", blank.to_note().len(), 4, 0);
        symbols.iter().filter(|it| it.is_global).for_each(|_| _ = w.reserve_dynamic_symbol_index());
        let chains = w.dynamic_symbol_count();
        let [hash, dynsym, dynstr] =
            [w.reserve_hash(1, chains), w.reserve_dynsym(), w.reserve_dynstr()].map(|it| it as u64);
        let _ = [w.reserve_hash_section_index(), w.reserve_dynsym_section_index(), w.reserve_dynstr_section_index()];
        let texts = Section::reserve(w, ".rodata", texts.bytes.len(), 1, 0);
        let code = Section::reserve(w, ".text", contents.library.code.len(), CACHE_LINE, page);

        let offset = w.reserve_dynamic(DYNAMIC_ENTRIES) as u64;
        let dynamic = Span { offset, address: offset + 2 * page, size: w.reserved_len() as u64 - offset };
        w.reserve_dynamic_section_index();
        let state = Section::reserve(w, ".data", STATE.len(), STATE.len(), 2 * page);
        let weights_alignment = if contents.weights_bytes() as u64 >= 2 * HUGE_PAGE { HUGE_PAGE } else { page };
        let shift = (3 * page).next_multiple_of(weights_alignment);
        let weights = Section::reserve(w, ".weights", contents.weights_bytes(), CACHE_LINE, shift);

        symbols.iter().for_each(|_| _ = w.reserve_symbol_index(None));
        let _ =
            [w.reserve_symtab_section_index(), w.reserve_strtab_section_index(), w.reserve_shstrtab_section_index()];
        w.reserve_symtab();
        w.reserve_strtab();
        w.reserve_shstrtab();
        w.reserve_section_headers();
        Self { note, hash, dynsym, dynstr, texts, code, dynamic, state, weights, weights_alignment }
    }

    /// The code with its references resolved.
    fn link(&self, contents: &Contents<'_>) -> Vec<u8> {
        let (mut code, start) = (contents.library.code.clone(), self.code.span.address);
        for reference in &contents.library.references {
            let section = if reference.data == Data::Weights { &self.weights } else { &self.state };
            contents.library.resolve(&mut code, reference, start, section.span.address);
        }
        code
    }

    fn directory(&self, contents: &Contents<'_>, texts: &Texts, file: &[u8], fingerprint: i64) -> Directory {
        let symbols = Span { offset: self.hash, address: self.hash, size: self.texts.span.offset - self.hash };
        let tables = [symbols, self.dynamic.through(self.state.span)];
        let gate = |name: &str| {
            let number = contents.exports.iter().position(|it| it.name == name);
            number.map_or(0, |number| self.code.span.address + contents.library.gates[number].start as u64)
        };
        let run_seeded = gate("run_seeded");
        let mut appendix = Appendix { checksum: 0, tables: tables.map(Span::in_memory), fingerprint, run_seeded };
        appendix.checksum = appendix.checksum(tables.map(|span| &file[span.in_file()]));
        let mut directory = Directory {
            format: contents.signature.format(),
            checksum: 0,
            code: self.code.span.in_memory(),
            signature: self.texts.span.addresses(&texts.signature),
            messages: self.texts.span.addresses(&texts.messages),
            weights: self.weights.span.in_memory(),
            state: self.state.span.address,
            workspace: gate("workspace"),
            run: gate("run"),
            appendix: Some(appendix),
        };
        directory.checksum = directory.checksum(&[&file[self.code.span.in_file()], &texts.bytes]);
        directory
    }

    fn symbol(&self, symbol: &Symbol, name: StringId) -> Sym {
        let (section, kind) = match symbol.part {
            Part::Code => (&self.code, elf::STT_FUNC),
            Part::Texts => (&self.texts, elf::STT_OBJECT),
        };
        let binding = if symbol.is_global { elf::STB_GLOBAL } else { elf::STB_LOCAL };
        Sym {
            name: Some(name),
            section: Some(section.index),
            st_info: binding << 4 | kind,
            st_other: elf::STV_DEFAULT,
            st_shndx: 0,
            st_value: section.span.addresses(&symbol.range).start,
            st_size: symbol.range.len() as u64,
        }
    }

    fn write_segments(&self, w: &mut Writer<'_>, page: u64) {
        let nothing = Span { offset: 0, address: 0, size: 0 };
        let segments: [_; PROGRAM_HEADERS as usize] = [
            (elf::PT_LOAD, PF_R, nothing.through(self.texts.span), page),
            (elf::PT_LOAD, PF_R | PF_X, self.code.span, page),
            (elf::PT_LOAD, PF_R | PF_W, self.dynamic.through(self.state.span), page),
            (elf::PT_LOAD, PF_R, self.weights.span, self.weights_alignment),
            (elf::PT_DYNAMIC, PF_R | PF_W, self.dynamic, 8),
            (elf::PT_NOTE, PF_R, self.note.span, 4),
            (elf::PT_GNU_STACK, PF_R | PF_W, nothing, 16),
        ];
        for (p_type, p_flags, Span { offset, address, size }, p_align) in segments {
            let (p_offset, p_vaddr, p_paddr, p_filesz, p_memsz) = (offset, address, address, size, size);
            let header = ProgramHeader { p_type, p_flags, p_offset, p_vaddr, p_paddr, p_filesz, p_memsz, p_align };
            w.write_program_header(&header);
        }
    }

    fn write_dynamic(&self, w: &mut Writer<'_>) {
        let entries: [_; DYNAMIC_ENTRIES] = [
            (elf::DT_HASH, self.hash),
            (elf::DT_SYMTAB, self.dynsym),
            (elf::DT_SYMENT, SYMBOL_BYTES),
            (elf::DT_STRTAB, self.dynstr),
            (elf::DT_STRSZ, w.dynstr_len() as u64),
            (elf::DT_NULL, 0),
        ];
        w.write_align_dynamic();
        entries.into_iter().for_each(|(tag, value)| w.write_dynamic(tag, value).expect("64 bits hold any entry"));
    }

    fn write_section_headers(&self, w: &mut Writer<'_>, local_symbols: u32) {
        w.write_null_section_header();
        self.note.write_header(w, SHT_NOTE, 0);
        w.write_hash_section_header(self.hash);
        w.write_dynsym_section_header(self.dynsym, 1);
        w.write_dynstr_section_header(self.dynstr);
        self.texts.write_header(w, SHT_PROGBITS, 0);
        self.code.write_header(w, SHT_PROGBITS, SHF_EXECINSTR);
        w.write_dynamic_section_header(self.dynamic.address);
        self.state.write_header(w, SHT_PROGBITS, SHF_WRITE);
        self.weights.write_header(w, SHT_PROGBITS, 0);
        w.write_symtab_section_header(local_symbols + 1);
        w.write_strtab_section_header();
        w.write_shstrtab_section_header();
    }
}
