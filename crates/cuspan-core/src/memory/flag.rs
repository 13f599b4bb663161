//! Words that streams, kernels and the host signal each other through.

use std::fmt;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::driver::{self, Doing};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::{
    Access, Allocation, Backing, Block, Context, Device, Place, Range, Region, Touch, capture,
    order,
};

const PAGE: usize = 64 << 10;
/// Each flag has a cache line to itself.
const SLOT: usize = 128;

/// A `u32` in pinned memory that the host, kernels and the streams of any GPU can write and wait for. Clones are the same flag.
///
/// Work keeps it alive, but is **not ordered** by it: else a write would wait for the wait that it is to end. Dropping it never waits.
///
/// ```
/// # cuspan_sim::install().unwrap();
/// use cuspan_core::{Device, Flag, Until};
///
/// let gpu = Device::new(0)?;
/// let (stream, go, done) = (gpu.create_stream()?, Flag::new(gpu, 0)?, Flag::new(gpu, 0)?);
/// stream.wait_flag(&go, Until::Equals(1))?;
/// stream.write_flag(&done, 7)?;
/// assert_eq!(done.get()?, 0);
/// go.set(1)?;
/// done.wait(Until::AtLeast(7), std::time::Duration::from_secs(60))?;
/// # Ok::<(), cuspan_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Flag(Arc<Allocation>);

/// What a wait for a [`Flag`] ends at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Until {
    /// It has reached this value, as a counter that wraps around does: it is less than 2³¹ past it.
    AtLeast(u32),
    /// It has this value.
    Equals(u32),
    /// One of these bits is set.
    AnySet(u32),
    /// One of these bits is clear.
    AnyClear(u32),
}

impl Until {
    pub(crate) fn check(self) -> Result<()> {
        match self {
            Self::AnySet(0) | Self::AnyClear(0) => Err(Error::invalid(format!(
                "a wait until {self:?} would never end: name a bit"
            ))),
            _ => Ok(()),
        }
    }

    fn holds_for(self, word: u32) -> bool {
        match self {
            Self::AtLeast(value) => word.wrapping_sub(value).cast_signed() >= 0,
            Self::Equals(value) => word == value,
            Self::AnySet(bits) => word & bits != 0,
            Self::AnyClear(bits) => !word & bits != 0,
        }
    }
}

/// A GPU's pages for flags. They are never freed, since that would wait for the streams that wait for other flags.
#[derive(Default)]
struct Slots {
    pages: Mutex<Vec<Arc<Allocation>>>,
    free: Mutex<Vec<u64>>,
}

impl Flag {
    /// Makes one that starts at `value`, in memory that is pinned through `device`'s primary context.
    pub fn new(device: Device, value: u32) -> Result<Self> {
        driver::permitted().doing(|| "make a flag")?;
        let (slots, context) = (
            device.attachment(Slots::default),
            Context::primary(device)?.clone(),
        );
        let spare: Option<u64> = slots.free.lock().pop();
        let address: u64 = spare.map_or_else(|| slots.add_page(device), Ok)?;
        let backing = Backing::when_complete(move || {
            slots.free.lock().push(address);
            Ok(())
        });
        let flag =
            Self(Block::new(address, size_of::<u32>(), Place::Pinned, context, backing).share());
        flag.set(value).map(|()| flag)
    }

    /// Where it lies, for the host and every GPU. Work that gets there by address must still name the flag, to keep it alive.
    pub fn address(&self) -> u64 {
        self.0.address()
    }

    /// Its value now.
    pub fn get(&self) -> Result<u32> {
        self.word().map(|word| word.load(Ordering::Acquire))
    }

    /// Writes it now, whatever is queued. This may be called in a host callback.
    pub fn set(&self, value: u32) -> Result<()> {
        self.word().map(|word| word.store(value, Ordering::Release))
    }

    /// Waits on the host. A write that is queued never happens after a fault, which a loop over [`get`](Self::get) would not notice.
    ///
    /// # Errors
    /// [`ErrorKind::Timeout`] if time runs out, [`ErrorKind::Fault`] if the work that should write it has faulted,
    /// [`ErrorKind::InvalidInput`] for a test of no bits, and [`ErrorKind::Capture`] in a capture.
    pub fn wait(&self, until: Until, timeout: Duration) -> Result<()> {
        until.check()?;
        driver::permitted().doing(|| "wait for a flag")?;
        capture::refuse("wait for a flag on the host")?;
        let start = Instant::now();
        while !until.holds_for(self.get()?) {
            let waited: Duration = start.elapsed();
            if waited > timeout {
                let message = format!(
                    "a flag is still {} after {timeout:?} of waiting until {until:?}",
                    self.get()?
                );
                return Err(Error::new(ErrorKind::Timeout, message));
            }
            self.0
                .tracker
                .pending(Range::ALL, Access::Write)
                .iter()
                .try_for_each(|it| order::poll(&it.stamp).map(drop))?;
            if waited > Duration::from_millis(2) {
                std::thread::sleep((waited / 20).min(Duration::from_millis(1)));
            }
        }
        Ok(())
    }

    /// What work does to it.
    pub(crate) fn parts(&self) -> (Region<'_>, Touch<'_>) {
        (
            Region::whole(&self.0),
            Touch::Only {
                reads: None,
                writes: None,
                has_unnamed: true,
            },
        )
    }

    fn word(&self) -> Result<&AtomicU32> {
        // A forked child lacks pinned memory.
        if driver::is_forked() {
            driver::permitted().doing(|| "use a flag")?;
        }
        // SAFETY: the slot is aligned host memory that is never freed, and the host only touches it through this.
        Ok(unsafe {
            AtomicU32::from_ptr(ptr::with_exposed_provenance_mut(self.0.address() as usize))
        })
    }
}

impl Slots {
    /// Gives its first slot.
    fn add_page(&self, device: Device) -> Result<u64> {
        let page = driver::outside_capture(|| Block::pinned(device, PAGE))?.share();
        let first: u64 = page.address();
        self.pages.lock().push(page);
        self.free
            .lock()
            .extend((first..first + PAGE as u64).step_by(SLOT).skip(1));
        Ok(first)
    }
}

impl fmt::Debug for Flag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Flag").field(&self.get().ok()).finish()
    }
}
