//! Batches and strided copies with the host on one side.

use cuspan_core::{
    AsView, Buffer, Device, ErrorKind, MemoryPool, PinnedBuffer, PoolOptions, Result, Stream,
};
use cuspan_p2p::{CopyPlan, Piece, Route, Strided, Via, copy_batch, copy_strided};
use cuspan_sim::call_count;
use cuspan_testkit::fixtures::waits_during;

use crate::fixture::{Gate, ROUTES, Rng, assert_same, noise, refused, two_sides, variants};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    pieces_of_any_size_are_swapped_in_and_out: anywhere(),
    one_batch_goes_both_ways: anywhere(),
    small_pieces_take_one_kernel_and_neighbours_one_copy: sim("nvlink:1,driver=12.4"),
    a_swap_leaves_the_other_blocks_to_the_host_and_to_other_streams: anywhere(),
    a_swap_needs_no_gpu_memory: anywhere(),
    a_swap_on_a_full_gpu_waits_for_no_other_stream: sim("nvlink:1,memory=1M"),
    a_swap_has_many_buffers: anywhere(),
    swaps_are_replayed: anywhere(),
    rows_go_between_slices_pinned_memory_and_buffers: anywhere(),
    large_shards_go_to_and_from_slices: anywhere(),
    strided_copies_of_other_columns_do_not_wait_for_each_other: anywhere(),
    the_copy_engine_can_be_forced_between_gpus: anywhere(),
}

variants! {
    pieces_of_any_size_are_swapped_in_and_out => pieces_are_swapped_on_an_old_driver: sim("nvlink:2,driver=12.0"),
}

fn ways(stream: &Stream) -> [Via<'_>; 2] {
    [stream.into(), Via::from(stream).by_copy_engine()]
}

fn pieces_of_any_size_are_swapped_in_and_out() -> Outcome {
    let ((near, far), mut rng) = (two_sides()?, Rng::new(1));
    let lens: Vec<usize> = (0..40)
        .chain([4096; 600])
        .chain([300_000, 8193, 256 << 10])
        .collect();
    let (sent, total) = (noise(1, 1 << 20), lens.iter().map(|len| len + 16).sum());
    let (mut pieces, mut expected) = (Vec::new(), noise(2, total));
    lens.iter().fold(0, |to, &len| {
        let from = rng.place(len, sent.len()).start & if len == 4096 { !15 } else { !0 };
        pieces.push(Piece::new(to, from, len));
        expected[to..][..len].copy_from_slice(&sent[from..][..len]);
        (to + len + 1).next_multiple_of(if len < 39 { 1 } else { 16 })
    });
    rng.shuffle(&mut pieces);
    let pinned = |data: &[u8]| PinnedBuffer::from_slice(near.device(), data);
    for via in ways(&near).into_iter().chain([Route::Staged.on(&far)]) {
        let (mut on_gpu, mut on_host) = (
            [near.upload(&noise(2, total))?],
            [pinned(&noise(2, total))?],
        );
        copy_batch(&mut on_gpu, &[pinned(&sent)?], &pieces, via)?;
        assert_same(&near.download(&on_gpu[0])?, &expected, via);
        let sources = [near.upload(&sent)?];
        CopyPlan::new(&on_host, &sources, &pieces)?.run(&mut on_host, &sources, via)?;
        assert_same(&on_host[0].read()?, &expected, via);
    }
    Ok(())
}

fn one_batch_goes_both_ways() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let (mut cache, mut host) = (
        stream.upload(&[1u32, 2, 3])?,
        PinnedBuffer::from_slice(stream.device(), &[4u32, 5, 6])?,
    );
    let pieces = [
        Piece::new(0, 1, 1).source_in_target(1),
        Piece::new(0, 2, 1).target(1).source_in_target(0),
        Piece::new(2, 1, 1).target(1).source_in_target(1),
    ];
    let (mut both, none) = (
        [
            cache.slice_mut(..)?.erase_kind(),
            host.slice_mut(..)?.erase_kind(),
        ],
        &[] as &[Buffer<u32>],
    );
    let plan = CopyPlan::new(&both, none, &pieces)?;
    plan.run(&mut both, none, &stream)?;
    both.reverse();
    refused(
        plan.run(&mut both, none, &stream),
        ErrorKind::InvalidInput,
        "not 3 in host memory",
    );
    assert_eq!(
        (stream.download(&cache)?, host.read()?.to_vec()),
        (vec![5, 2, 3], vec![3, 5, 5])
    );
    Ok(())
}

fn small_pieces_take_one_kernel_and_neighbours_one_copy() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let (mut cache, host) = (
        [stream.zeros::<u8>(1 << 20)?],
        [PinnedBuffer::<u8>::zeros(stream.device(), 1 << 20)?],
    );
    let in_a_row: Vec<Piece> = (0..128)
        .map(|n| Piece::new(n << 12, n << 12, 4096))
        .collect();
    let shuffled: Vec<Piece> = (0..128).map(|n| in_a_row[n * 37 % 128]).collect();
    let apart: Vec<Piece> = in_a_row.iter().step_by(2).copied().collect();
    let (plan, [any, engine]) = (CopyPlan::new(&cache, &host, &shuffled)?, ways(&stream));
    let calls = || ["cuLaunchKernel", "cuMemcpyAsync"].map(call_count);
    plan.run(&mut cache, &host, any)?;
    assert_eq!(calls(), [0, 1]);
    for (pieces, via, expected) in [
        (&in_a_row, any, [0, 2]),
        (&shuffled, engine, [0, 3]),
        (&apart, any, [1, 3]),
        (&apart, engine, [1, 67]),
    ] {
        copy_batch(&mut cache, &host, pieces, via)?;
        assert_eq!(calls(), expected);
    }
    Ok(())
}

const EVEN_BLOCKS: [Piece; 3] = [
    Piece::new(4, 0, 1),
    Piece::new(0, 2, 1),
    Piece::new(2, 4, 1),
];

fn a_swap_leaves_the_other_blocks_to_the_host_and_to_other_streams() -> Outcome {
    let gpu = Device::new(0)?;
    let (swap, compute) = (gpu.create_stream()?, gpu.create_stream()?);
    cuspan_p2p::prepare([&swap])?;
    for via in ways(&swap) {
        let (mut cache, mut host) = (
            [compute.upload(&[1u32, 2, 3, 4, 5])?],
            [PinnedBuffer::<u32>::zeros(gpu, 5)?],
        );
        compute.sync()?;
        let gate = Gate::close(&swap)?;
        copy_batch(&mut host, &cache, &EVEN_BLOCKS, via)?;
        host[0].slice_mut(1..2)?.write()?[0] = 8;
        compute.fill(&mut cache[0].slice_mut(3..4)?, 9)?;
        assert_eq!(compute.download(&cache[0])?, [1, 2, 3, 9, 5]);
        assert_eq!(
            waits_during(|| compute.fill(&mut cache[0].slice_mut(2..3)?, 9))?.len(),
            1
        );
        gate.open();
        assert_eq!(*host[0].read()?, [3, 8, 5, 0, 1]);
    }
    Ok(())
}

fn a_swap_needs_no_gpu_memory() -> Outcome {
    let gpu = Device::new(0)?;
    let stream = gpu
        .create_stream()?
        .with_memory_resource(MemoryPool::new(gpu, PoolOptions::default().limit(20))?);
    let (mut cache, mut host) = (
        [stream.upload(&[1u32, 2, 3, 4, 5])?],
        [PinnedBuffer::<u32>::zeros(gpu, 5)?],
    );
    copy_batch(&mut host, &cache, &EVEN_BLOCKS, &stream)?;
    let columns = Strided::new(1, 2).source_row_pitch(2).target_row_pitch(2);
    copy_strided(&mut cache[0].slice_mut(1..)?, &host[0], columns, &stream)?;
    copy_strided(&mut cache[0], &[7, 0, 7], columns, &stream)?;
    assert_eq!(stream.download(&cache[0])?, [7, 3, 7, 5, 5]);
    Ok(())
}

fn a_swap_on_a_full_gpu_waits_for_no_other_stream() -> Outcome {
    let gpu = Device::new(0)?;
    let (swap, compute) = (gpu.create_stream()?, gpu.create_stream()?);
    let (cache, mut host) = (
        [swap.upload(&[7u32; 1 << 18])?],
        [PinnedBuffer::<u32>::zeros(gpu, 5)?],
    );
    let gate = Gate::close(&compute)?;
    copy_batch(&mut host, &cache, &EVEN_BLOCKS, &swap)?;
    assert_eq!(
        (&*host[0].read()?, call_count("cuLaunchKernel")),
        (&[7, 0, 7, 0, 7][..], 0)
    );
    gate.open();
    Ok(())
}

fn a_swap_has_many_buffers() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    for count in [7, 8, 80] {
        let layers: Vec<Buffer<usize>> = (0..count)
            .map(|n| stream.upload(&[0, n]))
            .collect::<Result<_>>()?;
        let mut host = [PinnedBuffer::<usize>::zeros(stream.device(), count)?];
        copy_batch(
            &mut host,
            &layers,
            &(0..count)
                .map(|n| Piece::new(n, 1, 1).source(n))
                .collect::<Vec<_>>(),
            &stream,
        )?;
        assert!(host[0].read()?.iter().copied().eq(0..count));
    }
    Ok(())
}

fn swaps_are_replayed() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    for via in ways(&stream) {
        let pinned = || PinnedBuffer::<u32>::zeros(stream.device(), 5);
        let (mut cache, mut input, mut output) =
            ([stream.zeros::<u32>(5)?], [pinned()?], pinned()?);
        let spread = Strided::new(1, 2).target_row_pitch(2);
        let (graph, ()) = stream.create_graph_builder().capture(|| {
            copy_batch(&mut cache, &input, &EVEN_BLOCKS, via)?;
            copy_strided(&mut cache[0].slice_mut(1..)?, &vec![8, 9], spread, via)?;
            copy_strided(
                &mut output,
                &cache[0],
                Strided::new(2, 2).source_row_pitch(3),
                via,
            )?;
            refused(
                copy_strided(&mut [0; 3], &cache[0], spread, via),
                ErrorKind::Capture,
                "slice",
            );
            Ok(())
        })?;
        for round in 1..3 {
            input[0]
                .write()?
                .copy_from_slice(&[round, 0, 10 * round, 0, 0]);
            let mut gap = input[0].slice_mut(1..2)?;
            let _guard = gap.write()?;
            stream.launch_graph(&graph)?;
            assert_eq!(*output.read()?, [10 * round, 8, 9, round, 0]);
        }
    }
    Ok(())
}

/// Copies a box of these sizes between every two of a slice, pinned memory and a buffer, with so many bytes between the rows of
/// the target and of the source.
fn check_box(
    [width, height, depth]: [usize; 3],
    [to_gap, from_gap]: [usize; 2],
    via: Via<'_>,
    own: &Stream,
) -> Result<()> {
    let [(to_row, to_plane), (from_row, from_plane)] =
        [to_gap, from_gap].map(|gap| (width + gap, (width + gap) * height + gap));
    let shape = Strided::new(width, height)
        .depth(depth)
        .target_row_pitch(to_row)
        .target_plane_pitch(to_plane);
    let shape = shape
        .source_row_pitch(from_row)
        .source_plane_pitch(from_plane);
    let (sent, before) = (noise(1, from_plane * depth), noise(2, to_plane * depth));
    let mut expected = before.clone();
    for (y, z) in (0..height).flat_map(|y| (0..depth).map(move |z| (y, z))) {
        expected[y * to_row + z * to_plane..][..width]
            .copy_from_slice(&sent[y * from_row + z * from_plane..][..width]);
    }
    let pool = own.device().pinned_pool();
    let (pinned, buffer) = (pool.from_slice(&sent)?, own.upload(&sent)?);
    for (index, source) in [
        None,
        Some(pinned.as_view().erase_kind()),
        Some(buffer.as_view().erase_kind()),
    ]
    .into_iter()
    .enumerate()
    {
        let (mut slice, mut pinned, mut buffer) = (
            before.clone(),
            pool.from_slice(&before)?,
            own.upload(&before)?,
        );
        match source {
            None => copy_strided(&mut slice, &sent, shape, via)?,
            Some(view) => copy_strided(&mut slice, &view, shape, via)?,
        }
        for mut target in [
            pinned.slice_mut(..)?.erase_kind(),
            buffer.slice_mut(..)?.erase_kind(),
        ] {
            match source {
                None => copy_strided(&mut target, &sent, shape, via)?,
                Some(view) => copy_strided(&mut target, &view, shape, via)?,
            }
        }
        for (at, found) in [&slice[..], &pinned.read()?, &own.download(&buffer)?]
            .into_iter()
            .enumerate()
        {
            assert_same(found, &expected, (shape, index, at, via));
        }
    }
    Ok(())
}

fn rows_go_between_slices_pinned_memory_and_buffers() -> Outcome {
    let (near, far) = two_sides()?;
    for via in ways(&near).into_iter().chain([(&far).into()]) {
        for sizes in [[1, 7, 1], [3, 4, 2], [48, 1, 3], [1024, 5, 1]] {
            [[0, 0], [0, 5], [16, 0], [3, 16]]
                .into_iter()
                .try_for_each(|gaps| check_box(sizes, gaps, via, &near))?;
        }
    }
    let (mut buffer, rows) = (near.zeros::<u8>(4)?, Strided::new(2, 2).source_row_pitch(3));
    refused(
        copy_strided(&mut buffer, &[0; 4], rows, &near),
        ErrorKind::InvalidInput,
        "span 5 elements, and it has 4",
    );
    Ok(())
}

fn large_shards_go_to_and_from_slices() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    Ok([[0, 992], [16, 0], [48, 32]]
        .into_iter()
        .try_for_each(|gaps| check_box([3008, 1000, 3], gaps, (&stream).into(), &stream))?)
}

fn strided_copies_of_other_columns_do_not_wait_for_each_other() -> Outcome {
    let gpu = Device::new(0)?;
    let (first, second) = (gpu.create_stream()?, gpu.create_stream()?);
    cuspan_p2p::prepare([&first])?;
    let (mut matrix, host) = (
        first.zeros::<u32>(6)?,
        PinnedBuffer::from_slice(gpu, &[1u32, 2, 3])?,
    );
    let (gate, column) = (Gate::close(&first)?, Strided::new(1, 3).target_row_pitch(2));
    copy_strided(&mut matrix, &host, column, &first)?;
    copy_strided(&mut matrix.slice_mut(1..)?, &host, column, &second)?;
    assert_eq!(second.download(&matrix.slice(3..4)?)?, [2]);
    gate.open();
    assert_eq!(second.download(&matrix)?, [1, 1, 2, 2, 3, 3]);
    Ok(())
}

fn the_copy_engine_can_be_forced_between_gpus() -> Outcome {
    let (near, far) = two_sides()?;
    cuspan_p2p::prepare([&near, &far])?;
    let launches = || crate::harness::simulated().then(|| call_count("cuLaunchKernel"));
    for via in ROUTES.map(|route| route.on(&near).by_copy_engine()) {
        let (before, sources, mut targets) = (
            launches(),
            [near.upload(&[1u32, 2, 3, 4, 5])?],
            [far.zeros::<u32>(5)?],
        );
        copy_batch(&mut targets, &sources, &EVEN_BLOCKS, via)?;
        let columns = Strided::new(1, 2).source_row_pitch(3).target_row_pitch(2);
        copy_strided(&mut targets[0].slice_mut(1..)?, &sources[0], columns, via)?;
        assert_eq!(
            (far.download(&targets[0])?, launches()),
            (vec![3, 1, 5, 4, 1], before)
        );
    }
    Ok(())
}
