//! Collectives in a capture, and in `graphed`.

use cuspan_core::{Buffer, Result};
use cuspan_p2p::{Reduction, Team};

use super::model::Collective;
use super::{assert_holds, random_values, team_of, upload};
use crate::fixture::{Rng, variants};
use crate::harness::{self, Outcome, anywhere, sim};

tests! {
    captured_collectives_replay_with_new_data: anywhere().or_sim("nvlink:3"),
    a_graphed_step_of_all_ranks_becomes_graphs: anywhere().or_sim("nvlink:3"),
}

variants! {
    captured_collectives_replay_with_new_data =>
    captured_collectives_replay_without_peers: sim("isolated:3"),
}

variants! {
    a_graphed_step_of_all_ranks_becomes_graphs =>
    a_graphed_step_becomes_graphs_without_peers: sim("isolated:3"),
    a_graphed_step_becomes_graphs_over_broken_links: sim("broken:2"),
}

const RANKS: usize = 3;

fn step(team: &Team, buffers: &mut [Buffer<u64>]) -> Result<()> {
    for collective in Collective::all(Reduction::Sum, 1).into_iter().rev() {
        collective.run_in_place(team, buffers)?;
    }
    Ok(())
}

/// Gives the buffers new values, and returns what a step must make of them.
fn refill(team: &Team, buffers: &mut [Buffer<u64>], seed: u64) -> Result<Vec<Vec<u64>>> {
    let mut values = random_values::<u64>(&mut Rng::new(seed), RANKS, buffers[0].len());
    for (rank, stream) in team.streams().iter().enumerate() {
        stream.copy(&mut buffers[rank], &values[rank])?;
    }
    for collective in Collective::all(Reduction::Sum, 1).into_iter().rev() {
        values = collective.on_the_host(&values);
    }
    Ok(values)
}

fn captured_collectives_replay_with_new_data() -> Outcome {
    for team in [team_of(RANKS)?, team_of(RANKS)?.always_staged()] {
        for (len, is_parallel) in [(12, false), (12, true), (RANKS * 140_001, true)] {
            let mut buffers = upload(&team, &vec![vec![0u64; len]; RANKS])?;
            let origin = &team.streams()[1];
            let builder = origin.create_graph_builder().parallel(is_parallel);
            let (graph, ()) = builder.capture(|| step(&team, &mut buffers))?;
            for round in 0..3 {
                let expected = refill(&team, &mut buffers, round)?;
                match round {
                    1 => step(&team, &mut buffers)?,
                    _ => origin.launch_graph(&graph)?,
                }
                assert_holds(&team, &buffers, &expected, (len, round))?;
            }
        }
    }
    Ok(())
}

fn a_graphed_step_of_all_ranks_becomes_graphs() -> Outcome {
    let direct_calls = || {
        let names = [
            "cuLaunchKernel",
            "cuMemcpyAsync",
            "cuMemcpyDtoHAsync",
            "cuMemcpyHtoDAsync",
        ];
        names.map(cuspan_sim::call_count)
    };
    for team in [team_of(RANKS)?, team_of(RANKS)?.always_staged()] {
        for len in [12, RANKS * 50_001] {
            let mut buffers = upload(&team, &vec![vec![0u64; len]; RANKS])?;
            let owner = &team.streams()[0];
            for round in 0..6 {
                let expected = refill(&team, &mut buffers, round)?;
                let stats = owner.graphed_stats();
                let calls = harness::simulated().then(direct_calls);
                owner.graphed(|| step(&team, &mut buffers))?;
                if round == 5 {
                    assert!(owner.graphed_stats().hits > stats.hits);
                    assert_eq!(owner.graphed_stats().misses, stats.misses, "{len}");
                    assert_eq!(harness::simulated().then(direct_calls), calls, "{len}");
                }
                assert_holds(&team, &buffers, &expected, (len, round))?;
            }
        }
    }
    Ok(())
}
