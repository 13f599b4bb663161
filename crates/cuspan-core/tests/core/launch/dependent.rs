//! Launches that may start before the one before them has ended.

use cuspan_core::{Arch, Device, LaunchConfig, Module, Program};

use crate::harness::{Outcome, anywhere};

tests! {
    a_chain_of_dependent_launches_gives_the_serial_result: anywhere(),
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
            // SAFETY: `step` touches the one element, after it has waited.
            (0..50)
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
