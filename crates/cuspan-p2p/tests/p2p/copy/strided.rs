//! Rows and planes.

use cuspan_core::ErrorKind;
use cuspan_p2p::{Strided, copy_strided};

use crate::fixture::{ROUTES, Rng, assert_same, noise, refused, two_sides};
use crate::harness::{Outcome, anywhere};

tests! {
    a_column_goes_into_a_halo: anywhere(),
    boxes_of_any_alignment_arrive_and_spare_the_gaps: anywhere(),
    a_box_larger_than_the_staging_memory_arrives: anywhere(),
    a_shape_that_does_not_fit_copies_nothing: anywhere(),
}

fn a_column_goes_into_a_halo() -> Outcome {
    let (near, far) = two_sides()?;
    let grid = near.upload(&[1.0f64, 2.0, 3.0, 4.0, 5.0, 6.0])?;
    for route in ROUTES {
        let mut halo = far.zeros::<f64>(4)?;
        let column = Strided::new(1, 2).source_row_pitch(3).target_row_pitch(2);
        copy_strided(&mut halo, &grid.slice(2..)?, column, route.on(&far))?;
        assert_eq!(far.download(&halo)?, [3.0, 0.0, 6.0, 0.0]);
    }
    Ok(())
}

fn boxes_of_any_alignment_arrive_and_spare_the_gaps() -> Outcome {
    let ((near, far), mut rng) = (two_sides()?, Rng::new(0));
    let (sent, mut expected) = (noise(1, 8192), noise(2, 8192));
    let (source, mut target) = (near.upload(&sent)?, far.upload(&expected)?);
    for (unit, route) in [1, 2, 4, 8, 16]
        .repeat(4)
        .into_iter()
        .flat_map(|unit| ROUTES.map(|it| (unit, it)))
    {
        let (width, height, depth) = (
            unit * (1 + rng.below(7)),
            1 + rng.below(5),
            1 + rng.below(4),
        );
        let [(to, to_row, to_plane), (from, from_row, from_plane)] = [(); 2].map(|()| {
            let row = width + unit * rng.below(4);
            (unit * rng.below(9), row, row * height + unit * rng.below(4))
        });
        let shape = Strided::new(width, height).depth(depth);
        let shape = shape.target_row_pitch(to_row).target_plane_pitch(to_plane);
        let shape = shape
            .source_row_pitch(from_row)
            .source_plane_pitch(from_plane);
        copy_strided(
            &mut target.slice_mut(to..)?,
            &source.slice(from..)?,
            shape,
            route.on([&near, &far][rng.below(2)]),
        )?;
        for (y, z) in (0..height).flat_map(|y| (0..depth).map(move |z| (y, z))) {
            expected[to + y * to_row + z * to_plane..][..width]
                .copy_from_slice(&sent[from + y * from_row + z * from_plane..][..width]);
        }
        assert_same(&far.download(&target)?, &expected, shape);
    }
    Ok(())
}

fn a_box_larger_than_the_staging_memory_arrives() -> Outcome {
    let (near, far) = two_sides()?;
    // The 32 MiB that are packed at a time end in the middle of a row.
    let (width, pitch, height) = (1_000_000, 1_000_016, 35);
    let sent = noise(3, pitch * height);
    let (source, mut target) = (near.upload(&sent)?, far.zeros::<u8>(width * height)?);
    let shape = Strided::new(width, height).source_row_pitch(pitch);
    copy_strided(
        &mut target,
        &source,
        shape,
        cuspan_p2p::Route::Staged.on(&near),
    )?;
    let rows: Vec<&[u8]> = sent.chunks(pitch).map(|row| &row[..width]).collect();
    assert_same(&far.download(&target)?, &rows.concat(), shape);
    Ok(())
}

fn a_shape_that_does_not_fit_copies_nothing() -> Outcome {
    let (near, far) = two_sides()?;
    let (source, mut target) = (near.upload(&[1u32; 12])?, far.zeros::<u32>(10)?);
    for (shape, words) in [
        (
            Strided::new(4, 3),
            "in the target, they span 12 elements, and it has 10",
        ),
        (
            Strided::new(2, 2).source_row_pitch(11),
            "in the source, they span 13",
        ),
        (
            Strided::new(2, 2).target_row_pitch(1),
            "rows that are 1 apart overlap",
        ),
        (
            Strided::new(2, 2).depth(2).source_plane_pitch(3),
            "planes that are 3 apart overlap",
        ),
        (
            Strided::new(usize::MAX, usize::MAX).depth(usize::MAX),
            "in the target",
        ),
    ] {
        refused(
            copy_strided(&mut target, &source, shape, &far),
            ErrorKind::InvalidInput,
            words,
        );
    }
    copy_strided(&mut target, &source, Strided::new(0, usize::MAX), &far)?;
    assert_eq!(far.download(&target)?, [0; 10]);
    Ok(())
}
