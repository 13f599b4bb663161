//! Running the pieces between one pair of contexts, or between a context and the host.

use std::sync::{Arc, OnceLock};

use cuspan_core::interop::{self, Scope};
use cuspan_core::{AnyMemory, AsView, Buffer, Context, Ranges, Result, Stream, View, ViewMut};
use parking_lot::Mutex;

use super::layout::{Group, HOST, Move};
use crate::copy::engine::{self, Span};
use crate::copy::{Via, direct, sides, staged};
use crate::kernels::{self, Bases, Bound, Fragment};

/// Inside `graphed`, each of a batch's large pieces is an operation that names the whole batch. More
/// than this many are faster as one.
const MOST_COPIES_IN_A_GRAPH: usize = 16;

/// The buffers of one run, targets first.
pub(super) type Buffers<'a> = [View<'a, u8, AnyMemory>];

pub(super) struct Prepared {
    group: Group,
    /// The buffers that it writes and those that it reads, each with the ranges.
    written: Vec<(usize, Ranges<u8>)>,
    read: Vec<(usize, Ranges<u8>)>,
    /// See [`Group::all_moves`].
    all_moves: OnceLock<Vec<Move>>,
    /// The fragments, in each context that has needed them.
    tables: Mutex<Vec<Arc<Buffer<Fragment>>>>,
}

impl Prepared {
    pub(super) fn new(mut group: Group) -> Result<Self> {
        let [written, read] = [&mut group.written, &mut group.read].map(|ranges| {
            let used = std::mem::take(ranges)
                .into_iter()
                .enumerate()
                .filter(|(_, ranges)| !ranges.is_empty());
            used.map(|(buffer, ranges)| Ok((buffer, Ranges::new(ranges)?)))
                .collect::<Result<_>>()
        });
        Ok(Self {
            group,
            written: written?,
            read: read?,
            all_moves: OnceLock::new(),
            tables: Mutex::default(),
        })
    }

    /// The target's and the source's. Host memory has none.
    fn sides<'a>(&self, all: &'a Buffers<'_>) -> [Option<&'a Context>; 2] {
        self.group
            .contexts
            .map(|first| (first != HOST).then(|| all[first].context()))
    }

    /// The same, if both are GPU memory.
    pub(super) fn contexts<'a>(&self, all: &'a Buffers<'_>) -> Option<[&'a Context; 2]> {
        let [target, source] = self.sides(all);
        Some([target?, source?])
    }

    /// The route for these buffers.
    pub(super) fn via<'a>(&self, all: &Buffers<'_>, via: Via<'a>) -> Result<Via<'a>> {
        let mut used = self
            .written
            .iter()
            .chain(&self.read)
            .map(|(buffer, _)| all[*buffer]);
        match used
            .find(|view| !interop::follows_peer_access(view))
            .filter(|_| self.contexts(all).is_some())
        {
            Some(unmapped) => self
                .group
                .contexts
                .iter()
                .try_fold(via, |via, first| via.between(&unmapped, &all[*first])),
            None => Ok(via),
        }
    }

    /// # Safety
    /// The pieces must have been checked against `all`, whose targets must be borrowed exclusively.
    pub(super) unsafe fn run(&self, all: &Buffers<'_>, via: Via<'_>) -> Result<()> {
        let direct = |stream: &Stream| self.direct(all, via.by_copy_engine, stream);
        let Some([target, source]) = self.contexts(all) else {
            return sides::with_host(
                self.sides(all).into_iter().flatten().next(),
                via.stream,
                direct,
            );
        };
        if sides::try_direct(target, source, via, direct)? {
            return Ok(());
        }
        sides::on_both(target, source, via.stream, |up, down| {
            self.staged(all, via.by_copy_engine, up, down)
        })
    }

    /// The pieces for the copy engine: the large ones, or all.
    fn moves(&self, all: bool) -> &[Move] {
        if all {
            self.all_moves.get_or_init(|| self.group.all_moves())
        } else {
            &self.group.large
        }
    }

    fn name_writes<'a>(&'a self, scope: &mut Scope<'a>, all: &Buffers<'a>) -> Result<()> {
        self.written.iter().try_for_each(|(buffer, ranges)| {
            // SAFETY: the work touches only the pieces, which are exclusive as `run` demands.
            unsafe { all[*buffer].unordered() }
                .writing(ranges)
                .map(|memory| _ = scope.unordered(memory))
        })
    }

    fn name_reads<'a>(&'a self, scope: &mut Scope<'a>, all: &Buffers<'a>) -> Result<()> {
        self.read.iter().try_for_each(|(buffer, ranges)| {
            // SAFETY: the work touches only the pieces.
            unsafe { all[*buffer].unordered() }
                .reading(ranges)
                .map(|memory| _ = scope.unordered(memory))
        })
    }

    fn direct(&self, all: &Buffers<'_>, by_copy_engine: bool, stream: &Stream) -> Result<()> {
        let contexts = self.contexts(all);
        let mut scope = direct::reaching(
            stream,
            contexts
                .unwrap_or([stream.context(); 2])
                .map(Context::device),
        );
        self.name_writes(&mut scope, all)?;
        self.name_reads(&mut scope, all)?;
        // The scope notices a buffer that moves after it was named, so the addresses are read only now.
        let tables = match by_copy_engine || self.group.fragments.is_empty() {
            true => None,
            false => kernels::prepare_if_available(stream, self.group.fragments.len(), || {
                Ok((self.table(stream)?, Bases::new(all, stream)?))
            })?,
        };
        let spans = self.moves(tables.is_none()).iter().map(|it| Span {
            to: all[it.target].address() + it.to as u64,
            from: all[it.source].address() + it.from as u64,
            bytes: it.bytes,
        });
        let bound = Bound::between(
            self.group.contexts[0] != HOST,
            self.group.contexts[1] != HOST,
        );
        let is_plain = spans.len() <= MOST_COPIES_IN_A_GRAPH;
        // SAFETY: the scope has the pieces and the link, and no piece writes what another touches.
        direct::run(scope, stream, is_plain, |queue| unsafe {
            engine::copy_all(spans, contexts, queue)?;
            tables.map_or(Ok(()), |(table, bases)| {
                kernels::copy_fragments(
                    queue,
                    table.as_view(),
                    self.group.lanes,
                    &bases,
                    None,
                    None,
                    bound,
                )
            })
        })
    }

    fn staged(
        &self,
        all: &Buffers<'_>,
        by_copy_engine: bool,
        up: &Stream,
        down: &Stream,
    ) -> Result<()> {
        let count = self.group.fragments.len();
        let by_copy_engine = by_copy_engine
            || (count > 0
                && !(kernels::are_available(up, count)? && kernels::are_available(down, count)?));
        for it in self.moves(by_copy_engine) {
            let (target, source) = (
                all[it.target].slice(it.to..it.to + it.bytes)?,
                all[it.source].slice(it.from..it.from + it.bytes)?,
            );
            // SAFETY: the piece is exclusive as `run` demands, and no other touches it.
            staged::copy(&mut [(unsafe { target.shared_mut() }, up)], source, down)?;
        }
        let lanes = self.group.lanes;
        self.group
            .rounds
            .iter()
            .filter(|_| !by_copy_engine)
            .try_for_each(|(run, bytes)| {
                let (packing, unpacking) = (self.table(down)?, self.table(up)?);
                let (packing, unpacking) =
                    (packing.slice(run.clone())?, unpacking.slice(run.clone())?);
                let pack = |packed: ViewMut<'_, u8>| {
                    let mut scope = direct::scope(down);
                    self.name_reads(&mut scope, all)?;
                    // SAFETY: the scope has the fragments, which are on this GPU, and the round fits in the array.
                    direct::run(scope, down, true, |queue| unsafe {
                        kernels::copy_fragments(
                            queue,
                            packing,
                            lanes,
                            &Bases::new(all, down)?,
                            Some(packed),
                            None,
                            Bound::Gpu,
                        )
                    })
                };
                staged::copy_packed(*bytes, (up, down), pack, |arrived| {
                    let mut scope = direct::scope(up);
                    self.name_writes(&mut scope, all)?;
                    // SAFETY: as above.
                    direct::run(scope, up, true, |queue| unsafe {
                        kernels::copy_fragments(
                            queue,
                            unpacking,
                            lanes,
                            &Bases::new(all, up)?,
                            None,
                            Some(arrived),
                            Bound::Gpu,
                        )
                    })
                })
            })
    }

    fn table(&self, stream: &Stream) -> Result<Arc<Buffer<Fragment>>> {
        interop::driver()?;
        let mut tables = self.tables.lock();
        if let Some(table) = tables
            .iter()
            .find(|table| table.context() == stream.context())
        {
            return Ok(table.clone());
        }
        // Through pinned memory, since a large upload from a slice would wait for the stream.
        let upload = |stream: &Stream| {
            let pinned = stream
                .device()
                .pinned_pool()
                .from_slice(&self.group.fragments)?;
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
