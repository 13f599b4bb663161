//! Handing a group's calls to NCCL. It queues them only at the group's end, so one scope spans it all.

use std::sync::Arc;

use cuspan_core::internal::{self, MappingVersion};
use cuspan_core::interop::{self, PeerAccess, Scope};
use cuspan_core::{ErrorKind, Result, Stream, View, ViewMut};
use smallvec::SmallVec;

use super::agreement::{self, Part};
use super::exchange::{self, Duties, Ticket};
use super::handle::{self, ABORT_PATIENCE, Locked};
use super::library::{check, in_group, poll};
use super::operation::Kind;
use super::rank::Rank;
use super::signature::{Signature, extend_hash};

/// One rank's part in an operation. Its arguments have been checked.
pub(super) struct Call<'a> {
    pub(super) rank: &'a Arc<Rank>,
    pub(super) stream: &'a Stream,
    pub(super) signature: Signature,
    /// Where the target and the source start: in bytes into their buffers, and once those are named
    /// in a scope, as addresses.
    pub(super) addresses: [u64; 2],
}

/// What a call borrows.
pub(super) struct Buffers<'a> {
    pub(super) target: Option<ViewMut<'a, u8>>,
    pub(super) source: Option<View<'a, u8>>,
}

/// For each call, its slot, if it needs one.
type Tickets = SmallVec<[Option<Ticket>; 1]>;

impl Call<'_> {
    fn part(&self) -> Part {
        Part {
            rank: self.rank.rank,
            signature: self.signature,
        }
    }

    fn is_collective_of(&self, rank: &Arc<Rank>) -> bool {
        Arc::ptr_eq(self.rank, rank) && self.signature.kind.peer().is_none()
    }
}

pub(super) fn submit(calls: &mut [Call<'_>], buffers: &mut [Buffers<'_>]) -> Result<()> {
    let Some(first) = calls.first() else {
        return Ok(());
    };
    let first_stream = first.stream;
    if calls.len() > 1 {
        check_among_themselves(calls)?;
    }
    let mut ranks: SmallVec<[&Arc<Rank>; 2]> = SmallVec::new();
    for call in calls.iter() {
        if !ranks.iter().any(|known| Arc::ptr_eq(known, call.rank)) {
            ranks.push(call.rank);
        }
    }
    // A call that is refused here does not count as having written its target.
    if let Some(error) = ranks.iter().find_map(|rank| rank.check_not_failed().err()) {
        note_failures_reported(calls);
        return Err(error);
    }

    let mut tickets = take_tickets(calls)?;
    let mut scope = Scope::new(first_stream);
    let issued = if interop::is_capturing() {
        let tickets = Arc::new(tickets);
        scope.keep_alive(tickets.clone());
        prepare_replays(&mut scope, calls, buffers)?;
        name_all(&mut scope, calls, buffers);
        scope.run(|_| aborting_on_error(&ranks, issue(&ranks, calls, &tickets)))
    } else {
        // This is faster, but keeps other threads off the stream while NCCL connects. A rank of this
        // process might need the stream before it makes the call that NCCL is waiting for.
        // Ranks on several GPUs rule it out too, since their leases need a switch of context.
        let is_alone_here = |rank: &&Arc<Rank>| {
            rank.family.members.count() == 1 && rank.device() == first_stream.device()
        };
        if ranks.iter().all(is_alone_here) {
            scope.set_only_queues();
        }
        name_all(&mut scope, calls, buffers);
        scope.run(|_| aborting_on_error(&ranks, launch(&ranks, calls, &mut tickets)))
    };
    let Err(error) = issued.and_then(|issued| issued) else {
        return Ok(());
    };
    let failed = ranks.iter().filter(|rank| rank.check_not_failed().is_err());
    let handles: Vec<_> = failed
        .flat_map(|rank| rank.family.members.handles())
        .collect();
    handle::wait_until_ended(&handles, ABORT_PATIENCE);
    note_failures_reported(calls);
    Err(error)
}

/// The caller is about to get the error, so the streams need not give it again.
fn note_failures_reported(calls: &[Call<'_>]) {
    for call in calls
        .iter()
        .filter(|call| call.rank.check_not_failed().is_err())
    {
        internal::note_failures_reported(call.stream);
    }
}

/// This queues nothing, so the communicators stay usable after an error.
fn check_among_themselves(calls: &[Call<'_>]) -> Result<()> {
    let mut sorted: Vec<&Call<'_>> = calls.iter().collect();
    sorted.sort_by_key(|call| Arc::as_ptr(&call.rank.family));
    for family in sorted.chunk_by(|one, other| Arc::ptr_eq(&one.rank.family, &other.rank.family)) {
        agreement::check_group(family.iter().map(|call| call.part()).collect())?;
    }
    Ok(())
}

/// Names all that the calls use, and completes their addresses.
fn name_all<'s, 'a: 's>(
    scope: &mut Scope<'s>,
    calls: &mut [Call<'a>],
    buffers: &'s mut [Buffers<'_>],
) {
    let mut stream = calls[0].stream;
    let mut family = None;
    for (call, Buffers { target, source }) in calls.iter_mut().zip(buffers) {
        let rank: &'a Rank = call.rank;
        if call.stream != stream {
            stream = call.stream;
            scope.add_stream(stream);
        }
        internal::join_series(scope, &rank.series);
        // A closed link refuses every rank, since the others would wait for the two at its ends. Once is enough
        // for that, and each stream names its own so that disabling waits for it.
        let is_first_of_family = family != Some(Arc::as_ptr(&rank.family));
        family = Some(Arc::as_ptr(&rank.family));
        for &(accessor, owner) in &rank.links {
            if is_first_of_family || accessor == stream.device() {
                scope.link(accessor, owner, PeerAccess::Copies);
            }
        }
        let to = target.as_mut().map(|target| scope.write(target));
        let from = source.map(|source| scope.read(source));
        // A side that this rank lacks is in place, or ignored.
        call.addresses[0] += to.or(from).unwrap_or_default();
        call.addresses[1] += from.or(to).unwrap_or_default();
    }
}

/// For calls that are being captured: has each replay checked as an eager call is.
fn prepare_replays(
    scope: &mut Scope<'_>,
    calls: &[Call<'_>],
    buffers: &[Buffers<'_>],
) -> Result<()> {
    for (call, Buffers { target, source }) in calls.iter().zip(buffers) {
        scope.keep_alive(call.rank.family.note_capture(call.rank.rank)?);
        let mut mappings: Vec<MappingVersion> = Vec::new();
        mappings.extend(target.as_ref().and_then(internal::mapping_version));
        mappings.extend(source.as_ref().and_then(internal::mapping_version));
        for mapping in &mappings {
            note_captured_mapping(call.rank, mapping)?;
        }
        let rank = call.rank.clone();
        let part = call.part();
        internal::on_replay(scope, &call.rank.series, move || {
            rank.check_not_failed()?;
            let check = || {
                rank.family.members.check_no_failure_ahead()?;
                check_mappings(&mappings)?;
                rank.family.log(part)
            };
            // The other ranks would wait for this one in vain.
            check().map_err(|error| rank.fail(&error))
        });
    }
    Ok(())
}

/// NCCL maps a graph's buffers for the other ranks, and keeps those mappings for later graphs.
fn note_captured_mapping(rank: &Rank, mapping: &MappingVersion) -> Result<()> {
    let mut known = rank.captured_mappings.lock();
    known.retain(|earlier| !earlier.is_gone());
    match known
        .iter()
        .position(|earlier| earlier.is_of_same_buffer(mapping))
    {
        Some(index) => check_mappings(&known[index..=index]),
        None => {
            known.push(mapping.clone());
            Ok(())
        }
    }
}

fn check_mappings(mappings: &[MappingVersion]) -> Result<()> {
    if mappings.iter().any(MappingVersion::is_outdated) {
        let message = "cannot use a growable buffer in a graph's collective: it has slept or shrunk since a collective \
                       on it was captured, and NCCL would write to its old memory. Use a buffer of fixed size";
        return Err(interop::error(ErrorKind::Capture, message));
    }
    Ok(())
}

fn aborting_on_error(ranks: &[&Arc<Rank>], outcome: Result<()>) -> Result<()> {
    let Err(error) = outcome else {
        return Ok(());
    };
    // After an abort, NCCL's error says less than the reason for that.
    let reason = ranks.iter().find_map(|rank| rank.check_not_failed().err());
    let reason = reason.unwrap_or(error);
    for rank in ranks {
        rank.fail(&reason);
    }
    Err(reason)
}

fn launch(ranks: &[&Arc<Rank>], calls: &[Call<'_>], tickets: &mut Tickets) -> Result<()> {
    for rank in ranks {
        rank.family.members.check_no_failure_ahead()?;
    }
    for (call, ticket) in calls.iter().zip(tickets.iter_mut()) {
        call.rank.family.log(call.part())?;
        if let Some(ticket) = ticket {
            ticket.verify_after(call.rank.series.latest());
        }
    }
    issue(ranks, calls, tickets)
}

/// Holds each stream of a rank until the hashes of that rank's calls have arrived unchanged, within
/// the lease. One hash can stand for calls on several streams.
fn hold_streams(calls: &[Call<'_>], tickets: &Tickets) -> Result<()> {
    let mut streams: SmallVec<[(&Arc<Rank>, &Stream); 2]> = SmallVec::new();
    for call in calls {
        let is_known = |(rank, stream): &(&Arc<Rank>, &Stream)| {
            Arc::ptr_eq(rank, call.rank) && *stream == call.stream
        };
        if !streams.iter().any(is_known) {
            streams.push((call.rank, call.stream));
        }
    }
    for (call, ticket) in calls.iter().zip(tickets) {
        let Some(ticket) = ticket else {
            continue;
        };
        let hold = || -> Result<()> {
            ticket.check_lease(call.stream)?;
            for (rank, stream) in &streams {
                if Arc::ptr_eq(rank, call.rank) {
                    ticket.hold(stream)?;
                }
            }
            Ok(())
        };
        // The scope has made the first call's context current. All streams of one rank are of one context.
        match call.stream.context() {
            context if context == calls[0].stream.context() => hold()?,
            context => interop::with_context(context, hold)??,
        }
    }
    Ok(())
}

/// Returns once the work is on the streams. The caller's scope has all that the calls use, and the
/// ranks' series, so no other group is being issued on them.
fn issue(ranks: &[&Arc<Rank>], calls: &[Call<'_>], tickets: &Tickets) -> Result<()> {
    let action = calls[0].signature.kind.name();
    let mut locks: SmallVec<[Locked<'_>; 2]> = SmallVec::new();
    for rank in ranks {
        locks.push(rank.handle.lock()?);
    }
    let queue_all = || {
        let mut is_complete = true;
        for (call, ticket) in calls.iter().zip(tickets) {
            let at = ranks.iter().position(|rank| Arc::ptr_eq(rank, call.rank));
            let locked = &locks[at.expect("`ranks` has the rank of every call")];
            if call.signature.count > 0 {
                // SAFETY: the lengths and GPUs were checked, and the scope has the buffers.
                is_complete = unsafe { queue(locked, call, call.signature, call.addresses) }?;
            }
            if let Some(addresses) = ticket.as_ref().and_then(Ticket::addresses) {
                let carrier = exchange::carrier(call.signature.kind);
                // SAFETY: the slot is pinned memory that only this call uses until it is complete.
                unsafe { queue(locked, call, carrier, addresses) }?;
            }
        }
        Ok(is_complete)
    };
    // A group of one call would only take NCCL longer.
    let is_complete = match (calls, &tickets[..]) {
        ([only], [None]) if only.signature.kind != Kind::AllToAll => queue_all()?,
        _ => in_group(action, || queue_all().map(drop))?,
    };

    if !is_complete {
        // The communicators are non-blocking. A watchdog makes them fail if this takes too long.
        poll(std::time::Duration::MAX, action, || {
            let mut are_settled = true;
            for (rank, locked) in ranks.iter().zip(&locks) {
                rank.check_not_failed()?;
                are_settled &= locked.is_settled(action)?;
            }
            Ok(are_settled)
        })?;
    }
    // A call that an abort has released may return as if it had succeeded.
    for rank in ranks {
        rank.check_not_failed()?;
    }
    // This may wait for room in a stream's queue, and an abort needs the locks to make room.
    drop(locks);
    hold_streams(calls, tickets)
}

fn take_tickets(calls: &[Call<'_>]) -> Result<Tickets> {
    let mut tickets = Tickets::new();
    for (index, call) in calls.iter().enumerate() {
        let mut ticket = None;
        if let Some(exchange) = &call.rank.exchange {
            let duties = Duties {
                hash: hash_to_send(calls, index),
                checks_lease: is_first_to_receive(calls, index),
            };
            if duties.hash.is_some() || duties.checks_lease {
                ticket = Some(exchange.ticket(call.signature, duties)?);
            }
        }
        tickets.push(ticket);
    }
    Ok(tickets)
}

/// Whether the call at `index` is its rank's first on its stream that can receive data.
fn is_first_to_receive(calls: &[Call<'_>], index: usize) -> bool {
    let call = &calls[index];
    let receives_there = |other: &Call<'_>| {
        Arc::ptr_eq(other.rank, call.rank)
            && other.stream == call.stream
            && !matches!(other.signature.kind, Kind::Send(_))
    };
    receives_there(call) && !calls[..index].iter().rev().any(receives_there)
}

/// The hash that travels with the call at `index`. A rank's first collective carries one hash
/// for all of its collectives in the group.
fn hash_to_send(calls: &[Call<'_>], index: usize) -> Option<u64> {
    let Call {
        rank, signature, ..
    } = &calls[index];
    if signature.kind.peer().is_some() {
        return Some(signature.hash());
    }
    // Backwards, since the nearest earlier collective is usually the call right before.
    if calls[..index]
        .iter()
        .rev()
        .any(|call| call.is_collective_of(rank))
    {
        return None;
    }
    let mut hash = 0;
    for call in calls[index..]
        .iter()
        .filter(|call| call.is_collective_of(rank))
    {
        hash = extend_hash(hash, call.signature.hash());
    }
    Some(hash)
}

/// Makes the call `signature` on the rank and the stream of `call`, and returns whether it is complete.
///
/// # Safety
/// The target and the source at `addresses` must have the lengths that the signature needs, be
/// accessible to the rank's GPU, and be ordered for the stream. An all-to-all needs an open group.
unsafe fn queue(
    locked: &Locked<'_>,
    call: &Call<'_>,
    signature: Signature,
    addresses: [u64; 2],
) -> Result<bool> {
    let Signature {
        kind,
        count,
        element_size,
        ..
    } = signature;
    let communicator = (locked.raw(), call.rank.size);
    // SAFETY: the caller's promise, and the communicator is locked.
    let code = unsafe {
        kind.call(
            communicator,
            addresses,
            count,
            element_size,
            call.stream.as_raw(),
        )
    }?;
    check(code, kind.name())
}
