//! Copies to and from arrays, and their ordering.

use cuspan_core::interop::Scope;
use cuspan_core::texture::{Array, ArrayShape, Surface, Texture, TextureOptions};
use cuspan_core::{ErrorKind, LaunchConfig, PinnedBuffer};

use super::{counting, kernel, sample};
use crate::fixture::raw::call;
use crate::fixture::{Gate, Rig, pattern, refused, second_context};
use crate::harness::{Outcome, gpu};

tests! {
    every_shape_starts_as_zeros_and_gives_back_what_each_level_got: gpu(),
    an_array_larger_than_one_slab_passes_whole: gpu(),
    boxes_are_copied_between_arrays_and_any_memory: gpu(),
    bad_copies_and_foreign_contexts_are_refused: gpu(),
    work_on_an_array_waits_only_for_what_conflicts: gpu().alone(),
    a_graph_keeps_its_arrays_and_textures_and_is_ordered_by_them: gpu(),
}

fn every_shape_starts_as_zeros_and_gives_back_what_each_level_got() -> Outcome {
    let rig = Rig::new()?;
    let (line, plane, cube) = (
        ArrayShape::line(37),
        ArrayShape::plane(13, 7),
        ArrayShape::cube(5),
    );
    let shapes = [
        line,
        plane,
        cube,
        ArrayShape::volume(5, 3, 9),
        line.layers(3),
        plane.layers(1),
        cube.layers(2),
    ];
    for shape in shapes
        .into_iter()
        .flat_map(|shape| [shape, shape.levels(3)])
    {
        let mut array = Array::<[u8; 2]>::zeros(shape, &rig.a)?;
        let data = |level: u32| {
            pattern(
                2 * shape.size(level).unwrap().iter().product::<usize>(),
                level as u8,
            )
        };
        for level in 0..shape.level_count() {
            let mut found = vec![[1u8; 2]; data(level).len() / 2];
            rig.b.copy_from_array(&mut found, array.level(level)?)?;
            assert!(found.iter().all(|texel| *texel == [0; 2]), "{shape:?}");
            rig.b
                .copy_to_array(array.level_mut(level)?, data(level).as_chunks::<2>().0)?;
        }
        for level in 0..shape.level_count() {
            let mut found = rig.a.zeros::<[u8; 2]>(data(level).len() / 2)?;
            rig.a.copy_from_array(&mut found, array.level(level)?)?;
            assert_eq!(
                rig.a.download(&found)?.as_flattened(),
                data(level),
                "level {level} of {shape:?}"
            );
        }
    }
    Ok(())
}

fn an_array_larger_than_one_slab_passes_whole() -> Outcome {
    let rig = Rig::new()?;
    for shape in [
        ArrayShape::plane(9001, 8000).layers(2),
        ArrayShape::volume(1001, 1000, 70),
    ] {
        let data = pattern(shape.size(0).unwrap().iter().product(), 3);
        let (mut array, mut found) = (Array::<u8>::zeros(shape, &rig.a)?, vec![1; data.len()]);
        rig.b.copy_from_array(&mut found, &array)?;
        assert!(found == vec![0; data.len()]);
        rig.a
            .copy_to_array(&mut array, &data)
            .and_then(|()| rig.b.copy_from_array(&mut found, &array))?;
        assert!(found == data);
    }
    Ok(())
}

fn boxes_are_copied_between_arrays_and_any_memory() -> Outcome {
    let rig = Rig::new()?;
    let mut volume = Array::<f32>::zeros(ArrayShape::volume(4, 4, 4), &rig.a)?;
    let mut planes = Array::<f32>::zeros(ArrayShape::plane(3, 2).layers(2), &rig.a)?;
    rig.a.copy_to_array(
        &mut volume,
        &PinnedBuffer::from_slice(rig.gpu, &counting(64))?,
    )?;
    let source = volume
        .level(0)?
        .part([1, 1, 1], [3, 3, 3])?
        .part([1, 0, 1], [2, 1, 2])?;
    rig.b
        .copy_between_arrays(planes.level_mut(0)?.part([1, 1, 0], [2, 1, 2])?, source)?;
    rig.b
        .copy_to_array(planes.level_mut(0)?.part([3, 0, 0], [0, 2, 2])?, &[0f32; 0])?;
    let mut found = PinnedBuffer::<f32>::zeros(rig.gpu, 12)?;
    rig.a.copy_from_array(&mut found, &planes)?;
    assert_eq!(
        *found.read()?,
        [0., 0., 0., 0., 38., 39., 0., 0., 0., 0., 54., 55.]
    );

    let (mut scope, mut told) = (Scope::new(&rig.a), Default::default());
    let raw = scope.read_array(&planes);
    // SAFETY: the handle is live, and `told` is a valid place.
    scope.run(|_| unsafe { call!(cuArray3DGetDescriptor_v3020(&mut told, raw)) })?;
    assert_eq!([told.Width, told.Height, told.Depth], [3, 2, 2]);
    Ok(())
}

fn bad_copies_and_foreign_contexts_are_refused() -> Outcome {
    let (rig, far, invalid) = (
        Rig::new()?,
        second_context()?.create_stream()?,
        ErrorKind::InvalidInput,
    );
    let mut array = Array::<f32>::zeros(ArrayShape::plane(4, 2), &rig.a)?;
    let turned = Array::<f32>::zeros(ArrayShape::plane(2, 4), &rig.a)?;
    refused(
        rig.a.copy_to_array(&mut array, &counting(9)),
        invalid,
        "9 elements and an array's [4, 2, 1]",
    );
    refused(
        rig.a.copy_between_arrays(&mut array, &turned),
        invalid,
        "[2, 4, 1] texels to a target of [4, 2, 1]",
    );
    refused(array.level(1), invalid, "no level 1");
    refused(
        array.level(0)?.part([usize::MAX, 0, 0], [2, 1, 1]),
        invalid,
        "does not lie within",
    );
    refused(
        far.copy_to_array(&mut array, &counting(8)),
        invalid,
        "the array's context",
    );
    refused(
        sample(
            &far,
            "plane",
            &Texture::new(&array, TextureOptions::default())?,
            &[[0.; 4]],
        ),
        invalid,
        "the context of its memory",
    );
    refused(
        Surface::new(
            &mut Array::<u8>::zeros(ArrayShape::line(100_000), &rig.a)?,
            0,
        ),
        invalid,
        "width is 1 to 32768",
    );
    refused(
        Array::<[f32; 4]>::zeros(ArrayShape::volume(8192, 8192, 8192), &rig.a),
        ErrorKind::OutOfMemory,
        "are free",
    );
    Ok(())
}

fn work_on_an_array_waits_only_for_what_conflicts() -> Outcome {
    let (rig, level) = (Rig::new()?, kernel("level")?);
    let mut array = Array::<f32>::zeros(ArrayShape::plane(2, 2).levels(2), &rig.a)?;
    let texture = Texture::new(
        &array,
        TextureOptions::default().normalized_coordinates(true),
    )?;
    let (fives, at, mut out) = (
        rig.b.upload(&[5f32; 4])?,
        rig.b.upload(&[[0f32; 4]])?,
        rig.b.zeros::<f32>(1)?,
    );
    rig.gpu.sync()?;
    let gate = Gate::close(&rig.a)?;
    rig.a.copy_to_array(&mut array, &fives)?;
    rig.b
        .copy_from_array(&mut out, array.level(1)?)
        .and_then(|()| rig.b.sync())?;
    // SAFETY: the one thread reads its coordinates and the texture, and writes its element.
    unsafe {
        rig.b
            .launch(&level, LaunchConfig::new(1, 1), (&texture, &at, &mut out))?
    };
    drop((array, texture));
    assert!(!rig.b.query()?);
    gate.open();
    assert_eq!(rig.b.download(&out)?, [5.0]);
    Ok(())
}

fn a_graph_keeps_its_arrays_and_textures_and_is_ordered_by_them() -> Outcome {
    let (rig, line) = (Rig::new()?, kernel("line")?);
    let (mut data, at, mut out) = (
        rig.a.zeros::<f32>(2)?,
        rig.a.upload(&[[1.5f32; 4]])?,
        rig.a.zeros::<f32>(1)?,
    );
    let (mut array, mut other) = (
        Array::<f32>::zeros(ArrayShape::line(2), &rig.a)?,
        Array::zeros(ArrayShape::line(2), &rig.a)?,
    );
    let (mut graph, (texture, node)) =
        rig.a.create_graph_builder().parallel(true).capture(|| {
            refused(
                Array::<f32>::zeros(ArrayShape::line(2), &rig.a),
                ErrorKind::Capture,
                "allocate an array",
            );
            refused(
                rig.a.copy_from_array(&mut [0.; 2], &array),
                ErrorKind::Capture,
                "download to a slice",
            );
            rig.a.copy_to_array(&mut array, &data)?;
            let texture = Texture::new(&array, TextureOptions::default())?;
            // SAFETY: the one thread reads its coordinates and the texture, and writes its element.
            let node = rig.a.node_of(|| unsafe {
                rig.a
                    .launch(&line, LaunchConfig::new(1, 1), (&texture, &at, &mut out))
            })?;
            Ok((texture, node))
        })?;
    assert_eq!(graph.node(node)?.dependencies().count(), 1);
    drop((array, texture));
    rig.b
        .fill(&mut data, 7.0)
        .and_then(|()| rig.a.launch_graph(&graph))?;
    assert_eq!(rig.b.download(&out)?, [7.0]);

    rig.b.copy_to_array(&mut other, &[0f32, 9.0])?;
    // SAFETY: it reads any texture of floats.
    unsafe {
        graph.set_arguments(
            node,
            0,
            (&Texture::new(&other, TextureOptions::default())?,),
        )?
    };
    drop(other);
    rig.a.launch_graph(&graph)?;
    assert_eq!(rig.b.download(&out)?, [9.0]);
    Ok(())
}
