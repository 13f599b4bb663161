//! What the simulator reports, and where to.

use std::fmt;
use std::fs::OpenOptions;
use std::io::Write;

use parking_lot::Mutex;

/// One fault in a loop would otherwise fill the memory and the terminal.
const MAX_KEPT: usize = 200;

static FINDINGS: Mutex<Vec<Finding>> = Mutex::new(Vec::new());

/// A fault of the program that the simulator saw. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    kind: FindingKind,
    text: String,
}

/// The kinds of [`Finding`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FindingKind {
    /// Two accesses to the same bytes, at least one a write, with nothing to order them.
    Race,
    /// An access to freed memory, or a second free.
    UseAfterFree,
    /// A free or a module unload that is not ordered after a use.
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
        };
        write!(f, "{kind}: {}", self.text)
    }
}

pub(crate) fn report(kind: FindingKind, text: String) {
    let finding = Finding { kind, text: text.replace('\n', " ") };
    let mut findings = FINDINGS.lock();
    if findings.len() >= MAX_KEPT || findings.contains(&finding) {
        return;
    }
    let mut stderr = std::io::stderr();
    let _ = writeln!(stderr, "cuspan-sim: {finding}");
    if let Some(path) = std::env::var_os("CUSPAN_SIM_REPORT").filter(|path| !path.is_empty()) {
        // One appending write, so that the lines of several processes do not mix.
        let file = OpenOptions::new().create(true).append(true).open(&path);
        if let Err(error) = file.and_then(|mut file| file.write_all(format!("{finding}\n").as_bytes())) {
            let _ = writeln!(stderr, "cuspan-sim: cannot write to {}: {error}", path.display());
        }
    }
    findings.push(finding);
}

pub(crate) fn take() -> Vec<Finding> {
    std::mem::take(&mut *FINDINGS.lock())
}
