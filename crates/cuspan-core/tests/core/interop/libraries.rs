//! Real libraries: cudarc, cuBLAS, and one built with nvcc.

use std::process::Command;
use std::sync::Arc;
use std::{fs, mem, thread};

use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
use cudarc::cublas::{CudaBlas, result as cublas};
use cudarc::driver::{CudaContext, CudaStream, DevicePtr, result as cuda};
use cuspan_core::interop::sys::driver::CUstream;
use cuspan_core::interop::{ForeignStream, Scope};
use cuspan_core::{Buffer, Device};

use crate::fixture::{Rig, current_context, second_context};
use crate::harness::{Outcome, gpu, skip};

tests! {
    we_work_on_a_stream_and_a_buffer_of_cudarc: gpu(),
    cudarc_works_on_our_stream_and_our_buffer: gpu(),
    cublas_multiplies_our_buffers: gpu(),
    a_runtime_api_library_is_called_from_a_thread_with_no_context: gpu().tool("nvcc"),
}

struct Cudarc(Arc<CudaStream>);

// SAFETY: cudarc's stream keeps its handle and its context alive.
unsafe impl ForeignStream for Cudarc {
    fn as_raw(&self) -> CUstream {
        self.0.cu_stream().cast()
    }
}

fn we_work_on_a_stream_and_a_buffer_of_cudarc() -> Outcome {
    let (rig, theirs) = (Rig::new()?, CudaContext::new(0)?.new_stream()?);
    let (stream, slice) = (
        rig.gpu.wrap_stream(Cudarc(theirs.clone()))?,
        Arc::new(theirs.clone_htod(&[1u32, 2, 3])?),
    );
    assert_eq!(stream.context(), rig.a.context());
    let address = slice.device_ptr(&theirs).0;
    // SAFETY: the slice keeps its three elements, which were written on this stream.
    let mut adopted = unsafe { Buffer::<u32>::from_raw(address, 3, &stream, slice.clone()) }?;
    rig.add(&rig.a, &mut adopted, 10)?;
    rig.add(&stream, &mut adopted, 100)?;
    assert_eq!(theirs.clone_dtoh(&*slice)?, [111, 112, 113]);
    Ok(())
}

fn cudarc_works_on_our_stream_and_our_buffer() -> Outcome {
    let (rig, theirs) = (Rig::new()?, CudaContext::new(0)?.new_stream()?);
    let (slice, mut ours) = (theirs.clone_htod(&[4u32, 5])?, rig.b.zeros::<u32>(2)?);
    theirs.synchronize()?;
    let mut scope = Scope::new(&rig.a);
    let (to, from) = (scope.write(&mut ours), slice.device_ptr(&theirs).0);
    // SAFETY: the scope has our buffer, and the slice is complete and outlives the download.
    scope.run(|handle| unsafe { cuda::memcpy_dtod_async(to, from, 8, handle.cast()) })??;
    assert_eq!(rig.b.download(&ours)?, [4, 5]);
    Ok(())
}

fn cublas_multiplies_our_buffers() -> Outcome {
    // SAFETY: loading cuBLAS runs only its own set-up.
    if !unsafe { cudarc::cublas::sys::is_culib_present() } {
        return Err(skip("needs cuBLAS"));
    }
    let (rig, blas) = (
        Rig::new()?,
        CudaBlas::new(CudaContext::new(0)?.default_stream())?,
    );
    let (left, right) = (
        rig.b.upload(&[1.0f32, 2.0, 3.0, 4.0])?,
        rig.b.upload(&[5.0f32, 6.0, 7.0, 8.0])?,
    );
    let (mut product, mut scope) = (rig.b.zeros::<f32>(4)?, Scope::new(&rig.a));
    let [a, b, c] = [
        scope.read(&left),
        scope.read(&right),
        scope.write(&mut product),
    ]
    .map(|it| it as *mut f32);
    // SAFETY: the scope has the three matrices, each two by two, on this stream.
    scope.run(|handle| unsafe {
        cublas::set_stream(*blas.handle(), handle.cast())?;
        cublas::sgemm(
            *blas.handle(),
            CUBLAS_OP_N,
            CUBLAS_OP_N,
            2,
            2,
            2,
            &1.0,
            a,
            2,
            b,
            2,
            &0.0,
            c,
            2,
        )
    })??;
    assert_eq!(rig.b.download(&product)?, [23.0, 34.0, 31.0, 46.0]);
    Ok(())
}

fn a_runtime_api_library_is_called_from_a_thread_with_no_context() -> Outcome {
    type Negate = unsafe extern "C" fn(u64, u32, CUstream) -> i32;
    let folder = tempfile::tempdir()?;
    fs::write(
        folder.path().join("negate.cu"),
        include_str!("negate.host.cu"),
    )?;
    let flags = [
        "-shared",
        "-arch=native",
        "-Xcompiler",
        "-fPIC",
        "-o",
        "libnegate.so",
        "negate.cu",
    ];
    assert!(
        Command::new("nvcc")
            .args(flags)
            .current_dir(&folder)
            .status()?
            .success()
    );
    // SAFETY: the library is ours, has this function, and stays loaded.
    let negate: Negate = unsafe {
        *mem::ManuallyDrop::new(libloading::Library::new(
            folder.path().join("libnegate.so"),
        )?)
        .get("negate")?
    };
    for context in [Device::new(0)?.context()?, second_context()?] {
        let (lent, other) = (context.create_stream()?, context.create_stream()?);
        let mut numbers = other.upload(&[1i32, -2])?;
        let call = || {
            let mut scope = Scope::new(&lent);
            let (address, before) = (scope.write(&mut numbers), current_context());
            // SAFETY: the scope has the two numbers, on this stream.
            let code = scope.run(|handle| unsafe { negate(address, 2, handle) });
            assert!(before.is_null() && current_context().is_null());
            code
        };
        assert_eq!(thread::scope(|scope| scope.spawn(call).join().unwrap())?, 0);
        assert_eq!(other.download(&numbers)?, [-1, 2]);
    }
    Ok(())
}
