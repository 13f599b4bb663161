//! What ends a process's use of the GPU.

use std::sync::mpsc;

use cuspan_core::{Buffer, Device, ErrorKind, LaunchConfig, PinnedBuffer, Program};

use crate::fixture::{Gate, Rig, Warnings, refused};
use crate::futures::block_on;
use crate::harness::{Outcome, anywhere};

tests! {
    a_fault_is_one_clear_error_for_calls_callbacks_and_futures: anywhere().faults(),
    a_forked_child_gets_errors_that_say_so_and_its_parent_goes_on: anywhere(),
}

fn a_fault_is_one_clear_error_for_calls_callbacks_and_futures() -> Outcome {
    let rig = Rig::new()?;
    let write_to = Program::new(include_str!("fault.cu"))
        .build(rig.gpu)?
        .kernel("write_to")?;
    let (mut numbers, mut pinned) = (
        rig.a.zeros::<u32>(4)?,
        PinnedBuffer::<u32>::zeros(rig.gpu, 4)?,
    );
    let (sender, told) = mpsc::channel();
    drop(rig.gpu.pinned_pool().zeros::<u32>(4)?);
    let gate = Gate::close(&rig.a)?;
    // SAFETY: it is not. The kernel writes to null, which ends this process's GPU work and nothing else.
    unsafe {
        rig.a.launch(
            &write_to,
            LaunchConfig::new(1, 1),
            (None::<&mut Buffer<u32>>,),
        )?
    };
    rig.a.copy(&mut pinned, &numbers)?;
    rig.a
        .add_callback(move |outcome| sender.send(outcome).unwrap())?;
    let (completion, download) = (rig.a.into_future(), rig.a.download_async(&numbers)?);
    gate.open();
    for outcome in [
        block_on(completion),
        block_on(download).map(drop),
        told.recv()?,
        rig.a.sync(),
        pinned.read().map(drop),
        rig.add(&rig.b, &mut numbers, 1),
        rig.b.download(&numbers).map(drop),
        block_on(&rig.b),
    ] {
        refused(
            outcome,
            ErrorKind::Fault,
            "CUDA_ERROR_ILLEGAL_ADDRESS (700); earlier GPU work has faulted",
        );
    }
    assert_eq!(
        Warnings::during(|| drop((numbers, pinned, write_to, rig))).len(),
        0,
        "drops stay quiet"
    );
    Ok(())
}

fn a_forked_child_gets_errors_that_say_so_and_its_parent_goes_on() -> Outcome {
    let rig = Rig::new()?;
    let (mut numbers, pinned) = (
        rig.a.upload(&[1u32])?,
        rig.gpu.pinned_pool().zeros::<u8>(1)?,
    );
    // SAFETY: the child only asks cuspan, drops what it has, and exits at once.
    let pid = unsafe { libc::fork() };
    if pid == 0 {
        let all_refused = [
            Device::new(0).map(drop),
            rig.gpu.create_stream().map(drop),
            rig.add(&rig.a, &mut numbers, 1),
            rig.a.upload(&[1u8]).map(drop),
            rig.a.download(&numbers).map(drop),
            rig.a.create_graph_builder().capture(|| Ok(())).map(drop),
            pinned.read().map(drop),
            rig.gpu.sync(),
        ]
        .iter()
        .all(|outcome| {
            outcome.as_ref().is_err_and(|error| {
                error.kind() == ErrorKind::NotPermitted && error.to_string().contains("forked")
            })
        });
        drop((rig, numbers, pinned));
        // SAFETY: this ends the child without running the parent's exit handlers.
        unsafe { libc::_exit(i32::from(!all_refused)) };
    }
    let mut status: i32 = -1;
    assert_eq!(
        // SAFETY: `status` is a valid place.
        (unsafe { libc::waitpid(pid, &mut status, 0) }, status),
        (pid, 0)
    );
    assert_eq!(rig.a.download(&numbers)?, [1]);
    Ok(())
}
