//! The bytes of one cache entry: a checksum, the key, and then fields that each start with their length.

use super::key::hash;
use crate::code::program::{ObjectCode, ObjectKind};

const KINDS: [ObjectKind; 3] = [ObjectKind::Cubin, ObjectKind::Ptx, ObjectKind::LtoIr];

pub(super) fn encode(key: u128, code: &ObjectCode) -> Vec<u8> {
    let kind = code.kind().to_string();
    let names =
        code.names().iter().flat_map(|(expression, symbol)| [expression.as_bytes(), symbol.as_bytes()]);
    let mut body = key.to_le_bytes().to_vec();
    for field in [kind.as_bytes(), code.as_bytes(), code.log().as_bytes()].into_iter().chain(names) {
        body.extend_from_slice(&(field.len() as u64).to_le_bytes());
        body.extend_from_slice(field);
    }
    [&hash(&body).to_le_bytes()[..], &body].concat()
}

/// `None` for an entry that is damaged, or that belongs to another key.
pub(super) fn decode(key: u128, entry: &[u8]) -> Option<ObjectCode> {
    let (checksum, body) = entry.split_first_chunk()?;
    let mut rest = body.strip_prefix(&key.to_le_bytes()).filter(|_| hash(body).to_le_bytes() == *checksum)?;
    let mut fields: Vec<&[u8]> = Vec::new();
    while let Some((length, after)) = rest.split_first_chunk() {
        let (field, after) = after.split_at_checked(usize::try_from(u64::from_le_bytes(*length)).ok()?)?;
        fields.push(field);
        rest = after;
    }
    let [kind, bytes, log, names @ ..] = &fields[..] else { return None };
    let kind = KINDS.into_iter().find(|known| known.to_string().as_bytes() == *kind)?;
    let text = |field: &[u8]| String::from_utf8_lossy(field).into_owned();
    let names = names.as_chunks().0.iter().map(|[expression, symbol]| (text(expression), text(symbol)));
    Some(ObjectCode::made(kind, bytes, text(log), names.collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry() -> Vec<u8> {
        encode(
            7,
            &ObjectCode::made(ObjectKind::LtoIr, b"ir\0", "log".into(), vec![("f<1>".into(), "_Z".into())]),
        )
    }

    #[test]
    fn an_entry_keeps_the_code_the_log_and_the_names() {
        let code = decode(7, &entry()).unwrap();
        assert_eq!((code.kind(), code.as_bytes(), code.log()), (ObjectKind::LtoIr, &b"ir\0"[..], "log"));
        assert_eq!(code.lowered_name("f<1>"), Some("_Z"));
    }

    #[test]
    fn any_damage_and_any_other_key_is_a_miss() {
        let whole = entry();
        assert!(decode(8, &whole).is_none());
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            assert!(decode(7, &flipped).is_none() && decode(7, &whole[..at]).is_none(), "{at}");
        }
    }
}
