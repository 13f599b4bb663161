//! Turning a launch's hazards into findings.

use std::ops::Range;

use super::cells::{Deed, Seen};
use super::{Divergence, Hazards, Race};
use crate::checker::Stamp;
use crate::finding::{FindingKind, report_of};
use crate::kernel::Launch;

/// The position with this number, where x counts fastest.
fn position(number: u32, [x, y, _]: [u32; 3]) -> [u32; 3] {
    [number % x, number / x % y, number / x / y]
}

fn name_thread(launch: &Launch, thread: u32) -> String {
    let threads = launch.shape.threads();
    let thread = thread.wrapping_sub(1);
    let in_block = position(thread % threads, launch.shape.block);
    let block = position(thread / threads, launch.shape.grid);
    format!("thread {in_block:?} of block {block:?}")
}

fn verb(seen: Seen) -> &'static str {
    match seen.site.deed() {
        Deed::Read | Deed::AtomicRead => "reads",
        Deed::Write => "writes",
        Deed::AtomicUpdate => "atomically updates",
    }
}

/// As in ", at add.cu(4)".
fn at_line(launch: &Launch, seen: Seen) -> String {
    let library = &launch.module.library;
    let line = library.line_before(library.image.start + seen.site.offset());
    line.map(|line| format!(", at {line}")).unwrap_or_default()
}

impl Hazards {
    /// `describe` gives the words for some bytes of global or shared memory.
    pub(in crate::kernel) fn report(
        &mut self,
        launch: &Launch,
        stamp: &Stamp,
        describe: &dyn Fn(&Range<usize>) -> String,
    ) {
        self.judge_suspect();
        let allowed = launch.kernel().allowed;
        let access = |seen: Seen, bytes: &Range<usize>| {
            let thread = name_thread(launch, seen.thread);
            format!(
                "in {stamp}, {thread} {} {}{}",
                verb(seen),
                describe(bytes),
                at_line(launch, seen)
            )
        };

        for race in self
            .races
            .iter()
            .filter(|it| !allowed.races && !self.is_harmless(it))
        {
            let Race {
                bytes,
                earlier,
                later,
            } = race;
            let text = format!(
                "{}, and is not ordered with {}, which {} them{}",
                access(*later, bytes),
                name_thread(launch, earlier.thread),
                verb(*earlier),
                at_line(launch, *earlier)
            );
            report_of(FindingKind::KernelRace, text, &[stamp]);
        }
        for (bytes, read) in self.unwritten_reads.iter().filter(|(bytes, _)| {
            !allowed.uninitialised && !launch.module.library.is_guard(bytes.start)
        }) {
            let text = format!("{}, and nothing has written them", access(*read, bytes));
            report_of(FindingKind::Uninitialised, text, &[stamp]);
        }
        for Divergence { threads, barriers } in
            self.divergences.iter().filter(|_| !allowed.barriers)
        {
            let [one, other] = threads.map(|thread| name_thread(launch, thread));
            let [first, second] = barriers;
            let text = format!(
                "in {stamp}, {one} waits at {first}, and {other} at another barrier, at {second}"
            );
            report_of(FindingKind::DivergentBarrier, text, &[stamp]);
        }
    }
}
