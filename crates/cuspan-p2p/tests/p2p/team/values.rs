//! Each collective gives exactly the bits that the host computes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use cuspan_core::half::{bf16, f16};
use cuspan_core::{Buffer, Device, Result, ViewMut};
use cuspan_p2p::{Reduction, Team, disable_peer_access, enable_peer_access};

use super::model::{Collective, Number, REDUCTIONS};
use super::{assert_holds, check, random_values, sync, team_of, upload};
use crate::fixture::{Gate, Rng, variants};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    every_collective_works_with_1_to_16_ranks: anywhere().or_sim("nvlink:16"),
    large_messages_give_the_same_bits_on_both_routes: anywhere().or_sim("nvlink:3"),
    every_type_and_reduction_matches_the_host: anywhere(),
    halves_are_summed_as_floats_and_small_integers_are_averaged_without_overflow: anywhere(),
    views_at_any_offset_leave_their_neighbours_alone: anywhere(),
    uneven_and_empty_parts_are_exchanged: anywhere().or_sim("pcie:10"),
    an_all_to_all_in_place_may_be_larger_than_what_it_sets_aside: anywhere(),
    a_ranks_stream_follows_the_whole_collective: anywhere().or_sim("nvlink:3"),
    threads_can_share_a_team_that_stages: anywhere(),
    a_link_may_be_disabled_at_any_time: sim("nvlink:3"),
    large_messages_cross_a_mixture_of_links: sim("nvlink:4"),
}

variants! {
    every_collective_works_with_1_to_16_ranks =>
    every_collective_works_with_too_many_peers: sim("pcie:16"),
    every_collective_works_without_peers: sim("isolated:5"),
    every_collective_works_over_broken_links: sim("broken:3"),
    every_collective_works_on_one_gpu: sim("nvlink:1"),
    every_collective_works_without_pools_on_an_old_driver: sim("nvlink:3,pools=off,driver=12.0"),
}

fn every_collective_works_with_1_to_16_ranks() -> Outcome {
    for size in 1..=16 {
        let team = team_of(size)?;
        for collective in Collective::all(Reduction::Sum, size / 2) {
            check::<f32>(&team, collective, 0)?;
            check::<f32>(&team, collective, 5 * size)?;
        }
        check::<f32>(&team, Collective::AllReduce(Reduction::Sum), 1)?;
    }
    Ok(())
}

/// Each rank's share takes three rounds through the host.
const LARGE: usize = 3 * ((2 << 20) / 8 + 1001);

fn large_messages_give_the_same_bits_on_both_routes() -> Outcome {
    for team in [team_of(3)?, team_of(3)?.always_staged()] {
        for collective in Collective::all(Reduction::Sum, 2) {
            check::<f64>(&team, collective, LARGE)?;
        }
        // These have a short last share, and are small on one route only.
        for len in [65_537, 262_147] {
            check::<f32>(&team, Collective::AllReduce(Reduction::Sum), len)?;
        }
    }
    Ok(())
}

fn large_messages_cross_a_mixture_of_links() -> Outcome {
    let team = team_of(6)?;
    let gpus = Device::all()?;
    disable_peer_access(gpus[0], gpus[1])?;
    disable_peer_access(gpus[3], gpus[1])?;
    for collective in Collective::all(Reduction::Max, 1) {
        check::<i64>(&team, collective, 6 * 33_001)?;
    }
    Ok(())
}

fn every_type_and_reduction_matches_the_host() -> Outcome {
    fn check_type<T: Number>(teams: &[Team]) -> Result<()> {
        for team in teams {
            for reduction in REDUCTIONS {
                check::<T>(team, Collective::AllReduce(reduction), 333)?;
            }
        }
        Ok(())
    }
    let teams = [team_of(7)?, team_of(3)?.always_staged()];
    check_type::<i8>(&teams)?;
    check_type::<u8>(&teams)?;
    check_type::<i32>(&teams)?;
    check_type::<u32>(&teams)?;
    check_type::<i64>(&teams)?;
    check_type::<u64>(&teams)?;
    check_type::<f16>(&teams)?;
    check_type::<bf16>(&teams)?;
    check_type::<f32>(&teams)?;
    Ok(check_type::<f64>(&teams)?)
}

fn halves_are_summed_as_floats_and_small_integers_are_averaged_without_overflow() -> Outcome {
    fn reduce<T: Number>(team: &Team, values: [T; 3], reduction: Reduction) -> Result<T> {
        let mut buffers = upload(team, &values.map(|value| vec![value]))?;
        team.all_reduce(&mut buffers, reduction)?;
        Ok(team.streams()[2].download(&buffers[2])?[0])
    }
    let team = team_of(3)?;
    let sum = reduce(&team, [256.0, 1.0, 1.0].map(bf16::from_f32), Reduction::Sum)?;
    assert_eq!(sum.to_f32(), 258.0);
    let values = [60_000.0, 60_000.0, -60_000.0].map(f16::from_f32);
    assert_eq!(reduce(&team, values, Reduction::Sum)?, values[0]);
    let values = [bf16::INFINITY, bf16::NEG_INFINITY, bf16::ONE];
    assert!(reduce(&team, values, Reduction::Sum)?.is_nan());
    assert_eq!(
        reduce(&team, [bf16::MAX; 3], Reduction::Sum)?,
        bf16::INFINITY
    );
    assert_eq!(
        reduce(&team, [-100i8, -101, -103], Reduction::Average)?,
        -101
    );
    assert_eq!(reduce(&team, [u32::MAX; 3], Reduction::Average)?, u32::MAX);
    Ok(())
}

fn views_at_any_offset_leave_their_neighbours_alone() -> Outcome {
    const LEN: usize = 3 * 37;
    for team in [team_of(3)?, team_of(3)?.always_staged()] {
        for collective in Collective::all(Reduction::Sum, 1) {
            let mut values = random_values::<u8>(&mut Rng::new(1), 3, LEN + 20);
            let mut buffers = upload(&team, &values)?;
            let places = [0..LEN, 3..LEN + 3, 16..LEN + 16];
            let mut views: Vec<ViewMut<'_, u8>> = Vec::new();
            let mut before: Vec<Vec<u8>> = Vec::new();
            for (rank, buffer) in buffers.iter_mut().enumerate() {
                views.push(buffer.slice_mut(places[rank].clone())?);
                before.push(values[rank][places[rank].clone()].to_vec());
            }
            collective.run_in_place(&team, &mut views)?;
            for (rank, after) in collective.on_the_host(&before).iter().enumerate() {
                values[rank][places[rank].clone()].copy_from_slice(after);
            }
            assert_holds(&team, &buffers, &values, collective)?;
        }
    }
    Ok(())
}

fn uneven_and_empty_parts_are_exchanged() -> Outcome {
    let mut rng = Rng::new(5);
    for team in [team_of(1)?, team_of(11)?, team_of(4)?.always_staged()] {
        let size = team.size();
        let mut counts: Vec<Vec<usize>> = vec![vec![0; size]; size];
        let mut sent: Vec<Vec<u32>> = vec![Vec::new(); size];
        let mut received: Vec<Vec<u32>> = vec![Vec::new(); size];
        // Rank 1 sends nothing, and rank 2 receives nothing.
        for from in (0..size).filter(|from| *from != 1) {
            for to in (0..size).filter(|to| *to != 2) {
                counts[from][to] = *rng.pick(&[0, 0, 1, 7, 100, 1000, 70_001]);
                let part = random_values::<u32>(&mut rng, 1, counts[from][to]).concat();
                sent[from].extend(&part);
                received[to].extend(&part);
            }
        }
        let mut targets: Vec<Buffer<u32>> = Vec::new();
        for (stream, values) in team.streams().iter().zip(&received) {
            targets.push(stream.zeros(values.len())?);
        }
        team.all_to_all_uneven(&mut targets, &upload(&team, &sent)?, &counts)?;
        assert_holds(&team, &targets, &received, &counts)?;
    }
    Ok(())
}

fn an_all_to_all_in_place_may_be_larger_than_what_it_sets_aside() -> Outcome {
    const PART: u64 = (16 << 20) / 8 + 3;
    let team = team_of(2)?;
    let parts = |first: u64, second: u64| -> Vec<u64> {
        let part = |index: u64| index * PART..(index + 1) * PART;
        part(first).chain(part(second)).collect()
    };
    let mut buffers = upload(&team, &[parts(0, 1), parts(2, 3)])?;
    team.all_to_all(&mut buffers)?;
    Ok(assert_holds(
        &team,
        &buffers,
        &[parts(0, 2), parts(1, 3)],
        (),
    )?)
}

fn a_ranks_stream_follows_the_whole_collective() -> Outcome {
    for team in [team_of(3)?, team_of(3)?.always_staged()] {
        for len in [3, 3 * 100_000] {
            for collective in Collective::all(Reduction::Sum, 2) {
                let mut buffers = upload(&team, &vec![vec![1u32; len]; 3])?;
                // This allocates what the collective needs, which may wait for the GPU.
                collective.run_in_place(&team, &mut buffers)?;
                let late = &team.streams()[2];
                let gate = Gate::close(late)?;
                late.fill(&mut buffers[2], 2)?;
                collective.run_in_place(&team, &mut buffers)?;
                for stream in team.streams() {
                    assert!(!stream.query()?, "{collective:?} of {len}");
                }
                gate.open();
                sync(&team)?;
            }
        }
    }
    Ok(())
}

fn threads_can_share_a_team_that_stages() -> Outcome {
    let team = team_of(3)?.always_staged();
    let reduce_often = |len: usize| -> Result<()> {
        for _ in 0..20 {
            check::<u32>(&team, Collective::AllReduce(Reduction::Sum), len)?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let other = scope.spawn(|| reduce_often(100));
        reduce_often(101).and(other.join().unwrap())
    })?;
    Ok(())
}

fn a_link_may_be_disabled_at_any_time() -> Outcome {
    let team = team_of(3)?;
    let gpus = Device::all()?;
    let is_over = AtomicBool::new(false);
    let switch_links = || -> Result<()> {
        while !is_over.load(Ordering::Relaxed) {
            disable_peer_access(gpus[0], gpus[1])?;
            enable_peer_access(gpus[0], gpus[1])?;
        }
        Ok(())
    };
    let run_collectives = || -> Result<()> {
        for len in 1..100 {
            for collective in Collective::all(Reduction::Sum, 0) {
                check::<u32>(&team, collective, 3 * len)?;
            }
        }
        Ok(())
    };
    thread::scope(|scope| {
        let switching = scope.spawn(switch_links);
        let outcome = scope.spawn(run_collectives).join();
        is_over.store(true, Ordering::Relaxed);
        outcome.unwrap().and(switching.join().unwrap())
    })?;
    Ok(())
}
