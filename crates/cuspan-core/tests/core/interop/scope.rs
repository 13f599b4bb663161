//! Lending streams and buffers.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use cuspan_core::interop::Scope;
use cuspan_core::interop::sys::driver::CUresult;
use cuspan_core::{Buffer, Device, ErrorKind, PinnedBuffer, Result, Stream, interop};

use crate::fixture::{Rig, Witness, current_context, far_context, raw, refused};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    a_scope_keeps_the_context_that_it_will_put_back: anywhere().alone(),
    work_in_a_scope_is_ordered_like_our_own: anywhere(),
    a_scope_makes_its_context_current_and_undoes_what_the_library_switches: anywhere(),
    a_scope_orders_each_of_several_streams_by_its_own_buffers: anywhere(),
    scopes_nest_but_keep_their_memory_to_their_stream: anywhere(),
    scopes_that_would_wait_for_each_other_get_an_error: anywhere(),
    a_scope_waits_for_another_threads_scope_that_will_end: anywhere(),
    a_scope_that_unwinds_still_records_its_work: anywhere(),
    a_scope_is_captured_with_what_it_keeps_alive: anywhere(),
    work_before_a_scope_that_may_block_is_not_stuck_behind_it: sim("nvlink:1"),
    a_librarys_errors_read_like_our_own: anywhere(),
}

/// Copies through the bare driver, as a library would.
fn foreign_copy(stream: &Stream, target: &mut Buffer<u32>, source: &Buffer<u32>) -> Result<()> {
    let (mut scope, bytes) = (Scope::new(stream), 4 * source.len().min(target.len()));
    let (to, from) = (scope.write(target), scope.read(source));
    // SAFETY: the scope has both buffers, on this stream.
    scope.run(|handle| unsafe { raw::call!(cuMemcpyDtoDAsync_v3020(to, from, bytes, handle)) })
}

fn work_in_a_scope_is_ordered_like_our_own() -> Outcome {
    let rig = Rig::new()?;
    let (mut source, mut target) = (rig.a.upload(&[3u32; 4])?, rig.a.zeros(4)?);
    foreign_copy(&rig.b, &mut target, &source)?;
    rig.a.fill(&mut source, 0)?;
    assert_eq!(rig.a.download(&target)?, [3; 4]);
    Ok(())
}

fn a_scope_makes_its_context_current_and_undoes_what_the_library_switches() -> Outcome {
    let (rig, far) = (Rig::new()?, far_context()?);
    for chosen in [false, true] {
        let before = if chosen {
            rig.gpu.set_current(None).map(|_| current_context())?
        } else {
            ptr::null_mut()
        };
        Scope::new(&rig.a).run(|handle| {
            assert_eq!(
                (handle, current_context()),
                (rig.a.as_raw(), rig.a.context().as_raw())
            );
            // SAFETY: the context is live.
            unsafe { raw::call!(cuCtxSetCurrent_v4000(far.as_raw())) };
        })?;
        assert_eq!(current_context(), before);
    }
    Ok(())
}

fn a_scope_orders_each_of_several_streams_by_its_own_buffers() -> Outcome {
    let (rig, far) = (Rig::new()?, far_context()?.create_stream()?);
    let other = far.context().create_stream()?;
    let (mut here, mut there) = (rig.b.upload(&[1u32; 2])?, other.upload(&[1u32; 2])?);
    let mut scope = Scope::new(&rig.a);
    let (first, far_handle, second) = (
        scope.write(&mut here),
        scope.add_stream(&far),
        scope.write(&mut there),
    );
    // SAFETY: the scope has each buffer on its stream, whose context is made current.
    scope.run(|handle| unsafe {
        raw::call!(cuMemsetD32Async_v3020(first, 5, 1, handle));
        raw::call!(cuCtxSetCurrent_v4000(far.context().as_raw()));
        raw::call!(cuMemsetD32Async_v3020(second, 6, 1, far_handle));
    })?;
    assert_eq!(
        (rig.b.download(&here)?, other.download(&there)?),
        (vec![5, 1], vec![6, 1])
    );
    Ok(())
}

fn scopes_nest_but_keep_their_memory_to_their_stream() -> Outcome {
    let rig = Rig::new()?;
    let (source, mut target) = (rig.a.upload(&[7u32])?, rig.a.zeros::<u32>(1)?);
    // SAFETY: the view is only named, so that the scope has the buffer for writing.
    let (mut alias, mut scope) = (unsafe { source.shared_mut() }, Scope::new(&rig.a));
    scope.write(&mut alias);
    scope.run(|_| {
        refused(
            foreign_copy(&rig.b, &mut target, &source),
            ErrorKind::InUse,
            "interop scope",
        );
        refused(
            rig.a.create_graph_builder().capture(|| Ok(())),
            ErrorKind::InUse,
            "interop scope",
        );
        foreign_copy(&rig.a, &mut target, &source)?;
        rig.add(&rig.b, &mut target, 1)
    })??;
    assert_eq!(rig.a.download(&target)?, [8]);
    Ok(())
}

fn a_scope_that_unwinds_still_records_its_work() -> Outcome {
    let rig = Rig::new()?;
    let mut numbers = rig.a.zeros::<u32>(2)?;
    let mut scope = Scope::new(&rig.b);
    let address = scope.write(&mut numbers);
    let library = |handle| {
        // SAFETY: the scope has the buffer, on this stream.
        unsafe { raw::call!(cuMemsetD32Async_v3020(address, 4, 2, handle)) };
        panic!("this panic is on purpose")
    };
    assert!(catch_unwind(AssertUnwindSafe(|| scope.run(library))).is_err());
    assert_eq!(
        (rig.a.download(&numbers)?, current_context()),
        (vec![4; 2], ptr::null_mut())
    );
    Ok(())
}

fn a_scope_is_captured_with_what_it_keeps_alive() -> Outcome {
    let (rig, witness) = (Rig::new()?, Witness::default());
    let (mut source, mut target) = (rig.a.zeros::<u32>(1)?, rig.a.zeros(1)?);
    let (graph, ()) =
        rig.a.create_graph_builder().capture(|| {
            rig.add(&rig.a, &mut source, 1)?;
            foreign_copy(&rig.b, &mut target, &source)?;
            let mut scope = Scope::new(&rig.a);
            scope.keep_alive(Arc::new(witness.watch(())));
            assert!(scope.run(
                |_| interop::is_capturing() && !interop::outside_capture(interop::is_capturing)
            )?);
            Ok(())
        })?;
    (0..3).try_for_each(|_| rig.a.launch_graph(&graph))?;
    assert_eq!(
        (rig.b.download(&target)?, witness.saw_drop()),
        (vec![3], false)
    );
    drop(graph);
    assert!(witness.saw_drop());
    Ok(())
}

fn work_before_a_scope_that_may_block_is_not_stuck_behind_it() -> Outcome {
    let rig = Rig::new()?;
    let (flag, mut numbers) = (
        PinnedBuffer::<u32>::zeros(rig.gpu, 1)?,
        rig.a.zeros::<u32>(1)?,
    );
    let mut scope = Scope::new(&rig.a);
    scope.set_may_block();
    // SAFETY: the flag outlives the wait, which the sync below covers.
    scope.run(|handle| unsafe {
        raw::call!(cuStreamWaitValue32_v11070(handle, flag.address(), 1, 0))
    })?;
    rig.add(&rig.b, &mut numbers, 1)?;
    assert_eq!(rig.b.download(&numbers)?, [1]);
    Scope::new(&rig.b)
        // SAFETY: as above.
        .run(|handle| unsafe {
            raw::call!(cuStreamWriteValue32_v11070(handle, flag.address(), 1, 0))
        })?;
    Ok(rig.gpu.sync()?)
}

fn a_librarys_errors_read_like_our_own() -> Outcome {
    Device::count()?;
    let error = interop::check(
        CUresult::CUDA_ERROR_OUT_OF_MEMORY,
        "cuThing",
        || "do a thing",
    )
    .unwrap_err();
    assert_eq!(
        (error.kind(), error.driver_code()),
        (ErrorKind::OutOfMemory, Some(2))
    );
    assert_eq!(
        error.to_string(),
        "cannot do a thing: cuThing returned CUDA_ERROR_OUT_OF_MEMORY (2)"
    );
    Ok(())
}

fn a_scope_keeps_the_context_that_it_will_put_back() -> Outcome {
    let gpu = Device::new(0)?;
    let stream = gpu.create_stream()?;
    // The thread's singleton has the only handle.
    gpu.set_current(Some(&gpu.create_context()?))?;
    refused(
        Scope::new(&stream).run(|_| gpu.set_current(None))?,
        ErrorKind::InUse,
        "inside an interop scope",
    );
    assert!(
        gpu.set_current(None)?
            .is_some_and(|before| !before.is_primary())
    );
    Ok(())
}

/// Each thread holds one buffer of a ring, and then reads the next one's if `reads` says so.
fn read_around_a_ring(reads: [bool; 3]) -> Result<Vec<Result<()>>> {
    let stream = Device::new(0)?.create_stream()?;
    let buffers = [stream.zeros::<u32>(4)?, stream.zeros(4)?, stream.zeros(4)?];
    let all_hold = Barrier::new(3);
    let act = |index: usize| -> Result<()> {
        let own = stream.device().create_stream()?;
        let mut target = own.zeros::<u32>(4)?;
        let mut scope = Scope::new(&own);
        // SAFETY: no host guard is taken.
        scope.write(unsafe { buffers[index].shared_mut() });
        scope.run(|_| {
            all_hold.wait();
            if !reads[index] {
                thread::sleep(Duration::from_millis(50));
                return Ok(());
            }
            own.copy(&mut target, &buffers[(index + 1) % 3])
        })?
    };
    Ok(thread::scope(|threads| {
        let running = [0, 1, 2].map(|index| threads.spawn(move || act(index)));
        running.map(|thread| thread.join().unwrap()).into()
    }))
}

fn scopes_that_would_wait_for_each_other_get_an_error() -> Outcome {
    let mut outcomes = read_around_a_ring([true; 3])?;
    outcomes.retain(Result::is_err);
    assert_eq!(outcomes.len(), 1);
    refused(
        outcomes.remove(0),
        ErrorKind::InUse,
        "another thread's scope",
    );
    Ok(())
}

fn a_scope_waits_for_another_threads_scope_that_will_end() -> Outcome {
    for outcome in read_around_a_ring([true, true, false])? {
        outcome?;
    }
    Ok(())
}
