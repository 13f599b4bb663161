//! Telling when two findings are the same fault again. xtask compiles this file too, for its summary.

/// A number after one of these tells one fault from another.
const TELLING: [&str; 3] = ["GPU", "argument", "rank"];

/// A finding without what changes each time: addresses, handles, sizes and indices. Names and source lines stay.
pub(crate) fn pattern(finding: &str) -> String {
    let (mut pattern, mut before, mut is_quoted): (String, &str, bool) = (String::new(), "", false);
    for word in finding.split(' ') {
        let is_number: bool = word
            .trim_start_matches(['[', '('])
            .starts_with(|first: char| first.is_ascii_digit());
        pattern += if is_number && !is_quoted && !TELLING.contains(&before) {
            "#"
        } else {
            word
        };
        pattern.push(' ');
        is_quoted ^= word.matches('"').count() % 2 == 1;
        before = word;
    }
    pattern
}

#[cfg(test)]
mod tests {
    use super::pattern;

    #[test]
    fn addresses_and_indices_make_no_difference_but_names_lines_and_gpus_do() {
        let first = r#"kernel "k" of GPU 0 writes bytes 0..4 at 0x10 (buffer "layer 1") at a.cu(3), in thread [0, 1, 0]"#;
        let changed = |from: &str, to: &str| pattern(&first.replace(from, to)) != pattern(first);
        assert!(
            !changed("0..4", "8..16") && !changed("0x10", "0x7f00") && !changed("[0, 1,", "[5, 2,")
        );
        assert!(
            changed("\"k\"", "\"j\"")
                && changed("GPU 0", "GPU 1")
                && changed("(3)", "(4)")
                && changed("layer 1", "layer 2")
        );
    }
}
