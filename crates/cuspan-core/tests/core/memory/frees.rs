//! A free that has to wait holds up nothing else.

use cuspan_core::{MemoryPool, PoolOptions};
use cuspan_sim::live_handles;

use crate::fixture::{Gate, Rig};
use crate::harness::{Outcome, anywhere, gpu, sim};

tests! {
    a_pending_free_holds_up_no_other_free: anywhere().env("CUSPAN_MEMORY_CACHE", "1"),
    // The simulator runs a free only when something needs it.
    nor_does_it_without_the_cache: gpu().env("CUSPAN_MEMORY_CACHE", "0"),
    a_pending_free_holds_up_no_stream: anywhere(),
    only_frees_that_wait_for_the_same_streams_share_a_helper: sim("nvlink:1").env("CUSPAN_MEMORY_CACHE", "0"),
}

const MIB: usize = 1 << 20;

fn a_pending_free_holds_up_no_other_free() -> Outcome {
    let rig = Rig::new()?;
    let pool = MemoryPool::new(rig.gpu, PoolOptions::default())?;
    let (owner, stuck) = (
        rig.a.with_memory_resource(pool.clone()),
        rig.gpu.create_stream()?,
    );
    let (mut here, mut there, mut behind) = (owner.zeros(1)?, rig.b.zeros(1)?, stuck.zeros(1)?);
    // Its stream is gone at once, so no cache takes this one.
    let held = rig.a.with_memory_resource(pool.clone()).upload(&[1u32])?;
    rig.scale(&owner, &mut here, &held, 1)?;
    let gate = Gate::close_unseen(&stuck)?;
    rig.scale(&stuck, &mut behind, &held, 3)?;
    drop(held);
    for _ in 0..100 {
        // SAFETY: only the element that is written is read.
        let mut shared = unsafe { owner.uninit::<u32>(MIB) }?;
        owner.fill(&mut shared.slice_mut(..1)?, 2)?;
        rig.scale(&owner, &mut here, &shared, 1)?;
        rig.scale(&rig.b, &mut there, &shared, 1)?;
        drop(shared);
        owner.sync().and(rig.b.sync())?;
    }
    let stats = pool.stats()?;
    gate.open();
    assert!(
        stats.peak_reserved <= 64 * MIB,
        "100 buffers of 4 MiB, one after another: {stats:?}"
    );
    assert_eq!(
        (owner.download(&there)?, owner.download(&behind)?),
        (vec![2], vec![3])
    );
    Ok(())
}

fn nor_does_it_without_the_cache() -> Outcome {
    a_pending_free_holds_up_no_other_free()
}

fn a_pending_free_holds_up_no_stream() -> Outcome {
    let rig = Rig::new()?;
    let (weights, mut one, mut two) = (rig.a.upload(&[2u32])?, rig.a.zeros(1)?, rig.b.zeros(1)?);
    rig.scale(&rig.b, &mut two, &weights, 1)?;
    let gate = Gate::close_unseen(&rig.b)?;
    rig.scale(&rig.b, &mut two, &weights, 5)?;
    rig.scale(&rig.a, &mut one, &weights, 4)?;
    drop(weights);
    // This is the size that was just freed, and it must not be given that memory.
    let next = rig.a.upload(&[9u32])?;
    assert_eq!(
        (rig.a.download(&one)?, rig.a.download(&next)?),
        (vec![8], vec![9])
    );
    gate.open();
    assert_eq!(rig.a.download(&two)?, [10]);
    Ok(())
}

fn only_frees_that_wait_for_the_same_streams_share_a_helper() -> Outcome {
    let rig = Rig::new()?;
    let (mut one, mut two) = (rig.a.zeros(1)?, rig.b.zeros(1)?);
    let (gate, streams) = (Gate::close_unseen(&rig.b)?, live_handles().streams);
    for _ in 0..300 {
        let shared = rig.a.upload(&[1u32])?;
        rig.scale(&rig.b, &mut two, &shared, 1)?;
        rig.scale(&rig.a, &mut one, &shared, 1)?;
    }
    assert_eq!(live_handles().streams, streams + 1);
    let (free, unrelated) = (rig.gpu.create_stream()?, rig.a.upload(&[1u32])?);
    rig.scale(&free, &mut one, &unrelated, 1)?;
    rig.scale(&rig.a, &mut rig.a.zeros(1)?, &unrelated, 1)?;
    drop(unrelated);
    assert_eq!(live_handles().streams, streams + 3);
    gate.open();
    Ok(())
}
