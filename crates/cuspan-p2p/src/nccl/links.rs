//! The links that NCCL uses between GPUs, and making sure that they carry data.
//!
//! NCCL trusts a link that the driver reports. Up to version 2.22 it also reads and writes the
//! user's buffers over the links within a process, and does not map pools for that. So cuspan
//! probes and opens those links before the ranks join. It cannot probe links to other processes, so
//! there the new ranks exchange a pattern, which also tells each where the others' messengers listen.

use cuspan_core::interop::{self, PeerAccess};
use cuspan_core::{Buffer, Device, Error, ErrorKind, Result, Stream};

use super::contact::Contact;
use super::library::{setting, version};
use super::signature::extend_hash;
use super::{Communicator, Group};
use crate::topology::ordered_pairs;
use crate::{Reason, link};

/// Among more GPUs than this, opening every link could leave NCCL none of a GPU's eight peers.
const MOST_LINKED: usize = 9;
/// The words of all ranks' patterns together, unless that leaves a rank fewer than `FEWEST_WORDS`.
const PATTERN_WORDS: usize = 1 << 17;
const FEWEST_WORDS: usize = 64;

fn uses_peer_links() -> bool {
    setting("NCCL_P2P_DISABLE") != "1"
        && !["0", "LOC"].contains(&setting("NCCL_P2P_LEVEL").as_str())
}

/// Whether NCCL passes the user's buffers between the ranks of a process, and so needs them mapped.
pub(super) fn uses_buffers_directly() -> Result<bool> {
    Ok(version()? < (2, 23, 0) && uses_peer_links() && setting("NCCL_P2P_DIRECT_DISABLE") != "1")
}

/// The error for memory that NCCL would use over a link, and that is not mapped for that.
pub(super) fn unmapped(action: &str, why: &str) -> Error {
    let message = format!(
        "cannot {action}: NCCL before 2.23 uses the buffers of a process's other ranks directly, and {why}. \
         Set NCCL_P2P_DIRECT_DISABLE=1, or use a newer NCCL"
    );
    interop::error(ErrorKind::PeerAccess, message)
}

/// Opens the links among the GPUs of this process's ranks, which are some of `size`. Returns whether
/// every link that NCCL could use there has been probed.
pub(super) fn open(devices: &[Device], size: usize) -> Result<bool> {
    // Other ranks of this process may be yet to come.
    let are_too_many = size.min(Device::count()?) > MOST_LINKED;
    let mut are_all_probed = true;
    for (accessor, owner) in ordered_pairs(devices) {
        if !accessor.can_access_peer(owner)? {
            continue;
        }
        let reason = match are_too_many {
            true => link::expected(accessor, owner)?,
            false => link::open_now(&accessor.context()?, &owner.context()?)?,
        };
        let action = format!("join {accessor} and {owner} in a communicator");
        let harms_nccl = match reason {
            Reason::PartlyFailedProbe(losses) => {
                !losses.is_only_of_pools() || uses_buffers_directly()?
            }
            other => other.loses_data(),
        };
        if harms_nccl {
            if uses_peer_links() {
                let message = format!(
                    "cannot {action}: {reason}. Set NCCL_P2P_DISABLE=1 to keep NCCL off the link"
                );
                return Err(interop::error(ErrorKind::PeerAccess, message));
            }
            continue;
        }
        if interop::peer_access(accessor, owner) == PeerAccess::None && uses_buffers_directly()? {
            return Err(match are_too_many {
                true => unmapped(&action, "cuspan opens no links among more than nine GPUs"),
                false => unmapped(&action, &format!("the link is closed ({reason})")),
            });
        }
        are_all_probed &= reason == Reason::Verified;
    }
    Ok(are_all_probed)
}

/// The accessor and the owner of each open link among these GPUs.
pub(super) fn open_among(devices: &[Device]) -> Vec<(Device, Device)> {
    let mut pairs = ordered_pairs(devices);
    pairs.retain(|(accessor, owner)| interop::peer_access(*accessor, *owner) != PeerAccess::None);
    pairs
}

/// One rank's part of the pattern: `head`, and then words that follow from the head and the rank.
fn pattern_of(rank: usize, head: [u64; Contact::WORDS], words: usize) -> Vec<u64> {
    let mut seed = extend_hash(0, rank as u64);
    for word in head {
        seed = extend_hash(seed, word);
    }
    let mut pattern: Vec<u64> = head.to_vec();
    for at in head.len()..words {
        pattern.push(extend_hash(seed, at as u64));
    }
    pattern
}

/// Has ranks that have just joined gather a pattern from all ranks, and checks it. If they have a
/// messenger, each part starts with the contact of its rank's process.
pub(super) fn exchange_pattern(ranks: &[Communicator]) -> Result<()> {
    let size = ranks[0].size();
    let words = (PATTERN_WORDS / size).max(FEWEST_WORDS);
    let messenger = ranks[0].0.family.messenger();
    let own_head = messenger.map(|messenger| messenger.contact().to_words());

    let mut parts: Vec<(Stream, Buffer<u64>)> = Vec::new();
    for rank in ranks {
        let stream = rank.device().create_stream()?;
        let own = rank.rank() * words..(rank.rank() + 1) * words;
        let pattern = pattern_of(rank.rank(), own_head.unwrap_or_default(), words);
        let mut gathered = stream.zeros::<u64>(size * words)?;
        stream.copy(&mut gathered.slice_mut(own)?, &pattern[..])?;
        parts.push((stream, gathered));
    }
    let mut group = Group::new();
    for (rank, (stream, gathered)) in ranks.iter().zip(&mut parts) {
        group.all_gather_in_place(rank, gathered, stream)?;
    }
    group.submit().map_err(as_lost_pattern)?;

    for (stream, gathered) in &parts {
        let gathered = stream.download(gathered).map_err(as_lost_pattern)?;
        for (rank, part) in gathered.chunks(words).enumerate() {
            let head = std::array::from_fn(|at| part[at]);
            if part != pattern_of(rank, head, words) {
                let changed = interop::error(ErrorKind::Collective, "it has arrived changed");
                return Err(as_lost_pattern(changed));
            }
            if let Some(messenger) = messenger {
                messenger.add_contact(Contact::from_words(head));
            }
        }
    }
    match messenger {
        Some(messenger) => messenger.check_next_is_reachable(ranks[0].0.settings.timeout),
        None => Ok(()),
    }
}

fn as_lost_pattern(cause: Error) -> Error {
    if !matches!(cause.kind(), ErrorKind::Collective | ErrorKind::Timeout) {
        return cause;
    }
    let message = format!(
        "cannot set up a communicator, since the ranks could not exchange a test pattern: {cause}. If a link between \
         their GPUs loses data, set NCCL_P2P_DISABLE=1. If a rank does not use cuspan, all must use `join_unchecked`"
    );
    interop::error(cause.kind(), message)
}
