use std::mem::forget;
use std::ptr::null_mut;

use cuspan_sim::FindingKind::Leak;

use crate::cuda::{
    CUcontext, Flag, Memory, Result, arg, begin_capture, end_capture, enter, fill, found, pinned,
    record, stream, words,
};
use crate::harness::{self, Outcome, sim};

tests! {
    handles_that_outlive_their_context_are_leaks: sim("nvlink:1"),
    the_last_release_of_a_primary_context_ends_it: sim("nvlink:1"),
    memory_graphs_and_contexts_alive_at_exit_are_leaks_and_caches_are_not: sim("nvlink:1"),
    leaks_can_be_switched_off: sim("nvlink:1,leaks=off"),
    nothing_is_a_leak_after_a_fault: sim("nvlink:1"),
    work_that_is_pending_at_exit_is_checked_unless_it_is_gated: sim("nvlink:1"),
    a_forked_child_gets_an_error_and_reports_no_leak: sim("nvlink:1"),
}

/// Runs `program` in a child process, and asserts how each line of its report begins.
fn assert_report(program: fn() -> Result, wanted: &[&str]) -> Outcome {
    if harness::role().is_some() {
        return enter(0).and_then(|_| program());
    }
    let file = tempfile::NamedTempFile::new()?;
    let output = harness::child("program")
        .env("CUSPAN_SIM_REPORT", file.path())
        .output()?;
    let (report, printed) = (
        std::fs::read_to_string(file.path())?,
        String::from_utf8(output.stderr)?,
    );
    assert!(output.status.success(), "{printed}");
    assert_eq!(report.lines().count(), wanted.len(), "{report}");
    for (line, start) in report.lines().zip(wanted) {
        assert!(
            line.starts_with(start) && printed.contains(line),
            "{report}"
        );
    }
    Ok(())
}

fn fill_caches() -> Result {
    record(stream()?)?;
    pinned(1)?;
    words().map(drop)
}

fn handles_that_outlive_their_context_are_leaks() -> Outcome {
    enter(0)?;
    let before = cuspan_sim::live_handles();
    let context = get!(cuCtxCreate_v3020(0, 0))?;
    fill_caches()?;
    forget(Memory::new(8)?);
    let live = cuspan_sim::live_handles();
    assert_eq!(
        [
            live.contexts,
            live.streams,
            live.events,
            live.pinned,
            live.modules,
            live.allocations
        ],
        [1; 6]
    );
    call!(cuCtxDestroy_v4000(context))?;
    let kinds: Vec<_> = cuspan_sim::take_findings()
        .iter()
        .map(|finding| finding.kind())
        .collect();
    assert_eq!(kinds, [Leak; 5]);
    assert_eq!(cuspan_sim::live_handles(), before);
    Ok(())
}

fn the_last_release_of_a_primary_context_ends_it() -> Outcome {
    enter(0)?;
    enter(0)?;
    stream()?;
    call!(cuDevicePrimaryCtxRelease_v11000(0))?;
    assert_eq!(cuspan_sim::take_findings(), []);
    call!(cuDevicePrimaryCtxRelease_v11000(0))?;
    found(Leak, &["stream"]);
    answers!(cuMemAlloc_v3020(&mut 0, 4) => CUDA_ERROR_CONTEXT_IS_DESTROYED);
    Ok(())
}

fn leak_everything() -> Result {
    fill_caches()?;
    forget(Memory::new(123)?);
    let stream = stream()?;
    begin_capture(stream)?;
    end_capture(stream)?;
    let _: CUcontext = get!(cuCtxCreate_v3020(0, 0))?;
    Ok(())
}

fn memory_graphs_and_contexts_alive_at_exit_are_leaks_and_caches_are_not() -> Outcome {
    assert_report(
        leak_everything,
        &[
            "leak: context",
            "leak: graph",
            "leak: the 123-byte allocation",
        ],
    )
}

fn leaks_can_be_switched_off() -> Outcome {
    assert_report(leak_everything, &[])
}

fn nothing_is_a_leak_after_a_fault() -> Outcome {
    let program = || {
        leak_everything().and_then(|()| words()?.launch("count", 1, 1, null_mut(), &[arg(&0u64)]))
    };
    assert_report(program, &["out of bounds"])
}

fn work_that_is_pending_at_exit_is_checked_unless_it_is_gated() -> Outcome {
    let program = || {
        let (at, gated) = (pinned(2)?.as_ptr() as u64, stream()?);
        Flag::hold(gated)?;
        fill(gated, at + 4, 1, 1)?;
        fill(stream()?, at, 1, 2)?;
        fill(stream()?, at, 1, 1)
    };
    assert_report(program, &["race"])
}

fn a_forked_child_gets_an_error_and_reports_no_leak() -> Outcome {
    let program = || {
        let _memory = Memory::new(8)?;
        let (mut status, child_code) = (0, || code!(cuCtxSynchronize_v2000()).0 as i32);
        // SAFETY: the child only calls the driver and exits.
        unsafe {
            match libc::fork() {
                0 => libc::exit(child_code()),
                child => libc::waitpid(child, &mut status, 0),
            };
        }
        assert_eq!(
            libc::WEXITSTATUS(status) as u32,
            crate::cuda::CUresult::CUDA_ERROR_NOT_INITIALIZED.0
        );
        Ok(())
    };
    assert_report(program, &[])
}
