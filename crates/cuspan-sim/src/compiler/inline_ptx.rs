//! Takes inline PTX out of preprocessed text. Every line keeps its number.

use std::ops::Range;

/// The places of the words and other characters, without spaces. A literal or a directive is one token.
fn tokens(text: &str) -> Vec<Range<usize>> {
    let bytes: &[u8] = text.as_bytes();
    let in_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii();
    let (mut tokens, mut at): (Vec<Range<usize>>, usize) = (Vec::new(), 0);
    while let Some(&first) = bytes.get(at) {
        let start: usize = at;
        at += 1;
        let goes_on = |at: usize| bytes.get(at).copied().filter(|byte| *byte != b'\n');
        match first {
            b'#' => at += text[at..].find('\n').unwrap_or(text.len() - at),
            b'"' | b'\'' => {
                while let Some(byte) = goes_on(at) {
                    at = (at + 1 + usize::from(byte == b'\\')).min(text.len());
                    if byte == first {
                        break;
                    }
                }
            }
            // A number may have `'` between its digits.
            _ if in_word(first) => {
                while goes_on(at)
                    .is_some_and(|byte| in_word(byte) || (byte == b'\'' && first.is_ascii_digit()))
                {
                    at += 1;
                }
            }
            _ if first.is_ascii_whitespace() => continue,
            _ => {}
        }
        tokens.push(start..at);
    }
    tokens
}

/// What stands in for the `asm` statement that starts `words`, and how many words that has.
///
/// Inline PTX is never run. An empty statement only restrains the optimiser. `griddepcontrol` lets a dependent kernel wait or
/// the next one start, and here that starts late anyway.
fn stand_in(words: &[&str], arch: u32) -> Option<(&'static str, usize)> {
    let open: usize = words.iter().take(4).position(|word| *word == "(")?;
    let mut depth: i32 = 0;
    let len: usize = words[open..].iter().position(|word| {
        depth += i32::from(*word == "(") - i32::from(*word == ")");
        depth == 0
    })?;
    let inside = words[open + 1..open + len]
        .iter()
        .filter(|word| !word.starts_with('#'));
    let code: String = inside
        .take_while(|word| word.starts_with('"'))
        .map(|word| word.trim_matches('"'))
        .collect();
    let is_grid_control = code.starts_with("griddepcontrol.") && code.matches(';').count() == 1;
    let replacement = if code.is_empty() {
        "(void)0"
    } else if !is_grid_control {
        "__cuspan_inline_ptx()"
    } else if arch < 90 {
        "__cuspan_needs_sm_90()"
    } else if code.starts_with("griddepcontrol.wait") {
        "__cuspan_wait_for_grid()"
    } else {
        "(void)0"
    };
    Some((replacement, open + len + 1))
}

pub(super) fn replace(text: &str, arch: u32) -> String {
    let places: Vec<Range<usize>> = tokens(text);
    let words: Vec<&str> = places.iter().map(|place| &text[place.clone()]).collect();
    let (mut rewritten, mut copied): (String, usize) = (String::new(), 0);
    for (at, word) in words.iter().enumerate() {
        if ["asm", "__asm", "__asm__"].contains(word)
            && places[at].start >= copied
            && let Some((new, count)) = stand_in(&words[at..], arch)
        {
            let old: Range<usize> = places[at].start..places[at + count - 1].end;
            rewritten.extend([&text[copied..old.start], new]);
            for line in text[old.clone()].split('\n').skip(1) {
                rewritten.extend(["\n", if line.starts_with('#') { line } else { "" }]);
            }
            copied = old.end;
        }
    }
    rewritten + &text[copied..]
}

#[cfg(test)]
mod tests {
    fn replace(text: &str) -> String {
        super::replace(text, 90)
    }

    #[test]
    fn ptx_gives_way_to_a_refusal_on_the_same_lines() {
        let text = "asm volatile(\"add %0, (1;\"\n : \"=r\"(x)); y;";
        assert_eq!(replace(text), "__cuspan_inline_ptx()\n; y;");
        assert_eq!(
            replace("asm(\"\" ::: \"memory\"); asm(\"griddepcontrol.wait;\");"),
            "(void)0; __cuspan_wait_for_grid();"
        );
        assert_eq!(
            replace("asm(\"griddepcontrol.wait; exit;\");"),
            "__cuspan_inline_ptx();"
        );
    }

    #[test]
    fn literals_and_directives_are_left_alone() {
        let text = "# 1 \"asm(a).cu\"\nf(1'000, '\"', \"asm(\\\"\\é\", plasma(1)); \"";
        assert_eq!(replace(text), text);
    }
}
