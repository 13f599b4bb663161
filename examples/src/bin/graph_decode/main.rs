//! Captures an unchanged forward pass as a graph, and replays it in a decode loop.

use cuspan_core::{Buffer, Device, Result, Stream};
use cuspan_examples::verify;

const LEN: usize = 1024;
const WEIGHTS: [u32; 6] = [3, 5, 7, 11, 13, 17];

#[cuspan_core::kernels("src/bin/graph_decode/layer.cu")]
// SAFETY: `layer` stays below `n`, and writes all of `y`.
unsafe mod gpu {
    #[threads(n)]
    fn layer(#[len(n)] x: &[u32], #[len(n)] y: Out<u32>, weight: u32, n: usize);
}

/// Knows nothing of graphs: it allocates a temporary for each layer, and returns the last.
fn forward(stream: &Stream, kernels: &gpu::Kernels, input: &Buffer<u32>) -> Result<Buffer<u32>> {
    let mut x = kernels.layer(stream, input, WEIGHTS[0])?;
    for weight in &WEIGHTS[1..] {
        x = kernels.layer(stream, &x, *weight)?;
    }
    Ok(x)
}

fn forward_on_cpu(input: Vec<u32>) -> Vec<u32> {
    let layer = |x: Vec<u32>, weight: u32| {
        (0..LEN)
            .map(|i| x[i].wrapping_mul(weight).wrapping_add(x[(i + 1) % LEN]))
            .collect()
    };
    WEIGHTS.into_iter().fold(input, layer)
}

fn main() -> anyhow::Result<()> {
    let gpu = Device::new(0)?;
    let stream = gpu.create_stream()?;
    let kernels = gpu::Kernels::load(gpu)?;
    let mut input = stream.zeros::<u32>(LEN)?;

    let (graph, output) = stream.create_graph_builder().capture(|| {
        let output = forward(&stream, &kernels, &input)?;
        Ok(output)
    })?;

    let mut state: Vec<u32> = (0..LEN as u32).collect();
    for step in 1..=4 {
        stream.copy(&mut input, &state)?;
        stream.launch_graph(&graph)?;
        let next = stream.download(&output)?;
        verify(
            &format!("step {step}"),
            &next,
            forward_on_cpu(state).into_iter(),
        )?;
        state = next;
    }
    Ok(())
}
