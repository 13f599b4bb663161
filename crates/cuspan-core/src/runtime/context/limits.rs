//! What a context sets aside for its kernels.

use std::ops::RangeInclusive;

use cuspan_sys::driver::{CUlimit, CUresult};

use super::Context;
use crate::driver::{self, Doing};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::idle::{self, WaitsFor};
use crate::runtime::{Device, capture};

/// A setting of a [`Context`], which holds for every library that uses the context.
#[doc(alias("CUlimit", "cudaLimit"))]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Limit {
    /// Bytes of stack for each thread, up to 512 KiB. Only recursion needs more than the compiler has worked out.
    #[doc(alias("CU_LIMIT_STACK_SIZE", "cudaLimitStackSize"))]
    StackSize,
    /// Bytes for what kernels print. Set it before the first launch of one that calls `printf`.
    #[doc(alias("CU_LIMIT_PRINTF_FIFO_SIZE", "cudaLimitPrintfFifoSize"))]
    PrintfBuffer,
    /// Bytes for what kernels allocate. Set it before the first launch of one that calls `malloc`.
    #[doc(alias("CU_LIMIT_MALLOC_HEAP_SIZE", "cudaLimitMallocHeapSize"))]
    MallocHeap,
    /// How many launches that kernels have made may be pending.
    #[doc(alias(
        "CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT",
        "cudaLimitDevRuntimePendingLaunchCount"
    ))]
    PendingLaunches,
    /// How many bytes the L2 cache fetches at a time, up to 128. It is only a hint.
    #[doc(alias("CU_LIMIT_MAX_L2_FETCH_GRANULARITY", "cudaLimitMaxL2FetchGranularity"))]
    L2FetchGranularity,
    /// Bytes of the L2 cache that are set aside for [persisting](crate::LaunchConfig::persist_in_l2) data.
    #[doc(alias("CU_LIMIT_PERSISTING_L2_CACHE_SIZE", "cudaLimitPersistingL2CacheSize"))]
    PersistingL2,
}

impl Limit {
    fn raw(self) -> CUlimit {
        match self {
            Self::StackSize => CUlimit::CU_LIMIT_STACK_SIZE,
            Self::PrintfBuffer => CUlimit::CU_LIMIT_PRINTF_FIFO_SIZE,
            Self::MallocHeap => CUlimit::CU_LIMIT_MALLOC_HEAP_SIZE,
            Self::PendingLaunches => CUlimit::CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT,
            Self::L2FetchGranularity => CUlimit::CU_LIMIT_MAX_L2_FETCH_GRANULARITY,
            Self::PersistingL2 => CUlimit::CU_LIMIT_PERSISTING_L2_CACHE_SIZE,
        }
    }

    fn most(self, device: Device) -> Result<usize> {
        Ok(match self {
            Self::StackSize => 512 << 10,
            Self::PrintfBuffer | Self::MallocHeap => device.total_memory(),
            Self::PendingLaunches => u32::MAX as usize,
            Self::L2FetchGranularity => 128,
            Self::PersistingL2 => device.properties().max_persisting_l2_cache_size()?,
        })
    }
}

impl Context {
    /// What a limit is now.
    #[doc(alias("cuCtxGetLimit", "cudaDeviceGetLimit", "get_limit"))]
    pub fn limit(&self, limit: Limit) -> Result<usize> {
        let _current = self.enter()?;
        driver::Context::limit(limit.raw()).doing(|| format!("read {limit:?} of {}", self.device()))
    }

    /// Sets a limit, and gives the value that the driver has rounded or clamped it to. This may wait for the whole GPU.
    ///
    /// ```
    /// # cuspan_sim::install().unwrap();
    /// use cuspan_core::{Device, Limit};
    ///
    /// assert!(Device::new(0)?.context()?.set_limit(Limit::MallocHeap, 64 << 20)? >= 64 << 20);
    /// # Ok::<(), cuspan_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`] past what the GPU allows, [`ErrorKind::InUse`] once a kernel has used the heap or the buffer,
    /// [`ErrorKind::Timeout`] if a stream keeps waiting for a flag, a callback or a collective, and
    /// [`ErrorKind::Capture`] in a capture.
    #[doc(alias("cuCtxSetLimit", "cudaDeviceSetLimit"))]
    pub fn set_limit(&self, limit: Limit, value: usize) -> Result<usize> {
        capture::refuse("set a limit")?;
        let action = || format!("set {limit:?} of {} to {value}", self.device());
        let most: usize = limit.most(self.device())?;
        if value > most {
            return Err(Error::invalid(format!(
                "cannot {}: it is at most {most}",
                action()
            )));
        }
        let _current = self.enter()?;
        let set = || Ok(driver::Context::set_limit(limit.raw(), value));
        let status = idle::when_unblocked(&WaitsFor::context(self), action, set)?;
        match (limit, status) {
            (Limit::MallocHeap | Limit::PrintfBuffer, Err(failure))
                if failure.is(CUresult::CUDA_ERROR_INVALID_VALUE) =>
            {
                let message = format!(
                    "cannot {}: a kernel has used it already, so set it before the first launch",
                    action()
                );
                Err(Error::new(ErrorKind::InUse, message)
                    .with_driver_code(CUresult::CUDA_ERROR_INVALID_VALUE.0))
            }
            (_, status) => status.doing(action).and_then(|()| self.limit(limit)),
        }
    }

    /// Makes ordinary data of all that [persists](crate::LaunchConfig::persist_in_l2) in the L2 cache.
    ///
    /// # Errors
    /// [`ErrorKind::Capture`] in a capture.
    #[doc(alias("cuCtxResetPersistingL2Cache", "cudaCtxResetPersistingL2Cache"))]
    pub fn reset_persisting_l2(&self) -> Result<()> {
        capture::refuse("reset the L2 cache")?;
        let _current = self.enter()?;
        driver::Context::reset_persisting_l2()
            .doing(|| format!("reset the L2 cache of {}", self.device()))
    }

    /// The [priorities](crate::StreamOptions::priority) that its streams can have, from the most urgent to the least.
    #[doc(alias("cuCtxGetStreamPriorityRange", "cudaDeviceGetStreamPriorityRange"))]
    pub fn stream_priorities(&self) -> Result<RangeInclusive<i32>> {
        let _current = self.enter()?;
        let (most, least) = driver::Context::priorities()
            .doing(|| format!("read the priorities of {}", self.device()))?;
        Ok(most..=least)
    }
}
