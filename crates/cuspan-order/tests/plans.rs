//! The exact waits and events for given programs.

#![cfg(not(loom))]

mod common;

use common::{Driver, Resource, Stream, Use, read, stream, streams, write};
use cuspan_order::sync::{Mutex, Rank};
use cuspan_order::{
    Access, Admitted, EXACT_RANGES, Mode, Obstacle, Range, Refusal, ThreadId, Users, admit, finish,
    reserve,
};

#[test]
fn work_on_one_stream_needs_no_event() {
    let (driver, [a], x) = (Driver::default(), streams(), Resource::default());
    (0..1000)
        .for_each(|at| _ = driver.run(&a, &[read(&x, 0..5000), write(&x, 5 * at..5 * at + 1)]));
    assert_eq!((driver.take_waits(), driver.log().events), (vec![], 0));
}

#[test]
fn only_overlapping_accesses_with_a_write_wait() {
    let (driver, [a, b, c, d], x) = (Driver::default(), streams(), Resource::default());
    driver.run(&a, &[write(&x, 0..10)]);
    driver.run(&b, &[read(&x, 10..20)]);
    driver.run(&c, &[read(&x, 10..20), write(&x, 20..30)]);
    assert_eq!(driver.take_waits(), []);
    driver.run(&c, &[read(&x, 9..11)]);
    assert_eq!(driver.take_waits(), [(2, (0, 1))]);
    driver.run(&d, &[write(&x, 19..20)]);
    assert_eq!(driver.take_waits(), [(3, (1, 1)), (3, (2, 2))]);
}

#[test]
fn one_wait_serves_for_all_that_its_event_follows() {
    let (driver, [a, b, c], [x, y]) = (
        Driver::default(),
        streams(),
        [(); 2].map(|()| Resource::default()),
    );
    driver.run(&a, &[write(&x, 0..1)]);
    driver.run(&b, &[read(&x, 0..1), write(&y, 0..1)]);
    driver.run(&c, &[write(&x, 0..1), write(&y, 0..1)]);
    assert_eq!(driver.take_waits(), [(1, (0, 1)), (2, (1, 1))]);
}

#[test]
fn a_sync_and_an_explicit_wait_count_as_ordering() {
    let (driver, [a, b, c], x) = (Driver::default(), streams(), Resource::default());
    driver.run(&a, &[write(&x, 0..1)]);
    driver.sync(&a);
    driver.run(&b, &[write(&x, 0..1)]);
    let event = driver.record(&mut b.turn());
    driver.wait(&c, &event);
    driver.run(&c, &[write(&x, 0..1)]);
    assert_eq!(driver.take_waits(), []);
}

#[test]
fn a_wait_takes_the_earliest_event_that_covers_the_access() {
    let (driver, [a, b], x) = (Driver::default(), streams(), Resource::default());
    for at in 0..3 {
        driver.run(&a, &[write(&x, at..at + 1)]);
        driver.record(&mut a.turn());
    }
    driver.run(&b, &[read(&x, 1..2)]);
    assert_eq!(driver.take_waits(), [(1, (0, 2))]);
}

/// Eight producers, then their eight consumers. Gives the producer that each consumer waited for, from 1.
fn round_of_stages(
    driver: &Driver,
    [first, second]: &[Stream; 2],
    parts: [Use<'_>; 8],
) -> Vec<usize> {
    let before = parts.map(|part| driver.run(first, &[part]).0.1)[0] - 1;
    parts
        .iter()
        .for_each(|part| _ = driver.run(second, &[*part]));
    driver.sync(second);
    driver
        .take_waits()
        .iter()
        .map(|(_, (_, number))| number - before)
        .collect()
}

#[test]
fn a_pipeline_over_new_resources_overlaps_from_the_second_round_and_its_stream_forgets_again() {
    let (driver, both) = (Driver::default(), streams());
    for expected in [
        &[8][..],
        &[1, 2, 3, 4, 5, 6, 7, 8],
        &[1, 2, 3, 4, 5, 6, 7, 8],
    ] {
        let all = [(); 8].map(|()| Resource::default());
        assert_eq!(
            round_of_stages(&driver, &both, all.each_ref().map(|it| write(it, 0..1))),
            expected
        );
    }
    let (own, before) = (Resource::default(), driver.log().events);
    (0..1000).for_each(|_| _ = driver.run(&both[0], &[write(&own, 0..1)]));
    assert_eq!(driver.log().events - before, 18);
}

#[test]
fn so_does_one_over_the_parts_of_a_new_resource() {
    let (driver, both) = (Driver::default(), streams());
    for expected in [&[8][..], &[1, 2, 3, 4, 5, 6, 7, 8]] {
        let x = Resource::default();
        assert_eq!(
            round_of_stages(
                &driver,
                &both,
                std::array::from_fn(|at| write(&x, at..at + 1))
            ),
            expected
        );
    }
}

#[test]
fn ranges_are_exact_up_to_the_limit() {
    let (driver, [a, b], x) = (Driver::default(), streams(), Resource::default());
    let scattered = |nth: usize| nth * 40_503 % EXACT_RANGES * 2;
    (0..EXACT_RANGES)
        .map(scattered)
        .for_each(|at| _ = driver.run(&a, &[write(&x, at..at + 1)]));
    assert_eq!(driver.log().events, 0);
    (0..EXACT_RANGES)
        .map(scattered)
        .for_each(|at| _ = driver.run(&b, &[read(&x, at + 1..at + 2)]));
    assert_eq!(driver.take_waits(), []);
}

#[test]
fn past_the_limit_ranges_are_merged_and_none_is_lost() {
    const RANGES: usize = 5 * EXACT_RANGES;
    let (driver, [a], x) = (Driver::default(), streams(), Resource::default());
    (0..RANGES).for_each(|nth| _ = driver.run(&a, &[write(&x, 2 * nth..2 * nth + 1)]));
    assert!(x.footprint().len() < 4 * EXACT_RANGES);
    assert!((0..RANGES).all(|nth| {
        x.pending(Range::new(2 * nth, 2 * nth + 1), Access::Read)
            .len()
            == 1
    }));
}

#[test]
fn a_write_after_many_readers_waits_once_for_each_and_they_once_for_it() {
    let (driver, writer, x) = (Driver::default(), stream(0), Resource::default());
    let readers: Vec<Stream> = (1..=300).map(stream).collect();
    readers
        .iter()
        .for_each(|reader| _ = driver.run(reader, &[read(&x, 0..1)]));
    driver.run(&writer, &[write(&x, 0..1)]);
    assert_eq!(driver.take_waits().len(), 300);
    readers
        .iter()
        .for_each(|reader| _ = driver.run(reader, &[read(&x, 0..1)]));
    assert!(
        driver
            .take_waits()
            .into_iter()
            .eq((1..=300).map(|reader| (reader, (0, 1))))
    );
}

#[test]
fn a_repeated_read_still_waits_for_a_write_that_came_since() {
    let (driver, [a, b], x) = (Driver::default(), streams(), Resource::default());
    for at in 0..3 {
        driver.run(&a, &[write(&x, 2 * at..2 * at + 1)]);
        driver.run(&b, &[read(&x, 0..100)]);
        driver.run(&b, &[read(&x, 0..100)]);
    }
    let of_b: Vec<_> = driver
        .take_waits()
        .into_iter()
        .filter(|(waiter, _)| *waiter == 1)
        .collect();
    assert_eq!(of_b, [(1, (0, 1)), (1, (0, 2)), (1, (0, 3))]);
}

#[test]
fn a_refused_operation_changes_none_of_its_resources() {
    let (driver, [a, b], [x, y]) = (
        Driver::default(),
        streams(),
        [(); 2].map(|()| Resource::default()),
    );
    let both = [write(&x, 0..4), write(&y, 0..4)];
    y.set_closed(true);
    assert_eq!(driver.submit(0, &a, &both, false), Err(Refusal::Closed));
    y.set_closed(false);
    assert!(
        y.hold_for_host(Range::new(3, 5), Access::Read, ThreadId(0))
            .is_ok_and(|it| it.is_empty())
    );
    assert_eq!(driver.submit(0, &a, &both, true), Err(Refusal::HeldByHost));
    driver.run(&b, &[write(&x, 0..4), read(&y, 0..4), write(&y, 5..6)]);
    assert_eq!(driver.take_waits(), []);
}

#[test]
fn nor_does_it_change_the_time_of_an_access_that_it_repeats() {
    let (driver, [a, b], [x, y]) = (
        Driver::default(),
        streams(),
        [(); 2].map(|()| Resource::default()),
    );
    driver.run(&a, &[read(&x, 0..4)]);
    driver.cover(&mut a.turn());
    driver.run(&a, &[write(&y, 0..4)]);
    y.set_closed(true);
    let refused = [read(&x, 0..4), read(&x, 0..4), write(&y, 0..4)];
    assert_eq!(driver.submit(0, &a, &refused, false), Err(Refusal::Closed));
    driver.run(&b, &[write(&x, 0..4)]);
    assert_eq!(driver.take_waits(), [(1, (0, 1))]);
}

#[test]
fn a_reservation_keeps_other_threads_out_while_its_operation_waits() {
    let (driver, [a, b], x) = (Driver::default(), streams(), Resource::default());
    let (reads, writes) = ([read(&x, 0..4)], [write(&x, 0..4)]);
    let read_again = || {
        admit(
            &mut [a.turn()],
            &reads,
            ThreadId(0),
            Mode::Record { has_users: false },
        )
    };
    driver.run(&a, &reads);
    let reservation = reserve(&mut [b.turn()], &writes, ThreadId(1)).unwrap();
    assert!(matches!(read_again(), Err(Obstacle::Contended(0))));
    assert!(driver.submit(1, &b, &writes, false).is_ok());
    drop(reservation);
    assert!(matches!(read_again(), Err(Obstacle::Wait(_))));
}

#[test]
fn overlapping_reads_of_one_stream_are_joined_in_any_order() {
    let (driver, [a], mut x) = (Driver::default(), streams(), Resource::default());
    for at in 0..1000 {
        driver.run(&a, &[read(&x, at..1000), read(&x, 2000 + at..3000)]);
    }
    let reads: Vec<Range> = x.last_uses().iter().map(|it| it.range).collect();
    assert!(
        reads == [Range::new(0, 1000)] || reads == [Range::new(2000, 3000)],
        "{reads:?}"
    );
}

#[test]
fn a_hold_admits_only_its_own_thread_on_its_own_stream() {
    let (driver, [a, b], x) = (Driver::default(), streams(), Resource::default());
    let held = [write(&x, 0..4)];
    assert!(matches!(
        admit(&mut [a.turn()], &held, ThreadId(0), Mode::Hold),
        Ok(Admitted { .. })
    ));
    assert!(driver.submit(0, &a, &[read(&x, 0..1)], false).is_ok());
    assert_eq!(
        driver.submit(0, &b, &[read(&x, 0..1)], false),
        Err(Refusal::HeldOnOtherStream)
    );
    let elsewhere = admit(
        &mut [a.turn()],
        &[read(&x, 0..1)],
        ThreadId(1),
        Mode::Record { has_users: false },
    );
    assert!(matches!(elsewhere, Err(Obstacle::Contended(0))));
    assert!(
        x.hold_for_host(Range::ALL, Access::Read, ThreadId(0))
            .is_err()
    );
    finish(&mut [a.turn()], &held, ThreadId(0));
    assert!(driver.submit(1, &b, &[read(&x, 0..1)], false).is_ok());
}

#[test]
fn an_operation_that_writes_a_range_on_two_streams_is_waited_for_on_both() {
    let (driver, mut all, x) = (Driver::default(), streams::<3>(), Resource::default());
    all.sort_by_key(std::sync::Arc::as_ptr);
    let uses = [0, 1].map(|stream| Use(&x, Range::ALL.into(), Access::Write, stream));
    let decision = admit(
        &mut [all[0].turn(), all[1].turn()],
        &uses,
        ThreadId(0),
        Mode::Record { has_users: false },
    );
    assert!(matches!(
        decision,
        Ok(Admitted {
            record_event: false
        })
    ));
    driver.run(&all[2], &[read(&x, 0..1)]);
    assert_eq!(driver.take_waits().len(), 2);
}

#[test]
fn users_are_remembered_with_their_last_use() {
    let (driver, [a], x, users) = (
        Driver::default(),
        streams(),
        Resource::default(),
        Users::default(),
    );
    let mut turns = [a.turn()];
    let decision = admit::<_, Use<'_>>(
        &mut turns,
        &[],
        ThreadId(0),
        Mode::Record { has_users: true },
    );
    assert!(matches!(decision, Ok(Admitted { .. })));
    users.add(&mut turns[0]);
    drop(turns);
    let used = a.latest_time();
    driver.run(&a, &[read(&x, 0..1)]);
    assert!(
        users
            .into_stamps()
            .iter()
            .map(|stamp| stamp.time)
            .eq([used])
    );
}

#[test]
fn a_footprint_has_exactly_the_ranges_that_were_used() {
    let (driver, [a, b], x) = (Driver::default(), streams(), Resource::default());
    driver.run(&a, &[write(&x, 0..2), write(&x, 6..8), read(&x, 10..12)]);
    driver.run(&b, &[write(&x, 2..4), read(&x, 11..13)]);
    let expected = [
        (0, 4, Access::Write),
        (6, 8, Access::Write),
        (10, 13, Access::Read),
    ];
    assert!(
        x.footprint()
            .into_iter()
            .map(|(range, _, access)| (range.start, range.end, access))
            .eq(expected)
    );
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only debug builds check ranks")]
#[should_panic = "out of order"]
fn locks_that_are_taken_against_their_ranks_panic() {
    let (resource, turn) = (Mutex::new(Rank::Resource, ()), Mutex::new(Rank::Turn, ()));
    let _both = (resource.lock(), turn.lock());
}

#[test]
fn a_stream_that_is_needed_right_after_its_repeats_does_not_record_early() {
    let (driver, [a, b], [x, y]) = (
        Driver::default(),
        streams(),
        [(); 2].map(|()| Resource::default()),
    );
    (0..5).for_each(|_| _ = driver.run(&a, &[write(&x, 0..1)]));
    driver.run(&b, &[read(&x, 0..1)]);
    (0..5).for_each(|_| _ = driver.run(&a, &[write(&y, 0..1)]));
    assert_eq!(
        (driver.take_waits(), driver.log().events),
        (vec![(1, (0, 5))], 1)
    );
}
