//! The host's time for streams, events and flags. The size is how many are alive at once.

use std::ptr;

use anyhow::Result;
use cuspan_core::{Event, Flag, PinnedBuffer};
use cuspan_sys::driver::{CUevent, CUevent_flags, CUstream, CUstream_flags};

use crate::cases::ordering::raw_follow;
use crate::duel::Duel;
use crate::rig::verify;
use crate::sizes::MOST_CALLS;
use crate::timing::Medians;

fn create_many<T>(count: usize, create: impl Fn() -> Result<T>) -> Result<Vec<T>> {
    (0..count).map(|_| create()).collect()
}

/// The time to create `count` objects, and then to destroy them all.
fn race_lives<T, R>(
    duel: &Duel<'_>,
    count: usize,
    create: impl Fn() -> Result<T>,
    raw_create: impl Fn() -> Result<R>,
    raw_destroy: impl Fn(R) -> Result<()>,
) -> Result<Medians> {
    let ours = |_| create_many(count, &create).map(drop);
    let raw = |_| {
        for handle in create_many(count, &raw_create)? {
            raw_destroy(handle)?;
        }
        Ok(())
    };
    duel.race_on_host(MOST_CALLS.div_ceil(count), ours, raw)
}

pub fn streams(duel: &Duel<'_>, count: usize) -> Result<Medians> {
    let raw_create = || {
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING.0;
        let mut stream: CUstream = ptr::null_mut();
        // SAFETY: `stream` is a valid place.
        unsafe { raw!(cuStreamCreateWithPriority_v5050(&mut stream, flags, 0)) };
        Ok(stream)
    };
    let raw_destroy = |stream: CUstream| {
        // SAFETY: the stream is not used again.
        unsafe { raw!(cuStreamDestroy_v4000(stream)) };
        Ok(())
    };
    race_lives(
        duel,
        count,
        || Ok(duel.rig.gpu.create_stream()?),
        raw_create,
        raw_destroy,
    )
}

pub fn events(duel: &Duel<'_>, count: usize) -> Result<Medians> {
    let raw_create = || {
        let flags = CUevent_flags::CU_EVENT_DISABLE_TIMING.0;
        let mut event: CUevent = ptr::null_mut();
        // SAFETY: `event` is a valid place.
        unsafe { raw!(cuEventCreate_v2000(&mut event, flags)) };
        Ok(event)
    };
    let raw_destroy = |event: CUevent| {
        // SAFETY: the event is not used again.
        unsafe { raw!(cuEventDestroy_v4000(event)) };
        Ok(())
    };
    race_lives(
        duel,
        count,
        || Ok(duel.rig.gpu.create_event()?),
        raw_create,
        raw_destroy,
    )
}

/// A stream writes each new flag. The driver has no flags, so the raw contender writes a word of
/// pinned memory that exists.
pub fn flags(duel: &Duel<'_>, count: usize) -> Result<Medians> {
    let word = PinnedBuffer::<u32>::zeros(duel.rig.gpu, 1)?;
    let create = || {
        let flag = Flag::new(duel.rig.gpu, 0)?;
        duel.stream.write_flag(&flag, 1)?;
        Ok(flag)
    };
    let raw_write = || {
        // SAFETY: the word is live, and is read only after a sync.
        unsafe {
            raw!(cuStreamWriteValue32_v11070(
                duel.raw_stream.as_raw(),
                word.address(),
                1,
                0
            ))
        };
        Ok(())
    };
    let medians = race_lives(duel, count, create, raw_write, Ok)?;
    let flag = create()?;
    duel.stream.sync()?;
    verify(&[1], &[&[flag.get()?], &word.read()?])?;
    Ok(medians)
}

/// One stream records the next event, and another waits for it.
pub fn record_and_wait(duel: &Duel<'_>, count: usize) -> Result<Medians> {
    let gpu = duel.rig.gpu;
    let events: Vec<Event> = create_many(count, || Ok(gpu.create_event()?))?;
    let raw_events: Vec<Event> = create_many(count, || Ok(gpu.create_event()?))?;
    let waiter = gpu.create_stream()?;
    let raw_waiter = gpu.create_stream()?;
    let ours = |call: usize| {
        let event = &events[call % count];
        duel.stream.record(event)?;
        Ok(waiter.wait(event)?)
    };
    let raw = |call: usize| raw_follow(&raw_waiter, &duel.raw_stream, &raw_events[call % count]);
    duel.race_on_host(MOST_CALLS, ours, raw)
}
