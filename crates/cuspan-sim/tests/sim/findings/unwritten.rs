//! Reads of GPU memory that nothing has written.

use std::ptr::null_mut;

use cuspan_sim::FindingKind::Uninitialised;

use crate::cuda::{Memory, Module, arg, enter, fill, found, read, sync, words};
use crate::harness::{Outcome, sim};

tests! {
    a_kernel_may_read_only_the_part_that_was_written: sim("nvlink:1"),
    a_kernel_writes_only_the_bytes_that_it_stores_to: sim("nvlink:1"),
    a_block_that_was_used_before_is_unwritten_again: sim("nvlink:1"),
    copies_pass_the_state_along: sim("nvlink:2"),
    a_memcpy_in_a_kernel_passes_the_state_along: sim("nvlink:1"),
}

/// Reads `count` words.
fn double(source: u64, count: u32) -> Outcome {
    let target = Memory::new(4 * count as usize)?;
    let arguments = [arg(&target.0), arg(&source)];
    words()?.launch("twice", 1, count, null_mut(), &arguments)?;
    sync()
}

fn a_kernel_may_read_only_the_part_that_was_written() -> Outcome {
    enter(0)?;
    let memory = Memory::new(64)?;
    fill(null_mut(), memory.0, 1, 10)?;
    double(memory.0, 10)?;
    assert_eq!(cuspan_sim::take_findings(), []);
    double(memory.0, 16)?;
    let words = ["\"twice\"", "thread [10, 0, 0]", "bytes 40..44", "test.cu("];
    found(Uninitialised, &words);
    Ok(())
}

fn a_kernel_writes_only_the_bytes_that_it_stores_to() -> Outcome {
    enter(0)?;
    let memory = Memory::new(64)?;
    let put_in_every_other = |at: u64| {
        let arguments = [arg(&at), arg(&2), arg(&7)];
        words()?.launch("put", 1, 8, null_mut(), &arguments)
    };
    put_in_every_other(memory.0)?;
    memory.values::<u32>(16)?;
    found(Uninitialised, &["downloads", "bytes 4..8"]);
    put_in_every_other(memory.0 + 4)?;
    assert_eq!(memory.values::<u32>(16)?, [7; 16]);
    Ok(())
}

fn a_block_that_was_used_before_is_unwritten_again() -> Outcome {
    enter(0)?;
    let first = get!(cuMemAllocAsync_v11020(64, null_mut()))?;
    fill(null_mut(), first, 5, 16)?;
    call!(cuMemFreeAsync_v11020(first, null_mut()))?;
    let second = Memory(get!(cuMemAllocAsync_v11020(64, null_mut()))?);
    assert_eq!(second.0, first);
    double(second.0, 16)?;
    found(Uninitialised, &["bytes 0..4"]);
    Ok(())
}

fn copies_pass_the_state_along() -> Outcome {
    let there = enter(1)?;
    let far = Memory::zeros(64)?;
    let here = enter(0)?;
    let source = Memory::new(64)?;
    let near = Memory::zeros(64)?;
    fill(null_mut(), source.0, 1, 8)?;
    call!(cuMemcpyDtoDAsync_v3020(near.0, source.0, 64, null_mut()))?;
    call!(cuMemcpyPeerAsync_v4000(
        far.0,
        there,
        near.0,
        here,
        64,
        null_mut()
    ))?;
    sync()?;
    enter(1)?;
    assert_eq!(read::<u32>(null_mut(), far.0, 8)?, [1; 8]);
    assert_eq!(cuspan_sim::take_findings(), []);
    read::<u32>(null_mut(), far.0, 16)?;
    found(Uninitialised, &["downloads", "bytes 32..64"]);
    Ok(())
}

fn a_memcpy_in_a_kernel_passes_the_state_along() -> Outcome {
    enter(0)?;
    let module = Module::build(
        "extern \"C\" __global__ void move(int* to, const int* from, int bytes) { memcpy(to, from, bytes); }",
    )?;
    let source = Memory::new(64)?;
    let target = Memory::zeros(64)?;
    fill(null_mut(), source.0, 1, 8)?;
    let arguments = [arg(&target.0), arg(&source.0), arg(&64)];
    module.launch("move", 1, 1, null_mut(), &arguments)?;
    assert_eq!(target.values::<u32>(8)?, [1; 8]);
    assert_eq!(cuspan_sim::take_findings(), []);
    target.values::<u32>(16)?;
    found(Uninitialised, &["downloads", "bytes 32..64"]);
    Ok(())
}
