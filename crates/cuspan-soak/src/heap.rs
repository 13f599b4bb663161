//! Counting the bytes that Rust code has allocated. Unlike the resident memory, that shows even a
//! small leak of cuspan's, apart from the driver's caches and the gaps in the heap.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering};

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.fetch_add(layout.size(), Ordering::Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Ordering::Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

pub fn live_bytes() -> usize {
    LIVE_BYTES.load(Ordering::Relaxed)
}

/// The bytes that are in use from `malloc`: Rust's, and the driver's.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn malloc_bytes() -> usize {
    // SAFETY: it only reads the allocator's counters.
    let counters = unsafe { libc::mallinfo() };
    counters.uordblks.cast_unsigned() as usize + counters.hblkhd.cast_unsigned() as usize
}

/// Gives freed memory back to the system. Each of glibc's arenas otherwise keeps the most that it
/// has ever held, so the resident memory rises with every burst of graphs that sets a new record.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn trim() {
    // SAFETY: it touches only memory that is free.
    unsafe { libc::malloc_trim(0) };
}

/// Other allocators do not tell.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn malloc_bytes() -> usize {
    0
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn trim() {}
