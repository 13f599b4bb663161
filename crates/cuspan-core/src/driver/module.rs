//! Calls about loaded code. Its context is current.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr;

use cuspan_sys::driver::{
    CUfunc_st, CUfunction_attribute, CUjit_option, CUkernel, CUlaunchAttribute, CUmod_st,
};

use super::{Geometry, Status, Stream, output};

handle!(Module: CUmod_st);
handle!(Function: CUfunc_st);

impl Module {
    /// The loader's errors go to `log`, whose last byte stays as it is.
    ///
    /// # Safety
    /// The image must be whole, since the driver takes no length.
    pub(crate) unsafe fn load(image: *const c_void, log: &mut [u8]) -> Status<Self> {
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values: [*mut c_void; 2] = [
            log.as_mut_ptr().cast(),
            ptr::without_provenance_mut(log.len().saturating_sub(1)),
        ];
        // SAFETY: the caller's promise, and the two options describe the log's buffer.
        output(|raw| unsafe {
            cu!(cuModuleLoadDataEx_v2010(
                raw,
                image,
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr()
            ))
        })
        .map(Self)
    }

    pub(crate) fn function(self, symbol: &CStr) -> Status<Function> {
        // SAFETY: the module is live, the name ends in a zero, and `raw` is a valid place.
        output(|raw| unsafe { cu!(cuModuleGetFunction_v2000(raw, self.0, symbol.as_ptr())) })
            .map(Function)
    }

    pub(crate) fn functions(self) -> Status<Vec<Function>> {
        // SAFETY: the module is live, and there is room for as many functions as it has.
        unsafe {
            let count: u32 = output(|count| cu!(cuModuleGetFunctionCount_v12040(count, self.0)))?;
            let mut all: Vec<Function> = vec![Function(ptr::null_mut()); count as usize];
            if count > 0 {
                cu!(cuModuleEnumerateFunctions_v12040(
                    all.as_mut_ptr().cast(),
                    count,
                    self.0
                ))?;
            }
            Ok(all)
        }
    }

    /// A variable's address and size.
    pub(crate) fn global(self, symbol: &CStr) -> Status<(u64, usize)> {
        let (mut address, mut bytes): (u64, usize) = (0, 0);
        // SAFETY: the module is live, the name ends in a zero, and the rest are valid places.
        unsafe {
            cu!(cuModuleGetGlobal_v3020(
                &mut address,
                &mut bytes,
                self.0,
                symbol.as_ptr()
            ))
        }?;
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
    /// # Safety
    /// The kernel must stay live for as long as the result is used.
    pub(crate) unsafe fn of_kernel(kernel: CUkernel) -> Status<Self> {
        // SAFETY: the caller's promise, and `raw` is a valid place.
        output(|raw| unsafe { cu!(cuKernelGetFunction_v12000(raw, kernel)) }).map(Self)
    }

    pub(crate) fn module(self) -> Status<Module> {
        // SAFETY: the function is live, and `raw` is a valid place.
        output(|raw| unsafe { cu!(cuFuncGetModule_v11000(raw, self.0)) }).map(Module)
    }

    pub(crate) fn symbol(self) -> Status<CString> {
        let mut name: *const c_char = c"".as_ptr();
        // SAFETY: the function is live, and its name ends in a zero and lives as long.
        unsafe {
            cu!(cuFuncGetName_v12030(&mut name, self.0)).map(|()| CStr::from_ptr(name).to_owned())
        }
    }

    /// A parameter's offset and size.
    pub(crate) fn parameter(self, index: usize) -> Status<(usize, usize)> {
        let (mut offset, mut size): (usize, usize) = (0, 0);
        // SAFETY: the function is live, and both are valid places.
        unsafe {
            cu!(cuFuncGetParamInfo_v12040(
                self.0,
                index,
                &mut offset,
                &mut size
            ))
        }
        .map(|()| (offset, size))
    }

    pub(crate) fn attribute(self, attribute: CUfunction_attribute) -> Status<i32> {
        // SAFETY: the function is live, and `value` is a valid place.
        output(|value| unsafe { cu!(cuFuncGetAttribute_v2020(value, attribute, self.0)) })
    }

    pub(crate) fn set_attribute(self, attribute: CUfunction_attribute, value: i32) -> Status {
        // SAFETY: the function is live.
        unsafe { cu!(cuFuncSetAttribute_v9000(self.0, attribute, value)) }
    }

    pub(crate) fn blocks_per_multiprocessor(
        self,
        threads: u32,
        shared_memory: usize,
    ) -> Status<u32> {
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

    pub(crate) fn max_cluster_size(self, stream: Stream, geometry: Geometry) -> Status<u32> {
        let config = geometry.config(stream, &mut []);
        // SAFETY: the function and the stream are live, and `blocks` is a valid place.
        output(|blocks| unsafe {
            cu!(cuOccupancyMaxPotentialClusterSize_v11070(
                blocks, self.0, &config
            ))
        })
        .map(|blocks| blocks as u32)
    }

    pub(crate) fn max_clusters(
        self,
        stream: Stream,
        geometry: Geometry,
        attributes: &mut [CUlaunchAttribute],
    ) -> Status<u32> {
        let config = geometry.config(stream, attributes);
        // SAFETY: the function and the stream are live, the attributes outlive the call, and `count` is a valid place.
        output(|count| unsafe { cu!(cuOccupancyMaxActiveClusters_v11070(count, self.0, &config)) })
            .map(|count| count as u32)
    }

    /// The grid and the block with the best occupancy.
    pub(crate) fn best_sizes(self, shared_memory: usize) -> Status<(u32, u32)> {
        let (mut grid, mut block): (i32, i32) = (0, 0);
        // SAFETY: the function is live, and both are valid places.
        unsafe {
            cu!(cuOccupancyMaxPotentialBlockSize_v6050(
                &mut grid,
                &mut block,
                self.0,
                None,
                shared_memory,
                0
            ))
        }?;
        Ok((grid as u32, block as u32))
    }
}
