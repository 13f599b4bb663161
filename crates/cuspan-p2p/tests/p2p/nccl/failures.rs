//! Ranks that are late or disagree, and calls that fail, on the simulator.

use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use cuspan_core::{Buffer, Device, ErrorKind, LaunchConfig, Program, Result, Stream};
use cuspan_p2p::Team;
use cuspan_p2p::nccl::{Communicator, Group, Reduction};
use cuspan_sim::{fail_call, live_handles, take_findings, total_calls};

use super::ranks::{PATIENCE, found};
use crate::fixture::{first_gpus, refused};
use crate::harness::{Outcome, sim};

tests! {
    a_timeout_aborts_every_rank_and_releases_the_stream: sim("nvlink:2"),
    an_abort_fails_a_sync_and_later_replays: sim("nvlink:2"),
    ranks_that_disagree_outside_a_group_both_get_an_error: sim("nvlink:2"),
    a_download_that_waits_for_a_rank_in_vain_is_an_error: sim("nvlink:2").env("CUSPAN_SIM_PATIENCE", "0.3"),
    one_thread_that_calls_rank_after_rank_gets_an_error: sim("nvlink:2").env("CUSPAN_SIM_PATIENCE", "0.3"),
    a_timeout_of_one_thread_that_calls_rank_after_rank_suggests_a_group: sim("nvlink:2"),
    threads_that_replay_different_graphs_get_an_error: sim("nvlink:2"),
    a_kernel_cannot_hide_a_failure_that_has_not_been_reported: sim("nvlink:2"),
    a_team_refuses_spoiled_data_and_works_again_afterwards: sim("nvlink:2"),
    a_program_goes_on_with_a_new_communicator: sim("nvlink:2"),
    a_new_communicator_refuses_spoiled_data_and_survives_the_old_error: sim("nvlink:2"),
    an_abort_fails_the_communicators_with_work_behind_it_and_no_others: sim("nvlink:2"),
    an_abort_fails_a_communicator_whose_first_call_is_still_connecting: sim("nvlink:2"),
    a_split_that_would_share_an_abort_is_refused: sim("nvlink:2").env("NCCL_COMM_SPLIT_SHARE_RESOURCES", "1"),
    memory_that_is_reused_does_not_keep_a_failure: sim("nvlink:2"),
    a_longer_wait_of_one_rank_holds_for_all_ranks_of_the_process: sim("nvlink:2"),
    a_split_that_a_rank_misses_is_a_timeout: sim("nvlink:2"),
    dropping_a_rank_whose_work_cannot_end_aborts_it: sim("nvlink:2"),
    any_call_of_a_program_with_collectives_may_fail: sim("nvlink:2"),
}

const SHORT: Duration = Duration::from_millis(200);

struct Pair {
    data: [Buffer<u32>; 2],
    streams: [Stream; 2],
    ranks: Vec<Communicator>,
}

impl Pair {
    fn new(timeout: Duration) -> Result<Self> {
        let streams: [Stream; 2] = first_gpus()?;
        let data = [streams[0].upload(&[1; 4])?, streams[1].upload(&[2; 4])?];
        Ok(Self {
            data,
            streams,
            ranks: Communicator::for_devices(&Device::all()?, timeout)?,
        })
    }

    /// Ranks that have reduced once, so that no call of theirs waits on the host.
    fn connected(timeout: Duration) -> Result<Self> {
        let mut pair = Self::new(timeout)?;
        let mut group = Group::new();
        for (at, data) in pair.data.iter_mut().enumerate() {
            group.all_reduce_in_place(&pair.ranks[at], data, Reduction::Sum, &pair.streams[at])?;
        }
        group.submit()?;
        for at in 0..2 {
            pair.ranks[at].wait(&pair.streams[at], *PATIENCE)?;
            assert_eq!(pair.streams[at].download(&pair.data[at])?, [3; 4]);
        }
        Ok(pair)
    }

    fn reduce(&mut self, at: usize, by: Reduction) -> Result<()> {
        self.ranks[at].all_reduce_in_place(&mut self.data[at], by, &self.streams[at])
    }
}

fn a_timeout_aborts_every_rank_and_releases_the_stream() -> Outcome {
    let mut pair = Pair::connected(*PATIENCE)?;
    pair.reduce(0, Reduction::Sum)?;
    refused(
        pair.ranks[0].wait(&pair.streams[0], SHORT),
        ErrorKind::Timeout,
        "late",
    );
    found(&["rank 0's ncclAllReduce", "waits for rank 1", "aborted"]);
    pair.streams[0].sync()?;
    (0..2).for_each(|at| refused(pair.reduce(at, Reduction::Sum), ErrorKind::Timeout, "late"));
    Ok(())
}

fn an_abort_fails_a_sync_and_later_replays() -> Outcome {
    let mut pair = Pair::connected(*PATIENCE)?;
    let builder = pair.streams[1].create_graph_builder();
    let (graph, ()) = builder.capture(|| pair.reduce(1, Reduction::Sum))?;
    let watched = pair.ranks[0].clone();
    pair.streams[1].launch_graph(&graph)?;
    let watchdog = thread::spawn(move || {
        thread::sleep(SHORT);
        watched.abort();
    });
    refused(pair.streams[1].sync(), ErrorKind::Collective, "aborted");
    watchdog.join().unwrap();
    found(&["rank 1's ncclAllReduce", "waits for rank 0", "aborted"]);
    refused(
        pair.streams[1].launch_graph(&graph),
        ErrorKind::Collective,
        "aborted",
    );
    refused(
        pair.ranks[1].wait(&pair.streams[1], *PATIENCE),
        ErrorKind::Collective,
        "aborted",
    );
    refused(
        pair.streams[1].download(&pair.data[1]),
        ErrorKind::Collective,
        "aborted",
    );
    // Rank 0 had nothing pending.
    assert_eq!(pair.streams[0].download(&pair.data[0])?, [3; 4]);
    Ok(pair.streams[1].sync()?)
}

fn ranks_that_disagree_outside_a_group_both_get_an_error() -> Outcome {
    let mut pair = Pair::connected(*PATIENCE)?;
    pair.reduce(0, Reduction::Sum)?;
    let words = "(4 u32, Sum; 4 u32, Max)";
    refused(
        pair.reduce(1, Reduction::Max),
        ErrorKind::InvalidInput,
        words,
    );
    refused(
        pair.streams[0].download(&pair.data[0]),
        ErrorKind::InvalidInput,
        words,
    );
    // NCCL has not seen the second call.
    found(&["rank 0's ncclAllReduce", "waits for rank 1", "aborted"]);
    Ok(pair.streams.iter().try_for_each(Stream::sync)?)
}

fn threads_that_replay_different_graphs_get_an_error() -> Outcome {
    let Pair {
        data,
        streams,
        ranks,
    } = Pair::connected(*PATIENCE)?;
    let replay = |rank: &Communicator, stream: &Stream, mut data: Buffer<u32>| {
        let mut capture = |len: usize| {
            let reduce =
                || rank.all_reduce_in_place(&mut data.slice_mut(..len)?, Reduction::Max, stream);
            stream
                .create_graph_builder()
                .capture(reduce)
                .map(|(graph, ())| graph)
        };
        // The order of the captures does not matter, and that of the replays does.
        let mut graphs = [capture(3 + rank.rank())?, capture(4 - rank.rank())?];
        graphs.rotate_left(rank.rank());
        stream.launch_graph(&graphs[0])?;
        stream
            .sync()
            .expect("both ranks have replayed the short one");
        BOTH.wait();
        stream.launch_graph(&graphs[rank.rank()])?;
        stream.download(&data)
    };
    static BOTH: Barrier = Barrier::new(2);
    thread::scope(|scope| {
        for ((rank, stream), data) in ranks.iter().zip(&streams).zip(data) {
            scope.spawn(move || {
                refused(
                    replay(rank, stream, data),
                    ErrorKind::InvalidInput,
                    "the ranks disagree",
                )
            });
        }
    });
    // The errors can come before the abort has reached NCCL, which a sync waits for.
    for stream in &streams {
        if let Err(error) = stream.sync() {
            assert!(error.to_string().contains("the ranks disagree"), "{error}");
        }
    }
    found(&["ncclAllReduce", "aborted"]);
    Ok(())
}

fn a_kernel_cannot_hide_a_failure_that_has_not_been_reported() -> Outcome {
    let mut pair = Pair::connected(*PATIENCE)?;
    let other = pair.ranks[0].device().create_stream()?;
    let source = r#"extern "C" __global__ void twice(unsigned* x) { x[threadIdx.x] *= 2; }"#;
    let twice = Program::new(source)
        .build(other.device())?
        .kernel("twice")?;
    pair.reduce(0, Reduction::Sum)?;
    pair.ranks[0].abort();
    found(&["rank 0's ncclAllReduce", "aborted"]);
    // SAFETY: the buffer has an element for each thread.
    let mut launch =
        || unsafe { other.launch(&twice, LaunchConfig::new(1, 4), (&mut pair.data[0],)) };
    refused(launch(), ErrorKind::Collective, "aborted");
    // Now the program knows, and the kernel may be meant to overwrite the buffer.
    launch()?;
    Ok(other.sync()?)
}

fn a_program_goes_on_with_a_new_communicator() -> Outcome {
    let mut pair = Pair::connected(SHORT)?;
    pair.reduce(0, Reduction::Sum)?;
    refused(pair.streams[0].sync(), ErrorKind::Timeout, "late");
    pair.ranks = Communicator::for_devices(&Device::all()?, *PATIENCE)?;
    found(&["rank 0's ncclAllReduce", "aborted"]);
    let sources = [
        pair.streams[0].upload(&[4; 4])?,
        pair.streams[1].upload(&[5; 4])?,
    ];
    let mut group = Group::new();
    for (at, data) in pair.data.iter_mut().enumerate() {
        group.all_reduce(
            &pair.ranks[at],
            data,
            &sources[at],
            Reduction::Sum,
            &pair.streams[at],
        )?;
    }
    group.submit()?;
    assert_eq!(pair.streams[0].download(&pair.data[0])?, [9; 4]);
    Ok(())
}

fn a_new_communicator_refuses_spoiled_data_and_survives_the_old_error() -> Outcome {
    let mut pair = Pair::connected(*PATIENCE)?;
    pair.reduce(0, Reduction::Sum)?;
    pair.ranks[0].abort();
    found(&["rank 0's ncclAllReduce", "aborted"]);
    pair.ranks = Communicator::for_devices(&Device::all()?, *PATIENCE)?;
    let waited = pair.ranks[0].wait(&pair.streams[0], *PATIENCE);
    refused(waited, ErrorKind::Collective, "aborted");
    refused(
        pair.reduce(0, Reduction::Sum),
        ErrorKind::Collective,
        "work that has failed",
    );

    let mut group = Group::new();
    for (at, data) in pair.data.iter_mut().enumerate() {
        group.broadcast_in_place(&pair.ranks[at], data, 1, &pair.streams[at])?;
    }
    group.submit()?;
    assert_eq!(pair.streams[0].download(&pair.data[0])?, [3; 4]);
    Ok(())
}

const BEHIND: &str = "queued behind another communicator's";

/// Only rank 0 has a call in the first communicator, so rank 1's streams know nothing of it.
fn an_abort_fails_the_communicators_with_work_behind_it_and_no_others() -> Outcome {
    // The last is made first, so that one pass over the communicators does not reach it.
    let mut last = Pair::connected(*PATIENCE)?;
    let mut next = Pair::connected(*PATIENCE)?;
    let mut first = Pair::connected(*PATIENCE)?;
    let mut apart = Pair::connected(*PATIENCE)?;
    first.reduce(0, Reduction::Sum)?;
    next.streams[0].copy(&mut next.data[0], &first.data[0])?;
    next.reduce(0, Reduction::Sum)?;
    next.reduce(1, Reduction::Sum)?;
    last.streams[1].copy(&mut last.data[1], &next.data[1])?;
    last.reduce(0, Reduction::Sum)?;
    last.reduce(1, Reduction::Sum)?;
    apart.reduce(0, Reduction::Sum)?;

    first.ranks[0].abort();
    let passed_on = next.streams[1].download(&next.data[1]);
    refused(passed_on, ErrorKind::Collective, BEHIND);
    let passed_on_again = last.streams[0].download(&last.data[0]);
    refused(passed_on_again, ErrorKind::Collective, BEHIND);
    apart.reduce(1, Reduction::Sum)?;
    assert_eq!(apart.streams[0].download(&apart.data[0])?, [6; 4]);
    drop((first, next, last));
    take_findings_of_aborts();
    Ok(())
}

fn an_abort_fails_a_communicator_whose_first_call_is_still_connecting() -> Outcome {
    let mut first = Pair::connected(*PATIENCE)?;
    let mut next = Pair::new(*PATIENCE)?;
    first.reduce(0, Reduction::Sum)?;
    next.streams[0].copy(&mut next.data[0], &first.data[0])?;
    thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(3 * SHORT);
            first.ranks[0].abort();
        });
        refused(
            next.reduce(0, Reduction::Sum),
            ErrorKind::Collective,
            BEHIND,
        );
    });
    refused(
        next.reduce(1, Reduction::Sum),
        ErrorKind::Collective,
        BEHIND,
    );
    drop((first, next));
    take_findings_of_aborts();
    Ok(())
}

/// Checks that the simulator has found calls that were aborted, and nothing else.
fn take_findings_of_aborts() {
    let findings = take_findings();
    assert!(!findings.is_empty());
    for finding in findings {
        assert!(finding.to_string().contains("aborted"), "{finding}");
    }
}

fn a_split_that_would_share_an_abort_is_refused() -> Outcome {
    let pair = Pair::connected(*PATIENCE)?;
    refused(
        pair.ranks[0].split(Some(0), 0),
        ErrorKind::InvalidInput,
        "NCCL_COMM_SPLIT_SHARE_RESOURCES=1",
    );
    Ok(())
}

fn memory_that_is_reused_does_not_keep_a_failure() -> Outcome {
    let mut pair = Pair::connected(*PATIENCE)?;
    let stream = pair.streams[0].clone();
    let pool = stream.device().pinned_pool();
    let mut pinned = pool.zeros::<u32>(4)?;
    pair.reduce(0, Reduction::Sum)?;
    stream.copy(&mut pinned, &pair.data[0])?;
    pair.ranks[0].abort();
    refused(stream.sync(), ErrorKind::Collective, "aborted");
    found(&["rank 0's ncclAllReduce", "aborted"]);
    refused(
        pinned.read().map(drop),
        ErrorKind::Collective,
        "work that has failed",
    );

    let address = pinned.address();
    drop(pinned);
    let again = pool.zeros::<u32>(4)?;
    assert_eq!(again.address(), address);
    assert_eq!(*again.read()?, [0; 4]);
    Ok(())
}

fn a_longer_wait_of_one_rank_holds_for_all_ranks_of_the_process() -> Outcome {
    let Pair {
        data: [mut first, mut second],
        streams,
        ranks,
    } = Pair::connected(SHORT)?;
    let waiting = ranks[1].device().create_stream()?;
    let (open, gate) = std::sync::mpsc::channel::<()>();
    waiting.add_callback(move |_| _ = gate.recv())?;
    ranks[1].all_reduce_in_place(&mut second, Reduction::Sum, &waiting)?;
    ranks[0].all_reduce_in_place(&mut first, Reduction::Sum, &streams[0])?;
    let opener = thread::spawn(move || {
        thread::sleep(3 * SHORT);
        drop(open);
    });
    // Rank 0's call is the one that runs for too long.
    ranks[1].wait(&waiting, *PATIENCE)?;
    opener.join().unwrap();
    assert_eq!(streams[0].download(&first)?, [6; 4]);
    Ok(())
}

fn a_timeout_of_one_thread_that_calls_rank_after_rank_suggests_a_group() -> Outcome {
    let mut pair = Pair::new(SHORT)?;
    refused(
        pair.reduce(0, Reduction::Sum),
        ErrorKind::Timeout,
        "put their calls in a `Group`",
    );
    found(&["rank 0's ncclAllReduce", "waits for rank 1"]);
    Ok(pair.streams[0].sync()?)
}

fn a_download_that_waits_for_a_rank_in_vain_is_an_error() -> Outcome {
    let mut pair = Pair::connected(*PATIENCE)?;
    pair.reduce(0, Reduction::Sum)?;
    // The simulator gives the call up long before the communicator's timeout.
    for _ in 0..2 {
        pair.streams[0]
            .download(&pair.data[0])
            .expect_err("rank 1 never calls");
    }
    found(&["waits for rank 1, which has not made the matching call"]);
    assert_eq!(pair.streams[1].download(&pair.data[1])?, [3; 4]);
    Ok(())
}

fn one_thread_that_calls_rank_after_rank_gets_an_error() -> Outcome {
    let mut pair = Pair::new(*PATIENCE)?;
    refused(
        pair.reduce(0, Reduction::Sum),
        ErrorKind::Collective,
        "in a group",
    );
    found(&["rank 0's ncclAllReduce", "waits for rank 1"]);
    Ok(pair.streams[0].sync()?)
}

fn a_split_that_a_rank_misses_is_a_timeout() -> Outcome {
    let pair = Pair::new(SHORT)?;
    refused(
        pair.ranks[1].split(Some(0), 0),
        ErrorKind::Timeout,
        "split a communicator",
    );
    found(&["rank 1's ncclCommSplit waits for rank 0"]);
    refused(
        pair.ranks[0].as_raw(),
        ErrorKind::Timeout,
        "split a communicator",
    );
    Ok(())
}

fn dropping_a_rank_whose_work_cannot_end_aborts_it() -> Outcome {
    let mut pair = Pair::connected(SHORT)?;
    pair.reduce(0, Reduction::Sum)?;
    pair.ranks.clear();
    found(&["rank 0's ncclAllReduce", "waits for rank 1", "aborted"]);
    refused(pair.streams[0].sync(), ErrorKind::Timeout, "late");
    Ok(pair.streams[0].sync()?)
}

/// A rank that is left behind is a leak at exit.
fn any_call_of_a_program_with_collectives_may_fail() -> Outcome {
    let program = || -> Result<()> {
        let pair = Pair::connected(*PATIENCE)?;
        let parts = Communicator::split_together(
            &[0, 1].map(|at| (&pair.ranks[at], Some(0), -(at as i32))),
        )?;
        assert_eq!(parts[0].as_ref().map(Communicator::rank), Some(1));
        Ok(())
    };
    let settle = || {
        Device::all()?
            .into_iter()
            .try_for_each(Device::sync)
            .map(|()| live_handles().allocations)
    };
    program()?;
    let (before, mut from_nccl): (usize, usize) = (settle()?, 0);
    for n in 1.. {
        let start: u64 = total_calls();
        fail_call(n);
        let outcome: Result<()> = program();
        fail_call(0);
        let failed: bool = total_calls() - start >= n;
        // The program may have ended before it heard that the other rank's work has failed too.
        let settled =
            settle().or_else(|error| outcome.as_ref().map_or_else(|_| settle(), |()| Err(error)));
        let (after, mut findings) = (settled?, take_findings());
        // A driver call that fails between two ranks' calls leaves the first waiting, and cuspan then has to abort it.
        let is_drivers: bool = outcome
            .as_ref()
            .is_err_and(|error| error.driver_code().is_some());
        findings.retain(|it| !(is_drivers && it.to_string().contains(" aborted; from ")));
        assert_eq!(
            (after, findings),
            (before, vec![]),
            "call {n} failed, with {outcome:?}"
        );
        from_nccl += usize::from(
            outcome
                .as_ref()
                .is_err_and(|error| error.kind() == ErrorKind::Collective),
        );
        if !failed {
            outcome?;
            break;
        }
    }
    assert!(from_nccl >= 15, "only {from_nccl} of NCCL's calls failed");
    Ok(())
}

fn a_team_refuses_spoiled_data_and_works_again_afterwards() -> Outcome {
    for is_staged in [false, true] {
        let mut pair = Pair::connected(*PATIENCE)?;
        let mut team = Team::new(&pair.streams)?;
        if is_staged {
            team = team.always_staged();
        }
        pair.reduce(1, Reduction::Sum)?;
        team.all_reduce(&mut pair.data, Reduction::Sum)?;
        pair.ranks[1].abort();
        for stream in &pair.streams {
            assert!(stream.sync().is_err());
        }
        found(&[]);

        let spoiled = "written by or after work that has failed";
        let outcome = team.all_reduce(&mut pair.data, Reduction::Sum);
        refused(outcome, ErrorKind::Collective, spoiled);
        refused(
            team.broadcast(&mut pair.data, 1),
            ErrorKind::Collective,
            spoiled,
        );
        for (stream, data) in pair.streams.iter().zip(&mut pair.data) {
            stream.fill(data, 4)?;
        }
        team.all_reduce(&mut pair.data, Reduction::Sum)?;
        assert_eq!(pair.streams[0].download(&pair.data[0])?, [8; 4]);
    }
    Ok(())
}
