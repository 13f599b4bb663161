//! Text as editors save it, turned into the UTF-8 with line feeds that NVIDIA's tools read.
//!
//! No line is ever added or dropped, so a log's line numbers are the user's.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The most that a source or a header may have. Compiling takes several copies of it.
const MOST_BYTES: usize = 64 << 20;
const BOM: char = '\u{feff}';
/// Old Windows tools end a text file with this.
const END_OF_FILE: char = '\u{1a}';

pub(super) fn check_length(bytes: usize) -> Result<(), String> {
    if bytes > MOST_BYTES {
        Err(format!(
            "it has more than the {} MiB that a source may have",
            MOST_BYTES >> 20
        ))
    } else {
        Ok(())
    }
}

/// The bytes of a source file, up to one more than it may have.
pub(super) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (File::open(path)?.take(MOST_BYTES as u64 + 1), Vec::new());
    bytes.try_reserve_exact(file.get_ref().metadata()?.len().min(file.limit()) as usize)?;
    { file }.read_to_end(&mut bytes).map(|_| bytes)
}

/// Like [`decode`], for CUDA C++.
pub(super) fn decode_source(bytes: &[u8]) -> Result<String, String> {
    check_length(bytes.len())?;
    let text = decode(bytes)?;
    // UTF-16 and UTF-32 have zeros.
    let is_legacy = str::from_utf8(bytes).is_err() && !bytes.contains(&0);
    match is_legacy.then(|| swallowing_comment(&text)).flatten() {
        Some(line) => Err(format!(
            "the comment in line {line} ends in a byte that reads as a backslash, so it would take in the next line. \
             Save the file as UTF-8"
        )),
        None => Ok(text),
    }
}

/// In Shift JIS, GBK and Big5, a character's second byte can be that of a backslash.
fn swallowing_comment(text: &str) -> Option<usize> {
    let ends_in_one = |line: &str| {
        line.trim_ascii_end()
            .strip_suffix('\\')
            .is_some_and(|rest| rest.contains("//") && rest.ends_with(|it: char| !it.is_ascii()))
    };
    let is_code =
        |line: &str| !line.trim_ascii().is_empty() && !line.trim_ascii().starts_with("//");
    text.lines()
        .zip(text.lines().skip(1))
        .position(|(line, next)| ends_in_one(line) && is_code(next))
        .map(|at| at + 1)
}

/// Reads UTF-8, UTF-16 or UTF-32, with or without a byte-order mark. Bytes that are none of these are Latin-1.
pub(super) fn decode(bytes: &[u8]) -> Result<String, String> {
    let text = match bytes {
        [0xff, 0xfe, 0, 0, ..] | [(1..), 0, 0, 0, (1..), 0, 0, 0, ..] => {
            utf32(bytes, u32::from_le_bytes)?
        }
        [0, 0, 0xfe, 0xff, ..] | [0, 0, 0, (1..), 0, 0, 0, (1..), ..] => {
            utf32(bytes, u32::from_be_bytes)?
        }
        [0xff, 0xfe, ..] | [(1..), 0, (1..), 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, (1..), 0, (1..), ..] => utf16(bytes, u16::from_be_bytes)?,
        _ => {
            let mut text = String::with_capacity(bytes.len());
            for chunk in bytes.utf8_chunks() {
                text.push_str(chunk.valid());
                text.extend(chunk.invalid().iter().copied().map(char::from));
            }
            text
        }
    };
    clean(&text)
}

/// Drops byte-order marks, which joined files have in the middle too, and makes every line end a line feed.
pub(super) fn clean(text: &str) -> Result<String, String> {
    let mut text = text
        .trim_start_matches(BOM)
        .trim_end_matches(END_OF_FILE)
        .to_owned();
    if text.contains('\r') {
        // Converting to CRLF twice gives the first form.
        text = text
            .replace("\r\r\n", "\n")
            .replace("\r\n", "\n")
            .replace('\r', "\n");
    }
    if !text.is_ascii() {
        text = text.replace("\n\u{feff}", "\n");
    }
    match text.find('\0') {
        Some(at) => Err(format!(
            "it has a NUL character in line {}",
            text[..at].split('\n').count()
        )),
        None => Ok(text),
    }
}

/// Whether NVRTC, given a file of these bytes, reads the text that [`decode`] made of them.
pub(super) fn reads_the_same(bytes: &[u8], decoded: &str) -> bool {
    bytes == decoded.as_bytes()
        || str::from_utf8(bytes).is_ok_and(|raw| raw.replace("\r\n", "\n") == decoded)
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (units, rest) = bytes.as_chunks();
    let text = char::decode_utf16(units.iter().copied().map(unit)).collect::<Result<String, _>>();
    text.ok()
        .filter(|_| rest.is_empty())
        .ok_or_else(|| "it is damaged UTF-16, or no text".into())
}

fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> Result<String, String> {
    let (units, rest) = bytes.as_chunks();
    let text: Option<String> = units
        .iter()
        .copied()
        .map(unit)
        .map(char::from_u32)
        .collect();
    text.filter(|_| rest.is_empty())
        .ok_or_else(|| "it is damaged UTF-32, or no text".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "// caf\u{e9}\nint x;\n";

    #[test]
    fn every_unicode_encoding_gives_the_same_text_with_or_without_a_mark() {
        for text in [CLEAN.to_owned(), format!("{BOM}{CLEAN}")] {
            let encodings: [Vec<u8>; 5] = [
                text.clone().into_bytes(),
                text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
                text.chars()
                    .map(u32::from)
                    .flat_map(u32::to_le_bytes)
                    .collect(),
                text.chars()
                    .map(u32::from)
                    .flat_map(u32::to_be_bytes)
                    .collect(),
            ];
            for bytes in encodings {
                assert_eq!(decode(&bytes).as_deref(), Ok(CLEAN), "{bytes:?}");
            }
        }
    }

    #[test]
    fn latin_1_is_read_even_beside_utf_8() {
        assert_eq!(
            decode(b"// caf\xe9 caf\xc3\xa9\n").as_deref(),
            Ok("// caf\u{e9} caf\u{e9}\n")
        );
    }

    #[test]
    fn every_kind_of_line_end_counts_once() {
        assert_eq!(
            clean("a\r\nb\rc\r\r\n\u{feff}d\r\r\u{1a}").as_deref(),
            Ok("a\nb\nc\nd\n\n")
        );
    }

    #[test]
    fn a_double_byte_comment_that_would_take_in_code_is_refused_with_its_line() {
        let why = decode_source(b"int a;\r\nint b; // \x95\x5c\r\nint c;\r\n").unwrap_err();
        assert!(why.contains("line 2") && why.contains("UTF-8"), "{why}");
        for harmless in [
            &b"// \x95\x5c\n// more\nint c;"[..],
            b"// \xe9 \\\nint c;",
            b"/* \x95\x5c\n*/",
            "// \u{e9}\\\nx".as_bytes(),
        ] {
            assert!(decode_source(harmless).is_ok(), "{harmless:?}");
        }
    }

    #[test]
    fn a_nul_is_refused_with_its_line() {
        assert_eq!(
            decode(b"one\r\ntwo\0").unwrap_err(),
            "it has a NUL character in line 2"
        );
    }

    #[test]
    fn utf_16_that_is_cut_short_is_refused() {
        assert!(decode(b"\xff\xfea\0b").is_err());
        assert!(decode(b"\xff\xfea\0\x3d\xd8").is_err());
    }

    #[test]
    fn only_crlf_may_be_left_to_the_compiler() {
        let same = |bytes: &[u8]| reads_the_same(bytes, &decode(bytes).unwrap());
        assert!(same(b"a\n") && same(b"a\r\n"));
        assert!(!same(b"a\rb") && !same(b"\xef\xbb\xbfa") && !same(b"\xe9") && !same(b"a\0b\0"));
    }
}
