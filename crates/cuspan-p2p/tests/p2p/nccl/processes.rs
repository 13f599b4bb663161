//! Two ranks in different processes, where one disagrees or never comes.
//!
//! On a GPU they are processes. On the simulator they are threads whose ids differ in a byte that
//! only cuspan looks at, so that each takes the other for another process.

use std::future::IntoFuture;
use std::process::Command;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use cuspan_core::{
    Buffer, Device, Error, ErrorKind, EventOptions, LaunchConfig, PinnedBuffer, Program, Result,
    Stream,
};
use cuspan_p2p::nccl::{Communicator, Group, Reduction};
use cuspan_testkit::fixtures::block_on;

use super::ranks::{PATIENCE, Process, as_processes, loopback, loopback_or_sim};
use crate::fixture::{Gate, refused};
use crate::harness::{self, Outcome, sim};

tests! {
    ranks_that_disagree_get_an_error_and_no_data: loopback_or_sim(),
    ranks_that_replay_different_graphs_get_an_error_and_no_data: loopback_or_sim(),
    garbage_from_a_disagreement_is_not_passed_on_as_a_result: loopback_or_sim(),
    every_wait_for_a_rank_that_never_calls_is_an_error: loopback_or_sim(),
    a_full_queue_or_a_first_call_is_released_by_the_timeout: loopback_or_sim(),
    a_call_that_nccl_ends_after_another_process_has_aborted_is_an_error: loopback_or_sim(),
    an_abort_reaches_a_waiting_process_and_spares_other_communicators: loopback_or_sim(),
    a_stopped_process_passes_nothing_on_until_it_has_heard_of_aborts: loopback(),
    a_group_may_be_on_two_streams: loopback_or_sim(),
    a_group_may_have_the_ranks_of_two_gpus: sim("nvlink:4"),
    unchecked_ranks_reduce_and_slow_work_is_no_timeout: loopback_or_sim(),
    ranks_whose_link_loses_data_do_not_join: sim("broken:2"),
    ranks_join_over_a_lossy_link_once_nccl_is_kept_off_it: sim("broken:2").env("NCCL_P2P_DISABLE", "1"),
}

const LEN: usize = 12 * 1024;

fn short() -> Duration {
    match (harness::simulated(), harness::sanitized()) {
        (true, _) => Duration::from_secs(1),
        (_, false) => Duration::from_secs(3),
        (_, true) => *PATIENCE / 4,
    }
}

/// Each rank's part in a call. It returns what the rank has received, as far as it has.
type Case = fn(&Communicator, &Stream) -> Result<Vec<u32>>;

fn reduce<T: cuspan_p2p::nccl::Reducible>(
    all: &Communicator,
    stream: &Stream,
    values: &[T],
) -> Result<Vec<u32>> {
    let mut data = stream.upload(values)?;
    all.all_reduce_in_place(&mut data, Reduction::Sum, stream)?;
    stream.download(&data.cast::<u32>()?)
}

fn other_type(all: &Communicator, stream: &Stream) -> Result<Vec<u32>> {
    match all.rank() {
        0 => reduce(all, stream, &[1u32; LEN]),
        _ => reduce(all, stream, &[1f32; LEN]),
    }
}

fn one_element_less(all: &Communicator, stream: &Stream) -> Result<Vec<u32>> {
    reduce(all, stream, &vec![1u32; LEN - all.rank()])
}

fn empty_on_one_rank(all: &Communicator, stream: &Stream) -> Result<Vec<u32>> {
    let received = reduce(all, stream, &vec![1u32; LEN * all.rank()])?;
    stream.sync().map(|()| received)
}

/// NCCL sees the same bytes on both ranks, so only the hash can tell.
fn broadcast_of_another_type(all: &Communicator, stream: &Stream) -> Result<Vec<u32>> {
    let mut data = stream.upload(&[1u32; LEN])?;
    match all.rank() {
        0 => all.broadcast_in_place(&mut data, 0, stream)?,
        _ => all.broadcast_in_place(&mut data.cast_mut::<f32>()?, 0, stream)?,
    }
    stream.download(&data)
}

/// Earlier messages have left their data in NCCL's buffers.
fn short_send(all: &Communicator, stream: &Stream) -> Result<Vec<u32>> {
    let mut data = stream.upload(&[7u32; LEN])?;
    for len in [LEN; 9].into_iter().chain([LEN - 2048]) {
        match all.rank() {
            0 => all.receive(&mut data, 1, stream)?,
            _ => all.send(data.slice(..len)?, 0, stream)?,
        }
    }
    stream.download(&data)
}

fn ranks_that_disagree_get_an_error_and_no_data() -> Outcome {
    // The sender of a message cannot know how it is received.
    let cases: [(&str, Case, &[usize]); 5] = [
        ("another type", other_type, &[0, 1]),
        ("one element less", one_element_less, &[0, 1]),
        ("an empty call", empty_on_one_rank, &[0, 1]),
        (
            "moved data of another type",
            broadcast_of_another_type,
            &[0, 1],
        ),
        ("a short send", short_send, &[0]),
    ];
    as_processes(|process| {
        warm_up(process)?;
        for (name, case, told) in cases {
            let all = process.join(short())?;
            let outcome = case(&all, &all.device().create_stream()?);
            if told.contains(&all.rank()) {
                let error = outcome.map(|values| values.len()).expect_err(name);
                // The simulator finds most of these first, and NCCL may wait for ever.
                let is_precise =
                    name.starts_with("moved") || !(harness::simulated() || name == "an empty call");
                let is_explained = ["the ranks disagree", "NCCL reports"]
                    .iter()
                    .any(|it| error.to_string().contains(it));
                assert!(is_explained || !is_precise, "{name}: {error}");
            }
            process.meet();
        }
        Ok(())
    })
}

fn ranks_that_replay_different_graphs_get_an_error_and_no_data() -> Outcome {
    as_processes(|process| {
        warm_up(process)?;
        for is_collective in [true, false] {
            let all = process.join(short())?;
            let stream = all.device().create_stream()?;
            let mut data = stream.upload(&[5 + all.rank() as u32; 64])?;
            fn call<T: cuspan_core::Element>(
                all: &Communicator,
                data: &mut Buffer<u32>,
                stream: &Stream,
                is_collective: bool,
            ) -> Result<()> {
                let mut data = data.cast_mut::<T>()?;
                match (is_collective, all.rank()) {
                    (true, _) => all.broadcast_in_place(&mut data, 1, stream),
                    (false, 0) => all.receive(&mut data, 1, stream),
                    (false, _) => all.send(&data, 0, stream),
                }
            }
            let builder = || stream.create_graph_builder();
            let (integers, ()) =
                builder().capture(|| call::<u32>(&all, &mut data, &stream, is_collective))?;
            let (floats, ()) =
                builder().capture(|| call::<f32>(&all, &mut data, &stream, is_collective))?;
            for graph in [&integers, &floats, &integers] {
                stream.launch_graph(graph)?;
            }
            assert_eq!(stream.download(&data)?, [6; 64]);

            // The good replays afterwards use the same slots, and must not hide the bad one.
            let bad = if all.rank() == 0 { &integers } else { &floats };
            let replay = || {
                for graph in [bad, &integers, &integers] {
                    stream.launch_graph(graph)?;
                }
                stream.download(&data)
            };
            let outcome = replay();
            if all.rank() == 0 {
                refused(outcome, ErrorKind::Collective, "the ranks disagree");
                refused(
                    stream.launch_graph(&integers),
                    ErrorKind::Collective,
                    "the ranks disagree",
                );
            }
            process.meet();
        }
        Ok(())
    })
}

/// Rank 0 alone learns that a message had another type, and broadcasts it at once. Rank 1 has made
/// no mistake that it could know of.
fn garbage_from_a_disagreement_is_not_passed_on_as_a_result() -> Outcome {
    as_processes(|process| {
        warm_up(process)?;
        for (is_same, is_captured) in [(true, false), (false, false), (false, true)] {
            let first = process.join(*PATIENCE)?;
            let second = match is_same {
                true => first.clone(),
                false => process.join(*PATIENCE)?,
            };
            let stream = first.device().create_stream()?;
            let mut data = stream.upload(&[5 + first.rank() as u32; 64])?;
            let relay = |data: &mut Buffer<u32>, is_wrong: bool| {
                match (first.rank(), is_wrong) {
                    (0, true) => first.receive(&mut data.cast_mut::<f32>()?, 1, &stream)?,
                    (0, false) => first.receive(&mut *data, 1, &stream)?,
                    _ => first.send(&*data, 0, &stream)?,
                }
                second.broadcast_in_place(data, 0, &stream)
            };
            relay(&mut data, false)?;
            assert_eq!(stream.download(&data)?, [6; 64]);
            process.meet();

            let queued = if is_captured {
                let builder = stream.create_graph_builder();
                let (graph, ()) = builder.capture(|| relay(&mut data, true))?;
                stream.launch_graph(&graph)
            } else {
                relay(&mut data, true)
            };
            // Rank 0 does not wait yet, so only its watchdog can notice.
            if first.rank() == 0 {
                process.meet();
            }
            let outcome = queued.and_then(|()| stream.download(&data));
            refused(outcome, ErrorKind::Collective, "the ranks disagree");
            if first.rank() == 1 {
                process.meet();
            }
        }
        Ok(())
    })
}

/// The first communicator of a process loads NCCL's kernels, which takes long.
fn warm_up(process: &Process) -> Outcome {
    let all = process.join(*PATIENCE)?;
    let stream = all.device().create_stream()?;
    let mut data = stream.upload(&[1u32; LEN])?;
    let capture = || all.all_reduce_in_place(&mut data, Reduction::Sum, &stream);
    let (graph, ()) = stream.create_graph_builder().capture(capture)?;
    stream.launch_graph(&graph)?;
    assert_eq!(stream.download(&data)?, [2; LEN]);
    // Otherwise the graph's clean-up would close the communicator, and on the simulator both
    // ranks have one thread for that.
    drop(graph);
    process.meet();
    Ok(all.device().sync()?)
}

/// Waits for a stream that has copied a collective's result to the buffer.
type Wait = fn(&Stream, &Buffer<u32>) -> Result<()>;

const WAITS: [(&str, Wait); 9] = [
    ("sync", |stream, _| stream.sync()),
    ("download", |stream, copy| stream.download(copy).map(drop)),
    ("future", |stream, _| block_on(stream.into_future())),
    ("async download", |stream, copy| {
        block_on(stream.download_async(copy)?).map(drop)
    }),
    ("guard", |stream, copy| {
        let mut pinned = PinnedBuffer::zeros(stream.device(), copy.len())?;
        stream.copy(&mut pinned, copy)?;
        pinned.read().map(drop)
    }),
    ("event", |stream, _| {
        let event = stream.device().create_event()?;
        stream.record(&event)?;
        event.sync()
    }),
    ("query", |stream, _| {
        while !stream.query()? {
            thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }),
    ("callback", |stream, _| {
        let (sender, outcome) = mpsc::channel();
        stream.add_callback(move |result| sender.send(result).unwrap())?;
        outcome.recv().unwrap()
    }),
    ("device sync", |stream, _| stream.device().sync()),
];

fn is_late(error: &Error) -> bool {
    error.kind() == ErrorKind::Timeout && error.to_string().contains("another rank is late")
}

fn every_wait_for_a_rank_that_never_calls_is_an_error() -> Outcome {
    as_processes(|process| {
        warm_up(process)?;
        for is_captured in [false, true] {
            let all = process.join(short())?;
            let gpu = all.device();
            let stream = gpu.create_stream()?;
            let source = stream.upload(&[1u32; LEN])?;
            let mut sum = stream.zeros::<u32>(LEN)?;
            all.all_reduce(&mut sum, &source, Reduction::Sum, &stream)?;
            let earlier = stream.upload(&[3u32])?;
            let capture = || all.all_reduce(&mut sum, &source, Reduction::Sum, &stream);
            let (graph, ()) = stream.create_graph_builder().capture(capture)?;
            stream.sync()?;
            if all.rank() == 1 {
                process.meet();
                continue;
            }
            let mut followers: Vec<(Stream, Buffer<u32>)> = Vec::new();
            for _ in WAITS {
                let follower = gpu.create_stream()?;
                let copy = follower.zeros(LEN)?;
                followers.push((follower, copy));
            }

            let start = Instant::now();
            match is_captured {
                true => stream.launch_graph(&graph)?,
                false => all.all_reduce(&mut sum, &source, Reduction::Sum, &stream)?,
            }
            for (follower, copy) in &mut followers {
                follower.copy(copy, &sum)?;
            }
            thread::scope(|scope| {
                for ((name, wait), (follower, copy)) in WAITS.iter().zip(&followers) {
                    scope.spawn(move || {
                        let error = wait(follower, copy).expect_err(name);
                        assert!(is_late(&error), "{name}: {error}");
                    });
                }
            });
            assert!(start.elapsed() >= short());

            // The results stay unreadable until they are overwritten, and all else goes on.
            assert!(is_late(&stream.launch_graph(&graph).unwrap_err()));
            stream.sync()?;
            for spoiled in [&sum, &followers[0].1] {
                refused(
                    stream.download(spoiled),
                    ErrorKind::Timeout,
                    "written by or after work that has failed",
                );
            }
            assert_eq!(stream.download(&earlier)?, [3]);
            stream.fill(&mut sum.slice_mut(..2)?, 9)?;
            assert_eq!(stream.download(&sum.slice(..2)?)?, [9; 2]);
            assert!(stream.download(&sum.slice(..3)?).is_err());
            gpu.sync()?;
            process.meet();
        }
        Ok(())
    })
}

/// In both cases the thread is stuck inside NCCL.
fn a_full_queue_or_a_first_call_is_released_by_the_timeout() -> Outcome {
    as_processes(|process| {
        warm_up(process)?;
        for is_first_call in [true, false] {
            let all = process.join(short())?;
            let stream = all.device().create_stream()?;
            let mut data = stream.zeros::<u32>(64)?;
            all.all_reduce_in_place(&mut data, Reduction::Sum, &stream)?;
            stream.sync()?;
            if all.rank() == 0 {
                let mut fill_queue = || {
                    // Kernels that are aborted take milliseconds each to end, so they are few.
                    all.all_reduce_in_place(&mut data, Reduction::Sum, &stream)?;
                    for _ in 0..1000 {
                        stream.fill(&mut data, 1)?;
                    }
                    for _ in 0..40 {
                        all.all_reduce_in_place(&mut data, Reduction::Sum, &stream)?;
                    }
                    stream.sync()
                };
                let outcome = match is_first_call {
                    true => all.receive(&mut data, 1, &stream),
                    false => fill_queue(),
                };
                assert!(outcome.as_ref().is_err_and(is_late), "{outcome:?}");
                assert!(stream.download(&data).is_err());
                assert_eq!(stream.download(&stream.upload(&[4u8])?)?, [4]);
            }
            process.meet();
        }
        Ok(())
    })
}

const ABORTED_ELSEWHERE: &str = "another process has aborted the communicator";

/// Over a GPU link, an aborted rank's stale data can end a late rank's collective. Loopback and the
/// simulator carry none, so a message to oneself stands for a call that NCCL ends without an error.
fn a_call_that_nccl_ends_after_another_process_has_aborted_is_an_error() -> Outcome {
    as_processes(|process| {
        warm_up(process)?;
        let all = process.join(*PATIENCE)?;
        let stream = all.device().create_stream()?;
        let source = stream.upload(&[1u32; 8])?;
        let mut received = stream.zeros::<u32>(8)?;
        let mut send_to_itself = || {
            let mut group = Group::new();
            group.send(&all, &source, all.rank(), &stream)?;
            group.receive(&all, &mut received, all.rank(), &stream)?;
            group.submit()?;
            stream.download(&received)
        };
        assert_eq!(send_to_itself()?, [1; 8]);
        process.meet();
        if all.rank() == 0 {
            all.abort();
        }
        process.meet();
        if all.rank() == 1 {
            refused(send_to_itself(), ErrorKind::Collective, ABORTED_ELSEWHERE);
        }
        process.meet();
        Ok(())
    })
}

fn an_abort_reaches_a_waiting_process_and_spares_other_communicators() -> Outcome {
    as_processes(|process| {
        warm_up(process)?;
        let all = process.join(*PATIENCE)?;
        let part = all.split(Some(0), 0)?.expect("it has given a colour");
        let stream = all.device().create_stream()?;
        assert_eq!(reduce(&part, &stream, &[1u32; 8])?, [2; 8]);
        process.meet();

        if all.rank() == 0 {
            process.meet();
            part.abort();
        } else {
            let mut data = stream.zeros::<u32>(8)?;
            part.all_reduce_in_place(&mut data, Reduction::Sum, &stream)?;
            process.meet();
            refused(stream.sync(), ErrorKind::Collective, ABORTED_ELSEWHERE);
            assert!(stream.download(&data).is_err());
        }
        process.meet();
        assert_eq!(reduce(&all, &stream, &[2u32; 8])?, [4; 8]);
        Ok(())
    })
}

const PAUSE_KERNEL: &str = r#"
    extern "C" __global__ void pause(unsigned long long nanoseconds) {
        unsigned long long start, now;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
        do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
        while (now - start < nanoseconds);
    }"#;

/// Stops all threads of this process for three seconds, as a debugger would.
fn stop_this_process() -> Outcome {
    let script = "kill -STOP $PPID; sleep 3; kill -CONT $PPID";
    assert!(Command::new("sh").args(["-c", script]).status()?.success());
    Ok(())
}

/// Rank 1 is stopped while its GPU receives a message in one communicator, and then has to
/// broadcast that in another. As above, a message to oneself stands for a call that stale data ends.
fn a_stopped_process_passes_nothing_on_until_it_has_heard_of_aborts() -> Outcome {
    as_processes(|process| {
        warm_up(process)?;
        let first = process.join(*PATIENCE)?;
        let second = process.join(*PATIENCE)?;
        let gpu = first.device();
        let pause = Program::new(PAUSE_KERNEL).build(gpu)?.kernel("pause")?;
        let stream = gpu.create_stream()?;
        let source = stream.upload(&[5 + first.rank() as u32; 8])?;
        let mut data = stream.zeros::<u32>(8)?;
        let timed = EventOptions::default().timing(true);
        let start = gpu.create_event_with(timed)?;
        let received = gpu.create_event_with(timed)?;

        for (is_stopped, is_aborted) in [(false, false), (true, false), (true, true)] {
            process.meet();
            if first.rank() == 1 {
                stream.record(&start)?;
                let nanoseconds: u64 = if is_stopped { 1_500_000_000 } else { 0 };
                // SAFETY: it touches no memory.
                unsafe { stream.launch(&pause, LaunchConfig::new(1, 1), (nanoseconds,)) }?;
                let mut group = Group::new();
                group.send(&first, &source, 1, &stream)?;
                group.receive(&first, &mut data, 1, &stream)?;
                group.submit()?;
                stream.record(&received)?;
            }
            second.broadcast_in_place(&mut data, 1, &stream)?;
            process.meet();
            if first.rank() == 1 && is_stopped {
                stop_this_process()?;
            }
            if first.rank() == 0 && is_aborted {
                thread::sleep(Duration::from_millis(200));
                first.abort();
            }

            let outcome = stream.download(&data);
            if is_aborted {
                assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Collective);
                continue;
            }
            assert_eq!(outcome?, [6; 8]);
            if first.rank() == 1 && is_stopped {
                let waited = received.elapsed_since(&start)?;
                assert!(waited >= Duration::from_secs(3), "{waited:?}");
            }
        }
        process.meet();
        Ok(())
    })
}

fn a_group_may_be_on_two_streams() -> Outcome {
    as_processes(|process| {
        warm_up(process)?;
        let all = process.join(*PATIENCE)?;
        let part = all.split(Some(0), 0)?.expect("it has given a colour");
        let one = part.device().create_stream()?;
        let other = part.device().create_stream()?;
        let mut ones = one.upload(&[1u32; 8])?;
        let mut twos = other.upload(&[2u32; 8])?;
        let mut group = Group::new();
        group.all_reduce_in_place(&part, &mut ones, Reduction::Sum, &one)?;
        group.all_reduce_in_place(&part, &mut twos, Reduction::Sum, &other)?;
        group.submit()?;
        assert_eq!(other.download(&twos)?, [4; 8]);
        assert_eq!(one.download(&ones)?, [2; 8]);
        Ok(())
    })
}

fn a_group_may_have_the_ranks_of_two_gpus() -> Outcome {
    as_processes(|process| {
        let id = process.next_id()?;
        let join = |rank: usize| Communicator::join(&id, rank, 4, Device::new(rank)?, *PATIENCE);
        let first = 2 * process.rank;
        let ranks = thread::scope(|scope| {
            let second = scope.spawn(|| join(first + 1));
            Ok::<_, Error>([join(first)?, second.join().unwrap()?])
        })?;
        let streams = [
            ranks[0].device().create_stream()?,
            ranks[1].device().create_stream()?,
        ];
        let mut data = [
            streams[0].upload(&[1u32; 4])?,
            streams[1].upload(&[2u32; 4])?,
        ];
        let mut group = Group::new();
        for (at, data) in data.iter_mut().enumerate() {
            group.all_reduce_in_place(&ranks[at], data, Reduction::Sum, &streams[at])?;
        }
        group.submit()?;
        assert_eq!(streams[1].download(&data[1])?, [6; 4]);
        Ok(())
    })
}

fn unchecked_ranks_reduce_and_slow_work_is_no_timeout() -> Outcome {
    as_processes(|process| {
        warm_up(process)?;
        let (id, gpu) = (process.next_id()?, process.gpu()?);
        // SAFETY: both ranks do this, and then make the same calls.
        let all = unsafe { Communicator::join_unchecked(&id, process.rank, 2, gpu, short()) }?;
        let stream = gpu.create_stream()?;
        let mut data = stream.upload(&[1u32; 8])?;
        let mut received = stream.zeros::<u32>(8)?;
        let mut group = Group::new();
        group.send(&all, &data, 1 - all.rank(), &stream)?;
        group.receive(&all, &mut received, 1 - all.rank(), &stream)?;
        group.submit()?;
        all.all_reduce_in_place(&mut data, Reduction::Sum, &stream)?;
        assert_eq!(stream.download(&received)?, [1; 8]);

        // Neither the work after a collective nor that before one counts towards the timeout.
        if !harness::sanitized() {
            all.all_reduce_in_place(&mut data, Reduction::Max, &stream)?;
            let gate = Gate::close(&stream)?;
            all.all_reduce_in_place(&mut data, Reduction::Max, &stream)?;
            thread::sleep(short() * 5 / 4);
            process.meet();
            gate.open();
        }
        assert_eq!(stream.download(&data)?, [2; 8]);

        // `wait` may wait for longer.
        if all.rank() == 1 {
            thread::sleep(short() * 5 / 4);
        }
        all.all_reduce_in_place(&mut data, Reduction::Sum, &stream)?;
        all.wait(&stream, *PATIENCE)?;
        assert_eq!(stream.download(&data)?, [4; 8]);
        Ok(())
    })
}

fn ranks_whose_link_loses_data_do_not_join() -> Outcome {
    as_processes(|process| {
        let error = process.join(*PATIENCE).unwrap_err();
        assert!(error.to_string().contains("NCCL_P2P_DISABLE=1"), "{error}");
        Ok(())
    })
}

fn ranks_join_over_a_lossy_link_once_nccl_is_kept_off_it() -> Outcome {
    as_processes(warm_up)
}
