//! What is particular to NVRTC and nvJitLink.

use std::{env, ptr};

use cuspan_sys::nvjitlink::NvJitLink;
use cuspan_sys::nvrtc::{Nvrtc, nvrtcResult};

use crate::harness::{Outcome, host};
use crate::mock::{Mocks, assert_has, with_c_compiler};

tests! {
    the_builtins_beside_nvrtc_are_loaded_for_it: with_c_compiler(),
    an_early_nvjitlink_is_found_by_its_versioned_names: with_c_compiler(),
    the_real_nvrtc_compiles_when_opened_by_path: host().nvrtc(),
}

fn the_builtins_beside_nvrtc_are_loaded_for_it() -> Outcome {
    const OPENS_BY_BARE_NAME: &str = r#"
        #include <dlfcn.h>
        int nvrtcVersion() { return dlopen("libnvrtc-builtins.so.13.99", RTLD_LAZY) ? 0 : 7; }"#;
    let mocks = Mocks::new()?;
    mocks.library("lib/libnvrtc-builtins.so.13.99", "int builtins;")?;
    let nvrtc = mocks.library("lib/libnvrtc.so.13", OPENS_BY_BARE_NAME)?;
    // SAFETY: the test has its process to itself, and no other thread reads the environment.
    unsafe { env::set_var("CUSPAN_LIBNVRTC", nvrtc) };
    // SAFETY: the mock ignores its arguments.
    let code = unsafe { Nvrtc::load()?.nvrtcVersion()?(ptr::null_mut(), ptr::null_mut()) };
    assert_eq!(code, nvrtcResult::NVRTC_SUCCESS);
    Ok(())
}

fn an_early_nvjitlink_is_found_by_its_versioned_names() -> Outcome {
    let mocks = Mocks::new()?;
    let early = mocks.library(
        "libnvJitLink.so.12",
        "int __nvJitLinkCreate_12_0() { return 5; }",
    )?;
    // SAFETY: the test has its process to itself, and no other thread reads the environment.
    unsafe { env::set_var("CUSPAN_LIBNVJITLINK", early) };
    let linker = NvJitLink::load()?;
    // SAFETY: the mock ignores its arguments.
    let status = unsafe { linker.nvJitLinkCreate()?(ptr::null_mut(), 0, ptr::null_mut()) };
    assert_eq!(status.0, 5);
    let missing = linker.nvJitLinkVersion().expect_err("the mock lacks it");
    assert_has(
        &missing.to_string(),
        &["libnvJitLink.so.12 lacks nvJitLinkVersion"],
    );
    Ok(())
}

fn the_real_nvrtc_compiles_when_opened_by_path() -> Outcome {
    let nvrtc = Nvrtc::load()?;
    let source = c"__global__ void grow(float* x) { *x = expf(*x); }";
    let (mut program, mut size) = (ptr::null_mut(), 0);
    // SAFETY: the source ends in a zero, both lists are empty, and the program lives until the last call.
    unsafe {
        nvrtc.nvrtcCreateProgram()?(
            &mut program,
            source.as_ptr(),
            ptr::null(),
            0,
            ptr::null(),
            ptr::null(),
        );
        assert_eq!(
            nvrtc.nvrtcCompileProgram()?(program, 0, ptr::null()),
            nvrtcResult::NVRTC_SUCCESS
        );
        nvrtc.nvrtcGetPTXSize()?(program, &mut size);
        nvrtc.nvrtcDestroyProgram()?(&mut program);
    }
    assert!(size > 100, "the PTX has {size} bytes");
    Ok(())
}
