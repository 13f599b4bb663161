use std::ffi::{CStr, c_void};
use std::fs;
use std::ptr::null_mut;

use crate::cuda::{CUjit_option, CUresult, Memory, Module, arg, compile, enter};
use crate::harness::{self, Outcome, anywhere, sim};

const STORE: &str = "extern \"C\" __global__ void store(int* out) { *out = VALUE; }";

tests! {
    headers_and_definitions_reach_the_kernel: anywhere(),
    a_log_keeps_the_line_numbers_of_the_source: anywhere(),
    the_host_compilers_macros_are_not_defined: anywhere(),
    waiting_for_the_grid_needs_its_header_and_sm_90: anywhere(),
    ptx_from_the_compiler_loads: anywhere(),
    what_is_not_modelled_is_refused_by_name: sim("nvlink:1"),
    a_header_of_nvidias_that_the_simulator_lacks_is_refused_by_name: sim("nvlink:1"),
    a_missing_header_of_the_programs_own_is_reported_as_missing: anywhere(),
    ptx_with_its_source_in_a_comment_runs: sim("nvlink:1"),
    an_image_without_source_is_refused_with_the_reason: sim("nvlink:1"),
    a_changed_include_file_is_compiled_again: sim("nvlink:1"),
    cached_kernels_need_no_second_build_and_damaged_ones_are_rebuilt: sim("nvlink:1"),
}

fn stored(image: &[u8]) -> crate::cuda::Result<i32> {
    let out = Memory::new(4)?;
    Module::load(image)?.launch("store", 1, 1, null_mut(), &[arg(&out.0)])?;
    Ok(out.values(1)?[0])
}

fn log(source: &str, options: &[&str]) -> String {
    compile(source, &[], options, &[])
        .err()
        .expect("it does not compile")
        .to_string()
}

fn headers_and_definitions_reach_the_kernel() -> Outcome {
    enter(0)?;
    let headers = [
        (
            "stdint.h",
            "#pragma once\ntypedef int int32_t;\ntypedef unsigned long uintptr_t;",
        ),
        (
            "nested/ten.h",
            "#include <stdint.h>\nconstexpr int32_t TEN = 10;",
        ),
        ("first.h", "#define HUNDRED 100"),
    ];
    let arch = Module::arch_option()?;
    let options = [
        &arch,
        "--std=c++20",
        "-DVALUE=TEN+HUNDRED+ONE",
        "--define-macro=ONE=1",
        "--pre-include=first.h",
    ];
    let source = format!("#include \"nested/ten.h\"\n{STORE}");
    assert_eq!(
        stored(&compile(&source, &headers, &options, &[])?.cubin)?,
        111
    );
    Ok(())
}

fn a_log_keeps_the_line_numbers_of_the_source() -> Outcome {
    let log = log(&format!("\n\n{STORE}"), &[]);
    assert!(
        log.contains("test.cu(3): error") && log.contains("VALUE"),
        "{log}"
    );
    Ok(())
}

fn ptx_from_the_compiler_loads() -> Outcome {
    enter(0)?;
    let compiled = compile(
        STORE,
        &[],
        &["--gpu-architecture=compute_75", "-DVALUE=__CUDA_ARCH__"],
        &[],
    )?;
    assert!(compiled.cubin.is_empty());
    if !harness::simulated()
        && Module::load(&compiled.ptx).is_err_and(|error| error.to_string().ends_with("222"))
    {
        return Err(harness::skip("NVRTC is newer than the driver"));
    }
    assert_eq!(stored(&compiled.ptx)?, 750);
    Ok(())
}

fn a_header_of_nvidias_that_the_simulator_lacks_is_refused_by_name() -> Outcome {
    for header in [
        "curand_kernel.h",
        "cub/block/block_reduce.cuh",
        "thrust/complex.h",
        "mma.h",
        "cuda/barrier",
    ] {
        for operand in [format!("<{header}>"), format!("{header:?}")] {
            let log = log(&format!("\n#include {operand}"), &[]);
            let refusal = format!("test.cu(2): error: the simulator does not have <{header}>");
            assert!(log.contains(&refusal), "{log}");
            assert!(!log.contains("No such file"), "{log}");
        }
    }
    // A program can still ask whether a header is there, and bring its own.
    let asking = "#if __has_include(<mma.h>)\n#error it is there\n#endif";
    compile(asking, &[], &[], &[])?;
    compile("#include <mma.h>", &[("mma.h", "")], &[], &[])?;
    Ok(())
}

fn a_missing_header_of_the_programs_own_is_reported_as_missing() -> Outcome {
    for header in ["mine.h", "cuda_helpers.h", "cube.h"] {
        let log = log(&format!("#include {header:?}"), &[]);
        assert!(
            log.contains(&format!("open source file {header:?}")),
            "{log}"
        );
    }
    Ok(())
}

fn what_is_not_modelled_is_refused_by_name() -> Outcome {
    let cases = [
        ("__global__ void k() { asm(\"exit;\"); }", "asm"),
        (
            "#include <cooperative_groups.h>\n__global__ void k() { cooperative_groups::this_grid().sync(); }",
            "grid_group::sync",
        ),
        (
            "__global__ void k(float* out) { *out = tex1Dfetch<float>(0, 0); }",
            "tex1Dfetch",
        ),
        (
            "__device__ void elsewhere(); __global__ void k() { elsewhere(); }",
            "elsewhere",
        ),
        (
            "__global__ void k() { __shared__ char all[50000]; all[threadIdx.x] = 1; }",
            "too much shared",
        ),
    ];
    for (source, name) in cases {
        assert!(
            log(source, &[]).contains(name),
            "{source}: {}",
            log(source, &[])
        );
    }
    for option in ["--dlink-time-opt", "--optix-ir", "--create-pch=file"] {
        assert!(log("", &[option]).contains(&format!("does not model: {option}")));
    }
    compile(
        "inline __device__ void unused() { asm(\"exit;\"); }",
        &[],
        &[],
        &[],
    )?;
    Ok(())
}

fn ptx_with_its_source_in_a_comment_runs() -> Outcome {
    enter(0)?;
    let source = format!("// #define VALUE 42\n//\n// {STORE}\n");
    let ptx = format!(
        ".version 8.0\n.target sm_50\n// cuspan-source-begin\n{source}// cuspan-source-end\n\0"
    );
    assert_eq!(stored(ptx.as_bytes())?, 42);
    Ok(())
}

fn an_image_without_source_is_refused_with_the_reason() -> Outcome {
    enter(0)?;
    let images = [
        (
            &b".version 8.0\n.target sm_50\n.visible .entry k() { ret; }\n\0"[..],
            CUresult::CUDA_ERROR_INVALID_PTX,
        ),
        (
            b"\x7fELF\x02\x01\x01\x33\x07\0\0\0\0\0\0\0",
            CUresult::CUDA_ERROR_INVALID_IMAGE,
        ),
    ];
    for (image, wanted) in images {
        let mut log = [0u8; 300];
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values = [log.as_mut_ptr().cast(), log.len() as *mut c_void];
        let image = image.as_ptr().cast();
        assert_eq!(
            code!(cuModuleLoadDataEx_v2010(
                &mut null_mut(),
                image,
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr()
            )),
            wanted
        );
        assert!(
            CStr::from_bytes_until_nul(&log)?
                .to_str()?
                .contains("CUDA C++ source")
        );
    }
    Ok(())
}

fn a_changed_include_file_is_compiled_again() -> Outcome {
    enter(0)?;
    let folder = tempfile::tempdir()?;
    let (header, include) = (
        folder.path().join("value.h"),
        format!("-I{}", folder.path().display()),
    );
    for value in [5, 6] {
        fs::write(&header, format!("#define VALUE {value}"))?;
        let compiled = compile(
            &format!("#include <value.h>\n{STORE}"),
            &[],
            &["-arch=sm_90", &include],
            &[],
        )?;
        fs::remove_file(&header)?;
        assert_eq!(stored(&compiled.cubin)?, value);
    }
    Ok(())
}

fn cached_kernels_need_no_second_build_and_damaged_ones_are_rebuilt() -> Outcome {
    enter(0)?;
    if let Some(file) = harness::role() {
        assert_eq!(stored(&fs::read(file)?)?, 8);
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    let (cubin, cache) = (
        folder.path().join("store.cubin"),
        folder.path().join("cache"),
    );
    fs::write(
        &cubin,
        compile(STORE, &[], &["-arch=sm_90", "-DVALUE=8"], &[])?.cubin,
    )?;
    let loads = |with_compiler: bool| {
        let mut child = harness::child(&cubin.to_string_lossy());
        if !with_compiler {
            child.env("PATH", folder.path());
        }
        child
            .env("CUSPAN_SIM_CACHE_DIR", &cache)
            .output()
            .map(|output| output.status.success())
    };
    assert!(!loads(false)? && loads(true)? && loads(false)?);
    for entry in fs::read_dir(&cache)? {
        let file = fs::OpenOptions::new().write(true).open(entry?.path())?;
        file.set_len(file.metadata()?.len() - 100)?;
    }
    assert!(!loads(false)? && loads(true)? && loads(false)?);
    Ok(())
}

fn the_host_compilers_macros_are_not_defined() -> Outcome {
    let source = "#if !defined(__GNUC__) && !defined(__BYTE_ORDER__) && defined(__LP64__)\n#error as under NVRTC\n#endif";
    assert!(log(source, &[]).contains("as under NVRTC"));
    Ok(())
}

fn waiting_for_the_grid_needs_its_header_and_sm_90() -> Outcome {
    let by_name = "__global__ void k() { cudaGridDependencySynchronize(); }";
    assert!(
        log(by_name, &["-arch=sm_90"]).contains("\"cudaGridDependencySynchronize\" is undefined")
    );
    let inline = "__global__ void k() { asm volatile(\"griddepcontrol.wait;\"); }";
    assert!(log(inline, &["-arch=sm_80"]).contains("sm_90"));
    Ok(())
}
