//! Text as editors save it, turned into what NVIDIA's tools read.
//!
//! A byte-order mark selects UTF-8 or UTF-16. All other bytes pass through, so a string literal keeps the bytes that are in the
//! file. No line is ever added or dropped, so a log's line numbers are the user's.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// The most that a source or a header may have. Compiling takes several copies of it.
const MOST_BYTES: usize = 64 << 20;
const BOM: &[u8] = "\u{feff}".as_bytes();
/// Old Windows tools end a text file with this.
const END_OF_FILE: &[u8] = b"\x1a";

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
pub(super) fn decode_source(bytes: &[u8]) -> Result<Vec<u8>, String> {
    check_length(bytes.len())?;
    let text = decode(bytes)?;
    if let Some(line) = swallowing_comment(&text) {
        return Err(format!(
            "the comment in line {line} ends in a byte that reads as a backslash, so it would take in the next line. \
             Save the file as UTF-8"
        ));
    }
    Ok(text)
}

/// Finds a `//` comment that a double-byte character continues into a line of code, and returns its line number.
///
/// In Shift JIS, GBK and Big5, a character's second byte can be that of a backslash.
fn swallowing_comment(text: &[u8]) -> Option<usize> {
    if str::from_utf8(text).is_ok() {
        return None;
    }
    let lines: Vec<&[u8]> = text
        .split(|byte| *byte == b'\n')
        .map(<[u8]>::trim_ascii)
        .collect();
    for (index, pair) in lines.windows(2).enumerate() {
        let is_comment = pair[0].windows(2).any(|bytes| bytes == b"//");
        let continues = matches!(pair[0], [.., 0x80..=0xff, b'\\']);
        let next_is_code = !pair[1].is_empty() && !pair[1].starts_with(b"//");
        if is_comment && continues && next_is_code {
            return Some(index + 1);
        }
    }
    None
}

/// Applies a file's byte-order mark, if it has one, and then [cleans](clean) the text.
pub(super) fn decode(bytes: &[u8]) -> Result<Vec<u8>, String> {
    let mut text = Vec::with_capacity(bytes.len());
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .build(bytes)
        .read_to_end(&mut text)
        .map_err(|error| error.to_string())?;
    clean(&text)
}

/// Deals with what NVRTC misreads: it rejects a byte-order mark, takes a lone CR for a space, and stops at a NUL or skips it.
pub(super) fn clean(text: &[u8]) -> Result<Vec<u8>, String> {
    let text = text.strip_suffix(END_OF_FILE).unwrap_or(text);
    let mut cleaned = Vec::with_capacity(text.len());
    if text.is_ascii() && !text.contains(&b'\r') {
        cleaned.extend_from_slice(text);
    } else {
        for line in text.split_inclusive(|byte| *byte == b'\n') {
            // Files that were joined have marks in the middle too.
            let line = line.strip_prefix(BOM).unwrap_or(line);
            // Converting a file to CRLF twice gives the first form.
            let content = line.strip_suffix(b"\r\r\n").or(line.strip_suffix(b"\r\n"));
            for &byte in content.unwrap_or(line) {
                cleaned.push(if byte == b'\r' { b'\n' } else { byte });
            }
            if content.is_some() {
                cleaned.push(b'\n');
            }
        }
    }
    if cleaned.contains(&0) {
        let lines_before = cleaned
            .split(|byte| *byte == b'\n')
            .take_while(|line| !line.contains(&0));
        return Err(format!(
            "it has a NUL character in line {}. If it is UTF-32, or UTF-16 without a byte-order mark, save it as UTF-8",
            lines_before.count() + 1
        ));
    }
    Ok(cleaned)
}

/// Whether NVRTC, given a file of these bytes, reads the text that [`decode`] made of them. It handles CRLF itself.
pub(super) fn reads_the_same(bytes: &[u8], decoded: &[u8]) -> bool {
    let without_crlf = (0..bytes.len())
        .filter(|&at| !bytes[at..].starts_with(b"\r\n"))
        .map(|at| &bytes[at]);
    bytes == decoded || without_crlf.eq(decoded)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_selects_the_encoding() {
        let text = "// caf\u{e9}\nint x;\n";
        let marked = format!("\u{feff}{text}");
        let encodings: [Vec<u8>; 3] = [
            marked.clone().into_bytes(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ];
        for bytes in encodings {
            assert_eq!(decode(&bytes).unwrap(), text.as_bytes(), "{bytes:?}");
        }
    }

    #[test]
    fn bytes_that_are_no_utf_8_pass_through() {
        let text = b"\"caf\xe9 caf\xc3\xa9\"\n";
        assert_eq!(decode(text).unwrap(), text);
        assert_eq!(decode(&[BOM, text].concat()).unwrap(), text);
    }

    #[test]
    fn every_kind_of_line_end_counts_once() {
        let text = "a\r\nb\rc\r\r\n\u{feff}d\r\r\u{1a}";
        assert_eq!(clean(text.as_bytes()).unwrap(), b"a\nb\nc\nd\n\n");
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
        let why = decode(b"one\r\ntwo\0").unwrap_err();
        assert!(why.starts_with("it has a NUL character in line 2"), "{why}");
    }

    #[test]
    fn wide_text_is_refused_unless_a_mark_says_that_it_is_utf_16() {
        for wide in [
            &b"a\0b\0"[..],
            b"\0a\0b",
            b"\xff\xfe\0\0a\0\0\0",
            b"\0\0\xfe\xff\0\0\0a",
        ] {
            assert!(decode(wide).unwrap_err().contains("save it as UTF-8"));
        }
    }

    #[test]
    fn only_crlf_may_be_left_to_the_compiler() {
        let same = |bytes: &[u8]| reads_the_same(bytes, &decode(bytes).unwrap());
        assert!(same(b"a\n") && same(b"a\r\n") && same(b"\xe9"));
        assert!(!same(b"a\rb") && !same(b"\xef\xbb\xbfa") && !same(b"\xff\xfea\0"));
    }
}
