//! Which kernels may start before the kernel ahead of them has ended.
//!
//! A [dependent](crate::LaunchConfig::dependent) kernel waits for its input itself, with `griddepcontrol.wait`. Source that has the
//! wait can still read stale data, in two ways:
//!
//! - The wait was compiled out, as it is for any architecture before sm_90.
//! - A load takes the read-only path, which promises that the data does not change while the kernel runs. The compiler then moves
//!   the load above the wait. `const __restrict__` pointers, `__ldg` and textures all give such loads.
//!
//! Both show in the PTX. A kernel starts early only if its PTX shows neither. Any other launch is a plain one, which is always right.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::ptx::{self, Item};

/// The driver's own functions, which read none of a kernel's input by the read-only path.
const SYSTEM_CALLS: [&str; 4] = ["vprintf", "__assertfail", "malloc", "free"];
const WAIT: &str = "griddepcontrol.wait";

/// The symbols of the kernels in `ptx` that may start early.
pub(super) fn kernels_in(ptx: &str) -> BTreeSet<String> {
    let mut kernels = BTreeSet::new();
    if !ptx.contains(WAIT) {
        return kernels;
    }
    let code = ptx::without_comments(ptx);
    let items = ptx::items(&code);
    let mut functions: HashMap<&str, Option<&str>> = HashMap::new();
    for item in items
        .iter()
        .filter(|item| item.directives.contains(&".func"))
    {
        // A function may be declared before or after it is defined.
        let body = functions.entry(item.name).or_default();
        *body = body.or(item.body);
    }
    for item in &items {
        if item.directives.contains(&".entry") && waits_safely(item, &functions) {
            kernels.insert(item.name.to_owned());
        }
    }
    kernels
}

/// Searches a kernel and all the functions that it reaches. `functions` has no body for those of other programs.
fn waits_safely(kernel: &Item<'_>, functions: &HashMap<&str, Option<&str>>) -> bool {
    let mut waits = false;
    let mut reached: HashSet<&str> = HashSet::new();
    let mut pending: Vec<&str> = kernel.body.into_iter().collect();
    while let Some(body) = pending.pop() {
        for word in ptx::words(body) {
            // These describe an indirect call, which may lead anywhere.
            if is_read_only_load(word) || [".callprototype", ".calltargets"].contains(&word) {
                return false;
            }
            waits |= word == WAIT;
            match functions.get(word) {
                Some(None) if !SYSTEM_CALLS.contains(&word) => return false,
                Some(Some(callee)) if reached.insert(word) => pending.push(callee),
                _ => {}
            }
        }
    }
    waits
}

fn is_read_only_load(opcode: &str) -> bool {
    match opcode.split_once('.') {
        Some(("ld", modifiers)) => modifiers.split('.').any(|modifier| modifier == "nc"),
        Some(("ldu" | "tex" | "tld4", _)) => true,
        _ => false,
    }
}
