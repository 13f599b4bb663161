//! Every kind of copy gives the right bytes on every kind of machine, whatever route that takes.

use cuspan_core::{Buffer, Result, Stream};
use cuspan_p2p::{Piece, Strided, copy_batch, copy_peer_async, copy_strided};

use crate::copy::{batch, fan};
use crate::fixture::{streams, variants};
use crate::harness::{Outcome, sim};

variants! {
    everything_arrives =>
    everything_arrives_over_nvlink: sim("nvlink:8"),
    everything_arrives_with_too_many_peers: sim("pcie:10"),
    everything_arrives_without_peers: sim("isolated:4"),
    everything_arrives_over_a_broken_link: sim("broken:2"),
    everything_arrives_between_two_contexts: sim("nvlink:1"),
    everything_arrives_between_architectures: sim("nvlink:3,arch=75+90+100"),
    everything_arrives_over_nvlink_without_pools: sim("nvlink:8,pools=off"),
    everything_arrives_with_too_many_peers_without_pools: sim("pcie:10,pools=off"),
    everything_arrives_without_peers_or_pools: sim("isolated:4,pools=off"),
    everything_arrives_over_a_broken_link_without_pools: sim("broken:2,pools=off"),
    everything_arrives_over_nvlink_on_an_old_driver: sim("nvlink:8,driver=12.0"),
    everything_arrives_with_too_many_peers_on_an_old_driver: sim("pcie:10,driver=12.0"),
    everything_arrives_without_peers_on_an_old_driver: sim("isolated:4,driver=12.0"),
    everything_arrives_over_a_broken_link_on_an_old_driver: sim("broken:2,driver=12.0"),
}

fn everything_arrives() -> Outcome {
    let streams = streams()?;
    for (to, from) in
        (0..streams.len()).flat_map(|to| (0..streams.len()).map(move |from| (to, from)))
    {
        // In turn the target's, the source's and, where there is one, a third GPU's.
        let carriers = [to, from, (to + 1) % streams.len()];
        let stream = &streams[carriers[(to + from) % 3]];
        check_pair(&streams[to], &streams[from], stream)?;
    }
    fan::a_broadcast_reaches_every_gpu()?;
    fan::uneven_parts_are_scattered_and_gathered()?;
    batch::pieces_go_between_many_buffers_on_several_gpus()
}

/// The three kinds of copy. They make `[a, b, a, c, c, b]` of `[a, b, c]`.
fn copy_in_three_ways(
    target: &mut Buffer<u32>,
    source: &Buffer<u32>,
    stream: &Stream,
) -> Result<()> {
    copy_peer_async(&mut target.slice_mut(..2)?, &source.slice(..2)?, stream)?;
    copy_strided(
        &mut target.slice_mut(2..)?,
        source,
        Strided::new(1, 2).source_row_pitch(2),
        stream,
    )?;
    copy_batch(
        &mut [target],
        &[source],
        &[Piece::new(4, 2, 1), Piece::new(5, 1, 1)],
        stream,
    )
}

/// First in a graph, so that the link is opened and the kernels are loaded during a capture. Then at once.
pub fn check_pair(to: &Stream, from: &Stream, stream: &Stream) -> Result<()> {
    let (mut source, mut target) = (from.zeros::<u32>(3)?, to.zeros::<u32>(6)?);
    let (graph, ()) = stream
        .create_graph_builder()
        .capture(|| copy_in_three_ways(&mut target, &source, stream))?;
    for (round, [a, b, c]) in [[1, 2, 3], [4, 5, 6], [7, 8, 9]].into_iter().enumerate() {
        from.copy(&mut source, &[a, b, c])?;
        if round == 1 {
            copy_in_three_ways(&mut target, &source, stream)
        } else {
            stream.launch_graph(&graph)
        }?;
        assert_eq!(
            to.download(&target)?,
            [a, b, a, c, c, b],
            "from {from:?} to {to:?} on {stream:?}"
        );
    }
    Ok(())
}
