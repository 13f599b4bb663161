//! The exact edges that captured programs get, and random ones against a naive model.

#![cfg(not(loom))]

use std::collections::BTreeSet;
use std::sync::Arc;

use cuspan_order::dag::{Cause, Dag, Draft, Order, Reach, Step, Touch};
use cuspan_order::{Access, Extent, Range, RangeSet, join_footprint};
use proptest::prelude::*;

struct Capture {
    dag: Dag,
    streams: [Order; 3],
    steps: Vec<Step>,
}

fn touch(resource: usize, bytes: std::ops::Range<usize>, access: Access) -> Touch<'static> {
    (resource, Range::new(bytes.start, bytes.end).into(), access)
}

fn read(resource: usize) -> Touch<'static> {
    touch(resource, 0..8, Access::Read)
}

fn write(resource: usize) -> Touch<'static> {
    touch(resource, 0..8, Access::Write)
}

impl Capture {
    fn new(most_chains: Option<usize>) -> Self {
        Self {
            dag: Dag::new(most_chains),
            streams: Default::default(),
            steps: Vec::new(),
        }
    }

    /// Gives the step's edges, by index.
    fn run(&mut self, stream: usize, touches: &[Touch<'_>], reach: Reach) -> Vec<(usize, Cause)> {
        let mut draft = Draft::new(self.streams[stream].clone(), Some(0));
        self.dag.connect(&mut draft, touches, reach);
        let step = self.dag.add(draft, touches);
        self.streams[stream] = self.dag.order(step).clone();
        self.steps.push(step);
        self.dag
            .edges(step)
            .iter()
            .map(|edge| (edge.from.index(), edge.cause))
            .collect()
    }

    fn named(&mut self, touches: &[Touch<'_>]) -> Vec<(usize, Cause)> {
        self.run(0, touches, Reach::Named)
    }

    fn wait(&mut self, stream: usize, other: usize) {
        let other = self.streams[other].clone();
        self.streams[stream].wait(&other);
    }
}

#[test]
fn a_diamond_gets_its_four_edges() {
    let mut capture = Capture::new(Some(8));
    assert_eq!(capture.named(&[write(0)]), []);
    assert_eq!(capture.named(&[read(0), write(1)]), [(0, Cause::Access(0))]);
    assert_eq!(capture.named(&[write(2), read(0)]), [(0, Cause::Access(1))]);
    assert_eq!(
        capture.named(&[read(1), read(2), write(0)]),
        [(2, Cause::Access(1)), (1, Cause::Access(0))]
    );
}

#[test]
fn blocks_of_columns_follow_only_the_steps_whose_bytes_they_share() {
    // A matrix with rows of 100 bytes, and blocks of 10 columns by 5 rows.
    let block = Arc::new(RangeSet::rows(10, [5, 1], [100, 0]));
    let at = |row: usize, column: usize, access: Access| {
        let extent = Extent {
            range: block.hull().shifted(100 * row + column),
            set: Some(&block),
        };
        [(0, extent, access)]
    };
    let mut capture = Capture::new(Some(64));
    let mut follows = |touches: &[Touch<'_>]| -> Vec<usize> {
        capture
            .named(touches)
            .into_iter()
            .map(|(from, _)| from)
            .collect()
    };
    for column in (0..100).step_by(10) {
        assert_eq!(follows(&at(0, column, Access::Write)), []);
    }
    assert_eq!(follows(&at(4, 25, Access::Read)), [3, 2]);
    // This one wraps around the end of the rows.
    assert_eq!(follows(&at(0, 95, Access::Read)), [9, 0]);
    assert_eq!(follows(&at(5, 50, Access::Write)), []);
    assert_eq!(follows(&at(5, 20, Access::Write)), [10]);
    assert_eq!(
        follows(&[touch(0, 455..556, Access::Read)]),
        [13, 12, 9, 8, 7, 6, 5]
    );
}

#[test]
fn a_serial_capture_is_one_chain_for_each_stream() {
    let mut capture = Capture::new(None);
    assert_eq!(capture.named(&[write(0)]), []);
    assert_eq!(capture.named(&[write(1)]), [(0, Cause::Stream)]);
    assert_eq!(capture.run(1, &[write(2)], Reach::Named), []);
    assert_eq!(
        capture.run(1, &[read(0)], Reach::Named),
        [(2, Cause::Stream), (0, Cause::Access(0))]
    );
}

#[test]
fn past_the_limit_each_buffer_stays_on_one_chain() {
    let mut capture = Capture::new(Some(2));
    let edges: Vec<_> = (0..8)
        .flat_map(|at| capture.named(&[write(at % 4)]))
        .map(|(from, _)| from)
        .collect();
    assert_eq!(
        (edges, capture.dag.ends().count()),
        (vec![0, 1, 2, 3, 4, 5], 2)
    );
}

#[test]
fn no_edge_that_is_not_needed_leads_from_a_blocker() {
    let mut capture = Capture::new(Some(1));
    capture.run(0, &[], Reach::Blocker);
    assert_eq!(capture.run(1, &[write(0)], Reach::Named), []);
    assert_eq!(capture.named(&[write(1)]), [(0, Cause::Stream)]);
    assert_eq!(
        capture.named(&[write(2)]),
        [(0, Cause::Stream), (1, Cause::ChainLimit)]
    );
}

#[test]
fn reading_all_of_many_pieces_again_and_again_gives_one_edge_a_chain() {
    let mut capture = Capture::new(Some(4));
    for at in 0..30_000 {
        capture.named(&[touch(0, at..at + 1, Access::Write)]);
    }
    assert!((0..30_000).all(|_| capture.named(&[touch(0, 0..30_000, Access::Read)]).len() <= 4));
}

#[test]
fn a_long_cache_that_is_read_up_to_each_new_piece_gets_few_edges() {
    for most in [None, Some(4)] {
        let mut capture = Capture::new(most);
        capture.named(&[touch(0, 0..100_000, Access::Write)]);
        for at in 0..100_000 {
            capture.named(&[touch(0, at..at + 1, Access::Write)]);
            assert!((1..=4).contains(&capture.named(&[touch(0, 0..at + 1, Access::Read)]).len()));
        }
    }
}

#[test]
fn an_old_conflict_is_found_behind_many_newer_accesses() {
    let mut capture = Capture::new(None);
    capture.run(1, &[touch(0, 0..1, Access::Write)], Reach::Named);
    (1..1000).for_each(|at| _ = capture.named(&[touch(0, at..at + 1, Access::Write)]));
    assert_eq!(
        capture.run(2, &[touch(0, 0..1000, Access::Read)], Reach::Named),
        [(999, Cause::Access(0)), (0, Cause::Access(0))]
    );
}

#[test]
fn a_footprint_leaves_out_what_a_write_covers() {
    let of = |list: &[(usize, usize, Access)]| -> Vec<_> {
        list.iter()
            .map(|(start, end, access)| (Range::new(*start, *end), None, *access))
            .collect()
    };
    let all = of(&[
        (1, 3, Access::Read),
        (2, 4, Access::Write),
        (0, 2, Access::Write),
        (4, 6, Access::Read),
    ]);
    let joined = join_footprint(all)
        .into_iter()
        .map(|(range, _, access)| (range.start, range.end, access));
    assert!(joined.eq([(0, 4, Access::Write), (4, 6, Access::Read)]));
}

type Operation = (usize, Vec<(usize, usize, usize, bool)>, u8, usize);

/// A step's accesses, whether it is a barrier, what it follows in turn, and what it does follow.
type Modelled = (Vec<Touch<'static>>, bool, BTreeSet<usize>, BTreeSet<usize>);

fn operation() -> impl Strategy<Value = Operation> {
    (
        0..3usize,
        prop::collection::vec(
            (
                0..2usize,
                0..200usize,
                (0..7u32).prop_map(|power| 1usize << power),
                any::<bool>(),
            ),
            0..3,
        ),
        0..12u8,
        0..3usize,
    )
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    /// Conflicts are ordered. So is all that streams in turn would order, where a barrier is at either end or a wait between.
    #[test]
    fn every_needed_order_has_a_path(program in prop::collection::vec(operation(), 1..200), most in 0..5usize) {
        let mut capture = Capture::new(Some(most * most).filter(|most| *most > 0));
        let mut steps: Vec<Modelled> = Vec::new();
        let (mut in_turn, mut awaited): ([BTreeSet<usize>; 3], [BTreeSet<usize>; 3]) = Default::default();
        for (stream, accesses, kind, other) in program {
            if kind == 0 {
                capture.wait(stream, other);
                let theirs = in_turn[other].clone();
                in_turn[stream].extend(&theirs);
                awaited[stream].extend(theirs);
            }
            let access = |is_write| if is_write { Access::Write } else { Access::Read };
            let touches: Vec<_> = accesses.iter().map(|(it, at, len, is_write)| touch(*it, *at..at + len, access(*is_write))).collect();
            let is_barrier = kind == 1 || most == 0;
            let edges = capture.run(stream, &touches, if kind == 1 { Reach::Barrier } else { Reach::Named });
            let follows: BTreeSet<usize> = edges.iter().flat_map(|(from, _)| steps[*from].3.iter().chain([from])).copied().collect();
            let conflicts = |theirs: &[Touch<'_>]| theirs.iter().any(|a| touches.iter().any(|b| {
                a.0 == b.0 && a.1.range.overlaps(b.1.range) && [a.2, b.2].contains(&Access::Write)
            }));
            let needed: BTreeSet<usize> = (0..steps.len()).filter(|at| conflicts(&steps[*at].0)).collect();
            in_turn[stream].extend(needed.iter().flat_map(|at| steps[*at].2.iter().chain([at])));
            let kept = in_turn[stream].iter().filter(|at| is_barrier || steps[**at].1);
            prop_assert!(kept.chain(&needed).chain(&awaited[stream]).all(|at| follows.contains(at)));
            if most == 0 {
                prop_assert_eq!(&follows, &in_turn[stream]);
            }
            let new = capture.steps[steps.len()];
            prop_assert!((0..steps.len()).all(|at| capture.dag.are_ordered(capture.steps[at], new) == follows.contains(&at)));
            steps.push((touches, is_barrier, in_turn[stream].clone(), follows));
            in_turn[stream].insert(steps.len() - 1);
        }
        prop_assert!(most == 0 || capture.dag.ends().count() <= most * most);
    }
}
