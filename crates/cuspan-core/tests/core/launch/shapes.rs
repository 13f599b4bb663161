//! Grids, blocks, shared memory, cooperative launches and clusters.

use cuspan_core::{Device, ErrorKind, Kernel, LaunchConfig, Program, Result, Stream};

use super::prepare;
use crate::fixture::{far_context, refused};
use crate::harness::{Outcome, anywhere, gpu, sim, skip};

tests! {
    grids_and_blocks_have_up_to_three_dimensions_and_may_be_empty: anywhere(),
    sizes_may_be_usizes_and_never_wrap: anywhere(),
    lengths_in_two_or_three_dimensions_are_covered: anywhere(),
    a_shape_past_the_limits_is_refused: anywhere(),
    a_length_gets_blocks_that_the_kernel_can_have: anywhere(),
    a_length_past_2_to_the_32_gets_all_its_threads: gpu(),
    large_shared_memory_is_opted_in_to_everywhere_and_never_lowered: anywhere(),
    a_cooperative_launch_has_all_its_blocks_at_once_or_is_refused: gpu(),
    blocks_are_grouped_into_clusters_that_divide_the_grid: gpu(),
    clusters_are_refused_on_a_gpu_without_them: sim("nvlink:1,arch=80"),
}

/// How many threads ran, then the grid and the block.
fn launched(stream: &Stream, shape: &Kernel, config: LaunchConfig) -> Result<Vec<u32>> {
    let mut out = stream.zeros::<u32>(7)?;
    // SAFETY: `shape` writes seven numbers.
    unsafe { stream.launch(shape, config, (&mut out,))? };
    stream.download(&out)
}

fn grids_and_blocks_have_up_to_three_dimensions_and_may_be_empty() -> Outcome {
    let (stream, shape) = prepare("shape")?;
    assert_eq!(
        launched(&stream, &shape, LaunchConfig::new((2, 3, 4), [5, 6, 7]))?,
        [5040, 2, 3, 4, 5, 6, 7]
    );
    assert_eq!(
        launched(&stream, &shape, LaunchConfig::new((2, 3), 8))?,
        [48, 2, 3, 1, 8, 1, 1]
    );
    assert_eq!(
        launched(&stream, &shape, LaunchConfig::new((2, 0), 8))?,
        [0; 7]
    );
    assert_eq!(launched(&stream, &shape, LaunchConfig::for_len(0))?, [0; 7]);
    Ok(())
}

fn a_shape_past_the_limits_is_refused() -> Outcome {
    let (stream, shape) = prepare("shape")?;
    for (config, words) in [
        (LaunchConfig::new(1, 2048), "blocks of 1 to 1024 threads"),
        (LaunchConfig::new(1, 0), "not [0, 1, 1]"),
        (LaunchConfig::new(1, (64, 64)), "not [64, 64, 1]"),
        (LaunchConfig::new(1, [1 << 16; 3]), "blocks of"),
        (LaunchConfig::new((1, 1 << 16), 1), "a grid of at most"),
        (LaunchConfig::for_len(usize::MAX), "the grid's stride"),
        (
            LaunchConfig::new(1, 1).shared_memory(1 << 32),
            "4294967296 bytes of dynamic shared memory",
        ),
    ] {
        refused(
            launched(&stream, &shape, config),
            ErrorKind::InvalidInput,
            words,
        );
    }
    Ok(())
}

fn a_length_gets_blocks_that_the_kernel_can_have() -> Outcome {
    let (stream, narrow) = prepare("narrow")?;
    let mut count = stream.zeros::<u32>(1)?;
    // SAFETY: `narrow` writes one number.
    unsafe {
        stream.launch(
            &narrow,
            LaunchConfig::for_len(1001),
            (&mut count, 1001usize),
        )?
    };
    assert_eq!(stream.download(&count)?, [1001]);
    Ok(())
}

fn a_length_past_2_to_the_32_gets_all_its_threads() -> Outcome {
    let ((stream, last_thread), len) = (prepare("last_thread")?, (1usize << 32) + 5);
    let mut last = stream.zeros::<u64>(1)?;
    // SAFETY: `last_thread` writes one number.
    unsafe { stream.launch(&last_thread, LaunchConfig::for_len(len), (&mut last, len))? };
    assert_eq!(stream.download(&last)?, [len as u64 - 1]);
    Ok(())
}

fn large_shared_memory_is_opted_in_to_everywhere_and_never_lowered() -> Outcome {
    const STATIC: usize = 4096;
    let (near, share) = prepare("share")?;
    for stream in [near, far_context()?.create_stream()?] {
        let most = stream
            .device()
            .properties()
            .max_shared_memory_per_block_optin()?
            - STATIC;
        let mut out = stream.zeros::<u32>(1)?;
        let mut run = |bytes: usize| {
            let config = LaunchConfig::new(1, 2).shared_memory(bytes);
            // SAFETY: `share` uses this much shared memory, and writes one number.
            unsafe { stream.launch(&share, config, (&mut out, bytes as u32 / 4))? };
            stream.download(&out)
        };
        for bytes in [46 << 10, most, 64, most] {
            assert_eq!(run(bytes)?, [bytes as u32 / 4 + 1]);
        }
        refused(
            run(most + 4),
            ErrorKind::InvalidInput,
            "beside its 4096 static ones",
        );
    }
    Ok(())
}

fn prepare_together(name: &str) -> Result<(Stream, Kernel)> {
    let gpu = Device::new(0)?;
    Ok((
        gpu.create_stream()?,
        Program::new(include_str!("together.cu"))
            .build(gpu)?
            .kernel(name)?,
    ))
}

fn a_cooperative_launch_has_all_its_blocks_at_once_or_is_refused() -> Outcome {
    let (stream, meet) = prepare_together("meet")?;
    let (config, mut counts) = (
        meet.occupancy_config(0)?.cooperative(true),
        stream.zeros::<u32>(2)?,
    );
    // SAFETY: `meet` writes two numbers.
    unsafe {
        stream.launch(&meet, config, (&mut counts,))?;
        let too_many = stream.launch(
            &meet,
            LaunchConfig::new(1 << 20, 256).cooperative(true),
            (&mut counts,),
        );
        refused(
            too_many,
            ErrorKind::InvalidInput,
            "must fit on the GPU at once",
        );
    }
    assert_eq!(
        stream.download(&counts)?,
        [config.grid_size().ok_or("no grid")?[0]; 2]
    );
    Ok(())
}

fn blocks_are_grouped_into_clusters_that_divide_the_grid() -> Outcome {
    let (stream, rank) = prepare_together("rank_in_cluster")?;
    if !stream.device().properties().cluster_launch()? {
        return Err(skip("needs clusters"));
    }
    let mut ranks = stream.zeros::<u32>(8)?;
    rank.set_large_clusters(true)?;
    // SAFETY: the kernel writes one number for each block.
    let mut run = |size: u32| unsafe {
        stream.launch(&rank, LaunchConfig::new(8, 1).cluster(size), (&mut ranks,))
    };
    run(4)?;
    [0, 3]
        .into_iter()
        .for_each(|size| refused(run(size), ErrorKind::InvalidInput, "do not divide"));
    assert_eq!(stream.download(&ranks)?, [0, 1, 2, 3, 0, 1, 2, 3]);
    Ok(())
}

fn clusters_are_refused_on_a_gpu_without_them() -> Outcome {
    let (stream, shape) = prepare("shape")?;
    refused(
        launched(&stream, &shape, LaunchConfig::new(2, 1).cluster(2)),
        ErrorKind::Unsupported,
        "sm_90",
    );
    Ok(())
}

fn sizes_may_be_usizes_and_never_wrap() -> Outcome {
    let (stream, shape) = prepare("shape")?;
    let config = LaunchConfig::new((2usize, 3u32), 8usize);
    assert_eq!(launched(&stream, &shape, config)?, [48, 2, 3, 1, 8, 1, 1]);
    for config in [
        LaunchConfig::new((1usize << 32) + 1, 1),
        LaunchConfig::new(-1, 1),
    ] {
        refused(
            launched(&stream, &shape, config),
            ErrorKind::InvalidInput,
            "a grid of at most",
        );
    }
    Ok(())
}

fn lengths_in_two_or_three_dimensions_are_covered() -> Outcome {
    let (stream, shape) = prepare("shape")?;
    let cases = [
        (LaunchConfig::for_len_2d(100, 20), [4, 3, 1, 32, 8, 1]),
        (LaunchConfig::for_len_2d(1000, 1), [4, 1, 1, 256, 1, 1]),
        (LaunchConfig::for_len_2d(3, 100), [1, 2, 1, 4, 64, 1]),
        (LaunchConfig::for_len_3d(33, 2, 9), [2, 1, 3, 32, 2, 4]),
        (LaunchConfig::for_len_3d(1, 1, 200), [1, 1, 4, 1, 1, 64]),
        (LaunchConfig::for_len_2d(5, 0), [0; 6]),
    ];
    for (config, sizes) in cases {
        assert_eq!(launched(&stream, &shape, config)?[1..], sizes, "{config:?}");
    }
    let too_high = launched(&stream, &shape, LaunchConfig::for_len_2d(32, 1 << 20));
    refused(too_high, ErrorKind::InvalidInput, "threads in one grid");
    Ok(())
}
