//! Making smaller communicators of one's ranks.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::time::Duration;

use cuspan_core::{Error, ErrorKind, Result, interop};
use cuspan_sys::nccl::ncclComm;

use super::Communicator;
use super::family::Family;
use super::handle::{Handle, Locked};
use super::library::{check, in_group, load, poll, setting};
use super::members::Members;
use super::rank::Rank;
use super::setup::{self, NewRank};
use crate::invalid;

const ACTION: &str = "split a communicator";

/// What NCCL needs to split one rank.
struct Request {
    parent: Arc<Handle>,
    parent_members: Arc<Members>,
    /// The colour, and the ranks of this process that have it.
    child: Option<(i32, Arc<Members>)>,
    key: i32,
}

impl Communicator {
    /// Makes a communicator of the ranks that give the same `color`, numbered in the order of their `key`s and then of their numbers here.
    /// Every rank calls this, and one that gives no colour gets none.
    ///
    /// It first waits for this rank's work. The new communicator has the same timeout, and fails and ends apart from this one.
    ///
    /// # Errors
    /// [`ErrorKind::Timeout`] if that work does not end, or if a rank does not come, which aborts this communicator;
    /// [`ErrorKind::InvalidInput`] for a colour past `i32::MAX`, or with `NCCL_COMM_SPLIT_SHARE_RESOURCES=1`;
    /// [`ErrorKind::Unsupported`] before NCCL 2.18.
    #[doc(alias = "ncclCommSplit")]
    pub fn split(&self, color: Option<u32>, key: i32) -> Result<Option<Self>> {
        Ok(Self::split_together(&[(self, color, key)])?.pop().flatten())
    }

    /// Does the [`split`](Self::split) of several ranks that one thread drives, each with its colour and its key.
    ///
    /// # Errors
    /// As for [`split`](Self::split), and [`ErrorKind::InvalidInput`] if a rank is given twice.
    pub fn split_together(ranks: &[(&Self, Option<u32>, i32)]) -> Result<Vec<Option<Self>>> {
        load()?.ncclCommSplit()?;
        if setting("NCCL_COMM_SPLIT_SHARE_RESOURCES") == "1" {
            return Err(invalid(format!(
                "cannot {ACTION}: with NCCL_COMM_SPLIT_SHARE_RESOURCES=1, aborting one part makes the others end with wrong data"
            )));
        }
        for (at, (rank, color, _)) in ranks.iter().enumerate() {
            if let Some(color) = color.filter(|color| i32::try_from(*color).is_err()) {
                return Err(invalid(format!(
                    "cannot {ACTION}: a `color` is at most {}, not {color}",
                    i32::MAX
                )));
            }
            if ranks[..at]
                .iter()
                .any(|(earlier, ..)| Arc::ptr_eq(&earlier.0, &rank.0))
            {
                return Err(invalid(format!(
                    "cannot {ACTION}: rank {} is given twice",
                    rank.rank()
                )));
            }
            rank.0.check_not_failed()?;
        }
        interop::outside_capture(|| split_all(ranks))
    }
}

fn split_all(ranks: &[(&Communicator, Option<u32>, i32)]) -> Result<Vec<Option<Communicator>>> {
    let timeouts = ranks.iter().map(|(rank, ..)| rank.0.settings.timeout);
    let timeout = timeouts.max().unwrap_or_default();
    wait_until_idle(ranks, timeout)?;

    let mut requests: Vec<Request> = Vec::new();
    let mut children: Vec<Option<Arc<Family>>> = Vec::new();
    for &(Communicator(parent), color, key) in ranks {
        let nth = parent.splits.fetch_add(1, Ordering::Relaxed);
        let child = color.map(|color| parent.family.child(nth, color, parent.device()));
        requests.push(Request {
            parent: parent.handle.clone(),
            parent_members: parent.family.members.clone(),
            child: color
                .zip(child.as_ref())
                .map(|(color, child)| (color as i32, child.members.clone())),
            key,
        });
        children.push(child);
    }
    let parents: Vec<&Arc<Members>> = ranks
        .iter()
        .map(|(rank, ..)| &rank.0.family.members)
        .collect();

    let new_families = || children.iter().flatten().map(|family| &family.members);
    let new_ranks = setup::within_timeout(&parents, timeout, ACTION, move || run(&requests))
        .inspect_err(|error| {
            let mut all = parents.clone();
            all.extend(new_families());
            setup::abort(&all, error);
        })?;

    // The parents have done their part. A faster process may have aborted a child already, and that
    // must not end them.
    let finish = || {
        let mut made: Vec<Option<Communicator>> = Vec::new();
        for (((parent, ..), child), new) in ranks.iter().zip(&children).zip(new_ranks) {
            made.push(match child.as_ref().zip(new) {
                Some((family, new)) => {
                    Some(Communicator(Rank::new(family, new, parent.0.settings)?))
                }
                None => None,
            });
        }
        for family in children.iter().flatten() {
            family.wait_for_all_ranks(timeout)?;
        }
        Ok(made)
    };
    finish().inspect_err(|error| setup::abort(&new_families().collect::<Vec<_>>(), error))
}

/// NCCL has not been called yet, so a failure here harms no communicator.
fn wait_until_idle(ranks: &[(&Communicator, Option<u32>, i32)], timeout: Duration) -> Result<()> {
    let idle = poll(timeout, ACTION, || {
        ranks.iter().try_fold(true, |all, (rank, ..)| {
            rank.0.check_not_failed()?;
            Ok(rank.0.is_idle()? && all)
        })
    });
    idle.map_err(|error| match error.kind() {
        ErrorKind::Timeout => interop::error(
            ErrorKind::Timeout,
            format!("cannot {ACTION}: its earlier work is still pending after {timeout:?}"),
        ),
        _ => error,
    })
}

/// Makes NCCL's calls, which block. Whatever happens, the new handles go to their members.
fn run(requests: &[Request]) -> Result<Vec<Option<NewRank>>> {
    let mut parents: Vec<Locked<'_>> = Vec::new();
    for request in requests {
        parents.push(request.parent.lock()?);
    }
    // NCCL puts the new handles here, if need be from a thread of its own.
    let places: Vec<AtomicPtr<ncclComm>> = requests.iter().map(|_| AtomicPtr::default()).collect();
    let outcome = split_parents(requests, &parents, &places);
    drop(parents);

    let mut children = Vec::new();
    for (request, place) in requests.iter().zip(&places) {
        let handle = Handle::new(place.load(Ordering::Acquire), request.parent.context());
        let child = handle.zip(request.child.as_ref());
        children.push(child.map(|(handle, (_, members))| (members.add(&handle), handle, members)));
    }
    if let Err(error) = outcome {
        // NCCL may yet write there.
        places.leak();
        return Err(error);
    }

    let mut new_ranks: Vec<Option<NewRank>> = Vec::new();
    for child in children {
        let Some((series, handle, members)) = child else {
            new_ranks.push(None);
            continue;
        };
        let locked = handle.lock()?;
        poll(Duration::MAX, ACTION, || {
            members.check_not_failed()?;
            locked.is_settled(ACTION)
        })?;
        let (rank, size) = locked.place(ACTION)?;
        drop(locked);
        new_ranks.push(Some(NewRank {
            handle,
            series,
            rank,
            size,
        }));
    }
    Ok(new_ranks)
}

/// Returns once each request with a colour has a handle in its place.
fn split_parents(
    requests: &[Request],
    parents: &[Locked<'_>],
    places: &[AtomicPtr<ncclComm>],
) -> Result<()> {
    let split = load()?.ncclCommSplit()?;
    let begin_all = || {
        for ((request, parent), place) in requests.iter().zip(parents).zip(places) {
            let color = request.child.as_ref().map_or(-1, |(color, _)| *color);
            // SAFETY: the parent is live, idle and locked. The place stays until NCCL has written it, and the settings are the parent's.
            let code = interop::with_context(request.parent.context(), || unsafe {
                split(
                    parent.raw(),
                    color,
                    request.key,
                    place.as_ptr(),
                    ptr::null_mut(),
                )
            })?;
            check(code, ACTION)?;
        }
        Ok(())
    };
    // After a failure the group's end would wait for the ranks that are missing, until an abort.
    let fail_all = |error: &Error| {
        for request in requests {
            request.parent_members.fail(error);
        }
    };
    in_group(ACTION, || begin_all().inspect_err(fail_all))?;
    poll(Duration::MAX, ACTION, || {
        let mut are_done = true;
        for ((request, parent), place) in requests.iter().zip(parents).zip(places) {
            request.parent_members.check_not_failed()?;
            let has_handle = !place.load(Ordering::Acquire).is_null();
            are_done &= parent.is_settled(ACTION)? && has_handle == request.child.is_some();
        }
        Ok(are_done)
    })
}
