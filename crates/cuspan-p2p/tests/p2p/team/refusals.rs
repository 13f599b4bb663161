//! Bad arguments are refused before anything is queued.

use cuspan_core::{Device, ErrorKind, Result};
use cuspan_p2p::{Reduction, Team};

use super::model::Collective;
use super::{team_of, upload};
use crate::fixture::{Gate, refused};
use crate::harness::{Outcome, anywhere, sim};

tests! {
    a_team_has_1_to_16_ranks: anywhere(),
    a_first_team_does_not_wait_for_ever_behind_a_blocked_stream: sim("nvlink:1"),
    bad_arguments_make_no_driver_call: sim("nvlink:2"),
}

fn a_team_has_1_to_16_ranks() -> Outcome {
    refused(team_of(0), ErrorKind::InvalidInput, "a team of 0 streams");
    refused(team_of(17), ErrorKind::InvalidInput, "it takes 1 to 16");
    Ok(())
}

fn a_first_team_does_not_wait_for_ever_behind_a_blocked_stream() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let gate = Gate::close(&stream)?;
    refused(
        Team::new([&stream]),
        ErrorKind::Timeout,
        "load a team's kernels",
    );
    gate.open();
    stream.sync()?;
    assert_eq!(Team::new([&stream])?.size(), 1);
    Ok(())
}

fn bad_arguments_make_no_driver_call() -> Outcome {
    let team = team_of(2)?;
    let with_lens = |lens: [usize; 2]| upload(&team, &lens.map(|len| vec![1u32; len]));
    let mut fours = with_lens([4, 4])?;
    let mut threes = with_lens([3, 3])?;
    let mut unequal = with_lens([4, 2])?;
    let mut swapped = with_lens([4, 4])?;
    swapped.reverse();
    let sum = Reduction::Sum;
    let calls = cuspan_sim::total_calls();
    let invalid = |outcome: Result<()>, why: &str| refused(outcome, ErrorKind::InvalidInput, why);

    for collective in Collective::all(sum, 0) {
        let run = |buffers: &mut [_]| collective.run_in_place(&team, buffers);
        invalid(run(&mut fours[..1]), "there are 1 buffers");
        invalid(run(&mut fours[..0]), "there are 0 buffers");
        invalid(run(&mut unequal), "rank 0 has 4 elements, but rank 1 has 2");
        invalid(run(&mut swapped), "but its buffer is on GPU 1");
    }
    let not_divided = "3 elements do not make 2 equal parts";
    invalid(team.reduce_scatter(&mut threes, sum), not_divided);
    invalid(team.all_gather(&mut threes), not_divided);
    invalid(team.all_to_all(&mut threes), not_divided);
    invalid(team.reduce(&mut fours, sum, 2), "there is no rank 2");
    invalid(team.broadcast(&mut fours, usize::MAX), "there is no rank");
    invalid(
        team.reduce_into(&mut threes[0], &fours, sum, 1),
        "rank 1 is on GPU 1",
    );
    invalid(
        team.all_reduce_into(&mut fours, &swapped, sum),
        "its source is on GPU 1",
    );
    invalid(
        team.all_reduce_into(&mut fours, &threes[..1], sum),
        "1 sources",
    );

    let wrong_target = "the target of rank 0 has 3 elements, but the result has";
    invalid(team.all_reduce_into(&mut threes, &fours, sum), wrong_target);
    invalid(
        team.reduce_into(&mut threes[0], &fours, sum, 0),
        wrong_target,
    );
    invalid(
        team.reduce_scatter_into(&mut threes, &fours, sum),
        wrong_target,
    );
    invalid(team.all_gather_into(&mut threes, &fours), wrong_target);
    invalid(team.all_to_all_into(&mut threes, &fours), wrong_target);

    let mut uneven = |counts: &[&[usize]]| team.all_to_all_uneven(&mut threes, &unequal, counts);
    invalid(uneven(&[&[2, 2]]), "1 rows of counts");
    invalid(uneven(&[&[2, 2], &[2]]), "1 counts in a row");
    invalid(
        uneven(&[&[2, 2], &[1, 2]]),
        "rank 1 sends 3 elements, but its source has 2",
    );
    invalid(
        uneven(&[&[2, 2], &[2, 0]]),
        "rank 0 receives 4 elements, but its target has 3",
    );
    invalid(uneven(&[&[usize::MAX, 5], &[1, 1]]), "rank 0 sends 1844");
    assert_eq!(cuspan_sim::total_calls(), calls);
    Ok(())
}
