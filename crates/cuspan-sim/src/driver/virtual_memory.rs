//! Reserving addresses and mapping memory there. None of it is ordered with any stream.

use std::ops::Range;
use std::rc::Rc;

use cuspan_sys::driver::{
    CUmemAccess_flags as Access, CUmemAccessDesc, CUmemAllocationGranularity_flags,
    CUmemAllocationProp, CUmemAllocationType,
};

use super::{Handle, Sim};
use crate::api::{Out, list};
use crate::code::{self, Answer, refuse, require};
use crate::memory::{Allocation, GRAIN, Kind, Mapping, Physical};

fn require_grains(len: usize) -> Answer {
    require(len > 0 && len.is_multiple_of(GRAIN), code::INVALID_VALUE)
}

impl Sim {
    /// The reservation that has all of these addresses, and the indices of the mappings that they overlap.
    fn reservation(&self, address: usize, len: usize) -> Answer<(Rc<Allocation>, Range<usize>)> {
        require_grains(len)?;
        let is_right = |found: &&Rc<Allocation>| {
            found.kind == Kind::Reserved
                && found.holds(address, len)
                && address.is_multiple_of(GRAIN)
        };
        let found = self
            .space
            .find_live(address)
            .filter(is_right)
            .ok_or(code::INVALID_VALUE)?;
        let all = found.mappings.borrow();
        Ok((
            found.clone(),
            all.partition_point(|it| it.end() <= address)
                ..all.partition_point(|it| it.address < address + len),
        ))
    }

    fn drop_physical(&mut self, memory: Rc<Physical>) {
        if let Some(memory) = Rc::into_inner(memory) {
            self.gpus[memory.gpu].used -= memory.len;
        }
    }
}

pub(crate) fn granularity(
    sim: &mut Sim,
    out: Out<usize>,
    properties: &CUmemAllocationProp,
    which: CUmemAllocationGranularity_flags,
) -> Answer {
    sim.gpu_at(&properties.location)?;
    require(which.0 <= 1, code::INVALID_VALUE)?;
    out.set(GRAIN)
}

/// The reservation is for the memory of the current GPU. An address that is asked for is only a hint.
pub(crate) fn reserve(
    sim: &mut Sim,
    out: Out<u64>,
    len: usize,
    alignment: usize,
    _hint: usize,
    flags: u64,
) -> Answer {
    require_grains(len)?;
    require(
        flags == 0 && (alignment == 0 || alignment.is_power_of_two()),
        code::INVALID_VALUE,
    )?;
    let (_, gpu) = sim.current()?;
    let base = sim
        .space
        .reserve_addresses(len, alignment.max(GRAIN))
        .ok_or(code::OUT_OF_MEMORY)?;
    let (born, _) = sim.engine.on_host("cuMemAddressReserve");
    sim.space.settle(
        Allocation::new(base..base + len, Kind::Reserved, gpu, 0, born),
        sim.engine.horizon,
    );
    out.set(base as u64)
}

pub(crate) fn free(sim: &mut Sim, address: usize, len: usize) -> Answer {
    let (reservation, mappings) = sim.reservation(address, len)?;
    require(
        reservation.len == len && mappings.is_empty(),
        code::INVALID_VALUE,
    )?;
    sim.space.release_addresses(address);
    Ok(())
}

pub(crate) fn create(
    sim: &mut Sim,
    out: Out<u64>,
    len: usize,
    properties: &CUmemAllocationProp,
    flags: u64,
) -> Answer {
    require_grains(len)?;
    require(
        flags == 0 && properties.type_ == CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
        code::INVALID_VALUE,
    )?;
    if properties.requestedHandleTypes.0 != 0 {
        return Err(refuse("cuMemCreate with a shareable handle type"));
    }
    let gpu = sim.gpu_at(&properties.location)?;
    require(
        len <= sim.machine.memory - sim.gpus[gpu].used,
        code::OUT_OF_MEMORY,
    )?;
    let (memory, handle) = (
        Physical::new(gpu, len).ok_or(code::OUT_OF_MEMORY)?,
        sim.new_handle(),
    );
    sim.gpus[gpu].used += len;
    sim.physical.insert(handle, Rc::new(memory));
    out.set(handle as u64)
}

pub(crate) fn release(sim: &mut Sim, handle: Handle) -> Answer {
    sim.physical
        .take(handle)
        .map(|memory| sim.drop_physical(memory))
}

pub(crate) fn map(
    sim: &mut Sim,
    address: usize,
    len: usize,
    offset: usize,
    handle: Handle,
    flags: u64,
) -> Answer {
    let (reservation, overlapped) = sim.reservation(address, len)?;
    let memory = sim.physical.find(handle)?.clone();
    require(flags == 0 && overlapped.is_empty(), code::INVALID_VALUE)?;
    require(offset == 0 && len == memory.len, code::NOT_SUPPORTED)?;
    if memory.gpu != reservation.gpu {
        return Err(refuse(
            "cuMemMap of another GPU's memory than the one that was current at cuMemAddressReserve",
        ));
    }
    // SAFETY: the addresses are part of the reservation, and not mapped.
    let mapping = unsafe { Mapping::new(address, memory) }.ok_or(code::OUT_OF_MEMORY)?;
    if !mapping.memory.has_been_mapped.replace(true) {
        reservation
            .unwritten
            .borrow_mut()
            .add(address..address + len);
    }
    reservation
        .mappings
        .borrow_mut()
        .insert(overlapped.start, mapping);
    Ok(())
}

pub(crate) fn unmap(sim: &mut Sim, address: usize, len: usize) -> Answer {
    let (reservation, indices) = sim.reservation(address, len)?;
    let mut mappings = reservation.mappings.borrow_mut();
    let is_inside =
        |mapping: &Mapping| address <= mapping.address && mapping.end() <= address + len;
    require(
        mappings[indices.clone()].iter().all(is_inside),
        code::INVALID_VALUE,
    )?;
    let (unmap, point) = sim.engine.on_host("cuMemUnmap");
    reservation.check_unused(address..address + len, &unmap, &point);
    reservation
        .unwritten
        .borrow_mut()
        .remove(&(address..address + len));
    mappings
        .drain(indices)
        .for_each(|mapping| sim.drop_physical(mapping.remove()));
    Ok(())
}

pub(crate) unsafe fn set_access(
    sim: &mut Sim,
    address: usize,
    len: usize,
    changes: *const CUmemAccessDesc,
    count: usize,
) -> Answer {
    let (reservation, indices) = sim.reservation(address, len)?;
    let is_inside =
        |mapping: &&Mapping| address <= mapping.address && mapping.end() <= address + len;
    let covered: usize = reservation.mappings.borrow()[indices.clone()]
        .iter()
        .filter(is_inside)
        .map(|it| it.memory.len)
        .sum();
    require(covered == len, code::INVALID_VALUE)?;
    // SAFETY: the program gives `count` entries.
    for change in unsafe { list(changes, count) }? {
        let (gpu, owner) = (sim.gpu_at(&change.location)?, reservation.gpu);
        let grants = match change.flags {
            Access::CU_MEM_ACCESS_FLAGS_PROT_READWRITE => true,
            Access::CU_MEM_ACCESS_FLAGS_PROT_NONE => false,
            _ => return Err(refuse("cuMemSetAccess for reading only")),
        };
        if grants && gpu != owner {
            require(sim.machine.can_peer(gpu, owner), code::INVALID_DEVICE)?;
            sim.require_room_for_link(gpu, owner)?;
        }
        for mapping in &mut reservation.mappings.borrow_mut()[indices.clone()] {
            let since = mapping.grants.remove(&gpu).unwrap_or(sim.engine.now);
            mapping.grants.extend(grants.then_some((gpu, since)));
        }
    }
    Ok(())
}
