//! The pinned memory and the threads that transfers use.

use std::{fs, thread};

use cuspan_core::{Device, ErrorKind, Result, Stream, set_transfer_threads};
use cuspan_sim::live_handles;

use crate::fixture::{Gate, pattern, refused};
use crate::harness::{Outcome, anywhere, sim, skip};

tests! {
    hundreds_of_small_uploads_behind_a_gate_return_at_once: anywhere(),
    transfers_hold_at_most_64_mib_of_pinned_memory: sim("nvlink:1"),
    transfer_threads_start_on_need_keep_to_the_cap_and_sleep_when_idle: sim("nvlink:1"),
    transfers_that_coincide_start_no_more_threads_than_one_gpu_can_use: sim("nvlink:1"),
    without_transfer_threads_the_driver_moves_the_data: sim("nvlink:1").env("CUSPAN_TRANSFER_THREADS", "0"),
    a_senseless_thread_count_is_an_error_until_it_is_overridden: sim("nvlink:1").env("CUSPAN_TRANSFER_THREADS", "lots"),
}

const MIB: usize = 1 << 20;

fn large_round_trip(stream: &Stream, len: usize) -> Result<()> {
    let data = pattern(len, 3);
    assert!(stream.download(&stream.upload(&data)?)? == data);
    Ok(())
}

/// The scheduler's state and count of switches for each transfer thread.
fn workers() -> Vec<String> {
    let tasks = fs::read_dir("/proc/self/task")
        .expect("this is Linux")
        .flatten();
    let reports = tasks.filter_map(|task| fs::read_to_string(task.path().join("status")).ok());
    let wanted = |line: &&str| line.starts_with("State") || line.contains("ctxt_switches");
    reports
        .filter(|report| report.contains("cuspan-transfer"))
        .map(|report| report.lines().filter(wanted).collect())
        .collect()
}

fn hundreds_of_small_uploads_behind_a_gate_return_at_once() -> Outcome {
    const SMALL: usize = 64 << 10;
    let stream = Device::new(0)?.create_stream()?;
    let (data, mut buffer) = (pattern(300 * SMALL, 5), stream.zeros::<u8>(300 * SMALL)?);
    let gate = Gate::close(&stream)?;
    for (mut target, piece) in buffer.chunks_mut(SMALL)?.zip(data.chunks(SMALL)) {
        stream.copy(&mut target, &piece.to_vec())?;
    }
    gate.open();
    assert!(stream.download(&buffer)? == data);
    Ok(())
}

/// Staging comes in chunks of 2 MiB.
fn transfers_hold_at_most_64_mib_of_pinned_memory() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let mut buffer = stream.zeros::<u8>(64 << 10)?;
    for round in 0..3000 {
        stream.copy(&mut buffer, &[round as u8; 64 << 10])?;
    }
    large_round_trip(&stream, 80 * MIB)?;
    assert!(stream.download(&buffer)? == [2999_u32 as u8; 64 << 10]);
    assert!(
        (1..=32).contains(&live_handles().pinned),
        "{:?}",
        live_handles()
    );
    Ok(())
}

fn transfer_threads_start_on_need_keep_to_the_cap_and_sleep_when_idle() -> Outcome {
    if thread::available_parallelism()?.get() < 2 {
        return Err(skip("needs two processors"));
    }
    let stream = Device::new(0)?.create_stream()?;
    set_transfer_threads(2);
    large_round_trip(&stream, MIB / 2)?;
    assert_eq!(workers().len(), 0);
    large_round_trip(&stream, 16 * MIB)?;
    // A thread that polled would keep switching, and this would never end.
    loop {
        let before = workers();
        thread::sleep(std::time::Duration::from_millis(100));
        if !before.is_empty()
            && before == workers()
            && before.iter().all(|it| it.contains("sleeping"))
        {
            break;
        }
    }
    assert_eq!(workers().len(), 1);
    Ok(())
}

fn transfers_that_coincide_start_no_more_threads_than_one_gpu_can_use() -> Outcome {
    if thread::available_parallelism()?.get() <= 12 {
        return Err(skip("needs more than 12 processors"));
    }
    let gpu = Device::new(0)?;
    let round_trips = || -> Result<()> {
        let stream = gpu.create_stream()?;
        for _ in 0..10 {
            large_round_trip(&stream, 8 * MIB)?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let threads = [(); 4].map(|()| scope.spawn(round_trips));
        for thread in threads {
            thread.join().unwrap()?;
        }
        Result::<()>::Ok(())
    })?;
    match workers().len() {
        0 => return Err(skip("the system does not tell the threads' names")),
        count => assert!(count <= 11, "{count}"),
    }
    Ok(())
}

fn without_transfer_threads_the_driver_moves_the_data() -> Outcome {
    large_round_trip(&Device::new(0)?.create_stream()?, 16 * MIB)?;
    assert_eq!((workers().len(), live_handles().pinned), (0, 0));
    Ok(())
}

fn a_senseless_thread_count_is_an_error_until_it_is_overridden() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    refused(
        stream.upload(&pattern(8 * MIB, 0)),
        ErrorKind::InvalidInput,
        "CUSPAN_TRANSFER_THREADS",
    );
    set_transfer_threads(1);
    Ok(large_round_trip(&stream, 8 * MIB)?)
}
