//! Allocating and freeing, pools aside.

use std::ffi::c_void;
use std::ops::Range;
use std::rc::Rc;

use super::{Handle, Locked, Sim, context};
use crate::api::Out;
use crate::checker::{Point, Stamp};
use crate::code::{self, Answer, refuse, require};
use crate::engine::Work;
use crate::finding::{FindingKind, report, report_after};
use crate::memory::{Allocation, Kind};

/// Portable, mapped and write-combined. With unified addressing none changes what a program can do.
const HOST_FLAGS: u32 = 7;
const REGISTER_FLAGS: u32 = 3;
const PITCH_STEP: usize = 512;

impl Sim {
    /// Takes `size` bytes of a GPU's memory as a new block.
    pub(super) fn reserve(&mut self, gpu: usize, size: usize) -> Option<usize> {
        let fits = size <= self.machine.memory - self.gpus[gpu].used;
        let base = fits.then(|| self.space.reserve(size))??;
        self.gpus[gpu].used += size;
        Some(base)
    }

    /// Makes the memory at `base` an allocation of the current context, usable at once.
    pub(super) fn adopt(
        &mut self,
        what: &'static str,
        kind: Kind,
        base: usize,
        len: usize,
    ) -> Answer<usize> {
        self.adopt_in(self.current()?, what, kind, base..base + len);
        Ok(base)
    }

    pub(super) fn adopt_in(
        &mut self,
        (context, gpu): (Handle, usize),
        what: &'static str,
        kind: Kind,
        bytes: Range<usize>,
    ) {
        let (born, _) = self.engine.on_host(what);
        self.space.settle(
            Allocation::new(bytes, kind, gpu, context, born),
            self.engine.horizon,
        );
    }

    pub(super) fn allocate(&mut self, what: &'static str, kind: Kind, len: usize) -> Answer<usize> {
        let (_, gpu) = self.current()?;
        require(len > 0, code::INVALID_VALUE)?;
        let base = match kind {
            Kind::Plain => self.reserve(gpu, len),
            // The host is as large as all its GPUs, and no smaller than a common server.
            _ if len > (self.machine.memory * self.gpus.len()).max(64 << 30) => None,
            _ => self.space.reserve(len),
        };
        self.adopt(what, kind, base.ok_or(code::OUT_OF_MEMORY)?, len)
    }

    /// The allocation that a free names, if it is of a kind that this free takes.
    fn to_free(
        &self,
        what: &str,
        address: usize,
        takes: fn(Kind) -> bool,
    ) -> Answer<Rc<Allocation>> {
        let found = self
            .space
            .find(address)
            .filter(|found| found.base == address && takes(found.kind));
        match found.map(|found| (found, found.freed.get())) {
            Some((found, None)) => return Ok(found.clone()),
            Some((found, Some(first))) => {
                report_after(
                    FindingKind::UseAfterFree,
                    format!("{what} frees {found} again, after {first}"),
                    Some(first),
                );
            }
            None => report(
                FindingKind::BadHandle,
                format!("{what} of {address:#x}, which is not its to free"),
            ),
        }
        Err(code::INVALID_VALUE)
    }

    /// Notes that a free has been called. Pool memory can be handed out again from here on.
    fn begin_free(&mut self, allocation: &Allocation, free: &Stamp) {
        allocation.freed.get_or_init(|| free.clone());
        if let Kind::Pooled(id) = allocation.kind
            && let Some(pool) = self.pools.get_mut(&id)
        {
            pool.take_back(allocation.base, allocation.len, free.mark.clone());
        }
    }

    /// Runs a free.
    pub(crate) fn end_allocation(&mut self, allocation: &Allocation, free: &Stamp, point: &Point) {
        allocation.end(free, point);
        match allocation.kind {
            Kind::Pooled(_) => return,
            Kind::Plain => self.gpus[allocation.gpu].used -= allocation.len,
            _ => {}
        }
        self.space.release(allocation.base);
    }

    pub(super) fn free_on_host(&mut self, what: &'static str, allocation: &Allocation) {
        let (free, point) = self.engine.on_host(what);
        self.begin_free(allocation, &free);
        self.end_allocation(allocation, &free, &point);
    }
}

/// Waits for the allocation's own context, and not at all for pool memory, which has none. For plain memory it waits for
/// the linked contexts too, which orders nothing.
fn wait_and_free(
    sim: &mut Locked,
    what: &'static str,
    address: usize,
    takes: fn(Kind) -> bool,
) -> Answer {
    if address == 0 {
        return Ok(());
    }
    let (owner, kind) = sim
        .to_free(what, address, takes)
        .map(|found| (found.context, found.kind))?;
    if kind == Kind::Plain {
        let tails: Vec<Point> = sim
            .linked_with(owner)
            .into_iter()
            .flat_map(|peer| sim.tails(peer))
            .collect();
        context::while_locked(sim, owner, |sim| crate::engine::finish(sim, &tails))?;
    }
    if owner != 0 {
        context::while_locked(sim, owner, |sim| context::wait_for(sim, owner))?;
    }
    let allocation = sim.to_free(what, address, takes)?;
    sim.free_on_host(what, &allocation);
    Ok(())
}

pub(crate) fn info(sim: &mut Sim, free: Option<Out<usize>>, total: Option<Out<usize>>) -> Answer {
    let (_, gpu) = sim.current()?;
    free.map_or(Ok(()), |out| {
        out.set(sim.machine.memory - sim.gpus[gpu].used)
    })?;
    total.map_or(Ok(()), |out| out.set(sim.machine.memory))
}

pub(crate) fn allocate(sim: &mut Locked, out: Out<u64>, len: usize) -> Answer {
    let allocated = sim.allocate("cuMemAlloc", Kind::Plain, len);
    if allocated == Err(code::OUT_OF_MEMORY) {
        // The real driver sometimes waits, to get back memory of its own.
        let (context, _) = sim.current()?;
        context::wait_unordered(sim, context)?;
    }
    let address = allocated?;
    sim.note_plain_allocation(address, len)?;
    out.set(address as u64)
}

pub(crate) fn allocate_pitched(
    sim: &mut Locked,
    out: Out<u64>,
    pitch: Out<usize>,
    width: usize,
    height: usize,
    element: u32,
) -> Answer {
    require([4, 8, 16].contains(&element), code::INVALID_VALUE)?;
    let row = width
        .checked_next_multiple_of(PITCH_STEP)
        .ok_or(code::OUT_OF_MEMORY)?;
    allocate(
        sim,
        out,
        row.checked_mul(height).ok_or(code::OUT_OF_MEMORY)?,
    )
    .and_then(|()| pitch.set(row))
}

pub(crate) fn free(sim: &mut Locked, address: usize) -> Answer {
    wait_and_free(sim, "cuMemFree", address, Kind::is_device_allocation)
}

pub(crate) fn free_async(sim: &mut Sim, address: usize, stream: Handle) -> Answer {
    let what = "cuMemFreeAsync";
    require(sim.machine.pools, code::NOT_SUPPORTED)?;
    let captured = sim.is_captured(stream)?;
    if address == 0 {
        return Ok(());
    }
    require(!captured, code::INVALID_VALUE)?;
    sim.require_no_strict_capture()?;
    let allocation = sim.to_free(what, address, |kind| {
        matches!(kind, Kind::Plain | Kind::Pooled(_))
    })?;
    let Point { mark, .. } = sim.enqueue(stream, what, Work::Free(allocation.clone()), None)?;
    sim.begin_free(&allocation, &Stamp { mark, what });
    Ok(())
}

pub(crate) fn allocate_pinned(
    sim: &mut Sim,
    out: Out<*mut c_void>,
    len: usize,
    flags: u32,
) -> Answer {
    require(flags <= HOST_FLAGS, code::INVALID_VALUE)?;
    if len == 0 {
        return sim.current().and_then(|_| out.set(std::ptr::null_mut()));
    }
    out.set(sim.allocate("cuMemHostAlloc", Kind::Pinned, len)? as _)
}

pub(crate) fn allocate_plainly_pinned(sim: &mut Sim, out: Out<*mut c_void>, len: usize) -> Answer {
    allocate_pinned(sim, out, len, 0)
}

pub(crate) fn free_pinned(sim: &mut Locked, address: usize) -> Answer {
    wait_and_free(sim, "cuMemFreeHost", address, |kind| kind == Kind::Pinned)
}

pub(crate) fn register(sim: &mut Sim, address: usize, len: usize, flags: u32) -> Answer {
    sim.current()?;
    require(sim.machine.host_register, code::NOT_SUPPORTED)?;
    if flags > REGISTER_FLAGS {
        return Err(refuse(format!("cuMemHostRegister with flags {flags:#x}")));
    }
    let end = address
        .checked_add(len)
        .filter(|_| address != 0 && len != 0)
        .ok_or(code::INVALID_VALUE)?;
    match sim.space.overlap(address..end).map(|other| other.kind) {
        None => sim
            .adopt("cuMemHostRegister", Kind::Registered, address, len)
            .map(drop),
        Some(Kind::Registered) => Err(code::HOST_MEMORY_ALREADY_REGISTERED),
        Some(_) => Err(code::INVALID_VALUE),
    }
}

pub(crate) fn unregister(sim: &mut Locked, address: usize) -> Answer {
    sim.space
        .find_live(address)
        .ok_or(code::HOST_MEMORY_NOT_REGISTERED)?;
    wait_and_free(sim, "cuMemHostUnregister", address, |kind| {
        kind == Kind::Registered
    })
}

pub(crate) fn device_pointer(sim: &mut Sim, out: Out<u64>, address: usize, flags: u32) -> Answer {
    sim.current()?;
    let pinned = sim
        .space
        .find_live(address)
        .is_some_and(|found| found.kind.is_on_host());
    require(pinned && flags == 0, code::INVALID_VALUE)?;
    out.set(address as u64)
}
