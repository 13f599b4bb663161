//! Checking the tables of a cubin.
//!
//! nvJitLink and the driver use a cubin's indices, offsets and sizes without checking them, so one wrong bit can crash the process.
//! This module checks that each of those numbers points at a thing of the right kind. It never reads the machine code.
//!
//! What is not known is accepted, such as a section with a new name, so that a newer toolkit's cubins still load.

mod kinds;
mod symbols;

use object::elf;
use object::read::elf::{FileHeader, SectionHeader, SectionTable};

use super::elf::{Header, ORDER, Section, damaged};
use kinds::{CALL_GRAPH, COMPATIBILITY, INFO, PROTOTYPES, WITHOUT_BYTES};
use symbols::Symbols;

/// More than any GPU has of shared or constant memory, and more than any variable is aligned to.
const SIXTEEN_MIB: u64 = 16 << 20;

/// Checks a cubin whose header and section table lie within `bytes`.
pub(super) fn check(bytes: &[u8]) -> Result<(), String> {
    let cubin = Cubin::parse(bytes).map_err(damaged)?;
    cubin.check_layout().map_err(damaged)?;
    for (index, section) in cubin.sections.iter().enumerate() {
        cubin
            .check_section(section)
            .map_err(|why| damaged(format!("in section {index}, {why}")))?;
    }
    Ok(())
}

/// The functions and variables that a cubin defines for other code to use. Weak ones, such as templates, are left out.
pub(super) fn definitions(bytes: &[u8]) -> Result<Vec<String>, String> {
    let cubin = Cubin::parse(bytes)?;
    match cubin.symbol_table {
        Some(table) => Symbols::parse(&cubin, table)?.definitions(),
        None => Ok(Vec::new()),
    }
}

struct Cubin<'a> {
    bytes: &'a [u8],
    header: &'a Header,
    sections: SectionTable<'a, Header>,
    symbol_table: Option<&'a Section>,
    /// That of the code's [second form](kinds).
    second_symbol_table: Option<&'a Section>,
}

impl<'a> Cubin<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self, String> {
        let header = Header::parse(bytes).map_err(reason)?;
        let sections = header.sections(ORDER, bytes).map_err(reason)?;
        let table = |name: &[u8]| {
            sections
                .section_by_name(ORDER, name)
                .map(|(_, table)| table)
        };
        Ok(Self {
            bytes,
            header,
            sections,
            symbol_table: table(b".symtab"),
            second_symbol_table: table(b".nv.merc.symtab"),
        })
    }

    fn section(&self, index: u32) -> Result<&'a Section, String> {
        let section = self.sections.iter().as_slice().get(index as usize);
        section.ok_or_else(|| format!("section {index} does not exist"))
    }

    /// Whether the cubin is ready to load, and so is no input of the linker.
    fn is_finished(&self) -> bool {
        self.header.e_type(ORDER) == elf::ET_EXEC
    }

    /// The section that `sh_link` names, which for most sections is their symbol table.
    fn link(&self, section: &Section) -> Result<&'a Section, String> {
        // NVIDIA ships finished cubins from which a few sections were stripped without renumbering the links, and they load.
        // Others of its cubins leave the link at 0.
        const MOST_STRIPPED: usize = 16;

        let index = section.sh_link(ORDER);
        let may_be_stale =
            self.is_finished() && (index as usize) < self.sections.len() + MOST_STRIPPED;
        if index == 0 || may_be_stale {
            let is_in_second_form = kinds::is_in_second_form(self.name(section)?);
            let table = if is_in_second_form {
                self.second_symbol_table
            } else {
                self.symbol_table
            };
            if let Some(table) = table {
                return Ok(table);
            }
        }
        self.section(index)
    }

    fn name(&self, section: &Section) -> Result<&'a [u8], String> {
        self.sections.section_name(ORDER, section).map_err(reason)
    }

    /// Checks the header, and that the sections' bytes lie apart within the file.
    fn check_layout(&self) -> Result<(), String> {
        let header = self.header;
        ensure(
            [elf::ET_REL, elf::ET_EXEC].contains(&header.e_type(ORDER)),
            "the file's type is unknown",
        )?;
        ensure(
            usize::from(header.e_ehsize(ORDER)) == size_of::<Header>(),
            "the header's size is wrong",
        )?;
        let names = self.section(header.shstrndx(ORDER, self.bytes).map_err(reason)?)?;
        ensure(
            names.sh_type(ORDER) == elf::SHT_STRTAB,
            "the sections' names are in no string table",
        )?;
        ensure(
            self.section(0)?.sh_type(ORDER) == elf::SHT_NULL,
            "the first section is not empty",
        )?;

        // The driver reads the bytes of an empty section too.
        for section in self.sections.iter() {
            let mut end = section.sh_offset(ORDER);
            if section.sh_type(ORDER) == elf::SHT_NULL {
                end = end.saturating_add(section.sh_size(ORDER));
            }
            ensure(
                end <= self.bytes.len() as u64,
                "a section lies past the end",
            )?;
        }

        let table_size = size_of_val(self.sections.iter().as_slice()) as u64;
        let mut ranges = vec![
            (0, size_of::<Header>() as u64),
            (header.e_shoff(ORDER), table_size),
        ];
        for section in self.sections.iter() {
            if !WITHOUT_BYTES.contains(&section.sh_type(ORDER)) && section.sh_size(ORDER) > 0 {
                section.data(ORDER, self.bytes).map_err(reason)?;
                ranges.push((section.sh_offset(ORDER), section.sh_size(ORDER)));
            }
        }
        ranges.sort_unstable();
        // From sm_100 on, some data belongs to two sections.
        ranges.dedup();
        for pair in ranges.windows(2) {
            let (start, size) = pair[0];
            ensure(start + size <= pair[1].0, "two sections overlap")?;
        }
        Ok(())
    }

    fn check_section(&self, section: &Section) -> Result<(), String> {
        let name = self.name(section)?;
        kinds::check(name, section.sh_type(ORDER))?;
        let kind = kinds::in_first_form(section.sh_type(ORDER));
        let is_flagged = section.sh_flags(ORDER) & kinds::SECOND_FORM_FLAG != 0;
        ensure(
            is_flagged == kinds::is_in_second_form(name),
            "the flags do not go with the name",
        )?;

        let alignment = section.sh_addralign(ORDER);
        ensure(
            alignment.count_ones() <= 1 && alignment <= SIXTEEN_MIB,
            "the alignment is impossible",
        )?;
        // The linker divides by it.
        let is_linked =
            !self.is_finished() && section.sh_size(ORDER) > 0 && kind != elf::SHT_STRTAB;
        ensure(alignment > 0 || !is_linked, "the alignment is 0")?;

        let link = self.link(section)?;
        if kind == elf::SHT_SYMTAB {
            return Symbols::parse(self, section)?.check_symbols(section);
        }
        if kinds::is_code(name) {
            return Symbols::parse(self, link)?.check_code(section);
        }
        // In every other section, `sh_info` is the section that this one describes. A note may have -1 for none.
        let info = section.sh_info(ORDER);
        if info != 0 && (kind, info) != (elf::SHT_NOTE, u32::MAX) {
            self.check_description(section, self.section(info)?)?;
        }
        match kind {
            elf::SHT_STRTAB => {
                let strings = section.data(ORDER, self.bytes).map_err(reason)?;
                ensure(strings.last() == Some(&0), "the last string has no end")
            }
            elf::SHT_REL | elf::SHT_RELA => Symbols::parse(self, link)?.check_relocations(section),
            elf::SHT_NOTE => self.check_notes(section),
            INFO => Symbols::parse(self, link)?.check_attributes(section),
            COMPATIBILITY => self.attributes(section).map(drop),
            CALL_GRAPH => Symbols::parse(self, link)?.check_call_graph(section),
            PROTOTYPES => Symbols::parse(self, link)?.check_prototypes(section),
            _ if name.starts_with(b".nv.shared.") => ensure(
                section.sh_size(ORDER) < SIXTEEN_MIB,
                "the shared memory is too large",
            ),
            _ => Ok(()),
        }
    }

    /// Checks that a section is named after the one that it describes, as `.rela.text.run` and `.nv.info.run` are after `.text.run`.
    fn check_description(&self, section: &Section, described: &Section) -> Result<(), String> {
        let name = self.name(section)?;
        let described_name = self.name(described)?;
        let expected_end = match kinds::in_first_form(section.sh_type(ORDER)) {
            elf::SHT_REL | elf::SHT_RELA => kinds::plain_name(described_name),
            INFO => kinds::plain_name(described_name)
                .strip_prefix(b".text")
                .ok_or("the attributes belong to no code")?,
            _ => return Ok(()),
        };
        ensure(
            name.ends_with(expected_end),
            "the name is not that of the section that it describes",
        )?;
        // Older toolkits leave the flag out, but they make no second form.
        let is_flagged = section.sh_flags(ORDER) & u64::from(elf::SHF_INFO_LINK) != 0;
        ensure(
            is_flagged || !kinds::is_in_second_form(name),
            "the flags do not go with the type",
        )
    }

    fn check_notes(&self, section: &Section) -> Result<(), String> {
        if let Some(mut notes) = section.notes(ORDER, self.bytes).map_err(reason)? {
            while notes.next().map_err(reason)?.is_some() {}
        }
        Ok(())
    }

    /// Returns the identifier and the value of each attribute in a section.
    ///
    /// An attribute is a format, an identifier and two more bytes. In one format, those are the size of a value that follows.
    fn attributes(&self, section: &Section) -> Result<Vec<(u8, &'a [u8])>, String> {
        const SIZED: u8 = 4;
        const CUT_SHORT: &str = "an attribute runs past the end";

        let mut attributes = Vec::new();
        let mut rest = section.data(ORDER, self.bytes).map_err(reason)?;
        while !rest.is_empty() {
            let (&[format, identifier, low, high], after) =
                rest.split_first_chunk().ok_or(CUT_SHORT)?;
            ensure(
                (1..=SIZED).contains(&format),
                "an attribute's format is unknown",
            )?;
            let size = if format == SIZED {
                u16::from_le_bytes([low, high])
            } else {
                0
            };
            let (value, after) = after.split_at_checked(size.into()).ok_or(CUT_SHORT)?;
            attributes.push((identifier, value));
            rest = after;
        }
        Ok(attributes)
    }
}

fn ensure(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds {
        Ok(())
    } else {
        Err(otherwise.to_owned())
    }
}

fn reason(error: object::Error) -> String {
    error.to_string()
}
