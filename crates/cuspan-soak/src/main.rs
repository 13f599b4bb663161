//! A soak test. Several threads mix graphs, conditionals, swaps, growth, files, products, futures,
//! drops and failures, and check all data against a model on the host.
//!
//! The run is cut into epochs. After each one the threads pause, and the process's memory, threads
//! and handles are measured. The soak fails on a wrong value, on an error, on a thread that makes
//! no progress, and if any of those measures has grown.

mod actions;
mod gauges;
mod heap;
mod program;
mod upsets;
mod worker;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{process, thread};

use anyhow::{Context, Result};
use clap::Parser;

use gauges::Reading;
use worker::{Shared, Worker};

const EPOCHS: u32 = 12;
/// An epoch that overruns by this much counts as a hang.
const MOST_OVERRUN: Duration = Duration::from_secs(90);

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
}

fn main() -> Result<()> {
    let options = Options::parse();
    let shared = Shared::new()?;
    let mut workers: Vec<Worker<'_>> = Vec::new();
    for thread in 0..options.threads {
        workers.push(Worker::new(&shared, options.seed << 16 | thread)?);
    }

    println!("{}", Reading::HEADING);
    let length = Duration::from_secs(options.seconds) / EPOCHS;
    let mut readings: Vec<Reading> = Vec::new();
    for _ in 0..EPOCHS {
        let actions = run_epoch(&mut workers, length)?;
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

/// Lets every worker act for `length`, and returns how many actions they took together.
fn run_epoch(workers: &mut [Worker<'_>], length: Duration) -> Result<u64> {
    let end = Instant::now() + length;
    let (is_running, all_ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for worker in workers {
            let is_running = is_running.clone();
            threads.push(scope.spawn(move || {
                let _until_the_end = is_running;
                worker.act_until(end)
            }));
        }
        drop(is_running);
        if all_ended.recv_timeout(length + MOST_OVERRUN) == Err(RecvTimeoutError::Timeout) {
            // The scope would wait for the thread that hangs.
            eprintln!("error: a thread has made no progress for {MOST_OVERRUN:?}");
            process::abort();
        }
        let mut actions: u64 = 0;
        for thread in threads {
            actions += thread.join().ok().context("a thread panicked")??;
        }
        Ok(actions)
    })
}
