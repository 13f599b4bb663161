//! Managed memory. It never migrates here; advice and prefetches are checked and can be read back.

use std::ffi::c_void;

use cuspan_sys::driver::{CUmem_advise as Advise, CUmem_range_attribute as Attribute, CUmemLocationType};

use super::{Handle, Sim};
use crate::api::Out;
use crate::code::{self, Answer, refuse, require};
use crate::engine::Work;
use crate::memory::{Advice, Kind};

const ATTACH_GLOBAL: u32 = 1;
const PAGE: usize = 4096;
const HOST: i32 = -1;
const NOWHERE: i32 = -2;

impl Sim {
    fn with_pages<T>(&self, address: usize, len: usize, visit: impl FnOnce(&mut [Advice]) -> T) -> Answer<T> {
        let found = self.space.find_live(address);
        let found = found.filter(|found| found.kind == Kind::Managed && len > 0 && found.holds(address, len));
        let found = found.ok_or(code::INVALID_VALUE)?;
        let mut pages = found.advice.borrow_mut();
        pages.resize(found.len.div_ceil(PAGE), Advice::default());
        let offset = address - found.base;
        Ok(visit(&mut pages[offset / PAGE..(offset + len).div_ceil(PAGE)]))
    }

    fn require_location(&self, location: i32) -> Answer {
        let valid = location == HOST || self.gpu(location).is_ok();
        require(valid && self.machine.concurrent_managed, code::INVALID_DEVICE)
    }
}

fn bit(location: i32) -> u32 {
    1 << (location - HOST)
}

fn kind_of(location: Option<i32>) -> i32 {
    let kind = match location {
        None => CUmemLocationType::CU_MEM_LOCATION_TYPE_INVALID,
        Some(HOST) => CUmemLocationType::CU_MEM_LOCATION_TYPE_HOST,
        Some(_) => CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
    };
    kind.0 as i32
}

pub(crate) fn allocate(sim: &mut Sim, out: Out<u64>, len: usize, flags: u32) -> Answer {
    if flags != ATTACH_GLOBAL {
        return Err(refuse("cuMemAllocManaged without CU_MEM_ATTACH_GLOBAL"));
    }
    out.set(sim.allocate("cuMemAllocManaged", Kind::Managed, len)? as u64)
}

pub(crate) fn prefetch(sim: &mut Sim, address: usize, len: usize, location: i32, stream: Handle) -> Answer {
    sim.require_location(location)?;
    sim.with_pages(address, len, |_| ())?;
    sim.enqueue(stream, "cuMemPrefetchAsync", Work::Nothing, None)?;
    sim.with_pages(address, len, |pages| pages.iter_mut().for_each(|page| page.prefetched = Some(location)))
}

pub(crate) fn advise(sim: &mut Sim, address: usize, len: usize, advice: Advise, location: i32) -> Answer {
    let (needs_location, change): (bool, fn(&mut Advice, i32)) = match advice {
        Advise::CU_MEM_ADVISE_SET_READ_MOSTLY => (false, |page, _| page.read_mostly = true),
        Advise::CU_MEM_ADVISE_UNSET_READ_MOSTLY => (false, |page, _| page.read_mostly = false),
        Advise::CU_MEM_ADVISE_SET_PREFERRED_LOCATION => (true, |page, at| page.preferred = Some(at)),
        Advise::CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION => (false, |page, _| page.preferred = None),
        Advise::CU_MEM_ADVISE_SET_ACCESSED_BY => (true, |page, at| page.accessed_by |= bit(at)),
        Advise::CU_MEM_ADVISE_UNSET_ACCESSED_BY => (true, |page, at| page.accessed_by &= !bit(at)),
        _ => return Err(code::INVALID_VALUE),
    };
    if needs_location {
        sim.require_location(location)?;
    }
    sim.with_pages(address, len, |pages| pages.iter_mut().for_each(|page| change(page, location)))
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
    let values: Vec<i32> = match which {
        Attribute::CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY => vec![advice.read_mostly.into()],
        Attribute::CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION => advice.preferred.into_iter().collect(),
        Attribute::CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION => advice.prefetched.into_iter().collect(),
        Attribute::CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE => vec![kind_of(advice.preferred)],
        Attribute::CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE => vec![kind_of(advice.prefetched)],
        _ if is_list => {
            (HOST..sim.gpus.len() as i32).filter(|at| advice.accessed_by & bit(*at) != 0).collect()
        }
        _ => return Err(refuse(format!("range attribute {}", which.0))),
    };
    for index in 0..room / 4 {
        // SAFETY: the program gives `room` bytes at `out`.
        unsafe { out.cast::<i32>().add(index).write_unaligned(*values.get(index).unwrap_or(&NOWHERE)) };
    }
    Ok(())
}
