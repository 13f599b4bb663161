//! Recognising object code, and checking that it is whole.
//!
//! The driver takes an image without a length and believes the sizes in its headers, so every range that they
//! name must lie within the bytes.

use super::{ObjectKind, elf};

const ELF: &[u8] = b"\x7fELF";
const FATBIN: &[u8] = &0xba55_ed50_u32.to_le_bytes();
const LTO_IR: &[u8] = &0x7f4e_43ed_u32.to_le_bytes();

const ARCHIVE: &[u8] = b"!<arch>\n";

/// The kind of a binary image, or `None` for what can only be text.
pub(super) fn check_binary(bytes: &[u8]) -> Result<Option<ObjectKind>, String> {
    let image = Image(bytes);
    match bytes.get(..4) {
        Some(ELF) => image.range(0, 64).and_then(|_| elf::check(bytes)).map(Some),
        _ if bytes.starts_with(ARCHIVE) => {
            elf::check_archive(bytes).map(|()| Some(ObjectKind::Archive))
        }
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
        range
            .and_then(|(start, end)| self.0.get(start..end))
            .ok_or_else(|| {
                format!(
                    "it is truncated: it has {} bytes, and needs at least {end}",
                    self.0.len()
                )
            })
    }

    /// A little-endian number of `width` bytes.
    fn number(self, at: u64, width: u64) -> Result<u64, String> {
        Ok(self
            .range(at, width)?
            .iter()
            .rev()
            .fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn put(bytes: &mut [u8], at: usize, number: u64, width: usize) {
        bytes[at..at + width].copy_from_slice(&number.to_le_bytes()[..width]);
    }

    /// A header, a table of one section, and that section's 8 bytes.
    fn small_cubin() -> Vec<u8> {
        let mut elf = vec![0; 136];
        elf[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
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
            (62, 1, 2),
            (88, u64::MAX, 8),
            (96, u64::MAX, 8),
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
            put(&mut elf, 64 + 4, kind, 4);
            put(&mut elf, 64 + 24, 1 << 40, 8);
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
