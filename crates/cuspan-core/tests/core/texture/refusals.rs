//! What is refused before the driver is called.

use cuspan_core::texture::{
    AddressMode, Array, ArrayShape, Filter, ReadMode, Texture, TextureOptions,
};
use cuspan_core::{Device, ErrorKind};

use crate::fixture::refused;
use crate::harness::{Outcome, anywhere, sim};

tests! {
    a_shape_past_the_gpus_limits_names_its_size_and_the_limit: anywhere(),
    options_that_do_not_go_with_the_texel_are_named: anywhere(),
    a_texture_must_lie_aligned_in_its_buffer: anywhere(),
    the_simulator_refuses_arrays_and_textures_by_name: sim("nvlink:1").faults(),
}

fn a_shape_past_the_gpus_limits_names_its_size_and_the_limit() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    for (shape, words) in [
        (ArrayShape::line(0), "width is 1 to 131072, not 0"),
        (ArrayShape::plane(4, usize::MAX), "height is 1 to 65536"),
        (
            ArrayShape::plane(40000, 4).levels(2),
            "width is 1 to 32768, not 40000",
        ),
        (ArrayShape::volume(9000, 4, 20000), "depth is 1 to 16384"),
        (
            ArrayShape::volume(4, 4, 4).layers(2),
            "a volume cannot have layers",
        ),
        (ArrayShape::line(4).layers(0), "layers are 1 to 2048, not 0"),
        (
            ArrayShape::cube(4).layers(usize::MAX),
            "layers are 1 to 341",
        ),
        (
            ArrayShape::plane(9, 4).levels(5),
            "levels are 1 to 4, not 5",
        ),
        (ArrayShape::cube(1).levels(2), "levels are 1 to 1"),
        (ArrayShape::line(4).levels(0), "levels are 1 to 3, not 0"),
    ] {
        refused(
            Array::<f32>::zeros(shape, &stream),
            ErrorKind::InvalidInput,
            words,
        );
    }
    Ok(())
}

fn options_that_do_not_go_with_the_texel_are_named() -> Outcome {
    let (integers, plain) = (
        Device::new(0)?.create_stream()?.zeros::<u32>(64)?,
        TextureOptions::default(),
    );
    for (options, words) in [
        (
            plain.read_mode(ReadMode::Normalized),
            "`read_mode` needs integers of 8 or 16 bits",
        ),
        (
            plain.filter(Filter::Linear),
            "of u32, a linear `filter` needs floats",
        ),
        (
            plain.mipmap_filter(Filter::Linear),
            "`mipmap_filter` needs floats",
        ),
        (plain.border_color([1.0; 4]), "`border_color` needs floats"),
        (
            plain.address_modes([AddressMode::Clamp, AddressMode::Mirror, AddressMode::Clamp]),
            "need `normalized_coordinates`",
        ),
        (plain.srgb(true), "`srgb` needs u8"),
        (plain.seamless(true), "needs a cube"),
        (plain.max_anisotropy(17), "`max_anisotropy` is 1 to 16"),
        (plain.mipmap_bias(f32::NAN), "`mipmap_bias`"),
        (plain.mipmap_range(2.0, 1.0), "`mipmap_range`"),
    ] {
        refused(
            Texture::over_rows(&integers, [8, 8], 8, options),
            ErrorKind::InvalidInput,
            words,
        );
    }
    refused(
        Texture::over_buffer(&integers, plain.normalized_coordinates(true)),
        ErrorKind::InvalidInput,
        "only indexed",
    );
    Ok(())
}

fn a_texture_must_lie_aligned_in_its_buffer() -> Outcome {
    let (buffer, plain) = (
        Device::new(0)?.create_stream()?.zeros::<f32>(64)?,
        TextureOptions::default(),
    );
    for (made, words) in [
        (
            Texture::over_buffer(&buffer.slice(1..)?, plain),
            "a multiple of 512 bytes, and starts 4 past",
        ),
        (
            Texture::over_buffer(&buffer.slice(..0)?, plain),
            "length is 1 to",
        ),
        (
            Texture::over_rows(&buffer, [4, 9], 8, plain),
            "span 68 elements, and the memory has 64",
        ),
        (
            Texture::over_rows(&buffer, [4, 2], 12, plain),
            "pitch is a multiple of 8 elements",
        ),
        (Texture::over_rows(&buffer, [16, 2], 8, plain), "from 16 to"),
        (
            Texture::over_rows(&buffer, [4, usize::MAX], 8, plain),
            "height is 1 to",
        ),
    ] {
        refused(made, ErrorKind::InvalidInput, words);
    }
    Ok(())
}

fn the_simulator_refuses_arrays_and_textures_by_name() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    refused(
        Array::<f32>::zeros(ArrayShape::line(4), &stream),
        ErrorKind::Unsupported,
        "cuArray3DCreate",
    );
    refused(
        Texture::over_buffer(&stream.zeros::<f32>(4)?, TextureOptions::default()),
        ErrorKind::Unsupported,
        "cuTexObjectCreate",
    );
    Ok(())
}
