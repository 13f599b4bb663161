//! Writing flags and waiting for them.

use std::time::Duration;

use cuspan_core::{Buffer, Device, ErrorKind, Flag, LaunchConfig, NodeKind, Program, Until};

use crate::fixture::{Gate, Rig, refused};
use crate::harness::{Outcome, anywhere, needs_independent_streams, sim};

tests! {
    a_wait_ends_only_once_its_test_holds: anywhere().alone(),
    a_write_does_not_wait_for_the_wait_that_it_ends: anywhere().alone(),
    work_before_a_wait_is_not_held_up_by_it: anywhere().alone(),
    a_flag_lives_until_its_work_is_done_and_its_drop_does_not_wait: anywhere().alone(),
    a_kernel_and_a_stream_of_another_gpu_can_set_a_flag: anywhere(),
    flags_keep_their_place_in_a_parallel_graph_and_stay_out_of_bodies: anywhere().alone(),
    a_wait_on_the_host_ends_at_its_deadline_or_at_a_fault: anywhere().faults(),
    flags_are_reused_and_take_few_pinned_pages: sim("nvlink:1"),
}

const PATIENCE: Duration = Duration::from_secs(20);

fn a_wait_ends_only_once_its_test_holds() -> Outcome {
    needs_independent_streams()?;
    let rig = Rig::new()?;
    for (until, closed, open) in [
        (Until::Equals(5), 6, 5),
        (Until::AtLeast(5), 4, 9),
        (Until::AtLeast(u32::MAX), u32::MAX - 1, 1),
        (Until::AnySet(0b110), 0b1001, 0b100),
        (Until::AnyClear(0b110), 0b110, 0b1011),
    ] {
        let flag = Flag::new(rig.gpu, closed)?;
        rig.a.wait_flag(&flag, until)?;
        refused(
            flag.wait(until, Duration::from_millis(5)),
            ErrorKind::Timeout,
            &format!("still {closed}"),
        );
        assert!(!rig.a.query()?, "{until:?}");
        flag.set(open)
            .and_then(|()| flag.wait(until, Duration::ZERO))
            .and_then(|()| rig.a.sync())?;
    }
    refused(
        rig.a.wait_flag(&Flag::new(rig.gpu, 0)?, Until::AnySet(0)),
        ErrorKind::InvalidInput,
        "never end",
    );
    Ok(())
}

fn a_write_does_not_wait_for_the_wait_that_it_ends() -> Outcome {
    needs_independent_streams()?;
    let rig = Rig::new()?;
    let (flag, mut numbers) = (Flag::new(rig.gpu, 0)?, rig.a.zeros::<u32>(1)?);
    for round in 1..=3 {
        rig.a
            .wait_flag(&flag, Until::AtLeast(round))
            .and_then(|()| rig.add(&rig.a, &mut numbers, 1))?;
        rig.b.write_flag(&flag, round)?;
        assert_eq!(
            (rig.a.download(&numbers)?, flag.get()?),
            (vec![round], round)
        );
    }
    Ok(())
}

fn work_before_a_wait_is_not_held_up_by_it() -> Outcome {
    needs_independent_streams()?;
    let rig = Rig::new()?;
    let (flag, numbers) = (Flag::new(rig.gpu, 0)?, rig.a.upload(&[4u32])?);
    rig.a.wait_flag(&flag, Until::Equals(1))?;
    assert_eq!(rig.b.download(&numbers)?, [4]);
    Ok(rig.b.write_flag(&flag, 1).and_then(|()| rig.a.sync())?)
}

fn a_flag_lives_until_its_work_is_done_and_its_drop_does_not_wait() -> Outcome {
    let rig = Rig::new()?;
    let (flag, gate) = (Flag::new(rig.gpu, 0)?, Gate::close(&rig.a)?);
    rig.a.write_flag(&flag, 9)?;
    drop(flag);
    let next = Flag::new(rig.gpu, 1)?;
    gate.open();
    rig.gpu.sync()?;
    assert_eq!(next.get()?, 1);
    Ok(())
}

fn a_kernel_and_a_stream_of_another_gpu_can_set_a_flag() -> Outcome {
    let (gpu, far) = (
        Device::new(0)?,
        crate::fixture::far_context()?.create_stream()?,
    );
    let source = r#"extern "C" __global__ void raise(volatile unsigned* flag) { *flag = 3; }"#;
    let (raise, flag) = (
        Program::new(source)
            .build_in(far.context())?
            .kernel("raise")?,
        Flag::new(gpu, 0)?,
    );
    // SAFETY: `raise` writes the one word.
    unsafe { far.launch(&raise, LaunchConfig::new(1, 1), (&flag,))? };
    flag.wait(Until::Equals(3), PATIENCE)?;
    far.write_flag(&flag, 4)?;
    flag.wait(Until::Equals(4), PATIENCE)?;
    Ok(far.sync()?)
}

fn flags_keep_their_place_in_a_parallel_graph_and_stay_out_of_bodies() -> Outcome {
    needs_independent_streams()?;
    let rig = Rig::new()?;
    let (go, done, mut numbers) = (
        Flag::new(rig.gpu, 0)?,
        Flag::new(rig.gpu, 0)?,
        rig.a.upload(&[1u32])?,
    );
    let (graph, ()) = rig.a.create_graph_builder().parallel(true).capture(|| {
        rig.a.wait_flag(&go, Until::Equals(1))?;
        rig.add(&rig.a, &mut numbers, 1)?;
        rig.a.write_flag(&done, 1)?;
        Ok(())
    })?;
    let nodes: Vec<_> = graph
        .nodes()
        .map(|node| (node.kind(), node.dependencies().count()))
        .collect();
    assert_eq!(
        nodes,
        [
            (NodeKind::Flag, 0),
            (NodeKind::Launch, 1),
            (NodeKind::Flag, 1)
        ]
    );
    rig.b.launch_graph(&graph)?;
    refused(
        done.wait(Until::Equals(1), Duration::from_millis(5)),
        ErrorKind::Timeout,
        "still 0",
    );
    go.set(1)
        .and_then(|()| done.wait(Until::Equals(1), PATIENCE))?;
    assert_eq!(rig.a.download(&numbers)?, [2]);

    rig.a.create_graph_builder().capture(|| {
        refused(
            rig.a.if_then(&numbers, || rig.a.write_flag(&done, 2)),
            ErrorKind::Capture,
            "cannot hold a flag's write",
        );
        Ok(())
    })?;
    Ok(())
}

fn a_wait_on_the_host_ends_at_its_deadline_or_at_a_fault() -> Outcome {
    let rig = Rig::new()?;
    let write_to = Program::new(include_str!("../robustness/fault.cu"))
        .build(rig.gpu)?
        .kernel("write_to")?;
    let (flag, gate) = (Flag::new(rig.gpu, 0)?, Gate::close(&rig.a)?);
    // SAFETY: it is not. The kernel writes to null, which ends this process's GPU work and nothing else.
    unsafe {
        rig.a.launch(
            &write_to,
            LaunchConfig::new(1, 1),
            (None::<&mut Buffer<u32>>,),
        )?
    };
    rig.a.write_flag(&flag, 1)?;
    gate.open();
    refused(
        flag.wait(Until::Equals(1), PATIENCE),
        ErrorKind::Fault,
        "ILLEGAL_ADDRESS",
    );
    Ok(())
}

fn flags_are_reused_and_take_few_pinned_pages() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    for round in 0..2000 {
        let flag = Flag::new(stream.device(), 0)?;
        stream
            .write_flag(&flag, round)
            .and_then(|()| stream.sync())?;
        assert_eq!(flag.get()?, round);
    }
    assert_eq!(cuspan_sim::live_handles().pinned, 1);
    Ok(())
}
