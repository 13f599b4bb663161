//! Loads a safetensors checkpoint, spread over all GPUs, and checksums each tensor there.
//!
//! It takes the path of a file, of a sharded checkpoint's index or of its folder, or makes a small checkpoint of its own.

mod sample;

use std::cmp::Reverse;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use cuspan_core::half::{bf16, f16};
use cuspan_core::{Buffer, FileLoad, Stream, View};
use cuspan_examples::checkpoint::{self, Tensor};
use cuspan_examples::two_or_more_gpus;
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use safetensors::Dtype;

#[cuspan_core::kernels("src/bin/load_weights/checksum.cu")]
// SAFETY: `checksum` reads `bytes` below `n`, and adds to `sum` atomically.
unsafe mod gpu {
    #[threads(n.div_ceil(256))]
    fn checksum(#[len(n)] bytes: &[u8], n: usize, #[len(1)] sum: &mut [u64]);
}

/// A tensor on a GPU. It is loaded as bytes, since the file need not align it, and typed there.
enum Weights {
    Bf16(Buffer<bf16>),
    F16(Buffer<f16>),
    F32(Buffer<f32>),
    Other(Buffer<u8>),
}

impl Weights {
    fn new(bytes: Buffer<u8>, dtype: Dtype) -> Result<Self> {
        Ok(match dtype {
            Dtype::BF16 => Self::Bf16(bytes.into_cast()?),
            Dtype::F16 => Self::F16(bytes.into_cast()?),
            Dtype::F32 => Self::F32(bytes.into_cast()?),
            _ => Self::Other(bytes),
        })
    }

    fn bytes(&self) -> Result<View<'_, u8>> {
        Ok(match self {
            Self::Bf16(weights) => weights.cast(),
            Self::F16(weights) => weights.cast(),
            Self::F32(weights) => weights.cast(),
            Self::Other(weights) => weights.cast(),
        }?)
    }
}

/// For each tensor, the GPU that has the least so far.
fn spread(tensors: &[Tensor], gpus: usize) -> Vec<usize> {
    let mut held: Vec<usize> = vec![0; gpus];
    let place = |tensor: &Tensor| {
        let gpu = (0..gpus).min_by_key(|gpu| held[*gpu]).unwrap_or_default();
        held[gpu] += tensor.bytes;
        gpu
    };
    tensors.iter().map(place).collect()
}

/// One pipeline serves all files and all GPUs.
fn load(tensors: &[Tensor], streams: &[&Stream]) -> Result<Vec<Weights>> {
    let mut buffers: Vec<Buffer<u8>> = tensors
        .iter()
        .zip(streams)
        .map(|(tensor, stream)| stream.zeros(tensor.bytes))
        .collect::<Result<_, _>>()?;
    let mut load = FileLoad::new();
    for (buffer, tensor) in buffers.iter_mut().zip(tensors) {
        load.add(buffer, &tensor.file, tensor.offset);
    }
    let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template(
        "{wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}",
    )?);
    load.run_with_progress(|progress| {
        bar.set_length(progress.total as u64);
        bar.set_position(progress.done as u64);
    })?;
    bar.finish_and_clear();
    for tensor in tensors {
        tensor.check_unchanged()?;
    }
    buffers
        .into_iter()
        .zip(tensors)
        .map(|(bytes, tensor)| Weights::new(bytes, tensor.dtype))
        .collect()
}

fn checksum_on_gpu(bytes: View<'_, u8>, stream: &Stream, kernels: &gpu::Kernels) -> Result<u64> {
    let mut sum = stream.zeros(1)?;
    kernels.checksum(stream, bytes, &mut sum)?;
    Ok(stream.download_element(&sum, 0)?)
}

fn checksum_on_cpu(tensor: &Tensor) -> Result<u64> {
    let (mut file, mut bytes) = (File::open(&tensor.file)?, vec![0u8; tensor.bytes]);
    file.seek(SeekFrom::Start(tensor.offset))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes.iter().zip(1u64..).fold(0, |sum, (byte, position)| {
        sum.wrapping_add(u64::from(*byte) * position)
    }))
}

fn main() -> Result<()> {
    let sample = tempfile::tempdir()?;
    let path: PathBuf = match std::env::args_os().nth(1) {
        Some(path) => path.into(),
        None => sample::write(sample.path()).map(|()| sample.path().into())?,
    };
    let mut tensors = checkpoint::tensors(&path)?;
    tensors.sort_by_key(|tensor| (Reverse(tensor.bytes), tensor.name.clone()));

    let gpus: Vec<Stream> = two_or_more_gpus()?
        .iter()
        .map(|context| context.create_stream())
        .collect::<Result<_, _>>()?;
    let places = spread(&tensors, gpus.len());
    let streams: Vec<&Stream> = places.iter().map(|place| &gpus[*place]).collect();
    let (start, bytes): (Instant, usize) = (
        Instant::now(),
        tensors.iter().map(|tensor| tensor.bytes).sum(),
    );
    let loaded = load(&tensors, &streams)?;
    println!(
        "Loaded {} in {:.1?}.",
        HumanBytes(bytes as u64),
        start.elapsed()
    );

    let mut kernels = Vec::new();
    for stream in &gpus {
        kernels.push(gpu::Kernels::load_in(stream.context())?);
    }
    for ((tensor, weights), place) in tensors.iter().zip(&loaded).zip(places) {
        let (
            Tensor {
                name, dtype, shape, ..
            },
            gpu,
        ) = (tensor, gpus[place].device());
        let sum = checksum_on_gpu(weights.bytes()?, &gpus[place], &kernels[place])?;
        ensure!(
            sum == checksum_on_cpu(tensor)?,
            "{name} has the wrong checksum on {gpu}"
        );
        println!("{name}: {dtype:?} {shape:?} on {gpu}, checksum {sum:016x}");
    }
    println!(
        "All {} tensors, {bytes} bytes, match the CPU's checksums.",
        loaded.len()
    );
    Ok(())
}
