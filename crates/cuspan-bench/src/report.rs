//! The targets, and the two forms of output.

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::rig::Rig;
use crate::timing::{CONTENDERS, Medians};

/// What a case must reach, as a ratio within one run.
#[derive(Clone, Copy)]
pub enum Target {
    AtMostRaw(f64),
    FasterThanRaw(f64),
    FasterThanCudarc(f64),
}

impl Target {
    /// What was measured, what is wanted, and whether that holds.
    fn judge(self, medians: &[f64]) -> (String, String, bool) {
        let faster = |other: usize, times: f64| {
            let ratio = medians[other] / medians[0];
            (format!("{ratio:.1}x faster than {}", CONTENDERS[other]), format!("{times}x"), ratio >= times)
        };
        match self {
            Self::AtMostRaw(most) => {
                let ratio = medians[0] / medians[1];
                (format!("{ratio:.3}x raw"), format!("{most:.2}x"), ratio <= most)
            }
            Self::FasterThanRaw(times) => faster(1, times),
            Self::FasterThanCudarc(times) => faster(2, times),
        }
    }
}

pub struct Report {
    gpu: &'static str,
    driver: String,
    peers: &'static str,
    cases: Vec<(String, Target, Medians)>,
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..1e-4 => format!("{:.2} us", seconds * 1e6),
        ..1e-3 => format!("{:.0} us", seconds * 1e6),
        _ => format!("{:.2} ms", seconds * 1e3),
    }
}

impl Report {
    pub fn new(rig: &Rig) -> Result<Self> {
        let (major, minor) = cuspan_core::driver_version()?;
        let peers = if cuspan_core::Device::count()? > 1 { "two GPUs" } else { "two contexts of one GPU" };
        Ok(Self { gpu: rig.gpu.name(), driver: format!("{major}.{minor}"), peers, cases: Vec::new() })
    }

    pub fn add(&mut self, name: String, target: Target, medians: Medians) {
        self.cases.push((name, target, medians));
    }

    pub fn is_empty(&self) -> bool {
        self.cases.is_empty()
    }

    pub fn meets_targets(&self) -> bool {
        self.cases.iter().all(|(_, target, medians)| target.judge(medians).2)
    }

    pub fn json(&self) -> String {
        let seconds =
            |medians: &Medians| CONTENDERS.into_iter().zip(medians.iter().copied()).collect::<Value>();
        let cases: Map<String, Value> =
            self.cases.iter().map(|(name, _, medians)| (name.clone(), seconds(medians))).collect();
        format!(
            "{:#}",
            json!({ "gpu": self.gpu, "driver": self.driver, "peers": self.peers, "cases": cases })
        )
    }

    pub fn table(&self) -> String {
        let line = |[name, ours, raw, cudarc, measured, wanted, met]: [&str; 7]| {
            format!(
                "\n| {name:<21} | {ours:>9} | {raw:>9} | {cudarc:>9} | {measured:<25} | {wanted:>6} | {met:<3} |"
            )
        };
        let mut table = format!(
            "{}, driver for CUDA {}. Medians. Peer cases run on {}.\n",
            self.gpu, self.driver, self.peers
        );
        table += &line(["Case", "cuspan", "raw", "cudarc", "Result", "Target", "Met"]);
        table += &line(["---", "---:", "---:", "---:", "---", "---:", "---"]);
        for (name, target, medians) in &self.cases {
            let [ours, raw, cudarc] =
                [0, 1, 2].map(|at| medians.get(at).copied().map(duration).unwrap_or_default());
            let (measured, wanted, met) = target.judge(medians);
            table += &line([name, &ours, &raw, &cudarc, &measured, &wanted, if met { "yes" } else { "NO" }]);
        }
        table
    }
}
