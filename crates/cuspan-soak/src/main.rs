//! A soak test. Several threads mix graphs, conditionals, swaps, growth, files, products, futures,
//! drops and failures, and check all data against a model on the host.
//!
//! The run is cut into epochs. After each one the threads pause, and the process's memory, threads
//! and handles are measured. The soak fails on a wrong value, on an error, on a thread that makes
//! no progress, and if any of those measures has grown.

mod actions;
mod activity;
mod gauges;
mod heap;
mod program;
mod upsets;
mod worker;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{process, thread};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use clap::builder::PossibleValuesParser;

use gauges::Reading;
use worker::{Shared, Worker};

const EPOCHS: u32 = 12;

/// Soaks cuspan on GPU 0.
#[derive(Parser)]
struct Options {
    /// How long to run.
    #[arg(long, default_value_t = 10)]
    seconds: u64,
    /// How many threads work at once.
    #[arg(long, default_value_t = 4)]
    threads: u64,
    /// Decides each thread's actions, though not how the threads interleave.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// An epoch that overruns by this many seconds counts as a stall.
    #[arg(long, default_value_t = 90)]
    most_overrun: u64,
    /// Leave an action out, to narrow a failure down. It may be given several times.
    #[arg(long, value_name = "ACTION", value_parser = PossibleValuesParser::new(actions::names()))]
    without: Vec<String>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    ensure!(
        actions::names().any(|name| !options.without.iter().any(|unwanted| unwanted == name)),
        "no action is left"
    );
    let shared = Shared::new(options.without)?;
    let mut workers: Vec<Worker<'_>> = Vec::new();
    for thread in 0..options.threads {
        workers.push(Worker::new(&shared, options.seed << 16 | thread)?);
    }

    start_transfer_threads(&shared)?;

    println!("{}", Reading::HEADING);
    let length = Duration::from_secs(options.seconds) / EPOCHS;
    let most_overrun = Duration::from_secs(options.most_overrun);
    let mut readings: Vec<Reading> = Vec::new();
    for _ in 0..EPOCHS {
        let actions = run_epoch(&mut workers, length, most_overrun)?;
        let reading = Reading::take(shared.gpu, actions)?;
        println!("{reading}");
        readings.push(reading);
    }
    shared.check()?;
    gauges::check_flat(&readings)?;

    let replays: u64 = workers.iter().map(|worker| worker.replays).sum();
    let actions: u64 = readings.iter().map(|reading| reading.actions).sum();
    println!("ok: {actions} actions and {replays} replays, with no fault and nothing grown");
    Ok(())
}

/// cuspan starts these on first need, and keeps them. The actions need all of them only when two large
/// transfers coincide, which may first happen late in a run. So this reaches their limit at once, and any
/// thread beyond it counts as growth.
fn start_transfer_threads(shared: &Shared) -> Result<()> {
    let stream = shared.gpu.create_stream()?;
    stream.download(&stream.zeros::<u8>(16 << 20)?)?;
    Ok(())
}

/// Lets every worker act for `length`, and returns how many actions they took together.
fn run_epoch(workers: &mut [Worker<'_>], length: Duration, most_overrun: Duration) -> Result<u64> {
    let end = Instant::now() + length;
    let (is_running, all_ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let mut threads = Vec::new();
        let mut activities = Vec::new();
        for worker in workers {
            activities.push(worker.activity.clone());
            let is_running = is_running.clone();
            threads.push(scope.spawn(move || {
                let _until_the_end = is_running;
                worker.act_until(end)
            }));
        }
        drop(is_running);
        if all_ended.recv_timeout(length.saturating_add(most_overrun))
            == Err(RecvTimeoutError::Timeout)
        {
            // The scope would wait for the thread that hangs.
            eprintln!("error: a thread has made no progress for {most_overrun:?}");
            for (thread, activity) in activities.iter().enumerate() {
                eprintln!("thread {thread} {activity}");
            }
            process::abort();
        }
        let mut actions: u64 = 0;
        for thread in threads {
            actions += thread.join().ok().context("a thread panicked")??;
        }
        Ok(actions)
    })
}
