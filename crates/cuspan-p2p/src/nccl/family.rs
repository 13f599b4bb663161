//! The ranks of one communicator that are in this process.
//!
//! Between those, NCCL may read and write the user's buffers over a peer link. It enables peer access for contexts,
//! which leaves pools unmapped, so the links are opened here.

use std::sync::{Arc, Weak};

use cuspan_core::interop::{self, PeerAccess};
use cuspan_core::{Device, Result};
use parking_lot::Mutex;

use super::UniqueId;

/// Among more GPUs than this, opening every link could leave NCCL none of a GPU's eight peers.
const MOST_LINKED: usize = 9;

static FAMILIES: Mutex<Vec<Weak<Family>>> = Mutex::new(Vec::new());

pub(super) struct Family {
    id: UniqueId,
    devices: Mutex<Vec<Device>>,
}

impl Family {
    /// Adds some of `size` ranks, and opens their links. A probe waits for its GPUs, so this comes before NCCL's
    /// set-up, while no rank can have queued a collective.
    pub(super) fn join(id: &UniqueId, size: usize, devices: &[Device]) -> Result<Arc<Self>> {
        let family = Self::of(id);
        let mut members = family.devices.lock();
        members.extend(devices);
        // Others may be yet to come.
        if size.min(Device::count()?) <= MOST_LINKED {
            for (accessor, owner) in crate::topology::ordered_pairs(&members) {
                crate::link::try_direct(&accessor.context()?, &owner.context()?, None, || Ok(()))?;
            }
        }
        drop(members);
        Ok(family)
    }

    fn of(id: &UniqueId) -> Arc<Self> {
        let mut families = FAMILIES.lock();
        families.retain(|family| family.strong_count() > 0);
        families.iter().filter_map(Weak::upgrade).find(|family| family.id == *id).unwrap_or_else(|| {
            let family = Arc::new(Self { id: *id, devices: Mutex::default() });
            families.push(Arc::downgrade(&family));
            family
        })
    }

    /// The accessor and the owner of each open link among its GPUs.
    pub(super) fn links(&self) -> Vec<(Device, Device)> {
        let mut pairs = crate::topology::ordered_pairs(&self.devices.lock());
        pairs.retain(|(accessor, owner)| interop::peer_access(*accessor, *owner) != PeerAccess::None);
        pairs
    }
}
