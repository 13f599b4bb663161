//! Many pieces at once, and plans of them.

use cuspan_core::{Buffer, ErrorKind, Result, View};
use cuspan_p2p::{CopyPlan, Piece, Route, copy_batch};

use crate::fixture::{Gate, ROUTES, Rng, assert_same, noise, refused, streams, two_sides};
use crate::harness::{Outcome, anywhere};

tests! {
    one_field_of_many_structs_is_sent: anywhere(),
    pieces_of_any_size_and_alignment_arrive: anywhere(),
    more_small_pieces_than_are_packed_at_a_time_arrive: anywhere(),
    pieces_go_between_many_buffers_on_several_gpus: anywhere().or_sim("nvlink:4"),
    pieces_move_within_one_buffer: anywhere(),
    a_bad_piece_is_an_error_before_anything_is_copied: anywhere(),
    a_plan_runs_often_and_on_other_buffers: anywhere(),
    a_plan_refuses_buffers_that_it_was_not_made_for: anywhere(),
    a_plan_is_queued_without_waiting_and_may_be_dropped_at_once: anywhere(),
}

const NO_SOURCES: &[View<'_, u32>] = &[];

fn one_field_of_many_structs_is_sent() -> Outcome {
    let (near, far) = two_sides()?;
    let structs = near.upload(&(0..5 * 32_768).collect::<Vec<u32>>())?;
    let pieces: Vec<Piece> = (0..32_768).map(|n| Piece::new(n, 5 * n + 3, 1)).collect();
    let expected: Vec<u32> = (0..32_768).map(|n| 5 * n + 3).collect();
    for route in ROUTES {
        let mut fields = [far.zeros::<u32>(32_768)?];
        CopyPlan::new(&fields, &[&structs], &pieces)?.run(
            &mut fields,
            &[&structs],
            route.on(&near),
        )?;
        assert_same(&far.download(&fields[0])?, &expected, route);
    }
    Ok(())
}

/// Copies pieces of these lengths, with `gap` bytes between them, from random places that are multiples of `unit`.
fn check_pieces(lens: &[usize], gap: usize, unit: usize, route: Route) -> Outcome {
    let ((near, far), mut rng) = (two_sides()?, Rng::new(lens.len() as u64));
    let (sent, mut expected) = (
        noise(1, 1 << 20),
        noise(2, lens.iter().map(|len| len + gap).sum()),
    );
    let (sources, mut targets) = ([near.upload(&sent)?], [far.upload(&expected)?]);
    let (mut pieces, mut to) = (Vec::new(), 0);
    for &len in lens {
        let from = rng.place(len, sent.len()).start / unit * unit;
        pieces.push(Piece::new(to, from, len));
        expected[to..][..len].copy_from_slice(&sent[from..][..len]);
        to += len + gap;
    }
    rng.shuffle(&mut pieces);
    CopyPlan::new(&targets, &sources, &pieces)?.run(&mut targets, &sources, route.on(&far))?;
    assert_same(&far.download(&targets[0])?, &expected, (route, unit));
    Ok(())
}

fn pieces_of_any_size_and_alignment_arrive() -> Outcome {
    for route in ROUTES {
        for unit in [1, 2, 4, 8, 16] {
            check_pieces(
                &(0..70).map(|len| len * unit).collect::<Vec<_>>(),
                unit,
                unit,
                route,
            )?;
        }
        check_pieces(
            &[1, 300_001, 3, 8193, (256 << 10) - 1, 256 << 10, 0, 17],
            3,
            1,
            route,
        )?;
        check_pieces(&[300_000, 700_000], 0, 1, route)?;
    }
    Ok(())
}

fn more_small_pieces_than_are_packed_at_a_time_arrive() -> Outcome {
    check_pieces(&[250_000; 140], 16, 16, Route::Staged)
}

pub fn pieces_go_between_many_buffers_on_several_gpus() -> Outcome {
    let (streams, count) = (streams()?, 6);
    let stream = |index: usize| &streams[index % streams.len()];
    let sources: Vec<Buffer<u16>> = (0..count)
        .map(|n| stream(n).upload(&[n as u16; 3]))
        .collect::<Result<_>>()?;
    let pieces: Vec<Piece> = (0..count)
        .flat_map(|target| (0..count).map(move |source| (target, source)))
        .map(|(target, source)| {
            Piece::new((source + target) % count, 1, 1)
                .target(target)
                .source(source)
        })
        .collect();
    for route in [None, Some(Route::Staged)] {
        let mut targets: Vec<Buffer<u16>> = (0..count)
            .map(|n| stream(n + 1).zeros(count))
            .collect::<Result<_>>()?;
        match route {
            None => copy_batch(&mut targets, &sources, &pieces, stream(0))?,
            Some(it) => CopyPlan::new(&targets, &sources, &pieces)?.run(
                &mut targets,
                &sources,
                it.on(stream(1)),
            )?,
        }
        for (n, target) in targets.iter().enumerate() {
            let expected: Vec<u16> = (0..count)
                .map(|at| ((at + count - n) % count) as u16)
                .collect();
            assert_eq!(stream(n + 1).download(target)?, expected);
        }
    }
    Ok(())
}

fn pieces_move_within_one_buffer() -> Outcome {
    let (near, far) = two_sides()?;
    let pieces = [
        Piece::new(0, 4, 2).source_in_target(0),
        Piece::new(6, 2, 1).source_in_target(0),
    ];
    for (route, stream) in ROUTES
        .into_iter()
        .flat_map(|route| [(route, &near), (route, &far)])
    {
        let mut blocks = [near.upload(&[0u32, 1, 2, 3, 4, 5, 6])?];
        CopyPlan::new(&blocks, NO_SOURCES, &pieces)?.run(
            &mut blocks,
            NO_SOURCES,
            route.on(stream),
        )?;
        assert_eq!(near.download(&blocks[0])?, [4, 5, 2, 3, 4, 5, 2]);
    }
    Ok(())
}

fn a_bad_piece_is_an_error_before_anything_is_copied() -> Outcome {
    let (near, far) = two_sides()?;
    let (sources, mut targets) = ([near.upload(&[1u32; 4])?], [far.zeros::<u32>(8)?]);
    for (bad, words) in [
        (Piece::new(7, 0, 2), "of target 0, which has 8"),
        (Piece::new(4, 3, 2), "of source 0, which has 4"),
        (Piece::new(usize::MAX, 0, 2), "of target 0"),
        (Piece::new(4, 0, 1).target(1), "names target 1"),
        (Piece::new(4, 0, 1).source(usize::MAX), "names source"),
        (
            Piece::new(1, 0, 2),
            "piece 0 writes and piece 1 writes element 1",
        ),
        (
            Piece::new(4, 1, 2).source_in_target(0),
            "piece 0 writes and piece 1 reads element 1",
        ),
        (
            Piece::new(4, 5, 2).source_in_target(0),
            "piece 1 writes and piece 1 reads element 5",
        ),
    ] {
        let result = copy_batch(&mut targets, &sources, &[Piece::new(0, 0, 2), bad], &far);
        refused(result, ErrorKind::InvalidInput, words);
    }
    copy_batch(&mut targets, &sources, &[], &far)?;
    copy_batch(&mut targets, &sources, &[Piece::new(8, 4, 0)], &far)?;
    assert_eq!(far.download(&targets[0])?, [0; 8]);
    Ok(())
}

const SWAP: [Piece; 2] = [Piece::new(0, 1, 1), Piece::new(1, 0, 1)];

fn a_plan_runs_often_and_on_other_buffers() -> Outcome {
    let (near, far) = two_sides()?;
    for route in ROUTES {
        let plan = CopyPlan::new(&[far.zeros::<u32>(2)?], &[near.zeros(2)?], &SWAP)?;
        let mut all = far.zeros::<u32>(100)?;
        for (mut target, n) in all.chunks_mut(2)?.zip(0..) {
            let source = near.upload(&[2 * n + 1, 2 * n])?;
            plan.run(
                &mut [&mut target],
                &[source],
                route.on(if n % 3 == 0 { &near } else { &far }),
            )?;
        }
        assert_eq!(far.download(&all)?, (0..100).collect::<Vec<_>>());
    }
    Ok(())
}

fn a_plan_refuses_buffers_that_it_was_not_made_for() -> Outcome {
    let (near, far) = two_sides()?;
    let (sources, mut targets) = ([near.upload(&[1u32, 2])?], [far.zeros::<u32>(2)?]);
    let plan = CopyPlan::new(&targets, &sources, &SWAP)?;
    let invalid = ErrorKind::InvalidInput;
    refused(
        plan.run(&mut targets, NO_SOURCES, &far),
        invalid,
        "targets and sources",
    );
    refused(
        plan.run(&mut targets, &[sources[0].slice(1..)?], &far),
        invalid,
        "source 0 has 2 elements",
    );
    refused(
        plan.run(&mut [near.zeros(2)?], &sources, &far),
        invalid,
        "target 0",
    );
    assert_eq!(far.download(&targets[0])?, [0, 0]);
    Ok(())
}

fn a_plan_is_queued_without_waiting_and_may_be_dropped_at_once() -> Outcome {
    let (near, far) = two_sides()?;
    for route in ROUTES {
        let (mut sources, mut targets) = ([near.zeros::<u32>(2)?], [far.zeros::<u32>(2)?]);
        let plan = CopyPlan::new(&targets, &sources, &SWAP)?;
        plan.run(&mut targets, &sources, route.on(&far))?;
        far.sync()?;
        let gate = Gate::close(&near)?;
        near.copy(&mut sources[0], &[1, 2])?;
        plan.run(&mut targets, &sources, route.on(&far))?;
        drop((plan, sources));
        gate.open();
        assert_eq!(far.download(&targets[0])?, [2, 1]);
    }
    Ok(())
}
