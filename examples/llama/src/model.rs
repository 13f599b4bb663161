//! The forward pass, with the layers spread over the GPUs.

use cuspan_blas::{MatmulOptions, Matrix, MatrixMut, matmul, matmul_new, matmul_with};
use cuspan_core::Result;
use cuspan_core::{Buffer, Context, Stream};
use cuspan_p2p::copy_peer_async;

use crate::cache::{Cache, Shelf};
use crate::config::Config;
use crate::kernels::{Kernels, MOST_ROWS, Step};
use crate::weights::{Checkpoint, EMBEDDING, Layer, Linear, Number};

/// One GPU's layers.
struct Stage<T> {
    kernels: Kernels<T>,
    layers: Vec<Layer<T>>,
}

/// All but the layers is on the first GPU.
pub struct Model<T> {
    stages: Vec<Stage<T>>,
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
        mut cache: Cache<T>,
    ) -> anyhow::Result<Self> {
        let (mut stages, count): (Vec<Stage<T>>, usize) =
            (Vec::new(), gpus.len().min(config.layers));
        for (index, gpu) in gpus[..count].iter().enumerate() {
            let (stream, own) = (
                gpu.create_stream()?,
                index * config.layers / count..(index + 1) * config.layers / count,
            );
            stream.set_name(format!("layers {own:?}"));
            let layers: Vec<Layer<T>> = own
                .map(|layer| checkpoint.layer(layer, config, &stream))
                .collect::<anyhow::Result<_>>()?;
            cache.add_shelf(layers.len(), config, gpu.create_stream()?)?;
            stages.push(Stage {
                kernels: Kernels::new(stream, config, cache.most_pages)?,
                layers,
            });
        }
        let first: Stream = stages[0].kernels.stream.clone();
        let per_token =
            |module: &str| checkpoint.linear(&[(module, config.vocabulary)], config.hidden, &first);
        // As in transformers, a last layer that is stored is used even if the config ties it to the embedding.
        let unembedding = if config.is_tied && checkpoint.find("lm_head").is_err() {
            None
        } else {
            Some(per_token("lm_head")?)
        };
        Ok(Self {
            stages,
            embedding: per_token(EMBEDDING)?,
            last_norm: checkpoint.load(&[("model.norm", vec![config.hidden])], &first)?,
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
        let mut x: Buffer<f32> = first.embed(&self.embedding.weights, rows)?;
        for (stage, shelf) in self.stages.iter().zip(&mut self.cache.shelves) {
            x = stage.forward(bring(x, &stage.kernels.stream)?, shelf)?;
        }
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

impl<T: Number> Stage<T> {
    fn forward(&self, mut x: Buffer<f32>, shelf: &mut Shelf<T>) -> Result<Buffer<f32>> {
        let kernels: &Kernels<T> = &self.kernels;
        for (index, layer) in (0..).zip(&self.layers) {
            let qkv = self.apply(&layer.qkv, &kernels.normalise(&x, &layer.attention_norm)?)?;
            self.add(
                &mut x,
                &layer.attention_out,
                &kernels.attend(qkv, shelf, index)?,
            )?;
            let gate_and_up =
                self.apply(&layer.gate_and_up, &kernels.normalise(&x, &layer.mlp_norm)?)?;
            self.add(&mut x, &layer.down, &kernels.gate(&gate_and_up)?)?;
        }
        Ok(x)
    }

    fn apply(&self, linear: &Linear<T>, input: &Buffer<T>) -> Result<Buffer<f32>> {
        let input = Matrix::row_major(input, input.len() / linear.inputs, linear.inputs)?;
        matmul_new(input, linear.matrix()?, &self.kernels.stream)
    }

    /// `x += linear(input)`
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
            MatmulOptions::default().beta(1.0),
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
