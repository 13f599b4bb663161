//! One rank's call as plain data: what it reads, what it writes, and where that comes from.

use std::ops::Range;

use super::{Element, Reduction};

/// The numbers are the root or the peer.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    AllReduce(Reduction),
    Reduce(Reduction, usize),
    ReduceScatter(Reduction),
    Broadcast(usize),
    AllGather,
    AllToAll,
    Gather(usize),
    Scatter(usize),
    Send(usize),
    Receive(usize),
}

/// What counterparts have in common: the sender and the receiver, or nothing for a collective. Calls match in their order there.
pub(super) type Channel = Option<[usize; 2]>;

#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub(crate) name: &'static str,
    pub(crate) kind: Kind,
    pub(crate) element: Element,
    pub(crate) count: usize,
    pub(crate) rank: usize,
    pub(crate) size: usize,
    pub(crate) source: usize,
    pub(crate) target: usize,
}

/// `count` elements of a target.
pub(super) struct Piece {
    pub(super) to: Range<usize>,
    /// The seat whose source they come from, or none for the reduction of all.
    pub(super) from: Option<usize>,
    /// How many bytes into that they start.
    pub(super) offset: usize,
}

impl Kind {
    pub(crate) fn reduction(self) -> Option<Reduction> {
        match self {
            Self::AllReduce(by) | Self::Reduce(by, _) | Self::ReduceScatter(by) => Some(by),
            _ => None,
        }
    }
}

impl Call {
    /// Whether its addresses can be worked out. The other methods rely on it.
    pub(crate) fn fits_address_space(&self) -> bool {
        let most = self.count.checked_mul(self.element.size() * self.size);
        most.and_then(|most| most.checked_add(self.source.max(self.target)))
            .is_some()
    }

    fn bytes(&self) -> usize {
        self.count * self.element.size()
    }

    pub(super) fn channel(&self) -> Channel {
        match self.kind {
            Kind::Send(peer) => Some([self.rank, peer]),
            Kind::Receive(peer) => Some([peer, self.rank]),
            _ => None,
        }
    }

    /// The rank that belongs in each seat.
    pub(super) fn ranks(&self) -> Vec<usize> {
        self.channel()
            .map_or_else(|| (0..self.size).collect(), Vec::from)
    }

    /// Its place among its counterparts. A rank can be both ends of a channel.
    pub(super) fn seat(&self) -> usize {
        match self.kind {
            Kind::Send(_) => 0,
            Kind::Receive(_) => 1,
            _ => self.rank,
        }
    }

    /// Empty where this rank has no source.
    pub(crate) fn sources(&self) -> Range<usize> {
        let times: usize = match self.kind {
            Kind::Broadcast(root) | Kind::Scatter(root) if root != self.rank => 0,
            Kind::Receive(_) => 0,
            Kind::ReduceScatter(_) | Kind::AllToAll | Kind::Scatter(_) => self.size,
            _ => 1,
        };
        self.source..self.source + times * self.bytes()
    }

    /// Empty where this rank has no target.
    pub(crate) fn targets(&self) -> Range<usize> {
        self.target..self.target + self.target_pieces() * self.bytes()
    }

    fn target_pieces(&self) -> usize {
        match self.kind {
            Kind::Reduce(_, root) | Kind::Gather(root) if root != self.rank => 0,
            Kind::Send(_) => 0,
            Kind::AllGather | Kind::AllToAll | Kind::Gather(_) => self.size,
            _ => 1,
        }
    }

    /// What it writes. A rank's own data that is in place already is left alone.
    pub(super) fn pieces(&self) -> impl Iterator<Item = Piece> {
        let (bytes, own) = (self.bytes(), self.rank * self.bytes());
        let piece = move |index: usize| {
            let (from, offset): (Option<usize>, usize) = match self.kind {
                Kind::AllReduce(_) | Kind::Reduce(..) => (None, 0),
                Kind::ReduceScatter(_) => (None, own),
                Kind::Broadcast(root) => (Some(root), 0),
                Kind::Scatter(root) => (Some(root), own),
                Kind::AllToAll => (Some(index), own),
                Kind::AllGather | Kind::Gather(_) | Kind::Send(_) | Kind::Receive(_) => {
                    (Some(index), 0)
                }
            };
            let start: usize = self.target + index * bytes;
            Piece {
                to: start..start + bytes,
                from,
                offset,
            }
        };
        let moves =
            |it: &Piece| it.from != Some(self.seat()) || it.to.start != self.source + it.offset;
        (0..self.target_pieces()).map(piece).filter(moves)
    }

    pub(crate) fn writes(&self) -> impl Iterator<Item = Range<usize>> {
        self.pieces().map(|piece| piece.to)
    }

    /// Whether its buffers overlap in another way than the one that NCCL takes for in place.
    pub(crate) fn overlaps_wrongly(&self) -> bool {
        let (from, to) = (self.sources(), self.targets());
        if from.start.max(to.start) >= from.end.min(to.end) {
            return false;
        }
        let own: usize = self.rank * self.bytes();
        match self.kind {
            Kind::AllToAll => true,
            Kind::AllGather | Kind::Gather(_) => from.start != to.start + own,
            Kind::ReduceScatter(_) | Kind::Scatter(_) => to.start != from.start + own,
            _ => from.start != to.start,
        }
    }

    /// What it and a counterpart disagree in, if anything.
    pub(super) fn difference(&self, other: &Self) -> Option<&'static str> {
        let is_collective: bool = self.channel().is_none();
        let differences: [(bool, &str); 5] = [
            (
                is_collective
                    && std::mem::discriminant(&self.kind) != std::mem::discriminant(&other.kind),
                "call",
            ),
            (self.element != other.element, "type"),
            (self.count != other.count, "length"),
            (self.kind.reduction() != other.kind.reduction(), "reduction"),
            (is_collective && self.kind != other.kind, "root"),
        ];
        differences
            .into_iter()
            .find_map(|(differs, what)| differs.then_some(what))
    }

    /// Words for its arguments.
    pub(super) fn arguments(&self) -> String {
        let by: String = self
            .kind
            .reduction()
            .map(|by| format!(", {by}"))
            .unwrap_or_default();
        let other: String = match self.kind {
            Kind::Reduce(_, root)
            | Kind::Broadcast(root)
            | Kind::Gather(root)
            | Kind::Scatter(root) => {
                format!(", root {root}")
            }
            Kind::Send(peer) => format!(", to rank {peer}"),
            Kind::Receive(peer) => format!(", from rank {peer}"),
            _ => String::new(),
        };
        format!("{} {}{by}{other}", self.count, self.element)
    }
}
