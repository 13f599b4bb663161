//! One layer of a model over all GPUs: an MLP whose columns are sharded, and then an expert on each GPU.
//!
//! One thread drives all GPUs, with no NCCL, no event and no wait.

use anyhow::Result;
use cuspan_core::{Buffer, Stream};
use cuspan_examples::{two_or_more_gpus, verify};
use cuspan_p2p::{Reduction, Team};

/// The numbers that stand for one token.
const WIDTH: usize = 16;
/// Each rank has this many of the MLP's columns, and routes this many tokens.
const COLUMNS: usize = 24;
const TOKENS: usize = 5;

#[cuspan_core::kernels(source = r#"
    extern "C" __global__ void linear(float* y, const float* x, const float* weights, size_t inputs, size_t outputs,
                                      size_t rows, bool relu) {
        size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
        if (i >= rows * outputs) return;
        float sum = 0;
        for (size_t k = 0; k < inputs; k++) sum += x[i / outputs * inputs + k] * weights[i % outputs * inputs + k];
        y[i] = relu && sum < 0 ? 0 : sum;
    }"#)]
// SAFETY: `linear` stays within these lengths, and writes all of `y`.
unsafe mod gpu {
    #[threads(rows * outputs)]
    fn linear(
        #[len(rows * outputs)] y: Out<f32>,
        #[len(rows * inputs)] x: &[f32],
        #[len(outputs * inputs)] weights: &[f32],
        inputs: usize,
        outputs: usize,
        rows: usize,
        relu: bool,
    );
}

/// What one rank has. Each matrix has a row of weights for each output.
struct Weights<M> {
    up: M,
    down: M,
    expert: M,
}

struct Rank {
    stream: Stream,
    kernels: gpu::Kernels,
    weights: Weights<Buffer<f32>>,
}

impl Rank {
    /// Multiplies each row of `x`, which has `inputs` elements, by the weights.
    fn linear(
        &self,
        x: &Buffer<f32>,
        weights: &Buffer<f32>,
        inputs: usize,
        relu: bool,
    ) -> cuspan_core::Result<Buffer<f32>> {
        let outputs = weights.len() / inputs;
        let rows = x.len() / inputs;
        self.kernels
            .linear(&self.stream, x, weights, inputs, outputs, rows, relu)
    }
}

/// Returns each rank's own tokens after the layer. `experts[rank]` has the expert of each of those, in rising order.
fn forward(
    team: &Team,
    ranks: &[Rank],
    x: &[f32],
    experts: &[Vec<usize>],
) -> cuspan_core::Result<Vec<Buffer<f32>>> {
    // Each rank takes all tokens through its own columns. The sum of the ranks' results is the MLP's.
    let mut sums: Vec<Buffer<f32>> = Vec::new();
    for rank in ranks {
        let x = rank.stream.upload(x)?;
        let hidden = rank.linear(&x, &rank.weights.up, WIDTH, true)?;
        sums.push(rank.linear(&hidden, &rank.weights.down, COLUMNS, false)?);
    }
    team.all_reduce(&mut sums, Reduction::Sum)?;

    // `out[from][to]` elements go to the experts, and `back` is the other way round.
    let mut out = vec![vec![0; ranks.len()]; ranks.len()];
    let mut back = out.clone();
    for (from, experts) in experts.iter().enumerate() {
        for &to in experts {
            out[from][to] += WIDTH;
            back[to][from] += WIDTH;
        }
    }
    let mut own_tokens = Vec::new();
    let mut arrived: Vec<Buffer<f32>> = Vec::new();
    let mut results: Vec<Buffer<f32>> = Vec::new();
    for (index, Rank { stream, .. }) in ranks.iter().enumerate() {
        own_tokens.push(sums[index].slice(index * TOKENS * WIDTH..(index + 1) * TOKENS * WIDTH)?);
        arrived.push(stream.zeros(back[index].iter().sum())?);
        results.push(stream.zeros(TOKENS * WIDTH)?);
    }
    team.all_to_all_uneven(&mut arrived, &own_tokens, &out)?;
    for (rank, tokens) in ranks.iter().zip(&mut arrived) {
        *tokens = rank.linear(tokens, &rank.weights.expert, WIDTH, false)?;
    }
    team.all_to_all_uneven(&mut results, &arrived, &back)?;
    Ok(results)
}

fn main() -> Result<()> {
    let mut ranks: Vec<Rank> = Vec::new();
    let mut on_host: Vec<Weights<Vec<f32>>> = Vec::new();
    // A team has at most 16 ranks.
    for context in two_or_more_gpus()?.iter().take(16) {
        let stream = context.create_stream()?;
        let up = random_integers(COLUMNS * WIDTH);
        let down = random_integers(WIDTH * COLUMNS);
        let expert = random_integers(WIDTH * WIDTH);
        ranks.push(Rank {
            kernels: gpu::Kernels::load_in(context)?,
            weights: Weights {
                up: stream.upload(&up)?,
                down: stream.upload(&down)?,
                expert: stream.upload(&expert)?,
            },
            stream,
        });
        on_host.push(Weights { up, down, expert });
    }
    let team = Team::new(ranks.iter().map(|rank| &rank.stream))?;

    for step in 0..3 {
        let x = random_integers(ranks.len() * TOKENS * WIDTH);
        // A real model has a router choose the experts, and sorts each rank's tokens by them.
        let mut experts = vec![vec![0; TOKENS]; ranks.len()];
        for chosen in &mut experts {
            chosen.fill_with(|| fastrand::usize(..ranks.len()));
            chosen.sort();
        }
        let results = ranks[0]
            .stream
            .graphed(|| forward(&team, &ranks, &x, &experts))?;

        let mut found: Vec<f32> = Vec::new();
        for (rank, result) in ranks.iter().zip(&results) {
            found.extend(rank.stream.download(result)?);
        }
        let mut expected: Vec<f32> = Vec::new();
        for (token, expert) in x.chunks(WIDTH).zip(experts.concat()) {
            expected.extend(on_the_cpu(token, expert, &on_host));
        }
        verify(&format!("step {step}"), &found, expected.into_iter())?;
    }
    Ok(())
}

/// Sums of these are exact, so the GPUs must agree with the CPU to the bit.
fn random_integers(len: usize) -> Vec<f32> {
    (0..len).map(|_| fastrand::i8(-2..=2).into()).collect()
}

fn on_the_cpu(token: &[f32], expert: usize, all: &[Weights<Vec<f32>>]) -> Vec<f32> {
    let linear = |x: &[f32], weights: &[f32]| -> Vec<f32> {
        let dot = |row: &[f32]| row.iter().zip(x).map(|(a, b)| a * b).sum();
        weights.chunks(x.len()).map(dot).collect()
    };
    let mut sums = [0.0; WIDTH];
    for weights in all {
        let hidden: Vec<f32> = linear(token, &weights.up)
            .iter()
            .map(|it| it.max(0.0))
            .collect();
        for (sum, part) in sums.iter_mut().zip(linear(&hidden, &weights.down)) {
            *sum += part;
        }
    }
    linear(&sums, &all[expert].expert)
}
