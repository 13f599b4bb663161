//! Calls about loaded code. Its context is current.

use std::ffi::{CStr, c_void};
use std::ptr;

use cuspan_sys::driver::{CUfunc_st, CUfunction_attribute, CUjit_option, CUmod_st};

use super::{Status, output};

handle!(Module: CUmod_st);
handle!(Function: CUfunc_st);

impl Module {
    /// The loader's errors go to `log`, whose last byte stays as it is.
    ///
    /// # Safety
    /// The image must be whole, since the driver takes no length.
    pub(crate) unsafe fn load(image: *const c_void, log: &mut [u8]) -> Status<Self> {
        let mut options =
            [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values: [*mut c_void; 2] =
            [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len().saturating_sub(1))];
        // SAFETY: the caller's promise, and the two options describe the log's buffer.
        output(|raw| unsafe {
            cu!(cuModuleLoadDataEx_v2010(raw, image, 2, options.as_mut_ptr(), values.as_mut_ptr()))
        })
        .map(Self)
    }

    pub(crate) fn function(self, symbol: &CStr) -> Status<Function> {
        // SAFETY: the module is live, the name ends in a zero, and `raw` is a valid place.
        output(|raw| unsafe { cu!(cuModuleGetFunction_v2000(raw, self.0, symbol.as_ptr())) }).map(Function)
    }

    /// A variable's address and size.
    pub(crate) fn global(self, symbol: &CStr) -> Status<(u64, usize)> {
        let (mut address, mut bytes): (u64, usize) = (0, 0);
        // SAFETY: the module is live, the name ends in a zero, and the rest are valid places.
        unsafe { cu!(cuModuleGetGlobal_v3020(&mut address, &mut bytes, self.0, symbol.as_ptr())) }?;
        Ok((address, bytes))
    }

    /// # Safety
    /// Its launches must be complete, and neither it nor its functions and variables may be used afterwards.
    pub(crate) unsafe fn unload(self) -> Status {
        // SAFETY: the caller's promise.
        unsafe { cu!(cuModuleUnload_v2000(self.0)) }
    }
}

impl Function {
    pub(crate) fn parameter_size(self, index: usize) -> Status<usize> {
        // SAFETY: the function is live, and both are valid places.
        output(|size| unsafe { cu!(cuFuncGetParamInfo_v12040(self.0, index, &mut 0, size)) })
    }

    pub(crate) fn attribute(self, attribute: CUfunction_attribute) -> Status<i32> {
        // SAFETY: the function is live, and `value` is a valid place.
        output(|value| unsafe { cu!(cuFuncGetAttribute_v2020(value, attribute, self.0)) })
    }

    pub(crate) fn set_attribute(self, attribute: CUfunction_attribute, value: i32) -> Status {
        // SAFETY: the function is live.
        unsafe { cu!(cuFuncSetAttribute_v9000(self.0, attribute, value)) }
    }

    pub(crate) fn blocks_per_multiprocessor(self, threads: u32, shared_memory: usize) -> Status<u32> {
        // SAFETY: the function is live, and `blocks` is a valid place.
        output(|blocks| unsafe {
            cu!(cuOccupancyMaxActiveBlocksPerMultiprocessor_v6050(
                blocks,
                self.0,
                threads as i32,
                shared_memory
            ))
        })
        .map(|blocks| blocks as u32)
    }

    /// The grid and the block with the best occupancy.
    pub(crate) fn best_sizes(self, shared_memory: usize) -> Status<(u32, u32)> {
        let (mut grid, mut block): (i32, i32) = (0, 0);
        // SAFETY: the function is live, and both are valid places.
        unsafe {
            cu!(cuOccupancyMaxPotentialBlockSize_v6050(&mut grid, &mut block, self.0, None, shared_memory, 0))
        }?;
        Ok((grid as u32, block as u32))
    }
}
