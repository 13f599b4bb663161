//! Collectives that can be proved never to complete. The patience is too long to end any of these.

use std::ptr::null_mut;
use std::time::Duration;
use std::{env, fs, thread};

use cuspan_sim::FindingKind::Collective;

use super::ranks::{
    INT, OK, Rank, SUM, USAGE, connected, fresh, patient, state, together, unique_id,
};
use crate::cuda::{Flag, Result, enter, found, order};
use crate::harness::{self, Outcome};

tests! {
    two_communicators_in_opposite_orders_are_a_deadlock: patient("nvlink:2"),
    opposite_orders_on_streams_of_their_own_complete: patient("nvlink:2"),
    ranks_that_both_send_before_they_receive_are_a_deadlock: patient("nvlink:2"),
    a_rank_that_waits_for_anothers_result_before_it_calls_is_a_deadlock: patient("nvlink:2"),
    destroying_a_rank_that_is_waited_for_fails_the_wait: patient("nvlink:2"),
    a_call_that_needs_a_destroyed_rank_fails: patient("nvlink:2"),
    aborting_a_rank_that_is_waited_for_fails_the_wait: patient("nvlink:2"),
    aborting_every_rank_releases_a_blocked_sync_without_an_error: patient("nvlink:2"),
    aborting_ranks_that_have_all_called_is_no_finding: patient("nvlink:2"),
    a_rank_cannot_be_destroyed_once_another_was_aborted: patient("nvlink:2"),
    the_only_thread_is_not_waited_for: patient("nvlink:2"),
    two_threads_that_wait_for_each_other_are_not_waited_for: patient("nvlink:3"),
    a_collective_that_is_pending_at_exit_is_found: patient("nvlink:2").faults(),
    a_rank_in_another_process_is_found: patient("nvlink:2"),
}

fn two_communicators_in_opposite_orders_are_a_deadlock() -> Outcome {
    let ([a, b], [c, d]) = (connected()?, connected()?);
    let behind = |first: &Rank, it: &Rank| {
        nccl!(ncclAllReduce(
            it.from(),
            it.to(),
            2,
            INT,
            SUM,
            it.comm,
            first.stream
        ))
    };
    assert_eq!(
        [
            a.sum(1),
            behind(&a, &c),
            d.sum(2),
            nccl!(ncclAllReduce(
                b.from(),
                b.to(),
                1,
                INT,
                SUM,
                b.comm,
                d.stream
            ))
        ],
        [OK; 4]
    );
    answers!(cuStreamSynchronize_v2000(a.stream) => CUDA_ERROR_TIMEOUT);
    found(
        Collective,
        &[
            "deadlock",
            "in communicator 1, which waits for rank 1's",
            "in communicator 2, which waits for rank 0's",
        ],
    );
    answers!(cuStreamSynchronize_v2000(d.stream) => CUDA_ERROR_TIMEOUT);
    assert_eq!([&a, &b, &c, &d].map(|rank| state(rank.comm)), [USAGE; 4]);
    Ok(())
}

fn opposite_orders_on_streams_of_their_own_complete() -> Outcome {
    let ([a, b], [c, d]) = (connected()?, connected()?);
    assert_eq!([a.sum(1), c.sum(2), d.sum(2), b.sum(1)], [OK; 4]);
    assert_eq!([a.result(2)?, d.result(2)?], [[102, 0], [102, 104]]);
    Ok(())
}

fn ranks_that_both_send_before_they_receive_are_a_deadlock() -> Outcome {
    let ranks: [Rank; 2] = connected()?;
    for (it, peer) in ranks.iter().zip([1, 0]) {
        assert_eq!(
            [
                on!(it, ncclSend(it.from(), 1, INT, peer)),
                on!(it, ncclRecv(it.to(), 1, INT, peer))
            ],
            [OK; 2]
        );
    }
    answers!(cuStreamSynchronize_v2000(ranks[1].stream) => CUDA_ERROR_TIMEOUT);
    found(
        Collective,
        &[
            "deadlock",
            "rank 0's ncclSend",
            "waits for rank 1's ncclRecv",
            "waits for rank 0's ncclRecv",
        ],
    );
    Ok(())
}

fn a_rank_that_waits_for_anothers_result_before_it_calls_is_a_deadlock() -> Outcome {
    let [a, b] = connected()?;
    assert_eq!(b.sum(1), OK);
    order(b.stream, a.stream)?;
    assert_eq!(a.sum(1), OK);
    answers!(cuStreamSynchronize_v2000(a.stream) => CUDA_ERROR_TIMEOUT);
    found(
        Collective,
        &[
            "deadlock at rank 1's ncclAllReduce",
            "waits for rank 0's",
            "behind the first",
        ],
    );
    Ok(())
}

fn destroying_a_rank_that_is_waited_for_fails_the_wait() -> Outcome {
    let [a, mut b] = connected()?;
    assert_eq!(
        (on!(a, ncclSend(a.from(), 1, INT, 1)), b.destroy()),
        (OK, USAGE)
    );
    found(
        Collective,
        &["rank 0's ncclSend", "waits for rank 1, which was destroyed"],
    );
    answers!(cuStreamSynchronize_v2000(a.stream) => CUDA_ERROR_TIMEOUT);
    Ok(())
}

fn a_call_that_needs_a_destroyed_rank_fails() -> Outcome {
    let [a, mut b] = connected()?;
    assert_eq!((b.destroy(), a.sum(1)), (OK, USAGE));
    found(
        Collective,
        &[
            "rank 0's ncclAllReduce",
            "waits for rank 1, which was destroyed",
        ],
    );
    Ok(())
}

fn aborting_a_rank_that_is_waited_for_fails_the_wait() -> Outcome {
    let [a, mut b] = connected()?;
    assert_eq!(a.sum(1), OK);
    b.abort();
    found(
        Collective,
        &[
            "rank 0's ncclAllReduce",
            "waits for rank 1, which was aborted",
        ],
    );
    answers!(cuStreamSynchronize_v2000(a.stream) => CUDA_ERROR_TIMEOUT);
    Ok(())
}

fn aborting_every_rank_releases_a_blocked_sync_without_an_error() -> Outcome {
    for order in [[0, 1], [1, 0]] {
        let mut ranks: [Rank; 2] = connected()?;
        assert_eq!(ranks[0].sum(1), OK);
        let stream = ranks[0].stream as usize;
        let waiter = thread::spawn(move || call!(cuStreamSynchronize_v2000(stream as _)));
        thread::sleep(Duration::from_millis(100));
        assert!(!waiter.is_finished());
        order.into_iter().for_each(|at| ranks[at].abort());
        waiter.join().unwrap()?;
        found(
            Collective,
            &["rank 0's ncclAllReduce", "waits for rank 1", "aborted"],
        );
        assert_ne!(
            ranks[0].result(1)?,
            [0],
            "the result is undefined, and must not look untouched"
        );
    }
    Ok(())
}

fn aborting_ranks_that_have_all_called_is_no_finding() -> Outcome {
    let mut ranks: [Rank; 2] = connected()?;
    let flag = Flag::hold(ranks[1].stream)?;
    assert_eq!(together(&ranks, |it| it.sum(1)), OK);
    ranks.iter_mut().for_each(Rank::abort);
    assert_ne!(ranks[0].result(1)?, [102]);
    flag.open();
    ranks[1].result(1).map(drop)
}

fn a_rank_cannot_be_destroyed_once_another_was_aborted() -> Outcome {
    let [mut a, mut b] = fresh()?;
    b.abort();
    assert_eq!(a.destroy(), USAGE);
    found(
        Collective,
        &["rank 0's ncclCommDestroy waits for rank 1, which was aborted"],
    );
    Ok(())
}

/// Runs a test in a process without the harness's threads. This one must not have started the driver.
fn without_other_threads(test: fn() -> Result) -> Outcome {
    let mut status: i32 = 0;
    // SAFETY: the harness's other threads are waiting, and hold no lock that the child takes. The child never returns.
    unsafe {
        match libc::fork() {
            0 => libc::_exit(i32::from(
                std::panic::catch_unwind(|| test().unwrap()).is_err(),
            )),
            child => assert_eq!(libc::waitpid(child, &mut status, 0), child),
        }
    }
    assert_eq!(status, 0);
    Ok(())
}

fn the_only_thread_is_not_waited_for() -> Outcome {
    without_other_threads(|| {
        let [a, _b] = connected()?;
        assert_eq!(a.sum(1), OK);
        answers!(cuStreamSynchronize_v2000(a.stream) => CUDA_ERROR_TIMEOUT);
        found(
            Collective,
            &[
                "rank 0's ncclAllReduce",
                "rank 1, which has not made the matching call",
                "no thread is left",
            ],
        );

        let [c, _d] = fresh()?;
        assert_eq!(c.sum(1), USAGE);
        found(
            Collective,
            &[
                "rank 0's ncclAllReduce",
                "in a group",
                "waits for rank 1",
                "no thread is left",
            ],
        );

        let mut comm = null_mut();
        assert_eq!(
            (nccl!(ncclCommInitRank(&mut comm, 2, unique_id(), 0)), comm),
            (USAGE, null_mut())
        );
        found(
            Collective,
            &[
                "rank 0's ncclCommInitRank",
                "rank 1, which has not joined",
                "no thread is left",
            ],
        );
        Ok(())
    })
}

fn two_threads_that_wait_for_each_other_are_not_waited_for() -> Outcome {
    without_other_threads(|| {
        let [a, b, _c] = connected()?;
        thread::scope(|scope| {
            let wait = |it: &Rank| {
                assert_eq!(it.sum(1), OK);
                answers!(cuStreamSynchronize_v2000(it.stream) => CUDA_ERROR_TIMEOUT);
            };
            let b: &Rank = &b;
            scope.spawn(move || wait(b));
            wait(&a);
        });
        found(
            Collective,
            &["waits for rank 2, which has not made the matching call, and no thread is left"],
        );
        Ok(())
    })
}

fn a_collective_that_is_pending_at_exit_is_found() -> Outcome {
    if harness::role().is_some() {
        let ranks: [Rank; 2] = connected()?;
        assert_eq!(ranks[1].sum(1), OK);
        std::mem::forget(ranks);
        return Ok(());
    }
    let report = tempfile::NamedTempFile::new()?;
    assert!(
        harness::child("exits")
            .env("CUSPAN_SIM_REPORT", report.path())
            .status()?
            .success()
    );
    let text: String = fs::read_to_string(report.path())?;
    assert!(
        text.contains(
            "waits for rank 0, which has not made the matching call, when the process exits"
        ),
        "{text}"
    );
    assert!(
        text.contains("leak: rank 0 of communicator 1 is still alive at exit"),
        "{text}"
    );
    Ok(())
}

fn a_rank_in_another_process_is_found() -> Outcome {
    const ID: &str = "CUSPAN_TEST_ID";
    let mut id = unique_id();
    if let Ok(text) = env::var(ID) {
        id.internal
            .iter_mut()
            .zip(text.split(','))
            .try_for_each(|(to, byte)| byte.parse().map(|it| *to = it))?;
        enter(1)?;
        assert_eq!(nccl!(ncclCommInitRank(&mut null_mut(), 2, id, 1)), USAGE);
        found(
            Collective,
            &["rank 1's ncclCommInitRank", "only those of one process"],
        );
        return Ok(());
    }
    let text: String = id.internal.map(|byte| byte.to_string()).join(",");
    assert!(harness::child("joins").env(ID, text).status()?.success());
    Ok(())
}
