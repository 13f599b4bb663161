//! Where a process's [messenger](super::messenger) listens, in a form that ranks can gather.

use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv6Addr, SocketAddr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use super::message::Message;

/// The system repeats a lost request to connect only after a second.
const FIRST_ATTEMPT: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Contact {
    pub(super) ip: IpAddr,
    pub(super) port: u16,
    /// A random number that only the ranks learn. Messages without it are ignored.
    pub(super) token: u64,
}

impl Contact {
    pub(super) const WORDS: usize = 4;

    pub(super) fn to_words(self) -> [u64; Self::WORDS] {
        let bits = match self.ip {
            IpAddr::V4(ip) => ip.to_ipv6_mapped().to_bits(),
            IpAddr::V6(ip) => ip.to_bits(),
        };
        [
            (bits >> 64) as u64,
            bits as u64,
            self.port.into(),
            self.token,
        ]
    }

    pub(super) fn from_words([high, low, port, token]: [u64; Self::WORDS]) -> Self {
        let bits = u128::from(high) << 64 | u128::from(low);
        Self {
            ip: Ipv6Addr::from_bits(bits).to_canonical(),
            port: port as u16,
            token,
        }
    }

    /// `None` if nothing listens there, so the process has ended or has left the communicator.
    /// `own_address` gives the interface for a link-local IPv6 address.
    pub(super) fn connect(
        self,
        own_address: SocketAddr,
        patience: Duration,
    ) -> io::Result<Option<TcpStream>> {
        let mut address = SocketAddr::new(self.ip, self.port);
        if let (SocketAddr::V6(address), SocketAddr::V6(own)) = (&mut address, own_address) {
            address.set_scope_id(own.scope_id());
        }
        let start = Instant::now();
        let mut attempt = FIRST_ATTEMPT;
        loop {
            let error = match TcpStream::connect_timeout(&address, attempt) {
                Ok(connection) => return Ok(Some(connection)),
                Err(error) => error,
            };
            let time_left = patience.saturating_sub(start.elapsed());
            match error.kind() {
                io::ErrorKind::ConnectionRefused | io::ErrorKind::ConnectionReset => {
                    return Ok(None);
                }
                _ if time_left.is_zero() => return Err(error),
                io::ErrorKind::TimedOut => attempt = time_left.min(attempt * 2),
                // The process may be short of descriptors, or a route may be missing for a moment.
                _ => thread::sleep(time_left.min(FIRST_ATTEMPT)),
            }
        }
    }

    /// Sends `message`, and waits until the process closes the connection, which is its answer.
    /// Connecting and answering may each take up to `patience`.
    pub(super) fn tell(
        self,
        message: &Message,
        own_address: SocketAddr,
        patience: Duration,
    ) -> io::Result<()> {
        let Some(mut connection) = self.connect(own_address, patience)? else {
            return Ok(());
        };
        connection.write_all(&message.to_bytes(self.token))?;
        let start = Instant::now();
        loop {
            let time_left = patience.saturating_sub(start.elapsed());
            if time_left.is_zero() {
                return Err(io::ErrorKind::TimedOut.into());
            }
            connection.set_read_timeout(Some(time_left))?;
            match connection.read(&mut [0]).map_err(|error| error.kind()) {
                // The other side only peeks at the message, so closing resets the connection.
                Ok(_) | Err(io::ErrorKind::ConnectionReset) => return Ok(()),
                Err(io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock) => {}
                Err(kind) => return Err(kind.into()),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_contact_of_either_address_family_survives_being_gathered() {
        for ip in ["10.1.2.3", "fe80::1:2", "::1"] {
            let contact = Contact {
                ip: ip.parse().unwrap(),
                port: 40_001,
                token: u64::MAX - 7,
            };
            assert_eq!(Contact::from_words(contact.to_words()), contact);
        }
    }
}
