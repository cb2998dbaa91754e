//! Reads back a shared library that vitric wrote.

use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{ELFMAG, ET_DYN, ET_REL, FileHeader64, PT_LOAD, ProgramHeader64};
use object::read::elf::{FileHeader, ProgramHeader};

use super::STATE;
use super::directory::{Directory, NOTE_NAME, NOTE_TYPE};
use crate::{Signature, Weights};

pub(super) const DAMAGED: &str = "it is damaged, or cut off";
const FOREIGN: &str = "it is a program or a library, but not one that `vitric compile` wrote";

/// What it takes to run a library without the system's loader.
pub struct Loadable<'a> {
    pub signature: Signature,
    /// For each status.
    pub messages: Vec<String>,
    /// The code, at its addresses. It ends with the writable state, on a page that holds no code.
    pub image: Vec<u8>,
    /// They have not been checked, as they may lie in another file.
    pub weights: &'a [u8],
    /// That of its weights, if the library says it outside its code.
    pub fingerprint: Option<i64>,
    /// Where the gates lie in the image.
    pub workspace: usize,
    pub run: usize,
    pub run_seeded: Option<usize>,
}

/// The checksums find accidents. They are no defence against a file that was made to do harm.
pub fn read_library(file: &[u8]) -> Result<Loadable<'_>, String> {
    if !file.starts_with(&ELFMAG) {
        return Err("it is no shared library".into());
    }
    let is_cut_off = file.len() < size_of::<FileHeader64<LE>>();
    let header = FileHeader64::<LE>::parse(file).ok().filter(|header| header.is_little_endian());
    let header = header.ok_or(if is_cut_off { DAMAGED } else { FOREIGN })?;
    match header.e_type(LE) {
        ET_DYN => {}
        ET_REL => return Err("it is an object file, which only a linker takes; compile the model to a .so".into()),
        _ => return Err(FOREIGN.into()),
    }
    let segments = header.program_headers(LE, file).map_err(|_| DAMAGED)?;
    let description = find_note(segments, file).map_err(|_| DAMAGED)?.ok_or(FOREIGN)?;
    let directory = Directory::from_description(description)?;
    header.section_headers(LE, file).map_err(|_| DAMAGED)?;
    contents(&directory, segments, file).ok_or_else(|| DAMAGED.into())
}

fn find_note<'a>(segments: &[ProgramHeader64<LE>], file: &'a [u8]) -> object::Result<Option<&'a [u8]>> {
    for segment in segments {
        for note in segment.notes(LE, file)?.into_iter().flatten() {
            let note = note?;
            if note.name() == NOTE_NAME && note.n_type(LE) == NOTE_TYPE {
                return Ok(Some(note.desc()));
            }
        }
    }
    Ok(None)
}

fn contents<'a>(directory: &Directory, segments: &[ProgramHeader64<LE>], file: &'a [u8]) -> Option<Loadable<'a>> {
    let at = |range: &Range<u64>| {
        let (mut loaded, length) =
            (segments.iter().filter(|it| it.p_type(LE) == PT_LOAD), range.end.checked_sub(range.start)?);
        loaded.find_map(|segment| segment.data_range(LE, file, range.start, length).ok()?)
    };
    let (code, signature, messages) = (at(&directory.code)?, at(&directory.signature)?, at(&directory.messages)?);
    if directory.checksum(&[code, signature, messages]) != directory.checksum {
        return None;
    }
    if let Some(appendix) = &directory.appendix
        && appendix.checksum([at(&appendix.tables[0])?, at(&appendix.tables[1])?]) != appendix.checksum
    {
        return None;
    }
    let (signature, weights) = (Signature::from_json(signature.strip_suffix(b"\0")?)?, at(&directory.weights)?);
    if signature.weights_file.is_some() && weights != Weights::ELSEWHERE {
        return None;
    }
    let mut image = vec![0; directory.state as usize + STATE.len()];
    image.get_mut(directory.code.start as usize..directory.code.end as usize)?.copy_from_slice(code);
    Some(Loadable {
        signature,
        messages: str::from_utf8(messages).ok()?.trim_end_matches('\0').split('\0').map(String::from).collect(),
        image,
        weights,
        fingerprint: directory.appendix.as_ref().map(|it| it.fingerprint),
        workspace: directory.workspace as usize,
        run: directory.run as usize,
        run_seeded: directory.appendix.as_ref().map(|it| it.run_seeded as usize).filter(|&at| at != 0),
    })
}
