//! The summary of what the simulator has found in a run, over all its processes.

use std::collections::HashMap;
use std::fmt;

use crate::repeats::{pattern, split_threads};

/// For each fault, the summary names this many threads besides the first.
const MOST_OTHER_THREADS: usize = 3;

/// Each fault once, in the order in which they first came. As an error, it displays as the list of them.
#[derive(Debug)]
pub struct Summary {
    faults: Vec<Fault>,
}

#[derive(Debug)]
struct Fault {
    first: String,
    count: usize,
    /// The threads that its findings name, each once, starting with those of the first.
    threads: Vec<String>,
}

impl Summary {
    /// `report` has one finding on each line.
    pub(crate) fn of(report: &str) -> Self {
        let mut faults = Vec::new();
        let mut places = HashMap::new();
        for finding in report.lines() {
            let place = *places.entry(pattern(finding)).or_insert(faults.len());
            if place == faults.len() {
                faults.push(Fault {
                    first: finding.into(),
                    count: 0,
                    threads: Vec::new(),
                });
            }
            let fault = &mut faults[place];
            fault.count += 1;
            let (_, threads) = split_threads(finding);
            if !threads.is_empty() && !fault.threads.iter().any(|known| known == threads) {
                fault.threads.push(threads.into());
            }
        }
        Self { faults }
    }

    /// The kinds of finding, such as `race`, each once and in the order of the alphabet.
    pub fn kinds(&self) -> Vec<&str> {
        let mut kinds = Vec::new();
        for fault in &self.faults {
            kinds.extend(fault.first.split(": ").next());
        }
        kinds.sort_unstable();
        kinds.dedup();
        kinds
    }

    /// Returns the summary as an error, unless there are no findings.
    pub fn check(self) -> Result<(), Self> {
        if self.faults.is_empty() {
            Ok(())
        } else {
            Err(self)
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total: usize = self.faults.iter().map(|fault| fault.count).sum();
        let plural = if total == 1 { "" } else { "s" };
        writeln!(f, "the simulator made {total} finding{plural}:")?;
        for fault in &self.faults {
            writeln!(f, "{:>5} x {}", fault.count, fault.first)?;
            for threads in fault.threads.iter().skip(1).take(MOST_OTHER_THREADS) {
                writeln!(f, "        also from {threads}")?;
            }
            let unnamed = fault.threads.len().saturating_sub(1 + MOST_OTHER_THREADS);
            if unnamed > 0 {
                writeln!(f, "        and from {unnamed} more")?;
            }
        }
        f.write_str("With CUSPAN_SIM_BACKTRACE=1, each finding shows where its work was queued.")
    }
}

impl std::error::Error for Summary {}

#[cfg(test)]
mod tests {
    use super::Summary;

    fn lines(report: &str) -> Vec<String> {
        let text = Summary::of(report).check().unwrap_err().to_string();
        text.lines().map(|line| line.trim().into()).collect()
    }

    #[test]
    fn the_summary_has_each_fault_once_with_its_count() {
        let lines = lines("race: at 0x10\nleak: at 0x10\nrace: at 0x20\n");
        assert_eq!(
            lines[..3],
            [
                "the simulator made 3 findings:",
                "2 x race: at 0x10",
                "1 x leak: at 0x10"
            ]
        );
        assert!(lines[3].contains("CUSPAN_SIM_BACKTRACE=1"));
        assert!(Summary::of("").check().is_ok());
    }

    #[test]
    fn a_fault_from_many_threads_is_one_fault_that_names_the_first_few() {
        let mut report = String::new();
        for name in ["a", "a", "b", "c", "d", "e", "f"] {
            report += &format!("race: at 0x10; from thread {name:?}\n");
        }
        assert_eq!(
            lines(&report)[1..6],
            [
                r#"7 x race: at 0x10; from thread "a""#,
                r#"also from thread "b""#,
                r#"also from thread "c""#,
                r#"also from thread "d""#,
                "and from 2 more"
            ]
        );
    }
}
