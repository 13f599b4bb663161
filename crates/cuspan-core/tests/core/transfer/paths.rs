//! Every path moves exactly its bytes.

use std::thread;

use cuspan_core::{Device, ErrorKind, PinnedBuffer, Result, Stream};

use crate::fixture::{Rig, pattern, refused, second_context};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    slices_of_odd_sizes_arrive_and_may_be_changed_on_return: anywhere(),
    slices_arrive_on_other_contexts_and_on_the_default_stream: anywhere(),
    slices_that_point_into_pinned_memory_are_finished_with_on_return: anywhere(),
    threads_transfer_at_once_on_shared_and_own_streams: anywhere(),
    any_two_kinds_of_memory_copy_to_each_other: anywhere(),
    a_copy_between_different_lengths_changes_nothing: anywhere(),
    a_copy_between_gpus_names_the_function_for_it: sim("nvlink:2"),
}

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// Sizes on both sides of where the path changes.
const SIZES: [usize; 12] = [
    1,
    63,
    64 * KIB,
    64 * KIB + 1,
    4 * KIB,
    4 * KIB + 1,
    MIB,
    MIB + 1,
    5 * MIB + 3,
    16 * MIB,
    16 * MIB + 1,
    33 * MIB + 5,
];

/// Sends `len` bytes up from `up` and down to `down`, all misaligned, and checks them and their neighbours.
fn round_trip(stream: &Stream, up: &mut [u8], down: &mut [u8], len: usize) -> Result<()> {
    let (data, mut buffer) = (pattern(len, len as u8), stream.zeros::<u8>(len + 6)?);
    up[1..=len].copy_from_slice(&data);
    stream.copy(&mut buffer.slice_mut(3..len + 3)?, &up[1..=len])?;
    up[1..=len].fill(0);
    down[..len + 10].fill(0xEE);
    stream.copy(&mut down[5..len + 5], &buffer.slice(3..len + 3)?)?;
    assert!(
        down[..len + 10] == [&[0xEE; 5], &data[..], &[0xEE; 5]].concat(),
        "{len} bytes into a slice"
    );
    assert!(
        stream.download(&buffer)? == [&[0; 3], &data[..], &[0; 3]].concat(),
        "{len} bytes into a vector"
    );
    Ok(())
}

fn round_trips_of_vectors(stream: &Stream) -> Result<()> {
    SIZES
        .into_iter()
        .try_for_each(|len| round_trip(stream, &mut vec![0; len + 1], &mut vec![0; len + 10], len))
}

fn slices_of_odd_sizes_arrive_and_may_be_changed_on_return() -> Outcome {
    Ok(round_trips_of_vectors(&Device::new(0)?.create_stream()?)?)
}

fn slices_arrive_on_other_contexts_and_on_the_default_stream() -> Outcome {
    round_trips_of_vectors(&second_context()?.create_stream()?)?;
    Ok(round_trips_of_vectors(&Device::new(0)?.default_stream()?)?)
}

fn slices_that_point_into_pinned_memory_are_finished_with_on_return() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let mut pinned = PinnedBuffer::<u8>::zeros(stream.device(), 18 * MIB)?;
    let mut guard = pinned.write()?;
    let (up, down) = guard.split_at_mut(9 * MIB);
    Ok(SIZES[..8]
        .iter()
        .try_for_each(|len| round_trip(&stream, up, down, *len))?)
}

fn threads_transfer_at_once_on_shared_and_own_streams() -> Outcome {
    let rig = Rig::new()?;
    let send = |stream: &Stream, len: usize| {
        round_trip(stream, &mut vec![0; len + 1], &mut vec![0; len + 10], len)
    };
    let jobs = [
        (&rig.a, 9 * MIB + 1),
        (&rig.a, 11 * MIB + 2),
        (&rig.b, 8 * MIB + 3),
        (&rig.b, 999),
    ];
    Ok(thread::scope(|scope| {
        jobs.map(|(stream, len)| scope.spawn(move || send(stream, len)))
            .into_iter()
            .try_for_each(|it| it.join().unwrap())
    })?)
}

fn any_two_kinds_of_memory_copy_to_each_other() -> Outcome {
    let rig = Rig::new()?;
    for len in [5, 9 * MIB + 1] {
        let (data, mut end, mut last) = (pattern(len, 1), vec![0u8; len], vec![0u8; len]);
        let (mut first, mut second) = (
            PinnedBuffer::zeros(rig.gpu, len)?,
            PinnedBuffer::zeros(rig.gpu, len)?,
        );
        let (mut third, mut fourth) = (rig.a.zeros(len)?, rig.a.zeros(len)?);
        rig.a.copy(&mut first, &data)?;
        rig.b.copy(&mut second, &first)?;
        rig.a.copy(&mut third, &second)?;
        rig.b.copy(&mut fourth, &third)?;
        rig.a.fill(&mut first, 0)?;
        rig.a.copy(&mut first, &fourth)?;
        rig.b.copy(&mut end, &first)?;
        rig.b.copy(&mut last, &end)?;
        assert!(last == data, "{len} bytes");
    }
    Ok(())
}

fn a_copy_between_different_lengths_changes_nothing() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let (mut numbers, mut short) = (stream.upload(&[1u32, 2, 3])?, [0u32; 2]);
    refused(
        stream.copy(&mut numbers, &short),
        ErrorKind::InvalidInput,
        "2 elements to a target of 3",
    );
    refused(
        stream.copy(&mut short, &numbers),
        ErrorKind::InvalidInput,
        "3 elements to a target of 2",
    );
    assert_eq!((stream.download(&numbers)?, short), (vec![1, 2, 3], [0; 2]));
    Ok(())
}

fn a_copy_between_gpus_names_the_function_for_it() -> Outcome {
    let (near, far) = (
        Device::new(0)?.create_stream()?,
        Device::new(1)?.create_stream()?,
    );
    let (mut here, mut there) = (near.zeros::<u8>(1)?, far.zeros::<u8>(1)?);
    let tried = [
        near.copy(&mut here, &there),
        near.copy(&mut there, &[1]),
        near.download(&there).map(drop),
        far.fill(&mut here, 1),
    ];
    tried
        .into_iter()
        .for_each(|outcome| refused(outcome, ErrorKind::InvalidInput, "copy_peer_async"));
    Ok(())
}
