//! Recognising object code, and checking that it is whole.
//!
//! The driver takes an image without a length and believes the sizes in its headers, so every range that they
//! name must lie within the bytes.

use super::fatbin::{self, Entry};
use super::{ObjectKind, cubin, elf};

const ELF: &[u8] = b"\x7fELF";
const LTO_IR: &[u8] = &0x7f4e_43ed_u32.to_le_bytes();
const ARCHIVE: &[u8] = b"!<arch>\n";

/// The kind of a binary image, or `None` for what can only be text.
pub(super) fn check_binary(bytes: &[u8]) -> Result<Option<ObjectKind>, String> {
    let kind = if bytes.starts_with(ELF) {
        fatbin::range(bytes, 0, 64)?;
        elf::check(bytes)?
    } else if bytes.starts_with(ARCHIVE) {
        ObjectKind::Archive
    } else if bytes.starts_with(fatbin::MAGIC) {
        ObjectKind::Fatbin
    } else if bytes.starts_with(LTO_IR) {
        // Only nvJitLink reads this, and it is told the length.
        fatbin::range(bytes, 0, 40)?;
        ObjectKind::LtoIr
    } else {
        return Ok(None);
    };
    if kind == ObjectKind::Cubin {
        cubin::check(bytes)?;
    }
    for entry in fatbins(kind, bytes)?.iter().flatten() {
        check_entry(entry).map_err(|why| format!("in its code for sm_{}: {why}", entry.arch))?;
    }
    Ok(Some(kind))
}

fn check_entry(entry: &Entry<'_>) -> Result<(), String> {
    if entry.kind.is_none() {
        return Ok(());
    }
    let image = entry.image()?;
    if entry.kind == Some(ObjectKind::Cubin) {
        if elf::check(&image)? != ObjectKind::Cubin {
            return Err(elf::damaged("the entry is no cubin"));
        }
        cubin::check(&image)?;
    }
    Ok(())
}

/// The entries of each fatbin in an image. A host object has one fatbin for each source file.
pub(super) fn fatbins(kind: ObjectKind, bytes: &[u8]) -> Result<Vec<Vec<Entry<'_>>>, String> {
    let mut all = Vec::new();
    match kind {
        ObjectKind::Fatbin => all.push(fatbin::parse(bytes)?.0),
        ObjectKind::HostObject => {
            let mut rest = elf::device_code(bytes)?;
            // Zeros pad each fatbin to the next one's alignment.
            while let Some(start) = rest.iter().position(|byte| *byte != 0) {
                let (entries, after) = fatbin::parse(&rest[start..])?;
                all.push(entries);
                rest = after;
            }
        }
        ObjectKind::Archive => {
            for member in elf::archive_members(bytes)? {
                all.extend(fatbins(elf::check(member)?, member)?);
            }
        }
        ObjectKind::Cubin | ObjectKind::Ptx | ObjectKind::LtoIr => {}
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(bytes: &mut [u8], at: usize, number: u64, width: usize) {
        bytes[at..at + width].copy_from_slice(&number.to_le_bytes()[..width]);
    }

    /// A header, a table of the null section and the section of names, and that section's 8 bytes.
    fn small_cubin() -> Vec<u8> {
        let mut elf = vec![0; 200];
        elf[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
        let header = [
            (16, 2, 2),
            (18, 190, 2),
            (40, 64, 8),
            (52, 64, 2),
            (58, 64, 2),
            (60, 2, 2),
            (62, 1, 2),
        ];
        for (at, number, width) in header {
            put(&mut elf, at, number, width);
        }
        for (at, number, width) in [(4, 3, 4), (24, 192, 8), (32, 8, 8)] {
            put(&mut elf, 128 + at, number, width);
        }
        elf
    }

    /// A header, and one entry with 8 bytes.
    fn small_fatbin() -> Vec<u8> {
        let mut fatbin = vec![0; 88];
        for (at, number, width) in [
            (0, 0xba55_ed50, 4),
            (6, 16, 2),
            (8, 72, 8),
            (20, 64, 4),
            (24, 8, 8),
        ] {
            put(&mut fatbin, at, number, width);
        }
        fatbin
    }

    #[test]
    fn a_binary_that_is_cut_anywhere_is_refused() {
        for (whole, kind) in [
            (small_cubin(), ObjectKind::Cubin),
            (small_fatbin(), ObjectKind::Fatbin),
        ] {
            assert_eq!(check_binary(&whole), Ok(Some(kind)));
            for length in 4..whole.len() {
                assert!(
                    check_binary(&whole[..length])
                        .unwrap_err()
                        .contains("truncated"),
                    "{length}"
                );
            }
        }
    }

    #[test]
    fn sizes_that_overflow_or_never_advance_are_refused() {
        let cubins = [
            (40, u64::MAX, 8),
            (40, 0, 8),
            (56, 60_000, 2),
            (58, 0, 2),
            (62, 2, 2),
            (152, u64::MAX, 8),
            (160, u64::MAX, 8),
        ];
        let fatbins = [
            (6, 0, 2),
            (8, u64::MAX, 8),
            (20, 0, 4),
            (24, 9, 8),
            (24, u64::MAX, 8),
        ];
        for (whole, changes) in [(small_cubin(), &cubins[..]), (small_fatbin(), &fatbins)] {
            for &(at, number, width) in changes {
                let mut damaged = whole.clone();
                put(&mut damaged, at, number, width);
                assert!(check_binary(&damaged).is_err(), "{number} at {at}");
            }
        }
    }

    #[test]
    fn section_names_past_the_end_are_refused_whatever_their_type() {
        for kind in [0, 8, 0x7000_0001] {
            let mut elf = small_cubin();
            put(&mut elf, 128 + 4, kind, 4);
            put(&mut elf, 128 + 24, 1 << 40, 8);
            assert!(
                check_binary(&elf).unwrap_err().contains("truncated"),
                "{kind}"
            );
        }
    }

    #[test]
    fn a_host_object_is_no_cubin() {
        let mut elf = small_cubin();
        put(&mut elf, 18, 62, 2);
        assert!(
            check_binary(&elf)
                .unwrap_err()
                .contains("another processor")
        );
    }
}
