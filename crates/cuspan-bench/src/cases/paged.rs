//! A decode step on one stream, over a cache that is laid out by block and then by layer.

use anyhow::{Result, ensure};
use cuspan_core::{LaunchConfig, Ranges};

use super::launch::THREADS;
use crate::duel::Duel;
use crate::rig::verify;
use crate::sizes::random_below;
use crate::timing::{Medians, time};

pub const CONTENDERS: &[&str] = &["cuspan", "whole"];
pub const LAYERS: usize = 80;
pub const BLOCKS: usize = 32_768;

/// The words that one layer has in a block.
const PAGE: usize = 16;
/// About how many blocks a step writes.
const WRITTEN_BLOCKS: usize = 64;
const LAYER_MICROS: u64 = 100;

/// Each layer's kernel names its pages of the live blocks, which are half of the cache and differ
/// from step to step. The other contender passes the whole cache.
pub fn step(duel: &Duel<'_>, layers: usize, live_blocks: usize) -> Result<Medians> {
    let kernel = duel.rig.module.kernel("spin")?;
    let config = LaunchConfig::new(1, THREADS);
    let (cache, mut whole_cache) = duel.outputs::<u32>(2 * live_blocks * layers * PAGE)?;
    let first_page = |block: usize| block * layers * PAGE..block * layers * PAGE + PAGE;
    let mut steps: u32 = 0;

    let named = |step: usize| {
        steps += 1;
        let live_block = |pair: usize| 2 * pair + random_below(2, step * live_blocks + pair);
        let read = Ranges::new((0..live_blocks).map(live_block).map(first_page))?;
        let stride = 2 * live_blocks.div_ceil(WRITTEN_BLOCKS);
        let written = Ranges::new((0..2 * live_blocks).step_by(stride).map(first_page))?;
        time(|| {
            for layer in 0..layers {
                let view = cache.slice(layer * PAGE..)?;
                // SAFETY: the kernel changes the view's first word, which is named as written.
                unsafe {
                    let pages = view.unordered().reading(&read)?.writing(&written)?;
                    duel.stream.launch(&kernel, config, (pages, LAYER_MICROS))?;
                }
            }
            Ok(duel.stream.sync()?)
        })
    };
    let whole = |_| {
        time(|| {
            for _ in 0..layers {
                let args = (&mut whole_cache, LAYER_MICROS);
                // SAFETY: the kernel changes the first word.
                unsafe { duel.raw_stream.launch(&kernel, config, args) }?;
            }
            Ok(duel.raw_stream.sync()?)
        })
    };
    let medians = duel.race(named, whole)?;

    let first_block = duel.stream.download(&cache.slice(..layers * PAGE)?)?;
    let counts: Vec<u32> = first_block.into_iter().step_by(PAGE).collect();
    verify(&vec![steps; layers], &[&counts])?;
    let whole_count = duel.stream.download(&whole_cache.slice(..1)?)?;
    ensure!(
        whole_count == [steps * layers as u32],
        "wrong data from whole"
    );
    Ok(medians)
}
