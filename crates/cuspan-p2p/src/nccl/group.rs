//! Handing operations to NCCL. It queues a group's work only at the group's end, so one scope spans it all.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use cuspan_core::interop::{self, PeerAccess, Scope};
use cuspan_core::{Element, Result, Stream, View, ViewMut};
use parking_lot::MutexGuard;

use super::Communicator;
use super::agreement::{self, Part};
use super::communicator::{Rank, check_context};
use super::library::{check, load, poll};
use super::operation::{Counts, Kind, Lens};
use super::state::State;
use crate::invalid;

/// Operations that start together: a send and a receive that would wait for each other, or the operations of several
/// ranks that one thread drives.
///
/// Each is checked as it is added, and none is queued until [`submit`](Self::submit). Ranks that share a group must be at
/// the same step: its collectives are taken as counterparts in their order, and so are its sends and receives.
#[derive(Default)]
#[must_use = "a group does nothing until it is submitted"]
pub struct Group<'a> {
    calls: Vec<Call<'a>>,
    /// What each call borrows.
    borrows: Vec<Borrows<'a>>,
    /// Unlike the calls, these include the empty operations.
    parts: Vec<Part>,
}

/// An operation's buffers.
pub(super) enum Sides<'a, T> {
    Apart(Option<ViewMut<'a, T>>, Option<View<'a, T>>),
    InPlace(ViewMut<'a, T>),
}

struct Call<'a> {
    rank: &'a Arc<Rank>,
    stream: &'a Stream,
    kind: Kind,
    count: usize,
    element: usize,
    /// Where the target and the source start: in bytes into their buffers, and from `submit` on as addresses.
    addresses: [u64; 2],
}

struct Borrows<'a> {
    target: Option<ViewMut<'a, u8>>,
    source: Option<View<'a, u8>>,
}

impl<'a> Group<'a> {
    /// An empty group.
    #[doc(alias("ncclGroupStart", "group_start"))]
    pub fn new() -> Self {
        Self::default()
    }

    pub(super) fn add<T: Element>(
        &mut self,
        communicator: &'a Communicator,
        kind: Kind,
        sides: Sides<'a, T>,
        stream: &'a Stream,
    ) -> Result<()> {
        let (lens, target, source) = match sides {
            Sides::InPlace(both) => (Lens::InPlace(both.len()), Some(both), None),
            Sides::Apart(to, from) => (
                Lens::Apart {
                    target: to.as_ref().map(ViewMut::len),
                    source: from.map(|it| it.len()),
                },
                to,
                from,
            ),
        };
        let (rank, device) = (&communicator.0, communicator.device());
        let Counts {
            count,
            target_offset,
            source_offset,
        } = kind.check(lens, rank.rank, rank.size)?;
        let mut devices = [
            Some(stream.device()),
            target.as_ref().map(ViewMut::device),
            source.map(|it| it.device()),
        ]
        .into_iter()
        .flatten();
        if let Some(other) = devices.find(|other| *other != device) {
            return Err(invalid(format!(
                "cannot {} on {device} with a stream or a buffer of {other}",
                kind.name()
            )));
        }
        check_context(stream.context())?;
        let addresses =
            [target_offset, source_offset].map(|offset| (offset * size_of::<T>()) as u64);
        let (target, source) = (
            target.map(ViewMut::into_cast).transpose()?,
            source.map(|it| it.cast()).transpose()?,
        );
        let family = Arc::as_ptr(&rank.family).addr();
        self.parts.push(Part {
            family,
            rank: rank.rank,
            kind,
            bytes: count * size_of::<T>(),
        });
        if count > 0 {
            self.calls.push(Call {
                rank,
                stream,
                kind,
                count,
                element: size_of::<T>(),
                addresses,
            });
            self.borrows.push(Borrows { target, source });
        }
        Ok(())
    }

    /// Queues the operations, each after the work on any stream that conflicts with its buffers.
    ///
    /// The first use of a connection waits on the host for the other ranks, up to the communicator's timeout.
    ///
    /// # Errors
    /// Nothing is queued after [`ErrorKind::InvalidInput`](cuspan_core::ErrorKind::InvalidInput), if two ranks in the group
    /// disagree about an operation, or [`ErrorKind::PeerAccess`](cuspan_core::ErrorKind::PeerAccess), if a link between ranks of
    /// this process has been [disabled](crate::disable_peer_access) since they joined.
    /// [`ErrorKind::Collective`](cuspan_core::ErrorKind::Collective) if NCCL fails.
    #[doc(alias("ncclGroupEnd", "group_end"))]
    pub fn submit(mut self) -> Result<()> {
        agreement::check(self.parts)?;
        let Some(first) = self.calls.first() else {
            return Ok(());
        };
        let mut scope = Scope::new(first.stream);
        scope.set_may_block();
        let (mut latest, mut family) = (first.stream, None);
        for (call, borrows) in self.calls.iter_mut().zip(&mut self.borrows) {
            if std::mem::replace(&mut latest, call.stream) != call.stream {
                scope.add_stream(call.stream);
            }
            if interop::is_capturing() {
                call.rank.family.note_capture(call.stream.device());
            }
            scope.keep_alive(call.rank.clone());
            scope.write_token(&call.rank.turn);
            // A closed link refuses every rank, since the others would wait for the two at its ends. Once is enough
            // for that, and each stream names its own so that disabling waits for it.
            let is_first = family.replace(Arc::as_ptr(&call.rank.family))
                != Some(Arc::as_ptr(&call.rank.family));
            let links = call
                .rank
                .links
                .iter()
                .filter(|(accessor, _)| is_first || *accessor == call.stream.device());
            links.for_each(|(accessor, owner)| scope.link(*accessor, *owner, PeerAccess::Copies));
            let to = borrows.target.as_mut().map(|target| scope.write(target));
            let from = borrows.source.map(|source| scope.read(source));
            // A side that this rank lacks is in place, or ignored.
            call.addresses[0] += to.or(from).unwrap_or_default();
            call.addresses[1] += from.or(to).unwrap_or_default();
        }
        scope.run(|_| issue(&self.calls))?
    }
}

/// Returns once the work is on the streams. The caller's scope has all that the calls use.
fn issue(calls: &[Call<'_>]) -> Result<()> {
    let (nccl, action) = (load()?, calls[0].kind.name());
    let (start, end) = (nccl.ncclGroupStart()?, nccl.ncclGroupEnd()?);
    // The scope has each rank's turn, so no other group holds any of these locks.
    let mut states: Vec<(&Arc<Rank>, MutexGuard<'_, State>)> = Vec::new();
    let mut raws = Vec::new();
    for call in calls {
        call.rank.family.check_wanted()?;
        let at = states
            .iter()
            .position(|(rank, _)| Arc::ptr_eq(rank, call.rank))
            .unwrap_or_else(|| {
                states.push((call.rank, call.rank.state.lock()));
                states.len() - 1
            });
        raws.push(states[at].1.raw()?);
    }
    // SAFETY: the group is ended below.
    check(unsafe { start() }, action)?;
    let added = calls.iter().zip(raws).try_for_each(|(call, raw)| {
        // SAFETY: the lengths and GPUs were checked, the scope has the buffers, and the communicator is locked.
        check(
            unsafe {
                call.kind.call(
                    (raw, call.rank.size),
                    call.addresses,
                    call.count,
                    call.element,
                    call.stream.as_raw(),
                )
            }?,
            call.kind.name(),
        )
        .map(drop)
    });
    // SAFETY: the group was started above.
    let ended = check(unsafe { end() }, action);
    let queued = added.and(ended).and_then(|_| {
        states.iter().try_for_each(|(rank, state)| {
            poll(rank.timeout, action, || {
                states
                    .iter()
                    .try_for_each(|(any, _)| any.family.check_wanted())
                    .and_then(|()| state.is_settled(action))
            })
        })
    });
    drop(states);
    queued.inspect_err(|error| {
        let families: BTreeMap<_, _> = calls
            .iter()
            .map(|it| (Arc::as_ptr(&it.rank.family), &it.rank.family))
            .collect();
        families.values().for_each(|family| family.abort(error));
    })
}

impl fmt::Debug for Group<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.calls.iter().map(|call| call.kind.name()))
            .finish()
    }
}
