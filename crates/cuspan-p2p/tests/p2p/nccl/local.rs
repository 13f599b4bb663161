//! What cuspan does around NCCL for ranks that share a process. That needs several GPUs, so these run on the
//! simulator, with a stand-in for NCCL that moves no data.

use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{ptr, thread};

use cuspan_core::interop::{PeerAccess, peer_access};
use cuspan_core::{Device, ErrorKind, Result};
use cuspan_p2p::nccl::{Communicator, Group, Reduction, UniqueId};
use cuspan_p2p::{disable_peer_access, enable_peer_access};
use cuspan_sys::nccl::{Nccl, ncclComm_t, ncclResult_t};

use super::ranks::PATIENCE;
use crate::fixture::{Warnings, first_gpus, refused};
use crate::harness::{Outcome, sim};

tests! {
    ranks_of_one_process_map_each_others_pools: sim("nvlink:4"),
    ranks_that_join_from_threads_do_too: sim("nvlink:2"),
    ten_ranks_leave_their_gpus_peers_to_nccl: sim("pcie:10"),
    a_group_is_refused_if_its_ranks_disagree_or_their_link_is_disabled: sim("nvlink:2"),
    aborting_one_rank_aborts_all_of_its_process: sim("nvlink:3"),
    ranks_that_joined_from_threads_are_dropped_from_one_and_end_together: sim("nvlink:2"),
    a_drop_gives_up_on_an_nccl_that_never_returns: sim("nvlink:1"),
    ranks_of_one_colour_end_together_and_apart_from_the_others: sim("nvlink:4"),
    what_can_deadlock_inside_nccl_is_warned_about: sim("nvlink:2").env("NCCL_COMM_BLOCKING", "1"),
}

static REDUCTIONS: AtomicUsize = AtomicUsize::new(0);
static JOINED: AtomicUsize = AtomicUsize::new(0);
static EXPECTED: AtomicUsize = AtomicUsize::new(0);

static ENDING: AtomicUsize = AtomicUsize::new(0);
static ENDED: AtomicUsize = AtomicUsize::new(0);

/// Like NCCL's calls that end a rank, it returns only once the process's other ranks have made theirs.
extern "C" fn end_together() -> ncclResult_t {
    ENDING.fetch_add(1, Ordering::SeqCst);
    while ENDING.load(Ordering::SeqCst) < EXPECTED.load(Ordering::SeqCst) {
        thread::sleep(Duration::from_millis(1));
    }
    succeed()
}

extern "C" fn end() -> ncclResult_t {
    end_together();
    ENDED.fetch_add(1, Ordering::SeqCst);
    succeed()
}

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

extern "C" fn split(_: ncclComm_t, color: i32, _: i32, made: &mut ncclComm_t) -> ncclResult_t {
    *made = if color < 0 { ptr::null_mut() } else { ptr::dangling_mut() };
    succeed()
}

fn install_stand_in(ranks: usize) -> Outcome {
    EXPECTED.store(ranks, Ordering::SeqCst);
    let resolve = |name: &CStr| match name.to_bytes() {
        b"ncclAllReduce" => reduce as *const c_void,
        b"ncclCommInitRankConfig" => init as *const c_void,
        b"ncclCommSplit" => split as *const c_void,
        b"ncclCommGetAsyncError" => progress as *const c_void,
        b"ncclCommFinalize" => end_together as *const c_void,
        b"ncclCommAbort" | b"ncclCommDestroy" => end as *const c_void,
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
    Communicator::for_devices(&gpus[..3], *PATIENCE)?;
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
        Communicator::join(&id, rank, 2, gpus[rank], *PATIENCE).map(|_| access_both_ways(gpus[0], gpus[1]))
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
        |(rank, gpu)| thread::spawn(move || Communicator::join(&id, rank, 10, gpu, *PATIENCE).map(drop));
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
    let ranks = Communicator::for_devices(&gpus, *PATIENCE)?;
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

fn aborting_one_rank_aborts_all_of_its_process() -> Outcome {
    install_stand_in(3)?;
    let ranks = Communicator::for_devices(&Device::all()?, *PATIENCE)?;
    ranks[1].abort();
    assert_eq!(ENDED.load(Ordering::SeqCst), 3);
    ranks.iter().for_each(|rank| refused(rank.as_raw(), ErrorKind::Collective, "aborted"));
    drop(ranks);
    assert_eq!(ENDED.load(Ordering::SeqCst), 3);
    Ok(())
}

fn ranks_that_joined_from_threads_are_dropped_from_one_and_end_together() -> Outcome {
    install_stand_in(2)?;
    let id = UniqueId::generate()?;
    // A third rank is in another process, so these two have to flush.
    let join =
        |rank: usize| thread::spawn(move || Communicator::join(&id, rank, 3, Device::new(rank)?, *PATIENCE));
    let [first, second] = [0, 1].map(join).map(|rank| rank.join().unwrap());
    drop(first?);
    assert_eq!(ENDING.load(Ordering::SeqCst), 0);
    drop(second?);
    assert_eq!((ENDING.load(Ordering::SeqCst), ENDED.load(Ordering::SeqCst)), (4, 2));
    Ok(())
}

fn a_drop_gives_up_on_an_nccl_that_never_returns() -> Outcome {
    install_stand_in(1)?;
    let ranks = Communicator::for_devices(&Device::all()?, Duration::from_millis(100))?;
    JOINED.store(2, Ordering::SeqCst);
    EXPECTED.store(2, Ordering::SeqCst);
    drop(ranks);
    assert_eq!((ENDING.load(Ordering::SeqCst), ENDED.load(Ordering::SeqCst)), (1, 0));
    Ok(())
}

fn what_can_deadlock_inside_nccl_is_warned_about() -> Outcome {
    install_stand_in(2)?;
    let (streams, warnings) = (first_gpus::<2>()?, Warnings::catch());
    let ranks = Communicator::for_devices(&Device::all()?, *PATIENCE)?;
    let mut data = [streams[0].zeros::<f32>(4)?, streams[1].zeros::<f32>(4)?];
    let builder = streams[0].create_graph_builder()?;
    for at in [0, 1, 0, 1] {
        ranks[at].all_reduce_in_place(&mut data[at], Reduction::Sum, &streams[at])?;
    }
    drop(builder.finish()?);
    let [blocking, graph] = &warnings.take()[..] else { panic!("there should be one warning of each") };
    assert!(blocking.contains("NCCL_COMM_BLOCKING") && graph.contains("deadlock"), "{blocking}, {graph}");
    Ok(())
}

fn ranks_of_one_colour_end_together_and_apart_from_the_others() -> Outcome {
    install_stand_in(1)?;
    let all = Communicator::for_devices(&Device::all()?, *PATIENCE)?;
    refused(all[0].split(Some(u32::MAX), 0), ErrorKind::InvalidInput, "`color` is at most 2147483647");
    refused(
        Communicator::split_together(&[(&all[1], None, 0); 2]),
        ErrorKind::InvalidInput,
        "rank 1 is given twice",
    );
    let colors = [Some(5), Some(6), Some(5), None];
    let parts = Communicator::split_together(
        &all.iter().zip(colors).map(|(rank, color)| (rank, color, 0)).collect::<Vec<_>>(),
    )?;
    let [Some(first), Some(other), Some(third), None] = &parts[..] else { panic!("{parts:?}") };
    assert_eq!(third.device(), all[2].device());
    first.abort();
    refused(third.as_raw(), ErrorKind::Collective, "aborted");
    assert!(other.as_raw().is_ok() && all[0].as_raw().is_ok() && ENDED.load(Ordering::SeqCst) == 2);
    Ok(())
}
