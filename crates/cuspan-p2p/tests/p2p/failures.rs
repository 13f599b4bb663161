//! Each driver call of a typical peer program fails in turn, with no panic, leak, hang or wrong byte.

use cuspan_core::{Device, Result};
use cuspan_p2p::{Topology, broadcast, disable_peer_access, enable_peer_access};
use cuspan_sim::{fail_call, live_handles, take_findings, total_calls};

use crate::fixture::{first_gpus, route_taken, variants};
use crate::harness::{self, Outcome, sim};
use crate::machines::check_pair;

variants! {
    each_call_fails_in_turn =>
    any_call_of_a_direct_copy_may_fail: sim("nvlink:3"),
    any_call_of_a_staged_copy_may_fail: sim("isolated:3"),
    any_call_of_a_copy_of_plain_memory_may_fail: sim("nvlink:3,pools=off"),
}

variants! {
    each_call_of_the_first_copy_fails_in_turn =>
    any_call_of_a_probe_may_fail: sim("nvlink:2"),
    any_call_of_a_probe_of_a_broken_link_may_fail: sim("broken:2"),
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
    disable_peer_access(near.device(), far.device())
}

/// What must not grow. Events and pinned memory are kept for reuse.
fn settle() -> Result<[usize; 4]> {
    Device::all()?.into_iter().try_for_each(Device::sync)?;
    let live = live_handles();
    Ok([live.allocations, live.streams, live.graphs, live.modules])
}

fn each_call_fails_in_turn() -> Outcome {
    program()?;
    let (before, mut errors) = (settle()?, 0);
    for n in 1.. {
        let start = total_calls();
        fail_call(n);
        let outcome = program();
        fail_call(0);
        if total_calls() - start < n {
            assert!(errors > n / 2, "only {errors} of {n} failures were reported");
            outcome?;
            break;
        }
        errors += u64::from(outcome.is_err());
        assert_eq!((settle()?, take_findings()), (before, vec![]), "call {n} failed, with {outcome:?}");
    }
    Ok(())
}

/// A link is probed once in a process, so each failure needs one of its own.
fn each_call_of_the_first_copy_fails_in_turn() -> Outcome {
    const PAST_THE_END: i32 = 3;
    let Some(role) = harness::role() else {
        for n in 1.. {
            match harness::child(&n.to_string()).status()?.code() {
                Some(0) => {}
                Some(PAST_THE_END) if n > 20 => break,
                code => return Err(format!("failing call {n} ended the process with {code:?}").into()),
            }
        }
        return Ok(());
    };
    let ([near, far], n) = (first_gpus()?, role.parse()?);
    let start = total_calls();
    fail_call(n);
    let _ = enable_peer_access(near.device(), far.device());
    fail_call(0);
    if total_calls() - start < n {
        std::process::exit(PAST_THE_END);
    }
    // A probe that was cut short neither condemns a good link nor passes a bad one.
    let broken = std::env::var("CUSPAN_SIM_MACHINE")?.starts_with("broken");
    assert_eq!(route_taken(&near, &far)? == cuspan_p2p::Route::Staged, broken);
    Ok(())
}
