//! The program's threads: what a finding calls each, and which test each works for.
//!
//! Tests run side by side in one process, and each must get only its own findings. A thread becomes an [`Owner`] of findings by
//! calling one of the simulator's functions for tests. The threads that it spawns then have to be traced back to it, and nothing
//! records a thread's parent. But on Linux a new thread starts with its creator's *system name*, and keeps it unless it is given a
//! name of its own. So an owner's system name is made unique, and a thread that carries that name belongs to that owner.
//!
//! For example, the tests `exchange::tests::first` and `exchange::tests::second` both start with the system name `exchange::tests`,
//! which has room for 15 bytes. As owners they become `exchange::tes~0` and `exchange::tes~1`, and so do the threads they spawn.
//!
//! An owner is renamed even if no other owner has its name, because a test that is no owner may have it. The main thread is never
//! an owner: its system name is the process's, and all other threads descend from it.

use std::ffi::CStr;
use std::fmt;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

/// The longest system name, without its final zero.
const SYSTEM_NAME_BYTES: usize = 15;

/// A thread that takes its own findings, usually a test's. It is an index into [`OWNERS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Owner(usize);

/// Each owner's thread, with the system name that it was given.
static OWNERS: Mutex<Vec<(Vec<u8>, Arc<Thread>)>> = Mutex::new(Vec::new());

thread_local! {
    static CURRENT: Arc<Thread> = Thread::new(std::thread::current().name());
}

/// A thread of the program. Operations keep it after the thread has ended.
pub(crate) struct Thread {
    /// The program's name for it. The shared library has a `std` of its own, so it learns this only from a declaration.
    name: OnceLock<String>,
    /// As it was at the thread's first call.
    system_name: Vec<u8>,
    /// Set if the thread itself is an owner.
    as_owner: OnceLock<Owner>,
}

impl Thread {
    fn new(name: Option<&str>) -> Arc<Self> {
        Arc::new(Self {
            name: name.map_or_else(OnceLock::new, |name| String::from(name).into()),
            system_name: system_name(),
            as_owner: OnceLock::new(),
        })
    }

    /// The calling thread. While that ends, only its system name may be left to tell it by.
    pub(crate) fn current() -> Arc<Self> {
        CURRENT
            .try_with(Arc::clone)
            .unwrap_or_else(|_| Self::new(None))
    }

    /// Gives the thread its full name, unless it has one.
    pub(crate) fn set_name(&self, name: String) {
        self.name.get_or_init(|| name);
    }

    /// The owner that the thread is, or descends from.
    pub(super) fn owner(&self) -> Option<Owner> {
        if let Some(owner) = self.as_owner.get() {
            return Some(*owner);
        }
        let owners = OWNERS.lock();
        let index = owners
            .iter()
            .position(|(name, _)| *name == self.system_name)?;
        Some(Owner(index))
    }

    fn best_name(&self) -> String {
        match self.name.get() {
            Some(name) => name.clone(),
            None => String::from_utf8_lossy(&self.system_name).into_owned(),
        }
    }
}

impl fmt::Display for Thread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.owner() {
            Some(Owner(index)) if self.as_owner.get().is_none() => {
                let (_, ancestor) = &OWNERS.lock()[index];
                write!(f, "a thread of {:?}", ancestor.best_name())
            }
            _ => write!(f, "thread {:?}", self.best_name()),
        }
    }
}

/// Makes the calling thread an owner, unless it works for one already or is the main thread.
pub(crate) fn become_owner() {
    let thread = Thread::current();
    if thread.owner().is_some() || is_main_thread() {
        return;
    }
    let mut owners = OWNERS.lock();
    let suffix = format!("~{}", owners.len());
    let mut unique = thread.system_name.clone();
    unique.truncate(SYSTEM_NAME_BYTES.saturating_sub(suffix.len()));
    unique.extend(suffix.bytes());
    set_system_name(&unique);
    thread.as_owner.get_or_init(|| Owner(owners.len()));
    owners.push((unique, thread));
}

fn is_main_thread() -> bool {
    // SAFETY: `gettid` has no arguments and no preconditions.
    let thread = unsafe { libc::syscall(libc::SYS_gettid) };
    u32::try_from(thread) == Ok(std::process::id())
}

fn system_name() -> Vec<u8> {
    let mut name = [0u8; SYSTEM_NAME_BYTES + 1];
    // SAFETY: the call writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    CStr::from_bytes_until_nul(&name).map_or_else(|_| Vec::new(), |name| name.to_bytes().into())
}

fn set_system_name(name: &[u8]) {
    let terminated = [name, b"\0"].concat();
    // SAFETY: the name ends in a zero, and the call keeps no pointer.
    unsafe { libc::prctl(libc::PR_SET_NAME, terminated.as_ptr()) };
}
