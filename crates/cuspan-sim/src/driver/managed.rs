//! Managed memory. It never migrates here; advice and prefetches are checked and can be read back.

use std::ffi::c_void;

use cuspan_sys::driver::{
    CUmem_advise as Advise, CUmem_range_attribute as Attribute, CUmemLocation,
    CUmemLocationType as Place,
};

use super::stream::Role;
use super::{Handle, Sim};
use crate::api::Out;
use crate::code::{self, Answer, refuse, require};
use crate::engine::Work;
use crate::memory::{Advice, Allocation, Kind};

const ATTACH_GLOBAL: u32 = 1;
const ATTACH_HOST: u32 = 2;
const ATTACH_SINGLE: u32 = 4;
const PAGE: usize = 4096;
const HOST: i32 = -1;
const NOWHERE: i32 = -2;

impl Sim {
    fn with_pages<T>(
        &self,
        address: usize,
        len: usize,
        visit: impl FnOnce(&mut [Advice]) -> T,
    ) -> Answer<T> {
        let found = self.space.find_live(address);
        let found = found
            .filter(|found| found.kind == Kind::Managed && len > 0 && found.holds(address, len));
        let found = found.ok_or(code::INVALID_VALUE)?;
        let mut pages = found.advice.borrow_mut();
        pages.resize(found.len.div_ceil(PAGE), Advice::default());
        let offset = address - found.base;
        Ok(visit(
            &mut pages[offset / PAGE..(offset + len).div_ceil(PAGE)],
        ))
    }

    /// With concurrent access, an attachment is only a hint. `most` is the highest flag that the call takes.
    fn check_attachment(&self, what: &str, flags: u32, most: u32) -> Answer {
        require(
            flags.is_power_of_two() && flags <= most,
            code::INVALID_VALUE,
        )?;
        if flags != ATTACH_GLOBAL && !self.machine.concurrent_managed {
            return Err(refuse(format!(
                "{what} without CU_MEM_ATTACH_GLOBAL, on a machine with `managed=off`"
            )));
        }
        Ok(())
    }

    fn require_location(&self, location: i32) -> Answer {
        let valid = location == HOST || self.gpu(location).is_ok();
        require(
            valid && self.machine.concurrent_managed,
            code::INVALID_DEVICE,
        )
    }
}

fn bit(location: i32) -> u32 {
    1 << (location - HOST)
}

fn kind_of(location: Option<i32>) -> Place {
    match location {
        None => Place::CU_MEM_LOCATION_TYPE_INVALID,
        Some(HOST) => Place::CU_MEM_LOCATION_TYPE_HOST,
        Some(_) => Place::CU_MEM_LOCATION_TYPE_DEVICE,
    }
}

/// What the older calls would name it by. The host has one NUMA node.
fn ordinal_of(location: &CUmemLocation) -> Answer<i32> {
    // SAFETY: any bits are a number.
    match (location.type_, unsafe { location.__bindgen_anon_1.id }) {
        (Place::CU_MEM_LOCATION_TYPE_DEVICE, HOST) => Ok(NOWHERE),
        (Place::CU_MEM_LOCATION_TYPE_DEVICE, ordinal) => Ok(ordinal),
        (Place::CU_MEM_LOCATION_TYPE_HOST | Place::CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT, _)
        | (Place::CU_MEM_LOCATION_TYPE_HOST_NUMA, 0) => Ok(HOST),
        _ => Err(code::INVALID_VALUE),
    }
}

pub(crate) fn allocate(sim: &mut Sim, out: Out<u64>, len: usize, flags: u32) -> Answer {
    sim.check_attachment("cuMemAllocManaged", flags, ATTACH_HOST)?;
    out.set(sim.allocate("cuMemAllocManaged", Kind::Managed, len)? as u64)
}

pub(crate) fn prefetch(
    sim: &mut Sim,
    address: usize,
    len: usize,
    location: i32,
    stream: Handle,
) -> Answer {
    fetch(
        sim,
        address,
        len,
        (location, kind_of(Some(location))),
        stream,
    )
}

pub(crate) fn prefetch_to(
    sim: &mut Sim,
    address: usize,
    len: usize,
    location: CUmemLocation,
    flags: u32,
    stream: Handle,
) -> Answer {
    require(flags == 0, code::INVALID_VALUE)?;
    fetch(
        sim,
        address,
        len,
        (ordinal_of(&location)?, location.type_),
        stream,
    )
}

fn fetch(
    sim: &mut Sim,
    address: usize,
    len: usize,
    target: (i32, Place),
    stream: Handle,
) -> Answer {
    sim.require_location(target.0)?;
    sim.with_pages(address, len, |_| ())?;
    sim.enqueue(stream, "cuMemPrefetchAsync", Work::Nothing, None)?;
    sim.with_pages(address, len, |pages| {
        pages
            .iter_mut()
            .for_each(|page| page.prefetched = Some(target))
    })
}

/// It takes only a whole allocation.
pub(crate) fn attach(
    sim: &mut Sim,
    stream: Handle,
    address: usize,
    len: usize,
    flags: u32,
) -> Answer {
    const WHAT: &str = "cuStreamAttachMemAsync";
    sim.check_attachment(WHAT, flags, ATTACH_SINGLE)?;
    let is_whole = |found: &Allocation| {
        found.kind == Kind::Managed && found.base == address && [0, found.len].contains(&len)
    };
    require(
        sim.space
            .find_live(address)
            .is_some_and(|found| is_whole(found)),
        code::INVALID_VALUE,
    )?;
    require(
        flags != ATTACH_SINGLE || sim.stream(stream)?.role != Role::Legacy,
        code::INVALID_VALUE,
    )?;
    sim.enqueue(stream, WHAT, Work::Nothing, None).map(drop)
}

pub(crate) fn advise_for(
    sim: &mut Sim,
    address: usize,
    len: usize,
    advice: Advise,
    location: CUmemLocation,
) -> Answer {
    let is_node = [
        Place::CU_MEM_LOCATION_TYPE_HOST_NUMA,
        Place::CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT,
    ]
    .contains(&location.type_);
    let is_about_access = [
        Advise::CU_MEM_ADVISE_SET_ACCESSED_BY,
        Advise::CU_MEM_ADVISE_UNSET_ACCESSED_BY,
    ]
    .contains(&advice);
    require(
        location.type_ != Place::CU_MEM_LOCATION_TYPE_INVALID && !(is_node && is_about_access),
        code::INVALID_VALUE,
    )?;
    let ordinal: i32 = ordinal_of(&location).unwrap_or(NOWHERE);
    advise(sim, address, len, advice, ordinal).map_err(|code| {
        if sim.machine.concurrent_managed {
            code::INVALID_VALUE
        } else {
            code
        }
    })
}

pub(crate) fn advise(
    sim: &mut Sim,
    address: usize,
    len: usize,
    advice: Advise,
    location: i32,
) -> Answer {
    let (needs_location, change): (bool, fn(&mut Advice, i32)) = match advice {
        Advise::CU_MEM_ADVISE_SET_READ_MOSTLY => (false, |page, _| page.read_mostly = true),
        Advise::CU_MEM_ADVISE_UNSET_READ_MOSTLY => (false, |page, _| page.read_mostly = false),
        Advise::CU_MEM_ADVISE_SET_PREFERRED_LOCATION => {
            (true, |page, at| page.preferred = Some(at))
        }
        Advise::CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION => (false, |page, _| page.preferred = None),
        Advise::CU_MEM_ADVISE_SET_ACCESSED_BY => (true, |page, at| page.accessed_by |= bit(at)),
        Advise::CU_MEM_ADVISE_UNSET_ACCESSED_BY => (true, |page, at| page.accessed_by &= !bit(at)),
        _ => return Err(code::INVALID_VALUE),
    };
    if needs_location {
        sim.require_location(location)?;
    }
    sim.with_pages(address, len, |pages| {
        pages.iter_mut().for_each(|page| change(page, location))
    })
}

/// What all the pages have in common.
fn common(pages: &mut [Advice]) -> Advice {
    let both = |a: Advice, b: &Advice| Advice {
        read_mostly: a.read_mostly && b.read_mostly,
        preferred: a.preferred.filter(|_| a.preferred == b.preferred),
        prefetched: a.prefetched.filter(|_| a.prefetched == b.prefetched),
        accessed_by: a.accessed_by & b.accessed_by,
    };
    pages.iter().fold(pages[0], both)
}

pub(crate) unsafe fn attribute(
    sim: &mut Sim,
    out: *mut c_void,
    room: usize,
    which: Attribute,
    address: usize,
    len: usize,
) -> Answer {
    let advice = sim.with_pages(address, len, common)?;
    let is_list = which == Attribute::CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY;
    require(
        !out.is_null() && (room == 4 || is_list && room > 0 && room.is_multiple_of(4)),
        code::INVALID_VALUE,
    )?;
    let prefetched: Option<i32> = advice.prefetched.map(|(ordinal, _)| ordinal);
    let values: Vec<i32> = match which {
        Attribute::CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY => vec![advice.read_mostly.into()],
        Attribute::CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION
        | Attribute::CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID => {
            advice.preferred.into_iter().collect()
        }
        Attribute::CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION => {
            prefetched.into_iter().collect()
        }
        Attribute::CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE => {
            vec![kind_of(advice.preferred).0 as i32]
        }
        Attribute::CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE => {
            vec![advice.prefetched.map_or(kind_of(None), |(_, kind)| kind).0 as i32]
        }
        Attribute::CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID => {
            let id = |(ordinal, kind): (i32, Place)| {
                if kind == kind_of(Some(ordinal)) {
                    ordinal
                } else {
                    0
                }
            };
            advice.prefetched.map(id).into_iter().collect()
        }
        _ if is_list => (HOST..sim.gpus.len() as i32)
            .filter(|at| advice.accessed_by & bit(*at) != 0)
            .collect(),
        _ => return Err(refuse(format!("range attribute {}", which.0))),
    };
    for index in 0..room / 4 {
        // SAFETY: the program gives `room` bytes at `out`.
        unsafe {
            out.cast::<i32>()
                .add(index)
                .write_unaligned(*values.get(index).unwrap_or(&NOWHERE))
        };
    }
    Ok(())
}
