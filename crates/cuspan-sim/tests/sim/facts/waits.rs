//! The calls that wait for a whole context, and what a pool needs before it gives memory back.

use std::thread;
use std::time::Duration;

use cuspan_sys::driver::{CUcontext, CUmemPool_attribute as Attribute};

use crate::cuda::{
    CUresult, Flag, Memory, Result, arg, enter, fill, pool_properties, record, stream, words,
};
use crate::harness::{self, Outcome, anywhere};

tests! {
    loads_frees_and_the_end_of_any_context_wait_for_a_blocked_stream: anywhere().alone(),
    a_free_that_waits_stops_the_other_threads_of_its_context: anywhere().alone(),
    a_pool_gives_memory_back_after_a_sync_and_not_after_a_query: anywhere().alone(),
}

/// Long enough for a call that does not wait to return.
const MOMENT: Duration = Duration::from_millis(500);

/// Starts each call on a thread of its own while a stream is blocked, and says which have not
/// returned after a moment.
fn which_wait<const COUNT: usize>(
    calls: [&(dyn Fn() -> Result + Sync); COUNT],
) -> Result<[bool; COUNT]> {
    harness::needs_independent_streams()?;
    let flag = Flag::hold(stream()?)?;
    thread::scope(|scope| {
        let threads = calls.map(|call| {
            let thread = scope.spawn(move || enter(0).and_then(|_| call()));
            thread::sleep(MOMENT);
            thread
        });
        let waits = threads.each_ref().map(|thread| !thread.is_finished());
        flag.open();
        for thread in threads {
            thread.join().unwrap()?;
        }
        Ok(waits)
    })
}

fn loads_frees_and_the_end_of_any_context_wait_for_a_blocked_stream() -> Outcome {
    enter(0)?;
    let other = get!(cuCtxCreate_v3020(0, 0))? as usize;
    enter(0)?;
    let plain = get!(cuMemAlloc_v3020(256))?;
    // Compiling is not to count as waiting.
    drop(words()?);
    assert_eq!(
        which_wait([&|| Ok(call!(cuMemFree_v3020(plain))?)])?,
        [true]
    );
    assert_eq!(which_wait([&|| words().map(std::mem::forget)])?, [true]);
    assert_eq!(
        which_wait([&|| Ok(call!(cuCtxDestroy_v4000(other as CUcontext))?)])?,
        [true]
    );
    assert_eq!(which_wait([&|| stream().map(drop)])?, [false]);
    Ok(())
}

fn a_free_that_waits_stops_the_other_threads_of_its_context() -> Outcome {
    enter(0)?;
    let plain = get!(cuMemAlloc_v3020(256))?;
    let word = Memory::new(4)?;
    let idle = stream()? as usize;
    let free = || Ok(call!(cuMemFree_v3020(plain))?);
    let queue = || fill(idle as _, word.0, 1, 1);
    assert_eq!(which_wait([&queue])?, [false]);
    assert_eq!(which_wait([&free, &queue])?, [true, true]);
    Ok(())
}

fn a_pool_gives_memory_back_after_a_sync_and_not_after_a_query() -> Outcome {
    enter(0)?;
    let pool = get!(cuMemPoolCreate_v11020(&pool_properties(0)))?;
    let stream = stream()?;
    let reserved_after_a_trim = || -> Result<u64> {
        call!(cuMemPoolTrimTo_v11020(pool, 0))?;
        let mut bytes: u64 = 0;
        let which = Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT;
        call!(cuMemPoolGetAttribute_v11020(
            pool,
            which,
            (&raw mut bytes).cast()
        ))?;
        Ok(bytes)
    };
    let threshold = Attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
    call!(cuMemPoolSetAttribute_v11020(
        pool,
        threshold,
        arg(&u64::MAX)
    ))?;
    let memory = get!(cuMemAllocFromPoolAsync_v11020(64 << 20, pool, stream))?;
    call!(cuMemFreeAsync_v11020(memory, stream))?;
    let freed = record(stream)?;
    while code!(cuEventQuery_v2000(freed)) == CUresult::CUDA_ERROR_NOT_READY {}
    assert_eq!(reserved_after_a_trim()?, 64 << 20);
    call!(cuEventSynchronize_v2000(freed))?;
    assert_eq!(reserved_after_a_trim()?, 0);
    Ok(())
}
