//! Futures on any executor.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};
use std::{mem, thread};

use cuspan_core::{Device, ErrorKind, Result};
use cuspan_sim::total_calls;

use super::block_on;
use crate::fixture::{Gate, Rig, pattern, refused};
use crate::harness::{Outcome, anywhere, sim, skip};
use cuspan_testkit::fixtures::bell;

tests! {
    streams_events_and_downloads_are_awaited_on_a_minimal_executor: anywhere(),
    large_downloads_have_the_data_of_their_moment_and_pin_nothing_of_their_size: anywhere(),
    large_downloads_arrive_when_the_gpu_has_no_room_for_a_copy: sim("nvlink:1,memory=512M"),
    many_tasks_await_on_tokio: anywhere(),
    a_future_sleeps_until_the_work_is_complete_and_wakes_its_latest_waker_once: anywhere(),
    a_future_is_of_the_work_before_it_and_not_of_later_work: sim("nvlink:1"),
    futures_may_be_dropped_or_forgotten: anywhere(),
    awaiting_in_a_capture_is_an_error: anywhere(),
}

async fn doubled(rig: Arc<Rig>, number: u32) -> Result<Vec<u32>> {
    let (stream, event) = (rig.gpu.create_stream()?, rig.gpu.create_event()?);
    let mut numbers = stream.upload(&[number; 3])?;
    (&stream).await?;
    rig.add(&stream, &mut numbers, number)?;
    stream.record(&event)?;
    (&event).await?;
    assert!(event.query()?);
    let download = stream.download_async(&numbers)?;
    stream.fill(&mut numbers, 0)?;
    download.await
}

fn streams_events_and_downloads_are_awaited_on_a_minimal_executor() -> Outcome {
    let rig = Arc::new(Rig::new()?);
    assert_eq!(block_on(doubled(rig.clone(), 4))?, [8; 3]);
    assert!(block_on(rig.a.download_async(&rig.a.zeros::<u8>(0)?)?)?.is_empty());
    Ok(())
}

fn large_downloads_have_the_data_of_their_moment_and_pin_nothing_of_their_size() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    if thread::available_parallelism()?.get() < 2 {
        return Err(skip("needs two processors"));
    }
    // On a GPU, earlier tests of this process may have left some.
    let pinned_before = stream.device().pinned_pool().kept();
    // Elements of three bytes, in one poll and in two.
    for len in [1 << 20, 23 << 20] {
        let data = pattern(3 * len, 5);
        let mut buffer = stream.upload(&data)?;
        let download = stream.download_async(&buffer.cast::<[u8; 3]>()?)?;
        drop(stream.download_async(&buffer)?);
        stream.fill(&mut buffer, 0)?;
        assert!(block_on(download)?.as_flattened() == data);
    }
    assert!(stream.device().pinned_pool().kept() <= pinned_before);
    Ok(())
}

fn large_downloads_arrive_when_the_gpu_has_no_room_for_a_copy() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let data = pattern(3 << 20, 5);
    let buffer = stream.upload(&data)?;
    let downloads = (0..6).map(|_| stream.download_async(&buffer));
    let downloads: Vec<_> = downloads.collect::<Result<_>>()?;
    // A 64th of the GPU has room for two copies.
    assert!(stream.device().default_pool()?.stats()?.used <= 3 * data.len());
    for download in downloads {
        assert!(block_on(download)? == data);
    }

    let mut all_the_rest = Vec::new();
    // SAFETY: they are never read.
    while let Ok(more) = unsafe { stream.uninit::<u8>(2 << 20) } {
        all_the_rest.push(more);
    }
    assert!(block_on(stream.download_async(&buffer)?)? == data);
    Ok(())
}

fn many_tasks_await_on_tokio() -> Outcome {
    let (rig, runtime) = (
        Arc::new(Rig::new()?),
        tokio::runtime::Builder::new_multi_thread()
            .worker_threads(3)
            .build()?,
    );
    let tasks: Vec<_> = (0..32)
        .map(|number| runtime.spawn(doubled(rig.clone(), number)))
        .collect();
    for (number, task) in (0..).zip(tasks) {
        assert_eq!(runtime.block_on(task)??, [2 * number; 3]);
    }
    Ok(())
}

fn a_future_sleeps_until_the_work_is_complete_and_wakes_its_latest_waker_once() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let gate = Gate::close(&stream)?;
    let (mut future, (stale, stale_rings), (waker, rings)) = (stream.into_future(), bell(), bell());
    let mut poll =
        |waker: &task::Waker| Pin::new(&mut future).poll(&mut task::Context::from_waker(waker));
    let calls = total_calls();
    assert!(poll(&stale).is_pending() && poll(&waker).is_pending());
    thread::sleep(std::time::Duration::from_millis(20));
    assert!(
        rings.try_recv().is_err() && total_calls() == calls,
        "something polls"
    );
    gate.open();
    rings.recv()?;
    assert!(matches!(poll(&waker), Poll::Ready(Ok(()))));
    assert_eq!(rings.try_iter().count() + stale_rings.try_iter().count(), 0);
    Ok(())
}

/// A real driver runs one callback at a time, so there the gate could hold up the wake.
fn a_future_is_of_the_work_before_it_and_not_of_later_work() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let download = stream.download_async(&stream.upload(&[6u8])?)?;
    let gate = Gate::close(&stream)?;
    assert_eq!(block_on(download)?, [6]);
    gate.open();
    Ok(())
}

fn futures_may_be_dropped_or_forgotten() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let numbers = stream.upload(&[1u32; 1000])?;
    let (dropped, forgotten) = (
        stream.download_async(&numbers)?,
        stream.download_async(&numbers)?,
    );
    drop((dropped, stream.into_future(), numbers));
    mem::forget((forgotten, stream.into_future()));
    let next = stream.device().pinned_pool().from_slice(&[2u32; 1000])?;
    stream.device().sync()?;
    assert_eq!(*next.read()?, [2; 1000]);
    Ok(())
}

fn awaiting_in_a_capture_is_an_error() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    stream.create_graph_builder().capture(|| {
        refused(block_on(&stream), ErrorKind::Capture, "cannot await");
        Ok(())
    })?;
    Ok(())
}
