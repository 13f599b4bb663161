//! Launches that may start before the one before them has ended.

use cuspan_core::{Arch, Device, LaunchConfig, Linker, Module, ObjectCode, ObjectKind, Program};

use crate::harness::{Outcome, anywhere, gpu, host};

tests! {
    a_chain_of_dependent_launches_gives_the_serial_result: anywhere(),
    a_dependent_kernel_never_reads_stale_restricted_inputs: anywhere(),
    linked_code_for_an_older_gpu_never_reads_stale_inputs: gpu(),
    the_runtimes_functions_for_dependent_launch_compile_for_every_gpu: host().nvrtc(),
}

/// It lets the next one start at once, and takes its time. Code for older GPUs has no wait, so it must not start early.
const SOURCE: &str = r#"
extern "C" __global__ void step(volatile unsigned* x, unsigned amount) {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
    unsigned before = *x;
    for (long long start = clock64(); clock64() - start < 20000;) {}
    *x = 3 * before + amount;
}"#;

fn a_chain_of_dependent_launches_gives_the_serial_result() -> Outcome {
    let gpu = Device::new(0)?;
    let stream = gpu.create_stream()?;
    let config = LaunchConfig::new(1, 1).dependent(true).priority(-1);
    for (arch, options) in [gpu.arch(), Arch::new(7, 5)]
        .into_iter()
        .flat_map(|it| [None, Some(false), Some(true)].map(|how| (it, how)))
    {
        let code = Program::new(SOURCE)
            .arch(arch)
            .output(cuspan_core::ObjectKind::Ptx)
            .compile()?;
        let (step, mut x) = (
            Module::load(&code, gpu)?.kernel("step")?,
            stream.upload(&[9u32])?,
        );
        let mut work = || {
            stream.fill(&mut x, 1)?;
            (0..50)
                // SAFETY: `step` touches the one element, after it has waited.
                .try_for_each(|amount| unsafe { stream.launch(&step, config, (&mut x, amount)) })?;
            Ok(())
        };
        match options {
            Some(parallel) => {
                let (graph, ()) = stream
                    .create_graph_builder()
                    .parallel(parallel)
                    .capture(work)?;
                stream.launch_graph(&graph)?;
            }
            None => work()?,
        }
        assert_eq!(
            stream.download(&x)?,
            [(0..50).fold(1u32, |x, amount| x.wrapping_mul(3).wrapping_add(amount))]
        );
    }
    Ok(())
}

/// `write` lets the next kernel start at once, and writes late. `sum` is that next kernel.
const LATE_WRITER: &str = r#"
extern "C" __global__ void write(unsigned* x, unsigned value) {
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
#endif
    for (long long start = clock64(); clock64() - start < 200000;) {}
    x[threadIdx.x] = value;
}"#;
const SUM: &str = r#"
extern "C" __global__ void sum(const unsigned* MARK x, const unsigned* MARK w, unsigned* MARK y) {
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
#endif
    y[threadIdx.x] = x[0] + x[1] + x[2] + x[3] + x[4] + x[5] + x[6] + x[7] + w[threadIdx.x];
}"#;

/// Launches the `sum` of `code` as dependent on a late writer, and checks that it sees what was written.
fn assert_sums_are_fresh(code: &ObjectCode, gpu: Device) -> Outcome {
    let stream = gpu.create_stream()?;
    let write = Program::new(LATE_WRITER).build(gpu)?.kernel("write")?;
    let sum = Module::load(code, gpu)?.kernel("sum")?;
    let mut x = stream.zeros::<u32>(8)?;
    let mut y = stream.zeros::<u32>(8)?;
    let config = LaunchConfig::new(1, 8);
    for value in 1..=5u32 {
        // SAFETY: both kernels touch 8 elements of each buffer, and the source of `sum` waits first.
        unsafe {
            stream.launch(&write, config, (&mut x, value))?;
            stream.launch(&sum, config.dependent(true), (&x, &x, &mut y))?;
        }
        assert_eq!(stream.download(&y)?, [9 * value; 8], "{code:?}");
    }
    Ok(())
}

fn a_dependent_kernel_never_reads_stale_restricted_inputs() -> Outcome {
    let gpu = Device::new(0)?;
    let program = Program::new(SUM).arch(gpu.arch());
    let unmarked = program.clone().define("MARK", "").compile()?;
    assert_eq!(
        unmarked.can_start_early("sum"),
        gpu.arch() >= Arch::new(9, 0)
    );
    assert_sums_are_fresh(&unmarked, gpu)?;

    let restricted = program.define("MARK", "__restrict__").compile()?;
    assert_sums_are_fresh(&restricted, gpu)?;
    assert_sums_are_fresh(&ObjectCode::from_bytes(restricted.as_bytes())?, gpu)?;
    assert_sums_are_fresh(
        &ObjectCode::from_bytes(restricted.to_bytes_with_names())?,
        gpu,
    )
}

fn linked_code_for_an_older_gpu_never_reads_stale_inputs() -> Outcome {
    let gpu = Device::new(0)?;
    let older = Program::new(SUM).define("MARK", "").arch(Arch::new(7, 5));
    let input = older.output(ObjectKind::LtoIr).compile()?;
    assert_sums_are_fresh(&Linker::new().arch(gpu.arch()).input(&input).link()?, gpu)
}

fn the_runtimes_functions_for_dependent_launch_compile_for_every_gpu() -> Outcome {
    let kernel = r#"extern "C" __global__ void run() { cudaTriggerProgrammaticLaunchCompletion(); cudaGridDependencySynchronize(); }"#;
    for includes in [
        "",
        "#include <cuda_runtime.h>\n",
        "#include <cooperative_groups.h>\n",
    ] {
        for (arch, waits) in [(Arch::new(8, 0), false), (Arch::new(9, 0), true)] {
            let code = Program::new(format!("{includes}{kernel}"))
                .arch(arch)
                .compile()?;
            assert_eq!(code.can_start_early("run"), waits, "{includes} for {arch}");
        }
    }
    Ok(())
}
