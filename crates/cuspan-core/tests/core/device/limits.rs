//! A context's limits.

use cuspan_core::{Device, ErrorKind, LaunchConfig, Limit, Program};

use crate::fixture::{Rig, refused};
use crate::harness::{Outcome, anywhere, gpu};

tests! {
    a_limit_is_rounded_up_and_is_its_contexts_own: anywhere().alone(),
    a_limit_past_what_the_gpu_allows_is_named: anywhere(),
    a_larger_heap_serves_a_kernel_and_is_then_fixed: gpu().alone(),
    a_launch_can_have_its_data_persist_in_the_cache: anywhere().alone(),
}

fn a_limit_is_rounded_up_and_is_its_contexts_own() -> Outcome {
    let gpu = Device::new(0)?;
    let (primary, other) = (gpu.context()?, gpu.create_context()?);
    for (limit, wanted, rounded) in [
        (Limit::StackSize, 2049, 2064),
        (Limit::PrintfBuffer, (16 << 20) - 1, 16 << 20),
        (Limit::MallocHeap, (16 << 20) - 1, 16 << 20),
        (Limit::PendingLaunches, 3000, 3000),
    ] {
        let before = primary.limit(limit)?;
        assert_eq!(
            [
                other.set_limit(limit, wanted)?,
                other.limit(limit)?,
                primary.limit(limit)?
            ],
            [rounded, rounded, before],
            "{limit:?}"
        );
    }
    assert_eq!(
        (
            other.set_limit(Limit::L2FetchGranularity, 32)?,
            other.stream_priorities()?
        ),
        (32, -5..=0)
    );
    Ok(())
}

fn a_limit_past_what_the_gpu_allows_is_named() -> Outcome {
    let gpu = Device::new(0)?;
    let context = gpu.context()?;
    refused(
        context.set_limit(Limit::L2FetchGranularity, 129),
        ErrorKind::InvalidInput,
        "to 129: it is at most 128",
    );
    for limit in [
        Limit::StackSize,
        Limit::PrintfBuffer,
        Limit::MallocHeap,
        Limit::PendingLaunches,
        Limit::PersistingL2,
    ] {
        refused(
            context.set_limit(limit, usize::MAX),
            ErrorKind::InvalidInput,
            &format!("set {limit:?} of GPU 0"),
        );
    }
    gpu.create_graph_builder().capture(|| {
        refused(
            context.set_limit(Limit::StackSize, 2048),
            ErrorKind::Capture,
            "set a limit",
        );
        Ok(())
    })?;
    Ok(())
}

fn a_larger_heap_serves_a_kernel_and_is_then_fixed() -> Outcome {
    let source = r#"extern "C" __global__ void run(unsigned* out) {
        volatile char* place = (char*)malloc(32 << 20);
        if (place) { *place = 1; *out = *place; free((void*)place); }
    }"#;
    let gpu = Device::new(0)?;
    let (stream, context) = (gpu.create_stream()?, gpu.context()?);
    context.set_limit(Limit::MallocHeap, 64 << 20)?;
    let (run, mut out) = (
        Program::new(source).build(gpu)?.kernel("run")?,
        stream.zeros::<u32>(1)?,
    );
    // SAFETY: `run` writes the one element.
    unsafe { stream.launch(&run, LaunchConfig::new(1, 1), (&mut out,))? };
    assert_eq!(stream.download(&out)?, [1]);
    refused(
        context.set_limit(Limit::MallocHeap, 128 << 20),
        ErrorKind::InUse,
        "before the first launch",
    );
    Ok(())
}

fn a_launch_can_have_its_data_persist_in_the_cache() -> Outcome {
    let rig = Rig::new()?;
    let (context, mut numbers) = (rig.gpu.context()?, rig.a.zeros::<u32>(64)?);
    assert!(context.set_limit(Limit::PersistingL2, 1 << 20)? >= 1 << 20);
    let [whole, too_much] =
        [1.0, 1.5].map(|share| LaunchConfig::for_len(64).persist_in_l2(&numbers, share));
    // SAFETY: `add` reads and writes `y` below `n`.
    let mut add = |config: LaunchConfig| unsafe {
        rig.a
            .launch(&rig.add, config, (&mut numbers, 1u32, 64usize))
    };
    refused(add(too_much), ErrorKind::InvalidInput, "a share of 0 to 1");
    add(whole)?;
    let (graph, ()) = rig.a.create_graph_builder().capture(|| add(whole))?;
    rig.a.launch_graph(&graph)?;
    assert_eq!(rig.a.download(&numbers)?, [2; 64]);
    Ok(context.reset_persisting_l2()?)
}
