//! How shared scratch memory grows and shrinks.

use cuspan_core::{Buffer, Graph, GraphScratch, MemoryPool, PoolOptions, Result, Stream};

use super::capture_with;
use crate::fixture::Rig;
use crate::harness::{Outcome, anywhere};

tests! {
    batch_sizes_in_any_order_take_less_than_four_times_the_eager_peak: anywhere(),
    scratch_that_no_graph_uses_is_given_back: anywhere(),
}

const UNIT: usize = 256;

/// A chain of layers with these widths, each made from the one before. It gives the first element of the last.
fn forward(rig: &Rig, stream: &Stream, widths: &[usize], batch: usize) -> Result<Buffer<u32>> {
    let mut last = stream.upload(&[batch as u32])?;
    for width in widths {
        let mut next = stream.zeros::<u32>(width * batch * UNIT)?;
        rig.scale(stream, &mut next, &last, 2)?;
        last = next;
    }
    let mut output = stream.zeros::<u32>(1)?;
    stream.copy(&mut output, &last.slice(..1)?).map(|()| output)
}

fn batch_sizes_in_any_order_take_less_than_four_times_the_eager_peak() -> Outcome {
    let rig = Rig::new()?;
    // Each step gives another order of 1 to 32, from its first on.
    let orders = [
        (1, 1),
        (32, 31),
        (31, 1),
        (16, 1),
        (17, 1),
        (9, 1),
        (3, 7),
        (1, 13),
        (2, 17),
        (5, 3),
    ];
    for widths in [
        &[1][..],
        &[1, 1, 1, 1],
        &[1, 4, 1, 4, 1],
        &[1, 2, 4, 8],
        &[8, 4, 2, 1],
        &[3, 1, 5, 2, 7],
    ] {
        let peak = widths
            .windows(2)
            .map(|pair| pair[0] + pair[1])
            .max()
            .unwrap_or(widths[0])
            * 32
            * UNIT
            * 4;
        for (first, step) in orders {
            let (pool, scratch) = (
                MemoryPool::new(rig.gpu, PoolOptions::default())?,
                GraphScratch::new(),
            );
            let (stream, mut graphs) = (
                rig.a.with_memory_resource(pool.clone()),
                Vec::<(Graph, Buffer<u32>, usize)>::new(),
            );
            for batch in (0..32).map(|nth| (first - 1 + nth * step) % 32 + 1) {
                let (graph, output) =
                    stream
                        .create_graph_builder()
                        .scratch(&scratch)
                        .capture(|| {
                            let output = forward(&rig, &stream, widths, batch)?;
                            Ok(output)
                        })?;
                graphs.push((graph, output, batch));
            }
            // Each output has a range of its own.
            let used = pool.stats()?.peak_used - 32 * 512;
            assert!(
                scratch.size().max(used) < 4 * peak && used > 0,
                "{used} bytes for {peak}, with {widths:?} from {first} by {step}"
            );
            graphs
                .iter()
                .step_by(5)
                .try_for_each(|(graph, ..)| rig.b.launch_graph(graph))?;
            for (_, output, batch) in graphs.iter().step_by(5) {
                assert_eq!(rig.a.download(output)?, [(batch << widths.len()) as u32]);
            }
        }
    }
    Ok(())
}

fn scratch_that_no_graph_uses_is_given_back() -> Outcome {
    let (rig, scratch) = (Rig::new()?, GraphScratch::new());
    let pool = MemoryPool::new(rig.gpu, PoolOptions::default())?;
    let stream = rig.a.with_memory_resource(pool.clone());
    let record = |bytes| {
        capture_with(stream.create_graph_builder().scratch(&scratch), || {
            stream.zeros::<u8>(bytes).map(drop)
        })
    };
    let (small, large) = (record(1024)?, record(8192)?);
    let trimmed = || {
        scratch.trim();
        rig.gpu
            .sync()
            .and(pool.stats())
            .map(|stats| (scratch.size(), stats.used))
    };
    assert_eq!(trimmed()?, (9216, 9216));
    stream.launch_graph(&large)?;
    drop(large);
    assert_eq!(trimmed()?, (1024, 1024));
    stream.launch_graph(&small)?;
    drop(small);
    assert_eq!(trimmed()?, (0, 0));
    Ok(())
}
