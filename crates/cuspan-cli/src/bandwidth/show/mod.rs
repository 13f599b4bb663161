//! The report as matrices, which `text` and `svg` draw alike.

mod svg;
mod text;

pub use svg::HeatMap;

use super::measure::LATENCY_BYTES;
use super::report::{HOST_PATHS, HostPath, PeerPath, Report};
use crate::output::Bytes;

/// Matrices that share their labels and their scale of shades.
struct Section {
    title: String,
    lower_is_better: bool,
    rows: Vec<String>,
    columns: Vec<String>,
    matrices: Vec<Matrix>,
}

struct Matrix {
    /// Empty if it is the only one of its section.
    name: &'static str,
    cells: Vec<Vec<Cell>>,
}

#[derive(Clone, Copy)]
enum Cell {
    Diagonal,
    Unavailable,
    Figure(f64),
}

impl Cell {
    fn figure(self) -> Option<f64> {
        if let Self::Figure(figure) = self {
            Some(figure)
        } else {
            None
        }
    }

    /// About three digits.
    fn text(self) -> String {
        match self {
            Self::Diagonal => "-".to_owned(),
            Self::Unavailable => "n/a".to_owned(),
            Self::Figure(figure @ 99.95..) => format!("{figure:.0}"),
            Self::Figure(figure @ 9.995..) => format!("{figure:.1}"),
            Self::Figure(figure @ 0.1..) => format!("{figure:.2}"),
            Self::Figure(figure) => format!("{figure:.4}"),
        }
    }
}

impl Section {
    /// How near a figure comes to the section's best, from 0 to 1. The scale starts at nothing, so that noise among
    /// equal links does not look like a difference.
    fn merit(&self, figure: f64) -> f64 {
        let all = self
            .matrices
            .iter()
            .flat_map(|matrix| matrix.cells.iter().flatten().filter_map(|it| it.figure()));
        if self.lower_is_better {
            all.fold(figure, f64::min) / figure
        } else {
            figure / all.fold(figure, f64::max)
        }
    }
}

impl Report {
    fn sections(&self) -> [Section; 5] {
        let latency =
            |between: &str| format!("{between}, latency (µs for {})", Bytes(LATENCY_BYTES));
        [
            self.host_section("Host and GPU, bandwidth (GB/s)".into(), false, |path| {
                path.gb_per_s
            }),
            self.host_section(latency("Host and GPU"), true, |path| path.latency_us),
            self.peer_section("GPU to GPU, one way (GB/s)".into(), false, |path| {
                path.gb_per_s
            }),
            self.peer_section(
                "GPU to GPU, both ways (GB/s in all)".into(),
                false,
                |path| path.both_ways_gb_per_s,
            ),
            self.peer_section(latency("GPU to GPU"), true, |path| path.latency_us),
        ]
    }

    fn gpu_labels(&self) -> Vec<String> {
        self.gpus
            .iter()
            .map(|gpu| format!("GPU {}", gpu.ordinal))
            .collect()
    }

    fn host_section(
        &self,
        title: String,
        lower_is_better: bool,
        figure: fn(&HostPath) -> f64,
    ) -> Section {
        let row = |(memory, direction, _)| {
            let paths = self
                .host
                .iter()
                .filter(|path| (path.memory, path.direction) == (memory, direction));
            paths.map(|path| Cell::Figure(figure(path))).collect()
        };
        let (rows, cells) = (
            HOST_PATHS.map(|(.., name)| name.to_owned()).into(),
            HOST_PATHS.map(row).into(),
        );
        Section {
            title,
            lower_is_better,
            rows,
            columns: self.gpu_labels(),
            matrices: vec![Matrix { name: "", cells }],
        }
    }

    fn peer_section(
        &self,
        title: String,
        lower_is_better: bool,
        figure: fn(&PeerPath) -> Option<f64>,
    ) -> Section {
        let columns = if self.two_contexts {
            vec!["ctx A".into(), "ctx B".into()]
        } else {
            self.gpu_labels()
        };
        let matrix = |name: &'static str| {
            let mut cells = vec![vec![Cell::Diagonal; columns.len()]; columns.len()];
            for path in self.peers.iter().filter(|path| path.route == name) {
                cells[path.cell.0][path.cell.1] =
                    figure(path).map_or(Cell::Unavailable, Cell::Figure);
            }
            Matrix { name, cells }
        };
        let rows = columns
            .iter()
            .map(|label| format!("from {label}"))
            .collect();
        Section {
            title,
            lower_is_better,
            rows,
            matrices: ["direct", "staged"].map(matrix).into(),
            columns,
        }
    }

    /// The GPUs, with neighbours of one model together.
    fn hardware(&self) -> String {
        let models = self
            .gpus
            .chunk_by(|a, b| a.name == b.name)
            .map(|gpus| match gpus {
                [first, .., last] => {
                    format!("GPUs {} to {}: {}", first.ordinal, last.ordinal, first.name)
                }
                _ => format!("GPU {}: {}", gpus[0].ordinal, gpus[0].name),
            });
        models.collect::<Vec<_>>().join("; ")
    }

    fn method(&self) -> String {
        let (size, repeats) = (Bytes(self.size_bytes), self.repeats);
        format!("Copies of {size}, median of {repeats}, data verified. A GB is 10^9 bytes.")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_figure_has_full_merit_whichever_way_is_better() {
        let merits = |lower_is_better| {
            let cells = vec![vec![
                Cell::Figure(2.0),
                Cell::Unavailable,
                Cell::Figure(8.0),
            ]];
            let matrices = vec![Matrix { name: "", cells }];
            let section = Section {
                title: String::new(),
                lower_is_better,
                rows: vec![],
                columns: vec![],
                matrices,
            };
            [2.0, 8.0].map(|figure| section.merit(figure))
        };
        assert_eq!([merits(false), merits(true)], [[0.25, 1.0], [1.0, 0.25]]);
    }

    #[test]
    fn figures_keep_about_three_digits() {
        let shown =
            [1234.5, 99.96, 54.32, 9.996, 2.345_6, 0.001_23].map(|it| Cell::Figure(it).text());
        assert_eq!(shown, ["1234", "100", "54.3", "10.0", "2.35", "0.0012"]);
    }
}
