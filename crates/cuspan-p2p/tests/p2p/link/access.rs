//! Enabling and disabling.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use cuspan_core::interop::{PeerAccess, Scope, peer_access};
use cuspan_core::{
    Buffer, Device, ErrorKind, MemoryPool, PlainResource, PoolOptions, Result, Stream,
};
use cuspan_p2p::{
    Piece, Route, copy_batch, copy_peer_async, disable_peer_access, enable_peer_access, prepare,
};

use super::read_by_kernel;
use crate::fixture::{Gate, first_gpus, refused, route_taken, two_sides, variants};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    a_gpu_always_reaches_itself: anywhere(),
    enabling_twice_is_fine_and_lets_a_kernel_read_pool_memory: anywhere(),
    a_copy_opens_one_direction_and_not_for_kernels: sim("nvlink:3"),
    adopted_memory_is_staged_and_refused_to_a_peers_kernel: sim("nvlink:2"),
    after_preparing_first_copies_wait_for_nothing_and_kernels_gain_nothing: anywhere(),
    access_is_one_way: sim("nvlink:2"),
    access_covers_contexts_and_pools_present_and_future: sim("nvlink:2"),
    a_pool_or_context_inherits_nothing_from_a_destroyed_one: sim("nvlink:2"),
    a_missing_link_is_an_error_for_kernels_and_not_for_copies: sim("isolated:2"),
    copies_are_staged_from_disabling_until_enabling: sim("nvlink:2"),
    disabling_waits_for_the_work_on_the_link: sim("nvlink:2"),
    a_copy_inside_a_scope_goes_on_while_disabling_waits_for_that_scope: sim("nvlink:3"),
    copies_arrive_while_another_thread_switches_their_link: sim("nvlink:2"),
}

variants! {
    disabling_waits_for_the_work_on_the_link =>
    disabling_waits_for_the_work_on_plain_memory: sim("nvlink:2,pools=off"),
}

fn a_gpu_always_reaches_itself() -> Outcome {
    let (gpu, stream) = (Device::new(0)?, Device::new(0)?.create_stream()?);
    let (source, mut target) = (stream.upload(&[4u32])?, stream.zeros::<u32>(1)?);
    enable_peer_access(gpu, gpu)?;
    disable_peer_access(gpu, gpu)?;
    copy_peer_async(&mut target, &source, Route::Direct.on(&stream))?;
    assert_eq!(read_by_kernel(&stream, &target)?, [4]);
    Ok(())
}

fn enabling_twice_is_fine_and_lets_a_kernel_read_pool_memory() -> Outcome {
    let (near, far) = two_sides()?;
    let pooled = far.upload(&[1, 2])?;
    (0..2).try_for_each(|_| enable_peer_access(near.device(), far.device()))?;
    assert_eq!(read_by_kernel(&near, &pooled)?, [1, 2]);
    Ok(())
}

fn a_copy_opens_one_direction_and_not_for_kernels() -> Outcome {
    let [near, far, third] = first_gpus()?;
    assert_eq!(route_taken(&near, &far)?, Route::Direct);
    let access = [(&near, &far), (&far, &near), (&near, &third)]
        .map(|(a, b)| peer_access(a.device(), b.device()));
    assert_eq!(
        access,
        [PeerAccess::Copies, PeerAccess::None, PeerAccess::None]
    );
    refused(
        read_by_kernel(&near, &far.upload(&[1])?),
        ErrorKind::PeerAccess,
        "enable_peer_access",
    );
    Ok(())
}

fn access_is_one_way() -> Outcome {
    let [near, far] = first_gpus()?;
    enable_peer_access(near.device(), far.device())?;
    refused(
        read_by_kernel(&far, &near.upload(&[1])?),
        ErrorKind::PeerAccess,
        "a kernel on GPU 1",
    );
    disable_peer_access(far.device(), near.device())?;
    assert_eq!(read_by_kernel(&near, &far.upload(&[2])?)?, [2]);
    Ok(())
}

/// Streams that allocate from a new pool, and plainly in the primary context and in a new one.
fn new_memories(stream: &Stream) -> Result<[Stream; 3]> {
    let (gpu, plain) = (stream.device(), Arc::new(PlainResource::new()));
    Ok([
        stream.with_memory_resource(MemoryPool::new(gpu, PoolOptions::default())?),
        stream.with_memory_resource(plain.clone()),
        gpu.create_context()?
            .create_stream()?
            .with_memory_resource(plain),
    ])
}

fn access_covers_contexts_and_pools_present_and_future() -> Outcome {
    let [near, far] = first_gpus()?;
    let present = [new_memories(&near)?, new_memories(&far)?];
    enable_peer_access(near.device(), far.device())?;
    let future = [new_memories(&near)?, new_memories(&far)?];
    for accessor in [&near, &present[0][2], &future[0][2]] {
        for owner in present[1].iter().chain(&future[1]) {
            assert_eq!(read_by_kernel(accessor, &owner.upload(&[3])?)?, [3]);
        }
    }
    Ok(disable_peer_access(near.device(), far.device())?)
}

fn a_pool_or_context_inherits_nothing_from_a_destroyed_one() -> Outcome {
    let [near, far] = first_gpus()?;
    enable_peer_access(near.device(), far.device())?;
    // The driver may give each the handle of the one before, and no access with it.
    for n in 0..3 {
        for owner in new_memories(&far)? {
            assert_eq!(read_by_kernel(&near, &owner.upload(&[n])?)?, [n]);
        }
        far.device().sync()?;
    }
    Ok(())
}

fn a_missing_link_is_an_error_for_kernels_and_not_for_copies() -> Outcome {
    let [near, far] = first_gpus()?;
    let (source, mut target) = (far.upload(&[1u32])?, near.zeros::<u32>(1)?);
    refused(
        enable_peer_access(near.device(), far.device()),
        ErrorKind::PeerAccess,
        "no peer link",
    );
    refused(
        copy_peer_async(&mut target, &source, Route::Direct.on(&near)),
        ErrorKind::PeerAccess,
        "no peer link",
    );
    disable_peer_access(near.device(), far.device())?;
    assert_eq!(
        (near.download(&target)?, route_taken(&near, &far)?),
        (vec![0], Route::Staged)
    );
    Ok(())
}

fn copies_are_staged_from_disabling_until_enabling() -> Outcome {
    let [near, far] = first_gpus()?;
    let routes =
        || Ok::<_, cuspan_core::Error>([route_taken(&near, &far)?, route_taken(&far, &near)?]);
    for _ in 0..2 {
        (0..2).try_for_each(|_| disable_peer_access(near.device(), far.device()))?;
        assert_eq!(routes()?, [Route::Staged; 2]);
        refused(
            read_by_kernel(&near, &far.upload(&[1])?),
            ErrorKind::PeerAccess,
            "enable_peer_access",
        );
        enable_peer_access(near.device(), far.device())?;
        assert_eq!(routes()?, [Route::Direct; 2]);
    }
    Ok(())
}

/// The simulator reports work that runs after its access is gone.
fn disabling_waits_for_the_work_on_the_link() -> Outcome {
    let [near, far] = first_gpus()?;
    let (source, mut target) = (far.upload(&[5u32])?, near.zeros::<u32>(1)?);
    enable_peer_access(near.device(), far.device())?;
    let (stream, opened) = (near.device().create_stream()?, AtomicBool::new(false));
    let gate = Gate::close(&stream)?;
    copy_peer_async(&mut target, &source, &stream)?;
    drop(stream);
    thread::scope(|scope| {
        scope.spawn(|| {
            while peer_access(near.device(), far.device()) != PeerAccess::None {
                thread::yield_now();
            }
            opened.store(true, Ordering::SeqCst);
            gate.open();
        });
        disable_peer_access(near.device(), far.device())
            .map(|()| assert!(opened.load(Ordering::SeqCst)))
    })?;
    assert_eq!(near.download(&target)?, [5]);
    Ok(())
}

fn a_copy_inside_a_scope_goes_on_while_disabling_waits_for_that_scope() -> Outcome {
    let [near, far, third] = first_gpus()?;
    let (accessor, owner) = (near.device(), far.device());
    enable_peer_access(accessor, owner)?;
    let mut scope = Scope::new(&near);
    scope.link(accessor, owner, PeerAccess::Launches);
    thread::scope(|threads| {
        let (disabling, routes) = scope.run(|_| {
            let disabling = threads.spawn(|| disable_peer_access(accessor, owner));
            while peer_access(accessor, owner) != PeerAccess::None {
                thread::yield_now();
            }
            (
                disabling,
                [&far, &third].map(|from| route_taken(&near, from)),
            )
        })?;
        assert_eq!(
            routes.into_iter().collect::<Result<Vec<_>>>()?,
            [Route::Staged, Route::Direct]
        );
        Ok(disabling.join().unwrap()?)
    })
}

fn copies_arrive_while_another_thread_switches_their_link() -> Outcome {
    let [near, far] = first_gpus()?;
    let copy = |stream: &Stream| {
        (0..300).try_for_each(|n| {
            let (source, mut target) = (far.upload(&[n, n + 1])?, near.zeros::<u32>(2)?);
            copy_peer_async(&mut target.slice_mut(..1)?, &source.slice(1..)?, stream)?;
            copy_batch(
                &mut [&mut target],
                &[source],
                &[Piece::new(1, 0, 1)],
                stream,
            )?;
            near.download(&target)
                .map(|arrived| assert_eq!(arrived, [n + 1, n]))
        })
    };
    thread::scope(|scope| {
        let copiers = [&near, &far].map(|stream| scope.spawn(|| copy(stream)));
        while !copiers.iter().all(|copier| copier.is_finished()) {
            enable_peer_access(near.device(), far.device())?;
            thread::yield_now();
            disable_peer_access(near.device(), far.device())?;
        }
        Ok(copiers
            .into_iter()
            .try_for_each(|copier| copier.join().expect("a copy was wrong"))?)
    })
}

fn adopted_memory_is_staged_and_refused_to_a_peers_kernel() -> Outcome {
    let (near, far) = two_sides()?;
    enable_peer_access(near.device(), far.device())?;
    let owner = far.upload(&[1u32, 2])?;
    // SAFETY: the owner keeps the memory, and nothing else touches it.
    let adopted = unsafe { Buffer::<u32>::from_raw(owner.address(), 2, &far, owner) }?;
    let mut target = near.zeros::<u32>(2)?;
    refused(
        read_by_kernel(&near, &adopted),
        ErrorKind::PeerAccess,
        "does not map it",
    );
    refused(
        copy_peer_async(&mut target, &adopted, Route::Direct.on(&near)),
        ErrorKind::PeerAccess,
        "does not map",
    );
    let downloads = || cuspan_sim::call_count("cuMemcpyDtoHAsync");
    let before = downloads();
    copy_peer_async(&mut target, &adopted, &near)?;
    copy_batch(
        &mut [&mut target],
        &[&adopted],
        &[Piece::new(0, 1, 1)],
        &near,
    )?;
    assert_eq!(downloads() - before, 2);
    assert_eq!(near.download(&target)?, [2, 2]);
    Ok(())
}

fn after_preparing_first_copies_wait_for_nothing_and_kernels_gain_nothing() -> Outcome {
    let (near, far) = two_sides()?;
    prepare([&near, &far])?;
    let (source, mut target) = (near.upload(&[1u32, 2])?, far.zeros::<u32>(2)?);
    let gate = Gate::close(&near)?;
    copy_peer_async(&mut target, &source, &far)?;
    copy_batch(
        &mut [&mut target],
        &[&source],
        &[Piece::new(0, 1, 1)],
        &near,
    )?;
    gate.open();
    assert_eq!(far.download(&target)?, [2, 2]);
    if near.device() != far.device() {
        assert_eq!(peer_access(near.device(), far.device()), PeerAccess::Copies);
    }
    Ok(())
}
