//! Cooperative groups, `cuda::std` and the rarer maths functions. Their kernels check themselves.

use std::ptr::null_mut;

use cuspan_sim::FindingKind;

use super::build_with_headers;
use crate::cuda::{Memory, Module, arg, enter, found, sync};
use crate::harness::{Outcome, anywhere, sim};

const GROUPS: &str = include_str!("source/groups.cu");
const STANDARD: &str = include_str!("source/standard.cu");
const MATHS: &str = include_str!("source/maths.cu");

tests! {
    groups_have_their_ranks_and_exchange_values: anywhere(),
    the_standard_library_gives_the_standard_results: anywhere(),
    the_rarer_maths_functions_hit_known_values: anywhere(),
    an_access_inside_a_header_is_checked_and_has_the_callers_line: sim("nvlink:1").faults(),
    a_tile_of_warps_that_can_never_meet_is_a_fault: sim("nvlink:1").faults(),
}

/// Runs `kernels`, each of which counts for every line how often its check held and how often it failed.
fn assert_checks_hold(source: &str, kernels: &[(&str, u32, u32)]) -> Outcome {
    enter(0)?;
    let lines: Vec<&str> = source.lines().collect();
    let (module, counts) = (
        build_with_headers(source)?,
        Memory::from(&vec![[0u32; 2]; lines.len()])?,
    );
    for (name, blocks, threads) in kernels {
        let zeros = Memory::from(&[0u64; 64])?;
        module.launch(
            name,
            *blocks,
            *threads,
            null_mut(),
            &[arg(&counts.0), arg(&zeros.0)],
        )?;
        sync()?;
    }
    let counted = lines.iter().zip(counts.values::<[u32; 2]>(lines.len())?);
    let is_wrong = |(line, [failed, held]): &(&&str, [u32; 2])| {
        *failed > 0 || (line.contains("  CHECK(") && *held == 0)
    };
    let wrong: Vec<_> = counted.filter(is_wrong).collect();
    assert!(wrong.is_empty(), "these failed or never ran: {wrong:#?}");
    Ok(())
}

fn groups_have_their_ranks_and_exchange_values() -> Outcome {
    assert_checks_hold(
        GROUPS,
        &[
            ("tiles", 2, 128),
            ("large_tiles", 2, 256),
            ("coalesced", 1, 64),
            ("copies", 3, 96),
        ],
    )
}

fn the_standard_library_gives_the_standard_results() -> Outcome {
    assert_checks_hold(
        STANDARD,
        &[("containers", 1, 1), ("numbers", 1, 1), ("atomics", 1, 64)],
    )
}

fn the_rarer_maths_functions_hit_known_values() -> Outcome {
    assert_checks_hold(MATHS, &[("maths", 1, 1)])
}

fn an_access_inside_a_header_is_checked_and_has_the_callers_line() -> Outcome {
    // Each reaches past `all`, which has 8 bytes. A fault ruins the process, so each runs in a child.
    let statements = [
        "atomicAdd((half*)all + 4, half(1))",
        "atomicAdd((half2*)all, ((half2*)all)[2])",
        "((half2*)all)[2] = atomicAdd((half2*)all, half2(1, 1))",
        "all[0] = __hadd(((half*)all)[0], ((half*)all)[4])",
        "((__nv_fp8_e4m3*)all)[8] = __nv_fp8_e4m3(1.0f)",
        "cuda::atomic_ref<int>(all[2]).load()",
        "cuda::std::fill(all, all + 3, 1)",
        "cooperative_groups::memcpy_async(cooperative_groups::this_thread_block(), all, all + 1, 8)",
    ];
    let Some(role) = crate::harness::role() else {
        for (at, statement) in statements.iter().enumerate() {
            let output = crate::harness::child(&at.to_string()).output()?;
            assert!(
                output.status.success(),
                "{statement}: {}",
                String::from_utf8_lossy(&output.stderr)
            );
        }
        return Ok(());
    };
    enter(0)?;
    let headers = [
        "cuda_fp8.h",
        "cuda/atomic",
        "cuda/std/algorithm",
        "cooperative_groups/memcpy_async.h",
    ];
    let source: String = headers.map(|name| format!("#include <{name}>\n")).concat()
        + &format!(
            "extern \"C\" __global__ void k(int* all) {{ {}; }}",
            statements[role.parse::<usize>()?]
        );
    let all = Memory::from(&[0, 0])?;
    Module::build(&source)?.launch("k", 1, 1, null_mut(), &[arg(&all.0)])?;
    assert!(sync().is_err());
    found(FindingKind::OutOfBounds, &["test.cu(5)"]);
    Ok(())
}

fn a_tile_of_warps_that_can_never_meet_is_a_fault() -> Outcome {
    enter(0)?;
    let source = "#include <cooperative_groups.h>\nusing namespace cooperative_groups;
        extern \"C\" __global__ void k() { threadIdx.x < 32 ? tiled_partition<64>(this_thread_block()).sync() : __syncthreads(); }";
    Module::build(source)?.launch("k", 1, 64, null_mut(), &[])?;
    assert!(sync().is_err());
    found(FindingKind::KernelFault, &["never come"]);
    Ok(())
}
