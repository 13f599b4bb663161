//! Solves a linear system with one replay: the GPU repeats the iteration until it has converged.

use anyhow::{Result, ensure};
use cuspan_core::{Buffer, Device, Stream};

const LEN: usize = 1000;
const DIAGONAL: f64 = 2.5;
/// The squared residual at which to stop.
const ENOUGH: f64 = 1e-20;
const MOST_ROUNDS: u32 = 500;

#[cuspan_core::kernels("src/bin/conjugate_gradient/solver.cu")]
// SAFETY: each kernel stays below `n` in a vector, and no two threads write the same element. `multiply` writes all of `y`, and
// `dot` writes `sum`.
unsafe mod gpu {
    #[threads(n)]
    fn multiply(#[len(n)] x: &[f64], #[len(n)] y: Out<f64>, diagonal: f64, n: usize);

    #[grid(1)]
    #[block(256)]
    fn dot(#[len(n)] x: &[f64], #[len(n)] y: &[f64], #[len(1)] sum: Out<f64>, n: usize);

    #[threads(n)]
    fn step(
        #[len(n)] y: &mut [f64],
        #[len(n)] x: &[f64],
        #[len(1)] above: &[f64],
        #[len(1)] below: &[f64],
        sign: f64,
        n: usize,
    );

    #[threads(n)]
    fn turn(
        #[len(n)] p: &mut [f64],
        #[len(n)] r: &[f64],
        #[len(1)] above: &[f64],
        #[len(1)] below: &[f64],
        n: usize,
    );

    #[grid(1)]
    #[block(1)]
    fn test(
        #[len(1)] residual: &[f64],
        enough: f64,
        #[len(1)] rounds: &mut [u32],
        most: u32,
        #[len(1)] more: &mut [u32],
    );
}

/// Queues the solver, and gives the solution and the number of rounds.
fn solve(
    stream: &Stream,
    kernels: &gpu::Kernels,
    b: &Buffer<f64>,
) -> cuspan_core::Result<(Buffer<f64>, Buffer<u32>)> {
    let mut x = stream.zeros(b.len())?;
    let mut r = stream.duplicate(b)?;
    let mut p = stream.duplicate(b)?;
    let mut residual = kernels.dot(stream, &r, &r)?;
    let mut rounds = stream.zeros(1)?;

    stream.while_loop(&mut stream.upload(&[1])?, |more| {
        let image = kernels.multiply(stream, &p, DIAGONAL)?;
        let curvature = kernels.dot(stream, &p, &image)?;
        kernels.step(stream, &mut x, &p, &residual, &curvature, 1.0)?;
        kernels.step(stream, &mut r, &image, &residual, &curvature, -1.0)?;
        let next = kernels.dot(stream, &r, &r)?;
        kernels.turn(stream, &mut p, &r, &next, &residual)?;
        // A copy, since the next round must find it in the same memory.
        stream.copy(&mut residual, &next)?;
        kernels.test(stream, &next, ENOUGH, &mut rounds, MOST_ROUNDS, more)
    })?;
    Ok((x, rounds))
}

/// By elimination.
fn solve_on_cpu(b: &[f64]) -> Vec<f64> {
    let (mut pivots, mut x): (Vec<f64>, Vec<f64>) = (vec![DIAGONAL; LEN], b.to_vec());
    for i in 1..LEN {
        pivots[i] -= 1.0 / pivots[i - 1];
        x[i] += x[i - 1] / pivots[i - 1];
    }
    for i in (0..LEN).rev() {
        x[i] = (x[i] + x.get(i + 1).unwrap_or(&0.0)) / pivots[i];
    }
    x
}

fn main() -> Result<()> {
    let gpu = Device::new(0)?;
    let stream = gpu.create_stream()?;
    let kernels = gpu::Kernels::load(gpu)?;
    let mut b = stream.zeros::<f64>(LEN)?;

    let (graph, (x, rounds)) = stream.create_graph_builder().parallel(true).capture(|| {
        let (x, rounds) = solve(&stream, &kernels, &b)?;
        Ok((x, rounds))
    })?;

    for scale in [1.0, 1e-6] {
        let given: Vec<f64> = (0..LEN).map(|i| scale * (i as f64).sqrt().sin()).collect();
        stream.copy(&mut b, &given)?;
        stream.launch_graph(&graph)?;
        let found = stream.download(&x)?;
        let rounds = stream.download_element(&rounds, 0)?;
        let error: f64 = found
            .iter()
            .zip(solve_on_cpu(&given))
            .map(|(ours, exact)| (ours - exact).powi(2))
            .sum::<f64>()
            .sqrt();
        ensure!(
            error < 1e-9,
            "after {rounds} rounds the solution is {error:e} away from the CPU's"
        );
        println!(
            "one replay converged in {rounds} rounds, to within {error:.1e} of the CPU's solution"
        );
    }
    Ok(())
}
