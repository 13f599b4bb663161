//! What is still alive, and when that is a leak.
//!
//! Libraries keep caches of streams, events, pinned memory, modules and pools for the life of the process,
//! so those are leaks only when their context ends first.

use std::fmt::Display;

use super::stream::Role;
use super::{Handle, Sim};
use crate::finding::{FindingKind, report};
use crate::memory::Kind;

/// How many handles of each kind are alive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LiveHandles {
    /// Contexts made by `cuCtxCreate`.
    pub contexts: usize,
    /// Created streams.
    pub streams: usize,
    /// Events.
    pub events: usize,
    /// Allocations of device memory: plain, pooled or managed.
    pub allocations: usize,
    /// Allocations of pinned host memory, and registered ranges.
    pub pinned: usize,
    /// Created memory pools.
    pub pools: usize,
    /// Modules.
    pub modules: usize,
    /// Graphs, instantiated or not.
    pub graphs: usize,
}

impl Sim {
    pub(crate) fn live_handles(&self) -> LiveHandles {
        LiveHandles {
            contexts: self.contexts.keys().filter(|context| !self.is_primary(**context)).count(),
            streams: self.streams.values().filter(|stream| stream.role != Role::Legacy).count(),
            events: self.events.len(),
            allocations: self.space.live().filter(|live| live.kind.is_device_allocation()).count(),
            pinned: self.space.live().filter(|live| live.kind.is_on_host()).count(),
            pools: self.pools.values().filter(|pool| pool.handle.is_some() && !pool.is_default).count(),
            modules: self.modules.len(),
            graphs: self.graphs.len() + self.executables.len(),
        }
    }

    fn leak(&self, what: impl Display, when: &str) {
        if self.machine.leaks && self.fault.is_none() {
            report(FindingKind::Leak, format!("{what} is still alive {when}"));
        }
    }

    fn leak_all<'a>(&self, kind: &str, handles: impl IntoIterator<Item = &'a Handle>, when: &str) {
        handles.into_iter().for_each(|handle| self.leak(format_args!("{kind} {handle:#x}"), when));
    }

    /// Reports and removes what an ended context still owned.
    pub(super) fn clear_out(&mut self, context: Handle) {
        let (what, when) = ("the end of its context", "when its context ends");
        let streams = self.streams.iter().filter(|(_, stream)| stream.context == context);
        let streams: Vec<_> = streams.map(|(handle, _)| *handle).collect();
        self.leak_all("stream", &streams, when);
        for stream in streams {
            self.leave_capture(stream);
            self.streams.remove(&stream);
        }

        let events = self.events.iter().filter(|(_, event)| event.context == context);
        self.leak_all("event", events.map(|(handle, _)| handle), when);
        self.events.retain(|_, event| event.context != context);

        let modules = self.modules.iter().filter(|(_, loaded)| loaded.module.context == context);
        let modules: Vec<_> = modules.map(|(handle, _)| *handle).collect();
        self.leak_all("module", &modules, when);
        modules.into_iter().for_each(|module| _ = self.unload(what, module));

        let owned = self.space.live().filter(|live| live.context == context && live.kind != Kind::Global);
        for allocation in owned.cloned().collect::<Vec<_>>() {
            self.leak(&allocation, when);
            self.free_on_host(what, &allocation);
        }
    }

    pub(super) fn report_leaks_at_exit(&self) {
        let when = "at exit (if a static keeps it on purpose, add `leaks=off` to the machine)";
        self.leak_all("context", self.contexts.keys().filter(|context| !self.is_primary(**context)), when);
        self.leak_all("graph", self.graphs.keys(), when);
        self.leak_all("executable graph", self.executables.keys(), when);
        for allocation in self.space.live().filter(|live| live.kind.is_device_allocation()) {
            self.leak(format_args!("{allocation}, from {},", allocation.born), when);
        }
    }
}
