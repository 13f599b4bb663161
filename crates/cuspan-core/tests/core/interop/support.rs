//! What a library on top of cuspan needs: tokens, releases, contexts and errors.

use std::error::Error as _;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver};
use std::{io, thread};

use cuspan_core::interop::{self, Scope, Token};
use cuspan_core::{Device, ErrorKind, Program, Result, Stream};

use crate::fixture::{Gate, Rig, Warnings, assert_fails, current_context, far_context};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    a_token_orders_work_as_a_buffer_does: anywhere(),
    a_token_is_released_once_its_work_is_complete_and_dropping_it_does_not_wait: anywhere(),
    a_graph_keeps_the_token_that_it_uses: anywhere(),
    releases_in_callbacks_run_on_another_thread_before_the_next_sync_returns: anywhere(),
    #[cfg(target_os = "linux")]
    thousands_of_releases_in_callbacks_take_one_thread: sim("nvlink:1"),
    a_release_runs_outside_a_capture_and_its_failure_is_logged: anywhere(),
    code_runs_with_a_context_current_and_the_callers_is_put_back: anywhere(),
    an_error_carries_its_source_and_a_librarys_status: anywhere(),
}

fn use_token(stream: &Stream, token: &Token, writes: bool) -> Result<()> {
    let mut scope = Scope::new(stream);
    if writes {
        scope.write_token(token)
    } else {
        scope.read_token(token)
    }
    scope.run(drop)
}

/// Its release uses CUDA, which a host callback could not.
fn watched_token() -> (Token, Receiver<Result<usize>>) {
    let (sender, released) = mpsc::channel();
    let release = move || Ok(_ = sender.send(Device::new(0).and_then(Device::free_memory)));
    (Token::with_release(release), released)
}

fn a_token_orders_work_as_a_buffer_does() -> Outcome {
    let (rig, token) = (Rig::new()?, Token::new());
    let gate = Gate::close(&rig.a)?;
    use_token(&rig.a, &token, false)?;
    use_token(&rig.b, &token.clone(), false)?;
    rig.b.sync()?;
    use_token(&rig.b, &token, true)?;
    assert!(!rig.b.query()? && !token.query()?);
    gate.open();
    rig.b.sync()?;
    assert!(token.query()?);
    Ok(())
}

fn a_token_is_released_once_its_work_is_complete_and_dropping_it_does_not_wait() -> Outcome {
    let (rig, (token, released)) = (Rig::new()?, watched_token());
    let gate = Gate::close(&rig.a)?;
    use_token(&rig.a, &token, false)?;
    use_token(&rig.b, &token, false)?;
    drop(token);
    rig.b.sync()?;
    assert!(released.try_recv().is_err());
    gate.open();
    released.recv()??;
    assert!(rig.a.query()?);
    Ok(())
}

fn a_graph_keeps_the_token_that_it_uses() -> Outcome {
    let (rig, (token, released)) = (Rig::new()?, watched_token());
    let mut numbers = rig.a.zeros::<u32>(1)?;
    let (graph, ()) = rig.a.create_graph_builder().capture(|| {
        use_token(&rig.a, &token, true)?;
        rig.add(&rig.a, &mut numbers, 1)?;
        drop(token);
        Ok(())
    })?;
    rig.b.launch_graph(&graph)?;
    rig.gpu.sync()?;
    assert!(released.try_recv().is_err());
    drop(graph);
    released.try_recv()??;
    Ok(())
}

fn releases_in_callbacks_run_on_another_thread_before_the_next_sync_returns() -> Outcome {
    let (stream, (sender, outcomes)) = (Device::new(0)?.create_stream()?, mpsc::channel());
    stream.add_callback(move |_| {
        let callbacks = thread::current().id();
        for sender in std::iter::repeat_n(sender, 100) {
            let moved = move || interop::driver().is_ok() && thread::current().id() != callbacks;
            interop::release(move || Ok(_ = sender.send(moved())));
        }
    })?;
    stream.device().sync()?;
    assert_eq!(outcomes.try_iter().collect::<Vec<bool>>(), [true; 100]);
    Ok(())
}

#[cfg(target_os = "linux")]
fn thousands_of_releases_in_callbacks_take_one_thread() -> Outcome {
    let (stream, (key, lock), (queued, all_queued)) = (
        Device::new(0)?.create_stream()?,
        mpsc::channel::<()>(),
        mpsc::channel(),
    );
    let threads = || std::fs::read_dir("/proc/self/task").map(Iterator::count);
    stream.add_callback(drop).and(stream.sync())?;
    let before = threads()?;
    stream.add_callback(move |_| interop::release(move || Ok(_ = lock.recv())))?;
    (0..2000).try_for_each(|_| stream.add_callback(|_| interop::release(|| Ok(()))))?;
    stream.add_callback(move |_| _ = queued.send(()))?;
    all_queued.recv()?;
    assert!(
        threads()? <= before + 2,
        "the simulator's thread for callbacks, and ours"
    );
    drop(key);
    Ok(stream.device().sync()?)
}

fn a_release_runs_outside_a_capture_and_its_failure_is_logged() -> Outcome {
    let builder = Device::new(0)?.create_graph_builder();
    let fail = || {
        Err(interop::error(
            ErrorKind::Driver,
            format!("capturing: {}", interop::is_capturing()),
        ))
    };
    let (_, warnings) = builder.capture(|| Ok(Warnings::during(|| interop::release(fail))))?;
    assert!(
        warnings.len() == 1 && warnings[0].contains("capturing: false"),
        "{warnings:?}"
    );
    Ok(())
}

fn code_runs_with_a_context_current_and_the_callers_is_put_back() -> Outcome {
    let (near, far) = (Device::new(0)?, far_context()?);
    near.set_current(None)?;
    let before = current_context();
    assert_eq!(interop::with_context(&far, current_context)?, far.as_raw());
    assert!(
        catch_unwind(AssertUnwindSafe(|| interop::with_context(&far, || panic!(
            "on purpose"
        ))))
        .is_err()
    );
    assert_eq!(current_context(), before);
    Ok(())
}

fn an_error_carries_its_source_and_a_librarys_status() -> Outcome {
    let io_kind = |error: &cuspan_core::Error| error.source()?.downcast_ref().map(io::Error::kind);
    let plain = interop::error(ErrorKind::Driver, "cannot multiply");
    let full = plain
        .clone()
        .with_source(io::Error::from(io::ErrorKind::TimedOut))
        .with_library_status("cuBLAS", 13);
    assert_eq!((io_kind(&plain), plain.library_status()), (None, None));
    assert_eq!(
        (io_kind(&full), full.library_status()),
        (Some(io::ErrorKind::TimedOut), Some(("cuBLAS", 13)))
    );
    assert_eq!(full.to_string(), "cannot multiply");

    let missing = assert_fails(Program::from_file("no such file.cu"), ErrorKind::Io, &[]);
    assert_eq!(io_kind(&missing), Some(io::ErrorKind::NotFound));
    let wrong = assert_fails(
        Program::new("__global__ void broken() { undeclared(); }").build(Device::new(0)?),
        ErrorKind::Compile,
        &[],
    );
    assert_eq!(wrong.library_status(), Some(("NVRTC", 6)));
    Ok(())
}
