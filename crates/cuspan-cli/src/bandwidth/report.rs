//! What was measured. The field names are those of the JSON.

use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    pub simulated: bool,
    pub two_contexts: bool,
    /// What a reader must know before trusting the figures.
    pub notes: Vec<String>,
    pub size_bytes: usize,
    pub repeats: u32,
    pub gpus: Vec<Gpu>,
    pub host: Vec<HostPath>,
    pub peers: Vec<PeerPath>,
}

#[derive(Serialize)]
pub struct Gpu {
    pub ordinal: usize,
    pub name: &'static str,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Memory {
    Pinned,
    Pageable,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    ToGpu,
    FromGpu,
}

pub const HOST_PATHS: [(Memory, Direction, &str); 4] = [
    (Memory::Pinned, Direction::ToGpu, "pinned to GPU"),
    (Memory::Pinned, Direction::FromGpu, "pinned from GPU"),
    (Memory::Pageable, Direction::ToGpu, "pageable to GPU"),
    (Memory::Pageable, Direction::FromGpu, "pageable from GPU"),
];

#[derive(Serialize)]
pub struct HostPath {
    pub gpu: usize,
    pub memory: Memory,
    pub direction: Direction,
    pub gb_per_s: f64,
    pub latency_us: f64,
    pub gated: bool,
}

/// The figures are there unless the route is `unavailable`.
#[derive(Default, Serialize)]
pub struct PeerPath {
    pub from_gpu: usize,
    pub to_gpu: usize,
    pub route: &'static str,
    pub gb_per_s: Option<f64>,
    pub both_ways_gb_per_s: Option<f64>,
    pub latency_us: Option<f64>,
    pub gated: bool,
    pub unavailable: Option<String>,
    /// The row and the column, which for two contexts are not the ordinals.
    #[serde(skip)]
    pub cell: (usize, usize),
}
