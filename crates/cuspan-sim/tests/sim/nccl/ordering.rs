//! A collective's accesses, and the order that it gives.

use cuspan_sim::FindingKind::{FreeRace, Race, UseAfterFree};

use super::ranks::{INT, OK, Rank, SUM, USAGE, connected, group, together};
use crate::cuda::{
    Result, begin_capture, end_capture, enter, fill, found, named, order, read, stream, sync,
};
use crate::harness::{Outcome, sim};

tests! {
    a_source_that_another_stream_writes_is_a_race: sim("nvlink:2"),
    a_target_that_another_stream_reads_is_a_race_and_stale: sim("nvlink:2"),
    a_free_must_follow_the_collective: sim("nvlink:2"),
    a_replay_after_the_free_is_a_use_after_free: sim("nvlink:2"),
    a_receiver_follows_what_its_sender_did_before_even_if_it_called_first: sim("nvlink:2"),
    that_order_passes_from_rank_to_rank_and_to_the_host: sim("nvlink:3"),
    a_sender_follows_nothing_of_its_receivers: sim("nvlink:2"),
    a_rank_does_not_follow_the_end_of_another_ranks_part: sim("nvlink:2"),
    a_ranks_operations_are_in_order_whatever_their_streams: sim("nvlink:2"),
    a_group_joins_the_streams_of_a_rank: sim("nvlink:2"),
    it_does_so_in_a_capture_too: sim("nvlink:2"),
    a_long_run_without_a_wait_keeps_its_order: sim("nvlink:2"),
    the_calls_of_one_group_race_with_each_other: sim("nvlink:2"),
    a_root_only_reads_what_it_broadcasts_in_place: sim("nvlink:2"),
}

/// Copies the first word of `from` to the last of the rank's own target, on the rank's stream.
fn peek(rank: &Rank, from: u64) -> Result {
    Ok(call!(cuMemcpyDtoDAsync_v3020(
        rank.target.0 + 60,
        from,
        4,
        rank.stream
    ))?)
}

fn a_source_that_another_stream_writes_is_a_race() -> Outcome {
    let (ranks, other) = (connected::<2>()?, stream()?);
    fill(other, ranks[1].source.0 + 4, 7, 4)?;
    assert_eq!(together(&ranks, |it| it.sum(3)), OK);
    sync()?;
    found(
        Race,
        &[
            "ncclAllReduce",
            "cuMemsetD32Async",
            &named(other),
            &named(ranks[1].stream),
            "bytes 4..12",
        ],
    );
    Ok(())
}

fn a_target_that_another_stream_reads_is_a_race_and_stale() -> Outcome {
    let (ranks, other) = (connected::<2>()?, stream()?);
    assert_eq!(together(&ranks, |it| it.sum(1)), OK);
    assert_eq!(read::<i32>(other, ranks[1].target.0, 1)?, [0]);
    sync()?;
    found(Race, &["ncclAllReduce", "cuMemcpyDtoHAsync"]);
    Ok(())
}

fn a_free_must_follow_the_collective() -> Outcome {
    let ([a, b], other) = (connected()?, stream()?);
    let memory: u64 = get!(cuMemAllocAsync_v11020(4, b.stream))?;
    fill(b.stream, memory, 0, 1)?;
    order(b.stream, other)?;
    assert_eq!(
        (
            a.sum(1),
            on!(b, ncclAllReduce(memory as _, b.to(), 1, INT, SUM))
        ),
        (OK, OK)
    );
    call!(cuMemFreeAsync_v11020(memory, other))?;
    sync()?;
    found(FreeRace, &["ncclAllReduce", "cuMemFreeAsync"]);
    Ok(())
}

fn a_replay_after_the_free_is_a_use_after_free() -> Outcome {
    let [a, b] = connected()?;
    let memory: u64 = get!(cuMemAlloc_v3020(4))?;
    begin_capture(b.stream)?;
    assert_eq!(on!(b, ncclAllReduce(memory as _, b.to(), 1, INT, SUM)), OK);
    let graph = end_capture(b.stream)?;
    let executable = get!(cuGraphInstantiateWithFlags_v11040(graph, 0))?;
    call!(cuMemFree_v3020(memory))?;
    call!(cuGraphLaunch_v10000(executable, b.stream))?;
    assert_eq!(a.sum(1), OK);
    sync()?;
    found(UseAfterFree, &["ncclAllReduce", "cuMemFree"]);
    call!(cuGraphExecDestroy_v10000(executable))?;
    Ok(call!(cuGraphDestroy_v10000(graph))?)
}

fn a_receiver_follows_what_its_sender_did_before_even_if_it_called_first() -> Outcome {
    let ([a, b], other) = (connected()?, stream()?);
    for (value, by_the_host) in [(7, false), (8, true)] {
        assert_eq!(a.sum(1), OK);
        peek(&a, b.source.0 + 32)?;
        fill(
            if by_the_host { other } else { b.stream },
            b.source.0 + 32,
            value,
            1,
        )?;
        call!(cuStreamSynchronize_v2000(other))?;
        assert_eq!(b.sum(1), OK);
        assert_eq!(a.result(16)?[15], value as i32);
    }
    Ok(())
}

fn that_order_passes_from_rank_to_rank_and_to_the_host() -> Outcome {
    let ([a, b, c], other) = (connected()?, stream()?);
    assert_eq!(on!(c, ncclRecv(c.to(), 1, INT, 1)), OK);
    peek(&c, a.source.0 + 32)?;
    assert_eq!(
        (
            on!(b, ncclRecv(b.to(), 1, INT, 0)),
            on!(b, ncclSend(b.to(), 1, INT, 2))
        ),
        (OK, OK)
    );
    fill(a.stream, a.source.0 + 32, 7, 1)?;
    assert_eq!(on!(a, ncclSend(a.from(), 1, INT, 1)), OK);
    assert_eq!(c.result(16)?[15], 7);
    assert_eq!(read::<i32>(other, a.source.0 + 32, 1)?, [7]);
    Ok(())
}

fn a_sender_follows_nothing_of_its_receivers() -> Outcome {
    let ranks: [Rank; 2] = connected()?;
    fill(ranks[1].stream, ranks[1].source.0, 7, 1)?;
    assert_eq!(
        together(&ranks, |it| on!(
            it,
            ncclBroadcast(it.from(), it.to(), 1, INT, 0)
        )),
        OK
    );
    peek(&ranks[0], ranks[1].source.0)?;
    ranks[0].result(1)?;
    found(Race, &["cuMemsetD32Async", "cuMemcpyDtoDAsync"]);
    Ok(())
}

fn a_rank_does_not_follow_the_end_of_another_ranks_part() -> Outcome {
    let ranks: [Rank; 2] = connected()?;
    assert_eq!(together(&ranks, |it| it.sum(1)), OK);
    peek(&ranks[0], ranks[1].target.0)?;
    assert_eq!(ranks[0].result(16)?[15], 0);
    sync()?;
    found(Race, &["ncclAllReduce", "cuMemcpyDtoDAsync"]);
    Ok(())
}

fn a_ranks_operations_are_in_order_whatever_their_streams() -> Outcome {
    let ([a, b], other) = (connected()?, stream()?);
    assert_eq!([a.sum(1), a.sum(1), b.sum(1)], [OK; 3]);
    assert_eq!(
        nccl!(ncclAllReduce(b.to(), b.to(), 1, INT, SUM, b.comm, other)),
        OK
    );
    assert_eq!(read::<i32>(other, b.target.0, 1)?, [103]);
    Ok(())
}

fn a_group_joins_the_streams_of_a_rank() -> Outcome {
    let ([a, b], other) = (connected()?, stream()?);
    fill(other, b.source.0, 7, 2)?;
    let second = |it: &Rank, stream| {
        let [from, to] = [it.from(), it.to()].map(|at| at.wrapping_byte_add(4));
        nccl!(ncclAllReduce(from, to, 1, INT, SUM, it.comm, stream))
    };
    let ended = group(|| {
        assert_eq!(
            [a.sum(1), second(&a, a.stream), b.sum(1), second(&b, other)],
            [OK; 4]
        )
    });
    assert_eq!(
        (ended, read::<i32>(other, b.target.0, 2)?),
        (OK, vec![8, 9])
    );
    Ok(())
}

fn it_does_so_in_a_capture_too() -> Outcome {
    let ([a, b], other) = (connected()?, stream()?);
    begin_capture(b.stream)?;
    order(b.stream, other)?;
    fill(other, b.source.0, 7, 1)?;
    let calls = || {
        assert_eq!(
            [
                b.sum(1),
                nccl!(ncclSend(b.from(), 1, INT, 0, b.comm, other))
            ],
            [OK; 2]
        )
    };
    assert_eq!(group(calls), OK);
    call!(cuMemcpyDtoDAsync_v3020(
        b.target.0 + 4,
        b.target.0,
        4,
        other
    ))?;
    order(other, b.stream)?;
    let graph = end_capture(b.stream)?;
    let executable = get!(cuGraphInstantiateWithFlags_v11040(graph, 0))?;
    call!(cuGraphLaunch_v10000(executable, b.stream))?;
    let calls = || {
        assert_eq!(
            [
                a.sum(1),
                on!(a, ncclRecv(a.to().wrapping_byte_add(4), 1, INT, 1))
            ],
            [OK; 2]
        )
    };
    assert_eq!(
        (group(calls), a.result(2)?, b.result(2)?),
        (OK, vec![8, 7], vec![8, 8])
    );
    call!(cuGraphExecDestroy_v10000(executable))?;
    Ok(call!(cuGraphDestroy_v10000(graph))?)
}

/// It has more collectives than the checker keeps apart, and one rank is that far ahead of the other.
fn a_long_run_without_a_wait_keeps_its_order() -> Outcome {
    const ROUNDS: u32 = 20_000;
    let [a, b] = connected()?;
    for _ in 0..ROUNDS {
        assert_eq!(a.sum(1), OK);
        peek(&a, b.source.0 + 32)?;
        assert_eq!(a.sum(1), OK);
    }
    for round in 1..=ROUNDS {
        fill(b.stream, b.source.0 + 32, round, 1)?;
        assert_eq!([b.sum(1), b.sum(1)], [OK; 2]);
    }
    assert_eq!(a.result(16)?[15], ROUNDS as i32);
    Ok(())
}

fn the_calls_of_one_group_race_with_each_other() -> Outcome {
    let [a, _b] = connected()?;
    let exchange = || {
        assert_eq!(
            [
                on!(a, ncclSend(a.from(), 2, INT, 1)),
                on!(a, ncclRecv(a.from(), 1, INT, 1))
            ],
            [OK; 2]
        )
    };
    assert_eq!(group(exchange), USAGE);
    found(
        Race,
        &["rank 0's ncclSend reads", "ncclRecv in the same group"],
    );
    Ok(())
}

fn a_root_only_reads_what_it_broadcasts_in_place() -> Outcome {
    let ranks: [Rank; 2] = connected()?;
    assert_eq!(
        together(&ranks, |it| on!(it, ncclBcast(it.from(), 1, INT, 0))),
        OK
    );
    enter(0)?;
    assert_eq!(read::<i32>(stream()?, ranks[0].source.0, 1)?, [1]);
    sync()
}
