//! Peers reach a growable buffer as they do pool memory.

use cuspan_core::{GrowableBuffer, LaunchConfig, Program, SleepContents};
use cuspan_p2p::{copy_peer_async, disable_peer_access, enable_peer_access};

use crate::fixture::{ROUTES, two_sides};
use crate::harness::{Outcome, anywhere};

tests! {
    peers_reach_what_was_mapped_before_and_after_their_link: anywhere(),
}

const GRAIN: usize = 1 << 19;

fn peers_reach_what_was_mapped_before_and_after_their_link() -> Outcome {
    let (near, far) = two_sides()?;
    let source = r#"extern "C" __global__ void bump(unsigned* x) { *x += 1; }"#;
    let bump = Program::new(source).build(far.device())?.kernel("bump")?;
    let (mut cache, mut seen) = (
        GrowableBuffer::<u32>::reserve(near.device(), 8 * GRAIN)?,
        far.zeros::<u32>(1)?,
    );
    cache.grow(GRAIN, &near)?;
    for step in 1..=6 {
        match step {
            2 => cache.grow(4 * GRAIN, &near)?,
            3 => cache.shrink(2 * GRAIN)?,
            4 => cache
                .sleep(SleepContents::Keep)
                .and_then(|()| cache.wake())?,
            5 => disable_peer_access(far.device(), near.device())
                .and_then(|()| cache.grow(5 * GRAIN, &near))?,
            _ => {}
        }
        enable_peer_access(far.device(), near.device())?;
        let len = cache.len();
        let mut last = cache.slice_mut(len - 1..)?;
        near.fill(&mut last, 10 * step)?;
        // SAFETY: the one thread changes the one element.
        unsafe { far.launch(&bump, LaunchConfig::new(1, 1), (&mut last,))? };
        copy_peer_async(&mut seen, &last, ROUTES[step as usize % 2].on(&far))?;
        assert_eq!(far.download(&seen)?, [10 * step + 1]);
    }
    Ok(())
}
