//! Each way to share memory between threads gives the right answer, and no finding.

use std::ptr::null_mut;

use super::build_with_headers;
use crate::cuda::{Memory, arg, enter};
use crate::harness::{Outcome, anywhere, sim};

/// Of the numbers of all threads in 4 blocks of 128.
const TOTAL: i32 = 4 * (127 * 128 / 2);

tests! {
    barriers_and_groups_order_accesses: anywhere(),
    shuffles_order_accesses: sim("nvlink:1"),
    atomics_with_fences_order_blocks: anywhere(),
    harmless_habits_are_no_races: anywhere(),
}

fn check(kernels: &[&str], wanted: i32) -> Outcome {
    enter(0)?;
    let module = build_with_headers(include_str!("source/ordered.cu"))?;
    for kernel in kernels {
        let data = Memory::zeros(4096)?;
        module.launch(kernel, 4, 128, null_mut(), &[arg(&data.0)])?;
        assert_eq!(data.values::<i32>(1)?, [wanted], "{kernel}");
    }
    Ok(())
}

fn barriers_and_groups_order_accesses() -> Outcome {
    let kernels = [
        "by_barrier",
        "by_counting_barrier",
        "by_syncwarp",
        "by_half_warps",
        "by_block_group",
        "by_tiles",
        "by_a_function",
        "in_types_with_constructors",
    ];
    check(&kernels, TOTAL)?;
    check(&["after_some_have_exited"], 4 * (63 * 64 / 2))
}

/// CUDA does not promise this, so it is not asked of a GPU. Much code that works counts on it.
fn shuffles_order_accesses() -> Outcome {
    check(&["by_shuffles"], TOTAL)
}

fn atomics_with_fences_order_blocks() -> Outcome {
    let kernels = ["last_block_sums", "last_thread_sums", "under_a_lock"];
    check(&kernels, TOTAL)
}

fn harmless_habits_are_no_races() -> Outcome {
    check(&["compare_and_swap"], TOTAL)?;
    check(&["same_value"], 42)?;
    check(&["neighbouring_bytes"], i32::from_le_bytes([3, 4, 5, 6]))
}
