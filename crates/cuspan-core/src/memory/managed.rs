//! Managed memory.

use cuspan_sys::driver::{CUdevice, CUmem_advise};

use super::guard::initialise;
use super::{AsView, Buffer, Element, ManagedMemory, View, ViewMut, byte_len};
use crate::driver::{self, Doing};
use crate::error::{Bytes, Error, ErrorKind, Result};
use crate::runtime::usage::Account;
use crate::runtime::{Backing, Block, Context, Device, Place};

/// Memory whose pages move to whichever GPU or CPU touches them. The host reaches it through
/// [`read`](Buffer::read) and [`write`](Buffer::write), which wait for the GPU. Dropping it waits for the GPU too.
pub type ManagedBuffer<T> = Buffer<T, ManagedMemory>;

/// Where managed memory can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Location {
    /// In host memory.
    Host,
    /// On a GPU.
    Device(Device),
}

impl Location {
    pub(crate) fn raw(self) -> CUdevice {
        match self {
            Self::Host => -1,
            Self::Device(device) => device.as_raw(),
        }
    }
}

/// A hint about how managed memory will be used. It changes speed, never results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Advice {
    /// Whether each reader should get a copy of its own, which makes writes slow.
    ReadMostly(bool),
    /// Where the pages should stay, if anywhere.
    PreferredLocation(Option<Location>),
    /// Whether this processor should keep the pages mapped wherever they are.
    AccessedBy(Location, bool),
}

impl<T: Element> ManagedBuffer<T> {
    /// Allocates `len` elements, all bits zero. They start out on the host.
    ///
    /// # Errors
    /// [`Unsupported`](ErrorKind::Unsupported) where the host may not touch managed memory while kernels run, as
    /// on Windows and WSL: there, a guard could not be made safe.
    pub fn zeros(device: Device, len: usize) -> Result<Self> {
        initialise(Self::allocate(device, len)?, None)
    }

    /// Allocates a copy of `data`. It fails where [`zeros`](Self::zeros) does.
    pub fn from_slice(device: Device, data: &[T]) -> Result<Self> {
        initialise(Self::allocate(device, data.len())?, Some(data))
    }

    fn allocate(device: Device, len: usize) -> Result<Self> {
        if !device.properties().concurrent_managed_access()? {
            let message = format!("{device} lacks concurrent managed access: use a PinnedBuffer, or copies");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let (context, bytes) = (Context::primary(device)?.clone(), byte_len::<T>(len)?);
        let (mut address, mut backing): (u64, Backing) = (0, Backing::None);
        if bytes > 0 {
            let _current = context.enter()?;
            address = driver::memory::allocate_managed(bytes)
                .doing(|| format!("allocate {} of managed memory for {device}", Bytes(bytes)))?;
            backing = Backing::when_unused(|address| {
                // SAFETY: the memory is ours, and all work on it is complete by then.
                unsafe { driver::memory::free(address) }.doing(|| "free managed memory")
            });
        }
        let block = Block::new(address, bytes, Place::Managed, context, backing);
        block.count_as(Account::Managed);
        Ok(Self::new(block.share()))
    }
}

fn advise<T: Element>(view: View<'_, T, ManagedMemory>, advice: Advice) -> Result<()> {
    let (advise, location) = match advice {
        Advice::ReadMostly(true) => (CUmem_advise::CU_MEM_ADVISE_SET_READ_MOSTLY, Location::Host),
        Advice::ReadMostly(false) => (CUmem_advise::CU_MEM_ADVISE_UNSET_READ_MOSTLY, Location::Host),
        Advice::PreferredLocation(Some(at)) => (CUmem_advise::CU_MEM_ADVISE_SET_PREFERRED_LOCATION, at),
        Advice::PreferredLocation(None) => {
            (CUmem_advise::CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION, Location::Host)
        }
        Advice::AccessedBy(by, true) => (CUmem_advise::CU_MEM_ADVISE_SET_ACCESSED_BY, by),
        Advice::AccessedBy(by, false) => (CUmem_advise::CU_MEM_ADVISE_UNSET_ACCESSED_BY, by),
    };
    if view.is_empty() {
        return Ok(());
    }
    let _current = view.context().enter()?;
    driver::memory::advise(view.address(), view.region().bytes, advise, location.raw())
        .doing(|| format!("advise {advice:?}"))
}

macro_rules! advising {
    ($($type:ty),*) => {$(
        impl<T: Element> $type {
            /// Tells the driver how the pages of these elements will be used.
            pub fn advise(&self, advice: Advice) -> Result<()> {
                advise(self.as_view(), advice)
            }
        }
    )*};
}

advising!(ManagedBuffer<T>, View<'_, T, ManagedMemory>, ViewMut<'_, T, ManagedMemory>);
