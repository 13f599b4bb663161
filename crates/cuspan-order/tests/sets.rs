//! Sets of ranges, memory that is only kept alive, and limits.

#![cfg(not(loom))]

mod common;

use std::sync::Arc;

use common::{Driver, Resource, Use, read, streams, write};
use cuspan_order::{Access, Extent, Range, RangeSet, Refusal, ThreadId};

/// Single bytes, `step` apart.
fn comb(first: usize, step: usize, count: usize) -> Arc<RangeSet> {
    let ranges = (0..count)
        .rev()
        .map(|nth| Range::new(0, 1).shifted(first + nth * step));
    Arc::new(RangeSet::list(ranges.collect()).unwrap())
}

fn on<'a>(resource: &'a Resource, set: &'a Arc<RangeSet>, access: Access) -> Use<'a> {
    Use(
        resource,
        Extent {
            range: set.hull(),
            set: Some(set),
        },
        access,
        0,
    )
}

fn keep(resource: &Resource, end: usize) -> Use<'_> {
    Use(resource, Range::new(0, end).kept().into(), Access::Read, 0)
}

#[test]
fn a_set_is_one_entry_however_often_it_is_used_and_needs_no_event() {
    let (driver, [a], x, set) = (
        Driver::default(),
        streams(),
        Resource::default(),
        comb(0, 2, 100_000),
    );
    (0..1000).for_each(|_| _ = driver.run(&a, &[on(&x, &set, Access::Write)]));
    assert_eq!((x.footprint().len(), driver.log().events), (1, 0));
}

#[test]
fn sets_that_interleave_wait_only_where_they_meet() {
    let (driver, [a, b, c], x) = (Driver::default(), streams(), Resource::default());
    driver.run(&a, &[on(&x, &comb(0, 4, 30_000), Access::Write)]);
    driver.run(&b, &[on(&x, &comb(1, 4, 30_000), Access::Write)]);
    driver.run(&c, &[write(&x, 402..404)]);
    assert_eq!(driver.take_waits(), []);
    driver.run(&c, &[on(&x, &comb(2, 119_995, 2), Access::Read)]);
    assert_eq!(driver.take_waits(), [(2, (1, 1))]);
}

#[test]
fn the_host_holds_the_gaps_of_a_set_but_not_its_ranges() {
    let (driver, [a], x, set) = (
        Driver::default(),
        streams(),
        Resource::default(),
        comb(0, 4, 10),
    );
    x.hold_for_host(Range::new(5, 8), Access::Write, ThreadId(0))
        .unwrap();
    driver.run(&a, &[on(&x, &set, Access::Read)]);
    assert_eq!(
        x.hold_for_host(Range::new(8, 9), Access::Write, ThreadId(0))
            .unwrap()
            .len(),
        1
    );
    assert_eq!(
        driver.submit(0, &a, &[on(&x, &set, Access::Read)], false),
        Err(Refusal::HeldByHost)
    );
}

#[test]
fn any_number_of_pending_sets_stays_exact() {
    let (driver, [a], x) = (Driver::default(), streams(), Resource::default());
    (0..1000).for_each(|nth| _ = driver.run(&a, &[on(&x, &comb(2 * nth, 2000, 3), Access::Write)]));
    let is_pending = |at: usize| !x.pending(Range::new(at, at + 1), Access::Read).is_empty();
    assert!((0..6000).all(|at| is_pending(at) == (at % 2 == 0)));
}

#[test]
fn keeping_memory_alive_orders_only_its_free_and_its_reuse() {
    let (driver, [a, b, c], mut x) = (Driver::default(), streams(), Resource::default());
    driver.run(&a, &[write(&x, 0..10)]);
    driver.run(&b, &[keep(&x, 10)]);
    driver.run(&a, &[write(&x, 0..10)]);
    assert_eq!(
        (
            driver.take_waits(),
            x.pending(Range::ALL, Access::Write).len()
        ),
        (vec![], 2)
    );
    let reused = Resource::default();
    reused.swap(&mut x);
    driver.run(&c, &[read(&reused, 9..10)]);
    assert_eq!(driver.take_waits().len(), 2);
}

#[test]
fn a_limit_refuses_what_is_used_or_kept_past_it() {
    let (driver, [a], x) = (Driver::default(), streams(), Resource::default());
    let admits = |used: Use<'_>| driver.submit(0, &a, &[used], false).is_ok();
    assert!(admits(write(&x, 0..11)));
    x.set_limit(10);
    assert_eq!(
        [
            write(&x, 0..10),
            write(&x, 0..11),
            keep(&x, 10),
            keep(&x, 11)
        ]
        .map(admits),
        [true, false, true, false]
    );
}

#[test]
fn the_sets_of_many_layers_stay_whole_and_need_no_event() {
    let (driver, [a], x, set) = (
        Driver::default(),
        streams(),
        Resource::default(),
        comb(0, 2, 50),
    );
    for layer in (0..500).cycle().take(1500) {
        driver.run(
            &a,
            &[Use(
                &x,
                Extent {
                    range: set.hull().shifted(100 * layer),
                    set: Some(&set),
                },
                Access::Write,
                0,
            )],
        );
    }
    assert_eq!((x.footprint().len(), driver.log().events), (500, 0));
}

#[test]
fn sets_that_were_apart_at_one_distance_meet_at_another() {
    let (one, other) = (comb(0, 4, 100_000), comb(0, 4, 100_000));
    let at = |set, offset: usize| Extent {
        range: one.hull().shifted(offset),
        set: Some(set),
    };
    let meets = |offset: usize| {
        at(&one, 0)
            .first_common(at(&other, offset))
            .map(|it| it.start)
    };
    assert_eq!([1, 1, 8, 2].map(meets), [None, None, Some(8), None]);
}
