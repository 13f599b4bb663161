//! Waiting for a call that another thread might still make.

use std::process::Command;
use std::ptr::null_mut;
use std::thread;
use std::time::{Duration, Instant};

use cuspan_sim::FindingKind::Collective;

use super::ranks::{
    ARGUMENT, Code, INT, OK, USAGE, connected, fresh, impatient, last_error, non_blocking, state,
    unique_id,
};
use crate::cuda::{Blocker, CUresult, begin_capture, end_capture, found};
use crate::harness::{Outcome, sim};

tests! {
    a_sync_gives_up_on_a_rank_that_never_calls: impatient("nvlink:3"),
    polling_ends_too: impatient("nvlink:2"),
    so_does_waiting_for_a_callback: impatient("nvlink:2"),
    a_join_that_is_only_polled_fails: impatient("nvlink:2"),
    finalizing_waits_for_every_rank: impatient("nvlink:2"),
    destroying_waits_for_graphs: impatient("nvlink:2"),
    a_thread_that_computes_is_waited_for: impatient("nvlink:2"),
    a_thread_that_waits_for_a_compiler_is_waited_for: impatient("nvlink:2").tool("sh").tool("timeout"),
    a_rank_that_is_queued_behind_a_callback_is_waited_for: impatient("nvlink:2"),
    a_thread_that_spins_is_not_waited_for_for_ever: sim("nvlink:2").env("CUSPAN_SIM_PATIENCE", "0.02"),
    a_bad_patience_is_an_error: sim("nvlink:2").env("CUSPAN_SIM_PATIENCE", "soon"),
}

/// Four times the patience.
const LONG: Duration = Duration::from_secs(2);

fn a_sync_gives_up_on_a_rank_that_never_calls() -> Outcome {
    let ([a, b, _c], start) = (connected()?, Instant::now());
    assert_eq!([a.sum(1), b.sum(1)], [OK; 2]);
    answers!(cuStreamSynchronize_v2000(b.stream) => CUDA_ERROR_TIMEOUT);
    assert!(start.elapsed() >= LONG / 4);
    found(
        Collective,
        &[
            "waits for rank 2, which has not made the matching call",
            "500ms (CUSPAN_SIM_PATIENCE)",
        ],
    );
    answers!(cuStreamSynchronize_v2000(a.stream) => CUDA_ERROR_TIMEOUT);
    Ok(())
}

fn polling_ends_too() -> Outcome {
    let [a, _b] = connected()?;
    assert_eq!(on!(a, ncclSend(a.from(), 1, INT, 1)), OK);
    while code!(cuStreamQuery_v2000(a.stream)) == CUresult::CUDA_ERROR_NOT_READY {
        thread::yield_now();
    }
    assert_eq!(state(a.comm), USAGE);
    found(Collective, &["rank 0's ncclSend", "waits for rank 1"]);
    Ok(())
}

fn so_does_waiting_for_a_callback() -> Outcome {
    let [_a, b] = connected()?;
    assert_eq!(on!(b, ncclRecv(b.to(), 1, INT, 0)), OK);
    Blocker::hold(b.stream)?.wait_for_start()?;
    found(Collective, &["rank 1's ncclRecv", "waits for rank 0"]);
    Ok(())
}

fn a_join_that_is_only_polled_fails() -> Outcome {
    let mut comm = null_mut();
    let joined: Code = nccl!(ncclCommInitRankConfig(
        &mut comm,
        i32::MAX,
        unique_id(),
        0,
        &mut non_blocking()
    ));
    assert_eq!(joined, Code::ncclInProgress);
    while state(comm) == Code::ncclInProgress {
        thread::yield_now();
    }
    found(
        Collective,
        &["rank 1, which has not joined", "and for more"],
    );
    assert_eq!((state(comm), nccl!(ncclCommAbort(comm))), (USAGE, OK));
    Ok(())
}

fn finalizing_waits_for_every_rank() -> Outcome {
    let [a, _b] = fresh()?;
    assert_eq!(nccl!(ncclCommFinalize(a.comm)), USAGE);
    found(Collective, &["rank 0's ncclCommFinalize waits for rank 1"]);
    Ok(())
}

fn destroying_waits_for_graphs() -> Outcome {
    let [mut a, _b] = connected()?;
    begin_capture(a.stream)?;
    assert_eq!(a.sum(1), OK);
    let graph = end_capture(a.stream)?;
    assert_eq!(a.destroy(), USAGE);
    found(Collective, &["rank 0's ncclCommDestroy waits for a graph"]);
    Ok(call!(cuGraphDestroy_v10000(graph))?)
}

/// Has rank 0 wait while rank 1's thread does something first.
fn wait_for_a_rank_that(delay: fn()) -> Outcome {
    let [a, b] = connected()?;
    thread::scope(|scope| {
        scope.spawn(|| {
            delay();
            assert_eq!(b.sum(1), OK);
        });
        assert_eq!((a.sum(1), a.result(1)?), (OK, vec![102]));
        Ok(())
    })
}

fn a_thread_that_computes_is_waited_for() -> Outcome {
    wait_for_a_rank_that(|| {
        let start = Instant::now();
        while start.elapsed() < LONG {}
    })
}

fn a_thread_that_waits_for_a_compiler_is_waited_for() -> Outcome {
    wait_for_a_rank_that(|| {
        let status = Command::new("timeout")
            .args(["2", "sh", "-c", "while :; do :; done"])
            .status();
        assert_eq!(status.unwrap().code(), Some(124));
    })
}

fn a_rank_that_is_queued_behind_a_callback_is_waited_for() -> Outcome {
    let [a, b] = connected()?;
    let blocker = Blocker::hold(b.stream)?;
    assert_eq!([a.sum(1), b.sum(1)], [OK; 2]);
    thread::spawn(move || {
        thread::sleep(LONG);
        drop(blocker);
    });
    assert_eq!(a.result(1)?, [102]);
    Ok(())
}

fn a_thread_that_spins_is_not_waited_for_for_ever() -> Outcome {
    let [a, _b] = connected()?;
    assert_eq!(a.sum(1), OK);
    let stream = a.stream as usize;
    let waiter = thread::spawn(move || code!(cuStreamSynchronize_v2000(stream as _)));
    while !waiter.is_finished() {}
    assert_eq!(waiter.join().unwrap(), CUresult::CUDA_ERROR_TIMEOUT);
    found(Collective, &["waits for rank 1", "2s have passed"]);
    Ok(())
}

fn a_bad_patience_is_an_error() -> Outcome {
    assert_eq!(nccl!(ncclGetUniqueId(&mut Default::default())), ARGUMENT);
    assert_eq!(
        last_error(),
        "CUSPAN_SIM_PATIENCE must be a number of seconds above 0, not \"soon\""
    );
    Ok(())
}
