//! The arguments of collectives, sends and receives.

use std::ffi::{c_int, c_void};

use cuspan_sys::nccl::{
    cudaStream_t, ncclComm_t, ncclDataType_t as Type, ncclRedOp_t as Operator, ncclResult_t as Code,
};

use super::group::{self, Task};
use crate::driver::Handle;
use crate::engine::Number;
use crate::engine::collective::{Call, Element, Failure, Kind, Outcome, Rank, Reduction};

/// The source, the target, the count and the type.
pub(super) type Data = (*const c_void, *mut c_void, usize, Type);

/// The number of ranks, for checking a root or a peer.
pub(super) struct Ranks(usize);

impl Ranks {
    pub(super) fn get(&self, rank: c_int) -> Outcome<usize> {
        let found: Option<usize> = usize::try_from(rank).ok().filter(|rank| *rank < self.0);
        found.ok_or_else(|| Failure::argument(format!("there is no rank {rank} among {}", self.0)))
    }
}

pub(super) fn reduction(operator: Operator) -> Outcome<Reduction> {
    Ok(match operator {
        Operator::ncclSum => Reduction::Sum,
        Operator::ncclProd => Reduction::Product,
        Operator::ncclMax => Reduction::Max,
        Operator::ncclMin => Reduction::Min,
        Operator::ncclAvg => Reduction::Average,
        Operator(other) => return Err(Failure::argument(format!("there is no reduction {other}"))),
    })
}

fn element(of: Type) -> Outcome<Element> {
    Ok(match of {
        Type::ncclInt8 => Element::Signed(1),
        Type::ncclUint8 => Element::Unsigned(1),
        Type::ncclInt32 => Element::Signed(4),
        Type::ncclUint32 => Element::Unsigned(4),
        Type::ncclInt64 => Element::Signed(8),
        Type::ncclUint64 => Element::Unsigned(8),
        Type::ncclFloat16 => Element::Float(Number::F16),
        Type::ncclFloat32 => Element::Float(Number::F32),
        Type::ncclFloat64 => Element::Float(Number::F64),
        Type::ncclBfloat16 => Element::Float(Number::Bf16),
        Type::ncclFloat8e4m3 => Element::Float(Number::E4M3),
        Type::ncclFloat8e5m2 => Element::Float(Number::E5M2),
        Type(other) => return Err(Failure::argument(format!("there is no data type {other}"))),
    })
}

pub(super) fn call(
    name: &'static str,
    (source, target, count, of): Data,
    comm: ncclComm_t,
    stream: cudaStream_t,
    kind: impl FnOnce(Ranks) -> Outcome<Kind>,
) -> Code {
    let handle = comm as Handle;
    group::add(handle, |sim| {
        let &mut Rank {
            index: rank, size, ..
        } = sim.collectives.active(handle)?;
        let (kind, element, source, target) =
            (kind(Ranks(size))?, element(of)?, source as _, target as _);
        let call = Call {
            name,
            kind,
            element,
            count,
            rank,
            size,
            source,
            target,
        };
        let stream: Handle = sim.check_call(handle, &call, stream as Handle)?;
        // NCCL drops an empty collective, so it is no counterpart of another rank's.
        let is_dropped: bool = count == 0 && !matches!(kind, Kind::Send(_) | Kind::Receive(_));
        Ok((!is_dropped).then_some(Task::Call(handle, call, stream)))
    })
}
