//! Random programs beside a naive model, which remembers every access for ever.

#![cfg(not(loom))]

mod common;

use std::sync::Arc;

use common::{Driver, Operation, Past, Resource, Use, comes_after, streams};
use cuspan_order::{Access, Extent, Range, RangeSet, Routine, ThreadId};
use proptest::collection::vec;
use proptest::prelude::*;

const STREAMS: usize = 5;
const RESOURCES: usize = 3;
const ROUTINES: usize = 4;

type Touch = (usize, Range, Access);

/// Ranges within 24 bytes, as a list and as the engine's set, which steps share.
fn sets() -> Vec<(Vec<Range>, Arc<RangeSet>)> {
    let list = |starts: &[usize], len: usize| -> Vec<Range> {
        starts.iter().map(|at| Range::new(*at, at + len)).collect()
    };
    let listed = [
        list(&[9, 3, 20, 4], 2),
        list(&[0, 23], 1),
        list(&[2, 6, 10, 14, 18], 2),
        list(&[7], 3),
    ];
    let mut sets =
        Vec::from(listed.map(|ranges| (ranges.clone(), Arc::new(RangeSet::list(ranges).unwrap()))));
    sets.push((
        list(&[0, 3, 6, 11, 14, 17], 2),
        Arc::new(RangeSet::rows(2, [3, 2], [3, 11])),
    ));
    sets.push((
        list(&[0, 8, 16], 1),
        Arc::new(RangeSet::rows(1, [1, 3], [0, 8])),
    ));
    for width in [1, 3] {
        sets.push((
            list(&[0, 8, 16], width),
            Arc::new(RangeSet::rows(width, [3, 1], [8, 0])),
        ));
    }
    sets
}

#[derive(Clone, Debug)]
enum Step {
    Operation {
        stream: usize,
        touches: Vec<Touch>,
        holds: bool,
        times: usize,
    },
    /// The touch's start is where the set lies.
    OnSet {
        stream: usize,
        touch: Touch,
        set: usize,
        holds: bool,
    },
    /// The next run of the routine with this index.
    Run(usize),
    /// Ends that routine, and begins another like it.
    Renew(usize),
    Host(Touch),
    Record(usize),
    Wait {
        waiter: usize,
        other: usize,
    },
    Sync(usize),
}

fn touch() -> impl Strategy<Value = Touch> {
    let range = prop_oneof![
        6 => (0..48usize, 1..4usize).prop_map(|(start, len)| Range::new(start, start + len)),
        2 => (0..4usize, 1..4usize).prop_map(|(start, len)| Range::new(12 * start, 12 * (start + len))),
        1 => Just(Range::ALL),
        1 => Just(Range::new(0, 48).kept()),
    ];
    (
        0..RESOURCES,
        range,
        prop_oneof![Just(Access::Read), Just(Access::Write)],
    )
}

/// Most of a routine's accesses only read, so that its claims last.
fn routine() -> impl Strategy<Value = (usize, Vec<Touch>)> {
    let read = touch().prop_map(|(resource, range, _)| (resource, range, Access::Read));
    (0..STREAMS, vec(prop_oneof![read, touch()], 1..5))
}

/// Many small ranges, mostly of one stream, which fill the trees and then the log.
fn scattered_step() -> impl Strategy<Value = Step> {
    let access = prop_oneof![Just(Access::Read), Just(Access::Write)];
    let touch = (0..400usize, 1..4usize, access)
        .prop_map(|(start, len, access)| (0, Range::new(start, start + len), access));
    let stream = prop_oneof![20 => Just(0), 1 => 0..STREAMS];
    let scattered =
        (stream, vec(touch, 1..8), any::<bool>()).prop_map(|(stream, touches, holds)| {
            Step::Operation {
                stream,
                touches,
                holds,
                times: 1,
            }
        });
    prop_oneof![
        20 => scattered,
        4 => step(),
        1 => Just(Step::Record(0)),
        1 => Just(Step::Sync(0)),
    ]
}

fn step() -> impl Strategy<Value = Step> {
    // Runs on one stream are what joins ranges, so one stream gets most of the work.
    let stream = || prop_oneof![Just(0), 0..STREAMS];
    prop_oneof![
        30 => (stream(), vec(touch(), 1..4), any::<bool>(), 1..4usize)
            .prop_map(|(stream, touches, holds, times)| Step::Operation { stream, touches, holds, times }),
        8 => (stream(), touch(), 0..sets().len(), any::<bool>())
            .prop_map(|(stream, touch, set, holds)| Step::OnSet { stream, touch, set, holds }),
        10 => (0..ROUTINES).prop_map(Step::Run),
        1 => (0..ROUTINES).prop_map(Step::Renew),
        1 => touch().prop_map(Step::Host),
        1 => stream().prop_map(Step::Record),
        1 => (stream(), stream()).prop_map(|(waiter, other)| Step::Wait { waiter, other }),
        1 => stream().prop_map(Step::Sync),
    ]
}

/// The earlier operations that conflict with these accesses, and that `past` does not have.
fn missing(history: &[(Touch, Operation)], touches: &[Touch], past: &Past) -> Vec<Operation> {
    let conflicts = |old: &Touch| {
        touches.iter().any(|new| {
            new.0 == old.0 && new.1.overlaps(old.1) && [new.2, old.2].contains(&Access::Write)
        })
    };
    history
        .iter()
        .filter(|(old, by)| conflicts(old) && !comes_after(past, *by))
        .map(|(_, by)| *by)
        .collect()
}

fn uses_of<'a>(resources: &'a [Resource], touches: &[Touch]) -> Vec<Use<'a>> {
    let as_use = |touch: &Touch| Use(&resources[touch.0], touch.1.into(), touch.2, 0);
    touches.iter().map(as_use).collect()
}

fn check(program: &[Step], routines: &[(usize, Vec<Touch>)]) {
    let (driver, streams) = (Driver::default(), streams::<STREAMS>());
    let resources = [(); RESOURCES].map(|()| Resource::default());
    let mut history: Vec<(Touch, Operation)> = Vec::new();
    let sets = sets();
    let begin = |(stream, touches): &(usize, Vec<Touch>)| {
        Routine::new(&streams[*stream], &uses_of(&resources, touches))
    };
    let mut begun: Vec<_> = routines.iter().map(begin).collect();
    for step in program {
        let mut operate = |stream: usize, uses: &[Use<'_>], touches: &[Touch], holds: bool| {
            let mut needed = missing(
                &history,
                touches,
                driver.log().pasts.entry(stream).or_default(),
            );
            needed.retain(|operation| !comes_after(&driver.log().seen, *operation));
            let (operation, past) = match step {
                Step::Run(index) => driver.run_again(0, &streams[stream], uses, &begun[*index]),
                _ => driver.submit(0, &streams[stream], uses, holds),
            }
            .unwrap();
            assert_eq!(
                missing(&history, touches, &past),
                [],
                "too few waits for {step:?}"
            );
            for (_, (producer, _)) in driver.take_waits() {
                assert!(
                    needed.iter().any(|it| it.0 == producer),
                    "a needless wait for {producer} by {step:?}"
                );
            }
            history.extend(touches.iter().map(|touch| (*touch, operation)));
        };
        match step {
            Step::Operation {
                stream,
                touches,
                holds,
                times,
            } => {
                for _ in 0..*times {
                    operate(*stream, &uses_of(&resources, touches), touches, *holds);
                }
            }
            Step::Run(index) => {
                let (stream, touches) = &routines[*index];
                operate(*stream, &uses_of(&resources, touches), touches, false);
            }
            Step::Renew(index) => begun[*index] = begin(&routines[*index]),
            Step::OnSet {
                stream,
                touch: (resource, at, access),
                set,
                holds,
            } => {
                let ((ranges, set), offset) = (&sets[*set], at.start % 24);
                let extent = Extent {
                    range: set.hull().shifted(offset),
                    set: Some(set),
                };
                let touches: Vec<Touch> = ranges
                    .iter()
                    .map(|it| (*resource, it.shifted(offset), *access))
                    .collect();
                operate(
                    *stream,
                    &[Use(&resources[*resource], extent, *access, 0)],
                    &touches,
                    *holds,
                );
            }
            Step::Host(touch @ (resource, range, access)) => {
                let pending = resources[*resource]
                    .hold_for_host(*range, *access, ThreadId(0))
                    .unwrap();
                pending
                    .iter()
                    .filter_map(|it| driver.event_for(&it.stamp))
                    .for_each(|it| driver.sync_event(&it));
                assert_eq!(
                    missing(&history, &[*touch], &driver.log().seen),
                    [],
                    "too few waits for {step:?}"
                );
                resources[*resource].release_host(*range, *access);
            }
            Step::Record(stream) => drop(driver.record(&mut streams[*stream].turn())),
            Step::Wait { waiter, other } => {
                let event = driver.record(&mut streams[*other].turn());
                driver.wait(&streams[*waiter], &event);
            }
            Step::Sync(stream) => driver.sync(&streams[*stream]),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn an_operation_follows_all_that_conflicts_and_waits_for_nothing_else(
        program in vec(step(), 1..150),
        routines in vec(routine(), ROUTINES),
    ) {
        check(&program, &routines);
    }

    #[test]
    fn many_scattered_ranges_are_ordered_as_exactly_as_a_few(
        program in vec(scattered_step(), 1..150),
        routines in vec(routine(), ROUTINES),
    ) {
        check(&program, &routines);
    }
}
