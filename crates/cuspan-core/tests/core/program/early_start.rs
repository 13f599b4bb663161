//! Which kernels a dependent launch starts early, in each form that code comes in.

use cuspan_core::{Arch, Linker, ObjectCode, ObjectKind, Program, Result};

use crate::harness::{Outcome, host};

tests! {
    only_a_kernel_that_waits_and_has_no_read_only_load_starts_early: host().nvrtc(),
    code_from_bytes_starts_early_only_if_they_tell_that_it_may: host().nvrtc(),
    linked_code_starts_early_only_if_all_that_it_runs_is_known_to_be_safe: host().nvrtc(),
}

const SM_90: Arch = Arch::new(9, 0);
const SM_80: Arch = Arch::new(8, 0);

/// Only the first two kernels may start early.
const KERNELS: &str = r#"
    #define KERNEL extern "C" __global__ void
    #if __CUDA_ARCH__ >= 900
    #define WAIT cudaGridDependencySynchronize()
    #else
    #define WAIT
    #endif
    static __device__ __noinline__ int wait_and_load(const int* x) { WAIT; return *x; }
    static __device__ __noinline__ int load_read_only(const int* x) { return __ldg(x); }
    KERNEL plain(const int* x, int* y) { WAIT; *y = *x; }
    KERNEL waits_in_call(const int* x, int* y) { *y = wait_and_load(x); }
    KERNEL restricted(const int* __restrict__ x, int* __restrict__ y) { WAIT; *y = *x; }
    KERNEL read_only_in_call(const int* x, int* y) { WAIT; *y = load_read_only(x); }
    KERNEL textured(cudaTextureObject_t x, int* y) { WAIT; *y = tex1Dfetch<int>(x, 0); }
    KERNEL indirect(int (*load)(), int* y) { WAIT; *y = load(); }
    KERNEL never_waits(const int* x, int* y) { *y = *x; }"#;
const SAFE: [&str; 2] = ["plain", "waits_in_call"];
const NONE: [&str; 0] = [];

fn early_starters(code: &ObjectCode) -> Vec<&'static str> {
    let others = [
        "restricted",
        "read_only_in_call",
        "textured",
        "indirect",
        "never_waits",
    ];
    SAFE.into_iter()
        .chain(others)
        .filter(|name| code.can_start_early(name))
        .collect()
}

fn compile(arch: Arch, kind: ObjectKind) -> Result<ObjectCode> {
    Program::new(KERNELS).arch(arch).output(kind).compile()
}

fn only_a_kernel_that_waits_and_has_no_read_only_load_starts_early() -> Outcome {
    // The second round comes from the cache.
    for _ in 0..2 {
        for kind in [ObjectKind::Cubin, ObjectKind::Ptx] {
            assert_eq!(early_starters(&compile(SM_90, kind)?), SAFE);
            assert_eq!(early_starters(&compile(SM_80, kind)?), NONE);
        }
    }
    Ok(())
}

fn code_from_bytes_starts_early_only_if_they_tell_that_it_may() -> Outcome {
    let cubin = compile(SM_90, ObjectKind::Cubin)?;
    let ptx = compile(SM_90, ObjectKind::Ptx)?;
    assert_eq!(
        early_starters(&ObjectCode::from_bytes(cubin.to_bytes_with_names())?),
        SAFE
    );
    assert_eq!(
        early_starters(&ObjectCode::from_bytes(ptx.as_bytes())?),
        SAFE
    );
    assert_eq!(
        early_starters(&ObjectCode::from_bytes(cubin.as_bytes())?),
        NONE
    );
    Ok(())
}

fn linked_code_starts_early_only_if_all_that_it_runs_is_known_to_be_safe() -> Outcome {
    let linker = || Linker::new().arch(SM_90);
    for output in [ObjectKind::Cubin, ObjectKind::Ptx] {
        let link = |arch| {
            linker()
                .output(output)
                .input(&compile(arch, ObjectKind::LtoIr)?)
                .link()
        };
        assert_eq!(early_starters(&link(SM_90)?), SAFE);
        assert_eq!(early_starters(&link(SM_80)?), NONE);
    }

    let part = |source: &str| Program::new(source).arch(SM_90).relocatable(true).compile();
    let caller = format!(
        "{KERNELS}\n__device__ int load(const int*);\nKERNEL calls_out(const int* x, int* y) {{ WAIT; *y = load(x); }}"
    );
    let library = "__device__ int load(const int* x) { return __ldg(x); }";
    let linked = linker()
        .input(&part(&caller)?)
        .input(&part(library)?)
        .link()?;
    assert_eq!(early_starters(&linked), SAFE);
    assert!(!linked.can_start_early("calls_out"));
    Ok(())
}
