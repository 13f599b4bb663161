//! Precompiled headers, with the real NVRTC.
#![cfg(unix)]

use cuspan_core::{PrecompiledHeaders, Program};
use cuspan_sys::nvrtc::Nvrtc;

use super::cache::entries;
use super::fixture::{Folder, assert_stores, program};
use crate::harness::{Outcome, anywhere, host};

tests! {
    headers_are_precompiled_once_and_again_when_they_change: host().nvrtc(),
    a_compiler_that_cannot_precompile_builds_all_the_same: anywhere(),
}

fn headers_are_precompiled_once_and_again_when_they_change() -> Outcome {
    let (folder, headers) = (Folder::new(), PrecompiledHeaders::new());
    let storing = |own: u32, in_memory: u32| {
        let kernel = format!(
            "extern \"C\" __global__ void store(int* out) {{ *out = ON_DISK + IN_MEMORY + {own}; }}"
        );
        program(&format!(
            "#include <cuda_fp16.h>\n#include \"disk.h\"\n#include \"memory.h\"\n{kernel}"
        ))
        .header("memory.h", format!("#define IN_MEMORY {in_memory}"))
        .include_path(folder.path(""))
        .precompiled_headers(&headers)
    };
    let can = usize::from(Nvrtc::load()?.nvrtcGetPCHCreateStatus().is_ok());
    for (on_disk, own, in_memory, made, cached) in [
        (100, 1, 10, 1, 1),
        (100, 2, 10, 1, 2),
        (200, 2, 10, 2, 3),
        (200, 2, 20, 3, 4),
        (100, 1, 10, 3, 4),
    ] {
        folder.write("disk.h", format!("#define ON_DISK {on_disk}\n"));
        assert_stores(&storing(own, in_memory), on_disk + own + in_memory);
        assert_eq!(
            (headers.times_made(), entries().len()),
            (made * can, cached)
        );
    }
    assert_eq!(storing(3, 10).compile()?.log(), "");
    Ok(())
}

fn a_compiler_that_cannot_precompile_builds_all_the_same() -> Outcome {
    let program = Program::new("#include <cuda_fp16.h>\nextern \"C\" __global__ void idle() {}");
    let module = program
        .precompiled_headers(&PrecompiledHeaders::new())
        .build(cuspan_core::Device::new(0)?)?;
    assert_eq!(module.kernel_names()?, ["idle"]);
    Ok(())
}
