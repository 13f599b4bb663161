//! Sends one field of each of 32,768 structs to another GPU: as a loop, as a batch, and from a plan.

use std::time::Instant;

use anyhow::Result;
use cuspan_core::{Buffer, Stream};
use cuspan_examples::{two_or_more_gpus, verify};
use cuspan_p2p::{CopyPlan, Piece, copy_batch, copy_peer_async};

const STRUCTS: usize = 32_768;
/// Each struct has this many 4-byte fields, and this one is wanted.
const FIELDS: usize = 16;
const WANTED: usize = 5;

fn main() -> Result<()> {
    let contexts = two_or_more_gpus()?;
    let (near, far) = (contexts[0].create_stream()?, contexts[1].create_stream()?);
    let data: Vec<u32> = std::iter::repeat_with(|| fastrand::u32(..))
        .take(STRUCTS * FIELDS)
        .collect();
    let structs = near.upload(&data)?;

    let attempt = |how: &str, copy: &dyn Fn(&mut Buffer<u32>) -> Result<()>| {
        let mut fields = far.zeros::<u32>(STRUCTS)?;
        let start = Instant::now();
        copy(&mut fields)?;
        let arrived = far.download(&fields)?;
        let what = format!("{how}, {:.2?} to {}", start.elapsed(), far.device());
        verify(
            &what,
            &arrived,
            data.chunks(FIELDS).map(|fields| fields[WANTED]),
        )
    };

    // What the first copies would have to set up is not to be timed.
    cuspan_p2p::prepare([&near, &far])?;

    let streams: Vec<Stream> = (0..10)
        .map(|_| contexts[0].create_stream())
        .collect::<Result<_, _>>()?;
    attempt("a loop over ten streams", &|fields| {
        for ((mut field, whole), stream) in fields
            .chunks_mut(1)?
            .zip(structs.chunks(FIELDS)?)
            .zip(streams.iter().cycle())
        {
            copy_peer_async(&mut field, &whole.slice(WANTED..=WANTED)?, stream)?;
        }
        Ok(())
    })?;

    let pieces: Vec<Piece> = (0..STRUCTS)
        .map(|index| Piece::new(index, index * FIELDS + WANTED, 1))
        .collect();
    attempt("one batch", &|fields| {
        Ok(copy_batch(&mut [fields], &[&structs], &pieces, &near)?)
    })?;

    let plan = CopyPlan::new(&[far.zeros::<u32>(STRUCTS)?], &[&structs], &pieces)?;
    attempt("a plan's first run", &|fields| {
        Ok(plan.run(&mut [fields], &[&structs], &near)?)
    })?;
    attempt("its next run", &|fields| {
        Ok(plan.run(&mut [fields], &[&structs], &near)?)
    })
}
