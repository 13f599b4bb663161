//! Pools and buffers that two processes share.

use std::collections::BTreeMap;
use std::fmt;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr;
use std::sync::{Arc, Weak};

use cuspan_sys::driver::{
    CUmemAllocationHandleType, CUmemPoolPtrExportData, CUmemoryPool, CUpointer_attribute,
};
use parking_lot::{Condvar, Mutex};

use super::{Descriptor, Subject};
use crate::context::Context;
use crate::device::Device;
use crate::driver::{Doing, cu};
use crate::error::{Error, ErrorKind, Result};
use crate::memory::{Allocation, Backing, Block, Buffer, Element, MemoryPool, Place, RawPool};
use crate::{graph, order};

const BY_FILE: CUmemAllocationHandleType =
    CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

/// The exporting process, and its pool's serial number.
type PoolName = (u64, u64);

static POOLS: Mutex<BTreeMap<PoolName, Weak<RawPool>>> = Mutex::new(BTreeMap::new());
/// By their address in the exporter. An entry stays until the driver has closed the import.
static BUFFERS: Mutex<BTreeMap<(PoolName, u64), Weak<Allocation>>> = Mutex::new(BTreeMap::new());
static CLOSED: Condvar = Condvar::new();

/// Another process's pool, through which its buffers are imported. Nothing can be allocated from it.
#[derive(Clone)]
pub struct ImportedPool {
    raw: Arc<RawPool>,
    name: PoolName,
}

impl ImportedPool {
    /// Its GPU.
    pub fn device(&self) -> Device {
        self.raw.device()
    }
}

impl fmt::Debug for ImportedPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ImportedPool").field("device", &self.device()).finish_non_exhaustive()
    }
}

fn describe(pool: &MemoryPool) -> Result<Descriptor> {
    if !pool.options.shareable {
        return Err(Error::invalid("cannot export from this pool: make it with `PoolOptions::shareable`"));
    }
    Ok(Descriptor { pool: pool.serial as u64, ..Descriptor::blank(pool.device()) })
}

/// Describes a pool to another process. The file descriptor travels over a Unix socket, or is inherited.
pub fn export_pool(pool: &MemoryPool) -> Result<(Vec<u8>, OwnedFd)> {
    let descriptor = describe(pool)?;
    let mut file: i32 = -1;
    let _current = Context::primary(pool.device())?.enter()?;
    // SAFETY: the pool is live, and this kind of handle is an `int`.
    unsafe {
        cu!(cuMemPoolExportToShareableHandle_v11020((&raw mut file).cast(), pool.as_raw(), BY_FILE, 0))
    }
    .doing(|| format!("export a pool of {}", pool.device()))?;
    // SAFETY: the driver has opened the file for us alone.
    Ok((descriptor.to_bytes(Subject::Pool), unsafe { OwnedFd::from_raw_fd(file) }))
}

/// Opens another process's pool. Importing it again gives the same pool.
pub fn import_pool(descriptor: &[u8], file: BorrowedFd<'_>) -> Result<ImportedPool> {
    let (descriptor, device) = Descriptor::receive(descriptor, Subject::Pool)?;
    let name = (descriptor.process, descriptor.pool);
    let mut pools = POOLS.lock();
    pools.retain(|_, pool| pool.strong_count() > 0);
    if let Some(raw) = pools.get(&name).and_then(Weak::upgrade) {
        return Ok(ImportedPool { raw, name });
    }
    // The driver takes descriptor 0 for a null handle, and a copy is never 0.
    let file = file
        .try_clone_to_owned()
        .map_err(|error| Error::new(ErrorKind::Io, format!("cannot import the pool: {error}")))?;
    let handle = ptr::without_provenance_mut(file.as_raw_fd() as usize);
    // SAFETY: the file is open, the driver checks what it is, and `raw` is a valid place.
    let raw = RawPool::open(device, |raw| unsafe {
        cu!(cuMemPoolImportFromShareableHandle_v11020(raw, handle, BY_FILE, 0))
    })?;
    pools.insert(name, Arc::downgrade(&raw));
    Ok(ImportedPool { raw, name })
}

/// # Safety
/// The attribute must be a `T`.
unsafe fn attribute<T>(attribute: CUpointer_attribute, address: u64, mut value: T) -> Result<T> {
    // SAFETY: the caller's promise.
    unsafe { cu!(cuPointerGetAttribute_v4000((&raw mut value).cast(), attribute, address)) }
        .doing(|| "look at a shared buffer")?;
    Ok(value)
}

/// Waits for the work on a buffer from `pool`, and describes the buffer to another process.
///
/// # Safety
/// The buffer must live until every importer has dropped its own. The processes must order their work on it by other
/// means, so that neither touches it while the other writes.
pub unsafe fn export_buffer<T: Element>(pool: &MemoryPool, buffer: &Buffer<T>) -> Result<Vec<u8>> {
    graph::refuse_in_capture("export a buffer")?;
    let (address, element_size, len) = (buffer.address(), size_of::<T>() as u64, buffer.len() as u64);
    let mut descriptor = Descriptor { address, element_size, len, ..describe(pool)? };
    if !buffer.is_empty() {
        if buffer.allocation.tracked.is_closed() {
            return Err(order::Resource::refusal(&*buffer.allocation));
        }
        order::wait_unused(&buffer.allocation.tracked)?;
        let _current = buffer.context().enter()?;
        // SAFETY: these attributes are a pool's handle and an address.
        let (owner, start): (CUmemoryPool, u64) = unsafe {
            (
                attribute(
                    CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE,
                    address,
                    ptr::null_mut(),
                )?,
                attribute(CUpointer_attribute::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, address, 0)?,
            )
        };
        if owner != pool.as_raw() || start != address {
            return Err(Error::invalid("cannot export the buffer: it is no whole allocation of this pool"));
        }
        // The driver exports no buffer of a pool that has never been exported.
        export_pool(pool)?;
        let mut data = CUmemPoolPtrExportData::default();
        // SAFETY: the memory is live, and `data` is a valid place.
        unsafe { cu!(cuMemPoolExportPointer_v11020(&mut data, address)) }.doing(|| "export a buffer")?;
        descriptor.handle = data.reserved;
    }
    Ok(descriptor.to_bytes(Subject::Buffer))
}

/// Opens another process's buffer. Importing it again gives the same memory with the same ordering record, so work on
/// the two is ordered. Dropping the last one waits for that work, and the exporter may then free its own.
///
/// # Errors
/// If the descriptor is damaged, of a newer format, of another pool, or for another element size or length.
///
/// # Safety
/// The exporter must keep the buffer until this one is dropped. The processes must order their work on it by other
/// means, so that neither touches it while the other writes.
pub unsafe fn import_buffer<T: Element>(pool: &ImportedPool, descriptor: &[u8]) -> Result<Buffer<T>> {
    let (descriptor, device) = Descriptor::receive(descriptor, Subject::Buffer)?;
    let (bytes, context) = (descriptor.bytes_of::<T>()?, Context::primary(device)?);
    if (descriptor.process, descriptor.pool) != pool.name {
        return Err(Error::invalid("cannot import the buffer: it is of another pool"));
    }
    if bytes == 0 {
        return Ok(Buffer::new(Block::new(0, 0, Place::Device, context.clone(), Backing::None).share()));
    }
    let _current = context.enter()?;
    let allocation = open(pool, &descriptor, bytes, context)?;
    // SAFETY: this attribute is a size.
    let real: usize =
        unsafe { attribute(CUpointer_attribute::CU_POINTER_ATTRIBUTE_RANGE_SIZE, allocation.address(), 0) }?;
    if bytes > real || bytes != allocation.bytes {
        let real = real.min(allocation.bytes);
        return Err(Error::invalid(format!(
            "cannot import the buffer: it is said to have {bytes} bytes, but has {real}"
        )));
    }
    Ok(Buffer::new(allocation))
}

fn open(
    pool: &ImportedPool,
    descriptor: &Descriptor,
    bytes: usize,
    context: &Context,
) -> Result<Arc<Allocation>> {
    let name = (pool.name, descriptor.address);
    let mut buffers = BUFFERS.lock();
    while let Some(known) = buffers.get(&name) {
        match known.upgrade() {
            Some(allocation) => return Ok(allocation),
            None => CLOSED.wait(&mut buffers),
        }
    }
    let (mut address, mut data) = (0u64, CUmemPoolPtrExportData { reserved: descriptor.handle });
    // SAFETY: the pool is live, and both are valid places.
    unsafe { cu!(cuMemPoolImportPointer_v11020(&mut address, pool.raw.as_raw(), &mut data)) }
        .doing(|| "import a buffer")?;
    let pool = pool.clone();
    let close = move |block: Block| {
        // SAFETY: all work on the import is complete, and nothing else has it.
        let closed = block
            .wait_and_enter()
            .and_then(|_current| unsafe { cu!(cuMemFree_v3020(address)) }.doing(|| "close an import"));
        BUFFERS.lock().remove(&name);
        CLOSED.notify_all();
        drop(pool);
        closed
    };
    let allocation = Block {
        peer_mapped: true,
        ..Block::new(address, bytes, Place::Device, context.clone(), Backing::Other(Box::new(close)))
    }
    .share();
    buffers.insert(name, Arc::downgrade(&allocation));
    Ok(allocation)
}
