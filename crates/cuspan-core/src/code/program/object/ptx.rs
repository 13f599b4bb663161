//! Checking that PTX is whole.

/// Checks that text is PTX, and does not stop in the middle of something.
pub(super) fn check(text: &str) -> Result<(), String> {
    let code = without_comments(text);
    let mut words = code.split_whitespace();
    if words.next() != Some(".version") {
        let hint = if code.contains("__global__") {
            "; CUDA C++ goes to `Program`"
        } else {
            ""
        };
        return Err(format!("it is no cubin, fatbin, LTO IR or PTX{hint}"));
    }
    if words.nth(1) != Some(".target") || words.next().is_none() {
        return Err("it is PTX without a `.target`".into());
    }
    let last = code
        .trim_end()
        .lines()
        .last()
        .unwrap_or_default()
        .trim_start();
    let ends_well = last.ends_with(['}', ';'])
        || [".version", ".target", ".address_size", ".file"]
            .iter()
            .any(|word| last.starts_with(word));
    if !ends_well || code.matches('{').count() != code.matches('}').count() {
        return Err("it is PTX that is truncated, or whose braces do not match".into());
    }
    Ok(())
}

/// The text with a space in place of each comment and string.
pub(super) fn without_comments(mut text: &str) -> String {
    let mut code = String::with_capacity(text.len());
    while let Some(at) = text.find(['/', '"']) {
        code.push_str(&text[..at]);
        let rest = &text[at..];
        let after =
            |skip: usize, end: &str| rest[skip..].split_once(end).map_or("", |(_, after)| after);
        let (kept, after) = match rest.as_bytes() {
            [b'/', b'/', ..] => ('\n', after(2, "\n")),
            [b'/', b'*', ..] => (' ', after(2, "*/")),
            [b'"', ..] => (' ', after(1, "\"")),
            _ => ('/', &rest[1..]),
        };
        code.push(kept);
        text = after;
    }
    code + text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_in_comments_and_strings_do_not_count() {
        let ptx =
            "// {\n/* { */ .version 8.0\n.target sm_50\n.entry k() { ret; }\n.file 1 \"//{\"\n// {";
        assert_eq!(check(ptx), Ok(()));
    }

    #[test]
    fn ptx_that_is_cut_within_a_function_is_refused() {
        let (head, function) = (
            ".version 8.0\n.target sm_50\n",
            ".entry k(\n.param .u64 p\n)\n{\nret;\n}",
        );
        for length in 1..function.len() {
            assert!(
                check(&format!("{head}{}", &function[..length])).is_err(),
                "{length}"
            );
        }
        assert!(check(".version 8.0\n").is_err());
    }
}
