//! What is still alive, and when that is a leak.
//!
//! Libraries keep caches of streams, events, pinned memory, modules and pools for the life of the process,
//! so those are leaks only when their context ends first. So is the plain memory that links are probed through, since freeing
//! that would wait for every linked GPU.

use std::fmt::Display;
use std::rc::Rc;

use super::stream::Role;
use super::{Handle, Sim};
use crate::checker::Stamp;
use crate::code::Answer;
use crate::finding::{FindingKind, report_of};
use crate::memory::{Allocation, Kind};

const PROBE_BYTES: usize = 64 << 10;

/// How many handles of each kind are alive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LiveHandles {
    /// Contexts made by `cuCtxCreate`, and green ones.
    pub contexts: usize,
    /// Created streams.
    pub streams: usize,
    /// Events.
    pub events: usize,
    /// Allocations of device memory: plain, pooled or managed, and the reservations and handles of virtual memory.
    pub allocations: usize,
    /// Allocations of pinned host memory, and registered ranges.
    pub pinned: usize,
    /// Created memory pools.
    pub pools: usize,
    /// Modules and libraries.
    pub modules: usize,
    /// Graphs, instantiated or not.
    pub graphs: usize,
}

impl Sim {
    /// Takes the first plain allocation of [`PROBE_BYTES`] for a probe's, in a context that has a link or shares its GPU.
    pub(super) fn note_plain_allocation(&mut self, address: usize, len: usize) -> Answer {
        let (context, gpu) = self.current()?;
        let shares_gpu = || {
            self.contexts
                .iter()
                .any(|(other, it)| *other != context && it.gpu == gpu)
        };
        if len == PROBE_BYTES && (shares_gpu() || !self.linked_with(context).is_empty()) {
            self.context(context)?.probe.get_or_insert(address);
        }
        Ok(())
    }

    /// The allocations of device memory that a program is expected to free.
    fn device_allocations(&self) -> impl Iterator<Item = &Rc<Allocation>> {
        let is_probes = |live: &Allocation| {
            live.len == PROBE_BYTES
                && self
                    .contexts
                    .get(&live.context)
                    .is_some_and(|it| it.probe == Some(live.base))
        };
        self.space.live().filter(move |live| {
            (live.kind.is_device_allocation() || live.kind == Kind::Reserved) && !is_probes(live)
        })
    }

    pub(crate) fn live_handles(&self) -> LiveHandles {
        LiveHandles {
            contexts: self
                .contexts
                .keys()
                .filter(|context| !self.is_primary(**context))
                .count()
                + self.greens.len(),
            streams: self
                .streams
                .values()
                .filter(|stream| stream.role != Role::Legacy)
                .count()
                - self
                    .contexts
                    .values()
                    .map(|context| context.per_thread.len())
                    .sum::<usize>(),
            events: self.events.len(),
            allocations: self.device_allocations().count() + self.physical.len(),
            pinned: self
                .space
                .live()
                .filter(|live| live.kind.is_on_host())
                .count(),
            pools: self
                .pools
                .values()
                .filter(|pool| pool.handle.is_some() && !pool.is_default)
                .count(),
            modules: self
                .modules
                .values()
                .filter(|loaded| !loaded.is_of_library)
                .count()
                + self.libraries.len(),
            graphs: self
                .graphs
                .values()
                .filter(|graph| graph.is_programs)
                .count()
                + self.executables.len(),
        }
    }

    fn leak(&self, what: impl Display, when: &str, born: Option<&Stamp>) {
        if self.machine.leaks && self.fault.is_none() {
            report_of(
                FindingKind::Leak,
                format!("{what} is still alive {when}"),
                born.as_slice(),
            );
        }
    }

    fn leak_all<'a>(&self, kind: &str, handles: impl IntoIterator<Item = &'a Handle>, when: &str) {
        handles
            .into_iter()
            .for_each(|handle| self.leak(format_args!("{kind} {handle:#x}"), when, None));
    }

    /// Reports and removes what an ended context still owned.
    pub(super) fn clear_out(&mut self, context: Handle) {
        let (what, when) = ("the end of its context", "when its context ends");
        let streams = self
            .streams
            .iter()
            .filter(|(_, stream)| stream.context == context);
        let streams: Vec<_> = streams.map(|(handle, _)| *handle).collect();
        self.leak_all("stream", &streams, when);
        for stream in streams {
            self.leave_capture(stream);
            self.streams.remove(&stream);
        }

        let events = self
            .events
            .iter()
            .filter(|(_, event)| event.context == context);
        self.leak_all("event", events.map(|(handle, _)| handle), when);
        self.events.retain(|_, event| event.context != context);

        let modules = self
            .modules
            .iter()
            .filter(|(_, loaded)| loaded.module.context == context);
        let modules: Vec<_> = modules.map(|(handle, _)| *handle).collect();
        self.leak_all(
            "module",
            modules
                .iter()
                .filter(|module| !self.modules[module].is_of_library),
            when,
        );
        modules
            .into_iter()
            .for_each(|module| _ = self.unload(what, module));

        let owned = self
            .space
            .live()
            .filter(|live| live.context == context && live.kind != Kind::Global);
        for allocation in owned.cloned().collect::<Vec<_>>() {
            self.leak(&allocation, when, Some(&allocation.born));
            self.free_on_host(what, &allocation);
        }
    }

    pub(super) fn would_leak(&self) -> bool {
        let LiveHandles {
            contexts,
            allocations,
            graphs,
            ..
        } = self.live_handles();
        self.machine.leaks && self.fault.is_none() && contexts + allocations + graphs > 0
    }

    pub(super) fn report_leaks_at_exit(&self) {
        let when = "at exit (if a static keeps it on purpose, add `leaks=off` to the machine)";
        self.leak_all(
            "context",
            self.contexts
                .keys()
                .filter(|context| !self.is_primary(**context)),
            when,
        );
        self.leak_all("green context", self.greens.keys(), when);
        self.leak_all("physical memory", self.physical.keys(), when);
        self.leak_all(
            "graph",
            self.graphs
                .iter()
                .filter(|(_, graph)| graph.is_programs)
                .map(|(handle, _)| handle),
            when,
        );
        self.leak_all("executable graph", self.executables.keys(), when);
        for allocation in self.device_allocations() {
            self.leak(
                format_args!("{allocation}, from {},", allocation.born),
                when,
                Some(&allocation.born),
            );
        }
    }
}
