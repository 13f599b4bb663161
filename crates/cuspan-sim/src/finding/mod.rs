//! What the simulator reports, and where to.

mod kept;
mod origin;
mod report;
mod thread;

use std::fmt;

pub(crate) use kept::{take_all, take_own};
pub(crate) use origin::wants_backtraces;
pub(crate) use report::{report, report_after, report_for, report_of};
pub(crate) use thread::{Thread, become_owner};

/// A fault of the program that the simulator saw. It displays as one line, which ends with the threads that queued the work.
///
/// With `CUSPAN_SIM_BACKTRACE=1`, `{:#}` adds where the program queued each operation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    kind: FindingKind,
    text: String,
    /// The end of the line. It is empty if no thread is known, as for a leaked handle.
    threads: String,
    /// Lines that each start with a line break.
    origins: String,
}

/// The kinds of [`Finding`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FindingKind {
    /// Two accesses to the same bytes, at least one a write, with nothing to order them.
    Race,
    /// An access to freed memory, or a second free.
    UseAfterFree,
    /// A free or an unmap that is not ordered after a use.
    FreeRace,
    /// An access outside every allocation, or outside an array of a kernel.
    OutOfBounds,
    /// An access to another GPU's memory without a grant.
    NoPeerAccess,
    /// A kernel that trapped, failed an assertion, misaligned an access or can never finish.
    KernelFault,
    /// A handle that was destroyed already, or never existed.
    BadHandle,
    /// A handle or an allocation that was never released.
    Leak,
    /// A call or a feature that the simulator does not model.
    Unsupported,
    /// A kernel's access that goes beyond what its launch named.
    BrokenContract,
    /// Ranks that disagree about a collective, or one that can never complete.
    Collective,
    /// Two threads of one launch that access the same bytes, at least one writing, with nothing to order them.
    KernelRace,
    /// A read or a download of memory that nothing has written.
    Uninitialised,
    /// A barrier that only part of a block reaches, while the rest waits at another.
    DivergentBarrier,
}

impl Finding {
    /// What kind of fault this is.
    pub fn kind(&self) -> FindingKind {
        self.kind
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            FindingKind::Race => "race",
            FindingKind::UseAfterFree => "use after free",
            FindingKind::FreeRace => "free races a use",
            FindingKind::OutOfBounds => "out of bounds",
            FindingKind::NoPeerAccess => "no peer access",
            FindingKind::KernelFault => "kernel fault",
            FindingKind::BadHandle => "bad handle",
            FindingKind::Leak => "leak",
            FindingKind::Unsupported => "not modelled",
            FindingKind::BrokenContract => "broken contract",
            FindingKind::Collective => "collective",
            FindingKind::KernelRace => "race in a kernel",
            FindingKind::Uninitialised => "uninitialised read",
            FindingKind::DivergentBarrier => "divergent barrier",
        };
        write!(
            f,
            "{kind}: {}{}{}",
            self.text,
            self.threads,
            if f.alternate() { &self.origins } else { "" }
        )
    }
}
