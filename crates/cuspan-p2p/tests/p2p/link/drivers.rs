//! What drivers do around links, beyond carrying data.

use cuspan_core::{ErrorKind, MemoryPool, PoolOptions};
use cuspan_p2p::{Reason, Topology, copy_peer_async, enable_all_peer_access, enable_peer_access};
use cuspan_sim::{call_count, live_handles};

use crate::fixture::{Gate, Warnings, first_gpus};
use crate::harness::{Outcome, sim};

tests! {
    a_link_that_the_driver_does_not_enable_is_staged_with_the_reason: sim("nvlink:2,peer_error=205"),
    a_pools_peers_are_revoked_one_by_one_once_their_work_is_done: sim("nvlink:3"),
    a_probe_does_not_wait_for_a_third_gpu: sim("nvlink:3"),
}

fn a_link_that_the_driver_does_not_enable_is_staged_with_the_reason() -> Outcome {
    let ([near, far], warnings) = (first_gpus()?, Warnings::catch());
    let (gpus, mut target) = ([near.device(), far.device()], near.zeros::<u8>(1)?);
    for value in [3, 4] {
        copy_peer_async(&mut target, &far.upload(&[value])?, &near)?;
        assert_eq!(near.download(&target)?, [value]);
    }
    assert_eq!(warnings.take().len(), 1);
    assert_eq!(
        Topology::query()?
            .link(gpus[0], gpus[1])
            .map(|link| link.reason),
        Some(Reason::EnableFailed)
    );
    let error = enable_peer_access(gpus[0], gpus[1]).expect_err("the driver refuses");
    assert_eq!(
        (error.kind(), error.driver_code()),
        (ErrorKind::PeerAccess, Some(205))
    );
    assert_eq!(enable_all_peer_access(&gpus)?.refused.len(), 2);
    Ok(())
}

fn a_pools_peers_are_revoked_one_by_one_once_their_work_is_done() -> Outcome {
    let [owner, one, other] = first_gpus()?;
    [&one, &other]
        .iter()
        .try_for_each(|peer| enable_peer_access(peer.device(), owner.device()))?;
    let (pools, mut target) = (live_handles().pools, one.zeros::<u8>(1)?);
    let source = owner
        .with_memory_resource(MemoryPool::new(owner.device(), PoolOptions::default())?)
        .upload(&[5])?;
    let gate = Gate::close_unseen(&one)?;
    copy_peer_async(&mut target, &source, &one)?;
    let changes = call_count("cuMemPoolSetAccess");
    drop(source);
    assert_eq!(call_count("cuMemPoolSetAccess"), changes);
    gate.open();
    assert_eq!(one.download(&target)?, [5]);
    one.device().sync()?;
    assert_eq!(
        (
            call_count("cuMemPoolSetAccess") - changes,
            live_handles().pools
        ),
        (2, pools)
    );
    Ok(())
}

fn a_probe_does_not_wait_for_a_third_gpu() -> Outcome {
    let [near, far, third] = first_gpus()?;
    enable_peer_access(third.device(), near.device())?;
    let gate = Gate::close(&third)?;
    enable_peer_access(near.device(), far.device())?;
    gate.open();
    assert_eq!(call_count("cuMemFree"), 0);
    Ok(())
}
