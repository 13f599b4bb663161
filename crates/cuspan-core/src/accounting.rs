//! Where a GPU's memory has gone, and giving back what is idle.

use std::cmp::Reverse;
use std::fmt;
use std::sync::Arc;

use crate::driver::{self, Doing};
use crate::error::{Bytes, Result};
use crate::graph::trim_scratch;
use crate::memory::{self, MemoryPool, PinnedPool, PoolStats};
use crate::ops::trim_staging;
use crate::runtime::usage::{Account, Gauge, MemoryUsage, Name};
use crate::runtime::{Device, Place, WeakList, capture, graphed};

const MOST_NAMED: usize = 10;

/// What this process holds through cuspan on and for one GPU, in bytes. It prints as a table.
///
/// ```
/// # cuspan_sim::install().unwrap();
/// let gpu = cuspan_core::Device::new(0)?;
/// let weights = gpu.create_stream()?.zeros::<u8>(1 << 20)?;
/// weights.set_name("weights");
///
/// let report = gpu.memory_report()?;
/// assert_eq!((report.pools[0].stats.used, &*report.largest[0].name), (1 << 20, "weights"));
/// println!("{report}");
/// # Ok::<(), cuspan_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryReport {
    /// The GPU.
    pub device: Device,
    /// What no process is using.
    pub free: usize,
    /// Its [pools](MemoryPool), oldest first, each with what streams have cached of it.
    pub pools: Vec<PoolReport>,
    /// Buffers from a [`PlainResource`](crate::PlainResource).
    pub plain: MemoryUsage,
    /// What was allocated for buffers in captures. It counts in its pool too, or as plain, unless it has grown in place.
    pub graph_scratch: MemoryUsage,
    /// An estimate of the graphs that [`graphed`](crate::Stream::graphed) has cached. About three quarters
    /// of it are host memory.
    pub graphed: MemoryUsage,
    /// What [growable buffers](crate::GrowableBuffer) have mapped.
    pub growable: MemoryUsage,
    /// Managed buffers.
    pub managed: MemoryUsage,
    /// Pinned host memory: buffers, pinned pools, and the staging of transfers.
    pub pinned: MemoryUsage,
    /// The ten largest buffers that have [names](crate::Buffer::set_name), largest first.
    pub largest: Vec<NamedBuffer>,
}

/// A pool in a [`MemoryReport`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolReport {
    /// Its [`MemoryPool::id`].
    pub id: usize,
    /// Whether it is its GPU's [default pool](Device::default_pool).
    pub is_default: bool,
    /// What it holds.
    pub stats: PoolStats,
}

/// A buffer in a [`MemoryReport`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NamedBuffer {
    /// Its name.
    pub name: String,
    /// Its size or, if it is growable, what it has mapped.
    pub bytes: usize,
    /// Whether it is the GPU's own memory, and not pinned or managed.
    pub is_on_device: bool,
}

impl Device {
    /// Says where its memory has gone. This does not wait for the GPU.
    pub fn memory_report(self) -> Result<MemoryReport> {
        let free = self.free_memory()?;
        let mut names = WeakList::<Name>::of(self).all();
        names.sort_by_key(|name| Reverse(name.bytes));
        let largest = names.iter().take(MOST_NAMED).map(|name| NamedBuffer {
            name: name.text.clone(),
            bytes: name.bytes,
            is_on_device: name.place == Place::Device,
        });
        let read = |account: Account| Gauge::of(self, account).read();
        let of_pool = |pool: &Arc<MemoryPool>| {
            Ok(PoolReport {
                id: pool.id(),
                is_default: pool.is_default(),
                stats: pool.stats()?,
            })
        };
        Ok(MemoryReport {
            device: self,
            free,
            pools: MemoryPool::all(self)
                .iter()
                .map(of_pool)
                .collect::<Result<_>>()?,
            plain: read(Account::Plain),
            graph_scratch: read(Account::GraphScratch),
            graphed: read(Account::Graphed),
            growable: read(Account::Growable),
            managed: read(Account::Managed),
            pinned: read(Account::Pinned),
            largest: largest.collect(),
        })
    }

    /// Starts every peak of its [report](Self::memory_report) anew, from what is held now.
    pub fn reset_memory_peaks(self) -> Result<()> {
        driver::permitted().doing(|| format!("use {self}"))?;
        Gauge::all(self).iter().for_each(Gauge::reset_peak);
        MemoryPool::all(self)
            .iter()
            .try_for_each(|pool| pool.reset_peaks())
    }

    /// Waits for the GPU, and gives back all that is kept only for reuse: by its pools and their caches, pinned pools,
    /// transfers, [`graphed`](crate::Stream::graphed), and [scratch memory](crate::GraphScratch) that no graph uses.
    ///
    /// # Errors
    /// [`ErrorKind::Capture`](crate::ErrorKind::Capture) while this thread is capturing, or one of its streams is being captured.
    pub fn trim_memory(self) -> Result<()> {
        driver::permitted().doing(|| format!("use {self}"))?;
        capture::refuse("trim a GPU's memory")?;
        trim_scratch(self);
        graphed::submit_all("memory is trimmed");
        graphed::trim_caches(self);
        // The second sync covers the frees of cached blocks that other GPUs were still using.
        for _ in 0..2 {
            self.sync()?;
            memory::trim_pools(self)?;
        }
        trim_staging(self);
        PinnedPool::all(self)
            .iter()
            .try_for_each(|pool| pool.trim_to(0))
    }
}

impl fmt::Display for MemoryReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: {} of {} are free",
            self.device,
            Bytes(self.free),
            Bytes(self.device.total_memory())
        )?;
        let mut row = |what: &str, bytes: usize, peak: Option<usize>| {
            write!(f, "\n  {what:<24}{:>12}", Bytes(bytes).to_string())?;
            peak.map_or(Ok(()), |peak| write!(f, "   peak {}", Bytes(peak)))
        };
        for PoolReport {
            id,
            is_default,
            stats: pool,
        } in &self.pools
        {
            row(
                &if *is_default {
                    "default pool".into()
                } else {
                    format!("pool {id}")
                },
                pool.reserved,
                Some(pool.peak_reserved),
            )?;
            row("  in buffers", pool.used, Some(pool.peak_used))?;
            row("  cached by streams", pool.cached, None)?;
        }
        let others = [
            ("plain", self.plain),
            ("graph scratch", self.graph_scratch),
            ("cached by graphed", self.graphed),
            ("growable", self.growable),
            ("managed", self.managed),
            ("pinned on the host", self.pinned),
        ];
        others
            .into_iter()
            .try_for_each(|(what, usage)| row(what, usage.bytes, Some(usage.peak)))?;
        self.largest
            .iter()
            .try_for_each(|buffer| row(&format!("buffer {:?}", buffer.name), buffer.bytes, None))
    }
}
