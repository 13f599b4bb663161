//! Finding what a text may include, without running the preprocessor.
//!
//! Conditions and comments are not followed, so the answer can hold too much, and never too little.

/// A file that a text names.
#[derive(Debug, PartialEq)]
pub(super) struct Include<'a> {
    pub(super) name: &'a str,
    /// Whether the includer's own folder is searched.
    pub(super) quoted: bool,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Scan<'a> {
    pub(super) includes: Vec<Include<'a>>,
    /// Whether a macro gives the name of some file, which only the preprocessor can know.
    pub(super) computed: bool,
}

pub(super) fn scan(text: &str) -> Scan<'_> {
    let mut found = Scan::default();
    // `unread` is how much of the text lies behind the last line that was searched for tests.
    let (mut rest, mut unread) = (text, text.len());
    while let Some(at) = rest.find('#') {
        rest = skip_blanks(&rest[at + 1..]);
        if let Some(operand) = rest.strip_prefix("include").or(rest.strip_prefix("embed")) {
            found.note(operand);
        } else if rest.starts_with("/*") {
            found.computed = true;
        } else if rest.len() <= unread
            && ["if", "elif", "define"]
                .iter()
                .any(|word| rest.starts_with(word))
        {
            let line = logical_line(rest);
            unread = rest.len() - line.len();
            for test in line.split("__has_include").skip(1) {
                let test = skip_blanks(test.strip_prefix("_next").unwrap_or(test));
                found.computed |= test.starts_with("/*");
                if let Some(operand) = test.strip_prefix('(') {
                    found.note(operand);
                }
            }
        }
    }
    found
}

/// Whether a directive may be spelled in a way that [`scan`] does not follow: with a digraph, a trigraph, or a line break in a word.
pub(super) fn has_disguised_directive(text: &str) -> bool {
    for (at, _) in text.match_indices('%') {
        if text[at..].starts_with("%:") && skip_blanks(&text[at + 2..]).starts_with("include") {
            return true;
        }
    }
    if text.contains("\\\n") {
        let joined = text.replace("\\\n", "");
        if joined.matches("include").count() != text.matches("include").count() {
            return true;
        }
    }
    text.contains("??=")
}

/// The words in a text's conditions and in the bodies of its macros. In a condition, an unknown word is 0 and no error.
pub(in crate::code::program) fn words_in_directives(text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut rest = text;
    while let Some(at) = rest.find('#') {
        rest = skip_blanks(&rest[at + 1..]);
        // A macro's own name follows `define`.
        let words_to_skip = if rest.starts_with("if") || rest.starts_with("elif") {
            1
        } else if rest.starts_with("define") {
            2
        } else {
            continue;
        };
        let line = logical_line(rest);
        let words = line
            .split(|c| !is_in_word(c))
            .filter(|word| !word.is_empty());
        found.extend(words.skip(words_to_skip));
        rest = &rest[line.len()..];
    }
    found
}

/// Whether it can be part of a C identifier.
pub(crate) fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

impl<'a> Scan<'a> {
    fn note(&mut self, operand: &'a str) {
        let operand = skip_blanks(operand.strip_prefix("_next").unwrap_or(operand));
        let quoted = operand.starts_with('"');
        let inside = operand
            .strip_prefix(['"', '<'])
            .and_then(|rest| nearby(rest).lines().next());
        match inside.and_then(|inside| inside.split_once(if quoted { '"' } else { '>' })) {
            // A name that is no UTF-8 has lost its bytes, so its file cannot be found.
            Some((name, _)) if !name.contains(char::REPLACEMENT_CHARACTER) => {
                self.includes.push(Include { name, quoted });
            }
            _ => self.computed = true,
        }
    }
}

/// How far a name or a comment in a directive is followed. That keeps the time linear, and a longer one counts as computed.
fn nearby(text: &str) -> &str {
    (0..=1024)
        .rev()
        .find_map(|end| text.get(..end.min(text.len())))
        .unwrap_or_default()
}

/// Skips what may stand between two tokens of a directive.
fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches([' ', '\t', '\u{b}', '\u{c}']);
        let after_comment = || {
            text.strip_prefix("/*")
                .and_then(|rest| Some(&rest[nearby(rest).find("*/")? + 2..]))
        };
        match text
            .strip_prefix("\\\n")
            .or_else(|| text.strip_prefix("\\\r\n"))
            .or_else(after_comment)
        {
            Some(rest) => text = rest,
            None => return text,
        }
    }
}

/// The first line, with the lines that a backslash joins to it.
fn logical_line(text: &str) -> &str {
    let mut end: usize = 0;
    for line in text.split_inclusive('\n') {
        end += line.len();
        if !line.trim_ascii_end().ends_with('\\') {
            break;
        }
    }
    &text[..end]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str) -> Vec<(&str, bool)> {
        let found = scan(text);
        assert!(!found.computed, "{text}");
        found
            .includes
            .iter()
            .map(|include| (include.name, include.quoted))
            .collect()
    }

    #[test]
    fn includes_are_found_however_they_are_spaced() {
        for text in [
            "#include<a b.h>",
            "int x;\n  #\tinclude <a b.h> // why\n",
            "/* */ # /* # */ include /* \n */ <a b.h>",
            "#\\\ninclude \\\n<a b.h>",
            "#include_next <a b.h>",
        ] {
            assert_eq!(names(text), [("a b.h", false)], "{text}");
        }
    }

    #[test]
    fn a_file_that_is_only_asked_about_counts() {
        let text = "#if defined(__has_include) && __has_include(\"a.h\") || \\\n __has_include (<b.h>)\n#endif";
        assert_eq!(names(text), [("a.h", true), ("b.h", false)]);
    }

    #[test]
    fn a_line_is_searched_once_however_many_directives_it_seems_to_have() {
        let text = format!(
            "// {} __has_include(<a.h>)\n#if __has_include(<b.h>)",
            "#if ".repeat(40_000)
        );
        assert_eq!(names(&text), [("a.h", false), ("b.h", false)]);
    }

    #[test]
    fn a_name_that_a_macro_gives_is_reported() {
        assert!(scan("#include CONFIG").computed);
        assert!(scan("#define HAS(x) __has_include(x)").computed);
        assert_eq!(
            scan("// we include nothing\n#pragma once\n#"),
            Scan::default()
        );
    }
}
