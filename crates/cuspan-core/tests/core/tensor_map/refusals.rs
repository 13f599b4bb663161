//! What is refused before the driver is called.

use cuspan_core::tensor_map::{Im2col, Interleave, Swizzle, TensorMap, TensorMapOptions};
use cuspan_core::{Device, ErrorKind};

use crate::fixture::refused;
use crate::harness::{Outcome, anywhere, sim};

tests! {
    a_bad_tensor_or_tile_names_its_field_and_the_limit: anywhere(),
    a_bad_gather_does_too: anywhere(),
    a_gpu_without_tensor_maps_says_so: sim("nvlink:1"),
}

fn a_bad_tensor_or_tile_names_its_field_and_the_limit() -> Outcome {
    let (buffer, plain) = (
        Device::new(0)?.create_stream()?.zeros::<u32>(4096)?,
        TensorMapOptions::default,
    );
    let cases: [(&[usize], &[u32], TensorMapOptions, &str); 20] = [
        (&[], &[], plain(), "number of axes is 1 to 5, not 0"),
        (&[4; 6], &[4; 6], plain(), "number of axes is 1 to 5, not 6"),
        (
            &[4, 0],
            &[4, 1],
            plain(),
            "`shape[1]` is 1 to 2147483648, not 0",
        ),
        (
            &[64, 65],
            &[4, 4],
            plain(),
            "spans 4160 elements, and the memory has 4096",
        ),
        (&[1 << 31; 5], &[4; 5], plain(), "and the memory has 4096"),
        (
            &[4, 5],
            &[4, 4],
            plain().strides(&[1024]),
            "spans 4100 elements",
        ),
        (
            &[4, 2],
            &[4, 4],
            plain().strides(&[usize::MAX]),
            "`strides[0]` is 0 to",
        ),
        (
            &[4, 2],
            &[4, 4],
            plain().strides(&[4, 4]),
            "`strides` needs 1 values",
        ),
        (
            &[5, 2],
            &[4, 4],
            plain(),
            "`strides[0]` is a multiple of 16 bytes, not 20",
        ),
        (&[4, 2], &[4], plain(), "`tile` needs 2 values"),
        (
            &[4, 2],
            &[4, 257],
            plain(),
            "`tile[1]` is 1 to 256, not 257",
        ),
        (
            &[4, 2],
            &[3, 1],
            plain(),
            "`tile[0]` makes a multiple of 16 bytes, not 12",
        ),
        (
            &[4, 2],
            &[256, 256],
            plain(),
            "a block's shared memory, not 262144",
        ),
        (
            &[4, 2],
            &[32, 1],
            plain().swizzle(Swizzle::Span64),
            "`swizzle`'s 64 bytes, not 128",
        ),
        (
            &[4, 2],
            &[4, 1],
            plain().steps(&[1, 9]),
            "`steps[1]` is 1 to 8",
        ),
        (&[4, 2], &[4, 1], plain().steps(&[2, 1]), "`steps[0]` is 1"),
        (
            &[4, 2],
            &[4, 1],
            plain().interleave(Interleave::Bytes16),
            "number of axes is 3 to 5",
        ),
        (
            &[4; 3],
            &[4; 3],
            plain().interleave(Interleave::Bytes32),
            "needs a `swizzle` of 32",
        ),
        (
            &[4],
            &[4],
            plain().nan_outside(true),
            "`nan_outside` needs floats, not u32",
        ),
        (&[4], &[4], plain().tf32(true), "need f32, not u32"),
    ];
    for (shape, tile, options, words) in cases {
        refused(
            TensorMap::tiled(&buffer, shape, tile, options),
            ErrorKind::InvalidInput,
            words,
        );
    }
    refused(
        TensorMap::tiled(&buffer.slice(1..)?, &[4], &[4], plain()),
        ErrorKind::InvalidInput,
        "starts 4 past",
    );
    Ok(())
}

fn a_bad_gather_does_too() -> Outcome {
    let (buffer, usual) = (Device::new(0)?.create_stream()?.zeros::<f32>(4096)?, || {
        Im2col::new(4, 8)
    });
    let cases: [(&[usize], Im2col, &str); 8] = [
        (&[4, 4], usual(), "number of axes is 3 to 5"),
        (&[4, 4, 257], usual(), "the memory has 4096"),
        (&[4; 3], Im2col::new(260, 8), "`channels` is 1 to 256"),
        (&[4; 3], Im2col::new(4, 0), "`pixels` is 1 to 1024"),
        (
            &[4; 4],
            usual().corners(&[0], &[0]),
            "`lower` needs 2 values",
        ),
        (
            &[4; 4],
            usual().corners(&[0, 0], &[0, 128]),
            "`upper[1]` is -128 to 127",
        ),
        (
            &[4; 5],
            usual().corners(&[i32::MIN; 3], &[0; 3]),
            "`lower[0]` is -16 to 15",
        ),
        (&[4; 3], usual().corners(&[2], &[-2]), "leave no pixel of 4"),
    ];
    for (shape, gather, words) in cases {
        refused(
            TensorMap::im2col(&buffer, shape, &gather, TensorMapOptions::default()),
            ErrorKind::InvalidInput,
            words,
        );
    }
    Ok(())
}

fn a_gpu_without_tensor_maps_says_so() -> Outcome {
    let buffer = Device::new(0)?.create_stream()?.zeros::<f32>(4)?;
    refused(
        TensorMap::tiled(&buffer, &[4], &[4], TensorMapOptions::default()),
        ErrorKind::Unsupported,
        "no tensor maps",
    );
    Ok(())
}
