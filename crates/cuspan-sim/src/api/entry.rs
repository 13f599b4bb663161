//! What every driver call goes through: counting, the driver's state, and injected failures.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cuspan_sys::driver::CUresult;

use super::declared;
use crate::code::{self, Answer, require};
use crate::driver::{self, Locked, Scope};
use crate::engine::in_callback;
use crate::machine;

static CALLS: AtomicU64 = AtomicU64::new(0);
/// The number of the call that fails, counted from 1.
static DOOMED: LazyLock<AtomicU64> =
    LazyLock::new(|| machine::chosen().map_or(0, |machine| machine.fail).into());

pub(crate) fn total_calls() -> u64 {
    CALLS.load(Relaxed)
}

pub(crate) fn fail_call(from_now: u64) {
    DOOMED.store(
        if from_now == 0 {
            0
        } else {
            total_calls().saturating_add(from_now)
        },
        Relaxed,
    );
}

/// When a function works, and how it fails when told to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    /// Works before `cuInit`, and until then is part of loading the library: it is not counted, and does not fail.
    Load,
    /// Works before `cuInit`.
    Start,
    /// Works after a fault.
    Fact,
    /// Works after a fault, and takes effect even when told to fail.
    Switch,
    Work,
    /// Fails with OUT_OF_MEMORY.
    Allocate,
    /// Takes effect even when told to fail.
    Release,
}

pub(super) fn enter(
    class: Class,
    count: &AtomicU64,
    body: impl FnOnce(&mut Locked) -> Answer,
) -> CUresult {
    enter_without_the_contexts_lock(class, count, |sim| {
        if matches!(class, Class::Work | Class::Allocate | Class::Release) {
            driver::context::wait_for_lock(sim);
        }
        body(sim)
    })
}

fn enter_without_the_contexts_lock(
    class: Class,
    count: &AtomicU64,
    body: impl FnOnce(&mut Locked) -> Answer,
) -> CUresult {
    let _scope = Scope::enter();
    count.fetch_add(1, Relaxed);
    let is_loading = class == Class::Load
        && !in_callback()
        && !driver::is_forked()
        && driver::lock().is_some_and(|sim| !sim.initialized);
    let doomed = !is_loading && CALLS.fetch_add(1, Relaxed) + 1 == DOOMED.load(Relaxed);
    let answer = admit(class, doomed).and_then(|mut sim| {
        declared::give_names(&sim);
        sim.engine.note_call();
        let answer = body(&mut sim);
        sim.relieve();
        answer.and(require(!doomed, code::UNKNOWN))
    });
    answer.err().unwrap_or(CUresult::CUDA_SUCCESS)
}

/// Runs a step of another library that would call the driver.
pub(crate) fn as_driver_call(body: impl FnOnce(&mut Locked) -> Answer) -> CUresult {
    // NCCL's abort, for one, gets through to a kernel that a free is waiting for.
    enter_without_the_contexts_lock(Class::Work, &AtomicU64::new(0), body)
}

fn admit(class: Class, doomed: bool) -> Answer<Locked> {
    require(!in_callback(), code::NOT_PERMITTED)?;
    require(!driver::is_forked(), code::NOT_INITIALIZED)?;
    let mut sim = driver::lock().ok_or(code::INVALID_VALUE)?;
    require(
        sim.initialized || matches!(class, Class::Load | Class::Start),
        code::NOT_INITIALIZED,
    )?;
    if matches!(class, Class::Work | Class::Allocate | Class::Release) {
        sim.healthy()?;
    }
    sim.failing = doomed;
    match class {
        Class::Allocate if doomed => Err(code::OUT_OF_MEMORY),
        Class::Load | Class::Start | Class::Fact | Class::Work if doomed => Err(code::UNKNOWN),
        _ => Ok(sim),
    }
}
