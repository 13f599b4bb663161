//! Telling a driver what each operation says it touches, so that one which checks programs can hold the work to that.
//!
//! Such a driver exports a [`Declare`] under the name [`SYMBOL`]. NVIDIA's has none.

use std::ffi::CStr;

/// The exported name.
pub const SYMBOL: &CStr = c"cuspanDeclare";

/// Whether cargo runs this process as a build script, or one has started it.
///
/// Cargo keeps what a build script makes, for later builds too. So a driver with [`SYMBOL`], whose code no GPU
/// can run, must not compile for one.
pub fn is_in_build_script() -> bool {
    // Tests and `cargo run` may get the first too, but only a build script gets both.
    ["OUT_DIR", "CARGO_CFG_TARGET_ARCH"]
        .iter()
        .all(|name| std::env::var_os(name).is_some())
}

/// Takes one statement, and keeps no pointer. It must not block, since the caller may hold locks.
///
/// An operation is a [`BEGIN`](Kind::BEGIN), any other statements, its driver calls and an [`END`](Kind::END), all on one thread.
/// Operations nest, and an inner one may also touch what the outer ones name.
pub type Declare = unsafe extern "C" fn(statement: *const Statement);

/// What a statement says. A driver passes over kinds that it does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Kind(pub u32);

impl Kind {
    /// An operation begins.
    pub const BEGIN: Self = Self(0);
    /// The innermost operation ends.
    pub const END: Self = Self(1);
    /// It queues on the stream whose handle is the address.
    pub const STREAM: Self = Self(2);
    /// It is one kernel, which touches no memory but what is named.
    pub const KERNEL: Self = Self(3);
    /// It may read this memory.
    pub const READ: Self = Self(4);
    /// It may read and write this memory.
    pub const WRITE: Self = Self(5);
    /// It is given this memory, and touches only the parts that other statements name.
    pub const GIVEN: Self = Self(6);
    /// The pinned allocation at this address only passes data from one GPU to another, and the host never touches it. So a
    /// copy to it is no download. This holds from now on, inside an operation or not.
    pub const RELAY: Self = Self(16);
    /// The calling thread has this name, of which the system keeps only the start. It is said once for each thread.
    pub const THREAD: Self = Self(7);
}

/// One thing that is said of an operation. The fields that a kind has no use for are zero. It never grows: there are new kinds instead.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Statement {
    /// What it says.
    pub kind: Kind,
    /// Which argument of a launch the memory is, counted from 1.
    pub argument: u32,
    /// Where the memory starts.
    pub address: u64,
    /// How long it is.
    pub bytes: usize,
    /// The program's name for the buffer, the stream or the thread, in UTF-8.
    pub name: *const u8,
    /// The length of that, which is 0 if there is none.
    pub name_bytes: usize,
}
