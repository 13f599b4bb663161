//! Running the pieces between one pair of contexts.

use std::ops::Range;
use std::sync::Arc;

use cuspan_core::interop::{self, Scope};
use cuspan_core::{AsView, Buffer, Context, Result, Stream, View, ViewMut};
use parking_lot::Mutex;

use super::layout::Group;
use crate::copy::{Via, direct, sides, staged};
use crate::kernels::{self, Fragment};

pub(super) struct Prepared {
    group: Group,
    /// The fragments, in each context that has needed them.
    tables: Mutex<Vec<Arc<Buffer<Fragment>>>>,
}

/// The buffers of one run, with the parts that the fragments write and read.
struct Buffers<'a> {
    all: &'a [View<'a, u8>],
    written: Vec<ViewMut<'a, u8>>,
    read: Vec<View<'a, u8>>,
}

impl Prepared {
    pub(super) fn new(group: Group) -> Self {
        Self { group, tables: Mutex::default() }
    }

    /// The target's and the source's.
    pub(super) fn contexts<'a>(&self, all: &'a [View<'_, u8>]) -> [&'a Context; 2] {
        self.group.contexts.map(|first| all[first].context())
    }

    /// The route for these buffers.
    pub(super) fn via<'a>(&self, all: &[View<'_, u8>], via: Via<'a>) -> Result<Via<'a>> {
        let Group { large, written, read, contexts, .. } = &self.group;
        let small = (0..all.len()).filter(|at| !written[*at].is_empty() || !read[*at].is_empty());
        let mut used = large.iter().flat_map(|it| [it.target, it.source]).chain(small).map(|at| all[at]);
        let Some(unmapped) = used.find(|view| !interop::follows_peer_access(view)) else { return Ok(via) };
        contexts.iter().try_fold(via, |via, first| via.between(&unmapped, &all[*first]))
    }

    /// # Safety
    /// The pieces must have been checked against `all`, whose targets must be borrowed exclusively.
    pub(super) unsafe fn run(&self, all: &[View<'_, u8>], via: Via<'_>) -> Result<()> {
        let parts = |hulls: &[Range<usize>]| -> Result<Vec<View<'_, u8>>> {
            all.iter()
                .zip(hulls)
                .filter(|(_, hull)| !hull.is_empty())
                .map(|(view, hull)| view.slice(hull.clone()))
                .collect()
        };
        // SAFETY: the caller's promise: what is written is exclusive, and no piece reads it.
        let written = parts(&self.group.written)?.iter().map(|part| unsafe { part.shared_mut() }).collect();
        let mut buffers = Buffers { all, written, read: parts(&self.group.read)? };
        let [target, source] = self.contexts(all);
        if sides::try_direct(target, source, via, |side| self.direct(&mut buffers, side))? {
            return Ok(());
        }
        sides::on_both(target, source, via.stream, |up, down| self.staged(&mut buffers, up, down))
    }

    fn direct(&self, buffers: &mut Buffers<'_>, stream: &Stream) -> Result<()> {
        self.large(buffers.all, |target, source| direct::copy(target, source, stream))?;
        if self.group.fragments.is_empty() {
            return Ok(());
        }
        let table = self.table(stream)?;
        let mut scope = direct::reaching(stream, self.contexts(buffers.all).map(Context::device));
        buffers.written.iter_mut().for_each(|part| _ = scope.write(part));
        buffers.read.iter().for_each(|part| _ = scope.read(part));
        // SAFETY: the fragments lie within those parts, and the scope has them and the link.
        scope.run(|_| unsafe {
            kernels::copy_fragments(stream, table.as_view(), self.group.lanes, buffers.all, None, None)
        })?
    }

    fn staged(&self, buffers: &mut Buffers<'_>, up: &Stream, down: &Stream) -> Result<()> {
        self.large(buffers.all, |target, source| staged::copy(target, source, up, down))?;
        let (Buffers { all, written, read, .. }, lanes) = (buffers, self.group.lanes);
        self.group.rounds.iter().try_for_each(|(run, bytes)| {
            let (packing, unpacking) = (self.table(down)?, self.table(up)?);
            let (packing, unpacking) = (packing.slice(run.clone())?, unpacking.slice(run.clone())?);
            let pack = |packed: ViewMut<'_, u8>| {
                let mut scope = Scope::new(down);
                read.iter().for_each(|part| _ = scope.read(part));
                // SAFETY: the fragments lie within those parts of this GPU's, and the round fits in the array.
                scope.run(|_| unsafe {
                    kernels::copy_fragments(down, packing, lanes, all, Some(packed), None)
                })?
            };
            staged::copy_packed(*bytes, (up, down), pack, |arrived| {
                let mut scope = Scope::new(up);
                written.iter_mut().for_each(|part| _ = scope.write(part));
                // SAFETY: as above.
                scope.run(|_| unsafe {
                    kernels::copy_fragments(up, unpacking, lanes, all, None, Some(arrived))
                })?
            })
        })
    }

    fn large(
        &self,
        all: &[View<'_, u8>],
        copy: impl Fn(ViewMut<'_, u8>, View<'_, u8>) -> Result<()>,
    ) -> Result<()> {
        self.group.large.iter().try_for_each(|it| {
            let (target, source) = (
                all[it.target].slice(it.to..it.to + it.bytes)?,
                all[it.source].slice(it.from..it.from + it.bytes)?,
            );
            // SAFETY: as in `run`.
            copy(unsafe { target.shared_mut() }, source)
        })
    }

    fn table(&self, stream: &Stream) -> Result<Arc<Buffer<Fragment>>> {
        interop::driver()?;
        let mut tables = self.tables.lock();
        if let Some(table) = tables.iter().find(|table| table.context() == stream.context()) {
            return Ok(table.clone());
        }
        // Through pinned memory, since a large upload from a slice would wait for the stream.
        let upload = |stream: &Stream| {
            let pinned = stream.device().pinned_pool().from_slice(&self.group.fragments)?;
            // SAFETY: the copy writes all of it.
            let mut table = unsafe { stream.uninit::<Fragment>(pinned.len()) }?;
            stream.copy(&mut table, &pinned).map(|()| Arc::new(table))
        };
        // The table is needed outside the graph too.
        let table = match interop::is_capturing() {
            true => interop::outside_capture(|| upload(&stream.context().create_stream()?))?,
            false => upload(stream)?,
        };
        tables.push(table.clone());
        Ok(table)
    }
}
