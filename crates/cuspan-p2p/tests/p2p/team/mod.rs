//! Collectives without NCCL.

mod graphs;
pub mod model;
mod refusals;
mod traffic;
mod values;

use cuspan_core::{Buffer, Element, Result, Stream};
use cuspan_p2p::Team;

use crate::fixture::{Rng, assert_same, contexts};
use model::{Collective, Number};

/// The ranks take turns with the GPUs, or with two contexts of the only one.
fn team_of(size: usize) -> Result<Team> {
    let contexts = contexts()?;
    let mut streams: Vec<Stream> = Vec::new();
    for rank in 0..size {
        streams.push(contexts[rank % contexts.len()].create_stream()?);
    }
    Team::new(&streams)
}

fn sync(team: &Team) -> Result<()> {
    for stream in team.streams() {
        stream.sync()?;
    }
    Ok(())
}

fn random_values<T: Number>(rng: &mut Rng, ranks: usize, len: usize) -> Vec<Vec<T>> {
    let mut of_one_rank = || (0..len).map(|_| T::random(rng)).collect();
    (0..ranks).map(|_| of_one_rank()).collect()
}

fn upload<T: Element>(team: &Team, values: &[Vec<T>]) -> Result<Vec<Buffer<T>>> {
    let ranks = team.streams().iter().zip(values);
    ranks
        .map(|(stream, values)| stream.upload(values))
        .collect()
}

#[track_caller]
fn assert_holds<T: Number>(
    team: &Team,
    buffers: &[Buffer<T>],
    expected: &[Vec<T>],
    what: impl std::fmt::Debug,
) -> Result<()> {
    for (rank, stream) in team.streams().iter().enumerate() {
        let found = stream.download(&buffers[rank])?;
        let place = (
            &what,
            std::any::type_name::<T>(),
            "rank",
            rank,
            "of",
            team.size(),
        );
        assert_same(&found, &expected[rank], place);
    }
    Ok(())
}

/// Checks a collective in place and into other buffers, on `len` random elements for each rank.
fn check<T: Number>(team: &Team, collective: Collective, len: usize) -> Result<()> {
    let before = random_values::<T>(&mut Rng::new(len as u64), team.size(), len);
    let after = collective.on_the_host(&before);
    let mut sources = upload(team, &before)?;
    let mut targets = upload(team, &before)?;
    collective.run_from(team, &mut targets, &sources)?;
    assert_holds(team, &sources, &before, (collective, len, "the sources"))?;
    collective.run_in_place(team, &mut sources)?;
    assert_holds(team, &targets, &after, (collective, len, "the targets"))?;
    assert_holds(team, &sources, &after, (collective, len, "in place"))
}
