//! The state of each pair of GPUs: opened on first need, verified before it is trusted.

mod access;
mod losses;
mod probe;
mod route;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use cuspan_core::internal::{self, OptionalSetUp};
use cuspan_core::interop::{self, PeerAccess};
use cuspan_core::{Context, Device, Error, ErrorKind, Result};
use cuspan_sys::driver::CUresult;
use parking_lot::Mutex;

pub use access::{
    PeerReport, disable_peer_access, enable_all_peer_access, enable_peer_access, prepare,
};
pub use losses::Losses;
use route::Direction;
pub use route::{Reason, Route};

#[derive(Default)]
struct Pair {
    /// Enabling and disabling take turns. Copies do not take this, so they never wait for a link to be drained.
    switching: Mutex<()>,
    directions: Mutex<[Direction; 2]>,
    /// Opening each direction, which waits for both GPUs.
    openings: [OptionalSetUp; 2],
}

static ALLOWED: LazyLock<Result<bool>> = LazyLock::new(|| switch("CUSPAN_PEER_ACCESS"));
static PROBING: LazyLock<Result<bool>> = LazyLock::new(|| switch("CUSPAN_PEER_PROBE"));
/// By the two GPUs in order. Two contexts of one GPU are a pair as well.
static PAIRS: Mutex<BTreeMap<[Device; 2], Arc<Pair>>> = Mutex::new(BTreeMap::new());

/// A variable that is on unless it says otherwise.
fn switch(name: &str) -> Result<bool> {
    let value = std::env::var_os(name)
        .unwrap_or_default()
        .to_string_lossy()
        .trim()
        .to_ascii_lowercase();
    match value.as_str() {
        "" | "1" | "true" | "on" | "yes" => Ok(true),
        "0" | "false" | "off" | "no" => Ok(false),
        _ => Err(crate::invalid(format!(
            "{name} must be 1 or 0, not {value:?}"
        ))),
    }
}

/// One direction of a pair, locked.
struct Link<'a> {
    accessor: Device,
    owner: Device,
    forth: &'a mut Direction,
    back: Direction,
    /// The driver's error, where it has just failed to enable the link.
    refusal: Option<Error>,
}

fn pair(one: Device, other: Device) -> Result<Arc<Pair>> {
    interop::driver()?;
    Ok(PAIRS
        .lock()
        .entry([one.min(other), one.max(other)])
        .or_default()
        .clone())
}

fn with_link<R>(
    accessor: Device,
    owner: Device,
    visit: impl FnOnce(Link<'_>) -> Result<R>,
) -> Result<R> {
    let pair = pair(accessor, owner)?;
    let (mut pair, forth) = (pair.directions.lock(), usize::from(accessor > owner));
    visit(Link {
        accessor,
        owner,
        back: pair[1 - forth],
        forth: &mut pair[forth],
        refusal: None,
    })
}

impl Link<'_> {
    fn reason(&self) -> Result<Reason> {
        let reported = self.forth.probed.is_some() || self.accessor.can_access_peer(self.owner)?;
        Ok(route::choose(
            ALLOWED.clone()?,
            reported,
            *self.forth,
            self.back,
        ))
    }

    /// The reason for the route, unless the link has yet to be opened.
    fn settled_reason(&self) -> Result<Option<Reason>> {
        let reason = self.reason()?;
        let is_mapped = interop::peer_access(self.accessor, self.owner) != PeerAccess::None;
        let is_trusted = self.forth.probed.is_some() || !PROBING.clone()?;
        let is_settled = reason.route() == Route::Staged || (is_mapped && is_trusted);
        Ok(is_settled.then_some(reason))
    }

    /// Maps and probes the link if that is still to do, through a context of each GPU.
    fn open(&mut self, accessor: &Context, owner: &Context) -> Result<Reason> {
        if self.reason()?.route() == Route::Staged {
            return self.reason();
        }
        let (before, probing) = (
            interop::peer_access(self.accessor, self.owner),
            PROBING.clone()?,
        );
        if before == PeerAccess::None
            && let Err(error) = self.set(PeerAccess::Copies)
        {
            return self.note_refusal(error);
        }
        if self.forth.probed.is_none() && probing {
            let losses = interop::outside_capture(|| probe::run(accessor, owner))
                .inspect_err(|_| drop(self.set(before)))?;
            self.forth.probed = Some(losses);
            if !losses.is_empty() {
                let (accessor, owner) = (self.accessor, self.owner);
                let why = self.reason()?;
                tracing::warn!(
                    "the probe from {accessor} to {owner} failed: {why}. Copies are staged from now on"
                );
                internal::explain_closed_link(accessor, owner, why.to_string());
                internal::explain_closed_link(owner, accessor, why.to_string());
                self.set(PeerAccess::None)?;
                // SAFETY: this grants nothing.
                unsafe { interop::set_peer_access(owner, accessor, PeerAccess::None) }?;
            }
        }
        self.reason()
    }

    /// Copies are staged where the driver does not enable the link.
    fn note_refusal(&mut self, error: Error) -> Result<Reason> {
        let Some(code) = error
            .driver_code()
            .filter(|_| error.kind() == ErrorKind::PeerAccess)
        else {
            return Err(error);
        };
        if CUresult(code) == CUresult::CUDA_ERROR_TOO_MANY_PEERS {
            tracing::debug!(%error, "copies will be staged");
            return Ok(*self.forth.refused.insert(Reason::TooManyPeers));
        }
        // These two say nothing about the link, so the next copy tries again.
        if [
            CUresult::CUDA_ERROR_OUT_OF_MEMORY,
            CUresult::CUDA_ERROR_UNKNOWN,
        ]
        .contains(&CUresult(code))
        {
            tracing::debug!(%error, "this copy is staged");
        } else {
            tracing::warn!(%error, "copies will be staged");
            self.forth.refused = Some(Reason::EnableFailed);
        }
        self.refusal = Some(error);
        Ok(Reason::EnableFailed)
    }

    fn set(&self, access: PeerAccess) -> Result<()> {
        // SAFETY: the pair stays locked until a new link is probed, unless the user has turned the probe off.
        unsafe { interop::set_peer_access(self.accessor, self.owner, access) }
    }
}

/// The route that a copy would take now. This changes nothing.
pub(crate) fn expected(accessor: Device, owner: Device) -> Result<Reason> {
    if accessor == owner {
        Ok(Reason::SameGpu)
    } else {
        with_link(accessor, owner, |link| link.reason())
    }
}

/// Opens the link if that is still to do, which waits until both contexts are idle.
fn open(accessor: &Context, owner: &Context) -> Result<Reason> {
    if accessor == owner {
        return Ok(Reason::SameGpu);
    }
    let open = |mut link: Link<'_>| link.open(accessor, owner);
    with_link(accessor.device(), owner.device(), open)
}

/// Runs `open`, which may open the link, unless a stream of either context keeps waiting for the host.
fn when_unblocked<R>(
    accessor: &Context,
    owner: &Context,
    open: impl FnOnce() -> Result<R>,
) -> Result<R> {
    let action = || {
        format!(
            "open the link from {} to {}",
            accessor.device(),
            owner.device()
        )
    };
    internal::when_unblocked(&[accessor, owner], action, open)
}

/// Opens the link if that is still to do, unless a stream of either context keeps waiting for the host.
pub(crate) fn open_now(accessor: &Context, owner: &Context) -> Result<Reason> {
    match reason_for_copy(accessor, owner, true)? {
        Some(reason) => Ok(reason),
        None => expected(accessor.device(), owner.device()),
    }
}

/// The reason for a copy's route. `None` if the link could not be opened without waiting for other
/// work, unless the copy `needs_link`.
fn reason_for_copy(
    accessor: &Context,
    owner: &Context,
    needs_link: bool,
) -> Result<Option<Reason>> {
    if accessor == owner {
        return Ok(Some(Reason::SameGpu));
    }
    let from = accessor.device();
    let to = owner.device();
    let settled_reason = || with_link(from, to, |link| link.settled_reason());
    if let Some(reason) = settled_reason()? {
        return Ok(Some(reason));
    }
    if needs_link {
        return when_unblocked(accessor, owner, || open(accessor, owner)).map(Some);
    }
    let contexts = [accessor.clone(), owner.clone()];
    let open = move || open(&contexts[0], &contexts[1]).map(drop);
    let opening = &pair(from, to)?.openings[usize::from(from > to)];
    if opening.try_run(&[accessor, owner], open)? {
        settled_reason()
    } else {
        Ok(None)
    }
}

/// Whether the link from `accessor` to `owner` is good and open now.
#[inline]
pub(crate) fn is_direct(accessor: &Context, owner: &Context) -> Result<bool> {
    let reason = reason_for_copy(accessor, owner, false)?;
    Ok(reason.is_some_and(|reason| reason.route() == Route::Direct))
}

/// Runs `direct` if the link from `accessor` to `owner` is good, opening it first if need be. `false` means that the
/// copy is to be staged.
pub(crate) fn try_direct(
    accessor: &Context,
    owner: &Context,
    forced: Option<Route>,
    direct: impl FnOnce() -> Result<()>,
) -> Result<bool> {
    if forced == Some(Route::Staged) {
        return Ok(false);
    }
    let (from, to) = (accessor.device(), owner.device());
    let Some(reason) = reason_for_copy(accessor, owner, forced.is_some())? else {
        return Ok(false);
    };
    match (reason.route(), forced) {
        (Route::Direct, _) => match direct() {
            // Another thread has disabled the link since.
            Err(error) if error.kind() == ErrorKind::PeerAccess && forced.is_none() => Ok(false),
            copied => copied.map(|()| true),
        },
        (_, None) => Ok(false),
        (_, Some(_)) => Err(interop::error(
            ErrorKind::PeerAccess,
            format!("cannot copy directly between {from} and {to}: {reason}"),
        )),
    }
}
