//! Adds on one GPU and subtracts on another, from inputs that another library produces on its own streams.

mod other_library;

use anyhow::Result;
use cuspan_core::{Buffer, Context, LaunchConfig, Module, PinnedBuffer, Program, Stream};
use cuspan_examples::{random_floats, two_or_more_gpus, verify};
use other_library::Producer;

const LEN: usize = 50_000;

/// Work that is queued on one GPU.
struct Job {
    name: &'static str,
    stream: Stream,
    inputs: PinnedBuffer<f32>,
    results: Vec<(&'static str, Buffer<f32>)>,
    _module: Module,
}

fn start(context: &Context, name: &'static str, source: &str) -> Result<Job> {
    let gpu = context.device();
    gpu.set_current(Some(context))?;
    let module = Program::new(source).build(gpu)?;
    let stream = gpu.create_stream()?;

    let producer = Producer::new(&stream)?;
    let foreign = gpu.wrap_stream(producer.clone())?;
    let inputs = PinnedBuffer::from_slice(gpu, &random_floats(2 * LEN))?;
    let on_gpu = foreign.zeros::<f32>(2 * LEN)?;
    // SAFETY: the context is current, both hold `2 * LEN` floats, and our stream waits below.
    unsafe { producer.produce(on_gpu.address(), &inputs.read()?)? };
    stream.wait(&foreign)?;

    let (kernel, a, b) = (
        module.kernel(name)?,
        on_gpu.slice(..LEN)?,
        on_gpu.slice(LEN..)?,
    );
    let mut results: Vec<(&str, Buffer<f32>)> = Vec::new();
    for (grid, config) in [
        ("a thread for each element", LaunchConfig::for_len(LEN)),
        ("a smaller grid", LaunchConfig::new(4, 128)),
    ] {
        let mut out = stream.zeros::<f32>(LEN)?;
        // SAFETY: the kernel reads `a` and `b` and writes `out`, all below `n`.
        unsafe { stream.launch(&kernel, config, (a, b, &mut out, LEN))? };
        results.push((grid, out));
    }
    Ok(Job {
        name,
        stream,
        inputs,
        results,
        _module: module,
    })
}

fn finish(job: Job, on_cpu: fn(f32, f32) -> f32) -> Result<()> {
    let inputs = job.inputs.read()?;
    let (a, b) = inputs.split_at(LEN);
    for (grid, out) in &job.results {
        let what = format!("{} on {}, with {grid}", job.name, job.stream.device());
        verify(
            &what,
            &job.stream.download(out)?,
            a.iter().zip(b).map(|(a, b)| on_cpu(*a, *b)),
        )?;
    }
    Ok(())
}

fn main() -> Result<()> {
    let contexts = two_or_more_gpus()?;
    let adding = start(&contexts[0], "add", include_str!("add.cu"))?;
    let subtracting = start(&contexts[1], "subtract", include_str!("subtract.cu"))?;
    finish(adding, |a, b| a + b)?;
    finish(subtracting, |a, b| a - b)
}
