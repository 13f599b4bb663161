//! Fatbins: one program's code for several architectures, often compressed.
//!
//! A fatbin is a header and then its entries. Each entry is a header and a payload. All numbers are little-endian.

use std::borrow::Cow;
use std::io::Read;

use super::ObjectKind;
use super::elf::damaged;

pub(super) const MAGIC: &[u8] = &0xba55_ed50_u32.to_le_bytes();

/// The offset and the width of a number in a header.
type Field = (u64, u64);

const HEADER_SIZE: Field = (6, 2);
const ENTRIES_SIZE: Field = (8, 8);

const ENTRY_KIND: Field = (0, 2);
const ENTRY_HEADER_SIZE: Field = (4, 4);
const ENTRY_PAYLOAD_SIZE: Field = (8, 8);
const ENTRY_COMPRESSED_SIZE: Field = (16, 4);
const ENTRY_OPTIONS_OFFSET: Field = (20, 4);
const ENTRY_ARCH: Field = (28, 4);
const ENTRY_NAME_OFFSET: Field = (32, 4);
const ENTRY_NAME_SIZE: Field = (36, 4);
const ENTRY_FLAGS: Field = (40, 8);
const ENTRY_FULL_SIZE: Field = (56, 8);

const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
/// LZ4 cannot expand data by more than this.
const LZ4_MOST_GROWTH: u64 = 255;

/// One form of the program.
pub(super) struct Entry<'a> {
    /// A cubin or PTX. `None` for a form that we do not read, such as LTO IR.
    pub(super) kind: Option<ObjectKind>,
    /// As in 90.
    pub(super) arch: u32,
    header: &'a [u8],
    payload: &'a [u8],
}

/// Returns the entries of the fatbin at the start of `bytes`, and the bytes that follow that fatbin.
pub(super) fn parse(bytes: &[u8]) -> Result<(Vec<Entry<'_>>, &[u8]), String> {
    let start = number(bytes, HEADER_SIZE)?;
    let mut rest = range(bytes, start, number(bytes, ENTRIES_SIZE)?)?;
    if !bytes.starts_with(MAGIC) || start < 16 || rest.is_empty() {
        return Err("it is a fatbin that holds no code".into());
    }
    let after = &bytes[start as usize + rest.len()..];
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let entry =
            Entry::parse(rest).map_err(|_| damaged("an entry runs past the end of the fatbin"))?;
        rest = &rest[entry.header.len() + entry.payload.len()..];
        entries.push(entry);
    }
    Ok((entries, after))
}

impl<'a> Entry<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self, String> {
        let header = range(bytes, 0, number(bytes, ENTRY_HEADER_SIZE)?)?;
        let payload = range(
            bytes,
            header.len() as u64,
            number(header, ENTRY_PAYLOAD_SIZE)?,
        )?;
        range(
            header,
            number(header, ENTRY_NAME_OFFSET)?,
            number(header, ENTRY_NAME_SIZE)?,
        )?;
        let options = number(header, ENTRY_OPTIONS_OFFSET)?;
        if options != 0 {
            // This is where the offset and the size of the compiler's options are.
            range(
                header,
                number(header, (options, 4))?,
                number(header, (options + 4, 4))?,
            )?;
        }
        let kind = match number(header, ENTRY_KIND)? {
            1 => Some(ObjectKind::Ptx),
            2 => Some(ObjectKind::Cubin),
            _ => None,
        };
        let arch = number(header, ENTRY_ARCH)? as u32;
        Ok(Self {
            kind,
            arch,
            header,
            payload,
        })
    }

    /// The payload, decompressed.
    pub(super) fn image(&self) -> Result<Cow<'a, [u8]>, String> {
        let flags = number(self.header, ENTRY_FLAGS)?;
        if flags & (FLAG_LZ4 | FLAG_ZSTD) == 0 {
            return Ok(Cow::Borrowed(self.payload));
        }
        let compressed = range(self.payload, 0, number(self.header, ENTRY_COMPRESSED_SIZE)?)?;
        let full_size = number(self.header, ENTRY_FULL_SIZE)?;
        // A damaged size must not decide how much is allocated.
        let mut image = Vec::new();
        if flags & FLAG_LZ4 != 0 {
            let room = full_size.min(LZ4_MOST_GROWTH * compressed.len() as u64);
            image = lz4_flex::decompress(compressed, room as usize).map_err(damaged)?;
        } else {
            let decoder = ruzstd::decoding::StreamingDecoder::new(compressed).map_err(damaged)?;
            decoder
                .take(full_size.saturating_add(1))
                .read_to_end(&mut image)
                .map_err(damaged)?;
        }
        if image.len() as u64 != full_size {
            return Err(damaged(format!(
                "an entry does not decompress to its {full_size} bytes"
            )));
        }
        Ok(Cow::Owned(image))
    }
}

pub(super) fn range(bytes: &[u8], start: u64, length: u64) -> Result<&[u8], String> {
    let end = start.saturating_add(length);
    if end > bytes.len() as u64 {
        return Err(format!(
            "it is truncated: it has {} bytes, and needs at least {end}",
            bytes.len()
        ));
    }
    Ok(&bytes[start as usize..end as usize])
}

fn number(bytes: &[u8], (offset, width): Field) -> Result<u64, String> {
    let mut number = [0; 8];
    number[..width as usize].copy_from_slice(range(bytes, offset, width)?);
    Ok(u64::from_le_bytes(number))
}
