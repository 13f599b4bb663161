//! The faults that a kernel is allowed to have, because they are meant.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::finding::{FindingKind, report};

const VARIABLE: &str = "CUSPAN_SIM_ALLOW";
/// What the variable and a kernel's source call each kind, in the order of [`Allowed`]'s fields.
const KINDS: [&str; 3] = ["races", "uninitialised", "barriers"];

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Allowed {
    pub(super) races: bool,
    pub(super) uninitialised: bool,
    pub(super) barriers: bool,
}

/// The variable's entries: a kind, and a kernel's name.
static ENTRIES: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    let text = std::env::var_os(VARIABLE).unwrap_or_default();
    let mut entries: Vec<(String, String)> = Vec::new();
    for entry in text.to_string_lossy().split(',').map(str::trim) {
        match entry.split_once(':') {
            Some((kind, kernel)) if KINDS.contains(&kind) && !kernel.is_empty() => {
                entries.push((kind.into(), kernel.into()));
            }
            _ if entry.is_empty() => {}
            _ => {
                let text = format!(
                    "{VARIABLE} has {entry:?}, where it takes KIND:KERNEL with a kind of {KINDS:?}"
                );
                report(FindingKind::Unsupported, text);
            }
        }
    }
    entries
});

/// Whether `symbol` is that of a kernel called `name`, in any namespace and for any template arguments.
fn is_called(symbol: &str, name: &str) -> bool {
    // A mangled symbol has each name after its length.
    symbol == name
        || (symbol.starts_with("_Z") && symbol.contains(&format!("{}{name}", name.len())))
}

impl Allowed {
    fn of_kinds(is_allowed: impl Fn(&str) -> bool) -> Self {
        let [races, uninitialised, barriers] = KINDS.map(is_allowed);
        Self {
            races,
            uninitialised,
            barriers,
        }
    }

    /// What a kernel's source allows. `calls` says whether the kernel calls a function.
    pub(crate) fn by_source(calls: impl Fn(&str) -> bool) -> Self {
        Self::of_kinds(|kind| calls(&format!("__cuspan_allow_{kind}")))
    }

    /// With what the variable allows for this kernel.
    pub(in crate::kernel) fn and_by_variable(self, symbol: &str) -> Self {
        let listed = Self::of_kinds(|kind| {
            ENTRIES
                .iter()
                .any(|it| it.0 == kind && is_called(symbol, &it.1))
        });
        Self {
            races: self.races || listed.races,
            uninitialised: self.uninitialised || listed.uninitialised,
            barriers: self.barriers || listed.barriers,
        }
    }
}
