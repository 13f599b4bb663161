//! What the process's threads and children are doing, as `/proc` tells.

use std::collections::BTreeMap;
use std::fs;

struct Task {
    id: u32,
    parent: u32,
    /// Running, ready to run, or waiting for a disk.
    is_busy: bool,
}

pub(super) fn own_id() -> u32 {
    // SAFETY: the call takes nothing, and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

fn ids_in(folder: &str) -> impl Iterator<Item = u32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn tasks_in(folder: &str) -> impl Iterator<Item = Task> {
    ids_in(folder).filter_map(move |id| {
        let stat: Vec<u8> = fs::read(format!("{folder}/{id}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name before these fields may have any characters.
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        let is_busy: bool = matches!(fields.next()?, "R" | "D");
        Some(Task {
            id,
            parent: fields.next()?.parse().ok()?,
            is_busy,
        })
    })
}

/// Empty if that cannot be told.
pub(super) fn all() -> Vec<u32> {
    ids_in("/proc/self/task").collect()
}

/// Whether a thread that `counts` is busy, or a process that this one has started, such as a compiler.
pub(super) fn is_any_busy(counts: impl Fn(u32) -> bool) -> bool {
    tasks_in("/proc/self/task").any(|thread| thread.is_busy && counts(thread.id))
        || (has_children() && is_descendant_busy())
}

fn has_children() -> bool {
    // SAFETY: zeros are a valid `siginfo_t`, and with these flags the call neither waits nor reaps.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(
            libc::P_ALL,
            0,
            &mut info,
            libc::WEXITED | libc::WNOHANG | libc::WNOWAIT,
        ) == 0
    }
}

fn is_descendant_busy() -> bool {
    let processes: BTreeMap<u32, Task> = tasks_in("/proc")
        .map(|process| (process.id, process))
        .collect();
    processes
        .values()
        .filter(|process| process.is_busy)
        .any(|busy| {
            let line = std::iter::successors(Some(busy), |process| processes.get(&process.parent));
            line.take(processes.len())
                .any(|process| process.parent == std::process::id())
        })
}
