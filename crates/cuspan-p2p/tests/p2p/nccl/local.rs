//! What cuspan does around NCCL for ranks that share a process. That needs several GPUs, so these run on the
//! simulator, with a stand-in for NCCL that moves no data.

use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{ptr, thread};

use cuspan_core::interop::{PeerAccess, peer_access};
use cuspan_core::{Device, ErrorKind, Result};
use cuspan_p2p::nccl::{Communicator, Group, Reduction, UniqueId};
use cuspan_p2p::{disable_peer_access, enable_peer_access};
use cuspan_sys::nccl::{Nccl, ncclComm_t, ncclResult_t};

use super::ranks::PATIENCE;
use crate::fixture::{first_gpus, refused};
use crate::harness::{Outcome, sim};

tests! {
    ranks_of_one_process_map_each_others_pools: sim("nvlink:4"),
    ranks_that_join_from_threads_do_too: sim("nvlink:2"),
    ten_ranks_leave_their_gpus_peers_to_nccl: sim("pcie:10"),
    a_group_is_refused_if_its_ranks_disagree_or_their_link_is_disabled: sim("nvlink:2"),
}

static REDUCTIONS: AtomicUsize = AtomicUsize::new(0);
static JOINED: AtomicUsize = AtomicUsize::new(0);
static EXPECTED: AtomicUsize = AtomicUsize::new(0);

extern "C" fn succeed() -> ncclResult_t {
    ncclResult_t::ncclSuccess
}

extern "C" fn reduce() -> ncclResult_t {
    REDUCTIONS.fetch_add(1, Ordering::SeqCst);
    succeed()
}

extern "C" fn init(made: &mut ncclComm_t) -> ncclResult_t {
    *made = ptr::dangling_mut();
    JOINED.fetch_add(1, Ordering::SeqCst);
    succeed()
}

extern "C" fn progress(_: ncclComm_t, state: &mut ncclResult_t) -> ncclResult_t {
    let waits = JOINED.load(Ordering::SeqCst) < EXPECTED.load(Ordering::SeqCst);
    *state = if waits { ncclResult_t::ncclInProgress } else { succeed() };
    succeed()
}

fn install_stand_in(ranks: usize) -> Outcome {
    EXPECTED.store(ranks, Ordering::SeqCst);
    let resolve = |name: &CStr| match name.to_bytes() {
        b"ncclAllReduce" => reduce as *const c_void,
        b"ncclCommInitRankConfig" => init as *const c_void,
        b"ncclCommGetAsyncError" => progress as *const c_void,
        _ => succeed as *const c_void,
    };
    // SAFETY: a C caller cleans up its own arguments, so a function may ignore the last ones.
    unsafe { Nccl::install(resolve) }?;
    Ok(())
}

fn access_both_ways(one: Device, other: Device) -> [PeerAccess; 2] {
    [peer_access(one, other), peer_access(other, one)]
}

fn ranks_of_one_process_map_each_others_pools() -> Outcome {
    install_stand_in(3)?;
    let gpus = Device::all()?;
    Communicator::for_devices(&gpus[..3], PATIENCE)?;
    for (one, other, access) in
        [(0, 1, PeerAccess::Copies), (1, 2, PeerAccess::Copies), (0, 3, PeerAccess::None)]
    {
        assert_eq!(access_both_ways(gpus[one], gpus[other]), [access; 2]);
    }
    Ok(())
}

fn ranks_that_join_from_threads_do_too() -> Outcome {
    install_stand_in(2)?;
    let (id, gpus) = (UniqueId::generate()?, [Device::new(0)?, Device::new(1)?]);
    let join = move |rank: usize| {
        Communicator::join(&id, rank, 2, gpus[rank], PATIENCE).map(|_| access_both_ways(gpus[0], gpus[1]))
    };
    for rank in [0, 1].map(|rank| thread::spawn(move || join(rank))) {
        assert_eq!(rank.join().unwrap()?, [PeerAccess::Copies; 2]);
    }
    Ok(())
}

fn ten_ranks_leave_their_gpus_peers_to_nccl() -> Outcome {
    install_stand_in(10)?;
    let gpus = Device::all()?;
    let id = UniqueId::generate()?;
    let join =
        |(rank, gpu)| thread::spawn(move || Communicator::join(&id, rank, 10, gpu, PATIENCE).map(drop));
    let ranks: Vec<_> = gpus.iter().copied().enumerate().map(join).collect();
    ranks.into_iter().try_for_each(|rank| rank.join().unwrap())?;
    assert!(gpus[1..].iter().all(|other| access_both_ways(gpus[0], *other) == [PeerAccess::None; 2]));
    assert_eq!(access_both_ways(gpus[1], gpus[2]), [PeerAccess::None; 2]);
    Ok(())
}

fn a_group_is_refused_if_its_ranks_disagree_or_their_link_is_disabled() -> Outcome {
    install_stand_in(2)?;
    let streams = first_gpus::<2>()?;
    let gpus = streams.each_ref().map(|stream| stream.device());
    let ranks = Communicator::for_devices(&gpus, PATIENCE)?;
    let reduce = |lens: [usize; 2]| -> Result<()> {
        let mut data = [streams[0].zeros::<f32>(lens[0])?, streams[1].zeros::<f32>(lens[1])?];
        let mut group = Group::new();
        for (at, data) in data.iter_mut().enumerate() {
            group.all_reduce_in_place(&ranks[at], data, Reduction::Sum, &streams[at])?;
        }
        group.submit()
    };
    refused(
        reduce([4, 0]),
        ErrorKind::InvalidInput,
        "rank 0's all-reduce of 16 bytes and rank 1's all-reduce of 0",
    );
    disable_peer_access(gpus[1], gpus[0])?;
    refused(reduce([4, 4]), ErrorKind::PeerAccess, "enable_peer_access");
    let alone = ranks[0].all_reduce_in_place(&mut streams[0].zeros::<f32>(4)?, Reduction::Sum, &streams[0]);
    refused(alone, ErrorKind::PeerAccess, "on GPU 1");
    assert_eq!(REDUCTIONS.load(Ordering::SeqCst), 0);
    enable_peer_access(gpus[1], gpus[0])?;
    reduce([4, 4])?;
    assert_eq!(REDUCTIONS.load(Ordering::SeqCst), 2);
    Ok(())
}
