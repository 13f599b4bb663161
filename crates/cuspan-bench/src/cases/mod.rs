//! The cases, and what each must reach.

mod busy;
mod capture;
mod columns;
mod compile;
mod declared;
mod engine;
mod exchange;
mod fill;
mod graph;
mod launch;
mod matmul;
pub mod nccl;
mod ordering;
mod paged;
mod peer;
mod pipeline;
mod readback;
mod replay;
mod step;
mod swap;
pub mod sweep;
mod team;
mod temporaries;
mod threads;
mod transfer;
mod views;

use std::time::Duration;

use anyhow::Result;

use crate::duel::Duel;
use crate::report::Target::{
    self, AtMost, AtMostRaw, AtMostRawMemory, FasterThan, FasterThanCudarc,
    FasterThanCudarcAndAtMost, FasterThanRaw, Figure,
};
use crate::rig::Rig;
use crate::sizes::Sizes;
use crate::timing::Medians;
use columns::Matrix;
pub use launch::BATCH;
use step::Job;

const MIB: usize = 1 << 20;
const SWAP: &[&str] = &["cuspan", "link", "raw"];

pub type Case = (String, Target, Run);

type OnGpu = Box<dyn Fn(&Rig) -> Result<Medians>>;

/// What a case runs on.
pub enum Run {
    OnGpu(OnGpu),
    /// In a process of its own, whose driver is the stand-in.
    OnStandIn(fn() -> Result<Medians>),
    /// In two processes of its own, which are the ranks of a communicator.
    AllReduce {
        is_checked: bool,
    },
}

fn case(
    name: impl Into<String>,
    target: Target,
    run: impl Fn(&Rig) -> Result<Medians> + 'static,
) -> Case {
    (name.into(), target, Run::OnGpu(Box::new(run)))
}

/// A case of two contenders, whose rounds end after `limit`.
fn duel_case(
    name: impl Into<String>,
    target: Target,
    limit: Duration,
    run: impl Fn(&Duel<'_>) -> Result<Medians> + 'static,
) -> Case {
    case(name, target, move |rig| run(&Duel::new(rig, limit)?))
}

/// The cases with many ranges, many buffers, or sizes that vary. The sweep runs them at other sizes.
fn irregular() -> Vec<Case> {
    const LIMIT: Duration = Duration::from_millis(1500);
    const VARIED: Sizes = Sizes::Varied(64 * MIB);
    let case = |name: &str, target: Target, run: fn(&Duel<'_>) -> Result<Medians>| {
        duel_case(name, target, LIMIT, run)
    };
    vec![
        case("paged_step", AtMost(1.05, paged::CONTENDERS), |duel| {
            paged::step(duel, paged::LAYERS, paged::BLOCKS)
        }),
        case("column_blocks", AtMostRaw(1.5), |duel| {
            columns::eager(duel, Matrix::USUAL)
        }),
        case("column_graph", Figure, |duel| {
            columns::replay(duel, Matrix::USUAL)
        }),
        case("column_capture", Figure, |duel| {
            columns::capture(duel, Matrix::USUAL, false)
        }),
        case("capture_busy", AtMost(1.2, busy::CONTENDERS), |duel| {
            busy::capture(duel, busy::TEMPORARIES, None)
        }),
        case(
            "download_async",
            AtMost(1.2, readback::CONTENDERS),
            |duel| readback::awaited(duel, VARIED),
        ),
        case("temp_varied", AtMostRaw(0.95), |duel| {
            Ok(temporaries::on_new_pools(duel, VARIED)?.seconds)
        }),
        case("temp_varied_memory", AtMostRawMemory(2.0), |duel| {
            Ok(temporaries::on_new_pools(duel, VARIED)?.reserved_bytes)
        }),
        case("launch_views", AtMostRaw(1.5), |duel| {
            views::thirty_two(duel, views::BUFFER_LEN)
        }),
        case("fill_wide", AtMostRaw(1.1), |duel| {
            fill::doubles(duel, Sizes::Same(16 * MIB))
        }),
        case("replay_buffers", AtMostRaw(2.0), |duel| {
            replay::after_sync(duel, 1000)
        }),
    ]
}

/// The cases of `graphed`.
fn steps() -> Vec<Case> {
    let against_raw = |name: &str, target: Target, job: Job| {
        case(name, target, move |rig| step::against_raw(rig, job))
    };
    let mut cases = vec![
        against_raw(
            "step_host",
            FasterThanRaw(8.0),
            Job {
                times_host: true,
                ..Job::CHAIN
            },
        ),
        case(
            "step_chain",
            FasterThan(2.5, step::WITH_CAPTURES),
            step::chain,
        ),
        against_raw(
            "step_wide",
            FasterThanRaw(4.5),
            Job {
                chains: 4,
                ..Job::CHAIN
            },
        ),
        against_raw(
            "step_shapes",
            FasterThanRaw(1.5),
            Job {
                has_new_shapes: true,
                ..Job::CHAIN
            },
        ),
        case("step_products", FasterThanRaw(1.8), matmul::step),
        case("step_streams", FasterThanRaw(4.0), exchange::run),
        against_raw(
            "step_novel",
            AtMostRaw(1.10),
            Job {
                is_novel: true,
                ..Job::CHAIN
            },
        ),
        case("step_long", AtMostRaw(1.01), step::long),
    ];
    for launches in [2, 3, 5, 20, 1000, 10_000] {
        let run = move |rig: &Rig| step::against_eager(rig, launches);
        cases.push(case(
            format!("step_of_{launches}"),
            AtMost(1.0, step::WITH_EAGER),
            run,
        ));
    }
    cases
}

fn transfer_target(bytes: usize) -> Target {
    // At this size the driver reaches only a quarter of what the link carries.
    AtMostRaw(if bytes == 4 * MIB { 0.67 } else { 1.10 })
}

pub fn all() -> Vec<Case> {
    let sizes = (2..=30).step_by(4).map(|power| 1usize << power);
    let mut cases = steps();
    cases.extend([
        case("launch", AtMostRaw(1.05), |rig| launch::launch(rig, true)),
        case("launch_no_context", AtMostRaw(1.05), |rig| {
            launch::launch(rig, false)
        }),
        case("typed_launch", AtMostRaw(1.05), declared::launch),
        case("temp_launch", AtMostRaw(0.90), launch::temp_launch),
        case("alloc_drop", AtMostRaw(0.25), launch::alloc_drop),
        case("threads_temp", AtMostRaw(0.25), threads::temp),
        case("realloc", FasterThanCudarc(30.0), launch::realloc),
        case("upload", FasterThanCudarc(4.0), |rig| {
            transfer::upload(rig, 256 * MIB)
        }),
        case("download", FasterThanCudarc(2.5), |rig| {
            transfer::download(rig, 256 * MIB)
        }),
        case(
            "download_new",
            FasterThanCudarc(8.0),
            transfer::download_new,
        ),
        case("pinned", AtMostRaw(1.03), transfer::pinned),
    ]);
    cases.extend(sizes.clone().map(|n| {
        case(format!("upload_{n}"), transfer_target(n), move |rig| {
            transfer::upload(rig, n)
        })
    }));
    cases.extend(sizes.map(|n| {
        case(format!("download_{n}"), transfer_target(n), move |rig| {
            transfer::download(rig, n)
        })
    }));
    cases.extend(irregular());
    cases.extend([
        case("pipeline", AtMostRaw(1.05), pipeline::run),
        case("stages", AtMostRaw(1.05), ordering::stages),
        case("readers", AtMostRaw(2.0), ordering::readers),
        case("await_step", AtMostRaw(1.15), ordering::await_step),
        case("graph", AtMostRaw(1.05), graph::serial),
        case(
            "graph_wide",
            AtMost(1.10, &["cuspan", "by_hand", "raw"]),
            graph::wide,
        ),
        case("graph_narrow", FasterThanRaw(10.0), graph::narrow),
        case("graph_chain", AtMostRaw(1.02), |rig| {
            graph::chain(rig, false)
        }),
        case(
            "graph_dependent",
            AtMost(1.02, &["cuspan", "raw", "plain"]),
            |rig| graph::chain(rig, true),
        ),
        case("graph_while", FasterThanRaw(2.0), graph::while_loop),
        case("capture", AtMostRaw(1.3), |rig| {
            capture::capture(rig, false)
        }),
        case("capture_parallel", AtMostRaw(1.3), |rig| {
            capture::capture(rig, true)
        }),
        case("graph_change", AtMostRaw(3.0), |rig| {
            capture::change(rig, true)
        }),
        case("graph_change_distinct", AtMostRaw(3.0), |rig| {
            capture::change(rig, false)
        }),
        case("cached_build", FasterThanRaw(10.0), compile::run),
        case("embedded_load", AtMostRaw(1.10), declared::embedded_load),
        case("peer_direct", AtMostRaw(1.03), peer::direct),
        case("peer_staged", Figure, |rig| peer::staged(rig, false)),
        case("peer_staged_duplex", AtMostRaw(1.10), |rig| {
            peer::staged(rig, true)
        }),
        case("team_small", FasterThan(3.0, team::CONTENDERS), |rig| {
            team::small(rig, false)
        }),
        case("team_eager", AtMost(1.10, team::CONTENDERS), |rig| {
            team::small(rig, true)
        }),
        case("team_large", AtMost(1.10, team::CONTENDERS), team::large),
        case("small_copies", FasterThanRaw(100.0), |rig| {
            peer::small_copies(rig, false)
        }),
        case("small_copies_planned", FasterThanRaw(500.0), |rig| {
            peer::small_copies(rig, true)
        }),
        case("swap_in", AtMost(2.0, SWAP), |rig| {
            swap::scattered(rig, true, false)
        }),
        case("swap_out", AtMost(2.0, SWAP), |rig| {
            swap::scattered(rig, false, false)
        }),
        case("swap_in_planned", AtMost(1.25, SWAP), |rig| {
            swap::scattered(rig, true, true)
        }),
        case("swap_out_planned", AtMost(1.25, SWAP), |rig| {
            swap::scattered(rig, false, true)
        }),
        case(
            "swap_beside",
            AtMost(1.15, &["cuspan", "alone"]),
            swap::beside,
        ),
        case(
            "load_file",
            FasterThanCudarcAndAtMost(4.0, 1.15, &["cuspan", "upload", "cudarc"]),
            engine::load_file,
        ),
        case(
            "upload_threads",
            AtMost(1.15, &["cuspan", "one_thread"]),
            engine::upload_threads,
        ),
        case(
            "small_beside_large",
            AtMost(0.1, &["cuspan", "large"]),
            engine::small_beside_large,
        ),
        case("grow", AtMostRaw(1.2), engine::grow),
        case("matmul_small", AtMostRaw(1.10), matmul::small),
        case("matmul_large", AtMostRaw(1.02), matmul::large),
        case(
            "bridge_upload",
            FasterThan(4.0, &["cuspan", "cudarc"]),
            transfer::bridge_upload,
        ),
        (
            "nccl_unchecked".into(),
            AtMost(1.15, nccl::CONTENDERS),
            Run::AllReduce { is_checked: false },
        ),
        (
            "nccl_checked".into(),
            AtMost(2.0, nccl::CONTENDERS),
            Run::AllReduce { is_checked: true },
        ),
        (
            "eight_gpus_launch".into(),
            AtMostRaw(1.10),
            Run::OnStandIn(threads::eight_gpus_launch),
        ),
        (
            "eight_gpus_temp".into(),
            AtMostRaw(1.10),
            Run::OnStandIn(threads::eight_gpus_temp),
        ),
        (
            "eight_gpus_replay".into(),
            AtMost(1.3, &["cuspan", "one_thread"]),
            Run::OnStandIn(threads::eight_gpus_replay),
        ),
    ]);
    cases
}
