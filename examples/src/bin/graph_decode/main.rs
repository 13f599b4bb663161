//! Captures an unchanged forward pass as a graph, and replays it in a decode loop.

use cuspan_core::{Buffer, Device, Kernel, LaunchConfig, Program, Result, Stream};
use cuspan_examples::verify;

const LEN: usize = 1024;
const WEIGHTS: [u32; 6] = [3, 5, 7, 11, 13, 17];

/// Knows nothing of graphs: it allocates a temporary for each layer, and returns the last.
fn forward(stream: &Stream, layer: &Kernel, input: &Buffer<u32>) -> Result<Buffer<u32>> {
    let apply = |x: &Buffer<u32>, weight: u32| {
        // SAFETY: `layer` writes all of `y` and reads `x`, both below `n`.
        unsafe {
            let mut y = stream.uninit::<u32>(LEN)?;
            stream.launch(layer, LaunchConfig::for_len(LEN), (x, &mut y, weight, LEN))?;
            Ok(y)
        }
    };
    WEIGHTS[1..]
        .iter()
        .try_fold(apply(input, WEIGHTS[0])?, |x, weight| apply(&x, *weight))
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
    let layer = Program::new(include_str!("layer.cu"))
        .build(gpu)?
        .kernel("layer")?;
    let mut input = stream.zeros::<u32>(LEN)?;

    let (graph, output) = stream.create_graph_builder().capture(|| {
        let output = forward(&stream, &layer, &input)?;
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
