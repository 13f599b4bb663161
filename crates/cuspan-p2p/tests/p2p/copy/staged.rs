//! What the staged route costs, by the simulator's counters.

use cuspan_core::{Buffer, Result};
use cuspan_p2p::{Route, copy_peer_async};
use cuspan_sim::{call_count, live_handles};

use crate::fixture::{Gate, assert_same, first_gpus, noise, two_sides};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    staging_waits_with_events_alone_on_any_stream: sim("isolated:3"),
    a_copy_of_any_size_takes_one_block_of_slots: sim("isolated:2"),
    a_streams_pending_copies_share_one_block_of_slots: sim("isolated:2"),
    pending_copies_of_any_number_of_streams_share_bounded_slots: sim("isolated:2"),
    copies_never_wait_for_the_slots_of_one_that_is_held_up: anywhere().alone(),
    // By default a real driver has too few queues to keep this many streams apart.
    nor_when_more_are_held_up_than_there_are_slots:
        anywhere().env("CUDA_DEVICE_MAX_CONNECTIONS", "32").env("CUDA_DEVICE_MAX_COPY_CONNECTIONS", "32"),
}

fn staging_waits_with_events_alone_on_any_stream() -> Outcome {
    let streams @ [near, far, _] = &first_gpus::<3>()?;
    let sent = noise(1, 5 << 20);
    let source = near.upload(&sent)?;
    let host_waits = || {
        [
            "cuStreamSynchronize",
            "cuEventSynchronize",
            "cuCtxSynchronize",
            "cuStreamAddCallback",
            "cuMemFreeHost",
        ]
        .map(call_count)
    };
    for stream in streams {
        let (mut target, before) = (far.zeros::<u8>(sent.len())?, host_waits());
        copy_peer_async(&mut target, &source, stream)?;
        assert_eq!(host_waits(), before);
        assert_same(&far.download(&target)?, &sent, stream);
    }
    Ok(())
}

fn a_copy_of_any_size_takes_one_block_of_slots() -> Outcome {
    let [near, far] = first_gpus()?;
    let (mut source, mut target) = (near.zeros::<u32>(25 << 20)?, far.zeros::<u32>(25 << 20)?);
    near.fill(&mut source.slice_mut((25 << 20) - 1..)?, 7)?;
    let before = live_handles().pinned;
    for len in [1 << 20, 5 << 20, 25 << 20] {
        copy_peer_async(&mut target.slice_mut(..len)?, &source.slice(..len)?, &far)?;
        far.sync()?;
        assert_eq!(live_handles().pinned, before + 1);
    }
    assert_eq!(far.download(&target.slice((25 << 20) - 2..)?)?, [0, 7]);
    Ok(())
}

fn a_streams_pending_copies_share_one_block_of_slots() -> Outcome {
    let [near, far] = first_gpus()?;
    for (len, copies) in [(8, 200), (300_000, 24)] {
        let sources: Vec<Buffer<u8>> = (0..copies)
            .map(|n| near.upload(&noise(n, len)))
            .collect::<Result<_>>()?;
        let (mut targets, before) = (far.zeros::<u8>(len * sources.len())?, live_handles().pinned);
        let gate = Gate::close(&far)?;
        for (mut target, source) in targets.chunks_mut(len)?.zip(&sources) {
            copy_peer_async(&mut target, source, &far)?;
        }
        assert_eq!(live_handles().pinned, before + 1);
        gate.open();
        assert_same(
            &far.download(&targets)?,
            &(0..copies).flat_map(|n| noise(n, len)).collect::<Vec<_>>(),
            len,
        );
    }
    Ok(())
}

fn pending_copies_of_any_number_of_streams_share_bounded_slots() -> Outcome {
    let ([near, far], sent) = (first_gpus()?, noise(2, 300_000));
    let (source, mut targets) = (near.upload(&sent)?, far.zeros::<u8>(24 * sent.len())?);
    let before = live_handles().pinned;
    for mut target in targets.chunks_mut(sent.len())? {
        copy_peer_async(&mut target, &source, &far.device().create_stream()?)?;
    }
    assert!((1..=8).contains(&(live_handles().pinned - before)));
    assert_same(&far.download(&targets)?, &sent.repeat(24), "24 streams");
    Ok(())
}

fn copies_never_wait_for_the_slots_of_one_that_is_held_up() -> Outcome {
    pass_held_copies(1)
}

fn nor_when_more_are_held_up_than_there_are_slots() -> Outcome {
    pass_held_copies(10)
}

/// What the held copies wait for could be the very ones that pass them.
fn pass_held_copies(count: usize) -> Outcome {
    let ((near, far), sent) = (two_sides()?, noise(3, 300_000));
    let (source, mut free) = (near.upload(&sent)?, far.zeros::<u8>(sent.len())?);
    let (held, mut targets) = (
        far.context().create_stream()?,
        far.zeros::<u8>(count * sent.len())?,
    );
    [&near, &far]
        .into_iter()
        .try_for_each(|stream| stream.sync())?;
    let gate = Gate::close(&held)?;
    for mut target in targets.chunks_mut(sent.len())? {
        let stream = far.context().create_stream()?;
        stream.wait(&held)?;
        copy_peer_async(&mut target, &source, Route::Staged.on(&stream))?;
    }
    (0..24).try_for_each(|_| copy_peer_async(&mut free, &source, Route::Staged.on(&far)))?;
    far.sync()?;
    gate.open();
    assert_same(&far.download(&free)?, &sent, "the free copy");
    assert_same(
        &far.download(&targets)?,
        &sent.repeat(count),
        "the held ones",
    );
    Ok(())
}
