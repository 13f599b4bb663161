//! A search for cliffs: each job at a hundredth, one and ten times its usual size.
//!
//! A case is called `sweep_<job>_<size>`. The size is in bytes, unless the job's name ends in what
//! is counted. A job is `_varied` or `_rising` if its sizes change from call to call, up to that size.

mod allocation;
mod copies;
mod handles;
mod launches;
mod transfers;

use std::time::Duration;

use anyhow::Result;
use cuspan_core::GraphScratch;

use super::columns::{self, Matrix};
use super::{
    Case, MIB, busy, duel_case, fill, matmul, paged, readback, replay, team, temporaries, views,
};
use crate::duel::Duel;
use crate::report::Target::{self, AtMost, AtMostRaw, AtMostRawMemory};
use crate::sizes::Sizes::{self, Rising, Same, Varied};
use crate::timing::Medians;

const KIB: usize = 1 << 10;
const MOST_RATIO: f64 = 1.5;
/// For the rounds of one case.
const LIMIT: Duration = Duration::from_millis(60);
/// A pool that cannot reuse smaller blocks reserves about a hundred times the largest of rising sizes.
const RISING_BYTES: usize = 16 * MIB;

fn around(usual: usize) -> [usize; 3] {
    [usual.div_ceil(100), usual, 10 * usual]
}

/// Adds cases that share a target.
struct Rows<'a> {
    cases: &'a mut Vec<Case>,
    target: Target,
}

impl Rows<'_> {
    /// A case for each size.
    fn add(
        &mut self,
        name: &str,
        sizes: &[usize],
        job: impl Fn(&Duel<'_>, usize) -> Result<Medians> + Copy + 'static,
    ) {
        for &size in sizes {
            let name = format!("sweep_{name}_{size}");
            self.cases
                .push(duel_case(name, self.target, LIMIT, move |duel| {
                    job(duel, size)
                }));
        }
    }

    /// Two cases for each size: one that repeats it, and one that varies below it.
    fn add_both(
        &mut self,
        name: &str,
        sizes: &[usize],
        job: fn(&Duel<'_>, Sizes) -> Result<Medians>,
    ) {
        self.add(name, sizes, move |duel, bytes| job(duel, Same(bytes)));
        self.add(&format!("{name}_varied"), sizes, move |duel, bytes| {
            job(duel, Varied(bytes))
        });
    }
}

pub fn all() -> Vec<Case> {
    let mut cases: Vec<Case> = Vec::new();
    let mut group = |target: Target, add: fn(&mut Rows<'_>)| {
        add(&mut Rows {
            cases: &mut cases,
            target,
        })
    };
    group(AtMostRaw(MOST_RATIO), memory);
    group(AtMostRaw(MOST_RATIO), copying);
    group(AtMostRaw(MOST_RATIO), launching);
    group(AtMostRaw(MOST_RATIO), graphs);
    group(AtMostRawMemory(2.0), reserved_memory);
    group(AtMost(MOST_RATIO, paged::CONTENDERS), |rows| {
        rows.add(
            "paged_step_blocks",
            &around(paged::BLOCKS),
            |duel, blocks| paged::step(duel, paged::LAYERS, blocks),
        );
        rows.add(
            "paged_step_layers",
            &around(paged::LAYERS),
            |duel, layers| paged::step(duel, layers, paged::BLOCKS / 10),
        );
    });
    group(AtMost(MOST_RATIO, busy::CONTENDERS), |rows| {
        let counts = around(busy::TEMPORARIES);
        rows.add("capture_busy_temporaries", &counts, |duel, count| {
            busy::capture(duel, count, None)
        });
        rows.add("capture_busy_shared_temporaries", &counts, |duel, count| {
            busy::capture(duel, count, Some(&GraphScratch::new()))
        });
    });
    group(AtMost(MOST_RATIO, readback::CONTENDERS), |rows| {
        rows.add_both("download_async", &around(64 * MIB), readback::awaited);
    });
    group(AtMost(MOST_RATIO, &["cuspan", "one_shape"]), |rows| {
        rows.add("matmul_shapes", &around(200), matmul::many_shapes);
    });
    cases
}

fn memory(rows: &mut Rows<'_>) {
    rows.add_both("zeros", &around(MIB), allocation::zeros);
    rows.add_both("fill_u8", &around(16 * MIB), fill::bytes);
    rows.add_both("fill_u32", &around(16 * MIB), fill::words);
    rows.add_both("fill_f64", &around(16 * MIB), fill::doubles);
    rows.add_both("temp", &around(64 * MIB), |duel, sizes| {
        Ok(temporaries::on_new_pools(duel, sizes)?.seconds)
    });
    rows.add("temp_rising", &around(RISING_BYTES), |duel, bytes| {
        Ok(temporaries::on_new_pools(duel, Rising(bytes))?.seconds)
    });
    rows.add_both(
        "temp_handed_over",
        &around(16 * MIB),
        temporaries::handed_over,
    );
    rows.add_both(
        "temp_default_stream",
        &around(16 * MIB),
        temporaries::on_default_stream,
    );
    rows.add("pinned_zeros", &around(4 * MIB), allocation::pinned_zeros);
}

fn reserved_memory(rows: &mut Rows<'_>) {
    rows.add("temp_memory_varied", &around(64 * MIB), |duel, bytes| {
        Ok(temporaries::on_new_pools(duel, Varied(bytes))?.reserved_bytes)
    });
    rows.add(
        "temp_memory_rising",
        &around(RISING_BYTES),
        |duel, bytes| Ok(temporaries::on_new_pools(duel, Rising(bytes))?.reserved_bytes),
    );
}

fn copying(rows: &mut Rows<'_>) {
    let transfer_sizes = [MIB / 2, MIB, 2 * MIB, 8 * MIB, 16 * MIB];
    rows.add_both("upload", &transfer_sizes, transfers::upload);
    rows.add_both("download", &transfer_sizes, transfers::download);
    rows.add_both("upload_new", &around(MIB), transfers::upload_new);
    rows.add("host_guard", &around(4 * KIB), transfers::host_guard);
    rows.add_both("copy", &around(MIB), copies::on_device);
    rows.add("copy_peer_async", &around(256 * KIB), |duel, bytes| {
        copies::from_peer(duel, bytes, false)
    });
    rows.add("copy_peer", &around(256 * KIB), |duel, bytes| {
        copies::from_peer(duel, bytes, true)
    });
    rows.add("copy_strided_rows", &around(1024), copies::strided);
    rows.add("copy_batch_pieces", &[1, 4, 400], copies::batch);
    rows.add(
        "column_blocks",
        &around(Matrix::USUAL.blocks),
        |duel, blocks| columns::eager(duel, Matrix::with_blocks(blocks)),
    );
    rows.add(
        "column_blocks_rows",
        &around(Matrix::USUAL.rows),
        |duel, count| columns::eager(duel, Matrix::with_rows(count)),
    );
    rows.add(
        "all_reduce",
        &[160, 16 * KIB, 160 * KIB, 2560 * KIB],
        team::of_size,
    );
}

fn launching(rows: &mut Rows<'_>) {
    rows.add(
        "launch_32_views_of_words",
        &around(views::BUFFER_LEN),
        views::thirty_two,
    );
    rows.add(
        "launch_3_views_of_words",
        &around(views::BUFFER_LEN),
        views::three,
    );
    rows.add(
        "launch_32_of_buffers",
        &[32, 320, 3200],
        launches::thirty_two_buffers,
    );
    rows.add("launch_by_name_kernels", &[1, 4], launches::by_name);
    rows.add("ping_pong_streams", &[2, 20], launches::ping_pong);
    rows.add("create_streams", &[1, 10, 100], handles::streams);
    rows.add("create_events", &around(100), handles::events);
    rows.add("create_flags", &around(100), handles::flags);
    rows.add(
        "record_and_wait_events",
        &around(100),
        handles::record_and_wait,
    );
}

fn graphs(rows: &mut Rows<'_>) {
    let blocks = around(Matrix::USUAL.blocks);
    rows.add("column_graph_blocks", &blocks, |duel, blocks| {
        columns::replay(duel, Matrix::with_blocks(blocks))
    });
    rows.add("column_capture_blocks", &blocks, |duel, blocks| {
        columns::capture(duel, Matrix::with_blocks(blocks), false)
    });
    rows.add("column_capture_parallel_blocks", &blocks, |duel, blocks| {
        columns::capture(duel, Matrix::with_blocks(blocks), true)
    });
    rows.add("replay_buffers", &around(1000), replay::after_sync);
    rows.add(
        "graphed_same_views_launches",
        &around(300),
        |duel, launches| views::graphed_step(duel, launches, false),
    );
    rows.add(
        "graphed_new_views_launches",
        &around(300),
        |duel, launches| views::graphed_step(duel, launches, true),
    );
}
