//! The bytes of one cache entry: a checksum, and then its fields in Borsh.

use super::IndirectFiles;
use super::key::hash;
use crate::code::program::object::Notes;
use crate::code::program::{ObjectCode, ObjectKind};

const KINDS: [ObjectKind; 3] = [ObjectKind::Cubin, ObjectKind::Ptx, ObjectKind::LtoIr];

type Pairs = Vec<(String, String)>;

pub(super) fn encode(key: u128, code: &ObjectCode, indirect_files: &IndirectFiles) -> Vec<u8> {
    let notes = code.notes();
    let fields = (
        key,
        code.kind().to_string(),
        code.as_bytes(),
        &notes.log,
        &notes.names,
        &notes.signatures,
        &notes.types,
        &notes.early_starters,
        &indirect_files.0,
    );
    let body = borsh::to_vec(&fields).unwrap_or_default();
    [&hash(&body).to_le_bytes()[..], &body].concat()
}

/// `None` for an entry that is damaged, or that belongs to another key.
pub(super) fn decode(key: u128, entry: &[u8]) -> Option<(ObjectCode, IndirectFiles)> {
    let (_, body) = entry
        .split_first_chunk()
        .filter(|(checksum, body)| hash(body).to_le_bytes() == **checksum)?;
    let (own_key, kind, bytes, log, names, signatures, types, early_starters, indirect_files): (
        u128,
        String,
        Vec<u8>,
        String,
        Pairs,
        _,
        _,
        _,
        _,
    ) = borsh::from_slice(body).ok()?;
    let kind = KINDS
        .into_iter()
        .find(|known| own_key == key && known.to_string() == kind)?;
    let notes = Notes {
        log,
        names,
        signatures,
        types,
        early_starters,
    };
    Some((
        ObjectCode::made(kind, &bytes, notes),
        IndirectFiles(indirect_files),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry() -> Vec<u8> {
        encode(
            7,
            &ObjectCode::made(
                ObjectKind::LtoIr,
                b"ir\0",
                Notes {
                    log: "log".into(),
                    names: vec![("f<1>".into(), "_Z".into())],
                    ..Notes::default()
                },
            ),
            &IndirectFiles::default(),
        )
    }

    #[test]
    fn an_entry_keeps_the_code_the_log_and_the_names() {
        let (code, _) = decode(7, &entry()).unwrap();
        assert_eq!(
            (code.kind(), code.as_bytes(), code.log()),
            (ObjectKind::LtoIr, &b"ir\0"[..], "log")
        );
        assert_eq!(code.lowered_name("f<1>"), Some("_Z"));
    }

    #[test]
    fn any_damage_and_any_other_key_is_a_miss() {
        let whole = entry();
        assert!(decode(8, &whole).is_none());
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            assert!(
                decode(7, &flipped).is_none() && decode(7, &whole[..at]).is_none(),
                "{at}"
            );
        }
    }
}
