//! Results that are awaited, beside the same results from a blocking download.

use anyhow::{Result, ensure};
use cuspan_core::View;

use super::MIB;
use crate::duel::Duel;
use crate::rig::pattern;
use crate::sizes::Sizes;
use crate::timing::{Medians, time_with_value};

pub const CONTENDERS: &[&str] = &["cuspan", "download"];

/// The mean of a round's downloads. Each new vector is checked and freed off the clock.
pub fn awaited(duel: &Duel<'_>, sizes: Sizes) -> Result<Medians> {
    let stream = &duel.stream;
    let data = pattern(sizes.most() / 4);
    let source = stream.upload(&data)?;
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let calls = sizes.calls_within(512 * MIB);
    let time_round = |round: usize, download: &dyn Fn(View<'_, u32>) -> Result<Vec<u32>>| {
        let mut total: f64 = 0.0;
        for call in round * calls..(round + 1) * calls {
            let len = sizes.words(call);
            let (seconds, found) = time_with_value(|| download(source.slice(..len)?))?;
            ensure!(found == data[..len], "wrong data in a new vector");
            total += seconds;
        }
        Ok(total / calls as f64)
    };
    duel.race(
        |round| {
            time_round(round, &|view| {
                Ok(runtime.block_on(stream.download_async(&view)?)?)
            })
        },
        |round| time_round(round, &|view| Ok(stream.download(&view)?)),
    )
}
