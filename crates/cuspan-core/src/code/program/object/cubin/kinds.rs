//! The types of a cubin's sections, and the names that go with them.
//!
//! From sm_100 on, a cubin holds its code in a second form too. That form has tables of its own, which are laid out like the first
//! form's. Their names start with `.nv.merc`, and they have types of their own.

use object::elf;

use super::ensure;

// NVIDIA's types of sections.
pub(super) const INFO: u32 = 0x7000_0000;
pub(super) const CALL_GRAPH: u32 = 0x7000_0001;
pub(super) const PROTOTYPES: u32 = 0x7000_0002;
pub(super) const GLOBAL: u32 = 0x7000_0007;
pub(super) const GLOBAL_INIT: u32 = 0x7000_0008;
pub(super) const LOCAL: u32 = 0x7000_0009;
pub(super) const SHARED: u32 = 0x7000_000a;
pub(super) const RESERVED_SHARED: u32 = 0x7000_0015;
const FIRST_CONSTANT_BANK: u32 = 0x7000_0064;
pub(super) const COMPATIBILITY: u32 = 0x7000_0086;

/// The types of sections that have a size but no bytes in the file.
pub(super) const WITHOUT_BYTES: [u32; 6] = [
    elf::SHT_NULL,
    elf::SHT_NOBITS,
    GLOBAL,
    LOCAL,
    SHARED,
    RESERVED_SHARED,
];

/// The types that go with the start of a section's name. The first match counts.
const TYPES_BY_NAME: [(&str, &[u32]); 15] = [
    (".shstrtab", &[elf::SHT_STRTAB]),
    (".strtab", &[elf::SHT_STRTAB]),
    (".symtab_shndx", &[elf::SHT_SYMTAB_SHNDX]),
    (".symtab", &[elf::SHT_SYMTAB]),
    (".rela.", &[elf::SHT_RELA]),
    (".rel.", &[elf::SHT_REL]),
    (".text.", &[elf::SHT_PROGBITS]),
    (".debug_", &[elf::SHT_PROGBITS]),
    (".note.", &[elf::SHT_NOTE]),
    (".nv.info", &[INFO]),
    (".nv.callgraph", &[CALL_GRAPH]),
    (".nv.prototype", &[PROTOTYPES]),
    (".nv.global.init", &[elf::SHT_PROGBITS, GLOBAL_INIT]),
    (".nv.global", &[elf::SHT_NOBITS, GLOBAL]),
    (
        ".nv.shared.",
        &[elf::SHT_NOBITS, elf::SHT_PROGBITS, SHARED, RESERVED_SHARED],
    ),
];

/// The flag of every section of the second form.
pub(super) const SECOND_FORM_FLAG: u64 = 0x1000_0000;
const SECOND_FORM_CODE: u32 = 0x7000_0016;
const SECOND_FORM: &[u8] = b".nv.merc";
/// Each type of the second form's tables, with its counterpart in the first form.
const COUNTERPARTS: [(u32, u32); 5] = [
    (0x7000_0082, elf::SHT_RELA),
    (0x7000_0083, INFO),
    (0x7000_0085, elf::SHT_SYMTAB),
    (0x7000_008a, CALL_GRAPH),
    (0x7000_008b, PROTOTYPES),
];

/// The type that a section would have in the first form.
pub(super) fn in_first_form(kind: u32) -> u32 {
    let pair = COUNTERPARTS.iter().find(|(second, _)| *second == kind);
    pair.map_or(kind, |(_, first)| *first)
}

pub(super) fn is_in_second_form(name: &[u8]) -> bool {
    name.starts_with(SECOND_FORM) || name.starts_with(b".nv.capmerc.")
}

/// A section's name without the prefix of the second form.
pub(super) fn plain_name(name: &[u8]) -> &[u8] {
    name.strip_prefix(SECOND_FORM)
        .or(name.strip_prefix(b".nv.capmerc"))
        .unwrap_or(name)
}

pub(super) fn is_code(name: &[u8]) -> bool {
    name.starts_with(b".text.") || name.starts_with(b".nv.capmerc.text.")
}

/// Checks that a section's name and type go together. The linker goes by the name in some places, and by the type elsewhere.
pub(super) fn check(name: &[u8], kind: u32) -> Result<(), String> {
    const MISMATCH: &str = "the type does not go with the name";

    ensure(
        matches!(kind, 0..0x100 | 0x7000_0000..0x7000_1000),
        "the type is unknown",
    )?;
    ensure(
        name.starts_with(b".nv.capmerc.text.") == (kind == SECOND_FORM_CODE),
        MISMATCH,
    )?;
    if name.starts_with(b".nv.constant") {
        let is_bank = (FIRST_CONSTANT_BANK..FIRST_CONSTANT_BANK + 32).contains(&kind);
        return ensure(is_bank || kind == elf::SHT_PROGBITS, MISMATCH);
    }
    let is_second_forms_table = in_first_form(kind) != kind;
    let name_in_first_form = name.strip_prefix(SECOND_FORM);
    ensure(
        name_in_first_form.is_some() || !is_second_forms_table,
        MISMATCH,
    )?;
    let name = name_in_first_form.unwrap_or(name);
    match TYPES_BY_NAME
        .iter()
        .find(|(start, _)| name.starts_with(start.as_bytes()))
    {
        Some((_, kinds)) => ensure(kinds.contains(&in_first_form(kind)), MISMATCH),
        None => ensure(
            ![elf::SHT_SYMTAB, elf::SHT_REL, elf::SHT_RELA].contains(&in_first_form(kind)),
            MISMATCH,
        ),
    }
}
