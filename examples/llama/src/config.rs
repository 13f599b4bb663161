//! A model's sizes, from its `config.json`.

use std::f32::consts::TAU;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use cuspan_examples::json;
use serde::Deserialize;

/// The kernels index one row with 32 bits.
const LARGEST: usize = 1 << 24;
const LARGEST_HEAD: usize = 256;

#[derive(Clone)]
pub struct Config {
    pub vocabulary: usize,
    pub hidden: usize,
    pub intermediate: usize,
    pub layers: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head: usize,
    pub epsilon: f32,
    /// How far each pair of a head's elements turns from one position to the next.
    pub frequencies: Vec<f32>,
    /// Whether the embedding serves as the last layer too.
    pub is_tied: bool,
    pub end_tokens: Vec<u32>,
}

/// The fields that are read, by their names in the file.
#[derive(Deserialize)]
struct File {
    model_type: String,
    vocab_size: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    hidden_act: Option<String>,
    attention_bias: Option<bool>,
    mlp_bias: Option<bool>,
    rms_norm_eps: Option<f32>,
    rope_theta: Option<f32>,
    rope_scaling: Option<Rope>,
    rope_parameters: Option<Rope>,
    tie_word_embeddings: Option<bool>,
    eos_token_id: Option<EndTokens>,
}

/// The field that is read from `generation_config.json`.
#[derive(Deserialize)]
struct GenerationFile {
    eos_token_id: Option<EndTokens>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "`eos_token_id` must be a token's number, or a list of such numbers"
)]
enum EndTokens {
    One(u32),
    Several(Vec<u32>),
}

#[derive(Default, Deserialize)]
struct Rope {
    rope_type: Option<String>,
    r#type: Option<String>,
    rope_theta: Option<f32>,
    factor: Option<f32>,
    low_freq_factor: Option<f32>,
    high_freq_factor: Option<f32>,
    original_max_position_embeddings: Option<f32>,
}

impl Config {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join("config.json");
        let mut config = Self::new(json::read(&path)?)
            .with_context(|| format!("cannot use {}", path.display()))?;
        let path = folder.join("generation_config.json");
        if path.exists() {
            let generation: GenerationFile = json::read(&path)?;
            config
                .end_tokens
                .extend(EndTokens::list(generation.eos_token_id));
        }
        Ok(config)
    }

    fn new(file: File) -> Result<Self> {
        ensure!(
            file.model_type == "llama",
            "its `model_type` is {:?}, not \"llama\"",
            file.model_type
        );
        ensure!(
            file.hidden_act.as_deref().is_none_or(|it| it == "silu"),
            "its `hidden_act` is not \"silu\""
        );
        ensure!(
            ![file.attention_bias, file.mlp_bias].contains(&Some(true)),
            "layers with a bias are not supported"
        );
        let (heads, hidden) = (file.num_attention_heads, file.hidden_size);
        let (kv_heads, head) = (
            file.num_key_value_heads.unwrap_or(heads),
            file.head_dim.unwrap_or(hidden / heads.max(1)),
        );
        let sizes = [
            file.vocab_size,
            hidden,
            file.intermediate_size,
            file.num_hidden_layers,
            heads.saturating_mul(head),
            kv_heads,
        ];
        ensure!(
            sizes.iter().all(|size| (1..=LARGEST).contains(size)),
            "each of its sizes must be 1 to {LARGEST}"
        );
        ensure!(
            heads.is_multiple_of(kv_heads),
            "its {heads} heads cannot share {kv_heads} heads of keys and values"
        );
        ensure!(
            head.is_multiple_of(2) && head <= LARGEST_HEAD,
            "a head's size must be even and at most {LARGEST_HEAD}, not {head}"
        );
        let rope: Rope = file
            .rope_scaling
            .or(file.rope_parameters)
            .unwrap_or_default();
        let theta: f32 = rope.rope_theta.or(file.rope_theta).unwrap_or(10_000.0);
        let frequency = |pair: usize| rope.scale(theta.powf(-2.0 * pair as f32 / head as f32));
        Ok(Self {
            vocabulary: file.vocab_size,
            hidden,
            intermediate: file.intermediate_size,
            layers: file.num_hidden_layers,
            heads,
            kv_heads,
            head,
            epsilon: file.rms_norm_eps.unwrap_or(1e-6),
            frequencies: (0..head / 2).map(frequency).collect::<Result<_>>()?,
            is_tied: file.tie_word_embeddings.unwrap_or(false),
            end_tokens: EndTokens::list(file.eos_token_id),
        })
    }

    /// The elements of one token's queries.
    pub fn query_len(&self) -> usize {
        self.heads * self.head
    }

    /// The elements of one token's keys, or of its values, in one layer.
    pub fn key_len(&self) -> usize {
        self.kv_heads * self.head
    }
}

impl EndTokens {
    fn list(field: Option<Self>) -> Vec<u32> {
        match field {
            None => Vec::new(),
            Some(Self::One(token)) => vec![token],
            Some(Self::Several(tokens)) => tokens,
        }
    }
}

impl Rope {
    /// Models with long contexts slow their frequencies down.
    fn scale(&self, frequency: f32) -> Result<f32> {
        let given = |field: Option<f32>| field.context("its scaling of positions lacks a field");
        match self
            .rope_type
            .as_deref()
            .or(self.r#type.as_deref())
            .unwrap_or("default")
        {
            "default" => Ok(frequency),
            "linear" => Ok(frequency / given(self.factor)?),
            "llama3" => {
                let (low, high) = (given(self.low_freq_factor)?, given(self.high_freq_factor)?);
                let turns: f32 = given(self.original_max_position_embeddings)? * frequency / TAU;
                let kept: f32 = ((turns - low) / (high - low)).clamp(0.0, 1.0);
                Ok(frequency * (kept + (1.0 - kept) / given(self.factor)?))
            }
            other => bail!("the `rope_type` {other:?} is not supported"),
        }
    }
}
