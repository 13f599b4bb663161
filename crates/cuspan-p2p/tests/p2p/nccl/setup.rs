//! Making a communicator, and what happens when a rank or NCCL itself is missing.

use std::time::Duration;

use cuspan_core::{Buffer, Device, ErrorKind, Result, Stream};
use cuspan_p2p::nccl::{self, Communicator, Group, Reduction, UniqueId};

use super::ranks::{self, PATIENCE, Ranks, found, loopback, loopback_or_sim, require_nccl};
use crate::fixture::{Gate, refused};
use crate::harness::{Outcome, host, sim, skip};

tests! {
    a_missing_nccl_says_how_to_install_it: host().env("CUSPAN_LIBNCCL", "/nonexistent/libnccl.so.2"),
    an_id_travels_as_128_bytes: host(),
    ranks_and_gpus_are_checked_before_nccl_is_needed: sim("nvlink:2").env("CUSPAN_LIBNCCL", "/nonexistent"),
    the_gpus_of_one_process_reduce_together_and_refuse_bad_arguments: loopback_or_sim(),
    a_drop_does_not_wait_for_a_stream_that_waits_for_this_thread: loopback_or_sim(),
    a_rank_that_never_joins_is_a_timeout: loopback_or_sim(),
    a_rank_that_is_killed_gives_the_others_an_error: loopback(),
    ranks_that_share_a_gpu_and_a_process_reduce_and_abort_together: loopback_or_sim()
        .env("NCCL_MULTI_RANK_GPU_ENABLE", "1")
        .env("NCCL_MAX_CTAS", "4")
        .env("NCCL_NVLS_ENABLE", "0"),
}

fn a_missing_nccl_says_how_to_install_it() -> Outcome {
    refused(nccl::version(), ErrorKind::MissingLibrary, "nvidia-nccl");
    refused(
        UniqueId::generate(),
        ErrorKind::MissingLibrary,
        "/nonexistent/libnccl.so.2",
    );
    Ok(())
}

fn an_id_travels_as_128_bytes() -> Outcome {
    let bytes: Vec<u8> = (100..=228).collect();
    assert_eq!(
        UniqueId::from_bytes(&bytes[..128])?.as_bytes(),
        &bytes[..128]
    );
    for len in [0, 127, 129] {
        refused(
            UniqueId::from_bytes(&bytes[..len]),
            ErrorKind::InvalidInput,
            &format!("not {len}"),
        );
    }
    Ok(())
}

fn ranks_and_gpus_are_checked_before_nccl_is_needed() -> Outcome {
    let (id, gpu, invalid) = (
        UniqueId::from_bytes(&[0; 128])?,
        Device::new(0)?,
        ErrorKind::InvalidInput,
    );
    for (rank, size) in [(2, 2), (0, 0), (0, usize::MAX)] {
        refused(
            Communicator::join(&id, rank, size, gpu, *PATIENCE),
            invalid,
            "there is no rank",
        );
    }
    for gpus in [&[][..], &[gpu, Device::new(1)?, gpu]] {
        refused(
            Communicator::for_devices(gpus, *PATIENCE),
            invalid,
            "different GPUs",
        );
    }
    refused(
        Communicator::join(&id, 0, 1, gpu, *PATIENCE),
        ErrorKind::MissingLibrary,
        "NCCL",
    );
    Ok(())
}

fn the_gpus_of_one_process_reduce_together_and_refuse_bad_arguments() -> Outcome {
    require_nccl()?;
    let gpus = Device::all()?;
    let ranks = Communicator::for_devices(&gpus, *PATIENCE)?;
    let streams: Vec<Stream> = gpus
        .iter()
        .map(|gpu| gpu.create_stream())
        .collect::<Result<_>>()?;
    let sources: Vec<Buffer<f32>> = streams
        .iter()
        .map(|it| it.upload(&[1.0, 2.0]))
        .collect::<Result<_>>()?;
    let mut targets: Vec<Buffer<f32>> = streams
        .iter()
        .map(|it| it.zeros(2))
        .collect::<Result<_>>()?;

    let (first, stream, invalid) = (&ranks[0], &streams[0], ErrorKind::InvalidInput);
    let result = first.all_reduce(
        &mut targets[0],
        sources[0].slice(1..)?,
        Reduction::Sum,
        stream,
    );
    refused(result, invalid, "equally long");
    refused(
        first.send(&sources[0], gpus.len(), stream),
        invalid,
        "there is no rank",
    );
    refused(
        first.broadcast(&mut targets[0], None, 0, stream),
        invalid,
        "the root needs a source",
    );

    let mut group = Group::new();
    for (at, target) in targets.iter_mut().enumerate() {
        group.all_reduce(
            &ranks[at],
            target,
            &sources[at],
            Reduction::Sum,
            &streams[at],
        )?;
    }
    group.submit()?;
    for (at, rank) in ranks.iter().enumerate() {
        assert_eq!(
            (rank.rank(), rank.size(), rank.device()),
            (at, gpus.len(), gpus[at])
        );
        rank.wait(&streams[at], *PATIENCE)?;
        assert_eq!(
            streams[at].download(&targets[at])?,
            [gpus.len() as f32, 2.0 * gpus.len() as f32]
        );
    }
    Ok(())
}

fn a_rank_that_never_joins_is_a_timeout() -> Outcome {
    require_nccl()?;
    let (id, gpu) = (UniqueId::generate()?, Device::new(0)?);
    refused(
        Communicator::join(&id, 0, 2, gpu, Duration::from_secs(1)),
        ErrorKind::Timeout,
        "another rank",
    );
    found(&["rank 0's ncclCommInitRank", "rank 1, which has not joined"]);
    let stream = gpu.create_stream()?;
    assert_eq!(stream.download(&stream.upload(&[7u8])?)?, [7]);
    Ok(())
}

fn a_rank_that_is_killed_gives_the_others_an_error() -> Outcome {
    let Some(all) = ranks::join(3)? else {
        let mut ranks = Ranks::start(3)?;
        ranks.kill_last()?;
        return ranks.finish();
    };
    let stream = all.device().create_stream()?;
    let mut values = stream.upload(&[1u32; 64])?;
    all.all_reduce_in_place(&mut values, Reduction::Sum, &stream)?;
    all.wait(&stream, *PATIENCE)?;
    assert_eq!(stream.download(&values)?, [3; 64]);
    ranks::report(&all)?;
    if all.rank() == 2 {
        std::thread::sleep(*PATIENCE);
        return Err("this rank was to be killed".into());
    }
    let queued = all.all_reduce_in_place(&mut values, Reduction::Sum, &stream);
    let error = queued
        .and_then(|()| all.wait(&stream, Duration::from_secs(2)))
        .expect_err("a rank is dead");
    assert!(
        matches!(error.kind(), ErrorKind::Timeout | ErrorKind::Collective),
        "{error:?}"
    );
    // The stream goes on, and the communicator does not.
    stream.sync()?;
    refused(
        all.all_reduce_in_place(&mut values, Reduction::Sum, &stream),
        error.kind(),
        &error.to_string(),
    );
    Ok(())
}

fn ranks_that_share_a_gpu_and_a_process_reduce_and_abort_together() -> Outcome {
    require_nccl()?;
    if nccl::version()? < (2, 30, 0) {
        return Err(skip("ranks share a GPU from NCCL 2.30 on"));
    }
    let gpu = Device::new(0)?;
    for fails in [false, true] {
        let id = UniqueId::generate()?;
        let reduce = move |rank: usize| -> Result<(Communicator, Stream, Buffer<u32>)> {
            let stream = gpu.create_stream()?;
            let mut data = stream.upload(&[1 + rank as u32; 64])?;
            let communicator = Communicator::join(&id, rank, 2, gpu, *PATIENCE)?;
            communicator.all_reduce_in_place(&mut data, Reduction::Sum, &stream)?;
            communicator
                .wait(&stream, *PATIENCE)
                .map(|()| (communicator, stream, data))
        };
        let [first, second] = [0, 1]
            .map(|rank| std::thread::spawn(move || reduce(rank)))
            .map(|it| it.join().unwrap());
        let ((first, stream, mut data), (second, ..)) = (first?, second?);
        assert_eq!(stream.download(&data)?, [3; 64]);
        if fails {
            first.all_reduce_in_place(&mut data, Reduction::Sum, &stream)?;
            refused(
                first.wait(&stream, Duration::from_millis(200)),
                ErrorKind::Timeout,
                "late",
            );
            refused(second.as_raw(), ErrorKind::Timeout, "late");
            found(&["rank 0's ncclAllReduce", "waits for rank 1", "aborted"]);
        }
    }
    Ok(())
}

fn a_drop_does_not_wait_for_a_stream_that_waits_for_this_thread() -> Outcome {
    require_nccl()?;
    let gpu = Device::new(0)?;
    let ranks = Communicator::for_devices(&[gpu], *PATIENCE)?;
    let stream = gpu.create_stream()?;
    let mut numbers = stream.upload(&[1.0f32])?;
    let gate = Gate::close(&gpu.create_stream()?)?;
    drop(ranks);
    // A thread that was stuck in NCCL's free would hold the lock that this needs.
    stream.fill(&mut numbers, 2.0)?;
    assert_eq!(stream.download(&numbers)?, [2.0]);
    gate.open();
    Ok(gpu.sync()?)
}
