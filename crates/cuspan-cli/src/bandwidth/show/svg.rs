//! The matrices as a heat map.

use std::fmt::{self, Write};

use super::{Cell, Matrix, Report, Section};
use crate::output;

const MARGIN: usize = 24;
const LABEL: usize = 140;
const CELL_WIDTH: usize = 60;
const CELL_HEIGHT: usize = 28;
const GAP: usize = 24;
const LINE: usize = 20;
const NARROWEST: usize = 600;
/// No font is embedded, so lines are broken for a wide one.
const LETTER: usize = 7;

const STYLE: &str = "text{font:13px sans-serif;fill:#1c2733}\
    .title{font-size:18px;font-weight:bold}.heading{font-size:14px;font-weight:bold}.note{fill:#a33c00}\
    .row{text-anchor:end}.middle{text-anchor:middle}.faint{fill:#5b6773}.light{fill:#fff}";

/// The colours for no merit, half and full. Only the lightness matters, so it prints in grey too.
const RAMP: [[f64; 3]; 3] = [
    [236.0, 244.0, 252.0],
    [104.0, 168.0, 218.0],
    [10.0, 58.0, 122.0],
];

/// Shows a report as an SVG document.
pub struct HeatMap<'a>(pub &'a Report);

/// Drawn from the top down.
#[derive(Default)]
struct Page {
    body: String,
    y: usize,
}

impl fmt::Display for HeatMap<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (report, sections) = (self.0, self.0.sections());
        let span = |section: &Section| left_edge(section, section.matrices.len()) - GAP + MARGIN;
        let width = sections.iter().map(span).fold(NARROWEST, usize::max);
        let title = format!(
            "Bandwidth and latency{}",
            if report.simulated { " (simulated)" } else { "" }
        );

        let mut page = Page {
            y: MARGIN + 14,
            ..Page::default()
        };
        page.text(MARGIN, page.y, "title", &title)?;
        page.y += 4;
        let about = [report.hardware(), report.method()].map(|text| ("faint", text));
        for (class, text) in about
            .into_iter()
            .chain(report.notes.iter().map(|note| ("note", note.clone())))
        {
            for line in output::wrap(&text, (width - 2 * MARGIN) / LETTER) {
                page.y += LINE;
                page.text(MARGIN, page.y, class, &line)?;
            }
        }
        sections
            .iter()
            .try_for_each(|section| page.section(section))?;
        page.legend()?;

        let height = page.y + MARGIN;
        writeln!(
            f,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">"#
        )?;
        writeln!(f, "<title>{title}</title>\n<style>{STYLE}</style>")?;
        writeln!(
            f,
            "<rect width=\"{width}\" height=\"{height}\" fill=\"#fff\"/>\n{}</svg>",
            page.body
        )
    }
}

fn left_edge(section: &Section, matrix: usize) -> usize {
    MARGIN + LABEL + matrix * (section.columns.len() * CELL_WIDTH + GAP)
}

fn colour(merit: f64) -> String {
    let (from, to, part) = if merit < 0.5 {
        (0, 1, merit * 2.0)
    } else {
        (1, 2, merit * 2.0 - 1.0)
    };
    let [red, green, blue] =
        [0, 1, 2].map(|at| (RAMP[from][at] * (1.0 - part) + RAMP[to][at] * part) as u8);
    format!("#{red:02x}{green:02x}{blue:02x}")
}

impl Page {
    fn text(&mut self, x: usize, y: usize, class: &str, text: &str) -> fmt::Result {
        let text = text
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;");
        writeln!(
            self.body,
            r#"<text x="{x}" y="{y}" class="{class}">{text}</text>"#
        )
    }

    fn block(
        &mut self,
        (x, y): (usize, usize),
        (width, height): (usize, usize),
        fill: &str,
    ) -> fmt::Result {
        writeln!(
            self.body,
            r#"<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{fill}"/>"#
        )
    }

    fn section(&mut self, section: &Section) -> fmt::Result {
        self.y += 2 * LINE;
        self.text(MARGIN, self.y, "heading", &section.title)?;
        self.y += if section.matrices.len() > 1 {
            2 * LINE + 10
        } else {
            LINE + 8
        };
        for (row, label) in section.rows.iter().enumerate() {
            self.text(
                MARGIN + LABEL - 8,
                self.y + row * CELL_HEIGHT + 18,
                "row",
                label,
            )?;
        }
        for (index, matrix) in section.matrices.iter().enumerate() {
            self.matrix(left_edge(section, index), section, matrix)?;
        }
        self.y += section.rows.len() * CELL_HEIGHT;
        Ok(())
    }

    fn matrix(&mut self, left: usize, section: &Section, matrix: &Matrix) -> fmt::Result {
        if !matrix.name.is_empty() {
            let width = section.columns.len() * CELL_WIDTH - 2;
            self.text(left + width / 2, self.y - LINE - 9, "middle", matrix.name)?;
            self.block((left, self.y - LINE - 3), (width, 1), "#aab3bc")?;
        }
        for (column, label) in section.columns.iter().enumerate() {
            let x = left + column * CELL_WIDTH;
            let middle = x + CELL_WIDTH / 2 - 1;
            self.text(middle, self.y - 7, "middle faint", label)?;
            for (row, cell) in matrix.cells.iter().map(|cells| cells[column]).enumerate() {
                let (fill, class) = match cell.figure().map(|figure| section.merit(figure)) {
                    Some(merit) => (
                        colour(merit),
                        if merit > 0.66 {
                            "middle light"
                        } else {
                            "middle"
                        },
                    ),
                    None => ("#f1f1f1".to_owned(), "middle faint"),
                };
                let y = self.y + row * CELL_HEIGHT;
                if !matches!(cell, Cell::Diagonal) {
                    self.block((x, y), (CELL_WIDTH - 2, CELL_HEIGHT - 2), &fill)?;
                }
                self.text(middle, y + 18, class, &cell.text())?;
            }
        }
        Ok(())
    }

    fn legend(&mut self) -> fmt::Result {
        const STEPS: usize = 11;
        const STEP: usize = 16;
        self.y += 2 * LINE;
        let left = MARGIN + LABEL;
        self.text(left - 8, self.y, "row faint", "slower")?;
        for step in 0..STEPS {
            self.block(
                (left + step * STEP, self.y - 11),
                (STEP, 13),
                &colour(step as f64 / (STEPS - 1) as f64),
            )?;
        }
        self.text(
            left + STEPS * STEP + 8,
            self.y,
            "faint",
            "the fastest under each heading",
        )
    }
}
