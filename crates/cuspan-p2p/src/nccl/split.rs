//! Making smaller communicators of one's ranks.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::time::Duration;

use cuspan_core::{Context, ErrorKind, Result, interop};
use cuspan_sys::nccl::ncclComm;
use parking_lot::MutexGuard;

use super::Communicator;
use super::communicator::SET_UP_ABORT_PATIENCE;
use super::family::Family;
use super::library::{check, load, poll};
use super::state::State;
use crate::invalid;

const ACTION: &str = "split a communicator";

/// One rank's part in a split.
struct Part<'a> {
    parent: &'a Communicator,
    context: Context,
    /// The colour, and the ranks of this process that have it.
    child: Option<(i32, Arc<Family>)>,
    key: i32,
    /// Where NCCL puts the new handle, from a thread of its own.
    made: Box<AtomicPtr<ncclComm>>,
}

impl Communicator {
    /// Makes a communicator of the ranks that give the same `color`, numbered in the order of their `key`s and then of their numbers here.
    /// Every rank calls this, and one that gives no colour gets none.
    ///
    /// It first waits for this rank's work. The new communicator has the same timeout, and fails and ends apart from this one.
    ///
    /// # Errors
    /// [`ErrorKind::Timeout`] if that work does not end, or if a rank does not come, which aborts this communicator;
    /// [`ErrorKind::InvalidInput`] for a colour past `i32::MAX`; [`ErrorKind::Unsupported`] before NCCL 2.18.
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
            rank.0.family.check_wanted()?;
        }
        interop::outside_capture(|| {
            let timeout: Duration = ranks
                .iter()
                .map(|(rank, ..)| rank.0.timeout)
                .max()
                .unwrap_or_default();
            wait_until_idle(ranks, timeout)?;
            let parts: Vec<Part<'_>> = ranks
                .iter()
                .map(|(parent, color, key)| Part::new(parent, *color, *key))
                .collect();
            match run(&parts, timeout) {
                Ok(places) => Ok(parts
                    .into_iter()
                    .zip(places)
                    .map(|(part, place)| part.finish(place))
                    .collect()),
                Err(error) => {
                    // The new ranks end together, with the first parent.
                    let mut joining: Vec<State> = parts.iter().filter_map(Part::state).collect();
                    for part in parts {
                        let joining: Vec<State> = std::mem::take(&mut joining);
                        part.parent
                            .0
                            .family
                            .abort_with(joining, &error, SET_UP_ABORT_PATIENCE);
                        // NCCL may yet write there.
                        Box::leak(part.made);
                    }
                    Err(error)
                }
            }
        })
    }
}

impl<'a> Part<'a> {
    fn new(parent: &'a Communicator, color: Option<u32>, key: i32) -> Self {
        let (context, nth) = (
            parent.0.state.lock().context().clone(),
            parent.0.splits.fetch_add(1, Ordering::Relaxed),
        );
        let child = color.map(|color| {
            (
                color as i32,
                parent.0.family.child(nth, color, parent.device()),
            )
        });
        Self {
            parent,
            context,
            child,
            key,
            made: Box::default(),
        }
    }

    /// That of the new rank, once there is one.
    fn state(&self) -> Option<State> {
        let raw = self.made.load(Ordering::Acquire);
        (!raw.is_null()).then(|| State::new((raw, &self.context)))
    }

    fn finish(self, place: Option<[usize; 2]>) -> Option<Communicator> {
        let (state, (_, family)) = (self.state()?, self.child?);
        Some(Communicator::new(
            &family,
            state,
            self.parent.device(),
            place?,
            self.parent.0.timeout,
        ))
    }
}

/// NCCL has not been called yet, so a failure here harms no communicator.
fn wait_until_idle(ranks: &[(&Communicator, Option<u32>, i32)], timeout: Duration) -> Result<()> {
    let idle = poll(timeout, ACTION, || {
        ranks.iter().try_fold(true, |all, (rank, ..)| {
            rank.0.family.check_wanted()?;
            Ok(rank.0.turn.query()? && all)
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

/// Gives each new rank's number, and the size of its communicator.
fn run(parts: &[Part<'_>], timeout: Duration) -> Result<Vec<Option<[usize; 2]>>> {
    let nccl = load()?;
    let (start, split, end) = (
        nccl.ncclGroupStart()?,
        nccl.ncclCommSplit()?,
        nccl.ncclGroupEnd()?,
    );
    let are_wanted = || {
        parts
            .iter()
            .try_for_each(|part| part.parent.0.family.check_wanted())
    };
    let busy = || {
        interop::error(
            ErrorKind::Timeout,
            format!("cannot {ACTION}: another thread is using it"),
        )
    };
    let parents: Vec<MutexGuard<'_, State>> = parts
        .iter()
        .map(|part| part.parent.0.state.try_lock_for(timeout).ok_or_else(busy))
        .collect::<Result<_>>()?;
    // SAFETY: the group is ended below.
    check(unsafe { start() }, ACTION)?;
    let begun = parts.iter().zip(&parents).try_for_each(|(part, parent)| {
        let (raw, color) = (
            parent.raw()?,
            part.child.as_ref().map_or(-1, |(color, _)| *color),
        );
        // SAFETY: the parent is live, idle and locked. The place stays until NCCL has written it, and the settings are the parent's.
        let code = interop::with_context(&part.context, || unsafe {
            split(raw, color, part.key, part.made.as_ptr(), ptr::null_mut())
        })?;
        check(code, ACTION).map(drop)
    });
    // SAFETY: the group was started above.
    begun.and(check(unsafe { end() }, ACTION))?;
    poll(timeout, ACTION, || {
        are_wanted()?;
        parts
            .iter()
            .zip(&parents)
            .try_fold(true, |all, (part, parent)| {
                let is_made = || {
                    part.state()
                        .map_or(Ok(part.child.is_none()), |state| state.is_settled(ACTION))
                };
                Ok(parent.is_settled(ACTION)? && is_made()? && all)
            })
    })?;
    parts
        .iter()
        .map(|part| part.state().map(|state| state.place(ACTION)).transpose())
        .collect()
}
