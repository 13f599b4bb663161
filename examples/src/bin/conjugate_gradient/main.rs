//! Solves a linear system with one replay: the GPU repeats the iteration until it has converged.

use anyhow::{Result, ensure};
use cuspan_core::{Buffer, Device, LaunchConfig, Module, Program, Stream};

const LEN: usize = 1000;
const DIAGONAL: f64 = 2.5;
/// The squared residual at which to stop.
const ENOUGH: f64 = 1e-20;
const MOST_ROUNDS: u32 = 500;

/// Queues the solver, and gives the solution and the number of rounds.
fn solve(
    stream: &Stream,
    module: &Module,
    b: &Buffer<f64>,
) -> cuspan_core::Result<(Buffer<f64>, Buffer<u32>)> {
    let [multiply, dot, step, turn, test] =
        ["multiply", "dot", "step", "turn", "test"].map(|name| module.kernel(name));
    let (multiply, dot, step, turn, test) = (multiply?, dot?, step?, turn?, test?);
    let product = |x: &Buffer<f64>, y: &Buffer<f64>| {
        let mut sum = stream.zeros::<f64>(1)?;
        // SAFETY: `dot` reads both below `n`, and writes the one element.
        unsafe { stream.launch(&dot, LaunchConfig::new(1, 256), (x, y, &mut sum, LEN)) }
            .map(|()| sum)
    };
    let (mut x, mut r, mut p) = (
        stream.zeros::<f64>(LEN)?,
        stream.zeros::<f64>(LEN)?,
        stream.zeros::<f64>(LEN)?,
    );
    stream.copy(&mut r, b)?;
    stream.copy(&mut p, b)?;
    let (mut residual, mut rounds, each) = (
        product(&r, &r)?,
        stream.zeros::<u32>(1)?,
        LaunchConfig::for_len(LEN),
    );

    // SAFETY: each kernel writes only what is passed as `&mut`, and stays below `n` or at the one element.
    stream.while_loop(&mut stream.upload(&[1])?, |more| unsafe {
        let mut image = stream.uninit::<f64>(LEN)?;
        stream.launch(&multiply, each, (&p, &mut image, DIAGONAL, LEN))?;
        let curvature = product(&p, &image)?;
        stream.launch(&step, each, (&mut x, &p, &residual, &curvature, 1.0, LEN))?;
        stream.launch(
            &step,
            each,
            (&mut r, &image, &residual, &curvature, -1.0, LEN),
        )?;
        let next = product(&r, &r)?;
        stream.launch(&turn, each, (&mut p, &r, &next, &residual, LEN))?;
        // A copy, since the next round must find it in the same memory.
        stream.copy(&mut residual, &next)?;
        stream.launch(
            &test,
            LaunchConfig::new(1, 1),
            (&next, ENOUGH, &mut rounds, MOST_ROUNDS, more),
        )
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
    let module = Program::new(include_str!("solver.cu")).build(gpu)?;
    let mut b = stream.zeros::<f64>(LEN)?;

    let (graph, (x, rounds)) = stream.create_graph_builder().parallel(true).capture(|| {
        let (x, rounds) = solve(&stream, &module, &b)?;
        Ok((x, rounds))
    })?;

    for scale in [1.0, 1e-6] {
        let given: Vec<f64> = (0..LEN).map(|i| scale * (i as f64).sqrt().sin()).collect();
        stream.copy(&mut b, &given)?;
        stream.launch_graph(&graph)?;
        let (found, rounds) = (stream.download(&x)?, stream.download(&rounds)?[0]);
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
