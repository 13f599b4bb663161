//! Files that were not written for cuspan: macros, namespaces, headers, defines and structs.

use cuspan_core::bytemuck::{Pod, Zeroable};
use cuspan_core::{AsView, Device, ErrorKind};

use crate::fixture::refused;
use crate::harness::{Outcome, anywhere};

tests! {
    kernels_that_a_macro_defines_are_found_by_their_types_names: anywhere(),
    constants_are_macros_and_sizes: anywhere(),
    structs_go_by_value_and_as_elements: anywhere(),
}

const ONE: usize = 1;

#[cuspan_core::kernels("tests/core/declared/foreign_files.cu", flag = "--fmad=false")]
// SAFETY: each stays within its lengths, and fills its output.
unsafe mod gpu {
    pub const BIAS: f32 = 0.25;
    const STEP: i32;
    const WIDTH: usize;

    #[derive(Clone, Copy, Pod, Zeroable)]
    #[bytemuck(crate = "cuspan_core::bytemuck")]
    #[repr(C)]
    pub struct Range {
        pub first: i16,
        pub _padding: [u8; 6],
        pub count: i64,
    }

    #[derive(Clone, Copy)]
    #[repr(C, align(16))]
    pub struct Affine {
        pub factors: [f32; 2],
        pub offsets: [f32; 2],
        pub range: Range,
    }

    #[name("cast_{S}_{T}")]
    #[threads(n.min(64))]
    fn cast<S: f32 + u8, T: i64 + f64>(
        n: usize,
        #[len(n)]
        #[lacks_const]
        input: &[S],
        #[len(n)] extra: Option<&[T]>,
        #[len(n)] out: Out<T>,
    );

    #[name("ops::ramp<{T}, 10>")]
    #[grid(ONE)]
    #[block(WIDTH)]
    fn ramp<T: f32>(#[len(WIDTH)] out: Out<T>);

    #[grid(1)]
    #[block(affine.range.count)]
    fn apply(
        affine: Affine,
        #[len(affine.range.count)] ranges: &[Range],
        #[len(affine.range.count)] out: Out<f32>,
    );
}

fn kernels_that_a_macro_defines_are_found_by_their_types_names() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let kernels = gpu::Kernels::load(stream.device(), 1, 1)?;
    let floats = stream.upload(&[1.5f32; 300])?;
    let bytes = stream.upload(&[200u8])?;
    let extra = stream.upload(&[0.5f64])?;
    assert_eq!(
        stream.download(&kernels.cast::<_, i64>(&stream, &floats, None)?)?,
        [1; 300]
    );
    assert_eq!(
        stream.download(&kernels.cast::<_, f64>(&stream, &floats, None)?)?,
        [1.5; 300]
    );
    assert_eq!(
        stream.download(&kernels.cast::<_, i64>(&stream, &bytes, None)?)?,
        [200]
    );
    assert_eq!(
        stream.download(&kernels.cast(&stream, &bytes, Some(extra.as_view()))?)?,
        [200.5]
    );
    refused(
        kernels.cast(&stream, &floats, Some(extra.as_view())),
        ErrorKind::InvalidInput,
        "in `extra`, but got 1",
    );
    Ok(())
}

fn constants_are_macros_and_sizes() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let rising = gpu::Kernels::load(stream.device(), 2, 3)?;
    let falling = gpu::Kernels::load_in(stream.context(), -1, 2)?;
    assert_eq!(
        stream.download(&rising.ramp::<f32>(&stream)?)?,
        [10.25, 12.25, 14.25]
    );
    assert_eq!(
        stream.download(&falling.ramp::<f32>(&stream)?)?,
        [10.0 + gpu::BIAS, 9.25]
    );
    assert_eq!(rising.module().code().log(), "");
    Ok(())
}

fn structs_go_by_value_and_as_elements() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let kernels = gpu::Kernels::load(stream.device(), 1, 1)?;
    let range = |first, count| gpu::Range {
        first,
        count,
        ..Zeroable::zeroed()
    };
    let affine = gpu::Affine {
        factors: [0.0, 10.0],
        offsets: [0.0, 0.5],
        range: range(100, 2),
    };
    let ranges = stream.upload(&[range(0, 1), range(0, 2)])?;
    assert_eq!(
        stream.download(&kernels.apply(&stream, affine, &ranges)?)?,
        [110.5, 120.5]
    );
    refused(
        kernels.apply(&stream, affine, ranges.slice(1..)?),
        ErrorKind::InvalidInput,
        "(`affine.range.count`)",
    );
    Ok(())
}
