//! The README's chart, from the benchmark's JSON.

use std::fmt::Write;
use std::fs;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::shell;

const FIGURES: &str = "docs/benchmark.json";
const CHART: &str = "docs/speed.svg";

/// A case, and what the chart calls it.
const HEADLINES: [(&str, &str); 9] = [
    ("step_chain", "A step of 300 small kernels, graphed"),
    ("launch", "Launch a kernel (host time)"),
    ("temp_launch", "Allocate, launch, drop"),
    ("upload", "Upload 256 MiB from a Vec"),
    ("download_new", "Download 256 MiB to a new Vec"),
    ("load_file", "Load 2 GiB of tensors from a file"),
    ("graph_narrow", "Replay 256 narrow kernels"),
    ("swap_in", "Swap in 32,768 blocks of 4 KiB"),
    ("small_copies", "32,768 scattered 4-byte copies"),
];
/// A contender's key, its name and its colour.
const CONTENDERS: [(&str, &str, &str); 3] = [
    ("cuspan", "cuspan", "#1f6feb"),
    ("raw", "raw driver", "#8c959f"),
    ("cudarc", "cudarc", "#d4a72c"),
];

const WIDTH: u32 = 760;
/// Where the bars start, and how long each job's longest is.
const LEFT: u32 = 240;
const LONGEST: f64 = 380.0;
const ROW: u32 = 16;

fn duration(seconds: f64) -> String {
    let (value, unit): (f64, &str) = if seconds < 1e-3 {
        (seconds * 1e6, "µs")
    } else {
        (seconds * 1e3, "ms")
    };
    format!("{value:.*} {unit}", if value < 100.0 { 1 } else { 0 })
}

fn draw(figures: &Value) -> Result<String> {
    let (mut body, mut y): (String, u32) = (String::new(), 52);
    for (case, job) in HEADLINES {
        let times = CONTENDERS.map(|(key, ..)| figures["cases"][case][key].as_f64());
        let slowest: f64 = times
            .into_iter()
            .flatten()
            .reduce(f64::max)
            .with_context(|| format!("{FIGURES} has no case {case}"))?;
        writeln!(
            body,
            r#"<text x="{}" y="{}" text-anchor="end">{job}</text>"#,
            LEFT - 10,
            y + 11
        )?;
        for ((_, name, colour), time) in CONTENDERS.into_iter().zip(times) {
            let Some(time) = time else { continue };
            let length: f64 = LONGEST * time / slowest;
            writeln!(
                body,
                r#"<rect x="{LEFT}" y="{y}" width="{length:.1}" height="{}" fill="{colour}"/>"#,
                ROW - 3
            )?;
            writeln!(
                body,
                r#"<text x="{:.1}" y="{}" font-size="11">{} {name}</text>"#,
                f64::from(LEFT) + length + 6.0,
                y + 11,
                duration(time)
            )?;
            y += ROW;
        }
        y += 12;
    }
    let gpu: &str = figures["gpu"]
        .as_str()
        .with_context(|| format!("{FIGURES} names no GPU"))?;
    Ok(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%" height="100%" fill="#ffffff"/>
<text x="16" y="28"><tspan font-weight="bold">Median time on one {gpu}.</tspan> Shorter is better, and each job has its own scale.</text>
{body}</svg>
"##
    ))
}

pub fn generate() -> Result<Vec<(String, String)>> {
    let figures: Vec<u8> =
        fs::read(shell::root().join(FIGURES)).with_context(|| format!("cannot read {FIGURES}"))?;
    Ok(vec![(
        CHART.into(),
        draw(&serde_json::from_slice(&figures).context(FIGURES)?)?,
    )])
}
