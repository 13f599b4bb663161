//! Calls that steer managed memory. A context is current.

use cuspan_sys::driver::{
    CUdevice, CUmem_advise, CUmem_range_attribute, CUmemAllocationType, CUmemLocation,
    CUmemLocationType as Type, CUmemPoolProps,
};

use super::{Pool, Status, Stream, output};

/// What the calls from before NUMA nodes call the host.
pub(crate) const HOST: CUdevice = -1;

/// Where managed memory can be. The number is a GPU's or a NUMA node's.
#[derive(Clone, Copy)]
pub(crate) struct Site(pub(crate) Type, pub(crate) i32);

impl Site {
    fn raw(self) -> CUmemLocation {
        let mut location = CUmemLocation {
            type_: self.0,
            ..Default::default()
        };
        location.__bindgen_anon_1.id = self.1;
        location
    }

    /// As every driver takes it, if it can be said so.
    fn as_device(self) -> Option<CUdevice> {
        match self.0 {
            Type::CU_MEM_LOCATION_TYPE_DEVICE => Some(self.1),
            Type::CU_MEM_LOCATION_TYPE_HOST => Some(HOST),
            _ => None,
        }
    }
}

pub(crate) fn advise(address: u64, bytes: usize, advice: CUmem_advise, site: Site) -> Status {
    // SAFETY: the driver checks the range, and advice changes no contents.
    unsafe {
        match site.as_device() {
            Some(device) => cu!(cuMemAdvise_v8000(address, bytes, advice, device)),
            None => cu!(cuMemAdvise_v12020(address, bytes, advice, site.raw())),
        }
    }
}

/// Reads what all pages of a range have in common.
pub(crate) fn read_advice(
    address: u64,
    bytes: usize,
    attribute: CUmem_range_attribute,
    values: &mut [i32],
) -> Status {
    // SAFETY: the driver checks the range, and is told how much room there is.
    unsafe {
        cu!(cuMemRangeGetAttribute_v8000(
            values.as_mut_ptr().cast(),
            size_of_val(values),
            attribute,
            address,
            bytes
        ))
    }
}

impl Pool {
    pub(crate) fn create_managed(preferred: Option<Site>) -> Status<Self> {
        let properties = CUmemPoolProps {
            allocType: CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_MANAGED,
            location: preferred
                .unwrap_or(Site(Type::CU_MEM_LOCATION_TYPE_NONE, 0))
                .raw(),
            ..CUmemPoolProps::default()
        };
        // SAFETY: both point to valid places, and the new pool is live.
        unsafe {
            output(|raw| cu!(cuMemPoolCreate_v11020(raw, &properties)))
                .map(|raw| Self::from_raw(raw))
        }
    }
}

impl Stream {
    /// # Safety
    /// The range must be managed memory that stays valid until the prefetch has run.
    pub(crate) unsafe fn prefetch(self, address: u64, bytes: usize, to: Site) -> Status {
        // SAFETY: the caller's promise.
        unsafe {
            match to.as_device() {
                Some(device) => cu!(cuMemPrefetchAsync_v8000(address, bytes, device, self.raw())),
                None => cu!(cuMemPrefetchAsync_v12020(
                    address,
                    bytes,
                    to.raw(),
                    0,
                    self.raw()
                )),
            }
        }
    }

    /// # Safety
    /// As for [`prefetch`](Self::prefetch), and it must be ordered as a write.
    pub(crate) unsafe fn discard(
        self,
        mut address: u64,
        mut bytes: usize,
        then_to: Option<Site>,
    ) -> Status {
        // SAFETY: the caller's promise, and each list has the one entry.
        unsafe {
            match then_to {
                None => cu!(cuMemDiscardBatchAsync_v13000(
                    &mut address,
                    &mut bytes,
                    1,
                    0,
                    self.raw()
                )),
                Some(to) => {
                    cu!(cuMemDiscardAndPrefetchBatchAsync_v13000(
                        &mut address,
                        &mut bytes,
                        1,
                        &mut to.raw(),
                        &mut 0,
                        1,
                        0,
                        self.raw()
                    ))
                }
            }
        }
    }
}
