//! Lends buffers to cudarc's cuRAND, cuBLAS, cuFFT and cuDNN, each on a stream of its own and with no events, and borrows a slice back.

use anyhow::{Result, ensure};
use cudarc::cublas::sys::cublasOperation_t;
use cudarc::cublas::{CudaBlas, Gemv, GemvConfig};
use cudarc::cudnn::sys::{cudnnActivationMode_t, cudnnNanPropagation_t, cudnnTensorFormat_t};
use cudarc::cudnn::{ActivationForward, Cudnn};
use cudarc::cufft::CudaFft;
use cudarc::cufft::sys::{cufftType, float2};
use cudarc::curand::CudaRng;
use cudarc::driver::CudaContext;
use cuspan_core::{Buffer, Device};
use cuspan_cudarc::{Bridge, borrow_mut};
use cuspan_examples::{is_simulated, skip, verify};

const SIDE: usize = 256;

fn random(len: usize, bridge: &Bridge) -> Result<Buffer<f32>> {
    let (generator, mut numbers) = (
        CudaRng::new(7, bridge.cudarc().clone())?,
        bridge.stream().zeros::<f32>(len)?,
    );
    bridge.lend(&mut numbers, |mut numbers| {
        generator.fill_with_normal(&mut numbers, 0.0, 1.0)
    })??;
    Ok(numbers)
}

/// The matrix times its own first row.
fn multiply(matrix: &Buffer<f32>, bridge: &Bridge) -> Result<Buffer<f32>> {
    let (blas, mut y, side) = (
        CudaBlas::new(bridge.cudarc().clone())?,
        bridge.stream().zeros::<f32>(SIDE)?,
        SIDE as i32,
    );
    let config = GemvConfig {
        trans: cublasOperation_t::CUBLAS_OP_T,
        m: side,
        n: side,
        alpha: 1.0,
        lda: side,
        incx: 1,
        beta: 0.0,
        incy: 1,
    };
    bridge.lend(
        (matrix, matrix.slice(..SIDE)?, &mut y),
        // SAFETY: the three have the sizes in `config`.
        |(a, x, mut y)| unsafe { blas.gemv(config, &a, &x, &mut y) },
    )??;
    Ok(y)
}

fn rectify(x: &Buffer<f32>, bridge: &Bridge) -> Result<Buffer<f32>> {
    let (cudnn, mut y) = (
        Cudnn::new(bridge.cudarc().clone())?,
        bridge.stream().zeros::<f32>(SIDE)?,
    );
    let shape = cudnn.create_4d_tensor::<f32>(
        cudnnTensorFormat_t::CUDNN_TENSOR_NCHW,
        [1, 1, 1, SIDE as i32],
    )?;
    let relu = cudnn.create_activation::<f32>(
        cudnnActivationMode_t::CUDNN_ACTIVATION_RELU,
        cudnnNanPropagation_t::CUDNN_PROPAGATE_NAN,
        0.0,
    )?;
    let forward = ActivationForward {
        act: &relu,
        x: &shape,
        y: &shape,
    };
    // SAFETY: both have that shape.
    bridge.lend((x, &mut y), |(x, mut y)| unsafe {
        forward.launch((1.0, 0.0), &x, &mut y)
    })??;
    Ok(y)
}

fn transform(signal: &Buffer<f32>, plan: &CudaFft, bridge: &Bridge) -> Result<Buffer<[f32; 2]>> {
    let mut spectrum = bridge.stream().zeros::<[f32; 2]>(SIDE / 2 + 1)?;
    bridge.lend((signal, &mut spectrum), |(signal, spectrum)| {
        // SAFETY: any two floats are a `float2`.
        anyhow::Ok(plan.exec_r2c(&signal, &mut unsafe { spectrum.cast::<float2>() }?)?)
    })??;
    Ok(spectrum)
}

fn main() -> Result<()> {
    let gpu = Device::new(0)?;
    if is_simulated(gpu) {
        skip("NVIDIA's libraries need a real GPU");
    }
    // SAFETY: these load NVIDIA's libraries, without which cudarc would panic.
    let found = unsafe {
        use cudarc::{cublas, cudnn, cufft, curand};
        [
            curand::sys::is_culib_present(),
            cublas::sys::is_culib_present(),
            cudnn::sys::is_culib_present(),
            cufft::sys::is_culib_present(),
        ]
    };
    if let Some((missing, _)) = ["cuRAND", "cuBLAS", "cuDNN", "cuFFT"]
        .into_iter()
        .zip(found)
        .find(|(_, found)| !found)
    {
        skip(format!("{missing} is not on the loader's path"));
    }
    // SAFETY: nothing is captured, and cudarc uses only what is lent.
    let bridge = |_| unsafe { Bridge::new(&gpu.create_stream()?) };
    let bridges: Vec<Bridge> = (0..4).map(bridge).collect::<Result<_, _>>()?;
    let plan = CudaFft::plan_1d(
        SIDE as i32,
        cufftType::CUFFT_R2C,
        1,
        bridges[3].cudarc().clone(),
    )?;

    let matrix = random(SIDE * SIDE, &bridges[0])?;
    let signal = rectify(&multiply(&matrix, &bridges[1])?, &bridges[2])?;
    let spectrum = transform(&signal, &plan, &bridges[3])?;

    let stream = gpu.create_stream()?;
    let (matrix, spectrum) = (stream.download(&matrix)?, stream.download(&spectrum)?);
    let dot = |row: &[f32]| row.iter().zip(&matrix).map(|(a, x)| a * x).sum::<f32>();
    let (found, sum): (f32, f32) = (
        spectrum[0][0],
        matrix.chunks(SIDE).map(|row| dot(row).max(0.0)).sum(),
    );
    ensure!(
        sum > 0.0 && (found - sum).abs() < 1e-4 * sum,
        "the spectrum starts with {found}, and the signal's sum is {sum}"
    );
    println!("The spectrum starts with {found}, and the CPU's sum of the signal is {sum}.");

    // A program on cudarc or candle has streams and slices of its own.
    let theirs = CudaContext::new(0)?.per_thread_stream();
    let mut slice = cuspan_cudarc::upload(&stream, &theirs, &matrix)?;
    borrow_mut(&stream, &mut slice, |mut view| {
        stream.fill(&mut view.slice_mut(..SIDE)?, 0.0)
    })?;
    let expected = matrix
        .iter()
        .enumerate()
        .map(|(at, value)| if at < SIDE { 0.0 } else { *value });
    verify("cudarc's slice", &theirs.clone_dtoh(&slice)?, expected)
}
