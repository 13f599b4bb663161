//! What a collective costs, in bytes through the host, in driver calls and in memory.

use cuspan_core::{Buffer, Device, Result};
use cuspan_p2p::{Reduction, Team, disable_peer_access};

use super::model::Collective;
use super::{sync, team_of, upload};
use crate::harness::{Outcome, sim};

tests! {
    over_direct_links_nothing_goes_through_the_host: sim("nvlink:4"),
    without_links_each_byte_goes_down_once: sim("isolated:4"),
    only_the_data_of_far_ranks_goes_through_the_host: sim("nvlink:4"),
    a_small_all_reduce_is_done_by_the_best_connected_rank: sim("nvlink:3"),
    temporary_memory_does_not_grow_with_the_message: sim("isolated:2"),
    a_large_team_pins_no_more_than_its_limit: sim("isolated:1"),
}

const RANKS: usize = 4;
const SMALL: usize = 16 << 10;
const LARGE: usize = 5 << 20;

#[derive(Debug, PartialEq)]
struct Cost {
    launches: u64,
    copies: u64,
    waits: u64,
    down: u64,
    up: u64,
}

fn so_far(team: &Team) -> Result<Cost> {
    sync(team)?;
    let copies = ["", "Peer", "DtoH", "HtoD", "DtoD"]
        .map(|form| cuspan_sim::call_count(&format!("cuMemcpy{form}Async")));
    Ok(Cost {
        launches: cuspan_sim::call_count("cuLaunchKernel"),
        copies: copies.iter().sum(),
        waits: cuspan_sim::call_count("cuStreamWaitEvent"),
        down: cuspan_sim::pinned_traffic().written,
        up: cuspan_sim::pinned_traffic().read,
    })
}

fn cost_of(team: &Team, work: impl FnOnce() -> Result<()>) -> Result<Cost> {
    let before = so_far(team)?;
    work()?;
    let after = so_far(team)?;
    Ok(Cost {
        launches: after.launches - before.launches,
        copies: after.copies - before.copies,
        waits: after.waits - before.waits,
        down: after.down - before.down,
        up: after.up - before.up,
    })
}

fn buffers(team: &Team, bytes: usize) -> Result<Vec<Buffer<u64>>> {
    upload(team, &vec![vec![1u64; bytes / 8]; team.size()])
}

fn cost(team: &Team, collective: Collective, bytes: usize) -> Result<Cost> {
    let mut buffers = buffers(team, bytes)?;
    cost_of(team, || collective.run_in_place(team, &mut buffers))
}

const ALL_REDUCE: Collective = Collective::AllReduce(Reduction::Sum);

fn over_direct_links_nothing_goes_through_the_host() -> Outcome {
    let team = team_of(RANKS)?;
    // The launches and the copies of each collective, in the order of `Collective::all`.
    let small = [(1, 0), (1, 0), (4, 0), (1, 0), (4, 0), (8, 0)];
    let large = [(4, 0), (4, 0), (4, 0), (0, 3), (0, 12), (0, 24)];
    for (bytes, calls) in [(SMALL, small), (LARGE, large)] {
        for (collective, calls) in Collective::all(Reduction::Sum, 1).into_iter().zip(calls) {
            let cost = cost(&team, collective, bytes)?;
            assert_eq!((cost.launches, cost.copies), calls, "{collective:?}");
            assert_eq!((cost.down, cost.up), (0, 0), "{collective:?}");
        }
    }

    // With work pending on every rank, one waits for the three others, and they for it.
    let mut buffers = buffers(&team, SMALL)?;
    let cost = cost_of(&team, || {
        for (stream, buffer) in team.streams().iter().zip(&mut buffers) {
            stream.fill(buffer, 0)?;
        }
        team.all_reduce(&mut buffers, Reduction::Sum)
    })?;
    assert_eq!(cost.waits, 6);
    Ok(())
}

fn without_links_each_byte_goes_down_once() -> Outcome {
    let team = team_of(RANKS)?;
    // In quarters of a buffer, what goes down and what comes up, in the order of `Collective::all`. Of
    // each element, three sources leave their GPU. A result goes down once, however many ranks get it.
    let small = [(16, 24), (12, 12), (12, 12), (4, 12), (4, 12), (12, 12)];
    // The root of a large reduce makes only a quarter of the result itself.
    let large = [(16, 24), (15, 15), (12, 12), (4, 12), (4, 12), (12, 12)];
    for (bytes, quarters) in [(SMALL, small), (LARGE, large)] {
        let quarter = bytes as u64 / 4;
        for (collective, (down, up)) in Collective::all(Reduction::Sum, 1).into_iter().zip(quarters)
        {
            let cost = cost(&team, collective, bytes)?;
            let expected = (down * quarter, up * quarter);
            assert_eq!((cost.down, cost.up), expected, "{collective:?} of {bytes}");
        }
    }
    let small = cost(&team, ALL_REDUCE, SMALL)?;
    assert_eq!((small.launches, small.copies), (1, 6));
    // Each of the four shares takes two rounds.
    let large = cost(&team, ALL_REDUCE, LARGE)?;
    assert_eq!((large.launches, large.copies), (8, 48));

    let mut targets = buffers(&team, LARGE)?;
    let source = &buffers(&team, LARGE)?[2];
    let stream = &team.streams()[0];
    let cost = cost_of(&team, || {
        cuspan_p2p::broadcast(&mut targets, source, stream)
    })?;
    assert_eq!((cost.down, cost.up), (LARGE as u64, 3 * LARGE as u64));
    Ok(())
}

fn only_the_data_of_far_ranks_goes_through_the_host() -> Outcome {
    let team = team_of(RANKS)?;
    disable_peer_access(Device::new(1)?, Device::new(2)?)?;
    // Those two each send the other a quarter as a source, and a quarter as a result.
    let cost = cost(&team, ALL_REDUCE, LARGE)?;
    assert_eq!((cost.down, cost.up), (LARGE as u64, LARGE as u64));
    Ok(())
}

fn a_small_all_reduce_is_done_by_the_best_connected_rank() -> Outcome {
    disable_peer_access(Device::new(0)?, Device::new(1)?)?;
    let cost = cost(&team_of(3)?, ALL_REDUCE, SMALL)?;
    assert_eq!((cost.launches, cost.copies), (1, 0));
    Ok(())
}

fn temporary_memory_does_not_grow_with_the_message() -> Outcome {
    let team = team_of(2)?;
    let gpu = Device::new(0)?;
    let mut pinned: Vec<usize> = Vec::new();
    for bytes in [4 << 20, 12 << 20] {
        let mut buffers = buffers(&team, bytes)?;
        gpu.sync()?;
        let allocations = || cuspan_sim::call_count("cuMemAllocFromPoolAsync");
        let allocations_before = allocations();
        let pinned_before = gpu.memory_report()?.pinned.bytes;
        team.all_reduce(&mut buffers, Reduction::Sum)?;
        let builder = team.streams()[0].create_graph_builder();
        let _graph = builder.capture(|| {
            team.all_reduce(&mut buffers, Reduction::Sum)?;
            team.all_gather(&mut buffers)?;
            team.broadcast(&mut buffers, 0)?;
            team.reduce_scatter(&mut buffers, Reduction::Sum)
        })?;
        assert_eq!(allocations(), allocations_before);
        pinned.push(gpu.memory_report()?.pinned.bytes - pinned_before);
    }
    // 2 MiB for each rank, once for calls and once for graphs.
    assert_eq!(pinned, [8 << 20, 0]);
    Ok(())
}

fn a_large_team_pins_no_more_than_its_limit() -> Outcome {
    let team = team_of(16)?.always_staged();
    let pinned = || Ok::<_, cuspan_core::Error>(Device::new(0)?.memory_report()?.pinned.bytes);
    let mut buffers = buffers(&team, 2 << 20)?;
    let before = pinned()?;
    team.broadcast(&mut buffers, 3)?;
    assert_eq!(pinned()? - before, 128 << 20);
    Ok(())
}
