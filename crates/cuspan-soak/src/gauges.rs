//! Measuring what the process holds between epochs, and judging whether that is flat.

use std::{fmt, fs};

use anyhow::{Context, Result, ensure};
use cuspan_core::Device;

const MIB: usize = 1 << 20;

/// Something that must not grow.
struct Gauge {
    name: &'static str,
    read: fn(&Reading) -> usize,
    /// By how much its lowest late reading may exceed its highest early one.
    slack: usize,
}

const GAUGES: [Gauge; 8] = [
    Gauge {
        name: "the GPU memory in use, in bytes,",
        read: |reading| reading.gpu_bytes,
        // The driver takes memory for graphs and streams 2 MiB at a time, and keeps it.
        slack: 16 * MIB,
    },
    Gauge {
        name: "the memory that cuspan keeps before a trim, in bytes,",
        read: |reading| reading.kept_bytes,
        // A pool grows by 32 MiB at a time.
        slack: 32 * MIB,
    },
    Gauge {
        name: "the memory that cuspan counts after a trim, in bytes,",
        read: |reading| reading.counted_bytes,
        slack: 0,
    },
    Gauge {
        name: "Rust's heap, in bytes,",
        read: |reading| reading.heap_bytes,
        slack: MIB,
    },
    Gauge {
        name: "the C heap, which the driver uses too, in bytes,",
        read: |reading| reading.malloc_bytes,
        slack: 16 * MIB,
    },
    Gauge {
        name: "the process's resident memory, in bytes,",
        read: |reading| reading.resident_bytes,
        slack: 32 * MIB,
    },
    Gauge {
        name: "the number of threads",
        read: |reading| reading.threads,
        slack: 2,
    },
    Gauge {
        name: "the number of open files and handles",
        read: |reading| reading.handles,
        slack: 2,
    },
];

/// The measures at the end of one epoch.
pub struct Reading {
    pub actions: u64,
    gpu_bytes: usize,
    kept_bytes: usize,
    counted_bytes: usize,
    heap_bytes: usize,
    malloc_bytes: usize,
    resident_bytes: usize,
    threads: usize,
    handles: usize,
}

impl Reading {
    pub const HEADING: &str = "   actions   GPU MiB  kept MiB  counted KiB  heap KiB  C heap KiB  resident MiB  threads  handles";

    pub fn take(gpu: Device, actions: u64) -> Result<Self> {
        gpu.sync()?;
        let before = gpu.memory_report()?;
        let reserved: usize = before.pools.iter().map(|pool| pool.stats.reserved).sum();

        gpu.trim_memory()?;
        let after = gpu.memory_report()?;
        let in_pools: usize = after.pools.iter().map(|pool| pool.stats.used).sum();
        let elsewhere = [after.plain, after.growable, after.managed, after.pinned];
        crate::heap::trim();
        Ok(Self {
            actions,
            gpu_bytes: gpu.total_memory() - after.free,
            kept_bytes: reserved + before.plain.bytes + before.pinned.bytes,
            counted_bytes: in_pools + elsewhere.iter().map(|it| it.bytes).sum::<usize>(),
            heap_bytes: crate::heap::live_bytes(),
            malloc_bytes: crate::heap::malloc_bytes(),
            resident_bytes: resident_bytes()?,
            threads: fs::read_dir("/proc/self/task")?.count(),
            handles: fs::read_dir("/proc/self/fd")?.count(),
        })
    }
}

fn resident_bytes() -> Result<usize> {
    let status = fs::read_to_string("/proc/self/status").context("the soak needs Linux")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    let kibibytes = line.and_then(|line| line.split_whitespace().next());
    Ok(kibibytes
        .context("the system does not tell the resident memory")?
        .parse::<usize>()?
        << 10)
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:10} {:9} {:9} {:12} {:9} {:11} {:13} {:8} {:8}",
            self.actions,
            self.gpu_bytes / MIB,
            self.kept_bytes / MIB,
            self.counted_bytes >> 10,
            self.heap_bytes >> 10,
            self.malloc_bytes >> 10,
            self.resident_bytes / MIB,
            self.threads,
            self.handles
        )
    }
}

/// Fails if a measure is higher all through the last quarter of the run than anywhere in its first
/// half. Caches fill during the first half, and single readings vary.
pub fn check_flat(readings: &[Reading]) -> Result<()> {
    let early = &readings[..readings.len() / 2];
    let late = &readings[readings.len() * 3 / 4..];
    for Gauge { name, read, slack } in GAUGES {
        let before = early.iter().map(read).max().unwrap_or(0);
        let after = late.iter().map(read).min().unwrap_or(0);
        ensure!(
            after <= before + slack,
            "{name} has grown from {before} to {after}"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_threads(threads: impl IntoIterator<Item = usize>) -> Vec<Reading> {
        let reading = |threads| Reading {
            actions: 1,
            gpu_bytes: 0,
            kept_bytes: 0,
            counted_bytes: 0,
            heap_bytes: 0,
            malloc_bytes: 0,
            resident_bytes: 0,
            threads,
            handles: 0,
        };
        threads.into_iter().map(reading).collect()
    }

    #[test]
    fn steady_growth_fails_and_warming_up_or_a_spike_does_not() {
        let error = check_flat(&with_threads(0..12)).unwrap_err();
        assert!(error.to_string().contains("threads has grown from 5 to 9"));
        assert!(check_flat(&with_threads([1, 5, 9, 9, 9, 9, 9, 9, 9, 30, 9, 9])).is_ok());
    }
}
