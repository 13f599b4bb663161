//! Very many futures, and futures of unrelated work.

use std::collections::VecDeque;

use cuspan_core::{Device, Result, Stream};
use cuspan_sim::{call_count, live_handles};

use super::block_on;
use crate::fixture::{Gate, Rig};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    a_window_of_stream_futures_keeps_no_more_as_it_runs: sim("nvlink:1"),
    nor_does_one_of_event_futures: sim("nvlink:1"),
    nor_does_one_of_downloads: sim("nvlink:1"),
    futures_behind_one_gate_share_a_helper_stream: sim("nvlink:1"),
    no_future_waits_behind_those_of_other_streams: sim("nvlink:1"),
    #[cfg(target_os = "linux")]
    futures_of_many_streams_take_few_threads: anywhere(),
}

/// Keeps 64 futures in flight, and never syncs.
fn assert_flat<F: Future<Output = Result<T>>, T>(mut step: impl FnMut() -> Result<F>) -> Outcome {
    let (mut window, streams) = (VecDeque::new(), call_count("cuStreamCreateWithPriority"));
    for _ in 0..5000 {
        window.push_back(step()?);
        if window.len() == 64 {
            window.pop_front().map(block_on).transpose()?;
        }
    }
    let (handles, made) = (
        live_handles(),
        call_count("cuStreamCreateWithPriority") - streams,
    );
    assert!(
        made <= 4 && handles.events < 300 && handles.pinned <= 66,
        "{made} streams made, {handles:?}"
    );
    Ok(window
        .into_iter()
        .try_for_each(|future| block_on(future).map(drop))?)
}

fn a_window_of_stream_futures_keeps_no_more_as_it_runs() -> Outcome {
    let rig = Rig::new()?;
    let mut numbers = rig.a.zeros::<u32>(1)?;
    assert_flat(|| {
        rig.add(&rig.a, &mut numbers, 1)
            .map(|()| rig.a.into_future())
    })
}

fn nor_does_one_of_event_futures() -> Outcome {
    let rig = Rig::new()?;
    let (mut numbers, event) = (rig.a.zeros::<u32>(1)?, rig.gpu.create_event()?);
    assert_flat(|| {
        rig.add(&rig.a, &mut numbers, 1)
            .and(rig.a.record(&event))
            .map(|()| event.into_future())
    })
}

fn nor_does_one_of_downloads() -> Outcome {
    let rig = Rig::new()?;
    let mut numbers = rig.a.zeros::<u32>(1)?;
    assert_flat(|| {
        rig.add(&rig.a, &mut numbers, 1)
            .and_then(|()| rig.a.download_async(&numbers))
    })
}

fn futures_behind_one_gate_share_a_helper_stream() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let (gate, streams) = (Gate::close(&stream)?, live_handles().streams);
    let futures: Vec<_> = (0..500).map(|_| stream.into_future()).collect();
    assert_eq!(live_handles().streams, streams + 1);
    gate.open();
    Ok(futures.into_iter().try_for_each(block_on)?)
}

/// More streams are stuck than there are threads to wait for them. A real driver would run only one gate at a time.
fn no_future_waits_behind_those_of_other_streams() -> Outcome {
    let rig = Rig::new()?;
    let (mut stuck, mut numbers) = (Vec::new(), rig.a.zeros::<u32>(1)?);
    for nth in 0..40 {
        let stream = rig.gpu.create_stream()?;
        let gate = if nth % 2 == 0 {
            Gate::close_unseen(&stream)?
        } else {
            Gate::close(&stream)?
        };
        stuck.push((gate, stream.into_future()));
        rig.add(&rig.a, &mut numbers, 1)?;
        assert_eq!(block_on(rig.a.download_async(&numbers)?)?, [nth + 1]);
    }
    for (gate, future) in stuck.into_iter().rev() {
        gate.open();
        block_on(future)?;
    }
    Ok(())
}

#[cfg(target_os = "linux")]
fn futures_of_many_streams_take_few_threads() -> Outcome {
    let rig = Rig::new()?;
    let streams: Vec<Stream> = (0..50)
        .map(|_| rig.gpu.create_stream())
        .collect::<Result<_>>()?;
    let start = |stream: &Stream| stream.download_async(&stream.upload(&[7u8; 100])?);
    for download in streams.iter().map(start).collect::<Result<Vec<_>>>()? {
        assert_eq!(block_on(download)?, [7; 100]);
    }
    let names = std::fs::read_dir("/proc/self/task")?
        .flat_map(|task| std::fs::read_to_string(task?.path().join("comm")));
    assert!(names.filter(|name| name.starts_with("cuspan-wait")).count() <= 4);
    Ok(())
}
