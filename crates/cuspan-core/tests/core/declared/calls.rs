//! What a call checks, and what follows from its buffers.

use cuspan_core::half::bf16;
use cuspan_core::{Device, ErrorKind, LaunchConfig, Result, Stream};

use crate::fixture::refused;
use crate::harness::{Outcome, anywhere, sim};

tests! {
    a_length_and_the_grid_follow_from_the_buffers: anywhere(),
    a_template_runs_for_each_of_its_types_and_returns_its_output: anywhere(),
    a_length_is_solved_for_and_must_fit_its_parameter: anywhere(),
    sizes_that_follow_from_nothing_are_passed_and_never_wrap: anywhere(),
    blocks_shared_memory_and_a_callers_config_are_used: anywhere(),
    alignments_and_requirements_are_checked: anywhere(),
    an_output_of_an_empty_grid_is_zeros: anywhere(),
    declared_calls_run_in_graphed_and_in_captures: anywhere(),
    the_simulator_holds_a_kernel_to_its_declared_length: sim("nvlink:1"),
}

#[cuspan_core::kernels("tests/core/declared/calls.cu")]
// SAFETY: each stays within its lengths and fills its outputs, but `overrun`, which runs only on the simulator.
unsafe mod gpu {
    #[threads(n)]
    fn scale(#[len(n)] x: &[f32], #[len(n)] y: &mut [f32], by: f32, n: usize);

    #[name("scale")]
    #[threads(n)]
    fn scale_first(#[min_len(n)] x: &[f32], #[min_len(n)] y: &mut [f32], by: f32, n: usize);

    #[name("scale")]
    #[threads(n)]
    fn overrun(#[min_len(n - 1)] x: &[f32], #[len(n)] y: Out<f32>, by: f32, n: usize);

    #[grid(rows)]
    #[block(32)]
    fn weigh<T: f32 + bf16>(
        #[len(rows * len)] y: Out<T>,
        #[len(rows * len)] x: &[f32],
        #[len(len)] weights: &[T],
        len: u32,
    );

    #[threads(rows)]
    fn differences(
        #[len(rows + 1)] offsets: &[i32],
        #[len(rows)] lengths: Out<i32>,
        #[len(rows)] firsts: Out<i32>,
        rows: u8,
    );

    #[threads(width, height)]
    fn transpose(
        #[len(width * height)] from: &[i32],
        #[len(height * width)] to: Out<i32>,
        width: i32,
        height: i32,
    );

    #[grid(1)]
    #[block(n)]
    #[shared_memory(n * size_of::<i32>())]
    fn reverse(#[len(n)] values: &mut [i32]);

    #[threads(n / 4)]
    #[block(64)]
    #[requires(n % 4 == 0)]
    fn sum_fours(
        #[len(n)]
        #[aligned(16)]
        fours: &[f32],
        #[len(n / 4)] sums: Out<f32>,
        n: u32,
    );

    fn count(#[len(1)] counter: &mut [u32]);

    #[name("count")]
    #[grid(_blocks)]
    #[block(2)]
    fn count_pairs(#[len(1)] counter: &mut [u32]);

    /// # Safety
    /// The index must lie within the table.
    #[grid(1)]
    #[block(1)]
    unsafe fn pick(table: &[i32], #[len(1)] index: &[u32], #[len(1)] out: Out<i32>);

    #[name("pick")]
    #[grid(0)]
    #[block(1)]
    fn never_pick(#[len(_any)] table: &[i32], #[len(1)] index: &[u32], #[len(64)] out: Out<i32>);
}

const INVALID: ErrorKind = ErrorKind::InvalidInput;

fn load() -> Result<(Stream, gpu::Kernels)> {
    let device = Device::new(0)?;
    Ok((device.create_stream()?, gpu::Kernels::load(device)?))
}

fn a_length_and_the_grid_follow_from_the_buffers() -> Outcome {
    let (stream, kernels) = load()?;
    let x = stream.upload(&[1.5; 1000])?;
    let mut y = stream.zeros(1000)?;
    kernels.scale(&stream, &x, &mut y, 2.0)?;
    kernels.scale(&stream, x.slice(..1)?, y.slice_mut(999..)?, 4.0)?;
    kernels.scale(&stream, x.slice(..0)?, y.slice_mut(..0)?, 8.0)?;
    kernels.scale_first(&stream, &x, &mut y, 6.0, 1)?;
    let found = stream.download(&y)?;
    assert_eq!(
        [found[0], found[1], found[998], found[999]],
        [9.0, 3.0, 3.0, 6.0]
    );

    let short = kernels
        .scale(&stream, &x, y.slice_mut(1..)?, 2.0)
        .unwrap_err();
    assert_eq!(
        short.to_string(),
        "kernel \"scale\" needs 1000 elements (`n`) in `y`, but got 999, where n = 1000"
    );
    refused(
        kernels.scale(&stream, x.slice(1..)?, &mut y, 2.0),
        INVALID,
        "needs 999 elements",
    );
    refused(
        kernels.scale_first(&stream, &x, &mut y, 2.0, 1001),
        INVALID,
        "at least 1001 elements",
    );
    Ok(())
}

fn a_template_runs_for_each_of_its_types_and_returns_its_output() -> Outcome {
    fn weighed<T: gpu::F32OrBf16>(x: &[f32], weights: &[T]) -> Result<Vec<T>> {
        let (stream, kernels) = load()?;
        stream.download(&kernels.weigh(&stream, &stream.upload(x)?, &stream.upload(weights)?)?)
    }
    let x = [1.0, 2.0, 3.0, 4.0];
    assert_eq!(weighed(&x, &[2.0f32, 0.5])?, [2.0, 1.0, 6.0, 2.0]);
    assert_eq!(
        weighed(&x, &[bf16::NEG_ONE])?,
        x.map(|it| bf16::from_f32(-it))
    );
    assert!(weighed::<f32>(&[], &[])?.is_empty());
    refused(
        weighed(&x, &[1f32; 3]),
        INVALID,
        "needs 3 elements (`rows * len`) in `x`, but got 4, where len = 3, rows = 1",
    );
    refused(weighed::<f32>(&x, &[]), INVALID, "needs 0 elements");
    Ok(())
}

fn a_length_is_solved_for_and_must_fit_its_parameter() -> Outcome {
    let (stream, kernels) = load()?;
    let (lengths, firsts) = kernels.differences(&stream, &stream.upload(&[0, 2, 7])?)?;
    assert_eq!(stream.download(&lengths)?, [2, 5]);
    assert_eq!(stream.download(&firsts)?, [0, 2]);
    refused(
        kernels.differences(&stream, &stream.zeros(0)?),
        INVALID,
        "needs 1 elements (`rows + 1`)",
    );
    refused(
        kernels.differences(&stream, &stream.zeros(257)?),
        INVALID,
        "takes `rows` as u8, which is too small, where rows = 256",
    );
    Ok(())
}

fn sizes_that_follow_from_nothing_are_passed_and_never_wrap() -> Outcome {
    let (stream, kernels) = load()?;
    let from = stream.upload(&[1, 2, 3, 4, 5, 6])?;
    assert_eq!(
        stream.download(&kernels.transpose(&stream, &from, 3, 2)?)?,
        [1, 4, 2, 5, 3, 6]
    );
    refused(
        kernels.transpose(&stream, &from, -3, -2),
        INVALID,
        "cannot compute `width * height`",
    );
    refused(
        kernels.overrun(&stream, &stream.zeros(1)?, 1.0, 0),
        INVALID,
        "cannot compute `n - 1`",
    );

    let mut counter = stream.zeros(1)?;
    kernels.count_pairs(&stream, &mut counter, 5)?;
    refused(
        kernels.count_pairs(&stream, &mut counter, (1 << 32) + 1),
        INVALID,
        "a grid of at most",
    );
    assert_eq!(stream.download(&counter)?, [10]);
    Ok(())
}

fn blocks_shared_memory_and_a_callers_config_are_used() -> Outcome {
    let (stream, kernels) = load()?;
    let mut values = stream.upload(&[1, 2, 3])?;
    kernels.reverse(&stream, &mut values)?;
    refused(
        kernels.reverse(&stream, &mut stream.zeros(2000)?),
        INVALID,
        "takes blocks of",
    );

    let mut index = stream.zeros(1)?;
    kernels.count(&stream, LaunchConfig::new(2, 1).dependent(true), &mut index)?;
    // SAFETY: the index is 2.
    let picked = unsafe { kernels.pick(&stream, &values, &index) }?;
    assert_eq!(stream.download(&picked)?, [1]);
    Ok(())
}

fn alignments_and_requirements_are_checked() -> Outcome {
    let (stream, kernels) = load()?;
    let x = stream.upload(&[1.0; 400])?;
    assert_eq!(
        stream.download(&kernels.sum_fours(&stream, x.slice(4..)?)?)?,
        [4.0; 99]
    );
    refused(
        kernels.sum_fours(&stream, x.slice(1..5)?),
        INVALID,
        "`fours` to be aligned to 16 bytes",
    );
    refused(
        kernels.sum_fours(&stream, x.slice(..6)?),
        INVALID,
        "requires `n % 4 == 0`, where n = 6",
    );
    Ok(())
}

fn an_output_of_an_empty_grid_is_zeros() -> Outcome {
    let (stream, kernels) = load()?;
    let index = stream.zeros(1)?;
    let table = stream.zeros(0)?;
    drop(stream.upload(&[7i32; 64])?);
    assert_eq!(
        stream.download(&kernels.never_pick(&stream, &table, &index)?)?,
        [0; 64]
    );
    Ok(())
}

fn declared_calls_run_in_graphed_and_in_captures() -> Outcome {
    let (stream, kernels) = load()?;
    let twos = stream.upload(&[2.0f32])?;
    let step = |len: usize| {
        let mut x = stream.upload(&vec![1.0; len])?;
        for _ in 0..4 {
            x = kernels.weigh(&stream, &x, &twos)?;
        }
        Ok(x)
    };
    for len in 1..6 {
        assert_eq!(
            stream.download(&stream.graphed(|| step(len))?)?,
            vec![16.0; len]
        );
    }
    let (graph, result) = stream.create_graph_builder().capture(|| step(2))?;
    stream.launch_graph(&graph)?;
    assert_eq!(stream.download(&result)?, [16.0; 2]);
    Ok(())
}

fn the_simulator_holds_a_kernel_to_its_declared_length() -> Outcome {
    let (stream, kernels) = load()?;
    // The buffer is long enough for what the kernel does. Only the declaration is wrong.
    kernels.overrun(&stream, &stream.zeros(8)?, 1.0, 4)?;
    stream.sync()?;
    let findings = cuspan_sim::take_findings();
    assert_eq!(findings.len(), 1, "{findings:?}");
    assert!(
        findings[0]
            .to_string()
            .contains("bytes 12..16 of argument 1"),
        "{}",
        findings[0]
    );
    Ok(())
}
