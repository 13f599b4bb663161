//! Copies between GPUs in a graph.

use cuspan_core::{Buffer, ErrorKind, Result, Stream};
use cuspan_p2p::{
    CopyPlan, Piece, Route, Strided, broadcast, copy_peer, copy_peer_async, copy_strided,
    disable_peer_access, enable_peer_access,
};

use crate::fixture::{ROUTES, assert_same, noise, refused, two_sides};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    a_direct_copy_is_replayed: anywhere(),
    a_staged_copy_is_replayed: anywhere(),
    a_strided_copy_is_replayed_by_each_route: anywhere(),
    a_batch_is_replayed_by_each_route_after_its_plan_is_gone: anywhere(),
    a_broadcast_is_replayed: anywhere(),
    copies_of_different_buffers_do_not_follow_each_other_in_a_parallel_graph: anywhere(),
    the_waiting_copy_is_refused_and_the_capture_goes_on: anywhere(),
    a_link_may_be_used_for_the_first_time_in_a_capture: anywhere().alone(),
    a_replay_is_refused_while_its_link_is_disabled: sim("nvlink:2"),
}

/// Captures `copy` on a stream of each side, and replays it on new data each time, with no wait in between.
fn replay(
    len: usize,
    times: u64,
    copy: impl Fn(&mut Buffer<u8>, &Buffer<u8>, &Stream) -> Result<()>,
    expect: impl Fn(Vec<u8>) -> Vec<u8>,
) -> Outcome {
    let (near, far) = two_sides()?;
    let (writer, reader) = (
        near.context().create_stream()?,
        far.context().create_stream()?,
    );
    for stream in [&far, &near] {
        let (mut source, mut target) = (near.zeros::<u8>(len)?, far.zeros::<u8>(len)?);
        let (graph, ()) = stream
            .create_graph_builder()
            .capture(|| copy(&mut target, &source, stream))?;
        let mut results = reader.zeros::<u8>(len * times as usize)?;
        for (mut result, seed) in results.chunks_mut(len)?.zip(0..) {
            writer.copy(&mut source, &noise(seed, len))?;
            stream.launch_graph(&graph)?;
            reader.copy(&mut result, &target)?;
        }
        drop((graph, source, target));
        let expected: Vec<Vec<u8>> = (0..times).map(|seed| expect(noise(seed, len))).collect();
        assert_same(&reader.download(&results)?, &expected.concat(), stream);
    }
    Ok(())
}

fn a_direct_copy_is_replayed() -> Outcome {
    replay(
        1000,
        50,
        |to, from, stream| copy_peer_async(to, from, Route::Direct.on(stream)),
        |sent| sent,
    )
}

fn a_staged_copy_is_replayed() -> Outcome {
    [(1000, 50), (17 << 20, 2)]
        .into_iter()
        .try_for_each(|(len, times)| {
            replay(
                len,
                times,
                |to, from, stream| copy_peer_async(to, from, Route::Staged.on(stream)),
                |sent| sent,
            )
        })
}

fn a_strided_copy_is_replayed_by_each_route() -> Outcome {
    ROUTES.into_iter().try_for_each(|route| {
        let shape = Strided::new(1, 2).source_row_pitch(3);
        replay(
            4,
            20,
            |to, from, stream| copy_strided(to, from, shape, route.on(stream)),
            |sent| vec![sent[0], sent[3], 0, 0],
        )
    })
}

fn a_batch_is_replayed_by_each_route_after_its_plan_is_gone() -> Outcome {
    let len = 300_000;
    // One piece for the kernel, and one for the copy engine.
    let rotation = [Piece::new(0, len - 3, 3), Piece::new(3, 0, len - 3)];
    ROUTES.into_iter().try_for_each(|route| {
        replay(
            len,
            10,
            |to, from, stream| {
                CopyPlan::new(&[&*to], &[from], &rotation)?.run(
                    &mut [to],
                    &[from],
                    route.on(stream),
                )
            },
            |sent| [&sent[len - 3..], &sent[..len - 3]].concat(),
        )
    })
}

fn a_broadcast_is_replayed() -> Outcome {
    let twice = |to: &mut Buffer<u8>, from: &Buffer<u8>, stream: &Stream| {
        broadcast(
            &mut to.chunks_mut(4)?.collect::<Vec<_>>(),
            &from.slice(..4)?,
            stream,
        )
    };
    replay(8, 20, twice, |sent| sent[..4].repeat(2))
}

fn the_waiting_copy_is_refused_and_the_capture_goes_on() -> Outcome {
    let copy = |to: &mut Buffer<u8>, from: &Buffer<u8>, stream: &Stream| {
        refused(copy_peer(to, from), ErrorKind::Capture, "copy_peer_async");
        copy_peer_async(to, from, stream)
    };
    replay(4, 1, copy, |sent| sent)
}

fn a_link_may_be_used_for_the_first_time_in_a_capture() -> Outcome {
    let (near, far) = two_sides()?;
    Ok(crate::machines::check_pair(&far, &near, &far)?)
}

fn a_replay_is_refused_while_its_link_is_disabled() -> Outcome {
    let (near, far) = two_sides()?;
    let (source, mut target) = (near.upload(&[1u8, 2])?, far.zeros::<u8>(2)?);
    let [direct, staged] = ROUTES.map(|route| {
        far.create_graph_builder()
            .capture(|| copy_peer_async(&mut target, &source, route.on(&far)))
    });
    let (direct, staged) = (direct?.0, staged?.0);
    far.launch_graph(&direct)?;
    disable_peer_access(far.device(), near.device())?;
    refused(
        far.launch_graph(&direct),
        ErrorKind::PeerAccess,
        "enable_peer_access",
    );
    for graph in [&staged, &direct] {
        far.fill(&mut target, 0)?;
        far.launch_graph(graph)?;
        assert_eq!(far.download(&target)?, [1, 2]);
        enable_peer_access(far.device(), near.device())?;
    }
    Ok(())
}

fn copies_of_different_buffers_do_not_follow_each_other_in_a_parallel_graph() -> Outcome {
    let (near, far) = two_sides()?;
    let source = near.upload(&noise(0, 100))?;
    for route in ROUTES {
        let mut targets: Vec<Buffer<u8>> = (0..3).map(|_| far.zeros(100)).collect::<Result<_>>()?;
        let (graph, ()) = near.create_graph_builder().parallel(true).capture(|| {
            targets
                .iter_mut()
                .try_for_each(|target| copy_peer_async(target, &source, route.on(&near)))
        })?;
        assert_eq!(
            graph
                .nodes()
                .filter(|node| node.dependencies().count() == 0)
                .count(),
            3,
            "{route:?}"
        );
        near.launch_graph(&graph)?;
        targets.iter().try_for_each(|target| {
            far.download(target)
                .map(|it| assert_same(&it, &noise(0, 100), route))
        })?;
    }
    Ok(())
}
