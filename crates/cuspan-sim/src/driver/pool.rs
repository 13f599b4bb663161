//! Memory pools and stream-ordered allocation.

use std::ffi::c_void;

use cuspan_sys::driver::{
    CUmemAccess_flags as Access, CUmemAccessDesc, CUmemAllocationType, CUmemLocation,
    CUmemLocationType, CUmemPool_attribute as Attribute, CUmemPoolProps, CUmemoryPool,
};

use super::{Handle, Sim};
use crate::api::{Out, list};
use crate::checker::{Mark, Point, Stamp};
use crate::code::{self, Answer, refuse, require};
use crate::engine::Work;
use crate::finding::{FindingKind, report};
use crate::memory::{Allocation, Kind, Pool};

const FIRST_HANDLE: Handle = 0x10_0000;
const GRANULE: usize = 512;

impl Sim {
    fn pool(&mut self, handle: Handle) -> Answer<(u64, &mut Pool)> {
        let found = self
            .pools
            .iter_mut()
            .find(|(_, pool)| pool.handle == Some(handle));
        found.map(|(id, pool)| (*id, pool)).ok_or_else(|| {
            report(
                FindingKind::BadHandle,
                format!("pool {handle:#x} was destroyed, or never created"),
            );
            code::INVALID_VALUE
        })
    }

    /// A new pool gets the lowest free handle, so a destroyed pool's is used again, as on hardware.
    fn new_pool(&mut self, gpu: usize) -> Answer<Handle> {
        require(self.machine.pools, code::NOT_SUPPORTED)?;
        let unused = |handle: &Handle| self.pools.values().all(|pool| pool.handle != Some(*handle));
        let handle = (FIRST_HANDLE..)
            .step_by(16)
            .find(unused)
            .ok_or(code::OUT_OF_MEMORY)?;
        let id = self.new_handle() as u64;
        self.pools.insert(id, Pool::new(handle, gpu));
        Ok(handle)
    }

    fn default_pool(&mut self, gpu: usize) -> Answer<Handle> {
        let existing = self
            .pools
            .values()
            .find(|pool| pool.is_default && pool.gpu == gpu);
        if let Some(handle) = existing.and_then(|pool| pool.handle) {
            return Ok(handle);
        }
        let handle = self.new_pool(gpu)?;
        self.pool(handle)?.1.is_default = true;
        Ok(handle)
    }

    /// Destroying it makes the default pool current again.
    fn current_pool(&mut self, gpu: usize) -> Answer<Handle> {
        let chosen = self.gpus[gpu]
            .pool
            .and_then(|id| self.pools.get(&id)?.handle);
        chosen.map_or_else(|| self.default_pool(gpu), Ok)
    }

    /// The GPU of a kind of pool that is named as in CUDA 13.
    fn gpu_of_kind(&self, location: &CUmemLocation, kind: CUmemAllocationType) -> Answer<i32> {
        if kind != CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED {
            return Err(refuse("a managed pool"));
        }
        self.gpu_at(location).map(|gpu| gpu as i32)
    }

    pub(super) fn gpu_at(&self, location: &CUmemLocation) -> Answer<usize> {
        if location.type_ != CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE {
            return Err(refuse("a location of memory that is no device"));
        }
        // SAFETY: a device location holds an ordinal.
        self.gpu(unsafe { location.__bindgen_anon_1.id })
    }

    fn trim(&mut self, id: u64, keep: usize, over: impl Fn(&Mark) -> bool + Copy) {
        let Some(pool) = self.pools.get_mut(&id) else {
            return;
        };
        let gpu = &mut self.gpus[pool.gpu];
        pool.shed(keep, over, |base, size| {
            self.space.release(base);
            gpu.used -= size;
        });
        if pool.handle.is_none() && pool.reserved.current == 0 {
            self.pools.remove(&id);
        }
    }

    pub(crate) fn trim_pools_to_thresholds(&mut self) {
        let over = self
            .pools
            .iter()
            .filter(|(_, pool)| pool.reserved.current > pool.threshold);
        for (id, threshold) in over
            .map(|(id, pool)| (*id, pool.threshold))
            .collect::<Vec<_>>()
        {
            self.trim(id, threshold, self.is_synced());
        }
    }

    /// Tells whether a sync has covered a free. A pool gives back no memory before that.
    fn is_synced(&self) -> impl Fn(&Mark) -> bool + Copy + use<> {
        // A context's sync leaves out the streams that a query has shown to be complete.
        let last_context_sync = self.last_context_sync;
        move |free| {
            free.lane.synced.get() >= free.number
                || (free.is_seen() && free.number <= last_context_sync)
        }
    }

    fn grow_pool(&mut self, handle: Handle, size: usize) -> Option<usize> {
        let (_, pool) = self.pool(handle).ok()?;
        let room = pool
            .max_size
            .map_or(usize::MAX, |max| max - pool.reserved.current);
        let gpu = pool.gpu;
        let base = (size <= room).then(|| self.reserve(gpu, size))??;
        self.pool(handle).ok()?.1.grow(base, size);
        Some(base)
    }

    fn block_for(&mut self, handle: Handle, len: usize, tail: &Point) -> Option<usize> {
        let size = len.checked_next_multiple_of(GRANULE)?;
        let reused = self.pool(handle).ok()?.1.reuse(size, tail);
        reused.or_else(|| self.grow_pool(handle, size)).or_else(|| {
            // A real pool would piece the block together from what has been freed.
            let (id, frees) = self
                .pool(handle)
                .map(|(id, pool)| (id, pool.frees()))
                .ok()?;
            self.advance(frees);
            self.trim(id, 0, Mark::is_done);
            self.grow_pool(handle, size)
        })
    }

    fn allocate_in_order(
        &mut self,
        what: &'static str,
        len: usize,
        handle: Handle,
        stream: Handle,
    ) -> Answer<u64> {
        if self.is_captured(stream)? {
            return Err(refuse(format!("{what} in a capture")));
        }
        self.require_no_strict_capture()?;
        let machine = self.machine;
        let (_, pool) = self.pool(handle)?;
        if len == 0 {
            return Ok(0);
        }
        require(
            pool.grants
                .keys()
                .all(|peer| machine.can_peer(*peer, pool.gpu)),
            code::OUT_OF_MEMORY,
        )?;
        let point = self.enqueue(stream, what, Work::Nothing, None)?;
        let base = self
            .block_for(handle, len, &point)
            .ok_or(code::OUT_OF_MEMORY)?;
        let (id, pool) = self.pool(handle)?;
        pool.used.add(len);
        let born = Stamp {
            mark: point.mark,
            what,
        };
        let allocation = Allocation::new(base..base + len, Kind::Pooled(id), pool.gpu, 0, born);
        self.space.settle(allocation, self.engine.horizon);
        Ok(base as u64)
    }
}

pub(crate) fn allocate(sim: &mut Sim, out: Out<u64>, len: usize, stream: Handle) -> Answer {
    let gpu = sim.stream(stream)?.gpu;
    let pool = sim.current_pool(gpu)?;
    out.set(sim.allocate_in_order("cuMemAllocAsync", len, pool, stream)?)
}

pub(crate) fn allocate_from(
    sim: &mut Sim,
    out: Out<u64>,
    len: usize,
    pool: Handle,
    stream: Handle,
) -> Answer {
    out.set(sim.allocate_in_order("cuMemAllocFromPoolAsync", len, pool, stream)?)
}

pub(crate) fn default(sim: &mut Sim, out: Out<CUmemoryPool>, device: i32) -> Answer {
    out.set(sim.default_pool(sim.gpu(device)?)? as _)
}

pub(crate) fn current(sim: &mut Sim, out: Out<CUmemoryPool>, device: i32) -> Answer {
    out.set(sim.current_pool(sim.gpu(device)?)? as _)
}

pub(crate) fn set_current(sim: &mut Sim, device: i32, handle: Handle) -> Answer {
    let gpu = sim.gpu(device)?;
    require(handle != 0, code::INVALID_VALUE)?;
    let (id, pool) = sim.pool(handle)?;
    require(pool.gpu == gpu, code::INVALID_VALUE).map(|()| sim.gpus[gpu].pool = Some(id))
}

pub(crate) fn default_at(
    sim: &mut Sim,
    out: Out<CUmemoryPool>,
    location: &CUmemLocation,
    kind: CUmemAllocationType,
) -> Answer {
    sim.gpu_of_kind(location, kind)
        .and_then(|device| default(sim, out, device))
}

pub(crate) fn current_at(
    sim: &mut Sim,
    out: Out<CUmemoryPool>,
    location: &CUmemLocation,
    kind: CUmemAllocationType,
) -> Answer {
    sim.gpu_of_kind(location, kind)
        .and_then(|device| current(sim, out, device))
}

pub(crate) fn create(sim: &mut Sim, out: Out<CUmemoryPool>, properties: &CUmemPoolProps) -> Answer {
    require(
        properties.allocType == CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
        code::INVALID_VALUE,
    )?;
    if properties.handleTypes.0 != 0 {
        return Err(refuse("cuMemPoolCreate with a shareable handle type"));
    }
    let handle = sim.new_pool(sim.gpu_at(&properties.location)?)?;
    let max_size = properties
        .maxSize
        .checked_next_multiple_of(GRANULE)
        .filter(|max| *max > 0);
    sim.pool(handle)?.1.max_size = max_size;
    out.set(handle as _)
}

pub(crate) fn destroy(sim: &mut Sim, handle: Handle) -> Answer {
    let (id, pool) = sim.pool(handle)?;
    require(!pool.is_default, code::INVALID_VALUE)?;
    (pool.handle, pool.threshold) = (None, 0);
    let is_synced = sim.is_synced();
    if sim.pools[&id].has_free_that_is_not(is_synced) {
        let message = "a pool is destroyed before the host has synchronized with its frees, on \
                       which NVIDIA's driver corrupts its heap: sync their streams first";
        report(FindingKind::FreeRace, message.into());
    }
    sim.trim(id, 0, is_synced);
    Ok(())
}

/// Memory counts as free only once the host has waited for its free.
pub(crate) fn trim_to(sim: &mut Sim, handle: Handle, keep: usize) -> Answer {
    let (id, _) = sim.pool(handle)?;
    let is_synced = sim.is_synced();
    sim.trim(id, keep, is_synced);
    Ok(())
}

fn counter(pool: &mut Pool, attribute: Attribute) -> Answer<&mut usize> {
    Ok(match attribute {
        Attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => &mut pool.threshold,
        Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT => &mut pool.reserved.current,
        Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH => &mut pool.reserved.high,
        Attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT => &mut pool.used.current,
        Attribute::CU_MEMPOOL_ATTR_USED_MEM_HIGH => &mut pool.used.high,
        _ => return Err(refuse(format!("pool attribute {}", attribute.0))),
    })
}

pub(crate) unsafe fn attribute(
    sim: &mut Sim,
    handle: Handle,
    which: Attribute,
    out: Out<c_void>,
) -> Answer {
    let value = *counter(sim.pool(handle)?.1, which)?;
    // SAFETY: each of these attributes is a 64-bit number.
    unsafe { out.cast() }.set(value)
}

pub(crate) unsafe fn set_attribute(
    sim: &mut Sim,
    handle: Handle,
    which: Attribute,
    value: *mut c_void,
) -> Answer {
    let (_, pool) = sim.pool(handle)?;
    // No pool here makes a stream wait for a free, so that may be turned off.
    let by_waiting = Attribute::CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES;
    // SAFETY: this attribute is an `int`.
    if which == by_waiting && unsafe { value.cast::<i32>().as_ref() } == Some(&0) {
        return Ok(());
    }
    counter(pool, which)?;
    // SAFETY: each of these attributes is a 64-bit number.
    match (which, unsafe { value.cast::<usize>().as_ref() }) {
        (Attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, Some(threshold)) => {
            pool.threshold = *threshold
        }
        (Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, Some(0)) => {
            pool.reserved.high = pool.reserved.current
        }
        (Attribute::CU_MEMPOOL_ATTR_USED_MEM_HIGH, Some(0)) => pool.used.high = pool.used.current,
        _ => return Err(code::INVALID_VALUE),
    }
    Ok(())
}

fn change_access(sim: &mut Sim, handle: Handle, change: &CUmemAccessDesc) -> Answer {
    let (gpu, now) = (sim.gpu_at(&change.location)?, sim.engine.now);
    let (_, pool) = sim.pool(handle)?;
    let (owner, fresh) = (pool.gpu, pool.reserved.current == 0);
    match change.flags {
        Access::CU_MEM_ACCESS_FLAGS_PROT_READWRITE if gpu == owner => {}
        Access::CU_MEM_ACCESS_FLAGS_PROT_READWRITE => {
            // A pool without memory takes an incapable peer, and then fails its next allocation.
            require(
                fresh || sim.machine.can_peer(gpu, owner),
                code::INVALID_DEVICE,
            )?;
            sim.require_room_for_link(gpu, owner)?;
            sim.pool(handle)?.1.grants.entry(gpu).or_insert(now);
        }
        _ if gpu == owner => return Err(code::INVALID_DEVICE),
        Access::CU_MEM_ACCESS_FLAGS_PROT_NONE => _ = pool.grants.remove(&gpu),
        _ => return Err(refuse("cuMemPoolSetAccess for reading only")),
    }
    Ok(())
}

/// One bad entry fails the whole call, and changes nothing.
pub(crate) unsafe fn set_access(
    sim: &mut Sim,
    handle: Handle,
    changes: *const CUmemAccessDesc,
    count: usize,
) -> Answer {
    let before = sim.pool(handle)?.1.grants.clone();
    // SAFETY: the program gives `count` entries.
    let changes = unsafe { list(changes, count) }?;
    let answer = changes
        .iter()
        .try_for_each(|change| change_access(sim, handle, change));
    if answer.is_err() {
        sim.pool(handle)?.1.grants = before;
    }
    answer
}

pub(crate) fn access(
    sim: &mut Sim,
    out: Out<Access>,
    handle: Handle,
    location: &CUmemLocation,
) -> Answer {
    let gpu = sim.gpu_at(location)?;
    let (_, pool) = sim.pool(handle)?;
    let granted = gpu == pool.gpu || pool.grants.contains_key(&gpu);
    out.set(if granted {
        Access::CU_MEM_ACCESS_FLAGS_PROT_READWRITE
    } else {
        Access::CU_MEM_ACCESS_FLAGS_PROT_NONE
    })
}
