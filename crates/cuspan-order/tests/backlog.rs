//! Accesses that a record hears of late: a stream's log, and the claims of routines.

#![cfg(not(loom))]

mod common;

use std::sync::Arc;

use common::{Driver, Resource, Use, read, streams, write};
use cuspan_order::{Access, EXACT_RANGES, Extent, Range, RangeSet, Refusal, Routine, ThreadId};

#[test]
fn a_logged_access_is_waited_for_with_its_own_event_and_no_later_one() {
    let driver = Driver::default();
    let [a, b] = streams();
    let x = Resource::default();
    for at in 0..1000 {
        driver.run(&a, &[write(&x, at..at + 1)]);
        driver.record(&mut a.turn());
    }
    driver.run(&b, &[read(&x, 990..991)]);
    assert_eq!(driver.take_waits(), [(1, (0, 991))]);
}

#[test]
fn views_that_take_turns_need_no_event_however_long_they_go_on() {
    let driver = Driver::default();
    let [a] = streams();
    let x = Resource::default();
    for view in (0..100).cycle().take(3 * EXACT_RANGES) {
        driver.run(&a, &[write(&x, 2 * view..2 * view + 1)]);
    }
    assert_eq!(driver.log().events, 0);
    assert_eq!(x.footprint().len(), 100);
}

#[test]
fn the_interleaved_sets_of_many_layers_stay_whole_and_are_let_go_once_complete() {
    let driver = Driver::default();
    let [a] = streams();
    let x = Resource::default();
    let mut earlier: Option<Arc<RangeSet>> = None;
    for _step in 0..3 {
        let blocks = (0..1000).map(|block| Range::new(0, 1).shifted(500 * block));
        let set = Arc::new(RangeSet::list(blocks.collect()).unwrap());
        for layer in 0..500 {
            let extent = Extent {
                range: set.hull().shifted(layer),
                set: Some(&set),
            };
            driver.run(&a, &[Use(&x, extent, Access::Write, 0)]);
        }
        assert_eq!(x.footprint().len(), 500);
        driver.sync(&a);
        if let Some(earlier) = earlier.replace(set) {
            assert_eq!(Arc::strong_count(&earlier), 1);
        }
    }
    assert_eq!(driver.log().events, 0);
}

#[test]
fn a_write_waits_for_the_latest_run_of_a_routine_and_the_next_run_for_the_write() {
    let driver = Driver::default();
    let [a, b] = streams();
    let [weights, input] = [(); 2].map(|()| Resource::default());
    let uses = [read(&weights, 0..8), read(&input, 0..8)];
    let routine = Routine::new(&a, &uses);
    for _ in 0..5 {
        driver.run_again(0, &a, &uses, &routine).unwrap();
        driver.record(&mut a.turn());
    }
    driver.run(&b, &[read(&weights, 0..8), write(&input, 7..8)]);
    driver.run_again(0, &a, &uses, &routine).unwrap();
    assert_eq!(driver.take_waits(), [(1, (0, 5)), (0, (1, 1))]);
}

#[test]
fn a_routine_is_refused_by_a_limit_or_a_guard_that_came_after_its_claims() {
    let driver = Driver::default();
    let [a] = streams();
    let x = Resource::default();
    let uses = [read(&x, 0..8)];
    let routine = Routine::new(&a, &uses);
    let run = || driver.run_again(0, &a, &uses, &routine).map(drop);
    assert_eq!(run(), Ok(()));
    x.set_limit(4);
    assert_eq!([run(), run()], [Err(Refusal::Closed); 2]);
    x.set_closed(false);
    assert_eq!(run(), Ok(()));
    let guarded = Range::new(7, 9);
    let pending = x.hold_for_host(guarded, Access::Write, ThreadId(0));
    assert_eq!(pending.unwrap().len(), 1);
    assert_eq!(run(), Err(Refusal::HeldByHost));
    x.release_host(guarded, Access::Write);
    assert_eq!(run(), Ok(()));
}

#[test]
fn a_refused_run_leaves_the_claims_at_the_time_of_the_run_before() {
    let driver = Driver::default();
    let [a, b] = streams();
    let [x, y] = [(); 2].map(|()| Resource::default());
    let uses = [read(&x, 0..8), read(&y, 0..8)];
    let routine = Routine::new(&a, &uses);
    driver.run_again(0, &a, &uses, &routine).unwrap();
    driver.sync(&a);
    y.set_closed(true);
    assert!(driver.run_again(0, &a, &uses, &routine).is_err());
    driver.run(&b, &[write(&x, 0..8)]);
    assert_eq!(driver.take_waits(), []);
}

#[test]
fn memory_that_is_only_read_lets_go_of_the_routines_that_have_ended() {
    let driver = Driver::default();
    let [a] = streams();
    let weights = Resource::default();
    let uses = [read(&weights, 0..8)];
    for _ in 0..1000 {
        let routine = Routine::new(&a, &uses);
        driver.run_again(0, &a, &uses, &routine).unwrap();
    }
    // Each routine that is kept has a handle to its stream.
    assert!(Arc::strong_count(&a) < 10);
    assert_eq!(weights.pending(Range::ALL, Access::Write).len(), 1);
}

#[test]
fn a_refused_operation_that_repeats_a_read_and_recalls_its_claim_loses_no_run() {
    let driver = Driver::default();
    let [a, b] = streams();
    // The first is looked at first.
    let [x, closed] = &[(); 2].map(|()| Resource::default());
    let uses = [read(x, 0..8)];
    driver.run(&a, &uses);
    driver.record(&mut a.turn());
    let routine = Routine::new(&a, &uses);
    driver.run_again(0, &a, &uses, &routine).unwrap();
    closed.set_closed(true);
    let refused = [read(x, 0..8), write(x, 8..9), write(closed, 0..1)];
    assert_eq!(driver.submit(0, &a, &refused, false), Err(Refusal::Closed));
    driver.run(&b, &[write(x, 0..8)]);
    assert_eq!(driver.take_waits(), [(1, (0, 2))]);
}
