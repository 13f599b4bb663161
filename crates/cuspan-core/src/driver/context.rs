//! Calls about a context.

use cuspan_sys::driver::{CUcontext, CUctx_st, CUdevice, CUlimit};

use super::{Status, output};

handle!(Context: CUctx_st);

impl Context {
    /// It is never released.
    pub(crate) fn retain_primary(device: CUdevice) -> Status<Self> {
        // SAFETY: `raw` is a valid place.
        output(|raw| unsafe { cu!(cuDevicePrimaryCtxRetain_v7000(raw, device)) }).map(Self)
    }

    pub(crate) fn is_primary_active(device: CUdevice) -> Status<bool> {
        // SAFETY: both are valid places.
        Ok(output(|active| unsafe {
            cu!(cuDevicePrimaryCtxGetState_v7000(device, &mut 0, active))
        })? != 0)
    }

    /// This also pushes it, which [`pop_current`](Self::pop_current) undoes.
    pub(crate) fn create(device: CUdevice) -> Status<Self> {
        // SAFETY: `raw` is a valid place.
        output(|raw| unsafe { cu!(cuCtxCreate_v3020(raw, 0, device)) }).map(Self)
    }

    pub(crate) fn pop_current() -> Status {
        // SAFETY: `raw` is a valid place.
        output::<CUcontext>(|raw| unsafe { cu!(cuCtxPopCurrent_v4000(raw)) }).map(drop)
    }

    /// The thread's, which may be null.
    #[inline(always)]
    pub(crate) fn current() -> Status<Self> {
        let mut raw = std::ptr::null_mut();
        // SAFETY: `raw` is a valid place.
        unsafe { cu!(cuCtxGetCurrent_v4000(&mut raw)) }.map(|()| Self(raw))
    }

    #[inline]
    pub(crate) fn set_current(self) -> Status {
        // SAFETY: the context is live, or null.
        unsafe { cu!(cuCtxSetCurrent_v4000(self.0)) }
    }

    pub(crate) fn sync_current() -> Status {
        // SAFETY: it takes no argument.
        unsafe { cu!(cuCtxSynchronize_v2000()) }
    }

    /// That of the current context.
    pub(crate) fn limit(limit: CUlimit) -> Status<usize> {
        // SAFETY: `value` is a valid place.
        output(|value| unsafe { cu!(cuCtxGetLimit_v3010(value, limit)) })
    }

    pub(crate) fn set_limit(limit: CUlimit, value: usize) -> Status {
        // SAFETY: the driver checks both.
        unsafe { cu!(cuCtxSetLimit_v3010(limit, value)) }
    }

    pub(crate) fn reset_persisting_l2() -> Status {
        // SAFETY: it takes no argument.
        unsafe { cu!(cuCtxResetPersistingL2Cache_v11000()) }
    }

    /// The numbers of the most and the least urgent priority.
    pub(crate) fn priorities() -> Status<(i32, i32)> {
        let (mut most, mut least): (i32, i32) = (0, 0);
        // SAFETY: both are valid places.
        unsafe { cu!(cuCtxGetStreamPriorityRange_v5050(&mut least, &mut most)) }
            .map(|()| (most, least))
    }

    /// Maps or unmaps this context's memory for the current one.
    pub(crate) fn set_mapped_for_current(self, mapped: bool) -> Status {
        // SAFETY: the context is live.
        unsafe {
            if mapped {
                cu!(cuCtxEnablePeerAccess_v4000(self.0, 0))
            } else {
                cu!(cuCtxDisablePeerAccess_v4000(self.0))
            }
        }
    }

    /// # Safety
    /// Nothing of the context may be used afterwards.
    pub(crate) unsafe fn destroy(self) -> Status {
        // SAFETY: the caller's promise.
        unsafe { cu!(cuCtxDestroy_v4000(self.0)) }
    }
}
