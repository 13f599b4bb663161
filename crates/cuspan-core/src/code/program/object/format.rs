//! Recognising object code, and checking that it is whole.
//!
//! The driver takes an image without a length and believes the sizes in its headers, so every range that they
//! name must lie within the bytes.

use super::ObjectKind;

const ELF: &[u8] = b"\x7fELF";
const FATBIN: &[u8] = &0xba55_ed50_u32.to_le_bytes();
const LTO_IR: &[u8] = &0x7f4e_43ed_u32.to_le_bytes();

const MACHINE_CUDA: u64 = 190;
const GLOBAL_FUNCTION: u64 = 0x12;
const SECTION_OF_SYMBOLS: u64 = 2;
const SECTION_WITHOUT_DATA: u64 = 8;
/// From here on the types are NVIDIA's own, and some have a size but no data.
const FIRST_VENDOR_SECTION: u64 = 0x7000_0000;

/// The kind of a binary image, or `None` for what can only be text.
pub(super) fn check_binary(bytes: &[u8]) -> Result<Option<ObjectKind>, String> {
    let image = Image(bytes);
    match bytes.get(..4) {
        Some(ELF) => cubin(image).map(|()| Some(ObjectKind::Cubin)),
        Some(FATBIN) => fatbin(image).map(|()| Some(ObjectKind::Fatbin)),
        // Only nvJitLink reads this, and it is told the length.
        Some(LTO_IR) => image.range(0, 40).map(|_| Some(ObjectKind::LtoIr)),
        _ => Ok(None),
    }
}

#[derive(Clone, Copy)]
struct Image<'a>(&'a [u8]);

impl<'a> Image<'a> {
    fn range(self, start: u64, length: u64) -> Result<&'a [u8], String> {
        let end = start.saturating_add(length);
        let range = usize::try_from(start).ok().zip(usize::try_from(end).ok());
        range.and_then(|(start, end)| self.0.get(start..end)).ok_or_else(|| {
            format!("it is truncated: it has {} bytes, and needs at least {end}", self.0.len())
        })
    }

    /// A little-endian number of `width` bytes.
    fn number(self, at: u64, width: u64) -> Result<u64, String> {
        Ok(self.range(at, width)?.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }

    fn table(self, start: u64, count: u64, stride: u64, least: u64) -> Result<Vec<Self>, String> {
        if count == 0 {
            return Ok(Vec::new());
        }
        if stride < least {
            return Err(format!("it is damaged: a table has entries of {stride} bytes"));
        }
        Ok(self.range(start, count.saturating_mul(stride))?.chunks(stride as usize).map(Self).collect())
    }
}

fn cubin(elf: Image<'_>) -> Result<(), String> {
    elf.range(0, 64)?;
    if elf.range(4, 2)? != [2, 1] || elf.number(18, 2)? != MACHINE_CUDA {
        return Err("it is an ELF file for another processor, not a cubin (which `nvcc -cubin` makes)".into());
    }
    for segment in elf.table(elf.number(32, 8)?, elf.number(56, 2)?, elf.number(54, 2)?, 56)? {
        elf.range(segment.number(8, 8)?, segment.number(32, 8)?)?;
    }
    let (sections, names) = (sections(elf)?, elf.number(62, 2)?);
    if names >= sections.len().max(1) as u64 && names != 0xffff {
        return Err("it is damaged: its section names are missing".into());
    }
    // The tables of names are read whatever type they claim to have.
    sections.get(names as usize).map(|names| data(elf, *names)).transpose()?;
    for &section in &sections {
        let kind = section.number(4, 4)?;
        if kind == SECTION_OF_SYMBOLS {
            symbol_names(elf, &sections, section)?;
        }
        // The first vendor type is `.nv.info`. Some of the later ones have no data in the file.
        if kind != 0 && kind != SECTION_WITHOUT_DATA && kind <= FIRST_VENDOR_SECTION {
            data(elf, section)?;
        }
    }
    Ok(())
}

fn sections(elf: Image<'_>) -> Result<Vec<Image<'_>>, String> {
    let start = elf.number(40, 8)?;
    let count = match elf.number(60, 2)? {
        // A count that does not fit in the header is kept in the first section's size.
        0 if start != 0 => elf.number(start.saturating_add(32), 8)?,
        count => count,
    };
    elf.table(start, count, elf.number(58, 2)?, 64)
}

fn data<'a>(elf: Image<'a>, section: Image<'_>) -> Result<&'a [u8], String> {
    elf.range(section.number(24, 8)?, section.number(32, 8)?)
}

fn symbol_names<'a>(elf: Image<'a>, sections: &[Image<'_>], symbols: Image<'_>) -> Result<&'a [u8], String> {
    let names = sections.get(symbols.number(40, 4)? as usize);
    data(elf, *names.ok_or("it is damaged: its symbol names are missing")?)
}

/// The functions that a cubin defines for all to call, and that no other may define.
pub(super) fn exported_functions(cubin: &[u8]) -> Result<Vec<&[u8]>, String> {
    let elf = Image(cubin);
    let sections = sections(elf)?;
    let mut found: Vec<&[u8]> = Vec::new();
    for table in sections.iter().filter(|section| section.number(4, 4) == Ok(SECTION_OF_SYMBOLS)) {
        let names = symbol_names(elf, &sections, *table)?;
        for symbol in data(elf, *table)?.chunks_exact(24).map(Image) {
            if symbol.number(4, 1)? == GLOBAL_FUNCTION && symbol.number(6, 2)? != 0 {
                let name = names.get(symbol.number(0, 4)? as usize..).unwrap_or_default();
                found.extend(name.split(|byte| *byte == 0).next());
            }
        }
    }
    Ok(found)
}

fn fatbin(image: Image<'_>) -> Result<(), String> {
    let (start, length) = (image.number(6, 2)?, image.number(8, 8)?);
    let mut entries = Image(image.range(start, length)?);
    if start < 16 || length == 0 {
        return Err("it is a fatbin that holds no code".into());
    }
    while !entries.0.is_empty() {
        let size = |entry: Image<'_>| {
            let header = entry.number(4, 4).ok().filter(|header| *header >= 16)?;
            usize::try_from(header.checked_add(entry.number(8, 8).ok()?)?).ok()
        };
        let rest = size(entries).and_then(|size| entries.0.get(size..));
        entries = Image(rest.ok_or("it is damaged: an entry runs past the end of the fatbin")?);
    }
    Ok(())
}

/// Checks that text is PTX, and does not stop in the middle of something.
pub(super) fn check_ptx(text: &str) -> Result<(), String> {
    let code = without_comments(text);
    let mut words = code.split_whitespace();
    if words.next() != Some(".version") {
        let hint = if code.contains("__global__") { "; CUDA C++ goes to `Program`" } else { "" };
        return Err(format!("it is no cubin, fatbin, LTO IR or PTX{hint}"));
    }
    if words.nth(1) != Some(".target") || words.next().is_none() {
        return Err("it is PTX without a `.target`".into());
    }
    let last = code.trim_end().lines().last().unwrap_or_default().trim_start();
    let ends_well = last.ends_with(['}', ';'])
        || [".version", ".target", ".address_size", ".file"].iter().any(|word| last.starts_with(word));
    if !ends_well || code.matches('{').count() != code.matches('}').count() {
        return Err("it is PTX that is truncated, or whose braces do not match".into());
    }
    Ok(())
}

/// The text with a space in place of each comment and string.
fn without_comments(mut text: &str) -> String {
    let mut code = String::with_capacity(text.len());
    while let Some(at) = text.find(['/', '"']) {
        code.push_str(&text[..at]);
        let rest = &text[at..];
        let after = |skip: usize, end: &str| rest[skip..].split_once(end).map_or("", |(_, after)| after);
        let (kept, after) = match rest.as_bytes() {
            [b'/', b'/', ..] => ('\n', after(2, "\n")),
            [b'/', b'*', ..] => (' ', after(2, "*/")),
            [b'"', ..] => (' ', after(1, "\"")),
            _ => ('/', &rest[1..]),
        };
        code.push(kept);
        text = after;
    }
    code + text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(bytes: &mut [u8], at: usize, number: u64, width: usize) {
        bytes[at..at + width].copy_from_slice(&number.to_le_bytes()[..width]);
    }

    /// A header, a table of one section, and that section's 8 bytes.
    fn small_cubin() -> Vec<u8> {
        let mut elf = vec![0; 136];
        elf[..6].copy_from_slice(b"\x7fELF\x02\x01");
        for (at, number, width) in [(18, 190, 2), (40, 64, 8), (58, 64, 2), (60, 1, 2)] {
            put(&mut elf, at, number, width);
        }
        for (at, number, width) in [(4, 1, 4), (24, 128, 8), (32, 8, 8)] {
            put(&mut elf, 64 + at, number, width);
        }
        elf
    }

    /// A header, and one entry with 8 bytes.
    fn small_fatbin() -> Vec<u8> {
        let mut fatbin = vec![0; 88];
        for (at, number, width) in [(0, 0xba55_ed50, 4), (6, 16, 2), (8, 72, 8), (20, 64, 4), (24, 8, 8)] {
            put(&mut fatbin, at, number, width);
        }
        fatbin
    }

    #[test]
    fn a_binary_that_is_cut_anywhere_is_refused() {
        for (whole, kind) in [(small_cubin(), ObjectKind::Cubin), (small_fatbin(), ObjectKind::Fatbin)] {
            assert_eq!(check_binary(&whole), Ok(Some(kind)));
            for length in 4..whole.len() {
                assert!(check_binary(&whole[..length]).unwrap_err().contains("truncated"), "{length}");
            }
        }
    }

    #[test]
    fn sizes_that_overflow_or_never_advance_are_refused() {
        let cubins = [(40, u64::MAX, 8), (58, 0, 2), (62, 1, 2), (88, u64::MAX, 8), (96, u64::MAX, 8)];
        let fatbins = [(6, 0, 2), (8, u64::MAX, 8), (20, 0, 4), (24, 9, 8), (24, u64::MAX, 8)];
        for (whole, changes) in [(small_cubin(), cubins), (small_fatbin(), fatbins)] {
            for (at, number, width) in changes {
                let mut damaged = whole.clone();
                put(&mut damaged, at, number, width);
                assert!(check_binary(&damaged).is_err(), "{number} at {at}");
            }
        }
    }

    #[test]
    fn section_names_past_the_end_are_refused_whatever_their_type() {
        for kind in [0, SECTION_WITHOUT_DATA, FIRST_VENDOR_SECTION + 1] {
            let mut elf = small_cubin();
            put(&mut elf, 64 + 4, kind, 4);
            put(&mut elf, 64 + 24, 1 << 40, 8);
            assert!(check_binary(&elf).unwrap_err().contains("truncated"), "{kind}");
        }
    }

    #[test]
    fn a_host_object_is_no_cubin() {
        let mut elf = small_cubin();
        put(&mut elf, 18, 62, 2);
        assert!(check_binary(&elf).unwrap_err().contains("another processor"));
    }

    #[test]
    fn braces_in_comments_and_strings_do_not_count() {
        let ptx = "// {\n/* { */ .version 8.0\n.target sm_50\n.entry k() { ret; }\n.file 1 \"//{\"\n// {";
        assert_eq!(check_ptx(ptx), Ok(()));
    }

    #[test]
    fn ptx_that_is_cut_within_a_function_is_refused() {
        let (head, function) = (".version 8.0\n.target sm_50\n", ".entry k(\n.param .u64 p\n)\n{\nret;\n}");
        for length in 1..function.len() {
            assert!(check_ptx(&format!("{head}{}", &function[..length])).is_err(), "{length}");
        }
        assert!(check_ptx(".version 8.0\n").is_err());
    }
}
