//! Random programs give the same bytes as a sequential model.
//!
//! | Variable | Meaning |
//! | --- | --- |
//! | `CUSPAN_TEST_PROGRAMS` | How many programs each test runs. Raise `CUSPAN_TEST_TIMEOUT` with it |
//! | `CUSPAN_TEST_SEED` | The seed of the first. The others count up from it |

mod collectives;
mod engine;
mod graphed;
mod graphs;
mod memory;
mod operations;
mod program;
mod sabotage;
mod thread;

use std::sync::atomic::Ordering;
use std::{env, panic};

use cuspan_core::Context;

use crate::fixture::{self, variants};
use crate::harness::{self, Outcome, anywhere, sim};
use program::Machine;

tests! {
    programs_match_the_model: anywhere().or_sim("nvlink:8"),
}

variants! {
    programs_match_the_model =>
    programs_match_the_model_on_one_gpu: sim("nvlink:1"),
    programs_match_the_model_with_too_many_peers: sim("pcie:10"),
    programs_match_the_model_without_peers: sim("isolated:4"),
    programs_match_the_model_over_a_broken_link: sim("broken:2"),
    programs_match_the_model_without_pools: sim("nvlink:3,pools=off"),
    programs_match_the_model_on_an_old_driver: sim("nvlink:3,driver=12.0"),
}

fn number(variable: &str, default: u64) -> Result<u64, String> {
    let Ok(text) = env::var(variable) else {
        return Ok(default);
    };
    text.parse()
        .map_err(|_| format!("{variable} must be a number, not {text:?}"))
}

fn programs_match_the_model() -> Outcome {
    let (first, count) = (
        number("CUSPAN_TEST_SEED", 0)?,
        number("CUSPAN_TEST_PROGRAMS", 200)?,
    );
    let mut contexts: Vec<Context> = fixture::contexts()?;
    if contexts.iter().all(Context::is_primary) {
        contexts.push(fixture::second_context()?);
    }
    let machine = Machine::new(contexts)?;
    (0..count).try_for_each(|n| check(&machine, first.wrapping_add(n), harness::simulated()))?;
    let hits = graphed::HITS.load(Ordering::Relaxed);
    let patches = graphed::PATCHES.load(Ordering::Relaxed);
    println!(
        "{count} programs from seed {first} match the model, with {hits} hits and {patches} patches"
    );
    assert!(count < 100 || (hits > 0 && patches > 0));
    Ok(())
}

/// Runs one program. A failure of any kind names its seed.
fn check(machine: &Machine, seed: u64, simulated: bool) -> Outcome {
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| machine.run(seed)));
    let findings = if simulated {
        cuspan_sim::take_findings()
    } else {
        Vec::new()
    };
    let why = match (findings.first(), outcome) {
        (Some(finding), _) => finding.to_string(),
        (None, Ok(Ok(()))) => return Ok(()),
        (None, Ok(Err(error))) => error.to_string(),
        (None, Err(_)) => "it panicked".into(),
    };
    Err(format!("the program of CUSPAN_TEST_SEED={seed} failed: {why}").into())
}
