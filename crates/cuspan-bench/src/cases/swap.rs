//! Moving scattered blocks of a cache between the GPU and pinned memory.

use std::cell::Cell;

use anyhow::Result;
use cuspan_core::{AnyMemory, AsView, LaunchConfig, PinnedBuffer, Ranges, Stream, View, ViewMut};
use cuspan_p2p::{CopyPlan, Piece, Strided, copy_batch, copy_strided};
use cuspan_sys::driver::{CUmemcpyAttributes, CUmemcpySrcAccessOrder};

use super::MIB;
use crate::rig::{Rig, pattern, settled, verify};
use crate::timing::{Medians, race, time};

/// The words in a block of 4 KiB.
const BLOCK: usize = 1024;

/// Where `count` blocks go and where they come from, among twice as many on each side, in no order.
fn places(count: usize) -> Vec<[usize; 2]> {
    (0..count)
        .map(|n| [12_347, 7_919].map(|step| n * step % (2 * count) * BLOCK))
        .collect()
}

fn pieces(places: &[[usize; 2]]) -> Vec<Piece> {
    places
        .iter()
        .map(|[to, from]| Piece::new(*to, *from, BLOCK))
        .collect()
}

fn swapped(places: &[[usize; 2]], data: &[u32]) -> Vec<u32> {
    let mut expected: Vec<u32> = vec![0; data.len()];
    places
        .iter()
        .for_each(|[to, from]| expected[*to..][..BLOCK].copy_from_slice(&data[*from..][..BLOCK]));
    expected
}

/// The contenders are cuspan, one copy of as many bytes, and the driver's batch.
pub fn scattered(rig: &Rig, inward: bool, planned: bool) -> Result<Medians> {
    let (stream, data) = (&rig.stream, pattern(256 * MIB / 4));
    let on_gpu = || settled::<u32>(stream, data.len());
    let on_host = || PinnedBuffer::<u32>::zeros(rig.gpu, data.len());
    let (mut gpu, mut host) = ([on_gpu()?, on_gpu()?], [on_host()?, on_host()?]);
    let (mut gpu, mut host) = (
        gpu.each_mut().map(|it| ViewMut::from(it).erase_kind()),
        host.each_mut().map(|it| ViewMut::from(it).erase_kind()),
    );
    let (targets, [source, _]) = if inward {
        (&mut gpu, &mut host)
    } else {
        (&mut host, &mut gpu)
    };
    stream.copy(source, &data).and_then(|()| stream.sync())?;
    race_swaps(stream, targets, source.as_view(), &data, planned)
}

fn race_swaps(
    stream: &Stream,
    [target, raw_target]: &mut [ViewMut<'_, u32, AnyMemory>; 2],
    source: View<'_, u32, AnyMemory>,
    data: &[u32],
    planned: bool,
) -> Result<Medians> {
    const COUNT: usize = 32_768;
    let (places, mut targets) = (places(COUNT), [target]);
    let (pieces, (to, from)) = (pieces(&places), (raw_target.address(), source.address()));
    let plan = CopyPlan::new(&targets, &[source], &pieces)?;
    let mut job = || {
        if planned {
            plan.run(&mut targets, &[source], stream)
        } else {
            copy_batch(&mut targets, &[source], &pieces, stream)
        }?;
        Ok(stream.sync()?)
    };
    // SAFETY: both are twice as long, and free of other work.
    let link = || unsafe {
        raw!(cuMemcpyAsync_v4000(
            to,
            from,
            4 * BLOCK * COUNT,
            stream.as_raw()
        ));
        Ok(stream.sync()?)
    };
    let batch = || {
        let (mut to, mut from): (Vec<u64>, Vec<u64>) = places
            .iter()
            .map(|it| (to + 4 * it[0] as u64, from + 4 * it[1] as u64))
            .collect();
        let order = CUmemcpySrcAccessOrder::CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
        let (mut sizes, mut attributes) = (
            vec![4 * BLOCK; COUNT],
            CUmemcpyAttributes {
                srcAccessOrder: order,
                ..Default::default()
            },
        );
        // SAFETY: every place is in bounds, and no two copies write the same one.
        unsafe {
            raw!(cuMemcpyBatchAsync_v12080(
                to.as_mut_ptr(),
                from.as_mut_ptr(),
                sizes.as_mut_ptr(),
                COUNT,
                &mut attributes,
                &mut 0,
                1,
                &mut 0,
                stream.as_raw()
            ));
        }
        Ok(stream.sync()?)
    };
    let mut medians = race(21, &mut [&mut || time(&mut job), &mut || time(link)])?;
    let mut results: Vec<Vec<u32>> = vec![stream.download(&targets[0])?];
    if cuspan_core::driver_version()? >= (12, 8) {
        stream.fill(raw_target, 0)?;
        medians.extend(race(3, &mut [&mut || time(batch)])?);
        results.push(stream.download(raw_target)?);
    }
    verify(
        &swapped(&places, data),
        &results.iter().map(Vec::as_slice).collect::<Vec<&[u32]>>(),
    )?;
    Ok(medians)
}

/// A memory-bound step that is given the whole cache, while 256 MiB of other blocks are swapped out, and alone. Those lie
/// between the blocks that the step names as written.
pub fn beside(rig: &Rig) -> Result<Medians> {
    const PAGES: usize = 65_536;
    /// Each page has 16 blocks for the step, and one for the swap.
    const PAGE: usize = 17 * BLOCK;
    let (kernel, compute, data) = (
        rig.module.kernel("sweep")?,
        &rig.stream,
        pattern(PAGES * BLOCK),
    );
    let (swap, mut cache) = (
        rig.gpu.create_stream()?,
        compute.zeros::<u32>(PAGES * PAGE)?,
    );
    compute.fill(&mut cache.slice_mut(..1)?, 1)?;
    copy_strided(
        &mut cache.slice_mut(16 * BLOCK..)?,
        &data,
        Strided::new(BLOCK, PAGES).target_row_pitch(PAGE),
        compute,
    )?;
    let (mut host, sum) = (
        [PinnedBuffer::<u32>::zeros(rig.gpu, data.len())?],
        settled::<u32>(compute, 1)?,
    );
    let pieces: Vec<Piece> = (0..PAGES)
        .map(|page| Piece::new(page * BLOCK, page * PAGE + 16 * BLOCK, BLOCK))
        .collect();
    let (idle, used) = (
        [&cache],
        Ranges::new((0..PAGES).map(|page| page * PAGE..page * PAGE + 16 * BLOCK))?,
    );
    let (plan, steps) = (CopyPlan::new(&host, &idle, &pieces)?, Cell::new(0u32));
    let step = || {
        steps.set(steps.get() + 1);
        // SAFETY: the kernel touches the blocks that are named, and only these steps use the sum.
        unsafe {
            let args = (
                cache.unordered().writing(&used)?,
                PAGE / 4,
                sum.shared_mut(),
            );
            compute.launch(&kernel, LaunchConfig::new(2 * PAGES as u32, 256), args)?;
        }
        Ok(compute.sync()?)
    };
    let mut ours = || {
        plan.run(&mut host, &idle, &swap)?;
        let seconds = time(step)?;
        Ok(swap.sync().map(|()| seconds)?)
    };
    let medians = race(21, &mut [&mut ours, &mut || time(step)])?;
    verify(&data, &[&host[0].read()?])?;
    verify(&[steps.get()], &[&compute.download(&sum)?])?;
    Ok(medians)
}
