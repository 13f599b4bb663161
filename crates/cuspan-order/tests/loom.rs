//! The protocol between threads, in every interleaving. `cargo xtask test` builds this with `--cfg loom`.

#![cfg(loom)]

mod common;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use common::{
    Driver, Group, Operation, Outcome, Past, Resource, Stream, comes_after, read, streams, write,
};
use cuspan_order::{Access, Range, Refusal, Routine, ThreadId};

#[derive(Default)]
struct World {
    driver: Driver,
    x: Resource,
    y: Resource,
    capturing: AtomicBool,
}

/// Runs two jobs on a thread each, with two streams, and checks what they give.
fn race<A: Send + 'static, B: 'static>(
    one: impl Fn(&World, &[Stream; 2]) -> A + Copy + Send + Sync + 'static,
    other: impl Fn(&World, &[Stream; 2]) -> B + Send + Sync + 'static,
    check: impl Fn(A, B) + Send + Sync + 'static,
) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        let shared = Arc::new((World::default(), streams()));
        let theirs = shared.clone();
        let thread = loom::thread::Builder::new()
            .stack_size(1 << 18)
            .spawn(move || one(&theirs.0, &theirs.1));
        let second = other(&shared.0, &shared.1);
        check(thread.unwrap().join().unwrap(), second);
    });
}

fn assert_ordered(one: (Operation, Past), other: (Operation, Past)) {
    assert!(
        comes_after(&one.1, other.0) || comes_after(&other.1, one.0),
        "{one:?} races {other:?}"
    );
}

#[test]
fn conflicting_operations_of_two_threads_are_ordered_whatever_their_modes_and_streams() {
    for (first, second, stream) in [
        (false, false, 1),
        (false, true, 1),
        (true, true, 1),
        (false, true, 0),
        (true, true, 0),
    ] {
        race(
            move |it, on| {
                it.driver
                    .submit(0, &on[0], &[write(&it.x, 0..2), read(&it.y, 0..2)], first)
                    .unwrap()
            },
            move |it, on| {
                it.driver
                    .submit(
                        1,
                        &on[stream],
                        &[write(&it.y, 1..3), read(&it.x, 1..3)],
                        second,
                    )
                    .unwrap()
            },
            assert_ordered,
        );
    }
}

#[test]
fn an_event_or_a_sync_of_another_thread_does_not_pass_for_covering_an_operation_that_is_not_yet_queued()
 {
    for (syncs, holds) in [(false, false), (false, true), (true, false), (true, true)] {
        race(
            move |it, on| {
                if syncs {
                    it.driver.sync(&on[0])
                } else {
                    drop(it.driver.record(&mut on[0].turn()))
                }
            },
            move |it, on| {
                let written = it
                    .driver
                    .submit(1, &on[0], &[write(&it.x, 0..1)], holds)
                    .unwrap();
                (
                    written,
                    it.driver
                        .submit(1, &on[1], &[read(&it.x, 0..1)], false)
                        .unwrap(),
                )
            },
            |(), (written, read)| assert_ordered(written, read),
        );
    }
}

/// Closes a group, and gives the operations that were put off in it.
fn submitted<const N: usize>(group: &Group, outcomes: [Outcome; N]) -> [(Operation, Past); N] {
    group.lock().close();
    outcomes.map(|outcome| outcome.get().expect("it has been submitted").clone())
}

#[test]
fn operations_that_are_put_off_are_ordered_with_another_threads() {
    for (stream, holds) in [(0, false), (1, false), (0, true), (1, true)] {
        race(
            move |it, on| {
                let group = it.driver.group();
                let put_off = || it.driver.put_off(0, &group, &on[0], &[write(&it.x, 0..2)]);
                submitted(&group, [put_off(), put_off()])
            },
            move |it, on| {
                it.driver
                    .submit(1, &on[stream], &[read(&it.x, 1..3)], holds)
                    .unwrap()
            },
            |writes, read| {
                for write in writes {
                    assert_ordered(write, read.clone());
                }
            },
        );
    }
}

#[test]
fn two_threads_that_put_operations_off_force_each_other() {
    for stream in [0, 1] {
        let job = |it: &World, on: &Stream, thread: usize| {
            let group = it.driver.group();
            let [queued] = submitted(
                &group,
                [it.driver.put_off(thread, &group, on, &[write(&it.x, 0..1)])],
            );
            queued
        };
        race(
            move |it, on| job(it, &on[0], 0),
            move |it, on| job(it, &on[stream], 1),
            assert_ordered,
        );
    }
}

#[test]
fn a_group_that_is_closed_while_it_merges_keeps_its_operations_in_order() {
    let others = [(0, false), (1, false), (0, true), (1, true)];
    let cases = others
        .into_iter()
        .flat_map(|other| [(other, 0), (other, 1)]);
    for ((stream, syncs), survivor) in cases {
        race(
            move |it, on| {
                let groups = it.driver.groups_in_lock_order();
                let (group, absorbed) = (groups[survivor].clone(), &groups[1 - survivor]);
                let first = it.driver.put_off(0, &group, &on[0], &[write(&it.x, 0..1)]);
                it.driver.merge(&group, absorbed, &on[1]);
                let second = it.driver.put_off(0, &group, &on[1], &[write(&it.x, 0..1)]);
                submitted(&group, [first, second])
            },
            move |it, on| {
                if syncs {
                    it.driver.sync(&on[stream]);
                    return None;
                }
                Some(
                    it.driver
                        .submit(1, &on[stream], &[read(&it.x, 0..1)], false)
                        .unwrap(),
                )
            },
            |[first, second], read| {
                assert!(comes_after(&second.1, first.0));
                if let Some(read) = read {
                    assert_ordered(first, read.clone());
                    assert_ordered(second, read);
                }
            },
        );
    }
}

#[test]
fn the_host_waits_for_an_operation_or_refuses_it() {
    for holds in [false, true] {
        race(
            move |it, on| it.driver.submit(0, &on[0], &[write(&it.x, 0..1)], holds),
            |it, _| {
                let pending =
                    it.x.hold_for_host(Range::ALL, Access::Read, ThreadId(1))
                        .unwrap();
                pending
                    .iter()
                    .filter_map(|p| it.driver.event_for(&p.stamp))
                    .for_each(|e| it.driver.sync_event(&e));
                it.driver.log().seen.clone()
            },
            |written, seen| match written {
                Ok((operation, _)) => assert!(comes_after(&seen, operation)),
                Err(refusal) => assert_eq!(refusal, Refusal::HeldByHost),
            },
        );
    }
}

#[test]
fn closing_a_resource_finds_every_operation_that_was_admitted() {
    for holds in [false, true] {
        race(
            move |it, on| it.driver.submit(0, &on[0], &[read(&it.x, 0..1)], holds),
            |it, _| {
                it.x.set_closed(true);
                it.x.pending_once_queued(ThreadId(1)).unwrap().len()
            },
            |outcome, pending| assert_eq!(usize::from(outcome.is_ok()), pending),
        );
    }
}

#[test]
fn a_capture_never_begins_under_a_busy_stream_and_leaves_no_earlier_work_uncovered() {
    race(
        |it, on| {
            let busy = on[0].busy()?;
            it.driver
                .submit(0, &on[0], &[write(&it.x, 0..1)], true)
                .unwrap();
            let ruined = it.capturing.load(Ordering::SeqCst);
            drop(busy);
            Some(ruined)
        },
        |it, on| {
            it.driver
                .cover(&mut on[0].begin_capture(false, true).unwrap());
            it.capturing.store(true, Ordering::SeqCst);
            it.driver.log().events
        },
        |ruined, events| assert!(ruined != Some(true) && events == usize::from(ruined.is_some())),
    );
}

/// The third of the same accesses takes no lock of its resource's.
fn thrice(it: &World, stream: &Stream, writes: bool) -> Vec<Result<(Operation, Past), Refusal>> {
    let used = if writes {
        write(&it.x, 0..1)
    } else {
        read(&it.x, 0..1)
    };
    (0..3)
        .map(|_| it.driver.submit(0, stream, &[used], false))
        .collect()
}

#[test]
fn a_repeat_without_a_lock_is_ordered_with_another_stream() {
    for (writes, holds) in [(true, false), (false, false), (true, true)] {
        race(
            move |it, on| thrice(it, &on[0], writes),
            move |it, on| {
                it.driver
                    .submit(1, &on[1], &[write(&it.x, 0..1)], holds)
                    .unwrap()
            },
            |repeats, other| {
                repeats
                    .into_iter()
                    .for_each(|it| assert_ordered(it.unwrap(), other.clone()))
            },
        );
    }
}

#[test]
fn a_repeat_without_a_lock_is_waited_for_or_refused_by_the_host_and_by_a_limit() {
    for closes in [false, true] {
        race(
            |it, on| thrice(it, &on[0], true),
            move |it, _| {
                it.x.set_closed(closes);
                let pending = match closes {
                    true => it.x.pending_once_queued(ThreadId(1)),
                    false => it.x.hold_for_host(Range::ALL, Access::Read, ThreadId(1)),
                };
                pending
                    .unwrap()
                    .iter()
                    .filter_map(|p| it.driver.event_for(&p.stamp))
                    .for_each(|e| it.driver.sync_event(&e));
                it.driver.log().seen.clone()
            },
            |repeats, seen| {
                assert!(
                    repeats
                        .into_iter()
                        .flatten()
                        .all(|(operation, _)| comes_after(&seen, operation))
                )
            },
        );
    }
}

#[test]
fn a_run_of_a_routine_is_ordered_with_another_threads_operation_that_recalls_its_claim() {
    for holds in [false, true] {
        race(
            |it, on| {
                let uses = [read(&it.x, 0..2), write(&it.y, 0..2)];
                let routine = Routine::new(&on[0], &uses);
                [(); 2].map(|()| it.driver.run_again(0, &on[0], &uses, &routine).unwrap())
            },
            move |it, on| {
                let uses = [write(&it.x, 1..3)];
                it.driver.submit(1, &on[1], &uses, holds).unwrap()
            },
            |runs, written| {
                for run in runs {
                    assert_ordered(run, written.clone());
                }
            },
        );
    }
}
