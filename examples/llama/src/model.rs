//! The forward pass. Either each GPU has some of the layers, or under tensor parallelism each has a
//! [shard](crate::shard) of every layer.

use cuspan_blas::{MatmulOptions, Matrix, MatrixMut, matmul, matmul_new, matmul_with};
use cuspan_core::Result;
use cuspan_core::{Buffer, Context, Stream};
use cuspan_p2p::{Reduction, Team, copy_peer_async};

use crate::cache::{Cache, Shelf};
use crate::config::Config;
use crate::kernels::{Kernels, MOST_ROWS, Step};
use crate::shard::Shard;
use crate::weights::{Checkpoint, EMBEDDING, Layer, Linear, Number, Rows};

/// The most streams that a team takes.
const MOST_RANKS: usize = 16;

/// One GPU's layers.
struct Stage<T> {
    kernels: Kernels<T>,
    layers: Vec<Layer<T>>,
    /// Whether it adds a block's output to the block's input. Of the shards of one layer only the
    /// first does, so that their sum has the input once.
    keeps_input: bool,
}

/// All but the layers is on the first GPU.
pub struct Model<T> {
    stages: Vec<Stage<T>>,
    /// The stages' streams, under tensor parallelism.
    team: Option<Team>,
    embedding: Linear<T>,
    last_norm: Buffer<T>,
    /// `None` if the embedding serves.
    unembedding: Option<Linear<T>>,
    pub cache: Cache<T>,
    /// What a pass leaves, for each of its rows.
    pub logits: Buffer<f32>,
    pub chosen: Buffer<u32>,
}

impl<T: Number> Model<T> {
    pub fn load(
        checkpoint: &Checkpoint,
        config: &Config,
        gpus: &[Context],
        is_tensor_parallel: bool,
        mut cache: Cache<T>,
    ) -> anyhow::Result<Self> {
        let count = gpus.len().min(match is_tensor_parallel {
            true => Shard::most(config).min(MOST_RANKS),
            false => config.layers,
        });
        let mut stages: Vec<Stage<T>> = Vec::new();
        for (index, gpu) in gpus[..count].iter().enumerate() {
            let mut own_layers = 0..config.layers;
            let mut shard = Shard::new(config, 0, 1);
            if is_tensor_parallel {
                shard = Shard::new(config, index, count);
            } else {
                own_layers = index * config.layers / count..(index + 1) * config.layers / count;
            }
            let stream = gpu.create_stream()?;
            stream.set_name(format!(
                "layers {own_layers:?}, columns {:?}",
                shard.columns
            ));
            let mut layers: Vec<Layer<T>> = Vec::new();
            for layer in own_layers {
                layers.push(checkpoint.layer(layer, config, &shard, &stream)?);
            }
            cache.add_shelf(layers.len(), &shard.config, gpu.create_stream()?)?;
            stages.push(Stage {
                kernels: Kernels::new(stream, &shard.config, cache.most_pages)?,
                layers,
                keeps_input: !is_tensor_parallel || index == 0,
            });
        }
        let streams = stages.iter().map(|stage| &stage.kernels.stream);
        let team = match is_tensor_parallel {
            true => Some(Team::new(streams)?),
            false => None,
        };
        let first: Stream = stages[0].kernels.stream.clone();
        let per_token = |module: &str| {
            let rows = Rows::all(module, &[config.vocabulary, config.hidden]);
            checkpoint.linear(&[rows], &first)
        };
        // As in transformers, a last layer that is stored is used even if the config ties it to the embedding.
        let unembedding = if config.is_tied && checkpoint.find("lm_head").is_err() {
            None
        } else {
            Some(per_token("lm_head")?)
        };
        Ok(Self {
            stages,
            team,
            embedding: per_token(EMBEDDING)?,
            last_norm: checkpoint.load(&[Rows::all("model.norm", &[config.hidden])], &first)?,
            unembedding,
            cache,
            logits: first.zeros(MOST_ROWS * config.vocabulary)?,
            chosen: first.zeros(MOST_ROWS)?,
        })
    }

    /// The first GPU's.
    pub fn stream(&self) -> &Stream {
        &self.stages[0].kernels.stream
    }

    pub fn set_step(&mut self, step: &Step) -> anyhow::Result<()> {
        self.stages
            .iter_mut()
            .zip(&self.cache.shelves)
            .try_for_each(|(stage, shelf)| stage.kernels.set_step(step, shelf))
    }

    /// Queues a pass over the step's rows.
    pub fn forward(&mut self, rows: usize) -> Result<()> {
        let first: &Kernels<T> = &self.stages[0].kernels;
        let x: Buffer<f32> = first.embed(&self.embedding.weights, rows)?;
        let shelves = &mut self.cache.shelves;
        let x = match &self.team {
            Some(team) => through_shards(x, &self.stages, shelves, team)?,
            None => through_stages(x, &self.stages, shelves)?,
        };
        let normal: Buffer<T> = first.normalise(&bring(x, &first.stream)?, &self.last_norm)?;
        let last: &Linear<T> = self.unembedding.as_ref().unwrap_or(&self.embedding);
        let logits = self.logits.slice_mut(..rows * last.outputs())?;
        matmul(
            MatrixMut::row_major(logits, rows, last.outputs())?,
            Matrix::row_major(&normal, rows, last.inputs)?,
            last.matrix()?,
            &first.stream,
        )?;
        first.choose(self.chosen.slice_mut(..rows)?, &self.logits)
    }
}

/// The GPUs take turns.
fn through_stages<T: Number>(
    mut x: Buffer<f32>,
    stages: &[Stage<T>],
    shelves: &mut [Shelf<T>],
) -> Result<Buffer<f32>> {
    for (stage, shelf) in stages.iter().zip(shelves) {
        x = bring(x, &stage.kernels.stream)?;
        for layer in 0..stage.layers.len() {
            stage.attention(&mut x, layer, shelf)?;
            stage.mlp(&mut x, layer)?;
        }
    }
    Ok(x)
}

/// The GPUs work at once, each on a copy of `x`. After each block they add their partial results up.
fn through_shards<T: Number>(
    x: Buffer<f32>,
    stages: &[Stage<T>],
    shelves: &mut [Shelf<T>],
    team: &Team,
) -> Result<Buffer<f32>> {
    let len = x.len();
    let mut copies: Vec<Buffer<f32>> = vec![x];
    for stream in &team.streams()[1..] {
        copies.push(stream.zeros(len)?);
    }
    team.broadcast(&mut copies, 0)?;
    for layer in 0..stages[0].layers.len() {
        for (rank, stage) in stages.iter().enumerate() {
            stage.attention(&mut copies[rank], layer, &mut shelves[rank])?;
        }
        team.all_reduce(&mut copies, Reduction::Sum)?;
        for (stage, x) in stages.iter().zip(&mut copies) {
            stage.mlp(x, layer)?;
        }
        team.all_reduce(&mut copies, Reduction::Sum)?;
    }
    Ok(copies.swap_remove(0))
}

impl<T: Number> Stage<T> {
    fn attention(&self, x: &mut Buffer<f32>, index: usize, shelf: &mut Shelf<T>) -> Result<()> {
        let layer = &self.layers[index];
        let normal = self.kernels.normalise(x, &layer.attention_norm)?;
        let qkv = self.apply(&layer.qkv, &normal)?;
        let mixed = self.kernels.attend(qkv, shelf, index as u32)?;
        self.add(x, &layer.attention_out, &mixed)
    }

    fn mlp(&self, x: &mut Buffer<f32>, index: usize) -> Result<()> {
        let layer = &self.layers[index];
        let normal = self.kernels.normalise(x, &layer.mlp_norm)?;
        let gate_and_up = self.apply(&layer.gate_and_up, &normal)?;
        self.add(x, &layer.down, &self.kernels.gate(&gate_and_up)?)
    }

    fn apply(&self, linear: &Linear<T>, input: &Buffer<T>) -> Result<Buffer<f32>> {
        let input = Matrix::row_major(input, input.len() / linear.inputs, linear.inputs)?;
        matmul_new(input, linear.matrix()?, &self.kernels.stream)
    }

    /// `x += linear(input)`, or `x = linear(input)` if it does not keep the input.
    fn add(&self, x: &mut Buffer<f32>, linear: &Linear<T>, input: &Buffer<T>) -> Result<()> {
        let rows: usize = input.len() / linear.inputs;
        let (x, input) = (
            MatrixMut::row_major(x, rows, linear.outputs())?,
            Matrix::row_major(input, rows, linear.inputs)?,
        );
        matmul_with(
            x,
            input,
            linear.matrix()?,
            MatmulOptions::default().beta(if self.keeps_input { 1.0 } else { 0.0 }),
            &self.kernels.stream,
        )
    }
}

/// Moves a buffer to the stream's GPU, unless it is there.
fn bring(x: Buffer<f32>, stream: &Stream) -> Result<Buffer<f32>> {
    if x.context() == stream.context() {
        return Ok(x);
    }
    let mut here = stream.zeros(x.len())?;
    copy_peer_async(&mut here, &x, stream)?;
    Ok(here)
}
