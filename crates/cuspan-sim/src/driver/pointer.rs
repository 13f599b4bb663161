//! What the driver knows about an address.

use std::ffi::c_void;

use cuspan_sys::driver::{CUmemorytype as Type, CUpointer_attribute as Attribute};

use super::Sim;
use crate::api::{Out, list};
use crate::code::{self, Answer, refuse, require};
use crate::memory::{Allocation, Kind};

const NO_DEVICE: i32 = -2;

enum Value {
    Narrow(u32),
    Wide(usize),
}

/// An attribute of `address`, or its default if that is in no allocation.
fn value(sim: &Sim, which: Attribute, address: usize) -> Answer<Value> {
    let found = sim.space.find_live(address);
    let wide =
        |get: &dyn Fn(&Allocation) -> usize| Value::Wide(found.map_or(0, |found| get(found)));
    Ok(match which {
        Attribute::CU_POINTER_ATTRIBUTE_CONTEXT => wide(&|found| found.context),
        Attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER => wide(&|_| address),
        Attribute::CU_POINTER_ATTRIBUTE_HOST_POINTER => {
            wide(&|found| if found.kind.is_on_gpu() { 0 } else { address })
        }
        Attribute::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR => wide(&|found| found.base),
        Attribute::CU_POINTER_ATTRIBUTE_RANGE_SIZE => wide(&|found| found.len),
        Attribute::CU_POINTER_ATTRIBUTE_BUFFER_ID => wide(&|found| found.born.mark.number as usize),
        Attribute::CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE => wide(&|found| match found.kind {
            Kind::Pooled(id) => sim.pools.get(&id).and_then(|pool| pool.handle).unwrap_or(0),
            _ => 0,
        }),
        Attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE => Value::Narrow(match found {
            Some(found) if found.kind.is_on_host() => Type::CU_MEMORYTYPE_HOST.0,
            Some(_) => Type::CU_MEMORYTYPE_DEVICE.0,
            None => 0,
        }),
        Attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED => Value::Narrow(
            found
                .is_some_and(|found| found.kind == Kind::Managed)
                .into(),
        ),
        Attribute::CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE => {
            Value::Narrow(found.is_some_and(|found| found.kind == Kind::Plain).into())
        }
        Attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => {
            Value::Narrow(found.map_or(NO_DEVICE.cast_unsigned(), |found| found.gpu as u32))
        }
        _ => return Err(refuse(format!("pointer attribute {}", which.0))),
    })
}

/// # Safety
/// `out` must be null, or have room for the attribute.
unsafe fn store(sim: &Sim, out: *mut c_void, which: Attribute, address: usize) -> Answer {
    require(!out.is_null(), code::INVALID_VALUE)?;
    // SAFETY: each value has the size of its attribute.
    unsafe {
        match value(sim, which, address)? {
            Value::Narrow(value) => out.cast::<u32>().write_unaligned(value),
            Value::Wide(value) => out.cast::<usize>().write_unaligned(value),
        }
    }
    Ok(())
}

pub(crate) unsafe fn attribute(
    sim: &mut Sim,
    out: *mut c_void,
    which: Attribute,
    address: usize,
) -> Answer {
    sim.space.find_live(address).ok_or(code::INVALID_VALUE)?;
    // SAFETY: the program gives room for the attribute.
    unsafe { store(sim, out, which, address) }
}

pub(crate) unsafe fn attributes(
    sim: &mut Sim,
    count: u32,
    which: *mut Attribute,
    outs: *mut *mut c_void,
    address: usize,
) -> Answer {
    // SAFETY: the program gives `count` attributes, and room for each.
    unsafe {
        let mut pairs = list(which, count as usize)?
            .iter()
            .zip(list(outs, count as usize)?);
        pairs.try_for_each(|(which, out)| store(sim, *out, *which, address))
    }
}

pub(crate) fn range(
    sim: &mut Sim,
    base: Option<Out<u64>>,
    len: Option<Out<usize>>,
    address: usize,
) -> Answer {
    sim.current()?;
    let found = sim.space.find_live(address).ok_or(code::NOT_FOUND)?;
    base.map_or(Ok(()), |out| out.set(found.base as u64))?;
    len.map_or(Ok(()), |out| out.set(found.len))
}
