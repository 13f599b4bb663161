//! The same model on the CPU, written for plainness.

use std::collections::HashMap;

use crate::config::Config;

/// By the name of the module.
pub type Weights = HashMap<String, Vec<f32>>;

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn linear(weights: &[f32], x: &[f32]) -> Vec<f32> {
    weights.chunks(x.len()).map(|row| dot(row, x)).collect()
}

fn normalise(weights: &[f32], x: &[f32], config: &Config) -> Vec<f32> {
    let size: f32 = (dot(x, x) / x.len() as f32 + config.epsilon).sqrt();
    x.iter()
        .zip(weights)
        .map(|(x, weight)| x / size * weight)
        .collect()
}

fn turn(mut heads: Vec<f32>, position: usize, config: &Config) -> Vec<f32> {
    for head in heads.chunks_mut(config.head) {
        let (firsts, seconds) = head.split_at_mut(config.head / 2);
        for ((a, b), frequency) in firsts.iter_mut().zip(seconds).zip(&config.frequencies) {
            let (sine, cosine) = (position as f32 * frequency).sin_cos();
            (*a, *b) = (*a * cosine - *b * sine, *b * cosine + *a * sine);
        }
    }
    heads
}

/// `seen` has the keys and the values of each position so far.
fn attend(queries: &[f32], seen: &[[Vec<f32>; 2]], config: &Config) -> Vec<f32> {
    let mut mixed: Vec<f32> = Vec::new();
    for (head, query) in queries.chunks(config.head).enumerate() {
        let start: usize = head / (config.heads / config.kv_heads) * config.head;
        let weights: Vec<f32> = seen
            .iter()
            .map(|[keys, _]| (dot(query, &keys[start..]) / (config.head as f32).sqrt()).exp())
            .collect();
        let mix = |at: usize| {
            seen.iter()
                .zip(&weights)
                .map(|([_, values], weight)| weight * values[at])
                .sum::<f32>()
        };
        mixed.extend((start..start + config.head).map(|at| mix(at) / weights.iter().sum::<f32>()));
    }
    mixed
}

/// The logits after each token.
pub fn logits(tokens: &[u32], weights: &Weights, config: &Config) -> Vec<Vec<f32>> {
    let mut seen: Vec<Vec<[Vec<f32>; 2]>> = vec![Vec::new(); config.layers];
    let add =
        |x: &mut Vec<f32>, more: Vec<f32>| x.iter_mut().zip(more).for_each(|(x, more)| *x += more);
    let step = |(position, token): (usize, &u32)| {
        let mut x: Vec<f32> = weights["model.embed_tokens"][*token as usize * config.hidden..]
            [..config.hidden]
            .to_vec();
        for (layer, seen) in seen.iter_mut().enumerate() {
            let of = |module: &str| &weights[&format!("model.layers.{layer}.{module}")];
            let normal: Vec<f32> = normalise(of("input_layernorm"), &x, config);
            let [queries, keys, values] = ["q", "k", "v"]
                .map(|which| linear(of(&format!("self_attn.{which}_proj")), &normal));
            seen.push([turn(keys, position, config), values]);
            add(
                &mut x,
                linear(
                    of("self_attn.o_proj"),
                    &attend(&turn(queries, position, config), seen, config),
                ),
            );
            let normal: Vec<f32> = normalise(of("post_attention_layernorm"), &x, config);
            let pairs = linear(of("mlp.gate_proj"), &normal)
                .into_iter()
                .zip(linear(of("mlp.up_proj"), &normal));
            let gated: Vec<f32> = pairs
                .map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up)
                .collect();
            add(&mut x, linear(of("mlp.down_proj"), &gated));
        }
        linear(
            &weights["lm_head"],
            &normalise(&weights["model.norm"], &x, config),
        )
    };
    tokens.iter().enumerate().map(step).collect()
}
