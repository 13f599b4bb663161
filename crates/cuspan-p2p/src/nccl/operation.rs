//! One collective operation as plain data, its checks, and the call that it becomes.

use std::ffi::c_void;

use cuspan_core::Result;
use cuspan_sys::driver::CUstream;
use cuspan_sys::nccl::{ncclComm_t, ncclDataType_t, ncclRedOp_t, ncclResult_t};

use super::library::load;
use crate::invalid;
use crate::reduction::{Number, Reducible, Reduction};

/// A reduction, with the type that it is over.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Arithmetic(ncclDataType_t, Reduction);

impl Reduction {
    pub(super) fn over<T: Reducible>(self) -> Arithmetic {
        let data_type = match T::NUMBER {
            Number::I8 => ncclDataType_t::ncclInt8,
            Number::U8 => ncclDataType_t::ncclUint8,
            Number::I32 => ncclDataType_t::ncclInt32,
            Number::U32 => ncclDataType_t::ncclUint32,
            Number::I64 => ncclDataType_t::ncclInt64,
            Number::U64 => ncclDataType_t::ncclUint64,
            Number::F16 => ncclDataType_t::ncclFloat16,
            Number::Bf16 => ncclDataType_t::ncclBfloat16,
            Number::F32 => ncclDataType_t::ncclFloat32,
            Number::F64 => ncclDataType_t::ncclFloat64,
        };
        Arithmetic(data_type, self)
    }

    fn raw(self) -> ncclRedOp_t {
        match self {
            Self::Sum => ncclRedOp_t::ncclSum,
            Self::Product => ncclRedOp_t::ncclProd,
            Self::Min => ncclRedOp_t::ncclMin,
            Self::Max => ncclRedOp_t::ncclMax,
            Self::Average => ncclRedOp_t::ncclAvg,
        }
    }
}

/// The numbers are the root or the peer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    AllReduce(Arithmetic),
    Reduce(Arithmetic, usize),
    ReduceScatter(Arithmetic),
    Broadcast(usize),
    AllGather,
    AllToAll,
    Send(usize),
    Receive(usize),
}

/// The lengths of an operation's buffers.
#[derive(Clone, Copy, Debug)]
pub(super) enum Lens {
    Apart {
        target: Option<usize>,
        source: Option<usize>,
    },
    InPlace(usize),
}

/// What NCCL is told, in elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Counts {
    pub(super) count: usize,
    pub(super) target_offset: usize,
    pub(super) source_offset: usize,
}

impl Kind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::AllReduce(_) => "all-reduce",
            Self::Reduce(..) => "reduce",
            Self::ReduceScatter(_) => "reduce-scatter",
            Self::Broadcast(_) => "broadcast",
            Self::AllGather => "all-gather",
            Self::AllToAll => "all-to-all",
            Self::Send(_) => "send",
            Self::Receive(_) => "receive",
        }
    }

    /// The other rank of a send or a receive. `None` for a collective.
    pub(super) fn peer(self) -> Option<usize> {
        match self {
            Self::Send(peer) | Self::Receive(peer) => Some(peer),
            _ => None,
        }
    }

    pub(super) fn reduction(self) -> Option<Reduction> {
        match self {
            Self::AllReduce(Arithmetic(_, by))
            | Self::Reduce(Arithmetic(_, by), _)
            | Self::ReduceScatter(Arithmetic(_, by)) => Some(by),
            _ => None,
        }
    }

    /// What counterparts have in common, as numbers that other processes get too: the operation, the
    /// root and the reduction.
    pub(super) fn words(self) -> [u64; 3] {
        let (operation, root) = match self {
            Self::AllReduce(_) => (1, 0),
            Self::Reduce(_, root) => (2, root),
            Self::ReduceScatter(_) => (3, 0),
            Self::Broadcast(root) => (4, root),
            Self::AllGather => (5, 0),
            Self::AllToAll => (6, 0),
            Self::Send(_) | Self::Receive(_) => (7, 0),
        };
        let reduction = self.reduction().map_or(0, |by| by.raw().0);
        [operation, root as u64, reduction.into()]
    }

    pub(super) fn check(self, lens: Lens, rank: usize, size: usize) -> Result<Counts> {
        let refuse = |why: String| {
            Err(invalid(format!(
                "cannot {} on rank {rank} of {size}: {why}",
                self.name()
            )))
        };
        let counts = |count: usize| Counts {
            count,
            target_offset: 0,
            source_offset: 0,
        };
        // How many times the count each side holds, and whether this rank needs that side.
        let (target_times, source_times) = match self {
            Self::Reduce(_, other)
            | Self::Broadcast(other)
            | Self::Send(other)
            | Self::Receive(other)
                if other >= size =>
            {
                return refuse(format!("there is no rank {other}"));
            }
            Self::AllGather => (size, 1),
            Self::ReduceScatter(_) => (1, size),
            _ => (1, 1),
        };
        match (self, lens) {
            (_, Lens::InPlace(len)) if !len.is_multiple_of(target_times * source_times) => {
                refuse(format!("{len} elements do not make {size} equal parts"))
            }
            (Self::AllGather, Lens::InPlace(len)) => Ok(Counts {
                source_offset: len / size * rank,
                ..counts(len / size)
            }),
            (Self::ReduceScatter(_), Lens::InPlace(len)) => Ok(Counts {
                target_offset: len / size * rank,
                ..counts(len / size)
            }),
            (_, Lens::InPlace(len)) => Ok(counts(len)),
            (Self::Reduce(_, root), Lens::Apart { target: None, .. }) if root == rank => {
                refuse("the root needs a target".into())
            }
            (Self::Broadcast(root), Lens::Apart { source: None, .. }) if root == rank => {
                refuse("the root needs a source".into())
            }
            (
                Self::AllToAll,
                Lens::Apart {
                    source: Some(len), ..
                },
            ) if !len.is_multiple_of(size) => {
                refuse(format!("{len} elements do not make {size} equal parts"))
            }
            (
                _,
                Lens::Apart {
                    target: Some(target),
                    source: Some(source),
                },
            ) => {
                if target as u128 * source_times as u128 == source as u128 * target_times as u128 {
                    return Ok(counts(target.min(source)));
                }
                let rule = match self {
                    Self::AllGather => "the target must be as long as all ranks' sources together",
                    Self::ReduceScatter(_) => {
                        "the source must be as long as all ranks' targets together"
                    }
                    _ => "they must be equally long",
                };
                refuse(format!(
                    "the target has {target} elements and the source {source}, but {rule}"
                ))
            }
            (_, Lens::Apart { target, source }) => {
                Ok(counts(target.or(source).unwrap_or_default()))
            }
        }
    }

    /// Data that is only moved goes as bytes, so it can be of any type.
    ///
    /// # Safety
    /// The addresses must hold what `check` has allowed for `count` elements of this size, on the communicator's GPU,
    /// and be ordered for `stream`. Nothing else may use the communicator meanwhile, which has `size` ranks. An all-to-all needs an open group.
    pub(super) unsafe fn call(
        self,
        (comm, size): (ncclComm_t, usize),
        [to, from]: [u64; 2],
        count: usize,
        element: usize,
        stream: CUstream,
    ) -> Result<ncclResult_t> {
        let (nccl, to, from) = (load()?, to as *mut c_void, from as *const c_void);
        let (bytes, byte) = (count * element, ncclDataType_t::ncclUint8);
        // SAFETY: the caller's promise.
        Ok(unsafe {
            match self {
                Self::AllReduce(Arithmetic(of, by)) => {
                    nccl.ncclAllReduce()?(from, to, count, of, by.raw(), comm, stream)
                }
                Self::Reduce(Arithmetic(of, by), root) => {
                    nccl.ncclReduce()?(from, to, count, of, by.raw(), root as i32, comm, stream)
                }
                Self::ReduceScatter(Arithmetic(of, by)) => {
                    nccl.ncclReduceScatter()?(from, to, count, of, by.raw(), comm, stream)
                }
                Self::Broadcast(root) => {
                    nccl.ncclBroadcast()?(from, to, bytes, byte, root as i32, comm, stream)
                }
                Self::AllGather => nccl.ncclAllGather()?(from, to, bytes, byte, comm, stream),
                // NCCL has a call for it only from 2.28 on, which does the same.
                Self::AllToAll => {
                    let (send, receive, part) = (nccl.ncclSend()?, nccl.ncclRecv()?, bytes / size);
                    let exchange = |peer: usize| {
                        let (from, to) = (
                            from.wrapping_byte_add(peer * part),
                            to.wrapping_byte_add(peer * part),
                        );
                        [
                            send(from, part, byte, peer as i32, comm, stream),
                            receive(to, part, byte, peer as i32, comm, stream),
                        ]
                    };
                    let is_failure = |code: &ncclResult_t| {
                        ![ncclResult_t::ncclSuccess, ncclResult_t::ncclInProgress].contains(code)
                    };
                    (0..size)
                        .flat_map(exchange)
                        .find(is_failure)
                        .unwrap_or(ncclResult_t::ncclSuccess)
                }
                Self::Send(peer) => nccl.ncclSend()?(from, bytes, byte, peer as i32, comm, stream),
                Self::Receive(peer) => nccl.ncclRecv()?(to, bytes, byte, peer as i32, comm, stream),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apart(target: usize, source: usize) -> Lens {
        Lens::Apart {
            target: Some(target),
            source: Some(source),
        }
    }

    fn on_rank_2_of_4(kind: Kind, lens: Lens) -> std::result::Result<[usize; 3], String> {
        kind.check(lens, 2, 4)
            .map(|it| [it.count, it.target_offset, it.source_offset])
            .map_err(|error| error.to_string())
    }

    #[test]
    fn each_rank_has_its_own_part_of_an_in_place_buffer() {
        let sum = Reduction::Sum.over::<f32>();
        assert_eq!(
            on_rank_2_of_4(Kind::AllGather, Lens::InPlace(12)),
            Ok([3, 0, 6])
        );
        assert_eq!(
            on_rank_2_of_4(Kind::ReduceScatter(sum), Lens::InPlace(12)),
            Ok([3, 6, 0])
        );
        assert_eq!(
            on_rank_2_of_4(Kind::AllReduce(sum), Lens::InPlace(13)),
            Ok([13, 0, 0])
        );
        assert!(
            on_rank_2_of_4(Kind::AllGather, Lens::InPlace(13))
                .unwrap_err()
                .ends_with("do not make 4 equal parts")
        );
    }

    #[test]
    fn lengths_must_fit_the_operation() {
        let sum = Reduction::Sum.over::<f32>();
        assert_eq!(on_rank_2_of_4(Kind::AllGather, apart(12, 3)), Ok([3, 0, 0]));
        assert_eq!(
            on_rank_2_of_4(Kind::ReduceScatter(sum), apart(3, 12)),
            Ok([3, 0, 0])
        );
        for (kind, lens) in [
            (Kind::AllGather, apart(3, 12)),
            (Kind::ReduceScatter(sum), apart(3, 13)),
            (Kind::AllReduce(sum), apart(3, 4)),
            (Kind::AllToAll, apart(3, 4)),
        ] {
            assert!(
                on_rank_2_of_4(kind, lens)
                    .unwrap_err()
                    .contains("the target has 3 elements")
            );
        }
        assert!(
            on_rank_2_of_4(Kind::AllToAll, apart(6, 6))
                .unwrap_err()
                .ends_with("do not make 4 equal parts")
        );
    }

    #[test]
    fn a_root_must_exist_and_have_both_sides() {
        let only_source = Lens::Apart {
            target: None,
            source: Some(5),
        };
        let reduce_to = |root| Kind::Reduce(Reduction::Max.over::<u8>(), root);
        assert_eq!(on_rank_2_of_4(reduce_to(0), only_source), Ok([5, 0, 0]));
        assert!(
            on_rank_2_of_4(reduce_to(2), only_source)
                .unwrap_err()
                .ends_with("the root needs a target")
        );
        assert_eq!(
            on_rank_2_of_4(Kind::Send(4), only_source),
            Err("cannot send on rank 2 of 4: there is no rank 4".into())
        );
    }
}
