//! Getting NCCL's id from rank 0 to the others, over TCP. An MPI program would broadcast it instead.
//!
//! Rank 0 is at `MASTER_ADDR`, by default this host. The port is `ID_PORT`, or else the one after torchrun's own.

use std::io::{Read, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use anyhow::{Context, Result};
use cuspan_p2p::nccl::UniqueId;

use crate::launcher::{Place, number};

fn retry<T>(timeout: Duration, mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(_) if start.elapsed() < timeout => thread::sleep(Duration::from_millis(20)),
            result => return result,
        }
    }
}

/// Where to listen for a `host` that has these `addresses`. Many systems resolve their own name to a loopback address,
/// where no other host would find us.
fn places_to_listen(host: &str, addresses: impl Iterator<Item = SocketAddr>) -> Vec<SocketAddr> {
    let is_name = host != "localhost" && host.parse::<IpAddr>().is_err();
    let widen = |address: SocketAddr| match is_name && address.ip().is_loopback() {
        true => (Ipv4Addr::UNSPECIFIED, address.port()).into(),
        false => address,
    };
    addresses.map(widen).collect()
}

pub fn share_id(place: &Place, timeout: Duration) -> Result<UniqueId> {
    let host = env::var("MASTER_ADDR").unwrap_or_else(|_| "127.0.0.1".into());
    let port =
        number("ID_PORT")?.unwrap_or(number("MASTER_PORT")?.unwrap_or(29500).saturating_add(1));
    let port = u16::try_from(port).context("the port is out of range")?;
    if place.rank > 0 {
        let mut from_root = retry(timeout, || TcpStream::connect((&*host, port)))
            .with_context(|| format!("rank 0 is not at {host}:{port}"))?;
        let mut bytes = [0u8; UniqueId::LEN];
        from_root.set_read_timeout(Some(timeout))?;
        from_root
            .read_exact(&mut bytes)
            .context("rank 0 sent no id")?;
        return Ok(UniqueId::from_bytes(&bytes)?);
    }
    let id = UniqueId::generate()?;
    let listener = (&*host, port)
        .to_socket_addrs()
        .and_then(|addresses| TcpListener::bind(&*places_to_listen(&host, addresses)))
        .with_context(|| format!("cannot listen at {host}:{port}"))?;
    listener.set_nonblocking(true)?;
    for _ in 1..place.size {
        retry(timeout, || listener.accept())
            .context("a rank did not ask for the id")?
            .0
            .write_all(id.as_bytes())?;
    }
    Ok(id)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_name_that_resolves_to_loopback_listens_everywhere() {
        let cases = [
            ("node1", "127.0.1.1:9"),
            ("node1", "10.0.0.1:9"),
            ("localhost", "127.0.0.1:9"),
            ("::1", "[::1]:9"),
        ];
        let places = cases.map(|(host, address)| {
            super::places_to_listen(host, address.parse().into_iter())[0].to_string()
        });
        assert_eq!(
            places,
            ["0.0.0.0:9", "10.0.0.1:9", "127.0.0.1:9", "[::1]:9"]
        );
    }
}
