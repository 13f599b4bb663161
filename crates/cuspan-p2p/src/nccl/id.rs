//! What the ranks of one communicator find each other by.

use std::fmt;
use std::net::{SocketAddr, SocketAddrV6};

use cuspan_core::{ErrorKind, Result, interop};
use cuspan_sys::nccl::ncclUniqueId;

use super::library::{check, load};
use crate::invalid;

/// The meeting point for one [`Communicator::join`](super::Communicator::join) of every rank. Its bytes are NCCL's
/// own, so ranks in other languages can use them, with [`join_unchecked`](super::Communicator::join_unchecked).
#[doc(alias("ncclUniqueId", "Id"))]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct UniqueId([u8; UniqueId::LEN]);

impl UniqueId {
    /// How many bytes it has.
    #[doc(alias = "NCCL_UNIQUE_ID_BYTES")]
    pub const LEN: usize = 128;

    /// Opens a meeting point in this process, which must live until all ranks have joined. NCCL listens on a network
    /// interface for it, which `NCCL_SOCKET_IFNAME` chooses.
    ///
    /// # Errors
    /// [`ErrorKind::MissingLibrary`] if there is no NCCL, and
    /// [`ErrorKind::Collective`] if NCCL fails.
    #[doc(alias = "ncclGetUniqueId")]
    pub fn generate() -> Result<Self> {
        let mut id = ncclUniqueId::default();
        check(
            // SAFETY: `id` is a valid place.
            unsafe { load()?.ncclGetUniqueId()?(&mut id) },
            "open a meeting point for ranks",
        )?;
        Ok(Self(bytemuck::cast(id.internal)))
    }

    /// Reads the bytes that another rank has sent.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`] unless there are [`LEN`](Self::LEN) of them.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        bytes.try_into().map(Self).map_err(|_| {
            invalid(format!(
                "an NCCL id has {} bytes, not {}",
                Self::LEN,
                bytes.len()
            ))
        })
    }

    /// The bytes to send to the other ranks.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Where the process that generated it listens. NCCL writes a random number of eight bytes, and then
    /// Linux's `sockaddr_in` or `sockaddr_in6`.
    pub(super) fn meeting_point(&self) -> Result<SocketAddr> {
        const AF_INET: u16 = 2;
        const AF_INET6: u16 = 10;
        let port = u16::from_be_bytes(self.bytes_at(10));
        match u16::from_ne_bytes(self.bytes_at(8)) {
            AF_INET => Ok((self.bytes_at::<4>(12), port).into()),
            AF_INET6 => {
                let ip = self.bytes_at::<16>(16).into();
                let interface = u32::from_ne_bytes(self.bytes_at(32));
                Ok(SocketAddrV6::new(ip, port, 0, interface).into())
            }
            _ => {
                let message = "cannot set up a communicator: this NCCL's id has no address where cuspan expects \
                               one. `join_unchecked` needs none";
                Err(interop::error(ErrorKind::Unsupported, message))
            }
        }
    }

    fn bytes_at<const N: usize>(&self, start: usize) -> [u8; N] {
        std::array::from_fn(|index| self.0[start + index])
    }

    pub(super) fn raw(&self) -> ncclUniqueId {
        ncclUniqueId {
            internal: bytemuck::cast(self.0),
        }
    }
}

impl fmt::Debug for UniqueId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UniqueId").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meeting_point(socket_address: &[u8]) -> Result<String> {
        let mut id = UniqueId([0; UniqueId::LEN]);
        id.0[..8].fill(0xee);
        id.0[8..][..socket_address.len()].copy_from_slice(socket_address);
        id.meeting_point().map(|address| address.to_string())
    }

    #[test]
    fn an_id_gives_its_address_in_either_family_or_an_error() {
        let four = meeting_point(&[2, 0, 1, 2, 10, 0, 0, 7]);
        assert_eq!(four.unwrap(), "10.0.0.7:258");

        let mut six = vec![10, 0, 1, 2, 0, 0, 0, 0, 0xfe, 0x80];
        six.extend([0; 13]);
        six.extend([9, 3]);
        assert_eq!(meeting_point(&six).unwrap(), "[fe80::9%3]:258");

        let error = meeting_point(&[]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
    }
}
