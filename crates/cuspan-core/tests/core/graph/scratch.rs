//! How shared scratch memory grows and shrinks.

use cuspan_core::{Buffer, Graph, GraphScratch, MemoryPool, PoolOptions, Result, Stream};

use cuspan_sim::call_count;

use super::capture_with;
use crate::fixture::Rig;
use crate::harness::{Outcome, anywhere, sim};

tests! {
    batch_sizes_in_any_order_take_less_than_four_times_the_eager_peak: anywhere(),
    temporaries_in_any_order_take_at_most_twice_the_eager_peak: anywhere(),
    large_batches_in_any_order_take_at_most_twice_the_eager_peak: anywhere(),
    rising_temporaries_from_a_pool_with_a_limit_take_less_than_four_times_the_peak: anywhere(),
    a_graph_with_rising_temporaries_and_a_result_is_updated_in_place: anywhere(),
    a_capture_with_temporaries_waits_for_nothing: sim("nvlink:1"),
    a_result_never_shows_a_dropped_buffers_contents: anywhere(),
    scratch_that_no_graph_uses_is_given_back: anywhere(),
}

const UNIT: usize = 256;
const MIB: usize = 1 << 20;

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

/// Temporaries of so many MiB, of which only the last words are used. `alive` of them exist at a time. Each gets
/// twice the value of the one before, and so does the result.
fn pass_on(rig: &Rig, stream: &Stream, sizes: &[usize], alive: usize) -> Result<Buffer<u32>> {
    let mut carried = stream.upload(&[1u32])?;
    let mut temporaries: Vec<Buffer<u32>> = Vec::new();
    for size in sizes {
        if temporaries.len() == alive {
            temporaries.remove(0);
        }
        // SAFETY: only the word that is written is read.
        let mut temporary = unsafe { stream.uninit::<u32>(size * MIB / 4) }?;
        let mut last_word = temporary.slice_mut(size * MIB / 4 - 1..)?;
        rig.scale(stream, &mut last_word, &carried, 2)?;
        stream.copy(&mut carried, &last_word)?;
        temporaries.push(temporary);
    }
    drop(temporaries);
    let mut result = stream.zeros::<u32>(MIB)?;
    stream.copy(&mut result.slice_mut(..1)?, &carried)?;
    Ok(result)
}

/// The numbers from 1 to 31: rising, falling, and scattered in several ways.
fn orders() -> [Vec<usize>; 6] {
    [1, 30, 2, 7, 12, 17].map(|step| (1..=31).map(|nth| (nth * step - 1) % 31 + 1).collect())
}

fn temporaries_in_any_order_take_at_most_twice_the_eager_peak() -> Outcome {
    let rig = Rig::new()?;
    for sizes in orders() {
        for alive in [1, 2, 3] {
            let peak: usize = sizes
                .windows(alive)
                .map(|it| it.iter().sum())
                .max()
                .unwrap();
            let builder = rig.a.create_graph_builder();
            let (graph, result) = builder.capture(|| pass_on(&rig, &rig.a, &sizes, alive))?;
            let taken = rig.gpu.memory_report()?.graph_scratch.bytes / MIB;
            assert!(
                taken <= 2 * peak,
                "{taken} MiB for {peak}, with {alive} of {sizes:?}"
            );
            rig.b.launch_graph(&graph)?;
            assert_eq!(rig.a.download(&result.slice(..1)?)?, [1 << 31]);
            drop((graph, result));
            rig.gpu.sync()?;
            rig.gpu.trim_memory()?;
            assert_eq!(rig.gpu.memory_report()?.graph_scratch.bytes, 0);
        }
    }
    Ok(())
}

fn large_batches_in_any_order_take_at_most_twice_the_eager_peak() -> Outcome {
    let rig = Rig::new()?;
    for batches in orders() {
        let scratch = GraphScratch::new();
        let mut graphs = Vec::new();
        for &batch in &batches {
            let builder = rig.a.create_graph_builder().scratch(&scratch);
            graphs.push(builder.capture(|| {
                let result = pass_on(&rig, &rig.a, &[batch, 2 * batch, batch], 2)?;
                rig.a.duplicate(&result.slice(..1)?)
            })?);
        }
        let taken = scratch.size() / MIB;
        assert!(taken <= 2 * 3 * 31, "{taken} MiB for {batches:?}");
        for (graph, _) in &graphs {
            rig.b.launch_graph(graph)?;
        }
        for (_, result) in &graphs {
            assert_eq!(rig.a.download(result)?, [8]);
        }
    }
    Ok(())
}

fn rising_temporaries_from_a_pool_with_a_limit_take_less_than_four_times_the_peak() -> Outcome {
    let rig = Rig::new()?;
    let pool = MemoryPool::new(rig.gpu, PoolOptions::default().limit(1024 * MIB))?;
    let stream = rig.a.with_memory_resource(pool.clone());
    let sizes: Vec<usize> = (1..=31).collect();
    let (graph, result) = stream
        .create_graph_builder()
        .capture(|| pass_on(&rig, &stream, &sizes, 1))?;
    let used = pool.stats()?.used / MIB;
    assert!((31..4 * 31).contains(&used), "{used} MiB");
    stream.launch_graph(&graph)?;
    assert_eq!(stream.download(&result.slice(..1)?)?, [1 << 31]);
    Ok(())
}

fn a_graph_with_rising_temporaries_and_a_result_is_updated_in_place() -> Outcome {
    let rig = Rig::new()?;
    let sizes: Vec<usize> = (1..=12).collect();
    let work = || pass_on(&rig, &rig.a, &sizes, 1);
    let own = rig.a.create_graph_builder().parallel(true);
    for builder in [own.clone(), own.scratch(&GraphScratch::new())] {
        let (mut graph, _) = builder.capture(work)?;
        for _ in 0..3 {
            let (update, result) = builder.update(&mut graph, work)?;
            assert!(update.is_in_place(), "{update}");
            rig.a.launch_graph(&graph)?;
            assert_eq!(rig.b.download(&result.slice(..1)?)?, [1 << 12]);
        }
    }
    Ok(())
}

fn a_capture_with_temporaries_waits_for_nothing() -> Outcome {
    let rig = Rig::new()?;
    let waits = || {
        [
            "cuStreamSynchronize",
            "cuEventSynchronize",
            "cuCtxSynchronize",
        ]
        .map(call_count)
    };
    let before = waits();
    let sizes: Vec<usize> = (1..=12).collect();
    rig.a
        .create_graph_builder()
        .capture(|| pass_on(&rig, &rig.a, &sizes, 2))?;
    assert_eq!(waits(), before);
    Ok(())
}

fn a_result_never_shows_a_dropped_buffers_contents() -> Outcome {
    let rig = Rig::new()?;
    drop(rig.a.upload(&[77u32; 128])?);
    rig.gpu.sync()?;
    let (_graph, mut result) = rig
        .a
        .create_graph_builder()
        .capture(|| rig.a.zeros::<u32>(128))?;
    rig.add(&rig.b, &mut result, 1)?;
    assert_eq!(rig.b.download(&result)?, [1; 128]);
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
