//! Maps a safetensors file, spreads its tensors over all GPUs, and checksums each one there.
//!
//! It takes the file's path, or makes a small file of its own.

use std::fs::File;
use std::io::Write;
use std::thread;

use anyhow::{Context as _, Result, anyhow, ensure};
use cuspan_core::half::{bf16, f16};
use cuspan_core::{Buffer, Context, LaunchConfig, Program, View};
use cuspan_examples::two_or_more_gpus;
use memmap2::Mmap;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

type Tensor<'a> = (String, TensorView<'a>);

/// A tensor on a GPU. It is uploaded as bytes, since the file need not align it, and typed there.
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

fn sample_file() -> Result<File> {
    let shapes = [
        ("embedding", Dtype::BF16, [2048, 1024]),
        ("attention", Dtype::F16, [512, 512]),
        ("norm", Dtype::F32, [1, 333]),
        ("mask", Dtype::U8, [7, 11]),
        ("empty", Dtype::F32, [0, 4]),
    ];
    let data = shapes.map(|(_, dtype, [rows, columns])| {
        (0..rows * columns * dtype.bitsize() / 8).map(|_| fastrand::u8(..)).collect::<Vec<u8>>()
    });
    let tensors = shapes
        .iter()
        .zip(&data)
        .map(|((name, dtype, shape), data)| Ok((*name, TensorView::new(*dtype, shape.to_vec(), data)?)));
    let mut file = tempfile::tempfile()?;
    file.write_all(&safetensors::serialize(tensors.collect::<Result<Vec<_>>>()?, None)?)?;
    Ok(file)
}

/// Largest first, each to the GPU that has the least so far.
fn shard(mut tensors: Vec<Tensor<'_>>, gpus: usize) -> Vec<Vec<Tensor<'_>>> {
    let mut shards: Vec<(usize, Vec<Tensor<'_>>)> = (0..gpus).map(|_| (0, Vec::new())).collect();
    tensors.sort_by_key(|(name, tensor)| (std::cmp::Reverse(tensor.data().len()), name.clone()));
    for tensor in tensors {
        if let Some((bytes, shard)) = shards.iter_mut().min_by_key(|(bytes, _)| *bytes) {
            *bytes += tensor.1.data().len();
            shard.push(tensor);
        }
    }
    shards.into_iter().map(|(_, shard)| shard).collect()
}

fn checksum_on_cpu(bytes: &[u8]) -> u64 {
    bytes.iter().zip(1u64..).fold(0, |sum, (byte, position)| sum.wrapping_add(u64::from(*byte) * position))
}

/// Loads one GPU's tensors, and checks them there.
fn load(context: &Context, tensors: &[Tensor<'_>]) -> Result<Vec<Weights>> {
    let stream = context.create_stream()?;
    let checksum = Program::new(include_str!("checksum.cu")).build_in(context)?.kernel("checksum")?;
    let weights: Vec<Weights> = tensors
        .iter()
        .map(|(_, tensor)| Weights::new(stream.upload(tensor.data())?, tensor.dtype()))
        .collect::<Result<_>>()?;
    let mut sums = stream.zeros::<u64>(weights.len())?;
    for (tensor, sum) in weights.iter().zip(sums.chunks_mut(1)?) {
        let bytes = tensor.bytes()?;
        // SAFETY: `checksum` reads `bytes` below `n`, and adds to the one element of `sum`.
        unsafe {
            stream.launch(
                &checksum,
                LaunchConfig::for_len(bytes.len().div_ceil(256)),
                (bytes, bytes.len(), sum),
            )?
        };
    }
    for ((name, tensor), sum) in tensors.iter().zip(stream.download(&sums)?) {
        ensure!(
            sum == checksum_on_cpu(tensor.data()),
            "{name} has the wrong checksum on {}",
            stream.device()
        );
        println!(
            "{name}: {:?} {:?} on {}, checksum {sum:016x}",
            tensor.dtype(),
            tensor.shape(),
            stream.device()
        );
    }
    Ok(weights)
}

fn main() -> Result<()> {
    let file = match std::env::args_os().nth(1) {
        Some(path) => File::open(&path).with_context(|| format!("cannot open {}", path.display()))?,
        None => sample_file()?,
    };
    // SAFETY: nothing changes the file while it is mapped.
    let mapped = unsafe { Mmap::map(&file) }.context("cannot map the file")?;
    let tensors = SafeTensors::deserialize(&mapped).context("this is no safetensors file")?.tensors();

    let contexts = two_or_more_gpus()?;
    let shards = shard(tensors, contexts.len());
    let loaded: Vec<Vec<Weights>> = thread::scope(|scope| {
        let loaders: Vec<_> = contexts
            .iter()
            .zip(&shards)
            .map(|(context, shard)| scope.spawn(|| load(context, shard)))
            .collect();
        loaders
            .into_iter()
            .map(|loader| loader.join().map_err(|_| anyhow!("a loader panicked"))?)
            .collect::<Result<_>>()
    })?;
    let bytes: usize = loaded.iter().flatten().map(|tensor| Ok(tensor.bytes()?.len())).sum::<Result<_>>()?;
    println!("All {} tensors, {bytes} bytes, match the CPU's checksums.", loaded.iter().flatten().count());
    Ok(())
}
