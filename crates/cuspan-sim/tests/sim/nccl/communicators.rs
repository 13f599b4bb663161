//! Making communicators, asking about them, and ending them.

use std::ptr::null_mut;
use std::thread;

use cuspan_sim::FindingKind::{BadHandle, Collective};
use cuspan_sys::nccl::ncclComm_t;

use super::ranks::{
    ARGUMENT, Code, OK, Rank, USAGE, fresh, group, last_error, non_blocking, patient, state,
    together, unique_id,
};
use crate::cuda::{Result, enter, found};
use crate::harness::Outcome;

tests! {
    ranks_join_reduce_and_end_from_a_thread_each: patient("nvlink:4"),
    in_a_group_a_rank_has_its_handle_at_once: patient("nvlink:2"),
    ranks_take_the_gpus_that_they_are_given: patient("nvlink:3"),
    a_rank_that_does_not_block_is_in_progress_until_it_is_asked: patient("nvlink:2"),
    using_a_rank_that_is_in_progress_fails_it: patient("nvlink:2"),
    a_split_orders_ranks_by_key_and_leaves_out_those_without_a_colour: patient("nvlink:4"),
    ranks_that_disagree_about_who_they_are_fail: patient("nvlink:2"),
    two_ranks_cannot_share_a_gpu: patient("nvlink:2"),
    an_id_serves_once: patient("nvlink:1"),
    a_rank_that_has_ended_takes_no_work: patient("nvlink:2"),
    an_injected_failure_drops_its_group: patient("nvlink:2"),
}

/// Its rank, the number of ranks, and its GPU.
fn facts(comm: ncclComm_t) -> [i32; 3] {
    let [mut rank, mut size, mut gpu] = [-1; 3];
    assert_eq!(nccl!(ncclCommUserRank(comm, &mut rank)), OK);
    assert_eq!(
        (
            nccl!(ncclCommCount(comm, &mut size)),
            nccl!(ncclCommCuDevice(comm, &mut gpu))
        ),
        (OK, OK)
    );
    [rank, size, gpu]
}

fn ranks_join_reduce_and_end_from_a_thread_each() -> Outcome {
    let id = unique_id();
    let run = move |index: i32| -> Result {
        let mut comm = enter(index).map(|_| null_mut())?;
        assert_eq!(nccl!(ncclCommInitRank(&mut comm, 4, id, index)), OK);
        let mut rank = Rank::new(index as usize, comm)?;
        assert_eq!(
            (facts(comm), rank.sum(2), rank.result(2)?),
            ([index, 4, index], OK, vec![604, 608])
        );
        assert_eq!((nccl!(ncclCommFinalize(comm)), rank.destroy()), (OK, OK));
        Ok(())
    };
    [0, 1, 2, 3]
        .map(|index| thread::spawn(move || run(index)))
        .into_iter()
        .try_for_each(|it| it.join().unwrap())
}

fn in_a_group_a_rank_has_its_handle_at_once() -> Outcome {
    let (id, mut place, mut comms) = (unique_id(), null_mut(), Vec::new());
    assert_eq!(nccl!(ncclGroupStart()), OK);
    for index in 0..2 {
        enter(index)?;
        assert_eq!(nccl!(ncclCommInitRank(&mut place, 2, id, index)), OK);
        comms.push(std::mem::take(&mut place));
    }
    assert_eq!((nccl!(ncclGroupEnd()), place), (OK, null_mut()));
    assert_eq!([facts(comms[0]), facts(comms[1])], [[0, 2, 0], [1, 2, 1]]);
    assert!(
        comms
            .into_iter()
            .all(|comm| nccl!(ncclCommDestroy(comm)) == OK)
    );
    Ok(())
}

fn ranks_take_the_gpus_that_they_are_given() -> Outcome {
    let mut comms: [ncclComm_t; 2] = [null_mut(); 2];
    assert_eq!(
        nccl!(ncclCommInitAll(comms.as_mut_ptr(), 2, [2, 0].as_ptr())),
        OK
    );
    assert_eq!(comms.map(facts), [[0, 2, 2], [1, 2, 0]]);
    assert_eq!(comms.map(|comm| nccl!(ncclCommDestroy(comm))), [OK; 2]);
    Ok(())
}

fn non_blocking_pair() -> Result<[Rank; 2]> {
    let id = unique_id();
    let join = |index: i32| -> Result<Rank> {
        let mut comm = enter(index).map(|_| null_mut())?;
        let joined: Code = nccl!(ncclCommInitRankConfig(
            &mut comm,
            2,
            id,
            index,
            &mut non_blocking()
        ));
        assert_eq!(
            (joined, state(comm) == OK),
            (Code::ncclInProgress, index == 1)
        );
        Rank::new(index as usize, comm)
    };
    let ranks: [Rank; 2] = [join(0)?, join(1)?];
    assert_eq!(state(ranks[0].comm), OK);
    Ok(ranks)
}

fn a_rank_that_does_not_block_is_in_progress_until_it_is_asked() -> Outcome {
    let ([a, b], waits) = (non_blocking_pair()?, Code::ncclInProgress);
    assert_eq!(
        [
            a.sum(1),
            state(a.comm),
            b.sum(1),
            state(a.comm),
            state(b.comm)
        ],
        [waits, waits, waits, OK, OK]
    );
    assert_eq!(a.result(1)?, [102]);
    let finalize = |rank: &Rank| nccl!(ncclCommFinalize(rank.comm));
    assert_eq!(
        [finalize(&a), state(a.comm), finalize(&b), state(a.comm)],
        [waits, waits, waits, OK]
    );
    Ok(())
}

fn using_a_rank_that_is_in_progress_fails_it() -> Outcome {
    let ranks: [Rank; 2] = non_blocking_pair()?;
    assert_eq!(together(&ranks, |it| it.sum(1)), Code::ncclInProgress);
    assert_eq!(
        [ranks[0].sum(1), state(ranks[0].comm), state(ranks[1].comm)],
        [ARGUMENT, ARGUMENT, OK]
    );
    assert!(
        last_error().contains("ncclCommGetAsyncError"),
        "{}",
        last_error()
    );
    Ok(())
}

fn a_split_orders_ranks_by_key_and_leaves_out_those_without_a_colour() -> Outcome {
    let (ranks, mut parts): ([Rank; 4], [ncclComm_t; 4]) =
        (fresh()?, [std::ptr::dangling_mut(); 4]);
    let (out, choices) = (parts.as_mut_ptr(), [(5, 9), (-1, 0), (5, -9), (0, 0)]);
    let split = |it: &Rank| {
        let (color, key) = choices[it.index];
        nccl!(ncclCommSplit(
            it.comm,
            color,
            key,
            out.wrapping_add(it.index),
            null_mut()
        ))
    };
    assert_eq!((together(&ranks, split), parts[1]), (OK, null_mut()));
    assert_eq!(
        [0, 2, 3].map(|at| facts(parts[at])),
        [[1, 2, 0], [0, 2, 2], [0, 1, 3]]
    );
    let (pair, alone) = (
        [Rank::new(0, parts[0])?, Rank::new(2, parts[2])?],
        Rank::new(3, parts[3])?,
    );
    assert_eq!([together(&pair, |it| it.sum(1)), alone.sum(1)], [OK; 2]);
    assert_eq!([pair[0].result(1)?, alone.result(1)?], [[202], [301]]);
    Ok(())
}

fn ranks_that_disagree_about_who_they_are_fail() -> Outcome {
    for (second, words) in [
        ([1, 3], "as one of 2, and rank 1 as one of 3"),
        ([0, 2], "both join as rank 0"),
    ] {
        let (id, mut comms) = (unique_id(), [null_mut(); 2]);
        let ended: Code = group(|| {
            for (gpu, [rank, size]) in [[0, 2], second].into_iter().enumerate() {
                enter(gpu as i32).unwrap();
                assert_eq!(nccl!(ncclCommInitRank(&mut comms[gpu], size, id, rank)), OK);
            }
        });
        assert_eq!(
            (ended, comms.map(|comm| nccl!(ncclCommAbort(comm)))),
            (USAGE, [OK; 2])
        );
        found(Collective, &[words]);
    }
    Ok(())
}

fn two_ranks_cannot_share_a_gpu() -> Outcome {
    let mut comms: [ncclComm_t; 2] = [null_mut(); 2];
    assert_eq!(
        nccl!(ncclCommInitAll(comms.as_mut_ptr(), 2, [1, 1].as_ptr())),
        USAGE
    );
    assert_eq!(
        (comms, &*last_error()),
        ([null_mut(); 2], "ranks 0 and 1 are both on GPU 1")
    );
    Ok(())
}

fn an_id_serves_once() -> Outcome {
    let (id, mut comm) = (unique_id(), null_mut());
    assert_eq!(nccl!(ncclCommInitRank(&mut comm, 1, id, 0)), OK);
    assert_eq!(
        nccl!(ncclCommInitRank(&mut null_mut(), 1, id, 0)),
        Code::ncclRemoteError
    );
    assert_eq!(nccl!(ncclCommDestroy(comm)), OK);
    Ok(())
}

fn a_rank_that_has_ended_takes_no_work() -> Outcome {
    let mut ranks: [Rank; 2] = fresh()?;
    assert_eq!(together(&ranks, |it| nccl!(ncclCommFinalize(it.comm))), OK);
    assert_eq!(
        [ranks[0].sum(1), nccl!(ncclCommFinalize(ranks[0].comm))],
        [ARGUMENT; 2]
    );
    assert_eq!(together(&ranks, |it| nccl!(ncclCommDestroy(it.comm))), OK);
    assert_eq!([ranks[0].sum(1), ranks[0].destroy()], [ARGUMENT; 2]);
    found(BadHandle, &["communicator handle", "was destroyed"]);
    ranks[1].comm = null_mut();
    Ok(())
}

fn an_injected_failure_drops_its_group() -> Outcome {
    let (ranks, failed): ([Rank; 2], Code) = (fresh()?, Code::ncclUnhandledCudaError);
    for call in 1..=3 {
        cuspan_sim::fail_call(call);
        let calls = || {
            assert_eq!(
                ranks.each_ref().map(|it| it.sum(1) == failed),
                [call == 1, call == 2]
            )
        };
        assert_eq!((group(calls), ranks[0].result(1)?), (failed, vec![0]));
    }
    assert_eq!(
        (together(&ranks, |it| it.sum(1)), ranks[0].result(1)?),
        (OK, vec![102])
    );
    Ok(())
}
