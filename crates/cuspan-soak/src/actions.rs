//! What a worker does next.

use std::sync::mpsc;
use std::time::Instant;

use anyhow::{Context, Result};
use cuspan_core::{Buffer, FileLoad, FileSave, GraphBuilder, SleepContents};
use cuspan_p2p::{Reduction, Team};
use fastrand::Rng;

use crate::program::{CONDITIONS, FIXED_PAGES, Line, REGISTERS, STREAMS, Work, random_steps};
use crate::worker::{MOST_PAGES, Recorded, Worker, expect};

const MOST_GRAPHS: usize = 4;

type Action = fn(&mut Worker<'_>) -> Result<()>;

/// Each action's name, how often it is chosen, and the action.
const ACTIONS: [(&str, usize, Action); 17] = [
    ("eager work", 20, run_eagerly),
    ("graphed steps", 15, run_graphed),
    ("a capture", 6, capture),
    ("replays", 30, replay),
    ("a new condition", 6, set_condition),
    ("growth", 4, resize),
    ("a sleep", 1, sleep_and_wake),
    ("a file", 1, save_and_load),
    ("a future", 6, await_download),
    ("a callback", 3, read_after_callback),
    ("the common buffer", 4, change_common_buffer),
    ("a collective", 3, reduce_and_exchange),
    ("a new stream", 2, replace_stream),
    ("a check", 3, |worker| worker.check_all()),
    ("drops", 3, crate::upsets::use_and_drop),
    ("drops behind a flag", 1, crate::upsets::drop_behind_a_flag),
    ("failures", 3, crate::upsets::fail),
];

/// The names of the actions.
pub fn names() -> impl Iterator<Item = &'static str> {
    ACTIONS.iter().map(|(name, ..)| *name)
}

impl Worker<'_> {
    /// Acts until `end`, then checks everything and drops the graphs. Returns the number of actions.
    pub fn act_until(&mut self, end: Instant) -> Result<u64> {
        let mut count: u64 = 0;
        while Instant::now() < end {
            self.act_once()?;
            count += 1;
        }
        self.act("the epoch's end", |worker| {
            worker.check_all()?;
            // Every epoch ends with the same things alive, so that its measures can be compared.
            worker.graphs.clear();
            set_pages(worker, FIXED_PAGES)
        })?;
        Ok(count)
    }

    fn act_once(&mut self) -> Result<()> {
        loop {
            let (name, action) = self.choose_action();
            if !self.shared.left_out.iter().any(|unwanted| unwanted == name) {
                return self.act(name, action);
            }
        }
    }

    fn act(&mut self, name: &'static str, action: Action) -> Result<()> {
        self.activity.begin(name);
        let outcome = action(self);
        self.activity.end();
        outcome.with_context(|| format!("in {name}, on the thread with seed {}", self.seed))
    }

    fn choose_action(&mut self) -> (&'static str, Action) {
        let total: usize = ACTIONS.iter().map(|(_, weight, _)| weight).sum();
        let mut ticket = self.rng.usize(..total);
        for (name, weight, action) in ACTIONS {
            if ticket < weight {
                return (name, action);
            }
            ticket -= weight;
        }
        unreachable!("the ticket is below the sum of the weights")
    }

    pub fn any_builder(&mut self) -> GraphBuilder {
        let builder = self.any_stream().create_graph_builder();
        let builder = builder
            .parallel(self.rng.bool())
            .max_chains(self.rng.usize(1..16));
        if self.rng.bool() {
            builder.scratch(&self.scratch)
        } else {
            builder
        }
    }
}

pub fn run_eagerly(worker: &mut Worker<'_>) -> Result<()> {
    let steps = random_steps(&mut worker.rng, 8, 0);
    worker.queue(&steps)?;
    worker.model.run(&steps);
    Ok(())
}

/// Repeats one of the worker's few programs with new values, now and then with another action inside.
fn run_graphed(worker: &mut Worker<'_>) -> Result<()> {
    const PROGRAMS: u64 = 4;
    let mut program = Rng::with_seed(worker.seed * PROGRAMS + worker.rng.u64(..PROGRAMS));
    let mut steps = random_steps(&mut program, 40, 0);
    let owner = worker.streams[0].clone();
    for _ in 0..worker.rng.usize(1..6) {
        for step in &mut steps {
            if let Work::Mix { add: value, .. } | Work::Fill { value, .. } = &mut step.work {
                *value = worker.rng.u32(..);
            }
        }
        let mut inner: Result<()> = Ok(());
        owner.graphed(|| {
            worker.queue(&steps)?;
            worker.model.run(&steps);
            if worker.rng.usize(..4) == 0 {
                inner = worker.act_once();
            }
            Ok(())
        })?;
        inner?;
    }
    Ok(())
}

/// Adds a graph, or updates one while its replays may be pending.
fn capture(worker: &mut Worker<'_>) -> Result<()> {
    let builder = worker.any_builder();
    let mut steps = random_steps(&mut worker.rng, 10, 2);
    if worker.graphs.len() < MOST_GRAPHS {
        let (graph, ()) = builder.capture(|| worker.queue(&steps))?;
        worker.graphs.push(Recorded { graph, steps });
        return Ok(());
    }
    let mut old = worker.graphs.swap_remove(worker.rng.usize(..MOST_GRAPHS));
    match worker.rng.usize(..3) {
        0 => return Ok(()),
        // The same steps may be updated in place.
        1 => steps = old.steps,
        _ => {}
    }
    builder.update(&mut old.graph, || worker.queue(&steps))?;
    worker.graphs.push(Recorded {
        graph: old.graph,
        steps,
    });
    Ok(())
}

fn replay(worker: &mut Worker<'_>) -> Result<()> {
    if worker.graphs.is_empty() {
        return capture(worker);
    }
    for _ in 0..worker.rng.usize(1..16) {
        let stream = worker.any_stream();
        let recorded = &worker.graphs[worker.rng.usize(..worker.graphs.len())];
        stream.launch_graph(&recorded.graph)?;
        worker.model.run(&recorded.steps);
        worker.replays += 1;
    }
    Ok(())
}

fn set_condition(worker: &mut Worker<'_>) -> Result<()> {
    let condition = worker.rng.usize(..CONDITIONS);
    let holds = worker.rng.bool();
    let stream = worker.any_stream();
    stream.copy(&mut worker.conditions[condition], &[u32::from(holds)])?;
    worker.model.conditions[condition] = holds;
    Ok(())
}

fn set_pages(worker: &mut Worker<'_>, count: usize) -> Result<()> {
    let len = count * worker.shared.len;
    if len > worker.pages.len() {
        let stream = worker.any_stream();
        worker.pages.grow(len, &stream)?;
    } else {
        worker.pages.shrink(len)?;
    }
    worker.model.pages.resize(count, Line::default());
    Ok(())
}

fn resize(worker: &mut Worker<'_>) -> Result<()> {
    let count = worker.rng.usize(FIXED_PAGES..=MOST_PAGES);
    set_pages(worker, count)?;
    let stream = worker.any_stream();
    let last = worker.part(count - 1);
    stream.copy(&mut worker.pages.slice_mut(last)?, &worker.registers[0])?;
    worker.model.pages[count - 1] = worker.model.registers[0];
    Ok(())
}

fn sleep_and_wake(worker: &mut Worker<'_>) -> Result<()> {
    worker.pages.sleep(SleepContents::Keep)?;
    Ok(worker.pages.wake()?)
}

fn save_and_load(worker: &mut Worker<'_>) -> Result<()> {
    let path = worker.shared.folder.path().join(worker.seed.to_string());
    let from = worker.rng.usize(..REGISTERS);
    let to = worker.rng.usize(..REGISTERS);
    let mut save = FileSave::new();
    save.add(&worker.registers[from], &path, 0);
    save.run()?;
    let mut load = FileLoad::new();
    load.add(&mut worker.registers[to], &path, 0);
    load.run()?;
    worker.model.registers[to] = worker.model.registers[from];
    Ok(())
}

fn await_download(worker: &mut Worker<'_>) -> Result<()> {
    let register = worker.rng.usize(..REGISTERS);
    let expected = worker.model.registers[register];
    let stream = worker.any_stream();
    let download = stream.download_async(&worker.registers[register])?;
    // The download must not see this work, and some futures are never awaited.
    run_eagerly(worker)?;
    if worker.rng.usize(..4) == 0 {
        return Ok(());
    }
    let executor = tokio::runtime::Builder::new_current_thread().build()?;
    expect(
        "an awaited register",
        &executor.block_on(download)?,
        expected,
    )
}

/// The callback also drops a buffer, which it cannot free itself.
fn read_after_callback(worker: &mut Worker<'_>) -> Result<()> {
    let stream = worker.any_stream();
    let mut copy = worker
        .shared
        .gpu
        .pinned_pool()
        .zeros::<u32>(worker.shared.len)?;
    stream.copy(&mut copy, &worker.registers[1])?;
    let dropped = stream.zeros::<u32>(worker.rng.usize(1..10_000))?;
    let (ran, has_run) = mpsc::channel();
    stream.add_callback(move |outcome| {
        drop(dropped);
        let _ = ran.send(outcome);
    })?;
    has_run.recv()??;
    expect("a pinned copy", &copy.read()?, worker.model.registers[1])
}

fn change_common_buffer(worker: &mut Worker<'_>) -> Result<()> {
    let stream = worker.any_stream();
    let add = worker.rng.u32(..);
    let (buffer, line) = &mut *worker.shared.common.lock();
    let mut next = stream.zeros::<u32>(buffer.len())?;
    worker.shared.mix(&mut next, &*buffer, add, &stream)?;
    *buffer = next;
    *line = line.mixed(add);
    Ok(())
}

/// Every stream is a rank. Only one has a register's values, so they are the sum.
fn reduce_and_exchange(worker: &mut Worker<'_>) -> Result<()> {
    let mut team = Team::new(&worker.streams)?;
    if worker.rng.usize(..4) == 0 {
        team = team.always_staged();
    }
    let from = worker.rng.usize(..REGISTERS);
    let to = worker.rng.usize(..REGISTERS);
    let mut parts: Vec<Buffer<u32>> = Vec::new();
    for stream in team.streams() {
        parts.push(stream.zeros(worker.shared.len)?);
    }
    let [giver, relay, taker] = [(); 3].map(|()| worker.rng.usize(..STREAMS));
    team.streams()[giver].copy(&mut parts[giver], &worker.registers[from])?;
    team.all_reduce(&mut parts, Reduction::Sum)?;
    team.broadcast(&mut parts, relay)?;
    team.streams()[taker].copy(&mut worker.registers[to], &parts[taker])?;
    worker.model.registers[to] = worker.model.registers[from];
    Ok(())
}

/// The old stream's work is still pending.
fn replace_stream(worker: &mut Worker<'_>) -> Result<()> {
    let index = worker.rng.usize(..STREAMS);
    worker.streams[index] = worker.shared.gpu.create_stream()?;
    Ok(())
}
