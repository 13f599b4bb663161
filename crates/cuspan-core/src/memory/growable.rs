//! A buffer that changes its length at a fixed address.

use std::marker::PhantomData;
use std::sync::Arc;

use super::kind::size;
use super::{Element, byte_len};
use crate::error::Result;
use crate::runtime::usage::Account;
use crate::runtime::{Allocation, Block, Device, Region, Reservation};

/// GPU memory that grows, shrinks and sleeps without ever moving, so graphs and tables of addresses stay valid. It is
/// passed, sliced, ordered and reached by peers as a [`Buffer`](super::Buffer) is. Dropping it waits for its work.
///
/// A replay that would touch memory which has been given back is refused, until that memory is there again. A graph
/// that was given the whole buffer counts as using all that it has at each replay, so its kernels may reach what has
/// been added since.
///
/// ```
/// # cuspan_sim::install().unwrap();
/// use cuspan_core::{Device, GrowableBuffer, SleepContents};
///
/// let gpu = Device::new(0)?;
/// let stream = gpu.create_stream()?;
/// let mut cache = GrowableBuffer::<u32>::reserve(gpu, 1 << 30)?;
/// cache.grow(2, &stream)?;
/// stream.fill(&mut cache, 7)?;
/// cache.grow(3, &stream)?;
///
/// cache.sleep(SleepContents::Keep)?;
/// assert_eq!(cache.mapped_bytes(), 0);
/// cache.wake()?;
/// assert_eq!(stream.download(&cache)?, [7, 7, 0]);
/// # Ok::<(), cuspan_core::Error>(())
/// ```
#[doc(alias(
    "VirtualMemoryResource",
    "VirtualMemoryResourceOptions",
    "VirtualMemoryBuffer"
))]
pub struct GrowableBuffer<T> {
    /// It is as long as the capacity, and its tracker's limit is what work may use.
    pub(crate) allocation: Arc<Allocation>,
    pub(crate) reservation: Arc<Reservation>,
    pub(crate) bytes: usize,
    pub(crate) sleep: Option<Sleep>,
    element: PhantomData<fn() -> T>,
}

/// What a sleeping buffer wakes up with.
pub(crate) enum Sleep {
    Zeros,
    Kept(Vec<u8>),
}

/// What becomes of a [`GrowableBuffer`]'s contents while it sleeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SleepContents {
    /// They are lost, and it wakes up with zeros.
    Discard,
    /// They wait in ordinary host memory.
    Keep,
}

impl<T: Element> GrowableBuffer<T> {
    /// An empty buffer that can grow to `capacity` elements. That takes only address space, so it may be far more than
    /// the GPU has.
    ///
    /// # Errors
    /// [`ErrorKind::Unsupported`](crate::ErrorKind::Unsupported) on a GPU without virtual memory.
    #[doc(alias = "cuMemAddressReserve")]
    pub fn reserve(device: Device, capacity: usize) -> Result<Self> {
        let (bytes, context) = (byte_len::<T>(capacity)?, device.context()?);
        let reservation = Reservation::reserve(device, bytes, Account::Growable)?;
        let allocation = Block {
            unmappings: Some(reservation.unmappings.clone()),
            ..reservation.as_block(bytes, context)
        }
        .share();
        Ok(Self {
            allocation,
            reservation,
            bytes: 0,
            sleep: None,
            element: PhantomData,
        })
    }

    #[inline]
    pub(crate) fn region(&self) -> Region<'_> {
        Region::whole(&self.allocation).part(0, self.bytes)
    }

    /// How many elements it can grow to.
    pub fn capacity(&self) -> usize {
        self.allocation.bytes / size::<T>()
    }

    /// How much of the GPU's memory it has: its size, rounded up to the driver's grain of usually 2 MiB.
    pub fn mapped_bytes(&self) -> usize {
        // In a forked child the lock may be held for good.
        if crate::driver::is_forked() {
            0
        } else {
            self.reservation.mapped()
        }
    }

    /// Whether it is between [`sleep`](Self::sleep) and [`wake`](Self::wake).
    pub fn is_asleep(&self) -> bool {
        self.sleep.is_some()
    }

    /// Gives it a name, as [`Buffer::set_name`](super::Buffer::set_name) does.
    pub fn set_name(&self, name: impl Into<String>) {
        self.allocation.set_name(name.into(), self.mapped_bytes());
    }

    /// Its name, if it has been given one.
    pub fn name(&self) -> Option<String> {
        self.allocation.name()
    }
}
