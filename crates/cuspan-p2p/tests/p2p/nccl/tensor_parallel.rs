//! A layer that is split by columns and then one that is split by rows, against the whole layers on the CPU.

use std::ops::Range;

use cuspan_core::{Buffer, Device, Kernel, LaunchConfig, Program, Result, Stream};
use cuspan_p2p::nccl::{Communicator, Group, Reduction};

use super::ranks::{PATIENCE, on_threads};
use crate::harness::{Outcome, sim};

tests! {
    a_thread_for_each_gpu_runs_the_layers_eagerly_and_in_graphs: sim("nvlink:4"),
    one_thread_runs_the_layers_in_groups: sim("isolated:3"),
}

const WIDTH: usize = 8;
const HIDDEN: usize = 12;
const STEPS: usize = 3;

const SOURCE: &str = r#"
extern "C" __global__ void layer(float* y, const float* weights, const float* x, size_t inputs, float least) {
    float sum = 0;
    for (size_t i = 0; i < inputs; i++) sum += weights[threadIdx.x * inputs + i] * x[i];
    y[threadIdx.x] = fmaxf(sum, least);
}"#;

/// A row of weights for each output. They are small integers, so that every sum is exact in any order.
fn weights(outputs: Range<usize>, inputs: Range<usize>) -> Vec<f32> {
    let weight = |output: usize, input: usize| {
        ((output * 7 + input * input * 3 + output * input) % 5) as f32 - 2.0
    };
    outputs
        .flat_map(|output| inputs.clone().map(move |input| weight(output, input)))
        .collect()
}

fn input() -> Vec<f32> {
    (0..WIDTH).map(|at| at as f32 - 3.0).collect()
}

fn on_the_cpu(steps: usize) -> Vec<f32> {
    let layer = |x: Vec<f32>, outputs: usize, least: f32| -> Vec<f32> {
        let dot = |row: &[f32]| {
            row.iter()
                .zip(&x)
                .map(|(weight, x)| weight * x)
                .sum::<f32>()
                .max(least)
        };
        weights(0..outputs, 0..x.len())
            .chunks(x.len())
            .map(dot)
            .collect()
    };
    let output: Vec<f32> = (0..steps).fold(input(), |x, _| {
        layer(layer(x, HIDDEN, 0.0), WIDTH, f32::MIN)
    });
    assert!(output.iter().any(|value| *value != 0.0));
    output
}

/// One rank's share of the hidden units.
struct Shard {
    stream: Stream,
    layer: Kernel,
    up: Buffer<f32>,
    down: Buffer<f32>,
    x: Buffer<f32>,
}

impl Shard {
    fn new(rank: &Communicator) -> Result<Self> {
        let (stream, share) = (rank.device().create_stream()?, HIDDEN / rank.size());
        let own: Range<usize> = rank.rank() * share..(rank.rank() + 1) * share;
        Ok(Self {
            layer: Program::new(SOURCE).build(rank.device())?.kernel("layer")?,
            up: stream.upload(&weights(own.clone(), 0..WIDTH))?,
            down: stream.upload(&weights(0..WIDTH, own))?,
            x: stream.upload(&input())?,
            stream,
        })
    }

    /// Replaces `x` by this rank's term of the output.
    fn forward(&mut self) -> Result<()> {
        let Self {
            stream,
            layer,
            up,
            down,
            x,
        } = self;
        let share: usize = up.len() / WIDTH;
        let mut hidden: Buffer<f32> = stream.zeros(share)?;
        // SAFETY: there is a thread for each output, and the weights have a row of the inputs' length for each.
        unsafe {
            stream.launch(
                layer,
                LaunchConfig::new(1, share as u32),
                (&mut hidden, &*up, &*x, WIDTH, 0.0f32),
            )?;
            stream.launch(
                layer,
                LaunchConfig::new(1, WIDTH as u32),
                (x, &*down, &hidden, share, f32::MIN),
            )
        }
    }

    fn output(&self, rank: &Communicator) -> Result<Vec<f32>> {
        rank.wait(&self.stream, *PATIENCE)?;
        self.stream.download(&self.x)
    }
}

fn a_thread_for_each_gpu_runs_the_layers_eagerly_and_in_graphs() -> Outcome {
    on_threads(|rank| {
        let mut shard = Shard::new(&rank)?;
        // The reduction has a stream of its own, so only its buffer orders it with the layers.
        let (stream, reducer) = (shard.stream.clone(), rank.device().create_stream()?);
        for _ in 0..STEPS {
            shard.forward()?;
            rank.all_reduce_in_place(&mut shard.x, Reduction::Sum, &reducer)?;
        }
        assert_eq!(shard.output(&rank)?, on_the_cpu(STEPS));

        stream.copy(&mut shard.x, &input())?;
        let (graph, ()) = stream.create_graph_builder().capture(|| {
            shard.forward()?;
            rank.all_reduce_in_place(&mut shard.x, Reduction::Sum, &stream)?;
            Ok(())
        })?;
        (0..STEPS).try_for_each(|_| stream.launch_graph(&graph))?;
        assert_eq!(shard.output(&rank)?, on_the_cpu(STEPS));
        Ok(())
    })
}

fn one_thread_runs_the_layers_in_groups() -> Outcome {
    let ranks = Communicator::for_devices(&Device::all()?, *PATIENCE)?;
    let mut shards: Vec<Shard> = ranks.iter().map(Shard::new).collect::<Result<_>>()?;
    for _ in 0..STEPS {
        shards.iter_mut().try_for_each(Shard::forward)?;
        let mut group = Group::new();
        for (rank, shard) in ranks.iter().zip(&mut shards) {
            group.all_reduce_in_place(rank, &mut shard.x, Reduction::Sum, &shard.stream)?;
        }
        group.submit()?;
    }
    for (rank, shard) in ranks.iter().zip(&shards) {
        assert_eq!(shard.output(rank)?, on_the_cpu(STEPS));
    }
    Ok(())
}
