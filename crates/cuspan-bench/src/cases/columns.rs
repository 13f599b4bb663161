//! Strided copies into the column blocks of one matrix. Their ranges interleave, and never overlap.

use anyhow::Result;
use cuspan_core::{Buffer, Graph, LaunchConfig, Stream};
use cuspan_p2p::{Strided, copy_strided};
use cuspan_sys::driver::{CUDA_MEMCPY2D, CUmemorytype};

use super::launch::{THREADS, raw_launch};
use crate::duel::Duel;
use crate::raw_graph::RawGraph;
use crate::rig::pattern;
use crate::timing::{Medians, time, time_with_value};

/// The words in a row of one block.
const WIDTH: usize = 16;

#[derive(Clone, Copy)]
pub struct Matrix {
    pub blocks: usize,
    pub rows: usize,
}

impl Matrix {
    pub const USUAL: Self = Self {
        blocks: 256,
        rows: 512,
    };

    pub fn with_blocks(blocks: usize) -> Self {
        Self {
            blocks,
            ..Self::USUAL
        }
    }

    pub fn with_rows(rows: usize) -> Self {
        Self {
            rows,
            ..Self::USUAL
        }
    }

    fn pitch(self) -> usize {
        self.blocks * WIDTH
    }
}

/// The first word of some rows in GPU memory, and the words from one row's start to the next.
#[derive(Clone, Copy)]
pub struct RawRows {
    pub address: u64,
    pub pitch: usize,
}

/// Copies `height` rows of `width` words.
///
/// # Safety
/// The rows must be valid on both sides, and the target's free of other streams' work.
pub unsafe fn raw_copy_rows(
    target: RawRows,
    source: RawRows,
    [width, height]: [usize; 2],
    stream: &Stream,
) -> Result<()> {
    let copy = CUDA_MEMCPY2D {
        srcMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
        srcDevice: source.address,
        srcPitch: 4 * source.pitch,
        dstMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
        dstDevice: target.address,
        dstPitch: 4 * target.pitch,
        WidthInBytes: 4 * width,
        Height: height,
        ..Default::default()
    };
    // SAFETY: the caller's promise.
    unsafe { raw!(cuMemcpy2DAsync_v3020(&copy, stream.as_raw())) };
    Ok(())
}

/// Copies one block into every block of a matrix.
struct Copies<'a> {
    duel: &'a Duel<'a>,
    matrix: Matrix,
    source: Buffer<u32>,
}

impl<'a> Copies<'a> {
    fn new(duel: &'a Duel<'a>, matrix: Matrix) -> Result<Self> {
        cuspan_p2p::prepare([&duel.stream])?;
        let source = duel.stream.upload(&pattern(WIDTH * matrix.rows))?;
        Ok(Self {
            duel,
            matrix,
            source,
        })
    }

    fn targets(&self) -> Result<(Buffer<u32>, Buffer<u32>)> {
        self.duel.outputs(self.matrix.pitch() * self.matrix.rows)
    }

    fn queue(&self, target: &mut Buffer<u32>) -> cuspan_core::Result<()> {
        let shape = Strided::new(WIDTH, self.matrix.rows).target_row_pitch(self.matrix.pitch());
        for block in 0..self.matrix.blocks {
            let mut view = target.slice_mut(block * WIDTH..)?;
            copy_strided(&mut view, &self.source, shape, &self.duel.stream)?;
        }
        Ok(())
    }

    fn queue_raw(&self, target: &Buffer<u32>) -> Result<()> {
        let source = RawRows {
            address: self.source.address(),
            pitch: WIDTH,
        };
        let extent = [WIDTH, self.matrix.rows];
        for block in 0..self.matrix.blocks {
            let address = target.address() + (4 * block * WIDTH) as u64;
            let rows = RawRows {
                address,
                pitch: self.matrix.pitch(),
            };
            // SAFETY: the block lies in the raw contender's own matrix, and the source is only read.
            unsafe { raw_copy_rows(rows, source, extent, &self.duel.raw_stream) }?;
        }
        Ok(())
    }

    fn capture(&self, target: &mut Buffer<u32>, is_parallel: bool) -> Result<Graph> {
        let builder = self
            .duel
            .stream
            .create_graph_builder()
            .parallel(is_parallel);
        let (graph, ()) = builder.capture(|| self.queue(target))?;
        Ok(graph)
    }

    fn capture_raw(&self, target: &Buffer<u32>) -> Result<RawGraph> {
        RawGraph::capture(&self.duel.raw_stream, || self.queue_raw(target))
    }

    fn verify(&self, targets: [&Buffer<u32>; 2]) -> Result<()> {
        let mut expected: Vec<u32> = Vec::new();
        for row in pattern(WIDTH * self.matrix.rows).chunks(WIDTH) {
            expected.extend(row.repeat(self.matrix.blocks));
        }
        self.duel.verify(&expected, targets)
    }
}

/// The host's time for all copies. They queue behind a kernel, so that earlier ones are still pending.
pub fn eager(duel: &Duel<'_>, matrix: Matrix) -> Result<Medians> {
    const BUSY_MICROS: u64 = 5000;
    let copies = Copies::new(duel, matrix)?;
    let (mut target, raw_target) = copies.targets()?;
    let (spin, raw_spin) = duel.kernel("spin")?;
    let (mut count, raw_count) = duel.outputs::<u32>(1)?;
    let ours = |_| {
        let config = LaunchConfig::new(1, THREADS);
        // SAFETY: the kernel changes the one element.
        unsafe { duel.stream.launch(&spin, config, (&mut count, BUSY_MICROS)) }?;
        time(|| Ok(copies.queue(&mut target)?))
    };
    let raw = |_| {
        let args = [raw_count.address(), BUSY_MICROS];
        // SAFETY: as above.
        unsafe { raw_launch(raw_spin, 1, duel.raw_stream.as_raw(), args) }?;
        time(|| copies.queue_raw(&raw_target))
    };
    let medians = duel.race(ours, raw)?;
    copies.verify([&target, &raw_target])?;
    Ok(medians)
}

/// The host's time for replaying a graph of the copies, after a sync.
pub fn replay(duel: &Duel<'_>, matrix: Matrix) -> Result<Medians> {
    let copies = Copies::new(duel, matrix)?;
    let (mut target, raw_target) = copies.targets()?;
    let graph = copies.capture(&mut target, false)?;
    let raw_graph = copies.capture_raw(&raw_target)?;
    let ours = |_| Ok(duel.stream.launch_graph(&graph)?);
    let medians = duel.race_on_host(1, ours, |_| raw_graph.launch(&duel.raw_stream))?;
    raw_graph.destroy()?;
    copies.verify([&target, &raw_target])?;
    Ok(medians)
}

/// Captures and instantiates the copies. The raw capture is always one chain.
pub fn capture(duel: &Duel<'_>, matrix: Matrix, is_parallel: bool) -> Result<Medians> {
    let copies = Copies::new(duel, matrix)?;
    let (mut target, raw_target) = copies.targets()?;
    let ours = |_| {
        let (seconds, graph) = time_with_value(|| copies.capture(&mut target, is_parallel))?;
        duel.stream.launch_graph(&graph)?;
        duel.stream.sync()?;
        Ok(seconds)
    };
    let raw = |_| {
        let (seconds, graph) = time_with_value(|| copies.capture_raw(&raw_target))?;
        graph.replay(&duel.raw_stream)?;
        graph.destroy()?;
        Ok(seconds)
    };
    let medians = duel.race(ours, raw)?;
    copies.verify([&target, &raw_target])?;
    Ok(medians)
}
