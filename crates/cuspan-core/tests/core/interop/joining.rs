//! Joining a capture that another library has begun.

use std::ptr;

use cuspan_core::interop::sys::driver::{CUstream, CUstreamCaptureMode as Mode};
use cuspan_core::interop::{self, Loan};
use cuspan_core::{Device, ErrorKind, Result};

use super::loans::{LEN, prepare};
use crate::fixture::raw::call;
use crate::fixture::{Rig, refused};
use crate::harness::{Outcome, anywhere, simulated};

tests! {
    borrowed_work_is_replayed_by_its_owner_after_its_module_is_dropped: anywhere().alone(),
    all_else_is_refused_by_name_and_the_capture_goes_on: anywhere().alone(),
}

/// Captures `work` as strictly as PyTorch does, and replays it twice.
fn capture_and_replay(owner: CUstream, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let mode = if simulated() {
        Mode::CU_STREAM_CAPTURE_MODE_RELAXED
    } else {
        Mode::CU_STREAM_CAPTURE_MODE_GLOBAL
    };
    let (mut graph, mut executable) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: the stream is alive, and the places are valid.
    unsafe {
        call!(cuStreamBeginCapture_v10010(owner, mode));
        work()?;
        call!(cuStreamEndCapture_v10000(owner, &mut graph));
        call!(cuGraphInstantiateWithFlags_v11040(
            &mut executable,
            graph,
            0
        ));
        (0..2).for_each(|_| call!(cuGraphLaunch_v10000(executable, owner)));
        call!(cuStreamSynchronize_v2000(owner));
        call!(cuGraphExecDestroy_v10000(executable));
        call!(cuGraphDestroy_v10000(graph));
    }
    Ok(())
}

fn join(owner: CUstream, work: impl FnOnce(&Loan) -> Result<()>) -> Result<()> {
    // SAFETY: the tests keep their streams and their memory.
    unsafe { Device::new(0)?.join_capture(owner, work) }
}

fn borrowed_work_is_replayed_by_its_owner_after_its_module_is_dropped() -> Outcome {
    let (first, created, theirs) = prepare()?;
    for owner in [created.handle, ptr::without_provenance_mut(2)] {
        theirs.fill(1, owner);
        capture_and_replay(owner, || {
            join(owner, |loan| {
                let (rig, mut view, stream) = (Rig::new()?, theirs.view(loan)?, loan.stream());
                assert!(interop::is_capturing() && interop::is_in_joined_capture());
                rig.add(stream, &mut view, 10)?;
                let (mut front, mut back) = view.split_at_mut(2)?;
                stream.fill(&mut front.slice_mut(..1)?, 0)?;
                stream.copy(&mut back, &front)
            })
        })?;
        assert!(!interop::is_capturing());
        assert_eq!(theirs.read(owner), [0, 21, 0, 21]);
    }
    Ok(first.gpu.sync()?)
}

fn all_else_is_refused_by_name_and_the_capture_goes_on() -> Outcome {
    let (rig, owner, theirs) = prepare()?;
    let (mut ours, event) = (rig.a.zeros::<u32>(LEN)?, rig.gpu.create_event()?);
    ours.set_name("ours");
    theirs.fill(1, owner.handle);
    refused(
        join(owner.handle, |_| Ok(())),
        ErrorKind::Capture,
        "not being captured",
    );
    capture_and_replay(owner.handle, || {
        // SAFETY: the stream is alive.
        refused(
            unsafe { rig.a.borrow_from(owner.handle, |_| Ok(())) },
            ErrorKind::Capture,
            "join_capture",
        );
        join(owner.handle, |loan| {
            let (mut view, stream) = (theirs.view(loan)?, loan.stream());
            for (outcome, words) in [
                (
                    stream.copy(&mut ours, &view),
                    "buffer \"ours\", which is not borrowed",
                ),
                (rig.b.fill(&mut view, 0), "which is not the loan's"),
                (stream.zeros::<u8>(1).map(drop), "allocate a buffer"),
                (stream.copy(&mut view, &[0; LEN]), "upload a slice"),
                (stream.download(&view).map(drop), "download"),
                (stream.record(&event), "record an event"),
                (stream.wait(&event), "wait"),
                (stream.wait(&rig.a), "wait"),
                (stream.sync(), "synced"),
                (rig.gpu.sync(), "synced"),
                (stream.add_callback(|_| {}), "callback"),
                (stream.add_graph_callback(|| {}), "callback"),
                (
                    stream.if_then(&view.slice(..1)?, || Ok(())),
                    "another library has begun",
                ),
                (
                    rig.a.create_graph_builder().capture(|| Ok(())).map(drop),
                    "inside another",
                ),
                (join(owner.handle, |_| Ok(())), "in one already"),
            ] {
                refused(outcome, ErrorKind::Capture, words);
            }
            refused(
                interop::outside_capture(|| rig.b.fill(&mut view, 0)),
                ErrorKind::InUse,
                "outside its loan",
            );
            rig.add(stream, &mut view, 3)
        })
    })?;
    assert_eq!(
        (theirs.read(owner.handle), rig.a.download(&ours)?),
        ([7; LEN], vec![0; LEN])
    );
    Ok(())
}
