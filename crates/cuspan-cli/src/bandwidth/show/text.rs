//! The matrices as text, shaded on a terminal.

use std::fmt;

use anstyle::{Ansi256Color, Style};

use super::{Cell, Matrix, Report, Section};
use crate::output::{self, CAUTION, FAINT, HEADING};

const PAGE_WIDTH: usize = 100;
const LABEL: usize = 19;
const CELL: usize = 8;
const GAP: usize = 3;

/// Pale to deep blue among the 256 colours, each with black or white text, so that any background will do.
const SHADES: [(u8, u8); 8] = [
    (195, 16),
    (153, 16),
    (117, 16),
    (75, 16),
    (33, 16),
    (26, 231),
    (25, 231),
    (18, 231),
];

fn shade(merit: f64) -> Style {
    let (paper, ink) = SHADES[(merit * (SHADES.len() - 1) as f64).round() as usize];
    Ansi256Color(ink).on(Ansi256Color(paper))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = |text: &str| output::wrap(text, PAGE_WIDTH).join("\n");
        writeln!(
            f,
            "{HEADING}{}{HEADING:#}\n{}",
            lines(&self.hardware()),
            self.method()
        )?;
        self.notes
            .iter()
            .try_for_each(|note| writeln!(f, "{CAUTION}{}{CAUTION:#}", lines(note)))?;
        for section in self.sections() {
            let caution = if self.simulated { ", simulated" } else { "" };
            writeln!(f, "\n{HEADING}{}{HEADING:#}{caution}", section.title)?;
            let abreast = (PAGE_WIDTH + GAP - LABEL) / (section.columns.len() * CELL + GAP);
            section
                .matrices
                .chunks(abreast.max(1))
                .try_for_each(|matrices| draw(f, &section, matrices))?;
        }
        Ok(())
    }
}

/// Draws matrices side by side.
fn draw(f: &mut fmt::Formatter<'_>, section: &Section, matrices: &[Matrix]) -> fmt::Result {
    let mut line = |label: &str, part: &dyn Fn(&Matrix) -> String| {
        let parts: Vec<String> = matrices.iter().map(part).collect();
        writeln!(
            f,
            "{}",
            format!("  {label:<0$}{1}", LABEL - 1, parts.join(&" ".repeat(GAP))).trim_end()
        )
    };
    if matrices.iter().any(|matrix| !matrix.name.is_empty()) {
        line("", &|matrix| {
            format!(
                "{:─^1$}",
                format!(" {} ", matrix.name),
                section.columns.len() * CELL
            )
        })?;
    }
    line("", &|_| {
        section.columns.iter().map(|label| padded(label)).collect()
    })?;
    let cell = |cell: &Cell| match cell.figure() {
        Some(figure) => format!(
            "{0}{1}{0:#}",
            shade(section.merit(figure)),
            padded(&cell.text())
        ),
        None => format!("{FAINT}{}{FAINT:#}", padded(&cell.text())),
    };
    let mut rows = section.rows.iter().enumerate();
    rows.try_for_each(|(row, label)| {
        line(label, &|matrix| {
            matrix.cells[row].iter().map(cell).collect()
        })
    })
}

fn padded(text: &str) -> String {
    format!("{text:>0$} ", CELL - 1)
}
