//! Solves Laplace's equation over all GPUs, exchanging halos while the interiors are computed.
//!
//! There is no event and no wait here: the rows that each step reads and writes order it.

use std::ops::Range;

use anyhow::Result;
use cuspan_core::{Buffer, Context, Stream, StreamOptions};
use cuspan_examples::{random_floats, two_or_more_gpus, verify};
use cuspan_p2p::copy_peer_async;

const WIDTH: usize = 256;
/// Each GPU has this many rows, and a halo row above and below them.
const ROWS: usize = 48;
const STEPS: usize = 40;

#[cuspan_core::kernels("src/bin/halo_exchange/jacobi.cu")]
// SAFETY: `relax` writes `next` below `n`. It reads `now` around `width + i`, at most `width` elements away.
unsafe mod gpu {
    #[threads(n)]
    #[requires(width > 0)]
    fn relax(#[len(n + 2 * width)] now: &[f32], #[len(n)] next: &mut [f32], width: usize, n: usize);
}

struct Slab {
    interior: Stream,
    edges: Stream,
    kernels: gpu::Kernels,
    now: Buffer<f32>,
    next: Buffer<f32>,
}

fn rows(rows: Range<usize>) -> Range<usize> {
    rows.start * WIDTH..rows.end * WIDTH
}

impl Slab {
    fn new(context: &Context, values: &[f32]) -> Result<Self> {
        let kernels = gpu::Kernels::load_in(context)?;
        let interior = context.create_stream()?;
        let edges = context.create_stream_with(StreamOptions::default().priority(-1))?;
        Ok(Self {
            now: interior.upload(values)?,
            next: interior.upload(values)?,
            interior,
            edges,
            kernels,
        })
    }

    fn step(&mut self) -> Result<()> {
        for (stream, part) in [
            (&self.edges, 1..2),
            (&self.edges, ROWS..ROWS + 1),
            (&self.interior, 2..ROWS),
        ] {
            // `now` has two more rows than `next`, so the width follows from their lengths.
            let now = self.now.slice(rows(part.start - 1..part.end + 1))?;
            let next = self.next.slice_mut(rows(part))?;
            self.kernels.relax(stream, now, next)?;
        }
        std::mem::swap(&mut self.now, &mut self.next);
        Ok(())
    }
}

/// Each copy waits for one edge row only, so it runs beside the interior's kernel.
fn exchange(upper: &mut Slab, lower: &mut Slab) -> Result<()> {
    copy_peer_async(
        &mut lower.now.slice_mut(rows(0..1))?,
        &upper.now.slice(rows(ROWS..ROWS + 1))?,
        &upper.edges,
    )?;
    Ok(copy_peer_async(
        &mut upper.now.slice_mut(rows(ROWS + 1..ROWS + 2))?,
        &lower.now.slice(rows(1..2))?,
        &lower.edges,
    )?)
}

fn step_on_cpu(now: &[f32]) -> Vec<f32> {
    let is_boundary =
        |at: usize| at < WIDTH || at >= now.len() - WIDTH || matches!((at + 1) % WIDTH, 0 | 1);
    let relaxed =
        |at: usize| 0.25 * (now[at - 1] + now[at + 1] + now[at - WIDTH] + now[at + WIDTH]);
    (0..now.len())
        .map(|at| {
            if is_boundary(at) {
                now[at]
            } else {
                relaxed(at)
            }
        })
        .collect()
}

fn main() -> Result<()> {
    let contexts = two_or_more_gpus()?;
    let mut grid = random_floats((contexts.len() * ROWS + 2) * WIDTH);
    let slab = |(index, context): (usize, &Context)| {
        Slab::new(context, &grid[rows(index * ROWS..(index + 1) * ROWS + 2)])
    };
    let mut slabs: Vec<Slab> = contexts
        .iter()
        .enumerate()
        .map(slab)
        .collect::<Result<_>>()?;

    for _ in 0..STEPS {
        slabs.iter_mut().try_for_each(Slab::step)?;
        for upper in 1..slabs.len() {
            let [upper, lower] = slabs.get_disjoint_mut([upper - 1, upper])?;
            exchange(upper, lower)?;
        }
        grid = step_on_cpu(&grid);
    }

    let mut result: Vec<f32> = Vec::new();
    for slab in &slabs {
        result.extend(
            slab.interior
                .download(&slab.now.slice(rows(1..ROWS + 1))?)?,
        );
    }
    let what = format!("{STEPS} steps over {} slabs", slabs.len());
    verify(
        &what,
        &result,
        grid[rows(1..slabs.len() * ROWS + 1)].iter().copied(),
    )
}
