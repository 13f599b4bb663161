//! What kernels find through textures.

use cuspan_core::half::f16;
use cuspan_core::texture::{
    AddressMode, Array, ArrayShape, Filter, ReadMode, Surface, Texel, Texture, TextureOptions,
};
use cuspan_core::{ErrorKind, GraphScratch, LaunchConfig, Result, Stream};

use super::{counting, kernel, sample};
use crate::fixture::{Rig, refused};
use crate::harness::{Outcome, gpu};

tests! {
    every_shape_is_sampled_by_its_own_function: gpu(),
    address_modes_decide_what_lies_past_the_edge: gpu(),
    read_modes_and_filters_decide_what_a_texel_gives: gpu(),
    a_seamless_cube_blends_across_its_faces: gpu(),
    mipmaps_are_made_through_surfaces_and_sampled_by_level: gpu(),
    a_texture_over_a_buffer_sees_later_writes_and_keeps_it: gpu(),
    a_texture_over_a_temporary_works_in_its_graph_and_is_refused_once_that_has_moved: gpu(),
}

fn texture<T: Texel>(
    stream: &Stream,
    shape: ArrayShape,
    data: &[T],
    options: TextureOptions,
) -> Result<Texture> {
    let mut array = Array::zeros(shape, stream)?;
    stream.copy_to_array(&mut array, data)?;
    Texture::new(&array, options)
}

fn along(xs: &[f32]) -> Vec<[f32; 4]> {
    xs.iter().map(|x| [*x, 0.0, 0.0, 0.0]).collect()
}

fn every_shape_is_sampled_by_its_own_function() -> Outcome {
    let rig = Rig::new()?;
    for (name, shape, at, expected) in [
        ("line", ArrayShape::line(4), [2.5, 0., 0., 0.], 2.),
        ("plane", ArrayShape::plane(4, 3), [2.5, 1.5, 0., 0.], 6.),
        (
            "volume",
            ArrayShape::volume(4, 3, 2),
            [2.5, 1.5, 1.5, 0.],
            18.,
        ),
        (
            "lines",
            ArrayShape::line(4).layers(3),
            [1.5, 0., 0., 2.],
            9.,
        ),
        (
            "planes",
            ArrayShape::plane(4, 3).layers(2),
            [0.5, 2.5, 0., 1.],
            20.,
        ),
        ("cube", ArrayShape::cube(1), [0., -1., 0., 0.], 3.),
        (
            "cubes",
            ArrayShape::cube(1).layers(2),
            [0., 0., 1., 1.],
            10.,
        ),
    ] {
        let texture = texture(
            &rig.a,
            shape,
            &counting(shape.size(0).unwrap().iter().product()),
            TextureOptions::default(),
        )?;
        assert_eq!(sample(&rig.b, name, &texture, &[at])?, [expected], "{name}");
    }
    Ok(())
}

fn address_modes_decide_what_lies_past_the_edge() -> Outcome {
    let rig = Rig::new()?;
    let options = TextureOptions::default().border_color([9.0; 4]);
    for (mode, expected) in [
        (AddressMode::Clamp, [0., 3.]),
        (AddressMode::Border, [9., 9.]),
        (AddressMode::Wrap, [2., 1.]),
        (AddressMode::Mirror, [1., 2.]),
    ] {
        let options = options
            .normalized_coordinates(true)
            .address_modes([mode; 3]);
        let texture = texture(&rig.a, ArrayShape::line(4), &counting(4), options)?;
        assert_eq!(
            (
                sample(&rig.a, "line", &texture, &along(&[-0.375, 1.375]))?,
                texture.options()
            ),
            (expected.into(), options),
            "{mode:?}"
        );
    }
    let modes = [AddressMode::Clamp, AddressMode::Border, AddressMode::Clamp];
    let texture = texture(
        &rig.a,
        ArrayShape::plane(2, 2),
        &counting(4),
        options.address_modes(modes),
    )?;
    assert_eq!(
        sample(
            &rig.a,
            "plane",
            &texture,
            &[[5., 1.5, 0., 0.], [0.5, 5., 0., 0.]]
        )?,
        [3., 9.]
    );
    Ok(())
}

fn read_modes_and_filters_decide_what_a_texel_gives() -> Outcome {
    let (Rig { a, .. }, two, plain) = (Rig::new()?, ArrayShape::line(2), TextureOptions::default());
    let (linear, normalized) = (
        plain.filter(Filter::Linear),
        plain.read_mode(ReadMode::Normalized),
    );
    let read = |name: &str, texture: Result<Texture>, x: f32| {
        sample(&a, name, &texture?, &along(&[x])).map(|found| found[0])
    };
    assert_eq!(
        read("line", texture(&a, two, &[2f32, 6.], linear), 0.75)?,
        3.
    );
    assert_eq!(
        read(
            "line",
            texture(&a, two, &[2., 6.].map(f16::from_f32), linear),
            1.
        )?,
        4.
    );
    assert_eq!(
        read("line", texture(&a, two, &[0u16, u16::MAX], normalized), 1.5)?,
        1.
    );
    assert_eq!(
        read("line", texture(&a, two, &[-127i8, 0], normalized), 0.5)?,
        -1.
    );
    assert_eq!(
        read(
            "fourth_integer",
            texture(&a, two, &[[0i16; 4], [1, 2, 3, -4]], plain),
            1.5
        )?,
        -4.
    );
    let grey = read(
        "line",
        texture(&a, two, &[128u8, 0], normalized.srgb(true)),
        0.5,
    )?;
    assert!((grey - 0.2158).abs() < 0.005, "{grey}");
    Ok(())
}

fn a_seamless_cube_blends_across_its_faces() -> Outcome {
    let rig = Rig::new()?;
    let faces: Vec<f32> = (0..6 * 16).map(|texel| (texel / 16) as f32).collect();
    let near_edge = |seamless: bool| {
        let options = TextureOptions::default()
            .filter(Filter::Linear)
            .normalized_coordinates(true)
            .seamless(seamless);
        sample(
            &rig.a,
            "cube",
            &texture(&rig.a, ArrayShape::cube(4), &faces, options)?,
            &[[1., 0., 0.99, 0.]],
        )
        .map(|found| found[0])
    };
    let (apart, blended) = (near_edge(false)?, near_edge(true)?);
    assert!(
        apart == 0.0 && (1.5..2.0).contains(&blended),
        "{apart}, {blended}"
    );
    Ok(())
}

fn mipmaps_are_made_through_surfaces_and_sampled_by_level() -> Outcome {
    let (rig, halve) = (Rig::new()?, kernel("halve")?);
    let mut array = Array::<f32>::zeros(ArrayShape::plane(4, 4).levels(3), &rig.a)?;
    rig.a.copy_to_array(&mut array, &counting(16))?;
    let options = TextureOptions::default().normalized_coordinates(true);
    let smooth = Texture::new(&array, options.filter(Filter::Linear))?;
    for (level, stream) in [(1, &rig.b), (2, &rig.a)] {
        let (mut next, side) = (Surface::new(&mut array, level)?, 4 >> level);
        // SAFETY: each thread reads the level before, and writes its own texel.
        unsafe {
            stream.launch(
                &halve,
                LaunchConfig::new(1, (side, side)),
                (&smooth, level as f32 - 1.0, &mut next),
            )?
        };
    }
    let corner = |options: TextureOptions, levels: &[f32]| {
        sample(
            &rig.b,
            "level",
            &Texture::new(&array, options)?,
            &levels
                .iter()
                .map(|it| [0.1, 0.1, 0., *it])
                .collect::<Vec<_>>(),
        )
    };
    assert_eq!(corner(options, &[0., 1., 2.])?, [0., 2.5, 7.5]);
    assert_eq!(
        corner(
            options
                .mipmap_filter(Filter::Linear)
                .exact_mipmap_filter(true)
                .max_anisotropy(4),
            &[1.5]
        )?,
        [5.]
    );
    assert_eq!(
        corner(options.mipmap_range(1.0, 1.0), &[0., 2.])?,
        [2.5, 2.5]
    );
    assert_eq!(corner(options.mipmap_bias(1.0), &[0.])?, [2.5]);
    Ok(())
}

fn a_texture_over_a_buffer_sees_later_writes_and_keeps_it() -> Outcome {
    let rig = Rig::new()?;
    let mut buffer = rig.a.zeros::<f32>(256)?;
    let whole = Texture::over_buffer(&buffer, TextureOptions::default())?;
    let rows = Texture::over_rows(
        &buffer.slice(128..147)?,
        [3, 3],
        8,
        TextureOptions::default().filter(Filter::Linear),
    )?;
    rig.a.copy(&mut buffer, &counting(256))?;
    drop(buffer);
    let _reuse = rig.a.zeros::<f32>(256)?;
    assert_eq!(
        sample(&rig.b, "fetch", &whole, &along(&[255., 256.]))?,
        [255., 0.]
    );
    assert_eq!(
        sample(
            &rig.b,
            "plane",
            &rows,
            &[[1., 1., 0., 0.], [9., 9., 0., 0.]]
        )?,
        [132.5, 146.]
    );
    Ok(())
}

fn a_texture_over_a_temporary_works_in_its_graph_and_is_refused_once_that_has_moved() -> Outcome {
    let (rig, fetch, scratch) = (Rig::new()?, kernel("fetch")?, GraphScratch::default());
    let (at, mut out) = (rig.a.upload(&[[1f32; 4]])?, rig.a.zeros::<f32>(1)?);
    let (_first, ()) = rig.a.create_graph_builder().scratch(&scratch).capture(|| {
        drop(rig.a.zeros::<u8>(1 << 16)?);
        Ok(())
    })?;

    let (graph, (_small, texture)) =
        rig.a.create_graph_builder().scratch(&scratch).capture(|| {
            let (_small, temporary) = (rig.a.zeros::<u8>(1)?, rig.a.upload(&[3f32, 4.])?);
            let texture = Texture::over_buffer(&temporary, TextureOptions::default())?;
            // SAFETY: the one thread reads its coordinates and the texture, and writes its element.
            unsafe {
                rig.a
                    .launch(&fetch, LaunchConfig::new(1, 1), (&texture, &at, &mut out))?
            };
            Ok((_small, texture))
        })?;
    rig.a.launch_graph(&graph)?;
    assert_eq!(rig.a.download(&out)?, [4.]);
    refused(
        sample(&rig.a, "fetch", &texture, &[[0.; 4]]),
        ErrorKind::Capture,
        "make it again",
    );
    Ok(())
}
