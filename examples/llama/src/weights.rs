//! Loading a checkpoint's tensors onto the GPUs.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cuspan_blas::{Factor, Matrix};
use cuspan_core::half::{bf16, f16};
use cuspan_core::{AsViewMut, Buffer, FileLoad, Stream};
use cuspan_examples::checkpoint::{self, Tensor};
use cuspan_p2p::{Strided, copy_strided};
use safetensors::Dtype;

use crate::config::Config;
use crate::kernels::F32OrF16OrBf16;
use crate::shard::Shard;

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

/// Some rows of a module's weights, which must have this shape.
pub struct Rows {
    module: String,
    shape: Vec<usize>,
    range: Range<usize>,
}

impl Rows {
    pub fn all(module: &str, shape: &[usize]) -> Self {
        Self {
            module: module.into(),
            shape: shape.into(),
            range: 0..shape[0],
        }
    }

    fn only(self, range: &Range<usize>) -> Self {
        Self {
            range: range.clone(),
            ..self
        }
    }

    fn row_len(&self) -> usize {
        self.shape[1..].iter().product()
    }

    fn len(&self) -> usize {
        self.range.len() * self.row_len()
    }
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

    /// Loads the parts into one buffer, one after another.
    pub fn load<T: Number>(&self, parts: &[Rows], stream: &Stream) -> Result<Buffer<T>> {
        let mut tensors: Vec<&Tensor> = Vec::new();
        for part in parts {
            let tensor @ Tensor {
                name, dtype, shape, ..
            } = self.find(&part.module)?;
            ensure!(
                (*dtype, shape) == (T::DTYPE, &part.shape),
                "{name} is {dtype:?} {shape:?}, not {:?} {:?}",
                T::DTYPE,
                part.shape
            );
            tensors.push(tensor);
        }
        let mut buffer = stream.zeros::<T>(parts.iter().map(Rows::len).sum())?;
        buffer.set_name(&parts[0].module);
        let mut load = FileLoad::new();
        let mut rest = buffer.as_view_mut();
        for (part, tensor) in parts.iter().zip(&tensors) {
            let (target, after) = rest.into_split_at(part.len())?;
            let skipped = part.range.start * part.row_len() * size_of::<T>();
            load.add(target, &tensor.file, tensor.offset + skipped as u64);
            rest = after;
        }
        load.run()?;
        for tensor in tensors {
            tensor.check_unchanged()?;
        }
        Ok(buffer)
    }

    /// Loads some outputs of layers that have the same inputs, as one layer.
    pub fn linear<T: Number>(&self, parts: &[Rows], stream: &Stream) -> Result<Linear<T>> {
        Ok(Linear {
            weights: self.load(parts, stream)?,
            inputs: parts[0].row_len(),
        })
    }

    /// Loads a layer that takes only some of the inputs. Its outputs are then a partial sum.
    fn partial_linear<T: Number>(
        &self,
        rows: Rows,
        inputs: &Range<usize>,
        stream: &Stream,
    ) -> Result<Linear<T>> {
        let whole: Linear<T> = self.linear(&[rows], stream)?;
        if inputs.len() == whole.inputs {
            return Ok(whole);
        }
        let mut weights = stream.zeros(whole.outputs() * inputs.len())?;
        let shape = Strided::new(inputs.len(), whole.outputs()).source_row_pitch(whole.inputs);
        copy_strided(
            &mut weights,
            &whole.weights.slice(inputs.start..)?,
            shape,
            stream,
        )?;
        Ok(Linear {
            weights,
            inputs: inputs.len(),
        })
    }

    /// `config` is that of the whole model.
    pub fn layer<T: Number>(
        &self,
        index: usize,
        config: &Config,
        shard: &Shard,
        stream: &Stream,
    ) -> Result<Layer<T>> {
        let rows = |module: &str, shape: &[usize]| {
            Rows::all(&format!("model.layers.{index}.{module}"), shape)
        };
        let hidden = config.hidden;
        let inner = config.intermediate;
        let qkv = [
            rows("self_attn.q_proj", &[config.query_len(), hidden]).only(&shard.queries),
            rows("self_attn.k_proj", &[config.key_len(), hidden]).only(&shard.keys),
            rows("self_attn.v_proj", &[config.key_len(), hidden]).only(&shard.keys),
        ];
        let attention_out = rows("self_attn.o_proj", &[hidden, config.query_len()]);
        let gate_and_up = [
            rows("mlp.gate_proj", &[inner, hidden]).only(&shard.columns),
            rows("mlp.up_proj", &[inner, hidden]).only(&shard.columns),
        ];
        let down = rows("mlp.down_proj", &[hidden, inner]);
        Ok(Layer {
            attention_norm: self.load(&[rows("input_layernorm", &[hidden])], stream)?,
            qkv: self.linear(&qkv, stream)?,
            attention_out: self.partial_linear(attention_out, &shard.queries, stream)?,
            mlp_norm: self.load(&[rows("post_attention_layernorm", &[hidden])], stream)?,
            gate_and_up: self.linear(&gate_and_up, stream)?,
            down: self.partial_linear(down, &shard.columns, stream)?,
        })
    }
}
