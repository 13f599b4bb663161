//! Links that another library has enabled too.

use cuspan_core::interop::{self, Scope};
use cuspan_core::{Result, Stream};
use cuspan_p2p::{Route, disable_peer_access, enable_peer_access};
use cuspan_sys::driver::CUresult;

use super::read_by_kernel;
use crate::fixture::{first_gpus, route_taken};
use crate::harness::{Outcome, sim};

tests! {
    access_that_another_library_enabled_is_used_and_left_alone: sim("nvlink:2"),
    access_that_was_ours_is_given_back: sim("nvlink:2"),
}

fn enable_behind_our_back(accessor: &Stream, owner: &Stream) -> Result<CUresult> {
    let enable = interop::driver()?.cuCtxEnablePeerAccess_v4000()?;
    // SAFETY: both contexts are live, and the scope makes the accessor's current.
    Scope::new(accessor).run(|_| unsafe { enable(owner.context().as_raw(), 0) })
}

fn use_and_disable(near: &Stream, far: &Stream) -> Result<()> {
    assert_eq!(route_taken(near, far)?, Route::Direct);
    enable_peer_access(near.device(), far.device())?;
    assert_eq!(read_by_kernel(near, &far.upload(&[6])?)?, [6]);
    disable_peer_access(near.device(), far.device())
}

fn access_that_another_library_enabled_is_used_and_left_alone() -> Outcome {
    let [near, far] = first_gpus()?;
    assert_eq!(enable_behind_our_back(&near, &far)?, CUresult::CUDA_SUCCESS);
    use_and_disable(&near, &far)?;
    assert_eq!(enable_behind_our_back(&near, &far)?, CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    Ok(())
}

fn access_that_was_ours_is_given_back() -> Outcome {
    let [near, far] = first_gpus()?;
    use_and_disable(&near, &far)?;
    assert_eq!(enable_behind_our_back(&near, &far)?, CUresult::CUDA_SUCCESS);
    Ok(())
}
