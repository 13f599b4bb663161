//! Continues text with a Llama checkpoint from Hugging Face, on all GPUs. With no arguments, it checks a tiny random model against the CPU.
//!
//! Read it from the top down: `engine` batches requests and runs each step in `graphed`, `model` is the forward pass, `cache` has the pages of keys and
//! values, and `kernels` has the only `unsafe` code. None of them has an event or a wait, since buffers order the streams and the GPUs.

mod cache;
mod check;
mod config;
mod engine;
mod kernels;
mod model;
mod reference;
mod shard;
mod weights;

use std::path::{Path, PathBuf};
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context as _, Result};
use clap::Parser;
use cuspan_core::{Context, Device, bytemuck};
use cuspan_examples::json;
use engine::{Engine, Reply, Request, Settings};
use tokenizers::Tokenizer;

/// Prints the greedy continuation of a prompt. With no arguments, it checks a tiny random model against the CPU.
#[derive(Parser)]
struct Options {
    /// A folder with config.json, tokenizer.json and safetensors files.
    #[arg(long, value_name = "DIR", requires = "prompt")]
    model: Option<PathBuf>,
    /// The text to continue. Give several to have them served together, and printed in order.
    #[arg(
        long,
        value_name = "TEXT",
        requires = "model",
        allow_hyphen_values = true
    )]
    prompt: Vec<String>,
    /// The most tokens to add to each.
    #[arg(long, value_name = "N", default_value_t = 32, requires = "model")]
    tokens: usize,
    /// Let this many milliseconds pass between two prompts, so that requests come and go.
    #[arg(long, value_name = "MS", default_value_t = 0, requires = "model")]
    gap: u64,
    /// Launch each kernel by itself, without graphs.
    #[arg(long, requires = "model")]
    eager: bool,
    /// Give each GPU some heads and columns of every layer, and not some of the layers. It uses at most as many GPUs as the
    /// model has heads of keys.
    #[arg(long, requires = "model")]
    tensor_parallel: bool,
    /// The most tokens that the cache may grow to on the GPUs. Past that, requests are swapped to the host.
    #[arg(long, value_name = "N", default_value_t = 1 << 17, requires = "model")]
    cache_tokens: usize,
    /// Write the logits behind each token to this file, as f32.
    #[arg(long, value_name = "FILE", requires = "model")]
    logits: Option<PathBuf>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    options
        .model
        .as_deref()
        .map_or_else(check::run, |folder| complete(folder, &options))
}

fn complete(folder: &Path, options: &Options) -> Result<()> {
    let mut tokenizer: Tokenizer = json::read(&folder.join("tokenizer.json"))?;
    tokenizer
        .with_padding(None)
        .with_truncation(None)
        .map_err(anyhow::Error::from_boxed)?;
    let encode = |text: &String| {
        Ok(tokenizer
            .encode(text.as_str(), true)
            .map_err(anyhow::Error::from_boxed)?
            .get_ids()
            .to_vec())
    };
    let prompts: Vec<Vec<u32>> = options.prompt.iter().map(encode).collect::<Result<_>>()?;

    Device::new(0)?;
    let gpus: Vec<Context> = Device::all()?
        .into_iter()
        .map(Device::context)
        .collect::<Result<_, _>>()?;
    let engine = Engine::start(
        folder,
        &gpus,
        Settings {
            has_graphs: !options.eager,
            is_tensor_parallel: options.tensor_parallel,
            cache_tokens: options.cache_tokens,
        },
    )?;
    let mut arrivals: Vec<Instant> = Vec::new();
    let mut pending: Vec<Result<Receiver<Reply>>> = Vec::new();
    for prompt in &prompts {
        if !pending.is_empty() {
            thread::sleep(Duration::from_millis(options.gap));
        }
        arrivals.push(Instant::now());
        pending.push(engine.submit(Request {
            prompt: prompt.clone(),
            most_tokens: options.tokens,
            wants_logits: options.logits.is_some(),
        }));
    }
    engine.stop()?;
    let mut answers: Vec<Vec<Reply>> = Vec::new();
    for replies in pending {
        answers.push(replies?.iter().collect());
    }

    for ((prompt, answer), arrival) in prompts.iter().zip(&answers).zip(arrivals) {
        // A tokenizer may drop a space at the start of a text, so the prompt is decoded too.
        let all: Vec<u32> = prompt
            .iter()
            .copied()
            .chain(answer.iter().map(|reply| reply.token))
            .collect();
        let decode = |tokens: &[u32]| {
            tokenizer
                .decode(tokens, true)
                .map_err(anyhow::Error::from_boxed)
        };
        let whole: String = decode(&all)?;
        println!(
            "{}",
            whole
                .strip_prefix(&decode(prompt)?)
                .map_or_else(|| decode(&all[prompt.len()..]), |rest| Ok(rest.into()))?
        );
        report_speed(arrival, answer);
    }
    if let Some(file) = &options.logits {
        let logits: Vec<f32> = answers
            .into_iter()
            .flatten()
            .flat_map(|reply| reply.logits)
            .collect();
        fs::write(file, bytemuck::cast_slice(&logits))
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(())
}

fn report_speed(arrival: Instant, answer: &[Reply]) {
    let [first, .., last] = answer else {
        return;
    };
    let mut gaps: Vec<Duration> = answer
        .windows(2)
        .map(|pair| pair[1].time - pair[0].time)
        .collect();
    gaps.sort();
    let median = 1.0 / gaps[gaps.len() / 2].as_secs_f64();
    let mean = gaps.len() as f64 / (last.time - first.time).as_secs_f64();
    eprintln!(
        "{} tokens: the first after {:.1?}, then a median of {median:.1} tokens a second and a mean of {mean:.1}",
        answer.len(),
        first.time - arrival
    );
}
