use std::ptr::null_mut;

use super::assert_close;
use crate::cuda::{CUresult, Memory, Module, arg, enter};
use crate::harness::{Outcome, anywhere};

const SOURCE: &str = include_str!("source/classics.cu");

tests! {
    a_reduction_gives_the_sum: anywhere(),
    a_tiled_product_gives_the_matrix: anywhere(),
    a_histogram_counts_every_byte: anywhere(),
}

fn noise(count: usize, seed: usize) -> impl Iterator<Item = u8> {
    (0..count).map(move |index| (((index + seed) * 2_654_435_761) >> 13) as u8)
}

fn a_reduction_gives_the_sum() -> Outcome {
    enter(0)?;
    let values: Vec<f32> = noise(100_003, 1)
        .map(|byte| f32::from(byte) / 7.0)
        .collect();
    let (input, total) = (Memory::from(&values)?, Memory::from(&[0f32])?);
    let arguments = [arg(&input.0), arg(&100_003u32), arg(&total.0)];
    let code = Module::build(SOURCE)?.try_launch(
        "sum",
        ([20, 1, 1], [256, 1, 1], 1024),
        null_mut(),
        &arguments,
    )?;
    assert_eq!(code, CUresult::CUDA_SUCCESS);
    assert_close(
        &total.values(1)?,
        &[values.into_iter().map(f64::from).sum()],
    );
    Ok(())
}

fn a_tiled_product_gives_the_matrix() -> Outcome {
    const N: usize = 50;
    enter(0)?;
    let [a, b] = [1, 9000].map(|seed| {
        noise(N * N, seed)
            .map(|byte| f32::from(byte) / 99.0)
            .collect::<Vec<_>>()
    });
    let (left, right, out) = (
        Memory::from(&a)?,
        Memory::from(&b)?,
        Memory::new(4 * N * N)?,
    );
    let arguments = [arg(&left.0), arg(&right.0), arg(&out.0), arg(&(N as i32))];
    let code = Module::build(SOURCE)?.try_launch(
        "product",
        ([4, 4, 1], [16, 16, 1], 0),
        null_mut(),
        &arguments,
    )?;
    assert_eq!(code, CUresult::CUDA_SUCCESS);
    let cell = |at: usize| {
        (0..N)
            .map(|k| f64::from(a[at / N * N + k]) * f64::from(b[k * N + at % N]))
            .sum()
    };
    assert_close(
        &out.values(N * N)?,
        &(0..N * N).map(cell).collect::<Vec<_>>(),
    );
    Ok(())
}

fn a_histogram_counts_every_byte() -> Outcome {
    enter(0)?;
    let bytes: Vec<u8> = noise(70_001, 5).collect();
    let (input, bins) = (Memory::from(&bytes)?, Memory::from(&[0u32; 256])?);
    Module::build(SOURCE)?.launch(
        "histogram",
        7,
        256,
        null_mut(),
        &[arg(&input.0), arg(&70_001u32), arg(&bins.0)],
    )?;
    let mut wanted = [0u32; 256];
    bytes
        .iter()
        .for_each(|byte| wanted[usize::from(*byte)] += 1);
    assert_eq!(bins.values::<u32>(256)?, wanted);
    Ok(())
}
