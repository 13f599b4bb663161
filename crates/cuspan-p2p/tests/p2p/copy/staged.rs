//! What the staged route costs, by the simulator's counters.

use cuspan_core::{Buffer, Result};
use cuspan_p2p::copy_peer_async;
use cuspan_sim::{call_count, live_handles};

use crate::fixture::{Gate, assert_same, first_gpus, noise};
use crate::harness::{Outcome, sim};

tests! {
    staging_waits_with_events_alone_on_any_stream: sim("isolated:3"),
    a_copy_of_any_size_takes_one_block_of_slots: sim("isolated:2"),
    any_number_of_pending_copies_share_bounded_slots: sim("isolated:2"),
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

fn any_number_of_pending_copies_share_bounded_slots() -> Outcome {
    let [near, far] = first_gpus()?;
    for (len, copies, blocks) in [(8, 200, 32), (300_000, 24, 8)] {
        let sources: Vec<Buffer<u8>> =
            (0..copies).map(|n| near.upload(&noise(n, len))).collect::<Result<_>>()?;
        let (mut targets, before) = (far.zeros::<u8>(len * sources.len())?, live_handles().pinned);
        let gate = Gate::close(&far)?;
        for (mut target, source) in targets.chunks_mut(len)?.zip(&sources) {
            copy_peer_async(&mut target, source, &far)?;
        }
        assert_eq!(live_handles().pinned, before + blocks);
        gate.open();
        assert_same(
            &far.download(&targets)?,
            &(0..copies).flat_map(|n| noise(n, len)).collect::<Vec<_>>(),
            len,
        );
    }
    Ok(())
}
