//! Loading a checkpoint's tensors onto the GPUs.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cuspan_blas::{Factor, Matrix};
use cuspan_core::half::{bf16, f16};
use cuspan_core::{AsViewMut, Buffer, FileLoad, Stream};
use cuspan_examples::checkpoint::{self, Tensor};
use safetensors::Dtype;

use crate::config::Config;
use crate::kernels::F32OrF16OrBf16;

pub const EMBEDDING: &str = "model.embed_tokens";

/// A type that a model can be stored and run in.
pub trait Number: Factor<Self, f32> + F32OrF16OrBf16 {
    const DTYPE: Dtype;
}

impl Number for f32 {
    const DTYPE: Dtype = Dtype::F32;
}

impl Number for f16 {
    const DTYPE: Dtype = Dtype::F16;
}

impl Number for bf16 {
    const DTYPE: Dtype = Dtype::BF16;
}

/// A linear layer: a row of weights for each output.
pub struct Linear<T> {
    pub weights: Buffer<T>,
    pub inputs: usize,
}

impl<T: Number> Linear<T> {
    pub fn outputs(&self) -> usize {
        self.weights.len() / self.inputs
    }

    /// What rows of inputs are multiplied by.
    pub fn matrix(&self) -> cuspan_core::Result<Matrix<'_, T>> {
        Matrix::column_major(&self.weights, self.inputs, self.outputs())
    }
}

pub struct Layer<T> {
    pub attention_norm: Buffer<T>,
    /// Queries, keys and values, in one product.
    pub qkv: Linear<T>,
    pub attention_out: Linear<T>,
    pub mlp_norm: Buffer<T>,
    pub gate_and_up: Linear<T>,
    pub down: Linear<T>,
}

pub struct Checkpoint(HashMap<String, Tensor>);

impl Checkpoint {
    pub fn open(folder: &Path) -> Result<Self> {
        // transformers applies an adapter that lies in the model's folder, so leaving it out would give other text.
        let adapter = folder.join("adapter_config.json");
        ensure!(
            !adapter.exists(),
            "{} describes an adapter, which this engine cannot apply: merge it into the weights, or move it away",
            adapter.display()
        );
        Ok(Self(
            checkpoint::tensors(folder)?
                .into_iter()
                .map(|tensor| (tensor.name.clone(), tensor))
                .collect(),
        ))
    }

    pub fn find(&self, module: &str) -> Result<&Tensor> {
        self.0
            .get(&format!("{module}.weight"))
            .with_context(|| format!("the checkpoint has no {module}.weight"))
    }

    /// Loads tensors of these shapes into one buffer, one after another.
    pub fn load<T: Number>(
        &self,
        parts: &[(&str, Vec<usize>)],
        stream: &Stream,
    ) -> Result<Buffer<T>> {
        let find = |(module, wanted): &(&str, Vec<usize>)| {
            let tensor @ Tensor {
                name, dtype, shape, ..
            } = self.find(module)?;
            ensure!(
                (*dtype, shape) == (T::DTYPE, wanted),
                "{name} is {dtype:?} {shape:?}, not {:?} {wanted:?}",
                T::DTYPE
            );
            Ok(tensor)
        };
        let tensors: Vec<&Tensor> = parts.iter().map(find).collect::<Result<_>>()?;
        let mut buffer = stream.zeros::<T>(
            tensors
                .iter()
                .map(|tensor| tensor.bytes / size_of::<T>())
                .sum(),
        )?;
        buffer.set_name(parts[0].0);
        let (mut load, mut rest) = (FileLoad::new(), buffer.as_view_mut());
        for tensor in &tensors {
            let (part, after) = rest.into_split_at(tensor.bytes / size_of::<T>())?;
            load.add(part, &tensor.file, tensor.offset);
            rest = after;
        }
        load.run()?;
        for tensor in tensors {
            tensor.check_unchanged()?;
        }
        Ok(buffer)
    }

    /// Loads layers that have the same inputs as one. Each comes with its number of outputs.
    pub fn linear<T: Number>(
        &self,
        modules: &[(&str, usize)],
        inputs: usize,
        stream: &Stream,
    ) -> Result<Linear<T>> {
        let parts: Vec<(&str, Vec<usize>)> = modules
            .iter()
            .map(|(module, outputs)| (*module, vec![*outputs, inputs]))
            .collect();
        Ok(Linear {
            weights: self.load(&parts, stream)?,
            inputs,
        })
    }

    pub fn layer<T: Number>(
        &self,
        index: usize,
        config: &Config,
        stream: &Stream,
    ) -> Result<Layer<T>> {
        let (hidden, inner, queries, keys) = (
            config.hidden,
            config.intermediate,
            config.query_len(),
            config.key_len(),
        );
        let name = |module: &str| format!("model.layers.{index}.{module}");
        let [q, k, v, o] =
            ["q", "k", "v", "o"].map(|which| name(&format!("self_attn.{which}_proj")));
        let [gate, up, down] =
            ["gate", "up", "down"].map(|which| name(&format!("mlp.{which}_proj")));
        Ok(Layer {
            attention_norm: self.load(&[(&name("input_layernorm"), vec![hidden])], stream)?,
            qkv: self.linear(&[(&q, queries), (&k, keys), (&v, keys)], hidden, stream)?,
            attention_out: self.linear(&[(&o, hidden)], queries, stream)?,
            mlp_norm: self.load(&[(&name("post_attention_layernorm"), vec![hidden])], stream)?,
            gate_and_up: self.linear(&[(&gate, inner), (&up, inner)], hidden, stream)?,
            down: self.linear(&[(&down, hidden)], inner, stream)?,
        })
    }
}
