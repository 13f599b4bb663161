//! How the GPUs are connected.

use std::fmt;

use cuspan_core::{Device, Result, interop};
use cuspan_sys::driver::CUdevice_P2PAttribute;

use crate::link::{self, Reason, Route};

/// The links between all visible GPUs, as they are now. It prints as a matrix.
///
/// ```
/// # cuspan_sim::install().unwrap();
/// let topology = cuspan_p2p::Topology::query()?;
/// println!("{topology}");
/// for link in topology.links() {
///     println!("{} to {}: {}, since {}", link.accessor, link.owner, link.route, link.reason);
/// }
/// # Ok::<(), cuspan_core::Error>(())
/// ```
#[doc(alias = "get_p2p_status")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topology {
    devices: Vec<Device>,
    links: Vec<PeerLink>,
}

/// One GPU's way to another's memory.
#[doc(alias("cuDeviceGetP2PAttribute", "cudaDeviceGetP2PAttribute"))]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PeerLink {
    /// The GPU that reaches out.
    pub accessor: Device,
    /// The GPU that has the memory.
    pub owner: Device,
    /// Whether the driver reports peer access.
    pub can_access: bool,
    /// The driver's rank for the link, where there is one. Lower is faster; it is no speed.
    pub performance_rank: Option<u32>,
    /// Whether the link carries all atomic operations.
    pub native_atomics: bool,
    /// The route of a copy between the two on a stream of the accessor.
    pub route: Route,
    /// Why.
    pub reason: Reason,
}

/// Every ordered pair of different GPUs, once.
pub(crate) fn ordered_pairs(devices: &[Device]) -> Vec<(Device, Device)> {
    let mut devices = devices.to_vec();
    devices.sort();
    devices.dedup();
    devices
        .iter()
        .flat_map(|&a| devices.iter().map(move |&b| (a, b)))
        .filter(|(a, b)| a != b)
        .collect()
}

/// The first two different GPUs that the driver says can each reach the other.
///
/// # Errors
/// As for [`Device::all`].
pub fn find_peer_pair() -> Result<Option<(Device, Device)>> {
    for (a, b) in ordered_pairs(&Device::all()?) {
        if a.can_access_peer(b)? && b.can_access_peer(a)? {
            return Ok(Some((a, b)));
        }
    }
    Ok(None)
}

impl PeerLink {
    pub(crate) fn query((accessor, owner): (Device, Device)) -> Result<Self> {
        let read = |attribute: CUdevice_P2PAttribute| -> Result<i32> {
            let mut value: i32 = 0;
            // SAFETY: `value` is a valid place.
            let code = unsafe {
                interop::driver()?.cuDeviceGetP2PAttribute_v8000()?(
                    &mut value,
                    attribute,
                    accessor.as_raw(),
                    owner.as_raw(),
                )
            };
            interop::check(code, "cuDeviceGetP2PAttribute", || {
                format!("look at the link from {accessor} to {owner}")
            })?;
            Ok(value)
        };
        let (can_access, reason) = (
            accessor.can_access_peer(owner)?,
            link::expected(accessor, owner)?,
        );
        let rank = can_access
            .then(|| read(CUdevice_P2PAttribute::CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK))
            .transpose()?;
        let native_atomics = can_access
            && read(CUdevice_P2PAttribute::CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED)? != 0;
        let performance_rank = rank.and_then(|rank| rank.try_into().ok());
        Ok(Self {
            accessor,
            owner,
            can_access,
            performance_rank,
            native_atomics,
            route: reason.route(),
            reason,
        })
    }
}

impl Topology {
    /// Asks the driver. This creates no context, and neither enables nor probes anything.
    ///
    /// # Errors
    /// As for [`Device::all`].
    pub fn query() -> Result<Self> {
        let devices = Device::all()?;
        let links = ordered_pairs(&devices)
            .into_iter()
            .map(PeerLink::query)
            .collect::<Result<_>>()?;
        Ok(Self { devices, links })
    }

    /// The GPUs, by ordinal.
    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    /// Every ordered pair of different GPUs.
    pub fn links(&self) -> &[PeerLink] {
        &self.links
    }

    /// One pair. `None` for a GPU with itself.
    pub fn link(&self, accessor: Device, owner: Device) -> Option<&PeerLink> {
        self.links
            .iter()
            .find(|link| (link.accessor, link.owner) == (accessor, owner))
    }
}

impl fmt::Display for Topology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |device: &Device| format!("GPU {}", device.ordinal());
        let cell = |link: &PeerLink| match (link.route, link.performance_rank) {
            (Route::Direct, Some(rank)) => {
                format!(
                    "direct {rank}{}",
                    if link.native_atomics { "a" } else { "" }
                )
            }
            (route, _) => route.to_string(),
        };
        write!(f, "{:7}", "")?;
        self.devices
            .iter()
            .try_for_each(|owner| write!(f, "{:>11}", name(owner)))?;
        for accessor in &self.devices {
            write!(f, "\n{:7}", name(accessor))?;
            self.devices.iter().try_for_each(|owner| {
                write!(
                    f,
                    "{:>11}",
                    self.link(*accessor, *owner).map_or("-".into(), cell)
                )
            })?;
        }
        if !self.links.is_empty() {
            write!(
                f,
                "\nRows reach columns. A number is the driver's rank, lower being faster; a is native atomics."
            )?;
        }
        let mut explained: Vec<Reason> = Vec::new();
        for link in self.links.iter().filter(|link| link.route == Route::Staged) {
            if !explained.contains(&link.reason) {
                explained.push(link.reason);
                write!(
                    f,
                    "\nStaged, as for {} to {}: {}.",
                    name(&link.accessor),
                    name(&link.owner),
                    link.reason
                )?;
            }
        }
        Ok(())
    }
}
