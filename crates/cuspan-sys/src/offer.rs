//! The NCCL that an installed driver brings along. A real one could not run on such a driver.
//!
//! It is only a default, so that a program can still install a resolver for NCCL, before the driver's or after it.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::OnceLock;

use crate::driver::optional;
use crate::nccl;
use crate::search::{Search, variable};
use crate::table::{Origin, Resolver, Table, resolve};

const DRIVER: &str = "CUSPAN_LIBCUDA";
const NCCL: &str = "CUSPAN_LIBNCCL";

/// The addresses of NCCL's functions, by name.
static OFFERED: OnceLock<BTreeMap<&str, usize>> = OnceLock::new();

/// Takes note of a resolver that has been installed for a library.
pub(crate) fn note(library: &Search, resolver: Resolver<'_>) {
    if library.variable == DRIVER && !optional(resolver, c"ncclGetVersion").is_null() {
        OFFERED.get_or_init(|| {
            nccl::NAMES
                .iter()
                .map(|it| (*it, resolve(resolver, it) as usize))
                .collect()
        });
    }
}

/// The table for a library, if it was offered and the user has named no other. A file that is named as the driver too is no other:
/// the resolver has taken its place, and its NCCL would know nothing of the resolver's streams.
pub(crate) fn table(library: &Search) -> Option<Table> {
    let offered = OFFERED.get().filter(|_| library.variable == NCCL)?;
    let file = |name: &str| variable(name).map(|path| path.canonicalize().unwrap_or(path));
    let address = |name: &str| offered.get(name).copied().unwrap_or(0) as *const c_void;
    (file(NCCL).is_none() || file(NCCL) == file(DRIVER))
        .then(|| Table::fill(Origin { path: None }, nccl::NAMES, address))
}
