//! The targets, and the two forms of output.

use anyhow::Result;
use cuspan_core::Device;
use serde_json::{Map, Value, json};

use crate::cases::{Case, Run};
use crate::timing::{CONTENDERS, Medians};

/// What a case must reach, as a ratio within one run.
#[derive(Clone, Copy)]
pub enum Target {
    AtMostRaw(f64),
    /// So many times the second of these contenders.
    AtMost(f64, &'static [&'static str]),
    FasterThanRaw(f64),
    /// So many times faster than the second of these contenders.
    FasterThan(f64, &'static [&'static str]),
    FasterThanCudarc(f64),
    /// Both at once. cudarc is the third contender.
    FasterThanCudarcAndAtMost(f64, f64, &'static [&'static str]),
    /// So many times raw's memory. The case gives bytes in place of seconds.
    AtMostRawMemory(f64),
    /// No target: the ratio to raw is only shown.
    Figure,
}

impl Target {
    fn contenders(self) -> &'static [&'static str] {
        if let Self::AtMost(_, names)
        | Self::FasterThan(_, names)
        | Self::FasterThanCudarcAndAtMost(.., names) = self
        {
            names
        } else {
            &CONTENDERS
        }
    }

    /// One contender's result, with its unit.
    fn show(self, value: f64) -> String {
        match self {
            Self::AtMostRawMemory(_) => format!("{:.0} MiB", value / f64::from(1 << 20)),
            _ => duration(value),
        }
    }

    /// What was measured, what is wanted, and whether that holds.
    fn judge(self, medians: &[f64]) -> (String, String, bool) {
        let faster = |other: usize, times: f64| {
            let ratio = medians[other] / medians[0];
            (
                format!("{ratio:.1}x faster than {}", self.contenders()[other]),
                format!("{times}x"),
                ratio >= times,
            )
        };
        let ratio = medians[0] / medians[1];
        let measured = format!("{ratio:.3}x {}", self.contenders()[1]);
        match self {
            Self::AtMostRaw(most) | Self::AtMost(most, _) | Self::AtMostRawMemory(most) => {
                (measured, format!("{most:.2}x"), ratio <= most)
            }
            Self::Figure => (measured, "none".into(), true),
            Self::FasterThanRaw(times) | Self::FasterThan(times, _) => faster(1, times),
            Self::FasterThanCudarc(times) => faster(2, times),
            Self::FasterThanCudarcAndAtMost(times, most, names) => {
                let (one, other) = (faster(2, times), Self::AtMost(most, names).judge(medians));
                (
                    format!("{}; {}", one.0, other.0),
                    format!("{}; {}", one.1, other.1),
                    one.2 && other.2,
                )
            }
        }
    }
}

pub struct Report {
    gpu: &'static str,
    driver: String,
    peers: &'static str,
    cases: Vec<(String, Target, Medians)>,
    /// The names of those that ran on the stand-in.
    stand_in: Vec<String>,
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..1e-4 => format!("{:.2} us", seconds * 1e6),
        ..1e-3 => format!("{:.0} us", seconds * 1e6),
        _ => format!("{:.2} ms", seconds * 1e3),
    }
}

impl Report {
    pub fn new(gpu: Device) -> Result<Self> {
        let (major, minor) = cuspan_core::driver_version()?;
        let peers = if Device::count()? > 1 {
            "two GPUs"
        } else {
            "two contexts of one GPU"
        };
        Ok(Self {
            gpu: gpu.name(),
            driver: format!("{major}.{minor}"),
            peers,
            cases: Vec::new(),
            stand_in: Vec::new(),
        })
    }

    pub fn add(&mut self, (name, target, run): Case, medians: Medians) {
        self.stand_in
            .extend(matches!(run, Run::OnStandIn(_)).then(|| name.clone()));
        self.cases.push((name, target, medians));
    }

    pub fn is_empty(&self) -> bool {
        self.cases.is_empty()
    }

    pub fn meets_targets(&self) -> bool {
        self.cases
            .iter()
            .all(|(_, target, medians)| target.judge(medians).2)
    }

    pub fn json(&self) -> String {
        let seconds = |(name, target, medians): &(String, Target, Medians)| {
            (
                name.clone(),
                target
                    .contenders()
                    .iter()
                    .copied()
                    .zip(medians.iter().copied())
                    .collect::<Value>(),
            )
        };
        let cases: Map<String, Value> = self.cases.iter().map(seconds).collect();
        format!(
            "{:#}",
            json!({ "gpu": self.gpu, "driver": self.driver, "peers": self.peers, "stand_in": self.stand_in, "cases": cases })
        )
    }

    pub fn table(&self) -> String {
        let names = self.cases.iter().map(|(name, ..)| name.len());
        let name_width = names.fold("Case".len(), usize::max);
        let line = |[name, ours, raw, cudarc, measured, wanted, met]: [&str; 7]| {
            format!(
                "\n| {name:<name_width$} | {ours:>9} | {raw:>9} | {cudarc:>9} | {measured:<25} | {wanted:>6} | {met:<3} |"
            )
        };
        let mut table = format!(
            "{}, driver for CUDA {}. Medians. Peer cases run on {}.\n",
            self.gpu, self.driver, self.peers
        );
        table += &line(["Case", "cuspan", "raw", "cudarc", "Result", "Target", "Met"]);
        table += &line(["---", "---:", "---:", "---:", "---", "---:", "---"]);
        for (name, target, medians) in &self.cases {
            let mut times: Vec<String> = Vec::new();
            for (at, (contender, value)) in target.contenders().iter().zip(medians).enumerate() {
                // A contender that is not the column's own is named.
                times.push(match CONTENDERS.get(at) == Some(contender) {
                    true => target.show(*value),
                    false => format!("{} ({contender})", target.show(*value)),
                });
            }
            // The last column takes all further contenders.
            let further = times.get(2..).unwrap_or_default().join(", ");
            let (measured, wanted, met) = target.judge(medians);
            let verdict = match target {
                Target::Figure => "",
                _ if met => "yes",
                _ => "NO",
            };
            table += &line([
                name, &times[0], &times[1], &further, &measured, &wanted, verdict,
            ]);
        }
        if !self.stand_in.is_empty() {
            table += &format!(
                "\n\nOn a stand-in driver with eight GPUs, and no real one: {}.",
                self.stand_in.join(", ")
            );
        }
        table
    }
}
