//! A caller of the engine, over a driver that only notes what comes after what.

// Each test binary uses its own part.
#![allow(dead_code)]

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use cuspan_order::{
    Access, Admitted, Backend, Cover, Extent, Mode, Obstacle, Pending, Range, Recorded, Refusal,
    Routine, Stamp, StreamKind, ThreadId, Timeline, Turn, WaitKind, admit, admit_routine, finish,
    reserve,
};

pub enum Fake {}

impl Backend for Fake {
    type Stream = ();
    type Label = usize;
    type Event = Past;
    type Deferred = PutOff;

    fn submit(put_off: &mut PutOff, members: &[Stream]) {
        let driver = put_off.driver.clone();
        driver.join_all(members);
        for (stream, outcome) in put_off.operations.drain(..) {
            outcome.set(driver.queue(&stream)).unwrap();
            driver.join_all(members);
        }
    }
}

pub type Group = Arc<cuspan_order::Group<Fake>>;

/// Where an operation that was put off is found once the driver has it.
pub type Outcome = Arc<OnceLock<(Operation, Past)>>;

/// A group's operations, which run one after another.
pub struct PutOff {
    driver: Driver,
    operations: Vec<(Stream, Outcome)>,
}

pub type Resource = cuspan_order::Resource<Fake>;
pub type Stream = Arc<Timeline<Fake>>;

/// For each stream, how many of its operations something comes after.
pub type Past = BTreeMap<usize, usize>;

/// An operation that the driver has: its stream, and its number there, from 1.
pub type Operation = (usize, usize);

#[derive(Clone, Copy)]
pub struct Use<'a>(pub &'a Resource, pub Extent<'a>, pub Access, pub usize);

impl cuspan_order::Use<Fake> for Use<'_> {
    fn resource(&self) -> &Resource {
        self.0
    }

    fn extent(&self) -> Extent<'_> {
        self.1
    }

    fn access(&self) -> Access {
        self.2
    }

    fn stream(&self) -> usize {
        self.3
    }

    fn ignores_limit(&self) -> bool {
        false
    }
}

pub fn read(resource: &Resource, range: std::ops::Range<usize>) -> Use<'_> {
    Use(
        resource,
        Range::new(range.start, range.end).into(),
        Access::Read,
        0,
    )
}

pub fn write(resource: &Resource, range: std::ops::Range<usize>) -> Use<'_> {
    Use(
        resource,
        Range::new(range.start, range.end).into(),
        Access::Write,
        0,
    )
}

#[derive(Default)]
pub struct Log {
    /// What each stream's next operation comes after.
    pub pasts: BTreeMap<usize, Past>,
    /// What the host has seen complete.
    pub seen: Past,
    /// The stream that waited, and the last operation that the event covers.
    pub waits: Vec<(usize, Operation)>,
    pub events: usize,
}

#[derive(Clone, Default)]
pub struct Driver(pub Arc<Mutex<Log>>);

pub fn streams<const N: usize>() -> [Stream; N] {
    std::array::from_fn(stream)
}

pub fn stream(number: usize) -> Stream {
    Timeline::new(StreamKind::Own, (), number)
}

pub fn comes_after(past: &Past, (stream, number): Operation) -> bool {
    past.get(&stream).is_some_and(|count| *count >= number)
}

fn join(into: &mut Past, past: &Past) {
    past.iter().for_each(|(stream, count)| {
        _ = into.insert(*stream, *count.max(into.get(stream).unwrap_or(&0)))
    });
}

/// Lets another thread run here, as it could during any driver call.
fn pause() {
    #[cfg(loom)]
    loom::thread::yield_now();
}

impl Driver {
    pub fn log(&self) -> std::sync::MutexGuard<'_, Log> {
        self.0.lock().unwrap()
    }

    pub fn take_waits(&self) -> Vec<(usize, Operation)> {
        std::mem::take(&mut self.log().waits)
    }

    /// Queues an operation, and gives it with all that it comes after.
    pub fn queue(&self, stream: &Stream) -> (Operation, Past) {
        pause();
        let (log, number) = (&mut *self.log(), *stream.label());
        let past = log.pasts.entry(number).or_default();
        let mut before = past.clone();
        join(&mut before, &log.seen);
        let count = past.entry(number).or_default();
        *count += 1;
        ((number, *count), before)
    }

    pub fn record(&self, turn: &mut Turn<'_, Fake>) -> Arc<Recorded<Fake>> {
        turn.spare_event();
        let past = {
            let mut log = self.log();
            log.events += 1;
            log.pasts
                .entry(*turn.timeline().label())
                .or_default()
                .clone()
        };
        turn.add_event(past).0
    }

    pub fn cover(&self, turn: &mut Turn<'_, Fake>) {
        if turn.is_uncovered() {
            self.record(turn);
        }
    }

    pub fn event_for(&self, stamp: &Stamp<Fake>) -> Option<Arc<Recorded<Fake>>> {
        loop {
            match stamp.timeline.cover(stamp.time) {
                Cover::Complete => return None,
                Cover::Event(event) => return Some(event),
                Cover::Missing => self.cover(&mut stamp.timeline.turn()),
            }
        }
    }

    pub fn wait(&self, stream: &Stream, event: &Recorded<Fake>) {
        let mut turn = stream.turn();
        join(
            self.log().pasts.entry(*stream.label()).or_default(),
            &event.event,
        );
        turn.note_wait(WaitKind::Known(&event.snapshot));
    }

    pub fn sync_event(&self, event: &Recorded<Fake>) {
        join(&mut self.log().seen, &event.event);
        event.snapshot.set_complete();
    }

    pub fn sync(&self, stream: &Stream) {
        let snapshot = stream.turn().snapshot();
        {
            let log = &mut *self.log();
            join(&mut log.seen, log.pasts.entry(*stream.label()).or_default());
        }
        snapshot.set_complete();
    }

    /// An operation that only calls the driver.
    pub fn run(&self, stream: &Stream, uses: &[Use<'_>]) -> (Operation, Past) {
        self.submit(0, stream, uses, false)
            .expect("the operation is admitted")
    }

    pub fn submit(
        &self,
        thread: usize,
        stream: &Stream,
        uses: &[Use<'_>],
        holds: bool,
    ) -> Result<(Operation, Past), Refusal> {
        self.submit_as(ThreadId(thread), stream, uses, holds, None)
    }

    /// The next run of a routine that was made for this stream and these uses.
    pub fn run_again(
        &self,
        thread: usize,
        stream: &Stream,
        uses: &[Use<'_>],
        routine: &Routine<Fake>,
    ) -> Result<(Operation, Past), Refusal> {
        self.submit_as(ThreadId(thread), stream, uses, false, Some(routine))
    }

    fn submit_as(
        &self,
        thread: ThreadId,
        stream: &Stream,
        uses: &[Use<'_>],
        holds: bool,
        routine: Option<&Routine<Fake>>,
    ) -> Result<(Operation, Past), Refusal> {
        let mut reservation = None;
        let mut has_waited = false;
        loop {
            let mut turns = [stream.turn()];
            let decision = match routine {
                Some(routine) => admit_routine(&mut turns[0], uses, routine, thread),
                None if holds => admit(&mut turns, uses, thread, Mode::Hold),
                None => admit(&mut turns, uses, thread, Mode::Record { has_users: false }),
            };
            match decision {
                Ok(Admitted { .. }) if holds => {
                    drop((reservation, turns));
                    let (queued, mut turns) = (self.queue(stream), [stream.turn()]);
                    if finish(&mut turns, uses, thread) {
                        self.cover(&mut turns[0]);
                    }
                    return Ok(queued);
                }
                Ok(Admitted { record_event }) => {
                    let queued = self.queue(stream);
                    if record_event {
                        self.cover(&mut turns[0]);
                    }
                    return Ok(queued);
                }
                Err(Obstacle::Wait(waits)) => {
                    if std::mem::replace(&mut has_waited, true) {
                        reservation = reservation.or_else(|| reserve(&mut turns, uses, thread));
                    }
                    drop(turns);
                    waits
                        .iter()
                        .for_each(|wait| self.insert_wait(stream, uses[wait.cause], &wait.pending));
                }
                Err(Obstacle::Contended(at)) => {
                    drop(turns);
                    uses[at]
                        .0
                        .wait_for_other_threads(uses[at].1, uses[at].2, thread);
                }
                Err(Obstacle::Refused(_, refusal)) => return Err(refusal),
            }
        }
    }

    /// Makes each stream follow all that any of them has.
    fn join_all(&self, streams: &[Stream]) {
        let mut log = self.log();
        let mut all = Past::new();
        for stream in streams {
            join(&mut all, log.pasts.entry(*stream.label()).or_default());
        }
        for stream in streams {
            log.pasts.insert(*stream.label(), all.clone());
        }
    }

    pub fn group(&self) -> Group {
        cuspan_order::Group::new(PutOff {
            driver: self.clone(),
            operations: Vec::new(),
        })
    }

    /// Puts an operation off in `group`. If the stream is not in that, the group is closed and
    /// opened anew.
    pub fn put_off(
        &self,
        thread: usize,
        group: &Group,
        stream: &Stream,
        uses: &[Use<'_>],
    ) -> Outcome {
        loop {
            let mut turns = [stream.turn_keeping_group()];
            let mut locked = turns[0].call(|| group.lock());
            if !locked.has(stream) {
                locked.close();
                drop(locked);
                turns[0].leave_group();
                locked = group.lock();
                locked.open(&mut turns[0]);
            }
            match admit(
                &mut turns,
                uses,
                ThreadId(thread),
                Mode::Record { has_users: false },
            ) {
                Ok(_) => {
                    let outcome = Outcome::default();
                    locked
                        .deferred()
                        .operations
                        .push((stream.clone(), outcome.clone()));
                    return outcome;
                }
                Err(Obstacle::Wait(waits)) => {
                    drop((locked, turns));
                    for wait in &waits {
                        self.insert_wait(stream, uses[wait.cause], &wait.pending);
                    }
                }
                Err(Obstacle::Contended(at)) => {
                    drop((locked, turns));
                    uses[at]
                        .0
                        .wait_for_other_threads(uses[at].1, uses[at].2, ThreadId(thread));
                }
                Err(Obstacle::Refused(_, refusal)) => panic!("{refusal:?}"),
            }
        }
    }

    /// Two closed groups, in the order in which they are locked. Loom needs that to be the same in
    /// every run, whatever addresses they get.
    pub fn groups_in_lock_order(&self) -> [Group; 2] {
        let mut groups = [self.group(), self.group()];
        groups.sort_by_key(Arc::as_ptr);
        groups
    }

    /// Opens `own` for a stream, and merges it into an open group. It does nothing if another thread
    /// closes either first.
    pub fn merge(&self, group: &Group, own: &Group, stream: &Stream) {
        own.lock().open(&mut stream.turn());
        let (mut ours, mut theirs) = if Arc::as_ptr(group) < Arc::as_ptr(own) {
            (group.lock(), own.lock())
        } else {
            let theirs = own.lock();
            (group.lock(), theirs)
        };
        if ours.members().is_empty() || !theirs.has(stream) {
            return theirs.close();
        }
        ours.absorb(&mut theirs);
    }

    fn insert_wait(&self, stream: &Stream, used: Use<'_>, pending: &Pending<Fake>) {
        let stamp = &pending.stamp;
        if stream.turn().follows(stamp) {
            return;
        }
        used.0.note_need(pending, used.2);
        if let Some(event) = self.event_for(stamp) {
            let producer = *stamp.timeline.label();
            let last = event.event.get(&producer).copied().unwrap_or_default();
            self.log().waits.push((*stream.label(), (producer, last)));
            self.wait(stream, &event);
        }
    }
}
