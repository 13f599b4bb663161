//! Checking the shape of a launch against its kernel and its GPU.

use super::Function;
use crate::code::config::{Dim3, LaunchConfig, Shape, Window};
use crate::driver;
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::Device;

/// Small enough to spread a short array over the GPU, and large enough to fill a multiprocessor.
const USUAL_BLOCK: u32 = 256;

#[inline]
fn fits(sizes: [u32; 3], most: [u32; 3]) -> bool {
    sizes[0] <= most[0] && sizes[1] <= most[1] && sizes[2] <= most[2]
}

impl Function {
    /// The grid and the block.
    #[inline(always)]
    pub(crate) fn shape(&self, config: &LaunchConfig) -> Result<([u32; 3], [u32; 3])> {
        match config.shape {
            Shape::Given {
                grid: Dim3(grid),
                block: Dim3(block),
            } => {
                self.check_block(block)?;
                if fits(grid, self.max_grid) {
                    Ok((grid, block))
                } else {
                    Err(self.refuse_grid(grid))
                }
            }
            // The usual case, which needs no division.
            Shape::Len(len)
                if config.is_plain
                    && self.max_threads >= USUAL_BLOCK
                    && len.div_ceil(USUAL_BLOCK as usize) <= self.max_grid[0] as usize =>
            {
                let grid = len.div_ceil(USUAL_BLOCK as usize) as u32;
                Ok(([grid, 1, 1], [USUAL_BLOCK, 1, 1]))
            }
            Shape::Len(len) => {
                let cluster = config.cluster.map_or(1, |cluster| cluster.0[0].max(1));
                self.cover(len, cluster)
                    .map(|(grid, block)| ([grid, 1, 1], [block, 1, 1]))
            }
            Shape::Lengths(lengths) => self.cover_box(lengths, config.cluster),
        }
    }

    /// The grid and the block that give at least `lengths` threads along each axis.
    fn cover_box(
        &self,
        lengths: [usize; 3],
        cluster: Option<Dim3>,
    ) -> Result<([u32; 3], [u32; 3])> {
        const WARP: u32 = 32;
        let mut block = [1u32; 3];
        let mut grid = [1u32; 3];
        let mut threads_left = USUAL_BLOCK.min(self.max_threads);
        // A warp lies along x first, where its accesses join. The other axes take what they can use, and x the rest.
        for (axis, most) in [(0, WARP), (1, u32::MAX), (2, u32::MAX), (0, u32::MAX)] {
            let most = most.min(self.max_block[axis]);
            while threads_left >= 2
                && block[axis] * 2 <= most
                && (block[axis] as usize) < lengths[axis]
            {
                block[axis] *= 2;
                threads_left /= 2;
            }
        }
        for axis in 0..3 {
            let cluster = cluster.map_or(1, |cluster| cluster.0[axis].max(1));
            grid[axis] = self
                .blocks_along(axis, lengths[axis], block[axis], cluster)
                .ok_or_else(|| self.refuse_threads(lengths))?;
        }
        Ok((grid, block))
    }

    /// The grid and the block that give at least `len` threads.
    fn cover(&self, len: usize, cluster: u32) -> Result<(u32, u32)> {
        for block in [USUAL_BLOCK.min(self.max_threads), self.max_threads] {
            if let Some(grid) = self.blocks_along(0, len, block, cluster) {
                return Ok((grid, block));
            }
        }
        Err(self.refuse_threads(len))
    }

    /// How many blocks, in whole clusters, give `len` threads along an axis. `None` if a grid cannot have so many.
    fn blocks_along(&self, axis: usize, len: usize, block: u32, cluster: u32) -> Option<u32> {
        let blocks = u32::try_from(len.div_ceil(block as usize)).ok()?;
        let blocks = blocks.checked_next_multiple_of(cluster)?;
        (blocks <= self.max_grid[axis]).then_some(blocks)
    }

    #[cold]
    fn refuse_threads(&self, threads: impl std::fmt::Debug) -> Error {
        self.refuse(format_args!(
            "cannot have {threads:?} threads in one grid: loop with the grid's stride"
        ))
    }

    #[inline(always)]
    pub(crate) fn check_block(&self, [x, y, z]: [u32; 3]) -> Result<()> {
        if fits([x, y, z], self.max_block) && (1..=self.max_threads).contains(&(x * y * z)) {
            return Ok(());
        }
        Err(self.refuse_block([x, y, z]))
    }

    #[cold]
    fn refuse_grid(&self, grid: [u32; 3]) -> Error {
        self.refuse(format_args!(
            "can have a grid of at most {:?}, not {grid:?}",
            self.max_grid
        ))
    }

    #[cold]
    fn refuse_block(&self, block: [u32; 3]) -> Error {
        let (threads, most) = (self.max_threads, self.max_block);
        self.refuse(format_args!(
            "takes blocks of 1 to {threads} threads, within {most:?}, not {block:?}"
        ))
    }

    pub(crate) fn check_features(
        &self,
        config: &LaunchConfig,
        grid: [u32; 3],
        device: Device,
    ) -> Result<()> {
        let lacks = |what: &str| {
            Err(Error::new(
                ErrorKind::Unsupported,
                format!("{device} has no {what}"),
            ))
        };
        if config.cooperative && !device.properties().cooperative_launch()? {
            return lacks("cooperative launch");
        }
        if config.dependent && driver::is_capturing() {
            driver::require_version((12, 3), "capture a dependent launch")?;
        }
        if let Some(Window { bytes, share, .. }) = config.window {
            let (most, share) = (
                device.properties().max_access_policy_window_size()?,
                f32::from_bits(share),
            );
            if most == 0 {
                return lacks("persisting L2 cache, which needs sm_80 or newer");
            }
            if bytes > most || !(0.0..=1.0).contains(&share) {
                return Err(self.refuse(format_args!(
                    "can have a share of 0 to 1 of at most {most} bytes persist in the L2 cache, not {share} of {bytes}"
                )));
            }
        }
        if (config.cluster.is_some() || config.cluster_policy.is_some())
            && !device.properties().cluster_launch()?
        {
            return lacks("clusters, which need sm_90 or newer");
        }
        let Some(cluster) = config.cluster_size() else {
            return Ok(());
        };
        if (0..3).any(|axis| cluster[axis] == 0 || !grid[axis].is_multiple_of(cluster[axis])) {
            return Err(self.refuse(format_args!(
                "has a grid of {grid:?}, which clusters of {cluster:?} do not divide"
            )));
        }
        Ok(())
    }

    #[cold]
    pub(crate) fn refuse(&self, why: std::fmt::Arguments<'_>) -> Error {
        Error::invalid(format!("kernel {:?} {why}", self.name))
    }
}
