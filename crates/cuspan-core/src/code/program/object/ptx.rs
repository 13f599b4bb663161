//! Reading PTX: checking that it is whole, and finding what it defines.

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

/// A function or a variable at the top level of PTX.
pub(super) struct Item<'a> {
    pub(super) name: &'a str,
    /// The words before the name, such as `.visible` and `.entry`.
    pub(super) directives: Vec<&'a str>,
    /// A function's instructions. `None` for a variable, and for a function that is only declared.
    pub(super) body: Option<&'a str>,
}

/// The items of PTX that has [no comments](without_comments).
pub(super) fn items(code: &str) -> Vec<Item<'_>> {
    let mut items = Vec::new();
    let mut rest = code;
    while let Some(end) = rest.find([';', '{']) {
        let head = &rest[..end];
        let mut block = None;
        if rest[end..].starts_with('{') {
            let length = block_length(&rest[end..]);
            block = Some(&rest[end..end + length]);
            rest = &rest[end + length..];
        } else {
            rest = &rest[end + 1..];
        }
        items.extend(item(head, block));
    }
    items
}

/// The length of the block in braces that starts `code`.
fn block_length(code: &str) -> usize {
    let mut depth = 0;
    for (at, brace) in code.match_indices(['{', '}']) {
        depth += if brace == "{" { 1 } else { -1 };
        if depth == 0 {
            return at + 1;
        }
    }
    code.len()
}

/// `head` is what precedes a `;` or a block. It may start with directives that have no `;`, such as `.target sm_90`.
fn item<'a>(head: &'a str, block: Option<&'a str>) -> Option<Item<'a>> {
    let mut directives = Vec::new();
    // Parentheses hold attributes, results and parameters. They do not nest in a way that matters here.
    let outside_parentheses = head
        .split('(')
        .enumerate()
        .map(|(index, part)| match index {
            0 => part,
            _ => part.rsplit_once(')').map_or("", |(_, after)| after),
        });
    let mut has_kind = false;
    for word in outside_parentheses.flat_map(words) {
        if word.starts_with('.') {
            has_kind |= [".entry", ".func", ".global", ".const", ".shared"].contains(&word);
            directives.push(word);
        } else if has_kind && !word.starts_with(|c: char| c.is_ascii_digit()) {
            let is_function = directives.contains(&".entry") || directives.contains(&".func");
            let body = block.filter(|_| is_function);
            return Some(Item {
                name: word,
                directives,
                body,
            });
        }
    }
    None
}

/// The names, directives, opcodes and numbers of PTX code.
pub(super) fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_ascii_alphanumeric() && !"_$%.:".contains(c))
        .filter(|word| !word.is_empty())
}

/// The functions and variables that PTX defines for other code to use. Weak ones, such as templates, are left out.
pub(super) fn definitions(ptx: &str) -> Vec<String> {
    let code = without_comments(ptx);
    let mut names = Vec::new();
    for item in items(&code) {
        let has = |directive| item.directives.contains(&directive);
        if has(".visible") && (item.body.is_some() || has(".global") || has(".const")) {
            names.push(item.name.to_owned());
        }
    }
    names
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
    fn only_visible_definitions_count() {
        let ptx = ".version 8.0\n.target sm_90\n.visible .global .attribute(.managed) .align 4 .b8 table[2] = {1, 2};\n\
            .visible .func (.param .b32 result) declared(.param .b32 x);\n.extern .global .u32 elsewhere;\n\
            .weak .func shared() { { ret; } }\n.visible .func (.param .b32 result) twice(.param .b32 x) { ret; }\n\
            .visible .entry run() .maxntid 32, 1, 1 { ret; }\n.global .u32 private;";
        assert_eq!(definitions(ptx), ["table", "twice", "run"]);
    }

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
