//! The exported collectives, sends and receives.

use std::ffi::{c_int, c_void};
use std::ptr::{null, null_mut};

use cuspan_sys::nccl::{
    self as sys, cudaStream_t, ncclComm_t, ncclDataType_t as Type, ncclRedOp_t,
    ncclResult_t as Code,
};

use super::operation::{call, reduction};
use crate::api::exports;
use crate::engine::collective::Kind;

exports! {
    ncclAllReduce: PFN_ncclAllReduce = |
        from: *const c_void, to: *mut c_void, count: usize, of: Type, by: ncclRedOp_t,
        comm: ncclComm_t, stream: cudaStream_t
    | -> Code {
        call("ncclAllReduce", (from, to, count, of), comm, stream, |_| reduction(by).map(Kind::AllReduce))
    }
    ncclReduce: PFN_ncclReduce = |
        from: *const c_void, to: *mut c_void, count: usize, of: Type, by: ncclRedOp_t, root: c_int,
        comm: ncclComm_t, stream: cudaStream_t
    | -> Code {
        call("ncclReduce", (from, to, count, of), comm, stream, |ranks| {
            Ok(Kind::Reduce(reduction(by)?, ranks.get(root)?))
        })
    }
    ncclReduceScatter: PFN_ncclReduceScatter = |
        from: *const c_void, to: *mut c_void, count: usize, of: Type, by: ncclRedOp_t,
        comm: ncclComm_t, stream: cudaStream_t
    | -> Code {
        call("ncclReduceScatter", (from, to, count, of), comm, stream, |_| {
            reduction(by).map(Kind::ReduceScatter)
        })
    }
    ncclBroadcast: PFN_ncclBroadcast = |
        from: *const c_void, to: *mut c_void, count: usize, of: Type, root: c_int,
        comm: ncclComm_t, stream: cudaStream_t
    | -> Code {
        call("ncclBroadcast", (from, to, count, of), comm, stream, |ranks| {
            ranks.get(root).map(Kind::Broadcast)
        })
    }
    ncclBcast: PFN_ncclBcast = |
        data: *mut c_void, count: usize, of: Type, root: c_int,
        comm: ncclComm_t, stream: cudaStream_t
    | -> Code {
        call("ncclBcast", (data, data, count, of), comm, stream, |ranks| ranks.get(root).map(Kind::Broadcast))
    }
    ncclAllGather: PFN_ncclAllGather = |
        from: *const c_void, to: *mut c_void, count: usize, of: Type,
        comm: ncclComm_t, stream: cudaStream_t
    | -> Code {
        call("ncclAllGather", (from, to, count, of), comm, stream, |_| Ok(Kind::AllGather))
    }
    ncclAlltoAll: PFN_ncclAlltoAll = |
        from: *const c_void, to: *mut c_void, count: usize, of: Type,
        comm: ncclComm_t, stream: cudaStream_t
    | -> Code {
        call("ncclAlltoAll", (from, to, count, of), comm, stream, |_| Ok(Kind::AllToAll))
    }
    ncclGather: PFN_ncclGather = |
        from: *const c_void, to: *mut c_void, count: usize, of: Type, root: c_int,
        comm: ncclComm_t, stream: cudaStream_t
    | -> Code {
        call("ncclGather", (from, to, count, of), comm, stream, |ranks| ranks.get(root).map(Kind::Gather))
    }
    ncclScatter: PFN_ncclScatter = |
        from: *const c_void, to: *mut c_void, count: usize, of: Type, root: c_int,
        comm: ncclComm_t, stream: cudaStream_t
    | -> Code {
        call("ncclScatter", (from, to, count, of), comm, stream, |ranks| ranks.get(root).map(Kind::Scatter))
    }
    ncclSend: PFN_ncclSend = |
        from: *const c_void, count: usize, of: Type, peer: c_int,
        comm: ncclComm_t, stream: cudaStream_t
    | -> Code {
        call("ncclSend", (from, null_mut(), count, of), comm, stream, |ranks| ranks.get(peer).map(Kind::Send))
    }
    ncclRecv: PFN_ncclRecv = |
        to: *mut c_void, count: usize, of: Type, peer: c_int,
        comm: ncclComm_t, stream: cudaStream_t
    | -> Code {
        call("ncclRecv", (null(), to, count, of), comm, stream, |ranks| ranks.get(peer).map(Kind::Receive))
    }
}
