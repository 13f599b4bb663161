//! Settings that can be read back, and change nothing here: a context's flags, and what its cache should prefer.

use cuspan_sys::driver::{CUfunc_cache, CUmoduleLoadingMode};

use super::{Handle, Sim};
use crate::api::Out;
use crate::code::{self, Answer, require};

/// A primary context always has it.
pub(super) const MAP_HOST: u32 = 8;
const SCHEDULING: u32 = 7;
const ALL_FLAGS: u32 = 0xFF;
const API_VERSION: u32 = 3020;

pub(super) fn check_flags(flags: u32) -> Answer {
    require(
        flags <= ALL_FLAGS && (flags & SCHEDULING).count_ones() <= 1,
        code::INVALID_VALUE,
    )
}

pub(super) fn check_cache(cache: CUfunc_cache) -> Answer {
    require(
        cache.0 <= CUfunc_cache::CU_FUNC_CACHE_PREFER_EQUAL.0,
        code::INVALID_VALUE,
    )
}

pub(crate) fn flags(sim: &mut Sim, out: Out<u32>) -> Answer {
    let (context, _) = sim.current()?;
    out.set(sim.context(context)?.flags)
}

pub(crate) fn set_flags(sim: &mut Sim, flags: u32) -> Answer {
    let (context, _) = sim.current()?;
    check_flags(flags)?;
    sim.context(context)
        .map(|context| context.flags = flags | context.flags & MAP_HOST)
}

pub(crate) fn set_primary_flags(sim: &mut Sim, device: i32, flags: u32) -> Answer {
    let gpu = sim.gpu(device)?;
    check_flags(flags).and(require(flags & MAP_HOST == 0, code::INVALID_VALUE))?;
    sim.gpus[gpu].flags = flags;
    sim.contexts
        .entry(sim.gpus[gpu].primary)
        .and_modify(|context| context.flags = flags | MAP_HOST);
    Ok(())
}

pub(crate) fn cache(sim: &mut Sim, out: Out<CUfunc_cache>) -> Answer {
    let (context, _) = sim.current()?;
    out.set(sim.context(context)?.cache)
}

pub(crate) fn set_cache(sim: &mut Sim, cache: CUfunc_cache) -> Answer {
    let (context, _) = sim.current()?;
    check_cache(cache)?;
    sim.context(context).map(|context| context.cache = cache)
}

pub(crate) fn set_function_cache(sim: &mut Sim, function: Handle, cache: CUfunc_cache) -> Answer {
    sim.functions
        .find(function)
        .and_then(|_| check_cache(cache))
}

pub(crate) fn api_version(sim: &mut Sim, handle: Handle, out: Out<u32>) -> Answer {
    let context = sim.or_current(handle)?;
    sim.context(context).and_then(|_| out.set(API_VERSION))
}

pub(crate) fn loading_mode(_: &mut Sim, out: Out<CUmoduleLoadingMode>) -> Answer {
    out.set(CUmoduleLoadingMode::CU_MODULE_LAZY_LOADING)
}

/// Starts or stops a profiler, of which there is none.
pub(crate) fn switch_profiler(sim: &mut Sim) -> Answer {
    sim.current().map(drop)
}
