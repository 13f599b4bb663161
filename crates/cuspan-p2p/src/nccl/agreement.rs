//! Checking that ranks ask for the same operations, as far as one group shows. NCCL does not check.

use cuspan_core::Result;

use super::operation::Kind;
use crate::invalid;

/// One rank's part in an operation.
#[derive(Clone, Copy)]
pub(super) struct Part {
    /// Tells its communicator from the others of the group.
    pub(super) family: usize,
    pub(super) rank: usize,
    pub(super) kind: Kind,
    pub(super) bytes: usize,
}

impl Part {
    /// What its counterparts have in common with it: the sender and the receiver, or nothing for a collective.
    fn channel(&self) -> (usize, Option<[usize; 2]>) {
        let ends = match self.kind {
            Kind::Send(peer) => Some([self.rank, peer]),
            Kind::Receive(peer) => Some([peer, self.rank]),
            _ => None,
        };
        (self.family, ends)
    }

    /// A rank can be both ends of a channel.
    fn end(&self) -> (usize, bool) {
        (self.rank, matches!(self.kind, Kind::Send(_)))
    }
}

/// Ends of a channel that have as many parts must agree in each. The others have the rest in another group.
pub(super) fn check(mut parts: Vec<Part>) -> Result<()> {
    parts.sort_by_key(|part| (part.channel(), part.end()));
    for channel in parts.chunk_by(|one, other| one.channel() == other.channel()) {
        let ends: Vec<&[Part]> = channel
            .chunk_by(|one, other| one.end() == other.end())
            .collect();
        let comparable = ends
            .windows(2)
            .filter(|pair| pair[0].len() == pair[1].len());
        let differ = |(one, other): &(&Part, &Part)| {
            one.bytes != other.bytes || (one.channel().1.is_none() && one.kind != other.kind)
        };
        if let Some((one, other)) = comparable
            .flat_map(|pair| pair[0].iter().zip(pair[1]))
            .find(differ)
        {
            let [one, other] = [one, other].map(|part| {
                format!(
                    "rank {}'s {} of {} bytes",
                    part.rank,
                    part.kind.name(),
                    part.bytes
                )
            });
            return Err(invalid(format!(
                "cannot submit a group: {one} and {other} must have the same length, type, reduction and root"
            )));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nccl::Reduction;

    fn agree(parts: &[(usize, Kind, usize)]) -> bool {
        check(
            parts
                .iter()
                .map(|&(rank, kind, bytes)| Part {
                    family: 0,
                    rank,
                    kind,
                    bytes,
                })
                .collect(),
        )
        .is_ok()
    }

    #[test]
    fn collectives_must_match_in_their_order() {
        let (sum, of_integers) = (Reduction::Sum.over::<f32>(), Reduction::Sum.over::<u32>());
        let (reduce, gather) = (Kind::AllReduce(sum), Kind::AllGather);
        assert!(agree(&[
            (0, reduce, 8),
            (0, gather, 4),
            (1, reduce, 8),
            (1, gather, 4)
        ]));
        assert!(!agree(&[
            (0, reduce, 8),
            (0, gather, 4),
            (1, gather, 4),
            (1, reduce, 8)
        ]));
        assert!(!agree(&[(0, reduce, 8), (1, reduce, 8), (2, reduce, 0)]));
        assert!(!agree(&[
            (0, reduce, 8),
            (1, Kind::AllReduce(of_integers), 8)
        ]));
        assert!(!agree(&[
            (0, Kind::Broadcast(0), 8),
            (1, Kind::Broadcast(1), 8)
        ]));
    }

    #[test]
    fn each_send_must_be_as_long_as_its_receive() {
        let (send, receive) = (Kind::Send, Kind::Receive);
        assert!(agree(&[
            (0, send(1), 8),
            (0, receive(1), 4),
            (1, send(0), 4),
            (1, receive(0), 8)
        ]));
        assert!(!agree(&[(0, send(1), 8), (1, receive(0), 4)]));
        assert!(!agree(&[(0, send(0), 8), (0, receive(0), 4)]));
        assert!(agree(&[(0, send(1), 8), (0, receive(1), 4)]));
    }
}
