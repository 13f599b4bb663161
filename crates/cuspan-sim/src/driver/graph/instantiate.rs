//! The other ways to instantiate a graph.

use std::ffi::c_char;

use cuspan_sys::driver::{
    CUDA_GRAPH_INSTANTIATE_PARAMS, CUgraphExec, CUgraphInstantiateResult as Outcome, CUgraphNode,
};

use super::executable;
use crate::api::{Out, write_text};
use crate::code::{self, Answer};
use crate::driver::{Handle, Sim};
use crate::engine::Work;

const UPLOAD: u64 = 2;

pub(crate) unsafe fn with_parameters(
    sim: &mut Sim,
    out: Out<CUgraphExec>,
    graph: Handle,
    given: *mut CUDA_GRAPH_INSTANTIATE_PARAMS,
) -> Answer {
    // SAFETY: the program gives parameters or null.
    let given = unsafe { given.as_mut() }.ok_or(code::INVALID_VALUE)?;
    (given.result_out, given.hErrNode_out) =
        (Outcome::CUDA_GRAPH_INSTANTIATE_ERROR, std::ptr::null_mut());
    if given.flags & UPLOAD != 0 {
        sim.enqueue(
            given.hUploadStream as Handle,
            "cuGraphUpload",
            Work::Nothing,
            None,
        )?;
    }
    executable::instantiate(sim, out, graph, given.flags & !UPLOAD)
        .map(|()| given.result_out = Outcome::CUDA_GRAPH_INSTANTIATE_SUCCESS)
}

pub(crate) unsafe fn with_log(
    sim: &mut Sim,
    out: Out<CUgraphExec>,
    graph: Handle,
    _: *mut CUgraphNode,
    log: *mut c_char,
    room: usize,
) -> Answer {
    // SAFETY: the program gives null, or that much room.
    let _ = unsafe { write_text(log, room, "") };
    executable::instantiate(sim, out, graph, 0)
}
