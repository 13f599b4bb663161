//! Telling when two findings are the same fault again. The simulator uses this too, to keep repeats off the terminal.

/// Comes between a finding and the names of the threads that queued its work.
pub const THREADS_MARK: &str = "; from ";

/// A number after one of these tells one fault from another.
const TELLING: [&str; 3] = ["GPU", "argument", "rank"];

/// Splits a finding into what happened and the threads that it names, if any.
pub(crate) fn split_threads(finding: &str) -> (&str, &str) {
    finding.rsplit_once(THREADS_MARK).unwrap_or((finding, ""))
}

/// A finding without what changes each time: addresses, handles, sizes, indices and threads. Other names and source lines stay.
pub fn pattern(finding: &str) -> String {
    let (event, _) = split_threads(finding);
    let mut pattern = String::new();
    let mut before = "";
    let mut is_quoted = false;
    for word in event.split(' ') {
        let is_number = word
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
