//! ELF files as containers: telling cubins from host objects, and finding the device code in objects and archives.

use object::LittleEndian;
use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};

use super::ObjectKind;

pub(super) type Header = FileHeader64<LittleEndian>;
pub(super) type Section = SectionHeader64<LittleEndian>;

pub(super) const ORDER: LittleEndian = LittleEndian;
const MACHINE_CUDA: u16 = 190;
/// `.nv.info`. Some of NVIDIA's later types have a size but no data.
const FIRST_VENDOR_SECTION: u32 = 0x7000_0000;
/// Where nvcc puts relocatable device code, and where it puts finished code.
const RELOCATABLE_CODE: &[u8] = b"__nv_relfatbin";
const FINISHED_CODE: &[u8] = b".nv_fatbin";

pub(super) fn damaged(why: impl std::fmt::Display) -> String {
    format!("it is truncated or damaged ({why})")
}

/// The kind of an ELF file, all of whose ranges lie within its bytes.
pub(super) fn check(bytes: &[u8]) -> Result<ObjectKind, String> {
    const FOREIGN: &str =
        "it is an ELF file for another processor, not a cubin (which `nvcc -cubin` makes)";
    let header = Header::parse(bytes)
        .ok()
        .filter(|header| header.is_little_endian())
        .ok_or(FOREIGN)?;
    check_ranges(header, bytes)?;
    if header.e_machine(ORDER) == MACHINE_CUDA {
        return Ok(ObjectKind::Cubin);
    }
    let sections = header
        .sections(ORDER, bytes)
        .ok()
        .filter(|_| header.e_type(ORDER) == elf::ET_REL);
    let has = |name: &[u8]| {
        sections.is_some_and(|sections| sections.section_by_name(ORDER, name).is_some())
    };
    match (has(RELOCATABLE_CODE), has(FINISHED_CODE)) {
        (true, _) => Ok(ObjectKind::HostObject),
        (false, true) => Err(
            "its device code cannot be linked: compile it with `nvcc -dc`, or with `nvcc -fatbin` to load it"
                .into(),
        ),
        (false, false) => Err(FOREIGN.into()),
    }
}

fn check_ranges(header: &Header, bytes: &[u8]) -> Result<(), String> {
    // The crate takes a table at offset 0 for none, and the driver may not.
    let tables = [
        (header.e_phoff(ORDER), header.e_phnum(ORDER)),
        (header.e_shoff(ORDER), header.e_shnum(ORDER)),
    ];
    if tables
        .iter()
        .any(|(offset, count)| *offset == 0 && *count > 0)
    {
        return Err(damaged("a table has no place"));
    }
    for segment in header.program_headers(ORDER, bytes).map_err(damaged)? {
        segment
            .data(ORDER, bytes)
            .map_err(|()| damaged("a segment runs past its end"))?;
    }
    let sections = header.section_headers(ORDER, bytes).map_err(damaged)?;
    let check = |section: Option<&Section>| {
        let section = section.ok_or_else(|| damaged("a table of names is missing"))?;
        let end = section.sh_offset(ORDER).checked_add(section.sh_size(ORDER));
        end.filter(|end| *end <= bytes.len() as u64)
            .map(drop)
            .ok_or_else(|| damaged("a section runs past its end"))
    };
    // The driver reads the tables of names whatever type they claim to have.
    match header.e_shstrndx(ORDER) {
        0 if sections.is_empty() => {}
        elf::SHN_XINDEX => check(
            sections
                .first()
                .and_then(|first| sections.get(first.sh_link(ORDER) as usize)),
        )?,
        names => check(sections.get(usize::from(names)))?,
    }
    for section in sections {
        let kind = section.sh_type(ORDER);
        if kind == elf::SHT_SYMTAB {
            check(sections.get(section.sh_link(ORDER) as usize))?;
        }
        if kind != elf::SHT_NULL && kind != elf::SHT_NOBITS && kind <= FIRST_VENDOR_SECTION {
            check(Some(section))?;
        }
    }
    Ok(())
}

/// The fatbins of a host object that [`check`] has accepted.
pub(super) fn device_code(object: &[u8]) -> Result<&[u8], String> {
    let header = Header::parse(object).map_err(damaged)?;
    let sections = header.sections(ORDER, object).map_err(damaged)?;
    let (_, section) = sections
        .section_by_name(ORDER, RELOCATABLE_CODE)
        .ok_or("it has no device code to link")?;
    section.data(ORDER, object).map_err(damaged)
}

/// Checks that an archive is whole, and returns the members that hold device code to link.
pub(super) fn archive_members(bytes: &[u8]) -> Result<Vec<&[u8]>, String> {
    let mut with_code = Vec::new();
    for member in ArchiveFile::parse(bytes).map_err(damaged)?.members() {
        let data = member.map_err(damaged)?.data(bytes).map_err(damaged)?;
        if let Ok(header) = Header::parse(data) {
            check_ranges(header, data)?;
        }
        if check(data).is_ok() {
            with_code.push(data);
        }
    }
    if with_code.is_empty() {
        return Err("it is an archive with no device code to link, which `nvcc -dc` makes".into());
    }
    Ok(with_code)
}
