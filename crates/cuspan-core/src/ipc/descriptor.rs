//! The bytes that describe a pool, a buffer or an event to another process.
//!
//! | Bytes | Content |
//! | --- | --- |
//! | 6 | `cuspan` |
//! | 1 | the format's version, 1 |
//! | 1 | `P`, `B`, `E`, or `H` for pinned memory |
//! | 16 | the GPU's UUID |
//! | 8 | a random number for the exporting process |
//! | 8 each | the pool's serial number there; a buffer's address there or its file's inode, element size and length |
//! | 64 | the driver's handle for a buffer or an event |
//! | 8 | the FNV-1a hash of all that |
//!
//! Numbers are little-endian, and fields that do not apply are zero.

use crate::error::{Error, Result};
use crate::runtime::Uuid;

const MAGIC: &[u8; 6] = b"cuspan";
const VERSION: u8 = 1;
const LEN: usize = 136;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Subject {
    Pool = b'P',
    Buffer = b'B',
    Event = b'E',
    Pinned = b'H',
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Descriptor {
    pub(super) gpu: Uuid,
    pub(super) process: u64,
    pub(super) pool: u64,
    pub(super) address: u64,
    pub(super) element_size: u64,
    pub(super) len: u64,
    pub(super) handle: [u8; 64],
}

fn checksum(bytes: &[u8]) -> [u8; 8] {
    let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, step).to_le_bytes()
}

impl Descriptor {
    pub(super) fn to_bytes(self, subject: Subject) -> Vec<u8> {
        let numbers = [
            self.process,
            self.pool,
            self.address,
            self.element_size,
            self.len,
        ]
        .map(u64::to_le_bytes);
        let mut bytes = [
            &MAGIC[..],
            &[VERSION, subject as u8],
            &self.gpu.0,
            numbers.as_flattened(),
            &self.handle,
        ]
        .concat();
        bytes.extend(checksum(&bytes));
        bytes
    }

    pub(super) fn parse(bytes: &[u8], subject: Subject) -> Result<Self> {
        let what: String = format!("{subject:?}")
            .to_lowercase()
            .replace("pinned", "pinned buffer");
        let refuse = |why: &str| Err(Error::invalid(format!("cannot import the {what}: {why}")));
        let Some([version, kind, ..]) = bytes.strip_prefix(MAGIC) else {
            return refuse("these bytes are no cuspan descriptor");
        };
        if *version != VERSION {
            return refuse(&format!(
                "the descriptor has format {version}, and this cuspan reads format {VERSION}"
            ));
        }
        if bytes.len() != LEN {
            return refuse(&format!(
                "the descriptor has {} bytes, not {LEN}",
                bytes.len()
            ));
        }
        if checksum(&bytes[..LEN - 8]) != bytes[LEN - 8..] {
            return refuse("the descriptor is damaged");
        }
        if *kind != subject as u8 {
            return refuse(&format!(
                "the descriptor is of something other than a {what}"
            ));
        }
        let number = |nth: usize| {
            u64::from_le_bytes(bytemuck::pod_read_unaligned(&bytes[24 + 8 * nth..][..8]))
        };
        Ok(Self {
            gpu: Uuid(bytemuck::pod_read_unaligned(&bytes[8..24])),
            process: number(0),
            pool: number(1),
            address: number(2),
            element_size: number(3),
            len: number(4),
            handle: bytemuck::pod_read_unaligned(&bytes[64..128]),
        })
    }

    /// The size of the buffer, if it is one of `T`s.
    pub(super) fn bytes_of<T>(&self) -> Result<usize> {
        let (size, name) = (size_of::<T>(), std::any::type_name::<T>());
        if self.element_size != size as u64 {
            let theirs = self.element_size;
            return Err(Error::invalid(format!(
                "cannot import a buffer of {theirs}-byte elements as {name}, which has {size}"
            )));
        }
        let bytes = usize::try_from(self.len)
            .ok()
            .and_then(|len| len.checked_mul(size));
        bytes.ok_or_else(|| {
            Error::invalid(format!(
                "cannot import a buffer of {} elements: no memory is that large",
                self.len
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: Descriptor = Descriptor {
        gpu: Uuid([7; 16]),
        process: 1,
        pool: 2,
        address: 3,
        element_size: 4,
        len: 5,
        handle: [9; 64],
    };

    fn complaint(bytes: &[u8]) -> String {
        Descriptor::parse(bytes, Subject::Buffer)
            .unwrap_err()
            .to_string()
    }

    #[test]
    fn format_1_is_read_back_whole() {
        let bytes = SAMPLE.to_bytes(Subject::Buffer);
        assert_eq!(
            (&bytes[..8], bytes[56], bytes.len()),
            (&b"cuspan\x01B"[..], 5, 136)
        );
        assert_eq!(Descriptor::parse(&bytes, Subject::Buffer).unwrap(), SAMPLE);
    }

    #[test]
    fn every_truncation_and_every_flipped_bit_is_refused() {
        let bytes = SAMPLE.to_bytes(Subject::Buffer);
        for at in 0..LEN * 8 {
            let mut damaged = bytes.clone();
            damaged[at / 8] ^= 1 << (at % 8);
            assert!(complaint(&damaged).starts_with("cannot import the buffer"));
            assert!(complaint(&bytes[..at / 8]).starts_with("cannot import the buffer"));
        }
    }

    #[test]
    fn a_wrong_version_subject_element_or_length_is_named() {
        assert!(complaint(b"cuspan\x02B").contains("has format 2"));
        assert!(complaint(&SAMPLE.to_bytes(Subject::Event)).contains("other than a buffer"));
        assert_eq!(SAMPLE.bytes_of::<f32>().unwrap(), 20);
        assert!(
            SAMPLE
                .bytes_of::<f64>()
                .unwrap_err()
                .to_string()
                .contains("4-byte elements as f64")
        );
        assert!(
            Descriptor {
                len: u64::MAX,
                ..SAMPLE
            }
            .bytes_of::<f32>()
            .is_err()
        );
    }
}
