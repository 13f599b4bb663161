//! `y = x * wᵀ` in bf16, all row-major, as a linear layer has it.

use std::ffi::c_void;
use std::ptr;

use anyhow::{Result, ensure};
use cudarc::cublaslt::{CudaBlasLT, Matmul, MatmulConfig};
use cuspan_blas::{Matrix, MatrixMut, matmul};
use cuspan_core::half::bf16;
use cuspan_core::{Buffer, Stream, View, ViewMut};
use cuspan_sys::cublaslt::{
    CublasLt, PFN_cublasLtMatmul, cublasComputeType_t, cublasLtHandle_t, cublasLtMatmulDesc_t,
    cublasLtMatmulDescAttributes_t as OfProduct, cublasLtMatmulHeuristicResult_t,
    cublasLtMatmulPreference_t, cublasLtMatmulPreferenceAttributes_t as OfPreference,
    cublasLtMatrixLayout_t, cublasStatus_t, cudaDataType,
};

use crate::duel::Duel;
use crate::rig::{Rig, pattern, settled, verify};
use crate::sizes::MOST_CALLS;
use crate::timing::{Medians, race, time, time_each};

const WORKSPACE: usize = 32 << 20;

/// A cuBLASLt call that must succeed.
macro_rules! lt {
    ($name:ident($($argument:expr),*)) => {{
        let status = CublasLt::load()?.$name()?($($argument),*);
        ensure!(status == cublasStatus_t::CUBLAS_STATUS_SUCCESS, "{} gives {status:?}", stringify!($name));
    }};
}

/// A call with all that can be prepared. Its objects last as long as the process.
struct Raw {
    multiply: PFN_cublasLtMatmul,
    handle: cublasLtHandle_t,
    description: cublasLtMatmulDesc_t,
    layouts: [cublasLtMatrixLayout_t; 3],
    best: cublasLtMatmulHeuristicResult_t,
    workspace: Buffer<u8>,
}

impl Raw {
    fn new(rows: usize, side: usize, stream: &Stream) -> Result<Self> {
        let mut raw = Self {
            multiply: CublasLt::load()?.cublasLtMatmul()?,
            handle: ptr::null_mut(),
            description: ptr::null_mut(),
            layouts: [ptr::null_mut(); 3],
            best: Default::default(),
            workspace: settled(stream, WORKSPACE)?,
        };
        let (mut preference, mut found): (cublasLtMatmulPreference_t, i32) = (ptr::null_mut(), 0);
        let (transposed, room): (*const c_void, *const c_void) = (
            ptr::from_ref(&1u32).cast(),
            ptr::from_ref(&WORKSPACE).cast(),
        );
        // SAFETY: each place is valid, and each attribute has its size.
        unsafe {
            lt!(cublasLtCreate(&mut raw.handle));
            lt!(cublasLtMatmulDescCreate(
                &mut raw.description,
                cublasComputeType_t::CUBLAS_COMPUTE_32F,
                cudaDataType::CUDA_R_32F
            ));
            lt!(cublasLtMatmulDescSetAttribute(
                raw.description,
                OfProduct::CUBLASLT_MATMUL_DESC_TRANSA,
                transposed,
                4
            ));
            for (layout, columns) in raw.layouts.iter_mut().zip([side, rows, rows]) {
                lt!(cublasLtMatrixLayoutCreate(
                    layout,
                    cudaDataType::CUDA_R_16BF,
                    side as u64,
                    columns as u64,
                    side as i64
                ));
            }
            lt!(cublasLtMatmulPreferenceCreate(&mut preference));
            lt!(cublasLtMatmulPreferenceSetAttribute(
                preference,
                OfPreference::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                room,
                8
            ));
            let [w, x, y] = raw.layouts;
            lt!(cublasLtMatmulAlgoGetHeuristic(
                raw.handle,
                raw.description,
                w,
                x,
                y,
                y,
                preference,
                1,
                &mut raw.best,
                &mut found
            ));
        }
        ensure!(found == 1, "cuBLASLt has no algorithm");
        Ok(raw)
    }

    /// # Safety
    /// The addresses must be of `w`, `x` and `y`, with no other work on them but reads of the first two.
    unsafe fn run(&self, addresses: [u64; 3], stream: &Stream) -> Result<()> {
        let ([w, x, y], [of_w, of_x, of_y]) = (
            addresses.map(|address| address as *mut c_void),
            self.layouts,
        );
        let [one, zero]: [*const c_void; 2] =
            [&1.0f32, &0.0].map(|scalar| ptr::from_ref(scalar).cast());
        let (room, algorithm) = (self.workspace.address() as *mut c_void, &self.best.algo);
        // SAFETY: the caller's promise.
        let status = unsafe {
            (self.multiply)(
                self.handle,
                self.description,
                one,
                w,
                of_w,
                x,
                of_x,
                zero,
                y,
                of_y,
                y,
                of_y,
                algorithm,
                room,
                WORKSPACE,
                stream.as_raw(),
            )
        };
        ensure!(
            status == cublasStatus_t::CUBLAS_STATUS_SUCCESS,
            "cublasLtMatmul gives {status:?}"
        );
        Ok(())
    }
}

/// -1, 0 and 1, so that sums are exact in any order.
fn numbers(len: usize) -> Vec<bf16> {
    pattern(len)
        .into_iter()
        .map(|word| bf16::from_f32((word.wrapping_mul(word) >> 20) as f32 % 3.0 - 1.0))
        .collect()
}

/// The first row of the product.
fn first_row(x: &[bf16], w: &[bf16], side: usize) -> Vec<bf16> {
    w.chunks(side)
        .map(|row| {
            bf16::from_f32(
                row.iter()
                    .zip(x)
                    .map(|(w, x)| w.to_f32() * x.to_f32())
                    .sum(),
            )
        })
        .collect()
}

fn linear<'a>(
    y: impl Into<ViewMut<'a, bf16>>,
    x: impl Into<View<'a, bf16>>,
    w: &Buffer<bf16>,
    [rows, side]: [usize; 2],
    stream: &Stream,
) -> Result<()> {
    let (x, w) = (
        Matrix::row_major(x, rows, side)?,
        Matrix::row_major(w, side, side)?,
    );
    Ok(matmul(
        MatrixMut::row_major(y, rows, side)?,
        x,
        w.transposed(),
        stream,
    )?)
}

pub fn small(rig: &Rig) -> Result<Medians> {
    const SIDE: usize = 2048;
    const BATCH: u32 = 100;
    let (stream, theirs, x, w) = (
        &rig.stream,
        &rig.cudarc_stream,
        numbers(SIDE),
        numbers(SIDE * SIDE),
    );
    let (our_x, our_w, their_x, their_w) = (
        stream.upload(&x)?,
        stream.upload(&w)?,
        theirs.clone_htod(&x)?,
        theirs.clone_htod(&w)?,
    );
    let (mut y, raw_y, mut their_y) = (
        settled(stream, SIDE)?,
        settled::<bf16>(stream, SIDE)?,
        theirs.alloc_zeros::<bf16>(SIDE)?,
    );
    let (prepared, blas) = (Raw::new(1, SIDE, stream)?, CudaBlasLT::new(theirs.clone())?);
    let (addresses, side) = (
        [our_w.address(), our_x.address(), raw_y.address()],
        SIDE as i64,
    );
    let config = MatmulConfig {
        transa: true,
        transb: false,
        transc: false,
        m: SIDE as u64,
        n: 1,
        k: SIDE as u64,
        alpha: 1.0,
        beta: 0.0,
        lda: side,
        ldb: side,
        ldc: side,
        stride_a: None,
        stride_b: None,
        stride_c: None,
        stride_bias: None,
        batch_size: None,
    };
    let settle = || Ok(stream.sync()?);
    let mut ours = || {
        time_each(
            BATCH,
            || linear(&mut y, &our_x, &our_w, [1, SIDE], stream),
            settle,
        )
    };
    // SAFETY: the buffers have these shapes, and only this writes `raw_y`.
    let mut raw = || time_each(BATCH, || unsafe { prepared.run(addresses, stream) }, settle);
    let mut cudarc = || {
        // SAFETY: the slices have these shapes.
        let multiply =
            || Ok(unsafe { blas.matmul(config, &their_w, &their_x, &mut their_y, None, None) }?);
        time_each(BATCH, multiply, || Ok(theirs.synchronize()?))
    };
    let medians = race(301, &mut [&mut ours, &mut raw, &mut cudarc])?;
    verify(
        &first_row(&x, &w, SIDE),
        &[
            &stream.download(&y)?,
            &stream.download(&raw_y)?,
            &theirs.clone_dtoh(&their_y)?,
        ],
    )?;
    Ok(medians)
}

pub fn large(rig: &Rig) -> Result<Medians> {
    const SIDE: usize = 8192;
    let (stream, data) = (&rig.stream, numbers(SIDE * SIDE));
    let (x, w) = (stream.upload(&data)?, stream.upload(&data)?);
    let (mut y, raw_y, prepared) = (
        settled(stream, data.len())?,
        settled::<bf16>(stream, data.len())?,
        Raw::new(SIDE, SIDE, stream)?,
    );
    let mut ours =
        || time(|| linear(&mut y, &x, &w, [SIDE; 2], stream).and_then(|()| Ok(stream.sync()?)));
    let addresses = [w.address(), x.address(), raw_y.address()];
    // SAFETY: the buffers have these shapes, and only this writes `raw_y`.
    let mut raw =
        || time(|| unsafe { prepared.run(addresses, stream) }.and_then(|()| Ok(stream.sync()?)));
    let medians = race(201, &mut [&mut ours, &mut raw])?;
    let (found, raw_found) = (stream.download(&y)?, stream.download(&raw_y)?);
    verify(
        &first_row(&data, &data, SIDE),
        &[&found[..SIDE], &raw_found[..SIDE]],
    )?;
    verify(&raw_found, &[&found])?;
    Ok(medians)
}

/// A step of 300 small products through `graphed`, whose row count takes turns among eight values.
pub fn step(rig: &Rig) -> Result<Medians> {
    const SIDE: usize = 576;
    const PRODUCTS: usize = 300;
    const ROWS: [usize; 8] = [1, 2, 3, 4, 6, 8, 12, 16];
    let stream = &rig.gpu.create_stream()?;
    let inputs = numbers(16 * SIDE);
    let weights = numbers(SIDE * SIDE);
    let expected = first_row(&inputs, &weights, SIDE);
    let w = stream.upload(&weights)?;
    let mut xs: Vec<Buffer<bf16>> = Vec::new();
    let mut prepared: Vec<Raw> = Vec::new();
    for rows in ROWS {
        xs.push(stream.upload(&inputs[..rows * SIDE])?);
        prepared.push(Raw::new(rows, SIDE, stream)?);
    }
    let outputs = || ROWS.iter().map(|rows| settled::<bf16>(stream, rows * SIDE));
    let mut ys: Vec<Buffer<bf16>> = outputs().collect::<Result<_>>()?;
    let mut raw_ys: Vec<Buffer<bf16>> = outputs().collect::<Result<_>>()?;
    let check_and_clear = |y: &mut Buffer<bf16>| {
        verify(&expected, &[&stream.download(y)?[..SIDE]])?;
        stream.fill(y, bf16::ZERO)?;
        anyhow::Ok(stream.sync()?)
    };

    let mut turns = (0..ROWS.len()).cycle();
    let mut ours = || {
        let turn = turns.next().unwrap_or_default();
        let rows = ROWS[turn];
        let seconds = time(|| {
            stream.graphed(|| {
                for _ in 0..PRODUCTS {
                    let y = MatrixMut::row_major(&mut ys[turn], rows, SIDE)?;
                    let x = Matrix::row_major(&xs[turn], rows, SIDE)?;
                    matmul(
                        y,
                        x,
                        Matrix::row_major(&w, SIDE, SIDE)?.transposed(),
                        stream,
                    )?;
                }
                Ok(())
            })?;
            Ok(stream.sync()?)
        })?;
        check_and_clear(&mut ys[turn]).map(|()| seconds)
    };
    let mut raw_turns = (0..ROWS.len()).cycle();
    let mut raw = || {
        let turn = raw_turns.next().unwrap_or_default();
        let addresses = [w.address(), xs[turn].address(), raw_ys[turn].address()];
        let seconds = time(|| {
            for _ in 0..PRODUCTS {
                // SAFETY: the buffers have these shapes, and only this writes the output.
                unsafe { prepared[turn].run(addresses, stream) }?;
            }
            Ok(stream.sync()?)
        })?;
        check_and_clear(&mut raw_ys[turn]).map(|()| seconds)
    };
    race(201, &mut [&mut ours, &mut raw])
}

/// The host's time for products that take turns among so many row counts, beside products that all
/// have the middle one.
pub fn many_shapes(duel: &Duel<'_>, shapes: usize) -> Result<Medians> {
    const SIDE: usize = 256;
    let inputs = numbers(shapes * SIDE);
    let weights = numbers(SIDE * SIDE);
    let x = duel.stream.upload(&inputs)?;
    let w = duel.stream.upload(&weights)?;
    let (mut y, mut other_y) = duel.outputs::<bf16>(shapes * SIDE)?;
    let multiply = |y: &mut Buffer<bf16>, rows: usize, stream: &Stream| {
        let len = rows * SIDE;
        linear(
            y.slice_mut(..len)?,
            x.slice(..len)?,
            &w,
            [rows, SIDE],
            stream,
        )
    };
    let ours = |call: usize| multiply(&mut y, 1 + call % shapes, &duel.stream);
    let one_shape = |_| multiply(&mut other_y, shapes.div_ceil(2), &duel.raw_stream);
    // The warm-up must meet every shape once.
    let medians = duel.race_on_host(shapes.max(MOST_CALLS), ours, one_shape)?;
    duel.verify(&first_row(&inputs, &weights, SIDE), [&y, &other_y])?;
    Ok(medians)
}
