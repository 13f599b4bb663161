//! How much of a kernel fits on a GPU at once.

use super::{Function, Kernel};
use crate::code::LaunchConfig;
use crate::driver::{Doing, Geometry};
use crate::error::Result;
use crate::runtime::Stream;

const WARP: u32 = 32;

impl Function {
    fn resident_blocks(&self, threads: u32, shared_memory: usize) -> Result<u32> {
        self.check_block([threads, 1, 1])?;
        self.allow_shared(shared_memory)?;
        let _current = self.code.context.enter()?;
        self.raw
            .blocks_per_multiprocessor(threads, shared_memory)
            .doing(|| self.measuring())
    }

    /// The sizes of a launch with clusters, if it would be allowed.
    fn clustered(&self, config: &LaunchConfig, stream: &Stream) -> Result<Geometry> {
        let (grid, block) = self.shape(config)?;
        self.check_features(
            &config.cluster(config.cluster_size().unwrap_or([1; 3])),
            grid,
            stream.device(),
        )?;
        if grid.contains(&0) {
            return Err(self.refuse(format_args!("has no occupancy with an empty grid")));
        }
        Ok(Geometry {
            grid,
            block,
            shared_memory: self.allow_shared(config.shared_memory)?,
        })
    }

    fn most_dynamic_shared(&self) -> Result<usize> {
        self.shared_bounds()
            .map(|[fixed, most]| most.saturating_sub(fixed))
    }

    fn measuring(&self) -> String {
        format!("work out the occupancy of kernel {:?}", self.name)
    }
}

impl Kernel {
    /// How many blocks of this many threads, each with this much dynamic shared memory, fit on one multiprocessor.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) for no threads, or for more threads or shared memory than a
    /// block of this kernel can have.
    #[doc(alias = "cuOccupancyMaxActiveBlocksPerMultiprocessor")]
    #[doc(alias(
        "cudaOccupancyMaxActiveBlocksPerMultiprocessor",
        "max_active_blocks_per_multiprocessor"
    ))]
    #[doc(alias = "occupancy_max_active_blocks_per_multiprocessor")]
    pub fn occupancy(&self, threads: u32, shared_memory: usize) -> Result<u32> {
        self.home()?.resident_blocks(threads, shared_memory)
    }

    /// The block size with the best occupancy, and a grid that just fills the GPU: for kernels that loop over their
    /// data with the grid's stride, and for cooperative launches.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) for more shared memory than the kernel can have.
    #[doc(alias(
        "cuOccupancyMaxPotentialBlockSize",
        "cudaOccupancyMaxPotentialBlockSize"
    ))]
    #[doc(alias("max_potential_block_size", "occupancy_max_potential_block_size"))]
    pub fn occupancy_config(&self, shared_memory: usize) -> Result<LaunchConfig> {
        let function = self.home()?;
        function.allow_shared(shared_memory)?;
        let _current = function.code.context.enter()?;
        let (grid, block) = function
            .raw
            .best_sizes(shared_memory)
            .doing(|| function.measuring())?;
        Ok(LaunchConfig::new(grid, block).shared_memory(shared_memory))
    }

    /// Like [`occupancy_config`](Self::occupancy_config), for the [multiprocessors](Stream::multiprocessor_count) that `stream` has.
    /// A block has at most `max_threads`, and `shared_memory` gives the bytes that one of so many threads needs.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if no block fits.
    #[doc(alias = "cudaOccupancyMaxPotentialBlockSizeVariableSMem")]
    pub fn occupancy_config_on(
        &self,
        stream: &Stream,
        max_threads: u32,
        mut shared_memory: impl FnMut(u32) -> usize,
    ) -> Result<LaunchConfig> {
        let function = self.function(stream.context())?;
        let (largest, most_shared) = (
            max_threads.min(function.max_threads),
            function.most_dynamic_shared()?,
        );
        let (mut best, multiprocessors): (Option<(u32, LaunchConfig)>, u32) =
            (None, stream.multiprocessor_count()?);
        for threads in (1..=largest.div_ceil(WARP)).map(|warps| largest.min(warps * WARP)) {
            let bytes: usize = shared_memory(threads);
            let blocks: u32 = if bytes <= most_shared {
                function.resident_blocks(threads, bytes)?
            } else {
                0
            };
            if blocks * threads >= best.map_or(1, |(resident, _)| resident) {
                best = Some((
                    blocks * threads,
                    LaunchConfig::new(blocks * multiprocessors, threads).shared_memory(bytes),
                ));
            }
        }
        best.map(|(_, config)| config).ok_or_else(|| {
            function.refuse(format_args!("has no block of 1 to {largest} threads that needs at most {most_shared} bytes of shared memory"))
        })
    }

    /// The most dynamic shared memory for each block with which `blocks` blocks of this many threads fit on one multiprocessor.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if they do not fit with none.
    #[doc(alias(
        "cuOccupancyAvailableDynamicSMemPerBlock",
        "cudaOccupancyAvailableDynamicSMemPerBlock"
    ))]
    #[doc(alias(
        "available_dynamic_shared_memory_per_block",
        "occupancy_available_dynamic_smem_per_block"
    ))]
    pub fn available_shared_memory(&self, threads: u32, blocks: u32) -> Result<usize> {
        let function = self.home()?;
        let most: u32 = function.resident_blocks(threads, 0)?;
        if !(1..=most).contains(&blocks) {
            return Err(function.refuse(format_args!(
                "fits 1 to {most} blocks of {threads} threads on a multiprocessor, not {blocks}"
            )));
        }
        // The driver's own answer leaves out what it reserves for each block.
        let (mut fits, mut too_much): (usize, usize) = (0, function.most_dynamic_shared()? + 1);
        while too_much - fits > 1 {
            let middle: usize = fits.midpoint(too_much);
            *(if function.resident_blocks(threads, middle)? >= blocks {
                &mut fits
            } else {
                &mut too_much
            }) = middle;
        }
        Ok(fits)
    }

    /// The most blocks that a cluster of this launch can have. The config's own cluster is ignored.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) for a config that the launch would refuse or an empty grid,
    /// and [`ErrorKind::Unsupported`](crate::ErrorKind::Unsupported) before `sm_90` or for another feature that the GPU lacks.
    #[doc(alias(
        "cuOccupancyMaxPotentialClusterSize",
        "cudaOccupancyMaxPotentialClusterSize"
    ))]
    #[doc(alias("max_potential_cluster_size", "occupancy_max_potential_cluster_size"))]
    pub fn max_cluster_size(&self, stream: &Stream, config: LaunchConfig) -> Result<u32> {
        let function = self.function(stream.context())?;
        let geometry: Geometry = function.clustered(&config.cluster(1), stream)?;
        let _current = stream.context().enter()?;
        function
            .raw
            .max_cluster_size(stream.raw(), geometry)
            .doing(|| function.measuring())
    }

    /// How many clusters of this launch can run at once on the multiprocessors that `stream` has.
    ///
    /// # Errors
    /// As for [`max_cluster_size`](Self::max_cluster_size), and [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if
    /// neither the config nor the kernel has a cluster size.
    #[doc(alias("cuOccupancyMaxActiveClusters", "cudaOccupancyMaxActiveClusters"))]
    #[doc(alias = "occupancy_max_active_clusters")]
    pub fn max_active_clusters(&self, stream: &Stream, config: LaunchConfig) -> Result<u32> {
        let function = self.function(stream.context())?;
        let Some(cluster) = config
            .cluster_size()
            .or(self.attributes()?.required_cluster)
        else {
            return Err(function.refuse(format_args!(
                "has no clusters to count: give the config a `cluster`"
            )));
        };
        let config: LaunchConfig = config.cluster(cluster);
        let geometry: Geometry = function.clustered(&config, stream)?;
        let _current = stream.context().enter()?;
        function
            .raw
            .max_clusters(stream.raw(), geometry, &mut config.attributes(false))
            .doing(|| function.measuring())
    }
}
