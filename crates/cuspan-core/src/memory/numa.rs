//! Choosing the NUMA node of host memory, through the calling thread's memory policy. Only Linux has that.

use std::io;
use std::path::Path;

use system::Policy;
pub(super) use system::node_at;

use crate::error::{Error, ErrorKind, Result};
use crate::runtime::Device;

/// As many as Linux can have.
const MOST_NODES: u32 = 1024;

/// Gives the node back, if the machine can have it.
pub(super) fn check_node(node: u32) -> Result<u32> {
    let all = Path::new("/sys/devices/system/node");
    if node < MOST_NODES && (!all.exists() || all.join(format!("node{node}")).exists()) {
        return Ok(node);
    }
    Err(Error::invalid(format!(
        "this machine has no NUMA node {node}: {} lists those that it has",
        all.display()
    )))
}

/// Runs `allocate`, whose pages go to `node` while that has room. With `None` that is the GPU's own, where the system tells it and
/// allows it, and the thread has no policy of its own, as under `numactl`.
pub(crate) fn allocating_on<R>(
    node: Option<u32>,
    device: Device,
    allocate: impl FnOnce() -> Result<R>,
) -> Result<R> {
    let _before: Option<Policy> = match node {
        Some(node) => Some(Policy::prefer(check_node(node)?, true).map_err(|error| {
            let why = format!("cannot allocate on NUMA node {node}: {error}. That needs Linux, and in a container the capability SYS_NICE");
            Error::new(ErrorKind::Unsupported, why).with_source(error)
        })?),
        None => device.properties().host_numa_id().ok().flatten().and_then(|own| Policy::prefer(own, false).ok()),
    };
    allocate()
}

#[cfg(target_os = "linux")]
mod system {
    use super::*;

    type Nodes = [u64; MOST_NODES as usize / 64];

    /// A thread's memory policy, which it has again once this is dropped.
    pub(super) struct Policy(i32, Nodes);

    fn checked(returned: libc::c_long) -> io::Result<()> {
        if returned == 0 {
            Ok(())
        } else {
            Err(io::Error::last_os_error())
        }
    }

    fn set(mode: i32, nodes: &Nodes) -> io::Result<()> {
        // SAFETY: the list has that many bits, and a policy changes no contents.
        checked(unsafe {
            libc::syscall(
                libc::SYS_set_mempolicy,
                mode,
                nodes.as_ptr(),
                MOST_NODES as usize,
            )
        })
    }

    impl Policy {
        /// Gives the one that it has replaced.
        pub(super) fn prefer(node: u32, overrides: bool) -> io::Result<Self> {
            let (mut mode, mut nodes): (i32, Nodes) = Default::default();
            // SAFETY: both are valid places, and the second has that many bits.
            checked(unsafe {
                libc::syscall(
                    libc::SYS_get_mempolicy,
                    &raw mut mode,
                    nodes.as_mut_ptr(),
                    MOST_NODES as usize,
                    0usize,
                    0usize,
                )
            })?;
            if mode != libc::MPOL_DEFAULT && !overrides {
                return Err(io::ErrorKind::AlreadyExists.into());
            }
            set(
                libc::MPOL_PREFERRED,
                &std::array::from_fn(|word| u64::from(word == node as usize / 64) << (node % 64)),
            )?;
            Ok(Self(mode, nodes))
        }
    }

    impl Drop for Policy {
        fn drop(&mut self) {
            if let Err(error) = set(self.0, &self.1) {
                tracing::warn!(%error, "the thread's memory policy was not put back");
            }
        }
    }

    /// That of the page at `address`, if the system tells.
    pub(in crate::memory) fn node_at(address: u64) -> Option<u32> {
        const NODE_OF_ADDRESS: usize = 3;
        let mut node: u32 = 0;
        // SAFETY: `node` is a valid place, there is no list, and the system checks the address.
        checked(unsafe {
            libc::syscall(
                libc::SYS_get_mempolicy,
                &raw mut node,
                0usize,
                0usize,
                address,
                NODE_OF_ADDRESS,
            )
        })
        .ok()
        .map(|()| node)
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use super::*;

    pub(super) enum Policy {}

    impl Policy {
        pub(super) fn prefer(_: u32, _: bool) -> io::Result<Self> {
            Err(io::ErrorKind::Unsupported.into())
        }
    }

    pub(in crate::memory) fn node_at(_: u64) -> Option<u32> {
        None
    }
}
