//! A context's limits. They are rounded and refused as an H100's are, and no kernel here depends on them.

use cuspan_sys::driver::CUlimit;

use super::Sim;
use super::attributes::MAX_PERSISTING_L2;
use crate::api::Out;
use crate::code::{self, Answer, require};

struct Rule {
    usual: usize,
    step: usize,
    most: usize,
    /// Whether more than the most is clamped, and not refused.
    clamps: bool,
}

fn rule(limit: CUlimit, arch: u32) -> Answer<Rule> {
    let l2_step: usize = MAX_PERSISTING_L2 / 10;
    let (usual, step, most, clamps) = match limit {
        CUlimit::CU_LIMIT_STACK_SIZE => (1024, 16, 512 << 10, false),
        CUlimit::CU_LIMIT_PRINTF_FIFO_SIZE => (8448 << 10, 256, 1 << 31, true),
        CUlimit::CU_LIMIT_MALLOC_HEAP_SIZE => (8 << 20, 64 << 10, 16 << 30, true),
        CUlimit::CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT => (2048, 1, 599_186, true),
        CUlimit::CU_LIMIT_MAX_L2_FETCH_GRANULARITY => (64, 1, 128, false),
        CUlimit::CU_LIMIT_PERSISTING_L2_CACHE_SIZE => {
            (3 * l2_step, l2_step, MAX_PERSISTING_L2, false)
        }
        CUlimit::CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH if arch < 90 => (2, 1, 24, false),
        _ => return Err(code::UNSUPPORTED_LIMIT),
    };
    Ok(Rule {
        usual,
        step,
        most,
        clamps,
    })
}

pub(crate) fn get(sim: &mut Sim, out: Out<usize>, limit: CUlimit) -> Answer {
    let (context, gpu) = sim.current()?;
    let Rule { usual, .. } = rule(limit, sim.machine.arch(gpu))?;
    out.set(
        sim.context(context)?
            .limits
            .get(&limit.0)
            .copied()
            .unwrap_or(usual),
    )
}

pub(crate) fn set(sim: &mut Sim, limit: CUlimit, value: usize) -> Answer {
    let (context, gpu) = sim.current()?;
    let Rule {
        step, most, clamps, ..
    } = rule(limit, sim.machine.arch(gpu))?;
    require(clamps || value <= most, code::INVALID_VALUE)?;
    sim.context(context)?
        .limits
        .insert(limit.0, value.min(most).next_multiple_of(step));
    Ok(())
}

/// There is no cache here.
pub(crate) fn reset_l2(sim: &mut Sim) -> Answer {
    sim.current().map(drop)
}
