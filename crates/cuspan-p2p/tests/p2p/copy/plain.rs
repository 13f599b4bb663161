//! The one copy, by each route.

use cuspan_core::{
    Device, ErrorKind, ManagedBuffer, MemoryPool, PinnedBuffer, PlainResource, PoolOptions,
};
use cuspan_p2p::{Route, copy_peer, copy_peer_async};
use cuspan_testkit::fixtures::needs_managed_memory;

use crate::fixture::{Gate, ROUTES, assert_same, noise, refused, two_sides};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    every_size_arrives_by_each_route_on_either_stream: anywhere(),
    a_copy_between_views_touches_nothing_else: anywhere(),
    each_route_works_within_one_buffer: anywhere(),
    memory_of_any_resource_is_copied: anywhere(),
    pinned_and_managed_memory_are_copied_on_any_stream: anywhere(),
    a_default_stream_carries_each_route: anywhere(),
    different_lengths_are_refused: anywhere(),
    a_copy_is_queued_without_waiting_and_ordered_by_its_buffers: anywhere(),
    a_copy_follows_its_stream_and_is_followed_by_it: anywhere(),
    a_held_copy_holds_up_no_other: sim("nvlink:2"),
    the_free_waits_for_a_reader_on_another_gpu: anywhere(),
    the_waiting_copy_returns_once_the_data_has_arrived: anywhere(),
    a_copy_leaves_the_current_context_alone: anywhere(),
}

fn every_size_arrives_by_each_route_on_either_stream() -> Outcome {
    let (near, far) = two_sides()?;
    // Around one slot, and past the whole ring of them.
    for len in [
        0,
        1,
        4097,
        256 << 10,
        (256 << 10) + 1,
        (2 << 20) + 3,
        (19 << 20) + 5,
    ] {
        let sent = noise(len as u64, len);
        let source = near.upload(&sent)?;
        for (route, stream) in ROUTES
            .into_iter()
            .flat_map(|route| [(route, &near), (route, &far)])
        {
            let mut target = far.zeros::<u8>(len)?;
            copy_peer_async(&mut target, &source, route.on(stream))?;
            assert_same(&far.download(&target)?, &sent, (route, stream));
        }
    }
    Ok(())
}

fn pinned_and_managed_memory_are_copied_on_any_stream() -> Outcome {
    needs_managed_memory()?;
    let (near, far) = two_sides()?;
    for (seed, stream) in [(1, &near), (2, &far)] {
        let sent = noise(seed, 5000);
        let mut pinned = PinnedBuffer::<u8>::zeros(far.device(), sent.len())?;
        let mut managed = ManagedBuffer::<u8>::zeros(near.device(), sent.len())?;
        let mut on_near = near.upload(&sent)?;
        let mut on_far = far.zeros::<u8>(sent.len())?;
        copy_peer_async(&mut pinned, &on_near, stream)?;
        copy_peer_async(&mut managed, &pinned, stream)?;
        copy_peer_async(&mut on_far, &managed, Route::Staged.on(stream))?;
        assert_same(&far.download(&on_far)?, &sent, seed);

        far.fill(&mut on_far, 7)?;
        copy_peer_async(&mut managed, &on_far, stream)?;
        copy_peer(&mut pinned, &managed)?;
        copy_peer_async(&mut on_near, &pinned, stream)?;
        assert_eq!(near.download(&on_near)?, [7; 5000]);
        let too_short = copy_peer_async(&mut pinned.slice_mut(1..)?, &on_near, stream);
        refused(
            too_short,
            ErrorKind::InvalidInput,
            "cannot copy 5000 elements",
        );
    }
    Ok(())
}

fn a_copy_between_views_touches_nothing_else() -> Outcome {
    let (near, far) = two_sides()?;
    let source = near.upload(&[1u16, 2, 3, 4, 5])?;
    for route in ROUTES {
        let mut target = far.upload(&[9u16; 6])?;
        copy_peer_async(
            &mut target.slice_mut(3..5)?,
            &source.slice(1..3)?,
            route.on(&far),
        )?;
        assert_eq!(far.download(&target)?, [9, 9, 9, 2, 3, 9]);
    }
    Ok(())
}

fn each_route_works_within_one_buffer() -> Outcome {
    let (near, far) = two_sides()?;
    for (route, stream) in ROUTES
        .into_iter()
        .flat_map(|route| [(route, &near), (route, &far)])
    {
        let mut buffer = near.upload(&[1u64, 2, 3, 4])?;
        let (front, mut back) = buffer.split_at_mut(2)?;
        copy_peer_async(&mut back, &front, route.on(stream))?;
        assert_eq!(near.download(&buffer)?, [1, 2, 1, 2]);
    }
    Ok(())
}

fn memory_of_any_resource_is_copied() -> Outcome {
    let (near, far) = two_sides()?;
    let plain = near.with_memory_resource(std::sync::Arc::new(PlainResource::new()));
    let mut there = far.zeros::<u32>(2)?;
    copy_peer_async(&mut there, &plain.upload(&[1, 2])?, Route::Direct.on(&far))?;
    assert_eq!(far.download(&there)?, [1, 2]);
    // This pool is younger than the link.
    let pooled = near.with_memory_resource(MemoryPool::new(near.device(), PoolOptions::default())?);
    copy_peer_async(&mut there, &pooled.upload(&[3, 4])?, Route::Direct.on(&far))?;
    assert_eq!(far.download(&there)?, [3, 4]);
    Ok(())
}

fn a_default_stream_carries_each_route() -> Outcome {
    let (near, far) = two_sides()?;
    for route in ROUTES {
        let mut target = far.zeros::<u8>(2)?;
        copy_peer_async(
            &mut target,
            &near.upload(&[1, 2])?,
            route.on(&near.device().default_stream()?),
        )?;
        assert_eq!(far.download(&target)?, [1, 2]);
    }
    Ok(())
}

fn different_lengths_are_refused() -> Outcome {
    let (near, far) = two_sides()?;
    let (source, mut target) = (near.upload(&[1u8; 3])?, far.upload(&[7u8; 2])?);
    refused(
        copy_peer_async(&mut target, &source, &far),
        ErrorKind::InvalidInput,
        "3 elements",
    );
    refused(
        copy_peer(&mut target, &source),
        ErrorKind::InvalidInput,
        "a target of 2",
    );
    assert_eq!(far.download(&target)?, [7, 7]);
    Ok(())
}

fn a_copy_is_queued_without_waiting_and_ordered_by_its_buffers() -> Outcome {
    let (near, far) = two_sides()?;
    let (writer, reader) = (
        near.context().create_stream()?,
        far.context().create_stream()?,
    );
    for (route, len) in ROUTES
        .into_iter()
        .flat_map(|route| [(route, 100), (route, 17 << 20)])
    {
        let (mut source, mut target) = (near.zeros::<u8>(len)?, far.zeros::<u8>(len)?);
        copy_peer_async(&mut target, &source, route.on(&far))?;
        far.sync()?;
        let gate = Gate::close(&writer)?;
        writer.fill(&mut source, 1)?;
        copy_peer_async(&mut target, &source, route.on(&far))?;
        near.fill(&mut source, 2)?;
        assert!(!far.query()?, "{route}");
        gate.open();
        assert_same(&reader.download(&target)?, &vec![1; len], route);
        assert_same(&writer.download(&source)?, &vec![2; len], route);
    }
    Ok(())
}

fn a_copy_follows_its_stream_and_is_followed_by_it() -> Outcome {
    let (near, far) = two_sides()?;
    let watcher = near.context().create_stream()?;
    // Both buffers are of one side and the stream of the other, so the work is on streams of the copy's own.
    let (mut source, mut target, mut echo) =
        (near.zeros::<u8>(9)?, near.zeros::<u8>(9)?, near.zeros(9)?);
    for route in ROUTES {
        copy_peer_async(&mut target, &source, route.on(&far))?;
        far.sync()?;
        let gate = Gate::close(&far)?;
        copy_peer_async(&mut target, &source, route.on(&far))?;
        watcher.copy(&mut echo, &target)?;
        assert!(
            !(0..8).any(|_| watcher.query().unwrap()),
            "a {route} copy overtook its stream"
        );
        gate.open();
        watcher.sync()?;

        let gate = Gate::close(&watcher)?;
        watcher.fill(&mut source, 1)?;
        copy_peer_async(&mut target, &source, route.on(&far))?;
        assert!(
            !(0..8).any(|_| far.query().unwrap()),
            "the stream overtook a {route} copy"
        );
        gate.open();
        far.sync()?;
    }
    Ok(())
}

/// A real GPU may put unrelated streams in one hardware queue.
fn a_held_copy_holds_up_no_other() -> Outcome {
    let (near, far) = two_sides()?;
    let (source, free) = (near.upload(&[5u8; 4])?, far.context().create_stream()?);
    for route in ROUTES {
        let (mut held, mut other) = (far.zeros::<u8>(4)?, free.zeros::<u8>(4)?);
        copy_peer_async(&mut held, &source, route.on(&far))?;
        far.sync()?;
        let gate = Gate::close(&far)?;
        copy_peer_async(&mut held, &source, route.on(&far))?;
        copy_peer_async(&mut other, &source, route.on(&free))?;
        assert_eq!(free.download(&other)?, [5; 4]);
        gate.open();
    }
    Ok(())
}

fn the_free_waits_for_a_reader_on_another_gpu() -> Outcome {
    let (near, far) = two_sides()?;
    for route in ROUTES {
        let (mut source, mut target) = (near.zeros::<u32>(1000)?, far.zeros::<u32>(1000)?);
        copy_peer_async(&mut target, &source, route.on(&far))?;
        near.fill(&mut source, 1)?;
        near.sync()?;
        let gate = Gate::close(&far)?;
        copy_peer_async(&mut target, &source, route.on(&far))?;
        drop(source);
        let mut successor = near.zeros::<u32>(1000)?;
        near.fill(&mut successor, 2)?;
        gate.open();
        assert_same(&far.download(&target)?, &[1; 1000], route);
    }
    Ok(())
}

fn the_waiting_copy_returns_once_the_data_has_arrived() -> Outcome {
    let (near, far) = two_sides()?;
    let sent = noise(1, 8 << 20);
    let (source, mut target) = (near.upload(&sent)?, far.zeros::<u8>(sent.len())?);
    copy_peer(&mut target, &source)?;
    // A bare download, which the buffer does not order.
    let (mut arrived, cuda) = (vec![0u8; sent.len()], cuspan_core::interop::driver()?);
    let download = cuda.cuMemcpyDtoHAsync_v3020()?;
    let code = cuspan_core::interop::Scope::new(&far)
        // SAFETY: both are of this length, and nothing is pending on either.
        .run(|raw| unsafe {
            download(
                arrived.as_mut_ptr().cast(),
                target.address(),
                sent.len(),
                raw,
            )
        })?;
    cuspan_core::interop::check(code, "cuMemcpyDtoHAsync", || "download")?;
    far.sync()?;
    assert_same(&arrived, &sent, "copy_peer");
    Ok(())
}

fn a_copy_leaves_the_current_context_alone() -> Outcome {
    let (near, far) = two_sides()?;
    let (source, mut target) = (far.upload(&[1u8])?, near.zeros::<u8>(1)?);
    assert_eq!(far.device().set_current(Some(far.context()))?, None);
    for route in ROUTES {
        copy_peer_async(&mut target, &source, route.on(&near))?;
    }
    assert_eq!(
        Device::new(0)?.set_current(None)?.as_ref(),
        Some(far.context())
    );
    Ok(())
}
