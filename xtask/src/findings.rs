//! The summary of what the simulator has found in a run, over all its processes.

#[path = "../../crates/cuspan-sim/src/finding/repeats.rs"]
mod repeats;

use std::collections::HashMap;

use anyhow::{Result, ensure};

/// The first of each fault and how often it came, in the order in which they first came.
pub struct Findings(pub Vec<(String, usize)>);

impl Findings {
    pub fn of(report: &str) -> Self {
        let (mut faults, mut places): (Vec<(String, usize)>, HashMap<String, usize>) =
            Default::default();
        for line in report.lines() {
            let place: usize = *places.entry(repeats::pattern(line)).or_insert(faults.len());
            faults.extend((place == faults.len()).then(|| (line.to_owned(), 0)));
            faults[place].1 += 1;
        }
        Self(faults)
    }

    /// Fails with the summary, unless there are none.
    pub fn check(&self) -> Result<()> {
        let total: usize = self.0.iter().map(|(_, count)| count).sum();
        let lines: String = self
            .0
            .iter()
            .map(|(first, count)| format!("\n{count:>5} x {first}"))
            .collect();
        ensure!(
            total == 0,
            "the simulator made {total} finding{}:{lines}",
            if total == 1 { "" } else { "s" }
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Findings;

    #[test]
    fn the_summary_has_each_fault_once_with_its_count() {
        let summary = Findings::of("race: at 0x10\nleak: at 0x10\nrace: at 0x20\n")
            .check()
            .unwrap_err();
        assert_eq!(
            summary.to_string(),
            "the simulator made 3 findings:\n    2 x race: at 0x10\n    1 x leak: at 0x10"
        );
        assert!(Findings::of("").check().is_ok());
    }
}
