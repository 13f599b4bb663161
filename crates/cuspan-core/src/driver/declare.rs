//! Telling a driver that asks for it what an operation touches.

use std::cell::Cell;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use cuspan_sys::declare::Kind;
use cuspan_sys::declare::{Declare, Statement};
use cuspan_sys::driver::Driver;

static IS_WANTED: AtomicBool = AtomicBool::new(false);

/// Called before there is any stream.
pub(super) fn set_up(table: &Driver) {
    IS_WANTED.store(table.declare().is_some(), Ordering::Relaxed);
}

/// All that declaring costs on NVIDIA's driver.
#[inline(always)]
pub(crate) fn is_wanted() -> bool {
    IS_WANTED.load(Ordering::Relaxed)
}

/// An operation, which lasts until this is dropped on the same thread. Nothing here needs the heap.
pub(crate) struct Declaration(Declare);

impl Declaration {
    pub(crate) fn begin() -> Option<Self> {
        let declaration = Self(super::table().ok()?.declare()?);
        declaration.mark(Kind::BEGIN);
        declaration.name_thread();
        Some(declaration)
    }

    /// Lets a finding name the test that queued the work.
    fn name_thread(&self) {
        thread_local!(static IS_NAMED: Cell<bool> = const { Cell::new(false) });
        if !IS_NAMED.replace(true)
            && let Some(name) = std::thread::current().name()
        {
            self.state(Kind::THREAD, 0, 0..0, name);
        }
    }

    /// Makes a statement that has no fields.
    pub(crate) fn mark(&self, kind: Kind) {
        self.state(kind, 0, 0..0, "");
    }

    pub(crate) fn state(&self, kind: Kind, argument: u32, addresses: Range<u64>, name: &str) {
        let statement = Statement {
            kind,
            argument,
            address: addresses.start,
            bytes: (addresses.end - addresses.start) as usize,
            name: if name.is_empty() {
                ptr::null()
            } else {
                name.as_ptr()
            },
            name_bytes: name.len(),
        };
        // SAFETY: the statement and its name outlive the call.
        unsafe { self.0(&statement) };
    }
}

impl Drop for Declaration {
    #[cold]
    #[inline(never)]
    fn drop(&mut self) {
        self.mark(Kind::END);
    }
}
