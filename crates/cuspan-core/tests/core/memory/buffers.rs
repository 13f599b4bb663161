//! Typed buffers, their views, casts and fills.

use std::fmt::Debug;
use std::ops::Bound;
use std::sync::Arc;

use cuspan_core::half::{bf16, f16};
use cuspan_core::{Device, Element, ErrorKind, PinnedBuffer, PlainResource, Result, Stream};

use crate::fixture::{Rig, refused};
use crate::harness::{Outcome, anywhere, simulated, skip};

tests! {
    a_buffer_behind_an_arc_is_read_like_any_other: anywhere(),
    what_a_view_gives_outlives_the_view: anywhere(),
    new_buffers_are_zero_even_in_reused_memory: anywhere(),
    empty_buffers_are_allocated_copied_filled_and_launched_on: anywhere(),
    views_cover_the_ranges_that_they_name: anywhere(),
    ranges_and_casts_that_do_not_fit_are_refused: anywhere(),
    a_buffer_changes_its_type_or_comes_back_whole: anywhere(),
    a_cast_shows_the_same_bytes: anywhere(),
    elements_of_every_width_are_filled: anywhere(),
    a_fill_may_start_at_an_odd_address_or_have_a_long_element: anywhere(),
    more_than_2_to_the_32_elements_are_reached: anywhere(),
    sizes_that_no_memory_has_are_errors: anywhere(),
}

fn new_buffers_are_zero_even_in_reused_memory() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    drop(stream.upload(&[u32::MAX; 1000])?);
    let zeros = stream.zeros::<u32>(1000)?;
    assert_eq!(
        (stream.download(&zeros)?, zeros.address() % 256),
        (vec![0; 1000], 0)
    );
    Ok(())
}

fn empty_buffers_are_allocated_copied_filled_and_launched_on() -> Outcome {
    let rig = Rig::new()?;
    let (mut empty, mut pinned) = (
        rig.a.upload::<u32>(&[])?,
        PinnedBuffer::<u32>::zeros(rig.gpu, 0)?,
    );
    rig.b.copy(&mut pinned, &empty)?;
    rig.b.copy(&mut empty, &rig.a.zeros::<u32>(0)?)?;
    rig.b.fill(&mut empty, 1)?;
    rig.add(&rig.b, &mut empty, 1)?;
    assert!(empty.is_empty() && rig.a.download(&empty)?.is_empty() && pinned.write()?.is_empty());
    assert_eq!((empty.chunks(3)?.len(), empty.cast::<u64>()?.len()), (0, 0));
    Ok(())
}

fn views_cover_the_ranges_that_they_name() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let mut numbers = stream.upload(&[0u16, 1, 2, 3, 4, 5, 6])?;
    assert_eq!(stream.download(&numbers.slice(2..)?.slice(1..=2)?)?, [3, 4]);
    assert_eq!(
        stream.download(&numbers.slice((Bound::Excluded(4), Bound::Unbounded))?)?,
        [5, 6]
    );
    assert_eq!(
        (numbers.slice(7..)?.len(), numbers.slice(3..)?.address()),
        (0, numbers.address() + 6)
    );
    assert!(numbers.chunks(3)?.map(|chunk| chunk.len()).eq([3, 3, 1]));
    assert_eq!(numbers.chunks(usize::MAX)?.len(), 1);
    for (value, mut chunk) in (10..).zip(numbers.chunks_mut(3)?.rev()) {
        stream.fill(&mut chunk, value)?;
    }
    stream.fill(
        &mut numbers
            .split_at_mut(1)?
            .1
            .into_slice(..1)?
            .into_cast::<u8>()?,
        1,
    )?;
    assert_eq!(stream.download(&numbers)?, [12, 257, 12, 11, 11, 11, 10]);
    Ok(())
}

fn ranges_and_casts_that_do_not_fit_are_refused() -> Outcome {
    let mut bytes = Device::new(0)?.create_stream()?.zeros::<u8>(8)?;
    refused(
        bytes.slice(..9),
        ErrorKind::InvalidInput,
        "0..9 does not lie within 8",
    );
    refused(
        bytes.slice(..=usize::MAX),
        ErrorKind::InvalidInput,
        "within 8",
    );
    refused(
        bytes.slice((Bound::Included(5), Bound::Excluded(4))),
        ErrorKind::InvalidInput,
        "5..4",
    );
    refused(bytes.split_at_mut(9), ErrorKind::InvalidInput, "within 8");
    refused(
        bytes.chunks_mut(0),
        ErrorKind::InvalidInput,
        "at least one element",
    );
    refused(
        bytes.slice(..6)?.cast::<u32>(),
        ErrorKind::InvalidInput,
        "6 bytes at offset 0 as u32",
    );
    refused(
        bytes.slice(2..6)?.cast::<u32>(),
        ErrorKind::InvalidInput,
        "offset 2",
    );
    Ok(())
}

fn a_cast_shows_the_same_bytes() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let halves = stream.upload(&[f16::ONE, f16::NEG_ONE])?;
    assert_eq!(stream.download(&halves.cast::<u32>()?)?, [0xBC00_3C00]);
    assert_eq!(
        stream.download(&halves.cast::<bf16>()?)?,
        [0x3C00, 0xBC00].map(bf16::from_bits)
    );
    Ok(())
}

/// Fills all but the ends of buffers that are shorter and longer than what a fill uploads.
fn fills<T: Element + Debug + PartialEq>(stream: &Stream, value: T) -> Result<()> {
    for len in [1, 3, 5001] {
        let (mut buffer, mut expected) = (stream.zeros::<T>(len + 2)?, vec![T::zeroed(); len + 2]);
        stream.fill(&mut buffer.slice_mut(1..=len)?, value)?;
        expected[1..=len].fill(value);
        assert!(
            stream.download(&buffer)? == expected,
            "{len} times {value:?}"
        );
    }
    Ok(())
}

fn elements_of_every_width_are_filled() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    fills(&stream, 0xA7u8)?;
    fills(&stream, bf16::from_f32(-1.5))?;
    fills(&stream, [1u8, 2, 3])?;
    fills(&stream, 2.5f32)?;
    fills(&stream, 0x0102_0102u32)?;
    fills(&stream, [7u16, 8, 7])?;
    fills(&stream, std::f64::consts::PI)?;
    fills(&stream, -1i64)?;
    fills(&stream, [1.0f32, 2.0, 3.0])?;
    Ok(fills(&stream, u128::MAX / 7)?)
}

fn a_fill_may_start_at_an_odd_address_or_have_a_long_element() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let mut bytes = stream.zeros::<u8>(10)?;
    stream.fill(&mut bytes.slice_mut(1..9)?.cast_mut()?, [1u8, 2, 3, 4])?;
    assert_eq!(stream.download(&bytes)?, [0, 1, 2, 3, 4, 1, 2, 3, 4, 0]);
    for start in 0..17 {
        let mut bytes = stream.zeros::<u8>(start + 73)?;
        let pattern = [1u8, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12];
        stream.fill(
            &mut bytes.slice_mut(start..start + 72)?.cast_mut()?,
            pattern,
        )?;
        assert_eq!(
            stream.download(&bytes)?,
            [vec![0; start], pattern.repeat(6), vec![0]].concat()
        );
    }
    let long: [u64; 1024] = std::array::from_fn(|at| at as u64);
    let mut rows = stream.zeros(3)?;
    stream.fill(&mut rows, long)?;
    assert!(stream.download(&rows)? == [long; 3]);
    Ok(())
}

fn more_than_2_to_the_32_elements_are_reached() -> Outcome {
    const LEN: usize = (1 << 32) + 8;
    let gpu = Device::new(0)?;
    if gpu.free_memory()? < 2 * LEN {
        return Err(skip("needs 8 GiB of free memory"));
    }
    let stream = gpu
        .create_stream()?
        .with_memory_resource(Arc::new(PlainResource::new()));
    // SAFETY: only what has been written is read.
    let mut huge = unsafe { stream.uninit::<u8>(LEN) }?;
    // On the simulator, filling it all would take 4 GiB of the host's memory.
    stream.fill(
        &mut huge.slice_mut(if simulated() { LEN - 16 } else { 0 }..)?,
        7,
    )?;
    stream.copy(&mut huge.slice_mut(..4)?, &[1; 4])?;
    stream.copy(&mut huge.slice_mut(1 << 32..LEN - 4)?, &[2; 4])?;
    assert_eq!(
        (huge.len(), stream.download(&huge.slice(..4)?)?),
        (LEN, vec![1; 4])
    );
    assert_eq!(
        stream.download(&huge.slice(LEN - 10..)?)?,
        [7, 7, 2, 2, 2, 2, 7, 7, 7, 7]
    );
    Ok(())
}

fn sizes_that_no_memory_has_are_errors() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    refused(
        stream.zeros::<u64>(usize::MAX / 4),
        ErrorKind::OutOfMemory,
        "no memory is that large",
    );
    refused(
        stream.zeros::<u8>(1 << 40),
        ErrorKind::OutOfMemory,
        "cannot allocate 1 TiB on GPU 0",
    );
    refused(
        PinnedBuffer::<u16>::zeros(stream.device(), usize::MAX),
        ErrorKind::OutOfMemory,
        "that large",
    );
    assert_eq!(stream.download(&stream.zeros::<u8>(1)?)?, [0]);
    Ok(())
}

fn a_buffer_changes_its_type_or_comes_back_whole() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let (error, bytes) = stream
        .upload(&[1u8, 0, 2, 0, 3, 0])?
        .into_cast::<u32>()
        .unwrap_err()
        .into_parts();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert_eq!(stream.download(&bytes.into_cast::<u16>()?)?, [1, 2, 3]);
    Ok(())
}

fn a_buffer_behind_an_arc_is_read_like_any_other() -> Outcome {
    let rig = Rig::new()?;
    let (shared, mut scaled) = (Arc::new(rig.a.upload(&[1u32, 2])?), rig.b.zeros::<u32>(2)?);
    rig.scale(&rig.b, &mut scaled, &shared, 3)?;
    assert_eq!(
        [rig.a.download(&shared)?, rig.a.download(&scaled)?],
        [[1, 2], [3, 6]]
    );
    Ok(())
}

fn what_a_view_gives_outlives_the_view() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let mut pinned = stream
        .device()
        .pinned_pool()
        .from_slice(&[1u8, 2, 3, 4, 5])?;
    let (front, mut back) = pinned.slice_mut(1..)?.into_split_at(2)?;
    stream.copy(&mut back, &front)?;
    let (chunks, tail) = (pinned.slice(1..)?.chunks(3)?, pinned.slice(2..)?.read()?);
    assert_eq!(chunks.map(|chunk| chunk.len()).collect::<Vec<_>>(), [3, 1]);
    assert_eq!(*tail, [3, 2, 3]);
    Ok(())
}
