//! The shape of a launch.

use cuspan_sys::driver::CUclusterSchedulingPolicy;

use crate::memory::AsView;

/// A size in up to three dimensions: from a `u32` or a `usize`, a tuple of two or three, or an array of three.
///
/// A size that is negative or does not fit a `u32` becomes `u32::MAX`, which every launch refuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dim3(pub(crate) [u32; 3]);

/// The size along one axis.
pub trait Extent: TryInto<u32> {
    #[inline]
    fn saturated(self) -> u32 {
        self.try_into().unwrap_or(u32::MAX)
    }
}

impl Extent for u32 {}
impl Extent for usize {}
// This is the type that Rust gives to a literal.
impl Extent for i32 {}

impl<X: Extent> From<X> for Dim3 {
    #[inline]
    fn from(x: X) -> Self {
        Self([x.saturated(), 1, 1])
    }
}

impl<X: Extent, Y: Extent> From<(X, Y)> for Dim3 {
    #[inline]
    fn from((x, y): (X, Y)) -> Self {
        Self([x.saturated(), y.saturated(), 1])
    }
}

impl<X: Extent, Y: Extent, Z: Extent> From<(X, Y, Z)> for Dim3 {
    #[inline]
    fn from((x, y, z): (X, Y, Z)) -> Self {
        Self([x.saturated(), y.saturated(), z.saturated()])
    }
}

impl<X: Extent> From<[X; 3]> for Dim3 {
    #[inline]
    fn from(sizes: [X; 3]) -> Self {
        Self(sizes.map(X::saturated))
    }
}

/// How many threads a launch has, and how they are grouped.
///
/// ```
/// use cuspan_core::LaunchConfig;
///
/// let one_thread_each = LaunchConfig::for_len(1_000_000);
/// let tiles = LaunchConfig::new((64, 64), (16, 16)).shared_memory(2048);
/// assert_eq!((one_thread_each.block_size(), tiles.block_size()), (None, Some([16, 16, 1])));
/// ```
#[doc(alias("CUlaunchConfig", "cudaLaunchConfig_t"))]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct LaunchConfig {
    pub(crate) shape: Shape,
    pub(crate) shared_memory: usize,
    pub(crate) cluster: Option<Dim3>,
    pub(crate) cooperative: bool,
    pub(crate) dependent: bool,
    pub(crate) priority: Option<i32>,
    pub(crate) cluster_policy: Option<ClusterPolicy>,
    pub(crate) window: Option<Window>,
    /// Whether it is sizes and nothing more, so that a launch need look no further.
    pub(crate) is_plain: bool,
}

/// Where the GPU would rather put the blocks of a [cluster](LaunchConfig::cluster).
#[doc(alias("CUclusterSchedulingPolicy", "cudaClusterSchedulingPolicy"))]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ClusterPolicy {
    /// On different multiprocessors.
    Spread,
    /// Wherever there is room.
    LoadBalancing,
}

impl ClusterPolicy {
    pub(super) fn raw(self) -> CUclusterSchedulingPolicy {
        match self {
            Self::Spread => CUclusterSchedulingPolicy::CU_CLUSTER_SCHEDULING_POLICY_SPREAD,
            Self::LoadBalancing => {
                CUclusterSchedulingPolicy::CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING
            }
        }
    }
}

/// Addresses whose data persists in the L2 cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Window {
    pub(super) address: u64,
    pub(super) bytes: usize,
    /// The bits of an `f32`.
    pub(super) share: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Shape {
    Given {
        grid: Dim3,
        block: Dim3,
    },
    Len(usize),
    /// Threads along x, y and z.
    Lengths([usize; 3]),
}

impl LaunchConfig {
    /// A grid of blocks, each of `block` threads. An empty grid launches nothing.
    #[inline]
    pub fn new(grid: impl Into<Dim3>, block: impl Into<Dim3>) -> Self {
        Self {
            shape: Shape::Given {
                grid: grid.into(),
                block: block.into(),
            },
            ..Self::for_len(0)
        }
    }

    /// At least `len` threads along x, in blocks of a size that is chosen at launch. The kernel must ignore the
    /// threads past `len`. A length of 0 launches nothing.
    #[doc(alias = "for_num_elems")]
    #[inline]
    pub const fn for_len(len: usize) -> Self {
        Self {
            shape: Shape::Len(len),
            shared_memory: 0,
            cluster: None,
            cooperative: false,
            dependent: false,
            priority: None,
            cluster_policy: None,
            window: None,
            is_plain: true,
        }
    }

    /// At least `width` threads along x and `height` along y, as [`for_len`](Self::for_len) has along x.
    pub const fn for_len_2d(width: usize, height: usize) -> Self {
        Self::for_len_3d(width, height, 1)
    }

    /// The same with `depth` threads along z.
    pub const fn for_len_3d(width: usize, height: usize, depth: usize) -> Self {
        Self {
            shape: Shape::Lengths([width, height, depth]),
            ..Self::for_len(0)
        }
    }

    /// Whether it has no threads, so that nothing is launched.
    pub(crate) fn is_empty(&self) -> bool {
        match self.shape {
            Shape::Given { grid, .. } => grid.0.contains(&0),
            Shape::Len(len) => len == 0,
            Shape::Lengths(lengths) => lengths.contains(&0),
        }
    }

    /// Gives each block this many bytes of dynamic shared memory. More than 48 KiB is opted in to at launch.
    #[doc(alias("shmem_size", "shared_mem_bytes"))]
    pub const fn shared_memory(self, bytes: usize) -> Self {
        Self {
            shared_memory: bytes,
            ..self
        }
    }

    /// Groups the blocks into clusters of this size, which must divide the grid's. It needs `sm_90` or newer.
    #[doc(alias(
        "CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION",
        "cudaLaunchAttributeClusterDimension"
    ))]
    pub fn cluster(self, blocks: impl Into<Dim3>) -> Self {
        Self {
            cluster: Some(blocks.into()),
            ..self
        }
        .settled()
    }

    /// Whether the kernel may synchronise its whole grid, which must then fit on the GPU at once: see
    /// [`Kernel::occupancy_config`](crate::Kernel::occupancy_config).
    #[doc(alias(
        "cuLaunchCooperativeKernel",
        "cudaLaunchCooperativeKernel",
        "launch_cooperative"
    ))]
    pub const fn cooperative(self, cooperative: bool) -> Self {
        Self {
            cooperative,
            ..self
        }
        .settled()
    }

    /// Whether the kernel may start before the one before it has ended, which hides the time that starting takes. It must then wait
    /// for that itself: see [`Stream::launch`](crate::Stream::launch).
    ///
    /// The launch is a plain one unless the kernel's PTX shows that starting early is safe: it has the wait, which code for less than
    /// `sm_90` lacks, and no load that the compiler may move above the wait, as from a `const __restrict__` pointer.
    /// A bare cubin or fatbin comes
    /// without that PTX. [`ObjectCode::can_start_early`](crate::ObjectCode::can_start_early) tells which it is.
    ///
    /// In a capture this needs a driver for CUDA 12.3. An event between the two launches may end the overlap.
    #[doc(alias = "CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION")]
    #[doc(alias("cudaLaunchAttributeProgrammaticStreamSerialization", "PDL"))]
    #[doc(alias = "programmatic dependent launch")]
    pub const fn dependent(self, dependent: bool) -> Self {
        Self { dependent, ..self }.settled()
    }

    /// Gives the launch this [priority](crate::StreamOptions::priority) in place of its stream's. In a graph it counts only with
    /// [`GraphBuilder::priorities`](crate::GraphBuilder::priorities).
    #[doc(alias("CU_LAUNCH_ATTRIBUTE_PRIORITY", "cudaLaunchAttributePriority"))]
    pub const fn priority(self, priority: i32) -> Self {
        Self {
            priority: Some(priority),
            ..self
        }
        .settled()
    }

    /// Says where the blocks of a cluster should go. It needs `sm_90` or newer.
    #[doc(alias = "CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE")]
    #[doc(alias = "cudaLaunchAttributeClusterSchedulingPolicyPreference")]
    pub const fn cluster_policy(self, policy: ClusterPolicy) -> Self {
        Self {
            cluster_policy: Some(policy),
            ..self
        }
        .settled()
    }

    /// Asks the L2 cache to keep what the kernel touches of `memory`, for later kernels too, in the room that
    /// [`Limit::PersistingL2`](crate::Limit::PersistingL2) has set aside. `share` is how much of it, from 0 to 1: use less than 1 where it
    /// is larger than that room.
    ///
    /// This is only a hint about addresses, so it does not name the memory as an argument does. A launch refuses more bytes than the
    /// GPU's [window](crate::DeviceProperties::max_access_policy_window_size) has.
    #[doc(alias("CUaccessPolicyWindow", "cudaAccessPolicyWindow", "accessPolicyWindow"))]
    pub fn persist_in_l2(self, memory: &impl AsView, share: f32) -> Self {
        let region = memory.as_view().region();
        Self {
            window: Some(Window {
                address: region.address(),
                bytes: region.bytes,
                share: share.to_bits(),
            }),
            ..self
        }
        .settled()
    }

    const fn settled(self) -> Self {
        let has_more =
            self.priority.is_some() | self.cluster_policy.is_some() | self.window.is_some();
        Self {
            is_plain: !(self.cluster.is_some() | self.cooperative | self.dependent | has_more),
            ..self
        }
    }

    /// The grid, unless it is chosen at launch.
    pub fn grid_size(&self) -> Option<[u32; 3]> {
        if let Shape::Given { grid, .. } = self.shape {
            Some(grid.0)
        } else {
            None
        }
    }

    /// The block, unless it is chosen at launch.
    pub fn block_size(&self) -> Option<[u32; 3]> {
        if let Shape::Given { block, .. } = self.shape {
            Some(block.0)
        } else {
            None
        }
    }

    /// The bytes of dynamic shared memory for each block.
    pub fn shared_memory_size(&self) -> usize {
        self.shared_memory
    }

    /// The blocks of a cluster, if it has clusters.
    pub fn cluster_size(&self) -> Option<[u32; 3]> {
        self.cluster.map(|cluster| cluster.0)
    }

    /// Whether it is [cooperative](Self::cooperative).
    pub fn is_cooperative(&self) -> bool {
        self.cooperative
    }

    /// Whether it is [dependent](Self::dependent).
    pub fn is_dependent(&self) -> bool {
        self.dependent
    }

    /// Its [priority](Self::priority), unless it has its stream's.
    pub fn own_priority(&self) -> Option<i32> {
        self.priority
    }
}
