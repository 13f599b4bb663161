//! Each driver call of a typical peer program fails in turn, with no panic, leak, hang or wrong byte.

use std::cell::Cell;

use cuspan_core::interop::{PeerAccess, peer_access};
use cuspan_core::{Device, Result};
use cuspan_p2p::{
    PeerLink, Reason, Reduction, Team, Topology, broadcast, disable_peer_access, enable_peer_access,
};
use cuspan_sim::{Finding, fail_call, live_handles, take_findings, total_calls};

use crate::fixture::{first_gpus, variants};
use crate::harness::{Outcome, sim};
use crate::machines::check_pair;

variants! {
    each_call_fails_in_turn =>
    any_call_of_a_direct_copy_may_fail: sim("nvlink:3"),
    any_call_of_a_staged_copy_may_fail: sim("isolated:3"),
    any_call_of_a_copy_of_plain_memory_may_fail: sim("nvlink:3,pools=off"),
}

tests! {
    any_call_of_a_probe_may_fail: sim("nvlink:16"),
    any_call_of_a_probe_of_a_broken_link_may_fail: sim("broken:16"),
}

fn program() -> Result<()> {
    let [near, far, third] = first_gpus()?;
    if Topology::query()?.links()[0].can_access {
        enable_peer_access(near.device(), far.device())?;
    }
    check_pair(&near, &far, &near)?;
    let mut copies = [near.zeros::<u8>(1)?, far.zeros(1)?];
    broadcast(&mut copies, &far.upload(&[7])?, &third)?;
    assert_eq!(near.download(&copies[0])?, [7]);
    let team = Team::new([&near, &far])?;
    team.all_reduce(&mut copies, Reduction::Sum)?;
    team.broadcast(&mut copies, 1)?;
    assert_eq!(near.download(&copies[0])?, [14]);
    disable_peer_access(near.device(), far.device())
}

/// What must not grow, and the findings. Events and pinned memory are kept for reuse.
fn settle() -> Result<([usize; 3], Vec<Finding>)> {
    Device::all()?.into_iter().try_for_each(Device::sync)?;
    let live = live_handles();
    Ok((
        [live.allocations, live.streams, live.graphs],
        take_findings(),
    ))
}

/// Has every GPU make the stream, kept for good, that frees a buffer whose own is gone.
fn warm_up() -> Result<()> {
    Device::all()?.into_iter().try_for_each(|gpu| {
        let orphan = gpu.create_stream()?.zeros::<u8>(1)?;
        drop(orphan);
        Ok(())
    })
}

/// Runs `attempt` with its first call failing, then its second, until it has no more. `check` is given each result.
fn fail_in_turn(
    attempt: impl Fn() -> Result<()>,
    mut check: impl FnMut(&Result<()>) -> Result<()>,
) -> Outcome {
    let (before, mut errors) = (settle()?.0, 0);
    for n in 1.. {
        let start = total_calls();
        fail_call(n);
        let outcome = attempt();
        fail_call(0);
        let failed = total_calls() - start >= n;
        let error = outcome
            .as_ref()
            .err()
            .filter(|error| error.driver_code().is_some());
        errors += u64::from(error.is_some());
        check(&outcome)?;
        assert_eq!(
            settle()?,
            (before, vec![]),
            "call {n} failed, with {outcome:?}"
        );
        if !failed {
            assert!(
                errors > n / 2 && error.is_none(),
                "{errors} of {n} failures were reported, then {error:?}"
            );
            break;
        }
    }
    Ok(())
}

fn each_call_fails_in_turn() -> Outcome {
    warm_up()?;
    program()?;
    fail_in_turn(program, |_| Ok(()))?;
    Ok(program()?)
}

/// A probe that is cut short leaves its link closed and unjudged. One that ends has the right `verdict`, and is not
/// run again, so the next attempt takes another pair.
fn each_call_of_a_probe_fails_in_turn(verdict: Reason) -> Outcome {
    warm_up()?;
    let links = Topology::query()?.links().to_vec();
    // A failed probe condemns both directions.
    let fresh = |link: &&PeerLink| verdict == Reason::Verified || link.accessor < link.owner;
    let (links, used): (Vec<&PeerLink>, Cell<usize>) =
        (links.iter().filter(fresh).collect(), Cell::new(0));
    let pair = || (links[used.get()].accessor, links[used.get()].owner);
    let check = |outcome: &Result<()>| {
        let (accessor, owner) = pair();
        let reason = Topology::query()?
            .link(accessor, owner)
            .map(|link| link.reason);
        assert!(
            reason == Some(verdict) || (reason == Some(Reason::Reported) && outcome.is_err()),
            "{reason:?}"
        );
        if reason == Some(verdict) {
            used.set(used.get() + 1);
        } else {
            assert_eq!(peer_access(accessor, owner), PeerAccess::None);
        }
        Ok(())
    };
    fail_in_turn(|| enable_peer_access(pair().0, pair().1), check)
}

fn any_call_of_a_probe_may_fail() -> Outcome {
    each_call_of_a_probe_fails_in_turn(Reason::Verified)
}

fn any_call_of_a_probe_of_a_broken_link_may_fail() -> Outcome {
    each_call_of_a_probe_fails_in_turn(Reason::FailedProbe)
}
