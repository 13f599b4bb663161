//! Which paths are measured, and with what.

mod gate;
mod host;
mod peer;
mod station;
mod timer;

use anyhow::{Context, Result};
use cuspan_core::{Device, PinnedBuffer};
use cuspan_p2p::Route;

use super::report::{Gpu, HOST_PATHS, PeerPath, Report};
use crate::machine;
use crate::output::{self, Bytes};
use station::Station;
use timer::Timer;

/// The size of the copies whose time is given as the latency.
pub const LATENCY_BYTES: usize = 4;

/// What every measurement uses.
struct Bench {
    size: usize,
    largest_batch: usize,
    timer: Timer,
    pinned: PinnedBuffer<u8>,
    pageable: Vec<u8>,
}

impl Bench {
    /// How many copies of `bytes` make a round of about `total`.
    fn batch(&self, bytes: usize, total: usize) -> usize {
        (total / bytes).clamp(1, self.largest_batch)
    }
}

pub fn measure(size: Option<usize>, repeats: Option<u32>) -> Result<Report> {
    let gpus = machine::gpus()?;
    let simulated = machine::is_simulated();
    // The simulator's times mean nothing, so there is no use in waiting for steady ones.
    let (usual_size, usual_repeats, largest_batch) = if simulated {
        (64 << 10, 1, 2)
    } else {
        (64 << 20, 7, 32)
    };
    let (size, repeats) = (size.unwrap_or(usual_size), repeats.unwrap_or(usual_repeats));
    let contexts = match gpus[..] {
        [only] => machine::two_contexts(only)?.into(),
        _ => gpus
            .iter()
            .map(|gpu| gpu.context())
            .collect::<Result<Vec<_>, _>>()?,
    };

    let room = size.max(LATENCY_BYTES);
    let allocate = || {
        let stations = contexts
            .iter()
            .map(|context| Station::new(context, room))
            .collect::<Result<Vec<_>>>()?;
        let (pinned, mut pageable) = (PinnedBuffer::zeros(gpus[0], room)?, Vec::new());
        pageable.try_reserve_exact(room)?;
        pageable.resize(room, 1);
        anyhow::Ok((stations, pinned, pageable))
    };
    let (mut stations, pinned, pageable) = allocate().with_context(|| {
        format!(
            "cannot make room for copies of {} (see --size)",
            Bytes(size)
        )
    })?;
    let mut bench = Bench {
        size,
        largest_batch,
        timer: Timer::new(gpus[0], repeats)?,
        pinned,
        pageable,
    };
    let mut report = Report {
        simulated,
        two_contexts: gpus.len() == 1,
        notes: Vec::new(),
        size_bytes: size,
        repeats,
        gpus: gpus
            .iter()
            .map(|gpu| Gpu {
                ordinal: gpu.ordinal(),
                name: gpu.name(),
            })
            .collect(),
        host: Vec::new(),
        peers: Vec::new(),
    };
    visit_paths(&mut bench, &gpus, &mut stations, &mut report)?;
    report.notes = notes(&report, bench.timer.gate_works());
    Ok(report)
}

fn visit_paths(
    bench: &mut Bench,
    gpus: &[Device],
    stations: &mut [Station],
    report: &mut Report,
) -> Result<()> {
    let count = stations.len();
    let progress = output::progress(gpus.len() * HOST_PATHS.len() + 2 * count * (count - 1));
    let begin = |path: String| {
        progress.set_message(path.clone());
        progress.inc(1);
        move || format!("cannot measure {path}")
    };
    for (gpu, station) in gpus.iter().zip(&mut *stations) {
        for (memory, direction, name) in HOST_PATHS {
            let failed = begin(format!("{name} {}", gpu.ordinal()));
            report.host.push(
                bench
                    .host_path(station, memory, direction)
                    .with_context(failed)?,
            );
        }
    }
    for cell in (0..count).flat_map(|row| (0..count).map(move |column| (row, column))) {
        let Ok([from, to]) = stations.get_disjoint_mut([cell.0, cell.1]) else {
            continue;
        };
        for route in [Route::Direct, Route::Staged] {
            let [a, b] = [&from, &to].map(|station| station.stream.device().ordinal());
            let failed = begin(format!("GPU {a} to GPU {b}, {route}"));
            let path = bench.peer_path(from, to, route).with_context(failed)?;
            report.peers.push(PeerPath { cell, ..path });
        }
    }
    Ok(())
}

fn notes(report: &Report, gate_works: bool) -> Vec<String> {
    let mut notes: Vec<String> = Vec::new();
    if report.simulated {
        notes.push("This is a simulated machine: its times are not a GPU's.".into());
    }
    if report.two_contexts {
        notes.push(
            "There is one GPU, so the GPU to GPU figures are between two contexts of it. Direct copies stay in \
             its memory, and cross no link."
                .into(),
        );
    }
    let queuing = "so their times include the time to queue them";
    if !gate_works {
        notes.push(format!(
            "The driver would not hold copies behind a gate, {queuing}."
        ));
    } else if report.size_bytes > peer::MOST_GATED_STAGING {
        notes.push(format!(
            "Staged copies of this size do not fit behind the gate, {queuing}."
        ));
    }
    for reason in report
        .peers
        .iter()
        .filter_map(|path| path.unavailable.as_ref())
    {
        let note = format!("Where a direct copy is n/a, {reason}.");
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
    notes
}
