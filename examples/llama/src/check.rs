//! Serves a tiny random model to several threads at once, from a cache that is too small for them, and checks every logit.

use std::path::Path;
use std::{fs, thread};

use anyhow::{Result, anyhow, ensure};
use cuspan_core::bytemuck;
use cuspan_core::half::{bf16, f16};
use cuspan_examples::two_or_more_gpus;
use safetensors::tensor::TensorView;
use serde_json::json;

use crate::config::Config;
use crate::engine::{Engine, Reply, Request, Settings, Statistics};
use crate::reference::{self, Weights};
use crate::weights::Number;

/// The lengths of the prompts. The longest takes two steps.
const PROMPTS: [usize; 4] = [30, 1, 14, 66];
const TOKENS: usize = 22;
const CACHE_TOKENS: usize = 96;

pub fn run() -> Result<()> {
    for is_tensor_parallel in [false, true] {
        let settings = |has_graphs: bool| Settings {
            has_graphs,
            is_tensor_parallel,
            cache_tokens: CACHE_TOKENS,
        };
        println!(
            "With the {} shared out:",
            if is_tensor_parallel {
                "heads and columns"
            } else {
                "layers"
            }
        );
        check::<f32>(|value| value, 1e-3, settings(false))?;
        check::<f16>(f16::from_f32, 0.03, settings(true))?;
        check::<bf16>(bf16::from_f32, 0.2, settings(true))?;
    }
    Ok(())
}

fn write_model<T: Number + Into<f32>>(
    folder: &Path,
    round: fn(f32) -> T,
) -> Result<(Config, Weights)> {
    let sizes = json!({
        "model_type": "llama", "vocab_size": 300, "hidden_size": 32, "intermediate_size": 56, "num_hidden_layers": 3,
        "num_attention_heads": 6, "num_key_value_heads": 3, "head_dim": 40,
        // The model stores an `lm_head` all the same. The engine must use it, as transformers does.
        "tie_word_embeddings": true,
    });
    fs::write(folder.join("config.json"), sizes.to_string())?;
    let config = Config::read(folder)?;
    let (hidden, inner, queries, keys) = (
        config.hidden,
        config.intermediate,
        config.query_len(),
        config.key_len(),
    );
    let mut shapes: Vec<(String, Vec<usize>)> = vec![("model.norm".into(), vec![hidden])];
    shapes.extend(
        ["model.embed_tokens", "lm_head"]
            .map(|module| (module.into(), vec![config.vocabulary, hidden])),
    );
    for layer in 0..config.layers {
        let modules = [
            ("input_layernorm", vec![hidden]),
            ("self_attn.q_proj", vec![queries, hidden]),
            ("self_attn.k_proj", vec![keys, hidden]),
            ("self_attn.v_proj", vec![keys, hidden]),
            ("self_attn.o_proj", vec![hidden, queries]),
            ("post_attention_layernorm", vec![hidden]),
            ("mlp.gate_proj", vec![inner, hidden]),
            ("mlp.up_proj", vec![inner, hidden]),
            ("mlp.down_proj", vec![hidden, inner]),
        ];
        shapes.extend(
            modules.map(|(module, shape)| (format!("model.layers.{layer}.{module}"), shape)),
        );
    }
    let mut random = fastrand::Rng::with_seed(1);
    let mut values = |shape: &[usize]| -> Vec<T> {
        let (middle, spread): (f32, f32) = if let [_, inputs] = shape {
            (0.0, 4.0 / (*inputs as f32).sqrt())
        } else {
            (1.0, 0.5)
        };
        (0..shape.iter().product())
            .map(|_| round(middle + spread * (random.f32() - 0.5)))
            .collect()
    };
    let tensors: Vec<Vec<T>> = shapes.iter().map(|(_, shape)| values(shape)).collect();
    let named = || shapes.iter().zip(&tensors);
    let views = named().map(|((module, shape), values)| {
        Ok((
            format!("{module}.weight"),
            TensorView::new(T::DTYPE, shape.clone(), bytemuck::cast_slice(values))?,
        ))
    });
    safetensors::serialize_to_file(
        views.collect::<Result<Vec<_>>>()?,
        None,
        &folder.join("model.safetensors"),
    )?;
    Ok((
        config,
        named()
            .map(|((module, _), values)| {
                (
                    module.clone(),
                    values.iter().map(|it| (*it).into()).collect(),
                )
            })
            .collect(),
    ))
}

fn check<T: Number + Into<f32>>(
    round: fn(f32) -> T,
    tolerance: f32,
    settings: Settings,
) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (config, weights) = write_model(folder.path(), round)?;
    let engine = Engine::start(folder.path(), &two_or_more_gpus()?, settings)?;
    // Gives the largest error of a logit.
    let client = |len: usize| -> Result<f32> {
        let mut tokens: Vec<u32> = (0..len)
            .map(|at| ((at * at + len) % config.vocabulary) as u32)
            .collect();
        let answer: Vec<Reply> = engine
            .submit(Request {
                prompt: tokens.clone(),
                most_tokens: TOKENS,
                wants_logits: true,
            })?
            .iter()
            .collect();
        ensure!(
            answer.len() == TOKENS,
            "an answer has {} tokens",
            answer.len()
        );
        tokens.extend(answer.iter().map(|reply| reply.token));
        let mut errors: Vec<f32> = Vec::new();
        for (Reply { token, logits, .. }, expected) in answer
            .iter()
            .zip(&reference::logits(&tokens, &weights, &config)[len - 1..])
        {
            ensure!(
                logits.len() == expected.len()
                    && logits.iter().all(|it| *it <= logits[*token as usize]),
                "{token} is not the likeliest"
            );
            errors.extend(
                logits
                    .iter()
                    .zip(expected)
                    .map(|(found, expected)| (found - expected).abs()),
            );
        }
        Ok(errors
            .into_iter()
            .max_by(f32::total_cmp)
            .unwrap_or(f32::NAN))
    };
    let errors: Result<Vec<f32>> = thread::scope(|scope| {
        let clients = PROMPTS.map(|len| scope.spawn(move || client(len)));
        clients
            .into_iter()
            .map(|client| {
                client
                    .join()
                    .map_err(|_| anyhow!("a client has panicked"))?
            })
            .collect()
    });
    let Statistics {
        steps,
        graphs,
        swaps,
    } = engine.stop()?;
    let error: f32 = errors?
        .into_iter()
        .max_by(f32::total_cmp)
        .unwrap_or(f32::NAN);
    ensure!(
        error <= tolerance,
        "in {:?}, a logit is off by {error}",
        T::DTYPE
    );
    println!(
        "{:?}: every logit is within {error:.1e} of the CPU's. It took {steps} steps, {graphs} graphs and {swaps} swaps.",
        T::DTYPE
    );
    Ok(())
}
