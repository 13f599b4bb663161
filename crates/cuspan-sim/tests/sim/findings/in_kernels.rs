//! Races within a launch, reads of unset shared memory, and barriers that part of a block reaches.

use std::ptr::null_mut;

use cuspan_sim::FindingKind::{DivergentBarrier, KernelRace, Uninitialised, Unsupported};

use crate::cuda::{Memory, Module, arg, enter, found, sync};
use crate::harness::{Outcome, sim};

const SOURCE: &str = include_str!("in_kernels.cu");

tests! {
    a_race_names_the_kernel_both_threads_both_lines_and_the_array: sim("nvlink:1"),
    only_a_meeting_of_both_threads_orders_them: sim("nvlink:1"),
    a_write_races_with_earlier_reads: sim("nvlink:1"),
    a_barrier_does_not_order_blocks: sim("nvlink:1"),
    an_atomic_orders_only_what_a_fence_has_followed: sim("nvlink:1"),
    accesses_of_different_sizes_race_where_they_overlap: sim("nvlink:1"),
    shared_memory_is_unset_again_in_each_block: sim("nvlink:1"),
    threads_at_different_barriers_are_found: sim("nvlink:1"),
    a_kernel_can_allow_one_kind_for_itself_alone: sim("nvlink:1"),
    the_variable_allows_one_kernel: sim("nvlink:1").env("CUSPAN_SIM_ALLOW", "races:any_thread_may_win"),
    a_mistake_in_the_variable_is_named: sim("nvlink:1").env("CUSPAN_SIM_ALLOW", "race:in_a_warp"),
}

fn run(kernel: &str, blocks: u32, threads: u32) -> Outcome {
    enter(0)?;
    let module = Module::build(SOURCE)?;
    let data = Memory::zeros(1024)?;
    let shape = ([blocks, 1, 1], [threads, 1, 1], 256);
    module.try_launch(kernel, shape, null_mut(), &[arg(&data.0)])?;
    sync()
}

/// How a finding names the line that ends with `comment`.
fn line(comment: &str) -> String {
    let index = SOURCE.lines().position(|line| line.ends_with(comment));
    format!("test.cu({})", index.expect("a line has the comment") + 1)
}

fn a_race_names_the_kernel_both_threads_both_lines_and_the_array() -> Outcome {
    run("in_a_warp", 1, 32)?;
    found(
        KernelRace,
        &[
            "kernel \"in_a_warp\"",
            "thread [5, 0, 0] of block [0, 0, 0] reads",
            "thread [4, 0, 0] of block [0, 0, 0], which writes",
            "bytes 16..20",
            "cells",
            &line("in_a_warp reads"),
            &line("in_a_warp writes"),
        ],
    );
    Ok(())
}

fn only_a_meeting_of_both_threads_orders_them() -> Outcome {
    run("in_a_warp_with_volatile", 1, 32)?;
    found(KernelRace, &["thread [5, 0, 0]", "thread [4, 0, 0]"]);
    run("outside_the_mask", 1, 32)?;
    found(KernelRace, &["thread [16, 0, 0]", "thread [15, 0, 0]"]);
    run("between_warps", 1, 64)?;
    found(KernelRace, &["thread [40, 0, 0]", "thread [3, 0, 0]"]);
    Ok(())
}

fn a_write_races_with_earlier_reads() -> Outcome {
    run("overwrites_what_is_being_read", 1, 64)?;
    found(KernelRace, &["thread [63, 0, 0]", "dynamic shared memory"]);
    Ok(())
}

fn a_barrier_does_not_order_blocks() -> Outcome {
    run("between_blocks", 2, 32)?;
    found(
        KernelRace,
        &[
            "thread [1, 0, 0] of block [1, 0, 0] reads",
            "thread [0, 0, 0] of block [0, 0, 0], which writes",
            "bytes 8..12",
            &line("between_blocks reads"),
            &line("between_blocks writes"),
        ],
    );
    run("overwrites_what_all_blocks_read", 4, 256)?;
    found(
        KernelRace,
        &["block [3, 0, 0] writes", "block [0, 0, 0], which reads"],
    );
    run("zeroes_while_others_add", 1, 32)?;
    assert_eq!(cuspan_sim::take_findings(), []);
    run("zeroes_while_others_add", 2, 32)?;
    found(KernelRace, &["block [1, 0, 0] atomically updates"]);
    Ok(())
}

fn an_atomic_orders_only_what_a_fence_has_followed() -> Outcome {
    for kernel in ["last_block_without_a_fence", "writes_after_its_fence"] {
        run(kernel, 4, 32)?;
        found(KernelRace, &[kernel, "block [3, 0, 0] reads", "bytes 4..8"]);
    }
    Ok(())
}

fn accesses_of_different_sizes_race_where_they_overlap() -> Outcome {
    run("overlaps_by_a_byte", 1, 2)?;
    found(KernelRace, &["bytes 3..4"]);
    Ok(())
}

fn shared_memory_is_unset_again_in_each_block() -> Outcome {
    run("reads_unset_shared", 1, 32)?;
    assert_eq!(cuspan_sim::take_findings(), []);
    run("reads_unset_shared", 2, 32)?;
    let reader = "thread [2, 0, 0] of block [1, 0, 0] reads";
    found(
        Uninitialised,
        &[reader, "totals", &line("reads_unset_shared reads")],
    );
    Ok(())
}

fn threads_at_different_barriers_are_found() -> Outcome {
    run("two_barriers", 1, 32)?;
    assert_eq!(cuspan_sim::take_findings(), []);
    run("two_barriers", 1, 64)?;
    found(
        DivergentBarrier,
        &[
            "thread [0, 0, 0]",
            "thread [32, 0, 0]",
            &line("the first barrier"),
            &line("the second barrier"),
        ],
    );
    Ok(())
}

fn a_kernel_can_allow_one_kind_for_itself_alone() -> Outcome {
    run("allows_its_race", 1, 32)?;
    found(Uninitialised, &["unset"]);
    run("any_thread_may_win", 1, 32)?;
    found(KernelRace, &["any_thread_may_win"]);
    Ok(())
}

fn the_variable_allows_one_kernel() -> Outcome {
    run("any_thread_may_win", 1, 32)?;
    assert_eq!(cuspan_sim::take_findings(), []);
    run("in_a_warp", 1, 32)?;
    found(KernelRace, &["in_a_warp"]);
    Ok(())
}

fn a_mistake_in_the_variable_is_named() -> Outcome {
    run("two_barriers", 1, 32)?;
    found(Unsupported, &["CUSPAN_SIM_ALLOW", "race:in_a_warp"]);
    Ok(())
}
