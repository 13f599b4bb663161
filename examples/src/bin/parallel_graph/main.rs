//! Captures the same code on one stream twice: as one chain, and with only the dependencies that its buffers call for.

use std::time::Instant;

use cuspan_core::{Buffer, Device, Result, Stream};
use cuspan_examples::verify;

const WIDTH: usize = 64;
const BRANCHES: u32 = 16;
const LAYERS: u32 = 12;
const REPLAYS: u32 = 20;

#[cuspan_core::kernels("src/bin/parallel_graph/layer.cu")]
// SAFETY: `layer` reads `x` and writes all of `y`, which have an element for each thread of its one block.
unsafe mod gpu {
    #[grid(1)]
    #[block(width)]
    fn layer(#[len(width)] x: &[u32], #[len(width)] y: Out<u32>, weight: u32);
}

/// Knows nothing of graphs or of streams beside this one. Each branch is a chain of layers, with a temporary for each.
fn forward(
    stream: &Stream,
    kernels: &gpu::Kernels,
    input: &Buffer<u32>,
) -> Result<Vec<Buffer<u32>>> {
    let mut outputs = Vec::new();
    for weight in 0..BRANCHES {
        let mut x = kernels.layer(stream, input, weight)?;
        for _ in 1..LAYERS {
            x = kernels.layer(stream, &x, weight)?;
        }
        outputs.push(x);
    }
    Ok(outputs)
}

fn branch_on_cpu(input: &[u32], weight: u32) -> Vec<u32> {
    let layer = |x: Vec<u32>, _| {
        (0..WIDTH)
            .map(|i| x[i].wrapping_mul(weight).wrapping_add(x[(i + 1) % WIDTH]))
            .collect()
    };
    (0..LAYERS).fold(input.to_vec(), layer)
}

fn main() -> anyhow::Result<()> {
    let gpu = Device::new(0)?;
    let stream = gpu.create_stream()?;
    let kernels = gpu::Kernels::load(gpu)?;
    let numbers: Vec<u32> = (0..WIDTH as u32).collect();
    let input = stream.upload(&numbers)?;

    for (name, parallel) in [("serial", false), ("parallel", true)] {
        let (graph, outputs) = stream
            .create_graph_builder()
            .parallel(parallel)
            .capture(|| {
                let outputs = forward(&stream, &kernels, &input)?;
                Ok(outputs)
            })?;

        stream.upload_graph(&graph).and_then(|()| stream.sync())?;
        let start = Instant::now();
        (0..REPLAYS).try_for_each(|_| stream.launch_graph(&graph).and_then(|()| stream.sync()))?;
        let (each, roots) = (
            start.elapsed() / REPLAYS,
            graph
                .nodes()
                .filter(|node| node.dependencies().count() == 0)
                .count(),
        );
        println!(
            "{name}: {} kernels, {roots} of them with nothing to wait for, {each:.1?} a replay on {gpu}",
            graph.nodes().len()
        );

        let found: Vec<Vec<u32>> = outputs
            .iter()
            .map(|output| stream.download(output))
            .collect::<Result<_, _>>()?;
        let expected: Vec<u32> = (0..BRANCHES)
            .flat_map(|weight| branch_on_cpu(&numbers, weight))
            .collect();
        verify(name, &found.concat(), expected.into_iter())?;
    }
    Ok(())
}
