//! Between one buffer and several.

use cuspan_core::{Buffer, ErrorKind, Result};
use cuspan_p2p::{Route, broadcast, gather, scatter};

use crate::fixture::{Gate, first_gpus, refused, streams, two_sides, variants};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    a_broadcast_reaches_every_gpu: anywhere().or_sim("nvlink:4"),
    uneven_parts_are_scattered_and_gathered: anywhere().or_sim("nvlink:4"),
    each_route_can_be_forced: anywhere(),
    lengths_that_do_not_fit_copy_nothing: anywhere(),
}

variants! {
    a_busy_part_holds_up_no_other =>
    a_busy_part_holds_up_no_other_over_links: sim("nvlink:3"),
    a_busy_part_holds_up_no_other_through_the_host: sim("isolated:3"),
}

fn a_busy_part_holds_up_no_other() -> Outcome {
    let streams @ [root, busy, free] = &first_gpus()?;
    cuspan_p2p::prepare(streams)?;
    let mut whole = root.upload(&[1u32, 2])?;
    let mut parts = [busy.zeros::<u32>(1)?, free.zeros(1)?];
    for is_scatter in [true, false] {
        let gate = Gate::close(busy)?;
        busy.fill(&mut parts[0], 7)?;
        match is_scatter {
            true => scatter(&mut parts, &whole, root)?,
            false => gather(&mut whole, &parts, root)?,
        }
        free.fill(&mut parts[1], 8)?;
        free.sync()?;
        gate.open();
        root.sync()?;
    }
    assert_eq!(root.download(&whole)?, [7, 8]);
    Ok(())
}

pub fn a_broadcast_reaches_every_gpu() -> Outcome {
    let streams = streams()?;
    for (root, n) in streams.iter().zip(1u32..) {
        let mut copies: Vec<Buffer<u32>> = streams
            .iter()
            .map(|it| it.zeros(2))
            .collect::<Result<_>>()?;
        broadcast(&mut copies, &root.upload(&[n, 7])?, &streams[0])?;
        for (stream, copy) in streams.iter().zip(&copies) {
            assert_eq!(stream.download(copy)?, [n, 7]);
        }
    }
    Ok(())
}

pub fn uneven_parts_are_scattered_and_gathered() -> Outcome {
    let streams = streams()?;
    // Each GPU has two parts, and the very first is empty.
    let owners = || streams.iter().chain(&streams);
    let mut parts: Vec<Buffer<u32>> = owners()
        .zip(0..)
        .map(|(it, len)| it.zeros(len))
        .collect::<Result<_>>()?;
    let sent: Vec<u32> = (1..).take(parts.iter().map(Buffer::len).sum()).collect();
    scatter(&mut parts, &streams[0].upload(&sent)?, &streams[1])?;
    let mut whole = streams[1].zeros::<u32>(sent.len())?;
    gather(&mut whole, &parts, &streams[0])?;
    assert_eq!(streams[1].download(&whole)?, sent);
    let arrived: Vec<Vec<u32>> = owners()
        .zip(&parts)
        .map(|(it, part)| it.download(part))
        .collect::<Result<_>>()?;
    assert_eq!(arrived.concat(), sent);
    Ok(())
}

fn lengths_that_do_not_fit_copy_nothing() -> Outcome {
    let (near, far) = two_sides()?;
    let (mut whole, mut parts) = (
        near.upload(&[1u8; 2])?,
        [far.zeros::<u8>(2)?, near.zeros(3)?],
    );
    let invalid = ErrorKind::InvalidInput;
    refused(
        broadcast(&mut parts, &whole, &near),
        invalid,
        "target 1 has 3",
    );
    refused(
        scatter(&mut parts, &whole, &near),
        invalid,
        "the parts have 5 together",
    );
    refused(
        gather(&mut whole, &parts, &near),
        invalid,
        "the parts have 5 together",
    );
    broadcast(&mut parts[..0], &whole, &near)?;
    assert_eq!(
        (near.download(&whole)?, far.download(&parts[0])?),
        (vec![1; 2], vec![0; 2])
    );
    Ok(())
}

fn each_route_can_be_forced() -> Outcome {
    let (near, far) = two_sides()?;
    for route in [Route::Direct, Route::Staged] {
        let (mut parts, mut whole) = ([near.zeros::<u32>(2)?, far.zeros(2)?], far.zeros::<u32>(4)?);
        broadcast(&mut parts, &near.upload(&[1, 2])?, route.on(&near))?;
        gather(&mut whole, &parts, route.on(&near))?;
        assert_eq!(far.download(&whole)?, [1, 2, 1, 2]);
        scatter(&mut parts, &near.upload(&[3, 4, 5, 6])?, route.on(&far))?;
        assert_eq!(
            [near.download(&parts[0])?, far.download(&parts[1])?],
            [[3, 4], [5, 6]]
        );
    }
    Ok(())
}
