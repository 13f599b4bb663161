//! Ranks that do not make the same call.

use cuspan_sim::FindingKind::Collective;

use super::ranks::{
    Code, INT, OK, Op, Rank, SUM, Type, USAGE, connected, fresh, last_error, patient, state,
    together,
};
use crate::cuda::{begin_capture, end_capture, found, named};
use crate::harness::Outcome;

tests! {
    each_disagreement_names_both_calls_and_fails_both_ranks: patient("nvlink:2"),
    a_send_and_its_receive_must_agree: patient("nvlink:2"),
    a_group_fails_if_its_last_rank_disagrees: patient("nvlink:3"),
    what_was_agreed_before_still_completes: patient("nvlink:2"),
    a_replay_that_disagrees_fails_the_wait_for_it: patient("nvlink:2"),
}

fn each_disagreement_names_both_calls_and_fails_both_ranks() -> Outcome {
    type Call = fn(&Rank) -> Code;
    let cases: [(Call, [&str; 3]); 5] = [
        (
            |it| it.sum(4),
            ["ncclAllReduce", "(4 int32, sum)", "in the call"],
        ),
        (
            |it| on!(it, ncclReduce(it.from(), it.to(), 5, INT, SUM, 0)),
            ["ncclReduce", "(5 int32", "in the length"],
        ),
        (
            |it| {
                on!(
                    it,
                    ncclReduce(it.from(), it.to(), 4, Type::ncclFloat32, SUM, 0)
                )
            },
            ["ncclReduce", "(4 float32", "in the type"],
        ),
        (
            |it| on!(it, ncclReduce(it.from(), it.to(), 4, INT, Op::ncclMin, 0)),
            ["ncclReduce", "int32, min", "in the reduction"],
        ),
        (
            |it| on!(it, ncclReduce(it.from(), it.to(), 4, INT, SUM, 1)),
            ["ncclReduce", "root 1", "in the root"],
        ),
    ];
    for (call, [name, arguments, difference]) in cases {
        let [a, b] = connected()?;
        assert_eq!(
            (
                on!(a, ncclReduce(a.from(), a.to(), 4, INT, SUM, 0)),
                call(&b)
            ),
            (OK, USAGE)
        );
        assert!(last_error().contains(difference), "{}", last_error());
        let first = format!(
            "rank 0's ncclReduce on {} of GPU 0 (4 int32, sum, root 0)",
            named(a.stream)
        );
        found(
            Collective,
            &[
                &first,
                &format!("rank 1's {name} on {}", named(b.stream)),
                arguments,
                difference,
            ],
        );
        answers!(cuStreamSynchronize_v2000(a.stream) => CUDA_ERROR_TIMEOUT);
        answers!(cuStreamSynchronize_v2000(a.stream) => CUDA_SUCCESS);
        assert_eq!([state(a.comm), state(b.comm), a.sum(4)], [USAGE; 3]);
    }
    Ok(())
}

fn a_send_and_its_receive_must_agree() -> Outcome {
    let [a, b] = connected()?;
    assert_eq!(
        (
            on!(a, ncclSend(a.from(), 2, INT, 1)),
            on!(b, ncclRecv(b.to(), 3, INT, 0))
        ),
        (OK, USAGE)
    );
    found(
        Collective,
        &[
            "rank 0's ncclSend",
            "(2 int32, to rank 1)",
            "rank 1's ncclRecv",
            "(3 int32, from rank 0)",
        ],
    );
    Ok(())
}

fn a_group_fails_if_its_last_rank_disagrees() -> Outcome {
    let ranks: [Rank; 3] = fresh()?;
    assert_eq!(together(&ranks, |it| it.sum(1 + it.index / 2)), USAGE);
    found(Collective, &["rank 0's", "rank 2's", "in the length"]);
    ranks
        .iter()
        .for_each(|rank| answers!(cuStreamSynchronize_v2000(rank.stream) => CUDA_ERROR_TIMEOUT));
    Ok(())
}

fn what_was_agreed_before_still_completes() -> Outcome {
    let [a, b] = connected()?;
    assert_eq!(
        [a.sum(1), b.sum(1), on!(a, ncclBcast(a.from(), 1, INT, 0))],
        [OK; 3]
    );
    assert_eq!(on!(b, ncclBcast(b.from(), 1, INT, 1)), USAGE);
    found(Collective, &["ncclBcast", "in the root"]);
    answers!(cuStreamSynchronize_v2000(a.stream) => CUDA_ERROR_TIMEOUT);
    assert_eq!(a.result(1)?, [102]);
    Ok(())
}

fn a_replay_that_disagrees_fails_the_wait_for_it() -> Outcome {
    let [a, b] = connected()?;
    begin_capture(b.stream)?;
    assert_eq!(b.sum(2), OK);
    let graph = end_capture(b.stream)?;
    let executable = get!(cuGraphInstantiateWithFlags_v11040(graph, 0))?;
    assert_eq!(a.sum(1), OK);
    call!(cuGraphLaunch_v10000(executable, b.stream))?;
    found(
        Collective,
        &[
            "rank 1's ncclAllReduce on branch 0 of graph",
            "in the length",
        ],
    );
    answers!(cuStreamSynchronize_v2000(b.stream) => CUDA_ERROR_TIMEOUT);
    call!(cuGraphExecDestroy_v10000(executable))?;
    Ok(call!(cuGraphDestroy_v10000(graph))?)
}
