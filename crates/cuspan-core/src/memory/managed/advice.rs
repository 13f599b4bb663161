//! Telling the driver where managed memory should be, and reading that back.

use cuspan_sys::driver::{
    CUmem_advise, CUmem_range_attribute as Attribute, CUmemLocationType as Type,
};

use super::ManagedBuffer;
use crate::driver::managed::{self, Site};
use crate::driver::{self, Doing};
use crate::error::{Error, Result};
use crate::memory::{AsView, Element, ManagedMemory, View, ViewMut, numa};
use crate::runtime::{Device, Region};

/// Where managed memory can be.
#[doc(alias("CUmemLocation", "cudaMemLocation", "ManagedMemoryLocationType"))]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Location {
    /// In host memory.
    Host,
    /// On a GPU.
    Device(Device),
    /// In the host memory of one NUMA node, such as a GPU's [own](crate::DeviceProperties::host_numa_id). It needs a driver for CUDA 12.2.
    NumaNode(u32),
    /// In that of the node that the calling thread runs on.
    CurrentNumaNode,
}

impl Location {
    pub(crate) fn site(self) -> Result<Site> {
        Ok(match self {
            Self::Host => Site(Type::CU_MEM_LOCATION_TYPE_HOST, 0),
            Self::Device(device) => Site(Type::CU_MEM_LOCATION_TYPE_DEVICE, device.as_raw()),
            Self::NumaNode(node) => Site(
                Type::CU_MEM_LOCATION_TYPE_HOST_NUMA,
                numa::check_node(node)? as i32,
            ),
            Self::CurrentNumaNode => Site(Type::CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT, 0),
        })
    }

    /// Of a GPU's number or the host's.
    fn numbered(number: i32) -> Result<Option<Self>> {
        match number {
            managed::HOST => Ok(Some(Self::Host)),
            0.. => Device::new(number as usize).map(Self::Device).map(Some),
            _ => Ok(None),
        }
    }
}

/// A hint about how managed memory will be used. It changes speed, never results.
#[doc(alias("CUmem_advise", "cudaMemoryAdvise"))]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Advice {
    /// Whether each reader should get a copy of its own, which makes writes slow.
    ReadMostly(bool),
    /// Where the pages should stay, if anywhere.
    PreferredLocation(Option<Location>),
    /// Whether this processor should keep the pages mapped wherever they are. It is the host or a GPU, and no NUMA node.
    AccessedBy(Location, bool),
}

/// The [`Advice`] that holds for all pages of some managed memory. What holds for only some of them reads as not given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Advised {
    /// See [`Advice::ReadMostly`].
    pub read_mostly: bool,
    /// See [`Advice::PreferredLocation`].
    pub preferred_location: Option<Location>,
    /// See [`Advice::AccessedBy`].
    pub accessed_by: Vec<Location>,
    /// Where the last [prefetch](crate::Stream::prefetch) that was queued takes them.
    pub last_prefetch: Option<Location>,
}

fn advise<T: Element>(view: View<'_, T, ManagedMemory>, advice: Advice) -> Result<()> {
    let (advise, location) = match advice {
        Advice::ReadMostly(true) => (CUmem_advise::CU_MEM_ADVISE_SET_READ_MOSTLY, Location::Host),
        Advice::ReadMostly(false) => (
            CUmem_advise::CU_MEM_ADVISE_UNSET_READ_MOSTLY,
            Location::Host,
        ),
        Advice::PreferredLocation(Some(at)) => {
            (CUmem_advise::CU_MEM_ADVISE_SET_PREFERRED_LOCATION, at)
        }
        Advice::PreferredLocation(None) => (
            CUmem_advise::CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION,
            Location::Host,
        ),
        Advice::AccessedBy(Location::NumaNode(_) | Location::CurrentNumaNode, _) => {
            return Err(Error::invalid(format!(
                "cannot advise {advice:?}: that takes the host or a GPU, and no NUMA node"
            )));
        }
        Advice::AccessedBy(by, true) => (CUmem_advise::CU_MEM_ADVISE_SET_ACCESSED_BY, by),
        Advice::AccessedBy(by, false) => (CUmem_advise::CU_MEM_ADVISE_UNSET_ACCESSED_BY, by),
    };
    if view.is_empty() {
        return Ok(());
    }
    let _current = view.context().enter()?;
    managed::advise(
        view.address(),
        view.region().bytes,
        advise,
        location.site()?,
    )
    .doing(|| format!("advise {advice:?}"))
}

fn read_back(region: Region<'_>) -> Result<Advised> {
    if region.bytes == 0 {
        return Ok(Advised::default());
    }
    let _current = region.allocation.context.enter()?;
    let read = |attribute: Attribute, len: usize| {
        let mut values: Vec<i32> = vec![0; len];
        managed::read_advice(region.address(), region.bytes, attribute, &mut values)
            .doing(|| "read advice")
            .map(|()| values)
    };
    let location = |[number, kind, node]: [Attribute; 3]| {
        if driver::driver_version()? >= (12, 2)
            && Type(read(kind, 1)?[0] as u32) == Type::CU_MEM_LOCATION_TYPE_HOST_NUMA
        {
            return Ok(Some(Location::NumaNode(read(node, 1)?[0] as u32)));
        }
        Location::numbered(read(number, 1)?[0])
    };
    let accessors: Vec<i32> = read(
        Attribute::CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY,
        Device::count()? + 1,
    )?;
    Ok(Advised {
        read_mostly: read(Attribute::CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, 1)? != [0],
        preferred_location: location([
            Attribute::CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION,
            Attribute::CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE,
            Attribute::CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID,
        ])?,
        accessed_by: accessors
            .into_iter()
            .filter_map(|number| Location::numbered(number).transpose())
            .collect::<Result<_>>()?,
        last_prefetch: location([
            Attribute::CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION,
            Attribute::CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE,
            Attribute::CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID,
        ])?,
    })
}

macro_rules! advising {
    ($($type:ty),*) => {$(
        impl<T: Element> $type {
            /// Tells the driver how the pages of these elements will be used.
            ///
            /// # Errors
            /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) for a NUMA node that the machine lacks, and for any
            /// NUMA node in [`Advice::AccessedBy`].
            #[doc(alias("cuMemAdvise", "cudaMemAdvise"))]
            pub fn advise(&self, advice: Advice) -> Result<()> {
                advise(self.as_view(), advice)
            }

            /// What the driver has been told of them.
            #[doc(alias("cuMemRangeGetAttribute", "cudaMemRangeGetAttribute"))]
            pub fn advised(&self) -> Result<Advised> {
                read_back(self.region())
            }
        }
    )*};
}

advising!(
    ManagedBuffer<T>,
    View<'_, T, ManagedMemory>,
    ViewMut<'_, T, ManagedMemory>
);
