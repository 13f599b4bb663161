//! Fills and reads back GPU memory with cuspan-sys alone.

use std::ffi::CStr;
use std::ptr;

use anyhow::{Result, ensure};
use cuspan_sys::driver::{CUcontext, CUdevice, CUdeviceptr, CUresult, Driver};

fn check(code: CUresult) -> Result<()> {
    ensure!(
        code == CUresult::CUDA_SUCCESS,
        "the driver returned {}",
        code.0
    );
    Ok(())
}

fn main() -> Result<()> {
    let cuda = Driver::load()?;
    let (mut device, mut context, mut memory): (CUdevice, CUcontext, CUdeviceptr) =
        (0, ptr::null_mut(), 0);
    let (mut name, mut words) = ([0u8; 256], [0u32; 1000]);
    // SAFETY: every pointer is to a place of the size that is given, and each handle is used only while it is live.
    unsafe {
        check(cuda.cuInit_v2000()?(0))?;
        check(cuda.cuDeviceGet_v2000()?(&mut device, 0))?;
        check(cuda.cuDeviceGetName_v2000()?(
            name.as_mut_ptr().cast(),
            255,
            device,
        ))?;
        check(cuda.cuDevicePrimaryCtxRetain_v7000()?(&mut context, device))?;
        check(cuda.cuCtxSetCurrent_v4000()?(context))?;
        check(cuda.cuMemAlloc_v3020()?(&mut memory, size_of_val(&words)))?;
        check(cuda.cuMemsetD32Async_v3020()?(
            memory,
            42,
            words.len(),
            ptr::null_mut(),
        ))?;
        check(cuda.cuMemcpyDtoH_v3020()?(
            words.as_mut_ptr().cast(),
            memory,
            size_of_val(&words),
        ))?;
        check(cuda.cuMemFree_v3020()?(memory))?;
        check(cuda.cuDevicePrimaryCtxRelease_v11000()?(device))?;
    }
    ensure!(words == [42; 1000], "the memory came back wrong");
    println!(
        "{:?}, through {}: all 1000 words are right",
        CStr::from_bytes_until_nul(&name)?,
        cuda.origin()
    );
    Ok(())
}
