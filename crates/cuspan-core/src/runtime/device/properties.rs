//! How device properties are read, cached and typed. The list is in `property_table`.

use std::fmt;
use std::sync::OnceLock;

use cuspan_sys::driver::{CUdevice, CUdevice_attribute, CUresult};

use super::property_table::{COUNT, GETTERS};
use crate::driver::{self, Doing};
use crate::error::{Error, ErrorKind, Result};

/// A GPU's limits and features, from [`Device::properties`](crate::Device::properties).
///
/// Each is read on first use and then cached, except the few that can change. A property that is newer than
/// the driver is `false` if it is a feature, and otherwise an [`Unsupported`](ErrorKind::Unsupported) error.
#[doc(alias("CUdevice_attribute", "cudaDeviceAttr", "cudaDeviceProp"))]
pub struct DeviceProperties {
    device: CUdevice,
    cache: [OnceLock<i32>; COUNT],
}

impl DeviceProperties {
    pub(super) fn new(device: CUdevice) -> Self {
        Self {
            device,
            cache: [const { OnceLock::new() }; COUNT],
        }
    }

    /// Every property, by the name of its getter.
    pub fn iter(
        &self,
    ) -> impl ExactSizeIterator<Item = (&'static str, Result<PropertyValue>)> + '_ {
        GETTERS.iter().map(|(name, get)| (*name, get(self)))
    }

    /// The property with this name.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`] if there is no such property, and [`ErrorKind::Unsupported`] if it is no feature and is newer
    /// than the driver.
    pub fn get(&self, name: &str) -> Result<PropertyValue> {
        let found = GETTERS.iter().find(|(known, _)| *known == name);
        found
            .ok_or_else(|| Error::invalid(format!("there is no device property {name:?}")))?
            .1(self)
    }

    /// `slot` is the property's place in the cache, if it has one.
    #[inline]
    pub(super) fn read<T: Property>(
        &self,
        slot: Option<usize>,
        attribute: CUdevice_attribute,
        name: &str,
    ) -> Result<T> {
        let cell = slot.map(|slot| &self.cache[slot]);
        let value = match cell.and_then(OnceLock::get) {
            Some(value) => *value,
            None => self.ask(attribute, name, T::IF_UNKNOWN).inspect(|value| {
                cell.map(|cell| cell.set(*value));
            })?,
        };
        Ok(T::from_raw(value))
    }

    fn ask(
        &self,
        attribute: CUdevice_attribute,
        name: &str,
        if_unknown: Option<i32>,
    ) -> Result<i32> {
        match driver::device::attribute(self.device, attribute) {
            Err(failure) if failure.is(CUresult::CUDA_ERROR_INVALID_VALUE) => if_unknown
                .ok_or_else(|| {
                    Error::new(
                        ErrorKind::Unsupported,
                        format!("the property {name} needs a newer driver"),
                    )
                }),
            status => status.doing(|| format!("read {name} of GPU {}", self.device)),
        }
    }
}

impl fmt::Debug for DeviceProperties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map()
            .entries(
                self.iter()
                    .filter_map(|(name, value)| Some((name, value.ok()?))),
            )
            .finish()
    }
}

/// The value of a property that was looked up by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PropertyValue {
    /// Whether a feature is there.
    Bool(bool),
    /// A count, a limit, an id or a bit mask.
    Number(i64),
    /// A size.
    Bytes(usize),
    /// One of a few choices, in snake case.
    Choice(&'static str),
    /// An id that does not apply to this GPU.
    Absent,
}

impl fmt::Display for PropertyValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Number(value) => value.fmt(f),
            Self::Bytes(value) => write!(f, "{value} bytes"),
            Self::Choice(value) => value.fmt(f),
            Self::Absent => f.pad("none"),
        }
    }
}

/// A type that properties have.
pub(super) trait Property: Sized {
    const IF_UNKNOWN: Option<i32> = None;
    fn from_raw(raw: i32) -> Self;
    fn into_value(self) -> PropertyValue;
}

impl Property for bool {
    const IF_UNKNOWN: Option<i32> = Some(0);

    fn from_raw(raw: i32) -> Self {
        raw != 0
    }

    fn into_value(self) -> PropertyValue {
        PropertyValue::Bool(self)
    }
}

impl Property for u32 {
    fn from_raw(raw: i32) -> Self {
        raw as u32
    }

    fn into_value(self) -> PropertyValue {
        PropertyValue::Number(self.into())
    }
}

impl Property for usize {
    fn from_raw(raw: i32) -> Self {
        raw as u32 as usize
    }

    fn into_value(self) -> PropertyValue {
        PropertyValue::Bytes(self)
    }
}

impl Property for Option<u32> {
    fn from_raw(raw: i32) -> Self {
        raw.try_into().ok()
    }

    fn into_value(self) -> PropertyValue {
        self.map_or(PropertyValue::Absent, Property::into_value)
    }
}

macro_rules! choices {
    ($(#[$doc:meta] $name:ident { $(#[$variant_doc:meta] $variant:ident = $raw:literal as $word:literal,)* })*) => {$(
        #[$doc]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[$variant_doc] $variant,)*
            /// A value that is newer than this version of cuspan.
            Unknown,
        }

        impl Property for $name {
            fn from_raw(raw: i32) -> Self {
                match raw {
                    $($raw => Self::$variant,)*
                    _ => Self::Unknown,
                }
            }

            fn into_value(self) -> PropertyValue {
                PropertyValue::Choice(match self {
                    $(Self::$variant => $word,)*
                    Self::Unknown => "unknown",
                })
            }
        }
    )*};
}

choices! {
    /// Who may create contexts on a GPU.
    ComputeMode {
        /// Any number of processes.
        Shared = 0 as "shared",
        /// Nobody.
        Prohibited = 2 as "prohibited",
        /// One process at a time.
        ExclusiveProcess = 3 as "exclusive_process",
    }

    /// How a GPU's memory appears to the operating system.
    NumaConfig {
        /// It is no NUMA node.
        None = 0 as "none",
        /// It is a NUMA node of its own.
        Node = 1 as "node",
    }

    /// Who sees a network card's direct writes in order, without a flush.
    RdmaWriteOrdering {
        /// Nobody.
        None = 0 as "none",
        /// The GPU that owns the memory.
        Owner = 100 as "owner",
        /// Every GPU.
        AllDevices = 200 as "all_devices",
    }
}
