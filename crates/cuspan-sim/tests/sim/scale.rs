//! Long programs take bounded memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use crate::cuda::{Memory, Result, enter, fill, order, stream, sync};
use crate::harness::{Outcome, sim};

tests! {
    a_million_operations_without_a_sync_take_bounded_memory: sim("nvlink:1"),
    streams_that_are_never_waited_for_leave_no_trace: sim("nvlink:1"),
    a_full_backlog_hides_no_race: sim("nvlink:1"),
}

/// Tracks the most that the simulator has held on the heap.
struct Counting;

static HELD: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);

fn count(bytes: isize) {
    if cuspan_sim::in_driver_call() {
        PEAK.fetch_max(HELD.fetch_add(bytes, Relaxed) + bytes, Relaxed);
    }
}

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: as above.
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The last nine tenths of the steps must not raise the peak by more than a quarter.
fn assert_bounded(steps: usize, mut step: impl FnMut(usize) -> Result) -> Outcome {
    (0..steps / 10).try_for_each(&mut step)?;
    let early = PEAK.load(Relaxed);
    (steps / 10..steps).try_for_each(step)?;
    let late = PEAK.load(Relaxed);
    assert!(
        early > 0 && late <= early + early / 4,
        "the peak rose from {early} to {late} bytes"
    );
    sync()
}

fn a_million_operations_without_a_sync_take_bounded_memory() -> Outcome {
    enter(0)?;
    let (streams, memory) = (
        (0..10).map(|_| stream()).collect::<Result<Vec<_>>>()?,
        Memory::new(4_000_000)?,
    );
    assert_bounded(1_000_000, |step| {
        fill(streams[step % 10], memory.0 + 4 * step as u64, 1, 1)
    })
}

fn streams_that_are_never_waited_for_leave_no_trace() -> Outcome {
    enter(0)?;
    let collector = stream()?;
    assert_bounded(30_000, |_| {
        let brief = stream()?;
        let memory = get!(cuMemAllocAsync_v11020(64, brief))?;
        fill(brief, memory, 1, 16)?;
        order(brief, collector)?;
        call!(cuMemFreeAsync_v11020(memory, collector))?;
        Ok(call!(cuStreamDestroy_v4000(brief))?)
    })
}

fn a_full_backlog_hides_no_race() -> Outcome {
    enter(0)?;
    let (busy, late, memory) = (stream()?, stream()?, Memory::new(8)?);
    fill(busy, memory.0, 1, 1)?;
    (0..50_000).try_for_each(|_| fill(busy, memory.0 + 4, 1, 1))?;
    fill(late, memory.0, 2, 1)?;
    sync()?;
    crate::cuda::found(cuspan_sim::FindingKind::Race, &["bytes 0..4"]);
    Ok(())
}
