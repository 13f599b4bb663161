//! Copies between two GPUs, each queued by the sender.

use anyhow::Result;
use cuspan_core::{Error, ErrorKind, PinnedBuffer};
use cuspan_p2p::{Route, Topology};

use super::station::{Station, require_arrival};
use super::timer::{Clock, Copies, Timing};
use super::{Bench, LATENCY_BYTES};
use crate::bandwidth::report::PeerPath;
use crate::machine;
use crate::pattern::Pattern;

/// The most staged bytes behind the gate. Every 2 MiB queues several operations, and a thousand fill a stream.
pub const MOST_GATED_STAGING: usize = 128 << 20;

struct PeerCopies<'a> {
    from: &'a mut Station,
    to: &'a mut Station,
    scratch: &'a mut PinnedBuffer<u8>,
    route: Route,
    bytes: usize,
    forth: Pattern,
    /// Only for copies both ways.
    back: Option<Pattern>,
}

fn send(from: &Station, to: &mut Station, bytes: usize, route: Route) -> Result<()> {
    let (mut target, source) = (to.inbox.slice_mut(..bytes)?, from.outbox.slice(..bytes)?);
    Ok(cuspan_p2p::copy_peer_async(
        &mut target,
        &source,
        route.on(&from.stream),
    )?)
}

impl Copies for PeerCopies<'_> {
    fn load(&mut self) -> Result<()> {
        self.forth = self.from.load(self.bytes, self.scratch)?;
        self.back = self
            .back
            .map(|_| self.to.load(self.bytes, self.scratch))
            .transpose()?;
        Ok(())
    }

    fn queue(&mut self) -> Result<()> {
        send(self.from, self.to, self.bytes, self.route)?;
        self.back
            .map_or(Ok(()), |_| send(self.to, self.from, self.bytes, self.route))
    }

    fn verify(&mut self) -> Result<()> {
        require_arrival(self.to.has(self.forth, self.bytes, self.scratch)?)?;
        self.back.map_or(Ok(()), |back| {
            require_arrival(self.from.has(back, self.bytes, self.scratch)?)
        })
    }
}

impl Bench {
    pub(super) fn peer_path(
        &mut self,
        from: &mut Station,
        to: &mut Station,
        route: Route,
    ) -> Result<PeerPath> {
        let (a, b) = (from.stream.device(), to.stream.device());
        let path = PeerPath {
            from_gpu: a.ordinal(),
            to_gpu: b.ordinal(),
            route: machine::route_name(route),
            ..PeerPath::default()
        };
        let size = self.size;
        let mut time = |bytes, both_ways| self.time_peers(from, to, route, bytes, both_ways);
        let mut timings = || {
            anyhow::Ok([
                time(size, false)?,
                time(size, true)?,
                time(LATENCY_BYTES, false)?,
            ])
        };
        match timings() {
            Ok([one_way, both_ways, small]) => Ok(PeerPath {
                gb_per_s: Some(one_way.gb_per_s(size)),
                both_ways_gb_per_s: Some(both_ways.gb_per_s(2 * size)),
                latency_us: Some(small.microseconds()),
                gated: one_way.gated && both_ways.gated && small.gated,
                ..path
            }),
            Err(error) if error.downcast_ref().map(Error::kind) == Some(ErrorKind::PeerAccess) => {
                // The reason alone, which unlike the error is the same for many pairs.
                let topology = Topology::query()?;
                let mut links = topology.link(a, b).into_iter().chain(topology.link(b, a));
                let reason = links
                    .find(|link| link.route == Route::Staged)
                    .map(|link| link.reason.to_string());
                Ok(PeerPath {
                    unavailable: Some(reason.unwrap_or_else(|| error.to_string())),
                    ..path
                })
            }
            Err(error) => Err(error),
        }
    }

    fn time_peers(
        &mut self,
        from: &mut Station,
        to: &mut Station,
        route: Route,
        bytes: usize,
        both_ways: bool,
    ) -> Result<Timing> {
        let (stream, other) = (from.stream.clone(), to.stream.clone());
        let (gate, batch) = match route {
            // Even a small one queues several operations.
            Route::Staged => (
                bytes <= MOST_GATED_STAGING,
                self.batch(bytes, MOST_GATED_STAGING).min(8),
            ),
            _ => (true, self.batch(bytes, 1 << 30)),
        };
        let clock = Clock::Events {
            stream: &stream,
            beside: both_ways.then_some(&other),
            gate,
        };
        let (forth, back) = (Pattern::fresh(), both_ways.then(Pattern::fresh));
        self.timer.time(
            &mut PeerCopies {
                from,
                to,
                scratch: &mut self.pinned,
                route,
                bytes,
                forth,
                back,
            },
            clock,
            batch,
        )
    }
}
