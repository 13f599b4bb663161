//! What the doctor found.

use std::fmt;

use cuspan_core::Device;
use serde::Serialize;

use super::problem::Problem;
use crate::output::{self, BAD, CAUTION, GOOD, HEADING};

const PAGE_WIDTH: usize = 100;

#[derive(Serialize)]
pub struct Report {
    healthy: bool,
    simulated: bool,
    checks: Vec<Check>,
}

/// What a check is about.
#[derive(Serialize)]
pub struct Subject {
    check: String,
    gpus: Vec<usize>,
    #[serde(skip)]
    title: String,
}

#[derive(Serialize)]
pub struct Check {
    #[serde(flatten)]
    subject: Subject,
    status: Status,
    detail: String,
    cure: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Passed,
    Failed,
    Skipped,
    Warning,
}

impl Subject {
    pub fn new(check: impl Into<String>, title: impl Into<String>, gpus: &[Device]) -> Self {
        Self {
            check: check.into(),
            title: title.into(),
            gpus: gpus.iter().map(|gpu| gpu.ordinal()).collect(),
        }
    }

    pub fn outcome(self, outcome: Result<String, Problem>) -> Check {
        let (status, detail, cure) = match outcome {
            Ok(shown) => (Status::Passed, shown, None),
            Err(Problem { cause, cure }) => (Status::Failed, cause, Some(cure)),
        };
        Check {
            subject: self,
            status,
            detail,
            cure,
        }
    }

    pub fn warning(self, detail: String, cure: &str) -> Check {
        Check {
            subject: self,
            status: Status::Warning,
            detail,
            cure: Some(cure.into()),
        }
    }

    pub fn skipped(self, why: impl Into<String>, cure: Option<String>) -> Check {
        Check {
            subject: self,
            status: Status::Skipped,
            detail: why.into(),
            cure,
        }
    }
}

impl Check {
    pub fn passed(&self) -> bool {
        self.status == Status::Passed
    }
}

impl Report {
    pub fn new(simulated: bool, checks: Vec<Check>) -> Self {
        Self {
            healthy: checks.iter().all(|check| check.status != Status::Failed),
            simulated,
            checks,
        }
    }

    pub fn healthy(&self) -> bool {
        self.healthy
    }

    fn count(&self, status: Status) -> usize {
        self.checks
            .iter()
            .filter(|check| check.status == status)
            .count()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.simulated {
            writeln!(f, "{CAUTION}This is a simulated machine.{CAUTION:#}\n")?;
        }
        let width = self
            .checks
            .iter()
            .map(|check| check.subject.title.len())
            .max()
            .unwrap_or(0);
        let indent = "skip  ".len() + width + 2;
        let lines =
            |text: &str| output::wrap(text, PAGE_WIDTH - indent).join(&format!("\n{:indent$}", ""));
        for Check {
            subject,
            status,
            detail,
            cure,
        } in &self.checks
        {
            let (style, word) = match status {
                Status::Passed => (GOOD, "ok"),
                Status::Failed => (BAD, "FAIL"),
                Status::Skipped => (CAUTION, "skip"),
                Status::Warning => (CAUTION, "WARN"),
            };
            writeln!(
                f,
                "{style}{word:4}{style:#}  {:width$}  {}",
                subject.title,
                lines(detail)
            )?;
            if let Some(cure) = cure {
                let label = if *status == Status::Skipped {
                    "to add:"
                } else {
                    "cure:"
                };
                writeln!(
                    f,
                    "{:6}{HEADING}{label:>width$}{HEADING:#}  {}",
                    "",
                    lines(cure)
                )?;
            }
        }
        let [passed, failed, skipped] =
            [Status::Passed, Status::Failed, Status::Skipped].map(|it| self.count(it));
        let (style, verdict) = if self.healthy {
            (GOOD, "Healthy")
        } else {
            (BAD, "Not healthy")
        };
        let warnings: String = match self.count(Status::Warning) {
            0 => String::new(),
            count => format!(", {count} with a warning"),
        };
        writeln!(
            f,
            "\n{style}{verdict}{style:#}: {passed} passed, {failed} failed, {skipped} skipped{warnings}."
        )
    }
}
