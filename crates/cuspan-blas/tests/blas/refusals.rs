//! Bad input is an error that says what is wrong.

use cuspan_blas::{Layout, MatmulOptions, Matrix, MatrixMut, matmul, matmul_with};
use cuspan_core::{Device, ErrorKind};
use cuspan_testkit::fixtures::{assert_fails, refused};

use crate::harness::{Outcome, anywhere, host, sim};

tests! {
    a_matrix_must_fit_its_buffer: anywhere(),
    a_matrix_without_a_layout_must_fill_its_buffer: anywhere(),
    a_bias_across_the_storage_order_is_refused_even_for_a_square_target: anywhere(),
    wrong_shapes_are_both_named_and_change_nothing: anywhere(),
    memory_of_another_gpu_is_refused: sim("nvlink:2"),
    a_missing_library_says_how_to_install_it: host().env("CUSPAN_LIBCUBLASLT", "/nonexistent/libcublasLt.so"),
}

fn a_matrix_must_fit_its_buffer() -> Outcome {
    let (mut buffer, square) = (
        Device::new(0)?.create_stream()?.zeros::<f32>(12)?,
        Layout::row_major(2, 2),
    );
    for (layout, words) in [
        (
            Layout::row_major(4, 4),
            "12 elements as a matrix of [4, 4]: it spans 16",
        ),
        (square.stride(11), "it spans 13"),
        (square.stride(1), "stride is shorter"),
        (square.batch(3, 5), "3 x [2, 2]: it spans 14"),
        (square.batch(3, usize::MAX), "it spans"),
        (Layout::column_major(usize::MAX, 2), "at most 2147483647"),
        (Layout::row_major(0, 1 << 31), "at most 2147483647"),
    ] {
        refused(Matrix::new(&buffer, layout), ErrorKind::InvalidInput, words);
        refused(
            MatrixMut::new(&mut buffer, layout),
            ErrorKind::InvalidInput,
            words,
        );
    }
    for layout in [
        square.batch(2, 0),
        square.batch(2, 3),
        square.stride(4).batch(3, 2),
        square.stride(4).batch(2, 1),
    ] {
        assert_eq!(Matrix::new(&buffer, layout)?.layout(), layout);
        refused(
            MatrixMut::new(&mut buffer, layout),
            ErrorKind::InvalidInput,
            "must not overlap",
        );
    }
    Ok(())
}

fn a_matrix_without_a_layout_must_fill_its_buffer() -> Outcome {
    const KIND: ErrorKind = ErrorKind::InvalidInput;
    let mut buffer = Device::new(0)?.create_stream()?.zeros::<f32>(12)?;
    for (rows, columns, words) in [
        (3, 2, "12 elements as a matrix of [3, 2]: it has only 6"),
        (1, 11, "it has only 11"),
        (0, 12, "it has only 0"),
        (4, 4, "it spans 16"),
    ] {
        refused(Matrix::row_major(&buffer, rows, columns), KIND, words);
        refused(Matrix::column_major(&buffer, rows, columns), KIND, words);
        refused(
            MatrixMut::row_major(&mut buffer, rows, columns),
            KIND,
            words,
        );
        refused(
            MatrixMut::column_major(&mut buffer, rows, columns),
            KIND,
            words,
        );
    }
    let part = Layout::row_major(3, 2);
    assert_eq!(Matrix::new(&buffer, part)?.layout(), part);
    assert_eq!(Matrix::row_major(buffer.slice(..6)?, 3, 2)?.layout(), part);
    Ok(())
}

fn a_bias_across_the_storage_order_is_refused_even_for_a_square_target() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let zeros = stream.zeros::<f32>(4)?;
    let factor = Matrix::row_major(&zeros, 2, 2)?;
    let bias = stream.upload(&[1.0f32, 2.0])?;
    let mut y = stream.upload(&[7.0f32; 8])?;
    let plain = MatmulOptions::default;
    for count in [1, 2] {
        let by_rows = Layout::row_major(2, 2).batch(count, 4);
        for (layout, options, words) in [
            (
                by_rows.transposed(),
                plain().bias(&bias),
                "use `column_bias`",
            ),
            (by_rows, plain().column_bias(&bias), "use `bias`"),
        ] {
            let target = MatrixMut::new(&mut y, layout)?;
            let outcome = matmul_with(target, factor, factor, options, &stream);
            refused(outcome, ErrorKind::InvalidInput, words);
        }
    }
    assert_eq!(stream.download(&y)?, [7.0; 8]);
    Ok(())
}

fn wrong_shapes_are_both_named_and_change_nothing() -> Outcome {
    let stream = Device::new(0)?.create_stream()?;
    let (x, mut y, of) = (
        stream.upload(&[1.0f32; 64])?,
        stream.upload(&[7.0f32; 64])?,
        Layout::row_major,
    );
    let mut multiply = |[a, b, c]: [Layout; 3], options| {
        matmul_with(
            MatrixMut::new(&mut y, c)?,
            Matrix::new(&x, a)?,
            Matrix::new(&x, b)?,
            options,
            &stream,
        )
    };
    let (plain, right) = (MatmulOptions::default, [of(2, 3), of(3, 4), of(2, 4)]);
    for (layouts, options, words) in [
        (
            [of(2, 3), of(4, 5), of(2, 5)],
            plain(),
            "multiply [2, 3] by [4, 5]",
        ),
        (
            [of(2, 3), of(3, 4), of(4, 2)],
            plain(),
            "into [4, 2]: the product is [2, 4]",
        ),
        (
            [of(2, 3).batch(2, 6), of(3, 4).batch(3, 12), of(2, 4)],
            plain(),
            "2 x [2, 3] by 3 x [3, 4]",
        ),
        (
            [of(2, 3).batch(2, 6), of(3, 4), of(2, 4)],
            plain(),
            "the product is 2 x [2, 4]",
        ),
        (
            right,
            plain().bias(x.slice(..2)?),
            "each row, and so needs 4 elements, not 2",
        ),
        (
            right,
            plain().scales(x.slice(..1)?, x.slice(..1)?),
            "are for FP8",
        ),
    ] {
        refused(multiply(layouts, options), ErrorKind::InvalidInput, words);
    }
    assert_eq!(stream.download(&y)?, [7.0; 64]);
    Ok(())
}

fn memory_of_another_gpu_is_refused() -> Outcome {
    let (near, far) = (
        Device::new(0)?.create_stream()?,
        Device::new(1)?.create_stream()?,
    );
    let (x, mut y) = (far.zeros::<f32>(1)?, near.zeros::<f32>(1)?);
    let x = Matrix::row_major(&x, 1, 1)?;
    for stream in [&near, &far] {
        refused(
            matmul(MatrixMut::row_major(&mut y, 1, 1)?, x, x, stream),
            ErrorKind::InvalidInput,
            "copy_peer_async",
        );
    }
    Ok(())
}

fn a_missing_library_says_how_to_install_it() -> Outcome {
    // SAFETY: the simulator's functions match their names.
    unsafe { cuspan_sys::driver::Driver::install(cuspan_sim::resolve) }?;
    let stream = Device::new(0)?.create_stream()?;
    let (x, mut y) = (stream.zeros::<f32>(1)?, stream.zeros::<f32>(1)?);
    let x = Matrix::row_major(&x, 1, 1)?;
    let product = matmul(MatrixMut::row_major(&mut y, 1, 1)?, x, x, &stream);
    assert_fails(
        product,
        ErrorKind::MissingLibrary,
        &["cuBLASLt", "pip install nvidia-cublas"],
    );
    Ok(())
}
