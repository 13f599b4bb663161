//! Averages gradients over several processes with NCCL.
//!
//! Under mpirun, Slurm or torchrun it is one rank. Alone it starts its own: one for each GPU, or as many as its
//! argument says.

mod launcher;
mod meeting;

use std::time::Duration;

use anyhow::Result;
use cuspan_core::{Device, ErrorKind};
use cuspan_examples::{skip, verify};
use cuspan_p2p::nccl::{self, Communicator, Reduction};
use launcher::Place;

const LEN: usize = 1 << 20;
const TIMEOUT: Duration = Duration::from_secs(60);

/// Multiples of the number of ranks, so that the average is a whole number.
fn gradient(rank: usize, size: usize, index: usize) -> f32 {
    ((index + rank) % 16 * size) as f32
}

fn run(place: &Place) -> Result<()> {
    let Place { rank, size, local_rank } = *place;
    let gpu = Device::new(local_rank % Device::count()?.max(1))?;
    let ranks = Communicator::join(&meeting::share_id(place, TIMEOUT)?, rank, size, gpu, TIMEOUT)?;

    let stream = gpu.create_stream()?;
    let mut gradients =
        stream.upload(&(0..LEN).map(|index| gradient(rank, size, index)).collect::<Vec<f32>>())?;
    ranks.all_reduce_in_place(&mut gradients, Reduction::Average, &stream)?;
    ranks.wait(&stream, TIMEOUT)?;

    let average = |index: usize| (0..size).map(|rank| gradient(rank, size, index)).sum::<f32>() / size as f32;
    // NCCL multiplies by the inverse of the size, which is inexact unless that is a power of two.
    let rounded: Vec<f32> =
        stream.download(&gradients)?.iter().map(|value| (value * 64.0).round() / 64.0).collect();
    verify(&format!("rank {rank} of {size}, on {gpu}"), &rounded, (0..LEN).map(average))
}

fn main() -> Result<()> {
    match nccl::version() {
        Err(error) if error.kind() == ErrorKind::MissingLibrary => skip(error),
        version => version?,
    };
    match Place::from_launcher()? {
        Some(place) => run(&place),
        None => launcher::start_ranks(std::env::args().nth(1)),
    }
}
