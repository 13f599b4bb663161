//! What a kernel needs and takes, and its settings.

use cuspan_sys::driver::CUfunction_attribute;

use super::Kernel;
use crate::code::ClusterPolicy;
use crate::driver::Doing;
use crate::error::{Error, Result};
use crate::runtime::Arch;

/// What a kernel needs of a GPU.
#[doc(alias = "cudaFuncAttributes")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelAttributes {
    /// The most threads in a block, given its registers and launch bounds.
    pub max_threads_per_block: u32,
    /// Registers for each thread.
    pub registers: u32,
    /// Bytes of `__shared__` variables.
    pub static_shared_memory: usize,
    /// Bytes of dynamic shared memory that are allowed so far. A launch that needs more raises it.
    pub max_dynamic_shared_memory: usize,
    /// Bytes of local memory for each thread.
    pub local_memory: usize,
    /// Bytes of constant memory.
    pub constant_memory: usize,
    /// See [`Kernel::set_shared_memory_carveout`].
    pub shared_memory_carveout: Option<u32>,
    /// The architecture of the PTX that it was compiled through.
    pub ptx_arch: Arch,
    /// The architecture of its machine code.
    pub binary_arch: Arch,
    /// Whether it was compiled to keep global memory in the L1 cache, with `-Xptxas --dlcm=ca`.
    pub caches_in_l1: bool,
    /// Whether it must be launched with clusters.
    pub needs_clusters: bool,
    /// The size of a cluster, if its source fixes that.
    pub required_cluster: Option<[u32; 3]>,
    /// See [`Kernel::set_large_clusters`].
    pub large_clusters: bool,
    /// The policy of a launch that [sets none](crate::LaunchConfig::cluster_policy), unless the driver chooses.
    pub cluster_policy: Option<ClusterPolicy>,
}

/// Where one of a kernel's parameters lies among the others, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelParameter {
    /// From the start of the first.
    pub offset: usize,
    /// Its own.
    pub size: usize,
}

impl Kernel {
    /// What it needs of the GPU.
    #[doc(alias("cuFuncGetAttribute", "cuKernelGetAttribute", "cudaFuncGetAttributes"))]
    pub fn attributes(&self) -> Result<KernelAttributes> {
        use CUfunction_attribute as A;
        let function = self.home()?;
        let arch = |attribute: A| {
            function
                .get(attribute)
                .map(|it| Arch::new(it as u32 / 10, it as u32 % 10))
        };
        let cluster: [i32; 3] = [
            function.get(A::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH)?,
            function.get(A::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT)?,
            function.get(A::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)?,
        ];
        let policy =
            function.get(A::CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE)? as u32;
        Ok(KernelAttributes {
            max_threads_per_block: function.max_threads,
            registers: function.get(A::CU_FUNC_ATTRIBUTE_NUM_REGS)? as u32,
            static_shared_memory: function.get(A::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? as usize,
            max_dynamic_shared_memory: function
                .get(A::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?
                as usize,
            local_memory: function.get(A::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)? as usize,
            constant_memory: function.get(A::CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES)? as usize,
            shared_memory_carveout: function
                .get(A::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)?
                .try_into()
                .ok(),
            ptx_arch: arch(A::CU_FUNC_ATTRIBUTE_PTX_VERSION)?,
            binary_arch: arch(A::CU_FUNC_ATTRIBUTE_BINARY_VERSION)?,
            caches_in_l1: function.get(A::CU_FUNC_ATTRIBUTE_CACHE_MODE_CA)? != 0,
            needs_clusters: function.get(A::CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET)? != 0,
            required_cluster: (cluster != [0; 3]).then(|| cluster.map(|side| side as u32)),
            large_clusters: function.get(A::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED)?
                != 0,
            cluster_policy: [ClusterPolicy::Spread, ClusterPolicy::LoadBalancing]
                .into_iter()
                .find(|it| it.raw().0 == policy),
        })
    }

    /// Its parameters, in order.
    ///
    /// # Errors
    /// [`ErrorKind::Unsupported`](crate::ErrorKind::Unsupported) on a driver before CUDA 12.4.
    #[doc(alias(
        "cuFuncGetParamInfo",
        "cuKernelGetParamInfo",
        "cudaFuncGetParamInfo",
        "arguments_info"
    ))]
    #[doc(alias = "num_arguments")]
    pub fn parameters(&self) -> Result<Vec<KernelParameter>> {
        let function = self.home()?;
        let _current = function.code.context.enter()?;
        function
            .read_parameters()
            .doing(|| format!("read the parameters of kernel {:?}", self.name()))
    }

    /// Hints what percentage of the on-chip memory should be shared memory and not L1 cache. With `None` the driver
    /// chooses.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) for more than 100 percent.
    #[doc(alias("cuFuncSetAttribute", "cudaFuncSetAttribute"))]
    #[doc(alias = "cudaFuncAttributePreferredSharedMemoryCarveout")]
    pub fn set_shared_memory_carveout(&self, percent: Option<u32>) -> Result<()> {
        if let Some(percent @ 101..) = percent {
            return Err(Error::invalid(format!(
                "a carveout is at most 100 percent, not {percent}"
            )));
        }
        self.set(
            CUfunction_attribute::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
            percent.map_or(-1, |it| it as i32),
        )
    }

    /// Allows clusters of more than 8 blocks, which not every GPU with clusters can run.
    #[doc(alias("cuFuncSetAttribute", "cudaFuncSetAttribute"))]
    #[doc(alias = "cudaFuncAttributeNonPortableClusterSizeAllowed")]
    pub fn set_large_clusters(&self, allowed: bool) -> Result<()> {
        self.set(
            CUfunction_attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
            allowed.into(),
        )
    }
}
